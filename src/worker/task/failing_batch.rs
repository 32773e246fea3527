//! Notices a deferred batch whose items keep failing alike. Each of its writes is a run, so no one run can see that.

use super::job::Job;
use crate::domain::state::run::{FAILURES_TO_STOP, why_stopped};
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;

impl Job<'_> {
    /// Why this write is to be asked about by itself, if it would go on the approval of such a batch.
    pub async fn failing_deferred_batch(&self) -> Result<Option<String>> {
        let Some(batch) = self.step.batch.filter(|_| self.step.is_approved_in_batch()) else { return Ok(None) };
        if self.held.run.lock().await.case(batch).is_some() {
            return Ok(None);
        }
        let latest = self.worker.store.latest_outcomes(batch, FAILURES_TO_STOP).await?;
        if latest.len() < FAILURES_TO_STOP || latest.iter().any(|(.., state)| *state == StepState::Succeeded) {
            return Ok(None);
        }
        let mut statuses = Vec::new();
        let mut why = None;
        for (run, id, _) in latest {
            let run = self.worker.store.run(run).await?;
            let Some(step) = run.find_step(id) else { return Ok(None) };
            match step.last_answer().filter(|answer| answer.is_from_a_working_system()) {
                Some(answer) => statuses.push(answer.status),
                None => return Ok(None),
            }
            why.get_or_insert_with(|| why_stopped(FAILURES_TO_STOP, step));
        }
        statuses.dedup();
        Ok(why.filter(|_| statuses.len() == 1))
    }
}
