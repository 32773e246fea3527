//! Holds everything that indoubt says against the shop's own record of effects.

use indoubt::demo::{Effect, Shop};
use indoubt::domain::case::CaseKind;
use indoubt::domain::digest::Payloads;
use indoubt::domain::event::What;
use indoubt::domain::run::Run;
use indoubt::domain::step::{Basis, Step, StepState, Ticket};
use indoubt::domain::time::Time;
use indoubt::domain::wire::Request;
use indoubt::site::Site;
use serde_json::Value;

pub async fn broken(site: &Site, shop: &Shop) -> Vec<String> {
    let verified = indoubt::audit::verify(site).await.unwrap();
    let mut broken: Vec<String> = verified.breaks.into_iter().map(|found| found.message).collect();
    let mut effects = shop.effects();
    for row in site.store.runs(&[], &[], usize::MAX).await.unwrap() {
        let run = site.store.run(row.id).await.unwrap();
        broken.extend(site.store.row_faults(&run).await.unwrap());
        let attended =
            run.due_at() < Time::NEVER || run.steps().any(|step| step.case.is_some() || step.behind.is_some());
        if !run.state.is_final() && !attended {
            broken.push(format!("“{}” is stuck, and nobody is told", run.title()));
        }
        for step in run.steps() {
            let ours: Vec<Effect> = effects.extract_if(.., |effect| effect.step == step.id.to_string()).collect();
            let flaws = [of_outcome(&run, step, ours.len()), of_bytes(site, &run, step, &ours).await];
            broken.extend(flaws.into_iter().flatten().map(|flaw| format!("“{}” {flaw}", step.plan.title)));
        }
    }
    broken.extend(effects.iter().map(|effect| format!("“{}” belongs to no step", effect.words)));
    broken
}

fn of_outcome(run: &Run, step: &Step, effects: usize) -> Option<&'static str> {
    let had = |kind, step: &Step| run.cases().any(|case| case.kind == kind && case.steps.contains(&step.id));
    let risky = |ticket: &Ticket| ticket.resend.as_ref().is_some_and(|resend| resend.is_risky());
    let retries = step.attempts.iter().filter(|attempt| risky(&attempt.ticket)).count();
    // Where the shop doubles a write or lies about an undo, a person must have been told.
    let disputed = had(CaseKind::Mismatch, step)
        || step.spec.parent.is_some_and(|write| had(CaseKind::Compensation, run.step(write)));
    let without_effect = step.state.is_unsent() || step.state.ended_without_effect();
    let with_effect = step.state.has_effect() || step.state == StepState::Compensated;
    match effects {
        1.. if step.attempts.is_empty() => Some("had an effect with no record of sending"),
        _ if disputed => None,
        _ if effects > 1 + retries => Some("happened more than once"),
        _ if step.basis == Basis::Asserted || step.is_unproven() => None,
        1.. if without_effect => Some("had an effect, and is recorded as having none"),
        0 if with_effect && !had(CaseKind::InDoubt, step) => Some("had no effect, and is recorded as having one"),
        _ => None,
    }
}

async fn of_bytes(site: &Site, run: &Run, step: &Step, effects: &[Effect]) -> Option<&'static str> {
    let ticket = &step.attempts.last()?.ticket;
    let mut payloads = Payloads::default();
    site.store.load(run.id, vec![ticket.external_request], &mut payloads).await.unwrap();
    let request: Request = payloads.require(ticket.external_request).unwrap();
    if effects.iter().any(|effect| Some(&effect.body) != request.body.as_ref()) {
        return Some("arrived with other bytes than were recorded");
    }
    let Some(confirmation) = &ticket.confirmation else {
        return (step.plan.approvals_needed() > 0).then_some("was sent without consent");
    };
    if confirmation.request != ticket.external_request || confirmation.approvals.len() < step.plan.approvals_needed() {
        return Some("was not what was approved");
    }
    for event in site.store.run_events(run.id, 0).await.unwrap() {
        let What::CaseDecided { decided, shown, .. } = event.entry.what else { continue };
        if confirmation.approvals.iter().any(|approval| approval.decision == decided.decision) {
            site.store.load(run.id, vec![shown], &mut payloads).await.unwrap();
            let page: Value = payloads.require(shown).unwrap();
            let is_it = |outgoing: &Value| outgoing["request"] == serde_json::to_value(&request).unwrap();
            if !page["page"]["requests"].as_array().unwrap().iter().any(is_it) {
                return Some("was approved on a page that did not show it");
            }
        }
    }
    None
}
