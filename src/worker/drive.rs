//! Takes one run as far as it can go for now.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use super::run_cache::CachedRun;
use super::slots::Slot;
use super::task::job::Job;
use super::{JOBS_AT_ONCE, Worker};
use crate::connector::Caller;
use crate::contract::Access;
use crate::domain::state::run::{Input, Run, Task, Work};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::store::LeasedRun;
use crate::tasks::offload;

/// How often a run is read again while one of its calls is out.
const WHILE_BUSY: Duration = Duration::from_millis(200);
/// How many freed runs a single command sees through.
const MOST_ROUNDS: usize = 1_000;

/// On what terms a worker drives a run.
pub(super) enum Assignment {
    /// `is_last_resort` says that the run was left to other workers, and none took it.
    Leased { slot: Slot, is_last_resort: bool },
    /// The commit that has leased the run to this worker has handed it over too.
    HandedOver { slot: Slot, leased: LeasedRun },
    /// A command has given the run work, and no worker does it.
    Direct,
}

#[derive(PartialEq, Eq)]
pub(super) enum Ended {
    /// It will have nothing due any more.
    Finished,
    /// Nothing is due, or the run has to wait for a slot.
    ForNow,
    /// This worker lacks the credentials or the session for what is due.
    LeftToOthers,
}

impl Worker {
    /// Returns once nothing is due, and no call is out.
    pub(super) async fn drive(self: Arc<Self>, id: RunId, assignment: Assignment) -> Result<Ended> {
        let (run, mut slot, insists) = match assignment {
            Assignment::Leased { slot, is_last_resort } => (self.hold(id).await?, Some(slot), is_last_resort),
            Assignment::HandedOver { slot, leased: LeasedRun { run, payloads } } => {
                (self.run_cache.keep(Arc::unwrap_or_clone(run), payloads), Some(slot), false)
            }
            Assignment::Direct => (self.hold(id).await?, None, true),
        };
        let mut jobs = JoinSet::new();
        let mut busy = HashSet::new();
        let mut outcome = Ok(Ended::ForNow);
        // A run that has only just been read or committed is not read again. A commit finds out if it is behind.
        let (mut events, mut is_fresh) = (run.run.lock().await.events, true);
        loop {
            // After an error nothing new starts, but a send that is out must still record its reply.
            if outcome.is_ok() && busy.len() < self.jobs_at_once && !self.stopping.load(Ordering::Relaxed) {
                let mut current = run.run.lock().await;
                let due = self.due_tasks(&mut current, &busy, std::mem::take(&mut is_fresh), insists).await;
                outcome = due
                    .as_ref()
                    .map(|due| if due.is_some() { Ended::ForNow } else { Ended::LeftToOthers })
                    .map_err(Clone::clone);
                let tasks = due.ok().flatten().unwrap_or_default();
                if busy.is_empty()
                    && !tasks.is_empty()
                    && let Some(held) = slot.take()
                {
                    let Some(moved) = held.moved_to(current.due_system()) else { return outcome };
                    slot = Some(moved);
                }
                for (step, task) in tasks {
                    busy.insert(step);
                    let worker = self.clone();
                    let run = run.clone();
                    jobs.spawn(offload::scope(async move { (step, Job::perform(&worker, &run, step, task).await) }));
                }
            }
            let Ok(first) = timeout(WHILE_BUSY, jobs.join_next()).await else { continue };
            let Some(first) = first else {
                let is_finished = run.run.lock().await.is_finished();
                return outcome.map(|ended| if is_finished { Ended::Finished } else { ended });
            };
            // Those that ended together are replaced together.
            for ended in [first].into_iter().chain(std::iter::from_fn(|| jobs.try_join_next())) {
                let done = match ended {
                    Ok((step, done)) => {
                        busy.remove(&step);
                        done
                    }
                    Err(panic) => Err(panic.into()),
                };
                outcome = outcome.and_then(|so_far| done.map(|()| so_far));
            }
            is_fresh = std::mem::replace(&mut events, run.run.lock().await.events) != events;
        }
    }

