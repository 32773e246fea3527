//! One write to one target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::case::Decided;
use super::digest::{Commitment, Digest};
use super::ids::{CaseId, RunId, StepId};
use super::json::Json;
use super::money::Money;
use super::outcome::{Answer, Outcome};
use super::roster::Grant;
use super::time::{Span, Time};
use super::words;

words! {
    /// How hard a write is to take back, from easiest to hardest.
    pub enum Tier { Rewritable, Reversible, Financial, External }
}

impl Tier {
    pub fn is_irreversible(self) -> bool {
        self >= Tier::Financial
    }
}

words! {
    pub enum Strength { Strong, Weak, Fake }
}

words! {
    pub enum StepRole { Write, Undo }
}

words! {
    pub enum StepState {
        AwaitingConfirmation, Blocked, Queued, Sending, InDoubt,
        Succeeded, Failed, Rejected, Expired, Cancelled, Compensated, CompensationFailed,
    }
}

impl StepState {
    pub fn is_unsent(self) -> bool {
        matches!(self, Self::AwaitingConfirmation | Self::Blocked | Self::Queued)
    }

    /// Sent, and nobody knows yet what came of it.
    pub fn is_unknown(self) -> bool {
        matches!(self, Self::Sending | Self::InDoubt)
    }

    pub fn is_open(self) -> bool {
        self.is_unsent() || self.is_unknown()
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Succeeded | Self::CompensationFailed)
    }

    pub fn ended_without_effect(self) -> bool {
        matches!(self, Self::Failed | Self::Rejected | Self::Expired | Self::Cancelled)
    }
}

words! {
    /// What a step's state rests on.
    pub enum Basis {
        /// Our own record, a reply or a probe.
        Observed,
        /// A person's word.
        Asserted,
    }
}

/// What never changes about a step. The contract's terms are copied here, so that a run can be
/// rebuilt from its events alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub role: StepRole,
    /// The write that an undo takes back.
    pub parent: Option<StepId>,
    pub action: String,
    pub system: String,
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
    /// Parameters and state fields that hold money.
    pub money: BTreeMap<String, Money>,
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
    pub reasons: Vec<String>,
    pub denied: Option<String>,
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
    pub link: Option<String>,
    pub fingerprint: Digest,
    /// Like the fingerprint, but over every parameter, as the agent or an editor wrote them.
    pub identity: Digest,
    pub params: Commitment,
    pub requested_fields: Vec<String>,
    /// Whether every parameter is known.
    pub resolved: bool,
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
}

impl Plan {
    pub fn version(&self) -> Option<Digest> {
        self.before.map(|seen| seen.version)
    }

    pub fn approvals_needed(&self) -> usize {
        self.verdict.approvals.max(self.repeats.is_some().into())
    }

    /// Why it needs a person, in sentences.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.verdict.reasons.iter().chain(self.repeats.iter().map(|repeat| &repeat.why)).map(String::as_str)
    }

    /// This plan as a new version of `earlier`, which was already held against the ledger.
    pub fn continuing(self, earlier: &Plan) -> Plan {
        Plan { identity: earlier.identity, repeats: earlier.repeats.clone(), ..self }
    }

    /// Whether only the time of the snapshot differs.
    pub fn is_like(&self, other: &Plan) -> bool {
        let timeless =
            |plan: &Plan| Plan { before: plan.before.map(|seen| Seen { at: Time::default(), ..seen }), ..plan.clone() };
        timeless(self) == timeless(other)
    }
}

/// Consent to send one request once, while the target is as it was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub case: CaseId,
    pub approvals: Vec<Decided>,
    pub request: Commitment,
    pub target_version: Option<Digest>,
    pub expires_at: Time,
    /// Waiting behind other steps moves `expires_at`, but never past this.
    pub latest_expiry: Time,
}

/// Leave to send a step again after an unknown outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resend {
    /// The `retry` decision. Without one, the system's idempotency key makes it safe.
    pub decided: Option<Decided>,
    pub target_version: Option<Digest>,
    pub not_before: Time,
    pub expires_at: Time,
}

impl Resend {
    pub fn is_risky(&self) -> bool {
        self.decided.is_some()
    }
}

