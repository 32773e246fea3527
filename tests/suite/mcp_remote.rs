//! The guard in front of a server at a URL that forbids, throttles and forgets, and the guard's own route.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::support::*;

on_sqlite!(
    a_refusal_at_the_door_concerns_only_its_call,
    an_expired_session_is_no_doubt_but_an_error_of_the_tool_is,
    a_tool_is_judged_again_in_a_new_session,
    parameters_are_mirrored_in_headers_for_a_stateless_server,
    a_hosted_agent_needs_only_a_token,
    a_hosted_agent_waits_for_a_server_that_is_slow_to_start,
);

#[derive(Default)]
struct State {
    /// The one session that it knows. Zero for none.
    session: usize,
    sessions: usize,
    /// How it says that it does not know a session.
    unknown_status: u16,
    query_writes: bool,
    is_stateless: bool,
    /// The tools that were called in a known session, each with its `Mcp-Param-Region`.
    calls: Vec<String>,
    ended: usize,
}

fn answer(state: &mut State, method: Method, headers: &HeaderMap, body: &str) -> Response {
    let message: Value = serde_json::from_str(body).unwrap_or_default();
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let result = |result: Value| axum::Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }));
    let error = |status: u16, why: &str| {
        let error = json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": -32000, "message": why } });
        (StatusCode::from_u16(status).unwrap(), axum::Json(error)).into_response()
    };
    state.ended += usize::from(method == Method::DELETE);
    match message["method"].as_str().unwrap_or_default() {
        _ if method != Method::POST => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        "initialize" if state.is_stateless => error(400, "no such method"),
        "initialize" => {
            state.sessions += 1;
            state.session = state.sessions;
            let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "far" } });
            ([("mcp-session-id", state.session.to_string())], result(greeting)).into_response()
        }
        "server/discover" => result(json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} })).into_response(),
        _ if !state.is_stateless && header("mcp-session-id") != state.session.to_string() => {
            error(state.unknown_status, "No valid session ID provided")
        }
        "tools/list" => {
            let schema =
                json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
            let tool = |name| {
                let reads = name == "query" && !state.query_writes;
                json!({ "name": name, "inputSchema": schema, "annotations": { "readOnlyHint": reads } })
            };
            result(json!({ "tools": (["query", "send", "admin", "busy", "crash"].map(tool)) })).into_response()
        }
        "tools/call" => {
            let tool = message["params"]["name"].as_str().unwrap();
            state.calls.push(format!("{tool} {}", header("mcp-param-region")).trim().into());
            match tool {
                "admin" => error(403, "insufficient_scope"),
                "busy" => ([("retry-after", "600")], error(429, "slow down")).into_response(),
                "crash" => {
                    state.session = 0;
                    error(400, "the disk is full")
                }
                _ => result(json!({ "content": [] })).into_response(),
            }
        }
        _ => StatusCode::ACCEPTED.into_response(),
    }
}

async fn guarded(rig: &Rig, state: State) -> (SessionClient, Arc<Mutex<State>>) {
    rig.skip_the_checker();
    let state = Arc::new(Mutex::new(state));
    let shared = state.clone();
    let handler = async move |method, headers: HeaderMap, body: String| {
        answer(&mut shared.lock().unwrap(), method, &headers, &body)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await });
    (SessionClient::start(rig.command().args(["mcp", "--url", &url]), json!({})).await, state)
}

async fn approved(rig: &Rig, client: &mut SessionClient, tool: &str, arguments: Value) -> RunId {
    let run = run_of(&client.call(tool, arguments).await);
    rig.settle(run, "approve").await;
    run
}

async fn a_refusal_at_the_door_concerns_only_its_call(rig: &Rig) {
    let (mut client, state) = guarded(rig, State::default()).await;
    rig.until_it_is(approved(rig, &mut client, "admin", json!({})).await, "failed: failed").await;
    rig.until_it_is(approved(rig, &mut client, "send", json!({})).await, "succeeded: succeeded").await;
    let throttled = approved(rig, &mut client, "busy", json!({})).await;
    until("it is put off", async || rig.run(throttled).await.step_at(0).unwrap().retry_at.is_some()).await;
    let run = rig.run(throttled).await;
    assert!(run.step_at(0).unwrap().retry_at.unwrap() > run.updated_at + Span::minutes(9));

    client.talk.end().await;
    let state = state.lock().unwrap();
    assert_eq!((state.calls.join(" ").as_str(), state.ended), ("admin send busy", 1));
}

