//! Runs as a reviewer sees them: folded, replayed, and sealed in a bundle.

use std::sync::Arc;

use super::OperatorSession;
use crate::audit::Replay;
use crate::domain::state::run::Run;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;

impl OperatorSession {
    pub async fn run(&self, id: RunId) -> Result<Run> {
        Run::from_events(id, &self.run_events(id).await?)
    }

    pub async fn replay(&self, run: RunId) -> Result<Replay> {
        let service = self.service.clone();
        let load = move |wanted, archive| {
            let service = service.clone();
            Box::pin(async move { service.payloads(run, wanted, archive).await }) as _
        };
        Replay::of_record(run, self.run_record(run).await?, Arc::new(load), self.zone.clone())
    }

    /// The run's evidence bundle. `with_others` includes the payloads that show other runs.
    pub async fn bundle(&self, run: RunId, with_others: bool) -> Result<String> {
        self.sealed_bundle(self.seal(run, Vec::new(), with_others).await?).await
    }
}
