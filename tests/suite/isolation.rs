//! One slow system, one stalled worker or one odd request does not stop the rest.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use indoubt::agent::{AgentSession, Submission};
use indoubt::app::{App, Setup};
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::clock::Clock;
use indoubt::domain::value::digest::Digest;
use indoubt::domain::value::ids::WorkerId;
use indoubt::home::SystemClock;
use indoubt::worker::Worker;
use sqlx::{Connection, PgConnection};
use tokio::net::TcpListener;

use crate::support::*;

on_both_stores!(
    a_hung_systems_backlog_leaves_slots_for_another_tenant,
    a_lease_keeps_other_workers_away_until_its_worker_falls_silent,
    a_throttled_system_is_tried_by_one_write_at_a_time,
    a_batch_on_one_target_lines_up_a_few_and_keeps_its_order,
);
on_sqlite!(
    a_far_retry_after_does_not_outlast_the_write,
    one_write_whose_read_fails_is_no_outage,
    a_url_that_is_too_long_is_refused,
    a_costly_rule_counts_as_matched,
    an_agent_at_its_limits_costs_the_system_no_reads,
    a_body_with_too_many_values_is_refused,
    what_changes_during_a_send_holds_for_the_next_step,
    an_approved_batch_on_one_target_costs_the_same_for_each_item,
    a_change_by_someone_else_voids_all_of_a_batch_on_its_target,
    items_that_drop_out_do_not_hide_such_a_change,
);

const READ: &str = "read = { path = '/orders/${params.order}' }";

async fn a_hung_systems_backlog_leaves_slots_for_another_tenant(rig: &Rig) {
    rig.skip_the_checker();
    let hung = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let system = format!("[systems.app]\nurl = 'http://{}'\ntimeout = '10m'", hung.local_addr().unwrap());
    rig.extend_contract(&format!("{system}\n{NOTES}")).await;
    for order in 0..300 {
        rig.propose(saga([note(order)])).await.unwrap();
    }
    let other = json!(rig.add_agent("rival", "globex", "*", Tier::External).await);
    let server = rig.serve().await;
    let _first_write = hung.accept().await.unwrap();
    let (_, run) = server.call_with(&other, "POST /v1/runs?wait=50s", saga([waybill("1001")])).await;
    assert_eq!(run["state"], "succeeded");
}

async fn a_lease_keeps_other_workers_away_until_its_worker_falls_silent(rig: &Rig) {
    let store = &rig.app.store;
    let run = rig.propose(saga([waybill("1001")])).await.unwrap().run.id;
    let now = rig.app.now();
    let [first, second] = [1_u8, 2].map(|n| WorkerId::new(now, Digest::of(&[&[n]])));
    store.beat(first, now, "").await.unwrap();
    store.beat(second, now, "").await.unwrap();
    let claim = async |worker, at| store.claim(worker, at, &[run]).await.unwrap().len();

    let (one, other) = tokio::join!(claim(first, now), claim(second, now));
    assert_eq!(one + other, 1);
    let (holder, rival) = if one == 1 { (first, second) } else { (second, first) };
    assert!(store.due_for(rival, (now, now), &[], 10).await.unwrap().is_empty());
    assert_eq!(store.due_for(holder, (now, now), &[], 10).await.unwrap()[0].holder, Some(holder));

    store.give_back(holder, run).await.unwrap();
    assert_eq!((claim(rival, now).await, claim(holder, now).await), (1, 0));
    assert_eq!(claim(holder, now + Span::seconds(8)).await, 1);
}

async fn a_throttled_system_is_tried_by_one_write_at_a_time(rig: &Rig) {
    let is_over = Arc::new(AtomicBool::new(false));
    let takes = is_over.clone();
    let server =
        Listener::answering(move |_, _| (if takes.load(SeqCst) { 200 } else { 429 }, json!({ "id": 1 }))).await;
    rig.connect(&server, NOTES).await;
    let run = rig.submit(batch((0..60).map(note))).await;
    let at_first = server.heard("POST").len();
    assert!(at_first <= 32, "{at_first} calls");

    // The pause doubles: 0.5, 1, 2, 4, 8, 16 and 32 seconds after the first.
    rig.pass(Span::seconds(40)).await;
    assert_eq!(server.heard("POST").len() - at_first, 7);
    is_over.store(true, SeqCst);
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 60 }));
}

