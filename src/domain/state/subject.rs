//! What a case is about.

use crate::domain::types::batch::BatchSummary;
use crate::domain::types::case::{CaseKind, Reveal};
use crate::domain::types::mode::Loosening;
use crate::domain::types::principal::Role;
use crate::domain::types::quorum::Quorum;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::StepId;

/// What a case asks of a person, with the data that its steps do not hold.
///
/// What each kind of case must declare is chosen by matches on this that have no wildcard arm. [`CaseKind`] is the name under which
/// the case is stored and listed, and there a reveal counts as an `elevation`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// May these steps be sent?
    Confirmation,
    /// May these many items be sent?
    Batch(BatchSummary),
    /// May this run go beyond its agent's grants?
    Elevation,
    /// May this operator see the steps' masked values?
    Reveal(Reveal),
    /// May this action be sent with less supervision?
    ModeChange(Loosening),
    /// Did this step take effect?
    InDoubt,
    /// The system and our log disagree. Which is right?
    Mismatch,
    /// An effect could not be undone. What now?
    Compensation,
}

impl Subject {
    /// Reads the fields of a `case_opened` event. `None` if they do not fit its kind.
    pub fn of_event(
        kind: CaseKind,
        batch: Option<&BatchSummary>,
        reveal: Option<&Reveal>,
        loosening: Option<&Loosening>,
    ) -> Option<Subject> {
        let subject = match kind {
            CaseKind::Confirmation => Subject::Confirmation,
            CaseKind::Batch => Subject::Batch(batch?.clone()),
            CaseKind::Elevation => reveal.cloned().map_or(Subject::Elevation, Subject::Reveal),
            CaseKind::ModeChange => Subject::ModeChange(loosening?.clone()),
            CaseKind::InDoubt => Subject::InDoubt,
            CaseKind::Mismatch => Subject::Mismatch,
            CaseKind::Compensation => Subject::Compensation,
        };
        let fits = (subject.batch(), subject.reveal(), subject.loosening()) == (batch, reveal, loosening);
        fits.then_some(subject)
    }

    pub fn kind(&self) -> CaseKind {
        match self {
            Subject::Confirmation => CaseKind::Confirmation,
            Subject::Batch(_) => CaseKind::Batch,
            Subject::Elevation | Subject::Reveal(_) => CaseKind::Elevation,
            Subject::ModeChange(_) => CaseKind::ModeChange,
            Subject::InDoubt => CaseKind::InDoubt,
            Subject::Mismatch => CaseKind::Mismatch,
            Subject::Compensation => CaseKind::Compensation,
        }
    }

    /// Who may decide such a case.
    pub fn role(&self) -> Role {
        match self {
            Subject::Batch(batch) if batch.large => Role::BatchApprover,
            Subject::Confirmation
            | Subject::Batch(_)
            | Subject::Elevation
            | Subject::Reveal(_)
            | Subject::ModeChange(_) => Role::Approver,
            Subject::InDoubt | Subject::Mismatch | Subject::Compensation => Role::Support,
        }
    }

    /// Who must approve such a case. `None` if the plans of its steps say so.
    pub fn own_quorum(&self) -> Option<Quorum> {
        match self {
            Subject::Batch(batch) => Some(Quorum::ONE.and(batch.approvals, &batch.groups)),
            Subject::Elevation | Subject::Reveal(_) | Subject::ModeChange(_) => Some(Quorum::ONE),
            Subject::Confirmation | Subject::InDoubt | Subject::Mismatch | Subject::Compensation => None,
        }
    }

    /// A digest of what a decision rests on. `None` if it rests on the requests and the evidence of `steps`.
    pub fn own_digest(&self, steps: &[StepId]) -> Option<Digest> {
        match self {
            Subject::Batch(batch) => Some(batch.manifest.0),
            Subject::ModeChange(loosening) => Some(Digest::of_value(loosening)),
            Subject::Reveal(reveal) => Some(Digest::of_value(&(reveal, steps))),
            Subject::Confirmation
            | Subject::Elevation
            | Subject::InDoubt
            | Subject::Mismatch
            | Subject::Compensation => None,
        }
    }

    pub fn batch(&self) -> Option<&BatchSummary> {
        if let Subject::Batch(summary) = self { Some(summary) } else { None }
    }

    pub fn reveal(&self) -> Option<&Reveal> {
        if let Subject::Reveal(reveal) = self { Some(reveal) } else { None }
    }

    pub fn loosening(&self) -> Option<&Loosening> {
        if let Subject::ModeChange(loosening) = self { Some(loosening) } else { None }
    }
}
