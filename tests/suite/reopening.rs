//! A decision is taken back by a new event, unless that could cause a second effect. Any case can wait.

use indoubt::domain::value::error::Kind;

use crate::support::*;

on_both_stores!(
    a_rejection_is_taken_back_and_its_write_is_sent_once,
    a_rejection_stays_once_the_same_write_has_gone_in_another_run,
    a_rejection_stays_once_an_edited_repeat_has_gone,
    what_a_person_said_of_a_doubt_is_taken_back,
    keep_and_done_by_hand_are_taken_back,
    a_rejected_batch_is_reopened,
    an_approval_is_refused_and_what_has_followed_is_told,
    two_people_who_reopen_at_once_open_one_case,
    any_case_waits_until_a_chosen_time,
);

async fn rejected(rig: &Rig, plan: Value) -> RunId {
    let run = rig.submit(plan).await;
    rig.decide(run, Remedy::Reject).await;
    run
}

async fn a_rejection_is_taken_back_and_its_write_is_sent_once(rig: &Rig) {
    let run = rejected(rig, refund(1_250)).await;
    let earlier = rig.events(run).await;
    rig.reopen(run).await.unwrap();
    assert_eq!(rig.events(run).await[..earlier.len()], earlier, "nothing is rewritten");
    assert_eq!(
        (rig.states(run).await.as_str(), rig.effects().len()),
        ("awaiting_confirmation: awaiting_confirmation", 0)
    );
    assert_eq!(rig.submit(refund(1_250)).await, run, "the agent's repeat meets the reopened run");
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
}

async fn a_rejection_stays_once_the_same_write_has_gone_in_another_run(rig: &Rig) {
    let run = rejected(rig, refund(1_250)).await;
    rig.pass(Span::hours(30)).await;
    rig.approved(refund(1_250)).await;
    rig.pass(Span::hours(30)).await;
    assert_eq!(rig.reopen(run).await.unwrap_err().kind, Kind::Conflict);
    assert_eq!(rig.effects().len(), 1);
}

async fn a_rejection_stays_once_an_edited_repeat_has_gone(rig: &Rig) {
    let run = rejected(rig, refund(640)).await;
    let mut again = refund(640);
    again["repeat"] = true.into();
    let again = rig.submit(again).await;
    rig.decide_as(&rig.mei, again, Remedy::Edit, &[("amount", "600")]).await.unwrap();
    rig.decide(again, Remedy::Approve).await;
    for _ in 0..2 {
        assert_has(rig.reopen(run).await.unwrap_err(), "has been asked for again");
        rig.pass(Span::hours(30)).await;
    }
}

async fn what_a_person_said_of_a_doubt_is_taken_back(rig: &Rig) {
    rig.fault(json!({ "on": "POST /mails", "cut": true }));
    let run = rig.approved(saga([mail("Hello")])).await;
    for (remedy, states) in [(Remedy::NotApplied, "failed: failed"), (Remedy::Applied, "succeeded: succeeded")] {
        rig.decide(run, remedy).await;
        assert_eq!(rig.states(run).await, states);
        rig.reopen(run).await.unwrap();
        assert_eq!(rig.states(run).await, "needs_human: in_doubt");
    }
    assert_eq!(rig.shop.writes().len(), 1);
}

async fn keep_and_done_by_hand_are_taken_back(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "alters": { "amount": 900 }, "cut": true }));
    let differing = rig.approved(refund(1_250)).await;
    rig.fault(json!({ "on": "POST /reservations/", "applies": 0, "status": 403 }));
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 422 }));
    let stuck = rig.submit(saga([reserve("pan"), waybill("1")])).await;
    rig.pass(Span::minutes(1)).await;
    let sent = rig.shop.writes();
    for (run, remedy, kind) in
        [(differing, Remedy::Keep, CaseKind::Mismatch), (stuck, Remedy::Done, CaseKind::Compensation)]
    {
        let states = rig.states(run).await;
        rig.decide(run, remedy).await;
        rig.reopen(run).await.unwrap();
        assert_eq!((rig.case(run).await.kind, rig.states(run).await), (kind, states));
    }
    assert_eq!(rig.shop.writes(), sent);
}

async fn a_rejected_batch_is_reopened(rig: &Rig) {
    let run = rejected(rig, rig.refunds([100, 200, 300, 400, 500])).await;
    rig.reopen(run).await.unwrap();
    rig.decide(run, Remedy::Approve).await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.effects().len(), 5);
}

async fn an_approval_is_refused_and_what_has_followed_is_told(rig: &Rig) {
    let approved = rig.approved(refund(1_250)).await;
    assert_has(rig.reopen(approved).await.unwrap_err(), "`approve` cannot be taken back");

    // The waybill is undone once the invoice is said not to have happened, and the operator is told so first.
    rig.fault(json!({ "on": "POST /invoices", "applies": 0, "status": 504 }));
    let run = rig.approved(shipment()).await;
    rig.pass(Span::minutes(20)).await;
    let case = rig.case(run).await.id;
    rig.decide(run, Remedy::NotApplied).await;
    assert_has(rig.mei.reopening(case).await.unwrap().followed.join(" "), "has been undone");
}

async fn two_people_who_reopen_at_once_open_one_case(rig: &Rig) {
    let run = rejected(rig, refund(1_250)).await;
    let reopening = rig.mei.reopening(rig.run(run).await.cases().next().unwrap().id).await.unwrap();
    let first = rig.noor.reopen(&reopening, "A slip.").await.unwrap();
    let second = rig.mei.reopen(&reopening, "A slip.").await.unwrap();
    rig.work().await;
    let taken = [rig.noor.until_taken(first).await, rig.mei.until_taken(second).await];
    assert_eq!((taken.iter().flatten().count(), rig.queue(&[]).await.len()), (1, 1));
}

async fn any_case_waits_until_a_chosen_time(rig: &Rig) {
    let run = rig.submit(refund(1_250)).await;
    let wait = async |until| rig.decide_as(&rig.mei, run, Remedy::Wait, &[("until", until)]).await;
    assert_has(wait("soon").await.unwrap_err(), "is not a time");
    assert_has(wait("30d").await.unwrap_err(), "expire");
    wait("2h").await.unwrap();
    rig.pass(Span::minutes(119)).await;
    assert!(rig.queue(&[]).await[0].parked);
    rig.pass(Span::minutes(2)).await;
    assert!(!rig.queue(&[]).await[0].parked);
    wait("tomorrow").await.unwrap();
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects().len(), 1, "a case that waits can still be decided");
}
