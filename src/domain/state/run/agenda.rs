//! What a run wants done, and when: its effects, as data.

use super::Run;
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Fill in the results that the step waited for.
    Resolve,
    PlanDraft,
    Send,
    Probe,
    ReadAfter,
    /// Read the target again, since the read after the write did not show it.
    ReadBack,
    PlanUndo,
    /// Let the next of the undos that an operator asked for together go.
    PassUndoTurn,
}

impl Run {
    /// At most one task for each step, with the time from which it is due.
    pub fn agenda(&self) -> impl Iterator<Item = (Time, StepId, Task)> {
        let undo = self.next_to_undo().filter(|step| step.spec.undo.is_some()).map(|step| step.id);
        self.active_steps().filter_map(move |step| {
            let (at, task) = if undo == Some(step.id) { (step.since, Task::PlanUndo) } else { self.task_of(step)? };
            Some((at, step.id, task))
        })
    }

    /// When time alone next changes a step or a case.
    pub fn next_timer(&self) -> Option<Time> {
        let sent =
            self.active_steps().filter_map(|step| step.lease_until().or(step.silent_at()).or(self.caller_due_by(step)));
        let unsent = self.drafted().filter(|step| step.state.is_unsent()).filter_map(|it| self.draft_lapses_at(it));
        let cases = self.cases().filter(|case| case.open).filter_map(|case| case.wakes_at());
        sent.chain(unsent).chain(cases).chain(self.out_of_time_at()).min()
    }

    /// When a worker next has something to do for this run.
    pub fn due_at(&self) -> Time {
        self.agenda().map(|(at, ..)| at).chain(self.next_timer()).min().unwrap_or(Time::NEVER)
    }

    /// The system that its next task is for. Empty if no step is under way.
    pub fn due_system(&self) -> &str {
        let next = self.agenda().min_by_key(|(at, ..)| *at).map(|(_, step, _)| self.step(step));
        next.or(self.active_steps().next()).map_or("", |step| &step.spec.system)
    }

    /// Whether `step` is a write's first try, for which nothing has to be looked up about other runs or a session.
    pub fn is_ordinary_send(&self, step: &Step) -> bool {
        let is_first_try =
            step.is_write() && step.attempts.is_empty() && step.resend.is_none() && step.barrier.is_none();
        is_first_try && self.proposal.replaces.is_none() && self.proposal.session.is_none() && !self.has_erased_values
    }

    fn task_of(&self, step: &Step) -> Option<(Time, Task)> {
        if let Some(task) = self.requested_undo_task(step) {
            return Some(task);
        }
        if step.state == StepState::Queued {
            let task = match step.draft.map(|draft| self.step(draft).state) {
                _ if !step.plan.resolved => Task::Resolve,
                _ if step.spec.by_caller => return None,
                _ if !step.spec.has_draft || step.plan.draft.is_some() => Task::Send,
                None => Task::PlanDraft,
                Some(StepState::Succeeded) => Task::Resolve,
                Some(_) => return None,
            };
            // What is due at once must not wait for the clock of the machine that queued it.
            return Some((step.retry_at.unwrap_or_default(), task));
        }
        if step.after_due {
            return Some((Time::default(), Task::ReadAfter));
        }
        let resend =
            step.resend.as_ref().filter(|_| !step.spec.by_caller).map(|resend| (resend.not_before, Task::Send));
        let observation = step.watch.map(|watch| (watch.next_at, Task::Probe));
        let read_back = step.read_back_watch.map(|watch| (watch.next_at, Task::ReadBack));
        resend.or(observation.into_iter().chain(read_back).min_by_key(|(at, _)| *at))
    }
}
