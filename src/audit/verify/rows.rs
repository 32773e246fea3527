//! Checks what lies beside the events: the rows that follow from them, and their payloads.

use std::collections::HashSet;

use super::{Break, BreakKind, Verifier};
use crate::domain::digest::Payloads;
use crate::domain::error::Result;
use crate::domain::event::Event;
use crate::domain::run::Run;
use crate::domain::text::count;
use crate::store::INSTALLATION_SCOPE;

impl Verifier<'_> {
    pub(super) async fn rows(&mut self) -> Result<()> {
        let (mut from, mut archives, mut elsewhere) = (Some(String::new()), HashSet::new(), 0);
        let (mut bad_row, mut bad_payload) =
            (self.tickets.first_break(&self.site.store).await?, self.lost_contract().await?);
        while let Some(start) = from {
            let stretch = self.site.store.folded(&start).await?;
            let fault = stretch.faults.into_iter().min();
            bad_row = bad_row.or(fault.map(|(run, what)| BreakKind::BadRow.because(format!("in run {run}, {what}"))));
            for (run, events) in &stretch.runs {
                bad_payload = bad_payload.or_else(|| lost_payload(run, events, &stretch.payloads));
                if let Some((_, Some(archive))) = &run.removed
                    && archives.insert(archive.digest)
                {
                    match self.site.read_archive(archive) {
                        Ok(found) => elsewhere += usize::from(found.is_none()),
                        Err(error) => bad_payload = bad_payload.or(Some(BreakKind::BadPayload.because(error.cause))),
                    }
                }
                (self.progress)(events.len());
            }
            (self.found.runs, from) = (self.found.runs + stretch.runs.len(), stretch.next);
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
