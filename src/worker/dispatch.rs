//! Finds the runs that are due, takes their leases, and starts a driver for each that gets a slot.

use crate::domain::value::time::Span;
use crate::store::Among;
use crate::worker::RunId;
use crate::worker::Time;
use indexmap::IndexSet;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{Instant, sleep};

use super::drive::{Assignment, Ended};
use super::slots::{SLOTS, Slot, Slots};
use super::{POLL, Worker};
use crate::domain::value::error::{Kind, Result};
use crate::store::{Crowd, DueRun};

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
    gave_back_at: Time,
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
        loop {
            changes.mark_unchanged();
            new_work.mark_unchanged();
            let pause = self.sweep(hand).await.unwrap_or_else(|error| {
                tracing::warn!("{error}");
                POLL
            });
            tokio::select! {
                _ = new_work.changed() => {}
                _ = changes.changed(), if hand.any_waits => {}
                () = sleep(pause.duration()) => {}
                Some(done) = hand.drivers.join_next_with_id() => hand.put_down(done),
            }
            while let Some(done) = hand.drivers.try_join_next_with_id() {
                hand.put_down(done);
            }
        }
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
        let unleased = Vec::from_iter(picked.values().filter(|(run, _)| !run.is_own).map(|(run, _)| run.id));
        let claimed = self.store.claim(self.id, now, &unleased).await?;
        for (run, slot) in picked.into_values().filter(|(run, _)| run.is_own || claimed.contains(&run.id)) {
            let assignment = Assignment::Leased { slot, is_last_resort: hand.offered.remove(&run.id).is_some() };
            hand.driving.insert(run.id, hand.drivers.spawn(self.clone().drive_leased(run.id, assignment)).id());
        }
        if !crowds.is_empty() {
            self.give_back_backlog(hand, &crowds, now).await?;
            next_at = next_at.min(now + GIVE_BACK_EVERY);
        }
        Ok(next_at - now)
    }

    /// A backlog that has filled its share is left out of the next query, so that it hides nobody else's runs.
    async fn find_due(&self, hand: &Hand, now: Time) -> Result<Found> {
        let most = 2 * SLOTS + hand.resting.len();
        let mut found = Found { picked: IndexMap::new(), crowds: Vec::new(), next_at: now + POLL };
        if hand.any_waits {
            self.find_freed(hand, now, most, &mut found).await?;
        }
        loop {
            let known_crowds = found.crowds.len();
            let page = self.store.due_for(self.id, (now, now + POLL), &found.crowds, most).await?;
            let is_last_page = page.len() < most;
            for run in page {
                if run.due_at > now {
                    found.next_at = found.next_at.min(run.due_at);
                    return Ok(found);
                }
                hand.pick(run, &mut found);
            }
            if is_last_page || found.crowds.len() == known_crowds || found.crowds.contains(&Crowd::default()) {
                return Ok(found);
            }
        }
    }

    async fn find_freed(&self, hand: &Hand, now: Time, most: usize, found: &mut Found) -> Result<()> {
        loop {
            let known_crowds = found.crowds.len();
            let (freed, opens_at) =
                self.connector.freed(Among::OpenTo { worker: self.id, now, except: &found.crowds }, most).await?;
            found.next_at = found.next_at.min(opens_at);
            let runs = Vec::from_iter(IndexSet::<_>::from_iter(freed.iter().map(|(run, _)| *run)));
            self.store.open_to(self.id, now, &runs).await?.into_iter().for_each(|run| hand.pick(run, found));
            if freed.len() < most || found.crowds.len() == known_crowds {
                return Ok(());
            }
        }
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
    fn pick(&self, run: DueRun, found: &mut Found) {
        let id = run.id;
        if self.driving.contains_key(&id) || self.resting.contains_key(&id) || found.picked.contains_key(&id) {
            return;
        }
        match self.slots.take(&run.account) {
            Ok(slot) => drop(found.picked.insert(id, (run, slot))),
            Err(crowd) if !found.crowds.contains(&crowd) => found.crowds.push(crowd),
            Err(_) => {}
        }
    }

    fn put_down(&mut self, done: Result<(Id, Result<Ended>), JoinError>) {
        let (task, ended) = done.unwrap_or_else(|panic| (panic.id(), Err(Kind::Damaged.because(panic.to_string()))));
        let Some((run, _)) = self.driving.extract_if(|_, driver| *driver == task).next() else { return };
        let rest = match ended {
            Ok(Ended::ForNow) => return,
            Ok(Ended::LeftToOthers) => {
                self.offered.insert(run, Instant::now());
                OFFERED_FOR
            }
            Err(error) if error.kind == Kind::Conflict => Duration::from_millis(100),
            Err(error) if error.kind == Kind::Held => POLL.duration(),
            Err(error) => {
                tracing::warn!("run {run}: {}", error.in_full());
                if error.kind == Kind::Unavailable { POLL.duration() } else { Duration::from_secs(60) }
            }
        };
        self.resting.insert(run, Instant::now() + rest);
    }
}
