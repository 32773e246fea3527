//! Single writes that are collected, and asked for once.

use indoubt::domain::value::ids::RunId;

use crate::support::*;

on_both_stores!(
    a_full_pool_is_asked_for_once_and_each_run_gets_its_own_answer,
    a_pool_whose_time_is_up_is_asked_for_by_its_size,
    a_write_that_was_withdrawn_meanwhile_is_not_sent,
);

async fn collect(rig: &Rig, amounts: std::ops::Range<i64>) -> Vec<RunId> {
    rig.amend_contract("policies = true", "collect = { for = \"10m\", up_to = 5 }").await;
    let mut runs = Vec::new();
    for step in rig.refunds(amounts)["steps"].as_array().unwrap() {
        runs.push(rig.submit(saga([step.clone()])).await);
    }
    runs
}

async fn queue(rig: &Rig) -> Vec<CaseKind> {
    rig.queue(&[]).await.iter().map(|case| case.kind).collect()
}

async fn a_full_pool_is_asked_for_once_and_each_run_gets_its_own_answer(rig: &Rig) {
    let runs = collect(rig, 100..106).await;
    assert_eq!(queue(rig).await, [CaseKind::Batch]);
    assert_has(&rig.report(runs[5]).await["message"], "collected with others");
    let case = rig.queue(&[]).await.remove(0);
    assert_eq!((case.title.as_str(), case.summary.as_str()), ("5 × refund.create", "5 writes · €5.10"));
    let told =
        rig.cli(&format!("cases decide {} approve --reason fine --version 1 --yes --leave-out 2", case.id)).await.ok();
    assert_has(told, "4 done   1 left out");
    for (run, state) in
        runs.iter().zip(["succeeded", "rejected", "succeeded", "succeeded", "succeeded", "awaiting_confirmation"])
    {
        assert_eq!(rig.report(*run).await["state"], state);
    }
    assert_eq!((rig.effects().len(), rig.mei.runs(Vec::new(), 100).await.unwrap().len()), (4, 6));
}

async fn a_pool_whose_time_is_up_is_asked_for_by_its_size(rig: &Rig) {
    let few = collect(rig, 100..102).await;
    let large = rig.submit(refund(64_000)).await;
    assert_eq!(queue(rig).await, [CaseKind::Confirmation], "what needs two people is asked for at once");
    rig.decide(large, Remedy::Reject).await;
    rig.clock.advance(Span::minutes(10));
    rig.work().await;
    assert_eq!(queue(rig).await, [CaseKind::Confirmation; 2]);
    for run in few {
        rig.decide(run, Remedy::Approve).await;
    }

    let more = collect(rig, 200..204).await;
    rig.clock.advance(Span::minutes(10));
    rig.work().await;
    assert_eq!(queue(rig).await, [CaseKind::Batch]);
    rig.pass(Span::hours(72)).await;
    assert_eq!((rig.states(more[3]).await.as_str(), queue(rig).await), ("expired: expired", vec![]));
}

async fn a_write_that_was_withdrawn_meanwhile_is_not_sent(rig: &Rig) {
    let runs = collect(rig, 100..105).await;
    rig.order(runs[0], RunOrder::Cancel).await;
    rig.decide_as(&rig.noor, runs[1], Remedy::Edit, &[("amount", "9000")]).await.unwrap();
    rig.decide(rig.queue(&[CaseKind::Batch]).await[0].run, Remedy::Approve).await;
    assert_eq!((rig.effects().len(), queue(rig).await), (3, vec![CaseKind::Confirmation]));
    assert_eq!(rig.states(runs[1]).await, "awaiting_confirmation: awaiting_confirmation");
}
