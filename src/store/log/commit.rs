//! How a change is checked and written, inside the writer's transaction.

use std::collections::HashSet;

use super::change::{Change, Conflict, Guard};
use super::events::directory_is;
use super::payloads;
use super::row_buffer::{IfTaken, Pending};
use crate::domain::log::event::EventKind;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{StepId, WorkerId};
use crate::store::control::counts::{follow_event, keys_of_event};
use crate::store::control::decisions::{self, DecisionState};
use crate::store::control::index::{Index, Key, RunEntry};
use crate::store::control::{caps, reads, request_keys, tickets, work};
use crate::store::db::pool::Transaction;
use crate::store::db::sql::or_empty;
use crate::store::db::sql::{Columns, Value};
use crate::store::projection::rows::{Lease, Rows, STEADY_IN_A_CASE, STEADY_IN_A_RUN, STEADY_IN_A_WRITE};
use crate::store::projection::ticket_rows::ticket_row;
use crate::store::projection::word_rows::NewWords;

/// When it is checked that nothing is ahead of a group's sends, and that the directory is the one that they rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendCheck {
    First,
    WithTheRows,
}

/// A chain whose head is locked, and what has yet to be written for it.
pub struct Locked<'a> {
    pub db: &'a mut Transaction,
    pub pending: &'a mut Pending,
    pub index: &'a mut Index,
    /// Steps that nothing was ahead of when the group began, as long as that still counts.
    pub first_in_line: HashSet<StepId>,
    pub send_check: SendCheck,
}

impl Change {
    /// The keys of the index that it is likely to need, so that one query can serve a whole group.
    pub(super) fn index_keys(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.request_key.map(|request| Key::Request(request.key)));
        keys.extend(self.sends_under.map(Key::Ticket));
        for change in self.all() {
            keys.extend(change.counts.iter().flat_map(|counts| counts.keys()));
            keys.extend(change.entries.iter().flat_map(keys_of_event));
        }
        for guard in &self.guards {
            match guard {
                Guard::Ledger { query, .. } => keys.extend(query.keys()),
                Guard::Rate { agent, .. } => keys.push(Key::Rate(agent.clone())),
                Guard::Head(_)
                | Guard::Directory(..)
                | Guard::FirstInLine(_)
                | Guard::Spent(..)
                | Guard::Reads { .. } => {}
            }
        }
        keys
    }

    pub(super) fn must_be_first_in_line(&self) -> impl Iterator<Item = StepId> {
        self.guards.iter().filter_map(|guard| if let Guard::FirstInLine(step) = guard { Some(*step) } else { None })
    }

    /// Writes all but the events, or leaves it pending. On a conflict it has done neither, so its group can go on.
    pub(super) async fn write(&self, chain: &mut Locked<'_>, mut head: i64) -> Result<Result<(), Conflict>> {
        let subjects = self.subjects();
        if self.counts_rows() || subjects.iter().any(|subject| chain.pending.is_about(subject)) {
            chain.pending.flush(chain.db).await?;
            // An earlier change of the group may have put a write ahead of them.
            chain.first_in_line.clear();
        }
        if !self.holds(chain, head).await? {
            return Ok(Err(Conflict));
        }
        for change in self.all() {
            if let (Some(rows), Some(counts)) = (&change.rows, &change.counts) {
                let turn = counts.apply(chain.index, chain.db, head + 1).await?;
                add_rows(chain.pending, rows, turn, head + 1, self.worker);
            }
            change.write_the_rest(chain, head).await?;
            head += change.entries.len() as i64;
        }
        chain.pending.note(subjects);
        Ok(Ok(()))
    }

    pub(super) fn counts_rows(&self) -> bool {
        self.guards.iter().any(|guard| matches!(guard, Guard::Rate { .. }))
    }

    /// The runs, lanes and request keys whose rows it writes or looks at.
    pub(super) fn subjects(&self) -> Vec<String> {
        let runs = self.all().filter_map(|change| change.entries.first()?.run).map(|run| run.to_string());
        let lanes = self.all().flat_map(|change| &change.rows).flat_map(Rows::lanes);
        let request_key = self.request_key.map(|request| request.key.to_string());
        runs.chain(lanes.map(Into::into)).chain(request_key).collect()
    }

    async fn write_the_rest(&self, chain: &mut Locked<'_>, head: i64) -> Result<()> {
        let Locked { db, pending, index, .. } = chain;
        let run = self.entries.first().and_then(|entry| entry.run);
        for ((entry, request_key), seq) in self.keyed_entries().zip(head + 1..) {
            follow_event(index, db, entry, request_key).await?;
            pending.add("tickets", IfTaken::Fail, ticket_row(&entry.kind, seq).map(|(_, row)| row));
            if let EventKind::RunProposed { proposal } = &entry.kind
                && let Some(since) = self.guards.iter().find_map(Guard::rate_since)
            {
                caps::add_submitted(index, db, &proposal.agent, since, (entry.occurred_at, proposal.steps)).await?;
            }
        }
        if let (Some(key), Some(run)) = (self.request_key, run) {
            pending.add("request_keys", IfTaken::Fail, [request_keys::row(key, run)]);
        }
        if let Some((decision, state)) = &self.decision {
            decisions::finish(&mut **db, *decision, state).await?;
        }
        if let Some(run) = run {
            payloads::remove(db, run, &self.removal).await?;
        }
        pending.add("outbox", IfTaken::Skip, self.webhook.iter().map(|message| message.row()));
        payloads::add(pending, run, &self.payloads);
        if let Some(rows) = &self.rows {
            pending.add("words", IfTaken::Skip, self.word_rows(db, &rows.words).await?);
        }
        Ok(())
    }

    /// New parameters come with the change, unless the run has had the very same payload before.
    async fn word_rows(&self, db: &mut Transaction, words: &NewWords) -> Result<Vec<Columns>> {
        let (new, stored): (Vec<_>, Vec<_>) = words.needs().partition(|params| self.payloads.contains(*params));
        let stored = Vec::from_iter(stored.into_iter().map(|params| (words.run(), params)));
        let mut params = payloads::load_of_runs(db, &stored).await?;
        params.merge(&self.payloads.only(&new));
        Ok(words.rows(&params))
    }

    async fn holds(&self, chain: &mut Locked<'_>, head: i64) -> Result<bool> {
        let Locked { db, index, first_in_line, send_check, .. } = chain;
        for (run, events) in self.all().filter_map(Change::made_from) {
            if index.get::<RunEntry>(db, &Key::Run(run)).await?.map_or(0, |entry| entry.events) != events {
                return Ok(false);
            }
        }
        for guard in &self.guards {
            let is_known = match guard {
                Guard::FirstInLine(_) | Guard::Directory(..) if *send_check == SendCheck::WithTheRows => true,
                Guard::FirstInLine(step) => first_in_line.contains(step),
                _ => false,
            };
            if !is_known && !guard.holds(index, db, head).await? {
                return Ok(false);
            }
        }
        for (ticket, calls) in self.entries.iter().filter_map(|entry| entry.kind.spends()) {
            if !tickets::has_room(index, db, ticket, calls).await? {
                return Ok(false);
            }
        }
        if let Some(ticket) = self.sends_under
            && tickets::is_revoked(index, db, ticket).await?
        {
            return Ok(false);
        }
        if let Some((decision, _)) = &self.decision
            && decisions::state(&mut **db, *decision).await? != Some(DecisionState::Waiting)
        {
            return Ok(false);
        }
        match self.request_key {
            Some(key) => Ok(request_keys::bound(index, db, key).await?.is_none()),
            None => Ok(true),
        }
    }
}

