//! Connections and transactions, alike for both databases.

use std::sync::Arc;
use std::time::Duration;

use super::postgres::{self, Insert};
use super::sql::failed;
use super::sql::{Answer, CHUNK, Db, Sql, Value};
use super::{postgres_pool, sqlite};
use crate::domain::value::error::{Error, Result};

const BEGIN_ON_SQLITE: &str = "BEGIN IMMEDIATE";

#[derive(Clone)]
pub enum Pool {
    Sqlite(Arc<sqlite::Pool>),
    Postgres(Arc<postgres_pool::Pool>),
}

/// It is rolled back unless it is committed.
pub enum Transaction {
    Sqlite(sqlite::Lease),
    Postgres(postgres_pool::Lease),
    /// No transaction yet. It only reads, until [`Transaction::insert_if`] makes one of a single statement.
    Unlocked(postgres_pool::Lease),
}

impl Pool {
    /// Its commit is durable. On SQLite, it takes the lock at once. PostgreSQL ends it if this process stalls.
    pub async fn write(&self) -> Result<Transaction> {
        self.begin(BEGIN_ON_SQLITE, &postgres::begin_bounded(), postgres::WRITE_WITHIN).await
    }

    /// For an admin's work on the whole store, which takes as long as it takes.
    pub async fn write_at_length(&self) -> Result<Transaction> {
        self.write_at_length_with(BEGIN_ON_SQLITE).await
    }

    /// The same, with other statements to begin it on SQLite.
    pub async fn write_at_length_with(&self, on_sqlite: &str) -> Result<Transaction> {
        self.begin(on_sqlite, &postgres::begin_durable(), Duration::MAX).await
    }

    /// `None` where a commit cannot be one round trip, or gains nothing by it.
    pub async fn unlocked(&self) -> Result<Option<Transaction>> {
        match self {
            Pool::Postgres(pool) if !pool.is_pooled => Ok(Some(Transaction::Unlocked(pool.lease().await?))),
            Pool::Postgres(_) | Pool::Sqlite(_) => Ok(None),
        }
    }

    /// All that it reads is of one moment.
    pub async fn snapshot(&self) -> Result<Transaction> {
        self.begin("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ", postgres_pool::READ_WITHIN).await
    }

    async fn begin(&self, on_sqlite: &str, on_postgres: &str, deadline: Duration) -> Result<Transaction> {
        match self {
            Pool::Sqlite(pool) => {
                let mut lease = pool.lease().await?;
                lease.script(on_sqlite).await.map(|()| Transaction::Sqlite(lease))
            }
            Pool::Postgres(pool) => pool.begin(on_postgres, deadline).await.map(Transaction::Postgres),
        }
    }

    pub async fn close(&self) {
        match self {
            Pool::Sqlite(pool) => pool.close().await,
            Pool::Postgres(pool) => pool.close().await,
        }
    }
}

/// Rows for one table. `into` names the table and its columns, and `then` follows the rows.
pub struct NewRows {
    pub into: String,
    pub rows: Vec<Vec<Value>>,
    pub then: String,
}

impl Transaction {
    /// Runs statements of our own, which take no arguments.
    pub async fn script(&mut self, statements: &str) -> Result<()> {
        match self {
            Transaction::Sqlite(lease) => lease.script(statements).await,
            Transaction::Postgres(lease) => lease.script(statements).await,
            Transaction::Unlocked(_) => Err(needs_the_lock()),
        }
    }

    /// Lets this process compute for as long as `work` between two statements, without being taken for stalled.
    pub async fn allow(&mut self, work: Duration) -> Result<()> {
        match (self, postgres::allowance_for(work)) {
            (Transaction::Postgres(lease), Some(setting)) => lease.script(&setting).await,
            _ => Ok(()),
        }
    }

    /// No two of the rows may have the same key.
    pub async fn insert(&mut self, tables: Vec<NewRows>) -> Result<()> {
        match self {
            Transaction::Sqlite(lease) => {
                for NewRows { into, rows, then } in tables {
                    lease.insert(&into, rows, &then).await?;
                }
            }
            // Each statement is a round trip, so one takes a chunk of every table.
            Transaction::Postgres(lease) => {
                let longest = tables.iter().map(|table| table.rows.len()).max().unwrap_or(0);
                for chunk in 0..longest.div_ceil(CHUNK) {
                    let mut inserts = Vec::new();
                    for NewRows { into, rows, then } in &tables {
                        inserts.extend(rows.chunks(CHUNK).nth(chunk).map(|rows| Insert { into, rows, then }));
                    }
                    lease.insert(&inserts).await?;
                }
            }
            Transaction::Unlocked(_) => return Err(needs_the_lock()),
        }
        Ok(())
    }

    /// For PostgreSQL: writes `tables` in one statement if the query `condition` gives a row, and says whether it did.
    /// Outside a transaction, that is a durable commit.
    pub async fn insert_if(&mut self, condition: Sql, tables: Vec<NewRows>) -> Result<bool> {
        let (Transaction::Unlocked(lease) | Transaction::Postgres(lease)) = self else {
            unreachable!("on SQLite a statement is no round trip")
        };
        let inserts = Vec::from_iter(tables.iter().map(|NewRows { into, rows, then }| Insert { into, rows, then }));
        lease.insert_if(condition, &inserts).await
    }

    /// Makes one that is unlocked a transaction like that of [`Pool::write`], in the same session.
    pub async fn begun(self) -> Result<Transaction> {
        let Transaction::Unlocked(mut lease) = self else { return Ok(self) };
        lease.begin(&postgres::begin_bounded(), postgres::WRITE_WITHIN).await.map(|()| Transaction::Postgres(lease))
    }

    /// For one that is unlocked, and whose session may hold an advisory lock.
    pub fn unlock_when_dropped(&mut self, is_needed: bool) {
        if let Transaction::Unlocked(lease) = self {
            lease.holds_a_lock = is_needed;
        }
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Transaction::Sqlite(mut lease) => lease.script("COMMIT").await,
            Transaction::Postgres(lease) => lease.commit().await,
            Transaction::Unlocked(_) => Err(needs_the_lock()),
        }
    }
}

fn needs_the_lock() -> Error {
    failed("this write needs a transaction")
}

impl Db for &Pool {
    async fn ask(self, sql: Sql) -> Result<Answer> {
        match self {
            Pool::Sqlite(pool) => pool.lease().await?.ask(sql).await,
            Pool::Postgres(pool) if sql.only_reads() => pool.read(sql).await,
            // By itself, the statement would commit by the server's default.
            Pool::Postgres(_) => {
                let mut transaction = self.write().await?;
                let answer = transaction.ask(sql).await?;
                transaction.commit().await?;
                Ok(answer)
            }
        }
    }
}

impl Db for &mut Transaction {
    async fn ask(self, sql: Sql) -> Result<Answer> {
        match self {
            Transaction::Sqlite(lease) => lease.ask(sql).await,
            Transaction::Postgres(lease) => lease.ask(sql).await,
            Transaction::Unlocked(lease) if sql.only_reads() => lease.ask(sql).await,
            Transaction::Unlocked(_) => Err(needs_the_lock()),
        }
    }
}
