//! Remedies that several kinds of case have in common.

use super::rule::{Chosen, Rule, always};
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::case::{Parked, Remedy};
use crate::domain::types::decision::Values;
use crate::domain::types::run::Halt;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::time::{Span, Time};

pub const DEFAULT_WAIT: Span = Span::minutes(15);

pub(super) const PROBE: Rule = Rule { remedy: Remedy::Probe, is_offered: can_probe, apply: probe };
pub(super) const WAIT: Rule = Rule { remedy: Remedy::Wait, is_offered: |_, case| !case.is_in_a_pool(), apply: wait };
pub(super) const ESCALATE: Rule = Rule { remedy: Remedy::Escalate, is_offered: always, apply: escalate };

/// For a case that holds no step up, so that a decision only closes it.
pub(super) const SIGN_OFF: &[Rule] = &[
    Rule {
        remedy: Remedy::Approve,
        is_offered: always,
        apply: |transition, chosen| close(transition, chosen, "approved"),
    },
    Rule {
        remedy: Remedy::Reject,
        is_offered: always,
        apply: |transition, chosen| close(transition, chosen, "rejected"),
    },
    WAIT,
];

fn can_probe(run: &Run, case: &Case) -> bool {
    run.can_probe(run.main_step(case))
}

fn probe(transition: &mut Transition, chosen: &Chosen) {
    transition.probe_now(chosen.step(transition.run));
}

fn wait(transition: &mut Transition, chosen: &Chosen) {
    let until = chosen.ruling.wait_until.unwrap_or(transition.now + DEFAULT_WAIT);
    transition.record(EventKind::CaseParked { case: chosen.case.id, parked: Some(Parked::Until(until)) });
}

/// When a case that is set aside with `values` comes back.
pub fn end_of_wait(values: &Values, now: Time) -> Time {
    values.wait_until.unwrap_or(now + values.wait_ms.unwrap_or(DEFAULT_WAIT))
}

fn escalate(transition: &mut Transition, chosen: &Chosen) {
    transition.record(EventKind::CaseParked { case: chosen.case.id, parked: Some(Parked::Escalated) });
}

fn close(transition: &mut Transition, chosen: &Chosen, verb: &str) {
    transition.close(chosen.case, format!("{verb} by {}", chosen.decided.operator));
}

pub(super) fn mark(transition: &mut Transition, steps: Vec<StepId>, mark: Mark) {
    for id in steps {
        transition.record_on(id, EventKind::StepMarked { mark });
    }
}

/// Stops a saga, which then undoes its effects. The items of a batch do not depend on each other, so it goes on.
pub(super) fn undo_saga(transition: &mut Transition) {
    if transition.run.is_saga() {
        transition.halt(Halt::Compensate);
    }
}

pub const UNANSWERED: &str = "nobody answered in time";

pub(super) fn expire_steps(transition: &mut Transition, case: &Case) {
    for id in &case.steps {
        transition.shift(*id, StepState::Expired, format!("not sent: {UNANSWERED}"));
    }
}

/// The queue's line for a case that has been set aside.
pub(super) fn parked_line(case: &Case) -> Option<String> {
    match case.parked? {
        Parked::Until(_) => Some(format!("waiting · {}", case.why)),
        Parked::Escalated => Some(format!("escalated · {}", case.why)),
        Parked::Collecting { .. } | Parked::InBatch { .. } => None,
    }
}

pub(super) fn why_line(_: &Run, case: &Case) -> String {
    parked_line(case).unwrap_or_else(|| case.why.clone())
}
