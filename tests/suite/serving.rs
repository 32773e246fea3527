//! Operating `serve`: stopping it, its health check, its log, its traces, and an agent's list of runs.

use std::process::Stdio;

use indoubt::app::{App, Setup};
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::digest::Digest;
use indoubt::domain::value::ids::WorkerId;
use indoubt::domain::value::json::Json;
use indoubt::domain::value::time::Span;
use indoubt::store::SILENT_AFTER;
use indoubt::worker::Worker;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::support::*;

on_both_stores!(an_agent_lists_its_own_runs_in_pages, a_store_that_takes_no_commit_is_unhealthy_until_it_does);
on_sqlite!(
    a_write_that_is_out_is_waited_for_and_the_next_is_not_sent,
    each_change_of_state_is_logged_without_its_payload,
    a_run_that_is_taken_from_a_silent_worker_is_logged,
    a_worker_gives_its_id_and_says_when_it_has_stalled,
    a_trace_goes_on_to_the_system_and_to_a_collector,
    idle_connections_make_room_for_a_request,
    a_large_batch_is_taken_in_once_though_its_client_hangs_up,
    a_receiver_is_left_alone_for_as_long_as_it_asks,
    a_burst_that_is_refused_does_not_block_the_next,
);

async fn a_write_that_is_out_is_waited_for_and_the_next_is_not_sent(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 6_000 }));
    let mut server = rig.serve().await;
    let (_, run) = server.call("POST /v1/runs", saga([waybill("1001"), reserve("tea")])).await;
    let run = run["id"].as_str().unwrap().parse().unwrap();
    until("it is sent", async || !rig.effects().is_empty()).await;
    signal(server.process.id().unwrap(), "TERM").await;
    assert!(server.process.wait().await.unwrap().success());
    assert_has(rig.states(run).await, "running: succeeded");
    assert_eq!(rig.shop.writes(), ["POST /waybills"]);
    let _restarted = rig.serve().await;
    rig.until_it_is(run, "succeeded: succeeded succeeded").await;
}

async fn a_store_that_takes_no_commit_is_unhealthy_until_it_does(rig: &Rig) {
    let server = rig.serve().await;
    assert_eq!(server.call("GET /healthz", "").await.0, 200);
    let (refuse, allow) = match rig.db {
        Db::Sqlite => (
            "CREATE TRIGGER full BEFORE INSERT ON workers BEGIN SELECT RAISE(ABORT, 'no_room'); END",
            "DROP TRIGGER full",
        ),
        Db::Postgres { .. } => (
            "ALTER TABLE workers ADD CONSTRAINT no_room CHECK (false) NOT VALID",
            "ALTER TABLE workers DROP CONSTRAINT no_room",
        ),
    };
    rig.sql(refuse).await.unwrap();
    until("it is unhealthy", async || server.call("GET /healthz", "").await.0 == 503).await;
    let doctor = rig.cli("doctor").await;
    assert_eq!(doctor.code, 1);
    assert_has(&doctor.out, "Nothing can be committed");
    assert_has(&doctor.out, "no_room");
    rig.sql(allow).await.unwrap();
    assert_eq!(server.call("GET /healthz", "").await.0, 200);
}

