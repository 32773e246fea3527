//! A store goes back to a moment after its last anchor, by no doing of indoubt's. Nothing is sent twice for it.

use std::path::PathBuf;

use indoubt::app::{App, Setup};
use indoubt::domain::value::error::Kind;
use indoubt::home::Home;
use indoubt::worker::Worker;

use crate::support::*;

on_sqlite!(
    a_running_worker_holds_and_so_does_a_restarted_one,
    a_store_that_has_grown_again_is_still_behind,
    a_release_does_not_excuse_a_loss_that_follows_it_at_once,
    the_workers_of_other_homes_hold_once_one_has_noticed,
    a_write_that_may_repeat_a_lost_one_is_confirmed_until_it_no_longer_could,
    an_approval_from_before_the_loss_was_found_is_asked_for_again,
    a_lost_revocation_leaves_the_token_suspended,
    a_retry_of_a_lost_send_is_the_request_that_was_approved,
    a_retry_that_was_waiting_to_leave_is_dropped,
    nothing_is_sent_while_the_head_cannot_be_noted,
);

/// As a replica that stops following, or a snapshot of the database's disk.
async fn snapshot(rig: &Rig) -> PathBuf {
    let file = rig.home().join("snapshot.db");
    rig.app.store.copy_to(&file).await.unwrap();
    file
}

async fn go_back_to(rig: &Rig, snapshot: PathBuf) {
    rig.app.store.lock_for_replacing().await.unwrap().replace_with(&snapshot).await.unwrap();
}

/// A refund that is approved, and that the worker has not sent yet.
async fn queued_refund(rig: &Rig) -> RunId {
    let run = rig.submit(refund(1250)).await;
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    assert_eq!(rig.effects(), [""; 0]);
    run
}

async fn a_running_worker_holds_and_so_does_a_restarted_one(rig: &Rig) {
    let run = queued_refund(rig).await;
    let before = snapshot(rig).await;
    rig.work().await;
    go_back_to(rig, before).await;

    assert_eq!(rig.worker.carry_on(run).await.unwrap_err().kind, Kind::Held);
    rig.cli(&format!("runs resume {run}")).await.fails(1, "store has lost events: tenant:acme has");
    rig.cli("audit verify").await.fails(1, "it was cut off with all that came after it: this home had written");
    rig.cli("audit anchor").await.fails(1, "has lost events");

    assert_has(rig.cli("audit release --reason Failover").await.ok(), "On record as lost: tenant:acme has");
    rig.work().await;
    assert_eq!(rig.report(run).await["steps"][0]["note"], "found by a probe");
    assert_eq!((rig.states(run).await.as_str(), rig.shop.writes().len()), ("succeeded: succeeded", 1));
}

async fn a_store_that_has_grown_again_is_still_behind(rig: &Rig) {
    let run = queued_refund(rig).await;
    let before = snapshot(rig).await;
    rig.work().await;
    go_back_to(rig, before).await;
    for order in 0..12 {
        rig.propose(saga([waybill(&order.to_string())])).await.unwrap();
    }
    assert_eq!(rig.worker.carry_on(run).await.unwrap_err().kind, Kind::Held);
    rig.cli("audit release --reason Failover").await.ok();
    rig.work().await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
    assert_eq!(rig.queue(&[CaseKind::Confirmation]).await.len(), 12, "they came in before anyone knew of the loss");
}

async fn a_release_does_not_excuse_a_loss_that_follows_it_at_once(rig: &Rig) {
    rig.app.integrity.accept_loss(&rig.mei.name, false).await.unwrap();
    rig.clock.advance(Span::seconds(1));
    let run = rig.propose(refund(1250)).await.unwrap().run.id;
    // The clock stands still from here on.
    rig.app.integrity.release(&rig.mei.name, "The first failover").await.unwrap();
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    let before = snapshot(rig).await;
    rig.work().await;
    go_back_to(rig, before).await;

    assert_eq!(rig.worker.carry_on(run).await.unwrap_err().kind, Kind::Held);
    rig.app.integrity.release(&rig.mei.name, "The second failover").await.unwrap();
    rig.work().await;
    assert_eq!(rig.effects().len(), 1);
}

