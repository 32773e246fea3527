//! Rows on their way into the database. A group's changes put theirs together, since on PostgreSQL each statement
//! is a round trip under the chain's lock.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::domain::value::error::Result;
use crate::store::db::pool::{NewRows, Transaction};
use crate::store::db::sql::{Columns, Value};

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum IfTaken {
    Fail,
    Skip,
    /// It is set anew, but for the columns in these lists. Its first column must be the key.
    UpdateBut(&'static [&'static [&'static str]]),
}

#[derive(Default)]
pub struct Pending {
    rows: IndexMap<(&'static str, IfTaken), Vec<Columns>>,
    /// The runs and lanes that the rows are about.
    subjects: HashSet<String>,
}

impl Pending {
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
        db.insert(self.take_tables()).await
    }

    pub fn take_tables(&mut self) -> Vec<NewRows> {
        self.subjects.clear();
        let mut tables = Vec::new();
        for ((table, if_taken), rows) in std::mem::take(&mut self.rows) {
            let Some(first) = rows.first() else { continue };
            let names = Vec::from_iter(first.iter().map(|(name, _)| *name));
            let values = |row: Columns| Vec::<Value>::from_iter(row.into_iter().map(|(_, value)| value));
            let rows = rows.into_iter().map(values).collect();
            tables.push(NewRows {
                into: format!("{table} ({})", names.join(", ")),
                rows,
                then: if_taken.clause(&names),
            });
        }
        // In one order, so that few different statements are prepared.
        tables.sort_by(|a, b| (&a.into, &a.then).cmp(&(&b.into, &b.then)));
        tables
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
                format!("ON CONFLICT ({}) DO UPDATE SET {}", columns[0], updates.join(", "))
            }
        }
    }
}
