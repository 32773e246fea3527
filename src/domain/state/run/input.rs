//! What can be learned about a run, and so set off a transition.

use crate::domain::value::digest::Digest;
use std::sync::Arc;

use crate::domain::call::outcome::Answer;
use crate::domain::log::event::{Cause, EventKind};
use crate::domain::state::batch_review::{Consent, Review};
use crate::domain::state::directory::Directory;
use crate::domain::types::batch::{BatchSummary, Item};
use crate::domain::types::breaker::OpenBreaker;
use crate::domain::types::call_session::SessionNews;
use crate::domain::types::callback::News;
use crate::domain::types::case::{Parked, Reveal};
use crate::domain::types::claim::Handling;
use crate::domain::types::command::RunOrder;
use crate::domain::types::decision::{Signed, Statement};
use crate::domain::types::observation::{Booked, Conflict, Flag, Observation};
use crate::domain::types::plan::{Plan, Seen, Spec};
use crate::domain::types::principal::Operator;
use crate::domain::types::repair::UndoRequest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, DecisionId, StepId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

#[derive(Clone, Debug)]
pub struct NewStep {
    pub id: StepId,
    pub spec: Spec,
    pub plan: Plan,
    pub conflict: Option<Conflict>,
}

/// A step made afresh from the target as it is now, just before it would be sent.
#[derive(Clone, Debug)]
pub struct Ready {
    pub plan: Plan,
    /// See [`Run::followers`].
    pub followers: Vec<(StepId, Plan)>,
    /// This step and its followers, where only the run's own writes have changed their targets.
    pub rebound: Vec<Rebound>,
    /// Whether the target has changed just as the step itself would change it.
    pub shows_effect: bool,
    pub credential: Option<String>,
    /// See `Permit::begun_with`.
    pub begun_with: Option<Digest>,
    /// Whether the ticket that the run came under, or one that it was cut from, has been revoked.
    pub revoked: bool,
    pub conflict: Option<Conflict>,
    /// Why the deferred batch that approved it is not to go on unasked.
    pub failing_batch: Option<String>,
    /// Whether a newer instruction has already changed what this one would.
    pub is_superseded: bool,
    /// The observed p99 of its action, if the run has a budget.
    pub usually_within: Span,
    pub directory: Arc<Directory>,
}

/// A step's plan, made afresh after the run's own writes changed its target.
#[derive(Clone, Debug)]
pub struct Rebound {
    pub step: StepId,
    pub plan: Plan,
    /// Whether its request has changed, and only by carrying the target's new version.
    pub has_only_new_version: bool,
}

/// A decision whose signature has been verified, with what its values came to.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub statement: Statement,
    pub signed: Signed,
    pub edits: Vec<(StepId, Plan)>,
    pub result: Option<Commitment>,
    pub external_id: Option<String>,
    /// For a remedy that takes the system's side of a mismatch.
    pub booked: Option<Booked>,
    /// For `wait`.
    pub wait_until: Option<Time>,
    pub review: Option<Review>,
    pub directory: Arc<Directory>,
}

