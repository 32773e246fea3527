//! Reads events, and rebuilds runs and the directory from them.

use crate::domain::log::chain::{Chain, PublicKey, Purpose, Sealer, Signature, link};
use crate::domain::log::event::{Entry, Event, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payload;
use crate::domain::value::time::Time;
use crate::store::Database;
use crate::store::db::sql::{Db, Row, Sql, sql, text};

const PAGE: usize = 500;
const MOST_TOLD_EVENTS: usize = 50;
/// Begins a query for the events of runs, each with the payload of its free text.
pub const WITH_TEXTS: &str = "SELECT e.*, COALESCE(p.salt, '') AS texts_salt, COALESCE(p.body, '') AS texts_body \
    FROM events e LEFT JOIN payloads p ON p.scope = e.run AND p.commitment = e.texts";

/// What a chain's row says of its last event.
pub struct HeadRow {
    pub seq: i64,
    pub hash: String,
    pub key_id: i64,
}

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
    /// The commitment of its free text, or empty.
    pub texts: String,
    /// The payload with that commitment, if the event was read by [`WITH_TEXTS`] and the store has it.
    texts_payload: Option<Payload>,
}

impl Stored {
    pub(super) fn read(row: &Row) -> Result<Stored> {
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
            // A store of the first release lacks the column until it is upgraded.
            texts: row.text("texts").unwrap_or_default(),
            texts_payload: None,
        })
    }

    pub(in crate::store) fn read_with_texts(row: &Row) -> Result<Stored> {
        let payload = |salt| Ok::<_, Error>(Payload { salt, json: row.text("texts_body")? });
        let texts_payload = row.str("texts_salt")?.parse().ok().map(payload).transpose()?;
        Ok(Stored { texts_payload, ..Stored::read(row)? })
    }

    /// The event with its free text, unchecked.
    pub fn event(&self) -> Result<Event> {
        Ok(Event::read(self.body.as_bytes())?.with_texts(self.texts_payload.as_ref()))
    }

    /// Its hash, if that is the hash of its body.
    pub fn true_hash(&self) -> Option<Digest> {
        self.hash.filter(|hash| self.previous.is_some_and(|previous| *hash == link(previous, self.body.as_bytes())))
    }

    /// Whether its body is the one that was hashed, and that hash was sealed with the installation's key.
    pub(super) fn is_sealed_by(&self, sealer: &dyn Sealer, chain: &Chain) -> bool {
        let sealed = self.true_hash().zip(self.mac);
        sealed.is_some_and(|(hash, mac)| sealer.is_sealed(chain, self.seq, hash, self.key_id, mac))
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.true_hash().is_some_and(|hash| key.verifies(Purpose::Directory, hash.bytes(), &self.signature))
    }

    pub fn broken(&self) -> Error {
        Kind::Damaged
            .because(format!("event {} of the chain `{}` does not verify", self.seq, self.chain))
            .hint("Nothing that rests on it is sent. Run `indoubt audit verify`.")
    }
}

fn events_missing(run: RunId) -> Error {
    Kind::Damaged
        .because(format!("events of run {run} have been deleted"))
        .hint("Nothing that rests on them is sent. Run `indoubt audit verify`.")
}

pub(super) async fn event_at(db: impl Db, chain: &Chain, seq: i64) -> Result<Option<Stored>> {
    sql("SELECT * FROM events WHERE chain = ? AND seq = ?", [text(chain), seq.into()]).first(db, Stored::read).await
}

pub(super) async fn has_event(db: impl Db, chain: &Chain, seq: i64, hash: Digest) -> Result<bool> {
    Ok(event_at(db, chain, seq).await?.is_some_and(|event| event.hash == Some(hash)))
}

/// Whether the installation's chain ends with this event. With the hash alone, one made-up row at a far place would hide
/// every later change.
pub(super) async fn directory_is(db: impl Db, seq: i64, hash: Digest) -> Result<bool> {
    let last =
        sql("SELECT seq, hash FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1", [text(Chain::Installation)]);
    let is_it = |row: &Row| Ok(row.int("seq") == Ok(seq) && row.parsed("hash") == Ok(hash));
    Ok(last.first(db, is_it).await? == Some(true))
}

/// For PostgreSQL: the same as a test. Its text is the same for any number of `heads`.
pub(super) fn directory_is_each_of(heads: impl Iterator<Item = (i64, Digest)>) -> Sql {
    let heads = Vec::from_iter(heads.map(|(seq, hash)| format!("{seq}:{hash}"))).join(" ");
    let last = "SELECT CAST(seq AS TEXT) || ':' || hash FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1";
    sql(&format!("({last}) = ALL (string_to_array(?, ' '))"), [text(Chain::Installation), text(heads)])
}

pub async fn chain_page(db: impl Db, chain: &str, seq: i64) -> Result<Vec<Stored>> {
    sql("SELECT * FROM events WHERE chain = ? AND seq > ? ORDER BY seq LIMIT ?", [text(chain), seq.into(), PAGE.into()])
        .all(db, Stored::read)
        .await
}

