//! `cargo bench [WORD]` times the real code in a release build. A word picks the parts that have it in their names.

#[allow(dead_code, unused_macros, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod batch;
mod flow;
mod guard;
mod large;
mod record;
mod search;
mod team;

use std::time::{Duration, Instant};

use indoubt::domain::value::clock::Clock;
use indoubt::home::SystemClock;
use support::*;

/// The times that one thing took.
#[derive(Default)]
struct Times(Vec<Duration>);

impl Times {
    async fn add<T>(&mut self, work: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let done = work.await;
        self.0.push(start.elapsed());
        done
    }

    fn print(mut self, what: &str) {
        self.0.sort();
        let millis = |at: usize| self.0[at].as_secs_f64() * 1e3;
        let runs = self.0.len();
        let (median, p99) = (millis(runs / 2), millis((runs * 99).div_ceil(100) - 1));
        println!("{what:<64} median {median:>8.1} ms   p99 {p99:>8.1} ms   of {runs}");
    }
}

async fn demo() {
    let mut times = Times::default();
    for _ in 0..5 {
        let mut pty = Pty::start(&["demo"], Vec::new(), (120, 36));
        times.add(pty.sees("Remedies")).await;
        pty.quit().await;
    }
    times.print("demo: from its start to the first case");
}

async fn on(db: Option<Db>, part: impl AsyncFn(&Rig)) {
    let Some(db) = db else { return };
    Rig::play(db, async |rig| {
        rig.skip_the_checker();
        part(rig).await;
    })
    .await;
}

async fn on_each_store(part: impl AsyncFn(&Rig, &str)) {
    on(Some(Db::Sqlite), async |rig| part(rig, "SQLite").await).await;
    on(Db::postgres().await, async |rig| part(rig, "PostgreSQL").await).await;
}

/// Only PostgreSQL takes commits from several workers at once.
async fn workers() {
    let mut rigs = Vec::new();
    for _ in 0..5 {
        let Some(db) = Db::postgres().await else { return };
        rigs.push(Rig::at(db, SystemClock.now()).await);
    }
    flow::workers(&rigs).await;
    for rig in rigs {
        rig.skip_the_checker();
        rig.finish().await;
    }
}

#[tokio::main]
async fn main() {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    if "demo".contains(&word) {
        demo().await;
    }
    if "throughput".contains(&word) {
        on_each_store(flow::throughput).await;
    }
    if "workers".contains(&word) {
        workers().await;
        for count in [1, 3] {
            on(Db::postgres().await, async |rig| flow::slow_system(rig, count).await).await;
        }
    }
    if "neighbour".contains(&word) {
        on(Db::postgres().await, flow::neighbour).await;
    }
    if "decision".contains(&word) {
        on_each_store(flow::decision).await;
    }
    if "team".contains(&word) {
        on_each_store(team::workbenches).await;
    }
    if "guard".contains(&word) {
        on_each_store(guard::passed_read).await;
    }
    if "list".contains(&word) {
        on_each_store(flow::list).await;
    }
    if "large".contains(&word) {
        on_each_store(large::workbench).await;
    }
    if "batch".contains(&word) {
        on_each_store(batch::opening).await;
    }
    if "replay".contains(&word) {
        on_each_store(record::replay).await;
    }
    if "search".contains(&word) {
        on(Some(Db::Sqlite), search::writes).await;
    }
    if "verify".contains(&word) {
        on_each_store(record::verify).await;
    }
}
