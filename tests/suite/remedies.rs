//! Each remedy really acts, and is written to the chain.

use indoubt::domain::value::ids::RunId;
use indoubt::domain::value::payload::Payloads;

use crate::support::*;

on_both_stores!(
    a_decision_is_chained_with_its_reason_its_time_and_its_page,
    probe_looks_at_once,
    wait_parks_a_case_for_its_time,
    escalate_writes_the_message_and_parks,
    applied_asks_for_the_results_that_are_needed,
    retry_sends_once_more_and_a_double_becomes_a_mismatch,
    compensate_undoes_the_earlier_steps_and_leaves_the_doubt_open,
    a_mismatch_can_be_adopted_kept_or_undone,
    a_failed_undo_can_be_retried_done_by_hand_or_accepted,
    retry_looks_once_more_before_it_sends,
    undoing_one_of_two_records_is_not_called_undone,
    a_remedy_that_a_case_does_not_offer_is_refused,
);

/// A reservation, a waybill that was lost on its way, and one more reservation.
async fn in_doubt(rig: &Rig) -> RunId {
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 502 }));
    rig.submit(saga([reserve("pan"), waybill("1001"), reserve("jug")])).await
}

async fn a_decision_is_chained_with_its_reason_its_time_and_its_page(rig: &Rig) {
    let run = in_doubt(rig).await;
    let page = rig.case(run).await;
    rig.decide(run, Remedy::NotApplied).await;
    let event = rig.events(run).await.into_iter().find(|event| event["type"] == "case_decided").unwrap();
    let told = json!([event["operator"], event["remedy"], event["reason"], event["spent_ms"], event["via"]]);
    assert_eq!(told, json!(["mei", "not_applied", "Checked.", 7000, "workbench"]));
    let (shown, mut payloads) = (serde_json::from_value(event["shown"].clone()).unwrap(), Payloads::default());
    rig.app.store.load(run, vec![shown], &mut payloads).await.unwrap();
    assert_eq!(payloads.require::<Value>(shown).unwrap()["page"], json!(page));
    assert_eq!(rig.states(run).await, "compensated: compensated failed cancelled");
}

async fn probe_looks_at_once(rig: &Rig) {
    let run = in_doubt(rig).await;
    rig.shop.put("waybills/WB7", json!({ "order": "1001", "ref": rig.report(run).await["steps"][1]["id"] }));
    rig.decide(run, Remedy::Probe).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded succeeded succeeded");
}

async fn wait_parks_a_case_for_its_time(rig: &Rig) {
    let run = in_doubt(rig).await;
    let parked = async || rig.queue(&[]).await[0].parked;
    rig.decide(run, Remedy::Wait).await;
    rig.pass(Span::minutes(14)).await;
    assert!(parked().await);
    rig.pass(Span::minutes(2)).await;
    assert!(!parked().await);
    rig.decide_as(&rig.mei, run, Remedy::Wait, &[("for", "2h")]).await.unwrap();
    rig.pass(Span::hours(1)).await;
    assert!(parked().await);
}

async fn escalate_writes_the_message_and_parks(rig: &Rig) {
    let run = in_doubt(rig).await;
    rig.decide(run, Remedy::Escalate).await;
    let (message, step) = (rig.case(run).await.escalation.unwrap(), &rig.report(run).await["steps"][1]);
    for part in ["POST /waybills", step["id"].as_str().unwrap(), step["sent_at"].as_str().unwrap(), "502"] {
        assert_has(&message, part);
    }
    assert!(rig.queue(&[]).await[0].parked);
}

async fn applied_asks_for_the_results_that_are_needed(rig: &Rig) {
    rig.fault(json!({ "on": "POST /merges", "cut": true, "unlisted_ms": 600_000 }));
    let run = rig.approved(shipment()).await;
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Applied, &[]).await.unwrap_err().in_full(), "--set id=VALUE");
    rig.decide_as(&rig.mei, run, Remedy::Applied, &[("id", "mrg_101")]).await.unwrap();
    assert_eq!(rig.report(run).await["state"], "succeeded");
    assert_eq!(rig.effects()[1], "Made waybill WB101 for mrg_101");
}

async fn retry_sends_once_more_and_a_double_becomes_a_mismatch(rig: &Rig) {
    let run = in_doubt(rig).await;
    rig.decide(run, Remedy::Retry).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded succeeded succeeded");
    assert_eq!(rig.shop.writes().iter().filter(|write| *write == "POST /waybills").count(), 2);
    rig.shop.put("waybills/WB7", json!({ "order": "1001", "ref": rig.report(run).await["steps"][1]["id"] }));
    rig.pass(Span::minutes(1)).await;
    assert_has(json!(rig.case(run).await.situation), "2 records for one write");
}

