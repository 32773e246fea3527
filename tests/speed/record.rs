//! Replaying a huge run, and verifying a store.

use std::time::Instant;

use crossterm::event::KeyCode;

use crate::Times;
use crate::flow::{PLAIN, in_lanes, three_steps};
use crate::support::*;

pub async fn replay(rig: &Rig, store: &str) {
    rig.huge_run().await;
    let [mut open, mut key, mut detail] = <[Times; 3]>::default();
    for _ in 0..3 {
        let mut bench = rig.bench().await;
        bench.press('5');
        bench.press('r');
        bench.sees("1 run").await;
        open.add(async {
            bench.hit(KeyCode::Enter);
            bench.sees("Who ").await;
        })
        .await;
        for press in "jjjGkkkkgjjz]z".chars().cycle().take(140) {
            key.add(async { bench.press(press) }).await;
        }
        bench.press('g');
        bench.sees("proposed 1 step  ").await;
        bench.sees("Basis  contract").await;
        bench.press('j');
        detail
            .add(async {
                bench.press('j');
                bench.sees("HTTP 200").await;
            })
            .await;
    }
    open.print(&format!("replay, {store}: opening a run of 50,000 events"));
    key.print(&format!("replay, {store}: from a key to its frame"));
    detail.print(&format!("replay, {store}: until a reply of 10 MB is shown"));
}

pub async fn verify(rig: &Rig, store: &str) {
    rig.apply_contract(PLAIN).await;
    let server = rig.serve().await;
    in_lanes(32, async |n| n < 5_000 && server.call("POST /v1/runs?wait=30s", three_steps("plain", n)).await.0 == 200)
        .await;
    drop(server);
    for flags in ["", " --chains-only"] {
        let start = Instant::now();
        let found = rig.cli(&format!("audit verify --json{flags}")).await.json();
        let rate = found["events"].as_f64().unwrap() / start.elapsed().as_secs_f64();
        println!("verify{flags}, {store}: {} events, {rate:.0} a second", found["events"]);
    }
}