/// The next step is checked before the answer is stored, and must not miss any of these.
async fn what_changes_during_a_send_holds_for_the_next_step(rig: &Rig) {
    let label = "[actions.label]\nsystem = 'shop'\ntier = 'reversible'\nparams = { order = 'string' }\n\
        write = { path = '/labels', json = { order = '${params.order}', ref = '${step.id}' } }\n";
    rig.extend_contract(label).await;
    for (name, state) in [("cancelled", "cancelled"), ("forbidden", "rejected")] {
        // Long enough for the change to be made on a busy machine.
        rig.fault(json!({ "on": "POST /labels", "delay_ms": 3_000, "times": 1 }));
        let labels = [1, 2].map(|n| step("label", json!({ "order": format!("{name} {n}") })));
        let run = rig.propose(saga(labels)).await.unwrap().run.id;
        let meanwhile = async {
            rig.until_it_is(run, "running: sending blocked").await;
            if name == "cancelled" {
                AgentSession::with_token(&rig.app, &rig.token).await.unwrap().cancel(run).await.unwrap();
            } else {
                rig.extend_contract(&format!("{label}rules = [{{ when = 'true', then = 'deny' }}]")).await;
            }
        };
        tokio::join!(rig.work(), meanwhile);
        assert_eq!(rig.report(run).await["steps"][1]["state"], state);
    }
    assert_eq!(rig.effects().len(), 2);
}

async fn approved_refunds_on_one_charge(rig: &Rig, count: i64) -> RunId {
    let run = rig.submit(batch((1..=count).map(|amount| refund(amount as _)["steps"][0].clone()))).await;
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    run
}

async fn an_approved_batch_on_one_target_costs_the_same_for_each_item(rig: &Rig) {
    let run = approved_refunds_on_one_charge(rig, 70).await;
    rig.work().await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 70 }));
    let replans = rig.events(run).await.iter().filter(|event| event["type"] == "step_planned").count();
    assert!(replans <= 70 * 6, "{replans}");
}

async fn a_change_by_someone_else_voids_all_of_a_batch_on_its_target(rig: &Rig) {
    let run = approved_refunds_on_one_charge(rig, 20).await;
    // The third is turned away for now, which leaves time for a change in a field that the refunds themselves move.
    rig.fault(json!({ "on": "POST /refunds", "with": "\"amount\":3,", "applies": 0, "status": 429 }));
    rig.work().await;
    assert_eq!(rig.effects().len(), 2);
    rig.shop.put("charges/ch_1", json!({ "refunded": 50_000 }));
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 2, "awaiting_confirmation": 18 }));
}

async fn items_that_drop_out_do_not_hide_such_a_change(rig: &Rig) {
    let run = approved_refunds_on_one_charge(rig, 8).await;
    rig.fault(json!({ "on": "POST /refunds", "with": "\"amount\":2,", "applies": 0, "status": 429 }));
    rig.work().await;
    rig.shop.put("charges/ch_1", json!({ "refunded": 50_000 }));
    rig.extend_contract("[[actions.'refund.create'.rules]]\nwhen = 'params.amount < 7'\nthen = 'deny'").await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 1, "rejected": 5, "awaiting_confirmation": 2 }));
}

async fn a_far_retry_after_does_not_outlast_the_write(rig: &Rig) {
    let server = Listener::responding(|_, _| response(429, &[("retry-after", "86400")], "{}")).await;
    rig.connect(&server, &format!("{NOTES}confirm_within = '5m'")).await;
    let run = rig.submit(saga([note(1)])).await;
    rig.pass(Span::minutes(6)).await;
    assert_eq!((rig.states(run).await, server.heard("POST").len()), ("expired: expired".into(), 1));
}

async fn one_write_whose_read_fails_is_no_outage(rig: &Rig) {
    let server = Listener::answering(|request, earlier| {
        let fails = request.route.ends_with("/bad") && !earlier.is_empty();
        (if fails { 500 } else { 200 }, json!({ "id": 1 }))
    })
    .await;
    rig.connect(&server, &format!("{NOTES}{READ}")).await;
    rig.submit(saga([note("bad")])).await;
    rig.pass(Span::seconds(10)).await;
    assert!(server.heard("GET").len() > 10);
    assert!(!rig.app.store.condition("system app").await.unwrap().is_down);
    assert_eq!(rig.states(rig.submit(saga([note("good")])).await).await, "succeeded: succeeded");
}

async fn a_url_that_is_too_long_is_refused(rig: &Rig) {
    rig.connect(&Listener::answering(|_, _| (200, json!({}))).await, NOTES).await;
    let refusal = rig.propose(saga([note("o".repeat(70_000))])).await.err().unwrap();
    assert_has(refusal, "over the limit of 64,000 bytes");
}

