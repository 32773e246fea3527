//! What saves a send its queries and commits must miss nothing that the long way would see.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use indoubt::agent::{AgentSession, Submission};
use indoubt::app::{App, Setup};
use indoubt::worker::Worker;
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore};

use crate::support::*;

on_both_stores!(
    a_rule_that_comes_during_the_read_holds_for_the_send,
    a_throttle_that_another_worker_has_met_holds_at_once,
    a_repeat_gets_its_run_although_a_rule_now_forbids_it,
    a_change_right_after_the_step_before_is_a_conflict,
    a_serving_worker_finds_repeats_in_layers_and_in_the_tree,
    an_altered_layer_is_found_and_a_made_up_one_counts_for_nothing,
);

const READ: &str = "read = { path = '/orders/${params.order}' }";

async fn agreeing() -> Listener {
    Listener::answering(|_, _| (200, json!({ "id": 1 }))).await
}

async fn propose_in(app: &App, rig: &Rig, run: Value) -> RunId {
    let session = AgentSession::with_token(app, &rig.token).await.unwrap();
    session.submit(&Submission::parse(&run.to_string()).unwrap(), None).await.unwrap().run.id
}

/// Another process on the rig's store, and the requests that it makes of PostgreSQL.
async fn overheard(rig: &Rig) -> (Arc<App>, Arc<Mutex<Vec<String>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let note = move |request: &str| {
        seen.lock().unwrap().push(request.to_owned());
        Fate::Arrives
    };
    let location = relay(&rig.db.url(rig.home()), note).await;
    (App::open(Setup { location, ..rig.app.setup.clone() }).await.unwrap(), requests)
}

/// A system that can keep one request waiting for its reply.
struct Gate {
    /// The start of that request, and how many like it pass first.
    holds: Mutex<Option<(String, usize)>>,
    is_holding: Notify,
    opens: Semaphore,
    writes: Mutex<usize>,
}

impl Gate {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).await.unwrap();
            let request = String::from_utf8_lossy(&request[..length]);
            *self.writes.lock().unwrap() += usize::from(request.starts_with("POST"));
            if self.is_held(&request) {
                self.is_holding.notify_one();
                self.opens.acquire().await.unwrap().forget();
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\n{\"id\":1}").await.unwrap();
        }
    }

    fn is_held(&self, request: &str) -> bool {
        let mut holds = self.holds.lock().unwrap();
        let Some((_, first)) = holds.as_mut().filter(|(start, _)| request.starts_with(start)) else { return false };
        if *first > 0 {
            *first -= 1;
            return false;
        }
        holds.take().is_some()
    }
}

async fn a_rule_that_comes_during_the_read_holds_for_the_send(rig: &Rig) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let contract = format!("[systems.app]\nurl = 'http://{}'\n{NOTES}{READ}\n", listener.local_addr().unwrap());
    let (holds, is_holding, writes) = Default::default();
    let gate = Arc::new(Gate { holds, is_holding, opens: Semaphore::new(0), writes });
    tokio::spawn(gate.clone().serve(listener));
    rig.skip_the_checker();

    // A saga's first step takes the shortcut by itself, and its second along with the read after the first.
    for steps in [vec![note("a")], vec![note("b"), note("c")]] {
        rig.apply_contract(&contract).await;
        rig.submit(saga([note(format!("warm-up {}", steps.len()))])).await;
        let last = steps.last().unwrap()["params"]["order"].as_str().unwrap();
        *gate.holds.lock().unwrap() = Some((format!("GET /orders/{last} "), 1));
        let writes_before = *gate.writes.lock().unwrap();
        let run = rig.propose(json!({ "steps": steps })).await.unwrap().run.id;
        let meanwhile = async {
            gate.is_holding.notified().await;
            rig.apply_contract(&format!("{contract}rules = [{{ when = 'true', then = 'deny' }}]")).await;
            gate.opens.add_permits(1);
        };
        tokio::join!(rig.work(), meanwhile);
        assert_eq!(rig.report(run).await["steps"][steps.len() - 1]["state"], "rejected");
        assert_eq!(*gate.writes.lock().unwrap() - writes_before, steps.len() - 1);
    }
}

