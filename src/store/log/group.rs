//! Commits a group of changes as one: under its chains' locks, or on PostgreSQL in a single statement.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::change::{Change, Conflict};
use super::commit::Locked;
use super::events::event_at;
use super::events::has_event;
use super::head::Head;
use super::head_notes::{HeadNote, HeadNotes};
use super::noting::Checked;
use super::payloads;
use super::row_buffer::{IfTaken, Pending};
use crate::domain::log::chain::{Chain, Purpose, Sealer, link};
use crate::domain::log::event::{Entry, Event, EventKind, FORMAT, RequestKey};
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::store::control::index::{Index, KnownNodes, SavedNodes};
use crate::store::control::work;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::{CHUNK, Columns, Value, or_empty, text};

/// How long one event may take to prepare on a busy machine, between two statements.
const WORK_PER_EVENT: Duration = Duration::from_millis(2);

pub type Verdict = Result<(), Conflict>;

pub struct Committer {
    pub pool: Pool,
    pub sealer: Arc<dyn Sealer>,
    pub clock: Arc<dyn Clock>,
    pub rng: Arc<dyn Rng>,
    pub notes: HeadNotes,
    pub known_nodes: Arc<KnownNodes>,
}

/// A transaction that has locked the chain of a group's first change.
pub struct Begun {
    transaction: Transaction,
    pub head: Head,
}

/// A group whose changes have been checked, and turned into rows.
#[derive(Default)]
struct Prepared {
    verdicts: Vec<Verdict>,
    pending: Pending,
    to_note: Vec<(Checked, HeadNote)>,
    nodes: SavedNodes,
    /// The new head of its last chain.
    head: Option<Head>,
}

pub struct Done {
    pub verdicts: Vec<Verdict>,
    /// The new head of the group's last chain.
    pub head: Option<Head>,
}

/// When it is checked that nothing is ahead of a group's sends.
#[derive(Clone, Copy)]
enum LineCheck {
    First,
    WithTheRows,
}

fn events_in(changes: &[Change]) -> usize {
    changes.iter().flat_map(Change::all).map(|change| change.entries.len()).sum()
}

impl Committer {
    pub async fn begin(&self, chain: &Chain) -> Result<Begun> {
        let mut transaction = self.pool.write().await?;
        let head = Head::lock(&mut transaction, chain).await?;
        Ok(Begun { transaction, head })
    }

    /// Only on SQLite does a group have other chains than the one that `begun` has locked.
    pub async fn commit_locked(&self, Begun { mut transaction, head }: Begun, changes: &[Change]) -> Result<Done> {
        transaction.allow(WORK_PER_EVENT * events_in(changes) as u32).await?;
        let mut prepared = self.prepare(&mut transaction, head, changes, LineCheck::First).await?;
        prepared.pending.flush(&mut transaction).await?;
        transaction.commit().await?;
        Ok(self.conclude(prepared, changes).await)
    }

    /// Prepares the group without a lock, as if its chain's head were still `head`. One statement then locks the head,
    /// checks that, writes and commits. Nothing that the checks read can change unless the head does.
    ///
    /// `None` if nothing was written, and the group must go under the lock.
    pub async fn commit_at_once(&self, head: &Head, changes: &[Change]) -> Result<Option<Done>> {
        if events_in(changes) > CHUNK || changes.iter().any(|change| change.decision.is_some()) {
            return Ok(None);
        }
        let Some(mut db) = self.pool.unlocked().await? else { return Ok(None) };
        // It fails if the head has moved under a read, and if a change needs to write before the rest.
        let Ok(mut prepared) = self.prepare(&mut db, head.clone(), changes, LineCheck::WithTheRows).await else {
            return Ok(None);
        };
        let chain = &changes[0].chain;
        let senders = Vec::from_iter(changes.iter().flat_map(Change::must_be_first_in_line));
        let condition = head.lock_if_unchanged(chain, work::all_are_first_in_line(&senders));
        match db.commit_if(condition, prepared.pending.take_tables()).await {
            Ok(true) => Ok(Some(self.conclude(prepared, changes).await)),
            Ok(false) => Ok(None),
            Err(_) => self.settle_unanswered(head, prepared, changes).await.map(Some),
        }
    }

    /// Finds out under the lock whether the statement has written the group, and else writes it. That moves the head,
    /// so a statement that is still on its way writes nothing.
    async fn settle_unanswered(&self, before: &Head, prepared: Prepared, changes: &[Change]) -> Result<Done> {
        let chain = &changes[0].chain;
        let mut begun = self.begin(chain).await?;
        if let Some(after) = prepared.head.as_ref().filter(|after| after.seq > before.seq)
            && has_event(&mut begun.transaction, chain, after.seq, after.hash).await?
        {
            // This commit waits for the standbys, which the statement's own may not have done.
            begun.transaction.commit().await?;
            return Ok(self.conclude(prepared, changes).await);
        }
        self.commit_locked(begun, changes).await
    }

