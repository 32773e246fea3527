//! Which workers are alive, and what they report.

use crate::domain::value::error::Result;
use crate::domain::value::ids::WorkerId;
use crate::domain::value::text::visible;
use crate::domain::value::time::{Span, Time};
use crate::store::Database;
use crate::store::db::sql::{sql, text};

/// A worker that has not been heard of for this long counts as gone.
pub const SILENT_AFTER: Span = Span::seconds(7);

impl Database {
    pub(in crate::store) async fn note_beat(&self, worker: WorkerId, now: Time, trouble: &str) -> Result<()> {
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
            .map(|_| self.wake.announce())
    }

    pub async fn is_worker_live(&self, worker: WorkerId, now: Time) -> Result<bool> {
        let query =
            sql("SELECT id FROM workers WHERE id = ? AND seen_at > ?", [text(worker), (now - SILENT_AFTER).into()]);
        Ok(query.first(&self.readers, |_| Ok(())).await?.is_some())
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

    /// What a live worker has found wrong with the audit log, which may be nothing. `None` if none is alive.
    pub async fn workers_say(&self, now: Time) -> Result<Option<String>> {
        let since = now.millis() - SILENT_AFTER.millis();
        let query = sql("SELECT trouble FROM workers WHERE seen_at > ? ORDER BY trouble DESC LIMIT 1", [since.into()]);
        query.first(&self.readers, |row| row.text("trouble")).await
    }
}
