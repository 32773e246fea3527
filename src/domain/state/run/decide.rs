//! Applies an operator's decision to its case.

use super::input::Ruling;
use super::kinds::rule::Chosen;
use super::kinds::rules_of;
use super::transition::Transition;
use crate::domain::log::event::{Actor, EventKind};
use crate::domain::types::case::Decided;
use crate::domain::types::case::Remedy;
use crate::domain::value::error::Result;

impl Transition<'_> {
    pub fn decide(&mut self, ruling: &Ruling) -> Result<()> {
        let statement = &ruling.statement;
        let operator = ruling.directory.operator(&statement.operator)?;
        let case = self.run.admit(statement, operator, self.now)?;
        if let Some(review) = &ruling.review {
            self.run.check_review(case, statement.remedy, operator, review)?;
        }
        let id = case.id;
        // An operator's clock that runs ahead must not lengthen an approval.
        let mut decided = Decided { decided_at: statement.decided_at.min(self.now), ..statement.decided() };
        if decided.remedy == Remedy::Approve {
            decided.groups = operator.groups_in(&statement.tenant);
        }

        // The decision and its direct effects are recorded in the operator's name, and all that follows in the worker's.
        let worker = std::mem::replace(&mut self.actor, Actor::Operator(statement.operator.clone()));
        self.record(EventKind::CaseDecided {
            case: id,
            decided: decided.clone(),
            via: statement.via,
            spent_ms: statement.spent_ms,
            shown: statement.shown,
            signed: ruling.signed.clone(),
            external_id: ruling.external_id.clone(),
        });
        let case = self.run.case(id).expect("it has been admitted").clone();
        let rule = rules_of(&case.subject).remedies.iter().find(|rule| rule.remedy == decided.remedy);
        let rule = rule.expect("only a remedy with a rule is admitted");
        (rule.apply)(self, &Chosen { case: &case, decided: &decided, ruling });
        self.actor = worker;
        Ok(())
    }
}