    /// `None` if another worker may be better placed for them: a workbench in a shell without the credentials must not
    /// get in the way of a server that has them, nor start a second copy of a server that a guard is running.
    async fn due_tasks(
        &self,
        run: &mut Run,
        busy: &HashSet<StepId>,
        is_fresh: bool,
        insists: bool,
    ) -> Result<Option<Vec<(StepId, Task)>>> {
        self.integrity.require_unheld(false).await?;
        if !is_fresh {
            self.store.catch_up(run).await?;
        }
        let now = self.clock.now();
        if run.next_timer().is_some_and(|at| at <= now) {
            self.runs.apply(run, &Input::Tick, &self.actor(), |_| {}).await?;
        }
        if self.is_hosted_elsewhere(run).await? {
            return Ok(None);
        }
        let let_through = self.free(run, busy.len()).await?;
        let due =
            run.agenda().filter(|(at, step, _)| (*at <= now || let_through.contains(step)) && !busy.contains(step));
        let tasks: Vec<_> = due.take(self.jobs_at_once - busy.len()).map(|(_, step, task)| (step, task)).collect();
        let contract = self.registry.contract(run.proposal.contract_version).await?;
        let caller = Caller::of(&run.proposal, &contract);
        let mut systems = tasks.iter().map(|(id, _)| &run.step(*id).spec.system);
        let well_placed = systems.all(|system| {
            !caller.launch.is_some_and(|launch| self.connector.has_other_guard(launch))
                && [Access::Read, Access::Write]
                    .into_iter()
                    .all(|access| self.connector.endpoint(caller, system, access).is_ok())
        });
        Ok((well_placed || insists).then_some(tasks))
    }

    /// Queues the steps that nothing is ahead of any more, and returns those whose barrier is open.
    async fn free(&self, run: &mut Run, busy: usize) -> Result<Vec<StepId>> {
        let mut let_through = Vec::new();
        if run.active_steps().any(|step| step.behind.is_some() || step.barrier.is_some()) {
            for (_, id) in self.connector.freed(Some(run.id), JOBS_AT_ONCE + busy).await?.0 {
                let step = run.find_step(id).ok_or_else(|| Kind::Damaged.because("a step's row names another run"))?;
                if step.barrier.is_some() {
                    let_through.push(id);
                    continue;
                }
                let input = Input::Worked { step: id, as_of: step.last_event, work: Work::Ahead(None).into() };
                self.runs.apply(run, &input, &self.actor(), |_| {}).await?;
            }
        }
        Ok(let_through)
    }

    /// For a command: does what is due for `id`, unless the run is leased to a worker that is alive.
    pub async fn take_over(self: &Arc<Self>, id: RunId) -> Result<()> {
        let is_claimed = !self.store.claim(self.id, self.clock.now(), &[id]).await?.is_empty();
        if is_claimed { self.carry_on(id).await } else { Ok(()) }
    }

    /// Does what is due for `id`, and then for the runs that waited behind it.
    pub async fn carry_on(self: &Arc<Self>, id: RunId) -> Result<()> {
        self.clone().drive(id, Assignment::Direct).await?;
        self.drive_the_freed().await?;
        self.connector.remove_unused_launches().await
    }

    pub async fn drive_the_freed(self: &Arc<Self>) -> Result<()> {
        for _ in (0..MOST_ROUNDS).take_while(|_| !self.stopping.load(Ordering::Relaxed)) {
            let Some((freed, _)) = self.connector.freed(None, 1).await?.0.pop() else { break };
            self.clone().drive(freed, Assignment::Direct).await?;
        }
        self.empty_pools().await
    }

    pub(super) async fn hold(&self, id: RunId) -> Result<Arc<CachedRun>> {
        self.run_cache.get(&self.store, id).await
    }
}
