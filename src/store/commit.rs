//! One change, and how it is checked and written inside the writer's transaction.

use std::collections::HashSet;

use super::decisions::DecisionState;
use super::ledger::{self, RequestKey};
use super::pool::Transaction;
use super::rows::{Columns, Rows, STEADY_IN_A_RUN};
use super::sql::{CHUNK, Value, sql, text};
use super::{Notice, Tally, caps, decisions, payloads, reads, tickets, work};
use crate::domain::chain::Chain;
use crate::domain::digest::{Digest, Payloads, Secret};
use crate::domain::error::Result;
use crate::domain::event::{Entry, What};
use crate::domain::ids::{DecisionId, Name, PolicyId, RunId, StepId};
use crate::domain::policy::Usage;
use crate::domain::run::Run;
use crate::domain::time::Time;

/// What a change was made from no longer holds. Read again, and make it anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict;

/// Something that must still hold once the chain's head is locked.
pub enum Guard {
    /// The chain has exactly this many events.
    Head(i64),
    /// No write is ahead of this step on its target.
    FirstInLine(StepId),
    /// No run but these has a step that counts as a repeat of the fingerprints.
    Ledger { fingerprints: Vec<Digest>, known: HashSet<RunId>, now: Time },
    /// No more of the policy than this has been spent.
    Spent(PolicyId, Usage),
    /// The agent has submitted no more than this many writes since then.
    Rate { agent: Name, since: Time, most: usize },
    /// The agent has made no more use of the read than this.
    Reads { agent: Name, read: String, now: Time, most: Tally },
}

/// What leaves the store along with a change to a run.
#[derive(Clone, Default)]
pub struct Removal {
    pub payloads: bool,
    pub values: Vec<Secret>,
}

pub struct Change {
    pub(super) chain: Chain,
    pub(super) entries: Vec<Entry>,
    rows: Option<Rows>,
    notice: Option<Notice>,
    pub payloads: Payloads,
    pub removal: Removal,
    pub guards: Vec<Guard>,
    /// Bound to the run, unless it is bound already.
    pub request_key: Option<RequestKey>,
    /// The decision that this change applies or refuses.
    pub decision: Option<(DecisionId, DecisionState)>,
    /// Changes to other runs of the same tenant, which commit with this one or not at all.
    pub along: Vec<Change>,
}

impl Change {
    pub fn outside_run(chain: Chain, entries: Vec<Entry>) -> Change {
        Change {
            chain,
            entries,
            rows: None,
            notice: None,
            payloads: Payloads::default(),
            removal: Removal::default(),
            guards: Vec::new(),
            request_key: None,
            decision: None,
            along: Vec::new(),
        }
    }

