//! What workers ask: which runs are due, whose turn it is on a target, and who else is alive.

use std::collections::HashSet;

use super::Store;
use super::pool::Db;
use super::sql::{sql, text};
use crate::domain::anchor::Anchor;
use crate::domain::digest::to_json;
use crate::domain::error::Result;
use crate::domain::ids::{CaseId, RunId, StepId, WorkerId};
use crate::domain::step::StepState;
use crate::domain::text::visible;
use crate::domain::time::{Span, Time};

/// A worker that has not been heard of for this long counts as gone.
const SILENT_AFTER: Span = Span::seconds(7);

/// Step `o` is ahead of step `s`: in flight or in doubt on the same target, or earlier in line.
/// An undo does not wait for its own run, which a person has chosen to undo despite a doubt.
const AHEAD: &str = "o.lane = s.lane AND o.holds > 0 AND o.id <> s.id AND (o.run <> s.run OR s.role = 'write') \
    AND (o.holds = 2 OR (s.holds < 2 AND (o.turn, o.place) < (s.turn, s.place)))";

pub(super) async fn ahead_of(db: impl Db, step: StepId) -> Result<Option<StepId>> {
    let query = format!("SELECT o.id FROM steps s JOIN steps o ON {AHEAD} WHERE s.id = ? LIMIT 1");
    sql(&query, [text(step)]).first(db, |row| row.parsed("id")).await
}

impl Store {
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
    pub async fn freed_steps(&self, of: Option<RunId>, limit: usize) -> Result<Vec<(RunId, StepId)>> {
        let query = format!(
            "SELECT s.run, s.id FROM steps s WHERE s.waits = 1 AND NOT EXISTS (SELECT 1 FROM steps o WHERE {AHEAD})"
        );
        let query = of.into_iter().fold(sql(&query, []), |query, run| query.and("AND s.run = ?", [text(run)]));
        query.and("LIMIT ?", [limit.into()]).all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?))).await
    }

    /// The steps that are held up by a step of `run`, first in line first.
    pub async fn held_up_by(&self, run: RunId, limit: usize) -> Result<Vec<(RunId, StepId)>> {
        let holder = format!("SELECT 1 FROM steps o WHERE {AHEAD} AND o.run = ?");
        let query =
            format!("SELECT s.run, s.id FROM steps s WHERE s.waits = 1 AND EXISTS ({holder}) ORDER BY s.turn LIMIT ?");
        sql(&query, [text(run), limit.into()])
            .all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?)))
            .await
    }

    /// The runs that hold up any step.
    pub async fn holders(&self) -> Result<HashSet<RunId>> {
        let query = format!("SELECT DISTINCT o.run FROM steps s CROSS JOIN steps o WHERE s.waits = 1 AND {AHEAD}");
        sql(&query, []).all(&self.readers, |row| row.parsed("run")).await.map(HashSet::from_iter)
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

    /// The runs that have something due by `time`, soonest first.
    pub async fn due_by(&self, time: Time, limit: usize) -> Result<Vec<(RunId, Time)>> {
        // The first test is what lets SQLite use the partial index. With `<` it would take that for the range.
        sql("SELECT id, due_at FROM runs WHERE due_at <> 9223372036854775807 AND due_at <= ?", [time.into()])
            .and("ORDER BY due_at, id LIMIT ?", [limit.into()])
            .all(&self.readers, |row| Ok((row.parsed("id")?, row.time("due_at")?)))
            .await
    }

    pub async fn beat(&self, worker: WorkerId, now: Time, trouble: &str) -> Result<()> {
        sql(
            "INSERT INTO workers VALUES (?, ?, ?) \
            ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, trouble = excluded.trouble",
            [text(worker), now.into(), text(visible(trouble))],
        )
        .run(&self.writers)
        .await
        .map(drop)
    }

    /// Forgets `worker`, and any that were killed before they could say so.
    pub async fn retire(&self, worker: WorkerId, now: Time) -> Result<()> {
        let long_gone = now.millis() - Span::hours(1).millis();
        sql("DELETE FROM workers WHERE id = ? OR seen_at < ?", [text(worker), long_gone.into()])
            .run(&self.writers)
            .await
            .map(drop)
    }

    /// Every worker that has not said goodbye, and when it was last heard of.
    pub async fn workers(&self) -> Result<Vec<(String, Time)>> {
        sql("SELECT id, seen_at FROM workers", [])
            .all(&self.readers, |row| Ok((row.text("id")?, row.time("seen_at")?)))
            .await
    }

    pub async fn live_workers(&self, now: Time) -> Result<usize> {
        Ok(self.workers().await?.iter().filter(|(_, seen_at)| *seen_at > now - SILENT_AFTER).count())
    }

    pub async fn has_live_worker(&self, now: Time) -> Result<bool> {
        Ok(self.workers_say(now).await?.is_some())
    }

    /// What a live worker has found wrong with the record, which may be nothing. `None` if none is alive.
    pub async fn workers_say(&self, now: Time) -> Result<Option<String>> {
        let since = now.millis() - SILENT_AFTER.millis();
        let query = sql("SELECT trouble FROM workers WHERE seen_at > ? ORDER BY trouble DESC LIMIT 1", [since.into()]);
        query.first(&self.readers, |row| row.text("trouble")).await
    }

    pub async fn note_anchor(&self, anchor: &Anchor) -> Result<()> {
        sql(
            "INSERT INTO last_anchor VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
            [text(to_json(anchor))],
        )
        .run(&self.writers)
        .await
        .map(drop)
    }

    pub async fn noted_anchor(&self) -> Result<Option<Anchor>> {
        let body = sql("SELECT body FROM last_anchor", []).first(&self.readers, |row| row.text("body")).await?;
        Ok(body.and_then(|body| Anchor::read(&body).ok()))
    }
}
