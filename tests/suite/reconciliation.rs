//! Writes that have ended, held against what the shop shows later.

use indoubt::store::Sent;
use indoubt::worker::Worker;

use crate::support::*;

on_both_stores!(
    an_amount_off_by_a_hundred_opens_one_case,
    a_lost_write_and_one_that_happened_after_all_are_found,
    what_a_later_step_explains_is_no_mismatch,
    one_worker_takes_each_round,
);
on_sqlite!(
    a_list_that_lags_is_no_loss,
    another_kind_of_write_to_the_target_explains_no_loss,
    a_target_that_went_back_is_found_by_its_read,
    another_write_s_record_is_not_taken_for_ours,
    the_command_waits_when_asked_and_says_what_it_could_not_see,
);

/// Why each new case was opened.
async fn reconcile(rig: &Rig) -> Vec<String> {
    let found = rig.worker.reconcile(&Sent::default(), &|_, _| {}).await.unwrap();
    assert_eq!(found.trouble(), None);
    found.mismatches.into_iter().map(|mismatch| mismatch.why).collect()
}

const NONE: [&str; 0] = [];

async fn an_amount_off_by_a_hundred_opens_one_case(rig: &Rig) {
    rig.approved(refund_on("ch_2", 1_250)).await;
    // The reply has the amount that was sent, and the books get another.
    rig.fault(json!({ "on": "POST /refunds", "then": { "refunds/re_102": { "amount": 125_000 } } }));
    let run = rig.approved(refund(1_250)).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
    assert_eq!(reconcile(rig).await, ["their record has another amount (100 times ours)"]);
    assert_eq!(reconcile(rig).await, NONE);
    let shown = rig.cli(&format!("cases show {}", rig.case(run).await.id)).await.ok();
    ["a reconciliation found that", "€12.50", "€1,250.00"].iter().for_each(|part| assert_has(&shown, part));

    rig.pass(Span::minutes(5)).await;
    assert_eq!(rig.case(run).await.version, 1, "looking again sees nothing new");
    rig.decide(run, Remedy::Keep).await;
    rig.approved(refund(7)).await;
    assert_eq!(reconcile(rig).await, NONE);
    rig.shop.put("refunds/re_102", json!({ "amount": 99 }));
    assert_eq!(reconcile(rig).await, ["their record has another amount"]);
    rig.shop.put("refunds/re_102", json!({ "amount": 1_250 }));
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
}

async fn a_lost_write_and_one_that_happened_after_all_are_found(rig: &Rig) {
    let kept = rig.submit(saga([reserve("a"), waybill("a")])).await;
    rig.fault(json!({ "on": "POST /waybills", "status": 422 }));
    let refused = rig.submit(saga([waybill("b")])).await;
    let undone = rig.submit(saga([reserve("c"), waybill("c")])).await;
    ["waybills/WB101", "waybills/WB103"].into_iter().for_each(|record| rig.shop.lose(record));
    let lost = "ParcelGo has no record of it";
    assert_eq!(reconcile(rig).await, [lost, "it happened after all", lost]);
    rig.pass(Span::minutes(1)).await;
    for (run, remedy, states) in [
        (kept, Remedy::Adopt, "partial: succeeded failed"),
        (refused, Remedy::Adopt, "succeeded: succeeded"),
        (undone, Remedy::Compensate, "compensated: compensated failed"),
    ] {
        rig.decide(run, remedy).await;
        assert_eq!(rig.states(run).await, states);
    }
    assert_eq!(
        rig.effects(),
        ["Reserved 1 × a", "Made waybill WB102 for b", "Reserved 1 × c", "Cancelled reservation rsv_102"]
    );
    assert_eq!(reconcile(rig).await, NONE);
}

async fn what_a_later_step_explains_is_no_mismatch(rig: &Rig) {
    let only_open = "query = { order = \"${params.order}\", status = \"open\" }";
    rig.amend_contract("query = { order = \"${params.order}\" }", only_open).await;
    rig.submit(saga([readdress("second"), readdress("third")])).await;
    rig.submit(saga([readdress("fourth")])).await;
    rig.submit(saga([waybill("1001")])).await;
    rig.submit(saga([step("waybill.cancel", json!({ "id": "WB101" }))])).await;
    let first = rig.approved(refund(100)).await;
    rig.approved(refund(200)).await;
    assert_eq!(reconcile(rig).await, NONE);

    rig.shop.put("refunds/re_101", json!({ "amount": 1 }));
    rig.shop.put("orders/1001", json!({ "address": "theirs" }));
    assert_eq!(
        reconcile(rig).await,
        ["their record has another amount (1/100 of ours)", "the target has another address"]
    );
    assert_eq!(rig.case(first).await.kind, CaseKind::Mismatch);
}

