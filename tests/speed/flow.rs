//! Writes on their way: runs over HTTP, a decision's way to its effect, and a list from a fresh process.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use indoubt::domain::types::step::Tier;

use crate::Times;
use crate::support::*;

const IN_FLIGHT: usize = 16;
const LASTS: Duration = Duration::from_secs(10);

/// The least that a contract can say, so that it is indoubt's own work that is measured.
pub const PLAIN: &str = r#"
[systems.shop]
url = "${env.SHOP_URL}"
write_headers = { Authorization = "Bearer ${env.SHOP_WRITE_KEY}" }

[actions.plain]
system = "shop"
tier = "reversible"
params = { key = "string" }
write = { path = "/labels", json = { order = "${params.key}", ref = "${step.id}" } }

[actions.gated]
system = "shop"
tier = "financial"
params = { key = "string" }
write = { path = "/labels", json = { order = "${params.key}", ref = "${step.id}" } }
"#;

pub fn three_steps(first: &str, n: usize) -> Value {
    saga(
        [(first, 1), ("plain", 2), ("plain", 3)]
            .map(|(action, at)| step(action, json!({ "key": format!("{n}.{at}") }))),
    )
}

/// Calls `each` with the numbers from 0, `lanes` at a time, for as long as it says so. Returns how often it did.
pub async fn in_lanes(lanes: usize, each: impl AsyncFn(usize) -> bool) -> usize {
    let next = AtomicUsize::new(0);
    join_all((0..lanes).map(async |_| while each(next.fetch_add(1, Relaxed)).await {})).await;
    next.into_inner()
}

pub async fn throughput(rig: &Rig, store: &str) {
    rig.apply_contract(PLAIN).await;
    let (server, start) = (rig.serve().await, Instant::now());
    let runs = in_lanes(IN_FLIGHT, async |n| {
        assert_eq!(server.call("POST /v1/runs?wait=30s", three_steps("plain", n)).await.1["state"], "succeeded");
        start.elapsed() < LASTS
    });
    let (runs, seconds) = (runs.await, start.elapsed().as_secs_f64());
    assert_eq!(rig.effects().len(), 3 * runs);
    println!("throughput, {store}: {:.0} three-step runs a second, of {runs}", runs as f64 / seconds);
}

/// One tenant's small runs, one after another, while the same worker takes in another tenant's large batch.
pub async fn neighbour(rig: &Rig) {
    rig.apply_contract(PLAIN).await;
    let other = json!(rig.add_agent("rival", "globex", "*", Tier::External).await);
    let (server, mut times) = (rig.serve().await, Times::default());
    let large = batch((0..20_000).map(|n| step("gated", json!({ "key": n.to_string() })))).to_string();
    let small_runs = async {
        for n in 0.. {
            let run = times.add(server.call_with(&other, "POST /v1/runs?wait=30s", three_steps("plain", n))).await.1;
            assert_eq!(run["state"], "succeeded");
        }
    };
    tokio::select! {
        () = small_runs => {}
        (status, _) = server.call("POST /v1/runs", large) => assert_eq!(status, 202),
    }
    let slowest = times.0.iter().max().expect("a run has ended").as_millis();
    times.print(&format!("neighbour: a run beside a large batch (the slowest took {slowest} ms)"));
}

pub async fn decision(rig: &Rig, store: &str) {
    rig.apply_contract(PLAIN).await;
    let (_server, mut times, mut journal) = (rig.serve().await, Times::default(), rig.shop.journal());
    for n in 0..51 {
        let run = rig.propose(three_steps("gated", n)).await.unwrap().run.id;
        let page = rig.case(run).await;
        tokio::time::sleep(Duration::from_millis(50 + 7 * n as u64 % 50)).await;
        let decide = async {
            rig.hand_in(&rig.mei, &page, Remedy::Approve).await.unwrap();
            journal.wait_for(|effects| effects.len() > 3 * n).await.map(drop).unwrap();
        };
        times.add(decide).await;
        rig.until_it_is(run, "succeeded: succeeded succeeded succeeded").await;
    }
    times.print(&format!("decision, {store}: from one process to the effect of another"));
}

pub async fn list(rig: &Rig, store: &str) {
    rig.apply_contract(PLAIN).await;
    in_lanes(IN_FLIGHT, async |n| n < 2_000 && rig.propose(three_steps("gated", n)).await.is_ok()).await;
    let mut times = Times::default();
    for _ in 0..21 {
        assert_eq!(times.add(rig.cli("cases list --limit 50")).await.ok().lines().count(), 51);
    }
    times.print(&format!("list, {store}: 50 of 2,000 cases, the whole process"));
}

/// Three workers against one, with the same clients. Three installations that share nothing show what it costs on this
/// machine to have three processes at all. That takes five `rigs`. The setups take turns, since a shared machine's speed drifts.
pub async fn workers(rigs: &[Rig]) {
    const ROUNDS: usize = 5;
    const ROUND_LASTS: Duration = Duration::from_secs(2);
    let serve = async |at: usize| rigs[at].serve().await;
    for rig in rigs {
        rig.apply_contract(PLAIN).await;
    }
    let setups = [
        ("one", join_all([0].map(serve)).await),
        ("three on one chain", join_all([1, 1, 1].map(serve)).await),
        ("three that share nothing", join_all([2, 3, 4].map(serve)).await),
    ];
    let mut totals = [(0, Duration::ZERO); 3];
    for _ in 0..ROUNDS {
        for ((_, servers), (runs, time)) in setups.iter().zip(&mut totals) {
            let (first, start) = (*runs, Instant::now());
            *runs += in_lanes(IN_FLIGHT, async |n| {
                let server = &servers[n % servers.len()];
                assert_eq!(
                    server.call("POST /v1/runs?wait=30s", three_steps("plain", first + n)).await.1["state"],
                    "succeeded"
                );
                start.elapsed() < ROUND_LASTS
            })
            .await;
            *time += start.elapsed();
        }
    }
    for ((name, _), (runs, time)) in setups.iter().zip(totals) {
        println!("workers, {name}: {:.0} three-step runs a second", runs as f64 / time.as_secs_f64());
    }
}

/// Three against one, with a system so slow that a worker's slots are what limits it. All runs come in through the first worker.
pub async fn slow_system(rig: &Rig, count: usize) {
    const CLIENTS: usize = 600;
    const WARM_UP: Duration = Duration::from_secs(9);
    const MEASURED: Duration = Duration::from_secs(18);
    rig.apply_contract(PLAIN).await;
    rig.fault(json!({ "on": "POST /labels", "delay_ms": 3_000, "times": 1_000_000 }));
    let servers = join_all((0..count).map(|_| rig.serve())).await;
    let clients = in_lanes(CLIENTS, async |n| {
        servers[0].call("POST /v1/runs?wait=30s", saga([step("plain", json!({ "key": n.to_string() }))])).await.0 < 300
    });
    let measure = async {
        tokio::time::sleep(WARM_UP).await;
        let before = rig.effects().len();
        tokio::time::sleep(MEASURED).await;
        (rig.effects().len() - before) as f64 / MEASURED.as_secs_f64()
    };
    tokio::select! {
        _ = clients => panic!("the runs were refused"),
        rate = measure => println!("workers, {count}: {rate:.1} writes a second to a system that takes 3 s"),
    }
}
