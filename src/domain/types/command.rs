//! What an operator signs that is no decision on a case. It takes the same way to a worker.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::breaker::Scope;
use super::claim::Handling;
use super::decision::{Signed, put_back};
use super::incident::IncidentChange;
use super::mode::Mode;
use super::policy::Policy;
use super::principal::{Operator, Role};
use super::repair::{Previewed, WriteRef};
use super::tool_lesson::TaughtTool;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, Name, PolicyId, RunId, StepId, Tenant};
use crate::domain::value::payload::{Commitment, Payload};
use crate::domain::value::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub id: DecisionId,
    pub operator: Name,
    pub ordered_at: Time,
    /// As it is signed, the text of an order on a run is empty.
    pub command: CommandKind,
    /// That text: see [`super::decision::set_aside`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<Commitment>,
    /// What else the operator has filled in: a correction's values, or an incident's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Commitment>,
}

/// What an operator's session hands to a worker.
#[derive(Serialize, Deserialize)]
pub struct SignedCommand {
    #[serde(flatten)]
    pub signed: Signed,
    pub typed: Option<Payload>,
    pub values: Option<Payload>,
}

impl SignedCommand {
    /// The order with its text, without vouching for it.
    pub fn order(&self) -> Result<Command> {
        let mut order: Command = self.signed.read()?;
        put_back(order.command.text_mut().unwrap_or(&mut String::new()), order.typed, self.typed.as_ref())?;
        if order.values != self.values.as_ref().map(Payload::commitment) {
            return Err(Kind::Forbidden.because("the values that came with it are not those that were signed"));
        }
        Ok(order)
    }

    pub fn read_values<T: DeserializeOwned>(&self) -> Result<T> {
        self.values.as_ref().ok_or_else(|| Kind::Invalid.because("the order lacks its values"))?.read()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandKind {
    Run {
        run: RunId,
        order: RunOrder,
    },
    Handle {
        run: RunId,
        case: CaseId,
        handling: Handling,
    },
    AttachLesson {
        run: RunId,
        action: String,
        text: String,
    },
    SetMode {
        tenant: Tenant,
        action: String,
        mode: Mode,
        reason: String,
    },
    RetireProbe {
        action: String,
        retired: bool,
        reason: String,
    },
    TeachTool {
        taught: Box<TaughtTool>,
        reason: String,
    },
    GrantPolicy(Box<Policy>),
    RevokePolicy(PolicyId),
    Pause {
        scope: Scope,
        name: String,
        reason: String,
    },
    Resume {
        scope: Scope,
        name: String,
    },
    /// Those of the steps' masked values that the operator may see, encrypted to the X25519 key `to`.
    Look {
        run: RunId,
        steps: Vec<StepId>,
        to: Digest,
    },
    AskToReveal {
        run: RunId,
        steps: Vec<StepId>,
        reason: String,
    },
    /// The installation's seal on a run's evidence.
    Seal {
        run: RunId,
        with_others: bool,
        /// Further runs of the same tenant, for the bundle of an incident.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        other_runs: Vec<RunId>,
    },
    /// One of the undos that are handed in together.
    Undo {
        write: WriteRef,
        previewed: Previewed,
        reason: String,
    },
    /// `action` may also be an intent in the write's `compensations`. `run` is the id that the new run is to have.
    Correct {
        write: WriteRef,
        run: RunId,
        action: String,
        previewed: Previewed,
        reason: String,
    },
    /// Takes back the decision that closed the case at `version`.
    Reopen {
        run: RunId,
        case: CaseId,
        version: u32,
        reason: String,
    },
    /// `text` is the query of a new incident, a note, or a closing remark.
    Incident {
        incident: RunId,
        tenant: Tenant,
        change: IncidentChange,
        text: String,
    },
    /// Its answer is encrypted to the X25519 key `to`, so that nothing readable of it stays in the store.
    Ask {
        question: Question,
        to: Digest,
    },
}

/// What only a worker can answer, since it takes the installation's keys and a call to a system.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Answered with an `UndoFinding` for each.
    PreviewUndo(Vec<WriteRef>),
    /// Answered with a `CorrectionPreview`.
    PreviewCorrection { write: WriteRef, action: String },
    /// Answered with a `Note` on what the system shows of it now.
    Check(WriteRef),
}

crate::domain::words! {
    pub enum RunOrder { Pause, Resume, Cancel }
}

/// The refusal of an order that is handed in a second time.
pub fn carried_out_before() -> Error {
    Kind::Conflict.because("this order has been carried out before")
}

impl CommandKind {
    /// What the operator typed, if it goes into the audit log of a run.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            CommandKind::Handle { handling, .. } => handling.text_mut(),
            CommandKind::AttachLesson { text, .. } | CommandKind::Incident { text, .. } => Some(text),
            CommandKind::AskToReveal { reason, .. }
            | CommandKind::Undo { reason, .. }
            | CommandKind::Correct { reason, .. }
            | CommandKind::Reopen { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// The run in whose record it goes, if that is one run and exists already.
    pub fn run(&self) -> Option<RunId> {
        match self {
            CommandKind::Run { run, .. }
            | CommandKind::Handle { run, .. }
            | CommandKind::AttachLesson { run, .. }
            | CommandKind::Look { run, .. }
            | CommandKind::AskToReveal { run, .. }
            | CommandKind::Reopen { run, .. }
            | CommandKind::Seal { run, .. } => Some(*run),
            _ => None,
        }
    }

    /// Whether `operator` may give it, where it concerns `tenant`. Stopping is open to more people than allowing.
    pub fn permit(&self, operator: &Operator, tenant: Option<&Tenant>) -> Result<()> {
        let own = tenant.map_or_else(|| operator.roles_throughout(), |tenant| operator.roles_in(tenant));
        let others: &[Role] = match self {
            CommandKind::Look { .. }
            | CommandKind::AskToReveal { .. }
            | CommandKind::Seal { .. }
            | CommandKind::Handle { .. }
            | CommandKind::Ask { .. }
            | CommandKind::AttachLesson { .. } => &own,
            // The case says which role may decide it.
            CommandKind::Reopen { .. } => &own,
            CommandKind::Undo { .. } | CommandKind::Correct { .. } | CommandKind::Incident { .. } => {
                return operator.may_repair(tenant.ok_or_else(|| Kind::Invalid.because("the order names no tenant"))?);
            }
            CommandKind::RetireProbe { .. } if !operator.tenants.is_empty() => {
                return Err(
                    Kind::Forbidden.because(format!("a probe serves every tenant, and {} does not", operator.name))
                );
            }
            CommandKind::TeachTool { .. } if !operator.tenants.is_empty() => {
                return Err(
                    Kind::Forbidden.because(format!("a tool serves every tenant, and {} does not", operator.name))
                );
            }
            CommandKind::RetireProbe { .. } | CommandKind::TeachTool { .. } => return operator.require(Role::Admin),
            CommandKind::GrantPolicy(_) => &[],
            CommandKind::RevokePolicy(_) => &[Role::Admin],
            CommandKind::Run { .. }
            | CommandKind::SetMode { .. }
            | CommandKind::Pause { .. }
            | CommandKind::Resume { .. } => &[Role::Admin, Role::BatchApprover, Role::Support],
        };
        let role = others.iter().find(|role| own.contains(role)).unwrap_or(&Role::Approver);
        tenant.map_or_else(|| operator.require(*role), |tenant| operator.may_decide(*role, tenant))
    }
}
