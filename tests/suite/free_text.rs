//! Titles, goals, reasons, notes and messages lie beside the events, where they can be masked and erased.

use indoubt::agent::AgentSession;
use indoubt::audit::{self, Trust};
use indoubt::domain::log::bundle::Bundle;
use indoubt::domain::log::event::Actor;
use indoubt::domain::types::claim::Handling;
use indoubt::domain::types::command::CommandKind;
use indoubt::domain::types::decision::Via;
use indoubt::operator::Choice;

use crate::support::*;

on_both_stores!(erase_after_leaves_no_free_text, what_an_operator_types_is_masked);
on_sqlite!(
    an_archived_run_keeps_its_title,
    a_text_that_is_swapped_on_its_way_to_the_worker_is_refused,
    a_text_that_is_deleted_is_missed,
    a_value_from_the_same_person_s_other_run_is_masked,
    an_erased_run_that_a_restore_opens_again_reaches_a_person,
);

const PHONE: &str = "+31 6 1234 5678";

async fn note(rig: &Rig, run: RunId, text: &str) {
    let command = CommandKind::Handle { run, case: rig.case(run).await.id, handling: Handling::Note(text.into()) };
    let order = rig.mei.order(command, None).await.unwrap();
    rig.work().await;
    rig.mei.until_taken(order).await.unwrap();
}

async fn decide(rig: &Rig, run: RunId, choice: Choice) {
    let page = rig.case(run).await;
    let decision = rig.mei.decide(&page, &choice).await.unwrap();
    rig.work().await;
    rig.mei.until_taken(decision).await.unwrap();
}

async fn retain(rig: &Rig, table: &str) {
    rig.amend_contract("[systems.shop]", &format!("[retention]\n{table}\n[systems.shop]")).await;
    rig.pass(Span::hours(24 * 40)).await;
    rig.app.eraser.retain(&Actor::Operator(rig.mei.name.clone()), false).await.unwrap();
}

/// The run's bundle, which must verify.
async fn bundle(rig: &Rig, run: RunId) -> String {
    let text = audit::bundle(&rig.app.integrity, rig.mei.seal(run, vec![], true).await.unwrap()).await.unwrap();
    assert!(audit::verify_bundle(&Bundle::read(&text).unwrap(), &Trust::default()).ok);
    text
}

async fn erase_after_leaves_no_free_text(rig: &Rig) {
    rig.fault(json!({ "on": "POST /mails", "applies": 0, "status": 504 }));
    let mut plan = saga([step("mail.send", json!({ "to": "a@example.com", "subject": "Quill title", "text": "Hi" }))]);
    plan["goal"] = "Quill goal".into();
    let run = rig.submit(plan).await;
    note(rig, run, "Quill note").await;
    decide(rig, run, Choice::new(Remedy::Approve, "Quill approval", Via::Script)).await;
    decide(rig, run, Choice::new(Remedy::NotApplied, "Quill finding", Via::Script)).await;
    rig.mei.attach_lesson(run, "mail.send", "Quill lesson").await.unwrap();
    rig.work().await;
    let session = AgentSession::with_token(&rig.app, &rig.token).await.unwrap();
    session.tell(rig.app.runs.report(&rig.run(run).await).await.unwrap()).await;
    rig.propose(saga([voucher("8841", 99_999)])).await.map(drop).unwrap_err();

    let replay = rig.cli(&format!("replay {run}")).await.ok();
    for text in ["Quill title", "Quill goal", "Quill note", "Quill approval", "Quill finding", "Quill lesson"] {
        assert_has(&replay, text);
    }
    let bodies = rig.app.store.chain_page("tenant:acme", 0).await.unwrap();
    assert!(!bodies.iter().any(|event| event.body.contains("Quill")));
    let refusal = bodies.iter().find(|event| event.body.contains("request_refused")).unwrap();
    assert!(rig.db.dump(rig.home()).await.matches(&refusal.texts).count() > 2, "its event has it twice");

    retain(rig, "external = { erase_after = \"30d\" }").await;
    let stored = rig.db.dump(rig.home()).await;
    assert!(!stored.to_lowercase().contains("quill"), "{stored}");
    assert_eq!(stored.matches(&refusal.texts).count(), 2);
    assert!(!bundle(rig, run).await.contains("Quill"));
    assert_eq!(rig.run(run).await.title(), "mail.send (erased)");
    let lesson = rig.mei.attach_lesson(run, "mail.send", "Too late").await.unwrap();
    rig.work().await;
    assert_has(rig.mei.until_taken(lesson).await.unwrap_err(), "takes no more notes");
    assert_eq!(rig.cli("store rebuild --json").await.json()["corrected"]["rows"], 0);
}

