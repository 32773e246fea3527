//! Keeps the large runs that agents are polling, so that a poll reads only the events that are new.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use crate::domain::state::run::Run;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::store::Store;
use crate::tasks::offload;

/// A run with more writes than this is slow to plan and to read.
pub const LARGE_RUN: usize = 50;
const MOST_KEPT: usize = 8;

/// The one that was read last comes last.
#[derive(Default)]
pub struct LargeRuns(Mutex<IndexMap<RunId, Run>>);

impl LargeRuns {
    fn kept(&self) -> MutexGuard<'_, IndexMap<RunId, Run>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn read(&self, store: &Store, id: RunId) -> Result<Run> {
        let known = self.kept().get(&id).cloned();
        if known.is_some() {
            offload::now().await;
        }
        let run = match known {
            Some(mut run) if is_still_stored(store, &run).await? => store.catch_up(&mut run).await.map(|()| run)?,
            _ => store.run(id).await?,
        };
        if run.proposal.steps > LARGE_RUN {
            let mut kept = self.kept();
            kept.shift_remove(&id);
            kept.insert(id, run.clone());
            if kept.len() > MOST_KEPT {
                kept.shift_remove_index(0);
            }
        }
        Ok(run)
    }
}

/// A restore may have taken its last events away.
async fn is_still_stored(store: &Store, run: &Run) -> Result<bool> {
    Ok(store.event(run.id, run.events).await?.is_some_and(|last| last.entry.occurred_at == run.updated_at))
}
