//! A team on a PostgreSQL server of its own: TLS, restarts, moving in, and a long day.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use indoubt::domain::projection::filter::Order;
use indoubt::domain::types::principal::Role;
use indoubt::domain::types::run::RunState;
use indoubt::operator::{Listed, OperatorSession};
use tokio::time::sleep;

use crate::support::*;

/// Each kind of plan meets each kind of fault once in 120 runs: so before the kill, after it, and after the restart.
const RUNS: usize = 360;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_home_moves_to_postgres_over_tls_and_rides_out_a_restart() {
    let Some(cluster) = Cluster::new().await else { return };
    Rig::play(Db::Sqlite, async |rig| {
        rig.incident().await;
        let (waiting, url) = (rig.submit(saga([text_to("+31612345678", "Hi")])).await, cluster.url());
        rig.cli("audit anchor").await.ok();
        let heads = rig.cli("audit verify --json").await.json()["chains"].take();
        let (untrusted, plain) = (url.split("&sslroot").next().unwrap(), url.replace("verify-full", "disable"));
        rig.cli(&format!("store copy {untrusted}")).await.fails(1, "certificate");
        rig.cli(&format!("store copy {plain}")).await.fails(1, "no encryption");
        assert_has(rig.cli(&format!("store copy {url}")).await.ok(), "where they verify");
        assert_has(rig.propose(refund(1)).await.err().unwrap(), "copied to PostgreSQL");
        rig.skip_the_checker();

        let variables = Vec::from_iter(rig.variables().into_iter().filter(|(name, _)| name != "INDOUBT_STORE"));
        let moved = run(indoubt(rig.home()).args(["audit", "verify", "--json"])).await.json();
        assert_eq!(moved["chains"], heads);
        let mut pty = Pty::start(&[], variables, (120, 36));
        pty.sees("Remedies").await;
        cluster.crash();
        pty.sees("What you see may be stale").await;
        cluster.start();
        until("the banner goes", async || !pty.text().contains("may be stale")).await;
        pty.choose("a", "Approve?").await;
        pty.press("y", "The run succeeded").await;
        assert_eq!(rig.effects().last().unwrap(), "Texted +31612345678");
        assert_eq!(
            rig.states(waiting).await,
            "awaiting_confirmation: awaiting_confirmation",
            "the file is left as it was"
        );
        let sealed = rig.app.store.all_secrets(waiting).await.unwrap().remove(0).sealed;
        let erase = format!("audit erase --run {waiting} --reason Asked");
        run(indoubt(rig.home()).args(erase.split(' '))).await.ok();
        rig.assert_no_file_has(&sealed).await;
    })
    .await;
}

/// Every third has a fault.
fn faulty_run(rig: &Rig, n: usize) -> Value {
    let name = format!("n{n}x");
    let faults = [(1, None), (1, Some(500)), (0, Some(503)), (0, Some(429)), (0, Some(422))];
    let (plan, on) = match n % 8 {
        0 => {
            rig.shop.put(&format!("charges/{name}"), json!({ "customer": name, "amount": 900, "refunded": 0 }));
            (refund_on(&name, 5), "POST /refunds")
        }
        1 => (saga([reserve(&name), waybill(&name)]), "POST /waybills"),
        2 | 3 => (saga([voucher(&name, 5)]), "POST /vouchers"),
        4 | 5 => (saga([reserve(&name)]), "POST /reservations"),
        _ => (saga([waybill(&name)]), "POST /waybills"),
    };
    let (applies, status) = faults[n / 3 % faults.len()];
    if n.is_multiple_of(3) {
        rig.fault(json!({ "on": on, "with": name, "applies": applies, "status": status, "cut": status.is_none() }));
    }
    plan
}

/// Decides the cases at the head of the queue, as the others do. Losing a race or the store is part of the day.
async fn operate(rig: &Rig, session: &OperatorSession, decided: &AtomicUsize) {
    for turn in 0.. {
        rig.clock.catch_up();
        let rows = session.queue(Listed::default(), Order::Due, 12).await.unwrap_or_default();
        let Some(row) = rows.get(
            indoubt::domain::value::digest::Digest::of_value(&(&session.name, turn)).bytes()[0] as usize
                % rows.len().max(1),
        ) else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let remedy = match row.kind {
            CaseKind::InDoubt => [Remedy::Retry, Remedy::NotApplied][turn % 2],
            CaseKind::Mismatch => Remedy::Keep,
            CaseKind::Compensation => Remedy::Done,
            _ => Remedy::Approve,
        };
        let decide =
            async { session.until_taken(rig.hand_in(session, &session.page(row.id).await?, remedy).await?).await };
        decided.fetch_add(decide.await.is_ok().into(), SeqCst);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_workers_and_four_operators_get_through_a_kill_and_a_restart() {
    let Some(cluster) = Cluster::new().await else { return };
    Rig::play(Db::on(&cluster.url()).await, async |rig| {
        let contract =
            indoubt::demo::CONTRACT.replace("timeout = \"1s\"", "").replace("\nurl = ", "\ntimeout = '8s'\nurl = ");
        rig.apply_contract(&contract).await;
        let mut sessions = vec![rig.mei.clone(), rig.noor.clone()];
        sessions.extend([
            rig.add_operator("ravi", Role::Support, &[]).await,
            rig.add_operator("ana", Role::Approver, &[]).await,
        ]);
        let servers = join_all([(); 3].map(|()| rig.serve())).await;
        let next = AtomicUsize::new(0);
        let decided = AtomicUsize::new(0);
        let agent = async || {
            while let n @ ..RUNS = next.fetch_add(1, SeqCst) {
                let plan = faulty_run(rig, n).to_string();
                for server in servers.iter().cycle().skip(n) {
                    let request = server.request("POST /v1/runs").bearer_auth(&rig.token).header("Idempotency-Key", n);
                    match request.body(plan.clone()).send().await {
                        Ok(reply) if reply.status().is_success() => break,
                        _ => sleep(Duration::from_millis(20)).await,
                    }
                }
            }
        };
        let reached = async |n| {
            while next.load(SeqCst) < n {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let mishaps = async {
            reached(RUNS / 3).await;
            signal(servers[0].process.id().unwrap(), "KILL").await;
            reached(RUNS * 2 / 3).await;
            assert!(cluster.crash());
            cluster.start();
        };
        let day = async {
            tokio::join!(join_all([(); 6].map(|()| agent())), mishaps);
            let (mut open, mut moved_at) = (usize::MAX, Instant::now());
            while open > 0 {
                let runs = rig
                    .app
                    .store
                    .runs(&[], &[RunState::Running, RunState::NeedsHuman, RunState::AwaitingConfirmation], RUNS)
                    .await
                    .unwrap();
                if runs.len() < open {
                    (open, moved_at) = (runs.len(), Instant::now());
                }
                assert!(
                    moved_at.elapsed() < PATIENCE * 2,
                    "{open} runs do not end: {:#}",
                    rig.report(runs[0].id).await
                );
                sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            () = day => {}
            _ = join_all(sessions.iter().map(|session| operate(rig, session, &decided))) => {}
        }
        assert_eq!(rig.app.store.runs(&[], &[], usize::MAX).await.unwrap().len(), RUNS);
        assert!(decided.into_inner() >= RUNS / 8 && rig.effects().len() > RUNS * 3 / 4);
    })
    .await;
}
