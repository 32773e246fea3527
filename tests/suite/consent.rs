//! Confirmations: what they bind, how they lapse, and who may give them.

use indoubt::domain::types::decision::Via;
use indoubt::domain::types::principal::Role;
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::ids::RunId;
use indoubt::operator::{Choice, DecisionState};

use crate::support::*;

on_both_stores!(
    a_changed_target_voids_the_approval_and_shows_the_change,
    a_conditional_write_that_loses_the_race_is_asked_again,
    an_approval_that_lapses_sends_nothing,
    a_withdrawn_grant_approver_or_rule_sends_nothing,
    of_two_decisions_at_once_one_wins_and_the_other_is_told,
    the_write_goes_once_though_its_agent_is_gone,
    an_unanswered_confirmation_expires_and_names_nobody,
    a_large_refund_needs_two_different_people,
    an_edit_runs_the_rules_again_and_clears_approvals,
    an_edit_from_100_to_10_sends_one_request_for_10,
    whoever_asked_is_neither_of_the_two_approvers,
    a_plan_covers_only_the_requests_that_it_showed_whole,
    a_runs_own_write_does_not_void_its_later_steps,
    a_change_during_a_slow_write_is_not_taken_for_its_own,
    roles_and_tenants_limit_an_operator,
    a_forged_or_altered_decision_sends_nothing,
    rules_see_the_run_and_count_as_matched_when_they_fail,
    grants_stop_at_their_glob_and_tier,
);

/// Approved and applied, but not yet sent.
async fn approved_only(rig: &Rig, session: &indoubt::operator::OperatorSession, plan: Value) -> RunId {
    let run = rig.submit(plan).await;
    rig.hand_in(session, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    run
}

async fn a_changed_target_voids_the_approval_and_shows_the_change(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let shown = rig.case(run).await;
    rig.shop.put("charges/ch_1", json!({ "refunded": 700 }));
    rig.decide(run, Remedy::Approve).await;
    let page = rig.case(run).await;
    assert!(page.id == shown.id && page.version > shown.version && rig.shop.writes().is_empty());
    let changed: Vec<_> = page.comparisons[0].rows.iter().filter(|row| !row.equal).collect();
    assert_eq!(
        json!(changed),
        json!([{ "path": "refunded", "before": null, "left": 0, "right": 700, "equal": false }])
    );
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
}

async fn a_conditional_write_that_loses_the_race_is_asked_again(rig: &Rig) {
    rig.shop.put("orders/1001", json!({ "status": "packed" }));
    rig.fault(json!({ "on": "PATCH /orders", "applies": 0, "status": 412 }));
    let run = rig.approved(saga([readdress("second")])).await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
    assert_eq!(rig.case(run).await.requests[0].request.as_ref().unwrap().text().headers["if-match"], "2");
}

async fn an_approval_that_lapses_sends_nothing(rig: &Rig) {
    let run = approved_only(rig, &rig.mei, refund(1250)).await;
    rig.clock.advance(Span::minutes(61));
    rig.work().await;
    assert_has(json!(rig.case(run).await.situation), "lapsed");
    assert_eq!(rig.shop.writes(), [""; 0]);
}

async fn a_withdrawn_grant_approver_or_rule_sends_nothing(rig: &Rig) {
    let run = approved_only(rig, &rig.noor, refund_on("ch_1", 1250)).await;
    rig.app.admin.revoke_operator(&rig.mei.name, &rig.noor.name).await.unwrap();
    rig.work().await;
    assert_has(json!(rig.case(run).await.situation), "noor has been revoked");

    let run = approved_only(rig, &rig.mei, refund_on("ch_2", 1250)).await;
    rig.amend_contract("50000\"\nthen = \"two_person\"", "1000\"\nthen = \"deny\"").await;
    rig.work().await;
    assert_eq!(rig.states(run).await, "rejected: rejected");

    let run = approved_only(rig, &rig.mei, refund_on("ch_3", 500)).await;
    rig.app.admin.revoke_agent(&rig.mei.name, &"bot".parse().unwrap()).await.unwrap();
    rig.work().await;
    assert_has(&rig.report(run).await["message"], "bot has been revoked");
    assert_eq!(rig.shop.writes(), [""; 0]);
}

async fn of_two_decisions_at_once_one_wins_and_the_other_is_told(rig: &Rig) {
    let mut approvals = 0;
    for charge in ["ch_1", "ch_2", "ch_3"] {
        let case = rig.case(rig.submit(refund_on(charge, 500)).await).await.id;
        let lines = [("mei", "approve"), ("noor", "reject")]
            .map(|(who, remedy)| format!("--as {who} cases decide {case} {remedy} --reason mine --version 1 --yes"));
        match tokio::join!(rig.cli(&lines[0]), rig.cli(&lines[1])) {
            (Output { code: 0, .. }, lost) => {
                lost.fails(1, "mei chose `approve`");
                approvals += 1;
            }
            (lost, won) => {
                won.ok();
                lost.fails(1, "noor chose `reject`");
            }
        }
    }
    assert_eq!(rig.effects().len(), approvals);
}

async fn the_write_goes_once_though_its_agent_is_gone(rig: &Rig) {
    let run = approved_only(rig, &rig.mei, refund(1250)).await;
    let step = &rig.report(run).await["steps"][0];
    assert_eq!(json!([step["approved_by"], step["state"], step["sent_at"]]), json!([["mei"], "queued", null]));
    rig.clock.advance(Span::minutes(5));
    rig.pass(Span::hours(3)).await;
    let step = &rig.report(run).await["steps"][0];
    assert!(step["approved_at"].as_str().unwrap() < step["sent_at"].as_str().unwrap());
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
}

async fn an_unanswered_confirmation_expires_and_names_nobody(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let page = rig.case(run).await;
    rig.clock.advance(Span::hours(72));
    assert_has(rig.hand_in(&rig.mei, &page, Remedy::Approve).await.unwrap_err(), "expired");
    rig.work().await;
    assert_eq!(rig.states(run).await, "expired: expired");
    assert!(rig.events(run).await.iter().all(|event| event["actor"]["operator"].is_null()));
    assert_ne!(rig.submit(refund(1250)).await, run);
}

async fn a_large_refund_needs_two_different_people(rig: &Rig) {
    let run = rig.approved(refund(64_000)).await;
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Approve, &[]).await.unwrap_err(), "needs a second person");
    assert_eq!(rig.shop.writes(), [""; 0]);
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(rig.report(run).await["steps"][0]["approved_by"], json!(["mei", "noor"]));
    assert_eq!(rig.effects(), ["Refunded €640.00 on ch_1"]);
}

