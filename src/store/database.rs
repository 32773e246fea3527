//! The connections to one database. Every query is a method of [`Database`], in the file of the table that it is about.

use std::sync::Arc;

use tokio::sync::broadcast;
use tokio::sync::watch;

use super::control::index::KnownNodes;
use super::db::connect::Location;
use super::db::hints::{LeasedRun, News};
use super::db::notify::Wake;
use super::db::pool::Pool;
use super::log::head_notes::HeadNotes;
use crate::domain::log::chain::Sealer;
use crate::domain::value::error::{Error, Kind, Result};

pub struct Database {
    pub(super) location: Location,
    pub(super) readers: Pool,
    /// For SQLite one connection, so that this process never waits for its own lock.
    pub(super) writers: Pool,
    pub(super) sealer: Option<Arc<dyn Sealer>>,
    pub(super) head_notes: HeadNotes,
    pub(super) wake: Arc<Wake>,
    pub(super) known_nodes: Arc<KnownNodes>,
}

impl Database {
    pub(super) fn require_sealer(&self) -> Result<&dyn Sealer> {
        self.sealer.as_deref().ok_or_else(lacks_keys)
    }

    /// Hints that something has changed, in this process or another. A hint can be lost, so poll too.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.wake.subscribe()
    }

    /// The same without what this process's worker does to the runs that it has in hand.
    pub fn new_work(&self) -> watch::Receiver<()> {
        self.wake.subscribe_to_work()
    }

    /// The runs that this process's commits lease to its own worker, with something to do at once.
    pub fn leased_runs(&self) -> broadcast::Receiver<LeasedRun> {
        self.wake.leased_runs()
    }

    /// Like [`Database::changes`] without what this process does to runs. See also [`News::of`].
    pub fn news(&self) -> News {
        self.wake.news()
    }

    pub fn head_notes(&self) -> &HeadNotes {
        &self.head_notes
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub async fn close(&self) {
        self.wake.close().await;
        self.readers.close().await;
        self.writers.close().await;
    }
}

pub(super) fn lacks_keys() -> Error {
    Kind::Forbidden.because("this home does not hold the installation's keys")
}
