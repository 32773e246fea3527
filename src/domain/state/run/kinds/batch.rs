//! Batches: one decision on many steps, of this run or of the single runs that were collected.

use super::rule::{Chosen, KindRules, Rule, always};
use super::shared;
use crate::domain::log::event::EventKind;
use crate::domain::log::event::Replan;
use crate::domain::state::batch_review::{Consent, Review};
use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::Run;
use crate::domain::state::run::consent::approved_by;
use crate::domain::state::run::transition::Transition;
use crate::domain::types::batch::Item;
use crate::domain::types::case::CaseKind;
use crate::domain::types::case::{Decided, Parked, Remedy};
use crate::domain::types::quorum::Quorum;
use crate::domain::types::step::StepState;

pub(super) const RULES: KindRules =
    KindRules { remedies: REMEDIES, cause: |_, _| CaseCause::BATCH, on_expiry: shared::expire_steps, queue_line };

const REMEDIES: &[Rule] = &[
    Rule { remedy: Remedy::Approve, is_offered: always, apply: decide },
    Rule { remedy: Remedy::Reject, is_offered: always, apply: decide },
    // Each write of a deferred batch is in a run of its own, where it can be edited by itself.
    Rule { remedy: Remedy::Edit, is_offered: |_, case| !case.is_collected(), apply: edit_item },
    shared::WAIT,
];

fn decide(transition: &mut Transition, chosen: &Chosen) {
    if let Some(review) = &chosen.ruling.review {
        transition.decide_batch(chosen.case, chosen.decided, review);
    }
}

/// The batch's items are frozen, so the edited one leaves it for a confirmation of its own.
fn edit_item(transition: &mut Transition, Chosen { case, decided, ruling }: &Chosen) {
    let (Some(review), [(step, plan)]) = (&ruling.review, ruling.edits.as_slice()) else { return };
    let Quorum { people: approvals, groups } =
        review.manifest.quorum(&case.left_out.iter().chain([step]).copied().collect());
    let opened = review.opened.clone();
    transition.record(EventKind::BatchReviewed {
        case: case.id,
        opened,
        left_out: Vec::new(),
        edited: Some(*step),
        approvals,
        groups,
    });
    let why = format!("edited by {}", decided.operator);
    if case.steps == [*step] {
        transition.close(case, format!("its last item was {why}"));
    }
    transition.replan(*step, Replan::Edited, plan);
    transition.open_case(CaseKind::Confirmation, vec![*step], why, false);
}

impl Transition<'_> {
    fn decide_batch(&mut self, case: &Case, decided: &Decided, review: &Review) {
        let Review { opened, left_out, .. } = review;
        let opened = opened.clone();
        let left_out = left_out.clone();
        let Quorum { people: approvals, groups } = review.quorum(case);
        self.record(EventKind::BatchReviewed { case: case.id, opened, left_out, edited: None, approvals, groups });
        let Some(reviewed) = self.run.case(case.id).cloned() else { return };
        match decided.remedy {
            Remedy::Approve => drop(self.close_if_approved(&reviewed)),
            _ => self.close(case, format!("rejected by {}", decided.operator)),
        }
        let Some(case) = self.run.case(case.id).cloned().filter(|case| !case.is_collected()) else { return };
        for (item, consent) in review.consents(&case) {
            self.take_consent(item, &consent);
        }
    }

    fn take_consent(&mut self, item: &Item, consent: &Consent) {
        let step = self.step(item.step);
        match consent {
            _ if step.state != StepState::AwaitingConfirmation => {}
            Consent::Refused(note) => self.refuse(item.step, note.clone()),
            Consent::Given { .. } if step.plan.request != item.request => {
                self.ask(vec![item.step], Some("the request is no longer the one that the batch showed"));
            }
            Consent::Given { case, role, approvals } => self.confirm(item.step, *case, *role, approvals),
        }
    }

    /// Sets a single write aside to be asked for with others, unless it calls for more care than they do.
    pub fn collect(&mut self) {
        let [step] = self.run.steps.as_slice() else { return };
        let plain = step.plan.quorum() == Quorum::ONE && step.plan.repeats.is_none() && !step.spec.beyond_grant;
        if let (Some(case), Some(terms), true) =
            (step.case, step.spec.collect, plain && step.plan.whole && !step.plan.verdict.by_hand)
        {
            let parked = Parked::Collecting { until: self.now + terms.for_ms, up_to: terms.up_to };
            self.record(EventKind::CaseParked { case, parked: Some(parked) });
        }
    }

    pub fn collected(&mut self, parked: Option<Parked>) {
        if let Some(case) = self.run.collecting_case().map(|case| case.id) {
            self.record(EventKind::CaseParked { case, parked });
        }
    }

    /// A write that has been decided, edited or cancelled by itself meanwhile is left as it is.
    pub fn relayed(&mut self, item: &Item, consent: &Consent) {
        let case = self.run.find_step(item.step).and_then(|step| self.run.case_of(step));
        if case.is_some_and(|case| matches!(case.parked, Some(Parked::InBatch { .. }))) {
            let why = match consent {
                Consent::Given { approvals, .. } => approved_by(approvals),
                Consent::Refused(note) => note.clone(),
            };
            self.close_case(item.step, format!("in a batch, {why}"));
            self.take_consent(item, consent);
        }
    }
}

impl Run {
    pub fn collecting_case(&self) -> Option<&Case> {
        self.cases().find(|case| case.open && matches!(case.parked, Some(Parked::Collecting { .. })))
    }
}

fn queue_line(run: &Run, case: &Case) -> String {
    match case.subject.batch() {
        Some(batch) if let Some(needs) = run.missing_approvals(case).groups_in_brief() => {
            format!("{needs} · {}", batch.size)
        }
        Some(batch) if batch.approvals > 1 && !case.approvals.is_empty() => {
            format!("{} of {} approvals", case.approvals.len(), batch.approvals)
        }
        batch => batch.map(|batch| batch.size.clone()).unwrap_or_default(),
    }
}
