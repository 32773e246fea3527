//! What workers ask: whose turn it is on a target, and what waits.

use super::breakers;
use crate::domain::log::chain::Chain;
use std::collections::HashSet;

use super::leases::Among;
use crate::domain::types::step::StepState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, RunId, StepId};
use crate::domain::value::time::Time;
use crate::store::Database;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{CHUNK, Db, Sql, sql, text};

/// The two ways in which step `o` is ahead of step `s`: it is earlier in line, or it is in flight or in doubt.
/// Each is one range of an index. With an `OR` between them, a query would go through all that wait for the target.
const AHEAD: [&str; 2] = ["o.holds = 1 AND s.holds < 2 AND (o.turn, o.place) < (s.turn, s.place)", "o.holds = 2"];
/// An undo does not wait for its own run, which a person has chosen to undo despite a doubt.
const SAME_TARGET: &str = "o.lane = s.lane AND o.holds > 0 AND o.id <> s.id AND (o.run <> s.run OR s.role = 'write')";

/// A test that some step `o` is ahead of step `s`. `more` narrows that.
fn is_behind(more: Sql) -> Sql {
    let exists = |ahead| {
        sql(&format!("EXISTS (SELECT 1 FROM steps o WHERE {SAME_TARGET} AND {ahead}"), [])
            .then(more.clone())
            .and(")", [])
    };
    Sql::joined("OR", AHEAD.map(exists)).in_brackets()
}

/// Selects `column` for each step `o` that is ahead of a step `s` that passes `test`.
fn those_ahead(column: &str, test: Sql) -> [Sql; 2] {
    let from = format!("SELECT {column} FROM steps s CROSS JOIN steps o WHERE {SAME_TARGET}");
    AHEAD.map(|ahead| sql(&format!("{from} AND {ahead} AND"), []).then(test.clone()))
}

pub async fn ahead_of(db: impl Db, step: StepId) -> Result<Option<StepId>> {
    let query = Sql::joined("UNION ALL", those_ahead("o.id", sql("s.id = ?", [text(step)])));
    query.and("LIMIT 1", []).first(db, |row| row.parsed("id")).await
}

/// Those of `steps` that nothing is ahead of.
pub async fn first_in_line(db: &mut Transaction, steps: &[StepId]) -> Result<HashSet<StepId>> {
    let mut first = HashSet::new();
    for steps in steps.chunks(CHUNK) {
        let query = sql("SELECT s.id FROM steps s WHERE s.id IN", []).set_of(steps.iter().map(text));
        first.extend(
            query
                .and("AND NOT", [])
                .then(is_behind(Sql::default()))
                .all(&mut *db, |row| row.parsed::<StepId>("id"))
                .await?,
        );
    }
    Ok(first)
}

/// For PostgreSQL: a test that nothing is ahead of any of `steps`. Its text is the same for any number of them.
pub fn all_are_first_in_line(steps: &[StepId]) -> Sql {
    let ids = Vec::from_iter(steps.iter().map(StepId::to_string)).join(" ");
    sql("NOT EXISTS (SELECT 1 FROM steps s WHERE s.id = ANY (string_to_array(?, ' ')) AND", [text(ids)])
        .then(is_behind(Sql::default()))
        .and(")", [])
}

/// What a worker has last seen of all that could keep a step from being sent.
pub struct Outlook<'a> {
    pub step: StepId,
    /// The length of the installation's chain.
    pub directory_version: i64,
    /// Events that the store has, unless it was rolled back: each by its chain, place and hash.
    pub events: Vec<(Chain, i64, Digest)>,
    /// The id of the circuit breaker of the step's system.
    pub breaker: &'a str,
    pub now: Time,
}

