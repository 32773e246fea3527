//! Where the filesystem server and Mailpit differ from what one would expect of them.

use indoubt::contract::Contract;
use indoubt::contract::scaffold::Draft;
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::json::Json;

use crate::support::*;

on_sqlite!(a_move_never_overwrites_a_file, a_mail_that_was_relayed_before_an_error_has_not_failed);

#[test]
fn a_filesystem_server_without_structured_results_gets_the_plain_guard() {
    let tier_of_a_write = |names: &str, more: &str| {
        let tool = |name| Json::parse(&format!(r#"{{"name":"{name}"{more}}}"#)).unwrap();
        let tools = Vec::from_iter(names.split(' ').map(tool));
        let text = Draft::for_server("secure-filesystem-server").text("files", r#"command = ["server"]"#, &tools);
        Contract::parse(&text, "draft").unwrap().actions["files.write_file"].tier
    };
    let all = "read_text_file get_file_info write_file edit_file move_file create_directory";
    let structured = r#","outputSchema":{"type":"object"}"#;
    assert_eq!(tier_of_a_write(all, structured), Tier::Rewritable);
    assert_eq!(tier_of_a_write(all, ""), Tier::External);
    assert_eq!(tier_of_a_write(&all.replace("read_text_file", "read_file"), structured), Tier::External);
}

async fn a_move_never_overwrites_a_file(rig: &Rig) {
    let Some(node) = node_folder() else { return };
    rig.skip_the_checker();
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::write(at("draft.txt"), "draft").unwrap();
    std::fs::write(at("final.txt"), "the only copy").unwrap();
    let mut command = rig.command();
    command.env("PATH", std::env::var("PATH").unwrap()).args(["mcp", "--agent", "bot", "--"]);
    let mut guard = Talk::to(command.arg(format!("{node}/node_modules/.bin/mcp-server-filesystem")).arg(folder.path()));
    let to = |name: &str| json!({ "source": at("draft.txt"), "destination": at(name) });

    assert_has(
        said(&guard.call("move_file", to("final.txt")).await),
        "final.txt exists, and the move would overwrite it",
    );

    assert_has(said(&guard.call("move_file", to("../outside.txt")).await), "outside the allowed folders");

    // The destination is read again before the send.
    let late = run_of(&guard.call("move_file", to("late.txt")).await);
    std::fs::write(at("late.txt"), "made meanwhile").unwrap();
    rig.settle(late, "approve").await;
    until("the move is refused", async || rig.run(late).await.state.is_final()).await;
    let report = rig.report(late).await;
    assert_has(&report["steps"][0]["note"], "would overwrite it");
    assert_eq!(report["steps"][0]["sent_at"], Value::Null);

    let free = run_of(&guard.call("move_file", to("free.txt")).await);
    rig.settle(free, "approve").await;
    rig.until_it_is(free, "succeeded: succeeded").await;
    let texts = ["final.txt", "late.txt", "free.txt"].map(|name| std::fs::read_to_string(at(name)).unwrap());
    assert_eq!(texts, ["the only copy", "made meanwhile", "draft"]);
}

async fn a_mail_that_was_relayed_before_an_error_has_not_failed(rig: &Rig) {
    rig.skip_the_checker();
    let folder = tempfile::tempdir().unwrap();
    let smtp = free_address().await;
    let Some(inbox) = mailpit_with(folder.path(), &smtp, &["--smtp-disable-rdns"]).await else { return };
    let host = |address: &str| format!("host: {}\n", address.replace(':', "\nport: "));
    let relay = rig.file("relay.yaml", host(&smtp));
    let nowhere = host(&free_address().await);
    let forward = rig.file("forward.yaml", format!("{nowhere}to: archive@example.com\nforward-smtp-errors: true\n"));
    let flags = ["--smtp-relay-all", "--smtp-relay-config", &relay, "--smtp-forward-config", &forward];
    let sender = mailpit_with(rig.home(), "127.0.0.1:0", &flags).await.unwrap();
    rig.cli("contract apply fixtures/contracts/mailpit.toml").await.ok();
    let mut command = rig.command();
    command.env("MAILPIT_URL", &sender.url);
    let server = Server::start(command, &rig.token).await;

    for (to, states) in [("ade@example.com", "needs_human: in_doubt"), ("no address", "failed: failed")] {
        let plan = saga([step("mail.send", json!({ "to": to, "subject": "Hi", "text": "Hello" }))]);
        let run = server.call("POST /v1/runs", plan).await.1["id"].as_str().unwrap().parse().unwrap();
        rig.settle(run, "approve").await;
        rig.until_it_is(run, states).await;
    }
    assert_eq!(inbox.call("GET /api/v1/messages", "").await.1["total"], 1);
}

#[test]
fn pretix_matrix_and_caldav_work_against_the_real_services() {
    if let Some(python) = outside("INDOUBT_TEST_SERVICES_PYTHON", "pretix, Synapse and Radicale are not tried") {
        pytest(&python, "tests/services");
    }
}