async fn an_edit_runs_the_rules_again_and_clears_approvals(rig: &Rig) {
    let run = rig.submit(refund(100)).await;
    let before_the_edit = rig.case(run).await;
    let edit = async |amount| rig.decide_as(&rig.mei, run, Remedy::Edit, &[("amount", amount)]).await;
    assert_has(edit("12.5").await.unwrap_err(), "a count of minor units");
    edit("60000").await.unwrap();
    assert_has(rig.hand_in(&rig.noor, &before_the_edit, Remedy::Approve).await.unwrap_err(), "`edit`");
    rig.decide(run, Remedy::Approve).await;
    edit("70000").await.unwrap();
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(rig.shop.writes(), [""; 0]);
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects(), ["Refunded €700.00 on ch_1"]);
    assert_has(&rig.report(run).await["message"], "edited by mei, amount from 100 to 70000");
}

async fn a_plan_covers_only_the_requests_that_it_showed_whole(rig: &Rig) {
    let text = json!({ "$concat": ["Track it as ", { "$from": "steps[0].result.id" }] });
    let notice = step("mail.send", json!({ "to": "ade@example.com", "subject": "Sent", "text": text }));
    let run = rig.submit(saga([waybill("1001"), notice])).await;
    assert_eq!(rig.shop.writes(), [""; 0], "no step of a plan goes before its approval");
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: succeeded awaiting_confirmation");
    assert_has(json!(rig.case(run).await.requests), "Track it as WB101");
    rig.decide(run, Remedy::Reject).await;
    assert_eq!(rig.effects(), ["Made waybill WB101 for 1001", "Cancelled waybill WB101"]);
}

async fn a_runs_own_write_does_not_void_its_later_steps(rig: &Rig) {
    let run = rig.approved(saga([100, 200].map(|amount| refund(amount)["steps"][0].clone()))).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded succeeded");
}

async fn a_change_during_a_slow_write_is_not_taken_for_its_own(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "delay_ms": 500, "then": { "charges/ch_1": { "amount": 150 } } }));
    let time_passes = async {
        until("the first refund is made", async || !rig.effects().is_empty()).await;
        rig.clock.advance(Span::seconds(6));
    };
    let refunds = saga([100, 200].map(|amount| refund(amount)["steps"][0].clone()));
    let (run, ()) = tokio::join!(rig.approved(refunds), time_passes);
    assert_eq!(rig.states(run).await, "awaiting_confirmation: succeeded awaiting_confirmation");
    assert_eq!(rig.effects(), ["Refunded €1.00 on ch_1"]);
}

