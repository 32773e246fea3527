//! Finds the runs that are due, takes their leases, and starts a driver for each that gets a slot.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indexmap::IndexMap;
use indexmap::IndexSet;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{Instant, sleep};

use super::drive::{Assignment, Ended};
use super::slots::{SLOTS, Slot, Slots};
use super::{POLL, Worker};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::time::Span;
use crate::store::{Account, Among, Crowd, DueRun, LeasedRun};
use crate::tasks::offload;
use crate::telemetry;
use crate::worker::{RunId, Time};

/// How long a run that this worker is badly placed for is left to others. If none takes it, this one says why it cannot.
const OFFERED_FOR: Duration = Duration::from_secs(3);
/// How often a worker that has no room hands its backlog to the others.
const GIVE_BACK_EVERY: Span = Span::from_millis(100);

/// The runs that this worker has in hand, and those that it leaves alone for now.
#[derive(Default)]
pub(super) struct Hand {
    pub(super) drivers: JoinSet<Result<Ended>>,
    driving: HashMap<RunId, Id>,
    slots: Arc<Slots>,
    resting: HashMap<RunId, Instant>,
    /// The runs that it has left to others, until they have had their chance.
    offered: HashMap<RunId, Instant>,
    /// Whether any step waited for another at the last sweep. Then every commit may have freed one.
    any_waits: bool,
    /// Whether any run found no slot at the last sweep.
    is_crowded: bool,
    gave_back_at: Time,
}

/// Runs that have something to do now.
struct Page {
    runs: Vec<DueRun>,
    is_last: bool,
    /// When more will have.
    next_at: Time,
}

/// What one sweep has found.
struct Found {
    picked: IndexMap<RunId, (DueRun, Slot)>,
    /// Those who have more runs due than slots.
    crowds: Vec<Crowd>,
    next_at: Time,
}

impl Worker {
    pub(super) async fn work(self: &Arc<Self>, hand: &mut Hand) {
        let mut changes = self.store.changes();
        let mut new_work = self.store.new_work();
        let mut leased_runs = self.store.leased_runs();
        loop {
            changes.mark_unchanged();
            new_work.mark_unchanged();
            let pause = self.sweep(hand).await.unwrap_or_else(|error| {
                tracing::warn!("{error}");
                POLL
            });
            let mut next_sweep = pin!(sleep(pause.duration()));
            let mut is_sweep_due = false;
            while !is_sweep_due {
                is_sweep_due = tokio::select! {
                    _ = new_work.changed() => true,
                    _ = changes.changed(), if hand.any_waits => true,
                    () = &mut next_sweep => true,
                    leased = leased_runs.recv() => !leased.is_ok_and(|leased| self.start_handed_over(hand, leased)),
                    Some(done) = hand.drivers.join_next_with_id() => hand.put_down(done) || hand.is_crowded,
                };
            }
            // The sweep would find these too, and read them again.
            while let Ok(leased) = leased_runs.try_recv() {
                self.start_handed_over(hand, leased);
            }
            while let Some(done) = hand.drivers.try_join_next_with_id() {
                hand.put_down(done);
            }
        }
    }

    /// Returns whether it has started. While others wait for a slot, the run must take its turn in a sweep.
    fn start_handed_over(self: &Arc<Self>, hand: &mut Hand, leased: LeasedRun) -> bool {
        let run = leased.run.clone();
        if hand.is_crowded || hand.leaves_alone(run.id) || self.stopping.load(Ordering::Relaxed) {
            return false;
        }
        let account = Account { tenant: run.proposal.tenant.to_string(), system: run.due_system().into() };
        let Ok(slot) = hand.slots.take(&account) else { return false };
        self.start_driver(hand, run.id, Assignment::HandedOver { slot, leased });
        true
    }

    fn start_driver(self: &Arc<Self>, hand: &mut Hand, run: RunId, assignment: Assignment) {
        let driver = hand.drivers.spawn(offload::scope(self.clone().drive_leased(run, assignment)));
        hand.driving.insert(run, driver.id());
    }

    /// Picks up the runs that have something due. Returns how long it is until the next.
    async fn sweep(self: &Arc<Self>, hand: &mut Hand) -> Result<Span> {
        hand.any_waits = self.store.has_any_waiting().await?;
        if hand.any_waits
            && let Some(error) = self.empty_pools().await.err().filter(|error| error.kind != Kind::Held)
        {
            tracing::warn!("collected writes cannot be asked for: {error}");
        }
        let is_held = self.integrity.require_unheld(false).await.is_err_and(|error| error.kind == Kind::Held);
        if is_held || self.stopping.load(Ordering::Relaxed) {
            return Ok(POLL);
        }
        hand.resting.retain(|_, until| *until > Instant::now());
        hand.offered.retain(|_, since| since.elapsed() < 2 * OFFERED_FOR);

        let now = self.clock.now();
        let Found { picked, crowds, mut next_at } = self.find_due(hand, now).await?;
        let is_own = |run: &DueRun| run.holder == Some(self.id);
        let unleased = Vec::from_iter(picked.values().filter(|(run, _)| !is_own(run)).map(|(run, _)| run.id));
        let claimed = self.store.claim(self.id, now, &unleased).await?;
        for (run, slot) in picked.into_values().filter(|(run, _)| is_own(run) || claimed.contains(&run.id)) {
            if let Some(silent) = run.holder.filter(|holder| *holder != self.id) {
                telemetry::taken_over(&run.account.tenant, run.id, silent);
            }
            let assignment = Assignment::Leased { slot, is_last_resort: hand.offered.remove(&run.id).is_some() };
            self.start_driver(hand, run.id, assignment);
        }
        hand.is_crowded = !crowds.is_empty();
        if hand.is_crowded {
            self.give_back_backlog(hand, &crowds, now).await?;
            next_at = next_at.min(now + GIVE_BACK_EVERY);
        }
        Ok(next_at - now)
    }

