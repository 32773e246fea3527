//! Keeps the table of writes, and the page of the selected one, up to date.

use tokio::sync::watch;
use tokio::time::Instant;

use super::reader::{Outbox, Sessions, rest_until_due, until_due};
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::operator::OperatorSession;
use crate::tui::model::Msg;
use crate::tui::writes::{FoundWrites, WritesQuery};

pub async fn read_writes(
    sessions: Sessions,
    mut wanted: watch::Receiver<Option<WritesQuery>>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    loop {
        let (query, began) = (wanted.borrow_and_update().clone(), Instant::now());
        if let Some(query) = query {
            // A slow search for half a word must not hold up the one for the whole of it.
            let found = tokio::select! {
                found = find(&sessions[query.seat], &query) => found,
                Ok(()) = wanted.changed() => continue,
            };
            let _ = outbox.send(Msg::Writes(query, found)).await;
        }
        rest_until_due(began.elapsed(), &mut wanted, &mut stale, false).await;
    }
}

async fn find(
    session: &OperatorSession,
    WritesQuery { text, order, grouping, limit, .. }: &WritesQuery,
) -> Result<FoundWrites> {
    if grouping.is_some() {
        let mut groups = session.write_groups(text.clone(), *grouping).await?;
        groups.truncate(*limit);
        if !groups.is_empty() {
            return Ok(FoundWrites::Groups(groups));
        }
    } else {
        let rows = session.writes(text.clone(), *order, *limit).await?;
        if !rows.is_empty() {
            return Ok(FoundWrites::Rows(rows));
        }
    }
    session.why_no_write(text.clone()).await.map(FoundWrites::Nothing)
}

pub async fn read_pages(
    sessions: Sessions,
    mut wanted: watch::Receiver<Option<(usize, StepId)>>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    loop {
        let (query, mut failed) = (*wanted.borrow_and_update(), false);
        if let Some((seat, id)) = query {
            let page = sessions[seat].write_page(id).await.map(Box::new);
            failed = page.is_err();
            let _ = outbox.send(Msg::WritePage(id, page)).await;
        }
        until_due(&mut wanted, &mut stale, failed).await;
    }
}