async fn the_workers_of_other_homes_hold_once_one_has_noticed(rig: &Rig) {
    let other_home = tempfile::tempdir().unwrap();
    std::fs::create_dir(other_home.path().join("keys")).unwrap();
    std::fs::copy(rig.home().join("keys/installation.key"), other_home.path().join("keys/installation.key")).unwrap();
    let setup = Setup { home: Home::at(Some(other_home.path().into())).unwrap(), ..rig.app.setup.clone() };
    let other = App::open(setup).await.unwrap();

    let run = queued_refund(rig).await;
    let before = snapshot(rig).await;
    Worker::new(&other).unwrap().carry_on(run).await.unwrap();
    go_back_to(rig, before).await;
    let mut command = rig.command();
    command.env("INDOUBT_HOME", other_home.path());
    let server = Server::start(command, &rig.token).await;
    until("this home is held too", async || rig.app.integrity.require_unheld(true).await.is_err()).await;
    drop(server);

    assert_eq!(rig.worker.carry_on(run).await.unwrap_err().kind, Kind::Held);
    assert_has(rig.mei.status().await.unwrap().warning.unwrap(), "audit release");
    rig.cli("audit release --reason Failover").await.ok();
    other.integrity.require_unheld(true).await.expect("one release is enough for every home");
    let next = rig.propose(refund_on("ch_2", 700)).await.unwrap().run.id;
    let page = rig.case(next).await;
    rig.hand_in(&rig.mei, &page, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    Worker::new(&other).unwrap().carry_on(next).await.unwrap();
    rig.work().await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1", "Refunded €7.00 on ch_2"]);
}

async fn a_write_that_may_repeat_a_lost_one_is_confirmed_until_it_no_longer_could(rig: &Rig) {
    let before = snapshot(rig).await;
    rig.submit(saga([waybill("1001")])).await;
    go_back_to(rig, before).await;
    assert_has(rig.cli("audit release --reason Failover").await.ok(), "a person confirms it");

    let again = rig.submit(saga([waybill("1001")])).await;
    assert_has(rig.situation(again).await, "the same write may have been sent before");
    rig.decide(again, Remedy::Reject).await;
    rig.pass(Span::hours(23)).await;
    let early = rig.submit(saga([waybill("1002")])).await;
    rig.decide(early, Remedy::Reject).await;
    rig.pass(Span::hours(2)).await;
    rig.submit(saga([waybill("1003")])).await;
    assert_eq!(rig.effects(), ["Made waybill WB101 for 1001", "Made waybill WB102 for 1003"]);
    // The first waybill's run is in the lost part.
    rig.skip_the_checker();
}

async fn an_approval_from_before_the_loss_was_found_is_asked_for_again(rig: &Rig) {
    let before = snapshot(rig).await;
    rig.approved(saga([mail("Sorry")])).await;
    go_back_to(rig, before).await;
    rig.clock.advance(Span::seconds(1));
    let again = rig.propose(saga([mail("Sorry")])).await.unwrap().run.id;
    rig.cli("audit release --reason Failover").await.ok();

    rig.decide(again, Remedy::Approve).await;
    assert_has(rig.situation(again).await, "the same write may have been sent before");
    assert_eq!(rig.effects().len(), 1);
    rig.skip_the_checker();
}

async fn a_lost_revocation_leaves_the_token_suspended(rig: &Rig) {
    let leaked = rig.add_agent("leaky", "acme", "*", indoubt::domain::types::step::Tier::External).await;
    let before = snapshot(rig).await;
    rig.cli("agents revoke leaky").await.ok();
    go_back_to(rig, before).await;
    assert_has(rig.cli("audit release --reason Failover").await.ok(), "tokens are suspended: bot and leaky");

    rig.cli("agents resume bot").await.ok();
    rig.cli("agents resume bot").await.fails(1, "is not suspended");
    rig.propose(refund(1250)).await.unwrap();
    let refused = indoubt::agent::AgentSession::with_token(&rig.app, &leaked).await.err().unwrap();
    assert_has(refused, "this token is suspended");
    assert_eq!(rig.cli("agents list --json").await.json()[1]["suspended"], true);
}

async fn a_retry_that_was_waiting_to_leave_is_dropped(rig: &Rig) {
    rig.fault(json!({ "on": "POST /mails", "applies": 0, "cut": true }));
    let run = rig.approved(saga([mail("Sorry")])).await;
    rig.pass(Span::minutes(10)).await;
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Retry).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    let before = snapshot(rig).await;
    rig.work().await;
    go_back_to(rig, before).await;

    rig.cli("audit release --reason Failover").await.ok();
    rig.work().await;
    assert_eq!(rig.effects().len(), 1);
    // The retry's attempt is in the lost part.
    rig.skip_the_checker();
}

async fn nothing_is_sent_while_the_head_cannot_be_noted(rig: &Rig) {
    let run = queued_refund(rig).await;
    let notes = files_in(&rig.home().join("heads"));
    for note in &notes {
        std::fs::write(note, "{").unwrap();
    }
    assert_has(rig.worker.carry_on(run).await.unwrap_err(), "is not a note of a chain's head");
    assert_eq!(rig.effects(), [""; 0]);
    for note in &notes {
        std::fs::remove_file(note).unwrap();
    }
    rig.work().await;
    assert_eq!(rig.effects().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failover_to_a_lagging_postgres_standby_is_held() {
    let Some(primary) = Cluster::new().await else { return };
    let standby = primary.standby().await;
    Rig::play(Db::on(&primary.url()).await, async |rig| {
        let run = queued_refund(rig).await;
        standby.catch_up_and_stop_following(&primary).await;
        let server = rig.serve().await;
        rig.until_it_is(run, "succeeded: succeeded").await;

        standby.take_over_from(&primary);
        let told = async || rig.app.store.workers_say(Default::default()).await.ok().flatten().unwrap_or_default();
        until("the worker that is still running holds", async || told().await.contains("audit release")).await;
        assert_eq!(rig.states(run).await, "running: queued");
        rig.cli("audit verify").await.fails(1, "it was cut off");

        rig.cli("audit release --reason Failover").await.ok();
        rig.until_it_is(run, "succeeded: succeeded").await;
        assert_eq!(rig.shop.writes().len(), 1);
        drop(server);
    })
    .await;
}

async fn a_retry_of_a_lost_send_is_the_request_that_was_approved(rig: &Rig) {
    rig.shop.put("orders/1001", json!({ "status": "packed" }));
    let run = rig.submit(saga([readdress("approved")])).await;
    rig.app.integrity.accept_loss(&rig.mei.name, false).await.unwrap();
    rig.clock.advance(Span::seconds(1));
    rig.app.integrity.release(&rig.mei.name, "Failover").await.unwrap();
    rig.decide(run, Remedy::Approve).await;
    rig.shop.put("orders/1001", json!({ "address": "an outsider's", "version": 9 }));
    rig.pass(Span::minutes(10)).await;
    rig.decide(run, Remedy::Retry).await;
    assert_eq!((rig.shop.writes().len(), &rig.shop.get("orders/1001")["address"]), (1, &json!("an outsider's")));
}
