//! Undoing: in reverse order, read back, and stopping at a failure.

use crate::support::*;

on_both_stores!(
    the_consolidated_shipment_ends_partial_and_says_what_stands,
    effects_are_undone_newest_first_and_read_back,
    an_undo_that_is_always_refused_gets_bounded_tries_and_one_case,
    an_undo_that_does_not_show_becomes_a_case,
    a_step_with_no_undo_becomes_a_case,
    a_fake_undo_is_told_as_such,
    an_unknown_step_is_never_undone,
    an_optional_step_that_fails_undoes_nothing,
    old_values_are_put_back_only_while_ours_still_stand,
    an_undo_whose_tier_needs_consent_waits_for_it,
);

fn refuse(rig: &Rig, on: &str) {
    rig.fault(json!({ "on": on, "applies": 0, "status": 422, "message": "no" }));
}

async fn the_consolidated_shipment_ends_partial_and_says_what_stands(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "alters": { "status": "assigned" } }));
    rig.fault(json!({ "on": "POST /invoices", "applies": 0, "cut": true }));
    let run = rig.approved(shipment()).await;
    assert_eq!(rig.states(run).await, "needs_human: succeeded succeeded in_doubt blocked");
    rig.decide(run, Remedy::NotApplied).await;
    assert_eq!(rig.states(run).await, "needs_human: succeeded compensation_failed failed cancelled");
    rig.decide(run, Remedy::Continue).await;
    assert_eq!(rig.states(run).await, "partial: compensated compensation_failed failed cancelled");
    assert_has(&rig.report(run).await["message"], "took effect, and stands");
    assert_eq!(rig.effects(), ["Merged orders 1001-1004", "Made waybill WB101 for mrg_101", "Cancelled merge mrg_101"]);
}

async fn effects_are_undone_newest_first_and_read_back(rig: &Rig) {
    refuse(rig, "POST /invoices");
    let run = rig.approved(shipment()).await;
    assert_eq!(rig.states(run).await, "compensated: compensated compensated failed cancelled");
    assert_eq!(rig.effects()[2..], ["Cancelled waybill WB101", "Cancelled merge mrg_101"]);
    assert_eq!(rig.report(run).await["steps"][1]["undo"]["read_back"], "verified");
}

async fn an_undo_that_is_always_refused_gets_bounded_tries_and_one_case(rig: &Rig) {
    for (status, tries) in [(401, 1), (429, 5)] {
        rig.shop.clear_faults();
        rig.fault(json!({ "on": "POST /waybills/", "applies": 0, "status": status, "times": 1000 }));
        refuse(rig, "POST /merges");
        let (order, earlier) = (status.to_string(), rig.shop.writes().len());
        let merge = step("orders.merge", json!({ "orders": order }));
        let run = rig.submit(saga([reserve(&format!("pan {order}")), waybill(&order), reserve(&order), merge])).await;
        rig.pass(Span::hours(1)).await;
        assert_eq!(rig.states(run).await, "needs_human: succeeded compensation_failed compensated failed");
        assert_eq!(
            rig.shop.writes()[earlier..].iter().filter(|write| write.starts_with("POST /waybills/")).count(),
            tries
        );
        assert_eq!(rig.run(run).await.cases().count(), 1);
        let told =
            format!("Undone so far: “Reserve 1 × {order}”. Not undone: “Create a waybill for {order}” and “Reserve");
        assert_has(json!(rig.case(run).await.situation), &told);
    }
}

async fn an_undo_that_does_not_show_becomes_a_case(rig: &Rig) {
    rig.fault(json!({ "on": "POST /reservations/", "applies": 0 }));
    refuse(rig, "POST /waybills");
    let run = rig.submit(saga([reserve("pan"), waybill("1001")])).await;
    assert_eq!(rig.report(run).await["steps"][0]["undo"]["read_back"], "not_yet_verified");
    assert_eq!(rig.states(run).await, "running: succeeded failed", "one lagging read proves nothing");
    rig.pass(Span::minutes(1)).await;
    assert_has(json!(rig.case(run).await.situation), "was accepted, but does not show");
    rig.shop.put("reservations/rsv_101", json!({ "status": "cancelled" }));
    rig.decide(run, Remedy::Probe).await;
    assert_eq!(rig.states(run).await, "compensated: compensated failed");
}

async fn a_step_with_no_undo_becomes_a_case(rig: &Rig) {
    refuse(rig, "POST /waybills");
    let run = rig.approved(saga([mail("Hello"), waybill("1001")])).await;
    let page = rig.case(run).await;
    assert_eq!(
        (page.kind, page.remedies),
        (CaseKind::Compensation, vec![Remedy::Done, Remedy::Accept, Remedy::Wait, Remedy::Escalate])
    );
}

async fn a_fake_undo_is_told_as_such(rig: &Rig) {
    refuse(rig, "POST /waybills");
    let run = rig.submit(saga([voucher(8841, 500), waybill("1001")])).await;
    assert_eq!(rig.states(run).await, "partial: compensated failed");
    assert_has(&rig.report(run).await["message"], "the undo is fake");
}

async fn an_unknown_step_is_never_undone(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "cut": true }));
    rig.fault(json!({ "on": "GET /waybills?", "status": 503, "times": 1000 }));
    let run = rig.submit(saga([reserve("pan"), waybill("1001"), reserve("jug")])).await;
    rig.order(run, RunOrder::Cancel).await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.states(run).await, "needs_human: succeeded in_doubt cancelled");
    rig.shop.clear_faults();
    rig.pass(Span::minutes(5)).await;
    assert_eq!(rig.effects()[2..], ["Cancelled waybill WB101", "Cancelled reservation rsv_101"]);
}

async fn an_optional_step_that_fails_undoes_nothing(rig: &Rig) {
    refuse(rig, "POST /waybills");
    let mut optional = waybill("1001");
    optional["optional"] = true.into();
    let run = rig.submit(saga([reserve("pan"), optional, reserve("jug")])).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded failed succeeded");
}

async fn old_values_are_put_back_only_while_ours_still_stand(rig: &Rig) {
    refuse(rig, "POST /waybills");
    let restored = rig.submit(saga([readdress("second"), waybill("1001")])).await;
    assert_eq!(rig.states(restored).await, "compensated: compensated failed");
    assert_has(&rig.shop.effects()[1].body, r#""address":"first""#);

    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 500 }));
    let run = rig.submit(saga([readdress("third"), waybill("1002")])).await;
    rig.shop.put("orders/1001", json!({ "address": "a colleague's" }));
    rig.decide(run, Remedy::NotApplied).await;
    assert_has(json!(rig.case(run).await.situation), "someone has changed the target since");
    assert_eq!(rig.effects().len(), 3);
}

async fn an_undo_whose_tier_needs_consent_waits_for_it(rig: &Rig) {
    let title = "title = \"Release ${params.id}\"\ntier = ";
    rig.amend_contract(&format!("{title}\"reversible\""), &format!("{title}\"financial\"")).await;
    refuse(rig, "POST /waybills");
    let run = rig.submit(saga([reserve("pan"), waybill("1001")])).await;
    assert_eq!((rig.case(run).await.title.as_str(), rig.effects().len()), ("Release rsv_101", 1));
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.states(run).await, "compensated: compensated failed");
}