async fn a_throttle_that_another_worker_has_met_holds_at_once(rig: &Rig) {
    let is_throttling = Arc::new(AtomicBool::new(false));
    let throttles = is_throttling.clone();
    let server = Listener::answering(move |_, _| (if throttles.load(SeqCst) { 429 } else { 200 }, json!({}))).await;
    rig.connect(&server, NOTES).await;
    rig.submit(saga([note("first")])).await;

    is_throttling.store(true, SeqCst);
    let other = App::open(rig.app.setup.clone()).await.unwrap();
    Worker::new(&other).unwrap().carry_on(propose_in(&other, rig, saga([note("turned away")])).await).await.unwrap();
    rig.submit(saga([note("held back")])).await;
    assert_eq!(server.heard("POST").len(), 2);
    other.store.close().await;
}

async fn a_change_right_after_the_step_before_is_a_conflict(rig: &Rig) {
    // Only the read after the first write shows that write. Then someone has put the status back.
    let server = Listener::answering(|_, earlier| {
        let follows_write = earlier.last().is_some_and(|last| last.route.starts_with("POST"));
        (200, json!({ "status": if follows_write { "packed" } else { "new" } }))
    })
    .await;
    let action = "[actions.mark]\nsystem = 'app'\ntier = 'reversible'\ntarget = '${params.part}'\n\
        params = { part = 'string', status = 'string' }\nwrite = { path = '/parts/${params.part}' }\n\
        read = { path = '/order', state = { status = '${body.status}' }, expect = { status = '${params.status}' } }";
    rig.connect(&server, action).await;
    let mark = |part, status| step("mark", json!({ "part": part, "status": status }));
    let run = rig.submit(saga([mark("a", "packed"), mark("b", "shipped")])).await;
    assert_eq!(server.heard("POST").len(), 1, "{}", rig.report(run).await);
}

async fn a_repeat_gets_its_run_although_a_rule_now_forbids_it(rig: &Rig) {
    let server = agreeing().await;
    rig.connect(&server, NOTES).await;
    let first = rig.submit(saga([note(1)])).await;
    rig.connect(&server, &format!("{NOTES}rules = [{{ when = 'true', then = 'deny' }}]")).await;
    assert_eq!(rig.submit(saga([note(1)])).await, first);
    assert_has(rig.propose(saga([note(2)])).await.err().unwrap(), "a rule forbids this");
}

async fn a_serving_worker_finds_repeats_in_layers_and_in_the_tree(rig: &Rig) {
    // One after the other, they make more commits than the index keeps as layers.
    const RUNS: usize = 40;
    let system = agreeing().await;
    rig.connect(&system, &format!("{NOTES}key = ['order']")).await;
    let servers = [rig.serve().await, rig.serve().await];
    let submit = async |server: usize, n: usize| {
        servers[server % 2].call("POST /v1/runs?wait=50s", saga([note(n)])).await.1["id"].take()
    };
    let mut ids = Vec::new();
    for n in 0..RUNS {
        ids.push(submit(n, n).await);
    }
    rig.clock.catch_up();
    for n in [0, 1, RUNS / 2, RUNS - 2, RUNS - 1] {
        assert_eq!(submit(n + 1, n).await, ids[n]);
    }
    assert_eq!(system.heard("POST").len(), RUNS);
    rig.cli("audit verify").await.ok();
}

async fn an_altered_layer_is_found_and_a_made_up_one_counts_for_nothing(rig: &Rig) {
    let server = agreeing().await;
    rig.connect(&server, &format!("{NOTES}key = ['order']")).await;
    let first = rig.submit(saga([note(1)])).await;
    for damage in [
        "UPDATE index_nodes SET body = replace(body, 'turn', 'turN') WHERE id LIKE '%/+001'",
        "DELETE FROM index_nodes WHERE id LIKE '%/+001'",
        "UPDATE chains SET index_layers = index_layers - 1 WHERE index_layers > 0",
    ] {
        rig.sql(damage).await.unwrap();
        assert_has(rig.propose(saga([note(1)])).await.err().expect(damage), "sealed index of tenant:acme was altered");
        rig.cli("audit verify").await.fails(1, "sealed index");
        rig.cli("store rebuild").await.ok();
        rig.submit(saga([note(damage.len())])).await;
    }
    let made_up = r#"SELECT chain || '/+00' || CAST(index_layers + 1 AS TEXT),
        '{"below":"' || index_root || '","after":"' || hash || '","entries":{"run RUN":null}}'
        FROM chains WHERE index_layers > 0"#;
    rig.sql(&format!("INSERT INTO index_nodes {}", made_up.replace("RUN", &first.to_string()))).await.unwrap();
    assert_eq!(rig.submit(saga([note(1)])).await, first);
    assert_eq!(server.heard("POST /notes/1").len(), 1);
}

