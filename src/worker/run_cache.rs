//! A run in a worker's hand. Jobs that report back at the same time share one commit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::oneshot;

use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::run::{Input, Run};
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payloads;
use crate::runs::Runs;
use crate::store::{Change, Guard, Store};

/// What a job has learned, with the payloads that go with it.
#[derive(Clone)]
pub struct Outcome {
    pub input: Input,
    pub payloads: Payloads,
    pub guards: Vec<Guard>,
    /// Whether the run's driver is waiting for this job.
    pub is_routine: bool,
}

type Waiting = Vec<(Outcome, oneshot::Sender<Vec<Entry>>)>;

pub struct CachedRun {
    /// Locked only to read or to commit, never across a remote call.
    pub run: tokio::sync::Mutex<Run>,
    waiting: Mutex<Waiting>,
}

/// The runs that a worker has in hand at this moment.
#[derive(Default)]
pub struct RunCache(Mutex<HashMap<RunId, Weak<CachedRun>>>);

impl RunCache {
    /// A decision on a running batch shares the run with its sends, or it would keep losing the race to them.
    pub async fn get(&self, store: &Store, id: RunId) -> Result<Arc<CachedRun>> {
        let run_cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = run_cache().get(&id).and_then(Weak::upgrade);
        if let Some(held) = known {
            store.catch_up(&mut *held.run.lock().await).await?;
            return Ok(held);
        }
        let read = Arc::new(CachedRun { run: store.run(id).await?.into(), waiting: Mutex::default() });
        let mut run_cache = run_cache();
        run_cache.retain(|_, held| held.strong_count() > 0);
        Ok(run_cache.entry(id).or_insert_with(|| Arc::downgrade(&read)).upgrade().unwrap_or(read))
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().all(|held| held.strong_count() == 0)
    }
}

impl CachedRun {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the events that `outcome` itself gave.
    pub async fn commit(&self, runs: &Runs, actor: &Actor, outcome: Outcome) -> Result<Vec<Entry>> {
        let (reply, mut own) = oneshot::channel();
        self.waiting().push((outcome.clone(), reply));
        let mut run = self.run.lock().await;
        let (group, replies): (Vec<_>, Vec<_>) = std::mem::take(&mut *self.waiting()).into_iter().unzip();
        if group.len() > 1
            && let Ok(entries) = commit(runs, actor, &mut run, &group).await
        {
            replies.into_iter().zip(entries).for_each(|(reply, entries)| drop(reply.send(entries)));
        }
        match own.try_recv() {
            Ok(entries) => Ok(entries),
            // It was alone, or its group failed, and one bad outcome must not take the others with it.
            Err(_) => Ok(commit(runs, actor, &mut run, &[outcome]).await?.concat()),
        }
    }
}

async fn commit(runs: &Runs, actor: &Actor, run: &mut Run, group: &[Outcome]) -> Result<Vec<Vec<Entry>>> {
    let attach = |change: &mut Change| {
        change.is_routine = group.iter().all(|outcome| outcome.is_routine);
        group.iter().for_each(|outcome| change.payloads.merge(&outcome.payloads));
        let sends = change.entries().iter().filter(|entry| matches!(entry.kind, EventKind::StepSending { .. }));
        change.guards = sends.filter_map(|entry| entry.step).map(Guard::FirstInLine).collect();
        change.guards.extend(group.iter().flat_map(|outcome| outcome.guards.clone()));
    };
    runs.apply_all(run, &Vec::from_iter(group.iter().map(|outcome| &outcome.input)), actor, attach).await
}
