//! Checks a group of changes, seals their events and turns them into rows, and notes the head once they are committed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::change::{Change, Conflict};
use super::commit::{Locked, SendCheck};
use super::events::event_at;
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
use crate::store::db::sql::{Columns, Value, or_empty, text};
use crate::tasks::offload;

pub type Verdict = Result<(), Conflict>;

pub struct Committer {
    pub pool: Pool,
    pub sealer: Arc<dyn Sealer>,
    pub clock: Arc<dyn Clock>,
    pub rng: Arc<dyn Rng>,
    pub notes: HeadNotes,
    pub known_nodes: Arc<KnownNodes>,
}

/// A group whose changes have been checked, and turned into rows.
#[derive(Default)]
pub(super) struct Prepared {
    verdicts: Vec<Verdict>,
    pub pending: Pending,
    to_note: Vec<(Checked, HeadNote)>,
    nodes: SavedNodes,
    /// The new head of its last chain.
    pub head: Option<Head>,
}

pub struct Done {
    pub verdicts: Vec<Verdict>,
    /// The new head of the group's last chain.
    pub head: Option<Head>,
}

impl Committer {
    /// `first_head` is that of the first change's chain. Any other is locked here.
    pub(super) async fn prepare(
        &self,
        db: &mut Transaction,
        first_head: Head,
        changes: &[Change],
        send_check: SendCheck,
    ) -> Result<Prepared> {
        offload::if_large(changes.iter().flat_map(Change::all).map(Change::bytes).sum()).await;
        let mut by_chain = BTreeMap::<&Chain, Vec<usize>>::new();
        changes.iter().enumerate().for_each(|(at, change)| by_chain.entry(&change.chain).or_default().push(at));
        let mut prepared = Prepared { verdicts: vec![Ok(()); changes.len()], ..Prepared::default() };
        let mut events = Vec::new();
        for (chain, places) in by_chain {
            let own = || places.iter().map(|at| &changes[*at]);
            let mut head = if *chain == changes[0].chain { first_head.clone() } else { Head::lock(db, chain).await? };
            let (length, before) = (head.seq, head.hash);
            self.observe_time_of(db, chain, &head).await?;

            let index = Index::open(db, chain, &head, Some(&*self.sealer), &self.known_nodes).await;
            let layers = index.as_ref().map(|index| index.layers().clone()).unwrap_or_default();

            // A store that has been rolled back takes all else, and its note stays to show the loss.
            let checked = match self.notes.check(db, chain, &head, layers, &*self.sealer).await {
                Err(error) if own().any(Change::sends) => return Err(error),
                Err(error) if error.kind == Kind::Held && own().any(Change::writes_off_a_step) => return Err(error),
                checked => checked.ok(),
            };

            let mut index = index?;
            index.prefetch(db, own().flat_map(Change::index_keys)).await?;
            let senders = Vec::from_iter(own().flat_map(Change::must_be_first_in_line));
            let first_in_line = match send_check {
                SendCheck::First => work::first_in_line(db, &senders).await?,
                SendCheck::WithTheRows => HashSet::new(),
            };
            let mut locked =
                Locked { db, pending: &mut prepared.pending, index: &mut index, first_in_line, send_check };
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
            let root = index.save(db, before, &mut prepared.pending, &mut prepared.nodes).await?;
            head.save(&mut prepared.pending, chain, root, &*self.sealer)?;
            prepared.head = Some(head);
        }
        prepared.pending.add("events", IfTaken::Fail, events);
        Ok(prepared)
    }

    /// What follows a commit.
    pub(super) async fn conclude(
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
