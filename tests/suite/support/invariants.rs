//! Holds everything that indoubt says against the shop's own record of effects.

use std::collections::HashMap;
use std::sync::Arc;

use indoubt::app::App;
use indoubt::audit::{Depth, Verification, verify};
use indoubt::demo::{Effect, Received, Shop};
use indoubt::domain::call::outcome::Outcome;
use indoubt::domain::call::wire::RequestText;
use indoubt::domain::log::event::EventKind;
use indoubt::domain::state::run::Run;
use indoubt::domain::state::step::{Attempt, Step};
use indoubt::domain::types::batch::Manifest;
use indoubt::domain::types::case::CaseKind;
use indoubt::domain::types::permit::{Confirmation, Permit};
use indoubt::domain::types::policy::Usage;
use indoubt::domain::types::step::{Basis, StepState};
use indoubt::domain::value::ids::PolicyId;
use indoubt::domain::value::payload::Payloads;
use indoubt::domain::value::time::Time;
use indoubt::planner::Redactor;
use serde_json::{Value, json};

pub async fn verified(app: &Arc<App>) -> Verification {
    verify(&app.integrity, &app.integrity.places().unwrap(), Depth::All, &|_| {}).await.unwrap()
}

/// What the record said of a step, in events that the store has since lost.
#[derive(Clone, Copy, Default)]
pub struct LostRecord {
    pub attempts: usize,
    pub retries_by_people: usize,
}

pub async fn broken(app: &Arc<App>, shop: &Shop) -> Vec<String> {
    broken_despite(app, shop, &HashMap::new()).await
}

/// `lost` is by the ids of steps. It stands in for their record, and excuses no second effect.
pub async fn broken_despite(app: &Arc<App>, shop: &Shop, lost: &HashMap<String, LostRecord>) -> Vec<String> {
    let verified = verified(app).await;
    let mut broken: Vec<String> = verified.breaks.into_iter().map(|found| found.message).collect();
    let mut effects = HashMap::<String, Vec<Effect>>::new();
    shop.effects().into_iter().for_each(|effect| effects.entry(effect.step.clone()).or_default().push(effect));
    let mut received = HashMap::<String, Vec<Received>>::new();
    for write in shop.received() {
        received.entry(write.step.clone()).or_default().push(write);
    }
    let (directory, mut spent) = (app.registry.directory().await.unwrap(), HashMap::<PolicyId, Usage>::new());
    for row in app.store.runs(&[], &[], usize::MAX).await.unwrap() {
        let run = app.store.run(row.id).await.unwrap();
        let attended = run.due_at() < Time::NEVER
            || run.steps().any(|step| step.behind.is_some())
            || run.cases().any(|case| case.open)
            || run.incident.is_some();
        if !run.state.is_final() && !attended && !run.paused {
            broken.push(format!("“{}” is stuck, and nobody is told", run.title()));
        }
        for step in run.steps() {
            let ours = effects.remove(&step.id.to_string()).unwrap_or_default();
            for cover in
                step.attempts.first().and_then(|attempt| attempt.permit.policy).iter().filter(|_| !ours.is_empty())
            {
                let usage = spent.entry(cover.policy).or_default();
                *usage = usage.plus(Usage::of(step.plan.amount.as_ref()));
            }
            let sends = received.remove(&step.id.to_string()).unwrap_or_default();
            let lost = lost.get(&step.id.to_string()).copied().unwrap_or_default();
            let flaws = [
                of_sends(step, &sends, lost),
                of_outcome(&run, step, ours.len(), lost),
                of_bytes(app, &run, step, &ours).await,
            ];
            broken.extend(flaws.into_iter().flatten().map(|flaw| format!("“{}” {flaw}", step.plan.title)));
        }
    }
    let overspent = spent.iter().filter(|(policy, usage)| !directory.policies[policy].policy.allows(**usage));
    broken.extend(overspent.map(|(policy, _)| format!("policy {policy} was used beyond its caps")));
    effects.retain(|step, _| !lost.contains_key(step));
    broken.extend(effects.values().flatten().map(|effect| format!("“{}” belongs to no step", effect.words)));
    broken
}

/// No case excuses a send. That the shop applied one request twice is its own doing, and does not show here.
fn of_sends(step: &Step, sends: &[Received], lost: LostRecord) -> Option<&'static str> {
    if sends.iter().filter(|send| send.took_effect).count() > 1 + retries_by_people(step) + lost.retries_by_people {
        return Some("was sent more than once");
    }
    let may_have_left = |attempt: &&Attempt| attempt.answer.as_ref().is_none_or(|it| it.outcome != Outcome::NotSent);
    let on_record = step.attempts.iter().filter(may_have_left).count() + lost.attempts.max(step.maybe_sent.into());
    (sends.len() > on_record).then_some("arrived more often than it is recorded as sent")
}

fn retries_by_people(step: &Step) -> usize {
    let is_risky = |ticket: &Permit| ticket.resend.as_ref().is_some_and(|resend| resend.is_risky());
    step.attempts.iter().filter(|attempt| is_risky(&attempt.permit)).count()
}

