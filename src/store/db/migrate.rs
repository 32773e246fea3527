//! The versions of a store's schema and rows. An empty store gets its schema here. One that holds a record is
//! migrated only in the transaction that rebuilds its rows, so that an upgrade happens whole or not at all.

use super::connect::Location;
use super::pool::{Pool, Transaction};
use super::sql::sql;
use crate::domain::value::error::{Error, Kind, Result};
use crate::store::Database;
use crate::store::projection::rows::ROWS_VERSION;

struct Migration {
    both: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

/// A released migration never changes. A schema's version is the number of migrations that it has had.
const MIGRATIONS: &[Migration] = &[
    Migration {
        both: include_str!("migrations/0001.sql"),
        sqlite: include_str!("migrations/0001.sqlite.sql"),
        postgres: include_str!("migrations/0001.postgres.sql"),
    },
    Migration {
        both: include_str!("migrations/0002.sql"),
        sqlite: "",
        postgres: include_str!("migrations/0002.postgres.sql"),
    },
];

/// Keeps two processes from changing the same PostgreSQL schema at once. It takes no lock in any other schema.
const LOCK_SCHEMA: &str = "SELECT pg_advisory_xact_lock(7305229, hashtext(current_schema()))";

/// How a store stands to this release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    Current,
    /// The schema is this release's, and the rows are of an earlier version.
    OlderRows,
    /// Nothing but the chains, the payloads and the workers' heartbeats may be read.
    OlderSchema,
}

impl Database {
    pub async fn age(&self) -> Result<Age> {
        age(&mut self.readers.snapshot().await?, &self.location).await
    }
}

/// Refuses a store that is not ours or is newer. With `create`, it sets up one that has no record yet.
pub async fn prepare(readers: &Pool, writers: &Pool, location: &Location, create: bool) -> Result<()> {
    let mut db = readers.snapshot().await?;
    if schema_version(&mut db, location).await? == 0 {
        if !create {
            return Err(location.not_set_up());
        }
    } else {
        let is_old = age(&mut db, location).await? == Age::OlderSchema;
        let has_record = sql("SELECT chain FROM events LIMIT 1", []).first(&mut db, |_| Ok(())).await?.is_some();
        if !create || !is_old || has_record {
            return Ok(());
        }
    }
    drop(db);
    let mut db = lock_schema(writers).await?;
    migrate(&mut db, location).await?;
    db.commit().await
}

pub async fn lock_schema(writers: &Pool) -> Result<Transaction> {
    // The journal mode stays with the file, and cannot be set inside a transaction.
    let mut db = writers.write_at_length_with("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").await?;
    if let Pool::Postgres(_) = writers {
        db.script(LOCK_SCHEMA).await?;
    }
    Ok(db)
}

/// Applies the migrations that are missing. Another process may have done so while this one waited for the lock.
pub async fn migrate(db: &mut Transaction, location: &Location) -> Result<()> {
    let current = schema_version(db, location).await?;
    if current == 0 {
        db.script("CREATE TABLE IF NOT EXISTS indoubt_schema (version BIGINT PRIMARY KEY)").await?;
    }
    for (at, migration) in MIGRATIONS.iter().enumerate().skip(current) {
        db.script(migration.both).await?;
        match location {
            Location::Sqlite(_) => db.script(migration.sqlite).await?,
            Location::Postgres(_) => db.script(migration.postgres).await?,
        }
        sql("INSERT INTO indoubt_schema VALUES (?)", [(at + 1).into()]).run(&mut *db).await?;
    }
    Ok(())
}

pub async fn age(db: &mut Transaction, location: &Location) -> Result<Age> {
    if schema_version(db, location).await? < MIGRATIONS.len() {
        return Ok(Age::OlderSchema);
    }
    let versions = sql("SELECT DISTINCT rows_version FROM chains ORDER BY rows_version", []);
    let versions = versions.all(db, |row| row.int("rows_version")).await?;
    match versions.as_slice() {
        [.., newest] if *newest > ROWS_VERSION => {
            Err(too_new(location, "the version of its rows", *newest, ROWS_VERSION))
        }
        [oldest, ..] if *oldest < ROWS_VERSION => Ok(Age::OlderRows),
        _ => Ok(Age::Current),
    }
}

/// Zero for an empty database.
async fn schema_version(db: &mut Transaction, location: &Location) -> Result<usize> {
    let tables = match location {
        Location::Sqlite(_) => "SELECT name FROM sqlite_master WHERE type = 'table'",
        Location::Postgres(_) => {
            "SELECT CAST(tablename AS TEXT) AS name FROM pg_tables WHERE schemaname = current_schema()"
        }
    };
    let tables = sql(tables, []).all(&mut *db, |row| row.text("name")).await?;
    if !tables.iter().any(|table| table == "indoubt_schema") {
        return if tables.is_empty() { Ok(0) } else { Err(location.not_a_store()) };
    }
    let newest = sql("SELECT version FROM indoubt_schema ORDER BY version DESC LIMIT 1", []);
    let version = newest.first(db, |row| row.int("version")).await?.unwrap_or(0);
    match usize::try_from(version) {
        Ok(version) if version <= MIGRATIONS.len() => Ok(version),
        _ => Err(too_new(location, "its schema", version, MIGRATIONS.len() as i64)),
    }
}

fn too_new(location: &Location, what: &str, found: i64, known: i64) -> Error {
    Kind::Invalid
        .because(format!(
            "{location} is from a newer version of indoubt: {what} is {found}, and this one knows up to {known}"
        ))
        .hint("It was left as it is. Upgrade indoubt.")
}