async fn a_costly_rule_counts_as_matched(rig: &Rig) {
    // The `||` would hide any other error.
    let rule = "params.lines.exists(a, params.lines.filter(b, b == a).size() > 1) || false";
    let server = Listener::answering(|_, _| (200, json!({}))).await;
    rig.connect(&server, &format!("{NOTES}rules = [{{ when = '{rule}', then = 'confirm' }}]")).await;
    let with = |lines: usize| saga([step("note", json!({ "order": "1", "lines": Vec::from_iter(0..lines) }))]);
    assert_eq!(rig.states(rig.submit(with(200)).await).await, "succeeded: succeeded");
    let held = rig.report(rig.submit(with(10_000)).await).await;
    assert_eq!(held["state"], "awaiting_confirmation");
    assert_has(&held["message"], "more than the limit of 2,000,000 steps");

    // Quick to build, since its parts are shared, and vast as JSON.
    rig.connect(&server, &NOTES.replace("${params.lines}", "${params.lines.map(line, params.lines)}")).await;
    assert_has(rig.propose(with(100_000)).await.err().unwrap(), "more than the limit of 2,000,000 steps");
}

async fn an_agent_at_its_limits_costs_the_system_no_reads(rig: &Rig) {
    let server = Listener::answering(|_, _| (200, json!({ "id": 1 }))).await;
    let mut order = 0;
    for (limit, told) in [("open_cases = 2", "2 open cases"), ("rate = { writes = 4, per = '1h' }", "4 writes in")] {
        rig.connect(&server, &format!("{NOTES}{READ}\nmode = 'confirm'\n[limits]\n{limit}")).await;
        let first = rig.submit(saga([note(order)])).await;
        rig.submit(saga([note(order + 1)])).await;
        let reads = server.heard("GET").len();
        assert_has(rig.propose(saga([note(order + 2)])).await.err().unwrap(), told);
        assert_eq!(server.heard("GET").len(), reads);
        assert_eq!(rig.propose(saga([note(order)])).await.unwrap().run.id, first, "a repeat gets its run");
        order += 10;
    }
}

async fn a_body_with_too_many_values_is_refused(rig: &Rig) {
    let server = rig.serve().await;
    let body = format!("{{\"steps\": [{}0]}}", "0,".repeat(1_000_000));
    for route in ["POST /v1/runs", "POST /mcp"] {
        let (status, problem) = server.call(route, &body).await;
        assert_eq!(status, 413);
        assert_has(&problem["detail"], "1,000,000 values");
    }
}

async fn a_batch_on_one_target_lines_up_a_few_and_keeps_its_order(rig: &Rig) {
    let server =
        Listener::answering(|request, _| (if request.route.ends_with("stuck") { 504 } else { 200 }, json!({}))).await;
    rig.connect(&server, &format!("{NOTES}target = '${{params.order}}'")).await;
    let on = |order: &'static str| (0..40).map(move |n| step("note", json!({ "order": order, "lines": n })));
    let run = rig.submit(batch(on("stuck").chain(on("free")))).await;

    let sent = Vec::from_iter(server.heard("POST /notes/free").into_iter().map(|request| request.body));
    assert_eq!(sent, Vec::from_iter((0..40).map(|n| json!({ "lines": n }).to_string())));
    assert_eq!(server.heard("POST /notes/stuck").len(), 1);
    assert!(rig.run(run).await.active_steps().count() <= 9);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_tenants_lock_does_not_hold_up_another() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        rig.submit(saga([waybill("1")])).await;
        let other = rig.add_agent("rival", "globex", "*", Tier::External).await;
        let mut holder = PgConnection::connect(&rig.db.url(rig.home())).await.unwrap();
        let lock = "BEGIN; SELECT 1 FROM chains WHERE chain = 'tenant:acme' FOR UPDATE";
        sqlx::raw_sql(lock).execute(&mut holder).await.unwrap();

        let submit_as_other = async {
            let session = AgentSession::with_token(&rig.app, &other).await.unwrap();
            for order in 10..20 {
                session
                    .submit(&Submission::parse(&saga([waybill(&order.to_string())]).to_string()).unwrap(), None)
                    .await
                    .unwrap();
            }
        };
        let mut blocked = std::pin::pin!(rig.propose(saga([waybill("2")])));
        tokio::select! {
            _ = &mut blocked => panic!("the other tenant has waited for the lock"),
            () = submit_as_other => {}
        }
        assert_has(blocked.await.err().unwrap(), "lock timeout");
        holder.close().await.unwrap();
        rig.work().await;
    })
    .await;
}