    async fn find_due(&self, hand: &Hand, now: Time) -> Result<Found> {
        let mut found = Found { picked: IndexMap::new(), crowds: Vec::new(), next_at: now + POLL };
        let most = 2 * SLOTS + hand.resting.len();
        if hand.any_waits {
            hand.pick_from_pages(&mut found, |except| self.page_of_freed(now, except, most)).await?;
        }
        hand.pick_from_pages(&mut found, |except| self.page_of_due(now, except, most)).await?;
        Ok(found)
    }

    async fn page_of_due(&self, now: Time, except: Vec<Crowd>, most: usize) -> Result<Page> {
        let mut runs = self.store.due_for(self.id, (now, now + POLL), &except, most).await?;
        let later = runs.split_off(runs.partition_point(|run| run.due_at <= now));
        Ok(Page { is_last: runs.len() < most, runs, next_at: later.first().map_or(Time::NEVER, |run| run.due_at) })
    }

    async fn page_of_freed(&self, now: Time, except: Vec<Crowd>, most: usize) -> Result<Page> {
        let (freed, next_at) =
            self.connector.freed(Among::OpenTo { worker: self.id, now, except: &except }, most).await?;
        let runs = Vec::from_iter(IndexSet::<_>::from_iter(freed.iter().map(|(run, _)| *run)));
        // Where a barrier lets only some go, those may be another worker's.
        Ok(Page { runs: self.store.open_to(self.id, now, &runs).await?, is_last: freed.len() < most, next_at })
    }

    async fn give_back_backlog(&self, hand: &mut Hand, crowds: &[Crowd], now: Time) -> Result<()> {
        if now < hand.gave_back_at + GIVE_BACK_EVERY {
            return Ok(());
        }
        hand.gave_back_at = now;
        if self.store.live_workers(now).await? > 1 {
            let in_hand = Vec::from_iter(hand.driving.keys().copied());
            for crowd in crowds {
                self.store.give_back_due(self.id, now, crowd, &in_hand).await?;
            }
        }
        Ok(())
    }

    /// A run that this worker cannot take further goes back, since another worker may do better.
    async fn drive_leased(self: Arc<Self>, id: RunId, assignment: Assignment) -> Result<Ended> {
        let ended = self.clone().drive(id, assignment).await;
        let gives_back = match &ended {
            Ok(ended) => *ended == Ended::LeftToOthers,
            Err(error) => error.kind != Kind::Conflict,
        };
        if gives_back {
            // If this fails, so does the heartbeat that keeps the lease.
            let _ = self.store.give_back(self.id, id).await;
        }
        ended
    }
}

impl Hand {
    /// A backlog that has filled its share is left out of the next page, so that it hides nobody else's runs.
    async fn pick_from_pages<F: Future<Output = Result<Page>>>(
        &self,
        found: &mut Found,
        read: impl Fn(Vec<Crowd>) -> F,
    ) -> Result<()> {
        while !found.crowds.contains(&Crowd::default()) {
            let known_crowds = found.crowds.len();
            let page = read(found.crowds.clone()).await?;
            found.next_at = found.next_at.min(page.next_at);
            page.runs.into_iter().for_each(|run| self.pick(run, found));
            if page.is_last || found.crowds.len() == known_crowds {
                break;
            }
        }
        Ok(())
    }

    fn leaves_alone(&self, run: RunId) -> bool {
        self.driving.contains_key(&run) || self.resting.contains_key(&run)
    }

    fn pick(&self, run: DueRun, found: &mut Found) {
        let id = run.id;
        if self.leaves_alone(id) || found.picked.contains_key(&id) {
            return;
        }
        match self.slots.take(&run.account) {
            Ok(slot) => drop(found.picked.insert(id, (run, slot))),
            Err(crowd) if !found.crowds.contains(&crowd) => found.crowds.push(crowd),
            Err(_) => {}
        }
    }

    /// Returns whether the run may have more due.
    fn put_down(&mut self, done: Result<(Id, Result<Ended>), JoinError>) -> bool {
        let (task, ended) = done.unwrap_or_else(|panic| (panic.id(), Err(panic.into())));
        let Some((run, _)) = self.driving.extract_if(|_, driver| *driver == task).next() else { return false };
        let rest = match ended {
            Ok(Ended::Finished) => return false,
            Ok(Ended::ForNow) => return true,
            Ok(Ended::LeftToOthers) => {
                self.offered.insert(run, Instant::now());
                OFFERED_FOR
            }
            Err(error) if error.kind == Kind::Conflict => Duration::from_millis(100),
            Err(error) if error.kind == Kind::Held => POLL.duration(),
            Err(error) => {
                tracing::warn!(%run, "{}", error.in_full());
                if error.kind == Kind::Unavailable { POLL.duration() } else { Duration::from_secs(60) }
            }
        };
        self.resting.insert(run, Instant::now() + rest);
        true
    }
}
