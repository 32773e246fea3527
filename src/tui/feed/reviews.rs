//! Keeps what each operator has opened and left out of a batch in the home, so that it outlasts a quit or a crash.

use crate::domain::value::digest::to_json;
use crate::home::write_whole;
use crate::tui::feed::CaseId;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::reader::{Outbox, Sessions};
use crate::domain::value::error::{Kind, Result};
use crate::operator::{ItemTable, OperatorSession, Page, Picks};
use crate::render::review::Review;
use crate::tui::model::{Model, Msg};

/// By seat and batch, the picks since the workbench started. They may be newer than their files.
pub type AllPicks = HashMap<(usize, CaseId), Arc<Picks>>;

fn folder(session: &OperatorSession) -> PathBuf {
    session.home.path().join("reviews").join(session.name.as_str())
}

fn file(session: &OperatorSession, case: CaseId) -> PathBuf {
    folder(session).join(format!("{case}.json"))
}

/// Notes the picks of the batch on the screen. Returns whether they have changed.
pub fn note_picks(all: &mut AllPicks, model: &Model) -> bool {
    let Some((open, review)) = model.open.as_ref().and_then(|open| Some((open, open.review.as_ref()?))) else {
        return false;
    };
    let key = (model.seat, open.page.id);
    let has_changed = review.picks != *all.get(&key).cloned().unwrap_or_default();
    if has_changed {
        all.insert(key, review.picks.clone().into());
    }
    has_changed
}

/// A review of the batch on `page`, as its operator left it. `known` are the picks in memory.
pub async fn take_up(
    session: &OperatorSession,
    page: Arc<Page>,
    known: Option<Arc<Picks>>,
    outbox: &Outbox,
) -> Option<Review> {
    let picks = match known {
        _ if !page.open => Ok(Picks::default()),
        Some(picks) => Ok(Picks::clone(&picks)),
        None => read(&file(session, page.id)).await,
    };
    if let Err(error) = &picks {
        let _ = outbox.send(Msg::ReviewTrouble(error.clone().hint("This review starts afresh."))).await;
    }
    let review = move || {
        let batch = page.batch.as_ref()?;
        Some(Review::new(ItemTable::of(batch, &page.findings).into(), batch, picks.unwrap_or_default()))
    };
    spawn_blocking(review).await.ok()?
}

async fn read(path: &Path) -> Result<Picks> {
    let unreadable = |why: String| Kind::Damaged.because(format!("cannot read {}: {why}", path.display()));
    match tokio::fs::read(path).await {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Picks::default()),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// Ends once the last change has been saved.
pub async fn save(sessions: Sessions, mut wanted: watch::Receiver<AllPicks>, outbox: Outbox) {
    let mut saved = AllPicks::new();
    while wanted.changed().await.is_ok() {
        let all = wanted.borrow_and_update().clone();
        for ((seat, case), picks) in all {
            if saved.insert((seat, case), picks.clone()).is_some_and(|earlier| Arc::ptr_eq(&earlier, &picks)) {
                continue;
            }
            let path = file(&sessions[seat], case);
            if let Ok(Err(error)) = spawn_blocking(move || write(&path, &picks)).await {
                let _ = outbox.try_send(Msg::ReviewTrouble(error.hint("This review lasts only until you quit.")));
            }
        }
    }
}

fn write(path: &Path, picks: &Picks) -> Result<()> {
    if *picks != Picks::default() {
        return write_whole(path, to_json(picks).as_bytes());
    }
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Kind::Unavailable.because(format!("cannot remove {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Removes the reviews of batches that have closed since. One that fails is tried again at the next start.
pub async fn remove_closed(sessions: Sessions) {
    for session in sessions.iter() {
        for path in std::fs::read_dir(folder(session)).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let case = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if session.row(case).await.is_ok_and(|row| row.is_some_and(|row| !row.open)) {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}
