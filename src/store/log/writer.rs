//! Queues changes, and gathers those that are waiting into one commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::change::{Change, Conflict};
use super::committer::{Committer, Done, Verdict};
use super::group::{Assumed, AtOnce, Begun};
use super::head::Head;
use crate::domain::log::chain::Chain;
use crate::domain::value::error::{Kind, Result};
use crate::store::db::notify::{Committed, Wake};
use crate::store::db::pool::Pool;
use crate::tasks::offload;
use crate::telemetry;

const LARGEST_GROUP: usize = 128;
const QUEUE_LENGTH: usize = 1024;
/// A commit that fails after this long has run into a time-out, and each of its changes would do so again.
const TIMED_OUT_AFTER: Duration = Duration::from_secs(5);
/// After this many commits in a row with none of another process between them, a writer expects to be alone.
const ALONE_AFTER: usize = 8;
/// Much of what a turn costs is the same for any group. So a busy writer lets its next one grow while others commit.
const BETWEEN_TURNS: Duration = Duration::from_millis(4);
/// A process that has stalled keeps its turn, so the others do without turns for a while.
const WITHOUT_TURNS_FOR: Duration = Duration::from_secs(30);

type Reply = oneshot::Sender<Result<Verdict>>;
type Job = (Change, Reply);

/// SQLite has one lock, and so one queue. On PostgreSQL each chain has its own, so that none waits for another's lock.
pub struct WriterHandle {
    committer: Arc<Committer>,
    wake: Arc<Wake>,
    queues: Mutex<HashMap<Option<Chain>, mpsc::Sender<Job>>>,
}

impl WriterHandle {
    pub fn new(committer: Committer, wake: Arc<Wake>) -> WriterHandle {
        WriterHandle { committer: committer.into(), wake, queues: Mutex::default() }
    }