/// The permit for one attempt, made after every check has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub attempt: usize,
    pub external_request: Commitment,
    pub before_snapshot: Option<Commitment>,
    /// `None` for an undo, which the contract allows.
    pub granted_scope: Option<Grant>,
    pub rules_version: u32,
    pub confirmation: Option<Confirmation>,
    pub resend: Option<Resend>,
    /// A worker that wakes after this must not start the send.
    pub expires_at: Time,
    pub lease_until: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub at: Time,
    pub ticket: Ticket,
    pub answer: Option<Answer>,
}

impl Attempt {
    pub fn is_unknown(&self) -> bool {
        self.answer.as_ref().is_none_or(|answer| answer.outcome == Outcome::Unknown)
    }
}

words! {
    /// What a look says about a step's effect.
    pub enum Finding { Applied, Differs, Absent, Inconclusive }
}

/// One read-only look at the remote side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    pub finding: Finding,
    pub summary: String,
    /// The [`Sides`]. `None` if the look itself failed.
    pub evidence: Option<Commitment>,
    pub target_version: Option<Digest>,
    /// The record that was found.
    pub result: Option<Commitment>,
    /// The raw exchanges.
    pub exchanges: Option<Commitment>,
}

/// What we expect beside what the system shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides {
    pub before: Option<Json>,
    pub ours: Json,
    pub theirs: Json,
}

impl Sides {
    const COUNT: &str = "records of it";
    const RECORD: &str = "record";

    /// Adds the one record that we expect beside those that a probe found.
    pub fn set_records(&mut self, wanted: &Json, found: &[Json]) {
        self.ours.set(Self::COUNT, 1.into());
        self.theirs.set(Self::COUNT, (found.len() as i64).into());
        let has_fields = wanted.fields().next().is_some();
        if has_fields {
            self.ours.set(Self::RECORD, wanted.clone());
        }
        if let Some(record) = found.iter().find(|record| !record.shows(wanted)).or(found.first()).filter(|_| has_fields)
        {
            self.theirs.set(Self::RECORD, record.narrowed_to(wanted));
        }
    }

    /// Our side as it would be had the write not been applied.
    pub fn if_not_applied(self) -> Sides {
        let mut ours = self.before.unwrap_or_default();
        if self.ours.get(Self::COUNT).is_some() {
            ours.set(Self::COUNT, 0.into());
        }
        Sides { before: None, ours, theirs: self.theirs }
    }

    /// The same after an undo, when we expect none.
    pub fn set_no_records(&mut self, found: &[Json]) {
        self.ours.set(Self::COUNT, 0.into());
        self.theirs.set(Self::COUNT, (found.len() as i64).into());
        found.first().into_iter().for_each(|record| self.theirs.set(Self::RECORD, record.clone()));
    }
}

/// The schedule of looks for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub next_at: Time,
    /// How many looks this watch has had.
    pub looks: usize,
}

words! {
    pub enum ReadBack { Verified, NotYetVerified, Diverged, Unchecked }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub id: StepId,
    pub spec: Spec,
    pub plan: Plan,
    /// The plan as the agent submitted it.
    pub submitted: Plan,
    /// How often a person has edited it.
    pub revision: u32,
    pub added_at: Time,
    pub state: StepState,
    pub since: Time,
    pub basis: Basis,
    /// Why it is in this state.
    pub note: Option<String>,
    /// The write to the same target that it waits for.
    pub behind: Option<StepId>,
    /// Its open case.
    pub case: Option<CaseId>,
    pub confirmation: Option<Confirmation>,
    /// Once approved, a step never goes without approval.
    pub was_approved: bool,
    /// The target as it was when a confirmation, since voided, was given.
    pub approved_before: Option<Seen>,
    pub retry_at: Option<Time>,
    /// How often it could not be sent, and since when.
    pub deferrals: Option<(usize, Time)>,
    pub attempts: Vec<Attempt>,
    pub resend: Option<Resend>,
    /// Set when a resend did not pass its checks. From then on only a person resends.
    pub resend_dropped: Option<String>,
    pub watch: Option<Watch>,
    pub look_count: usize,
    pub last_look: Option<(Time, Look)>,
    /// The last look that saw something.
    pub evidence: Option<(Time, Look)>,
    pub result: Option<Commitment>,
    pub after: Option<Seen>,
    pub after_due: bool,
    /// Later writes to its target need not wait for it.
    pub released: bool,
    /// Its effect is to be undone.
    pub unwanted: bool,
    /// The latest undo step for it.
    pub undo: Option<StepId>,
    pub read_back: Option<ReadBack>,
    /// The number in the run of its latest event.
    pub last_event: u32,
}

