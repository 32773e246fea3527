//! Rebuilds the rows, once the events that they follow from have been verified.

use std::sync::Arc;

use serde::Serialize;

use super::Verifier;
use super::rows::Progress;
use crate::domain::value::error::{Kind, Result};
use crate::integrity::Integrity;
use crate::store::{Age, Corrected, Folded, OnLoss, RunRange};

#[derive(Serialize)]
pub struct Rebuilt {
    pub events: i64,
    pub runs: usize,
    /// Whether the schema was of an earlier release. Then rows that differ are no sign of damage.
    pub upgraded: bool,
    pub corrected: Corrected,
}

/// Brings the schema and the rows up to date, or changes nothing.
///
/// Most of the reading is done before the lock is taken, so that workers wait only while wrong rows are rewritten.
/// Anchors are not consulted: a store that is behind them stays held, and must open for a person to release it.
pub async fn rebuild(integrity: &Arc<Integrity>, on_loss: OnLoss, progress: Progress<'_>) -> Result<Rebuilt> {
    // Without the keys, an event that a database writer made up would pass.
    let keys = integrity.keys.require()?;
    let mut verifier = Verifier::new(integrity, progress);
    verifier.require_sound_chains().await?;
    let mut tally = Tally { runs: 0, progress };
    let mut wrong_ranges = None;
    let mut altered_indexes = Vec::new();
    if integrity.store.age().await? == Age::Current {
        wrong_ranges = Some(find_wrong_ranges(integrity, &mut tally).await?);
        altered_indexes = integrity.store.altered_indexes().await?;
    }

    let mut rebuild = integrity.store.begin_rebuild(on_loss).await?;
    verifier.require_sound_chains().await?;
    rebuild.migrate().await?;
    match wrong_ranges {
        // A range that was right has stayed so, since a worker writes rows along with their events.
        Some(ranges) if rebuild.age == Age::Current => {
            for range in ranges {
                tally.add(&rebuild.rewrite_runs(&range).await?);
            }
            for (chain, fault) in altered_indexes {
                rebuild.rewrite_index(&chain, Some(fault)).await?;
            }
        }
        _ => {
            tally.runs = 0;
            let mut next = Some(String::new());
            while let Some(from) = next {
                let range = rebuild.run_range(from).await?;
                tally.add(&rebuild.rewrite_runs(&range).await?);
                next = range.until;
            }
            for summary in &verifier.found.chains {
                rebuild.rewrite_index(&summary.chain.parse()?, None).await?;
            }
        }
    }
    rebuild.rewrite_tickets(&verifier.tickets).await?;
    rebuild
        .rewrite_search_hashes(|run, secret| Some(keys.search_hash(&keys.unlock(run, secret).ok()?.plain())))
        .await?;
    let upgraded = rebuild.age == Age::OlderSchema;
    let corrected = rebuild.commit().await?;
    Ok(Rebuilt { events: verifier.found.events, runs: tally.runs, upgraded, corrected })
}

/// Counts the runs whose rows are done with.
struct Tally<'a> {
    runs: usize,
    progress: Progress<'a>,
}

impl Tally<'_> {
    fn add(&mut self, folded: &Folded) {
        self.runs += folded.runs.len();
        (self.progress)(folded.runs.iter().map(|(_, events)| events.len()).sum());
    }
}

async fn find_wrong_ranges(integrity: &Integrity, tally: &mut Tally<'_>) -> Result<Vec<RunRange>> {
    let mut wrong = Vec::new();
    let mut next = Some(String::new());
    while let Some(from) = next {
        let range = integrity.store.run_range(from).await?;
        let folded = integrity.store.folded(&range).await?;
        next = range.until.clone();
        if folded.wrong_rows.is_empty() && folded.unreadable.is_empty() {
            tally.add(&folded);
        } else {
            wrong.push(range);
        }
    }
    Ok(wrong)
}

impl Verifier<'_> {
    async fn require_sound_chains(&mut self) -> Result<()> {
        self.load_keys().await?;
        self.chains().await?;
        match self.found.breaks.first() {
            Some(first) => Err(Kind::Damaged
                .because(&first.message)
                .hint("Nothing was changed. See `indoubt audit verify` and `indoubt store restore`.")),
            None => Ok(()),
        }
    }
}
