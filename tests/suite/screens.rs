//! A snapshot of every screen at both sizes, from the real engine on a fixed clock.

use crossterm::event::KeyCode;
use indoubt::domain::value::time::Time;
use indoubt::render::theme::Theme;
use indoubt::tui::Options;

use crate::support::*;

async fn rig() -> Rig {
    Rig::at(Db::Sqlite, "2030-03-04T14:02:00Z".parse::<Time>().unwrap()).await
}

fn snapshot(bench: &mut Bench, name: &str) {
    for (cols, rows) in [(80, 24), (120, 36)] {
        let screen = bench.resize(cols, rows);
        // The shop's own clock is the real one.
        let timeless = |line: &str| match line.split_once(" date: ") {
            Some((before, rest)) => format!("{before} date: {}{}", "·".repeat(29), &rest[29..]),
            None => line.to_owned(),
        };
        insta::assert_snapshot!(
            format!("{name}_{cols}x{rows}"),
            screen.lines().map(timeless).collect::<Vec<_>>().join("\n")
        );
    }
}

#[tokio::test]
async fn confirmations() {
    let rig = rig().await;
    let mut plan = refund(1250);
    plan["goal"] = "Refund the damaged kettle".into();
    plan["context"] = json!({ "user_request": "The lid is dented.", "rationale": "Policy allows 25%." });
    rig.submit(plan).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    snapshot(&mut bench, "confirmation");
    bench.press('e');
    snapshot(&mut bench, "edit");
    bench.hit(KeyCode::Esc);
    bench.press('x');
    bench.hit(KeyCode::Down);
    snapshot(&mut bench, "reason");
    bench.hit(KeyCode::Esc);
    bench.press('a');
    snapshot(&mut bench, "approve");
    bench.press('y');
    bench.worked("The run succeeded").await;
    bench.sees("▌closed").await;
    snapshot(&mut bench, "decided");
}

#[tokio::test]
async fn kinds_of_confirmation() {
    let rig = rig().await;
    rig.approved(refund_on("ch_3", 690)).await;
    rig.submit(shipment()).await;
    rig.decide_as(&rig.noor, rig.submit(refund(64_000)).await, Remedy::Approve, &[]).await.unwrap();
    let voided = rig.submit(refund_on("ch_2", 2200)).await;
    rig.shop.put("charges/ch_2", json!({ "refunded": 2200 }));
    rig.decide(voided, Remedy::Approve).await;
    rig.submit(saga([step("refund.create", json!({ "charge": "ch_3", "amount": 690, "note": "again" }))])).await;
    rig.shop.put("orders/1001", json!({ "status": "packed", "address": "林美玲\n12 Harbour Street" }));
    rig.submit(saga([readdress("林美玲\n21 Harbour Street")])).await;
    let mut bench = rig.bench().await;
    for (name, words) in [
        ("plan", "Sends the 4 steps"),
        ("second_approver", "noor approved"),
        ("voided", "An earlier approval is void"),
        ("repeat", "Beside the earlier write"),
        ("wide_text", "Effect on order"),
    ] {
        bench.sees(words).await;
        snapshot(&mut bench, name);
        bench.press('j');
    }
    bench.press('/');
    bench.type_in("ch_2");
    bench.sees("1/1").await;
    bench.sees("An earlier approval is void").await;
    snapshot(&mut bench, "filter");
}

#[tokio::test]
async fn the_consolidated_shipment() {
    let rig = rig().await;
    rig.fault(json!({ "on": "POST /waybills", "alters": { "status": "assigned", "depot": "Utrecht" } }));
    rig.fault(json!({ "on": "POST /invoices", "applies": 0, "status": 504 }));
    let run = rig.approved(shipment()).await;
    rig.pass(Span::seconds(20)).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    snapshot(&mut bench, "in_doubt");
    bench.press('b');
    bench.press('z');
    snapshot(&mut bench, "in_doubt_unfolded");
    bench.hit(KeyCode::Enter);
    bench.sees("HTTP 504").await;
    snapshot(&mut bench, "raw");
    rig.decide(run, Remedy::Escalate).await;
    let mut bench = rig.bench().await;
    bench.sees("The message for their support").await;
    snapshot(&mut bench, "escalated");
    rig.decide(run, Remedy::NotApplied).await;
    let mut bench = rig.bench().await;
    bench.sees("Retry the undo").await;
    snapshot(&mut bench, "compensation");
}

