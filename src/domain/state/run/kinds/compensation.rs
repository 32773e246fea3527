//! A compensation case: an effect should be undone, but its undo failed or it has none.

use super::rule::{Chosen, KindRules, Rule, always, leave_run_alone};
use super::shared;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::state::case::Case;
use crate::domain::state::cause::{CaseCause, Pattern};
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::case::Remedy;
use crate::domain::types::step::{Basis, ReadBack, StepState};

pub(super) const RULES: KindRules =
    KindRules { remedies: REMEDIES, cause, on_expiry: leave_run_alone, queue_line: shared::why_line };

const REMEDIES: &[Rule] = &[
    shared::PROBE,
    Rule { remedy: Remedy::Retry, is_offered: |run, case| run.main_step(case).spec.undo.is_some(), apply: retry },
    Rule { remedy: Remedy::Continue, is_offered: has_more_to_undo, apply: skip },
    Rule { remedy: Remedy::Done, is_offered: always, apply: undone_by_hand },
    Rule { remedy: Remedy::Accept, is_offered: always, apply: stop_undoing },
    shared::WAIT,
    shared::ESCALATE,
];

/// The step goes back to `succeeded`. An unwanted effect in that state gets a new undo by itself.
fn retry(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.close_case(id, chosen.note("chose to try the undo again"));
    let basis = transition.step(id).basis;
    transition.record_on(id, EventKind::StepMoved { state: StepState::Succeeded, basis, note: None, result: None });
}

fn has_more_to_undo(run: &Run, case: &Case) -> bool {
    !run.undos_besides(run.main_step(case)).is_empty()
}

fn skip(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.close_case(id, chosen.note("chose to leave it and undo the rest"));
    shared::mark(transition, vec![id], Mark::Stands);
}

fn undone_by_hand(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.compensated(id, Basis::Asserted, chosen.note("said that it was undone by hand"));
}

fn stop_undoing(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.close_case(id, chosen.note("chose to stop undoing"));
    let effects = match transition.step(id).requested_undo {
        Some(_) => vec![id],
        None => {
            transition.steps_where(|step| step.unwanted && step.state.has_effect() && step.requested_undo.is_none())
        }
    };
    shared::mark(transition, effects, Mark::Stands);
}

fn cause(run: &Run, case: &Case) -> CaseCause {
    let step = run.main_step(case);
    if step.spec.undo.is_none() {
        return CaseCause::NoUndo;
    }
    let Some(undo) = step.undo.map(|undo| run.step(undo)) else { return CaseCause::UndoNotSent };
    if undo.state.has_effect() {
        let does_not_show = step.read_back == Some(ReadBack::Diverged);
        return if does_not_show { CaseCause::UndoDoesNotShow } else { CaseCause::PartlyUndone };
    }
    match undo.last_answer().filter(|answer| answer.outcome != Outcome::NotSent) {
        Some(answer) => CaseCause::UndoRefused { status: answer.status, error: Pattern::of(&answer.summary) },
        None => CaseCause::UndoNotSent,
    }
}
