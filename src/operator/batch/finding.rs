//! A finding as the page of a batch gives it.

use serde::{Deserialize, Serialize};

use crate::domain::types::batch::Manifest;
use crate::domain::types::batch::findings::{BatchFinding, FindingKind};
use crate::domain::value::ids::StepId;
use crate::domain::value::internal;
use crate::domain::value::money::Amount;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownFinding {
    pub kind: FindingKind,
    pub text: String,
    pub steps: Vec<StepId>,
    /// By currency.
    pub sums: Vec<Amount>,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub places: Vec<usize>,
}

impl ShownFinding {
    pub(super) fn all_of(manifest: &Manifest) -> Vec<ShownFinding> {
        let shown = |finding: BatchFinding| ShownFinding {
            kind: finding.kind,
            steps: finding.places.iter().filter_map(|at| Some(manifest.items.get(*at)?.step)).collect(),
            sums: finding.sums(&manifest.items),
            text: finding.text,
            places: finding.places,
        };
        manifest.findings().into_iter().map(shown).collect()
    }
}
