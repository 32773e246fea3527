//! Reads and writes for the model in the background, so that no key ever waits for the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::listing::QUEUES;
use super::model::{Ask, CaseQuery, Msg, QueueQuery, Queued};
use crate::desk::{CaseFile, Choice, Desk, Page, PolicyDraft};
use crate::domain::case::CaseKind;
use crate::domain::error::{Kind, Result};
use crate::domain::ids::CaseId;

const PULSE: Duration = Duration::from_secs(1);
/// A store that takes longer than this to answer counts as lost.
const ANSWERS_WITHIN: Duration = Duration::from_secs(4);
/// Changes that come faster than this are read together.
const BETWEEN_READS: Duration = Duration::from_millis(100);

const NO_WORKER: &str = "No worker is running, so nothing is sent. Start `indoubt serve`.";

type Desks = Arc<[Arc<Desk>]>;
type Outbox = mpsc::Sender<Msg>;

/// Each reader keeps only the newest request.
pub struct Feed {
    desks: Desks,
    outbox: Outbox,
    queue: watch::Sender<QueueQuery>,
    case: watch::Sender<CaseQuery>,
    draft: watch::Sender<(usize, Option<PolicyDraft>)>,
    tasks: JoinSet<()>,
}

impl Feed {
    pub fn start(desks: Desks, query: QueueQuery, outbox: Outbox) -> Feed {
        let (queue, case, stale) = (watch::Sender::new(query), watch::Sender::default(), watch::Sender::new(()));
        let draft = watch::Sender::default();
        let mut tasks = JoinSet::new();
        tasks.spawn(read_queues(desks.clone(), queue.subscribe(), stale.subscribe(), outbox.clone()));
        tasks.spawn(read_cases(desks.clone(), case.subscribe(), stale.subscribe(), outbox.clone()));
        tasks.spawn(preview_drafts(desks.clone(), draft.subscribe(), outbox.clone()));
        tasks.spawn(relay_hints(desks[0].clone(), stale.clone()));
        tasks.spawn(pulse(desks[0].clone(), stale, outbox.clone()));
        Feed { desks, outbox, queue, case, draft, tasks }
    }

    pub fn want(&mut self, query: QueueQuery, case: CaseQuery, draft: Option<PolicyDraft>) {
        fn set<T: PartialEq>(wanted: &watch::Sender<T>, new: T) {
            wanted.send_if_modified(|old| std::mem::replace(old, new) != *old);
        }
        set(&self.case, case);
        set(&self.draft, (query.seat, draft));
        set(&self.queue, query);
        while self.tasks.try_join_next().is_some() {}
    }

    pub fn read_raw(&mut self, seat: usize, id: CaseId) {
        let desk = self.desks[seat].clone();
        self.report(async move { Msg::Raw(id, async { desk.raw(&mut desk.file(id).await?).await }.await) });
    }

    pub fn decide(&mut self, seat: usize, page: Arc<Page>, choice: Box<Choice>) {
        let desk = self.desks[seat].clone();
        self.report(async move { Msg::Ruled(page.id, decide(&desk, &page, &choice).await) });
    }

    pub fn read_policies(&mut self, seat: usize) {
        let desk = self.desks[seat].clone();
        self.report(async move { Msg::Policies(desk.policies().await) });
    }

    pub fn order(&mut self, seat: usize, ask: Ask) {
        let desk = self.desks[seat].clone();
        self.report(async move {
            let handed = match &ask {
                Ask::Run(run, order) => desk.order_run(*run, *order).await,
                Ask::Grant(draft) => desk.grant_policy(draft).await.map(|(_, order)| order),
                Ask::Revoke(policy) => desk.revoke_policy(*policy).await,
            };
            Msg::Ordered(ask, async { desk.until_taken(handed?).await }.await)
        });
    }

    /// Passes on every message of `stream`.
    pub fn relay(&mut self, mut stream: watch::Receiver<Vec<(String, String)>>) {
        let outbox = self.outbox.clone();
        stream.mark_changed();
        self.tasks.spawn(async move {
            while stream.changed().await.is_ok() {
                let effects = stream.borrow_and_update().clone();
                let _ = outbox.send(Msg::Shop(effects)).await;
                sleep(BETWEEN_READS).await;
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
            let (stalled, alive) = (desk.stalled().await?, desk.site.store.has_live_worker(desk.site.now()).await?);
            Ok((desk.site.store.stamp().await?, if alive { stalled } else { Some(NO_WORKER.into()) }))
        };
        let seen: Result<_> = timeout(ANSWERS_WITHIN, look)
            .await
            .unwrap_or_else(|_| Err(Kind::Unavailable.because("the store does not answer")));
        let stamp = seen.as_ref().ok().map(|(stamp, _)| *stamp);
        if std::mem::replace(&mut known, stamp) != stamp {
            stale.send_replace(());
        }
        let _ = outbox.send(Msg::Pulse(seen.map(|(_, hold_up)| hold_up))).await;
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
        let (kinds, filter) = (QUEUES[query.tab].kinds, &query.filter);
        let rows = async {
            let mut rows = desk.queue(kinds, filter, query.limit).await?;
            if kinds.contains(&CaseKind::Batch) {
                let waiting: Vec<CaseId> = rows.iter().map(|row| row.id).collect();
                rows.extend(
                    desk.running_batches(filter, query.limit)
                        .await?
                        .into_iter()
                        .filter(|row| !waiting.contains(&row.id)),
                );
            }
            Ok(rows)
        };
        let both = tokio::try_join!(rows, desk.counts(filter));
        let failed = both.is_err();
        let _ = outbox.send(Msg::Queue(query, both.map(|(rows, counts)| Queued { rows, counts }))).await;
        until_due(&mut wanted, &mut stale, failed).await;
    }
}

async fn read_cases(
    desks: Desks,
    mut wanted: watch::Receiver<CaseQuery>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    let mut kept: Option<CaseFile> = None;
    loop {
        let CaseQuery { seat, case, item } = *wanted.borrow_and_update();
        let mut failed = false;
        if let Some(id) = case {
            let read = async {
                let mut file = match kept.take().filter(|file| file.id() == id) {
                    Some(file) => file,
                    None => desks[seat].file(id).await?,
                };
                let page = desks[seat].page(&mut file).await?;
                if let Some(place) = item.filter(|_| page.batch.is_some()) {
                    let _ = outbox.send(Msg::Item(id, desks[seat].item(&mut file, place).await.map(Arc::new))).await;
                }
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

async fn preview_drafts(desks: Desks, mut wanted: watch::Receiver<(usize, Option<PolicyDraft>)>, outbox: Outbox) {
    while wanted.changed().await.is_ok() {
        let (seat, draft) = wanted.borrow_and_update().clone();
        if let Some(draft) = draft {
            let preview = desks[seat].preview(&draft).await;
            let _ = outbox.send(Msg::Previewed(draft, preview.into())).await;
        }
    }
}
