//! A step in doubt: it was sent, and neither its reply nor a probe says whether it took effect.

use super::rule::{Chosen, KindRules, Rule, always, leave_run_alone};
use super::shared;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::case::Remedy;
use crate::domain::types::permit::Resend;
use crate::domain::types::step::Basis;

pub(super) const RULES: KindRules =
    KindRules { remedies: REMEDIES, cause, on_expiry: leave_run_alone, queue_line: shared::why_line };

const REMEDIES: &[Rule] = &[
    shared::PROBE,
    shared::WAIT,
    Rule { remedy: Remedy::Applied, is_offered: always, apply: applied },
    Rule { remedy: Remedy::NotApplied, is_offered: always, apply: not_applied },
    Rule { remedy: Remedy::Retry, is_offered: can_retry, apply: retry },
    Rule {
        remedy: Remedy::Compensate,
        is_offered: can_compensate,
        apply: |transition, _| shared::undo_saga(transition),
    },
    Rule { remedy: Remedy::Release, is_offered: |run, case| !run.main_step(case).released, apply: release },
    shared::ESCALATE,
];

fn applied(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.settle(id, Basis::Asserted, chosen.ruling.result, Some(chosen.note("said that it happened")));
}

fn not_applied(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.settle_as_not_applied(id, Basis::Asserted, chosen.note("said that it did not happen"));
}

fn can_retry(run: &Run, case: &Case) -> bool {
    let step = run.main_step(case);
    // After a restore, a step can be in doubt although nobody has approved it. A retry must not stand in for that.
    let needs_approval = step.was_approved || step.plan.approvals_needed() > 0;
    let is_unapproved = step.maybe_sent && step.confirmation.is_none() && needs_approval;
    let is_still_wanted = step.is_undo() || run.halt.is_none();
    is_still_wanted && !is_unapproved && !step.spec.at_most_once
}

/// The retry is bound to the target as the person last saw it.
fn retry(transition: &mut Transition, chosen: &Chosen) {
    let step = transition.run.main_step(chosen.case);
    let seen = step.evidence.as_ref().and_then(|(_, observation)| observation.target_version);
    let resend = Resend {
        decided: Some(chosen.decided.clone()),
        target_version: seen.or(step.plan.version()),
        not_before: transition.now,
        expires_at: chosen.decided.decided_at + step.spec.execute_within_ms,
    };
    let id = step.id;
    transition.close_case(id, chosen.note("chose to send it again"));
    transition.record_on(id, EventKind::ResendAllowed { resend });
}

fn can_compensate(run: &Run, case: &Case) -> bool {
    !run.undoes_despite_doubt && !run.effects_before(run.main_step(case)).is_empty()
}

/// Lets other runs write to the step's target. The later steps of a saga hold up their own targets while they wait for
/// this one, so those are released too.
fn release(transition: &mut Transition, chosen: &Chosen) {
    let run = &*transition.run;
    let stuck = run.main_step(chosen.case);
    let waiting = run.unsent_after(stuck).filter(|_| run.is_saga());
    let steps = std::iter::once(stuck).chain(waiting).map(|step| step.id).collect();
    shared::mark(transition, steps, Mark::Released);
}

fn cause(run: &Run, case: &Case) -> CaseCause {
    let step = run.main_step(case);
    match step.last_answer() {
        _ if step.was_accepted => CaseCause::NoOutcome,
        Some(answer) if answer.outcome == Outcome::Unknown || !step.maybe_sent => CaseCause::of_unclear(answer),
        _ if step.maybe_sent => CaseCause::Rollback,
        _ => CaseCause::NoReply,
    }
}
