//! A process that can die just before any commit, and on either side of any send.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use indoubt::app::{App, Setup};
use indoubt::connector::Transport;
use indoubt::domain::call::endpoint::Endpoint;
use indoubt::domain::call::http::{HttpReply, HttpRequest};
use indoubt::domain::call::wire::Delivery;
use indoubt::domain::value::clock::Clock;
use indoubt::domain::value::time::Time;
use indoubt::worker::Worker;
use tokio::sync::Notify;

use super::wire::Wire;
use crate::support::{Db, Fate, Rig, TestClock, relay, writes_events};

/// Its clock, its transport and its wire to PostgreSQL. Once it is dead, none of them works.
pub struct Life {
    clock: Arc<TestClock>,
    wire: Arc<Wire>,
    /// How many more boundaries all processes pass together. The one that comes to the next dies.
    fuse: Arc<AtomicI64>,
    is_over: AtomicBool,
    pub died: Notify,
    /// How many of its writes are on the wire.
    pub writes_out: AtomicUsize,
    /// On SQLite, whether the last to ask the time was the store's writer, which has its own thread and is no task.
    in_commit: Option<Mutex<bool>>,
}

impl Life {
    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    fn survives(&self, is_boundary: bool) -> bool {
        if is_boundary && !self.is_over() && self.fuse.fetch_sub(1, SeqCst) == 0 {
            self.is_over.store(true, SeqCst);
            self.died.notify_one();
        }
        !self.is_over()
    }

    fn pass(&self, is_boundary: bool) {
        if !self.survives(is_boundary) {
            std::panic::resume_unwind(Box::new("the process has died"));
        }
    }
}

impl Clock for Life {
    /// The writer asks for each event, inside its transaction.
    fn now(&self) -> Time {
        let is_writer = tokio::task::try_id().is_none();
        let begins_commit =
            |in_commit: &Mutex<bool>| !std::mem::replace(&mut *in_commit.lock().unwrap(), is_writer) && is_writer;
        self.pass(self.in_commit.as_ref().is_some_and(begins_commit));
        self.clock.now()
    }
}

impl Transport for Life {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a HttpRequest) -> BoxFuture<'a, Delivery<HttpReply>> {
        let is_write = request.method != "GET";
        Box::pin(async move {
            self.pass(is_write);
            self.writes_out.fetch_add(is_write.into(), SeqCst);
            let delivery = self.wire.carry(endpoint, request).await;
            self.writes_out.fetch_sub(is_write.into(), SeqCst);
            self.pass(is_write);
            delivery
        })
    }
}

#[derive(Clone)]
pub struct Process {
    pub life: Arc<Life>,
    pub app: Arc<App>,
    pub worker: Arc<Worker>,
}

impl Process {
    pub async fn start(rig: &Rig, wire: &Arc<Wire>, fuse: &Arc<AtomicI64>, jobs_at_once: usize) -> Process {
        let life = Arc::new(Life {
            clock: rig.clock.clone(),
            wire: wire.clone(),
            fuse: fuse.clone(),
            is_over: false.into(),
            died: Notify::new(),
            writes_out: 0.into(),
            in_commit: matches!(rig.db, Db::Sqlite).then(Mutex::default),
        });
        let mut setup = Setup { clock: life.clone(), transport: life.clone(), ..rig.app.setup.clone() };
        if let Db::Postgres { url, .. } = &rig.db {
            let life = life.clone();
            let fate_of =
                move |request: &str| if life.survives(writes_events(request)) { Fate::Arrives } else { Fate::IsCut };
            setup.location = relay(url, fate_of).await;
        }
        let app = App::open(setup).await.unwrap();
        Process { worker: Worker::with_jobs(&app, jobs_at_once).unwrap(), life, app }
    }
}
