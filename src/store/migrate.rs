//! Brings a store's schema up to date, and refuses one that is not ours or is newer.

use super::connect::Location;
use super::pool::{Pool, Transaction};
use super::sql::sql;
use crate::domain::error::{Kind, Result};

struct Migration {
    both: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

/// A released migration never changes. A store's version is the number that it has had.
const MIGRATIONS: &[Migration] = &[Migration {
    both: include_str!("migrations/0001.sql"),
    sqlite: include_str!("migrations/0001.sqlite.sql"),
    postgres: include_str!("migrations/0001.postgres.sql"),
}];

pub async fn run(readers: &Pool, writers: &Pool, location: &Location, create: bool) -> Result<()> {
    let current = version(&mut readers.snapshot().await?, location).await?;
    match current {
        0 if !create => return Err(location.not_set_up()),
        current if current == MIGRATIONS.len() => return Ok(()),
        _ => {}
    }
    let sqlite = matches!(location, Location::Sqlite(_));
    // The journal mode stays with the file, and cannot be set inside a transaction.
    let locks = ("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE", "BEGIN; SELECT pg_advisory_xact_lock(7305229)");
    let mut transaction = writers.begin(locks.0, locks.1).await?;
    // Another process may have done the work while this one waited for the lock.
    let current = version(&mut transaction, location).await?;
    sql("CREATE TABLE IF NOT EXISTS indoubt_schema (version BIGINT PRIMARY KEY)", []).run(&mut transaction).await?;
    for (at, migration) in MIGRATIONS.iter().enumerate().skip(current) {
        for script in [migration.both, if sqlite { migration.sqlite } else { migration.postgres }] {
            transaction.script(script).await?;
        }
        sql("INSERT INTO indoubt_schema VALUES (?)", [(at + 1).into()]).run(&mut transaction).await?;
    }
    transaction.commit().await
}

/// Zero for an empty database.
async fn version(connection: &mut Transaction, location: &Location) -> Result<usize> {
    let tables = match location {
        Location::Sqlite(_) => "SELECT name FROM sqlite_master WHERE type = 'table'",
        Location::Postgres(_) => {
            "SELECT CAST(tablename AS TEXT) AS name FROM pg_tables WHERE schemaname = current_schema()"
        }
    };
    let tables = sql(tables, []).all(&mut *connection, |row| row.text("name")).await?;
    if !tables.iter().any(|table| table == "indoubt_schema") {
        return if tables.is_empty() { Ok(0) } else { Err(location.not_a_store()) };
    }
    let newest = sql("SELECT version FROM indoubt_schema ORDER BY version DESC LIMIT 1", []);
    let version = newest.first(connection, |row| row.int("version")).await?.unwrap_or(0);
    match usize::try_from(version) {
        Ok(version) if version <= MIGRATIONS.len() => Ok(version),
        _ => Err(Kind::Invalid
            .because(format!(
                "{location} is from a newer version of indoubt: its schema is {version}, and this one knows up to {}",
                MIGRATIONS.len()
            ))
            .hint("It was left as it is. Upgrade indoubt.")),
    }
}
