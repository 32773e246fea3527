//! PostgreSQL's statements, the limits of its transactions, and its errors.

use std::fmt::Write;
use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor, PgConnection};

use super::sql::sql;
use super::sql::{Answer, Row, Sql, Value, failed};
use crate::domain::value::error::Error;

/// The commit waits for the disk and for the synchronous standbys, whatever the server's default is. Only
/// `remote_apply` is stricter than `on`. A pooler would lose a setting that was made for the session.
const DURABLE: &str = "set_config('synchronous_commit', \
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)";

// Each is longer than the one before. So whoever waits for a stalled process's lock gets it in the end, and the server
// names what took too long before we give the connection up.
const IDLE_FOR: Duration = Duration::from_secs(5);
const LOCK_WITHIN: Duration = Duration::from_secs(8);
const STATEMENT_WITHIN: Duration = Duration::from_secs(10);
pub const WRITE_WITHIN: Duration = Duration::from_secs(12);

/// A statement can wait for a table's lock until after its process has given up on it. Unless it is in a transaction,
/// which nobody would commit, it must then write nothing.
const IS_IN_TIME: &str = "clock_timestamp() < now() + interval '2 seconds'";
const INSUFFICIENT_PRIVILEGE: &str = "42501";

pub fn begin_durable() -> String {
    format!("BEGIN; SELECT {DURABLE}")
}

/// Like [`begin_durable`], and the server ends the transaction if this process stalls.
pub fn begin_bounded() -> String {
    let limits = [
        ("idle_in_transaction_session_timeout", IDLE_FOR),
        ("lock_timeout", LOCK_WITHIN),
        ("statement_timeout", STATEMENT_WITHIN),
    ];
    let settings = limits.map(|(name, limit)| format!("; SET LOCAL {name} = {}", limit.as_millis()));
    begin_durable() + &settings.concat()
}

/// The statement that gives this process longer, if `work` between two statements could look like a stall.
pub fn allowance_for(work: Duration) -> Option<String> {
    (work > IDLE_FOR / 2)
        .then(|| format!("SET LOCAL idle_in_transaction_session_timeout = {}", (IDLE_FOR + work).as_millis()))
}

/// Rows for one table.
#[derive(Clone, Copy)]
pub struct Insert<'a> {
    /// The table and its columns.
    pub into: &'a str,
    pub rows: &'a [Vec<Value>],
    /// The clause that follows the rows.
    pub then: &'a str,
}

pub async fn script(connection: &mut PgConnection, statements: &str) -> sqlx::Result<()> {
    connection.execute(sqlx::raw_sql(AssertSqlSafe(statements.to_owned()))).await.map(drop)
}

type Query<'a> = sqlx::query::Query<'a, sqlx::Postgres, sqlx::postgres::PgArguments>;

/// Numbers the places of its arguments, and binds them.
fn query<'a>(sql: Sql) -> Query<'a> {
    let mut parts = sql.text.split('?');
    let mut text = parts.next().unwrap_or_default().to_owned();
    parts.zip(1..).for_each(|(part, n)| write!(text, "${n}{part}").unwrap_or_default());
    sql.args.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Text(text) => query.bind(text),
        Value::Int(number) => query.bind(number),
    })
}

pub async fn ask(connection: &mut PgConnection, sql: Sql) -> sqlx::Result<Answer> {
    let gives_rows = sql.only_reads() || sql.text.contains("RETURNING");
    let query = query(sql);
    Ok(match gives_rows {
        true => {
            Answer { rows: query.fetch_all(connection).await?.into_iter().map(Row::Postgres).collect(), changed: 0 }
        }
        false => Answer { rows: Vec::new(), changed: query.execute(connection).await?.rows_affected() },
    })
}

/// No insert may be empty.
pub async fn insert(connection: &mut PgConnection, inserts: &[Insert<'_>]) -> sqlx::Result<()> {
    let statement = sql(&format!("WITH {} SELECT 1", common_tables(inserts, "").join(", ")), []);
    with_columns(query(statement), inserts).execute(connection).await.map(drop)
}

/// The same if `condition` gives a row. It can be a transaction of its own, inside which no process can stall.
pub async fn insert_if(
    connection: &mut PgConnection,
    condition: Sql,
    inserts: &[Insert<'_>],
    is_in_transaction: bool,
) -> sqlx::Result<bool> {
    let settings = format!("{DURABLE}, set_config('lock_timeout', '{}', true)", LOCK_WITHIN.as_millis());
    let tables = String::from_iter(
        common_tables(inserts, "WHERE EXISTS (SELECT FROM allowed)").iter().map(|table| format!(", {table}")),
    );
    let statement = condition
        .after(&format!("WITH allowed AS MATERIALIZED (SELECT {settings} FROM ("))
        .and(&format!(") met WHERE ? = 1 OR {IS_IN_TIME}){tables} SELECT 1 FROM allowed"), [is_in_transaction.into()]);
    Ok(!with_columns(query(statement), inserts).fetch_all(connection).await?.is_empty())
}

/// Each column goes as one array, so the text is the same for any number of rows.
fn common_tables(inserts: &[Insert<'_>], filter: &str) -> Vec<String> {
    let table = |(at, Insert { into, rows, then }): (usize, &Insert)| {
        // In `FROM`, each array would first be copied into a table of its own.
        let columns = vec!["UNNEST(?)"; rows[0].len()].join(",");
        format!("t{at} AS (INSERT INTO {into} SELECT {columns} {filter} {then})")
    };
    inserts.iter().enumerate().map(table).collect()
}

fn with_columns<'a>(mut query: Query<'a>, inserts: &[Insert<'a>]) -> Query<'a> {
    for Insert { rows, .. } in inserts {
        for column in 0..rows[0].len() {
            let mut texts = Vec::new();
            let mut numbers = Vec::new();
            for row in *rows {
                match &row[column] {
                    Value::Text(text) => texts.push(text.as_str()),
                    Value::Int(number) => numbers.push(*number),
                }
            }
            query = if numbers.is_empty() { query.bind(texts) } else { query.bind(numbers) };
        }
    }
    query
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        match &error {
            sqlx::Error::Database(error) if error.code().as_deref() == Some(INSUFFICIENT_PRIVILEGE) => {
                failed(error.message()).hint(
                    "`init` and upgrades need the role that owns the tables. \
                    For all else, have that role run what `indoubt store grants` prints.",
                )
            }
            sqlx::Error::Database(error) => failed(error.message()),
            sqlx::Error::Tls(error) => failed(error).hint(
                "Turn TLS on at the server. On a network that you trust, sslmode=disable connects in clear text.",
            ),
            sqlx::Error::Io(error) if is_bad_certificate(error) => failed(error)
                .hint("Name the server's CA with sslrootcert=FILE, and use a host name that is in its certificate."),
            sqlx::Error::Io(error) => failed(error),
            other => failed(other),
        }
    }
}

fn is_bad_certificate(error: &std::io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::InvalidCertificate(_)))
}
