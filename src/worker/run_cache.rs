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

const LARGEST_KEPT_PAYLOAD: usize = 16 << 10;

type Waiting = Vec<(Outcome, oneshot::Sender<Vec<Entry>>)>;

pub struct CachedRun {
    /// Locked only to read or to commit, never across a remote call.
    pub run: tokio::sync::Mutex<Run>,
    /// Payloads of the run that need not be read from the store.
    payloads: Mutex<Arc<Payloads>>,
    waiting: Mutex<Waiting>,
}

/// The runs that a worker has in hand at this moment.
#[derive(Default)]
pub struct RunCache(Mutex<HashMap<RunId, Weak<CachedRun>>>);

impl RunCache {
    /// A decision on a running batch shares the run with its sends, or it would keep losing the race to them.
    pub async fn get(&self, store: &Store, id: RunId) -> Result<Arc<CachedRun>> {
        let known = self.runs().get(&id).and_then(Weak::upgrade);
        if let Some(held) = known {
            store.catch_up(&mut *held.run.lock().await).await?;
            return Ok(held);
        }
        Ok(self.keep(store.run(id).await?, Arc::default()))
    }

    /// Takes `run` in hand, unless it is that already.
    pub fn keep(&self, run: Run, payloads: Arc<Payloads>) -> Arc<CachedRun> {
        let id = run.id;
        let new = Arc::new(CachedRun::new(run, payloads));
        let mut runs = self.runs();
        runs.retain(|_, held| held.strong_count() > 0);
        runs.entry(id).or_insert_with(|| Arc::downgrade(&new)).upgrade().unwrap_or(new)
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<RunId, Weak<CachedRun>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.runs().values().all(|held| held.strong_count() == 0)
    }
}

impl CachedRun {
    fn new(run: Run, payloads: Arc<Payloads>) -> CachedRun {
        CachedRun { run: run.into(), payloads: payloads.into(), waiting: Mutex::default() }
    }

    /// The same run as it will be after a commit that has yet to be made, and that brings the `new` payloads.
    pub fn imagined_as(&self, run: Run, new: &Payloads) -> CachedRun {
        let mut payloads = Arc::unwrap_or_clone(self.payloads());
        payloads.merge(new);
        CachedRun::new(run, payloads.into())
    }

    pub fn payloads(&self) -> Arc<Payloads> {
        self.payloads.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Keeps the payloads that `group` has stored. A batch has too many, and a reply may be too large.
    fn keep_payloads(&self, run: &Run, group: &[Outcome]) {
        let mut kept = self.payloads.lock().unwrap_or_else(PoisonError::into_inner);
        for stored in group.iter().filter(|_| run.is_saga()).map(|outcome| &outcome.payloads) {
            let small = stored.iter().filter(|(_, payload)| payload.json.len() <= LARGEST_KEPT_PAYLOAD);
            Arc::make_mut(&mut kept).merge(&stored.only(&Vec::from_iter(small.map(|(name, _)| name))));
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Commits all of `group` or none, and none unless the run still has `events`. Returns the events that it gave.
    pub async fn commit_together(
        &self,
        runs: &Runs,
        actor: &Actor,
        events: u32,
        group: &[Outcome],
    ) -> Result<Option<Vec<Entry>>> {
        let mut run = self.run.lock().await;
        if run.events != events {
            return Ok(None);
        }
        let entries = runs.try_apply_all(&mut run, &inputs(group), actor, |change| attach(group, change)).await?;
        Ok(entries.inspect(|_| self.keep_payloads(&run, group)).map(|entries| entries.concat()))
    }

    /// Returns the events that `outcome` itself gave.
    pub async fn commit(&self, runs: &Runs, actor: &Actor, outcome: Outcome) -> Result<Vec<Entry>> {
        let (reply, mut own) = oneshot::channel();
        self.waiting().push((outcome.clone(), reply));
        let mut run = self.run.lock().await;
        let (group, replies): (Vec<_>, Vec<_>) = std::mem::take(&mut *self.waiting()).into_iter().unzip();
        if group.len() > 1
            && let Ok(entries) = self.commit_group(runs, actor, &mut run, &group).await
        {
            replies.into_iter().zip(entries).for_each(|(reply, entries)| drop(reply.send(entries)));
        }
        match own.try_recv() {
            Ok(entries) => Ok(entries),
            // It was alone, or its group failed, and one bad outcome must not take the others with it.
            Err(_) => Ok(self.commit_group(runs, actor, &mut run, &[outcome]).await?.concat()),
        }
    }

    async fn commit_group(
        &self,
        runs: &Runs,
        actor: &Actor,
        run: &mut Run,
        group: &[Outcome],
    ) -> Result<Vec<Vec<Entry>>> {
        let entries = runs.apply_all(run, &inputs(group), actor, |change| attach(group, change)).await?;
        self.keep_payloads(run, group);
        Ok(entries)
    }
}

fn inputs(group: &[Outcome]) -> Vec<&Input> {
    group.iter().map(|outcome| &outcome.input).collect()
}

fn attach(group: &[Outcome], change: &mut Change) {
    change.is_routine = group.iter().all(|outcome| outcome.is_routine);
    group.iter().for_each(|outcome| change.payloads.merge(&outcome.payloads));
    let sends = change.entries().iter().filter(|entry| matches!(entry.kind, EventKind::StepSending { .. }));
    change.guards = sends.filter_map(|entry| entry.step).map(Guard::FirstInLine).collect();
    change.guards.extend(group.iter().flat_map(|outcome| outcome.guards.clone()));
}
