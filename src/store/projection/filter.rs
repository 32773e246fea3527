//! A typed filter on cases, as SQL about the case `c`.

use super::list_filter::{ListFilter, text_test, worth};
use crate::domain::projection::filter::Flag;
use crate::domain::projection::filter::{Field, Order, Test};
use crate::domain::types::case::CaseKind;
use crate::domain::value::time_input::End;
use crate::store::db::sql::{Sql, among, like, sql};

#[derive(Clone, Debug)]
pub struct CaseFilter {
    /// Empty means all.
    pub kinds: Vec<CaseKind>,
    pub list: ListFilter,
}

impl CaseFilter {
    /// `what` names the table of cases `c`, and ends in a test.
    pub(super) fn select(&self, what: &str) -> Sql {
        let query = among(sql("SELECT", []).and(what, []), "c.tenant", &self.list.tenants);
        self.list.narrow(among(query, "c.kind", &self.kinds), |test| self.test(test))
    }

    /// The same among the open cases, or else the closed ones.
    pub(super) fn listed(&self, what: &str) -> Sql {
        self.select(&format!("{what} FROM cases c WHERE c.open = {}", u8::from(!self.list.typed.wants_closed())))
    }

    pub(super) fn order(&self, order: Order) -> &'static str {
        match order {
            Order::Due if self.list.typed.wants_closed() => "c.changed_at DESC, c.id DESC",
            Order::Due => "c.parked, c.due_at, c.id",
            Order::Tier => "c.parked, c.danger DESC, c.worth DESC, c.due_at, c.id",
            Order::Amount => "c.parked, c.worth DESC, c.due_at, c.id",
            Order::Age => "c.opened_at, c.id",
        }
    }

    fn test(&self, test: &Test) -> Sql {
        let list = &self.list;
        if let Some(own) = list.case_only_test(test) {
            // The workbench can open with `todo`, which must not hide the history or the batches that are running.
            return if *test == Test::Flag(Flag::Todo) { own.in_brackets().after("c.open = 0 OR") } else { own };
        }
        match test {
            Test::Word(word) => sql("c.search LIKE ? ESCAPE '!' OR", [like(word)]).then(self.has_write(test)),
            Test::Either(first, second) => Sql::joined("OR", [first, second].map(|it| self.test(it).in_brackets())),
            Test::Is(field, _) | Test::Like(field, _) if !matches!(field, Field::Target | Field::For | Field::Id) => {
                text_test(&format!("c.{field}"), test)
            }
            Test::Amount(bound, units) => {
                sql(&format!("c.currency <> '' AND c.worth {} ?", bound.sign()), [worth(*units).into()])
            }
            Test::Age(bound, age) => {
                sql(&format!("c.opened_at {} ?", bound.reversed().sign()), [(list.now - *age).into()])
            }
            // A batch or a mode change has no one write whose time could count.
            Test::Since(typed) => {
                self.has_write(test).and("OR (c.step = '' AND c.opened_at >= ?)", [list.time(typed, End::Start).into()])
            }
            Test::Until(typed) => self
                .has_write(test)
                .and("OR (c.step = '' AND c.opened_at <= ?)", [list.time(typed, End::Finish).into()]),
            _ => self.has_write(test),
        }
    }

    /// Only a plan and a batch have more writes than their main one.
    fn has_write(&self, test: &Test) -> Sql {
        let test = self.list.write_test(test).in_brackets();
        let others = "OR (c.kind IN ('confirmation', 'batch') AND EXISTS (SELECT 1 FROM writes w \
             WHERE w.run = c.run AND (w.case_id = c.id OR w.batch = c.id) AND";
        sql("EXISTS (SELECT 1 FROM writes w WHERE w.id = c.step AND", [])
            .then(test.clone())
            .and(")", [])
            .and(others, [])
            .then(test)
            .and("))", [])
    }
}