async fn compensate_undoes_the_earlier_steps_and_leaves_the_doubt_open(rig: &Rig) {
    let run = in_doubt(rig).await;
    rig.decide(run, Remedy::Compensate).await;
    assert_eq!(rig.states(run).await, "needs_human: compensated in_doubt cancelled");
    assert_eq!(rig.effects(), ["Reserved 1 × pan", "Cancelled reservation rsv_101"]);
    assert!(!rig.case(run).await.remedies.contains(&Remedy::Retry));
}

async fn a_mismatch_can_be_adopted_kept_or_undone(rig: &Rig) {
    for (charge, remedy, asserted) in [("ch_1", Remedy::Adopt, false), ("ch_2", Remedy::Keep, true)] {
        rig.fault(json!({ "on": "POST /refunds", "cut": true, "alters": { "amount": 1205 } }));
        let run = rig.approved(refund_on(charge, 1250)).await;
        assert_eq!(rig.case(run).await.kind, CaseKind::Mismatch);
        rig.decide(run, remedy).await;
        rig.pass(Span::hours(1)).await;
        assert_has(
            &rig.report(run).await["message"],
            if asserted { "kept our record" } else { "amount €12.05 instead of €12.50" },
        );
        let step = &rig.report(run).await["steps"][0];
        assert_eq!(json!([step["state"], step["asserted"], step["case"]]), json!(["succeeded", asserted, null]));
    }
    rig.fault(json!({ "on": "POST /waybills", "cut": true }));
    rig.fault(json!({ "on": "GET /waybills?", "status": 503 }));
    let run = rig.submit(saga([waybill("1001")])).await;
    rig.decide(run, Remedy::NotApplied).await;
    rig.pass(Span::minutes(1)).await;
    rig.decide(run, Remedy::Compensate).await;
    assert_eq!(rig.states(run).await, "compensated: compensated");
    assert_eq!(rig.effects().last().unwrap(), "Cancelled waybill WB101");
}

async fn a_failed_undo_can_be_retried_done_by_hand_or_accepted(rig: &Rig) {
    for (remedy, states, undos) in [
        (Remedy::Retry, "compensated: compensated compensated failed", 2),
        (Remedy::Done, "compensated: compensated compensated failed", 1),
        (Remedy::Accept, "partial: succeeded compensation_failed failed", 0),
    ] {
        rig.fault(json!({ "on": "POST /waybills/", "applies": 0, "status": 403 }));
        rig.fault(json!({ "on": "POST /merges", "applies": 0, "status": 422 }));
        let name = remedy.to_string();
        let run =
            rig.submit(saga([reserve(&name), waybill(&name), step("orders.merge", json!({ "orders": name }))])).await;
        let earlier = rig.effects().len();
        rig.decide(run, remedy).await;
        assert_eq!((rig.states(run).await.as_str(), rig.effects().len() - earlier), (states, undos), "{remedy}");
    }
}

async fn a_remedy_that_a_case_does_not_offer_is_refused(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let error = rig.decide_as(&rig.mei, run, Remedy::Retry, &[]).await.unwrap_err();
    assert_eq!(error.in_full(), "This case does not offer `retry`. It offers approve, reject, edit, wait.");
}

async fn retry_looks_once_more_before_it_sends(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "cut": true }));
    rig.fault(json!({ "on": "GET /waybills?", "status": 503 }));
    let run = rig.submit(saga([waybill("1001")])).await;
    rig.decide(run, Remedy::Retry).await;
    assert_eq!((rig.states(run).await.as_str(), rig.shop.writes().len()), ("succeeded: succeeded", 1));
}

async fn undoing_one_of_two_records_is_not_called_undone(rig: &Rig) {
    for (order, remedy) in [("1001", Remedy::Compensate), ("1002", Remedy::Adopt)] {
        rig.fault(json!({ "on": "POST /waybills", "with": order, "applies": 2, "cut": true }));
        rig.fault(json!({ "on": "POST /reservations", "with": order, "applies": 0, "status": 422 }));
        let run = rig.submit(saga([waybill(order), reserve(&format!("for {order}"))])).await;
        rig.decide(run, remedy).await;
        rig.pass(Span::minutes(5)).await;
        assert_has(rig.states(run).await, "needs_human: compensation_failed");
        assert_has(json!(rig.case(run).await.situation), "has 2 records of it");
        rig.decide(run, Remedy::Accept).await;
        assert_eq!(rig.report(run).await["state"], "partial");
        rig.shop.clear_faults();
    }
}
