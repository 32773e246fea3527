//! Systems that are down or throttle us, and pauses.

use indoubt::domain::types::principal::Role;

use crate::support::*;

on_both_stores!(
    an_outage_holds_writes_back_until_the_system_is_seen_again,
    a_rate_limit_spaces_writes_out,
    a_pause_holds_a_system_an_action_or_an_agent,
);
on_sqlite!(
    a_write_that_waited_for_an_outage_is_rechecked,
    one_unreadable_target_does_not_keep_others_out,
    retry_after_holds_the_whole_system,
    a_backlog_does_not_all_end_in_doubt,
    a_pause_reaches_only_its_operators_tenants,
);

fn label(order: impl ToString) -> Value {
    step("label.print", json!({ "order": order.to_string() }))
}

async fn set_up(rig: &Rig, rate: bool) {
    rig.extend_contract(
        &example("connect/conflicts-and-outages", "systems.printer")
            .replace("rate =", if rate { "rate =" } else { "#" }),
    )
    .await;
}

async fn banner(rig: &Rig) -> String {
    Vec::from_iter(rig.mei.outages().await.unwrap().into_iter().map(|it| it.message)).join(" ")
}

async fn an_outage_holds_writes_back_until_the_system_is_seen_again(rig: &Rig) {
    set_up(rig, false).await;
    for on in ["POST /labels", "GET /printers"] {
        rig.fault(json!({ "on": on, "applies": 0, "status": 503, "times": 1_000 }));
    }
    let mut runs = Vec::new();
    for order in 0..8 {
        runs.push(rig.submit(saga([label(order)])).await);
    }
    rig.pass(Span::seconds(30)).await;
    assert_eq!([rig.states(runs[2]).await, rig.states(runs[3]).await], ["needs_human: in_doubt", "running: queued"]);
    assert_eq!(rig.shop.writes().len(), 3);
    let report = rig.report(runs[7]).await;
    assert!((1..=3).contains(&report["retry_after"].as_i64().unwrap()), "{report}");
    assert_has(&report["message"], "it answers 503");
    rig.bench().await.sees("printer has been down since").await;
    assert_eq!(rig.states(rig.submit(saga([waybill("1001")])).await).await, "succeeded: succeeded");

    rig.shop.clear_faults();
    rig.pass(Span::seconds(7)).await;
    assert_eq!((rig.effects().len(), banner(rig).await), (1 + 5, String::new()));
}

async fn a_write_that_waited_for_an_outage_is_rechecked(rig: &Rig) {
    let runs = [rig.submit(refund_on("ch_1", 5)).await, rig.submit(refund_on("ch_2", 5)).await];
    rig.fault(json!({ "on": "GET /charges", "status": 502, "times": 100_000 }));
    for run in runs {
        rig.decide(run, Remedy::Approve).await;
    }
    rig.pass(Span::hours(2)).await;
    assert_has(banner(rig).await, "PayBridge has been down");
    rig.shop.clear_faults();
    rig.shop.put("charges/ch_2", json!({ "refunded": 5 }));
    rig.pass(Span::minutes(11)).await;
    assert_eq!(rig.effects(), ["Refunded €0.05 on ch_1"]);
    assert_has(json!(rig.case(runs[1]).await.situation), "target changed after it was shown");
}

async fn one_unreadable_target_does_not_keep_others_out(rig: &Rig) {
    let bad = rig.submit(refund_on("ch_1", 5)).await;
    rig.fault(json!({ "on": "GET /charges/ch_1", "status": 500, "times": 100_000 }));
    rig.decide(bad, Remedy::Approve).await;
    rig.pass(Span::seconds(20)).await;
    let good = rig.approved(refund_on("ch_2", 5)).await;
    rig.pass(Span::seconds(6)).await;
    assert_eq!(rig.states(good).await, "succeeded: succeeded");
}

