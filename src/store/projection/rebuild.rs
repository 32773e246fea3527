//! Writes the derived tables again from the events, in one transaction that no other writer can enter.
//!
//! It leaves alone all that does not follow from events: payloads, the vault's values, request keys, the outboxes, decisions
//! that wait, OAuth tokens and the condition of systems.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::folded::{Folded, RunRange, TABLES, text_in};
use super::rows::ROWS_VERSION;
use crate::domain::log::chain::Chain;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Secret;
use crate::store::db::migrate::{self, Age};
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{CHUNK, Db, Row, sql, text};
use crate::store::log::payloads;
use crate::store::log::row_buffer::{IfTaken, Pending};
use crate::store::{Database, Location, Stored, TicketRows};

/// How many of the corrected rows are described. The rest are only counted.
const MOST_EXAMPLES: usize = 10;

/// What becomes of a row which shows that its run once had more events than it has now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnLoss {
    Refuse,
    Accept,
}

/// The rows that a rebuild changed, added or removed.
#[derive(Default, Serialize)]
pub struct Corrected {
    pub rows: usize,
    /// What was wrong with the first few.
    pub examples: Vec<String>,
}

/// A rebuild under way. Nothing is changed unless it is committed.
pub struct Rebuild<'a> {
    store: &'a Database,
    db: Transaction,
    on_loss: OnLoss,
    corrected: Corrected,
    /// The store's age when the lock was taken.
    pub age: Age,
}

impl Database {
    /// From here on no chain grows. Readers go on, and see the old rows until the commit.
    pub async fn begin_rebuild(&self, on_loss: OnLoss) -> Result<Rebuild<'_>> {
        let mut db = migrate::lock_schema(&self.writers).await?;
        if let Location::Postgres(_) = self.location {
            // Every change begins by writing its chain's head, also the first of a new chain.
            db.script("LOCK TABLE chains IN EXCLUSIVE MODE").await?;
        }
        let age = migrate::age(&mut db, &self.location).await?;
        Ok(Rebuild { store: self, db, on_loss, corrected: Corrected::default(), age })
    }
}

