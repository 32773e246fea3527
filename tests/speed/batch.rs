//! A batch of 20,000 payouts in the workbench.

use crossterm::event::KeyCode;

use crate::Times;
use crate::support::*;

/// The keys that are timed, in the order in which they are pressed. Enter gives the reason, and Esc ends the grouping.
const KEYS: [(&str, &str); 6] = [
    ("listing a finding and leaving it out", "]D\r]\x1b"),
    ("sorting", "ooooo"),
    ("moving", "jjGk"),
    ("grouping", "===oj\x1b"),
    ("typing a filter", "/example email:user1*\r"),
    ("leaving 11,000 rows out and moving on", "D\r\x1bjj"),
];

pub async fn opening(rig: &Rig, store: &str) {
    rig.extend_contract(PAYOUTS).await;
    let mut steps = Vec::from_iter((0..20_000).map(|n| payout(50_000 + n, n)));
    steps[400..430].iter_mut().for_each(|step| step["params"]["iban"] = "LT601010".into());
    steps[900]["params"]["email"] = "someone@mall.example".into();
    let case = rig.case(rig.submit(batch(steps)).await).await.id;

    let mut open = Times::default();
    let mut keys = <[Times; KEYS.len()]>::default();
    for _ in 0..11 {
        // A new workbench opens on the only queue that has a case, and has read nothing of it yet.
        let opened = open.add(async {
            let mut bench = rig.bench().await;
            bench.sees("is in 30 rows").await;
            bench
        });
        let mut bench = opened.await;
        for ((_, pressed), times) in KEYS.iter().zip(&mut keys) {
            for key in pressed.chars().map(code_of) {
                times.add(async { drop(bench.hit(key)) }).await;
            }
        }
        assert_has(bench.text(), "left out");
        bench.quit().await;
        let review = rig.home().join(format!("reviews/mei/{case}.json"));
        std::fs::remove_file(review).unwrap();
    }
    open.print(&format!("batch, {store}: from the start to 20,000 items and their findings"));
    for ((what, _), times) in KEYS.iter().zip(keys) {
        times.print(&format!("batch, {store}: {what}"));
    }
}

fn code_of(key: char) -> KeyCode {
    match key {
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    }
}
