//! Tells the open cases that rest on an operator of a change in the directory.

use std::sync::atomic::Ordering::SeqCst;

use crate::domain::state::run::Input;
use crate::domain::value::error::Result;
use crate::worker::{POLL, Worker};

impl Worker {
    pub(in crate::worker) async fn keep_checking_standing(&self) {
        loop {
            tokio::time::sleep(POLL.duration()).await;
            // The sweep reports a store that is down.
            let _ = self.check_standing().await;
        }
    }

    /// Safety does not rest on this, since each approval is checked again before its write leaves.
    pub async fn check_standing(&self) -> Result<()> {
        let directory = self.registry.directory().await?;
        if self.standing_checked_at.load(SeqCst) == directory.version {
            return Ok(());
        }
        let changed = Input::DirectoryChanged(directory.clone());
        for id in self.store.runs_resting_on_operators().await? {
            let held = self.hold(id).await?;
            self.runs.apply(&mut *held.run.lock().await, &changed, &self.actor(), |_| {}).await?;
        }
        self.standing_checked_at.store(directory.version, SeqCst);
        Ok(())
    }
}
