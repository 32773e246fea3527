//! A case as it is put before a person. A decision's record holds this very page.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::comparison::{Comparison, Outgoing};
use super::held_call::UnknownTool;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::step::Tier;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name, RunId, StepId, Tenant};
use crate::domain::value::internal;
use crate::domain::value::money::Amount;
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::batch::ShownFinding;
use crate::operator::{Batch, Moment, Offer, PolicyDraft, Safeguard, Team};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub id: CaseId,
    pub kind: CaseKind,
    pub run: RunId,
    pub version: u32,
    pub title: String,
    pub remedies: Vec<Remedy>,
    /// For an open case about steps: what is known, and what is recommended.
    pub verdict: Option<String>,
    pub open: bool,
    pub tier: Tier,
    pub tenant: Tenant,
    pub agent: Name,
    pub opened_at: Time,
    pub due_at: Time,
    pub manifest: Digest,
    #[serde(flatten)]
    pub team: Team,
    /// What the run is doing.
    pub purpose: Vec<Note>,
    pub steps: Vec<StepLine>,
    /// Where it is stuck, or why it needs consent.
    pub situation: Vec<Note>,
    pub requests: Vec<Outgoing>,
    pub comparisons: Vec<Comparison>,
    pub offers: Vec<Offer>,
    /// The latest decision, and what has followed it.
    pub aftermath: Vec<Moment>,
    /// A decision that has been handed in, and that no worker has taken.
    pub waiting: Option<String>,
    /// The message for the system's support, once the case has been escalated.
    pub escalation: Option<String>,
    /// Another open case of the same run, to go on with.
    pub next_case: Option<(CaseId, CaseKind)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
    /// What stands out in a batch or a confirmation, the worst first.
    pub findings: Arc<Vec<ShownFinding>>,
    /// Whether it says something of another run, such as an earlier write.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub shows_other_runs: bool,
    /// The steps that it is about, with their undos, and the target of the chief one.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub about: (Vec<StepId>, Option<String>),
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub action: String,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub amount: Option<Amount>,
    /// Whether a decision that can be taken back has closed it.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub can_be_reopened: bool,
    /// The tool, if it is one that an admin can teach about.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub tool: Option<UnknownTool>,
    /// A first draft of a policy that would cover writes like this one.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub policy: Option<Result<PolicyDraft>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepLine {
    pub mark: char,
    pub tone: Tone,
    pub title: String,
    pub system: String,
    pub system_label: String,
    /// The id of the record that it made.
    pub record: String,
    pub status: String,
}

impl Page {
    pub fn offer(&self, remedy: Remedy) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.remedy == remedy)
    }

    /// Whether `remedy` lets a write go that cannot be called back: an irreversible one, a resend or an undo.
    pub fn sends_for_good(&self, remedy: Remedy) -> bool {
        let takes_one_key = self.offer(remedy).is_some_and(|offer| matches!(offer.guard, Safeguard::Nothing { .. }));
        match remedy {
            Remedy::Approve => self.tier.is_irreversible(),
            Remedy::Retry | Remedy::Compensate | Remedy::Continue | Remedy::Release => !takes_one_key,
            _ => false,
        }
    }
}
