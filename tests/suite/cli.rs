//! The command line, on the real program.

use std::os::unix::fs::PermissionsExt;

use indoubt::demo::CONTRACT;
use tempfile::TempDir;

use crate::support::*;

on_both_stores!(
    a_case_is_listed_shown_and_decided_with_no_server,
    a_teammate_decides_with_only_their_own_key,
    a_store_from_a_newer_version_is_left_alone,
    init_never_replaces_an_installation,
);
on_sqlite!(
    deciding_needs_a_terminal_or_a_version,
    a_file_is_read_however_it_was_saved,
    an_edited_contract_has_no_effect_until_applied,
    the_directory_is_listed_and_keeps_an_admin,
);

#[tokio::test]
async fn init_makes_a_home_that_only_its_owner_can_read() {
    let folder = TempDir::new().unwrap();
    let home = folder.path().join("new home");
    run(indoubt(&home).args(["cases", "list"])).await.fails(1, "Run `indoubt init`");
    run(indoubt(&home).args(["init", "--operator", "mei"])).await.ok();
    for file in ["keys/installation.key", "keys/operators/mei.key", "store.db"] {
        assert_eq!(home.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    }
    for command in [["contract", "check"], ["contract", "show"], ["contract", "apply"], ["audit", "verify"]] {
        run(indoubt(&home).args(command)).await.ok();
    }
    let token = run(indoubt(&home).args("agents add bot --tenant acme --allow a.* b.*".split(' '))).await.ok();
    assert!(token.starts_with("idt_") && token.lines().count() == 1);
    assert_eq!(run(indoubt(&home).args(["agents", "list", "--json"])).await.json()[0]["allow"], json!(["a.*", "b.*"]));
}

#[tokio::test]
async fn a_file_that_is_not_a_store_is_left_alone() {
    let home = TempDir::new().unwrap();
    let store = home.path().join("store.db");
    std::fs::write(&store, "Dear diary, this is not a database, however long I go on.").unwrap();
    for command in [&["init"][..], &["cases", "list"], &["serve"], &["audit", "verify"]] {
        run(indoubt(home.path()).args(command)).await.fails(1, "is not an indoubt store");
    }
    assert!(std::fs::read_to_string(&store).unwrap().starts_with("Dear diary"));
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_no_terminal_with_1() {
    let home = TempDir::new().unwrap();
    for (line, code, cause) in [
        ("casse list", 2, "cases"),
        ("cases list --kind doubt", 2, "in_doubt"),
        ("agents add ../bot --tenant t --allow *", 2, "is not a name"),
        ("--store mysql://db cases list", 2, "not a kind of store"),
        ("demo", 1, "needs a terminal"),
        ("--as mei", 1, "needs a terminal"),
    ] {
        run(indoubt(home.path()).args(line.split(' '))).await.fails(code, cause);
    }
}

/// The released commands and flags. A line may be added to this snapshot, and none taken from it.
#[tokio::test]
async fn the_command_reference() {
    let (mut reference, mut commands) = (String::new(), vec![Vec::<String>::new()]);
    while let Some(command) = commands.pop() {
        let help = run(indoubt("/nowhere".as_ref()).args(&command).arg("-h")).await.ok();
        let own = if command.is_empty() { &help } else { help.split("\nOptions for every command").next().unwrap() };
        reference += &format!("$ indoubt {}\n{own}\n", command.join(" "));
        let listed = own.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["help", ""].contains(name));
        let inner: Vec<_> = names.map(|name| [command.clone(), vec![name.into()]].concat()).collect();
        commands.extend(inner.into_iter().rev());
    }
    insta::assert_snapshot!(reference);
}

async fn a_case_is_listed_shown_and_decided_with_no_server(rig: &Rig) {
    let submitted =
        rig.cli(&format!("submit {} --agent bot --json", rig.file("run.json", refund(1250).to_string()))).await.json();
    let case = &rig.cli("cases list --json").await.json()[0];
    let facts = json!([case["kind"], case["run"], case["version"], case["title"], case["remedies"]]);
    assert_eq!(
        facts,
        json!(["confirmation", submitted["id"], 1, "Refund €12.50 on ch_1", ["approve", "reject", "edit", "wait"]])
    );
    assert_eq!(rig.cli("cases list --kind in_doubt --json").await.json(), json!([]));
    let id = case["id"].as_str().unwrap();
    assert_has(rig.cli("cases list").await.ok(), id);
    let shown = rig.cli(&format!("cases show {id}")).await.ok();
    for part in ["version 1", "€0.00", r#"{"charge":"ch_1","amount":1250,"#, "cannot be undone", "reject"] {
        assert_has(&shown, part);
    }
    assert_has(
        rig.cli(&format!("cases decide {id} edit --set amount=1000 --reason less --yes")).await.ok(),
        "version 3",
    );
    rig.cli(&format!("cases decide {id} approve --reason fine --yes --version 1")).await.fails(1, "`edit`");
    assert_has(
        rig.cli(&format!("cases decide {id} approve --reason fine --yes --version 3")).await.ok(),
        "The run succeeded",
    );
    assert_eq!(rig.effects(), ["Refunded €10.00 on ch_1"]);
    assert_eq!(rig.cli("runs list --state succeeded --json").await.json()[0]["id"], submitted["id"]);
    assert_has(rig.cli(&format!("runs show {}", submitted["id"].as_str().unwrap())).await.ok(), "by mei");
}

async fn a_teammate_decides_with_only_their_own_key(rig: &Rig) {
    let (home, id) = (TempDir::new().unwrap(), rig.submit(refund(1250)).await);
    let theirs = async |line: &str| {
        run(indoubt(home.path()).env("INDOUBT_STORE", rig.db.url(rig.home())).args(line.split(' '))).await
    };
    let key = theirs("operators keygen sam").await.ok();
    rig.cli(&format!("operators add sam --role approver --public-key {}", key.trim())).await.ok();
    let decide = format!("cases decide {} approve --reason fine --yes --version 1", rig.case(id).await.id);
    theirs(&format!("--as mei {decide}")).await.fails(1, "does not hold mei's key");
    theirs("serve").await.fails(1, "does not hold the installation's keys");
    assert_has(theirs(&decide).await.ok(), "recorded, waiting for a worker");
    assert_eq!(rig.effects(), [""; 0]);
    rig.work().await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
    assert_has(theirs("audit verify").await.ok(), "lacks the keys to check their HMACs");
}

async fn a_store_from_a_newer_version_is_left_alone(rig: &Rig) {
    rig.sql("INSERT INTO indoubt_schema VALUES (999)").await.unwrap();
    for command in ["cases list", "serve", "init", "audit verify"] {
        rig.cli(command).await.fails(1, "from a newer version of indoubt");
    }
    rig.sql("DELETE FROM indoubt_schema WHERE version = 999").await.unwrap();
}

async fn init_never_replaces_an_installation(rig: &Rig) {
    let key = || std::fs::read(rig.home().join("keys/installation.key")).unwrap();
    let (before, other) = (key(), TempDir::new().unwrap());
    rig.cli("init").await.fails(1, "has been set up already");
    run(rig.command().env("INDOUBT_HOME", other.path()).arg("init")).await.fails(1, "has been set up already");
    assert_eq!(key(), before);
    run(indoubt(other.path()).arg("init")).await.ok();
    run(rig.command().env("INDOUBT_HOME", other.path()).args(["cases", "list"])).await.fails(1, "another installation");
}

async fn deciding_needs_a_terminal_or_a_version(rig: &Rig) {
    let case = rig.case(rig.submit(refund(1250)).await).await.id.to_string();
    rig.cli(&format!("cases decide {case} approve --reason fine")).await.fails(2, "no terminal");
    rig.cli(&format!("cases decide {case} approve --reason fine --yes")).await.fails(2, "needs --version");
    rig.cli(&format!("cases decide {case} reject --reason= --yes")).await.fails(1, "the reason for a decision needs");
    for (answer, code) in [("\r", 1), ("y\r", 0)] {
        assert_eq!(rig.effects(), [""; 0]);
        let mut pty =
            Pty::start(&["cases", "decide", &case, "approve", "--reason", "fine"], rig.variables(), (120, 50));
        pty.sees("Type y and Enter").await;
        assert_has(pty.text(), r#""amount":1250"#);
        pty.send(answer);
        assert_eq!(pty.exit_code().await, code);
    }
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
}

async fn a_file_is_read_however_it_was_saved(rig: &Rig) {
    let text = format!("{:#}", saga([mail("Grüße")])).replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let submit = async |bytes: &[u8]| {
        rig.cli(&format!("submit {} --agent bot --dry-run --json", rig.file("run.json", bytes))).await
    };
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        assert_eq!(submit(&bytes).await.json()["steps"][0]["params"]["text"], "Grüße");
    }
    submit(b"{\n\"goal\": \"Gr\xfc\xdfe\"}").await.fails(1, "line 2 is not UTF-8");
    submit(b"{\"steps\": [}").await.fails(1, "run.json: not valid JSON");
    rig.cli("submit missing.json --agent bot").await.fails(1, "cannot read missing.json");
    rig.cli("submit missing.json --agent bott").await.fails(1, "Did you mean `bot`?");
}

async fn an_edited_contract_has_no_effect_until_applied(rig: &Rig) {
    rig.file("indoubt.toml", CONTRACT.replace("tier = \"external\"", "tier = \"reversible\""));
    let submit = format!("submit {} --agent bot --dry-run", rig.file("run.json", saga([mail("Hello")]).to_string()));
    let before = rig.cli(&submit).await;
    assert_has(&before.err, "not applied");
    assert_has(before.ok(), "wait for a person");
    assert_has(rig.cli("contract apply").await.ok(), "Applied version 2");
    assert_has(rig.cli("contract apply").await.ok(), "nothing changed");
    rig.file("broken.toml", "[systems.pay]\nulr = 1");
    rig.cli(&format!("contract apply {}/broken.toml", rig.home().display()))
        .await
        .fails(1, "broken.toml:2:1: unknown key `ulr`");
    let after = rig.cli(&submit).await;
    assert_eq!(after.err, "");
    assert_has(after.ok(), "be sent at once");
    assert_eq!(rig.cli("contract show --json").await.json()["actions"][0]["tier"], "financial");
}

async fn the_directory_is_listed_and_keeps_an_admin(rig: &Rig) {
    rig.cli("operators add sam --role support reviewer --tenant acme").await.ok();
    rig.cli("operators add Sam --role support").await.fails(1, "is taken");
    rig.cli("operators revoke mei").await.fails(1, "the last admin");
    rig.cli("operators revoke sam").await.ok();
    rig.cli("--as sam cases list").await.fails(1, "sam has been revoked");
    let sam = &rig.cli("operators list --json").await.json()[2];
    assert_eq!(json!([sam["roles"], sam["tenants"], sam["revoked"]]), json!([["support", "reviewer"], ["acme"], true]));
}
