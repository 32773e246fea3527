//! The kinds of case, the remedies that settle them, and what is kept of a decision.

use crate::domain::value::ids::GroupName;
use serde::{Deserialize, Serialize};

use crate::domain::value::error::{Error, Kind};
use crate::domain::value::ids::{CaseId, DecisionId, Name};
use crate::domain::value::time::Time;

crate::domain::words! {
    /// Where a run has several kinds of trouble, its agent is told of the one that comes first here.
    pub enum CaseKind { Confirmation, InDoubt, Mismatch, Compensation, Batch, Elevation, ModeChange }
}

/// The workbench has a tab for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseQueue {
    Confirm,
    InDoubt,
    Compensation,
    Batches,
}

impl CaseQueue {
    pub fn kinds(self) -> Vec<CaseKind> {
        <CaseKind as strum::VariantArray>::VARIANTS.iter().copied().filter(|kind| kind.queue() == self).collect()
    }
}

impl CaseKind {
    pub fn queue(self) -> CaseQueue {
        match self {
            CaseKind::Confirmation | CaseKind::Elevation | CaseKind::ModeChange => CaseQueue::Confirm,
            CaseKind::InDoubt | CaseKind::Mismatch => CaseQueue::InDoubt,
            CaseKind::Compensation => CaseQueue::Compensation,
            CaseKind::Batch => CaseQueue::Batches,
        }
    }

    /// What an agent is told of a run that waits for such a case.
    pub fn told_to_agent(self) -> &'static str {
        match self {
            CaseKind::InDoubt => {
                "The outcome is unknown: it may or may not have happened. A person is looking into it."
            }
            CaseKind::Mismatch => "The system shows something other than our record. A person is looking into it.",
            CaseKind::Compensation => "It did not go through, and not all could be undone. A person is on it.",
            CaseKind::Confirmation | CaseKind::Batch | CaseKind::Elevation | CaseKind::ModeChange => {
                "Not done yet. A person must approve it."
            }
        }
    }

    /// Whether it asks for permission, and expires if nobody answers.
    pub fn asks_consent(self) -> bool {
        match self {
            CaseKind::Confirmation | CaseKind::Batch | CaseKind::Elevation | CaseKind::ModeChange => true,
            CaseKind::InDoubt | CaseKind::Mismatch | CaseKind::Compensation => false,
        }
    }
}

crate::domain::words! {
    pub enum Remedy {
        Approve, Reject, Edit,
        Probe, Wait, Applied, NotApplied, Retry, Compensate, Release, Escalate,
        Adopt, Keep,
        Continue, Done, Accept,
    }
}

impl Remedy {
    /// Whether a case that it has closed can be reopened. The other remedies send something, or close nothing.
    pub fn can_be_taken_back(self) -> bool {
        matches!(self, Remedy::Reject | Remedy::Applied | Remedy::NotApplied | Remedy::Keep | Remedy::Done)
    }

    /// What its operator did.
    pub fn deed(self) -> &'static str {
        match self {
            Remedy::Approve => "approved it",
            Remedy::Reject => "rejected it",
            Remedy::Edit => "edited it",
            Remedy::Probe => "looked again",
            Remedy::Wait => "chose to wait",
            Remedy::Applied => "said that it happened",
            Remedy::NotApplied => "said that it did not happen",
            Remedy::Retry => "chose to retry",
            Remedy::Compensate => "chose to compensate",
            Remedy::Release => "let the waiting writes go",
            Remedy::Escalate => "escalated it",
            Remedy::Adopt => "adopted their state",
            Remedy::Keep => "kept our record",
            Remedy::Continue => "skipped this undo",
            Remedy::Done => "said that it was done by hand",
            Remedy::Accept => "stopped the undoing",
        }
    }
}

/// An operator asks to see the masked values of a case's steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reveal {
    pub operator: Name,
    pub reason: String,
}

/// A case that is open, but set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parked {
    Until(Time),
    Escalated,
    /// It waits for others like it, and stands in no queue.
    Collecting {
        until: Time,
        up_to: usize,
    },
    /// A batch asks for it, and it expires with that.
    InBatch {
        case: CaseId,
        due_at: Time,
    },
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
    /// For an approval, the groups that its operator was in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupName>,
}

impl Decided {
    /// `rejected by mei: too much`
    pub fn refusal(&self, verb: &str) -> String {
        format!("{verb} by {}: {}", self.operator, self.reason)
    }

    /// The error for someone who decided the same version a moment later.
    pub fn came_first(&self) -> Error {
        Kind::Conflict.because(format!(
            "this case is already decided: {} chose `{}` (“{}”)",
            self.operator, self.remedy, self.reason
        ))
    }
}