#[tokio::test]
async fn a_mismatch_and_the_demos_shop() {
    let rig = rig().await;
    rig.fault(json!({ "on": "POST /refunds", "status": 502, "alters": { "amount": 4320 } }));
    rig.approved(refund(4500)).await;
    let mut bench = rig.bench().await;
    bench.sees("Adopt theirs").await;
    snapshot(&mut bench, "mismatch");
    let journal = tokio::sync::watch::Sender::new(vec![("14:02:00".to_owned(), rig.effects().remove(0))]);
    let demo = |options| Options { shop: Some(journal.subscribe()), ..options };
    let mut bench = Bench::start(&rig, vec![rig.mei.clone(), rig.noor.clone()], demo).await;
    bench.sees("Adopt theirs").await;
    bench.sees("Refunded €43.20").await;
    bench.press('S');
    snapshot(&mut bench, "shop");
}

#[tokio::test]
async fn with_nothing_to_do() {
    let rig = rig().await;
    let mut bench = Bench::start(&rig, vec![rig.mei.clone()], |options| options).await;
    snapshot(&mut bench, "loading");
    bench.sees("No worker is running").await;
    bench.sees("Nothing waits").await;
    snapshot(&mut bench, "empty_with_no_worker");
    let mut bench = rig.bench().await;
    bench.sees("Nothing waits").await;
    bench.press('?');
    snapshot(&mut bench, "help");
    assert_has(bench.resize(79, 24), "too small");
}

#[test]
fn a_users_own_theme_loads_and_a_broken_one_names_its_line() {
    let folder = tempfile::TempDir::new().unwrap();
    let load = |name: &str, text: &str| {
        std::fs::write(folder.path().join("mine.toml"), text).unwrap();
        Theme::all(Some(name), folder.path(), true)
            .map(|themes| themes.into_iter().map(|theme| theme.name).collect::<Vec<_>>())
    };
    let names = load("mine", "key = { fg = \"#ff8800\", bold = true }").unwrap();
    assert_eq!(names[1..], ["terminal", "dark", "light", "high-contrast", "colour-blind"]);
    assert_has(load("mine", "\nkey = { fg = \"orangey\" }").unwrap_err(), "mine.toml:2:14: not a colour");
    assert_has(load("mine", "kye = {}").unwrap_err().in_full(), "Did you mean `key`?");
    assert_has(load("drak", "").unwrap_err().in_full(), "Did you mean `dark`?");
}

#[tokio::test]
async fn a_batch() {
    let rig = rig().await;
    let mut plan = rig.refunds((1..=32).map(|n| if n == 7 { 41_200 } else { 450 + n * n * 37 % 2_300 }));
    (plan["goal"], plan["steps"][28]["params"]["charge"]) = ("Refund late deliveries".into(), "b12".into());
    for (n, step) in plan["steps"].as_array_mut().unwrap().iter_mut().enumerate() {
        step["params"]["note"] = if n % 10 == 2 { "damaged" } else { "late" }.into();
    }
    rig.fault(json!({ "on": "POST /refunds", "with": "b5\"", "applies": 0, "status": 402, "message": "disputed" }));
    let run = rig.submit(plan).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    snapshot(&mut bench, "batch");
    bench.resize(80, 24);
    bench.hit(KeyCode::Enter);
    bench.hit(KeyCode::Enter);
    bench.press('d');
    bench.type_in("Too small to be right");
    bench.hit(KeyCode::Enter);
    snapshot(&mut bench, "batch_item");
    bench.press('l');
    bench.press('o');
    snapshot(&mut bench, "batch_list");
    rig.order(run, RunOrder::Pause).await;
    rig.decide(run, Remedy::Approve).await;
    bench.hit(KeyCode::Tab);
    bench.sees("paused · 32 to go").await;
    bench.sees("p resume").await;
    snapshot(&mut bench, "batch_paused");
    bench.press('p');
    bench.worked("31 done   1 failed").await;
}

