//! All SQL, written once for SQLite and PostgreSQL.
//!
//! State changes in one way: a [`Change`] goes to the writer, which locks its chain's head, updates
//! the rows and the sealed index, and appends the events in one transaction. Only submitted decisions, heartbeats, presence, the
//! condition of systems, the schedule, alerts, the delivery of notices and a copy of the last anchor are written outside it.
//! So are OAuth tokens. A rebuild writes rows too, and no event.

pub mod control;
mod database;
mod db;
mod log;
pub mod projection;

use std::ops::Deref;
use std::sync::Arc;

use crate::domain::log::chain::Sealer;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::Result;
use database::lacks_keys;

pub use control::alerts::SinkStatus;
pub use control::caps::Asked;
pub use control::decisions::{DecisionState, Submitted, Waiting};
pub use control::dedup::{LaterWrites, LedgerQuery, WriteScope};
pub use control::oauth_tokens::TokenRow;
pub use control::outbox::{Channel, Message};
pub use control::reads::Tally;
pub use control::schedule::{ScheduledCheck, Sent};
pub use control::workers::SILENT_AFTER;
pub use database::Database;
pub use db::backup::Replacing;
pub use db::connect::Location;
pub use db::migrate::Age;
pub use db::notify::News;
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
pub use projection::rebuild::{Corrected, OnLoss};
pub use projection::search::{Hit, Search, SearchedState};
pub use projection::ticket_rows::TicketRows;

/// A database, with this process's one writer of events.
pub struct Store {
    database: Database,
    writer: Option<log::writer::WriterHandle>,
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
        let writer = sealer.clone().map(|sealer| {
            log::writer::WriterHandle::start(writers.clone(), sealer, clock, rng, wake.clone(), head_notes.clone())
        });
        Ok(Store { database: Database { location, readers, writers, sealer, head_notes, wake }, writer })
    }

    /// Commits `change`, unless the state that it was made from has moved on.
    pub async fn commit(&self, change: Change) -> Result<Result<(), Conflict>> {
        match &self.writer {
            Some(writer) => writer.commit(change).await,
            None => Err(lacks_keys()),
        }
    }
}

impl Deref for Store {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
