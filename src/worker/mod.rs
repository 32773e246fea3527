//! Applies decisions, sends writes, probes, and sweeps for what has got stuck.
//!
//! Any number of workers can share a store. Each run is leased to one of them. Safety does not rest on that: of two
//! that try the same transition, the store takes one.

mod check;
mod commands;
mod correct;
mod decisions;
mod deferred;
mod dispatch;
mod drive;
mod incidents;
mod pauses;
mod periodic;
mod questions;
mod reveal;
mod run_cache;
mod slots;
mod task;
mod undos;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{RwLock, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::app::App;
use crate::connector::{Connector, Transport};
use crate::domain::log::event::Actor;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{DecisionId, RunId, WorkerId};
use crate::domain::value::json::Json;
use crate::domain::value::time::{Span, Time};
use crate::health::Health;
use crate::home::{Home, Keyring};
use crate::integrity::{Eraser, Integrity};
use crate::planner::Planning;
use crate::registry::{CLOCKS_DIFFER_BY, Registry};
use crate::runs::Runs;
use crate::store::{SILENT_AFTER, Store};
use task::sent::LateReplies;

pub use periodic::reconcile::Reconciled;
pub use task::by_caller::CallPermit;

/// The longest sleep. A sweep after it makes up for any hint that was lost.
const POLL: Span = Span::seconds(1);
const BEAT: Duration = Duration::from_secs(2);
/// How long a worker that is told to stop waits for the tasks that send nothing. Any worker can do those again.
const FINISH_WITHIN: Duration = Duration::from_secs(2);

pub struct Worker {
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
    rng: Arc<dyn Rng>,
    keys: Keyring,
    home: Home,
    env: Json,
    transport: Arc<dyn Transport>,
    registry: Arc<Registry>,
    connector: Arc<Connector>,
    runs: Arc<Runs>,
    planning: Arc<Planning>,
    integrity: Arc<Integrity>,
    eraser: Arc<Eraser>,
    health: Arc<Health>,
    id: WorkerId,
    late_replies: LateReplies,
    /// How many of one run's tasks it has under way at once.
    jobs_at_once: usize,
    stopping: AtomicBool,
    /// Each send holds a read lock from just before its permit until its answer is recorded.
    sends: RwLock<()>,
    run_cache: run_cache::RunCache,
    /// How often each decision could not be applied for now.
    failed_decisions: std::sync::Mutex<HashMap<DecisionId, usize>>,
    /// The version of the directory that open cases were last checked against.
    standing_checked_at: AtomicI64,
    /// What is wrong with the audit log, if anything. Workbenches show it.
    trouble: watch::Sender<String>,
}

/// A worker in the background. It also stops when this is dropped.
pub struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Running {
    /// Returns once each send that is out has been answered or has timed out.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

impl Worker {
    pub fn new(app: &App) -> Result<Arc<Worker>> {
        Worker::with_jobs(app, JOBS_AT_ONCE)
    }

    /// With one, it does the same things in the same order each time.
    pub fn with_jobs(app: &App, jobs_at_once: usize) -> Result<Arc<Worker>> {
        app.keys.require()?;
        let id = WorkerId::new(app.now(), app.setup.rng.random());
        Ok(Arc::new(Worker {
            store: app.store.clone(),
            clock: app.setup.clock.clone(),
            rng: app.setup.rng.clone(),
            keys: app.keys.clone(),
            home: app.setup.home.clone(),
            env: app.setup.env.clone(),
            transport: app.setup.transport.clone(),
            registry: app.registry.clone(),
            connector: app.connector.clone(),
            runs: app.runs.clone(),
            planning: app.planning.clone(),
            integrity: app.integrity.clone(),
            eraser: app.eraser.clone(),
            health: app.health.clone(),
            id,
            jobs_at_once,
            stopping: false.into(),
            sends: RwLock::default(),
            run_cache: Default::default(),
            failed_decisions: Default::default(),
            standing_checked_at: AtomicI64::new(0),
            late_replies: LateReplies::default(),
            trouble: Default::default(),
        }))
    }

    pub fn id(&self) -> WorkerId {
        self.id
    }

    /// Others count it as alive from here on.
    pub async fn announce(&self) {
        self.connector.mcp.host.get_or_init(|| self.id);
        let _ = self.store.beat(self.id, self.clock.now(), "").await;
    }

    /// Works in the background.
    pub async fn start(self: Arc<Self>) -> Running {
        self.announce().await;
        let (stop, stopped) = oneshot::channel();
        Running { stop, task: tokio::spawn(self.serve(async { stopped.await.unwrap_or_default() })) }
    }

    /// Works until `stop` resolves.
    pub async fn serve(self: Arc<Self>, stop: impl Future<Output = ()>) {
        let mut hand = dispatch::Hand::default();
        self.store.serve_with(Some(self.id));
        tokio::select! {
            () = stop => {}
            () = self.work(&mut hand) => {}
            () = self.take_decisions() => {}
            () = self.keep_answering() => {}
            () = self.beat() => {}
            () = self.keep_anchoring() => {}
            () = self.keep_retaining() => {}
            () = self.keep_removing_launches() => {}
            () = self.keep_notifying() => {}
            () = self.keep_taking_late_replies() => {}
            () = self.keep_ending_sessions() => {}
            () = self.keep_checking_standing() => {}
            () = self.keep_to_schedule() => {}
            () = self.keep_reviewing() => {}
            () = self.keep_alerting() => {}
            () = self.keep_patrolling() => {}
        }
        self.drain(hand).await;
    }

    /// Sends nothing new, and gives each send that is out its time-out.
    async fn drain(&self, hand: dispatch::Hand) {
        self.start_nothing_new();
        self.store.serve_with(None);
        // Retiring ends its leases, so other workers go on with its runs meanwhile.
        let (_no_sends, _) =
            tokio::join!(self.sends.write(), timeout(BEAT, self.store.retire(self.id, self.clock.now())));
        let _ = timeout(FINISH_WITHIN, hand.drivers.join_all()).await;
        let _ = timeout(BEAT, self.connector.remove_unused_launches()).await;
    }

    /// The calls that are out still have their replies recorded.
    pub fn start_nothing_new(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    /// Whether it has no run in hand.
    pub fn is_idle(&self) -> bool {
        self.run_cache.is_empty()
    }

    pub async fn finish_what_is_out(&self) {
        self.start_nothing_new();
        while !self.is_idle() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    async fn beat(&self) {
        let mut troubles = self.trouble.subscribe();
        loop {
            let (trouble, began) =
                (troubles.borrow_and_update().clone(), (self.registry.machine_time(), Instant::now()));
            // The sweep reports a store that is down.
            let _ = self.store.beat(self.id, self.clock.now(), &trouble).await;
            let _ = timeout(BEAT, async { troubles.wait_for(|now| *now != trouble).await.is_ok() }).await;
            let since_beat = Span::from_millis(began.1.elapsed().as_millis() as i64);
            if since_beat > SILENT_AFTER {
                tracing::warn!(
                    "this worker has been silent for {}, so others may have taken its runs over",
                    since_beat.brief()
                );
            }
            let jump = (self.registry.machine_time() - began.0).millis() - since_beat.millis();
            if jump.abs() > CLOCKS_DIFFER_BY.millis() {
                let by = Span::from_millis(jump.abs()).brief();
                let way = if jump > 0 { "ahead" } else { "back" };
                tracing::warn!("the clock has jumped {by} {way}; indoubt follows it ahead, and never back");
            }
        }
    }

    async fn take_decisions(&self) {
        let mut news = self.store.news();
        loop {
            match self.apply_decisions().await {
                Ok(0) => drop(timeout(POLL.duration(), news.next()).await),
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("a decision is still waiting: {error}");
                    tokio::time::sleep(POLL.duration()).await;
                }
            }
        }
    }

    fn actor(&self) -> Actor {
        Actor::Worker(self.id)
    }
}

pub const JOBS_AT_ONCE: usize = 16;
