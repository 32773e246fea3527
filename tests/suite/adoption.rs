//! Once a person adopts what a system has booked, that is what everyone is shown.

use crate::support::*;

on_both_stores!(an_adopted_amount_is_shown_everywhere);
on_sqlite!(
    a_reply_with_another_amount_is_no_success,
    an_amount_that_the_system_keeps_in_another_form_is_still_shown_as_money,
    two_records_are_both_named,
    an_item_of_a_batch_shows_its_adopted_amount,
    keeping_our_record_changes_no_title
);

async fn booked_a_hundredfold(rig: &Rig) -> RunId {
    rig.fault(json!({ "on": "POST /refunds", "cut": true, "alters": { "amount": 149_000 } }));
    rig.approved(refund(1_490)).await
}

async fn an_adopted_amount_is_shown_everywhere(rig: &Rig) {
    let run = booked_a_hundredfold(rig).await;
    let case = rig.case(run).await.id;
    rig.decide(run, Remedy::Adopt).await;
    let title = "Refund €1,490.00 on ch_1 (asked: €14.90)";

    let report = rig.report(run).await;
    assert_eq!(report["steps"][0]["title"], title);
    assert_eq!(report["steps"][0]["booked"]["summary"], "amount €1,490.00 instead of €14.90");
    assert_has(&report["message"], "Done, but not as asked. Refund €1,490.00");
    let commands = [
        "runs list".to_owned(),
        format!("runs show {run}"),
        format!("cases show {case}"),
        format!("replay {run}"),
        format!("audit export --run {run} --format markdown -o -"),
        "audit search".to_owned(),
    ];
    for command in commands {
        assert_has(rig.cli(&command).await.ok().replace('\\', ""), title);
    }
    let closed = rig.mei.page(case).await.unwrap();
    assert_eq!((closed.title.as_str(), closed.steps[0].status.as_str()), (title, "done, not as asked"));
    rig.pass(Span::minutes(10)).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
}

async fn two_records_are_both_named(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "cut": true, "applies": 2 }));
    let run = rig.approved(refund(1_250)).await;
    rig.decide(run, Remedy::Adopt).await;
    let ids = Vec::from_iter(rig.shop.get("refunds")["data"].as_array().unwrap().iter().map(|it| it["id"].clone()));
    let report = rig.report(run).await;
    assert_eq!((ids.len(), &report["steps"][0]["booked"]["records"]), (2, &json!(ids)));
    for id in &ids {
        assert_has(&report["message"], id.as_str().unwrap());
        assert_has(&report["steps"][0]["title"], id.as_str().unwrap());
    }
    assert_eq!(rig.run(run).await.step_at(0).unwrap().plan.amount.as_ref().unwrap().minor, 2_500);
}

async fn an_item_of_a_batch_shows_its_adopted_amount(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "with": "b2", "cut": true, "alters": { "amount": 20_000 } }));
    let run = rig.submit(rig.refunds([100, 200, 300, 400])).await;
    let batch = rig.case(run).await.id;
    rig.decide(run, Remedy::Approve).await;
    rig.decide(run, Remedy::Adopt).await;
    let page = rig.mei.page(batch).await.unwrap();
    assert_has(page.batch.as_ref().unwrap().outcome(1).3, "€200.00 instead of €2.00");
}

async fn keeping_our_record_changes_no_title(rig: &Rig) {
    let run = booked_a_hundredfold(rig).await;
    rig.decide(run, Remedy::Keep).await;
    let step = rig.report(run).await["steps"][0].take();
    assert_eq!(json!([step["title"], step["booked"], step["asserted"]]), json!(["Refund €14.90 on ch_1", null, true]));
}

async fn a_reply_with_another_amount_is_no_success(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "alters": { "amount": 9_500 } }));
    let run = rig.approved(refund(1_500)).await;
    assert_eq!((rig.states(run).await, rig.case(run).await.kind), ("needs_human: in_doubt".into(), CaseKind::Mismatch));
    assert_has(rig.situation(run).await, "200, but its reply has another amount");
}

async fn an_amount_that_the_system_keeps_in_another_form_is_still_shown_as_money(rig: &Rig) {
    rig.amend_contract(
        r#"match = { amount = "${params.amount}" }"#,
        r#"match = { sum = "${major(params.amount, 'EUR')}" }"#,
    )
    .await;
    rig.fault(json!({ "on": "POST /refunds", "alters": { "sum": 1_490 } }));
    let run = rig.approved(refund(1_490)).await;
    rig.decide(run, Remedy::Adopt).await;
    assert_eq!(rig.report(run).await["steps"][0]["title"], "Refund €1,490.00 on ch_1 (asked: €14.90)");
}
