//! PostgreSQL's connections. Every statement has a deadline, so a connection that goes silent costs seconds.
//!
//! sqlx's own pool pings a connection each time that it comes back, and waits for that without end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{Connection, PgConnection, Row};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use super::postgres::{self, Insert};
use super::sql::{Answer, Sql, failed};
use crate::domain::value::error::{Kind, Result};

const READERS: u32 = 4;
/// Each chain commits on a connection of its own, so that one tenant's lock does not hold up another.
const WRITERS: u32 = 8;
const KEPT_STATEMENTS: usize = 400;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const TURN_WITHIN: Duration = Duration::from_secs(20);
/// Any connection may have been cut. A read or a `BEGIN` that takes longer is begun again on a new one, with more time.
const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(3);
pub const READ_WITHIN: Duration = Duration::from_secs(120);

/// A plan is kept with its statement, so one that was made while a table was small would go on reading all of it.
/// A scan that cannot be avoided then looks costly enough to compile, which takes longer than it does.
const SETTINGS: &str = "SET enable_seqscan = off; SET jit = off";

/// Otherwise a commit is planned anew each time, for the lengths of its arrays.
const WRITER_SETTINGS: &str = "SET plan_cache_mode = force_generic_plan";
/// sqlx sets `DateStyle` as it logs in. A pooler logs in by itself, so behind one the setting has another source.
const FACTS: &str = "SELECT source <> 'client' AS is_pooled, current_setting('server_encoding') AS encoding \
     FROM pg_settings WHERE name = 'DateStyle'";

pub struct Pool {
    server: PgConnectOptions,
    /// Behind a pooler such as PgBouncer, nothing outlasts a transaction: no setting, statement or `LISTEN`.
    pub is_pooled: bool,
    size: u32,
    settings: String,
    idle: Mutex<Vec<PgConnection>>,
    turns: Arc<Semaphore>,
}

