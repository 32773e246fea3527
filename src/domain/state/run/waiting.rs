//! Steps that have not been applied and cannot go now: each is tried again, or waits at a barrier.

use super::Run;
use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::directory::Directory;
use crate::domain::state::step::Step;
use crate::domain::types::breaker::{OpenBreaker, Pause, SHORTEST_WAIT, back_off, is_pause};
use crate::domain::types::permit::Resend;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::text::count;
use crate::domain::value::time::Span;

const UNDO_TRIES: usize = 5;
const UNDO_BUDGET: Span = Span::minutes(10);

impl Run {
    pub fn pause_on(&self, step: &Step, directory: &Directory) -> Option<OpenBreaker> {
        let asked = if step.is_draft() { self.write_of(step) } else { step };
        directory.pauses.iter().find(|pause| pause.holds(&self.proposal, step, &asked.spec.action)).map(Pause::barrier)
    }
}

impl Transition<'_> {
    /// An undo has only so many tries.
    pub fn defer(&mut self, id: StepId, why: &str, retry_after: Option<Span>) {
        let step = self.step(id);
        let (earlier, since) = step.deferrals.unwrap_or((0, self.now));
        let pause = match step.is_undo() {
            true => Span::from_millis(SHORTEST_WAIT.millis() << earlier.min(UNDO_TRIES)),
            false => back_off(self.now - since),
        };
        let until = self.now + pause.max(retry_after.unwrap_or_default());
        let tries = count(earlier + 1, "attempt");
        if step.is_undo() && (earlier + 1 >= UNDO_TRIES || until > since + UNDO_BUDGET) {
            self.shift(id, StepState::Failed, format!("gave up after {tries}: {why}"));
        } else if !step.is_undo() && earlier > 0 && until > since + step.spec.confirm_within_ms {
            self.shift(id, StepState::Expired, format!("not applied after {tries}: {why}"));
        } else {
            // A write is looked at again when its time is up, whatever its system has asked for.
            let until = if step.is_undo() { until } else { until.min(since + step.spec.confirm_within_ms) };
            self.record_on(id, EventKind::StepDeferred { until, why: why.into(), barrier: None });
        }
    }

    /// One event covers the whole wait, however often the barrier is tried meanwhile.
    pub fn barred(&mut self, id: StepId, OpenBreaker { id: barrier, why, opens_at }: &OpenBreaker) {
        let step = self.step(id);
        // A caller is told why, and comes again by itself.
        if step.spec.by_caller {
            return;
        }
        if let Some(resend) = step.resend.clone() {
            let not_before = (self.now + SHORTEST_WAIT).max(*opens_at);
            return match not_before < resend.expires_at {
                true => self.record_on(id, EventKind::ResendAllowed { resend: Resend { not_before, ..resend } }),
                false => self.record_on(id, EventKind::ResendDropped { why: why.clone() }),
            };
        }
        let patience = if step.is_undo() && !is_pause(barrier) { UNDO_BUDGET } else { step.spec.confirm_within_ms };
        let until = step.deferrals.map_or(self.now, |(_, since)| since) + patience;
        if self.now >= until {
            let end = if step.is_undo() { StepState::Failed } else { StepState::Expired };
            self.give_up(id, end, &format!("it waited {patience}, and {why}"));
        } else if step.barrier.as_ref() != Some(barrier) {
            self.record_on(id, EventKind::StepDeferred { until, why: why.clone(), barrier: Some(barrier.clone()) });
        }
    }
}
