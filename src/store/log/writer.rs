//! Writes changes. Those that are waiting are grouped into one commit.

use crate::store::control::work;
use crate::telemetry;
use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::change::{Change, Conflict};
use super::commit::Locked;
use super::events::event_at;
use super::head::Head;
use super::head_notes::{HeadNote, HeadNotes};
use super::payloads;
use super::row_buffer::{IfTaken, Pending};
use crate::domain::log::chain::{Chain, Purpose, Sealer, link};
use crate::domain::log::event::{Entry, Event, EventKind, FORMAT, RequestKey};
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::store::control::index::Index;
use crate::store::db::notify::Wake;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::{Columns, Value, or_empty, text};

const LARGEST_GROUP: usize = 128;
const QUEUE_LENGTH: usize = 1024;
/// How long one event may take to prepare on a busy machine, between two statements.
const WORK_PER_EVENT: Duration = Duration::from_millis(2);
/// A commit that fails after this long has run into a time-out, and each of its changes would do so again.
const TIMED_OUT_AFTER: Duration = Duration::from_secs(5);

type Verdict = Result<(), Conflict>;
type Job = (Change, oneshot::Sender<Result<Verdict>>);

/// SQLite has one lock, and so one queue. On PostgreSQL each chain has its own, so that none waits for another's lock.
pub struct WriterHandle {
    writer: Arc<Writer>,
    queues: Mutex<HashMap<Option<Chain>, mpsc::Sender<Job>>>,
}

impl WriterHandle {
    pub fn start(
        pool: Pool,
        sealer: Arc<dyn Sealer>,
        clock: Arc<dyn Clock>,
        rng: Arc<dyn Rng>,
        wake: Arc<Wake>,
        notes: HeadNotes,
    ) -> WriterHandle {
        let writer = Writer { pool, sealer, clock, rng, wake, notes };
        WriterHandle { writer: writer.into(), queues: Mutex::default() }
    }

    fn queue_for(&self, chain: &Chain) -> mpsc::Sender<Job> {
        let is_sqlite = matches!(self.writer.pool, Pool::Sqlite(_));
        let start = || {
            let (jobs, queue) = mpsc::channel(QUEUE_LENGTH);
            let work = self.writer.clone().serve(queue);
            if is_sqlite {
                crate::store::db::sqlite::spawn_apart(work)
            } else {
                drop(tokio::spawn(work))
            }
            jobs
        };
        let mut queues = self.queues.lock().unwrap_or_else(PoisonError::into_inner);
        queues.entry((!is_sqlite).then(|| chain.clone())).or_insert_with(start).clone()
    }

    pub async fn commit(&self, change: Change) -> Result<Verdict> {
        let (reply, verdict) = oneshot::channel();
        // If the writer has gone, the reply's sender is dropped, which is reported below.
        let _ = self.queue_for(&change.chain).send((change, reply)).await;
        verdict.await.map_err(|_| Kind::Unavailable.because("the store's writer has stopped"))?
    }
}

struct Writer {
    pool: Pool,
    sealer: Arc<dyn Sealer>,
    clock: Arc<dyn Clock>,
    rng: Arc<dyn Rng>,
    wake: Arc<Wake>,
    notes: HeadNotes,
}

impl Writer {
    async fn serve(self: Arc<Self>, mut queue: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while queue.recv_many(&mut jobs, LARGEST_GROUP).await > 0 {
            let began = Instant::now();
            let begun = self.begin(&jobs[0].0.chain).await;
            // Those that came during the wait for the lock go too, so that more processes do not mean smaller groups.
            jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(LARGEST_GROUP - jobs.len()));
            let (changes, replies): (Vec<_>, Vec<_>) = jobs.drain(..).unzip();
            let verdicts = match self.commit_group(begun, &changes).await {
                Ok(verdicts) => verdicts.into_iter().map(Ok).collect(),
                Err(error) if changes.len() == 1 => vec![Err(error)],
                Err(error) if error.kind == Kind::Unavailable && began.elapsed() > TIMED_OUT_AFTER => {
                    vec![Err(error); changes.len()]
                }
                Err(_) => self.commit_singly(&changes).await,
            };
            let made = changes.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Ok(Ok(())));
            self.announce(&Vec::from_iter(made.flat_map(|(change, _)| change.all())), began);

