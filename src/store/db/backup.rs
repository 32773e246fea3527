//! Copies a SQLite store out and back in, each as of one moment, while other processes use it.

use std::path::Path;

use super::migrate;
use super::pool::Transaction;
use super::sql::{sql, text};
use crate::domain::value::error::{Kind, Result};
use crate::store::{Database, Location};

const TRIGGERS: &str = include_str!("migrations/0001.sqlite.sql");
/// Keeps the later tokens of each grant, since the use of an old refresh token revokes it.
const MERGE_OAUTH_TOKENS: &str = "INSERT INTO main.oauth_tokens AS t \
    SELECT id, renewals, sealed, '' FROM backup.oauth_tokens WHERE true \
    ON CONFLICT (id) DO UPDATE SET renewals = excluded.renewals, sealed = excluded.sealed \
    WHERE t.renewals < excluded.renewals";

impl Database {
    pub fn require_sqlite(&self) -> Result<()> {
        match self.location {
            Location::Sqlite(_) => Ok(()),
            Location::Postgres(_) => Err(Kind::Invalid
                .because("this is for a SQLite store")
                .hint("Back PostgreSQL up with pg_dump, and the home's `keys` folder beside it.")),
        }
    }

    /// Has SQLite go through its own file. PostgreSQL is its administrator's to check.
    pub async fn check_itself(&self) -> Result<()> {
        if self.require_sqlite().is_err() {
            return Ok(());
        }
        match sql("PRAGMA quick_check(1)", []).first(&self.readers, |row| row.text("quick_check")).await? {
            Some(flaw) if flaw != "ok" => Err(Kind::Damaged
                .because(format!("{} is malformed: {}", self.location, flaw.lines().last().unwrap_or_default()))
                .hint("Keep a copy of it, and see `indoubt store restore`.")),
            _ => Ok(()),
        }
    }

    /// `file` must not exist yet.
    pub async fn copy_to(&self, file: &Path) -> Result<()> {
        self.require_sqlite()?;
        let copy = Location::Sqlite(file.into());
        copy.make_file(file)?;
        sql("VACUUM INTO ?", [text(file.display())]).run(&self.readers).await?;
        // A copy starts in another journal mode, in which readers and writers would lock each other out.
        let (readers, writers) = copy.connect(false).await?;
        sql("PRAGMA journal_mode = WAL", []).run(&writers).await?;
        tokio::join!(readers.close(), writers.close());
        Ok(())
    }

    /// Keeps every other writer out until the store has been replaced, so that what is read from it is complete.
    pub async fn lock_for_replacing(&self) -> Result<Replacing<'_>> {
        self.require_sqlite()?;
        // Connections of its own, since the backup stays attached to one.
        let (_, own) = self.location.connect(false).await?;
        Ok(Replacing { store: self, db: own.write().await? })
    }
}

pub struct Replacing<'a> {
    store: &'a Database,
    db: Transaction,
}

impl Replacing<'_> {
    /// Replaces every row with those of `file`, a store of this release, in one transaction.
    pub async fn replace_with(self, file: &Path) -> Result<()> {
        let Replacing { store, mut db } = self;
        // The store that is replaced may be of an earlier release, and too damaged to have been upgraded.
        migrate::migrate(&mut db, &store.location).await?;
        sql("ATTACH ? AS backup", [text(file.display())]).run(&mut db).await?;
        let tables = sql(
            "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT IN ('workers', 'oauth_tokens', 'caller_probes')",
            [],
        );
        let copy =
            |table: String| format!("DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM backup.{table};");
        let copies: String = tables.all(&mut db, |row| row.text("name")).await?.into_iter().map(copy).collect();
        let unlock = "DROP TRIGGER IF EXISTS main.events_no_update; DROP TRIGGER IF EXISTS main.events_no_delete; \
            DROP TRIGGER IF EXISTS main.events_moved;";
        db.script(&format!("{unlock} {copies} {TRIGGERS}")).await?;
        db.script(MERGE_OAUTH_TOKENS).await?;
        db.commit().await?;
        store.wake.announce();
        Ok(())
    }
}
