//! Commits a group of changes as one: under its chains' locks, or on PostgreSQL in a single statement.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::change::{Change, Conflict, Guard};
use super::commit::Locked;
use super::events::{directory_is_each_of, event_at, has_event};
use super::head::Head;
use super::head_notes::{HeadNote, HeadNotes};
use super::noting::Checked;
use super::payloads;
use super::row_buffer::{IfTaken, Pending};
use super::turn::{self, Turn};
use crate::domain::log::chain::{Chain, Purpose, Sealer, link};
use crate::domain::log::event::{Entry, Event, EventKind, FORMAT, RequestKey};
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::store::control::index::{Index, KnownNodes, SavedNodes};
use crate::store::control::work;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::{CHUNK, Columns, Sql, Value, or_empty, text};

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

impl Begun {
    async fn locking(mut transaction: Transaction, chain: &Chain) -> Result<Begun> {
        let head = Head::lock(&mut transaction, chain).await?;
        Ok(Begun { transaction, head })
    }
}

/// A connection in no transaction, and the head that a chain is taken to have.
pub struct Assumed {
    db: Transaction,
    pub head: Head,
    turn: Option<Turn>,
}

impl Assumed {
    /// If it still has its turn, it keeps it, since a commit out of turn spoils that of another process.
    pub async fn lock(self, chain: &Chain) -> Result<Begun> {
        Begun::locking(self.db.begun().await?, chain).await
    }
}

/// What became of [`Committer::commit_at_once`].
pub enum AtOnce {
    Done(Done),
    /// Nothing was written, and the group must go under the lock.
    NotDone(Assumed),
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

/// When it is checked that nothing is ahead of a group's sends, and that the directory is the one that they rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SendCheck {
    First,
    WithTheRows,
}

fn events_in(changes: &[Change]) -> usize {
    changes.iter().flat_map(Change::all).map(|change| change.entries.len()).sum()
}

/// For PostgreSQL: whether no change needs the rows of another to be written before it is checked.
fn fits_one_statement(changes: &[Change]) -> bool {
    if events_in(changes) > CHUNK || changes.iter().any(|change| change.decision.is_some() || change.counts_rows()) {
        return false;
    }
    let mut earlier = HashSet::new();
    changes.iter().map(Change::subjects).all(|own| {
        let is_apart = !own.iter().any(|subject| earlier.contains(subject));
        earlier.extend(own);
        is_apart
    })
}

/// What the statement that writes a group must find, if that was prepared for `head`.
fn condition_for(head: &Head, changes: &[Change], turn: Option<Turn>) -> Sql {
    let senders = Vec::from_iter(changes.iter().flat_map(Change::must_be_first_in_line));
    let directories = changes.iter().flat_map(|change| &change.guards).filter_map(Guard::directory_head);
    let chain = &changes[0].chain;
    let tests =
        [work::all_are_first_in_line(&senders), directory_is_each_of(directories), turn::ending_with_commit(turn)];
    head.lock_if_unchanged(chain, Sql::joined("AND", tests))
}

impl Committer {
    pub async fn begin(&self, chain: &Chain) -> Result<Begun> {
        Begun::locking(self.pool.write().await?, chain).await
    }

    /// Only on SQLite does a group have other chains than the one that `begun` has locked.
    pub async fn commit_locked(&self, mut begun: Begun, changes: &[Change]) -> Result<Done> {
        if matches!(self.pool, Pool::Postgres(_)) && fits_one_statement(changes) {
            let Begun { mut transaction, head } = begun;
            let mut prepared = self.prepare(&mut transaction, head.clone(), changes, SendCheck::WithTheRows).await?;
            if transaction.insert_if(condition_for(&head, changes, None), prepared.pending.take_tables()).await? {
                transaction.commit().await?;
                return Ok(self.conclude(prepared, changes).await);
            }
            // A send may not go, and only the long way tells which.
            drop(transaction);
            begun = self.begin(&changes[0].chain).await?;
        }
        let Begun { mut transaction, head } = begun;
        transaction.allow(WORK_PER_EVENT * events_in(changes) as u32).await?;
        let mut prepared = self.prepare(&mut transaction, head, changes, SendCheck::First).await?;
        prepared.pending.flush(&mut transaction).await?;
        transaction.commit().await?;
        Ok(self.conclude(prepared, changes).await)
    }

    /// `None` where a commit cannot be one statement.
    pub async fn assume(&self, head: &Head) -> Result<Option<Assumed>> {
        Ok(self.pool.unlocked().await?.map(|db| Assumed { db, head: head.clone(), turn: None }))
    }

    /// The same with the head that the chain has once it is this process's turn. `None` also if that does not come.
    pub async fn take_turn(&self, chain: &Chain) -> Result<Option<Assumed>> {
        let Some(mut db) = self.pool.unlocked().await? else { return Ok(None) };
        let taken = turn::take(&mut db, chain, &self.known_nodes).await.unwrap_or_else(|error| {
            tracing::warn!(%chain, why = error.cause, "turn missed: another worker may have stalled");
            None
        });
        Ok(taken.map(|(turn, head)| Assumed { db, head, turn: Some(turn) }))
    }

    /// Prepares the group without a lock, as if its chain's head were still the assumed one. One statement then locks the
    /// head, checks that, writes and commits. What the checks have read of the chain cannot change unless the head does.
    pub async fn commit_at_once(&self, mut assumed: Assumed, changes: &[Change]) -> Result<AtOnce> {
        let Assumed { db, head, turn } = &mut assumed;
        if !fits_one_statement(changes) {
            return Ok(AtOnce::NotDone(assumed));
        }
        // It fails if the head has moved under a read, and if anything must be deleted.
        let Ok(mut prepared) = self.prepare(db, head.clone(), changes, SendCheck::WithTheRows).await else {
            return Ok(AtOnce::NotDone(assumed));
        };
        let is_written = db.insert_if(condition_for(head, changes, *turn), prepared.pending.take_tables()).await;
        if is_written == Ok(false) {
            return Ok(AtOnce::NotDone(assumed));
        }
        // The turn has ended with the commit, or with the connection.
        db.unlock_when_dropped(false);
        drop(assumed.db);
        Ok(AtOnce::Done(match is_written {
            Ok(_) => self.conclude(prepared, changes).await,
            Err(_) => self.settle_unanswered(&assumed.head, prepared, changes).await?,
        }))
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
        send_check: SendCheck,
    ) -> Result<Prepared> {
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
            let mut locked = Locked {
                db,
                pending: &mut prepared.pending,
                index: &mut index,
                first_in_line,
                leaves_sends_unchecked: send_check == SendCheck::WithTheRows,
            };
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
