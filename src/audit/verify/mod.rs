//! Checks a store, or a bundle, from end to end.

mod anchors;
mod bundle;
mod chains;
mod rows;
mod signed;
mod tickets;

use std::sync::Arc;

pub use bundle::{Trust, verify_bundle};
use serde::Serialize;

use crate::domain::anchor::Release;
use crate::domain::chain::PublicKey;
use crate::domain::digest::Digest;
use crate::domain::error::{Kind, Result};
use crate::domain::ids::{Name, RunId};
use crate::domain::roster::Roster;
use crate::domain::time::Time;
use crate::site::{Place, Site};

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub installation: Option<PublicKey>,
    /// For a bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    pub events: i64,
    pub decisions: usize,
    pub runs: usize,
    pub payloads: usize,
    pub anchors: usize,
    /// False without the installation's keys. Then only what is anchored is proven.
    pub hmacs_checked: bool,
    pub chains: Vec<ChainSummary>,
    /// Each time that the store went back, and who accepted it.
    pub releases: Vec<Released>,
    /// What could not be checked, and is no break.
    pub notes: Vec<String>,
    /// The first break of each chain, and the first among the anchors, the rows and the payloads.
    pub breaks: Vec<Break>,
}

#[derive(Debug, Serialize)]
pub struct ChainSummary {
    pub chain: String,
    /// How many events verify, from the first.
    pub events: i64,
    pub head: Digest,
    /// How many of them an anchor vouches for, and the newest anchor that does.
    pub anchored: i64,
    pub anchored_at: Option<Time>,
}

#[derive(Debug, Serialize)]
pub struct Released {
    pub operator: Name,
    #[serde(flatten)]
    pub release: Release,
}

#[derive(Debug, Serialize)]
pub struct Break {
    pub chain: Option<String>,
    pub seq: Option<i64>,
    pub kind: BreakKind,
    pub message: String,
}

crate::domain::words! {
    pub enum BreakKind {
        Missing, Altered, Misplaced, Forged, BadSignature, BadHead, Truncated, Rewritten, BadAnchor, BadRow, BadPayload,
    }
}

impl BreakKind {
    fn at(self, chain: &str, seq: i64, what: &str) -> Break {
        let message = format!("the chain {chain} breaks at event {seq}: {what}");
        Break { chain: Some(chain.into()), seq: Some(seq), kind: self, message }
    }

    fn because(self, message: impl Into<String>) -> Break {
        Break { chain: None, seq: None, kind: self, message: message.into() }
    }
}

struct Verifier<'a> {
    site: &'a Arc<Site>,
    roster: Roster,
    tickets: tickets::Tickets,
    found: Verification,
    /// Is told how many more events have been checked. Each is gone through twice.
    progress: &'a (dyn Fn(usize) + Sync),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Events, signatures and anchors.
    Chains,
    /// Also the rows and payloads beside them.
    All,
}

pub async fn verify(
    site: &Arc<Site>,
    anchors: &[Place],
    depth: Depth,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Verification> {
    // The keys follow the roster. If that is broken, the walk below says where.
    site.roster().await.map(drop).or_else(|error| if error.kind == Kind::Unavailable { Err(error) } else { Ok(()) })?;
    let found = Verification { hmacs_checked: site.keys().is_ok(), ..Verification::default() };
    let mut verifier = Verifier { site, roster: Roster::default(), tickets: Default::default(), found, progress };
    verifier.chains().await?;
    verifier.anchors(anchors).await?;
    // Rows cannot be held against events that are broken themselves.
    if verifier.found.breaks.is_empty() && depth == Depth::All {
        verifier.rows().await?;
    }
    match depth {
        Depth::All => verifier.payloads().await?,
        Depth::Chains => verifier.found.notes.push("Runs' rows and payloads were not checked.".into()),
    }
    let Verifier { roster, mut found, .. } = verifier;
    found.notes.extend(
        roster
            .restored
            .map(|at| format!("The store is a backup from {at}, and sends nothing until `indoubt audit release`.")),
    );
    found.releases = roster.releases.into_iter().map(|(operator, release)| Released { operator, release }).collect();
    Ok(Verification { ok: found.breaks.is_empty(), installation: roster.installation, ..found })
}