async fn roles_and_tenants_limit_an_operator(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    for (name, role) in [("sam", Role::Support), ("rae", Role::Reviewer), ("ada", Role::Admin)] {
        let session = rig.add_operator(name, role, &[]).await;
        assert_has(rig.decide_as(&session, run, Remedy::Approve, &[]).await.unwrap_err(), "`approver` role");
    }
    let outsider = rig.add_operator("gil", Role::Approver, &["globex"]).await;
    assert!(
        outsider.queue(Default::default(), Default::default(), 10).await.unwrap().is_empty()
            && outsider.runs(Vec::new(), 10).await.unwrap().is_empty()
    );
    assert_has(rig.decide_as(&outsider, run, Remedy::Approve, &[]).await.unwrap_err(), "there is no case");
    rig.cli(&format!("--as rae runs cancel {run}")).await.fails(1, "role");
    rig.cli("--as noor agents add other --tenant acme --allow *").await.fails(1, "`admin` role");
}

async fn a_forged_or_altered_decision_sends_nothing(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let page = rig.case(run).await;
    let choice = Choice::new(Remedy::Reject, "No.", Via::Script);
    for (old, new) in [("\"reject\"", "\"approve\""), ("\"noor\"", "\"mei\"")] {
        let (statement, mut decision) = rig.noor.sign(&page, &choice).await.unwrap();
        decision.signed.statement = decision.signed.statement.replace(old, new);
        assert!(rig.app.store.submit(&statement, decision).await.unwrap());
        rig.work().await;
        let fate = rig.mei.fate_of(statement.id).await.unwrap();
        assert!(matches!(&fate, DecisionState::Refused(why) if why.contains("signature")), "{fate:?}");
    }
    rig.sql("UPDATE steps SET state = 'queued'; UPDATE runs SET state = 'running', due_at = 0").await.unwrap();
    rig.worker.carry_on(run).await.unwrap();
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
    assert_eq!(rig.shop.writes(), [""; 0]);
    rig.skip_the_checker();
}

async fn rules_see_the_run_and_count_as_matched_when_they_fail(rig: &Rig) {
    assert_has(rig.propose(saga([voucher("1", 30_000)])).await.err().unwrap(), "No voucher is above €200");
    rig.amend_contract("params.amount > 2000\"", "run.targets > 2\"").await;
    let two = rig.submit(saga([voucher("1", 5), voucher("2", 5)])).await;
    assert_eq!(rig.report(two).await["state"], "succeeded");
    let three = rig.submit(saga([voucher("3", 5), voucher("4", 5), voucher("5", 5)])).await;
    assert_eq!(rig.report(three).await["state"], "awaiting_confirmation");
    rig.amend_contract("params.amount > 2000\"", "before.limit > 5\"").await;
    assert_has(&rig.report(rig.submit(saga([voucher("6", 5)])).await).await["message"], "could not be evaluated");
}

async fn grants_stop_at_their_glob_and_tier(rig: &Rig) {
    rig.add_agent("careful", "acme", "*", Tier::Reversible).await;
    rig.add_agent("shipper", "acme", "waybill.*", Tier::External).await;
    let plan = rig.file("run.json", saga([waybill("1001"), mail("Hello")]).to_string());
    rig.cli(&format!("submit {plan} --agent careful")).await.fails(1, "stops at the tier reversible");
    rig.cli(&format!("submit {plan} --agent shipper")).await.fails(1, "covers only waybill.*");
    assert!(rig.mei.runs(Vec::new(), 10).await.unwrap().is_empty());
}

async fn an_edit_from_100_to_10_sends_one_request_for_10(rig: &Rig) {
    let run = rig.submit(refund(100)).await;
    rig.decide_as(&rig.mei, run, Remedy::Edit, &[("amount", "10")]).await.unwrap();
    assert_has(json!(rig.case(run).await.situation), "amount from €1.00 to €0.10");
    rig.decide(run, Remedy::Approve).await;
    assert_eq!((rig.shop.writes().len(), rig.effects()), (1, vec!["Refunded €0.10 on ch_1".into()]));
    assert_eq!(rig.report(run).await["steps"][0]["edits"], json!([{ "name": "amount", "from": 100, "to": 10 }]));
}

async fn whoever_asked_is_neither_of_the_two_approvers(rig: &Rig) {
    let file = rig.file("run.json", refund(64_000).to_string());
    let submitted = rig.cli(&format!("submit {file} --agent bot --as noor --json")).await.json();
    let run = submitted["id"].as_str().unwrap().parse().unwrap();
    assert_has(rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap_err(), "since noor asked for it");
    rig.decide(run, Remedy::Approve).await;
    let sam = rig.add_operator("sam", Role::Approver, &[]).await;
    assert_has(rig.cli(&format!("--as sam cases show {}", rig.case(run).await.id)).await.ok(), "mei approved at");
    rig.decide_as(&sam, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(rig.effects(), ["Refunded €640.00 on ch_1"]);
}
