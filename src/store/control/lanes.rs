//! What other writes have done to a step's target, and how long writes take.

use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, RunId, StepId, Tenant};
use crate::domain::value::time::{Span, Time};
use crate::store::Database;
use crate::store::db::sql::{Row, sql, text};

const MOST_NEIGHBOURS: usize = 20;
const MOST_LATER: usize = 50;
const MOST_SAMPLES: usize = 200;
/// Conflicts further apart than this are not rounds of one quarrel.
const ROUNDS_WITHIN: Span = Span::hours(1);
/// Old samples must go, or an action that once was slow would never be tried again under a budget.
const SAMPLES_FOR: Span = Span::hours(1);
/// Step `o` of another run may have changed the target of step `s`.
const NEIGHBOURS: &str = "SELECT o.run, o.id FROM steps s JOIN steps o ON o.lane = s.lane AND o.run <> s.run \
    WHERE s.id = ? AND s.lane <> '' AND o.state IN ('succeeded', 'compensation_failed', 'sending', 'accepted', 'in_doubt')";

fn named(row: &Row) -> Result<(RunId, StepId)> {
    Ok((row.parsed("run")?, row.parsed("id")?))
}

impl Database {
    /// The latest writes and undos of other runs on the target of `step`.
    pub async fn neighbours(&self, step: StepId) -> Result<Vec<(RunId, StepId)>> {
        let query = sql(NEIGHBOURS, [text(step)]).and("ORDER BY o.sent_at DESC LIMIT ?", [MOST_NEIGHBOURS.into()]);
        query.all(&self.readers, named).await
    }

    /// Those that were sent no earlier than `step`, and are being undone.
    pub async fn being_undone_after(&self, step: StepId) -> Result<Vec<(RunId, StepId)>> {
        sql(NEIGHBOURS, [text(step)])
            .and(
                "AND o.sent_at >= s.sent_at AND EXISTS (SELECT 1 FROM writes WHERE id = o.id AND being_undone = 1)",
                [],
            )
            .and("ORDER BY o.sent_at LIMIT ?", [MOST_NEIGHBOURS.into()])
            .all(&self.readers, named)
            .await
    }

    /// Those whose instruction is newer. Unless the step `is_dated` by its agent, that takes a later turn.
    pub async fn newer_than(&self, step: StepId, is_dated: bool) -> Result<Vec<(RunId, StepId)>> {
        let newer = if is_dated {
            "o.instructed_at > s.instructed_at"
        } else {
            "o.turn > s.turn AND o.instructed_at >= s.instructed_at"
        };
        let query = sql(NEIGHBOURS, [text(step)]).and(&format!("AND o.role = 'write' AND {newer}"), []);
        query.and("ORDER BY o.turn DESC LIMIT ?", [MOST_NEIGHBOURS.into()]).all(&self.readers, named).await
    }

    /// How many of the agent's writes to a target have gone back to it, since one last went through.
    pub async fn conflicts_in_a_row(&self, lane: Digest, agent: &Name, now: Time) -> Result<usize> {
        sql("SELECT s.conflict_at FROM steps s JOIN runs r ON r.id = s.run WHERE s.lane = ?", [text(lane)])
            .and(
                "AND r.agent = ? AND (s.conflict_at > ? OR s.state = 'succeeded')",
                [text(agent), (now - ROUNDS_WITHIN).into()],
            )
            .and("ORDER BY s.turn DESC LIMIT ?", [MOST_SAMPLES.into()])
            .all(&self.readers, |row| row.int("conflict_at"))
            .await
            .map(|newest_first| newest_first.iter().take_while(|at| **at > 0).count())
    }

    /// The p99 of the action's recent calls. The slowest never counts, or one mishap would stop every run.
    pub async fn usually_within(&self, tenant: &Tenant, action: &str, now: Time) -> Result<Span> {
        let values = [text(action), (now - SAMPLES_FOR).into(), text(tenant), MOST_SAMPLES.into()];
        let query = "SELECT took FROM steps WHERE took > 0 AND action = ? AND sent_at > ? AND tenant = ? \
            ORDER BY sent_at DESC LIMIT ?";
        let mut took = sql(query, values).all(&self.readers, |row| row.int("took")).await?;
        took.sort_unstable_by_key(|took| std::cmp::Reverse(*took));
        Ok(Span::from_millis(took.get((took.len() / 100).max(1)).copied().unwrap_or(0)))
    }