impl Step {
    pub fn new(id: StepId, spec: Spec, plan: Plan, state: StepState, at: Time) -> Step {
        Step {
            id,
            spec,
            submitted: plan.clone(),
            plan,
            revision: 0,
            added_at: at,
            state,
            since: at,
            basis: Basis::Observed,
            note: None,
            behind: None,
            case: None,
            confirmation: None,
            was_approved: false,
            approved_before: None,
            retry_at: None,
            deferrals: None,
            attempts: Vec::new(),
            resend: None,
            resend_dropped: None,
            watch: None,
            look_count: 0,
            last_look: None,
            evidence: None,
            result: None,
            after: None,
            after_due: false,
            released: false,
            unwanted: false,
            undo: None,
            read_back: None,
            last_event: 0,
        }
    }

    pub fn is_write(&self) -> bool {
        self.spec.role == StepRole::Write
    }

    pub fn can_look(&self) -> bool {
        self.spec.has_probe || self.spec.has_read
    }

    /// Whether some attempt may have had an effect that we never heard of.
    pub fn has_unknown_attempt(&self) -> bool {
        self.attempts.iter().any(Attempt::is_unknown)
    }

    /// When the first attempt that may have arrived was sent.
    pub fn sent_at(&self) -> Option<Time> {
        let left = |attempt: &&Attempt| attempt.answer.as_ref().is_none_or(|answer| answer.outcome != Outcome::NotSent);
        self.attempts.iter().find(left).map(|attempt| attempt.at)
    }

    pub fn lease_until(&self) -> Option<Time> {
        self.attempts.last().filter(|_| self.state == StepState::Sending).map(|attempt| attempt.ticket.lease_until)
    }

    pub fn awaits_undo(&self) -> bool {
        self.unwanted && self.state == StepState::Succeeded
    }

    /// The record that a probe found, or else the one in a reply that came late.
    pub fn found_result(&self) -> Option<Commitment> {
        let found = self.evidence.as_ref().and_then(|(_, look)| look.result);
        found.or_else(|| self.attempts.iter().find_map(|attempt| attempt.answer.as_ref()?.result))
    }

    pub fn last_answer(&self) -> Option<&Answer> {
        self.attempts.last()?.answer.as_ref()
    }

    /// Whether a write by `other` can change what this step reads.
    pub fn is_related_to(&self, other: &Step) -> bool {
        let same_target = self.spec.system == other.spec.system && self.plan.target == other.plan.target;
        same_target || (self.plan.reads.is_some() && self.plan.reads == other.plan.reads)
    }

    /// Until when the ledger holds a new step with the same fingerprint against this one.
    pub fn counts_until(&self) -> Option<Time> {
        let counts = match self.state {
            _ if !self.is_write() => false,
            state if state.is_open() || self.case.is_some() => return Some(Time::NEVER),
            StepState::Rejected => self.basis == Basis::Asserted,
            StepState::Failed => self.has_unknown_attempt(),
            StepState::Compensated => self.basis == Basis::Asserted || self.was_fake_undone(),
            state => state.has_effect(),
        };
        counts.then(|| self.since + self.spec.repeat_after_ms)
    }

    /// Whether its outcome rests on anything but the system's own word.
    pub fn is_unproven(&self) -> bool {
        match self.state {
            StepState::Failed => self.has_unknown_attempt(),
            StepState::Succeeded | StepState::Compensated => self.basis == Basis::Asserted,
            _ => false,
        }
    }

    /// Undone in name only: the system may still show the effect.
    pub fn was_fake_undone(&self) -> bool {
        self.state == StepState::Compensated
            && self.basis == Basis::Observed
            && self.spec.undo.as_ref().is_some_and(|undo| undo.strength == Strength::Fake)
    }
}
