//! Reads and writes for the model in the background, so that no key ever waits for the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::listing::QUEUES;
use super::model::{Msg, QueueQuery, Queued};
use crate::desk::{CaseFile, Choice, Desk, Page};
use crate::domain::error::{Kind, Result};
use crate::domain::ids::CaseId;

const PULSE: Duration = Duration::from_secs(1);
/// A store that takes longer than this to answer counts as lost.
const ANSWERS_WITHIN: Duration = Duration::from_secs(4);
/// Changes that come faster than this are read together.
const BETWEEN_READS: Duration = Duration::from_millis(40);

type Desks = Arc<[Arc<Desk>]>;
type Outbox = mpsc::Sender<Msg>;

/// Each reader keeps only the newest request.
pub struct Feed {
    desks: Desks,
    outbox: Outbox,
    queue: watch::Sender<QueueQuery>,
    case: watch::Sender<(usize, Option<CaseId>)>,
    tasks: JoinSet<()>,
}

impl Feed {
    pub fn start(desks: Desks, query: QueueQuery, outbox: Outbox) -> Feed {
        let (queue, case, stale) = (watch::Sender::new(query), watch::Sender::new((0, None)), watch::Sender::new(()));
        let mut tasks = JoinSet::new();
        tasks.spawn(read_queues(desks.clone(), queue.subscribe(), stale.subscribe(), outbox.clone()));
        tasks.spawn(read_cases(desks.clone(), case.subscribe(), stale.subscribe(), outbox.clone()));
        tasks.spawn(relay_hints(desks[0].clone(), stale.clone()));
        tasks.spawn(pulse(desks[0].clone(), stale, outbox.clone()));
        Feed { desks, outbox, queue, case, tasks }
    }

    pub fn want(&mut self, query: QueueQuery, case: Option<CaseId>) {
        fn set<T: PartialEq>(wanted: &watch::Sender<T>, new: T) {
            wanted.send_if_modified(|old| std::mem::replace(old, new) != *old);
        }
        set(&self.case, (query.seat, case));
        set(&self.queue, query);
        while self.tasks.try_join_next().is_some() {}
    }

    pub fn read_raw(&mut self, seat: usize, id: CaseId) {
        let desk = self.desks[seat].clone();
        self.report(async move { Msg::Raw(id, async { desk.raw(&mut desk.file(id).await?).await }.await) });
    }

    pub fn decide(&mut self, seat: usize, page: Arc<Page>, choice: Choice) {
        let desk = self.desks[seat].clone();
        self.report(async move { Msg::Ruled(page.id, decide(&desk, &page, &choice).await) });
    }

    /// Passes on every message of `stream`.
    pub fn relay(&mut self, mut stream: watch::Receiver<Vec<(String, String)>>) {
        let outbox = self.outbox.clone();
        stream.mark_changed();
        self.tasks.spawn(async move {
            while stream.changed().await.is_ok() {
                let effects = stream.borrow_and_update().clone();
                let _ = outbox.send(Msg::Shop(effects)).await;
            }
        });
    }

    /// Not one of `tasks`, so that quitting does not cut a decision short.
    fn report(&self, work: impl Future<Output = Msg> + Send + 'static) {
        let outbox = self.outbox.clone();
        tokio::spawn(async move { outbox.send(work.await).await.is_ok() });
    }
}

async fn decide(desk: &Desk, page: &Page, choice: &Choice) -> Result<()> {
    desk.until_taken(desk.decide(&mut desk.file(page.id).await?, page, choice).await?).await
}

async fn relay_hints(desk: Arc<Desk>, stale: watch::Sender<()>) {
    let mut changes = desk.site.store.changes();
    while changes.changed().await.is_ok() {
        stale.send_replace(());
        sleep(BETWEEN_READS).await;
    }
}

/// Makes up for lost hints, and watches the store and the workers.
async fn pulse(desk: Arc<Desk>, stale: watch::Sender<()>, outbox: Outbox) {
    let mut known = None;
    loop {
        let look = async {
            desk.operator().await?;
            Ok((desk.site.store.stamp().await?, desk.site.store.has_live_worker(desk.site.now()).await?))
        };
        let seen: Result<_> = timeout(ANSWERS_WITHIN, look)
            .await
            .unwrap_or_else(|_| Err(Kind::Unavailable.because("the store does not answer")));
        let stamp = seen.as_ref().ok().map(|(stamp, _)| *stamp);
        if std::mem::replace(&mut known, stamp) != stamp {
            stale.send_replace(());
        }
        let _ = outbox.send(Msg::Pulse(seen.map(|(_, alive)| alive))).await;
        sleep(PULSE).await;
    }
}

/// Waits until something else is wanted or the store has changed. After an error, only a moment.
async fn until_due<T>(wanted: &mut watch::Receiver<T>, stale: &mut watch::Receiver<()>, failed: bool) {
    tokio::select! {
        Ok(()) = wanted.changed() => {}
        Ok(()) = stale.changed() => {}
        () = sleep(PULSE), if failed => {}
        else => std::future::pending().await,
    }
}

async fn read_queues(
    desks: Desks,
    mut wanted: watch::Receiver<QueueQuery>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    loop {
        let query = wanted.borrow_and_update().clone();
        let desk = &desks[query.seat];
        let both = tokio::try_join!(
            desk.queue(QUEUES[query.tab].kinds, &query.filter, query.limit),
            desk.counts(&query.filter)
        );
        let failed = both.is_err();
        let _ = outbox.send(Msg::Queue(query, both.map(|(rows, counts)| Queued { rows, counts }))).await;
        until_due(&mut wanted, &mut stale, failed).await;
    }
}

async fn read_cases(
    desks: Desks,
    mut wanted: watch::Receiver<(usize, Option<CaseId>)>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    let mut kept: Option<CaseFile> = None;
    loop {
        let (seat, case) = *wanted.borrow_and_update();
        let mut failed = false;
        if let Some(id) = case {
            let read = async {
                let mut file = match kept.take().filter(|file| file.id() == id) {
                    Some(file) => file,
                    None => desks[seat].file(id).await?,
                };
                let page = desks[seat].page(&mut file).await?;
                kept = Some(file);
                Ok(Arc::new(page))
            };
            let page: Result<_> = read.await;
            failed = page.is_err();
            let _ = outbox.send(Msg::Page(id, page)).await;
        }
        until_due(&mut wanted, &mut stale, failed).await;
    }
}
