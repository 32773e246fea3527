//! The condition of systems, and the steps that wait for one.

use super::leases::Among;
use crate::domain::types::breaker::Condition;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId, Tenant};
use crate::domain::value::text::visible;
use crate::domain::value::time::{Span, Time};
use crate::store::Database;
use crate::store::db::sql::{Row, Sql, among, sql, text};

/// A failure this long after the last begins a new count.
const FORGOTTEN_AFTER: Span = Span::minutes(30);
const BARRED: &str = "FROM steps WHERE barrier <> ''";

fn read(row: &Row) -> Result<Condition> {
    Ok(Condition {
        failures: row.count("failures")?,
        failing_since: row.time("failing_since")?,
        why: row.text("why")?,
        is_down: row.int("down")? != 0,
        closed_until: row.time("closed_until")?,
        throttled_since: Some(row.time("throttled_since")?).filter(|since| *since > Time::default()),
        turn_at: row.time("turn_at")?,
        gap: Span::from_millis(row.int("gap")?),
    })
}

/// A test that the system's [`Condition`] lets any write go at once, and that a success would change nothing in it.
pub(super) fn is_untroubled(id: &str, now: Time) -> Sql {
    let trouble = "failures + down + throttled_since > 0 OR closed_until > ? OR turn_at > ?";
    sql(
        &format!("NOT EXISTS (SELECT 1 FROM barriers WHERE id = ? AND ({trouble}))"),
        [text(id), now.into(), now.into()],
    )
}

impl Database {
    pub async fn condition(&self, id: &str) -> Result<Condition> {
        Ok(sql("SELECT * FROM barriers WHERE id = ?", [text(id)]).first(&self.readers, read).await?.unwrap_or_default())
    }

    pub async fn count_failure(&self, id: &str, now: Time, why: &str) -> Result<Condition> {
        let is_first = "b.failures = 0 OR b.failed_at < ?";
        let stale = now - FORGOTTEN_AFTER;
        let why = text(visible(why));
        sql("INSERT INTO barriers AS b (id, failures, failing_since, failed_at, why) VALUES", [])
            .list([text(id), 1_u32.into(), now.into(), now.into(), why])
            .and("ON CONFLICT (id) DO UPDATE SET failed_at = excluded.failed_at, why = excluded.why,", [])
            .and(&format!("failures = CASE WHEN {is_first} THEN 1 ELSE b.failures + 1 END,"), [stale.into()])
            .and(
                &format!("failing_since = CASE WHEN {is_first} THEN excluded.failed_at ELSE b.failing_since END"),
                [stale.into()],
            )
            .and("RETURNING *", [])
            .first(&self.writers, read)
            .await
            .map(Option::unwrap_or_default)
    }

    pub async fn mark_down(&self, id: &str, next_try: Time) -> Result<()> {
        let update = "UPDATE barriers SET down = 1, closed_until = ? WHERE id = ? AND failures > 0";
        sql(update, [next_try.into(), text(id)]).run(&self.writers).await.map(drop)
    }

    pub async fn mark_up(&self, id: &str) -> Result<()> {
        let update =
            "UPDATE barriers SET closed_until = closed_until * (1 - down), down = 0, failures = 0 WHERE id = ?";
        sql(update, [text(id)]).run(&self.writers).await.map(|_| self.wake.announce())
    }

    /// Returns since when the system has been throttling us.
    pub async fn mark_throttled(&self, id: &str, now: Time) -> Result<Time> {
        sql("INSERT INTO barriers AS b (id, throttled_since) VALUES (?, ?)", [text(id), now.into()])
            .and("ON CONFLICT (id) DO UPDATE SET throttled_since =", [])
            .and("CASE b.throttled_since WHEN 0 THEN excluded.throttled_since ELSE b.throttled_since END", [])
            .and("RETURNING throttled_since", [])
            .first(&self.writers, |row| row.time("throttled_since"))
            .await
            .map(|since| since.unwrap_or(now))
    }