            let mut awaiting_sync = BTreeMap::<Chain, Vec<_>>::new();
            for ((change, reply), verdict) in changes.iter().zip(replies).zip(verdicts) {
                if verdict == Ok(Ok(())) && (change.sends() || change.chain == Chain::Installation) {
                    awaiting_sync.entry(change.chain.clone()).or_default().push(reply);
                } else {
                    let _ = reply.send(verdict);
                }
            }
            for (chain, replies) in awaiting_sync {
                self.reply_once_synced(chain, replies);
            }
        }
    }

    fn announce(&self, made: &[&Change], began: Instant) {
        if made.is_empty() {
            return;
        }
        telemetry::COMMITS.observe(began.elapsed());
        made.iter().for_each(|change| telemetry::committed(&change.chain, &change.entries));
        let gives_work = made.iter().any(|change| change.may_give_work());
        self.wake.announce_commit(made.iter().filter_map(|change| change.moved.clone()), gives_work);
        if made.iter().any(|change| change.is_urgent()) {
            self.wake.hurry();
        }
    }

    /// The note is synced before a write leaves, and after each change to the directory. The next group does not wait for that.
    fn reply_once_synced(&self, chain: Chain, replies: Vec<oneshot::Sender<Result<Verdict>>>) {
        let notes = self.notes.clone();
        tokio::task::spawn_blocking(move || {
            let synced = notes
                .sync(&chain)
                .inspect_err(|error| tracing::warn!("the head of {chain} could not be noted: {error}"));
            // A sender then reads the run again, finds the step `sending`, and leaves it to go in doubt.
            let verdict = if synced.is_ok() || chain == Chain::Installation { Ok(()) } else { Err(Conflict) };
            replies.into_iter().for_each(|reply| drop(reply.send(Ok(verdict))));
        });
    }

    /// One bad change must not take the rest of its group with it.
    async fn commit_singly(&self, changes: &[Change]) -> Vec<Result<Verdict>> {
        let mut verdicts = Vec::new();
        for change in changes.chunks(1) {
            let begun = self.begin(&change[0].chain).await;
            verdicts.push(self.commit_group(begun, change).await.map(|verdicts| verdicts[0]));
        }
        verdicts
    }

    async fn begin(&self, chain: &Chain) -> Result<(Transaction, Head)> {
        let mut transaction = self.pool.write().await?;
        let head = Head::lock(&mut transaction, chain).await?;
        Ok((transaction, head))
    }

    /// `begun` has locked the chain of the first change. Only on SQLite does a group have other chains.
    async fn commit_group(&self, begun: Result<(Transaction, Head)>, changes: &[Change]) -> Result<Vec<Verdict>> {
        let (mut transaction, first_head) = begun?;
        let mut first_head = Some(first_head);
        let size: usize = changes.iter().flat_map(Change::all).map(|change| change.entries.len()).sum();
        transaction.allow(WORK_PER_EVENT * size as u32).await?;
        let mut by_chain = BTreeMap::<&Chain, Vec<usize>>::new();
        changes.iter().enumerate().for_each(|(at, change)| by_chain.entry(&change.chain).or_default().push(at));
        let mut verdicts = vec![Ok(()); changes.len()];
        let mut pending = Pending::default();
        let mut events = Vec::new();
        let mut to_note = Vec::new();

        for (chain, places) in by_chain {
            let mut head = match first_head.take_if(|_| *chain == changes[0].chain) {
                Some(head) => head,
                None => Head::lock(&mut transaction, chain).await?,
            };
            self.observe_time_of(&mut transaction, chain, &head).await?;
            let length = head.seq;
            let sends = places.iter().any(|at| changes[*at].sends());
            let writes_off = places.iter().any(|at| changes[*at].writes_off_a_step());
            // A store that has been rolled back takes all else, and its note stays to show the loss.
            let checked = match self.notes.check(&mut transaction, chain, &head, &*self.sealer).await {
                Err(error) if sends || (writes_off && error.kind == Kind::Held) => return Err(error),
                checked => checked.ok(),
            };
            let mut index = Index::open(chain, &head, Some(&*self.sealer))?;
            index.prefetch(&mut transaction, places.iter().flat_map(|at| changes[*at].index_keys())).await?;
            let senders = Vec::from_iter(places.iter().flat_map(|at| changes[*at].must_be_first_in_line()));
            let first_in_line = work::first_in_line(&mut transaction, &senders).await?;
            let mut locked = Locked { db: &mut transaction, pending: &mut pending, index: &mut index, first_in_line };
            for at in places {
                verdicts[at] = changes[at].write(&mut locked, head.seq).await?;
                if verdicts[at].is_ok() {
                    for (entry, request_key) in changes[at].all().flat_map(Change::keyed_entries) {
                        events.push(self.append(&mut head, chain, entry, request_key, locked.pending)?);
                    }
                }
            }

            if let Some(checked) = checked.filter(|_| head.seq > length) {
                let note =
                    HeadNote { chain: chain.clone(), seq: head.seq, hash: head.hash, noted_at: self.clock.now() };
                to_note.push((checked, note));
            }
            let root = index.save(&mut pending);
            head.save(&mut pending, chain, root, &*self.sealer)?;
        }
        pending.add("events", IfTaken::Fail, events);
        pending.flush(&mut transaction).await?;
        transaction.commit().await?;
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
        Ok(verdicts)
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
