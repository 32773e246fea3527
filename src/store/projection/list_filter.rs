//! What narrows a list of cases, writes or runs, and the pieces of SQL that their tests share.

use super::reader::Reader;
use crate::store::db::sql::matches_any_case;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::domain::projection::filter::{Field, Filter, Flag, Test};
use crate::domain::projection::query::Bound;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Tenant;
use crate::domain::value::text::visible;
use crate::domain::value::time::Time;
use crate::domain::value::time_input::{self, End};
use crate::store::db::sql::{Sql, pattern, sql, text};

/// A typed filter, with all that its tests are relative to.
#[derive(Clone, Debug)]
pub struct ListFilter {
    /// Empty means all.
    pub tenants: Vec<Tenant>,
    pub typed: Filter,
    pub reader: Reader,
    pub now: Time,
    pub zone: TimeZone,
}

/// Whole units in ten-thousandths, the finest that a currency has, so that amounts of any two can be compared.
pub(super) fn worth(units: Decimal) -> i64 {
    units.abs().checked_mul(10_000.into()).and_then(|worth| worth.to_i64()).unwrap_or(i64::MAX)
}

impl ListFilter {
    /// Fails if its parts leave no time or no amount that a row could have.
    pub fn require_possible(&self) -> Result<()> {
        let (mut since, mut until) = (Time::default(), Time::NEVER);
        let (mut least, mut most) = (0, i64::MAX);
        for (_, test) in self.typed.0.iter().filter(|(wanted, _)| *wanted) {
            match test {
                Test::Since(typed) => since = since.max(self.time(typed, End::Start)),
                Test::Until(typed) => until = until.min(self.time(typed, End::Finish)),
                Test::Amount(bound, units) => {
                    let (size, step) = (worth(*units), i64::from(matches!(bound, Bound::Above | Bound::Below)));
                    if !matches!(bound, Bound::Below | Bound::AtMost) {
                        least = least.max(size.saturating_add(step));
                    }
                    if !matches!(bound, Bound::Above | Bound::AtLeast) {
                        most = most.min(size - step);
                    }
                }
                _ => {}
            }
        }
        if since > until {
            return Err(Kind::Invalid.because("`since` lies after `until`"));
        }
        if since > self.now {
            let now = self.now.written(&self.zone, "%F %R %Z");
            return Err(Kind::Invalid
                .because(format!("`since` lies in the future: it is {now}"))
                .hint("A time alone means today. Add a day, as in since:\"yesterday 14:00\"."));
        }
        if least > most {
            return Err(Kind::Invalid.because("no amount lies within those bounds"));
        }
        Ok(())
    }

    /// The filter has checked that `typed` is a time.
    pub(super) fn time(&self, typed: &str, end: End) -> Time {
        time_input::parse(typed, end, &self.zone, self.now).unwrap_or(self.now)
    }

    /// Appends each test as `as_sql` puts it.
    pub(super) fn narrow(&self, query: Sql, as_sql: impl Fn(&Test) -> Sql) -> Sql {
        self.typed.0.iter().fold(query, |query, (wanted, test)| {
            query.and(if *wanted { "AND" } else { "AND NOT" }, []).then(as_sql(test).in_brackets())
        })
    }

    /// For a test that only a case can meet, as a test of the case `c`.
    pub(super) fn case_only_test(&self, test: &Test) -> Option<Sql> {
        let column = |field: &Field| match field {
            Field::Claimed => Some(format!("CASE WHEN c.held_until > {} THEN c.holder ELSE '' END", self.now.millis())),
            Field::By => Some("c.decider".into()),
            Field::Kind | Field::Signature | Field::Remedy => Some(format!("c.{field}")),
            _ => None,
        };
        let (me, now) = (text(&self.reader.name), self.now.into());
        Some(match test {
            Test::Is(field, _) | Test::Like(field, _) => text_test(&column(field)?, test),
            Test::Flag(Flag::Mine) if self.typed.wants_closed() => sql("c.decider = ?", [me]),
            Test::Flag(Flag::Mine) => self.reader.own_cases(self.now),
            Test::Flag(Flag::Todo) => self.reader.cases_to_do(self.now),
            Test::Flag(Flag::Unclaimed) => sql("c.held_until <= ?", [now]),
            Test::Flag(Flag::Overdue) => sql("c.due_at <= ?", [now]),
            Test::Flag(Flag::Parked) => sql("c.parked = 1", []),
            Test::Flag(Flag::Closed) => sql("c.open = 0", []),
            _ => return None,
        })
    }
}

/// A [`Test::Is`] or a [`Test::Like`] of `column`.
pub(super) fn text_test(column: &str, test: &Test) -> Sql {
    let is = |value: &String| sql(&format!("{column} = ?"), [text(visible(value))]);
    // A few letters have no one capital, so the value is also compared as it was typed.
    let is_like =
        |value: &String| is(value).and("OR", []).then(matches_any_case(column, &pattern(value).replace('*', "%")));
    match test {
        Test::Is(_, value) => is(value),
        Test::Like(_, values) => Sql::joined("OR", values.iter().map(is_like)),
        _ => sql("1 = 0", []),
    }
}
