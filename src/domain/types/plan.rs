//! What a step is, and what it would send.

use crate::domain::types::quorum::{GroupNeed, Quorum};
use serde::{Deserialize, Serialize};

use super::step::{StepRole, Strength, Tier};
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{Name, PolicyId, RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::money::{Amount, Units};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

/// What never changes about a step. The contract's terms are copied here, so that a run can be
/// rebuilt from its events alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub role: StepRole,
    /// The step that an undo takes back, or that confirms a draft.
    pub parent: Option<StepId>,
    pub action: String,
    pub system: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_label: Option<String>,
    pub tier: Tier,
    pub optional: bool,
    pub timeout_ms: Span,
    pub confirm_within_ms: Span,
    pub execute_within_ms: Span,
    pub repeat_after_ms: Span,
    pub idempotency_window_ms: Option<Span>,
    pub has_read: bool,
    pub has_probe: bool,
    pub undo: Option<UndoTerms>,
    /// The fields of the result that later steps or the undo use.
    pub needed_results: Vec<String>,
    /// Whether its reply is compared with the contract's `fields`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checks_reply: bool,
    /// For a compensation that the contract chose: the action and tier of the write that it makes up for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted_as: Option<(String, Tier)>,
    /// The agent's grants do not cover it, so it needs an elevation.
    pub beyond_grant: bool,
    pub collect: Option<Collect>,
    /// It may go only while its target is as the agent read it. For an undo, while the fields that it restores are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bound: bool,
    /// The fields that an undo does not restore, since they no longer hold our values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<String>,
    /// Whether it confirms a draft, which is made first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_draft: bool,
    /// How long the system keeps what it makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifetime_ms: Option<Span>,
    /// If it is asynchronous, how long the system may take after accepting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends_within_ms: Option<Span>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub staged: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_most_once: bool,
    /// For an undo, the operator who asked for it. A saga's own undos have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<Name>,
    /// Whether the agent's own code runs it. No worker sends it then, and its outcome is that code's word.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_caller: bool,
}

impl Spec {
    /// What its system is called in a sentence.
    pub fn system_name(&self) -> &str {
        self.system_label.as_ref().unwrap_or(&self.system)
    }

    /// What its agent must have a grant for.
    pub fn needs_grant(&self) -> (&str, Tier) {
        self.granted_as.as_ref().map_or((&self.action, self.tier), |(action, tier)| (action, *tier))
    }

    /// Whether it counts against a repeat whatever has become of its target.
    pub fn holds_its_key(&self) -> bool {
        self.tier.is_irreversible() || self.at_most_once || self.repeat_after_ms == Span::FOREVER
    }
}

/// How long, and up to how many, single writes are collected before a person is asked once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collect {
    pub for_ms: Span,
    pub up_to: usize,
}

/// The standing policy that lets a step go without a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Cover {
    pub policy: PolicyId,
    /// The number of the installation's event that granted it.
    pub version: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoTerms {
    pub action: String,
    pub strength: Strength,
    /// Whether the contract gives a way to see that it worked.
    pub can_read_back: bool,
}

/// A target's state at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Null if the target does not exist.
    pub state: Json,
    /// The system's own version of it, where the contract names one.
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub snapshot: Commitment,
    pub version: Digest,
    pub at: Time,
}

/// What the tier and the rules say about a step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// How many people must approve.
    pub approvals: usize,
    /// The groups that they must come from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupNeed>,
    pub reasons: Vec<String>,
    pub denied: Option<String>,
    /// Whether a standing policy may take the approver's place.
    pub coverable: bool,
    /// Whether its mode is `propose`, so that it is never sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_hand: bool,
    /// The contract version whose rules gave it.
    pub rules_version: u32,
}

/// An earlier write that a step resembles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    pub run: RunId,
    pub step: StepId,
    pub why: String,
}

/// A step as it would be sent now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub title: String,
    /// `None` while it depends on an earlier step's result.
    pub target: Option<String>,
    /// A keyed hash of the system and the target, the same however the target is masked.
    pub lane: Option<Digest>,
    /// A keyed hash of the person whose sensitive values it holds.
    pub subject: Option<Digest>,
    pub link: Option<String>,
    pub fingerprint: Digest,
    /// Like the fingerprint, but over every parameter, as the agent or an editor wrote them.
    pub identity: Digest,
    pub params: Commitment,
    pub requested_fields: Vec<String>,
    /// Whether every parameter is known.
    pub resolved: bool,
    /// Its draft's result, once there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Commitment>,
    pub request: Option<Commitment>,
    /// Whether `request` is the real one, and not a sketch with placeholders.
    pub whole: bool,
    pub before: Option<Seen>,
    /// Why the target could not be read.
    pub unread: Option<String>,
    /// A digest of the read, which tells steps that look at the same thing.
    pub reads: Option<Digest>,
    pub expect: Option<Commitment>,
    pub verdict: Verdict,
    pub repeats: Option<Repeat>,
    #[serde(default, skip_serializing_if = "Units::is_empty")]
    pub money: Units,
    /// The first of its parameters that is money.
    pub amount: Option<Amount>,
    /// Why a cap on the agent's writes or conflicts, or a loss of events, hands it to a person.
    pub held: Option<String>,
    pub cover: Option<Cover>,
    /// If its target has changed after an earlier write of the run: the line of the contract that would declare that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Plan {
    pub fn payloads(&self) -> [Option<Commitment>; 5] {
        [Some(self.params), self.draft, self.request, self.before.map(|seen| seen.snapshot), self.expect]
    }

    /// Its text that may quote a parameter or a reply.
    pub fn words(&mut self) -> impl Iterator<Item = &mut String> {
        let optional = [&mut self.target, &mut self.link, &mut self.unread, &mut self.verdict.denied];
        optional.into_iter().flatten().chain([&mut self.title]).chain(&mut self.verdict.reasons)
    }

    pub fn version(&self) -> Option<Digest> {
        self.before.map(|seen| seen.version)
    }

    /// A target that is only a fingerprint means nothing to a reader.
    pub fn named_target(&self) -> Option<&str> {
        self.target.as_deref().filter(|target| *target != self.fingerprint.to_string())
    }

    pub fn approvals_needed(&self) -> usize {
        let by_contract =
            if self.cover.is_some() && self.verdict.groups.is_empty() { 0 } else { self.verdict.approvals };
        by_contract.max((self.repeats.is_some() || self.held.is_some()).into())
    }

    pub fn quorum(&self) -> Quorum {
        Quorum { people: self.approvals_needed(), groups: self.verdict.groups.clone() }
    }

    /// Whether all that it lacks is an approval that a policy may give.
    pub fn is_coverable(&self) -> bool {
        self.verdict.coverable && self.whole && self.unread.is_none() && self.repeats.is_none() && self.held.is_none()
    }

    /// Why it needs a person, in sentences.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.verdict
            .reasons
            .iter()
            .chain(&self.held)
            .chain(self.repeats.iter().map(|repeat| &repeat.why))
            .map(String::as_str)
    }

    /// This plan as a new version of `earlier`, which was already compared with the ledger.
    pub fn continuing(self, earlier: &Plan) -> Plan {
        let Plan { identity, repeats, held, cover, .. } = earlier;
        Plan { identity: *identity, repeats: repeats.clone(), held: held.clone(), cover: *cover, ..self }
    }

    /// Whether only the time of the snapshot differs.
    pub fn is_like(&self, other: &Plan) -> bool {
        let timeless =
            |plan: &Plan| Plan { before: plan.before.map(|seen| Seen { at: Time::default(), ..seen }), ..plan.clone() };
        timeless(self) == timeless(other)
    }
}
