//! Keeps the queue on the screen, and the counts of all queues, up to date.

use tokio::sync::watch;
use tokio::time::Instant;

use super::reader::{Outbox, Sessions, rest_until_due};
use crate::domain::projection::filter::Filter;
use crate::domain::types::case::CaseKind;
use crate::domain::value::error::Result;
use crate::domain::value::ids::CaseId;
use crate::operator::{Listed, OperatorSession};
use crate::tui::listing::QUEUES;
use crate::tui::model::{Msg, QueueQuery, Queued};

pub async fn read_queues(
    sessions: Sessions,
    mut wanted: watch::Receiver<QueueQuery>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    let mut counted = None;
    loop {
        let (query, began) = (wanted.borrow_and_update().clone(), Instant::now());
        let queued = read_queue(&sessions[query.seat], &query, &mut counted).await;
        let failed = queued.is_err();
        let took = began.elapsed();
        let _ = outbox.send(Msg::Queue(query, queued)).await;
        rest_until_due(took, &mut wanted, &mut stale, failed).await;
    }
}

/// The counts of all open cases, for a seat at one state of the store.
type Counted = Option<((usize, i64), Vec<(CaseKind, usize)>)>;

async fn read_queue(
    session: &OperatorSession,
    QueueQuery { seat, tab, filter, order, grouping, limit }: &QueueQuery,
    counted: &mut Counted,
) -> Result<Queued> {
    let counts = async {
        if !filter.is_empty() {
            return session.counts(filter.clone()).await;
        }
        let now = (*seat, session.stamp().await?);
        let counts = match counted.take().filter(|(then, _)| *then == now) {
            Some((_, counts)) => counts,
            None => session.counts(filter.clone()).await?,
        };
        Ok(counted.insert((now, counts)).1.clone())
    };
    let kinds = QUEUES[*tab].holds.kinds();
    let listed = Listed::new(&kinds, filter);
    let rows = async {
        if let Some(by) = grouping {
            return Ok(session
                .groups(listed.clone(), *by, *limit)
                .await?
                .into_iter()
                .map(|group| (group.first, group.cases))
                .unzip());
        }
        let mut rows = session.queue(listed.clone(), *order, *limit).await?;
        if listed.kinds.contains(&CaseKind::Batch) && !Filter::parse(filter)?.wants_closed() {
            let waiting: Vec<CaseId> = rows.iter().map(|row| row.id).collect();
            rows.extend(
                session
                    .running_batches(filter.clone(), *limit)
                    .await?
                    .into_iter()
                    .filter(|row| !waiting.contains(&row.id)),
            );
        }
        Ok((rows, Vec::new()))
    };
    let ((rows, sizes), counts, own_cases) = tokio::try_join!(rows, counts, session.own_cases())?;
    Ok(Queued { rows, sizes, counts, own_cases })
}