/// Something that has been learned about a run.
#[derive(Clone, Debug)]
pub enum Input {
    /// Time has passed.
    Tick,
    Cancel,
    Duplicate,
    /// The store has been rolled back to a time when the run was open.
    RolledBack,
    /// This many of its values were erased in events that a restore has taken away.
    ErasedBeforeRestore(usize),
    /// An operator's order, whose signature and roles have been verified.
    Ordered {
        id: DecisionId,
        order: RunOrder,
        signed: Signed,
    },
    AskedToReveal {
        id: DecisionId,
        signed: Signed,
        steps: Vec<StepId>,
        reveal: Reveal,
    },
    /// An order on one of its cases, whose signature has been verified.
    Handled {
        id: DecisionId,
        case: CaseId,
        handling: Handling,
        signed: Signed,
        claim_for: Span,
        directory: Arc<Directory>,
    },
    /// An operator's request, whose signature and roles have been verified.
    UndoAsked {
        id: DecisionId,
        step: StepId,
        request: Box<UndoRequest>,
        signed: Signed,
    },
    /// The undo before this step's has come to rest.
    UndoTurnCame(StepId),
    /// An order to take a decision back, whose signature has been verified.
    Reopened {
        id: DecisionId,
        case: CaseId,
        version: u32,
        reason: String,
        signed: Signed,
        operator: Box<Operator>,
    },
    /// Something done to its record, which leaves its steps as they are.
    Noted(Box<EventKind>),
    /// The collecting has ended: with the batch that now asks for this run, or with too few for one.
    Collected(Option<Parked>),
    /// That batch has been decided.
    Relayed(Box<Item>, Consent),
    Decided(Box<Ruling>),
    DecisionRefused {
        decision: DecisionId,
        why: String,
    },
    /// A reply is kept whatever has happened to its step meanwhile.
    Answered {
        step: StepId,
        attempt: usize,
        answer: Answer,
    },
    /// The system has reported progress on this attempt.
    StillWorking {
        step: StepId,
        attempt: usize,
    },
    Session(SessionNews),
    /// Operators may have lost roles or groups.
    DirectoryChanged(Arc<Directory>),
    /// A process that has this step's probe has connected.
    CallerCame(StepId),
    Reported {
        step: StepId,
        news: Box<News>,
    },
    /// The agent changes a staged write, as it stood at the event `as_of`.
    Amended {
        step: StepId,
        as_of: u32,
        plan: Box<Plan>,
    },
    /// The result of a task. It is dropped if the step has had an event after number `as_of`.
    Worked {
        step: StepId,
        as_of: u32,
        work: Box<Work>,
    },
}

#[derive(Clone, Debug)]
pub enum Work {
    Resolved(Box<Plan>),
    /// The write ahead of it on its target, if there is one.
    Ahead(Option<StepId>),
    Ready(Box<Ready>),
    /// It cannot be sent now, and nothing has left.
    Unready(String),
    Barred(OpenBreaker),
    /// It can never be sent.
    Unfit(String),
    Probed(Observation),
    ReadAfter {
        after: Option<Seen>,
        followers: Vec<Rebound>,
        flag: Option<Flag>,
        /// Whether the read has yet to show the write.
        is_unverified: bool,
    },
    ReadBack(Observation),
    /// A reconciliation's look, which is at odds with the step's outcome.
    Contradicted(Observation),
    DraftPlanned(Result<Box<NewStep>, String>),
    UndoPlanned(Result<Box<NewStep>, String>),
    /// A newer write to its target is to be undone first.
    UndoWaits,
    UndoTurnPassed,
}

impl Input {
    pub(super) fn cause(&self) -> Cause {
        match self {
            Input::Tick | Input::Collected(_) => Cause::Timer,
            Input::Cancel
            | Input::RolledBack
            | Input::ErasedBeforeRestore(_)
            | Input::Duplicate
            | Input::Amended { .. }
            | Input::Ordered { .. }
            | Input::AskedToReveal { .. }
            | Input::Handled { .. }
            | Input::UndoAsked { .. }
            | Input::Reopened { .. }
            | Input::Session(_)
            | Input::CallerCame(_)
            | Input::DirectoryChanged(_)
            | Input::Noted(_) => Cause::Request,
            Input::Decided(_) | Input::Relayed(..) | Input::DecisionRefused { .. } => Cause::Decision,
            Input::Answered { .. } | Input::StillWorking { .. } => Cause::Reply,
            Input::Reported { .. } => Cause::Callback,
            Input::Worked { work, .. }
                if matches!(**work, Work::Probed(_) | Work::Contradicted(_) | Work::ReadBack(_)) =>
            {
                Cause::Probe
            }
            Input::Worked { .. } | Input::UndoTurnCame(_) => Cause::Progress,
        }
    }
}

pub struct NewBatch {
    /// Its steps in this run. A collected batch has none.
    pub steps: Vec<StepId>,
    pub terms: BatchSummary,
    /// When it expires, if its own steps do not say.
    pub due_at: Option<Time>,
}
