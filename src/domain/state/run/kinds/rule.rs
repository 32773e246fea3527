//! The form in which a kind of case declares its rules.

use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::Run;
use crate::domain::state::run::input::Ruling;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::case::{Decided, Remedy};
use crate::domain::value::ids::StepId;

/// All that the state machine does differently for one kind of case.
pub(in crate::domain::state::run) struct KindRules {
    /// In the order in which they are shown.
    pub remedies: &'static [Rule],
    /// Asked when the case opens.
    pub cause: fn(&Run, &Case) -> CaseCause,
    /// What follows once a request for consent has closed because nobody answered.
    pub on_expiry: fn(&mut Transition, &Case),
    /// The second line of the open case in a queue.
    pub queue_line: fn(&Run, &Case) -> String,
}

pub(super) fn leave_run_alone(_: &mut Transition, _: &Case) {}

/// One remedy of one kind of case.
pub(in crate::domain::state::run) struct Rule {
    pub remedy: Remedy,
    /// Whether the open case offers it now.
    pub is_offered: fn(&Run, &Case) -> bool,
    /// Records what follows from choosing it.
    pub apply: fn(&mut Transition, &Chosen),
}

pub(super) fn always(_: &Run, _: &Case) -> bool {
    true
}

/// A decision that has been admitted and recorded.
pub struct Chosen<'a> {
    /// The case, which already holds the decision.
    pub case: &'a Case,
    pub decided: &'a Decided,
    pub ruling: &'a Ruling,
}

impl Chosen<'_> {
    /// The id of the case's main step.
    pub fn step(&self, run: &Run) -> StepId {
        run.main_step(self.case).id
    }

    /// A note that begins with the operator's name, such as `mei kept our record`.
    pub fn note(&self, deed: &str) -> String {
        format!("{} {deed}", self.decided.operator)
    }
}
