//! Text and numbers from agents and remotes arrive unchanged, and are shown for what they are.

use crossterm::event::KeyCode;

use crate::support::*;

on_both_stores!(hidden_characters_are_drawn_everywhere_and_sent_unchanged, every_digit_survives_view_edit_and_send);

const MARKERS: [&str; 7] = ["⟨ESC⟩", "⟨U+009B⟩", "⟨CR⟩", "⟨NUL⟩", "⟨U+202E⟩", "⟨U+200B⟩", "⟨500 spaces⟩end"];

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.contains(['\x1b', '\u{9b}', '\r', '\0', '\u{202e}', '\u{200b}']), "{text:?}");
}

#[track_caller]
fn assert_drawn(text: &str) {
    assert_inert(text);
    MARKERS.iter().for_each(|marker| assert_has(text, marker));
}

async fn hidden_characters_are_drawn_everywhere_and_sent_unchanged(rig: &Rig) {
    let hostile = format!("\x1b[2J\u{9b}\r\0\u{202e}\u{200b}{}end", " ".repeat(500));
    rig.fault(json!({ "on": "POST /mails", "status": 500, "message": hostile }));
    let run = rig.submit(json!({ "goal": hostile, "on_behalf_of": hostile, "steps": [mail(&hostile)] })).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_drawn(&bench.resize(200, 60));
    let case = rig.case(run).await.id;
    for command in [format!("cases show {case}"), format!("runs show {run}"), "runs list".into()] {
        assert_drawn(&rig.cli(&command).await.ok());
        assert_inert(&rig.cli(&format!("{command} --json")).await.ok());
    }
    assert_eq!(rig.cli(&format!("runs show {run} --json")).await.json()["goal"], hostile);
    let bad = rig.file("run.json", saga([step(&hostile, json!({}))]).to_string());
    let error = rig.cli(&format!("submit {bad} --agent bot")).await.err;
    assert_inert(&error);
    assert_has(error, "⟨ESC⟩[2J");

    rig.decide(run, Remedy::Approve).await;
    assert_eq!(serde_json::from_str::<Value>(&rig.shop.effects()[0].body).unwrap()["text"], hostile);
    bench.sees("next case").await;
    bench.press('f');
    bench.sees("It happened").await;
    bench.hit(KeyCode::Enter);
    bench.sees("HTTP 500").await;
    assert_inert(&bench.text());
    assert_has(bench.text(), "⟨U+009B⟩\\r\\u0000⟨U+202E⟩⟨U+200B⟩⟨500 spaces⟩end");

    rig.sql(&format!("UPDATE runs SET due_at = 0, id = 'x\x1b[2J\u{202e}' WHERE id = '{run}'")).await.unwrap();
    let log = rig.file("serve.log", "");
    let mut command = rig.command();
    command.stderr(std::fs::File::create(&log).unwrap());
    let _server = Server::start(command, "").await;
    until("it is logged", async || std::fs::read_to_string(&log).unwrap().contains("x⟨ESC⟩[2J⟨U+202E⟩")).await;
    rig.sql(&format!("UPDATE runs SET due_at = 9223372036854775807, id = '{run}'")).await.unwrap();
}

const LEDGER: &str = r#"
[actions."ledger.post"]
system = "shop"
tier = "financial"
params = { entry = "integer", rate = "decimal" }
write = { method = "PATCH", path = "/accounts/8841", json = { entry = "${params.entry}", rate = "${params.rate}", ref = "${step.id}" } }
read = { path = "/accounts/8841", state = { entry = "${body.entry}" }, expect = { entry = "${params.entry}" } }
"#;

async fn every_digit_survives_view_edit_and_send(rig: &Rig) {
    rig.apply_contract(&format!("{}{LEDGER}", indoubt::demo::CONTRACT)).await;
    rig.shop.put("accounts/8841", json!({ "entry": 3_544_790_567_247_868_101_u64 }));
    let plan = |entry| format!(r#"{{"steps":[{{"action":"ledger.post","params":{{"entry":{entry},"rate":10.10}}}}]}}"#);
    let run = rig.submit(plan("3544790567247868102")).await;
    let mut bench = rig.bench().await;
    bench.sees("≠ entry  3544790567247868101 │ 3544790567247868102").await;
    assert_has(bench.text(), r#"{"entry":3544790567247868102,"rate":10.10,"#);

    bench.press('e');
    bench.hit(KeyCode::Backspace);
    bench.type_in("3");
    bench.hit(KeyCode::Enter);
    bench.worked(r#"{"entry":3544790567247868103,"rate":10.10,"#).await;
    rig.decide(run, Remedy::Approve).await;
    assert_has(&rig.shop.effects()[0].body, r#"{"entry":3544790567247868103,"rate":10.10,"#);
    assert_has(rig.cli(&format!("runs show {run} --json")).await.ok(), "\"rate\": 10.10");
    assert_ne!(rig.submit(plan("3544790567247868104")).await, run);
}
