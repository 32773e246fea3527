//! Holds the stored rows of runs against those that their events give, a range of runs at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use super::rows::Rows;
use super::word_rows::NewWords;
use crate::domain::log::event::Event;
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::store::Database;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{Columns, Db, Row, Sql, Value, sql, text};
use crate::store::log::events::{Stored, WITH_TEXTS};
use crate::store::log::payloads;

/// A range holds this many events, and the rest of the run that the last of them belongs to.
const EVENTS_AT_ONCE: usize = 500;

/// A table whose rows follow from the events of runs.
pub(super) struct Table {
    pub name: &'static str,
    /// The column that names a row's run.
    pub run: &'static str,
    /// The columns that tell a row from the others of its run.
    pub key: &'static [&'static str],
}

pub(super) const TABLES: [Table; 7] = [
    Table { name: "runs", run: "id", key: &["id"] },
    Table { name: "steps", run: "run", key: &["id"] },
    Table { name: "cases", run: "run", key: &["id"] },
    Table { name: "terms", run: "run", key: &["term"] },
    Table { name: "signals", run: "run", key: &["name"] },
    Table { name: "writes", run: "run", key: &["id"] },
    Table { name: "words", run: "run", key: &["word", "step"] },
];

/// Runs in the order of their ids. The first range begins at the empty string, and the last has no end.
#[derive(Clone)]
pub struct RunRange {
    from: String,
    /// Where the next range begins.
    pub until: Option<String>,
}

/// Something that is wrong with the rows or the events of a run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub run: String,
    pub what: String,
}

/// What the events of a range of runs come to.
#[derive(Default)]
pub struct Folded {
    pub runs: Vec<(Run, Vec<Event>)>,
    /// The run and commitment of each payload in the range.
    pub payloads: HashSet<(RunId, Digest)>,
    /// The runs whose events cannot be folded.
    pub unreadable: Vec<Fault>,
    /// The stored rows that are not what the events give.
    pub wrong_rows: Vec<Fault>,
    /// What each of [`TABLES`] should hold.
    pub(super) rows: [Vec<Columns>; TABLES.len()],
}

impl Database {
    pub async fn run_range(&self, from: String) -> Result<RunRange> {
        RunRange::starting_at(&self.readers, from).await
    }

    /// A range as it was at one moment.
    pub async fn folded(&self, range: &RunRange) -> Result<Folded> {
        let mut db = self.readers.snapshot().await?;
        let read = |row: &Row| Ok((row.text("run")?, Stored::read_with_texts(row)?.event()));
        let events = range.events().all(&mut db, read).await?;
        Folded::new(&mut db, range, events).await
    }
}

impl RunRange {
    /// The events set its end, since the rows may be missing.
    pub(super) async fn starting_at(db: impl Db, from: String) -> Result<RunRange> {
        let last = "SELECT run FROM events WHERE n > 0 AND run >= ? ORDER BY run LIMIT 1 OFFSET ?";
        let next = format!("SELECT run FROM events WHERE n > 0 AND run > ({last}) ORDER BY run LIMIT 1");
        let until = sql(&next, [text(&from), EVENTS_AT_ONCE.into()]).first(db, |row| row.text("run")).await?;
        Ok(RunRange { from, until })
    }

    /// Appends to `statement` a test that `column` names a run of this range.
    pub(super) fn within(&self, statement: &str, column: &str) -> Sql {
        let statement = sql(&format!("{statement} {column} >= ?"), [text(&self.from)]);
        match &self.until {
            Some(until) => statement.and(&format!("AND {column} < ?"), [text(until)]),
            None => statement,
        }
    }

    pub(super) fn events(&self) -> Sql {
        self.within(&format!("{WITH_TEXTS} WHERE n > 0 AND"), "run").and("ORDER BY run, n", [])
    }
}