    /// `entries` are the latest events of `run`. It conflicts if the run has had others meanwhile.
    pub fn of_run(run: &Run, entries: Vec<Entry>) -> Change {
        let (rows, notice) = (Some(Rows::touched(run, &entries)), Notice::of(run, &entries));
        Change { rows, notice, ..Change::outside_run(Chain::Tenant(run.proposal.tenant.clone()), entries) }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Change> {
        [self].into_iter().chain(&self.along)
    }

    /// Writes all but the events. On a conflict it has written nothing, so its group can go on.
    pub(super) async fn write(&self, db: &mut Transaction, mut head: i64) -> Result<Result<(), Conflict>> {
        if !self.holds(db, head).await? {
            return Ok(Err(Conflict));
        }
        // Only the first may find its run changed, since the others were looked at above.
        for change in self.all() {
            if change.write_own(db, head).await?.is_err() {
                return Ok(Err(Conflict));
            }
            head += change.entries.len() as i64;
        }
        Ok(Ok(()))
    }

    async fn write_own(&self, db: &mut Transaction, head: i64) -> Result<Result<(), Conflict>> {
        let first = self.entries.first();
        let run = first.and_then(|entry| entry.run);
        if let (Some(rows), Some(first)) = (&self.rows, first) {
            let Some(turn) = put_run(db, &rows.run, first.n - 1, head + 1).await? else { return Ok(Err(Conflict)) };
            upsert(db, "steps", &rows.steps, &[("turn", turn.into()), ("changed", (head + 1).into())], rows.steady)
                .await?;
            upsert(db, "cases", &rows.cases, &[], &["id", "run", "tenant", "kind"]).await?;
            for (table, rows) in [("terms", &rows.terms), ("signals", &rows.signals)] {
                for chunk in rows.chunks(CHUNK) {
                    let insert = sql(&format!("INSERT INTO {table} VALUES"), [])
                        .rows(chunk.iter().map(|row| values(row).collect()));
                    insert.and("ON CONFLICT DO NOTHING", []).run(&mut *db).await?;
                }
            }
        }
        for (entry, seq) in self.entries.iter().zip(head + 1..) {
            tickets::follow(db, &entry.what, seq).await?;
            if let What::ReadMade { reading } = &entry.what {
                reads::count(db, reading, entry.occurred_at).await?;
            }
        }
        if let Some(notice) = &self.notice {
            notice.put(db).await?;
        }
        if let (Some(key), Some(run)) = (&self.request_key, run) {
            key.bind(db, run).await?;
        }
        if let Some((decision, state)) = &self.decision {
            decisions::finish(&mut *db, *decision, state).await?;
        }
        if let Some(run) = run {
            payloads::remove(db, run, &self.removal).await?;
        }
        payloads::put(db, run, &self.payloads).await.map(Ok)
    }

    async fn holds(&self, db: &mut Transaction, head: i64) -> Result<bool> {
        for guard in &self.guards {
            let holds = match guard {
                Guard::Head(expected) => head == *expected,
                Guard::FirstInLine(step) => work::ahead_of(&mut *db, *step).await?.is_none(),
                Guard::Ledger { fingerprints, known, now } => {
                    let mut all_known = true;
                    for query in ledger::runs_with(fingerprints, *now) {
                        all_known &=
                            query.all(&mut *db, |row| row.parsed("run")).await?.iter().all(|run| known.contains(run));
                    }
                    all_known
                }
                Guard::Spent(policy, most) => {
                    let spent = caps::usage(&mut *db, *policy).await?;
                    spent.count <= most.count && spent.amount <= most.amount
                }
                Guard::Rate { agent, since, most } => {
                    caps::submitted(&mut *db, agent, *since).await?.iter().map(|(_, writes)| writes).sum::<usize>()
                        <= *most
                }
                Guard::Reads { agent, read, now, most } => {
                    let tally = reads::tally(&mut *db, agent, read, *now).await?;
                    tally.reads <= most.reads && tally.rows <= most.rows
                }
            };
            if !holds {
                return Ok(false);
            }
        }
        for (ticket, calls) in self.entries.iter().filter_map(|entry| entry.what.spends()) {
            if !tickets::has_room(db, ticket, calls).await? {
                return Ok(false);
            }
        }
        for first in self.along.iter().filter_map(|change| change.entries.first()) {
            let values = [first.run.map_or(text(""), text), (first.n - 1).into()];
            if sql("SELECT id FROM runs WHERE id = ? AND events = ?", values)
                .first(&mut *db, |_| Ok(()))
                .await?
                .is_none()
            {
                return Ok(false);
            }
        }
        if let Some((decision, _)) = &self.decision
            && decisions::state(&mut *db, *decision).await? != Some(DecisionState::Waiting)
        {
            return Ok(false);
        }
        match &self.request_key {
            Some(key) => Ok(key.bound(&mut *db).await?.is_none()),
            None => Ok(true),
        }
    }
}

/// Inserts a run, or updates it if it still has `earlier` events. Returns its turn if that worked.
async fn put_run(db: &mut Transaction, row: &Columns, earlier: u32, next_seq: i64) -> Result<Option<i64>> {
    let statement = if earlier == 0 {
        sql(&format!("INSERT INTO runs ({}, turn) VALUES", names(row, |name| name.into())), [])
            .list(values(row).chain([next_seq.into()]))
            .and("ON CONFLICT DO NOTHING", [])
    } else {
        let changing = without(row, STEADY_IN_A_RUN);
        sql(&format!("UPDATE runs SET {}", names(&changing, |name| format!("{name} = ?"))), values(&changing))
            .and("WHERE id = ? AND events = ?", [row[0].1.clone(), earlier.into()])
    };
    statement.and("RETURNING turn", []).first(db, |row| row.int("turn")).await
}

fn without(columns: &[(&'static str, Value)], steady: &[&str]) -> Columns {
    columns.iter().filter(|(name, _)| !steady.contains(name)).cloned().collect()
}

/// `shared` are further columns, with the same values in each row. Those that are `steady` are not set again.
async fn upsert(
    db: &mut Transaction,
    table: &str,
    rows: &[Columns],
    shared: &[(&'static str, Value)],
    steady: &[&str],
) -> Result<()> {
    for chunk in rows.chunks(CHUNK) {
        let columns = [&chunk[0], shared].concat();
        let updates = names(&without(&columns, steady), |name| format!("{name} = excluded.{name}"));
        sql(&format!("INSERT INTO {table} ({}) VALUES", names(&columns, |name| name.into())), [])
            .rows(chunk.iter().map(|row| values(row).chain(values(shared)).collect()))
            .and(&format!("ON CONFLICT (id) DO UPDATE SET {updates}"), [])
            .run(&mut *db)
            .await?;
    }
    Ok(())
}

fn names(columns: &[(&str, Value)], form: impl Fn(&str) -> String) -> String {
    columns.iter().map(|(name, _)| form(name)).collect::<Vec<_>>().join(", ")
}

fn values<'a>(columns: &'a [(&str, Value)]) -> impl Iterator<Item = Value> + 'a {
    columns.iter().map(|(_, value)| value.clone())
}
