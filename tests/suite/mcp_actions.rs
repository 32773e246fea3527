//! The contract's actions as MCP tools, over standard input and at `/mcp`.

use indoubt::domain::types::step::Tier;

use crate::support::*;

on_both_stores!(the_official_client_writes_over_http_in_both_revisions);
on_sqlite!(
    an_agent_is_offered_its_grants_and_nothing_that_decides,
    the_same_call_tells_an_outcome_once_before_it_counts_as_new,
    a_slow_system_does_not_hold_the_answer_up,
    a_b_a_is_three_writes_though_the_agent_never_asked,
);

async fn the_official_client_writes_over_http_in_both_revisions(rig: &Rig) {
    let Some(python) = python() else { return };
    let server = rig.serve().await;
    for (mode, revision, order) in [("legacy", "2025-11-25", "1001"), ("auto", "2026-07-28", "1002")] {
        let settings = json!({ "mode": mode, "url": format!("{}/mcp", server.url), "token": rig.token });
        let (mut client, agreed) = Talk::official(&python, settings).await;
        assert_eq!(agreed, revision);
        let sent = client.tool("waybill_create", &json!({ "order": order })).await;
        let run = run_of(&sent);
        rig.until_it_is(run, "succeeded: succeeded").await;
        let done = client.tool("waybill_create", &json!({ "order": order })).await;
        assert_eq!(json!([run_of(&done), done["structuredContent"]["duplicate"]]), json!([run, true]));
        assert!(done["isError"] == true || sent["isError"] == true, "only one answer is a success");
        assert_has(said(&client.tool("indoubt_plan", &refund(1250)).await), "NOT happened yet");
        client.end().await;
    }
    assert_eq!(rig.shop.writes(), ["POST /waybills"; 2]);

    let post = || server.request("POST /mcp").header("accept", "application/json, text/event-stream");
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }).to_string();
    let from_a_page = post().bearer_auth(&rig.token).header("origin", "http://elsewhere.example");
    for (request, status) in [(post(), 401), (from_a_page, 403)] {
        let reply = request.header("content-type", "application/json").body(ping.clone()).send().await.unwrap();
        assert_eq!(reply.status(), status);
    }
}

async fn an_agent_is_offered_its_grants_and_nothing_that_decides(rig: &Rig) {
    let token = rig.add_agent("narrow", "acme", "refund.*", Tier::External).await;
    let mut client = Talk::to(rig.command().arg("mcp").env("INDOUBT_TOKEN", token));
    let tools = client.rpc("tools/list", "", json!({})).await["tools"].take();
    let names = Value::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].clone()));
    assert_eq!(names, json!(["refund_create", "indoubt_plan", "indoubt_status", "indoubt_repeat"]));
    let amount = json!({ "type": "integer", "minimum": 1, "description": "1250 means €12.50." });
    assert_eq!(tools[0]["inputSchema"]["properties"]["amount"], amount);
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["charge", "amount"]));
    assert_has(said(&client.call("waybill_create", json!({ "order": "1" })).await), "its grant covers only refund.*");
    assert_eq!(client.rpc("resources/read", r#""uri":"a:b""#, json!({})).await["error"]["code"], -32601);
}

async fn the_same_call_tells_an_outcome_once_before_it_counts_as_new(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 402, "message": "No funds" }));
    let (mut client, refund) = (Talk::to(rig.command().arg("mcp")), json!({ "charge": "ch_1", "amount": 5 }));
    let run = run_of(&client.call("refund.create", &refund).await);
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "failed: failed").await;
    let told = client.call("refund_create", &refund).await;
    assert_eq!((run_of(&told), &told["isError"]), (run, &json!(true)));
    assert_has(said(&told), "No funds");
    assert_ne!(run_of(&client.call("refund_create", &refund).await), run);
}

async fn a_slow_system_does_not_hold_the_answer_up(rig: &Rig) {
    rig.fault(json!({ "on": "GET /charges", "delay_ms": 6_000 }));
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 6_000 }));
    let (mut client, refund) = (Talk::to(rig.command().arg("mcp")), json!({ "charge": "ch_1", "amount": 5 }));
    client.asks_again = false;
    assert_has(said(&client.call("refund_create", &refund).await), "Make the very same call again");
    client.asks_again = true;
    let sent = client.call("waybill_create", json!({ "order": "1001" })).await;
    assert_has(said(&sent), "NOT KNOWN yet, and it must not be repeated");
    rig.until_it_is(run_of(&sent), "succeeded: succeeded").await;
    rig.fault(json!({ "on": "GET /charges", "delay_ms": 6_000 }));
    assert_has(said(&client.call("refund_create", &refund).await), "submitted before");
    assert_eq!(rig.mei.runs(Vec::new(), 9).await.unwrap().len(), 2);
}

async fn a_b_a_is_three_writes_though_the_agent_never_asked(rig: &Rig) {
    rig.shop.put("orders/1001", json!({ "status": "packed" }));
    let mut client = Talk::to(rig.command().arg("mcp"));
    for address in ["A", "B", "A"] {
        let run = run_of(&client.call("order_readdress", json!({ "order": "1001", "address": address })).await);
        rig.settle(run, "approve").await;
        rig.until_it_is(run, "succeeded: succeeded").await;
    }
    assert_eq!(rig.effects().len(), 3);
}
