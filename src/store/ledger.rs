//! Finds earlier writes that a new one may repeat.

use std::collections::HashSet;

use super::Store;
use super::pool::{Db, Transaction};
use super::sql::{CHUNK, Sql, sql, text};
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
    pub(super) async fn bound(&self, db: impl Db) -> Result<Option<(RunId, Digest)>> {
        sql("SELECT run, body_digest FROM request_keys WHERE request_key = ?", [text(self.key)])
            .first(db, |row| Ok((row.parsed("run")?, row.parsed("body_digest")?)))
            .await
    }

    pub(super) async fn bind(&self, db: &mut Transaction, run: RunId) -> Result<()> {
        sql("INSERT INTO request_keys VALUES (?, ?, ?)", [text(self.key), text(self.body), text(run)])
            .run(db)
            .await
            .map(drop)
    }
}

/// The queries for the runs with a step that still counts against one of `fingerprints`.
pub(super) fn runs_with(fingerprints: &[Digest], now: Time) -> Vec<Sql> {
    let query = |chunk: &[Digest]| {
        sql("SELECT run FROM steps WHERE counts_until > ? AND fingerprint IN", [now.into()])
            .list(chunk.iter().map(text))
            .and("UNION SELECT run FROM steps WHERE counts_until > ? AND first_fingerprint <> ''", [now.into()])
            .and("AND first_fingerprint IN", [])
            .list(chunk.iter().map(text))
    };
    fingerprints.chunks(CHUNK).map(query).collect()
}

impl Store {
    /// The run that a key is bound to, and the body that it first came with.
    pub async fn run_for_key(&self, key: RequestKey) -> Result<Option<(RunId, Digest)>> {
        key.bound(&self.readers).await
    }

    pub async fn runs_with(&self, fingerprints: &[Digest], now: Time) -> Result<HashSet<RunId>> {
        let mut runs = HashSet::new();
        for query in runs_with(fingerprints, now) {
            runs.extend(query.all(&self.readers, |row| row.parsed::<RunId>("run")).await?);
        }
        Ok(runs)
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
