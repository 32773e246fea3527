//! What an operator signs that is no decision on a case. It takes the same way to a worker.

use serde::{Deserialize, Serialize};

use super::breaker::Scope;
use super::claim::Handling;
use super::decision::{Signed, put_back};
use super::mode::Mode;
use super::policy::Policy;
use super::principal::{Operator, Role};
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
}

/// What an operator's session hands to a worker.
#[derive(Serialize, Deserialize)]
pub struct SignedCommand {
    #[serde(flatten)]
    pub signed: Signed,
    pub typed: Option<Payload>,
}

impl SignedCommand {
    /// The order with its text, without vouching for it.
    pub fn order(&self) -> Result<Command> {
        let mut order: Command = self.signed.read()?;
        put_back(order.command.text_mut().unwrap_or(&mut String::new()), order.typed, self.typed.as_ref())?;
        Ok(order)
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
    },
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
            CommandKind::AttachLesson { text, .. } | CommandKind::AskToReveal { reason: text, .. } => Some(text),
            _ => None,
        }
    }

    /// The run in whose record it goes. The others go into the installation's.
    pub fn run(&self) -> Option<RunId> {
        match self {
            CommandKind::Run { run, .. }
            | CommandKind::Handle { run, .. }
            | CommandKind::AttachLesson { run, .. }
            | CommandKind::Look { run, .. }
            | CommandKind::AskToReveal { run, .. }
            | CommandKind::Seal { run, .. } => Some(*run),
            _ => None,
        }
    }

    /// Whether `operator` may give it, where it concerns `tenant`. Stopping is open to more people than allowing.
    pub fn permit(&self, operator: &Operator, tenant: Option<&Tenant>) -> Result<()> {
        let others: &[Role] = match self {
            CommandKind::Look { .. }
            | CommandKind::AskToReveal { .. }
            | CommandKind::Seal { .. }
            | CommandKind::Handle { .. }
            | CommandKind::AttachLesson { .. } => &operator.roles,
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
        let role = others.iter().find(|role| operator.roles.contains(role)).unwrap_or(&Role::Approver);
        tenant.map_or_else(|| operator.require(*role), |tenant| operator.may_decide(*role, tenant))
    }
}