/// A process whose next commit meets `fate` once the flag is set. The flag is then cleared.
async fn behind_a_faulty_wire(rig: &Rig, fate: fn() -> Fate) -> (Arc<App>, Arc<AtomicBool>) {
    let is_armed = Arc::new(AtomicBool::new(false));
    let armed = is_armed.clone();
    let fate_of =
        move |request: &str| if writes_events(request) && armed.swap(false, SeqCst) { fate() } else { Fate::Arrives };
    let location = relay(&rig.db.url(rig.home()), fate_of).await;
    (App::open(Setup { location, ..rig.app.setup.clone() }).await.unwrap(), is_armed)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_of_one_statement_is_made_once_whatever_becomes_of_it() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        let fates: [fn() -> Fate; 3] = [|| Fate::IsCut, || Fate::LosesItsReply, || Fate::GoesSilent];
        for (n, fate) in fates.into_iter().enumerate() {
            let (app, is_armed) = behind_a_faulty_wire(rig, fate).await;
            let session = AgentSession::with_token(&app, &rig.token).await.unwrap();
            let submission = Submission::parse(&saga([waybill(&n.to_string())]).to_string()).unwrap();
            // After its first commit, the process knows the chain's head.
            let run = session.submit(&submission, None).await.unwrap().run.id;
            is_armed.store(true, SeqCst);
            Worker::new(&app).unwrap().carry_on(run).await.unwrap();
            assert!(!is_armed.load(SeqCst));
            assert_eq!((rig.states(run).await, rig.effects().len()), ("succeeded: succeeded".into(), n + 1));
            app.store.close().await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_that_was_given_up_does_not_land_later() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        // The last of these is prepared on the server, so the next is sent whole before it waits.
        for order in ["1", "2", "3"] {
            rig.propose(saga([waybill(order)])).await.unwrap();
        }
        let mut holder = PgConnection::connect(&rig.db.url(rig.home())).await.unwrap();
        sqlx::raw_sql("BEGIN; LOCK events IN SHARE MODE").execute(&mut holder).await.unwrap();
        assert_has(rig.propose(saga([waybill("4")])).await.err().unwrap(), "lock timeout");
        // This waits behind the statement that was given up.
        sqlx::raw_sql("COMMIT; BEGIN; LOCK events IN SHARE MODE; COMMIT").execute(&mut holder).await.unwrap();
        rig.work().await;
        assert_eq!(rig.effects().len(), 3);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_that_goes_silent_loses_its_lock_and_its_process_goes_on() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        let (cut_off, is_armed) = behind_a_faulty_wire(rig, || Fate::GoesSilent).await;
        is_armed.store(true, SeqCst);
        let session = AgentSession::with_token(&cut_off, &rig.token).await.unwrap();
        let submission = Submission::parse(&saga([waybill("1")]).to_string()).unwrap();

        let meanwhile = async {
            until("the commit is cut off", async || !is_armed.load(SeqCst)).await;
            rig.submit(saga([waybill("2")])).await
        };
        let (lost, other) = tokio::join!(session.submit(&submission, None), meanwhile);
        assert_has(lost.err().unwrap(), "the store failed");
        assert_eq!(rig.states(other).await, "succeeded: succeeded");
        assert!(!session.submit(&submission, None).await.unwrap().duplicate);
        rig.work().await;
        assert_eq!(rig.effects().len(), 2);
        cut_off.store.close().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_database_that_is_not_utf8_is_refused() {
    let Some(cluster) = Cluster::new().await else { return };
    execute(&cluster.url(), "CREATE DATABASE old ENCODING 'LATIN1' TEMPLATE template0").await.unwrap();
    let home = tempfile::TempDir::new().unwrap();
    let url = cluster.url().replace("/postgres?", "/old?");
    run(indoubt(home.path()).args(["init", "--operator", "mei", "--store", &url]))
        .await
        .fails(1, "its encoding is LATIN1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_workers_share_two_connections_of_pgbouncer() {
    let Some(program) = outside("INDOUBT_TEST_PGBOUNCER", "the test of PgBouncer passes without running") else {
        return;
    };
    let Some(cluster) = Cluster::new().await else { return };
    let (url, _bouncer) = cluster.behind_pgbouncer(&program).await;
    let rig = Rig::at(Db::Postgres { url, schema: "public".into() }, SystemClock.now()).await;
    let servers = [rig.serve().await, rig.serve().await];
    let submit =
        async |n: usize| servers[n % 2].call("POST /v1/runs?wait=50s", saga([waybill(&n.to_string())])).await.1;
    for run in futures_util::future::join_all((0..20).map(submit)).await {
        assert_eq!(run["state"], "succeeded", "{run}");
    }
    assert_eq!(rig.effects().len(), 20);
    rig.cli("audit verify").await.ok();
}
