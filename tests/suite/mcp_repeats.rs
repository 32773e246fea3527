//! Over MCP, a result that was delivered before is never given again as a fresh success.

use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;

use crate::support::*;

on_both_stores!(a_delivered_result_comes_again_only_as_an_error, of_calls_at_once_only_one_is_a_success);
on_sqlite!(
    a_result_that_waited_for_approval_is_a_success_once,
    a_status_delivers_the_result,
    a_read_over_http_delivers_the_result,
    a_task_delivers_the_result_and_can_be_read_again,
    a_rejection_that_was_told_is_not_run_again,
    a_real_repeat_is_asked_for_as_the_error_says,
    a_compensation_that_was_told_is_not_run_again,
    a_cancelled_call_delivers_nothing,
    a_slow_read_does_not_make_an_old_result_fresh,
);

#[track_caller]
fn assert_not_run_again(result: &Value, run: RunId) {
    assert_eq!((run_of(result), &result["isError"]), (run, &json!(true)), "{result}");
    assert!(said(result).starts_with("This call was not run again"), "{result}");
}

async fn a_delivered_result_comes_again_only_as_an_error(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::MCP {
        let mut ada = house.caller(door, "ada");
        for tool in ["set_alarm", "book_room"] {
            let value = format!("{door:?}");
            let (run, first) = ada.ask(tool, &value).await;
            assert_eq!(first["isError"], false, "{first}");
            // A new process gives the same answer.
            let (_, again) = house.caller(door, "ada").ask(tool, &value).await;
            assert_not_run_again(&again, run);
            assert_has(said(&again), &format!("receipt for {}", ada.user));
            assert_has(said(&again), "call `indoubt_repeat`");
            assert!(again["structuredContent"]["receipt"].is_null(), "{again}");
        }
        assert_eq!(ada.sent().len(), 2);
    }
}

async fn of_calls_at_once_only_one_is_a_success(rig: &Rig) {
    let house = House::open(rig).await;
    let run = house.caller(Door::McpHttp, "ada").ask_and_approve("announce", "dinner").await;
    let calls = (0..8).map(async |_| house.caller(Door::McpHttp, "ada").ask("announce", "dinner").await.1);
    let (fresh, again): (Vec<_>, Vec<_>) = join_all(calls).await.into_iter().partition(|it| it["isError"] == false);
    assert_eq!(fresh.len(), 1);
    for result in &again {
        assert_not_run_again(result, run);
    }
}

async fn a_result_that_waited_for_approval_is_a_success_once(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::MCP {
        let mut ada = house.caller(door, "ada");
        let run = ada.ask_and_approve("announce", "dinner").await;
        assert_eq!(ada.ask("announce", "dinner").await.1["isError"], false);
        assert_not_run_again(&ada.ask("announce", "dinner").await.1, run);
    }
}

async fn a_status_delivers_the_result(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::MCP {
        let mut ada = house.caller(door, "ada");
        let run = ada.ask_and_approve("announce", "dinner").await;
        for _ in 0..2 {
            let status = ada.tool("indoubt_status", json!({ "run": run })).await;
            assert_eq!(json!([status["isError"], status["structuredContent"]["state"]]), json!([false, "succeeded"]));
        }
        assert_not_run_again(&ada.ask("announce", "dinner").await.1, run);
    }
}

async fn a_read_over_http_delivers_the_result(rig: &Rig) {
    let house = House::open(rig).await;
    let mut ada = house.caller(Door::Guard, "ada");
    let run = ada.ask_and_approve("announce", "dinner").await;
    house.server.call(&format!("GET /v1/runs/{run}"), "").await;
    assert_not_run_again(&ada.ask("announce", "dinner").await.1, run);
}

async fn a_task_delivers_the_result_and_can_be_read_again(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::MCP {
        let mut ada = house.caller(door, "ada");
        let run = ada.ask_and_approve("announce", "dinner").await;
        for _ in 0..2 {
            let task = ada.rpc_with_tasks("tasks/get", json!({ "taskId": run })).await;
            assert_eq!(json!([task["status"], task["result"]["isError"]]), json!(["completed", false]));
        }
        assert_not_run_again(&ada.ask("announce", "dinner").await.1, run);
    }
}

async fn a_rejection_that_was_told_is_not_run_again(rig: &Rig) {
    let house = House::open(rig).await;
    let mut ada = house.caller(Door::Guard, "ada");
    let (run, _) = ada.ask("announce", "dinner").await;
    rig.settle(run, "reject").await;
    rig.until_it_is(run, "rejected: rejected").await;
    assert!(said(&ada.ask("announce", "dinner").await.1).starts_with("This was submitted before"));
    let (_, again) = ada.ask("announce", "dinner").await;
    assert_not_run_again(&again, run);
    assert_has(said(&again), "It was rejected");
}

async fn a_real_repeat_is_asked_for_as_the_error_says(rig: &Rig) {
    let house = House::open(rig).await;
    let mut ada = house.caller(Door::Guard, "ada");
    ada.ask("set_alarm", "on").await;
    let repeat = json!({ "tool": "set_alarm", "arguments": { "value": "on" } });
    let run = run_of(&ada.tool("indoubt_repeat", repeat.clone()).await);
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "succeeded: succeeded").await;
    let done = ada.tool("indoubt_repeat", repeat).await;
    assert_eq!((run_of(&done), &done["isError"]), (run, &json!(false)));
    assert_eq!(ada.sent(), ["on", "on"]);
}

async fn a_compensation_that_was_told_is_not_run_again(rig: &Rig) {
    rig.extend_contract(&example("connect/undo", "too_late")).await;
    let asked = json!({ "run": rig.approved(refund(1_500)).await, "intent": "too_late" });
    let mut client = Talk::to(rig.command().args(["mcp", "--agent", "bot"]));
    let run = run_of(&client.call("indoubt_compensate", &asked).await);
    rig.until_it_is(run, "succeeded: succeeded").await;
    assert_eq!(client.call("indoubt_compensate", &asked).await["isError"], false);
    assert_not_run_again(&client.call("indoubt_compensate", &asked).await, run);
}

async fn a_cancelled_call_delivers_nothing(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 1_000 }));
    let mut client = Talk::to(rig.command().args(["mcp", "--agent", "bot"]));
    let hello = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });
    client.ask(json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello })).await;
    let call = json!({ "name": "waybill_create", "arguments": { "order": "1001" } });
    for message in [
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 2 } }),
    ] {
        client.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }
    until("the waybill is made", async || rig.effects().len() == 1).await;
    let run = rig.mei.runs(Vec::new(), 1).await.unwrap()[0].id;
    rig.until_it_is(run, "succeeded: succeeded").await;
    client.end().await;

    let mut client = Talk::to(rig.command().args(["mcp", "--agent", "bot"]));
    let result = client.call("waybill_create", &call["arguments"]).await;
    assert_eq!((run_of(&result), &result["isError"]), (run, &json!(false)));
}

async fn a_slow_read_does_not_make_an_old_result_fresh(rig: &Rig) {
    let run = rig.approved(refund(5)).await;
    let mut client = Talk::to(rig.command().args(["mcp", "--agent", "bot"]));
    let params = json!({ "charge": "ch_1", "amount": 5 });
    assert_eq!(client.call("refund_create", &params).await["isError"], false);
    rig.fault(json!({ "on": "GET /charges", "delay_ms": 6_000 }));
    assert_not_run_again(&client.call("refund_create", &params).await, run);
}
