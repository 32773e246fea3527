//! A reviewer can tell who did what, on what basis and with what data, from the events alone.

use crossterm::event::KeyCode;
use indoubt::audit::Replay;

use crate::support::*;

on_both_stores!(the_incident_is_told_from_its_events_alone);
on_sqlite!(
    a_gap_and_an_altered_event_are_marked,
    the_ways_in_and_about,
    keys_do_not_wait_for_a_huge_run,
    a_bundle_is_replayed_on_a_terminal
);

async fn replay(rig: &Rig, run: RunId) -> Replay {
    rig.mei.replay(run).await.unwrap()
}

async fn the_incident_is_told_from_its_events_alone(rig: &Rig) {
    let run = rig.incident().await;
    let told = rig.cli(&format!("replay {run}")).await.ok();
    for words in [
        "“One parcel, please.”",
        "The agent's word, not evidence",
        "the agent may use any action · the rules of contract v1 · approved by mei · credential ",
        r#"Before  {"name":"Okafor Catering","terms":"net 30","billed":€210.00}"#,
        r#"{"customer":"8841","orders":"1001-1004","amount":100500,"#,
        "HTTP 504",
        "unknown · 1 attempt",
        "│   ○ Invoice €1,005.00 for 1001-1004",
        "signed with mei's key in the workbench",
        "It went through in part, and some effects stand.",
        "17 minutes  in doubt · Invoice",
    ] {
        assert_has(&told, words);
    }
    let replay = replay(rig, run).await;
    let in_doubt = replay.lines.iter().position(|line| line.is_trouble()).unwrap();
    // Going back must not show anything that came later.
    for place in [replay.lines.len() - 1, in_doubt] {
        let signs: String =
            replay.frame(place).await.unwrap().sections[1].facts.iter().map(|fact| &*fact.label).collect();
        assert_eq!(signs, if place == in_doubt { "✓✓?·" } else { "↺!✗·" });
    }
    rig.sql("DELETE FROM runs; DELETE FROM steps; DELETE FROM cases; DELETE FROM terms").await.unwrap();
    assert_eq!(rig.cli(&format!("replay {run}")).await.ok(), told);
    rig.skip_the_checker();
}

async fn a_gap_and_an_altered_event_are_marked(rig: &Rig) {
    let run = rig.approved(refund(1250)).await;
    let damage = "DELETE FROM events WHERE n = 5; UPDATE events SET body = replace(body, 'ch_1', 'ch_2') WHERE n = 2";
    rig.sql(&format!("{}; {damage}", rig.db.drop_triggers())).await.unwrap();
    let replay = replay(rig, run).await;
    assert_eq!(
        [1, 4].map(|place| replay.standing(place).text),
        ["it does not verify", "its cause, event 5, is missing"]
    );
    assert_has(&replay.frame(6).await.unwrap().sections[1].facts[0].text, "cannot be rebuilt past event 4");
    assert_has(rig.cli(&format!("replay {run}")).await.ok(), "The record is flawed");
    rig.cli(&format!("audit export --run {run} -o -")).await.fails(1, "does not verify");
    rig.skip_the_checker();
}

async fn the_ways_in_and_about(rig: &Rig) {
    rig.approved(refund(690)).await;
    rig.approved(refund_on("ch_2", 100)).await;
    rig.fault(json!({ "on": "POST /refunds", "status": 504, "applies": 0 }));
    let run = rig.approved(refund(1250)).await;
    let mut bench = rig.bench().await;
    bench.sees("It did not").await;
    bench.press('v');
    bench.sees("Still unknown: 1 step").await;
    bench.press('[');
    bench.sees("sending → in doubt").await;
    bench.press('c');
    bench.sees("What    ← 504").await;
    bench.hit(KeyCode::Esc);
    bench.sees("sending → in doubt").await;
    assert_has(bench.press('x'), "Nothing is decided here");
    bench.press('E');
    bench.sees("Wrote").await;
    rig.cli(&format!("audit verify {}/exports/{run}.evidence.json", rig.home().display())).await.ok();
    assert_has(bench.hit(KeyCode::Esc), "Remedies");
    bench.press('T');
    bench.sees("2 runs").await;
    assert!(bench.text().contains("/target:charge/ch_1") && !bench.text().contains("ch_2"), "{}", bench.text());
    bench.press('j');
    bench.hit(KeyCode::Enter);
    bench.sees("planned · Refund €6.90").await;
    assert_eq!(rig.run(run).await.cases().map(|case| case.decisions.len()).sum::<usize>(), 1);
}

/// A key's frame is drawn before the background has read anything, however large that is.
async fn keys_do_not_wait_for_a_huge_run(rig: &Rig) {
    rig.huge_run().await;
    let mut bench = rig.bench().await;
    bench.press('5');
    bench.press('r');
    bench.sees("1 run").await;
    bench.hit(KeyCode::Enter);
    bench.sees("Event 1 of 50,006").await;
    assert_has(bench.press('G'), "Event 50,006 of 50,006");
    bench.sees("What  submitted it again").await;
    bench.press('g');
    bench.press('j');
    assert_has(bench.press('j'), "Event 5 of");
    bench.sees("HTTP 200").await;
    assert!(bench.hit(KeyCode::End).contains("xxx…"), "{}", bench.text());
    rig.skip_the_checker();
}

async fn a_bundle_is_replayed_on_a_terminal(rig: &Rig) {
    let (run, file) = (rig.incident().await, rig.file("run.json", ""));
    rig.cli(&format!("audit export --run {run} -o {file}")).await.ok();
    let (key, nowhere) = (rig.cli("audit key").await.ok(), rig.home().join("none").display().to_string());
    let mut pty = Pty::start(&["replay", &file, "--key", key.trim(), "--home", &nowhere], Vec::new(), (120, 36));
    pty.sees("verified · anchored").await;
    pty.press("]", "sending → in doubt").await;
    pty.press("v", "What mei saw").await;
    pty.sees("The plan").await;
    pty.press("\x1b", "The run at this moment").await;
    pty.press("1", "this is a bundle").await;
    pty.quit().await;
}
