//! Undos that an operator asks for, of writes that have ended.
//!
//! Those that are asked for together may lie in many runs. They form a chain from the newest write to the oldest. Each
//! passes the turn on once its own undo has gone or has come to a person, so one failure holds up no other.

use super::Run;
use super::agenda::Task;
use super::transition::Transition;
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::state::step::Step;
use crate::domain::types::breaker::{back_off, is_pause};
use crate::domain::types::decision::Signed;
use crate::domain::types::repair::{Turn, UndoFinding, UndoRequest, UndoVerdict};
use crate::domain::types::step::{StepState, Strength};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, StepId};
use crate::domain::value::time::Time;

impl Step {
    pub(super) fn is_due_for_requested_undo(&self) -> bool {
        let has_had_turn = self.undo_turn().is_some_and(|turn| turn != Turn::ToCome);
        has_had_turn && self.awaits_undo() && self.undo.is_none() && self.case.is_none() && !self.after_due
    }
}

impl Run {
    /// Why an operator cannot have `step` undone, as far as the audit log can tell.
    pub fn obstacle_to_undo(&self, step: &Step) -> Option<UndoFinding> {
        use UndoVerdict::{NoEffect, NoUndo, Undone, Unknown};
        let strength = step.spec.undo.as_ref().map(|undo| undo.strength);
        let may_have_gone = |undo: &Step| !undo.state.ended_without_effect() || undo.is_unproven();
        let finding = match step.state {
            _ if !step.is_write() => NoUndo.because("it is an undo or a draft itself"),
            state if state.is_unsent() => NoEffect.because("it has not been sent, and may still be"),
            state if state.is_unknown() => Unknown.because("its outcome is not known yet"),
            _ if step.case.is_some() => Unknown.because("it has an open case, which must be settled first"),
            state if state.ended_without_effect() => NoEffect.because(format!("it ended as {state}")),
            StepState::Compensated if step.was_fake_undone() => NoUndo.because("its undo changed only a record"),
            StepState::Compensated => Undone.because("it has been undone already"),
            _ if step.unwanted || step.undo_turn().is_some_and(|turn| turn != Turn::Passed) => {
                Unknown.because("it is being undone already")
            }
            _ if strength.is_none() => NoUndo.because("the contract has no undo for it"),
            _ if strength == Some(Strength::Fake) => NoUndo.because("its undo would change only a record"),
            _ if self.removed.is_some() => NoUndo.because("retention has removed what its undo needs"),
            _ if step.undo.is_some_and(|undo| may_have_gone(self.step(undo))) => {
                NoUndo.because("an earlier undo was sent, and a second might take effect too")
            }
            _ if step.after_due => Unknown.because("it has only just gone, and is still being read back"),
            _ if self.is_saga() && self.writes().any(|other| other.state.is_unsent()) => {
                Unknown.because("later steps of its run build on it: cancel the run, which undoes it")
            }
            _ => return None,
        };
        Some(finding)
    }

    /// Whether all its writes have gone through, and it is open only because some are to be undone on request.
    pub(super) fn only_requested_undos_are_open(&self) -> bool {
        let went_through = |step: &Step| step.state.has_effect() || step.state == StepState::Compensated;
        let is_open = |step: &Step| step.requested_undo.is_some() && step.unwanted && step.state.has_effect();
        self.has_requested_undos && self.writes().all(went_through) && self.writes().any(is_open)
    }

    pub(super) fn requested_undo_task(&self, step: &Step) -> Option<(Time, Task)> {
        let requested = step.requested_undo.as_ref()?;
        let undo_is_at_rest = step.undo.map(|undo| self.step(undo)).is_some_and(|undo| {
            let is_held = undo.behind.is_some() || undo.barrier.as_deref().is_some_and(is_pause);
            !undo.state.is_open() || undo.state == StepState::Accepted || undo.case.is_some() || is_held
        });
        let is_at_rest =
            undo_is_at_rest || !step.awaits_undo() || step.case.is_some() || requested.not_before.is_some();
        if requested.turn == Turn::Held && is_at_rest {
            return Some((Time::default(), Task::PassUndoTurn));
        }
        step.is_due_for_requested_undo().then(|| (requested.not_before.unwrap_or_default(), Task::PlanUndo))
    }
}

impl Transition<'_> {
    pub fn undo_asked(&mut self, id: DecisionId, step: StepId, request: &UndoRequest, signed: &Signed) -> Result<()> {
        self.require_new(id)?;
        if let Some(obstacle) = self.run.obstacle_to_undo(self.step(step)) {
            return Err(Kind::Conflict.because(obstacle.why.unwrap_or_default()));
        }
        let Step { state, basis, .. } = *self.step(step);
        if state == StepState::CompensationFailed {
            self.record_on(step, EventKind::StepMoved { state: StepState::Succeeded, basis, note: None, result: None });
        }
        self.record_on(step, EventKind::UndoAsked { id, request: request.clone().into(), signed: signed.clone() });
        Ok(())
    }

    /// The turn may be passed twice, by two workers or after a crash.
    pub fn undo_turn_came(&mut self, id: StepId) {
        if self.run.find_step(id).and_then(Step::undo_turn) == Some(Turn::ToCome) {
            self.record_on(id, EventKind::StepMarked { mark: Mark::UndoTurnCame });
        }
    }

    pub fn defer_undo(&mut self, id: StepId) {
        if let Some(requested) = &self.step(id).requested_undo {
            let until = self.now + back_off(self.now - requested.asked_at);
            self.record_on(id, EventKind::UndoDeferred { until });
        }
    }
}
