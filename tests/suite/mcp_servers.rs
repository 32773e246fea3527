//! The guard against outside judges: the official conformance suite, and real servers with and without it.

use std::path::Path;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::*;

on_sqlite!(
    the_conformance_suite_passes_through_the_guard,
    the_filesystem_server_ends_in_the_same_state,
    the_roots_of_the_official_client_hold_after_it_has_gone,
    the_sqlite_server_ends_in_the_same_state,
    the_everything_server_says_the_same,
);

/// The suite cannot send a token, so this adds one to each request.
async fn with_token(url: String, token: String) -> String {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let forward = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let call = client.request(parts.method, &url).headers(parts.headers).bearer_auth(&token).body(body);
        let reply = call.send().await.unwrap();
        let mut response = Response::builder().status(reply.status());
        *response.headers_mut().unwrap() = reply.headers().clone();
        let chunks = futures_util::stream::try_unfold(reply, async |mut reply| {
            reply.chunk().await.map(|chunk| chunk.map(|chunk| (chunk, reply)))
        });
        response.body(Body::from_stream(chunks)).unwrap()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(forward)).await });
    format!("http://{address}/mcp")
}

async fn the_conformance_suite_passes_through_the_guard(rig: &Rig) {
    let Some((python, node)) = python().zip(node_folder()) else { return };
    let script = std::path::absolute("tests/mcp_conformance_server.py").unwrap();
    let source = std::fs::read_to_string(&script).unwrap();
    let tools = Vec::from_iter(source.split('"').filter(|word| word.starts_with("test_")));
    let command = json!([python, "-B", script]);
    rig.extend_contract(&format!("[systems.all]\ncommand = {command}\nread_only = {}", json!(tools))).await;
    let token = rig.add_agent("suite", "acme", "all.*", indoubt::domain::types::step::Tier::External).await;
    let server = rig.serve().await;
    let url = with_token(format!("{}/mcp/all", server.url), token).await;

    let mut suite = Command::new(Path::new(&node).join("runtime/bin/node"));
    suite.arg(Path::new(&node).join("node_modules/.bin/conformance")).args(["server", "--url", &url]);
    let output = suite.current_dir(rig.home()).output().await.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let passed = report.lines().filter(|line| line.starts_with('✓') && line.ends_with(" 0 failed")).count();
    assert!(output.status.success() && passed == 30, "{report}{}", String::from_utf8_lossy(&output.stderr));
}

