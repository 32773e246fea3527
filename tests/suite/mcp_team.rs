//! A guard with only a token, whose calls wait in the queue of a team's server.

use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

on_both_stores!(a_laptops_call_waits_in_the_teams_queue);
on_sqlite!(
    calls_go_in_order_and_not_after_one_that_was_not_done,
    an_error_is_a_doubt_and_a_late_reply_settles_one,
    a_new_guard_makes_an_approved_call_when_it_is_asked_again,
    a_call_does_not_move_to_a_new_session,
    the_contract_has_the_last_word_on_each_tool,
    a_guard_that_cannot_work_says_why,
);

const DONE: &str = "succeeded: succeeded";

/// The folder of its database, which is also an empty home.
struct Laptop {
    folder: TempDir,
    python: String,
}

impl Laptop {
    fn new() -> Option<Laptop> {
        Some(Laptop { folder: TempDir::new().unwrap(), python: python()? })
    }

    fn command(&self, server: &Server, options: &[&str]) -> Command {
        let mut command = indoubt(&self.folder.path().join("home"));
        command.env("INDOUBT_TOKEN", &server.token).args(["mcp", "--server", &server.url]).args(options);
        command.args(["--", &self.python, "-B", "tests/mcp_database_server.py"]).arg(self.folder.path());
        command
    }

    async fn client(&self, server: &Server) -> SessionClient {
        SessionClient::start(&mut self.command(server, &[]), json!({})).await
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }
}

async fn team(rig: &Rig) -> Option<(Server, Laptop)> {
    rig.skip_the_checker();
    Some((rig.serve().await, Laptop::new()?))
}

/// On a busy machine the guard's time can run out, and it then asks for the same call again.
async fn ask(client: &mut SessionClient, tool: &str, arguments: impl ToString) -> Value {
    let mut result = Value::Null;
    until("the guard answers", async || {
        result = client.call(tool, arguments.to_string()).await;
        !said(&result).contains("is slow to answer")
    })
    .await;
    result
}

async fn execute(client: &mut SessionClient, sql: &str) -> RunId {
    run_of(&ask(client, "execute", json!({ "sql": sql })).await)
}

async fn a_laptops_call_waits_in_the_teams_queue(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    let mut client = laptop.client(&server).await;
    assert_has(client.ask("tools/list", "{}").await, "indoubt_status");
    assert_eq!(said(&client.call("use", json!({ "sql": "staging" })).await), "ok");
    let arguments = r#"{"sql":"drop","wei":123456789012345678901.10}"#;
    let held = ask(&mut client, "execute", arguments).await;
    assert_has(said(&held), "This has NOT happened yet");
    assert_eq!((&held["isError"], laptop.file("effects")), (&json!(true), String::new()));

    rig.settle(run_of(&held), "approve").await;
    rig.until_it_is(run_of(&held), DONE).await;
    assert_has(laptop.file("heard"), arguments);
    let first = ask(&mut client, "execute", arguments).await;
    assert!(said(&first).starts_with("ok") && first["isError"] != true, "{first}");
    assert_has(said(&ask(&mut client, "execute", arguments).await), "was not run again");
    assert_eq!(laptop.file("effects"), "staging: drop\n");
    assert!(!laptop.folder.path().join("home").exists());

    let other = Laptop::new().unwrap();
    let theirs = ask(&mut other.client(&server).await, "execute", arguments).await;
    assert_ne!(run_of(&theirs), run_of(&held));
}

async fn calls_go_in_order_and_not_after_one_that_was_not_done(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    let mut client = laptop.client(&server).await;
    let (copy, drop) = (execute(&mut client, "copy").await, execute(&mut client, "drop").await);
    rig.settle(drop, "approve").await;
    rig.until_it_is(drop, "running: queued").await;
    rig.settle(copy, "approve").await;
    rig.until_it_is(drop, DONE).await;

    let (first, slip) = (execute(&mut client, "first").await, execute(&mut client, "slip").await);
    ask(&mut client, "indoubt_withdraw", json!({ "run": slip })).await;
    let corrected = execute(&mut client, "corrected").await;
    rig.settle(corrected, "approve").await;
    rig.settle(first, "approve").await;
    rig.until_it_is(corrected, DONE).await;

    let (copy, drop) = (execute(&mut client, "copy more").await, execute(&mut client, "drop more").await);
    rig.settle(drop, "approve").await;
    rig.settle(copy, "reject").await;
    rig.until_it_is(drop, "cancelled: cancelled").await;
    let status = async |client: &mut SessionClient| said(&ask(client, "indoubt_status", json!({ "run": drop })).await);
    until("it says why", async || {
        status(&mut client).await.contains(&format!("the run {copy}, is not known to be done"))
    })
    .await;
    assert_eq!(
        laptop.file("effects"),
        "production: copy\nproduction: drop\nproduction: first\nproduction: corrected\n"
    );
}