impl Database {
    /// Whether the directory and the events are as seen, nothing is ahead of the step, and its system has no trouble.
    /// That is nearly always so, and then this one query saves one for each.
    pub async fn is_all_clear(&self, outlook: Outlook<'_>) -> Result<bool> {
        let Outlook { step, directory_version, events, breaker, now } = outlook;
        let mut query = sql("SELECT 1 FROM steps s WHERE s.id = ? AND NOT", [text(step)])
            .then(is_behind(Sql::default()))
            .and(
                "AND NOT EXISTS (SELECT 1 FROM events WHERE chain = ? AND seq > ?)",
                [text(Chain::Installation), directory_version.into()],
            )
            .and("AND", [])
            .then(breakers::is_untroubled(breaker, now));
        for (chain, seq, hash) in events {
            let exists = "AND EXISTS (SELECT 1 FROM events WHERE chain = ? AND seq = ? AND hash = ?)";
            query = query.and(exists, [text(chain), seq.into(), text(hash)]);
        }
        Ok(query.first(&self.readers, |_| Ok(())).await?.is_some())
    }

    pub async fn ahead_of(&self, step: StepId) -> Result<Option<StepId>> {
        ahead_of(&self.readers, step).await
    }

    /// Whether any write is being collected, is blocked or is at a barrier. Most of the time none is.
    pub async fn has_any_waiting(&self) -> Result<bool> {
        let any = "SELECT 1 WHERE EXISTS (SELECT 1 FROM cases WHERE open = 2) \
            OR EXISTS (SELECT 1 FROM steps WHERE waits = 1) OR EXISTS (SELECT 1 FROM steps WHERE barrier <> '')";
        Ok(sql(any, []).first(&self.readers, |_| Ok(())).await?.is_some())
    }

    /// Blocked steps that nothing is ahead of any more.
    pub async fn freed_steps(&self, among: Among<'_>, limit: usize) -> Result<Vec<(RunId, StepId)>> {
        let query =
            sql("SELECT s.run, s.id FROM steps s WHERE s.waits = 1 AND NOT", []).then(is_behind(Sql::default()));
        let query = query.and("AND", []).then(among.test("s.run"));
        query.and("LIMIT ?", [limit.into()]).all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?))).await
    }

    /// The steps that are held up by a step of `run`, first in line first.
    pub async fn held_up_by(&self, run: RunId, limit: usize) -> Result<Vec<(RunId, StepId)>> {
        sql("SELECT s.run, s.id FROM steps s WHERE s.waits = 1 AND", [])
            .then(is_behind(sql("AND o.run = ?", [text(run)])))
            .and("ORDER BY s.turn LIMIT ?", [limit.into()])
            .all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?)))
            .await
    }

    /// The runs that hold up any step.
    pub async fn holders(&self) -> Result<HashSet<RunId>> {
        Sql::joined("UNION", those_ahead("o.run", sql("s.waits = 1", [])))
            .all(&self.readers, |row| row.parsed("run"))
            .await
            .map(HashSet::from_iter)
    }

    /// The state of a case's step, unless a worker is about to move it.
    pub async fn resting_state(&self, case: CaseId, now: Time) -> Result<Option<StepState>> {
        let from =
            "SELECT s.state FROM cases c JOIN steps s ON s.id = c.step JOIN runs r ON r.id = c.run WHERE c.id = ?";
        let busy = "SELECT 1 FROM steps o WHERE o.run = c.run AND o.state = 'sending'";
        sql(from, [text(case)])
            .and(&format!("AND r.due_at > ? AND NOT EXISTS ({busy})"), [now.into()])
            .first(&self.readers, |row| row.parsed("state"))
            .await
    }

    /// Whether a run that came through the guard `launch` may still have to call its server.
    pub async fn has_open_run_of_launch(&self, launch: Digest) -> Result<bool> {
        let open_runs = "SELECT id FROM runs WHERE state IN ('awaiting_confirmation', 'running', 'needs_human') \
            UNION SELECT id FROM runs WHERE due_at <> 9223372036854775807 \
            UNION SELECT run FROM cases WHERE open = 1";
        // A run's first event names its launch. `n > 0` is what lets the partial index be used.
        let query =
            format!("SELECT 1 FROM events WHERE run IN ({open_runs}) AND n > 0 AND n = 1 AND body LIKE ? LIMIT 1");
        let found = sql(&query, [text(format!("%{launch}%"))]).first(&self.readers, |_| Ok(())).await?;
        Ok(found.is_some())
    }
}
