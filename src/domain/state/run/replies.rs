//! From `sending` to an outcome: a reply that comes in time, late, or never.

use super::transition::Transition;
use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::log::event::EventKind;
use crate::domain::types::case::CaseKind;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::StepId;

impl Transition<'_> {
    /// A worker that went silent may have sent its request, so only its own late answer can queue the step again.
    pub fn lapse_leases(&mut self) {
        let now = self.now;
        for id in self.active_steps_where(|step| step.lease_until().is_some_and(|until| until <= now)) {
            let step = self.step(id);
            let why = if step.spec.by_caller {
                "its caller began it, and has not reported"
            } else {
                "the worker stopped while sending"
            };
            let answer = Answer::without_reply(Outcome::Unknown, why, now - step.since);
            self.answered(id, step.attempts.len(), answer);
        }
    }

    /// Records the answer to an attempt, and moves the step as far as that answer proves.
    pub fn answered(&mut self, id: StepId, attempt: usize, answer: Answer) {
        let step = self.step(id);
        // A worker reports again when it cannot tell whether a commit went through.
        if attempt == step.attempts.len() && step.last_answer() == Some(&answer) {
            return;
        }
        let is_in_time = step.state == StepState::Sending && attempt == step.attempts.len();
        self.record_on(id, EventKind::StepAnswered { attempt, answer: answer.clone() });
        let step = self.step(id);

        // A callback came first, and says more than the reply. Only a reply that contradicts it matters.
        if step.latest.is_some() {
            if matches!(answer.outcome, Outcome::Refused | Outcome::RetryLater) && step.state != StepState::Failed {
                self.dispute(id, format!("the reply was {}", answer.summary));
            }
            return;
        }
        // The system has the write already, and its outcome will come from a callback or a probe.
        if step.was_accepted {
            return;
        }
        // A callback came first and opened a mismatch, which no reply settles.
        if step.disputed.is_some() {
            if answer.outcome == Outcome::Applied && step.state.is_unknown() {
                return self.await_outcome(id, answer.result, None);
            }
            if is_in_time {
                return self.doubt(id, &answer.summary);
            }
        }

        if answer.outcome == Outcome::Applied {
            self.answered_applied(id, &answer);
        } else if step.has_unknown_attempt() {
            // This attempt got no clear answer, or an earlier one did not. A later refusal says nothing about that one.
            if is_in_time {
                self.doubt(id, &answer.summary);
            }
        } else if is_in_time {
            self.answered_not_applied(id, &answer);
        } else {
            self.answered_not_applied_late(id, &answer);
        }
    }

    fn answered_applied(&mut self, id: StepId, answer: &Answer) {
        let step = self.step(id);
        if step.state.is_unknown() && step.spec.ends_within_ms.is_some() {
            self.accept(id, answer.result, None);
        } else if step.state.is_unknown() {
            self.settle(id, Basis::Observed, answer.result, None);
        } else if step.state == StepState::Failed && step.case.is_none() {
            self.open_case(CaseKind::Mismatch, vec![id], "a late reply says that it happened".into(), false);
        }
    }

    fn answered_not_applied(&mut self, id: StepId, answer: &Answer) {
        if answer.outcome == Outcome::Refused && self.lost_race(self.step(id), answer) {
            self.shift(id, StepState::Queued, "");
            if self.step(id).confirmation.is_some() {
                let why = "the system says that the target changed".into();
                self.record_on(id, EventKind::ApprovalVoided { why });
            }
        } else if may_go_again(answer) {
            self.defer(id, &answer.summary, answer.retry_after_ms);
        } else {
            self.fail(id, answer);
        }
    }

    /// The lease ran out before this answer was recorded, and now it is known that nothing was applied.
    fn answered_not_applied_late(&mut self, id: StepId, answer: &Answer) {
        let step = self.step(id);
        if step.state != StepState::InDoubt || self.case_kind(id) == Some(CaseKind::Mismatch) {
            return;
        }
        let was_last_refused = step.last_answer().is_some_and(|last| last.outcome == Outcome::Refused);
        if may_go_again(answer) && !was_last_refused {
            self.close_case(id, "a late answer says that it was not applied, so it is queued again");
            self.defer(id, &answer.summary, answer.retry_after_ms);
        } else {
            self.fail(id, answer);
        }
    }

    fn fail(&mut self, id: StepId, answer: &Answer) {
        let verb = if answer.outcome == Outcome::NotSent { "not sent:" } else { "refused with" };
        self.close_case(id, "a late reply says that it did not happen");
        self.shift(id, StepState::Failed, format!("{verb} {}", answer.summary));
    }
}

fn may_go_again(answer: &Answer) -> bool {
    matches!(answer.outcome, Outcome::RetryLater | Outcome::NotSent)
}
