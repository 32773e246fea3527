//! The background work of triage and teamwork: presence, bulk decisions, and the figures.

use super::hand_ins::HandIns;
use futures_util::FutureExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::reader::{BETWEEN_READS, Outbox, Sessions};
use crate::domain::types::case::Remedy;
use crate::domain::value::ids::CaseId;
use crate::domain::value::time::Time;
use crate::operator::{Bulk, CaseRow, Choice, OperatorSession};
use crate::render::bulk_as_shown;
use crate::tui::dialogs::{BulkNews, Survey, Surveyed};
use crate::tui::model::Msg;

/// Someone who runs down the queue has not opened each case on the way.
const RESTS_FOR: Duration = Duration::from_millis(80);
const STILL_HERE_EVERY: Duration = Duration::from_secs(15);
const SURVEY_EVERY: Duration = Duration::from_secs(3);
const FOLLOW_FOR: Duration = Duration::from_secs(300);

/// Ends once its sender has gone, with a last word that the operator has left.
pub async fn tell_presence(
    sessions: Sessions,
    mut wanted: watch::Receiver<(usize, Option<CaseId>)>,
    stale: watch::Sender<()>,
) {
    let mut seat = 0;
    let mut told = None;
    loop {
        let waited = timeout(STILL_HERE_EVERY, wanted.changed()).await;
        let has_left = matches!(waited, Ok(Err(_)));
        while matches!(timeout(RESTS_FOR, wanted.changed()).await, Ok(Ok(()))) {}
        let (now_seat, case) = *wanted.borrow_and_update();
        // A colleague who is not told loses only a hint.
        if now_seat != seat || has_left {
            let _ = sessions[seat].move_on(told.take(), None).await;
        }
        if has_left {
            return;
        }
        let _ = sessions[now_seat].move_on(told, case).await;
        seat = now_seat;
        told = case;
        if waited.is_err() {
            // Claims and others' presence lapse with no event.
            stale.send_replace(());
        }
    }
}

pub async fn read_surveys(sessions: Sessions, mut wanted: watch::Receiver<Option<(usize, Survey)>>, outbox: Outbox) {
    loop {
        let query = *wanted.borrow_and_update();
        if let Some((seat, survey)) = query {
            let found = match survey {
                Survey::Health(window) => {
                    sessions[seat].health(window).await.map(|health| Surveyed::Health(health.into()))
                }
                Survey::Risks => sessions[seat].risks().await.map(Surveyed::Risks),
            };
            let _ = outbox.send(Msg::Surveyed(survey, found.map(Arc::new))).await;
        }
        if matches!(timeout(SURVEY_EVERY, wanted.changed()).await, Ok(Err(_))) {
            return;
        }
    }
}

/// Sends what `news` gives at short intervals until `work` is done.
async fn reporting<T>(work: impl Future<Output = T>, sheet: Time, outbox: &Outbox, news: impl Fn() -> BulkNews) -> T {
    let report = async {
        loop {
            sleep(BETWEEN_READS).await;
            let _ = outbox.send(Msg::Bulk(sheet, news())).await;
        }
    };
    tokio::select! {
        done = work => done,
        never = report => never,
    }
}

pub async fn plan_bulk(
    session: &OperatorSession,
    sheet: Time,
    rows: &[CaseRow],
    remedy: Remedy,
    outbox: &Outbox,
) -> Msg {
    let read = AtomicUsize::new(0);
    let count = || _ = read.fetch_add(1, Ordering::Relaxed);
    let planned = reporting(session.plan_bulk(rows, remedy, &count), sheet, outbox, || {
        BulkNews::Read(read.load(Ordering::Relaxed))
    });
    Msg::Bulk(sheet, BulkNews::Planned(planned.await.map(Arc::new)))
}

pub async fn decide_bulk(
    session: &OperatorSession,
    sheet: Time,
    bulk: &Bulk,
    choice: &Choice,
    (outbox, hand_ins): (&Outbox, &HandIns),
) -> Msg {
    let fates = Mutex::new(vec![None; bulk.items.len()]);
    let fates = || fates.lock().unwrap_or_else(PoisonError::into_inner);
    let (shown, told) = (bulk_as_shown(bulk), |at: usize, fate| fates()[at] = Some(fate));
    let work = async {
        let _ = hand_ins.track(session.decide_bulk(bulk, choice, &shown, &told).map(Ok)).await;
        let handed = Vec::from_iter(fates().iter().flatten().cloned());
        let _ = timeout(FOLLOW_FOR, session.follow_bulk(bulk, handed, &told)).await;
    };
    reporting(work, sheet, outbox, || BulkNews::Fates(fates().clone())).await;
    Msg::Bulk(sheet, BulkNews::Fates(fates().clone()))
}
