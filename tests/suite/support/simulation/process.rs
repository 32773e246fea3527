//! A process that can die just before any commit, and on either side of any send.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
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
use crate::support::Rig;
use crate::support::clock::TestClock;

/// Its clock, randomness and transport. Once it is dead, whatever touches one of them unwinds.
pub struct Life {
    clock: Arc<TestClock>,
    wire: Arc<Wire>,
    /// How many more boundaries it passes. Below zero it is dead.
    pub fuse: AtomicI64,
    pub died: Notify,
    /// Whether the last to ask the time was the store's writer, which has its own thread and is no task.
    in_commit: Mutex<bool>,
}

impl Life {
    pub fn is_over(&self) -> bool {
        self.fuse.load(SeqCst) < 0
    }

    fn pass(&self, boundaries: i64) {
        if self.fuse.fetch_sub(boundaries, SeqCst) < boundaries {
            self.died.notify_one();
            std::panic::resume_unwind(Box::new("the process has died"));
        }
    }
}

impl Clock for Life {
    /// The writer asks for each event, inside its transaction.
    fn now(&self) -> Time {
        let is_writer = tokio::task::try_id().is_none();
        let was_writer = std::mem::replace(&mut *self.in_commit.lock().unwrap(), is_writer);
        self.pass((is_writer && !was_writer).into());
        self.clock.now()
    }
}

impl Transport for Life {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a HttpRequest) -> BoxFuture<'a, Delivery<HttpReply>> {
        let is_write = (request.method != "GET").into();
        Box::pin(async move {
            self.pass(is_write);
            let delivery = self.wire.carry(endpoint, request).await;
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
    pub async fn start(rig: &Rig, wire: &Arc<Wire>) -> Process {
        let life = Arc::new(Life {
            clock: rig.clock.clone(),
            wire: wire.clone(),
            fuse: i64::MAX.into(),
            died: Notify::new(),
            in_commit: false.into(),
        });
        let app = App::open(Setup { clock: life.clone(), transport: life.clone(), ..rig.app.setup.clone() });
        let app = app.await.unwrap();
        Process { worker: Worker::with_jobs(&app, 1).unwrap(), life, app }
    }
}