/// Makes `calls` of `server`, and gives what each says in the end. Behind the guard, each held call is approved.
async fn work(rig: &Rig, is_guarded: bool, server: &[String], root: &Path, calls: &[(&str, Value)]) -> Vec<String> {
    rig.skip_the_checker();
    let mut command = if is_guarded { rig.command() } else { Command::new(&server[0]) };
    if is_guarded {
        command.args(["mcp", "--", &server[0]]);
    }
    command.args(&server[1..]).stderr(std::process::Stdio::null());
    let mut client = SessionClient::start(&mut command, json!({ "roots": {}, "sampling": {} })).await;
    client.roots = json!([{ "uri": format!("file://{}", root.display()) }]);
    client.ask("tools/list", "{}").await;
    let mut results = Vec::new();
    for (tool, arguments) in calls {
        let mut result = client.call(tool, arguments).await;
        if let Some(run) = result["_meta"]["indoubt/run"].as_str().filter(|_| result["isError"] == true) {
            let run = run.parse().unwrap();
            if result["_meta"]["indoubt/state"] == "awaiting_confirmation" {
                rig.settle(run, "approve").await;
            }
            let ended = rig.until_it_is(run, "succeeded: succeeded");
            let mut ended = std::pin::pin!(ended);
            while futures_util::FutureExt::now_or_never(&mut ended).is_none() {
                client.ask("ping", "{}").await;
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            result = client.call(tool, arguments).await;
            result["content"].as_array_mut().unwrap().pop();
        }
        results.push(said(&result).replace(&root.display().to_string(), "ROOT"));
    }
    if is_guarded {
        client.talk.end().await;
    }
    results
}

fn node_server(node: &str, name: &str) -> Vec<String> {
    vec![format!("{node}/runtime/bin/node"), format!("{node}/node_modules/.bin/{name}")]
}

async fn the_filesystem_server_ends_in_the_same_state(rig: &Rig) {
    let Some(node) = node_folder() else { return };
    let mut ends = Vec::new();
    for is_guarded in [false, true] {
        let root = rig.home().join(format!("files-{is_guarded}"));
        std::fs::create_dir(&root).unwrap();
        let path = |name| root.join(name);
        let calls = [
            ("create_directory", json!({ "path": path("notes") })),
            ("write_file", json!({ "path": path("notes/a.txt"), "content": "one\ntwo\n" })),
            ("edit_file", json!({ "path": path("notes/a.txt"), "edits": [{ "oldText": "two", "newText": "2" }] })),
            ("move_file", json!({ "source": path("notes/a.txt"), "destination": path("b.txt") })),
            ("read_text_file", json!({ "path": path("b.txt") })),
        ];
        let server = [node_server(&node, "mcp-server-filesystem"), vec![root.display().to_string()]].concat();
        let read = work(rig, is_guarded, &server, &root, &calls).await.pop().unwrap();
        let state = (std::fs::read_to_string(path("b.txt")).unwrap(), path("notes").read_dir().unwrap().count());
        ends.push((read, state));
    }
    assert_eq!(ends[0], ends[1]);
    assert_eq!(ends[1].1, ("one\n2\n".into(), 0));
}

async fn the_roots_of_the_official_client_hold_after_it_has_gone(rig: &Rig) {
    let Some((python, node)) = python().zip(node_folder()) else { return };
    rig.skip_the_checker();
    let wide = rig.home().join("wide");
    std::fs::create_dir_all(wide.join("in")).unwrap();
    let args = [
        vec!["mcp".into(), "--".into()],
        node_server(&node, "mcp-server-filesystem"),
        vec![wide.display().to_string()],
    ];
    let root = format!("file://{}/in", wide.display());
    let env = Value::from_iter(rig.variables());
    let settings = json!({ "command": PROGRAM, "args": args.concat(), "env": env, "root": root });
    let (mut client, revision) = Talk::official(&python, settings).await;
    assert_eq!(revision, "2025-11-25");
    let mut runs = Vec::new();
    for path in ["in/new", "new"] {
        runs.push(run_of(&client.tool("create_directory", &json!({ "path": wide.join(path) })).await));
    }
    client.end().await;
    for run in runs {
        rig.settle(run, "approve").await;
    }
    assert_eq!([wide.join("in/new").exists(), wide.join("new").exists()], [true, false]);
}

async fn the_sqlite_server_ends_in_the_same_state(rig: &Rig) {
    let Some(server) = outside("INDOUBT_TEST_SQLITE_SERVER", "the test of mcp-server-sqlite passes without running")
    else {
        return;
    };
    let query = |sql: &str| json!({ "query": sql });
    let calls = [
        ("create_table", query("CREATE TABLE orders (id INTEGER, total REAL, note TEXT)")),
        ("write_query", query("INSERT INTO orders VALUES (9007199254740993, 12.5, NULL), (2, 1.0, 'é')")),
        ("write_query", query("UPDATE orders SET total = total * 2")),
        ("read_query", query("SELECT * FROM orders")),
    ];
    let mut ends = Vec::new();
    for is_guarded in [false, true] {
        let file = rig.home().join(format!("orders-{is_guarded}.db"));
        let server = [server.clone(), "--db-path".into(), file.display().to_string()];
        let results = work(rig, is_guarded, &server, rig.home(), &calls).await;
        let rows = "SELECT group_concat(id || ' ' || total || ' ' || ifnull(note, '-')) FROM orders";
        let rows: String = rusqlite::Connection::open(file).unwrap().query_row(rows, [], |row| row.get(0)).unwrap();
        ends.push((results, rows));
    }
    assert_eq!(ends[0], ends[1]);
    assert_eq!(ends[1].1, "9007199254740993 25.0 -,2 2.0 é");
}

/// Its state is what it keeps in a session, such as its client's roots.
async fn the_everything_server_says_the_same(rig: &Rig) {
    let Some(node) = node_folder() else { return };
    let calls = [
        ("echo", json!({ "message": "hello" })),
        ("get-sum", json!({ "a": 0.1, "b": 0.2 })),
        ("trigger-long-running-operation", json!({ "duration": 1, "steps": 2 })),
        ("trigger-sampling-request", json!({ "prompt": "Say something." })),
        ("toggle-subscriber-updates", json!({})),
        ("get-roots-list", json!({})),
    ];
    let server = node_server(&node, "mcp-server-everything");
    let direct = work(rig, false, &server, rig.home(), &calls).await;
    assert_eq!(work(rig, true, &server, rig.home(), &calls).await, direct);
    assert_has(&direct[3], "Sampled.");
    assert_has(&direct[5], "file://ROOT");
}
