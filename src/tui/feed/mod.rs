//! Reads and writes for the model in the background, so that no key ever waits for the store.

mod export;
mod hand_ins;
mod incidents;
mod orders;
mod queue;
mod reader;
mod repair;
mod replay;
mod reviews;
mod team;
mod writes;

use crate::domain::value::ids::DecisionId;
use hand_ins::HandIns;
use reviews::AllPicks;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::dialogs::Survey;
use super::incidents::IncidentQuery;
use super::listing::QUEUES;
use super::model::{Ask, CaseQuery, Export, FrameQuery, Model, Msg, QueueQuery, SearchQuery};
use super::repair::{Preparation, Repair};
use super::writes::WritesQuery;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::types::case::Remedy;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, RunId, StepId};
use crate::domain::value::limits::BULK_CASES;
use crate::domain::value::time::Time;
use crate::operator::{Bulk, CaseRow, Choice, Listed, OperatorSession, Page, PolicyDraft};
use reader::{BETWEEN_READS, Outbox, PULSE, Sessions, until_due};

/// A store that takes longer than this to answer counts as lost.
const ANSWERS_WITHIN: Duration = Duration::from_secs(4);
/// Each reader keeps only the newest request.
pub struct Feed {
    sessions: Sessions,
    outbox: Outbox,
    queue: watch::Sender<QueueQuery>,
    case: watch::Sender<CaseQuery>,
    draft: watch::Sender<(usize, Option<PolicyDraft>)>,
    search: watch::Sender<Option<SearchQuery>>,
    writes: watch::Sender<Option<WritesQuery>>,
    write: watch::Sender<Option<(usize, StepId)>>,
    incident: watch::Sender<IncidentQuery>,
    replay: watch::Sender<Option<(usize, RunId)>>,
    frame: watch::Sender<Option<FrameQuery>>,
    survey: watch::Sender<Option<(usize, Survey)>>,
    presence: watch::Sender<(usize, Option<CaseId>)>,
    telling_presence: Option<JoinHandle<()>>,
    picks: watch::Sender<AllPicks>,
    saving_reviews: Option<JoinHandle<()>>,
    tasks: JoinSet<()>,
    pub hand_ins: HandIns,
}

