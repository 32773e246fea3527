//! The guard, in front of a server on the official SDK whose ledger is the record of its effects.

use tokio::process::Command;

use crate::support::*;

on_both_stores!(
    approval_comes_an_hour_after_the_client_has_gone,
    a_task_outlives_its_guard,
    the_environment_is_kept_only_while_a_call_is_open
);
on_sqlite!(
    reads_pass_and_a_write_waits_in_both_revisions,
    a_lost_reply_and_an_error_are_unknown,
    a_call_is_answered_while_its_server_starts_again,
    a_contract_gives_a_tool_its_failures_probe_and_undo,
    arguments_keep_their_bytes_and_bad_ones_are_refused,
    with_no_handover_the_workbench_says_that_nobody_can_send,
    a_server_at_a_url_is_guarded_too,
    guards_that_start_at_once_make_one_home,
    a_server_that_does_not_start_is_named,
);

const SECRET: &str = "s3cret-of-the-post-office";

struct Post<'a> {
    rig: &'a Rig,
    python: String,
    script: String,
}

impl Post<'_> {
    fn at(rig: &Rig) -> Option<Post<'_>> {
        rig.skip_the_checker();
        let script = std::path::absolute("tests/mcp_server.py").unwrap().display().to_string();
        Some(Post { rig, python: python()?, script })
    }

    fn ledger(&self) -> String {
        self.rig.home().join("ledger").display().to_string()
    }

    fn letters(&self) -> Vec<String> {
        std::fs::read_to_string(self.ledger()).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.rig.command();
        command.args(line.split(' ')).env("LEDGER", self.ledger()).env("POST_TOKEN", SECRET);
        command
    }

    fn guard(&self, line: &str) -> Talk {
        Talk::to(self.command(line).args(["--", &self.python, &self.script]))
    }

    async fn official(&self, mode: &str) -> (Talk, Value) {
        let mut env = Value::from_iter(self.rig.variables());
        env["LEDGER"] = self.ledger().into();
        let args = ["mcp", "--", &self.python, &self.script];
        Talk::official(&self.python, json!({ "mode": mode, "command": PROGRAM, "args": args, "env": env })).await
    }
}