impl Guard {
    async fn holds(&self, index: &mut Index, db: &mut Transaction, head: i64) -> Result<bool> {
        Ok(match self {
            Guard::Head(expected) => head == *expected,
            Guard::Directory(seq, hash) => directory_is(db, *seq, *hash).await?,
            Guard::FirstInLine(step) => work::ahead_of(db, *step).await?.is_none(),
            Guard::Ledger { query, known } => query.runs(index, db).await?.iter().all(|run| known.contains(run)),
            Guard::Spent(policy, most) => {
                let spent = caps::usage(index, db, *policy).await?;
                spent.count <= most.count && spent.amount <= most.amount
            }
            Guard::Rate { agent, since, most } => {
                caps::writes_in(&caps::submitted(index, db, agent, *since).await?) <= *most
            }
            Guard::Reads { agent, read, now, most } => {
                let tally = reads::tally(index, db, agent, read, *now).await?;
                tally.reads <= most.reads && tally.rows <= most.rows
            }
        })
    }
}

/// `seq` is that of the change's first event.
fn add_rows(pending: &mut Pending, rows: &Rows, turn: i64, seq: i64, worker: Option<WorkerId>) {
    let with = |row: &Columns, more: &[(&'static str, Value)]| [row, more].concat();

    let of_run = [("turn", turn.into()), ("worker", or_empty(worker.filter(|_| rows.lease != Lease::Ended)))];
    let steady: &[&[&str]] =
        if rows.lease != Lease::Kept { &[STEADY_IN_A_RUN] } else { &[STEADY_IN_A_RUN, &["worker"]] };
    let of_steps = [("turn", turn.into()), ("changed", seq.into())];
    pending.add("runs", IfTaken::UpdateBut(steady), [with(&rows.run, &of_run)]);
    pending.add("steps", IfTaken::UpdateBut(rows.steady), rows.steps.iter().map(|row| with(row, &of_steps)));
    pending.add("cases", IfTaken::UpdateBut(&[STEADY_IN_A_CASE]), rows.cases.clone());
    pending.add("writes", IfTaken::UpdateBut(&[STEADY_IN_A_WRITE]), rows.writes.clone());
    pending.add("terms", IfTaken::Skip, rows.terms.clone());
    pending.add("signals", IfTaken::Skip, rows.signals.clone());
}
