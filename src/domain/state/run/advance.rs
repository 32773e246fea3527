//! What follows by itself after any change, and what follows from time passing.

use super::Run;
use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::step::Step;
use crate::domain::types::case::{Parked, Remedy};
use crate::domain::types::run::{Halt, RunState};
use crate::domain::types::step::StepState;

const QUEUED_AT_ONCE: usize = 64;
/// A batch's other steps go on past this many that wait for a system, and no further.
const PUT_OFF_AT_ONCE: usize = 512;

impl Transition<'_> {
    pub fn advance(&mut self) {
        self.follow_drafts();
        self.halt_if_stopped();
        self.stop_or_resume_batch();
        match self.run.halt {
            Some(halt) => self.cancel_unsent(halt),
            None if self.run.is_stopped_by_failures() => self.hold_back(),
            None if self.run.paused || self.run.elevation_case().is_some() => self.hold_back(),
            None => self.queue_next(),
        }
        self.release_drafts();
        self.doubt_stopped();
        self.drop_needless_elevation();
        self.pursue_doubts();
        self.pursue_undos();
        let state = self.run.derive_state();
        if state != self.run.state {
            self.record(EventKind::RunMoved { state });
        }
    }

    pub fn tick(&mut self) {
        self.lapse_leases();
        self.lapse_drafts();
        self.give_up_on_callers();
        self.doubt_the_silent();
        self.keep_to_budget();
        let now = self.now;
        let open = self.run.cases().filter(|case| case.open);
        let due = open.filter(|case| case.wakes_at().is_some_and(|at| at <= now));
        for case in due.cloned().collect::<Vec<_>>() {
            if case.expires_at().is_some_and(|at| at <= now) {
                self.expire(&case);
            } else if matches!(case.parked, Some(Parked::Until(_))) {
                self.record(EventKind::CaseParked { case: case.id, parked: None });
            }
        }
    }

    fn halt_if_stopped(&mut self) {
        if self.run.is_saga()
            && let Some(halt) = { self.run.writes().filter(|step| !step.spec.optional).find_map(halt_from) }
        {
            self.halt(halt);
        }
    }

    fn cancel_unsent(&mut self, halt: Halt) {
        let why = match halt {
            Halt::Cancelled => "the run was cancelled",
            Halt::Compensate => "a person chose to undo the run",
            Halt::Rejected | Halt::Expired if !self.run.is_saga() && self.run.proposal.elevation.is_none() => {
                "the batch had stopped, and nobody let it go on"
            }
            Halt::Failed | Halt::Rejected | Halt::Expired => "another step did not go through",
        };
        for id in self.steps_where(|step| step.is_write() && step.state.is_unsent()) {
            self.give_up(id, StepState::Cancelled, why);
        }
        for id in self.steps_where(|step| !step.is_undo() && step.resend.is_some()) {
            self.record_on(id, EventKind::ResendDropped { why: why.into() });
        }
    }

    /// A blocked step's approval does not run out, so this is where a paused run's steps wait.
    fn hold_back(&mut self) {
        for id in self.active_steps_where(|step| step.is_write() && step.state == StepState::Queued) {
            self.shift(id, StepState::Blocked, "");
        }
    }

    /// In a saga a step waits for the one before it. In a batch, one waits only for room in the queue.
    fn queue_next(&mut self) {
        let is_free = |step: &&Step| step.state == StepState::Blocked && step.behind.is_none();
        self.ask_once_drafted();
        let free: Vec<_> = if self.run.is_drafting() {
            self.run.writes().filter(|step| step.awaits_first_draft()).filter(is_free).collect()
        } else if self.run.is_saga() {
            let head = self.run.writes().find(|step| step.state.is_open() || step.after_due);
            head.filter(is_free).into_iter().collect()
        } else {
            let all = self.run.active_steps().filter(|step| step.state == StepState::Queued);
            let queued = all.clone().filter(|step| step.retry_at.is_none()).count();
            let all = all.count();
            // Filling up only now and then keeps most transitions small.
            let has_room = queued < QUEUED_AT_ONCE / 2 && all < PUT_OFF_AT_ONCE;
            self.run.next_in_line(if has_room { QUEUED_AT_ONCE - queued } else { 0 })
        };
        for id in free.into_iter().map(|step| step.id).collect::<Vec<_>>() {
            self.shift(id, StepState::Queued, "");
        }
    }
}

fn halt_from(step: &Step) -> Option<Halt> {
    match step.state {
        StepState::Failed => Some(Halt::Failed),
        StepState::Rejected => Some(Halt::Rejected),
        StepState::Expired => Some(Halt::Expired),
        _ => None,
    }
}

impl Run {
    fn derive_state(&self) -> RunState {
        let mut open = self.cases().filter(|case| case.open && case.subject.reveal().is_none()).peekable();
        if open.peek().is_some() {
            let only_consent = open.all(|case| case.kind.asks_consent());
            return if only_consent { RunState::AwaitingConfirmation } else { RunState::NeedsHuman };
        }
        if let Some(incident) = &self.incident {
            return if incident.is_open { RunState::NeedsHuman } else { RunState::Succeeded };
        }
        // The run of a deferred batch or a mode change only asks.
        if let Some(case) = self.cases().find(|_| self.steps.is_empty()) {
            return match case.decisions.last().filter(|_| case.was_closed_by_decision).map(|decided| decided.remedy) {
                Some(Remedy::Approve) => RunState::Succeeded,
                Some(_) => RunState::Rejected,
                None => RunState::Expired,
            };
        }
        let moving = |step: &Step| step.state.is_open() || step.after_due || step.awaits_undo();
        if self.in_line().len() > 0 || self.active_steps().chain(self.steps()).any(moving) {
            return RunState::Running;
        }
        let stands = self.writes().any(|step| step.state.has_effect() || step.was_fake_undone());
        let as_asked = |step: &Step| {
            step.state == StepState::Succeeded || (step.spec.optional && step.state.ended_without_effect())
        };
        if stands {
            let whole = self.writes().all(as_asked)
                && (self.halt.is_none() || self.writes().all(|step| step.state.has_effect()));
            return if whole { RunState::Succeeded } else { RunState::Partial };
        }
        if self.writes().any(|step| step.state == StepState::Compensated) {
            return RunState::Compensated;
        }
        match self.halt.or_else(|| self.writes().find_map(halt_from)) {
            Some(Halt::Rejected) => RunState::Rejected,
            Some(Halt::Expired) => RunState::Expired,
            Some(Halt::Cancelled) => RunState::Cancelled,
            Some(Halt::Failed | Halt::Compensate) | None => RunState::Failed,
        }
    }
}
