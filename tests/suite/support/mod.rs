mod bench;
mod binary;
mod callers;
mod clock;
mod cluster;
mod database;
mod invariants;
mod manual;
mod mcp;
mod over_http;
mod over_json;
mod payouts;
mod peers;
mod picture;
mod plans;
mod pty;
mod relay;
mod repairs;
mod rig;
mod simulation;
mod tables;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use bench::Bench;
pub use binary::{Output, PROGRAM, Server, indoubt, pytest, run, signal};
pub use callers::{Door, House};
pub use clock::TestClock;
pub use cluster::Cluster;
pub use database::{Db, execute};
pub use indoubt::domain::types::case::{CaseKind, Remedy};
pub use indoubt::domain::types::command::RunOrder;
pub use indoubt::domain::value::ids::RunId;
pub use indoubt::domain::value::time::Span;
pub use manual::{blocks, example};
pub use mcp::*;
pub use over_http::*;
pub use payouts::*;
pub use peers::*;
pub use picture::Picture;
pub use plans::*;
pub use pty::Pty;
pub use relay::{Fate, relay, relay_to, writes_events};
pub use rig::Rig;
pub use serde_json::{Value, json};
pub use simulation::{Crew, EpisodeOutcome, RUNS_A_SEED, Simulation, episode};
pub use tables::*;

/// How long a test waits for something that must come. It is never a measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Makes a SQLite and a PostgreSQL test of each `async fn story(rig: &Rig)`.
macro_rules! on_both_stores {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                crate::support::Rig::play(crate::support::Db::Sqlite, super::$story).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                if let Some(db) = crate::support::Db::postgres().await {
                    crate::support::Rig::play(db, super::$story).await;
                }
            }
        }
    )+};
}

/// The same for stories in which the store plays no part of its own.
macro_rules! on_sqlite {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                crate::support::Rig::play(crate::support::Db::Sqlite, super::$story).await;
            }
        }
    )+};
}

/// The value of a variable that points at an outside program. Without it, says once what is skipped.
pub fn outside(variable: &'static str, skipped: &str) -> Option<String> {
    static TOLD: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let value = std::env::var(variable).ok();
    assert!(value.is_some() || std::env::var_os("INDOUBT_TEST_ALL").is_none(), "{variable} must be set here");
    let mut told = TOLD.lock().unwrap();
    if value.is_none() && !told.contains(&variable) {
        told.push(variable);
        // The test runner would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "\nSKIPPED: {skipped}. Set {variable}, or run .ci/run.");
    }
    value
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// `PROPTEST_CASES` asks for more cases than these.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        max_shrink_iters: 40,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Every file under `path`.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Seeded values, for a property that needs a rig.
pub fn samples<S: proptest::strategy::Strategy>(strategy: S, n: u32) -> Vec<S::Value> {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::new(seeded(n));
    Vec::from_iter((0..runner.config().cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()))
}