impl Feed {
    pub fn start(sessions: Sessions, query: QueueQuery, outbox: Outbox) -> Feed {
        let queue = watch::Sender::new(query);
        let case = watch::Sender::default();
        let stale = watch::Sender::new(());
        let (draft, search, writes, write, incident, replay, frame, survey, presence, telling_presence, tasks) =
            Default::default();
        let (picks, saving_reviews) = Default::default();
        let mut feed = Feed {
            sessions,
            outbox,
            queue,
            case,
            draft,
            search,
            writes,
            write,
            incident,
            replay,
            frame,
            survey,
            presence,
            telling_presence,
            picks,
            saving_reviews,
            tasks,
            hand_ins: HandIns::default(),
        };
        let sessions = &feed.sessions;
        let outbox = &feed.outbox;
        let tasks = &mut feed.tasks;
        tasks.spawn(replay::read_frames(feed.frame.subscribe(), outbox.clone()));
        if let Some(first) = sessions.first() {
            tasks.spawn(queue::read_queues(
                sessions.clone(),
                feed.queue.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(read_cases(
                sessions.clone(),
                feed.case.subscribe(),
                feed.picks.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(replay::read_hits(
                sessions.clone(),
                feed.search.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(replay::read_replays(
                sessions.clone(),
                feed.replay.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(writes::read_writes(
                sessions.clone(),
                feed.writes.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(writes::read_pages(
                sessions.clone(),
                feed.write.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(incidents::read_incidents(
                sessions.clone(),
                feed.incident.subscribe(),
                stale.subscribe(),
                outbox.clone(),
            ));
            tasks.spawn(preview_drafts(sessions.clone(), feed.draft.subscribe(), outbox.clone()));
            tasks.spawn(team::read_surveys(sessions.clone(), feed.survey.subscribe(), outbox.clone()));
            feed.telling_presence =
                Some(tokio::spawn(team::tell_presence(sessions.clone(), feed.presence.subscribe(), stale.clone())));
            feed.saving_reviews =
                Some(tokio::spawn(reviews::save(sessions.clone(), feed.picks.subscribe(), outbox.clone())));
            tasks.spawn(reviews::remove_closed(sessions.clone()));
            tasks.spawn(relay_hints(first.clone(), stale.clone()));
            tasks.spawn(status(first.clone(), stale, outbox.clone()));
        }
        feed
    }

    pub fn want(&mut self, model: &Model) {
        fn set<T: PartialEq>(wanted: &watch::Sender<T>, new: T) {
            wanted.send_if_modified(|old| std::mem::replace(old, new) != *old);
        }
        self.keep_review(model);
        set(&self.case, model.case_query());
        set(&self.draft, (model.seat, model.draft()));
        set(&self.queue, model.queue_query());
        set(&self.search, model.search_query());
        set(&self.replay, model.player.as_ref().map(|player| (model.seat, player.run)));
        set(&self.writes, model.writes_query());
        set(&self.write, model.write_query());
        set(&self.incident, model.incident_query());
        set(&self.frame, model.frame_query());
        set(&self.survey, model.survey().map(|sheet| (model.seat, sheet.of)));
        set(&self.presence, (model.seat, model.looks_at()));
        while self.tasks.try_join_next().is_some() {}
    }

    pub fn keep_review(&self, model: &Model) {
        self.picks.send_if_modified(|all| reviews::note_picks(all, model));
    }

    pub async fn end(self) {
        drop(self.picks);
        if let Some(task) = self.saving_reviews {
            let _ = timeout(ANSWERS_WITHIN, task).await;
        }

        drop(self.presence);
        if let Some(task) = self.telling_presence {
            let _ = timeout(PULSE, task).await;
        }
    }

    pub fn mark(&mut self, QueueQuery { seat, tab, filter, order, .. }: QueueQuery) {
        let session = self.sessions[seat].clone();
        let kinds = QUEUES[tab].holds.kinds();
        self.report(
            async move { Msg::Marked(tab, session.queue(Listed::new(&kinds, &filter), order, BULK_CASES).await) },
        );
    }

    pub fn plan_bulk(&mut self, seat: usize, sheet: Time, rows: Vec<CaseRow>, remedy: Remedy) {
        let session = self.sessions[seat].clone();
        let outbox = self.outbox.clone();
        self.report(async move { team::plan_bulk(&session, sheet, &rows, remedy, &outbox).await });
    }

    pub fn decide_bulk(&mut self, seat: usize, sheet: Time, bulk: Arc<Bulk>, choice: Box<Choice>) {
        let session = self.sessions[seat].clone();
        let outbox = self.outbox.clone();
        let hand_ins = self.hand_ins.clone();
        self.report(async move { team::decide_bulk(&session, sheet, &bulk, &choice, (&outbox, &hand_ins)).await });
    }

    pub fn find(&mut self, seat: usize, id: String) {
        let session = self.sessions[seat].clone();
        self.report(async move {
            let found = session.find(id.clone()).await;
            Msg::Found(id, found)
        });
    }

    pub fn read_raw(&mut self, seat: usize, id: CaseId) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Raw(id, session.raw(id).await) });
    }

    pub fn decide(&mut self, seat: usize, page: Arc<Page>, choice: Box<Choice>) {
        let session = self.sessions[seat].clone();
        let case = page.id;
        let handed = self.hand_ins.track(decide(session.clone(), page, *choice));
        self.report(async move { Msg::Ruled(case, async { session.until_taken(handed.await?).await }.await) });
    }

    pub fn read_assignees(&mut self, seat: usize, cases: Vec<CaseId>) {
        let session = self.sessions[seat].clone();
        self.report(async move {
            let found = session.assignees(cases.clone()).await;
            Msg::Assignees(cases, found)
        });
    }

    pub fn read_policies(&mut self, seat: usize) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Policies(session.policies().await) });
    }

    pub fn look(&mut self, seat: usize, run: RunId, steps: Vec<StepId>) {
        let session = self.sessions[seat].clone();
        self.report(async move {
            let found = async { session.revealed(session.look(run, &steps).await?).await }.await;
            Msg::Revealed((run, steps), found)
        });
    }

    pub fn check(&mut self, seat: usize, write: Box<WriteRow>) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Checked(write.id, repair::check(&session, &write).await) });
    }

    pub fn prepare(&mut self, seat: usize, asked_at: Time, what: Preparation) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Prepared(asked_at, repair::prepare(&session, what).await.map(Box::new)) });
    }

