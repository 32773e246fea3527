//! Which run each `Idempotency-Key` is bound to.
//!
//! The table has them all. The sealed index has those that an event names, which leaves out the keys of the first
//! release and those of runs that a restore took away.

use super::index::{Index, Key};
use crate::domain::log::event::RequestKey;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, Tenant};
use crate::store::Database;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{CHUNK, Columns, Db, Row, sql, text};
use crate::store::log::row_buffer::{IfTaken, Pending};

/// A key's run, and the body that it first came with.
type Binding = (RunId, Digest);

pub async fn bound(index: &mut Index, db: &mut Transaction, key: RequestKey) -> Result<Option<Binding>> {
    match index.get(db, &Key::Request(key.key)).await? {
        Some(binding) => Ok(Some(binding)),
        None => in_table(db, key).await,
    }
}

pub(super) async fn seal(index: &mut Index, db: &mut Transaction, key: RequestKey, run: RunId) -> Result<()> {
    index.set(db, &Key::Request(key.key), &(run, key.body)).await
}

pub fn row(key: RequestKey, run: RunId) -> Columns {
    vec![("request_key", text(key.key)), ("body_digest", text(key.body)), ("run", text(run))]
}

async fn in_table(db: impl Db, key: RequestKey) -> Result<Option<Binding>> {
    sql("SELECT run, body_digest FROM request_keys WHERE request_key = ?", [text(key.key)])
        .first(db, |row| Ok((row.parsed("run")?, row.parsed("body_digest")?)))
        .await
}

impl Database {
    /// The run that a key is bound to, and the body that it first came with.
    pub async fn run_for_key(&self, tenant: &Tenant, key: RequestKey) -> Result<Option<Binding>> {
        let (mut index, mut db) = self.index_of(tenant).await?;
        bound(&mut index, &mut db, key).await
    }

    /// A page of all bound keys, in their order.
    pub async fn request_keys_after(&self, key: Option<Digest>) -> Result<Vec<(RequestKey, RunId)>> {
        let after = text(key.map(|key| key.to_string()).unwrap_or_default());
        let read = |row: &Row| {
            Ok((RequestKey { key: row.parsed("request_key")?, body: row.parsed("body_digest")? }, row.parsed("run")?))
        };
        sql("SELECT * FROM request_keys WHERE request_key > ? ORDER BY request_key LIMIT ?", [after, CHUNK.into()])
            .all(&self.readers, read)
            .await
    }

    /// For a restore. A key that is bound already stays as it is, and the runs need not be in this store.
    pub async fn bind_request_keys(&self, keys: &[(RequestKey, RunId)]) -> Result<()> {
        let mut pending = Pending::default();
        pending.add("request_keys", IfTaken::Skip, keys.iter().map(|(key, run)| row(*key, *run)));
        let mut db = self.writers.write().await?;
        pending.flush(&mut db).await?;
        db.commit().await
    }
}
