//! Checks what lies beside the events: the rows that follow from them, and their payloads.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use tokio::task::JoinHandle;

use super::{Break, BreakKind, Verifier};
use crate::domain::digest::Payloads;
use crate::domain::error::{Kind, Result};
use crate::domain::event::{Archive, Event};
use crate::domain::run::Run;
use crate::domain::text::count;
use crate::site::Site;
use crate::store::{Folded, INSTALLATION_SCOPE};

const STRETCHES_AT_ONCE: usize = 4;

/// What is left to know of a stretch of runs.
struct Checked {
    runs: usize,
    events: usize,
    archives: Vec<Archive>,
    bad_row: Option<Break>,
    bad_payload: Option<Break>,
}

async fn check(site: Arc<Site>, from: String, next: Option<String>) -> Result<Checked> {
    let Folded { runs, payloads, faults } = site.store.folded(&from, next).await?;
    Ok(Checked {
        runs: runs.len(),
        events: runs.iter().map(|(_, events)| events.len()).sum(),
        archives: runs.iter().filter_map(|(run, _)| run.removed.clone()?.1).collect(),
        bad_row: faults.into_iter().min().map(|(run, what)| BreakKind::BadRow.because(format!("in run {run}, {what}"))),
        bad_payload: runs.iter().find_map(|(run, events)| lost_payload(run, events, &payloads)),
    })
}

impl Verifier<'_> {
    pub(super) async fn rows(&mut self) -> Result<()> {
        let (mut archives, mut elsewhere, site) = (HashSet::new(), 0, self.site);
        let (mut bad_row, mut bad_payload) =
            (self.tickets.first_break(&self.site.store).await?, self.lost_contract().await?);
        let stretches = stream::try_unfold(Some(String::new()), async |from| {
            let Some(from) = from else { return Ok(None) };
            let next = site.store.next_stretch(&from).await?;
            Ok(Some((tokio::spawn(check(site.clone(), from, next.clone())), next)))
        });
        let joined =
            async |task: JoinHandle<_>| task.await.map_err(|panic| Kind::Damaged.because(panic.to_string()))?;
        let mut stretches = pin!(stretches.map_ok(joined).try_buffered(STRETCHES_AT_ONCE));
        while let Some::<Checked>(stretch) = stretches.try_next().await? {
            (bad_row, bad_payload) = (bad_row.or(stretch.bad_row), bad_payload.or(stretch.bad_payload));
            for archive in stretch.archives.iter().filter(|archive| archives.insert(archive.digest)) {
                match site.read_archive(archive) {
                    Ok(found) => elsewhere += usize::from(found.is_none()),
                    Err(error) => bad_payload = bad_payload.or(Some(BreakKind::BadPayload.because(error.cause))),
                }
            }
            (self.progress)(stretch.events);
            self.found.runs += stretch.runs;
        }
        self.found.notes.extend(
            (elsewhere > 0)
                .then(|| format!("Not in this home, and so not checked: {}.", count(elsewhere, "archive file"))),
        );
        self.found.breaks.extend(bad_row.into_iter().chain(bad_payload));
        Ok(())
    }

    async fn lost_contract(&self) -> Result<Option<Break>> {
        let mut seen = HashSet::new();
        for (at, edition) in self.roster.contracts.iter().enumerate() {
            let (mut found, mut texts) = (Payloads::default(), edition.texts());
            texts.retain(|text| seen.insert(*text));
            self.site.store.load(INSTALLATION_SCOPE, texts.clone(), &mut found).await?;
            if !texts.iter().all(|text| found.contains(*text)) {
                return Ok(Some(
                    BreakKind::BadPayload.because(format!("contract version {} is missing or was altered", at + 1)),
                ));
            }
        }
        Ok(None)
    }

    pub(super) async fn payloads(&mut self) -> Result<()> {
        let mut after = Default::default();
        loop {
            let page = self.site.store.payload_page(&after).await?;
            for ((scope, name), actual) in &page {
                if actual.is_none_or(|actual| actual.0.to_string() != *name) {
                    let message = format!("a payload of {scope} was altered: it does not match its commitment {name}");
                    self.found.breaks.push(BreakKind::BadPayload.because(message));
                    return Ok(());
                }
                self.found.payloads += 1;
            }
            match page.into_iter().next_back() {
                Some((last, _)) => after = last,
                None => return Ok(()),
            }
        }
    }
}

fn lost_payload(run: &Run, events: &[Event], stored: &HashSet<(String, String)>) -> Option<Break> {
    let (scope, removed) = (run.id.to_string(), run.removed.as_ref().map_or(0, |(n, _)| *n));
    let lacks = |event: &&Event| {
        event.entry.what.payloads().iter().any(|it| !stored.contains(&(scope.clone(), it.0.to_string())))
    };
    let event = events.iter().filter(|event| event.entry.n > removed).find(lacks)?;
    Some(BreakKind::BadPayload.because(format!("a payload of event {} of run {scope} is missing", event.entry.n)))
}
