//! A target that someone else has changed, where no person's approval is bound to it.

use super::transition::Transition;
use crate::domain::call::outcome::Answer;
use crate::domain::log::event::{EventKind, Replan};
use crate::domain::state::step::Step;
use crate::domain::types::observation::Conflict;
use crate::domain::types::plan::Plan;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;

/// How often a conditional write is made anew when only other fields have changed.
const RACES: usize = 3;

impl Transition<'_> {
    /// The agent decides afresh. After too many rounds of that, a person does.
    pub fn conflicted(&mut self, id: StepId, conflict: &Conflict, plan: &Plan) {
        self.record_on(id, EventKind::StepConflicted { conflict: conflict.clone() });
        if conflict.goes_back() || !self.step(id).is_write() {
            return self.give_up(id, StepState::Failed, &conflict.in_words());
        }
        self.replan(id, Replan::Rechecked, &Plan { held: Some(conflict.reason()), cover: None, ..plan.clone() });
        self.ask(vec![id], None);
    }

    /// Whether a conditional write found its target changed at the last moment, and is to be checked anew.
    pub fn lost_race(&self, step: &Step, answer: &Answer) -> bool {
        let races =
            step.attempts.iter().filter(|it| it.answer.as_ref().is_some_and(Answer::says_target_changed)).count();
        answer.says_target_changed() && step.spec.has_read && (step.confirmation.is_some() || races <= RACES)
    }

    /// The refusal that stands, if the read shows no change to explain it.
    pub fn unexplained_race<'a>(&self, step: &'a Step, plan: &Plan) -> Option<&'a str> {
        let answer = step.last_answer().filter(|answer| answer.says_target_changed() && !step.was_approved)?;
        (step.plan.version() == plan.version()).then_some(&answer.summary)
    }
}