async fn a_list_that_lags_is_no_loss(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "unlisted_ms": 600_000 }));
    rig.approved(refund(100)).await;
    assert_eq!(reconcile(rig).await, NONE);
    rig.pass(Span::minutes(11)).await;
    assert_eq!(reconcile(rig).await, ["PayBridge has no record of it"]);
}

async fn a_target_that_went_back_is_found_by_its_read(rig: &Rig) {
    let run = rig.submit(saga([readdress("second")])).await;
    rig.shop.put("orders/1001", json!({ "status": "paid" }));
    assert_eq!(reconcile(rig).await, NONE);
    rig.shop.put("orders/1001", json!({ "address": "first" }));
    assert_eq!(reconcile(rig).await, ["the target is as it was before the write"]);
    rig.decide(run, Remedy::Adopt).await;
    assert_eq!((rig.states(run).await, reconcile(rig).await.len()), ("failed: failed".into(), 0));
}

async fn another_write_s_record_is_not_taken_for_ours(rig: &Rig) {
    rig.amend_contract("body.data.filter(r, r.ref == step.id)", "body.data.filter(r, r.amount == params.amount)").await;
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 402 }));
    for repeat in [false, false, true] {
        let mut run = refund(100);
        run["repeat"] = json!(repeat);
        rig.approved(run).await;
    }
    assert_eq!((rig.effects().len(), reconcile(rig).await), (2, Vec::new()));
}

async fn one_worker_takes_each_round(rig: &Rig) {
    rig.extend_contract(&example("connect/money-and-data-checks", "[schedule]")).await;
    let (run, other) = (rig.submit(saga([waybill("a")])).await, Worker::new(&rig.app).unwrap());
    rig.fault(json!({ "on": "GET /waybills", "status": 503 }));
    let round = async || tokio::try_join!(rig.worker.do_chores(), other.do_chores()).unwrap();
    round().await;
    rig.app.store.beat("01ARZ3NDEKTSV4RRFFQ69G5FAV".parse().unwrap(), rig.app.now(), "").await.unwrap();
    assert_has(
        rig.mei.status().await.unwrap().warning.unwrap(),
        "The last reconciliation could not check 1 write in carrier",
    );
    rig.shop.lose("waybills/WB101");
    rig.pass(Span::minutes(59)).await;
    round().await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
    rig.pass(Span::minutes(1)).await;
    round().await;
    assert_eq!(
        (rig.case(run).await.kind, rig.app.store.troubled_checks().await.unwrap()),
        (CaseKind::Mismatch, vec![])
    );
}

async fn the_command_waits_when_asked_and_says_what_it_could_not_see(rig: &Rig) {
    rig.amend_contract("[systems.carrier]", "[systems.carrier]\ntimeout = '1s'\nrate = { reads = 1, per = '1200ms' }")
        .await;
    let run = rig.submit(saga([waybill("a"), waybill("b"), voucher("8841", 5)])).await;
    rig.shop.lose("waybills/WB102");
    rig.fault(json!({ "on": "GET /waybills", "status": 429, "retry_after": 1 }));
    let found = rig.cli("reconcile --json").await.json();
    assert_eq!(json!([found["checked"], found["agreed"], found["uncheckable"]]), json!([2, 1, { "voucher.give": 1 }]));
    assert_eq!(found["mismatches"][0]["case"], json!(rig.case(run).await.id));
    assert_has(rig.cli("reconcile --system pay").await.ok(), "Checked 0 writes");
    rig.cli("reconcile --system pya").await.fails(1, "Did you mean `pay`?");
    rig.fault(json!({ "on": "GET /waybills", "status": 500 }));
    rig.cli(&format!("reconcile --run {run}"))
        .await
        .fails(1, "could not check 1 write in carrier (the probe failed: it answered 500)");
}

async fn another_kind_of_write_to_the_target_explains_no_loss(rig: &Rig) {
    let tag = "params = {}\nsystem = 'pay'\ntier = 'reversible'\ntarget = 'charge/ch_1'\nwrite = { path = '/holds', json = { ref = '${step.id}' } }";
    rig.extend_contract(&format!("[actions.tag]\n{tag}\nexternal_id = '${{result.none}}'")).await;
    rig.approved(refund(100)).await;
    rig.submit(saga([step("tag", json!({}))])).await;
    rig.shop.lose("refunds/re_101");
    rig.pass(Span::minutes(11)).await;
    assert_eq!(reconcile(rig).await, ["PayBridge has no record of it"]);
}
