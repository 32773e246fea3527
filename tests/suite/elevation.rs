//! A run that goes beyond its agent's grants, with a person's leave.

use indoubt::domain::types::step::Tier;
use indoubt::domain::value::ids::RunId;

use crate::support::*;

on_both_stores!(
    an_elevation_lets_only_its_own_run_go_and_each_use_is_recorded,
    an_elevation_is_no_confirmation_and_ends_by_itself,
    a_rejected_or_unanswered_elevation_sends_nothing,
);

/// Submits as an agent that may only reserve stock.
async fn submit(rig: &Rig, mut run: Value, elevation: Value) -> Output {
    if rig.app.registry.directory().await.unwrap().agents.len() == 1 {
        rig.add_agent("helper", "acme", "stock.*", Tier::External).await;
    }
    run["elevation"] = elevation;
    rig.cli(&format!("submit {} --agent helper --json", rig.file("run.json", run.to_string()))).await
}

async fn asking(rig: &Rig, run: Value) -> RunId {
    submit(rig, run, json!({ "reason": "The van leaves at noon.", "for": "10m" })).await.json()["id"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

async fn decide(rig: &Rig, kind: CaseKind, remedy: Remedy) {
    let case = rig.queue(&[kind]).await[0].id;
    rig.hand_in(&rig.mei, &rig.mei.page(case).await.unwrap(), remedy).await.unwrap();
    rig.work().await;
}

async fn an_elevation_lets_only_its_own_run_go_and_each_use_is_recorded(rig: &Rig) {
    let plan = saga([reserve("pan"), waybill("1001")]);
    submit(rig, plan.clone(), Value::Null).await.fails(1, "\"elevation\"");
    submit(rig, plan.clone(), json!({ "reason": "Why not.", "for": "9h" })).await.fails(1, "at most 8 hours");
    let run = asking(rig, plan).await;
    for part in ["waybill.create (reversible)", "shipment/1001", "10 minutes", "The van leaves at noon."] {
        assert_has(json!(rig.case(run).await.situation), part);
    }
    assert_eq!((rig.states(run).await.as_str(), rig.effects().len()), ("awaiting_confirmation: blocked blocked", 0));
    decide(rig, CaseKind::Elevation, Remedy::Approve).await;
    let events = rig.events(run).await;
    let uses = events
        .iter()
        .filter(|event| event["type"] == "step_sending")
        .map(|event| &event["ticket"]["elevation"]["approval"]["operator"]);
    assert_eq!(json!(uses.collect::<Vec<_>>()), json!([null, "mei"]));
    submit(rig, saga([waybill("1002")]), Value::Null).await.fails(1, "may not use");
    assert_eq!(rig.effects().len(), 2);
}

async fn an_elevation_is_no_confirmation_and_ends_by_itself(rig: &Rig) {
    for (charge, minutes, states) in [("ch_1", 9, "succeeded: succeeded"), ("ch_2", 11, "rejected: rejected")] {
        let (run, earlier) = (asking(rig, refund_on(charge, 500)).await, rig.effects().len());
        decide(rig, CaseKind::Elevation, Remedy::Approve).await;
        assert_eq!(rig.effects().len(), earlier);
        rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
        rig.clock.advance(Span::minutes(minutes));
        let bar = rig.case(run).await.offer(Remedy::Approve).unwrap().bar.clone();
        assert_eq!(bar.is_some_and(|why| why.contains("its elevation has ended")), minutes > 10);
        rig.work().await;
        assert_eq!(rig.states(run).await, states);
    }
    assert_eq!(rig.effects(), ["Refunded €5.00 on ch_1"]);
}

async fn a_rejected_or_unanswered_elevation_sends_nothing(rig: &Rig) {
    let rejected = asking(rig, saga([reserve("pan"), mail("Hello")])).await;
    decide(rig, CaseKind::Confirmation, Remedy::Approve).await;
    decide(rig, CaseKind::Elevation, Remedy::Reject).await;
    assert_eq!(rig.states(rejected).await, "rejected: cancelled rejected");
    asking(rig, refund(500)).await;
    decide(rig, CaseKind::Confirmation, Remedy::Reject).await;
    let forgotten = asking(rig, saga([waybill("1001")])).await;
    assert_eq!(rig.queue(&[]).await.len(), 1);
    rig.pass(Span::hours(73)).await;
    assert_eq!((&rig.report(forgotten).await["state"], rig.shop.writes().len()), (&json!("expired"), 0));
}
