//! Asks a worker for what only the installation's keys can give: masked values, and the seal on a bundle.

use super::OperatorSession;
use crate::domain::types::command::CommandKind;
use crate::domain::types::decision::{Revealed, Signed};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId, StepId};
use crate::home::Envelope;

/// An order to reveal values, with the only key to its answer.
pub struct Looking {
    pub order: DecisionId,
    envelope: Envelope,
}

pub(super) fn unreadable(error: serde_json::Error) -> Error {
    Kind::Damaged.because(format!("the worker's answer cannot be read: {error}"))
}

impl OperatorSession {
    pub async fn look(&self, run: RunId, steps: &[StepId]) -> Result<Looking> {
        let envelope = Envelope::new(&*self.rng);
        let order =
            self.order_in(run, CommandKind::Look { run, steps: steps.to_vec(), to: envelope.address() }).await?;
        Ok(Looking { order, envelope })
    }

    pub async fn revealed(&self, looking: Looking) -> Result<Revealed> {
        serde_json::from_str(&looking.envelope.open(&self.answer_to(looking.order).await?)?).map_err(unreadable)
    }

    pub async fn ask_to_reveal(&self, run: RunId, steps: &[StepId], reason: &str) -> Result<DecisionId> {
        self.order_in(run, CommandKind::AskToReveal { run, steps: steps.to_vec(), reason: reason.into() }).await
    }

    pub async fn seal(&self, run: RunId, other_runs: Vec<RunId>, with_others: bool) -> Result<Signed> {
        if let Some(seal) = self.try_seal(run, other_runs.clone(), with_others).await? {
            return Ok(seal);
        }
        if self.live_workers().await? == 0 {
            return Err(Kind::Unavailable
                .because(
                    "a bundle is sealed with the installation's key, which this home lacks, and no worker is running",
                )
                .hint("Start `indoubt serve`."));
        }
        let order = self.order_in(run, CommandKind::Seal { run, with_others, other_runs }).await?;
        serde_json::from_str(&self.answer_to(order).await?).map_err(unreadable)
    }
}