fn of_outcome(run: &Run, step: &Step, effects: usize, lost: LostRecord) -> Option<&'static str> {
    let had = |kind, step: &Step| run.cases().any(|case| case.kind == kind && case.steps.contains(&step.id));
    // Where the shop doubles a write or lies about an undo, a person must have been told.
    let disputed = had(CaseKind::Mismatch, step)
        || step.spec.parent.is_some_and(|write| had(CaseKind::Compensation, run.step(write)));
    let without_effect = step.state.is_unsent() || step.state.ended_without_effect();
    let with_effect = step.state.has_effect() || step.state == StepState::Compensated;
    match effects {
        1.. if step.attempts.is_empty() && !step.maybe_sent => Some("had an effect with no record of sending"),
        _ if disputed => None,
        _ if effects > 1 + retries_by_people(step) + lost.retries_by_people => Some("happened more than once"),
        _ if step.basis == Basis::Asserted || step.is_unproven() => None,
        1.. if without_effect => Some("had an effect, and is recorded as having none"),
        0 if with_effect && !had(CaseKind::InDoubt, step) => Some("had no effect, and is recorded as having one"),
        _ => None,
    }
}

/// Verifying the store has checked the signature.
async fn is_signed_correction(app: &App, run: &Run) -> bool {
    let events = app.store.run_events(run.id, 0).await.unwrap();
    events.iter().any(|event| matches!(event.entry.kind, EventKind::CorrectionAsked { by, .. } if by == run.id))
}

async fn of_bytes(app: &App, run: &Run, step: &Step, effects: &[Effect]) -> Option<&'static str> {
    let ticket = &step.attempts.last().filter(|_| run.removed.is_none())?.permit;
    let (mut payloads, mut redactor) =
        (Payloads::default(), Redactor::new(&app.planning, &run.origin()).await.unwrap());
    app.store.load(run.id, vec![ticket.external_request], &mut payloads).await.unwrap();
    let request: RequestText = payloads.require(ticket.external_request).unwrap();
    // Values that have been erased cannot be compared.
    let unmasked = redactor
        .load([Some(ticket.external_request)])
        .await
        .ok()
        .and(redactor.plain.get::<RequestText>(ticket.external_request));
    if unmasked.is_some_and(|sent| effects.iter().any(|effect| Some(&effect.body) != sent.body.as_ref())) {
        return Some("arrived with other bytes than were recorded");
    }
    let has_authority =
        ticket.granted_scope.is_some() || ticket.elevation.is_some() || is_signed_correction(app, run).await;
    if step.is_write() && !has_authority {
        return Some("was sent with no grant, no elevation and no operator's order");
    }
    let Some(confirmation) = &ticket.confirmation else {
        let needs_one = step.spec.tier.is_irreversible() || step.plan.approvals_needed() > 0;
        return (needs_one && ticket.policy.is_none()).then_some("was sent without consent");
    };
    app.store.load(run.id, vec![confirmation.request], &mut payloads).await.unwrap();
    let approved: RequestText = payloads.require(confirmation.request).unwrap();
    // The run's own earlier write moves the target's version on, and a conditional write has to carry the new one.
    let mut as_approved = request;
    if let Some(version) = approved.headers.get("if-match")
        && run.steps().any(|other| other.id != step.id && other.effect_event > 0 && other.is_related_to(step))
    {
        as_approved.headers.insert("if-match".into(), version.clone());
    }
    if as_approved != approved || confirmation.approvals.len() < step.plan.approvals_needed() {
        return Some("was not what was approved");
    }
    (!was_shown(app, confirmation, &approved).await).then_some("was approved on a page that did not show it")
}

/// A batch's page shows a sample, and binds the manifest that holds the rest.
async fn was_shown(app: &App, confirmation: &Confirmation, request: &RequestText) -> bool {
    let run = app.store.run_of_case(confirmation.case).await.unwrap().unwrap().0;
    let mut payloads = Payloads::default();
    let mut pages = 0;
    for event in app.store.outline_events(run, 0).await.unwrap().0 {
        let EventKind::CaseDecided { decided, shown, .. } = event.entry.kind else { continue };
        if confirmation.approvals.iter().any(|approval| approval.decision == decided.decision) {
            app.store.load(run, vec![shown], &mut payloads).await.unwrap();
            let page = payloads.require::<Value>(shown).unwrap()["page"].take();
            let manifest = serde_json::from_value(page["manifest"].clone()).unwrap();
            app.store.load(run, vec![manifest], &mut payloads).await.unwrap();
            let in_batch = payloads
                .get::<Manifest>(manifest)
                .is_some_and(|it| it.items.iter().any(|item| item.request == Some(confirmation.request)));
            pages += usize::from(
                in_batch
                    || page["requests"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|outgoing| outgoing["request"] == json!(request)),
            );
        }
    }
    pages == confirmation.approvals.len()
}
