//! Reads events and payloads, and rebuilds runs and the roster from them.

use super::Store;
use super::sql::{CHUNK, Row, Value, sql, text};
use crate::domain::chain::{Chain, PublicKey, Purpose, Signature, link};
use crate::domain::digest::{Commitment, Digest, Payload, Payloads};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::Event;
use crate::domain::ids::RunId;
use crate::domain::roster::Roster;
use crate::domain::run::Run;

/// Where payloads lie that belong to no run.
pub const INSTALLATION_SCOPE: &str = "installation";
const PAGE: usize = 2_000;

/// An event's row, unchecked. A digest that is not hex reads as `None`.
pub struct Stored {
    pub chain: String,
    pub seq: i64,
    pub run: String,
    pub n: i64,
    pub step: String,
    pub recorded_at: i64,
    pub body: String,
    pub previous: Option<Digest>,
    pub hash: Option<Digest>,
    pub key_id: i64,
    pub mac: Option<Digest>,
    pub signature: Signature,
}

impl Stored {
    fn read(row: &Row) -> Result<Stored> {
        Ok(Stored {
            chain: row.text("chain")?,
            seq: row.int("seq")?,
            run: row.text("run")?,
            n: row.int("n")?,
            step: row.text("step")?,
            recorded_at: row.int("recorded_at")?,
            body: row.text("body")?,
            previous: row.parsed("previous").ok(),
            hash: row.parsed("hash").ok(),
            key_id: row.int("key_id")?,
            mac: row.parsed("mac").ok(),
            signature: Signature(row.text("signature")?),
        })
    }

    /// Its hash, if that is the hash of its body.
    pub fn true_hash(&self) -> Option<Digest> {
        self.hash.filter(|hash| self.previous.is_some_and(|previous| *hash == link(previous, self.body.as_bytes())))
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.true_hash().is_some_and(|hash| key.verifies(Purpose::Roster, hash.bytes(), &self.signature))
    }

    fn broken(&self) -> Error {
        Kind::Damaged
            .because(format!("event {} of the chain `{}` does not verify", self.seq, self.chain))
            .hint("Nothing that rests on it is sent. Run `indoubt audit verify`.")
    }
}

impl Store {
    /// Whether an event's HMAC is that of `hash`. `None` without the keys to check it.
    pub fn is_authentic(&self, event: &Stored, hash: Digest) -> Option<bool> {
        let sealer = self.sealer.as_ref()?;
        Some(event.mac.is_some_and(|mac| sealer.is_sealed(hash, event.key_id, mac)))
    }

    /// A run's events after number `n`, each authenticated as far as this machine's keys allow.
    pub async fn run_events(&self, run: RunId, n: u32) -> Result<Vec<Event>> {
        self.events_where(run, "n > ?", [n.into()]).await
    }

    /// Those that concern no one step, and how many events the run has in all. A large batch has few of them.
    pub async fn outline_events(&self, run: RunId, n: u32) -> Result<(Vec<Event>, u32)> {
        let length =
            sql("SELECT events FROM runs WHERE id = ?", [text(run)]).first(&self.readers, |row| row.int("events"));
        let length = length.await?.and_then(|length| u32::try_from(length).ok()).unwrap_or(n);
        Ok((self.events_where(run, "n > ? AND n <= ? AND step = ''", [n.into(), length.into()]).await?, length))
    }

    pub async fn event(&self, run: RunId, n: u32) -> Result<Option<Event>> {
        Ok(self.events_where(run, "n = ?", [n.into()]).await?.pop())
    }

    async fn events_where<const N: usize>(&self, run: RunId, test: &str, args: [Value; N]) -> Result<Vec<Event>> {
        // `n > 0` is what lets SQLite use the partial index.
        let query =
            sql("SELECT * FROM events WHERE run = ? AND n > 0 AND", [text(run)]).and(test, args).and("ORDER BY n", []);
        let read = |row: &Row| {
            let stored = Stored::read(row)?;
            match stored.true_hash().is_some_and(|hash| self.is_authentic(&stored, hash) != Some(false)) {
                true => Event::read(stored.body.as_bytes()),
                false => Err(stored.broken()),
            }
        };
        query.all(&self.readers, read).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        Run::from_events(id, &self.run_events(id, 0).await?)
    }

