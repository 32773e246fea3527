//! Seeded faulty runs. `INDOUBT_TEST_SEEDS=812..813` replays one seed, and a wider range plays more.

use std::collections::BTreeMap;
use std::panic::RefUnwindSafe;

use crate::support::*;

fn play<T>(episode: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(episode)
}

/// Returns how many kinds of mishap have struck, unless other seeds than `usual` were asked for.
fn play_seeds(usual: &str, episode: impl Fn(u64) -> Option<EpisodeOutcome> + RefUnwindSafe) -> Option<usize> {
    let seeds = std::env::var("INDOUBT_TEST_SEEDS").unwrap_or(usual.into());
    let (from, to): (u64, u64) = seeds.split_once("..").map(|(a, b)| (a.parse().unwrap(), b.parse().unwrap())).unwrap();
    let (mut tally, mut failed) = (BTreeMap::<_, usize>::new(), Vec::new());
    for seed in from..to {
        match std::panic::catch_unwind(|| episode(seed)).map_err(drop).transpose()? {
            Ok(outcome) if outcome.broken.is_empty() => {
                outcome.tally.into_iter().for_each(|(mishap, times)| *tally.entry(mishap).or_default() += times);
            }
            outcome => {
                println!("seed {seed}: {:?}", outcome.map(|it| it.broken).ok());
                failed.push(seed);
            }
        }
    }
    println!("{} runs, with {tally:?}", (to - from) as usize * RUNS_A_SEED);
    assert_eq!(failed, [0; 0], "these seeds failed");
    (seeds == usual).then_some(tally.len())
}

fn one_by_one(seed: u64) -> EpisodeOutcome {
    play(episode(Db::Sqlite, Crew::OneByOne, seed))
}

#[test]
fn the_invariants_hold_whatever_fails_and_whatever_is_decided() {
    assert!(play_seeds("0..8", |seed| Some(one_by_one(seed))).is_none_or(|kinds| kinds >= 18), "a mishap never struck");
}

#[test]
fn they_hold_with_several_workers_that_serve_on_postgres() {
    let serving = |seed| play(async { Some(episode(Db::postgres().await?, Crew::Serving, seed).await) });
    assert!(play_seeds("0..3", serving).is_none_or(|kinds| kinds >= 12), "too few mishaps struck");
}

#[test]
fn a_double_send_breaks_the_invariants_even_when_a_probe_notices_it() {
    play(async {
        let rig = Rig::at(Db::Sqlite, "2030-03-04T14:02:00Z".parse().unwrap()).await;
        let mut simulation = Simulation::on(&rig, Crew::OneByOne, "").await;
        simulation.plant_a_double_send();
        let run = simulation.submit("bot", &refund(1_250)).await.unwrap();
        simulation.settle(&mut Vec::new()).await;
        assert!(rig.run(run).await.cases().any(|case| case.kind == CaseKind::Mismatch), "the probe saw both records");
        assert_eq!(simulation.broken().await, ["“Refund €12.50 on ch_1” was sent more than once"]);
    });
}

#[test]
fn a_seed_replays_to_the_last_byte() {
    assert_eq!(one_by_one(1).head, one_by_one(1).head);
}
