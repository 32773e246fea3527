//! A mismatch: the system shows something other than what our log says of a step.

use super::rule::{Chosen, KindRules, Rule, always, leave_run_alone};
use super::shared;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::callback::Taken;
use crate::domain::types::case::Remedy;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::StepId;

pub(super) const RULES: KindRules = KindRules {
    remedies: REMEDIES,
    cause,
    on_expiry: leave_run_alone,
    queue_line: |_, case| shared::parked_line(case).unwrap_or_else(|| format!("mismatch · {}", case.why)),
};

const REMEDIES: &[Rule] = &[
    shared::PROBE,
    shared::WAIT,
    Rule { remedy: Remedy::Adopt, is_offered: always, apply: adopt },
    Rule { remedy: Remedy::Keep, is_offered: |run, case| !run.main_step(case).is_only_flagged(), apply: keep },
    Rule { remedy: Remedy::Compensate, is_offered: can_compensate, apply: compensate },
    shared::ESCALATE,
];

fn adopt(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    record_what_was_booked(transition, id, chosen);
    let shown = chosen.ruling.booked.as_ref().map_or(&chosen.case.why, |booked| &booked.summary);
    let note = chosen.note(&format!("adopted what the system shows: {shown}"));
    if transition.step(id).is_lost() {
        return transition.adopt_loss(id, note);
    }
    // The run has already ended around this step, and undoing it is another remedy.
    if transition.step(id).state == StepState::Failed {
        shared::mark(transition, vec![id], Mark::Stands);
    }
    take_their_state(transition, id, note);
}

fn keep(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    let note = chosen.note("kept our record");
    let step = transition.step(id);
    if step.state == StepState::InDoubt && !step.is_under_way_there() {
        return transition.settle(id, Basis::Asserted, step.found_result(), Some(note));
    }
    let state = if step.state.is_unknown() { StepState::Accepted } else { step.state };
    transition.close_case(id, &note);
    transition.record_on(id, EventKind::StepMoved { state, basis: Basis::Asserted, note: Some(note), result: None });
}

fn can_compensate(run: &Run, case: &Case) -> bool {
    let step = run.main_step(case);
    let can_be_undone = step.spec.undo.is_some() && !step.is_lost();
    step.is_write() && (can_be_undone || !run.effects_before(step).is_empty())
}

fn compensate(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    record_what_was_booked(transition, id, chosen);
    if transition.step(id).is_lost() {
        let note = chosen.note(&format!("chose to undo the run, since {}", chosen.case.why));
        transition.settle_as_not_applied(id, Basis::Asserted, note);
    } else {
        take_their_state(transition, id, chosen.note("chose to undo what the system shows"));
        shared::mark(transition, vec![id], Mark::Unwanted);
    }
    shared::undo_saga(transition);
}

fn record_what_was_booked(transition: &mut Transition, id: StepId, chosen: &Chosen) {
    if let Some(booked) = &chosen.ruling.booked {
        transition.record_on(id, EventKind::StepBooked { booked: Box::new(booked.clone()) });
    }
}

fn take_their_state(transition: &mut Transition, id: StepId, note: String) {
    let step = transition.step(id);
    match step.disputed.clone() {
        Some(news) => {
            transition.record_on(id, EventKind::StepReported { news: news.clone().into(), taken: Taken::Applied });
            transition.follow(id, &news, note);
        }
        None if step.is_under_way_there() => transition.accept(id, step.found_result(), Some(note)),
        None if step.is_only_flagged() => transition.settle(id, step.basis, None, Some(note)),
        None => transition.settle(id, Basis::Observed, step.found_result(), Some(note)),
    }
}

fn cause(run: &Run, case: &Case) -> CaseCause {
    let step = run.main_step(case);
    let finding = step.evidence.as_ref().map(|(_, observation)| observation.finding);
    let was_refused = step.last_answer().is_some_and(|answer| answer.outcome != Outcome::Applied);
    if step.disputed.is_some() || (step.latest.is_some() && was_refused && finding.is_none()) {
        CaseCause::CallbackDisagrees
    } else if step.state == StepState::Failed {
        CaseCause::HappenedAfterAll
    } else if step.is_only_flagged() {
        CaseCause::FlawInReply
    } else if finding == Some(Finding::Absent) {
        CaseCause::RecordMissing
    } else if step.records > 1 {
        CaseCause::SeveralRecords
    } else {
        CaseCause::RecordDiffers
    }
}
