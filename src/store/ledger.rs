//! Finds earlier writes that a new one may repeat.

use std::collections::HashSet;

use sqlx::AnyConnection;

use super::Store;
use super::sql::{CHUNK, sql, text};
use crate::domain::digest::Digest;
use crate::domain::error::Result;
use crate::domain::ids::{Name, RunId};
use crate::domain::time::Time;

/// An `Idempotency-Key` and the body that came with it, as keyed hashes.
#[derive(Clone, Copy)]
pub struct RequestKey {
    pub key: Digest,
    pub body: Digest,
}

impl RequestKey {
    pub(super) async fn bound(&self, db: &mut AnyConnection) -> Result<Option<(RunId, Digest)>> {
        sql("SELECT run, body_digest FROM request_keys WHERE request_key = ?", [text(self.key)])
            .first(db, |row| Ok((row.parsed("run")?, row.parsed("body_digest")?)))
            .await
    }

    pub(super) async fn bind(&self, db: &mut AnyConnection, run: RunId) -> Result<()> {
        sql("INSERT INTO request_keys VALUES (?, ?, ?)", [text(self.key), text(self.body), text(run)])
            .run(db)
            .await
            .map(drop)
    }
}

pub(super) async fn runs_with(db: &mut AnyConnection, fingerprints: &[Digest], now: Time) -> Result<HashSet<RunId>> {
    let mut runs = HashSet::new();
    for chunk in fingerprints.chunks(CHUNK) {
        let query = sql("SELECT run FROM steps WHERE counts_until > ? AND fingerprint IN", [now.into()])
            .list(chunk.iter().map(text))
            .and("UNION SELECT run FROM steps WHERE counts_until > ? AND first_fingerprint <> ''", [now.into()])
            .and("AND first_fingerprint IN", [])
            .list(chunk.iter().map(text));
        runs.extend(query.all(&mut *db, |row| row.parsed::<RunId>("run")).await?);
    }
    Ok(runs)
}

impl Store {
    /// The run that a key is bound to, and the body that it first came with.
    pub async fn run_for_key(&self, key: RequestKey) -> Result<Option<(RunId, Digest)>> {
        key.bound(&mut *self.readers.acquire().await?).await
    }

    /// The runs with a step that still counts against one of `fingerprints`.
    pub async fn runs_with(&self, fingerprints: &[Digest], now: Time) -> Result<HashSet<RunId>> {
        runs_with(&mut *self.readers.acquire().await?, fingerprints, now).await
    }

    /// The agent's newest run with a step that was submitted with `fingerprint`, however that ended.
    pub async fn newest_with(&self, fingerprint: Digest, agent: &Name) -> Result<Option<RunId>> {
        let steps = "SELECT run FROM steps WHERE fingerprint = ? \
            UNION SELECT run FROM steps WHERE first_fingerprint <> '' AND first_fingerprint = ?";
        sql(&format!("SELECT id FROM runs WHERE id IN ({steps})"), [text(fingerprint), text(fingerprint)])
            .and("AND agent = ? ORDER BY turn DESC LIMIT 1", [text(agent)])
            .first(&self.readers, |row| row.parsed("id"))
            .await
    }
}
