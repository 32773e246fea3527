//! Holds the stored rows of runs against those that their events give.

use crate::domain::digest::Digest;
use crate::domain::ids::RunId;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::Store;
use super::pool::Transaction;
use super::rows::Rows;
use super::sql::{Columns, Row, Sql, Value, sql, text};
use crate::domain::error::Result;
use crate::domain::event::Event;
use crate::domain::run::Run;

const RUNS_AT_ONCE: usize = 40;

/// A stretch of runs, in the order of their ids.
pub struct Folded {
    pub runs: Vec<(Run, Vec<Event>)>,
    /// The run and commitment of each of their payloads.
    pub payloads: HashSet<(RunId, Digest)>,
    /// Each with the run that it concerns.
    pub faults: Vec<(String, String)>,
}

impl Store {
    /// Where the stretch after the one that begins with `from` does.
    pub async fn next_stretch(&self, from: &str) -> Result<Option<String>> {
        sql("SELECT id FROM runs WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?", [text(from), RUNS_AT_ONCE.into()])
            .first(&self.readers, |row| row.text("id"))
            .await
    }

    /// A stretch as it was at one moment.
    pub async fn folded(&self, from: &str, next: Option<String>) -> Result<Folded> {
        let mut db = self.readers.snapshot().await?;
        let within = |select: &str, column: &str| {
            let query = sql(&format!("{select} {column} >= ?"), [text(from)]);
            next.iter().fold(query, |query, next| query.and(&format!("AND {column} < ?"), [text(next)]))
        };
        let events = within("SELECT run, body FROM events WHERE n > 0 AND", "run").and("ORDER BY run, n", []);
        let mut by_run = BTreeMap::<String, Vec<Result<Event>>>::new();
        let read = |row: &Row| Ok((row.text("run")?, Event::read(row.str("body")?.as_bytes())));
        for (run, event) in events.all(&mut db, read).await? {
            by_run.entry(run).or_default().push(event);
        }
        let (mut runs, mut faults, mut wanted) = (Vec::new(), Vec::new(), <[Vec<Columns>; 5]>::default());
        for (id, events) in by_run {
            let events = events.into_iter().collect::<Result<Vec<_>>>();
            match events.and_then(|events| Ok((Run::from_events(id.parse()?, &events)?, events))) {
                Ok((run, events)) => {
                    let Rows { run: own, steps, cases, terms, signals, .. } =
                        Rows::all(&run, events.iter().map(|event| &event.entry));
                    wanted
                        .iter_mut()
                        .zip([vec![own], steps, cases, terms, signals])
                        .for_each(|(all, more)| all.extend(more));
                    runs.push((run, events));
                }
                Err(error) => faults.push((id, error.cause)),
            }
        }
        let tables = [
            ("runs", "id", "id"),
            ("steps", "run", "id"),
            ("cases", "run", "id"),
            ("terms", "run", "term"),
            ("signals", "run", "name"),
        ];
        for ((table, run, name), wanted) in tables.into_iter().zip(wanted) {
            let stored = within(&format!("SELECT * FROM {table} WHERE"), run);
            faults.extend(compare(&mut db, stored, table, [run, name], &wanted).await?);
        }
        let payloads = within("SELECT scope, commitment FROM payloads WHERE", "scope");
        let payloads =
            payloads.all(&mut db, |row| Ok(row.parsed("scope").ok().zip(row.parsed("commitment").ok()))).await?;
        Ok(Folded { runs, payloads: payloads.into_iter().flatten().collect(), faults })
    }
}

/// `key` are the columns that name a row's run and the row itself.
async fn compare(
    db: &mut Transaction,
    stored: Sql,
    table: &str,
    key: [&str; 2],
    wanted: &[Columns],
) -> Result<Vec<(String, String)>> {
    let key_of = |columns: &Columns| {
        key.map(|name| match columns.iter().find(|(column, _)| *column == name) {
            Some((_, Value::Text(value))) => value.clone(),
            _ => String::new(),
        })
    };
    let mut wanted: HashMap<[String; 2], &Columns> = wanted.iter().map(|columns| (key_of(columns), columns)).collect();
    let judge = |row: &Row| {
        let key = [row.text(key[0])?, row.text(key[1])?];
        let differs = |(name, value): &&(&str, Value)| match value {
            Value::Text(value) => row.str(name).ok() != Some(value),
            Value::Int(value) => row.int(name).ok() != Some(*value),
        };
        let fault = match wanted.get(&key) {
            Some(columns) => {
                columns.iter().find(differs).map(|(name, _)| format!("has another `{name}` than its events give"))
            }
            None => Some("follows from no event".into()),
        };
        Ok((key, fault))
    };
    let mut found = stored.all(db, judge).await?;
    for (key, _) in &found {
        wanted.remove(key);
    }
    found.extend(wanted.into_keys().map(|key| (key, Some("is missing".into()))));
    let told = |([run, name], fault): ([String; 2], Option<String>)| {
        Some((run, format!("the row {name} of `{table}` {}", fault?)))
    };
    Ok(found.into_iter().filter_map(told).collect())
}
