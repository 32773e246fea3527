//! Keeps the undos that an operator asked for in their order, across runs.

use super::job::Job;
use crate::domain::state::run::{Input, Work};
use crate::domain::state::step::Step;
use crate::domain::value::error::Result;

impl Job<'_> {
    pub async fn pass_undo_turn(&mut self) -> Result<Work> {
        if let Some(next) = self.step.requested_undo.as_ref().and_then(|undo| undo.request.next) {
            let held = self.worker.hold(next.run).await?;
            let mut run = held.run.lock().await;
            self.worker.runs.apply(&mut run, &Input::UndoTurnCame(next.step), &self.worker.actor(), |_| {}).await?;
        }
        Ok(Work::UndoTurnPassed)
    }

    /// Writes to one field unwind one at a time, so an older one waits until the newer one's undo has shown.
    pub async fn waits_for_newer_undo(&self) -> Result<bool> {
        let step = &self.step;
        let action = self.contract.action(&step.spec.action)?;
        if step.plan.expect.is_none() && self.contract.fields_set_by_undo(action).is_none() {
            return Ok(false);
        }
        let goes_first = |other: &Step| {
            other.requested_undo.is_some() && other.awaits_undo() && other.undo_rank() > step.undo_rank()
        };
        if self.held.run.lock().await.active_steps().any(|other| other.is_related_to(step) && goes_first(other)) {
            return Ok(true);
        }
        for (run, id) in self.worker.store.being_undone_after(step.id).await? {
            if self.worker.store.run(run).await?.find_step(id).is_some_and(goes_first) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
