//! Processes that are killed, and workers that stall.

use futures_util::future::join_all;
use indoubt::domain::digest::Digest;
use indoubt::domain::run::RunState;

use crate::support::*;

on_both_stores!(
    a_worker_killed_after_sending_leaves_a_doubt_and_no_resend,
    a_late_reply_from_a_paused_worker_settles_the_doubt,
    eight_processes_killed_at_random_leave_every_chain_whole,
);

async fn a_worker_killed_after_sending_leaves_a_doubt_and_no_resend(rig: &Rig) {
    rig.amend_contract("[systems.carrier]", "[systems.carrier]\ntimeout = \"2s\"").await;
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 600_000, "unlisted_ms": 600_000 }));
    let mut server = rig.serve().await;
    let run = server.call("POST /v1/runs", saga([waybill("1001")])).await.1["id"].as_str().unwrap().parse().unwrap();
    until("it is sent", async || !rig.effects().is_empty()).await;
    server.process.kill().await.unwrap();

    let _restarted = rig.serve().await;
    until("the lease lapses", async || rig.states(run).await == "needs_human: in_doubt").await;
    assert_eq!(rig.shop.writes(), ["POST /waybills"]);
}

async fn a_late_reply_from_a_paused_worker_settles_the_doubt(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 1_000, "unlisted_ms": 600_000 }));
    let server = rig.serve().await;
    let run = server.call("POST /v1/runs", saga([waybill("1001")])).await.1["id"].as_str().unwrap().parse().unwrap();
    until("it is sent", async || !rig.effects().is_empty()).await;
    // This worker's clock runs ahead, so to it the server has been silent for longer than its lease.
    rig.clock.advance(Span::minutes(10));
    rig.work().await;
    until("the reply is recorded", async || rig.states(run).await == "succeeded: succeeded").await;
    assert_eq!(rig.shop.writes(), ["POST /waybills"]);
}

async fn eight_processes_killed_at_random_leave_every_chain_whole(rig: &Rig) {
    let tokens =
        [rig.token.clone(), rig.add_agent("rival", "globex", "*", indoubt::domain::step::Tier::External).await];
    let life = async |process: usize| {
        let mut accepted = Vec::new();
        for round in 0..3 {
            let mut server = Server::start(rig.command(), &tokens[process % 2]).await;
            let dice = Digest::of_value(&(process, round));
            for n in 0..1 + dice.bytes()[0] % 3 {
                let name = format!("{process}-{round}-{n}");
                let (status, run) = server.call("POST /v1/runs", saga([waybill(&name), reserve(&name)])).await;
                assert_eq!(status, 202, "{run}");
                accepted.push(run["id"].as_str().unwrap().parse().unwrap());
            }
            tokio::time::sleep(std::time::Duration::from_millis(dice.bytes()[1].into())).await;
            server.process.kill().await.unwrap();
        }
        accepted
    };
    let accepted = join_all((0..8).map(life)).await.concat();
    rig.pass(Span::minutes(10)).await;
    for run in accepted {
        let state = rig.run(run).await.state;
        assert!(matches!(state, RunState::Succeeded | RunState::NeedsHuman), "{}", rig.states(run).await);
    }
    assert_has(rig.cli("audit verify").await.ok(), "tenant:globex");
}