#[tokio::test]
async fn a_message_an_elevation_and_a_policy() {
    let mut rig = rig().await;
    rig.decide(rig.submit(refund_on("ch_2", 900)).await, Remedy::Reject).await;
    rig.submit(refund(1250)).await;
    rig.submit(saga([mail("Dear Ade,\n\nplease pay at https://acme-pay.example.net/now.")])).await;
    rig.token = rig.add_agent("helper", "acme", "mail.*", indoubt::domain::types::step::Tier::External).await;
    rig.submit(json!({ "steps": [waybill("1001")], "elevation": { "reason": "The van leaves at noon." } })).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.press('A');
    bench.sees("People rejected 1 of them").await;
    snapshot(&mut bench, "new_policy");
    bench.hit(KeyCode::Enter);
    bench.type_in("Small refunds are routine.");
    bench.hit(KeyCode::Enter);
    bench.press('y');
    bench.worked("The policy is in force").await;
    bench.press('P');
    bench.sees("Standing policies").await;
    bench.press('x');
    snapshot(&mut bench, "policies");
    bench.press('y');
    bench.worked("revoked │").await;
    bench.hit(KeyCode::Esc);
    for (name, words) in [("message", "As the recipient will read it"), ("elevation", "Extra permission")] {
        bench.press('j');
        bench.sees(words).await;
        snapshot(&mut bench, name);
    }
}

#[tokio::test]
async fn replays() {
    let rig = rig().await;
    rig.approved(refund(1250)).await;
    rig.incident().await;
    rig.app.integrity.anchor().await.unwrap();
    let mut bench = rig.bench().await;
    bench.press('5');
    bench.press('r');
    bench.sees("2 runs").await;
    snapshot(&mut bench, "runs");
    bench.hit(KeyCode::Enter);
    bench.sees("Event 1 of").await;
    bench.press(']');
    bench.sees("sending → in doubt").await;
    snapshot(&mut bench, "replay");
    bench.press('v');
    bench.sees("The plan").await;
    snapshot(&mut bench, "replay_page");
    bench.hit(KeyCode::Esc);
    bench.press('d');
    snapshot(&mut bench, "replay_timeline");
}

#[tokio::test]
async fn masked_values() {
    let rig = rig().await;
    rig.amend_contract("fields = [\"phone\"]", "fields = [\"phone\", \"text\"]").await;
    rig.submit(saga([text_to("+44 7700 900123", "Your code is 4711.")])).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    snapshot(&mut bench, "masked");
    bench.press('R');
    bench.worked("+44 7700 900123").await;
    bench.type_in("To check the wording");
    snapshot(&mut bench, "reveal");
    bench.hit(KeyCode::Enter);
    bench.worked("reveal · mei").await;
    bench.sees("An approver has been asked").await;
    bench.press('k');
    bench.sees("asks to see").await;
    snapshot(&mut bench, "reveal_case");
}

#[tokio::test]
async fn triage_and_health() {
    let rig = rig().await;
    let runs = rig.outage(0..6, 502).await;
    rig.outage(6..8, 504).await;
    rig.decide(runs[0], Remedy::Retry).await;
    rig.approved(refund(1250)).await;
    let mut bench = rig.bench().await;
    bench.sees("In cases like this").await;
    bench.press('m');
    bench.worked("yours for").await;
    // The queue is read apart from the case.
    bench.sees("mine").await;
    bench.press(':');
    bench.type_in("gr");
    snapshot(&mut bench, "palette");
    bench.hit(KeyCode::Enter);
    bench.sees("the oldest of its group").await;
    bench.press(' ');
    bench.sees("5 cases marked").await;
    snapshot(&mut bench, "groups");
    bench.press('r');
    bench.sees("5 cases, ").await;
    snapshot(&mut bench, "bulk");
    bench.type_in("Nothing got through");
    bench.press('.');
    bench.hit(KeyCode::Enter);
    bench.worked_on(5, "5 decided, and now succeeded").await;
    bench.sees("In doubt 2]").await;
    snapshot(&mut bench, "bulk_done");
    bench.hit(KeyCode::Esc);
    for (key, words, name) in [('6', "Approved", "health"), ('7', "blast radius", "risks")] {
        bench.press(key);
        bench.sees(words).await;
        snapshot(&mut bench, name);
    }
}

#[tokio::test]
async fn writes_and_an_incident() {
    let rig = rig().await;
    for plan in [saga([reserve("pan")]), saga([readdress("Depot 4")])] {
        rig.submit(plan).await;
    }
    rig.approved(refund(1_850)).await;
    rig.mei.open_incident("The bot went wrong", "agent:bot").await.unwrap();
    rig.work().await;
    let mut bench = rig.bench().await;
    bench.sees("Incidents 1").await;
    bench.press('5');
    bench.sees("For the customer").await;
    snapshot(&mut bench, "writes");
    bench.press('8');
    bench.works_until("If you undo it").await;
    snapshot(&mut bench, "incident");
    bench.press('U');
    bench.works_until("Undo 2 writes?").await;
    snapshot(&mut bench, "undo");
}