    /// `first_head` is that of the first change's chain. Any other is locked here.
    async fn prepare(
        &self,
        db: &mut Transaction,
        first_head: Head,
        changes: &[Change],
        line_check: LineCheck,
    ) -> Result<Prepared> {
        let mut by_chain = BTreeMap::<&Chain, Vec<usize>>::new();
        changes.iter().enumerate().for_each(|(at, change)| by_chain.entry(&change.chain).or_default().push(at));
        let mut prepared = Prepared { verdicts: vec![Ok(()); changes.len()], ..Prepared::default() };
        let mut events = Vec::new();
        for (chain, places) in by_chain {
            let own = || places.iter().map(|at| &changes[*at]);
            let mut head = if *chain == changes[0].chain { first_head.clone() } else { Head::lock(db, chain).await? };
            let length = head.seq;
            self.observe_time_of(db, chain, &head).await?;

            // A store that has been rolled back takes all else, and its note stays to show the loss.
            let checked = match self.notes.check(db, chain, &head, &*self.sealer).await {
                Err(error) if own().any(Change::sends) => return Err(error),
                Err(error) if error.kind == Kind::Held && own().any(Change::writes_off_a_step) => return Err(error),
                checked => checked.ok(),
            };

            let mut index = Index::open(chain, &head, Some(&*self.sealer), &self.known_nodes)?;
            index.prefetch(db, own().flat_map(Change::index_keys)).await?;
            let senders = Vec::from_iter(own().flat_map(Change::must_be_first_in_line));
            let first_in_line = match line_check {
                LineCheck::First => work::first_in_line(db, &senders).await?,
                LineCheck::WithTheRows => senders.into_iter().collect(),
            };
            let mut locked = Locked { db, pending: &mut prepared.pending, index: &mut index, first_in_line };
            for &at in &places {
                prepared.verdicts[at] = changes[at].write(&mut locked, head.seq).await?;
                if prepared.verdicts[at].is_ok() {
                    for (entry, request_key) in changes[at].all().flat_map(Change::keyed_entries) {
                        events.push(self.append(&mut head, chain, entry, request_key, locked.pending)?);
                    }
                }
            }

            if let Some(checked) = checked.filter(|_| head.seq > length) {
                let note =
                    HeadNote { chain: chain.clone(), seq: head.seq, hash: head.hash, noted_at: self.clock.now() };
                prepared.to_note.push((checked, note));
            }
            let root = index.save(&mut prepared.pending, &mut prepared.nodes);
            head.save(&mut prepared.pending, chain, root, &*self.sealer)?;
            prepared.head = Some(head);
        }
        prepared.pending.add("events", IfTaken::Fail, events);
        Ok(prepared)
    }

    /// What follows a commit.
    async fn conclude(
        &self,
        Prepared { mut verdicts, to_note, nodes, head, .. }: Prepared,
        changes: &[Change],
    ) -> Done {
        self.known_nodes.keep_all(nodes);
        for (checked, note) in to_note {
            if let Err(error) = self.notes.advance(&self.pool, checked, &note).await {
                tracing::warn!("the head of {} could not be noted: {error}", note.chain);
                // No write may leave, as when the note cannot be synced.
                for (change, verdict) in changes.iter().zip(&mut verdicts) {
                    if change.chain == note.chain && change.sends() {
                        *verdict = Err(Conflict);
                    }
                }
            }
        }
        Done { verdicts, head }
    }

    /// A chain's last event tells other processes the time, so a slow clock must not put an earlier one after it.
    async fn observe_time_of(&self, db: &mut Transaction, chain: &Chain, head: &Head) -> Result<()> {
        if head.recorded_at <= self.clock.now() {
            return Ok(());
        }
        if let Some(last) = event_at(db, chain, head.seq).await?
            && last.is_sealed_by(&*self.sealer, chain)
            && let Ok(event) = Event::read(last.body.as_bytes())
        {
            self.clock.observe(event.recorded_at);
        }
        Ok(())
    }

    /// Links `entry` after `head`, and returns its row. Its free text is left pending, as a payload.
    fn append(
        &self,
        head: &mut Head,
        chain: &Chain,
        entry: &Entry,
        request_key: Option<RequestKey>,
        pending: &mut Pending,
    ) -> Result<Columns> {
        let seq = head.seq + 1;
        let recorded_at = self.clock.now();
        let previous = head.hash;
        let chain = chain.clone();
        let salt = self.rng.random();
        let mut event =
            Event { format: FORMAT, chain, seq, salt, recorded_at, request_key, texts: None, entry: entry.clone() };
        if let Some(texts) = event.take_texts(|| self.rng.random()) {
            payloads::add_texts(pending, &event, &texts);
        }
        let body = to_json(&event);
        let hash = link(previous, body.as_bytes());
        let turned = if let EventKind::KeyTurned { key_id } = entry.kind { key_id } else { 0 };
        let key_id = self.sealer.key_id().max(head.key_id).max(turned);
        let mac = self.sealer.seal(hash, key_id)?;
        let signature = match event.chain {
            Chain::Installation => self.sealer.sign(Purpose::Directory, hash.bytes())?.0,
            Chain::Tenant(_) => String::new(),
        };
        head.seq = seq;
        head.recorded_at = recorded_at;
        head.hash = hash;
        head.key_id = key_id;
        Ok(vec![
            ("chain", text(event.chain)),
            ("seq", seq.into()),
            ("run", or_empty(entry.run)),
            ("n", entry.n.into()),
            ("step", or_empty(entry.step)),
            ("recorded_at", recorded_at.into()),
            ("body", Value::Text(body)),
            ("previous", text(previous)),
            ("hash", text(hash)),
            ("key_id", key_id.into()),
            ("mac", text(mac)),
            ("signature", Value::Text(signature)),
            ("texts", or_empty(event.texts.map(|texts| texts.0))),
        ])
    }
}
