//! Something that a person must settle.

use serde::{Deserialize, Serialize};

use super::error::{Error, Kind};
use super::ids::{CaseId, DecisionId, Name, StepId};
use super::roster::Role;
use super::time::Time;

super::words! {
    pub enum CaseKind { Confirmation, InDoubt, Mismatch, Compensation }
}

impl CaseKind {
    pub fn role(self) -> Role {
        match self {
            CaseKind::Confirmation => Role::Approver,
            CaseKind::InDoubt | CaseKind::Mismatch | CaseKind::Compensation => Role::Support,
        }
    }
}

super::words! {
    pub enum Remedy {
        Approve, Reject, Edit,
        Probe, Wait, Applied, NotApplied, Retry, Compensate, Release, Escalate,
        Adopt, Keep,
        Continue, Done, Accept,
    }
}

/// A case that is open, but set aside until new evidence comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parked {
    Until(Time),
    Escalated,
}

/// A decision that a case has taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decided {
    pub decision: DecisionId,
    pub operator: Name,
    pub remedy: Remedy,
    pub reason: String,
    /// The version of the case that it was made on.
    pub version: u32,
    pub decided_at: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub id: CaseId,
    pub kind: CaseKind,
    pub steps: Vec<StepId>,
    pub version: u32,
    pub open: bool,
    /// Why it is open, or why it closed.
    pub why: String,
    /// Whether an approval that it had gave way.
    pub voided: bool,
    pub opened_at: Time,
    /// When a confirmation expires. Other cases only count as overdue then.
    pub due_at: Time,
    pub parked: Option<Parked>,
    pub decisions: Vec<Decided>,
    /// The approvals that stand for the current request.
    pub approvals: Vec<Decided>,
}

impl Case {
    /// When time alone changes it.
    pub fn wakes_at(&self) -> Option<Time> {
        match (self.kind, self.parked) {
            (CaseKind::Confirmation, _) => Some(self.due_at),
            (_, Some(Parked::Until(at))) => Some(at),
            _ => None,
        }
    }
}

impl Decided {
    /// The error for someone who decided the same version a moment later.
    pub fn came_first(&self) -> Error {
        Kind::Conflict.because(format!(
            "this case is already decided: {} chose `{}` (“{}”)",
            self.operator, self.remedy, self.reason
        ))
    }
}
