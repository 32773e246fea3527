//! SQLite's connections. A look-up takes microseconds, and handing it to another thread costs ten times that. So
//! reads run where they are asked for, and only what may wait or last goes to a blocking thread.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::sql::{Answer, Row, Sql, Value, failed};
use crate::domain::value::error::{Error, Result};

/// With `secure_delete`, what is erased does not linger in the file's free pages. `EXTRA` is `FULL` in WAL mode,
/// and also keeps commits durable in a file that another tool has left with a rollback journal.
const SETTINGS: &str = "PRAGMA busy_timeout = 15000; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; \
    PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 4000";
/// A writer's temporary data is small and may hold what is being erased. A reader's sort can be of any size, and each
/// commit empties its cache.
const WRITER_SETTINGS: &str = "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000";
/// A read that takes longer is begun again on a blocking thread.
const QUICK: Duration = Duration::from_millis(2);
/// In steps of SQLite's machine. A short read that was only kept from the CPU is not worth beginning again.
const ALWAYS_QUICK: i32 = 20_000;
const BETWEEN_CHECKS: i32 = 2_000;
const READERS: u32 = 4;
const KEPT_STATEMENTS: usize = 256;

thread_local! {
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on a thread of its own, where every statement runs in place.
pub fn spawn_apart(work: impl Future<Output = ()> + Send + 'static) {
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        MAY_BLOCK.set(true);
        runtime.block_on(work);
    });
}

pub struct Pool {
    file: PathBuf,
    size: u32,
    own_settings: &'static str,
    idle: Mutex<Vec<Connection>>,
    turns: Arc<Semaphore>,
}

/// A connection on loan. What it has not committed is rolled back.
pub struct Lease {
    /// `None` while a blocking thread has it, and for good if that was not waited for.
    connection: Option<Connection>,
    pool: Arc<Pool>,
    _turn: OwnedSemaphorePermit,
}

impl Pool {
    /// One for reading, and one for writing.
    pub fn pair(file: &Path) -> [Arc<Pool>; 2] {
        [(READERS, ""), (1, WRITER_SETTINGS)].map(|(size, own_settings)| {
            let turns = Semaphore::new(size as usize).into();
            Arc::new(Pool { file: file.into(), size, own_settings, idle: Mutex::default(), turns })
        })
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let _turn = self.turns.clone().acquire_owned().await.map_err(|_| failed("it has been closed"))?;
        let idle = self.idle().pop();
        let pool = self.clone();
        let connection = match idle {
            Some(connection) => connection,
            None => tokio::task::spawn_blocking(move || pool.open()).await.map_err(failed)??,
        };
        Ok(Lease { connection: Some(connection), pool: self.clone(), _turn })
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        connection.set_prepared_statement_cache_capacity(KEPT_STATEMENTS);
        // Otherwise a statement is planned anew for each value that is bound to it.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch(SETTINGS)?;
        connection.execute_batch(self.own_settings).map(|()| connection)
    }

    pub async fn close(&self) {
        let _all = self.turns.acquire_many(self.size).await;
        self.turns.close();
        self.idle().clear();
    }
}

impl Lease {
    fn connection(&mut self) -> Result<&mut Connection> {
        self.connection.as_mut().ok_or_else(|| failed("its connection was lost"))
    }

    async fn away<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        if MAY_BLOCK.get() {
            return Ok(work(self.connection()?)?);
        }
        let connection = self.connection.take().ok_or_else(|| failed("its connection was lost"))?;
        let (done, connection) =
            tokio::task::spawn_blocking(move || (work(&connection), connection)).await.map_err(failed)?;
        self.connection = Some(connection);
        Ok(done?)
    }

    pub async fn script(&mut self, statements: &str) -> Result<()> {
        let statements = statements.to_owned();
        self.away(move |connection| connection.execute_batch(&statements)).await
    }

    pub async fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, then: &str) -> Result<()> {
        let places = vec!["?"; rows.first().map_or(0, Vec::len)].join(",");
        let text = format!("INSERT INTO {into} VALUES ({places}) {then}");
        self.away(move |connection| {
            let mut statement = connection.prepare_cached(&text)?;
            rows.iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))
        })
        .await
    }

    pub async fn ask(&mut self, sql: Sql) -> Result<Answer> {
        // A write may wait for the lock and for the disk.
        if sql.only_reads()
            && !MAY_BLOCK.get()
            && let Some(answer) = quickly(self.connection()?, &sql)?
        {
            tokio::task::consume_budget().await;
            return Ok(answer);
        }
        self.away(move |connection| ask(connection, &sql)).await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_clean = |it: &Connection| it.is_autocommit() || it.execute_batch("ROLLBACK").is_ok();
        self.pool.idle().extend(self.connection.take().filter(is_clean));
    }
}

/// `None` if it was not done in time.
fn quickly(connection: &mut Connection, sql: &Sql) -> rusqlite::Result<Option<Answer>> {
    let deadline = Instant::now() + QUICK;
    let mut steps = 0;
    let is_overdue = move || {
        steps += BETWEEN_CHECKS;
        steps > ALWAYS_QUICK && Instant::now() > deadline
    };
    connection.progress_handler(BETWEEN_CHECKS, Some(is_overdue))?;
    let answer = ask(connection, sql);
    connection.progress_handler(0, None::<fn() -> bool>)?;
    match answer {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => Ok(None),
        answer => answer.map(Some),
    }
}

fn ask(connection: &Connection, sql: &Sql) -> rusqlite::Result<Answer> {
    let mut statement = connection.prepare_cached(&sql.text)?;
    let mut found = statement.query(params_from_iter(&sql.args))?;
    let mut rows = Vec::new();
    let mut names: Option<Arc<[String]>> = None;
    while let Some(row) = found.next()? {
        let names = names.get_or_insert_with(|| row.as_ref().column_names().map(Into::into).collect());
        let cells = (0..names.len()).map(|at| cell(row.get_ref_unwrap(at)));
        rows.push(Row::Sqlite(names.clone(), cells.collect()));
    }
    Ok(Answer { rows, changed: connection.changes() })
}

/// SQLite lets anyone put bytes in a text column, and a verifier must still be able to read it.
fn cell(value: ValueRef) -> Option<Value> {
    match value {
        ValueRef::Integer(number) => Some(Value::Int(number)),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Some(Value::Text(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Into::into)))
        }
        ValueRef::Null | ValueRef::Real(_) => None,
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Value::Text(text) => text.to_sql(),
            Value::Int(number) => number.to_sql(),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        let hint = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "Check that its disk has room.",
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => "You must be able to write to it and to its folder.",
            Some(ErrorCode::DatabaseBusy) => "Another program has held it for 15 seconds.",
            Some(ErrorCode::DatabaseCorrupt) => "Keep a copy of it, and see `indoubt store restore`.",
            _ => return failed(error),
        };
        failed(error).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_connection_waits_for_the_disk() {
        const EXTRA: i64 = 3;
        let file = tempfile::NamedTempFile::new().unwrap();
        for pool in Pool::pair(file.path()) {
            let connection = pool.open().unwrap();
            let setting = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0)).unwrap();
            assert_eq!(setting("synchronous"), EXTRA);
            assert_eq!(setting("fullfsync"), 1);
        }
    }
}
