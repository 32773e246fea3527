//! Rows on their way into the database. A group's changes put theirs together, since on PostgreSQL each statement
//! is a round trip under the chain's lock.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::pool::Transaction;
use super::sql::{CHUNK, Columns, Value, sql, text};
use crate::domain::error::Result;
use crate::domain::ids::RunId;

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum IfTaken {
    Fail,
    Skip,
    /// It is set anew, but for the columns in these lists.
    UpdateBut(&'static [&'static [&'static str]]),
}

/// What the row of a run says of it.
#[derive(Clone, Copy)]
pub struct Standing {
    pub events: i64,
    pub turn: i64,
}

#[derive(Default)]
pub struct Pending {
    rows: IndexMap<(&'static str, IfTaken), Vec<Columns>>,
    /// The runs, lanes and fingerprints that the rows are about.
    subjects: HashSet<String>,
    /// Those that have been looked up and are there, as they will be once the rows are written.
    pub runs: HashMap<RunId, Standing>,
}

impl Pending {
    /// The chain of `runs` must be locked.
    pub async fn look_up(&mut self, db: &mut Transaction, runs: &[RunId]) -> Result<()> {
        for chunk in runs.chunks(CHUNK) {
            let query = sql("SELECT id, events, turn FROM runs WHERE id IN", []).list(chunk.iter().map(text));
            let found = query.all(&mut *db, |row| {
                Ok((row.parsed::<RunId>("id")?, Standing { events: row.int("events")?, turn: row.int("turn")? }))
            });
            self.runs.extend(found.await?);
        }
        Ok(())
    }

    pub fn add(&mut self, table: &'static str, if_taken: IfTaken, rows: impl IntoIterator<Item = Columns>) {
        self.rows.entry((table, if_taken)).or_default().extend(rows);
    }

    pub fn is_about(&self, subject: &str) -> bool {
        self.subjects.contains(subject)
    }

    pub fn note(&mut self, subjects: Vec<String>) {
        self.subjects.extend(subjects);
    }

    pub async fn flush(&mut self, db: &mut Transaction) -> Result<()> {
        self.subjects.clear();
        for ((table, if_taken), rows) in std::mem::take(&mut self.rows) {
            let Some(first) = rows.first() else { continue };
            let names = Vec::from_iter(first.iter().map(|(name, _)| *name));
            let values = |row: Columns| Vec::<Value>::from_iter(row.into_iter().map(|(_, value)| value));
            let rows = rows.into_iter().map(values).collect();
            db.insert(&format!("{table} ({})", names.join(", ")), rows, &if_taken.clause(&names)).await?;
        }
        Ok(())
    }
}

impl IfTaken {
    fn clause(self, columns: &[&str]) -> String {
        match self {
            IfTaken::Fail => String::new(),
            IfTaken::Skip => "ON CONFLICT DO NOTHING".into(),
            IfTaken::UpdateBut(steady) => {
                let changing = columns.iter().filter(|name| !steady.iter().any(|list| list.contains(name)));
                let updates = Vec::from_iter(changing.map(|name| format!("{name} = excluded.{name}")));
                format!("ON CONFLICT (id) DO UPDATE SET {}", updates.join(", "))
            }
        }
    }
}
