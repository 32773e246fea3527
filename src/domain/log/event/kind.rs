//! Every type of event, with its fields.

use crate::domain::types::quorum::GroupNeed;
use serde::{Deserialize, Serialize};

use super::Proposal;
use crate::domain::call::outcome::Answer;
use crate::domain::log::anchor::Release;
use crate::domain::log::chain::{KeyTerm, PublicKey};
use crate::domain::types::batch::BatchSummary;
use crate::domain::types::breaker::Pause;
use crate::domain::types::call_session::SessionNews;
use crate::domain::types::callback::{News, Taken};
use crate::domain::types::case::{CaseKind, Decided, Parked, Reveal};
use crate::domain::types::claim::Handling;
use crate::domain::types::command::RunOrder;
use crate::domain::types::decision::{Signed, Via};
use crate::domain::types::delegation::Delegation;
use crate::domain::types::incident::IncidentChange;
use crate::domain::types::loss::{LostWrite, UnknownLoss};
use crate::domain::types::mode::{Loosening, Shift};
use crate::domain::types::observation::{Booked, Conflict, Flag, Observation};
use crate::domain::types::permit::{Confirmation, Elevation, Permit, Resend};
use crate::domain::types::plan::{Plan, Seen, Spec};
use crate::domain::types::policy::Policy;
use crate::domain::types::principal::{Agent, Operator};
use crate::domain::types::repair::{UndoRequest, WriteRef};
use crate::domain::types::run::{Halt, RunState};
use crate::domain::types::step::{Basis, ReadBack, StepState};
use crate::domain::types::tool_lesson::TaughtTool;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{CaseId, DecisionId, Name, PolicyId, RunId, StepId, TicketId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};
use crate::domain::words;

/// A guarded read. What it gave is not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub read: String,
    /// The agent whose grant and caps it counts against.
    pub agent: Name,
    /// Masked JSON text.
    pub params: String,
    pub rows: usize,
    pub reason: Option<String>,
    pub ticket: Option<TicketId>,
    pub rules_version: u32,
    pub credential: Option<String>,
}

