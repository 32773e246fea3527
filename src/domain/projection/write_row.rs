//! One write as the table of writes lists it, and how it stands in words.

use crate::domain::value::internal;
use crate::domain::value::payload::Commitment;
use serde::{Deserialize, Serialize};

use super::query::{Part, quoted};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::repair::WriteRef;
use crate::domain::types::step::{Basis, StepState, Strength, Tier};
use crate::domain::value::ids::{CaseId, Name, PolicyId, RunId, StepId, Tenant};
use crate::domain::value::money::Amount;
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

const BY_POLICY: &str = "a policy";
const AUTOMATIC: &str = "automatic";

crate::domain::words! {
    #[derive(Default)]
    pub enum WriteOrder { #[default] Newest, Largest, Oldest }
}

crate::domain::words! {
    pub enum WriteGrouping { Action, Customer, Agent, AllowedBy, State, System }
}

/// A write or an undo. A draft has no row, since it is a part of its write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteRow {
    pub id: StepId,
    pub run: RunId,
    pub action: String,
    pub target: Option<String>,
    pub title: String,
    pub state: StepState,
    pub sent_at: Option<Time>,
    /// Who made it. For an undo or a correction that an operator asked for, that operator.
    pub agent: Name,
    pub on_behalf_of: Option<String>,
    pub approved_by: Vec<Name>,
    pub policy: Option<PolicyId>,
    pub tenant: Tenant,
    pub system: String,
    pub tier: Tier,
    /// When it was sent or done by hand, or else when it was asked for. Lists and time windows go by this.
    pub at: Time,
    pub amount: Option<Amount>,
    /// Why it is in this state.
    pub note: Option<String>,
    /// Whether its outcome is a person's word.
    pub asserted: bool,
    /// The system's own id for it.
    pub external_id: Option<String>,
    /// Its open case, and the batch in which it was put before a person.
    pub case: Option<CaseId>,
    pub batch: Option<CaseId>,
    /// The undo that the contract declares for it.
    pub undo: Option<Strength>,
    pub being_undone: bool,
    /// Whether the store still has its parameters, which retention removes.
    pub kept: bool,
    /// The write that it takes back, or makes up for.
    pub undoes: Option<StepId>,
    pub corrects: Option<StepId>,
    pub corrected_by: Vec<StepId>,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub params_payload: Commitment,
}

impl WriteRow {
    /// `corrected_by` stays empty, since other runs hold those writes.
    pub fn of(run: &Run, step: &Step) -> WriteRow {
        let proposal = &run.proposal;
        let approvals = step.confirmation.iter().flat_map(|confirmation| &confirmation.approvals);
        let approvers = approvals.map(|approval| approval.operator.clone());
        let was_done_by_hand = step.attempts.is_empty() && step.effect_event > 0;
        let corrects =
            proposal.corrects.as_ref().map(|write| write.step).or(proposal.compensates.as_ref().map(|it| it.step));
        WriteRow {
            id: step.id,
            run: run.id,
            action: step.spec.action.clone(),
            target: step.plan.named_target().map(Into::into),
            title: step.plan.title.clone(),
            state: step.state,
            sent_at: step.sent_at(),
            agent: step.spec.requested_by.as_ref().unwrap_or(&proposal.agent).clone(),
            on_behalf_of: run.on_behalf_of.clone(),
            approved_by: approvers.collect(),
            policy: step.plan.cover.map(|cover| cover.policy),
            tenant: proposal.tenant.clone(),
            system: step.spec.system.clone(),
            tier: step.spec.tier,
            at: step.sent_at().unwrap_or(if was_done_by_hand { step.since } else { step.added_at }),
            amount: step.plan.amount.clone(),
            note: step.note.clone(),
            asserted: step.basis == Basis::Asserted && step.state != StepState::Rejected,
            external_id: step.external_ids().next().cloned(),
            case: step.case,
            batch: step.batch,
            undo: step.spec.undo.as_ref().filter(|_| step.is_write()).map(|undo| undo.strength),
            being_undone: step.awaits_undo(),
            kept: run.removed.is_none(),
            undoes: step.spec.parent,
            corrects: corrects.filter(|_| step.is_write()),
            corrected_by: Vec::new(),
            params_payload: step.plan.params,
        }
    }

