//! The record. Stored events must be readable for ever: add variants and optional fields, and
//! never rename or remove one.

use serde::{Deserialize, Serialize};

use super::anchor::Release;
use super::barrier::Pause;
use super::batch::Terms;
use super::case::{CaseKind, Decided, Parked, Reveal};
use super::chain::{Chain, KeyTerm, PublicKey};
use super::decision::{Signed, Statement, Via};
use super::digest::{Commitment, Digest};
use super::error::{Kind, Result};
use super::handling::Handling;
use super::ids::{CaseId, DecisionId, Name, PolicyId, RunId, StepId, Tenant, TicketId, WorkerId};
use super::mode::{Loosening, Shift};
use super::order::RunOrder;
use super::outcome::Answer;
use super::policy::Policy;
use super::roster::{Agent, Operator};
use super::run::{Halt, RunKind, RunState};
use super::step::{
    Basis, Confirmation, Conflict, Elevation, Flag, Look, News, Plan, ReadBack, Resend, Seen, Spec, StepState, Taken,
    Ticket,
};
use super::ticket::Delegation;
use super::time::{Span, Time};
use super::words;

pub const FORMAT: u32 = 1;

/// An entry with its place in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub format: u32,
    pub chain: Chain,
    pub seq: i64,
    /// Keeps a body from being guessed from its digest.
    pub salt: Digest,
    pub recorded_at: Time,
    #[serde(flatten)]
    pub entry: Entry,
}

impl Event {
    pub fn read(body: &[u8]) -> Result<Event> {
        match serde_json::from_slice::<Event>(body) {
            Ok(event) if event.format <= FORMAT => Ok(event),
            Ok(event) => Err(format!("it has format {}", event.format)),
            Err(error) => Err(error.to_string()),
        }
        .map_err(|why| {
            Kind::Damaged
                .because(format!("an event cannot be read: {why}"))
                .hint("If a newer indoubt wrote it, upgrade this one. If not, run `indoubt audit verify`.")
        })
    }
}

/// Something that happened, before it has a place in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub occurred_at: Time,
    pub actor: Actor,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// Its number in the run, from 1. Zero for an event that changes no run.
    pub n: u32,
    /// The number in the run of the event that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    pub caused_by: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<StepId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(flatten)]
    pub what: What,
}

impl Entry {
    pub fn outside_run(occurred_at: Time, actor: Actor, what: What) -> Entry {
        Entry {
            occurred_at,
            actor,
            on_behalf_of: None,
            run: None,
            n: 0,
            parent: None,
            caused_by: Cause::Request,
            step: None,
            action: None,
            target: None,
            what,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Agent(Name),
    Operator(Name),
    Worker(WorkerId),
    /// By a callback whose signature has been verified.
    System(String),
}

words! {
    /// What set an event off.
    pub enum Cause { Request, Decision, Reply, Callback, Probe, Timer, Progress }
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
    }
}

/// What the agent says of the model behind a run. It is a claim, not evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub model_id: Option<String>,
    pub prompt_hash: Option<String>,
    pub tool_version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub tenant: Tenant,
    pub agent: Name,
    pub kind: RunKind,
    pub goal: Option<String>,
    pub contract_version: u32,
    pub steps: usize,
    /// How many different targets the steps have.
    pub targets: usize,
    /// Whether the agent said that it means to repeat an earlier write.
    pub repeat: bool,
    pub model: Model,
    /// The user's request, the model's rationale and the rest of the agent's `context`.
    pub context: Option<Commitment>,
    pub elevation: Option<ElevationRequest>,
    /// Whether the agent says that its user knows how many targets there are.
    pub targets_confirmed: bool,
    /// The ticket under which a sub-agent submitted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<TicketId>,
    /// For a call that a guard holds: a keyed hash of how that guard reaches its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Digest>,
    /// Whether its agent is told of its end by a webhook.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub notifies: bool,
    /// How long it may be under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_ms: Option<Span>,
    /// When its user gave the instruction, if the agent says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructed_at: Option<Time>,
    /// The run that was ended, to start over with this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensates: Option<Amends>,
}

