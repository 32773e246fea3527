//! Checks a store, or a bundle, from end to end.

mod anchors;
mod bundle;
mod chains;
mod findings;
mod payloads;
mod rebuild;
mod rows;
mod signed;

use std::sync::Arc;

use crate::domain::state::directory::Directory;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::count;
use crate::integrity::{AnchorSink, Integrity};
use crate::store::{Age, TicketRows};
use findings::Released;
use rows::{Progress, beside};

pub use bundle::{Trust, verify_bundle};
pub use findings::{BreakKind, Verification};
pub use rebuild::{Rebuilt, rebuild};

struct Verifier<'a> {
    integrity: &'a Arc<Integrity>,
    directory: Directory,
    tickets: TicketRows,
    found: Verification,
    progress: Progress<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Events, signatures and anchors.
    Chains,
    /// Also the rows and payloads beside them.
    All,
}

pub async fn verify(
    integrity: &Arc<Integrity>,
    anchors: &[AnchorSink],
    depth: Depth,
    progress: Progress<'_>,
) -> Result<Verification> {
    let mut verifier = Verifier::new(integrity, progress);
    verifier.load_keys().await?;
    match depth {
        Depth::All if integrity.store.age().await? != Age::OlderSchema => verifier.everything(anchors).await?,
        // The rows of an earlier release cannot be compared with the events.
        Depth::All | Depth::Chains => {
            verifier.chains().await?;
            verifier.anchors(anchors).await?;
            verifier.found.notes.push("Runs' rows and payloads were not checked.".into());
        }
    }
    let Verifier { directory, mut found, .. } = verifier;
    found.notes.extend(
        directory
            .restored
            .map(|at| format!("The store is a backup from {at}, and sends nothing until `indoubt audit release`.")),
    );
    if directory.restored.is_none() && directory.losses.unreleased.is_some() {
        found.notes.push("The store has lost events, and sends nothing until `indoubt audit release`.".into());
    }
    found.releases = directory.releases.into_iter().map(|(operator, release)| Released { operator, release }).collect();
    Ok(Verification { ok: found.breaks.is_empty(), installation: directory.installation, ..found })
}

impl<'a> Verifier<'a> {
    fn new(integrity: &'a Arc<Integrity>, progress: Progress<'a>) -> Verifier<'a> {
        let found = Verification { hmacs_checked: integrity.keys.require().is_ok(), ..Verification::default() };
        Verifier { integrity, directory: Directory::default(), tickets: TicketRows::default(), found, progress }
    }

    /// The keys follow the directory. If that is broken, the walk along its chain says where.
    async fn load_keys(&self) -> Result<()> {
        match self.integrity.registry.directory().await {
            Err(error) if error.kind == Kind::Unavailable => Err(error),
            _ => Ok(()),
        }
    }

    async fn everything(&mut self, anchors: &[AnchorSink]) -> Result<()> {
        let integrity = self.integrity;
        let progress = self.progress;
        let (chains, rows, payloads) = tokio::join!(
            self.chains(),
            rows::check_all(integrity, progress),
            beside(payloads::check_all(integrity.clone()))
        );
        chains?;
        self.anchors(anchors).await?;
        let (sound, altered) = payloads?;
        self.found.payloads = sound;
        self.found.breaks.extend(altered);
        // Rows cannot be compared with events or payloads that are broken themselves.
        if self.found.breaks.is_empty() {
            let rows = rows?;
            let bad_index = integrity.store.altered_indexes().await?.into_iter().next().map(|(_, fault)| fault);
            let bad_ticket = self.tickets.first_fault(&integrity.store).await?;
            let bad_row = bad_index.or(bad_ticket).map(|fault| BreakKind::BadRow.because(fault)).or(rows.bad_row);
            let bad_payload = payloads::lost_contract(&integrity.store, &self.directory).await?.or(rows.bad_payload);
            // A lost text makes rows differ too, so it is named first.
            self.found.breaks.extend(bad_payload.into_iter().chain(bad_row));
            self.found.runs = rows.runs;
            if rows.archives_elsewhere > 0 {
                let files = count(rows.archives_elsewhere, "archive file");
                self.found.notes.push(format!("Not in this home, and so not checked: {files}."));
            }
        }
        Ok(())
    }
}