impl Folded {
    /// `events` are those of `range` in their order, each with the id of its run.
    pub(super) async fn new(
        db: &mut Transaction,
        range: &RunRange,
        events: Vec<(String, Result<Event>)>,
    ) -> Result<Folded> {
        let mut by_run = BTreeMap::<String, Vec<Result<Event>>>::new();
        for (run, event) in events {
            by_run.entry(run).or_default().push(event);
        }
        let mut folded = Folded::default();
        let mut all_words = Vec::new();
        for (run, events) in by_run {
            match folded.add_run(&run, events) {
                Ok(words) => all_words.push(words),
                Err(error) => folded.unreadable.push(Fault { run, what: error.cause }),
            }
        }
        let wanted = Vec::from_iter(all_words.iter().flat_map(|words| words.needs().map(|it| (words.run(), it))));
        let params = payloads::load_of_runs(db, &wanted).await?;
        let [.., word_rows] = &mut folded.rows;
        word_rows.extend(all_words.iter().flat_map(|words| words.rows(&params)));
        for (table, wanted) in TABLES.iter().zip(&folded.rows) {
            let stored = range.within(&format!("SELECT * FROM {} WHERE", table.name), table.run);
            folded.wrong_rows.extend(compare(db, stored, table, wanted).await?);
        }
        folded.wrong_rows.sort();
        let payloads = range.within("SELECT scope, commitment FROM payloads WHERE", "scope");
        let payloads = payloads.all(db, |row| Ok(row.parsed("scope").ok().zip(row.parsed("commitment").ok()))).await?;
        folded.payloads = payloads.into_iter().flatten().collect();
        Ok(folded)
    }

    /// Adds all its rows but its words, which need its payloads.
    fn add_run(&mut self, id: &str, events: Vec<Result<Event>>) -> Result<NewWords> {
        let events = events.into_iter().collect::<Result<Vec<_>>>()?;
        let run = Run::from_events(id.parse()?, &events)?;
        let mut rows = Rows::all(&run, events.iter().map(|event| &event.entry));
        // The order of intake is that of the runs' first events.
        let turn = ("turn", Value::Int(events[0].seq));
        rows.run.push(turn.clone());
        for step in &mut rows.steps {
            step.push(turn.clone());
        }
        let by_table = [vec![rows.run], rows.steps, rows.cases, rows.terms, rows.signals, rows.writes];
        for (all, more) in self.rows.iter_mut().zip(by_table) {
            all.extend(more);
        }
        self.runs.push((run, events));
        Ok(rows.words)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "in run {}, {}", self.run, self.what)
    }
}

/// Empty if the row has no such column of text.
pub(super) fn text_in<'a>(row: &'a Columns, column: &str) -> &'a str {
    match row.iter().find(|(name, _)| *name == column) {
        Some((_, Value::Text(value))) => value,
        _ => "",
    }
}

async fn compare(db: &mut Transaction, stored: Sql, table: &Table, wanted: &[Columns]) -> Result<Vec<Fault>> {
    let fault = |(run, key): (&str, Vec<&str>), what: &str| Fault {
        run: run.into(),
        // A word may be a customer's, so the message names only the last column.
        what: format!("the row {} of `{}` {what}", key.last().copied().unwrap_or_default(), table.name),
    };
    let stored = db.ask(stored).await?.rows;
    let mut unseen = HashMap::new();
    for row in wanted {
        let key = Vec::from_iter(table.key.iter().map(|column| text_in(row, column)));
        unseen.insert((text_in(row, table.run), key), row);
    }
    let mut faults = Vec::new();
    for row in &stored {
        let key = Vec::from_iter(table.key.iter().map(|column| row.str(column).unwrap_or_default()));
        let key = (row.str(table.run).unwrap_or_default(), key);
        let Some(columns) = unseen.remove(&key) else {
            faults.push(fault(key, "follows from no event"));
            continue;
        };
        if let Some(column) = row.first_difference(columns) {
            faults.push(fault(key, &format!("has another `{column}` than its events give")));
        }
    }
    faults.extend(unseen.into_keys().map(|key| fault(key, "is missing")));
    Ok(faults)
}