    pub fn repair(&mut self, seat: usize, repair: Box<Repair>) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Repaired(repair::hand_in(&session, *repair).await) });
    }

    pub fn export(&mut self, seat: usize, what: Export) {
        let session = self.sessions[seat].clone();
        self.report(async move { Msg::Exported(export::export(&session, what).await) });
    }

    pub fn order(&mut self, seat: usize, ask: Ask) {
        let session = self.sessions[seat].clone();
        let hand_ins = self.hand_ins.clone();
        self.report(async move {
            let done = orders::carry_out(&session, &ask, &hand_ins).await;
            Msg::Ordered(ask, done)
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

async fn decide(session: Arc<OperatorSession>, page: Arc<Page>, choice: Choice) -> Result<DecisionId> {
    let choice = Choice { lines: crate::render::as_shown(&page, &[], session.clock.now()), ..choice };
    session.decide(&page, &choice).await
}

async fn relay_hints(session: Arc<OperatorSession>, stale: watch::Sender<()>) {
    let mut changes = session.changes();
    while changes.changed().await.is_ok() {
        stale.send_replace(());
        sleep(BETWEEN_READS).await;
    }
}

/// Makes up for lost hints, and watches the store and the workers.
async fn status(session: Arc<OperatorSession>, stale: watch::Sender<()>, outbox: Outbox) {
    let mut known = None;
    loop {
        let look = async { Ok((session.stamp().await?, session.status().await?)) };
        let seen: Result<_> = timeout(ANSWERS_WITHIN, look)
            .await
            .unwrap_or_else(|_| Err(Kind::Unavailable.because("the store does not answer")));
        let stamp = seen.as_ref().ok().map(|(stamp, status)| (*stamp, status.anchored_at));
        if std::mem::replace(&mut known, stamp) != stamp {
            stale.send_replace(());
        }
        let _ = outbox.send(Msg::Status(seen.map(|(_, status)| status))).await;
        sleep(PULSE).await;
    }
}

async fn read_cases(
    sessions: Sessions,
    mut wanted: watch::Receiver<CaseQuery>,
    picks: watch::Receiver<AllPicks>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    loop {
        let CaseQuery { seat, case, item, has_review } = *wanted.borrow_and_update();
        let mut failed = false;
        if let Some(id) = case {
            let read = async {
                let page = sessions[seat].follow_page(id).await?;
                if let Some(place) = item.filter(|_| page.batch.is_some()) {
                    let _ = outbox.send(Msg::Item(id, sessions[seat].item(id, place).await.map(Arc::new))).await;
                }
                Ok(Arc::new(page))
            };
            let page: Result<Arc<Page>> = read.await;
            failed = page.is_err();
            let mut message = Msg::Page(id, page.clone());
            if let Some(page) = page.ok().filter(|page| page.batch.is_some() && !has_review) {
                let known = picks.borrow().get(&(seat, id)).cloned();
                if let Some(review) = reviews::take_up(&sessions[seat], page.clone(), known, &outbox).await {
                    message = Msg::BatchPage(seat, page, review.into());
                }
            }
            let _ = outbox.send(message).await;
        }
        until_due(&mut wanted, &mut stale, failed).await;
    }
}

async fn preview_drafts(sessions: Sessions, mut wanted: watch::Receiver<(usize, Option<PolicyDraft>)>, outbox: Outbox) {
    while wanted.changed().await.is_ok() {
        let (seat, draft) = wanted.borrow_and_update().clone();
        if let Some(draft) = draft {
            let preview = sessions[seat].preview(draft.clone().into()).await;
            let _ = outbox.send(Msg::Previewed(draft, preview.into())).await;
        }
    }
}
