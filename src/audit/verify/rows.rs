//! Checks that each run's rows follow from its events, and that the payloads which those name are there.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};

use super::findings::{Break, BreakKind};
use super::signed;
use crate::domain::log::event::{Archive, Event};
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payloads;
use crate::integrity::Integrity;
use crate::store::{Folded, RunRange};

/// One of SQLite's readers is left for the chains.
const RANGES_AT_ONCE: usize = 3;

/// What is left to know of a range of runs, or of them all.
#[derive(Default)]
pub struct Checked {
    pub runs: usize,
    events: usize,
    archives: Vec<Archive>,
    /// How many archive files are not in this home.
    pub archives_elsewhere: usize,
    pub bad_row: Option<Break>,
    pub bad_payload: Option<Break>,
}

pub async fn check_all(integrity: &Arc<Integrity>, progress: Progress<'_>) -> Result<Checked> {
    let ranges = stream::try_unfold(Some(String::new()), async |from| {
        let Some(from) = from else { return Ok(None) };
        let range = integrity.store.run_range(from).await?;
        let next = range.until.clone();
        Ok(Some((beside(check(integrity.clone(), range)), next)))
    });
    let mut ranges = pin!(ranges.try_buffered(RANGES_AT_ONCE));
    let mut all = Checked::default();
    let mut archives = HashSet::new();
    while let Some(range) = ranges.try_next().await? {
        all.runs += range.runs;
        all.bad_row = all.bad_row.or(range.bad_row);
        all.bad_payload = all.bad_payload.or(range.bad_payload);
        for archive in range.archives.iter().filter(|archive| archives.insert(archive.digest)) {
            match integrity.read_archive(archive) {
                Ok(found) => all.archives_elsewhere += usize::from(found.is_none()),
                Err(error) => drop(all.bad_payload.get_or_insert(BreakKind::BadPayload.because(error.cause))),
            }
        }
        progress(range.events);
    }
    Ok(all)
}

async fn check(integrity: Arc<Integrity>, range: RunRange) -> Result<Checked> {
    let Folded { runs, payloads, unreadable, wrong_rows, .. } = integrity.store.folded(&range).await?;
    let fault = unreadable.first().or(wrong_rows.first());
    let mut bad_payload = runs.iter().find_map(|(run, events)| lost_payload(run, events, &payloads));
    let unerased = Vec::from_iter(runs.iter().filter(|(run, _)| !run.is_erased()).map(|(run, _)| run.id));
    if let Some(run) = integrity.store.run_with_lost_text(&unerased).await? {
        bad_payload.get_or_insert(BreakKind::BadPayload.because(format!("a payload of run {run} is missing")));
    }
    for (run, events) in &runs {
        if bad_payload.is_none() {
            bad_payload = text_not_as_typed(&integrity, run, events).await?;
        }
    }
    Ok(Checked {
        runs: runs.len(),
        events: runs.iter().map(|(_, events)| events.len()).sum(),
        archives: runs.iter().filter_map(|(run, _)| run.removed.clone()?.1).collect(),
        archives_elsewhere: 0,
        bad_row: fault.map(|fault| BreakKind::BadRow.because(fault.to_string())),
        bad_payload,
    })
}

async fn text_not_as_typed(integrity: &Integrity, run: &Run, events: &[Event]) -> Result<Option<Break>> {
    let wanted = events.iter().filter_map(|event| signed::typed_in(&event.entry)).map(|(typed, _)| typed);
    let mut payloads = Payloads::default();
    integrity.store.load(run.id, wanted.collect(), &mut payloads).await?;
    let event = events.iter().find(|event| !signed::is_as_typed(&event.entry, &payloads));
    let what = "its text is not what its operator signed";
    Ok(event.map(|event| BreakKind::BadSignature.at(&event.chain.to_string(), event.seq, what)))
}

fn lost_payload(run: &Run, events: &[Event], stored: &HashSet<(RunId, Digest)>) -> Option<Break> {
    let kept = |event: &Event| match &run.removed {
        Some((n, Some(_archive))) if event.entry.n <= *n => event.texts.into_iter().collect(),
        Some((n, None)) if event.entry.n <= *n => Vec::new(),
        _ => event.payloads(),
    };
    let event = events.iter().find(|event| kept(event).iter().any(|it| !stored.contains(&(run.id, it.0))))?;
    Some(BreakKind::BadPayload.because(format!("a payload of event {} of run {} is missing", event.entry.n, run.id)))
}

/// Is told how many more events have been checked. Each is gone through twice.
pub(super) type Progress<'a> = &'a (dyn Fn(usize) + Sync);

/// Starts `work` at once, on whichever core is free.
pub(super) fn beside<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = tokio::spawn(work);
    async { task.await? }
}
