//! The sessions of guards in other processes: whether one is still there, and what follows if it is not.

use std::collections::HashSet;

use crate::domain::state::run::{Input, Run};
use crate::domain::types::call_session::{CallSession, SessionNews};
use crate::domain::value::error::Result;
use crate::store::SILENT_AFTER;
use crate::worker::Worker;

impl Worker {
    /// Whether `run` is a held call that only another process can send in its session.
    pub(in crate::worker) async fn is_hosted_elsewhere(&self, run: &Run) -> Result<bool> {
        let Some(session) = run.proposal.session.as_ref().filter(|_| !run.session.has_ended) else { return Ok(false) };
        match session.host.filter(|host| self.connector.mcp.host.get() != Some(host)) {
            Some(host) if !run.state.is_final() => self.store.is_worker_live(host, self.clock.now()).await,
            _ => Ok(false),
        }
    }

    /// A guard that is killed cannot say that its session has ended, and approvers must still be told.
    pub(in crate::worker) async fn keep_ending_sessions(&self) {
        let mut done = HashSet::new();
        loop {
            // Its own pause comes first, so that others have been heard of again after an outage of the store.
            tokio::time::sleep(SILENT_AFTER.duration()).await;
            // The sweep reports a store that is down.
            let _ = self.end_sessions_of_the_silent(&mut done).await;
        }
    }

    async fn end_sessions_of_the_silent(&self, done: &mut HashSet<String>) -> Result<()> {
        let ended = Input::Session(SessionNews::Ended { roots: None });
        let mut silent = self.store.workers().await?;
        // Twice the usual time, since a needless end makes people approve again.
        silent.retain(|(_, seen_at)| *seen_at + SILENT_AFTER + SILENT_AFTER < self.clock.now());
        done.retain(|worker| silent.iter().any(|(silent, _)| silent == worker));
        for (worker, _) in silent {
            if done.contains(&worker) || worker == self.id.to_string() {
                continue;
            }
            for id in self.store.open_runs_by_term(&CallSession::host_term(&worker)).await? {
                self.runs.apply(&mut self.store.run(id).await?, &ended, &self.actor(), |_| {}).await?;
            }
            done.insert(worker);
        }
        Ok(())
    }
}