async fn reads_pass_and_a_write_waits_in_both_revisions(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    for (sent, (mode, revision)) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")].into_iter().enumerate() {
        let (mut client, agreed) = post.official(mode).await;
        assert_eq!(agreed, revision);
        let tools = client.ask(json!(["list_tools"])).await;
        let names = Value::from_iter(tools["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()));
        assert_eq!(names, json!(["letters", "post", "recall", "indoubt_status", "indoubt_repeat", "indoubt_withdraw"]));
        assert_eq!(client.ask(json!(["read_resource", "post://hours"])).await["contents"][0]["text"], "9 to 5");
        assert_eq!(client.ask(json!(["list_resources"])).await["resources"][0]["uri"], "post://hours");
        assert_has(client.ask(json!(["get_prompt", "greeting", { "name": "Ade" }])).await, "Dear Ade,");

        let letter = json!({ "text": mode });
        let held = client.tool("post", &letter).await;
        let run = run_of(&held);
        assert_has(said(&held), &format!("The run is {run}."));
        assert!(said(&held).starts_with("This has NOT happened yet.") && held["isError"] == true, "{held}");
        assert_has(said(&client.tool("indoubt_status", &json!({ "run": run })).await), "NOT happened yet");
        assert_eq!((run_of(&client.tool("post", &letter).await), post.letters().len()), (run, sent));

        rig.settle(run, "approve").await;
        rig.until_it_is(run, "succeeded: succeeded").await;
        let done = client.tool("post", &letter).await;
        assert_eq!(json!([done["isError"], done["structuredContent"]["result"]]), json!([false, sent + 1]));
        assert_has(said(&done), "is not sent again");
        assert_eq!(client.tool("letters", &json!({})).await["structuredContent"]["result"], json!(post.letters()));
        client.end().await;
    }
    assert_eq!(post.letters(), ["legacy", "auto"]);

    let mut guard = post.guard("mcp");
    let again = guard.call("indoubt_repeat", json!({ "tool": "post", "arguments": { "text": "auto" } })).await;
    assert_has(said(&again), "means to repeat");
    rig.settle(run_of(&again), "approve").await;
    rig.until_it_is(run_of(&again), "succeeded: succeeded").await;
    assert_eq!(post.letters(), ["legacy", "auto", "auto"]);

    let direct = rig.propose(saga([step("post_office.post", json!({ "text": "around" }))])).await;
    assert_has(direct.err().unwrap(), "can be called only through that");
    let narrow = rig.add_agent("narrow", "acme", "mail.*", indoubt::domain::types::step::Tier::External).await;
    let mut stranger = Talk::to(post.command("mcp --").args([&post.python, &post.script]).env("INDOUBT_TOKEN", narrow));
    assert_has(said(&stranger.call("letters", "{}").await), "may not use `post_office.letters`");
    rig.cli("agents revoke mcp").await.ok();
    assert_has(said(&guard.call("letters", "{}").await), "has been revoked");
    assert_has(rig.cli("contract show").await.ok(), "both reads and writes, so only indoubt limits it: post_office.");
    rig.cli("audit verify").await.ok();
}

/// The client gives up after 5 s, so that it gets an answer at all shows that the answer was in time.
async fn approval_comes_an_hour_after_the_client_has_gone(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let (mut client, _) = post.official("auto").await;
    let held = client.tool("post", &json!({ "text": "late" })).await;
    assert_has(said(&held), "NOT happened yet");
    client.end().await;

    rig.pass(Span::minutes(61)).await;
    assert!(post.letters().is_empty());
    rig.decide(run_of(&held), Remedy::Approve).await;
    rig.pass(Span::hours(1)).await;
    assert_eq!((rig.states(run_of(&held)).await, post.letters()), ("succeeded: succeeded".into(), vec!["late".into()]));
}

async fn the_environment_is_kept_only_while_a_call_is_open(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let kept = || {
        let files = files_in(&rig.home().join("sealed/servers"));
        Vec::from_iter(files.into_iter().filter(|file| file.is_file() && file.extension().is_none()))
    };
    let mut guard = post.guard("mcp");
    guard.call("letters", "{}").await;
    assert_eq!(kept().len(), 0, "a read needs no other worker");
    let sent = run_of(&guard.call("post", json!({ "text": "sent", "then": "die" })).await);
    let rejected = run_of(&guard.call("post", json!({ "text": "rejected" })).await);
    guard.end().await;
    let file = kept().remove(0);
    let sealed = std::fs::read(&file).unwrap();

    rig.settle(rejected, "reject").await;
    assert_eq!(kept().len(), 1, "the other call still waits");
    rig.settle(sent, "approve").await;
    assert_eq!((rig.states(sent).await.as_str(), kept().len()), ("needs_human: in_doubt", 1));
    rig.settle(sent, "applied").await;
    assert_eq!(kept().len(), 0);

    // Earlier versions left it behind.
    std::fs::write(&file, sealed).unwrap();
    let _server = rig.serve().await;
    until("a worker has removed it", async || kept().is_empty()).await;
}

async fn a_task_outlives_its_guard(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let tasks = || json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let (mut guard, mut ids) = (post.guard("mcp"), Vec::new());
    for text in ["kept", "dropped"] {
        let call = format!(r#""name":"post","arguments":{{"text":"{text}"}}"#);
        let task = guard.rpc("tools/call", &call, tasks()).await;
        assert_eq!(json!([task["resultType"], task["status"]]), json!(["task", "working"]), "{task}");
        assert_has(&task["statusMessage"], "NOT happened yet");
        ids.push((format!(r#""taskId":{}"#, task["taskId"]), task["taskId"].as_str().unwrap().parse().unwrap()));
    }
    guard.end().await;
    let mut guard = post.guard("mcp");
    assert_eq!(guard.rpc("tasks/get", &ids[0].0, tasks()).await["status"], "working");
    guard.rpc("tasks/cancel", &ids[1].0, tasks()).await;
    assert_eq!(guard.rpc("tasks/get", &ids[1].0, tasks()).await["status"], "cancelled");
    rig.settle(ids[0].1, "approve").await;
    rig.until_it_is(ids[0].1, "succeeded: succeeded").await;
    let task = guard.rpc("tasks/get", &ids[0].0, tasks()).await;
    assert_eq!(json!([task["status"], task["result"]["structuredContent"]]), json!(["completed", { "result": 1 }]));
    assert_eq!(post.letters(), ["kept"]);

    rig.assert_no_file_has(SECRET).await;
    assert!(!rig.db.dump(rig.home()).await.contains(SECRET));
}

async fn a_lost_reply_and_an_error_are_unknown(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let (mut client, _) = post.official("auto").await;
    for (then, why) in [("die", "the server ended with no answer"), ("fail", "printer is jammed")] {
        let letter = json!({ "text": then, "then": then });
        let run = run_of(&client.tool("post", &letter).await);
        rig.settle(run, "approve").await;
        rig.until_it_is(run, "needs_human: in_doubt").await;
        let unknown = client.tool("post", &letter).await;
        assert_has(said(&unknown), "its outcome is NOT KNOWN yet, and it must not be repeated");
        assert_has(said(&unknown), why);
        rig.settle(run, "applied").await;
        // The client checks a success against the tool's schema, and here the server has given none.
        let done = client.tool("post", &letter).await;
        assert_eq!((run_of(&done), &done["isError"]), (run, &json!(false)));
    }
    assert_eq!(post.letters(), ["die", "fail"]);
}

async fn a_call_is_answered_while_its_server_starts_again(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let mut guard = post.guard("mcp");
    let fatal = json!({ "text": "a", "then": "die" });
    let run = run_of(&guard.call("post", &fatal).await);
    let slow_start = rig.home().join("slow-start");
    std::fs::write(&slow_start, "").unwrap();
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "needs_human: in_doubt").await;

    guard.asks_again = false;
    assert_has(said(&guard.call("post", &fatal).await), "its outcome is NOT KNOWN yet");
    assert_has(said(&guard.call("indoubt_status", json!({ "run": run })).await), "its outcome is NOT KNOWN yet");
    let another = json!({ "text": "b" });
    assert_has(said(&guard.call("post", &another).await), "it has no run yet");

    std::fs::remove_file(slow_start).unwrap();
    guard.asks_again = true;
    assert_ne!(run_of(&guard.call("post", &another).await), run);
    assert_eq!(post.letters(), ["a"]);
}

async fn a_contract_gives_a_tool_its_failures_probe_and_undo(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let draft = run(post.command("contract draft --system post --").args([&post.python, &post.script])).await.ok();
    assert_has(&draft, r#"params = { text = "string", then = "string?", weight = "decimal?" }"#);
    let known = r#"write = { tool = "post", failed = "is_error && body.contains('no stamp')" }
        key = ["text"]
        probe = { tool = "letters", found = "body.result.filter(letter, letter == params.text)" }
        undo = { action = "post.recall", strength = "strong", params = { text = "${params.text}" } }"#;
    let draft = draft.replace("[systems.post]", "[systems.post]\nread_only = [\"recall\"]");
    rig.apply_contract(&draft.replace(r#"write = { tool = "post" }"#, known).replace("external", "reversible")).await;

    let mut guard = post.guard("mcp");
    let refused = run_of(&guard.call("post", json!({ "text": "a", "then": "refuse" })).await);
    rig.until_it_is(refused, "failed: failed").await;
    let found = run_of(&guard.call("post", json!({ "text": "b", "then": "die" })).await);
    rig.until_it_is(found, "succeeded: succeeded").await;
    assert_eq!(guard.call("recall", json!({ "text": "none" })).await["_meta"]["indoubt/run"], Value::Null);
    guard.end().await;

    let mut actions = Talk::to(&mut post.command("mcp"));
    let plan = saga([json!({ "text": "c" }), json!({ "text": "d", "then": "refuse" })].map(|it| step("post.post", it)));
    rig.until_it_is(run_of(&actions.call("indoubt_plan", plan).await), "compensated: compensated failed").await;
    assert_eq!(post.letters(), ["b"]);
}

async fn arguments_keep_their_bytes_and_bad_ones_are_refused(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let (wire, mut command) = (rig.home().join("wire"), post.command("mcp --on-behalf-of ade --"));
    let tapped = format!("tee -a {} | {} {}", wire.display(), post.python, post.script);
    let mut guard = Talk::to(command.env("PATH", "/usr/bin:/bin").args(["sh", "-c", &tapped]));
    let arguments = r#"{"text":"\u001b[2J ${env.LEDGER}","weight":3544790567247868102.10}"#;
    let run = run_of(&guard.call("post", arguments).await);
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "succeeded: succeeded").await;
    let step = rig.run(run).await.step_at(0).unwrap().id;
    let sent = format!(r#""arguments":{arguments},"_meta":{{"indoubt/on_behalf_of":"ade","indoubt/step":"{step}""#);
    assert_has(std::fs::read_to_string(wire).unwrap(), &sent);

    let long = |bytes| json!({ "text": "x".repeat(bytes) }).to_string();
    for (tool, arguments, cause) in [
        ("post", r#"{"text":"a","text":"b"}"#.into(), "uplicate key `text`"),
        ("post", r#"{"text":{"$concat":["a"]}}"#.into(), "cannot have a key `$from` or `$concat`"),
        ("post", r#"{"txet":"a"}"#.into(), "Did you mean `text`?"),
        ("post", "[]".into(), "are an object"),
        ("post", long(2 << 20), "limit of 1 MiB"),
        ("post", long(17 << 20), "the limit is 16 MiB"),
        ("pots", "{}".into(), "no tool `pots`"),
        ("indoubt_status", r#"{"run":"1"}"#.into(), "no run `1`"),
    ] {
        let refusal = guard.call(tool, arguments).await;
        assert_has(said(&refusal), cause);
        assert_has(said(&refusal), "refused this call, and did nothing");
    }
    assert_eq!((post.letters().len(), rig.mei.runs(Vec::new(), 9).await.unwrap().len()), (1, 1));
}

async fn with_no_handover_the_workbench_says_that_nobody_can_send(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let mut guard = post.guard("mcp --no-handover");
    let run = run_of(&guard.call("post", json!({ "text": "waits" })).await);
    guard.end().await;
    rig.settle(run, "approve").await;
    let mut pty = Pty::start(&[], rig.variables(), (200, 36));
    pty.sees("only the guard that met its server knows how to start it, and none is running").await;
    pty.quit().await;
    assert!(post.letters().is_empty());

    let with = |name| Talk::to(post.command("mcp --no-handover --").args([&post.python, &post.script]).env(name, "x"));
    let mut other = with("ACCOUNT");
    let twin = other.call("post", json!({ "text": "waits" })).await;
    assert_has(said(&twin), "may be another account");
    rig.settle(run_of(&twin), "reject").await;
    let own = run_of(&other.call("post", json!({ "text": "other" })).await);
    rig.settle(own, "approve").await;
    rig.until_it_is(own, "succeeded: succeeded").await;
    assert_eq!(rig.states(run).await, "running: queued");

    let _guard = with("TERM_SESSION_ID");
    rig.until_it_is(run, "succeeded: succeeded").await;
    assert_eq!(post.letters(), ["other", "waits"]);
}

async fn a_server_at_a_url_is_guarded_too(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let mut server = Talk::to(Command::new(&post.python).args([&post.script, "http"]).env("LEDGER", post.ledger()));
    let url = format!("http://127.0.0.1:{}/mcp", server.hear().await);
    let mut guard = Talk::to(post.command(&format!("mcp --url {url}")).args(["--header", "X-Key: ${POST_TOKEN}"]));
    assert_eq!(guard.call("letters", "{}").await["structuredContent"], json!({ "result": [] }));
    let [first, second] = [json!({ "text": "first" }), json!({ "text": "second", "then": "die" })];
    let runs = [run_of(&guard.call("post", first).await), run_of(&guard.call("post", second).await)];
    guard.end().await;
    for (run, end) in runs.into_iter().zip(["succeeded: succeeded", "needs_human: in_doubt"]) {
        rig.settle(run, "approve").await;
        assert_eq!(rig.states(run).await, end);
    }
    assert_eq!(post.letters(), ["first", "second"]);
}

async fn guards_that_start_at_once_make_one_home(rig: &Rig) {
    let Some(post) = Post::at(rig) else { return };
    let home = rig.home().join("new/home");
    let start = |tag| Talk::to(indoubt(&home).args(["mcp", "--", &post.python, &post.script, tag]).env("LEDGER", tag));
    for mut guard in ["a", "b", "c"].map(start) {
        assert_has(said(&guard.call("post", json!({ "text": "same" })).await), "A person must approve it");
    }
    let cases = run(indoubt(&home).args(["cases", "list", "--json"])).await.json();
    assert_eq!(cases.as_array().unwrap().len(), 3, "each server is a system of its own: {cases}");
    run(indoubt(&home).args(["audit", "verify"])).await.ok();
}

async fn a_server_that_does_not_start_is_named(rig: &Rig) {
    rig.cli("mcp -- /no/such/server").await.fails(1, "cannot start `/no/such/server`");
    let dying = ["mcp", "--", "/bin/sh", "-c", "echo no licence >&2; exit 3"];
    run(rig.command().args(dying)).await.fails(1, "saying: no licence");
    rig.cli(&format!("mcp --url http://{}/mcp", free_address().await)).await.fails(1, "could not connect");
    rig.cli("mcp --system pay").await.fails(2, "pay is no MCP server");
    rig.cli("contract draft").await.fails(2, "name the server");
}