    /// Folds in the events that `run` has had since it was read.
    pub async fn catch_up(&self, run: &mut Run) -> Result<()> {
        self.run_events(run.id, run.events).await?.iter().try_for_each(|event| run.apply(&event.entry))
    }

    /// The next page of a chain, after `seq`. Empty at its end.
    pub async fn chain_page(&self, chain: &str, seq: i64) -> Result<Vec<Stored>> {
        sql(
            "SELECT * FROM events WHERE chain = ? AND seq > ? ORDER BY seq LIMIT ?",
            [text(chain), seq.into(), PAGE.into()],
        )
        .all(&self.readers, Stored::read)
        .await
    }

    /// Every chain with the length and hash that its head row gives, or `None` if it has no such row.
    pub async fn heads(&self) -> Result<Vec<(String, Option<(i64, String)>)>> {
        let both = "SELECT chain, seq, hash FROM chains UNION ALL \
            SELECT DISTINCT chain, CAST(-1 AS BIGINT), '' FROM events WHERE chain NOT IN (SELECT chain FROM chains) \
            ORDER BY chain";
        let read =
            |row: &Row| Ok((row.text("chain")?, Some((row.int("seq")?, row.text("hash")?)).filter(|head| head.0 >= 0)));
        sql(both, []).all(&self.readers, read).await
    }

    /// The roster with what its chain has gained since, or `None` if it has gained nothing.
    /// Without a `pinned` key, the one that the chain begins with is believed.
    pub async fn newer_roster(&self, known: &Roster, pinned: Option<PublicKey>) -> Result<Option<Roster>> {
        let mut newer: Option<Roster> = None;
        loop {
            let version = newer.as_ref().unwrap_or(known).version;
            let page = self.chain_page(&Chain::Installation.to_string(), version).await?;
            let Some(last) = page.last() else { return Ok(newer) };
            let roster = newer.get_or_insert_with(|| known.clone());
            for stored in &page {
                let hash = stored.true_hash().filter(|_| stored.previous == Some(roster.head));
                roster.apply(&Event::read(stored.body.as_bytes())?, hash.ok_or_else(|| stored.broken())?);
            }
            if pinned.is_some_and(|pinned| roster.installation != Some(pinned)) {
                return Err(Kind::Forbidden
                    .because(format!("{} belongs to another installation than this home's keys", self.location))
                    .hint("Check --home and --store."));
            }
            // The links make one signature vouch for all that comes before it.
            if !roster.installation.is_some_and(|key| last.is_signed_by(&key)) {
                return Err(last.broken());
            }
            if page.len() < PAGE {
                return Ok(newer);
            }
        }
    }

    /// Adds those of `wanted` that the store has to `payloads`. One that was altered counts as missing.
    pub async fn load(&self, scope: impl ToString, wanted: Vec<Commitment>, payloads: &mut Payloads) -> Result<()> {
        let scope = scope.to_string();
        let missing: Vec<Commitment> = wanted.into_iter().filter(|name| !payloads.contains(*name)).collect();
        for chunk in missing.chunks(CHUNK) {
            let query = sql("SELECT salt, body FROM payloads WHERE scope = ? AND commitment IN", [text(&scope)])
                .list(chunk.iter().map(|name| text(name.0)));
            let read = |row: &Row| Ok(Payload { salt: row.parsed("salt")?, json: row.text("body")? });
            for payload in query.all(&self.readers, read).await? {
                payloads.insert(payload);
            }
        }
        Ok(())
    }

    /// The next page of payloads after the one named `after`, by scope and commitment as stored.
    pub async fn payload_page(&self, after: &(String, String)) -> Result<Vec<((String, String), Option<Commitment>)>> {
        let query = sql("SELECT * FROM payloads WHERE (scope, commitment) > (?, ?)", [text(&after.0), text(&after.1)])
            .and("ORDER BY scope, commitment LIMIT 100", []);
        let read = |row: &Row| {
            let json = row.text("body")?;
            let actual = row.parsed("salt").ok().map(|salt| Payload { salt, json }.commitment());
            Ok(((row.text("scope")?, row.text("commitment")?), actual))
        };
        query.all(&self.readers, read).await
    }
}