pub async fn run_events(store: &Database, db: impl Db, run: RunId, n: u32) -> Result<Vec<Event>> {
    events_where(store, db, run, sql("n > ?", [n.into()])).await
}

async fn events_where(store: &Database, db: impl Db, run: RunId, test: Sql) -> Result<Vec<Event>> {
    // `n > 0` is what lets SQLite use the partial index.
    let query = sql(WITH_TEXTS, []).and("WHERE run = ? AND n > 0 AND", [text(run)]).and(&test.text, test.args);
    let read = |row: &Row| {
        let stored = Stored::read_with_texts(row)?;
        if store.is_sound(&stored) { stored.event() } else { Err(stored.broken()) }
    };
    query.and("ORDER BY n", []).all(db, read).await
}

impl Database {
    /// Whether an event's HMAC is that of `hash`. `None` without the keys to check it.
    pub fn is_authentic(&self, event: &Stored, hash: Digest) -> Option<bool> {
        let sealer = self.sealer.as_ref()?;
        let sealed = |(mac, chain)| sealer.is_sealed(&chain, event.seq, hash, event.key_id, mac);
        Some(event.mac.zip(event.chain.parse().ok()).is_some_and(sealed))
    }

    /// Whether an event is as it was written, as far as this machine's keys can tell.
    pub fn is_sound(&self, event: &Stored) -> bool {
        event.true_hash().is_some_and(|hash| self.is_authentic(event, hash) != Some(false))
    }

    /// The event as its body has it, without its free text. Fails unless it is sound.
    pub fn sound_event(&self, stored: &Stored) -> Result<Event> {
        if self.is_sound(stored) { Event::read(stored.body.as_bytes()) } else { Err(stored.broken()) }
    }

    /// Every row that names `run`, unchecked, in the order of its chain.
    pub async fn record_of(&self, run: RunId) -> Result<Vec<Stored>> {
        let both = format!("{WITH_TEXTS} WHERE run = ? AND n > 0 UNION ALL {WITH_TEXTS} WHERE run = ? AND n = 0");
        sql(&both, [text(run), text(run)]).and("ORDER BY seq", []).all(&self.readers, Stored::read_with_texts).await
    }

