//! The remedies that a case offers: which the evidence points to, and which this operator cannot choose.

use super::describe::CaseDescription;
use super::facts::Facts;
use super::form;
use super::kinds::kind_view::KindView;
use super::offer::Offer;
use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::types::principal::Operator;

pub(super) fn all(view: &KindView, description: &CaseDescription, operator: &Operator) -> Vec<Offer> {
    let own_groups = operator.groups_in(&description.file.run.proposal.tenant);
    let facts = Facts { own_groups, ..Facts::of(description) };
    let recommendation = (view.recommendation)(&facts);
    let lacks_role = operator.may_decide(facts.case.role(), &facts.run.proposal.tenant).err().map(|error| error.cause);

    let mut offers = Vec::new();
    for remedy in facts.run.remedies(facts.case) {
        if remedy == Remedy::Release && description.held_up.is_empty() {
            continue;
        }
        let mut offer = Offer::new(remedy, view.word(remedy, &facts));
        offer.recommended = recommendation.filter(|(best, _)| *best == remedy).map(|(_, why)| why.into());
        offer.fields = form::fields(description.file, remedy);
        offer.bar = lacks_role.clone();
        if offer.bar.is_none() && remedy == Remedy::Approve {
            offer.bar = bar_to_approving(description, operator);
        }
        offers.push(offer);
    }
    offers
}

fn bar_to_approving(description: &CaseDescription, operator: &Operator) -> Option<String> {
    let file = description.file;
    let case = description.file.case();
    let lost = |step: &Step| step.plan.request.is_some_and(|request| !file.payloads.contains(request));
    let unseen = file
        .run
        .steps_of(case)
        .any(|step| case.subject.reveal().is_none() && lost(step))
        .then(|| "its request is missing from the store, so it cannot be shown".into());
    let ended = file.run.elevation.as_ref().filter(|it| {
        case.subject.reveal().is_none() && file.main_step().spec.beyond_grant && description.now > it.until
    });
    unseen
        .or(ended.map(|_| "its elevation has ended, so it cannot be sent".into()))
        .or_else(|| file.run.bar_to_approving(case, operator))
}
