//! A held call means what it meant when it was made: its session, its turn, its bytes and its tool.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    an_approval_from_before_the_end_of_a_used_session_is_void,
    calls_go_in_order_and_hear_of_an_earlier_failure
);
on_sqlite!(
    what_is_not_held_passes_as_it_was_written,
    a_tool_that_stops_being_read_only_is_held,
    a_stateless_client_never_has_its_roots_dropped,
    a_held_call_goes_in_its_session_as_it_was_given,
    an_approval_outlives_a_session_in_which_nothing_passed,
    the_roots_and_the_client_are_there_for_a_held_call,
    a_killed_guard_does_not_move_a_call_to_a_new_session_unasked,
    a_late_reply_settles_the_doubt_and_progress_extends_the_time,
    an_admin_teaches_a_tool_until_it_changes,
    a_tool_is_taught_with_one_key,
    a_server_that_outlives_its_input_is_ended_with_its_children,
);

struct Database<'a> {
    rig: &'a Rig,
    folder: PathBuf,
    python: String,
    script: PathBuf,
}

impl Database<'_> {
    fn at(rig: &Rig) -> Option<Database<'_>> {
        rig.skip_the_checker();
        let script = std::path::absolute("tests/mcp_database_server.py").unwrap();
        Some(Database { rig, folder: rig.home().into(), python: python()?, script })
    }

    async fn client_with(&self, options: &[&str], capabilities: Value) -> SessionClient {
        let mut command = self.rig.command();
        command.arg("mcp").args(options).args(["--", &self.python, "-B"]).args([&self.script, &self.folder]);
        SessionClient::start(&mut command, capabilities).await
    }

    async fn client(&self) -> SessionClient {
        self.client_with(&[], json!({})).await
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn effects(&self) -> Vec<String> {
        self.file("effects").lines().map(Into::into).collect()
    }

    async fn page(&self, run: RunId) -> String {
        let notes = self.rig.case(run).await.situation;
        Vec::from_iter(notes.into_iter().map(|note| note.text)).join("\n")
    }

    async fn until_page_has(&self, run: RunId, words: &str) {
        self.rig.until_it_is(run, "awaiting_confirmation: awaiting_confirmation").await;
        until(words, async || self.page(run).await.contains(words)).await;
    }

    async fn approve_and_wait(&self, run: RunId, end: &str) {
        self.rig.settle(run, "approve").await;
        self.rig.until_it_is(run, end).await;
    }
}

const DONE: &str = "succeeded: succeeded";

async fn execute(client: &mut SessionClient, sql: &str) -> RunId {
    run_of(&client.call("execute", json!({ "sql": sql })).await)
}