impl Rebuild<'_> {
    /// On PostgreSQL, other connections cannot read a table that this alters until the commit.
    pub async fn migrate(&mut self) -> Result<()> {
        migrate::migrate(&mut self.db, &self.store.location).await
    }

    pub async fn run_range(&mut self, from: String) -> Result<RunRange> {
        RunRange::starting_at(&mut self.db, from).await
    }

    /// Makes the rows of a range of runs what their events give, and returns the fold of those events.
    pub async fn rewrite_runs(&mut self, range: &RunRange) -> Result<Folded> {
        let mut folded = self.fold(range).await?;
        if folded.wrong_rows.is_empty() {
            return Ok(folded);
        }
        if self.on_loss == OnLoss::Refuse {
            self.require_no_loss(range, &folded).await?;
        }
        self.keep_order_of_changes(range, &mut folded).await?;
        let mut pending = Pending::default();
        for (table, rows) in TABLES.iter().zip(std::mem::take(&mut folded.rows)) {
            range.within(&format!("DELETE FROM {} WHERE", table.name), table.run).run(&mut self.db).await?;
            // A row whose `run` was edited lies in another range, and still takes up its id.
            let if_taken = if table.key == ["id"] { IfTaken::UpdateBut(&[]) } else { IfTaken::Fail };
            pending.add(table.name, if_taken, rows);
        }
        pending.flush(&mut self.db).await?;
        for fault in &folded.wrong_rows {
            self.corrected.add(fault.to_string());
        }
        Ok(folded)
    }

    /// `wanted` must have followed every chain to its head.
    pub async fn rewrite_tickets(&mut self, wanted: &TicketRows) -> Result<()> {
        wanted.rewrite(&mut self.db, |fault| self.corrected.add(fault)).await
    }

    /// Gives each value in the vault the hash that it is found by. `hash_of` gives `None` for one that was altered.
    pub async fn rewrite_search_hashes(&mut self, hash_of: impl Fn(RunId, &Secret) -> Option<String>) -> Result<()> {
        let mut after = [text(""), text(""), text("")];
        loop {
            let page = sql("SELECT * FROM vault WHERE (run, mask, step) > (?, ?, ?)", after.clone());
            let page = self.db.ask(page.and("ORDER BY run, mask, step LIMIT ?", [CHUNK.into()])).await?.rows;
            for row in &page {
                after = [text(row.str("run")?), text(row.str("mask")?), text(row.str("step")?)];
                let secret = payloads::secret(row)?;
                let hash = row.parsed("run").ok().and_then(|run| hash_of(run, &secret));
                if let Some(hash) = hash.filter(|hash| *hash != secret.search_hash) {
                    let update = sql("UPDATE vault SET search_hash = ?", [text(hash)]);
                    update.and("WHERE run = ? AND mask = ? AND step = ?", after.clone()).run(&mut self.db).await?;
                }
            }
            if page.len() < CHUNK {
                return Ok(());
            }
        }
    }

    /// Makes the sealed index of `chain` again. `fault` says what was wrong with it, unless it was only out of date.
    pub async fn rewrite_index(&mut self, chain: &Chain, fault: Option<String>) -> Result<()> {
        self.store.rebuild_index(&mut self.db, chain).await?;
        if let Some(fault) = fault {
            self.corrected.add(fault);
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Corrected> {
        sql("UPDATE chains SET rows_version = ?", [ROWS_VERSION.into()]).run(&mut self.db).await?;
        self.db.commit().await?;
        self.store.wake.announce();
        Ok(self.corrected)
    }

    /// Each event is authenticated as it is read, in case it was changed after its chain was verified.
    async fn fold(&mut self, range: &RunRange) -> Result<Folded> {
        let store = self.store;
        let read = |row: &Row| {
            let stored = Stored::read_with_texts(row)?;
            if !store.is_sound(&stored) {
                return Err(stored.broken());
            }
            let event = stored.event();
            Ok((stored.run, event))
        };
        let events = range.events().all(&mut self.db, read).await?;
        let folded = Folded::new(&mut self.db, range, events).await?;
        match folded.unreadable.first() {
            Some(fault) => Err(Kind::Damaged.because(fault.to_string()).hint("Nothing was changed.")),
            None => Ok(folded),
        }
    }

    /// Where the end of a chain was cut off before an anchor reached it, only the rows still show that. Without them,
    /// a write whose sending was cut off would be sent again.
    async fn require_no_loss(&mut self, range: &RunRange, folded: &Folded) -> Result<()> {
        let found: HashMap<String, i64> =
            folded.runs.iter().map(|(run, _)| (run.id.to_string(), run.events.into())).collect();
        let with_payloads: HashSet<String> = folded.payloads.iter().map(|(run, _)| run.to_string()).collect();
        let read = |row: &Row| Ok((row.text("id")?, row.int("events").unwrap_or(0)));
        let rows = range.within("SELECT id, events FROM runs WHERE", "id").all(&mut self.db, read).await?;
        for (run, counted) in rows {
            let left = found.get(&run).copied().unwrap_or(0);
            // A row with neither events nor payloads was made up.
            let existed = left > 0 || with_payloads.contains(&run);
            if existed && counted > left {
                let cause = format!(
                    "events may have been cut off: the row of run {run} counts {counted}, and its chain holds {left}"
                );
                return Err(Kind::Damaged.because(cause).hint(
                    "Nothing was changed. Restore a backup, or go on without them by `indoubt store rebuild --accept-loss`.",
                ));
            }
        }
        Ok(())
    }

    /// A step's `changed` orders the steps that wait for a system. Events do not say which of them were committed
    /// together, so the stored value is kept wherever it can be true.
    async fn keep_order_of_changes(&mut self, range: &RunRange, folded: &mut Folded) -> Result<()> {
        let read = |row: &Row| Ok(row.text("id").ok().zip(row.int("changed").ok()));
        let stored = range.within("SELECT id, changed FROM steps WHERE", "run").all(&mut self.db, read).await?;
        let stored: HashMap<String, i64> = stored.into_iter().flatten().collect();
        let mut spans = HashMap::new();
        for (run, events) in &folded.runs {
            spans.insert(run.id.to_string(), events[0].seq..=events[events.len() - 1].seq);
        }
        let [_, steps, ..] = &mut folded.rows;
        for step in steps {
            let span = &spans[text_in(step, "run")];
            let kept = stored.get(text_in(step, "id")).filter(|changed| span.contains(changed));
            let changed = *kept.unwrap_or(span.end());
            step.push(("changed", changed.into()));
        }
        Ok(())
    }
}

impl Corrected {
    fn add(&mut self, fault: String) {
        self.rows += 1;
        if self.examples.len() < MOST_EXAMPLES {
            self.examples.push(fault);
        }
    }
}