async fn an_error_is_a_doubt_and_a_late_reply_settles_one(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    let mut client = SessionClient::start(&mut laptop.command(&server, &["--timeout", "1500ms"]), json!({})).await;
    let slow = execute(&mut client, "slow").await;
    rig.settle(slow, "approve").await;
    rig.until_it_is(slow, DONE).await;
    assert_has(json!(rig.events(slow).await), "no answer in");

    let failing = execute(&mut client, "fail users").await;
    rig.settle(failing, "approve").await;
    rig.until_it_is(failing, "needs_human: in_doubt").await;
    assert_has(said(&ask(&mut client, "execute", json!({ "sql": "fail users" })).await), "NOT KNOWN");
    let next = execute(&mut client, "next").await;
    rig.settle(next, "approve").await;
    rig.until_it_is(next, DONE).await;
    assert_eq!(
        (laptop.file("effects").as_str(), laptop.file("heard").matches("fail users").count()),
        ("production: slow\nproduction: next\n", 1)
    );
}

async fn a_new_guard_makes_an_approved_call_when_it_is_asked_again(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    let mut client = laptop.client(&server).await;
    let run = execute(&mut client, "drop").await;
    client.talk.end().await;
    rig.settle(run, "approve").await;

    let mut client = laptop.client(&server).await;
    assert_has(said(&ask(&mut client, "indoubt_status", json!({ "run": run })).await), "Another guard took this call");
    assert_eq!(laptop.file("effects"), "");
    assert_eq!(execute(&mut client, "drop").await, run);
    rig.until_it_is(run, DONE).await;
    assert_eq!(laptop.file("effects"), "production: drop\n");
}

async fn a_call_does_not_move_to_a_new_session(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    let mut client = laptop.client(&server).await;
    client.call("use", json!({ "sql": "staging" })).await;
    let process =
        async |client: &mut SessionClient| client.call("inspect", "{}").await["structuredContent"]["pid"].as_u64();
    let first = process(&mut client).await.unwrap();
    let run = execute(&mut client, "drop").await;
    signal(first as u32, "KILL").await;
    until("the server has started again", async || process(&mut client).await.is_some_and(|now| now != first)).await;
    rig.settle(run, "approve").await;
    rig.until_it_is(run, "cancelled: cancelled").await;
    assert_eq!(laptop.file("effects"), "");
}

async fn the_contract_has_the_last_word_on_each_tool(rig: &Rig) {
    let action = |tool, tier| {
        format!("[actions.\"db.{tool}\"]\nsystem = 'db'\ntier = '{tier}'\nparams = {{ sql = 'string' }}\n")
    };
    rig.extend_contract(&format!(
        "[systems.db]\ncaller = true\n{}{}",
        action("execute", "reversible"),
        action("query", "external")
    ))
    .await;
    let Some((mut server, laptop)) = team(rig).await else { return };
    let mut client = laptop.client(&server).await;
    rig.until_it_is(execute(&mut client, "insert").await, DONE).await;
    assert_has(said(&ask(&mut client, "query", json!({ "sql": "salaries" })).await), "A person must approve it");

    server.process.kill().await.unwrap();
    assert_has(said(&client.call("execute", json!({ "sql": "drop" })).await), "Cannot reach");
    assert_eq!(said(&client.call("use", json!({ "sql": "staging" })).await), "ok");
    assert_eq!(laptop.file("effects"), "production: insert\n");
}

async fn a_guard_that_cannot_work_says_why(rig: &Rig) {
    let Some((server, laptop)) = team(rig).await else { return };
    run(laptop.command(&server, &[]).env_remove("INDOUBT_TOKEN")).await.fails(2, "INDOUBT_TOKEN is not set");
    run(laptop.command(&server, &[]).env("INDOUBT_TOKEN", "idt_wrong")).await.fails(1, "belongs to no agent");
    run(&mut laptop.command(&server, &["--system", "pay"])).await.fails(1, "another name with --system");
}
