//! Which worker each run is leased to. A lease lasts while its worker is alive, or until the worker gives it back.
//!
//! Leases only keep workers from doing the same work. No write is sent because of one: that takes a commit, of which
//! the store accepts one however many workers try.

use crate::domain::value::ids::RunId;
use crate::domain::value::ids::WorkerId;
use crate::domain::value::time::Span;
use crate::domain::value::time::Time;
use crate::store::db::sql::or_empty;
use std::collections::HashSet;

use super::workers::SILENT_AFTER;
use crate::domain::value::error::Result;
use crate::store::database::Database;
use crate::store::db::connect::Location;
use crate::store::db::sql::{Row, Sql, sql, text};

/// A heartbeat from further ahead is that of a wrong clock, and would keep a dead worker's leases for as long.
const CLOCKS_AHEAD_BY: Span = Span::minutes(1);

const COLUMNS: &str = "SELECT id, due_at, tenant, due_system, worker FROM runs WHERE";
/// The first test is what lets SQLite use the partial index. With `<` it would take that for the range.
const IS_DUE: &str = "due_at <> 9223372036854775807 AND due_at <= ?";

/// One tenant's use of one system.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub tenant: String,
    pub system: String,
}

/// The runs of an account, of a tenant or for a system. With neither name, it is all runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crowd {
    pub tenant: Option<String>,
    pub system: Option<String>,
}

/// A run that a worker holds the lease on, or may claim.
pub struct DueRun {
    pub id: RunId,
    pub due_at: Time,
    pub account: Account,
    /// The worker that has the lease. If that is another, it has stopped or fallen silent.
    pub holder: Option<WorkerId>,
}

/// Whose steps a query is about.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    Run(RunId),
    /// The runs that `worker` holds or may claim, but for those of the crowds.
    OpenTo {
        worker: WorkerId,
        now: Time,
        except: &'a [Crowd],
    },
}

impl From<Option<RunId>> for Among<'_> {
    fn from(run: Option<RunId>) -> Self {
        run.map_or(Among::All, Among::Run)
    }
}

impl Among<'_> {
    /// A test of the run whose id is in `column`.
    pub(super) fn test(self, column: &str) -> Sql {
        match self {
            Among::All => sql("1 = 1", []),
            Among::Run(run) => sql(&format!("{column} = ?"), [text(run)]),
            Among::OpenTo { worker, now, except } => {
                sql(&format!("EXISTS (SELECT 1 FROM runs WHERE runs.id = {column} AND"), [])
                    .then(is_open_to(worker, now))
                    .then(in_none_of(except))
                    .and(")", [])
            }
        }
    }
}

fn in_none_of(crowds: &[Crowd]) -> Sql {
    crowds.iter().fold(Sql::default(), |tests, crowd| tests.and("AND NOT", []).then(crowd.test()))
}

impl Crowd {
    fn test(&self) -> Sql {
        let tenant = self.tenant.iter().map(|tenant| sql("tenant = ?", [text(tenant)]));
        let system = self.system.iter().map(|system| sql("due_system = ?", [text(system)]));
        Sql::joined("AND", [sql("1 = 1", [])].into_iter().chain(tenant).chain(system)).in_brackets()
    }
}

fn read(row: &Row) -> Result<DueRun> {
    Ok(DueRun {
        id: row.parsed("id")?,
        due_at: row.time("due_at")?,
        account: Account { tenant: row.text("tenant")?, system: row.text("due_system")? },
        holder: row.parsed("worker").ok(),
    })
}

/// No other worker that is alive holds the run.
fn is_open_to(worker: WorkerId, now: Time) -> Sql {
    let values = [text(worker), (now - SILENT_AFTER).into(), (now + CLOCKS_AHEAD_BY).into()];
    sql("worker NOT IN (SELECT id FROM workers WHERE id <> ? AND seen_at > ? AND seen_at < ?)", values)
}

impl Database {
    /// The runs that are open to `worker` and have something due by `until`, soonest first.
    pub async fn due_for(
        &self,
        worker: WorkerId,
        (now, until): (Time, Time),
        except: &[Crowd],
        limit: usize,
    ) -> Result<Vec<DueRun>> {
        let query = sql(COLUMNS, []).and(IS_DUE, [until.into()]).and("AND", []).then(is_open_to(worker, now));
        query.then(in_none_of(except)).and("ORDER BY due_at, id LIMIT ?", [limit.into()]).all(&self.readers, read).await
    }

    /// Those of `runs` that are open to `worker`.
    pub async fn open_to(&self, worker: WorkerId, now: Time, runs: &[RunId]) -> Result<Vec<DueRun>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let query = sql(COLUMNS, []).then(is_open_to(worker, now)).and("AND id IN", []).set_of(runs.iter().map(text));
        query.and("ORDER BY id", []).all(&self.readers, read).await
    }

    /// Leases to `worker` those of `runs` that are still open to it, and returns them.
    pub async fn claim(&self, worker: WorkerId, now: Time, runs: &[RunId]) -> Result<HashSet<RunId>> {
        if runs.is_empty() {
            return Ok(HashSet::new());
        }
        self.lease_to(Some(worker), is_open_to(worker, now).and("AND id IN", []).set_of(runs.iter().map(text))).await
    }

    pub async fn give_back(&self, worker: WorkerId, run: RunId) -> Result<()> {
        self.lease_to(None, sql("worker = ? AND id = ?", [text(worker), text(run)])).await.map(drop)
    }

    /// Gives back the due runs of `crowd`, but for those that `worker` has `in_hand`.
    pub async fn give_back_due(&self, worker: WorkerId, now: Time, crowd: &Crowd, in_hand: &[RunId]) -> Result<()> {
        let mut test = sql(IS_DUE, [now.into()]).and("AND worker = ? AND", [text(worker)]).then(crowd.test());
        if !in_hand.is_empty() {
            test = test.and("AND id NOT IN", []).set_of(in_hand.iter().map(text));
        }
        self.lease_to(None, test).await.map(drop)
    }

    /// A row that is locked is being claimed or changed by someone else, and is left to them.
    async fn lease_to(&self, worker: Option<WorkerId>, test: Sql) -> Result<HashSet<RunId>> {
        let lock = if let Location::Postgres(_) = self.location { "FOR UPDATE SKIP LOCKED" } else { "" };
        let update = sql("UPDATE runs SET worker = ? WHERE id IN (SELECT id FROM runs WHERE", [or_empty(worker)]);
        let update = update.then(test).and(lock, []).and(") RETURNING id", []);
        let runs = update.all(&self.writers, |row| row.parsed("id")).await?;
        if worker.is_none() && !runs.is_empty() {
            self.wake.announce();
        }
        Ok(HashSet::from_iter(runs))
    }

    /// The runs that have something due by `time`, soonest first, whoever holds them.
    pub async fn due_by(&self, time: Time, limit: usize) -> Result<Vec<(RunId, Time)>> {
        sql("SELECT id, due_at FROM runs WHERE", [])
            .and(IS_DUE, [time.into()])
            .and("ORDER BY due_at, id LIMIT ?", [limit.into()])
            .all(&self.readers, |row| Ok((row.parsed("id")?, row.time("due_at")?)))
            .await
    }
}