/// A connection on loan. What it has not committed is rolled back.
pub struct Lease {
    /// `None` while a statement runs, and for good once one has failed or was not waited for.
    connection: Option<PgConnection>,
    is_in_transaction: bool,
    /// Whether its session may hold an advisory lock, which must not outlast the loan.
    pub holds_a_lock: bool,
    /// How long each statement may take.
    deadline: Duration,
    pool: Arc<Pool>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Pool {
    /// One for reading, and one for writing. A store that `is_new` must be able to hold any text.
    pub async fn pair(server: PgConnectOptions, is_new: bool) -> Result<[Arc<Pool>; 2]> {
        // PgBouncer refuses this setting, and no column holds a float.
        let server = server.extra_float_digits(None).statement_cache_capacity(KEPT_STATEMENTS);
        let ask = async {
            let mut connection = PgConnection::connect_with(&server).await?;
            let row = sqlx::raw_sql(FACTS).fetch_one(&mut connection).await?;
            connection.close().await?;
            Ok::<(bool, String), sqlx::Error>((row.try_get("is_pooled")?, row.try_get("encoding")?))
        };
        let silent = |_| Kind::Unavailable.because("it does not answer");
        let (is_pooled, encoding) = timeout(CONNECT_WITHIN, ask).await.map_err(silent)??;
        if is_new && encoding != "UTF8" {
            return Err(Kind::Invalid
                .because(format!("its encoding is {encoding}, which cannot hold every character"))
                .hint("Make the database with ENCODING 'UTF8' TEMPLATE template0."));
        }
        let server = if is_pooled { server.statement_cache_capacity(0) } else { server };
        Ok([(READERS, SETTINGS.into()), (WRITERS, format!("{SETTINGS}; {WRITER_SETTINGS}"))].map(|(size, settings)| {
            let turns = Semaphore::new(size as usize).into();
            Arc::new(Pool { server: server.clone(), is_pooled, size, settings, idle: Mutex::default(), turns })
        }))
    }

    /// Runs one statement that only reads.
    pub async fn read(self: &Arc<Self>, sql: Sql) -> Result<Answer> {
        if self.is_pooled {
            // A statement is prepared and run in two exchanges, which must reach the same session.
            let mut lease = self.begin("BEGIN", READ_WITHIN).await?;
            let answer = lease.ask(sql).await?;
            return lease.commit().await.map(|()| answer);
        }
        let mut lease = self.lease().await?;
        if let Ok(answer) = lease.ask(sql.clone()).await {
            return Ok(answer);
        }
        lease.reconnect(READ_WITHIN).await?;
        lease.ask(sql).await
    }

    /// A connection in a transaction: see [`Lease::begin`].
    pub async fn begin(self: &Arc<Self>, statements: &str, deadline: Duration) -> Result<Lease> {
        let mut lease = self.lease().await?;
        lease.begin(statements, deadline).await.map(|()| lease)
    }

    /// It takes none of the pool's connections.
    pub async fn listener(&self) -> sqlx::Result<PgListener> {
        let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        PgListener::connect_with(&own.connect_lazy_with(self.server.clone())).await
    }

    pub async fn close(&self) {
        let _all = timeout(FIRST_ANSWER_WITHIN, self.turns.acquire_many(self.size)).await;
        self.turns.close();
        let idle = std::mem::take(&mut *self.idle());
        for connection in idle {
            let _ = timeout(FIRST_ANSWER_WITHIN, connection.close()).await;
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PgConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection in no transaction.
    pub async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let turn = timeout(TURN_WITHIN, self.turns.clone().acquire_owned()).await;
        let turn =
            turn.map_err(|_| failed("all its connections are busy"))?.map_err(|_| failed("it has been closed"))?;
        Ok(Lease {
            connection: Some(self.idle_or_new().await?),
            is_in_transaction: false,
            holds_a_lock: false,
            deadline: FIRST_ANSWER_WITHIN,
            pool: self.clone(),
            turn: Some(turn),
        })
    }

    async fn idle_or_new(&self) -> Result<PgConnection> {
        let find = async {
            loop {
                if let Some(connection) = self.idle().pop() {
                    return Ok(connection);
                }
                match self.open().await {
                    // The server is starting, or has all the connections that it allows.
                    Err(sqlx::Error::Database(error)) if error.is_transient_in_connect_phase() => {
                        sleep(Duration::from_millis(50)).await;
                    }
                    opened => return opened,
                }
            }
        };
        Ok(timeout(CONNECT_WITHIN, find).await.map_err(|_| failed("it takes no connection"))??)
    }

    async fn open(&self) -> sqlx::Result<PgConnection> {
        let mut connection = PgConnection::connect_with(&self.server).await?;
        if !self.is_pooled {
            postgres::script(&mut connection, &self.settings).await?;
        }
        Ok(connection)
    }
}

impl Lease {
    /// `statements` begin a transaction, in which each later statement may take as long as `deadline`.
    pub async fn begin(&mut self, statements: &str, deadline: Duration) -> Result<()> {
        if self.script(statements).await.is_err() {
            self.reconnect(CONNECT_WITHIN).await?;
            self.script(statements).await?;
        }
        self.is_in_transaction = true;
        self.deadline = deadline;
        Ok(())
    }

    pub async fn ask(&mut self, sql: Sql) -> Result<Answer> {
        let mut connection = self.take()?;
        let done = timeout(self.deadline, postgres::ask(&mut connection, sql)).await;
        self.put_back(connection, done)
    }

    pub async fn script(&mut self, statements: &str) -> Result<()> {
        let mut connection = self.take()?;
        let done = timeout(self.deadline, postgres::script(&mut connection, statements)).await;
        self.put_back(connection, done)
    }

    /// All of `inserts` go in one statement.
    pub async fn insert(&mut self, inserts: &[Insert<'_>]) -> Result<()> {
        let mut connection = self.take()?;
        let done = timeout(self.deadline, postgres::insert(&mut connection, inserts)).await;
        self.put_back(connection, done)
    }

    pub async fn insert_if(&mut self, condition: Sql, inserts: &[Insert<'_>]) -> Result<bool> {
        let mut connection = self.take()?;
        let done =
            timeout(self.deadline, postgres::insert_if(&mut connection, condition, inserts, self.is_in_transaction))
                .await;
        self.put_back(connection, done)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script(if self.holds_a_lock { "COMMIT; SELECT pg_advisory_unlock_all()" } else { "COMMIT" }).await?;
        (self.is_in_transaction, self.holds_a_lock) = (false, false);
        Ok(())
    }

    fn take(&mut self) -> Result<PgConnection> {
        self.connection.take().ok_or_else(|| failed("its connection was lost"))
    }

    /// After a failure the connection is dropped, and with that the server rolls its transaction back.
    fn put_back<T>(&mut self, connection: PgConnection, done: Result<sqlx::Result<T>, Elapsed>) -> Result<T> {
        let silent = |_| failed(format!("it gave no answer in {} s", self.deadline.as_secs()));
        let value = done.map_err(silent)??;
        self.connection = Some(connection);
        Ok(value)
    }

    /// What has cut one connection has most likely cut the idle ones too.
    async fn reconnect(&mut self, deadline: Duration) -> Result<()> {
        self.pool.idle().clear();
        self.connection = Some(self.pool.idle_or_new().await?);
        self.deadline = deadline;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        let reset = match (self.is_in_transaction, self.holds_a_lock) {
            (false, false) => return self.pool.idle().push(connection),
            (true, false) => "ROLLBACK",
            (false, true) => "SELECT pg_advisory_unlock_all()",
            (true, true) => "ROLLBACK; SELECT pg_advisory_unlock_all()",
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (pool, turn) = (self.pool.clone(), self.turn.take());
        runtime.spawn(async move {
            if let Ok(Ok(())) = timeout(FIRST_ANSWER_WITHIN, postgres::script(&mut connection, reset)).await {
                pool.idle().push(connection);
            }
            drop(turn);
        });
    }
}
