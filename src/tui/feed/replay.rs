//! The background work of the reviewer's tab: searches, replays, their frames, and exports.

use std::sync::Arc;

use tokio::sync::watch;

use super::reader::{Outbox, Sessions, until_due};
use crate::audit;
use crate::domain::projection::query::Query;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::text::count;
use crate::home::write_whole;
use crate::operator::OperatorSession;
use crate::tui::model::{Export, FrameQuery, Msg, SearchQuery};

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

/// Says what was written where.
pub async fn export(session: &OperatorSession, what: Export) -> Result<String> {
    let folder = session.home.path().join("exports");
    match what {
        Export::Run(run) => {
            let report = folder.join(format!("{run}.md"));
            let bundle = folder.join(format!("{run}.evidence.json"));
            write_whole(&report, audit::markdown(&session.replay(run).await?, false).await?.as_bytes())?;
            write_whole(&bundle, session.bundle(run, false).await?.as_bytes())?;
            Ok(format!("Wrote {} and, beside it, the report as .md", bundle.display()))
        }
        Export::Risks => {
            let day = session.clock.now().written(&session.zone, "%F");
            let version = session.contract_version().await?;
            let text = audit::risks_as_markdown(
                &session.risks().await?,
                &format!("Contract version {version}, on {day}"),
                &session.zone,
            );
            let file = folder.join(format!("risks-{day}.md"));
            write_whole(&file, text.as_bytes()).map(|()| format!("Wrote {}", file.display()))
        }
        Export::Search(text) => {
            let hits = session.search(Query::parse(&text)?, usize::MAX).await?;
            let file = folder.join(session.clock.now().written(&session.zone, "runs-%FT%H%M%S.csv"));
            write_whole(&file, audit::csv(&hits, &session.zone).as_bytes())?;
            Ok(format!("Wrote {} to {}", count(hits.len(), "run"), file.display()))
        }
    }
}