    /// The latest of what agents have been told of a run, newest first, each event authenticated.
    pub async fn told_events(&self, run: RunId) -> Result<Vec<Entry>> {
        let query = format!("{WITH_TEXTS} WHERE run = ? AND n = 0 ORDER BY seq DESC LIMIT ?");
        let mut entries = Vec::new();
        for stored in
            sql(&query, [text(run), MOST_TOLD_EVENTS.into()]).all(&self.readers, Stored::read_with_texts).await?
        {
            if !self.is_sound(&stored) {
                return Err(stored.broken());
            }
            let entry = stored.event()?.entry;
            // The seal covers the body, and not the column by which it was found.
            if entry.run != Some(run) {
                return Err(stored.broken());
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    /// A number that moves when the audit log of `run` does.
    pub async fn stamp_of(&self, run: RunId) -> Result<i64> {
        let both = "SELECT COALESCE((SELECT MAX(n) FROM events WHERE run = ? AND n > 0), 0) \
            + (SELECT COUNT(*) FROM events WHERE run = ? AND n = 0) AS total";
        Ok(sql(both, [text(run), text(run)]).first(&self.readers, |row| row.int("total")).await?.unwrap_or_default())
    }

    pub async fn event_at(&self, chain: &Chain, seq: i64) -> Result<Option<Stored>> {
        event_at(&self.readers, chain, seq).await
    }

    /// Whether the chain has an event with this hash at this place.
    pub async fn has_event(&self, chain: &Chain, seq: i64, hash: Digest) -> Result<bool> {
        has_event(&self.readers, chain, seq, hash).await
    }

    pub async fn last_recorded_at(&self) -> Result<Time> {
        let last = "SELECT recorded_at FROM events e WHERE e.chain = c.chain AND e.seq = c.seq";
        let query = sql(&format!("SELECT COALESCE(MAX(({last})), 0) AS newest FROM chains c"), []);
        Ok(query.first(&self.readers, |row| row.time("newest")).await?.unwrap_or_default())
    }

    /// The place of a chain's last event, whatever its head row says.
    pub async fn length_of(&self, chain: &Chain) -> Result<i64> {
        self.length_at(chain, Time::NEVER).await
    }

    /// The same without the events that it has gained after `time`.
    pub async fn length_at(&self, chain: &Chain, time: Time) -> Result<i64> {
        let query = sql("SELECT seq FROM events WHERE chain = ? AND recorded_at <= ?", [text(chain), time.into()]);
        let last = query.and("ORDER BY seq DESC LIMIT 1", []).first(&self.readers, |row| row.int("seq")).await?;
        Ok(last.unwrap_or_default())
    }

    /// A run's events after number `n`, each authenticated as far as this machine's keys allow.
    pub async fn run_events(&self, run: RunId, n: u32) -> Result<Vec<Event>> {
        run_events(self, &self.readers, run, n).await
    }

    /// Those that concern no one step, and how many events the run has in all. A large batch has few of them.
    pub async fn outline_events(&self, run: RunId, n: u32) -> Result<(Vec<Event>, u32)> {
        let length =
            sql("SELECT events FROM runs WHERE id = ?", [text(run)]).first(&self.readers, |row| row.int("events"));
        let length = length.await?.and_then(|length| u32::try_from(length).ok()).unwrap_or(n);
        let test = sql("n > ? AND n <= ? AND step = ''", [n.into(), length.into()]);
        Ok((events_where(self, &self.readers, run, test).await?, length))
    }

    pub async fn event(&self, run: RunId, n: u32) -> Result<Option<Event>> {
        Ok(events_where(self, &self.readers, run, sql("n = ?", [n.into()])).await?.pop())
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        Run::from_events(id, &self.run_events(id, 0).await?)
    }

    /// Fails unless the run has at least `length` events, which is what the sealed index has said of it.
    pub async fn all_events(&self, id: RunId, length: u32) -> Result<Vec<Event>> {
        let events = self.run_events(id, 0).await?;
        if events.len() < length as usize { Err(events_missing(id)) } else { Ok(events) }
    }

    /// Like [`Store::catch_up`], and fails if any of the run's events are gone.
    pub async fn catch_up_wholly(&self, run: &mut Run) -> Result<()> {
        let length = self.sealed_length(&run.proposal.tenant, run.id).await?;
        self.catch_up(run).await?;
        if run.events < length { Err(events_missing(run.id)) } else { Ok(()) }
    }

    /// Folds in the events that `run` has had since it was read.
    pub async fn catch_up(&self, run: &mut Run) -> Result<()> {
        let events = self.run_events(run.id, run.events).await?;
        // What is in memory must not bring erased text back into the rows.
        if events.iter().any(|event| matches!(event.entry.kind, EventKind::PayloadsRemoved { archive: None })) {
            *run = self.run(run.id).await?;
            return Ok(());
        }
        events.iter().try_for_each(|event| run.apply(&event.entry))
    }

    /// The next page of a chain, after `seq`. Empty at its end.
    pub async fn chain_page(&self, chain: &str, seq: i64) -> Result<Vec<Stored>> {
        chain_page(&self.readers, chain, seq).await
    }

    /// Every chain, with its head row if it has one.
    pub async fn heads(&self) -> Result<Vec<(String, Option<HeadRow>)>> {
        // It hops from one chain's name to the next, where DISTINCT would go through every event.
        let both = "WITH RECURSIVE named (chain) AS (SELECT MIN(chain) FROM events UNION ALL \
                SELECT (SELECT MIN(chain) FROM events WHERE chain > named.chain) FROM named WHERE chain IS NOT NULL) \
            SELECT chain, seq, hash, key_id FROM chains UNION ALL \
            SELECT chain, CAST(-1 AS BIGINT), '', CAST(0 AS BIGINT) FROM named \
                WHERE chain IS NOT NULL AND chain NOT IN (SELECT chain FROM chains) \
            ORDER BY chain";
        let read = |row: &Row| {
            let head = HeadRow { seq: row.int("seq")?, hash: row.text("hash")?, key_id: row.int("key_id")? };
            Ok((row.text("chain")?, Some(head).filter(|head| head.seq >= 0)))
        };
        sql(both, []).all(&self.readers, read).await
    }

    /// The directory with what its chain has gained since, or `None` if that is as it was.
    /// Without a `pinned` key, the one that the chain begins with is believed.
    pub async fn newer_directory(&self, known: &Directory, pinned: Option<PublicKey>) -> Result<Option<Directory>> {
        let chain = Chain::Installation.to_string();
        if directory_is(&self.readers, known.version, known.head).await? {
            return Ok(None);
        }
        let mut page = self.chain_page(&chain, known.version - 1).await?;
        let still_there = page.first().is_some_and(|last| (last.seq, last.hash) == (known.version, Some(known.head)));
        // If the store has been put back, what was known of it no longer counts.
        let mut directory = if still_there { known.clone() } else { Directory::default() };
        if page.first().is_none_or(|first| first.seq != directory.version + 1) {
            page = self.chain_page(&chain, directory.version).await?;
        }
        while let Some(last) = page.last() {
            for stored in &page {
                let hash = stored.true_hash().filter(|_| stored.previous == Some(directory.head));
                let event = Event::read(stored.body.as_bytes())?;
                let signer = directory.signing_key();
                directory.apply(&event, hash.ok_or_else(|| stored.broken())?);
                if pinned.is_some_and(|pinned| directory.installation != Some(pinned)) {
                    return Err(Kind::Forbidden
                        .because(format!("{} belongs to another installation than this home's keys", self.location))
                        .hint("Check --home and --store."));
                }
                // The links make one signature vouch for all that comes before it under the same key.
                let vouches = stored.seq == last.seq || matches!(event.entry.kind, EventKind::KeyRotated { .. });
                if vouches && !signer.or(directory.installation).is_some_and(|key| stored.is_signed_by(&key)) {
                    return Err(stored.broken());
                }
            }
            page = if page.len() < PAGE { Vec::new() } else { self.chain_page(&chain, directory.version).await? };
        }
        Ok(Some(directory))
    }
}