async fn what_is_not_held_passes_as_it_was_written(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client_with(&[], json!({ "sampling": {} })).await;
    let params = r#"{"name":"inspect","arguments":{"limit":1.10},"_meta":{"trace":9007199254740993}}"#;
    assert_has(client.ask_for_line("tools/call", params).await, r#""wei":123456789012345678901.10"#);
    assert_has(db.file("heard"), params);
    assert_has(db.file("heard"), r#""capabilities":{"sampling":{}}"#);
    assert_eq!(client.ask("prompts/list", "{}").await["error"]["code"], -32601);

    let hanging = client.send("tools/call", json!({ "name": "inspect", "arguments": { "sql": "hang" } })).await;
    assert_eq!(client.ask("ping", "{}").await, json!({}));
    client.talk.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": hanging } })).await;
    let cancelled = format!(r#""notifications/cancelled","params":{{"requestId":{hanging}}}"#);
    until("the server hears of it", async || db.file("heard").contains(&cancelled)).await;

    // None of these may reach `execute` unseen.
    client.talk.tell(r#"{"method":"tools/call","params":{"name":"execute","arguments":{"sql":"no id"}}}"#).await;
    assert_has(client.ask("tools/call", r#"{"name":"inspect","NAME":"execute"}"#).await, "names its tool twice");
    client.ask("tools/call", r#"{"name":"execute","name":"inspect"}"#).await;
    assert!(!db.file("heard").contains("execute"), "{}", db.file("heard"));
}

async fn a_stateless_client_never_has_its_roots_dropped(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = Talk::to(rig.command().args(["mcp", "--", &db.python, "-B"]).args([&db.script, &db.folder]));
    let roots = || json!({ "roots": {} });
    assert_eq!(client.rpc("server/discover", "", roots()).await["error"]["code"], -32601);
    for tool in ["query", "execute"] {
        let call = format!(r#""name":"{tool}","arguments":{{"sql":"wide"}}"#);
        assert_has(said(&client.rpc("tools/call", &call, roots()).await), "could not ask this client for its roots");
    }
    assert_eq!(client.rpc("server/discover", "", json!({})).await["supportedVersions"][0], "2026-07-28");
    assert!(db.effects().is_empty());
}

async fn a_tool_that_stops_being_read_only_is_held(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    assert_eq!(said(&client.call("query", json!({ "sql": "select" })).await), "ok");
    client.call("unlock", "{}").await;
    assert_eq!(client.heard[0]["method"], "notifications/tools/list_changed");
    let held = run_of(&client.call("query", json!({ "sql": "delete" })).await);
    assert_has(said(&client.call("indoubt_withdraw", json!({ "run": held })).await), "cancelled");
    assert_eq!(
        (rig.states(held).await.as_str(), db.effects()),
        ("cancelled: cancelled", vec!["production: select".into()])
    );
}

async fn a_held_call_goes_in_its_session_as_it_was_given(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    // Its worker must leave the call to the guard.
    let _server = rig.serve().await;
    let mut client = db.client().await;
    let arguments = r#"{"extra":{"a":null},"limit":1.0,"sql":null}"#;
    let run = run_of(&client.call("execute", arguments).await);
    client.call("use", json!({ "sql": "staging" })).await;
    db.until_page_has(run, r#"use {"sql":"staging"}"#).await;
    db.approve_and_wait(run, DONE).await;
    assert_eq!(db.effects(), ["staging:"]);
    assert_has(db.file("heard"), &format!(r#""arguments":{arguments}"#));
    rig.cli("audit verify").await.ok();
}

async fn an_approval_from_before_the_end_of_a_used_session_is_void(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    client.call("use", json!({ "sql": "staging" })).await;
    let run = execute(&mut client, "delete").await;
    rig.cli("pause system db --reason later").await.ok();
    rig.settle(run, "approve").await;
    client.talk.end().await;
    rig.cli("resume system db").await.ok();

    db.until_page_has(run, "An earlier approval is void").await;
    assert_has(db.page(run).await, "has ended, so it will run in a new one");
    assert!(db.effects().is_empty());
    db.approve_and_wait(run, DONE).await;
    assert_eq!(db.effects(), ["production: delete"]);
    rig.cli("audit verify").await.ok();
}

async fn an_approval_outlives_a_session_in_which_nothing_passed(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    let run = execute(&mut client, "delete").await;
    rig.cli("pause system db --reason later").await.ok();
    rig.settle(run, "approve").await;
    client.talk.end().await;
    rig.cli("resume system db").await.ok();
    rig.until_it_is(run, DONE).await;
}

async fn a_killed_guard_does_not_move_a_call_to_a_new_session_unasked(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    let run = execute(&mut client, "delete").await;
    client.call("use", json!({ "sql": "staging" })).await;
    client.talk.process.kill().await.unwrap();
    let _server = rig.serve().await;
    rig.settle(run, "approve").await;
    db.until_page_has(run, "An earlier approval is void").await;
    assert!(db.effects().is_empty());
}

async fn calls_go_in_order_and_hear_of_an_earlier_failure(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    let mut runs = Vec::new();
    for sql in ["slow", "second", "unwanted", "fourth", "fifth"] {
        runs.push(execute(&mut client, sql).await);
    }
    assert_has(db.page(runs[1]).await, &format!("(run {})", runs[0]));
    for at in [3, 1, 0] {
        rig.settle(runs[at], "approve").await;
    }
    rig.until_it_is(runs[1], DONE).await;
    assert_eq!(db.effects(), ["production: slow", "production: second"]);

    let seen_before = rig.case(runs[4]).await.version;
    rig.settle(runs[2], "reject").await;
    db.until_page_has(runs[3], "An earlier approval is void").await;
    for run in &runs[3..] {
        assert_has(db.page(*run).await, &format!("(run {}) was rejected", runs[2]));
    }
    until("the last case has changed", async || rig.case(runs[4]).await.version > seen_before).await;
    rig.settle(runs[4], "approve").await;
    rig.settle(runs[3], "approve").await;
    rig.until_it_is(runs[4], DONE).await;
    assert_eq!(db.effects()[2..], ["production: fourth", "production: fifth"]);
    rig.cli("audit verify").await.ok();
}

async fn the_roots_and_the_client_are_there_for_a_held_call(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client_with(&[], json!({ "roots": { "listChanged": true }, "elicitation": {} })).await;
    client.roots = json!([{ "uri": "file:///wide" }]);
    let asking = execute(&mut client, "ask").await;
    tokio::join!(rig.settle(asking, "approve"), client.hear());
    rig.until_it_is(asking, DONE).await;

    let later = execute(&mut client, "roots").await;
    client.roots = json!([{ "uri": "file:///narrow" }]);
    client.talk.tell(json!({ "method": "notifications/roots/list_changed" })).await;
    client.hear().await;
    client.ask("ping", "{}").await;
    client.talk.end().await;
    db.approve_and_wait(later, DONE).await;
    assert_eq!(
        db.effects(),
        [r#"production: {"action": "decline"}"#, r#"production: {"roots": [{"uri": "file:///narrow"}]}"#]
    );
}

async fn a_late_reply_settles_the_doubt_and_progress_extends_the_time(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client_with(&["--timeout", "1500ms"], json!({})).await;
    for (sql, event) in [("slow", "in doubt"), ("long", "the system is still at work")] {
        let run = execute(&mut client, sql).await;
        db.approve_and_wait(run, DONE).await;
        let replay = rig.mei.replay(run).await.unwrap();
        assert!(replay.lines.iter().any(|line| line.text.contains(event)), "{:#?}", replay.lines);
    }
    assert_eq!(db.effects(), ["production: slow", "production: long"]);
    rig.cli("audit verify").await.ok();
}

async fn an_admin_teaches_a_tool_until_it_changes(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    let doubted = execute(&mut client, "fail a").await;
    db.approve_and_wait(doubted, "needs_human: in_doubt").await;
    let page = rig.case(doubted).await;
    assert_eq!(page.tool.unwrap().error.unwrap(), "no such table:");
    let teach = |lesson: &str| format!("contract teach {} {lesson} --reason known", page.id);
    rig.add_operator("otto", indoubt::domain::types::principal::Role::Approver, &[]).await;
    rig.cli(&format!("--as otto {}", teach("--only-reads"))).await.fails(1, "admin");
    rig.cli(&teach("--harmless-error no")).await.fails(1, "6 to 200 characters");

    rig.cli(&teach("--harmless-error table:")).await.ok();
    let refused = execute(&mut client, "fail b").await;
    assert_has(db.page(refused).await, "is in doubt");
    db.approve_and_wait(refused, "failed: failed").await;
    rig.cli(&teach("--harmless-error Locked:")).await.ok();
    db.approve_and_wait(execute(&mut client, "locked").await, "failed: failed").await;
    rig.cli(&teach("--reversible")).await.ok();
    rig.until_it_is(execute(&mut client, "recorded").await, DONE).await;
    rig.cli(&teach("--only-reads")).await.ok();
    assert_eq!(
        client.call("execute", json!({ "sql": "passed" })).await,
        json!({ "content": [{ "type": "text", "text": "ok" }] })
    );

    std::fs::write(db.folder.join("about"), "Runs SQL, and drops what it finds.").unwrap();
    client.call("unlock", "{}").await;
    let held = db.page(execute(&mut client, "changed").await).await;
    assert_has(&held, "and that it only reads. That no longer holds");
    assert_has(&held, r#"description was "Runs SQL.", and is now "Runs SQL, and drops what it finds.""#);
    rig.cli(&teach("--only-reads")).await.fails(1, "has changed since this call");
    assert_eq!(db.effects(), ["production: recorded", "production: passed"]);
    rig.cli("audit verify").await.ok();
}

async fn a_tool_is_taught_with_one_key(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    let mut client = db.client().await;
    let run = execute(&mut client, "first").await;
    let mut pty = Pty::start(&[], rig.variables(), (120, 36));
    pty.sees("Why it needs you").await;
    pty.send("I");
    pty.sees("Stop asking: it only reads, because").await;
    pty.send("\r");
    pty.sees("For new calls, execute only reads").await;
    pty.quit().await;
    assert_eq!(said(&client.call("execute", json!({ "sql": "second" })).await), "ok");

    rig.cli(&format!("contract teach {} --forget --reason slip", rig.case(run).await.id)).await.ok();
    execute(&mut client, "third").await;
    assert_eq!(db.effects(), ["production: second"]);
}

async fn a_server_that_outlives_its_input_is_ended_with_its_children(rig: &Rig) {
    let Some(db) = Database::at(rig) else { return };
    std::fs::write(db.folder.join("linger"), "").unwrap();
    let launcher = format!("{} -B {} {}; true", db.python, db.script.display(), db.folder.display());
    let mut client =
        SessionClient::start(rig.command().args(["mcp", "--", "/bin/sh", "-c", &launcher]), json!({})).await;
    let process = format!("/proc/{}/cmdline", client.call("inspect", "{}").await["structuredContent"]["pid"]);
    assert!(!std::fs::read(&process).unwrap().is_empty());
    client.talk.end().await;
    until("the server has gone", async || std::fs::read(&process).unwrap_or_default().is_empty()).await;
}