    pub fn reference(&self) -> WriteRef {
        WriteRef { run: self.run, step: self.id }
    }

    /// Its user, or else its target.
    pub fn customer(&self) -> &str {
        self.on_behalf_of.as_deref().or(self.target.as_deref()).unwrap_or_default()
    }

    /// Who or what let it go. Empty if nothing has.
    pub fn allowed_by(&self) -> String {
        if !self.approved_by.is_empty() {
            return Vec::from_iter(self.approved_by.iter().map(Name::as_str)).join(", ");
        }
        match (self.sent_at, self.policy) {
            (None, _) => String::new(),
            (Some(_), Some(_)) => BY_POLICY.into(),
            (Some(_), None) => AUTOMATIC.into(),
        }
    }

    /// As far as its row can tell. Only a preview reads its target.
    pub fn can_be_undone(&self) -> bool {
        let has_real_undo = self.undo.is_some_and(|strength| strength != Strength::Fake);
        has_real_undo && self.state.has_effect() && self.kept && self.case.is_none() && !self.being_undone
    }

    /// A sign and a few words: `✓ done · can be undone`.
    pub fn standing(&self) -> Note {
        let (tone, words) = match self.state {
            StepState::AwaitingConfirmation => (Tone::Warning, "· waits for approval"),
            StepState::Blocked | StepState::Queued => (Tone::Plain, "· not sent yet"),
            StepState::Sending => (Tone::Plain, "→ on its way"),
            StepState::Accepted => (Tone::Plain, "→ accepted, not ended"),
            StepState::InDoubt => (Tone::Warning, "? not known"),
            StepState::Succeeded | StepState::Failed if self.case.is_some() => (Tone::Warning, "? in question"),
            StepState::Succeeded if self.being_undone => (Tone::Plain, "↺ being undone"),
            StepState::Succeeded => (Tone::Good, "✓ done"),
            StepState::CompensationFailed => (Tone::Bad, "✗ undo failed"),
            StepState::Compensated if self.undo == Some(Strength::Fake) => (Tone::Warning, "↺ undone on paper"),
            StepState::Compensated => (Tone::Quiet, "↺ undone"),
            StepState::Failed => (Tone::Bad, "✗ failed"),
            StepState::Rejected => (Tone::Quiet, "✗ rejected"),
            StepState::Expired => (Tone::Quiet, "✗ expired"),
            StepState::Cancelled => (Tone::Quiet, "✗ cancelled"),
        };
        let remark = if self.case.is_some() && self.state != StepState::AwaitingConfirmation {
            Some("case open")
        } else if !self.corrected_by.is_empty() {
            Some("corrected")
        } else if self.can_be_undone() {
            Some("can be undone")
        } else if self.asserted {
            Some("by a person's word")
        } else {
            self.external_id.as_deref().filter(|_| self.state == StepState::Succeeded && !self.being_undone)
        };
        tone.note(remark.map_or(words.into(), |remark| format!("{words} · {remark}")))
    }
}

/// The writes that have one value in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteGroup {
    pub key: String,
    pub writes: usize,
    /// By currency, the sums of those whose effect stands, of those that have been undone, and of those whose outcome is
    /// unknown. Undos themselves do not count.
    pub stands: Vec<Amount>,
    pub undone: Vec<Amount>,
    pub unknown: Vec<Amount>,
}

impl WriteGrouping {
    /// The part of a query that finds the group `key`, if there is one.
    pub fn part(self, key: &str) -> Option<String> {
        match self {
            _ if key.is_empty() => None,
            // It is a user or a target, and the words of both are searched.
            WriteGrouping::Customer => Some(Part { is_quoted: true, ..Part::new(None, key) }.to_string()),
            WriteGrouping::AllowedBy if [BY_POLICY, AUTOMATIC].contains(&key) => None,
            WriteGrouping::AllowedBy => {
                Some(Vec::from_iter(key.split(", ").map(|name| format!("by:{name}"))).join(" "))
            }
            WriteGrouping::State => Some(format!("state:{key}")),
            WriteGrouping::Action | WriteGrouping::Agent | WriteGrouping::System => {
                Some(format!("{self}:{}", quoted(key)))
            }
        }
    }
}
