//! Whether this process can commit. It goes by how its writes have fared, so that a health check seldom has to write.

use crate::domain::log::chain::Chain;
use crate::domain::value::digest::Digest;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::database::Database;
use super::db::sql::{sql, text};
use super::log::head::Head;
use crate::domain::value::error::{Kind, Result};

const STUCK_AFTER: Duration = Duration::from_secs(10);
const CHECK_WITHIN: Duration = Duration::from_secs(3);
/// More than an ordinary commit takes. A heartbeat can still fit on a disk that has no room for a run.
const TEST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct RecentWrites {
    /// When each began, with a number that tells them apart.
    under_way: Mutex<BTreeSet<(Instant, u64)>>,
    count: AtomicU64,
    /// Whether one has failed since the last test write that worked.
    has_failed: AtomicBool,
}

/// Takes a write off the list, also if nobody waits for its end.
struct UnderWay<'a>(&'a RecentWrites, (Instant, u64));

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.under_way().remove(&self.1);
    }
}

impl RecentWrites {
    fn under_way(&self) -> MutexGuard<'_, BTreeSet<(Instant, u64)>> {
        self.under_way.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn watch<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        let entry = UnderWay(self, (Instant::now(), self.count.fetch_add(1, Ordering::Relaxed)));
        self.under_way().insert(entry.1);
        let done = write.await;
        if done.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
            self.has_failed.store(true, Ordering::Relaxed);
        }
        done
    }

    pub async fn require_working(&self, database: &Database) -> Result<()> {
        let stuck = |what: &str| Kind::Unavailable.because(what).hint("Run `indoubt doctor`.");
        if self.under_way().first().is_some_and(|(began, _)| began.elapsed() > STUCK_AFTER) {
            return Err(stuck("a commit is stuck"));
        }
        let check = async {
            database.stamp().await?;
            if self.has_failed.load(Ordering::Relaxed) {
                database.test_write().await?;
                self.has_failed.store(false, Ordering::Relaxed);
            }
            Ok(())
        };
        tokio::time::timeout(CHECK_WITHIN, check).await.map_err(|_| stuck("the store does not answer"))?
    }
}

impl Database {
    /// Commits a transaction that reaches the disk, and changes nothing.
    pub async fn test_write(&self) -> Result<()> {
        let mut db = self.writers.write().await?;
        // It fails if a newer version has upgraded the store, as every commit then does.
        Head::read(&mut db, &Chain::Installation).await?;
        // PostgreSQL would compress a text that repeats itself.
        let filling = String::from_iter((0..TEST_BYTES / 64).map(|n| Digest::of_value(&n).to_string()));
        sql("INSERT INTO workers VALUES ('test', 0, ?)", [text(filling)]).run(&mut db).await?;
        sql("DELETE FROM workers WHERE id = 'test'", []).run(&mut db).await?;
        db.commit().await
    }
}
