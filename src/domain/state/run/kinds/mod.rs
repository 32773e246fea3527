//! One module for each kind of case: its cause, which remedies it offers, and what each of them does.
//!
//! `operator/view/kinds` has the words for the same kinds.

mod batch;
mod compensation;
mod confirmation;
mod elevation;
mod in_doubt;
mod mismatch;
mod mode_change;
pub mod reveal;
pub mod rule;
pub mod shared;

use crate::domain::state::subject::Subject;
use crate::domain::types::case::Remedy;
use rule::KindRules;

/// The remedies that such a case can offer, in the order in which they are shown.
pub fn possible_remedies(subject: &Subject) -> Vec<Remedy> {
    rules_of(subject).remedies.iter().map(|rule| rule.remedy).collect()
}

pub(super) fn rules_of(subject: &Subject) -> KindRules {
    match subject {
        Subject::Confirmation => confirmation::RULES,
        Subject::Batch(_) => batch::RULES,
        Subject::Elevation => elevation::RULES,
        Subject::Reveal(_) => reveal::RULES,
        Subject::ModeChange(_) => mode_change::RULES,
        Subject::InDoubt => in_doubt::RULES,
        Subject::Mismatch => mismatch::RULES,
        Subject::Compensation => compensation::RULES,
    }
}
