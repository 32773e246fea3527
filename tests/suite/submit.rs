//! `indoubt submit`: its exit status, and who counts as the requester.

use indoubt::domain::types::principal::Role;

use crate::support::*;

on_sqlite!(the_exit_status_says_whether_the_run_has_ended_badly, a_row_that_looks_like_a_total_is_kept_on_request);
on_both_stores!(whoever_submits_is_the_requester, whoever_submits_a_batch_is_its_requester);

async fn submit(rig: &Rig, plan: &Value, flags: &str) -> Output {
    rig.cli(format!("submit {} --agent bot --json {flags}", rig.file("run.json", plan.to_string())).trim()).await
}

fn run_id(output: &Output) -> RunId {
    serde_json::from_str::<Value>(&output.out).unwrap()["id"].as_str().unwrap().parse().unwrap()
}

async fn the_exit_status_says_whether_the_run_has_ended_badly(rig: &Rig) {
    assert_eq!(submit(rig, &saga([voucher("a", 5)]), "").await.json()["state"], "succeeded");
    let waiting = submit(rig, &refund(5), "").await;
    assert_eq!(waiting.json()["state"], "awaiting_confirmation");

    for (plan, state) in [(saga([waybill("1001")]), "failed"), (saga([reserve("kettle"), waybill("7")]), "compensated")]
    {
        rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 422 }));
        submit(rig, &plan, "--dry-run").await.ok();
        let ended = submit(rig, &plan, "").await;
        assert_eq!(serde_json::from_str::<Value>(&ended.out).unwrap()["state"], state);
        ended.fails(1, &format!("has ended as `{state}`"));
    }
}

async fn a_row_that_looks_like_a_total_is_kept_on_request(rig: &Rig) {
    let file = rig.file("plan.csv", "customer,amount\nc_1,10\nc_2,20\nWalk-in,30\n");
    let submit = format!("submit {file} --agent bot --action voucher.give --dry-run --json");
    rig.cli(&submit).await.fails(1, "pass --keep-row 4");
    assert_eq!(rig.cli(&format!("{submit} --keep-row 4")).await.json()["steps"][2]["params"]["customer"], "Walk-in");
}

async fn whoever_submits_is_the_requester(rig: &Rig) {
    let sam = rig.add_operator("sam", Role::Approver, &[]).await;
    let _elsewhere = rig.teammate("ines", "approver").await;
    for (amount, flags, named, requester, told) in [
        (60_001, "", None, &rig.mei, Value::Null),
        (60_002, "", Some("customer 8841"), &rig.mei, json!("customer 8841")),
        (60_003, "--as noor", Some("customer 8841"), &rig.noor, json!("customer 8841")),
        (60_004, "--as noor", None, &rig.noor, json!("noor")),
        // This home has no key of hers, so it is still Mei who submits.
        (60_005, "--as ines", None, &rig.mei, json!("ines")),
    ] {
        let mut plan = refund(amount);
        plan["on_behalf_of"] = named.into();
        let run = run_id(&submit(rig, &plan, flags).await);
        assert_eq!(rig.report(run).await["on_behalf_of"], told);
        let refused = rig.decide_as(requester, run, Remedy::Approve, &[]).await.unwrap_err();
        assert_has(refused, &format!("since {} asked for it", requester.name));
        rig.decide_as(&sam, run, Remedy::Approve, &[]).await.unwrap();
        assert!(rig.decide_as(requester, run, Remedy::Approve, &[]).await.is_err());
    }
    assert_eq!(rig.effects(), [""; 0]);

    // One approver is enough for this, and the requester may be that one.
    let small = run_id(&submit(rig, &refund_on("ch_2", 5), "").await);
    rig.decide(small, Remedy::Approve).await;
    assert_eq!(rig.effects(), ["Refunded €0.05 on ch_2"]);

    let mut claimed = refund(60_006);
    claimed["requester"] = "noor".into();
    assert!(rig.propose(claimed).await.is_err());
}

async fn whoever_submits_a_batch_is_its_requester(rig: &Rig) {
    let run = run_id(&submit(rig, &rig.refunds([61_000, 62_000, 63_000, 64_000]), "").await);
    let bar = rig.case(run).await.offer(Remedy::Approve).unwrap().bar.clone();
    assert_has(bar.unwrap(), "since mei asked for it");
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Approve, &[]).await.unwrap_err(), "since mei asked for it");
}