async fn an_expired_session_is_no_doubt_but_an_error_of_the_tool_is(rig: &Rig) {
    let (mut client, state) = guarded(rig, State::default()).await;
    for status in [404, 400] {
        state.lock().unwrap().unknown_status = status;
        assert_eq!(client.call("query", "{}").await, json!({ "content": [] }));
        let run = run_of(&client.call("send", json!({ "region": status.to_string() })).await);
        state.lock().unwrap().session = 0;
        rig.settle(run, "approve").await;
        until("it is asked again", async || rig.run(run).await.cases().any(|case| case.open && case.voided)).await;
        rig.settle(run, "approve").await;
        rig.until_it_is(run, "succeeded: succeeded").await;
    }
    rig.until_it_is(approved(rig, &mut client, "crash", json!({})).await, "needs_human: in_doubt").await;
    assert_eq!(state.lock().unwrap().calls, ["query", "send", "query", "send", "crash"]);
}

async fn a_tool_is_judged_again_in_a_new_session(rig: &Rig) {
    let (mut client, state) = guarded(rig, State { unknown_status: 404, ..State::default() }).await;
    client.call("query", "{}").await;
    *state.lock().unwrap() = State { unknown_status: 404, query_writes: true, ..State::default() };
    assert_has(said(&client.call("query", "{}").await), "its tools have changed");
    assert_has(said(&client.call("query", "{}").await), "NOT happened yet");
    assert!(state.lock().unwrap().calls.is_empty());
}

async fn parameters_are_mirrored_in_headers_for_a_stateless_server(rig: &Rig) {
    let (mut client, state) = guarded(rig, State { is_stateless: true, ..State::default() }).await;
    client.call("query", json!({ "region": "é" })).await;
    let run = run_of(&client.call("send", json!({ "region": "west" })).await);
    client.talk.end().await;
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "succeeded: succeeded").await;
    assert_eq!(state.lock().unwrap().calls, ["query =?base64?w6k=?=", "send west"]);
}

/// The client keeps its library's time-out of 5 seconds for each read.
async fn a_hosted_agent_waits_for_a_server_that_is_slow_to_start(rig: &Rig) {
    let Some(python) = python() else { return };
    rig.skip_the_checker();
    let script = std::path::absolute("tests/mcp_server.py").unwrap();
    let command = json!(["sh", "-c", "sleep 6; exec \"$@\"", "sh", python, script]);
    let env = format!("{{ LEDGER = {} }}", json!(rig.home().join("ledger")));
    rig.extend_contract(&format!("[systems.post]\ncommand = {command}\nenv = {env}\ntimeout = '50s'")).await;
    let token = rig.add_agent("hosted", "acme", "post.*", indoubt::domain::types::step::Tier::External).await;
    let server = rig.serve().await;
    let settings = json!({ "mode": "legacy", "url": format!("{}/mcp/post", server.url), "token": token });
    let (mut client, _) = Talk::official(&python, settings).await;
    let run = run_of(&client.tool("post", &json!({ "text": "late" })).await);
    assert_has(rig.states(run).await, "awaiting_confirmation");
    client.end().await;
}

async fn a_hosted_agent_needs_only_a_token(rig: &Rig) {
    let Some(python) = python() else { return };
    rig.skip_the_checker();
    let ledger = rig.home().join("ledger");
    let command = json!([python, std::path::absolute("tests/mcp_server.py").unwrap()]);
    rig.extend_contract(&format!("[systems.post]\ncommand = {command}\nenv = {{ LEDGER = {} }}", json!(ledger))).await;
    let token = rig.add_agent("hosted", "acme", "post.*", indoubt::domain::types::step::Tier::External).await;
    let server = rig.serve().await;
    let url = format!("{}/mcp/post", server.url);
    for mode in ["legacy", "auto"] {
        let (mut client, _) = Talk::official(&python, json!({ "mode": mode, "url": url, "token": token })).await;
        let run = run_of(&client.tool("post", &json!({ "text": mode })).await);
        rig.settle(run, "approve").await;
        rig.until_it_is(run, "succeeded: succeeded").await;
        assert_has(client.tool("letters", &json!({})).await, mode);
        client.end().await;
    }
    assert_eq!(std::fs::read_to_string(ledger).unwrap(), "legacy\nauto\n");

    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let hello = json!({ "id": 1, "method": "initialize", "params": { "protocolVersion": "2025-11-25" } }).to_string();
    let post = |url: &str, token: &str| http.post(url).bearer_auth(token).body(hello.clone());
    let session = post(&url, &token).send().await.unwrap().headers()["mcp-session-id"].clone();
    for (request, status) in [
        (post(&url, "wrong"), 401),
        (post(&url, &token).header("origin", "https://example.com"), 403),
        (post(&format!("{}/mcp/pay", server.url), &token), 404),
        (http.delete(&url).bearer_auth(&server.token).header("mcp-session-id", &session), 404),
        (http.delete(&url).bearer_auth(&token).header("mcp-session-id", &session), 200),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}
