//! Keeps the list of incidents, and the one that is shown, up to date.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::Instant;

use super::reader::{Outbox, Sessions, rest_until_due};
use super::repair::preview_undo;
use crate::domain::projection::write_row::WriteRow;
use crate::operator::{IncidentPage, UndoPreview};
use crate::tui::incidents::{IncidentQuery, ShownIncident};
use crate::tui::model::Msg;

/// A preview reads every target from its system. A larger incident gets one only when its undo is asked for.
const MOST_PREVIEWED_UNASKED: usize = 200;

pub async fn read_incidents(
    sessions: Sessions,
    mut wanted: watch::Receiver<IncidentQuery>,
    mut stale: watch::Receiver<()>,
    outbox: Outbox,
) {
    // The writes as they stood at the last preview, and that preview if it could be made.
    let mut previewed: (Vec<WriteRow>, Option<Arc<UndoPreview>>) = Default::default();
    loop {
        let (IncidentQuery { seat, shown }, began) = (*wanted.borrow_and_update(), Instant::now());
        let session = &sessions[seat];
        if let Ok(rows) = session.incidents().await {
            let _ = outbox.send(Msg::Incidents(rows)).await;
        }
        let Some(id) = shown else {
            previewed = Default::default();
            rest_until_due(began.elapsed(), &mut wanted, &mut stale, false).await;
            continue;
        };
        let read = session.incident(id).await.map(Arc::new);
        let took = began.elapsed();
        let shown = |page: Arc<IncidentPage>| {
            let undo = previewed.1.clone().filter(|_| previewed.0 == page.timeline);
            Box::new(ShownIncident { page, undo })
        };
        let _ = outbox.send(Msg::Incident(id, read.clone().map(shown))).await;
        match read {
            Ok(page) if previewed.0 != page.timeline && is_worth_previewing(&page) => {
                let writes = page.timeline.iter().rev().filter(|write| write.undoes.is_none()).cloned().collect();
                tokio::select! {
                    preview = preview_undo(session, writes) => previewed = (page.timeline.clone(), preview.ok().map(Arc::new)),
                    Ok(()) = wanted.changed() => {}
                }
            }
            read => rest_until_due(took, &mut wanted, &mut stale, read.is_err()).await,
        }
    }
}

/// While undos are under way, each would outdate the preview.
fn is_worth_previewing(page: &IncidentPage) -> bool {
    let is_under_way = |write: &WriteRow| write.being_undone && write.case.is_none();
    page.incident.open && page.total.writes <= MOST_PREVIEWED_UNASKED && !page.timeline.iter().any(is_under_way)
}