impl Proposal {
    /// For a run that only asks.
    pub fn without_steps(tenant: Tenant, agent: Name, contract_version: u32) -> Proposal {
        Proposal {
            tenant,
            agent,
            kind: RunKind::Batch,
            goal: None,
            contract_version,
            steps: 0,
            targets: 0,
            repeat: false,
            model: Model::default(),
            context: None,
            elevation: None,
            targets_confirmed: false,
            ticket: None,
            launch: None,
            notifies: false,
            budget_ms: None,
            instructed_at: None,
            replaces: None,
            compensates: None,
        }
    }
}

/// The write that a run makes up for, and why the contract chose these steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Amends {
    pub run: RunId,
    pub step: StepId,
    pub intent: String,
    /// The row of the action's `compensations`, from 1.
    pub row: usize,
}

/// The agent asks that a person let this run go beyond its grants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElevationRequest {
    pub reason: String,
    pub for_ms: Span,
}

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
pub enum What {
    Installed {
        public_key: PublicKey,
    },
    OperatorSet {
        operator: Operator,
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
    /// It has no number, so that an agent's polling never gets in a worker's way.
    AgentTold {
        state: RunState,
        message: String,
    },
    DuplicateStopped,
    RunProposed {
        proposal: Proposal,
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
        ticket: Box<Ticket>,
    },
    StepAnswered {
        attempt: usize,
        answer: Answer,
    },
    StepReadAfter {
        after_snapshot: Option<Seen>,
    },
    StepFlagged {
        flag: Flag,
    },
    /// A reconciliation has found the system to contradict its outcome.
    StepContradicted,
    ResendAllowed {
        resend: Resend,
    },
    ResendDropped {
        why: String,
    },
    /// A new schedule of looks begins, or with `None` the looking ends.
    StepWatched {
        next_at: Option<Time>,
    },
    StepProbed {
        look: Look,
        next_at: Option<Time>,
    },
    StepMarked {
        mark: Mark,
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
        batch: Option<Box<Terms>>,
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
    /// What an approver saw of a batch and left out of it, and how many must approve the rest.
    BatchReviewed {
        case: CaseId,
        opened: Vec<StepId>,
        left_out: Vec<StepId>,
        approvals: usize,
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

impl What {
    /// The payloads that it commits to.
    pub fn payloads(&self) -> Vec<Commitment> {
        let named = match self {
            What::ContractApplied { text, .. } | What::ServerDrafted { text, .. } => vec![Some(*text)],
            What::RunProposed { proposal } => vec![proposal.context],
            What::StepAdded { plan, .. } | What::StepPlanned { plan, .. } => plan.payloads().into(),
            What::StepMoved { result, .. } => vec![*result],
            What::StepSending { ticket } => vec![Some(ticket.external_request), ticket.before_snapshot],
            What::StepAnswered { answer, .. } => vec![answer.external_response, answer.result],
            What::StepConflicted { conflict } => vec![Some(conflict.sides)],
            What::StepFlagged { flag } => vec![Some(flag.sides)],
            What::StepReported { news, .. } => vec![news.result, news.body],
            What::StepReadAfter { after_snapshot } => vec![after_snapshot.map(|seen| seen.snapshot)],
            What::StepProbed { look, .. } => vec![look.evidence, look.result, look.exchanges],
            What::CaseOpened { batch, .. } => vec![batch.as_ref().map(|terms| terms.manifest)],
            What::CaseDecided { shown, signed, .. } => {
                vec![Some(*shown), signed.read::<Statement>().ok().map(|said| said.values)]
            }
            _ => Vec::new(),
        };
        named.into_iter().flatten().collect()
    }

    /// The ticket that it draws on, and how many calls it takes.
    pub fn spends(&self) -> Option<(TicketId, usize)> {
        match self {
            What::RunProposed { proposal } => Some((proposal.ticket?, proposal.steps)),
            What::TicketIssued { ticket } => Some((ticket.parent?, ticket.max_calls)),
            What::ReadMade { reading } => Some((reading.ticket?, 1)),
            _ => None,
        }
    }

    /// The case that it changes.
    pub fn case(&self) -> Option<CaseId> {
        match self {
            What::CaseOpened { case, .. }
            | What::CaseRevised { case, .. }
            | What::CaseHandled { case, .. }
            | What::CaseDecided { case, .. }
            | What::BatchReviewed { case, .. }
            | What::CaseParked { case, .. }
            | What::CaseClosed { case, .. } => Some(*case),
            _ => None,
        }
    }
}
