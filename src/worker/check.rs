//! Holds one write against its system now, because an operator has asked.

use super::Worker;
use super::periodic::reconcile::Checked;
use super::run_cache::CachedRun;
use super::task::job::Job;
use crate::domain::state::run::Work;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::domain::value::tone::{Note, Tone};
use crate::worker::Arc;

impl Worker {
    /// What is found counts as any probe does: it can settle a doubt, or open a mismatch.
    pub(super) async fn check_now(&self, held: &Arc<CachedRun>, id: StepId) -> Result<Note> {
        self.integrity.require_unheld(true).await?;
        let run = held.run.lock().await.clone();
        let step = run.step(id);
        let system = step.spec.system_name();
        let cannot =
            || Tone::Warning.note(format!("The contract gives no way to check this, so only {system} can tell."));
        if run.removed.is_some() {
            return Ok(Tone::Warning.note("Retention has removed what a check needs."));
        }
        if step.sent_at().is_none() {
            return Ok(Tone::Plain.note(format!("It has not been sent to {system}, so there is nothing to check.")));
        }
        if step.state == StepState::Sending {
            return Ok(Tone::Plain.note(format!("It is on its way to {system}.")));
        }
        if !run.can_probe(step) {
            return Ok(cannot());
        }
        if step.is_reconcilable() && step.case.is_none() && step.settled.is_empty() {
            return Ok(match self.check(held, id, true).await? {
                Checked::Agrees if step.state == StepState::Succeeded => {
                    Tone::Good.note(format!("{system} agrees with our record."))
                }
                Checked::Agrees => Tone::Good.note(format!("{system} does not show it either.")),
                Checked::Mismatch(found) => {
                    Tone::Bad.note(format!("{system} disagrees: {}. A case is open.", found.why))
                }
                Checked::Known => Tone::Plain.note("It has changed meanwhile. Check it again."),
                Checked::Unseen(why) => Tone::Warning.note(format!("{system} could not be checked: {why}.")),
                Checked::Uncheckable => cannot(),
            });
        }
        let mut job = Job::new(self, held, &run, id).await?;
        let mut observation = job.probe().await?;
        job.mask([&mut observation.summary]);
        let tone = if observation.finding == Finding::Inconclusive { Tone::Warning } else { Tone::Plain };
        let note = tone.note(format!("Looked in {system}: {}.", observation.summary));
        if step.state.is_unknown() || step.case.is_some() {
            job.finish(Work::Probed(observation)).await?;
        }
        Ok(note)
    }
}