    fn queue_for(&self, chain: &Chain) -> mpsc::Sender<Job> {
        let is_sqlite = matches!(self.committer.pool, Pool::Sqlite(_));
        let start = || {
            let (jobs, queue) = mpsc::channel(QUEUE_LENGTH);
            let history = (!is_sqlite).then(History::default);
            let work = Writer { committer: self.committer.clone(), wake: self.wake.clone(), queue, history }.serve();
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

/// What the writer of one chain knows from its own commits.
#[derive(Default)]
struct History {
    /// As its last commit left it.
    head: Option<Head>,
    /// How many more commits must find the head so, before it expects to be alone.
    doubts: usize,
    missed_turn_at: Option<Instant>,
    /// When its last commit ended, if that had several changes.
    was_busy_at: Option<Instant>,
}

impl History {
    fn expected_head(&self) -> Option<&Head> {
        self.head.as_ref().filter(|_| self.doubts == 0)
    }

    fn note_found(&mut self, found: &Head) {
        let is_shared = self.head.as_ref().is_some_and(|own| own.hash != found.hash);
        self.doubts = if is_shared { ALONE_AFTER } else { self.doubts.saturating_sub(1) };
    }
}

struct Group {
    changes: Vec<Change>,
    replies: Vec<Reply>,
}

struct Writer {
    committer: Arc<Committer>,
    wake: Arc<Wake>,
    queue: mpsc::Receiver<Job>,
    /// `None` on SQLite, where a statement is no round trip.
    history: Option<History>,
}

impl Writer {
    async fn serve(mut self) {
        while let Some((change, reply)) = self.queue.recv().await {
            offload::scope(self.write(Group { changes: vec![change], replies: vec![reply] })).await;
        }
    }

    async fn write(&mut self, mut group: Group) {
        let began = Instant::now();
        let verdicts = match self.commit(&mut group).await {
            Ok(verdicts) => verdicts.into_iter().map(Ok).collect(),
            Err(error) if group.changes.len() == 1 => vec![Err(error)],
            Err(error) if error.kind == Kind::Unavailable && began.elapsed() > TIMED_OUT_AFTER => {
                vec![Err(error); group.changes.len()]
            }
            Err(_) => self.commit_singly(&group.changes).await,
        };
        let made = group.changes.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Ok(Ok(())));
        self.announce(&Vec::from_iter(made.flat_map(|(change, _)| change.all())), began);
        self.reply(group, verdicts);
    }

    fn gather(&mut self, group: &mut Group) {
        while group.changes.len() < LARGEST_GROUP
            && let Ok((change, reply)) = self.queue.try_recv()
        {
            group.changes.push(change);
            group.replies.push(reply);
        }
    }

    async fn commit(&mut self, group: &mut Group) -> Result<Vec<Verdict>> {
        let chain = group.changes[0].chain.clone();
        let assumed = self.assume_head(&chain).await;
        // Those that came during the wait for the turn go too.
        self.gather(group);
        let Done { verdicts, head } = match assumed? {
            Some(assumed) => match self.committer.commit_at_once(assumed, &group.changes).await? {
                AtOnce::Done(done) => done,
                AtOnce::NotDone(assumed) => self.commit_locked(assumed.lock(&chain).await, group).await?,
            },
            None => self.commit_locked(self.committer.begin(&chain).await, group).await?,
        };
        if let Some(history) = &mut self.history {
            history.head = head;
            history.was_busy_at = (verdicts.len() > 1).then(Instant::now);
        }
        Ok(verdicts)
    }

    /// `None` if the group must go under the lock.
    async fn assume_head(&mut self, chain: &Chain) -> Result<Option<Assumed>> {
        let Some(history) = &mut self.history else { return Ok(None) };
        if let Some(head) = history.expected_head() {
            return self.committer.assume(head).await;
        }
        if history.head.is_none() || history.missed_turn_at.is_some_and(|at| at.elapsed() < WITHOUT_TURNS_FOR) {
            return Ok(None);
        }
        if let Some(at) = history.was_busy_at {
            tokio::time::sleep_until((at + BETWEEN_TURNS).into()).await;
        }
        let assumed = self.committer.take_turn(chain).await?;
        match &assumed {
            Some(assumed) => history.note_found(&assumed.head),
            None => history.missed_turn_at = Some(Instant::now()),
        }
        Ok(assumed)
    }

    async fn commit_locked(&mut self, begun: Result<Begun>, group: &mut Group) -> Result<Done> {
        // Those that came during the wait for the lock go too.
        self.gather(group);
        let begun = begun?;
        if let Some(history) = &mut self.history {
            history.note_found(&begun.head);
        }
        self.committer.commit_locked(begun, &group.changes).await
    }

    /// One bad change must not take the rest of its group with it.
    async fn commit_singly(&self, changes: &[Change]) -> Vec<Result<Verdict>> {
        let mut verdicts = Vec::new();
        for change in changes.chunks(1) {
            let commit =
                async { self.committer.commit_locked(self.committer.begin(&change[0].chain).await?, change).await };
            verdicts.push(commit.await.map(|done| done.verdicts[0]));
        }
        verdicts
    }

    fn announce(&self, made: &[&Change], began: Instant) {
        if made.is_empty() {
            return;
        }
        telemetry::COMMITS.observe(began.elapsed());
        let mut committed = Committed::default();
        for change in made {
            telemetry::committed(&change.chain, &change.entries);
            let leased = change.leased_run();
            committed.gives_work |= change.may_give_work() && leased.is_none();
            committed.concerns_others |= change.may_give_work() && !(change.starts_a_run() && change.worker.is_some());
            committed.leased.extend(leased);
            committed.moved.extend(change.moved.clone().filter(|_| !change.starts_a_run()));
        }
        self.wake.announce_commit(committed);
    }

    fn reply(&self, Group { changes, replies }: Group, verdicts: Vec<Result<Verdict>>) {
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

    /// The note is synced before a write leaves, and after each change to the directory. The next group does not wait for that.
    fn reply_once_synced(&self, chain: Chain, replies: Vec<Reply>) {
        let notes = self.committer.notes.clone();
        tokio::task::spawn_blocking(move || {
            let synced = notes
                .sync(&chain)
                .inspect_err(|error| tracing::warn!("the head of {chain} could not be noted: {error}"));
            // A sender then reads the run again, finds the step `sending`, and leaves it to go in doubt.
            let verdict = if synced.is_ok() || chain == Chain::Installation { Ok(()) } else { Err(Conflict) };
            replies.into_iter().for_each(|reply| drop(reply.send(Ok(verdict))));
        });
    }
}