async fn each_change_of_state_is_logged_without_its_payload(rig: &Rig) {
    rig.fault(json!({ "on": "POST /reservations", "applies": 0, "status": 429, "message": "private reply" }));
    let mut command = rig.command();
    command.stderr(Stdio::piped());
    let mut server = Server::start_with(command, &rig.token, &["--log-format", "json"]).await;
    let plan = json!({ "goal": "private goal", "on_behalf_of": "private user", "steps": [reserve("private item")] });
    let (_, run) = server.call("POST /v1/runs?wait=50s", plan).await;
    let metrics = server.request("GET /metrics").send().await.unwrap().text().await.unwrap();
    assert_has(&metrics, "indoubt_intake_seconds_bucket{le=\"+Inf\"} 1\n");
    assert_has(&metrics, "indoubt_send_seconds_count 2\n");
    signal(server.process.id().unwrap(), "TERM").await;
    let mut log = String::new();
    server.process.stderr.take().unwrap().read_to_string(&mut log).await.unwrap();

    assert!(!log.contains("private"), "{log}");
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let has = |wanted: Value| {
        lines.iter().any(|line| wanted.as_object().unwrap().iter().all(|(name, value)| line[name] == *value))
    };
    let (run, step) = (&run["id"], &run["steps"][0]["id"]);
    assert!(
        has(json!({ "level": "INFO", "message": "run submitted", "tenant": "acme", "run": run, "agent": "bot" })),
        "{log}"
    );
    assert!(has(json!({ "message": "directory read" })), "{log}");
    assert!(has(json!({ "message": "step answered", "step": step, "outcome": "retry_later", "status": 429 })), "{log}");
    assert!(has(json!({ "level": "WARN", "step": step })), "{log}");
    assert!(has(json!({ "message": "run moved", "run": run, "state": "succeeded" })), "{log}");
}

async fn a_run_that_is_taken_from_a_silent_worker_is_logged(rig: &Rig) {
    let leased = rig.propose(saga([waybill("1001")])).await.unwrap().run.id;
    let unleased = rig.propose(saga([waybill("1002")])).await.unwrap().run.id;
    let silent = WorkerId::new(rig.app.now(), Digest::of(&[b"silent"]));
    rig.app.store.claim(silent, rig.app.now(), &[leased]).await.unwrap();

    let mut command = rig.command();
    command.stderr(Stdio::piped());
    let mut server = Server::start(command, &rig.token).await;
    rig.until_it_is(leased, "succeeded: succeeded").await;
    rig.until_it_is(unleased, "succeeded: succeeded").await;
    signal(server.process.id().unwrap(), "TERM").await;
    let mut log = String::new();
    server.process.stderr.take().unwrap().read_to_string(&mut log).await.unwrap();

    assert_has(&log, &format!("run taken over tenant=acme run={leased} from={silent}"));
    assert_eq!(log.matches("run taken over").count(), 1, "{log}");
}

async fn a_worker_gives_its_id_and_says_when_it_has_stalled(rig: &Rig) {
    let mut command = rig.command();
    command.stderr(Stdio::piped());
    let mut server = Server::start(command, &rig.token).await;
    let mut log = BufReader::new(server.process.stderr.take().unwrap()).lines();
    let mut until_logged = async |words: &str| {
        while !log.next_line().await.unwrap().expect("it goes on").contains(words) {}
    };
    let (id, first_beat) = rig.app.store.workers().await.unwrap().remove(0);
    timeout(PATIENCE, until_logged(&format!("worker={id}"))).await.unwrap();

    until("it beats", async || rig.app.store.workers().await.unwrap()[0].1 > first_beat).await;
    signal(server.process.id().unwrap(), "STOP").await;
    tokio::time::sleep((SILENT_AFTER + Span::seconds(1)).duration()).await;
    signal(server.process.id().unwrap(), "CONT").await;
    timeout(PATIENCE, until_logged("this worker has been silent for")).await.unwrap();
}

