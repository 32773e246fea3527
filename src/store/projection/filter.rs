//! A typed filter on cases, as SQL.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::domain::projection::filter::{Field, Filter, Flag, Order, Test};
use crate::domain::types::case::CaseKind;
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::text::visible;
use crate::domain::value::time::Time;
use crate::store::db::sql::{Sql, Value, among, like, pattern, sql, text};

/// An empty list means no restriction.
#[derive(Clone, Debug)]
pub struct CaseFilter {
    pub tenants: Vec<Tenant>,
    pub kinds: Vec<CaseKind>,
    pub typed: Filter,
    /// Who and when `mine` and `overdue` are about.
    pub operator: Name,
    pub now: Time,
}

/// Whole units in ten-thousandths, the finest that a currency has, so that amounts of any two can be compared.
pub(super) fn worth(units: Decimal) -> i64 {
    units.abs().checked_mul(10_000.into()).and_then(|worth| worth.to_i64()).unwrap_or(i64::MAX)
}

impl CaseFilter {
    /// `what` names the table of cases `c`, and ends in a test.
    pub(super) fn select(&self, what: &str) -> Sql {
        let query = among(among(sql("SELECT", []).and(what, []), "c.tenant", &self.tenants), "c.kind", &self.kinds);
        self.typed.0.iter().fold(query, |query, (wanted, test)| {
            let (test, values) = self.test(test);
            query.and(&format!("AND {} ({test})", if *wanted { "" } else { "NOT" }), values)
        })
    }

    /// The same among the open cases, or else the closed ones.
    pub(super) fn listed(&self, what: &str) -> Sql {
        self.select(&format!("{what} FROM cases c WHERE c.open = {}", u8::from(!self.typed.wants_closed())))
    }

    pub(super) fn order(&self, order: Order) -> &'static str {
        match order {
            Order::Due if self.typed.wants_closed() => "c.changed_at DESC, c.id DESC",
            Order::Due => "c.parked, c.due_at, c.id",
            Order::Tier => "c.parked, c.danger DESC, c.worth DESC, c.due_at, c.id",
            Order::Amount => "c.parked, c.worth DESC, c.due_at, c.id",
            Order::Age => "c.opened_at, c.id",
        }
    }

    fn test(&self, test: &Test) -> (String, Vec<Value>) {
        let column = |field: &Field| match field {
            Field::Claimed => format!("CASE WHEN c.held_until > {} THEN c.holder ELSE '' END", self.now.millis()),
            Field::By => "c.decider".into(),
            other => format!("c.{other}"),
        };
        let now = Value::from(self.now);
        let me = text(&self.operator);
        match test {
            Test::Word(word) => ("c.search LIKE ? ESCAPE '!'".into(), vec![like(word)]),
            Test::Is(field, value) => (format!("{} = ?", column(field)), vec![text(visible(value))]),
            Test::Like(field, values) => {
                let each = vec![format!("LOWER({}) LIKE ? ESCAPE '!'", column(field)); values.len()];
                (each.join(" OR "), values.iter().map(|value| text(pattern(value).replace('*', "%"))).collect())
            }
            Test::Amount(bound, units) => {
                (format!("c.currency <> '' AND c.worth {} ?", bound.sign()), vec![worth(*units).into()])
            }
            Test::Age(bound, age) => {
                (format!("c.opened_at {} ?", bound.reversed().sign()), vec![(self.now - *age).into()])
            }
            Test::Flag(Flag::Mine) if self.typed.wants_closed() => ("c.decider = ?".into(), vec![me]),
            Test::Flag(Flag::Mine) => ("c.holder = ? AND c.held_until > ?".into(), vec![me, now]),
            Test::Flag(Flag::Unclaimed) => ("c.held_until <= ?".into(), vec![now]),
            Test::Flag(Flag::Overdue) => ("c.due_at <= ?".into(), vec![now]),
            Test::Flag(Flag::Parked) => ("c.parked = 1".into(), Vec::new()),
            Test::Flag(Flag::Closed) => ("c.open = 0".into(), Vec::new()),
        }
    }
}
