//! Steps that the agent's own code runs. Such a step waits until that code begins it, but not for ever.

use super::Run;
use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::directory::Directory;
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::time::{Span, Time};

/// After this, a case says that nobody is there to run an undo.
const UNDO_BEGUN_WITHIN: Span = Span::minutes(1);

impl Step {
    /// Whether its caller can ask for a permit now.
    pub fn can_begin(&self, now: Time) -> bool {
        let is_queued =
            self.state == StepState::Queued && self.plan.resolved && self.retry_at.is_none_or(|at| at <= now);
        self.spec.by_caller && (is_queued || self.resend.as_ref().is_some_and(|resend| resend.not_before <= now))
    }
}

impl Run {
    /// Whether a caller that asks for the permit of `step` now can expect it.
    pub fn invites_caller(&self, step: &Step, directory: &Directory, now: Time) -> bool {
        step.can_begin(now) && !self.paused && self.pause_on(step, directory).is_none()
    }

    /// When `step` stops waiting for its caller.
    pub(super) fn caller_due_by(&self, step: &Step) -> Option<Time> {
        if let Some(resend) = step.resend.as_ref().filter(|_| step.spec.by_caller) {
            return Some(resend.expires_at);
        }
        if !step.spec.by_caller || step.state != StepState::Queued {
            return None;
        }
        let patience = match step.is_undo() {
            true if !self.was_undo_retried(self.write_of(step)) => UNDO_BEGUN_WITHIN,
            // Its agent may have been put to sleep until a person had decided.
            false if step.was_approved => step.spec.confirm_within_ms,
            _ => step.spec.execute_within_ms,
        };
        Some(step.retry_at.unwrap_or(step.since) + patience)
    }
}

impl Transition<'_> {
    pub fn give_up_on_callers(&mut self) {
        let is_overdue = |step: &&Step| self.run.caller_due_by(step).is_some_and(|at| at <= self.now);
        for id in Vec::from_iter(self.run.active_steps().filter(is_overdue).map(|step| step.id)) {
            let step = self.step(id);
            let why = format!("no process of {} that runs it was connected", self.run.proposal.agent);
            if step.resend.is_some() {
                self.record_on(id, EventKind::ResendDropped { why });
            } else {
                self.give_up(id, if step.is_undo() { StepState::Failed } else { StepState::Expired }, &why);
            }
        }
    }

    /// A probe that found nobody to run it is not left to its back-off.
    pub fn caller_came(&mut self, id: StepId) {
        let step = self.step(id);
        let saw_nothing = step.last_probe.as_ref().is_some_and(|(_, observation)| observation.evidence.is_none());
        if saw_nothing && step.watch.is_some_and(|watch| watch.next_at > self.now) {
            self.probe_now(id);
        }
    }
}
