//! The ledger: the same intent twice.

use futures_util::future::join_all;
use indoubt::domain::types::step::Tier;

use crate::support::*;

on_both_stores!(
    three_calls_submitted_five_times_give_three_effects,
    simultaneous_submissions_give_one_run,
    an_idempotency_key_with_another_body_is_refused,
    a_b_a_is_three_writes,
    two_runs_that_resolve_to_one_write_at_once_send_it_once,
    what_only_resembles_an_earlier_write_is_put_before_a_person,
    what_had_no_effect_does_not_count_but_a_rejection_does,
    an_edited_step_counts_under_both_its_fingerprints,
    the_ledger_forgets_after_its_time_and_knows_no_other_tenant,
);

async fn three_calls_submitted_five_times_give_three_effects(rig: &Rig) {
    for (charge, result) in [("ch_1", "re_101"), ("ch_2", "re_102"), ("ch_3", "re_103")] {
        let run = rig.submit(refund_on(charge, 500)).await;
        for again in 0..4 {
            if again == 2 {
                rig.decide(run, Remedy::Approve).await;
            }
            let accepted = rig.propose(refund_on(charge, 500)).await.unwrap();
            assert_eq!((accepted.run.id, accepted.duplicate), (run, true));
        }
        assert_eq!(rig.report(run).await["steps"][0]["result"]["id"], result);
    }
    rig.work().await;
    assert_eq!((rig.mei.runs(Vec::new(), 100).await.unwrap().len(), rig.effects().len()), (3, 3));
}

async fn simultaneous_submissions_give_one_run(rig: &Rig) {
    let servers = [rig.serve().await, rig.serve().await];
    let calls = (0..12).map(|n| servers[n % 2].call("POST /v1/runs?wait=60s", saga([waybill("1001")])));
    let replies = join_all(calls).await;
    assert_eq!(replies.iter().filter(|(_, run)| run["duplicate"] == false).count(), 1, "{replies:#?}");
    assert!(replies.iter().all(|(status, run)| *status == 200 && run["id"] == replies[0].1["id"]), "{replies:#?}");
    assert_eq!(rig.shop.writes(), ["POST /waybills"]);
}

async fn an_idempotency_key_with_another_body_is_refused(rig: &Rig) {
    let server = rig.serve().await;
    let post = |run: Value| {
        let request = server.request("POST /v1/runs").bearer_auth(&rig.token).header("Idempotency-Key", "k-1");
        Server::send(request.body(run.to_string()))
    };
    let (_, first) = post(refund(100)).await;
    let case = first["steps"][0]["case"].as_str().unwrap();
    rig.cli(&format!("cases decide {case} approve --reason fine --version 1 --yes")).await.ok();
    let (status, problem) = post(refund(9_900)).await;
    assert_eq!(status, 422);
    assert_has(&problem["detail"], "another body");
    assert_eq!(post(refund(100)).await.1["id"], first["id"]);
    server.call(&format!("GET /v1/runs/{}?wait=60s", first["id"].as_str().unwrap()), "").await;
    assert_eq!(rig.effects(), ["Refunded €1.00 on ch_1"]);
}

async fn a_b_a_is_three_writes(rig: &Rig) {
    for address in ["A", "B", "A"] {
        assert_eq!(rig.states(rig.submit(saga([readdress(address)])).await).await, "succeeded: succeeded");
    }
    assert!(rig.propose(saga([readdress("A")])).await.unwrap().duplicate);
    rig.shop.put("orders/1001", json!({ "address": "changed by hand" }));
    rig.submit(saga([readdress("A")])).await;
    assert_eq!(rig.effects().len(), 4);
}

async fn what_only_resembles_an_earlier_write_is_put_before_a_person(rig: &Rig) {
    rig.approved(refund(500)).await;
    rig.submit(saga([waybill("1001"), reserve("pan")])).await;
    rig.submit(saga([reserve("jug")])).await;
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 500 }));
    rig.decide(rig.submit(saga([waybill("1002")])).await, Remedy::NotApplied).await;
    let effects = rig.effects();
    for (run, why) in [
        (
            saga([step("refund.create", json!({ "charge": "ch_1", "amount": 500, "note": "again" }))]),
            "but for a detail",
        ),
        (saga([waybill("1001"), reserve("pot")]), "repeats a step of an earlier run"),
        (json!({ "steps": [reserve("jug")], "repeat": true }), "means to repeat"),
        (saga([waybill("1002")]), "rests on no reply"),
    ] {
        let page = rig.case(rig.submit(run).await).await;
        assert_has(json!(page.situation), why);
        assert!(page.comparisons.iter().any(|sides| sides.heading == "Beside the earlier write"), "{why}");
    }
    assert_eq!(rig.effects(), effects);
}

async fn what_had_no_effect_does_not_count_but_a_rejection_does(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 422 }));
    let plan = saga([reserve("pan"), waybill("1001")]);
    assert_eq!(rig.states(rig.submit(&plan).await).await, "compensated: compensated failed");
    assert_eq!(rig.states(rig.submit(&plan).await).await, "succeeded: succeeded succeeded");

    let rejected = rig.submit(refund(500)).await;
    rig.decide(rejected, Remedy::Reject).await;
    assert_eq!(rig.submit(refund(500)).await, rejected);
}

async fn an_edited_step_counts_under_both_its_fingerprints(rig: &Rig) {
    let run = rig.submit(refund(100)).await;
    rig.decide_as(&rig.mei, run, Remedy::Edit, &[("amount", "10")]).await.unwrap();
    rig.decide(run, Remedy::Approve).await;
    assert_eq!([rig.submit(refund(100)).await, rig.submit(refund(10)).await], [run; 2]);
    assert_eq!(rig.effects(), ["Refunded €0.10 on ch_1"]);
}

async fn the_ledger_forgets_after_its_time_and_knows_no_other_tenant(rig: &Rig) {
    let plan = saga([reserve("pan")]);
    let first = rig.submit(&plan).await;
    rig.add_agent("rival", "globex", "*", Tier::External).await;
    let theirs =
        rig.cli(&format!("submit {} --agent rival --json", rig.file("run.json", plan.to_string()))).await.json();
    assert_eq!((&theirs["duplicate"], &theirs["state"]), (&json!(false), &json!("succeeded")));
    rig.pass(Span::hours(23)).await;
    assert_eq!(rig.submit(&plan).await, first);
    rig.pass(Span::hours(2)).await;
    assert_ne!(rig.submit(&plan).await, first);
    assert_eq!(rig.effects().len(), 3);
}

async fn two_runs_that_resolve_to_one_write_at_once_send_it_once(rig: &Rig) {
    let mut runs = Vec::new();
    for item in ["pan", "pot", "lid", "cup"] {
        let plan =
            saga([reserve(item), step("waybill.create", json!({ "order": { "$from": "steps[0].result.order" } }))]);
        runs.push(rig.propose(plan).await.unwrap().run.id);
    }
    // The runs that lose the race fail to commit, and are taken up again.
    join_all(runs.iter().map(|run| rig.worker.carry_on(*run))).await;
    rig.work().await;
    // If a later run has won, its write keeps its turn on the target behind the earlier ones, which wait for a person.
    let mut repeats = 0;
    while let Some(case) = rig.queue(&[]).await.first() {
        rig.decide(case.run, Remedy::Reject).await;
        repeats += 1;
    }
    assert_eq!((rig.shop.writes().iter().filter(|write| write.contains("/waybills")).count(), repeats), (1, 3));
}
