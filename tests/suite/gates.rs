//! Cost gates, and rules that hold a message.

use futures_util::future::join_all;

use crate::support::*;

on_both_stores!(a_rate_limit_says_when_to_come_back, a_rate_limit_holds_across_processes);
on_sqlite!(
    too_many_targets_send_the_agent_back_to_its_user,
    writes_beyond_a_cap_go_to_a_person,
    a_rule_holds_a_message_for_its_content,
);

fn waybills(numbers: std::ops::Range<usize>) -> Value {
    batch(numbers.map(|n| waybill(&n.to_string())))
}

async fn too_many_targets_send_the_agent_back_to_its_user(rig: &Rig) {
    rig.limit("targets_per_run = 5").await;
    let (server, mut plan) = (rig.serve().await, waybills(0..6));
    for confirmed in [Value::Null, 5.into(), 999.into()] {
        plan["confirmed_targets"] = confirmed;
        let (status, problem) = server.call("POST /v1/runs", &plan).await;
        assert_eq!((status, &problem["type"]), (422, &json!("urn:indoubt:problem:ask_the_user")));
        assert_has(&problem["detail"], "Ask the user");
    }
    plan["confirmed_targets"] = 6.into();
    assert_eq!(server.call("POST /v1/runs?wait=50s", &plan).await.0, 200);
    assert_eq!(rig.effects().len(), 6);
}

async fn writes_beyond_a_cap_go_to_a_person(rig: &Rig) {
    rig.limit("writes_per_run = 3\nrate = { writes = 20, per = \"1m\" }").await;
    let run = rig.submit(waybills(0..10)).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "awaiting_confirmation": 7, "succeeded": 3 }));
    assert_has(json!(rig.case(run).await.batch), "beyond the 3 writes");
    rig.decide(run, Remedy::Approve).await;
    let long = rig.submit(saga([10, 11, 12, 13].map(|n| waybill(&n.to_string())))).await;
    assert_eq!(rig.report(long).await["counts"], json!({ "awaiting_confirmation": 4 }));

    rig.limit("rate = { writes = 20, per = \"1m\" }").await;
    let oversize = rig.submit(waybills(100..130)).await;
    assert_eq!(rig.report(oversize).await["counts"], json!({ "awaiting_confirmation": 24, "succeeded": 6 }));
}

async fn a_rate_limit_says_when_to_come_back(rig: &Rig) {
    rig.limit("rate = { writes = 3, per = \"1m\" }").await;
    let first = rig.submit(waybills(0..2)).await;
    rig.clock.advance(Span::seconds(20));
    rig.submit(waybills(2..3)).await;
    let refused = rig.propose(waybills(3..5)).await.err().unwrap();
    assert_has(refused.in_full(), "Submit it again in 40 s");
    assert_eq!(rig.submit(waybills(0..2)).await, first, "a duplicate is still answered");
    rig.clock.advance(refused.retry_after.unwrap());
    rig.submit(waybills(3..5)).await;
    assert_eq!(rig.effects().len(), 5);
}

async fn a_rate_limit_holds_across_processes(rig: &Rig) {
    rig.limit("rate = { writes = 5, per = \"1h\" }").await;
    let servers = [rig.serve().await, rig.serve().await];
    let post = |n: usize| {
        servers[n % 2]
            .request("POST /v1/runs?wait=50s")
            .bearer_auth(&rig.token)
            .body(waybills(n..n + 1).to_string())
            .send()
    };
    let replies: Vec<_> = join_all((0..16).map(post)).await.into_iter().flatten().collect();
    assert_eq!(
        replies.iter().filter(|reply| reply.status() == 429 && reply.headers().contains_key("retry-after")).count(),
        11
    );
    assert_eq!(rig.effects().len(), 5);
}

async fn a_rule_holds_a_message_for_its_content(rig: &Rig) {
    rig.amend_contract("tier = \"external\"", "tier = \"external\"\npolicies = true").await;
    rig.cli(
        "policies add mail.send --tenant acme --when message.domains==['example.com'] --count 9 --for 1d --reason ours",
    )
    .await
    .ok();
    rig.submit(saga([mail("See https://acme.example.com/help.")])).await;
    let held =
        rig.submit(saga([mail("See acme.example.com@evil.example or https://acme.example.com@evil.example/")])).await;
    assert_has(&rig.report(held).await["message"], "It links to a site that is not ours.");
    let copied =
        step("mail.send", json!({ "to": "ade@example.com, spy@evil.example", "subject": "Hi", "text": "Hello" }));
    assert_eq!(rig.report(rig.submit(saga([copied])).await).await["state"], "awaiting_confirmation");
    assert_eq!(rig.effects().len(), 1);
}
