//! Staged writes, and undos that restore the snapshot.

use crate::support::*;

on_both_stores!(a_staged_write_is_edited_published_withdrawn_or_expires, only_fields_that_hold_our_values_are_restored);
on_sqlite!(
    an_agent_edits_and_withdraws_over_mcp,
    a_restore_that_waited_is_checked_again,
    a_restore_leaves_what_a_newer_instruction_has_set
);

fn update(mut params: Value) -> Value {
    params["order"] = "1001".into();
    step("order.update", params)
}

async fn set_up(rig: &Rig, staged: bool) {
    rig.shop.put("orders/1001", json!({ "note": "ring" }));
    rig.extend_contract(
        &example("connect/drafts-and-slow-writes", "staged = true")
            .replace("staged = true", &format!("staged = {staged}")),
    )
    .await;
}

async fn a_staged_write_is_edited_published_withdrawn_or_expires(rig: &Rig) {
    set_up(rig, true).await;
    let run = rig.submit(saga([update(json!({ "address": "second", "note": "knock" }))])).await;
    let (shown, other) = (rig.case(run).await, rig.submit(refund(5)).await);
    assert_eq!(Vec::from_iter(shown.offers.iter().map(|it| &it.label)), ["Publish", "Withdraw", "Edit", "Wait"]);
    {
        let server = rig.serve().await;
        let edit =
            async |run, params| server.call(&format!("POST /v1/runs/{run}/edit"), json!({ "params": params })).await;
        let (status, edited) = edit(run, json!({ "address": "third", "note": null })).await;
        assert_eq!((status, &edited["steps"][0]["params"]), (202, &json!({ "order": "1001", "address": "third" })));
        assert_eq!(edit(run, json!({ "address": 5 })).await.0, 422);
        assert_has(&edit(other, json!({ "amount": 6 })).await.1["detail"], "not staged");
    }
    assert_has(rig.hand_in(&rig.mei, &shown, Remedy::Approve).await.unwrap_err(), "at version 2");
    assert!(rig.effects().is_empty());
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(
        json!([rig.shop.get("orders/1001")["address"], rig.shop.get("orders/1001")["note"]]),
        json!(["third", "ring"])
    );

    let [withdrawn, left] = [
        rig.submit(saga([update(json!({ "note": "a" }))])).await,
        rig.submit(saga([update(json!({ "note": "b" }))])).await,
    ];
    rig.decide(withdrawn, Remedy::Reject).await;
    rig.pass(Span::hours(2)).await;
    assert_eq!([rig.states(withdrawn).await, rig.states(left).await], ["rejected: rejected", "expired: expired"]);
    assert_eq!(rig.effects().len(), 1);
}

async fn an_agent_edits_and_withdraws_over_mcp(rig: &Rig) {
    set_up(rig, true).await;
    let mut client = Talk::to(rig.command().arg("mcp"));
    let run = run_of(&client.call("order_update", json!({ "order": "1001", "note": "a" })).await);
    let edited = client.call("indoubt_edit", json!({ "run": run, "params": { "note": "b" } })).await;
    assert_eq!(edited["structuredContent"]["steps"][0]["params"]["note"], "b");
    assert_has(said(&client.call("indoubt_withdraw", json!({ "run": run })).await), "It was cancelled");
}

/// Both fields are written, and then the waybill is refused.
async fn doomed(rig: &Rig, meanwhile: Value) -> RunId {
    set_up(rig, false).await;
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 422, "then": { "orders/1001": meanwhile } }));
    rig.submit(saga([update(json!({ "address": "second", "note": "knock" })), waybill("1001")])).await
}

async fn only_fields_that_hold_our_values_are_restored(rig: &Rig) {
    let order = || json!(["address", "note", "status"].map(|field| rig.shop.get("orders/1001")[field].take()));
    let run = doomed(rig, json!({ "status": "paid" })).await;
    assert_eq!(
        (rig.states(run).await, order()),
        ("compensated: compensated failed".into(), json!(["first", "ring", "paid"]))
    );

    let run = doomed(rig, json!({ "note": "theirs" })).await;
    assert_eq!(order(), json!(["first", "theirs", "paid"]));
    assert!(!rig.shop.effects().last().unwrap().body.contains("note"));
    let page = json!(rig.case(run).await);
    assert_has(&page["situation"], "The old values are back, but for note");
    assert_has(&page["comparisons"], r#""equal":false,"left":"ring","path":"note""#);
    assert!(!page.to_string().contains("its effect is gone\""), "{page}");
}

async fn a_restore_that_waited_is_checked_again(rig: &Rig) {
    let theirs = json!({ "orders/1001": { "address": "theirs" } });
    rig.fault(json!({ "on": "PATCH", "with": "first", "applies": 0, "status": 429, "then": theirs }));
    let run = doomed(rig, json!({})).await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.states(run).await, "needs_human: compensation_failed failed");
    assert_has(json!(rig.case(run).await.situation), "someone else has changed address");
    rig.decide(run, Remedy::Retry).await;
    assert_eq!(
        json!([rig.shop.get("orders/1001")["address"], rig.shop.get("orders/1001")["note"]]),
        json!(["theirs", "ring"])
    );
}

async fn a_restore_leaves_what_a_newer_instruction_has_set(rig: &Rig) {
    set_up(rig, false).await;
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 504 }));
    let old = rig.submit(saga([update(json!({ "address": "second" })), waybill("1001")])).await;
    rig.submit(saga([update(json!({ "address": "second", "note": "new" }))])).await;
    rig.decide(old, Remedy::NotApplied).await;
    assert_eq!(
        (rig.case(old).await.kind, &rig.shop.get("orders/1001")["address"]),
        (CaseKind::Compensation, &json!("second"))
    );
}
