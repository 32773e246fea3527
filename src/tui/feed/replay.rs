//! The background work of replays: searches for runs, their events, and their frames.

use std::sync::Arc;

use tokio::sync::watch;

use super::reader::{Outbox, Sessions, until_due};
use crate::domain::projection::query::Query;
use crate::domain::value::ids::RunId;
use crate::tui::model::{FrameQuery, Msg, SearchQuery};

pub async fn read_hits(
    sessions: Sessions,
    mut wanted: watch::Receiver<Option<SearchQuery>>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    loop {
        let query = wanted.borrow_and_update().clone();
        if let Some(query) = query {
            let hits = async { sessions[query.seat].search(Query::parse(&query.text)?, query.limit).await }.await;
            let _ = outbox.send(Msg::Hits(query, hits)).await;
        }
        until_due(&mut wanted, &mut stale, false).await;
    }
}

pub async fn read_replays(
    sessions: Sessions,
    mut wanted: watch::Receiver<Option<(usize, RunId)>>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    let mut known = None;
    loop {
        let (query, mut failed) = (*wanted.borrow_and_update(), false);
        if let Some((seat, run)) = query {
            let stamp = sessions[seat].replay_stamp(run).await.ok();
            if known.replace(stamp.clone()) != Some(stamp) {
                let read = sessions[seat].replay(run).await.map(Arc::new);
                failed = read.is_err();
                let _ = outbox.send(Msg::Replay(run, read)).await;
            }
        }
        if until_due(&mut wanted, &mut stale, failed).await || failed {
            known = None;
        }
    }
}

pub async fn read_frames(mut wanted: watch::Receiver<Option<FrameQuery>>, outbox: Outbox) {
    while wanted.changed().await.is_ok() {
        let query = wanted.borrow_and_update().clone();
        if let Some(FrameQuery(replay, place)) = query {
            let _ = outbox.send(Msg::Frame(replay.frame(place).await.map(Arc::new))).await;
        }
    }
}
