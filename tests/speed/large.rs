//! The real workbench in a pseudo-terminal, on a store with many open cases and ten times as many events.

use std::time::Duration;

use indoubt::domain::log::event::Actor;
use indoubt::domain::state::run::Input;
use indoubt::store::Change;

use crate::Times;
use crate::flow::{PLAIN, in_lanes, three_steps};
use crate::support::*;

const SIZE: (u16, u16) = (120, 36);
const IDLE_FOR: Duration = Duration::from_secs(60);

/// Each run waits for approval, and its agent has asked again until it has ten events.
async fn fill(rig: &Rig, cases: std::ops::Range<usize>) {
    let add = async |n: usize| {
        let mut run = rig.propose(saga([step("gated", json!({ "key": n.to_string() }))])).await.unwrap().run;
        let (agent, now) = (Actor::Agent("bot".parse().unwrap()), rig.app.now());
        let repeats =
            Vec::from_iter((run.events..10).flat_map(|_| run.handle(&Input::Duplicate, agent.clone(), now).unwrap()));
        rig.app.store.commit(Change::of_run(&run, repeats)).await.unwrap().is_ok()
    };
    in_lanes(256, async |n| n < cases.len() && add(cases.start + n).await).await;
    rig.clock.catch_up();
    rig.app.integrity.anchor().await.unwrap();
}

/// A field of `/proc/PID/FILE`, which only Linux has.
fn of_process(pty: &Pty, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", pty.child.process_id().unwrap())).unwrap()
}

fn cpu_seconds(pty: &Pty) -> f64 {
    of_process(pty, "stat").split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

pub async fn workbench(rig: &Rig, store: &str) {
    rig.apply_contract(&format!("{PLAIN}\n[limits]\nopen_cases = 1_000_000")).await;
    for (from, to) in [(0, 10_000), (10_000, 100_000)] {
        fill(rig, from..to).await;
        let mut times = Times::default();
        for _ in 0..11 {
            let start = async {
                let pty = Pty::start(&[], rig.variables(), SIZE);
                pty.sees("Remedies").await;
                pty
            };
            times.add(start).await.quit().await;
        }
        times.print(&format!("large, {store}: first case of {to}, {} events", rig.app.store.stamp().await.unwrap()));
    }
    let mut pty = Pty::start(&[], rig.variables(), SIZE);
    tokio::time::sleep(Duration::from_secs(5)).await;
    let before = cpu_seconds(&pty);
    tokio::time::sleep(IDLE_FOR).await;
    println!("large, {store}: idle, {:.2}% of a core", (cpu_seconds(&pty) - before) / IDLE_FOR.as_secs_f64() * 100.0);

    let (server, mut times) = (rig.serve().await, Times::default());
    let write = in_lanes(1, async |n| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        server.call("POST /v1/runs", three_steps("plain", n)).await.0 == 202
    });
    let keys = async {
        for place in 2..=1_001 {
            tokio::time::sleep(Duration::from_millis(15)).await;
            times.add(pty.press("j", &format!(" {}/", indoubt::domain::value::text::grouped(place)))).await;
        }
    };
    tokio::select! {
        _ = write => panic!("a write was refused"),
        () = keys => {}
    }
    times.print(&format!("large, {store}: key to frame, with writes going on"));
    let status = of_process(&pty, "status");
    println!("large, {store}: peak memory {}", status.lines().find_map(|it| it.strip_prefix("VmHWM:")).unwrap().trim());
}