async fn a_trace_goes_on_to_the_system_and_to_a_collector(rig: &Rig) {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let parent = format!("00-{TRACE}-b7ad6b7169203331-01");
    let system = Listener::answering(|_, _| (200, json!({}))).await;
    let collector = Listener::answering(|_, _| (200, json!({}))).await;
    rig.connect(&system, NOTES).await;
    let send = async |server: &Server, order: &str, parent: &str| {
        let request =
            server.request("POST /v1/runs?wait=50s").bearer_auth(&rig.token).body(saga([note(order)]).to_string());
        Server::send(
            request
                .header("traceparent", parent)
                .header("tracestate", "vendor=1")
                .header("tracestate", format!("other=2,long={}", "x".repeat(600))),
        )
        .await;
        system.heard(&format!("POST /notes/{order}")).remove(0)
    };

    let mut server = rig.serve().await;
    let heard = send(&server, "plain", &parent).await;
    assert_eq!([heard.header("traceparent"), heard.header("tracestate")], [&parent, "vendor=1,other=2"]);
    assert_eq!(send(&server, "malformed", "00-zz-1-01").await.header("traceparent"), "");
    let mut client = SessionClient::start(rig.command().args(["mcp", "--agent", "bot"]), json!({})).await;
    let call = json!({ "name": "note", "arguments": { "order": "tool" }, "_meta": { "traceparent": parent } });
    client.ask("tools/call", call).await;
    assert_eq!(system.heard("POST /notes/tool")[0].header("traceparent"), parent);
    client.talk.end().await;
    signal(server.process.id().unwrap(), "TERM").await;
    server.process.wait().await.unwrap();

    let mut command = rig.command();
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    let mut server = Server::start(command, &rig.token).await;
    let heard = send(&server, "private", &parent).await;
    signal(server.process.id().unwrap(), "TERM").await;
    server.process.wait().await.unwrap();

    let mut spans = Vec::new();
    for export in collector.heard("POST /v1/traces") {
        assert!(!export.body.contains("private"));
        let export: Value = serde_json::from_str(&export.body).unwrap();
        spans.extend(export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    let span = |name: &str| spans.iter().find(|span| span["name"] == name).expect(name);
    let (intake, sent) = (span("submit run"), span("send note"));
    assert_eq!([&intake["parentSpanId"], &sent["parentSpanId"]], [&json!("b7ad6b7169203331"), &intake["spanId"]]);
    assert_eq!(heard.header("traceparent"), format!("00-{TRACE}-{}-01", sent["spanId"].as_str().unwrap()));
}

async fn idle_connections_make_room_for_a_request(rig: &Rig) {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", "ulimit -n 128 && exec \"$0\" \"$@\"", PROGRAM]).envs(rig.variables()).kill_on_drop(true);
    let server = Server::start(command, &rig.token).await;
    let mut idle = Vec::new();
    for _ in 0..150 {
        let mut client = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        client.write_all(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").await.unwrap();
        idle.push(client);
    }
    assert_eq!(server.call("POST /v1/runs?wait=50s", saga([waybill("1001")])).await.1["state"], "succeeded");
}

async fn a_large_batch_is_taken_in_once_though_its_client_hangs_up(rig: &Rig) {
    let system = Listener::answering(|_, _| (200, json!({}))).await;
    rig.connect(&system, &format!("{NOTES}mode = 'confirm'\nread = {{ path = '/orders/${{params.order}}' }}")).await;
    let server = rig.serve().await;
    let post = || {
        server
            .request("POST /v1/runs")
            .bearer_auth(&rig.token)
            .header("Idempotency-Key", "k")
            .body(batch((0..400).map(note)).to_string())
    };
    tokio::select! {
        _ = post().send() => {}
        () = until("it reads", async || !system.heard("GET").is_empty()) => {}
    }
    let (_, run) = Server::send(post()).await;
    assert_eq!((&run["duplicate"], system.heard("GET").len()), (&json!(true), 400));

    let route = format!("GET /v1/runs/{}", run["id"].as_str().unwrap());
    let (_, mut whole) = server.call(&route, "").await;
    whole["steps"] = json!([]);
    assert_eq!(server.call(&format!("{route}?steps=false"), "").await.1, whole);
    server.call(&format!("POST /v1/runs/{}/cancel", run["id"].as_str().unwrap()), "").await;
    assert_eq!(server.call(&format!("{route}?steps=false"), "").await.1["counts"], json!({ "cancelled": 400 }));
}

async fn an_agent_lists_its_own_runs_in_pages(rig: &Rig) {
    let mut ids = Vec::new();
    for plan in [saga([waybill("1")]), refund(100), saga([waybill("2")]), refund_on("ch_2", 100), saga([waybill("3")])]
    {
        ids.insert(0, json!(rig.submit(plan).await));
    }
    let other = json!(rig.add_agent("rival", "acme", "*", Tier::External).await);
    let server = rig.serve().await;
    let page = async |query: &str| {
        let (_, page) = server.call(&format!("GET /v1/runs{query}"), "").await;
        (Vec::from_iter(page["runs"].as_array().unwrap().iter().map(|run| run["id"].clone())), page["next"].clone())
    };
    assert_eq!(page("").await, (ids.clone(), Value::Null));
    assert_eq!(page("?limit=3").await, (ids[..3].into(), ids[2].clone()));
    assert_eq!(page(&format!("?limit=3&after={}", ids[2].as_str().unwrap())).await, (ids[3..].into(), Value::Null));
    assert_eq!(page("?state=awaiting_confirmation,failed").await.0, [ids[1].clone(), ids[3].clone()]);
    assert_eq!(server.call_with(&other, "GET /v1/runs", "").await.1["runs"], json!([]));
    assert_has(&server.call("GET /v1/runs?state=done", "").await.1["detail"], "`done` is not a state of a run");
    assert_eq!(server.call("GET /v1/runs?limit=0", "").await.0, 400);
}

async fn a_receiver_is_left_alone_for_as_long_as_it_asks(rig: &Rig) {
    let receiver = Listener::responding(|_, earlier| match earlier.len() {
        0 => response(429, &[("retry-after", "600")], ""),
        1 => response(410, &[], ""),
        _ => response(200, &[], ""),
    })
    .await;
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    rig.extend_contract(&format!("[webhooks.bot]\nurl = '{}'\nsecret = '${{env.HOOK}}'", receiver.url)).await;
    let setup =
        Setup { env: rig.app.setup.env.with(&Json::object([("HOOK", secret.into())])), ..rig.app.setup.clone() };
    let worker = Worker::new(&App::open(setup).await.unwrap()).unwrap();
    let calls_after = async |minutes| {
        rig.clock.advance(Span::minutes(minutes));
        worker.notify().await.unwrap();
        receiver.heard("POST").len()
    };
    rig.submit(saga([waybill("1")])).await;
    assert_eq!([calls_after(0).await, calls_after(9).await, calls_after(2).await], [1, 1, 2]);
    let second = rig.submit(saga([waybill("2")])).await;
    assert_eq!([calls_after(59).await, calls_after(2).await, calls_after(120).await], [2, 3, 3]);
    assert_has(&receiver.heard("POST")[2].body, &second.to_string());
}

async fn a_burst_that_is_refused_does_not_block_the_next(rig: &Rig) {
    let sink = Listener::answering(|_, earlier| (if earlier.is_empty() { 400 } else { 200 }, json!({}))).await;
    rig.extend_contract(&format!("[alerts.team]\nurl = '{}'\nformat = 'slack'", sink.url)).await;
    rig.cli("alerts test").await.fails(1, "team has refused the test");
    let status = &rig.cli("alerts test --json").await.json()[0];
    assert_eq!([&status["waiting"], &status["delivered"], &status["refused"]], [0, 1, 1]);
}

#[tokio::test]
async fn systemd_accepts_the_manuals_unit() {
    let Some(program) = outside("INDOUBT_TEST_SYSTEMD_ANALYZE", "the manual's systemd unit is not checked") else {
        return;
    };
    let unit = blocks("operate/serving").into_iter().find(|block| block.contains("[Service]")).unwrap();
    let folder = tempfile::TempDir::new().unwrap();
    let file = folder.path().join("indoubt.service");
    std::fs::write(&file, unit.replace("/usr/local/bin/indoubt", PROGRAM)).unwrap();
    let output = run(tokio::process::Command::new(program).arg("verify").arg(file)).await;
    assert!(output.code == 0 && !output.err.contains("indoubt.service"), "{output:?}");
}
