//! Draft, then confirm.

use crate::support::*;

on_both_stores!(the_draft_comes_first_and_the_real_request_is_approved, lost_replies_of_both_phases_are_found);
on_sqlite!(
    a_draft_that_is_not_confirmed_is_released,
    a_refused_draft_stops_the_plan_before_anything_is_confirmed,
    a_draft_that_needs_a_result_is_made_at_its_turn,
    a_reservation_makes_its_case_urgent,
);

fn book(slot: impl Into<Value>) -> Value {
    step("slot.book", json!({ "slot": slot.into() }))
}

async fn set_up(rig: &Rig) {
    rig.extend_contract(&example("connect/drafts-and-slow-writes", "slot.hold")).await;
}

async fn the_draft_comes_first_and_the_real_request_is_approved(rig: &Rig) {
    set_up(rig).await;
    let older = rig.submit(refund(5)).await;
    let run = rig.submit(saga([book("Friday")])).await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
    assert_eq!(rig.effects(), ["Held the slot Friday"]);
    let page = rig.case(run).await;
    assert_eq!(page.requests[0].request.as_ref().unwrap().text().path, "/holds/hold_101/confirm");
    assert_eq!((page.due_at, page.remedies.len()), (rig.app.now() + Span::minutes(15), 3));
    assert_has(json!(page.situation), "It cannot be confirmed after that");
    assert_eq!(Vec::from_iter(rig.queue(&[]).await.iter().map(|row| row.run)), [run, older]);
    assert_eq!(rig.report(run).await["steps"][0]["draft"]["result"]["id"], "hold_101");
    assert!(rig.propose(saga([book("Friday")])).await.unwrap().duplicate);

    rig.decide(run, Remedy::Approve).await;
    rig.pass(Span::hours(1)).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
    assert_eq!(rig.effects(), ["Held the slot Friday", "Confirmed hold hold_101"]);
    assert_has(rig.propose(batch([book("Monday")])).await.err().unwrap(), "needs a saga");
}

async fn lost_replies_of_both_phases_are_found(rig: &Rig) {
    set_up(rig).await;
    rig.fault(json!({ "on": "POST /holds", "cut": true, "times": 2 }));
    let run = rig.approved(saga([book("Friday")])).await;
    assert_eq!(rig.report(run).await["steps"][0]["note"], "found by a probe");
    assert_eq!(rig.shop.writes(), ["POST /holds", "POST /holds/hold_101/confirm"]);
}

async fn a_draft_that_is_not_confirmed_is_released(rig: &Rig) {
    set_up(rig).await;
    let [rejected, lapsed, refused, gone] = ["a", "b", "c", "d"];
    let mut runs = Vec::new();
    for slot in [rejected, lapsed, refused, gone] {
        runs.push(rig.submit(saga([book(slot)])).await);
    }
    rig.fault(json!({ "on": "POST /holds/hold_103/confirm", "applies": 0, "status": 402 }));
    rig.fault(json!({ "on": "POST /holds/hold_104/cancel", "applies": 0, "status": 404 }));
    rig.decide(runs[0], Remedy::Reject).await;
    rig.decide(runs[2], Remedy::Approve).await;
    rig.pass(Span::minutes(16)).await;
    for (run, end) in runs.into_iter().zip(["rejected", "expired", "failed", "expired"]) {
        assert_eq!(rig.states(run).await, format!("{end}: {end}"));
        assert_eq!(rig.report(run).await["steps"][0]["draft"]["state"], "compensated");
    }
    assert_eq!([101, 102, 103].map(|n| rig.shop.get(&format!("holds/hold_{n}"))["status"].take()), ["cancelled"; 3]);
}

async fn a_refused_draft_stops_the_plan_before_anything_is_confirmed(rig: &Rig) {
    set_up(rig).await;
    rig.fault(json!({ "on": "POST /holds", "with": "Sunday", "applies": 0, "status": 422, "message": "taken" }));
    let run = rig.submit(saga([waybill("1001"), book("Friday"), book("Sunday")])).await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.states(run).await, "failed: cancelled cancelled failed");
    assert_has(&rig.report(run).await["message"], "its draft was not made (refused with 422: taken)");
    assert!(rig.effects().iter().all(|effect| effect.contains("slot") || effect.contains("Cancelled hold")));
    assert_eq!(rig.effects().len() % 2, 0, "{:?}", rig.effects());
}

async fn a_draft_that_needs_a_result_is_made_at_its_turn(rig: &Rig) {
    set_up(rig).await;
    let run = rig.approved(saga([waybill("1001"), book(json!({ "$from": "steps[0].result.id" }))])).await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: succeeded awaiting_confirmation");
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects(), ["Made waybill WB101 for 1001", "Held the slot WB101", "Confirmed hold hold_101"]);
}

async fn a_reservation_makes_its_case_urgent(rig: &Rig) {
    set_up(rig).await;
    rig.submit(refund(5)).await;
    let told = mail("").to_string().replace(r#""text":"""#, r#""text":{"$from":"steps[0].result.id"}"#);
    let run = rig.approved(saga([step("slot.hold", json!({ "slot": "Friday" })), told.parse().unwrap()])).await;
    rig.pass(Span::minutes(6)).await;
    let mut bench = rig.bench().await;
    bench.sees("9m left").await;
    bench.sees("lapses in ParcelGo").await;
    rig.pass(Span::hours(1)).await;
    assert_has(json!(rig.case(run).await.situation), "lapsed in ParcelGo");
}