/// For each commit among `requests`, which of `events` it holds.
fn commits_with<const N: usize>(requests: &[String], events: [&str; N]) -> Vec<[bool; N]> {
    let commits = requests.iter().filter(|request| writes_events(request));
    commits.map(|commit| events.map(|event| commit.contains(event))).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_saga_commits_each_send_with_the_last_news_of_the_step_before() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        let server = agreeing().await;
        let (app, requests) = overheard(rig).await;
        let requests_of = async |orders: [u32; 3]| {
            let run = propose_in(&app, rig, saga(orders.map(note))).await;
            requests.lock().unwrap().clear();
            Worker::new(&app).unwrap().carry_on(run).await.unwrap();
            assert_eq!(rig.states(run).await, "succeeded: succeeded succeeded succeeded");
            requests.lock().unwrap().clone()
        };

        rig.connect(&server, NOTES).await;
        let made = requests_of([1, 2, 3]).await;
        let commits = commits_with(&made, ["step_answered", "step_sending"]);
        assert_eq!(commits, [[false, true], [true, true], [true, true], [true, false]]);
        assert!(!made.iter().any(|request| request.contains("BEGIN")));

        rig.connect(&server, &format!("{NOTES}{READ}")).await;
        let commits = commits_with(&requests_of([4, 5, 6]).await, ["step_read_after", "step_sending"]);
        let answer = [false, false];
        assert_eq!(commits, [[false, true], answer, [true, true], answer, [true, true], answer, [true, false]]);
        app.store.close().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_workers_repeat_none_of_each_others_reads() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        let system = agreeing().await;
        rig.connect(&system, &format!("{NOTES}{READ}")).await;
        let servers = join_all([(); 3].map(|()| rig.serve())).await;
        for round in 0..3 {
            let submit = async |n: usize| {
                let steps = [0, 1, 2].map(|at| note(format!("{round}-{n}-{at}")));
                assert_eq!(servers[n % 3].call("POST /v1/runs?wait=50s", saga(steps)).await.1["state"], "succeeded");
            };
            join_all((0..6).map(submit)).await;
        }
        // A target is read at intake, before its write and after it. On a busy machine, a worker may give up waiting
        // for a read and make it again.
        let (writes, reads) = (system.heard("POST").len(), system.heard("GET").len());
        assert!(writes == 54 && (3 * writes..4 * writes).contains(&reads), "{writes} writes, {reads} reads");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn processes_that_share_a_chain_take_turns_and_pass_one_that_stalls() {
    let Some(db) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        rig.connect(&agreeing().await, NOTES).await;
        let (app, requests) = overheard(rig).await;
        let transactions_for = async |order: u32| {
            rig.propose(saga([note(order)])).await.unwrap();
            requests.lock().unwrap().clear();
            propose_in(&app, rig, saga([note(order + 100)])).await;
            requests.lock().unwrap().iter().filter(|request| request.contains("BEGIN")).count()
        };
        // The second of these shows that the chain is shared.
        assert_eq!([transactions_for(1).await, transactions_for(2).await, transactions_for(3).await], [1, 1, 0]);

        let mut stalled = PgConnection::connect(&rig.db.url(rig.home())).await.unwrap();
        sqlx::raw_sql("SELECT lock_key FROM take_chain_turn('tenant:acme', '', '')")
            .execute(&mut stalled)
            .await
            .unwrap();
        transactions_for(4).await;
        rig.work().await;
        assert_eq!(rig.app.store.runs(&[], &[], 100).await.unwrap().len(), 8);
        app.store.close().await;
    })
    .await;
}
