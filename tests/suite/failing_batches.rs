//! A batch whose items keep failing alike.

use crate::support::*;

on_both_stores!(it_stops_and_goes_on_once_a_person_says_so, the_rest_of_a_deferred_batch_is_asked_about_one_by_one);
on_sqlite!(
    rejecting_the_question_cancels_the_rest,
    nobody_answering_cancels_the_rest,
    unknown_replies_stop_it_too,
    scattered_failures_stop_nothing,
);

const ITEMS: usize = 60;

async fn failing_with(rig: &Rig, status: u16) -> RunId {
    rig.fault(
        json!({ "on": "POST /refunds", "applies": 0, "status": status, "message": "account locked", "times": ITEMS }),
    );
    let run = rig.approved(rig.refunds((1..=ITEMS).map(|n| 100 + n as i64))).await;
    // Five failures stop it, and up to 16 items are out at once.
    assert!((5..=21).contains(&rig.shop.writes().len()), "{} were sent", rig.shop.writes().len());
    run
}

async fn it_stops_and_goes_on_once_a_person_says_so(rig: &Rig) {
    let run = failing_with(rig, 403).await;
    let failed = rig.shop.writes().len();
    rig.pass(Span::hours(3)).await;
    assert_eq!(rig.shop.writes().len(), failed);
    let report = rig.report(run).await;
    assert_eq!(json!([report["state"], report["paused"]]), json!(["awaiting_confirmation", true]));
    assert_has(rig.situation(run).await, "in a row went wrong alike (refused with 403: account locked)");
    assert_has(rig.situation(run).await, &format!("{} more wait behind it", ITEMS - failed - 1));

    let batch = rig.run(run).await.cases().next().unwrap().id;
    assert!(rig.mei.page(batch).await.unwrap().batch.unwrap().stopped);

    rig.shop.clear_faults();
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": ITEMS - failed, "failed": failed }));
}

async fn rejecting_the_question_cancels_the_rest(rig: &Rig) {
    let run = failing_with(rig, 422).await;
    let failed = rig.shop.writes().len();
    rig.decide(run, Remedy::Reject).await;
    let counts = json!({ "failed": failed, "rejected": 1, "cancelled": ITEMS - failed - 1 });
    assert_eq!((rig.report(run).await["counts"].take(), rig.shop.writes().len()), (counts, failed));
}

async fn nobody_answering_cancels_the_rest(rig: &Rig) {
    let run = failing_with(rig, 422).await;
    let failed = rig.shop.writes().len();
    rig.pass(Span::hours(73)).await;
    assert_eq!((rig.report(run).await["state"].take(), rig.shop.writes().len()), (json!("expired"), failed));
}

async fn unknown_replies_stop_it_too(rig: &Rig) {
    rig.fault(json!({ "on": "POST /vouchers", "applies": 0, "status": 409, "times": ITEMS }));
    let run = rig.submit(batch((0..ITEMS).map(|customer| voucher(customer, 500)))).await;
    assert!(rig.run(run).await.is_stopped_by_failures());
    assert!(rig.shop.writes().len() <= 21, "{} were sent", rig.shop.writes().len());
}

async fn scattered_failures_stop_nothing(rig: &Rig) {
    for charge in ["\"b7\"", "\"b19\"", "\"b31\"", "\"b43\""] {
        rig.fault(json!({ "on": "POST /refunds", "with": charge, "applies": 0, "status": 422 }));
    }
    for charge in ["\"b13\"", "\"b25\"", "\"b37\"", "\"b49\""] {
        rig.fault(json!({ "on": "POST /refunds", "with": charge, "applies": 0, "status": 404 }));
    }
    let run = rig.approved(rig.refunds((1..=ITEMS).map(|n| 100 + n as i64))).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": ITEMS - 8, "failed": 8 }));
}

async fn the_rest_of_a_deferred_batch_is_asked_about_one_by_one(rig: &Rig) {
    rig.amend_contract("policies = true", "collect = { for = '10m', up_to = 8 }").await;
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 403, "times": 5 }));
    for step in rig.refunds(100..108)["steps"].as_array().unwrap() {
        rig.submit(saga([step.clone()])).await;
    }
    rig.decide(rig.queue(&[CaseKind::Batch]).await[0].run, Remedy::Approve).await;
    let asked = rig.queue(&[CaseKind::Confirmation]).await;
    assert_eq!((rig.shop.writes().len(), asked.len()), (5, 3));
    assert_has(rig.situation(asked[0].run).await, "5 items in a row went wrong alike");
    rig.decide(asked[0].run, Remedy::Approve).await;
    assert_eq!(rig.states(asked[0].run).await, "succeeded: succeeded");
}