async fn a_rate_limit_spaces_writes_out(rig: &Rig) {
    set_up(rig, true).await;
    let run = rig.submit(batch((0..4).map(label))).await;
    let single = rig.submit(saga([label("single")])).await;
    assert_has(&rig.report(single).await["message"], "printer is at its rate limit");
    for sent in 1..=5 {
        assert_eq!(rig.effects().len(), sent);
        rig.pass(Span::seconds(10)).await;
    }
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 4 }));
    let put_off = rig.events(run).await.iter().filter(|event| event["type"] == "step_deferred").count();
    assert_eq!(put_off, 3, "waiting takes one event, however long it lasts");
}

async fn retry_after_holds_the_whole_system(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 429, "retry_after": 90 }));
    rig.submit(saga([waybill("a")])).await;
    let second = rig.submit(saga([waybill("b")])).await;
    assert_has(banner(rig).await, "ParcelGo has asked us to wait");
    {
        let server = rig.serve().await;
        let reply = server.request(&format!("GET /v1/runs/{second}")).bearer_auth(&rig.token).send().await.unwrap();
        assert!((1..=91).contains(&reply.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
    }
    rig.pass(Span::seconds(89)).await;
    assert_eq!(rig.shop.writes().len(), 1);
    rig.pass(Span::seconds(2)).await;
    assert_eq!(rig.effects().len(), 2);

    rig.fault(json!({ "on": "GET /charges", "status": 429, "retry_after": 60 }));
    rig.submit(refund_on("ch_1", 5)).await;
    assert_has(json!(rig.case(rig.submit(refund_on("ch_2", 5)).await).await.situation), "has asked us to wait");
}

async fn a_pause_holds_a_system_an_action_or_an_agent(rig: &Rig) {
    for (done, what) in ["system pay", "action refund.*", "agent bot"].into_iter().enumerate() {
        assert_has(rig.cli(&format!("pause {what} --reason maintenance")).await.ok(), "(“maintenance”)");
        let run = rig.approved(refund(done as i64 + 1)).await;
        rig.pass(Span::hours(2)).await;
        assert_has(&rig.report(run).await["message"], &format!("mei has paused the {what}"));
        assert_eq!((rig.cli("pause --json").await.json()[0]["waiting"].take(), rig.effects().len()), (json!(1), done));
        let order = rig.mei.order(serde_json::from_value(resume(what)).unwrap(), None).await.unwrap();
        rig.work().await;
        rig.mei.until_taken(order).await.unwrap();
        assert_eq!(rig.states(run).await, "succeeded: succeeded");
    }
    rig.cli("pause system pya").await.fails(1, "Did you mean `pay`?");
    rig.cli("resume system pay").await.fails(1, "is not paused");
    rig.cli("pause system").await.fails(2, "required");
}

fn resume(what: &str) -> Value {
    let (scope, name) = what.split_once(' ').unwrap();
    json!({ "resume": { "scope": scope, "name": name } })
}

async fn a_pause_reaches_only_its_operators_tenants(rig: &Rig) {
    rig.add_operator("gil", Role::Support, &["globex"]).await;
    rig.add_operator("rae", Role::Reviewer, &[]).await;
    rig.cli("pause system carrier --as rae").await.fails(1, "role");
    rig.cli("pause agent bot --as gil").await.fails(1, "no agent `bot`");
    rig.cli("pause system carrier --as gil").await.ok();
    assert_eq!(rig.states(rig.submit(saga([waybill("a")])).await).await, "succeeded: succeeded");
    rig.cli("pause system stock").await.ok();
    rig.cli("resume system stock --as gil").await.fails(1, "for other tenants too");
    let run = rig.submit(saga([reserve("a")])).await;
    rig.cli("resume system stock").await.ok();
    assert_eq!(rig.states(run).await, "succeeded: succeeded", "with no worker, the command sends it");
}

async fn a_backlog_does_not_all_end_in_doubt(rig: &Rig) {
    set_up(rig, false).await;
    for on in ["POST /labels", "GET /printers"] {
        rig.fault(json!({ "on": on, "applies": 0, "status": 503, "times": 1_000, "delay_ms": 100 }));
    }
    rig.submit(batch((0..30).map(label))).await;
    assert!((3..6).contains(&rig.shop.writes().len()), "{:?}", rig.shop.writes());
}
