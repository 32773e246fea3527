//! The form in which a kind of case declares its words.

use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::value::tone::Note;
use crate::operator::view::comparison::Comparison;
use crate::operator::view::describe::CaseDescription;
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Recommendation, Wording};

type Word = fn(&Facts) -> Wording;

/// The parts of an open case's page that depend on its kind.
pub(in crate::operator::view) struct KindView {
    /// What is known, in one sentence.
    pub verdict: fn(&Step) -> String,
    /// Why the case is open.
    pub situation: fn(&CaseDescription) -> Vec<Note>,
    /// The states that are shown side by side.
    pub comparisons: fn(&CaseDescription) -> Vec<Comparison>,
    pub recommendation: fn(&Facts) -> Option<Recommendation>,
    /// One entry for each remedy that the kind's rules declare, in their order.
    pub wordings: &'static [(Remedy, Word)],
}

impl KindView {
    pub fn word(&self, remedy: Remedy, facts: &Facts) -> Wording {
        let (_, word) = self.wordings.iter().find(|(known, _)| *known == remedy).expect("every remedy has its words");
        word(facts)
    }
}
