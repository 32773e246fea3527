//! A confirmation: steps wait until a person approves them, or does them by hand.

use super::rule::{Chosen, KindRules, Rule, always};
use super::shared;
use crate::domain::state::case::Case;
use crate::domain::state::cause::{CaseCause, Pattern};
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::types::step::Basis;
use crate::domain::value::text::count;

pub(super) const RULES: KindRules =
    KindRules { remedies: REMEDIES, cause, on_expiry: shared::expire_steps, queue_line };

const REMEDIES: &[Rule] = &[
    Rule { remedy: Remedy::Approve, is_offered: |_, case| !case.by_hand, apply: approve },
    Rule { remedy: Remedy::Done, is_offered: |_, case| case.by_hand, apply: done_by_hand },
    Rule { remedy: Remedy::Reject, is_offered: always, apply: reject },
    Rule { remedy: Remedy::Edit, is_offered: can_edit, apply: edit },
    shared::WAIT,
];

fn approve(transition: &mut Transition, Chosen { case, .. }: &Chosen) {
    if transition.close_if_approved(case) {
        for id in &case.steps {
            transition.confirm(*id, case.id, case.role(), &case.approvals);
        }
    }
}

fn done_by_hand(transition: &mut Transition, chosen: &Chosen) {
    let id = chosen.step(transition.run);
    transition.settle(id, Basis::Asserted, chosen.ruling.result, Some(chosen.note("did it by hand")));
}

fn reject(transition: &mut Transition, Chosen { case, decided, .. }: &Chosen) {
    transition.close(case, format!("rejected by {}", decided.operator));
    for id in &case.steps {
        transition.refuse(*id, decided.refusal("rejected"));
    }
}

fn can_edit(run: &Run, case: &Case) -> bool {
    run.steps_of(case).any(Step::is_editable)
}

fn edit(transition: &mut Transition, chosen: &Chosen) {
    transition.edit(chosen.case, chosen.decided, &chosen.ruling.edits);
}

fn cause(run: &Run, case: &Case) -> CaseCause {
    if case.voided {
        return CaseCause::ApprovalVoided;
    }
    if run.steps_of(case).any(|step| step.plan.repeats.is_some()) {
        return CaseCause::MayRepeat;
    }
    // An irreversible step's first reason is its tier.
    let Step { spec, plan, .. } = run.main_step(case);
    let mut other_reasons = plan.verdict.reasons.iter().chain(&plan.held).skip(spec.tier.is_irreversible().into());
    other_reasons.next().map_or(CaseCause::NeedsApproval, |reason| CaseCause::Rule(Pattern::of(reason)))
}

fn queue_line(run: &Run, case: &Case) -> String {
    let agent = &run.proposal.agent;
    let step = run.main_step(case);
    let approvals = run.quorum(case).people;
    if case.by_hand {
        format!("to do by hand · {agent}")
    } else if run.asks_to_go_on(case) {
        "batch stopped · its items keep failing".into()
    } else if case.voided && case.approvals.is_empty() {
        format!("voided · {}", case.why)
    } else if let Some(needs) = run.missing_approvals(case).groups_in_brief() {
        format!("{needs} · {agent}")
    } else if approvals > 1 {
        format!("{} of {approvals} approvals", case.approvals.len())
    } else if let Some(word) = held_as(step) {
        format!("{word} · {agent}")
    } else if !case.why.is_empty() {
        case.why.clone()
    } else if case.steps.len() > 1 {
        format!("{} · {agent}", count(case.steps.len(), "step"))
    } else {
        format!("{} · {agent}", step.spec.tier)
    }
}

fn held_as(step: &Step) -> Option<&'static str> {
    let words =
        [(step.conflict.is_some(), "conflict"), (step.spec.staged, "staged"), (step.draft.is_some(), "drafted")];
    words.into_iter().find(|(is, _)| *is && step.plan.repeats.is_none()).map(|(_, word)| word)
}