/// A file that payloads were moved to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive {
    pub file: String,
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    Installed {
        public_key: PublicKey,
    },
    OperatorSet {
        operator: Operator,
    },
    /// The provider has vouched for `operator`, whose key works from now `until` then.
    SignedIn {
        operator: Operator,
        until: Time,
        /// The digest of the identity token, which is not taken again.
        token: Digest,
    },
    /// Every key of their sign-ins so far has stopped working.
    SignedOut {
        operator: Name,
        why: String,
    },
    AgentSet {
        agent: Agent,
    },
    ContractApplied {
        version: u32,
        text: Commitment,
        /// The modes that it declares otherwise than the last.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        shifts: Vec<Shift>,
    },
    /// This is a new version of the contract too. Without an order or a decision, a rule has tightened it.
    ModeChanged {
        version: u32,
        shift: Shift,
        id: Option<DecisionId>,
        signed: Option<Signed>,
    },
    /// This too is a new version. With `retired` false, the probe is put back.
    ProbeRetired {
        version: u32,
        of: String,
        retired: bool,
        reason: String,
        id: DecisionId,
        signed: Signed,
    },
    /// A guard has met a server's tools. This is a new version of the contract too.
    ServerDrafted {
        version: u32,
        system: String,
        text: Commitment,
    },
    /// This too is a new version.
    ToolTaught {
        version: u32,
        taught: Box<TaughtTool>,
        reason: String,
        id: DecisionId,
        signed: Signed,
    },
    PolicyGranted {
        policy: Box<Policy>,
        signed: Signed,
    },
    PolicyRevoked {
        policy: PolicyId,
        signed: Signed,
    },
    Paused {
        pause: Pause,
        signed: Signed,
    },
    Resumed {
        id: DecisionId,
        pauses: Vec<DecisionId>,
        signed: Signed,
    },
    /// Signed with the key that it replaces.
    KeyRotated {
        term: KeyTerm,
    },
    /// The first event of a tenant's chain under a new key.
    KeyTurned {
        key_id: i64,
    },
    StoreRestored {
        backup_at: Time,
    },
    /// The store has lost events that cannot be read anywhere. It is held until it is released.
    LossFound {
        loss: UnknownLoss,
    },
    /// The writes of the events that a restore has taken away.
    WritesLost {
        writes: Vec<LostWrite>,
    },
    /// An admin has said that the times before this event lie in the future by mistake.
    ClockReset {
        reason: String,
    },
    StoreReleased {
        release: Release,
    },

    TicketIssued {
        ticket: Box<Delegation>,
    },
    TicketRevoked {
        ticket: TicketId,
    },
    ReadMade {
        reading: Box<Reading>,
    },
    /// A grant, a rule or a cost gate turned a request away, so there is no run.
    RequestRefused {
        why: String,
        rules_version: u32,
    },
    /// Retention has erased the free text of the reads and refusals up to this time.
    TextsErased {
        until: Time,
    },
    /// It has no number, so that an agent's polling never gets in a worker's way.
    AgentTold {
        state: RunState,
        message: String,
    },
    DuplicateStopped,
    RunProposed {
        proposal: Box<Proposal>,
    },
    RunOrdered {
        id: DecisionId,
        order: RunOrder,
        signed: Signed,
    },
    RunElevated {
        elevation: Elevation,
    },
    RunHalted {
        halt: Halt,
    },
    /// The decision that halted the run has been taken back.
    HaltLifted,
    /// An operator makes up for the write `of` with the run `by`. Both runs have this event.
    CorrectionAsked {
        id: DecisionId,
        of: WriteRef,
        by: RunId,
        reason: String,
        signed: Signed,
    },
    /// `text` is the query of a new incident, a note, or a closing remark.
    IncidentChanged {
        id: DecisionId,
        change: IncidentChange,
        text: String,
        signed: Signed,
    },
    /// So many items have gone wrong alike that a person is asked about the `next` one, and the rest wait.
    BatchStopped {
        next: StepId,
        failures: usize,
    },
    BatchResumed,
    /// For a call that a guard holds.
    SessionChanged {
        news: SessionNews,
    },
    RunMoved {
        state: RunState,
    },
    RevealAsked {
        id: DecisionId,
        signed: Signed,
    },
    ValuesRevealed {
        id: DecisionId,
        masks: Vec<String>,
        /// The cases in which a second person allowed it. Without one, the contract did.
        approved_in: Vec<CaseId>,
        signed: Signed,
    },
    /// What an incident has taught of one of its actions, for the risk list.
    LessonAttached {
        id: DecisionId,
        about: String,
        text: String,
        signed: Signed,
    },
    ValuesErased {
        values: usize,
        reason: String,
    },
    /// The payloads of all earlier events have left the store.
    PayloadsRemoved {
        archive: Option<Archive>,
    },

    StepAdded {
        spec: Box<Spec>,
        plan: Box<Plan>,
        state: StepState,
    },
    StepPlanned {
        why: Replan,
        plan: Box<Plan>,
    },
    StepMoved {
        state: StepState,
        basis: Basis,
        note: Option<String>,
        result: Option<Commitment>,
    },
    StepBlocked {
        behind: StepId,
    },
    StepDeferred {
        until: Time,
        why: String,
        /// With one, it goes as soon as that opens, and `until` is when it expires.
        #[serde(skip_serializing_if = "Option::is_none")]
        barrier: Option<String>,
    },
    StepConflicted {
        conflict: Conflict,
    },
    StepReported {
        news: Box<News>,
        taken: Taken,
    },
    StepApproved {
        confirmation: Confirmation,
    },
    ApprovalVoided {
        why: String,
    },
    /// The store was put back to a time before any send of it.
    StepMaybeSent,
    StepSending {
        #[serde(rename = "ticket")]
        permit: Box<Permit>,
    },
    /// The system has reported progress, so the send may take longer.
    LeaseExtended {
        until: Time,
    },
    StepAnswered {
        attempt: usize,
        answer: Answer,
    },
    StepReadAfter {
        after_snapshot: Option<Seen>,
    },
    /// The target did not show the write just after it. With `next_at`, it is read again then.
    StepReadBack {
        read_back: ReadBack,
        next_at: Option<Time>,
    },
    /// A person has taken what the system booked in place of what was sent.
    StepBooked {
        booked: Box<Booked>,
    },
    StepFlagged {
        flag: Flag,
    },
    /// A reconciliation or a read-back has found the system to contradict its outcome.
    StepContradicted,
    ResendAllowed {
        resend: Resend,
    },
    ResendDropped {
        why: String,
    },
    /// A new schedule of probes begins, or with `None` the probing ends.
    StepWatched {
        next_at: Option<Time>,
    },
    StepProbed {
        #[serde(rename = "look")]
        observation: Observation,
        next_at: Option<Time>,
    },
    StepMarked {
        mark: Mark,
    },
    UndoAsked {
        id: DecisionId,
        request: Box<UndoRequest>,
        signed: Signed,
    },
    /// A newer write to its target is to be undone first.
    UndoDeferred {
        until: Time,
    },
    UndoReadBack {
        read_back: ReadBack,
    },

    /// A case opens, or opens again.
    CaseOpened {
        case: CaseId,
        kind: CaseKind,
        steps: Vec<StepId>,
        why: String,
        voided: bool,
        due_at: Time,
        #[serde(skip_serializing_if = "Option::is_none")]
        batch: Option<Box<BatchSummary>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reveal: Option<Box<Reveal>>,
        /// Its write is in the mode `propose`, so a person is to do it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_hand: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        loosening: Option<Box<Loosening>>,
    },
    CaseHandled {
        case: CaseId,
        id: DecisionId,
        handling: Handling,
        /// When the claim that it makes or renews lapses.
        until: Time,
        signed: Signed,
    },
    /// Their approval of the open case no longer counts, and they no longer hold it.
    StandingLost {
        case: CaseId,
        operator: Name,
        why: String,
    },
    /// Its request or evidence has changed.
    CaseRevised {
        case: CaseId,
        why: String,
    },
    CaseDecided {
        case: CaseId,
        #[serde(flatten)]
        decided: Decided,
        via: Via,
        spent_ms: Span,
        shown: Commitment,
        signed: Signed,
        /// The record that the operator named.
        #[serde(skip_serializing_if = "Option::is_none")]
        external_id: Option<String>,
    },
    /// The case's steps are as they were before the decision `of`. A `case_opened` follows.
    DecisionTakenBack {
        case: CaseId,
        id: DecisionId,
        of: DecisionId,
        reason: String,
        signed: Signed,
    },
    /// What an approver saw of a batch and left out of it, and how many must approve the rest.
    BatchReviewed {
        case: CaseId,
        opened: Vec<StepId>,
        left_out: Vec<StepId>,
        /// An item that has left the batch for a case of its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        edited: Option<StepId>,
        approvals: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        groups: Vec<GroupNeed>,
    },
    DecisionRefused {
        decision: DecisionId,
        why: String,
    },
    CaseParked {
        case: CaseId,
        parked: Option<Parked>,
    },
    CaseClosed {
        case: CaseId,
        why: String,
    },
}

words! {
    /// Why a step's plan changed.
    pub enum Replan {
        /// The results that it waited for are in.
        Resolved,
        Edited,
        /// Its agent changed it while it was staged.
        Amended,
        /// An earlier step of its run changed the target.
        OwnWrite,
        /// The same, and its request differs only in the target's version.
        OwnVersion,
        /// It was made again just before sending.
        Rechecked,
    }
}

words! {
    pub enum Mark {
        /// Later writes to the target may go.
        Released,
        /// The effect is to be undone.
        Unwanted,
        /// The effect is left as it is.
        Stands,
        /// Of the undos that an operator asked for together, this one is next.
        UndoTurnCame,
        UndoTurnPassed,
    }
}