async fn an_archived_run_keeps_its_title(rig: &Rig) {
    let run = rig.approved(refund(1250)).await;
    retain(rig, "financial = { archive_after = \"30d\" }").await;
    assert!(rig.run(run).await.removed.is_some());
    assert_eq!(rig.run(run).await.title(), "Refund €12.50 on ch_1");
    assert_has(bundle(rig, run).await, "Checked.");
}

async fn what_an_operator_types_is_masked(rig: &Rig) {
    rig.fault(json!({ "on": "POST /texts", "status": 504 }));
    let run = rig.submit(saga([text_to(PHONE, "On its way")])).await;
    note(rig, run, "Rang 31-6-12345678, no answer").await;
    note(rig, run, "Or 06 1234 5678, 0031612345678, tel612345678x2").await;
    decide(rig, run, Choice::new(Remedy::Approve, format!("{PHONE} asked for it"), Via::Script)).await;
    decide(rig, run, Choice::new(Remedy::Applied, "It came, says the customer", Via::Script)).await;
    rig.mei.attach_lesson(run, "text.send", &format!("Ring {PHONE} first")).await.unwrap();
    rig.pass(Span::hours(48)).await;
    rig.cli(&format!("audit erase --run {run} --reason +31612345678")).await.ok();

    let (stored, bundle) = (rig.db.dump(rig.home()).await, bundle(rig, run).await);
    assert!(![&stored, &bundle].iter().any(|text| text.contains("1234 5678") || text.contains("12345678")));
    let replay = rig.cli(&format!("replay {run}")).await.ok();
    for text in ["Rang «phone#", "» asked for it", "It came, says the customer", "Ring «phone#"] {
        assert_has(&replay, text);
    }
}

async fn a_text_that_is_swapped_on_its_way_to_the_worker_is_refused(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let decision = rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.sql("UPDATE decisions SET body = replace(body, 'Checked.', 'Guessed.')").await.unwrap();
    rig.work().await;
    assert_has(rig.mei.until_taken(decision).await.unwrap_err(), "not the one that was signed");
    assert!(rig.effects().is_empty());
}

async fn a_text_that_is_deleted_is_missed(rig: &Rig) {
    rig.approved(refund(1250)).await;
    rig.skip_the_checker();
    rig.sql("DELETE FROM payloads WHERE commitment IN (SELECT texts FROM events WHERE n = 2)").await.unwrap();
    rig.cli("audit verify").await.fails(1, "a payload of event 2 of run");
}

async fn a_value_from_the_same_person_s_other_run_is_masked(rig: &Rig) {
    let for_ade = |mut plan: Value| {
        plan["on_behalf_of"] = "ade".into();
        plan
    };
    rig.approved(for_ade(saga([text_to(PHONE, "On its way")]))).await;
    note(rig, rig.submit(for_ade(refund(1250))).await, &format!("Rang {PHONE}")).await;
    assert!(!rig.db.dump(rig.home()).await.contains(PHONE));
}

async fn an_erased_run_that_a_restore_opens_again_reaches_a_person(rig: &Rig) {
    rig.skip_the_checker();
    let run = rig.submit(saga([text_to(PHONE, "On its way")])).await;
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    let backup = tempfile::tempdir().unwrap();
    rig.cli(&format!("store backup {}", backup.path().display())).await.ok();
    rig.work().await;
    rig.cli(&format!("audit erase --run {run} --reason Asked")).await.ok();

    rig.cli(&format!("store restore {}", backup.path().display())).await.ok();
    rig.cli("audit release --reason Restored").await.ok();
    rig.clock.catch_up();
    rig.pass(Span::minutes(5)).await;
    assert_eq!(rig.states(run).await, "needs_human: in_doubt");
    rig.decide(run, Remedy::Applied).await;
    assert_eq!((rig.states(run).await.as_str(), rig.shop.writes().len()), ("succeeded: succeeded", 1));
}