    pub async fn run_of_step(&self, step: StepId) -> Result<Option<RunId>> {
        sql("SELECT run FROM steps WHERE id = ?", [text(step)]).first(&self.readers, |row| row.parsed("run")).await
    }

    /// Whether a write to `system` has left, and has had no reply yet.
    pub async fn is_sending_to(&self, system: &str) -> Result<bool> {
        let query =
            sql("SELECT id FROM steps WHERE holds > 0 AND state = 'sending' AND system = ? LIMIT 1", [text(system)]);
        Ok(query.first(&self.readers, |_| Ok(())).await?.is_some())
    }

    /// When the newest run that has `term` last changed.
    pub async fn last_with_term(&self, term: &str) -> Result<Option<Time>> {
        sql("SELECT r.updated_at FROM terms t JOIN runs r ON r.id = t.run WHERE t.term = ?", [text(term)])
            .and("ORDER BY t.created_at DESC LIMIT 1", [])
            .first(&self.readers, |row| row.time("updated_at"))
            .await
    }

    /// The runs that have `term` and have not ended.
    pub async fn open_runs_by_term(&self, term: &str) -> Result<Vec<RunId>> {
        sql("SELECT t.run FROM terms t CROSS JOIN runs r WHERE r.id = t.run AND t.term = ?", [text(term)])
            .and("AND r.state IN ('awaiting_confirmation', 'running', 'needs_human')", [])
            .all(&self.readers, |row| row.parsed("run"))
            .await
    }

    /// The newest runs that have `term`.
    pub async fn runs_by_term(&self, term: &str) -> Result<Vec<RunId>> {
        sql(
            "SELECT run FROM terms WHERE term = ? ORDER BY created_at DESC LIMIT ?",
            [text(term), MOST_NEIGHBOURS.into()],
        )
        .all(&self.readers, |row| row.parsed("run"))
        .await
    }

    /// A write of a later run that has changed the target of `step`, or is about to. The `ignored` steps do not count.
    pub async fn overtaker(&self, step: StepId, ignored: &[StepId]) -> Result<Option<(RunId, StepId)>> {
        let query = "SELECT o.run, o.id FROM steps s JOIN steps o ON o.lane = s.lane AND o.turn > s.turn \
            WHERE s.id = ? AND s.lane <> '' AND o.state NOT IN ('failed', 'rejected', 'expired', 'cancelled', 'compensated') \
            AND o.role = 'write' AND o.id NOT IN";
        let query = sql(query, [text(step)]).list(ignored.iter().chain([&step]).map(text)).and("LIMIT 1", []);
        query.first(&self.readers, named).await
    }

    /// The steps sent since `step` that have its target or its read, or else the fingerprint of its `undo`.
    pub async fn sent_after(&self, step: StepId, undo: Option<Digest>) -> Result<Vec<(RunId, StepId)>> {
        let links =
            ["o.lane = s.lane AND o.lane <> ''", "o.reads = s.reads AND o.reads <> ''"].map(|link| (link, None));
        let mut all = Vec::new();
        for (link, value) in links.into_iter().chain(undo.map(|undo| ("o.fingerprint = ?", Some(text(undo))))) {
            let query = sql(&format!("SELECT o.run, o.id FROM steps s JOIN steps o ON {link}"), value)
                .and("WHERE s.id = ? AND o.id <> s.id AND o.tenant = s.tenant AND o.sent_at >= s.sent_at", [text(step)])
                .and("AND o.state NOT IN ('failed', 'expired', 'cancelled', 'rejected')", [])
                .and("ORDER BY o.sent_at LIMIT ?", [MOST_LATER.into()]);
            all.extend(query.all(&self.readers, named).await?);
        }
        Ok(all)
    }
}