    /// Closes the barrier behind one write, unless another has come first. Returns whether it did.
    pub async fn take_trial(&self, id: &str, was_closed_until: Time, until: Time) -> Result<bool> {
        let update = "UPDATE barriers SET closed_until = ? WHERE id = ? AND closed_until = ?";
        Ok(sql(update, [until.into(), text(id), was_closed_until.into()]).run(&self.writers).await? == 1)
    }

    /// Does nothing if a later reply has closed the barrier beyond `trial_until`.
    pub async fn end_throttle(&self, id: &str, trial_until: Time) -> Result<()> {
        let update = "UPDATE barriers SET throttled_since = 0, closed_until = closed_until * down WHERE id = ? AND closed_until <= ?";
        sql(update, [text(id), trial_until.into()]).run(&self.writers).await.map(|_| self.wake.announce())
    }

    pub async fn close_until(&self, id: &str, until: Time) -> Result<()> {
        sql("INSERT INTO barriers AS b (id, closed_until) VALUES (?, ?)", [text(id), until.into()])
            .and("ON CONFLICT (id) DO UPDATE SET closed_until = excluded.closed_until", [])
            .and("WHERE b.closed_until < excluded.closed_until", [])
            .run(&self.writers)
            .await
            .map(drop)
    }

    /// Takes the next turn of a rate limit, unless that lies further than `ahead`.
    pub async fn take_turn(&self, id: &str, now: Time, gap: Span, ahead: Span) -> Result<Option<Time>> {
        let turn_at = "CASE WHEN b.turn_at + excluded.gap > excluded.turn_at \
            THEN b.turn_at + excluded.gap ELSE excluded.turn_at END";
        sql("INSERT INTO barriers AS b (id, turn_at, gap) VALUES", [])
            .list([text(id), (now + gap).into(), gap.millis().into()])
            .and(&format!("ON CONFLICT (id) DO UPDATE SET gap = excluded.gap, turn_at = {turn_at}"), [])
            .and("WHERE b.turn_at <= ? RETURNING turn_at", [(now + ahead).into()])
            .first(&self.writers, |row| Ok(row.time("turn_at")? - gap))
            .await
    }

    /// Those that a step waits at. It skips through the index, since thousands may wait at each.
    pub async fn open_breakers(&self) -> Result<Vec<String>> {
        let mut all = Vec::<String>::new();
        loop {
            let after = text(all.last().map_or("", String::as_str));
            let next = sql(&format!("SELECT barrier {BARRED} AND barrier > ? ORDER BY barrier LIMIT 1"), [after]);
            match next.first(&self.readers, |row| row.text("barrier")).await? {
                Some(barrier) => all.push(barrier),
                None => return Ok(all),
            }
        }
    }

    /// The one that has been left alone longest comes first, so that one bad write cannot keep the others out.
    pub async fn waiting_at(&self, barrier: &str, runs: Among<'_>, limit: usize) -> Result<Vec<(RunId, StepId)>> {
        let query = sql(&format!("SELECT run, id {BARRED} AND barrier = ?"), [text(barrier)]);
        query
            .and("AND", [])
            .then(runs.test("steps.run"))
            .and("ORDER BY changed LIMIT ?", [limit.into()])
            .all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?)))
            .await
    }

    pub async fn count_barred(&self, tenants: &[Tenant]) -> Result<Vec<(String, usize)>> {
        among(sql(&format!("SELECT barrier, COUNT(*) AS total {BARRED}"), []), "tenant", tenants)
            .and("GROUP BY barrier", [])
            .all(&self.readers, |row| Ok((row.text("barrier")?, row.count("total")?)))
            .await
    }

    /// The systems that are down or closed, and were still being tried at `since`.
    pub async fn closed_since(&self, since: Time) -> Result<Vec<(String, Condition)>> {
        sql("SELECT * FROM barriers WHERE closed_until > ? ORDER BY id", [since.into()])
            .all(&self.readers, |row| Ok((row.text("id")?, read(row)?)))
            .await
    }
}
