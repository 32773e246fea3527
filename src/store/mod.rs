//! All SQL, written once for SQLite and PostgreSQL.
//!
//! State changes in one way: a [`Change`] goes to the writer, which locks its chain's head, updates
//! the rows and the sealed index, and appends the events in one transaction. Only submitted decisions, heartbeats, leases, presence, the
//! condition of systems, the schedule, alerts, the delivery of notices and a copy of the last anchor are written outside it.
//! So are OAuth tokens. A rebuild writes rows too, and no event.

pub mod control;
mod database;
mod db;
mod liveness;
mod log;
pub mod projection;

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use crate::domain::log::chain::Sealer;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::Result;
use crate::domain::value::ids::WorkerId;
use crate::domain::value::time::Time;
use database::lacks_keys;

pub use control::alerts::SinkStatus;
pub use control::caller_tasks::{AgentOf, ProbeState};
pub use control::caps::Asked;
pub use control::decisions::{DecisionState, Submitted, Waiting};
pub use control::dedup::{LaterWrites, LedgerQuery, WriteScope};
pub use control::leases::{Account, Among, Crowd, DueRun};
pub use control::oauth_tokens::TokenRow;
pub use control::outbox::{Channel, Message};
pub use control::reads::Tally;
pub use control::schedule::{ScheduledCheck, Sent};
pub use control::work::Outlook;
pub use control::workers::SILENT_AFTER;
pub use database::Database;
pub use db::backup::Replacing;
pub use db::connect::Location;
pub use db::hints::{LeasedRun, News};
pub use db::migrate::Age;
pub use db::old_copies::OldCopy;
pub use log::change::{Change, Conflict, Guard, MOST_CONFLICTS, Removal, Removed};
pub use log::events::{HeadRow, Stored};
pub use log::head_notes::{HeadNote, HeadNotes};
pub use log::payloads::INSTALLATION_SCOPE;
pub use projection::batches::{Pool, Progress};
pub use projection::filter::CaseFilter;
pub use projection::folded::{Folded, RunRange};
pub use projection::incidents::IncidentRow;
pub use projection::list_filter::ListFilter;
pub use projection::metrics::{Precedent, TimeWindow};
pub use projection::queues::{CaseRow, Group, RunRow};
pub use projection::reader::Reader;
pub use projection::rebuild::{Corrected, OnLoss};
pub use projection::search::{Hit, Search, SearchedState};
pub use projection::ticket_rows::TicketRows;

/// A database, with this process's one writer of events.
pub struct Store {
    database: Database,
    writer: Option<log::writer::WriterHandle>,
    /// The worker that is serving in this process.
    worker: Mutex<Option<WorkerId>>,
    writes: liveness::RecentWrites,
}

impl Store {
    /// Only with `create` may the store be empty, and only with a `sealer` can it be changed. One of an earlier
    /// release is opened as it is: see [`Store::age`].
    pub async fn open(
        location: Location,
        create: bool,
        sealer: Option<Arc<dyn Sealer>>,
        clock: Arc<dyn Clock>,
        rng: Arc<dyn Rng>,
        head_notes: HeadNotes,
    ) -> Result<Store> {
        let (readers, writers) = location.connect(create).await?;
        if let Err(error) = db::migrate::prepare(&readers, &writers, &location, create).await {
            tokio::join!(readers.close(), writers.close());
            return Err(error);
        }
        let wake = Arc::new(db::notify::Wake::new(&location, readers.clone()));
        let known_nodes = Arc::<control::index::KnownNodes>::default();
        let writer = sealer.clone().map(|sealer| {
            let (pool, notes, known_nodes) = (writers.clone(), head_notes.clone(), known_nodes.clone());
            log::writer::WriterHandle::new(
                log::committer::Committer { pool, sealer, clock, rng, notes, known_nodes },
                wake.clone(),
            )
        });
        Ok(Store {
            database: Database { location, readers, writers, sealer, head_notes, wake, known_nodes },
            writer,
            worker: Mutex::default(),
            writes: Default::default(),
        })
    }

    /// Commits `change`, unless the state that it was made from has moved on.
    pub async fn commit(&self, mut change: Change) -> Result<Result<(), Conflict>> {
        change.worker = *self.worker.lock().unwrap_or_else(PoisonError::into_inner);
        self.writes.watch(self.writer.as_ref().ok_or_else(lacks_keys)?.commit(change)).await
    }

    /// While a worker serves in this process, the runs that come in start out leased to it, and nobody has to claim them.
    pub fn serve_with(&self, worker: Option<WorkerId>) {
        self.known_nodes.turn(worker.is_some());
        *self.worker.lock().unwrap_or_else(PoisonError::into_inner) = worker;
    }

    /// Says that `worker` is alive, and what it has found wrong with the audit log.
    pub async fn beat(&self, worker: WorkerId, now: Time, trouble: &str) -> Result<()> {
        self.writes.watch(self.database.note_beat(worker, now, trouble)).await
    }

    /// Fails if this process cannot commit.
    pub async fn require_working(&self) -> Result<()> {
        self.writes.require_working(&self.database).await
    }
}

impl Deref for Store {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
