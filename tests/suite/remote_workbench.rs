//! A teammate who has only the address of a `serve`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use indoubt::operator::remote::Patience;
use tempfile::TempDir;

use crate::support::*;

on_sqlite!(
    a_teammate_joins_over_tls_and_works_the_queue,
    nothing_crosses_a_network_in_clear_text,
    a_decision_whose_answer_is_lost_is_taken_once,
    the_workbench_outlasts_a_dropped_connection,
    quitting_loses_no_decision,
    a_server_behind_a_proxy_serves_under_a_path,
    the_workbench_opens_on_what_an_id_names,
);

async fn teammate(home: &TempDir, line: &str) -> Output {
    run(indoubt(home.path()).args(line.split(' '))).await
}

/// Has an admin run the line that `join` has printed.
async fn admit(rig: &Rig, printed: &str) {
    let line = printed.lines().find_map(|line| line.trim().strip_prefix("indoubt ")).unwrap();
    rig.cli(&format!("{line} --tenant acme")).await.ok();
}

async fn a_teammate_joins_over_tls_and_works_the_queue(rig: &Rig) {
    let (authority, certificate, key) = certified();
    let files = [("ca.pem", authority), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())];
    let [ca, cert, key] = files.map(|(name, text)| rig.file(name, text));
    let server = Server::start_with(rig.command(), &rig.token, &["--tls-cert", &cert, "--tls-key", &key]).await;
    assert!(server.url.starts_with("https://"));

    let home = TempDir::new().unwrap();
    let join = format!("join {} --operator ravi", server.url);
    teammate(&home, &join).await.fails(1, "--ca-file");
    let printed = teammate(&home, &format!("{join} --ca-file {ca}")).await.ok();
    teammate(&home, "cases list").await.fails(1, "belongs to no operator");
    admit(rig, &printed).await;
    assert_has(teammate(&home, &join).await.ok(), "opens the workbench");

    let run = rig.propose(refund(1_250)).await.unwrap().run.id;
    let case = &teammate(&home, "cases list --json").await.json()[0];
    let case = case["id"].as_str().unwrap();
    assert_has(teammate(&home, &format!("cases show {case}")).await.ok(), "€12.50");
    teammate(&home, &format!("cases decide {case} approve --version 1 --reason fine --yes")).await.ok();
    rig.until_it_is(run, "succeeded: succeeded").await;
    let bundle = home.path().join("run.json").display().to_string();
    let key = teammate(&home, "audit key").await.ok();
    for line in [
        "doctor".into(),
        "health".into(),
        "writes list".into(),
        "audit search".into(),
        "policies list".into(),
        "agents list".into(),
        "contract show".into(),
        "pause system pay --reason test".into(),
        "resume system pay".into(),
        format!("runs show {run}"),
        format!("replay {run} --text"),
        format!("audit export --run {run} -o {bundle}"),
        format!("audit verify {bundle} --key {}", key.trim()),
    ] {
        teammate(&home, &line).await.ok();
    }
    teammate(&home, "contract apply").await.fails(1, "needs the store itself");
    assert!(!home.path().join("store.db").exists());

    rig.cli("operators revoke ravi").await.ok();
    teammate(&home, "cases list").await.fails(1, "has been revoked");
}

async fn nothing_crosses_a_network_in_clear_text(rig: &Rig) {
    // Both are refused before any socket is opened. The address is one that is set aside for examples.
    rig.cli("serve --listen 192.0.2.1:7878").await.fails(2, "in clear text");
    teammate(&TempDir::new().unwrap(), "join http://192.0.2.1:7878 --operator ravi").await.fails(1, "https://");

    let (_, certificate, _) = certified();
    let [cert, key] = [("cert.pem", certificate.pem()), ("key.pem", certified().2.serialize_pem())]
        .map(|(name, text)| rig.file(name, text));
    rig.cli(&format!("serve --listen 127.0.0.1:0 --tls-cert {cert} --tls-key {key}"))
        .await
        .fails(1, "cannot be used with");
    rig.cli(&format!("serve --listen 127.0.0.1:0 --tls-cert {key} --tls-key {key}"))
        .await
        .fails(1, "cannot read a certificate");
    rig.cli(&format!("join {} --operator ravi", serve_api(&rig.app).await))
        .await
        .fails(1, "holds an installation's keys");
}

async fn relayed(url: &str, fate_of: impl Fn(&str) -> Fate + Send + Sync + 'static) -> String {
    format!("http://{}", relay_to(url.replace("http://", ""), fate_of).await)
}

async fn a_decision_whose_answer_is_lost_is_taken_once(rig: &Rig) {
    let has_struck = Arc::new(AtomicBool::new(false));
    let struck = has_struck.clone();
    let fate_of = move |request: &str| {
        if request.contains("submit_decision") && !struck.swap(true, SeqCst) {
            Fate::LosesItsReply
        } else {
            Fate::Arrives
        }
    };
    let url = relayed(&serve_api(&rig.app).await, fate_of).await;
    let noor = session_over_http(&rig.app, &url, "noor", Patience::Workbench).await;
    let run = rig.submit(refund(1_250)).await;
    rig.decide_as(&noor, run, Remedy::Approve, &[]).await.unwrap();
    assert!(has_struck.load(SeqCst));
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1"]);
}

async fn the_workbench_outlasts_a_dropped_connection(rig: &Rig) {
    let is_down = Arc::new(AtomicBool::new(false));
    let down = is_down.clone();
    let server = rig.serve().await;
    let url = relayed(&server.url, move |_| if down.load(SeqCst) { Fate::IsCut } else { Fate::Arrives }).await;
    let home = TempDir::new().unwrap();
    admit(rig, &teammate(&home, &format!("join {url} --operator ravi")).await.ok()).await;
    let mut pty = Pty::start(&[], vec![("INDOUBT_HOME".into(), home.path().display().to_string())], (120, 36));
    pty.sees("ravi · acme").await;

    let run = rig.propose(refund(1_250)).await.unwrap().run.id;
    pty.sees("Remedies").await;
    pty.choose("x", "▸").await;
    pty.press("Not our ", "Not our").await;
    is_down.store(true, SeqCst);
    pty.sees("annot reach").await;
    pty.press("kettle", "Not our kettle").await;
    pty.send("\r");
    is_down.store(false, SeqCst);
    rig.until_it_is(run, "rejected: rejected").await;
    assert_has(rig.report(run).await, "Not our kettle");
    until("the banner has gone", async || !pty.text().contains("annot reach")).await;
    pty.quit().await;
}

async fn quitting_loses_no_decision(rig: &Rig) {
    let is_down = Arc::new(AtomicBool::new(false));
    let down = is_down.clone();
    let server = rig.serve().await;
    let url = relayed(&server.url, move |_| if down.load(SeqCst) { Fate::IsCut } else { Fate::Arrives }).await;
    let home = TempDir::new().unwrap();
    admit(rig, &teammate(&home, &format!("join {url} --operator ravi")).await.ok()).await;
    let run = rig.propose(refund(1_250)).await.unwrap().run.id;
    let mut pty = Pty::start(&[], vec![("INDOUBT_HOME".into(), home.path().display().to_string())], (120, 36));
    pty.sees("Remedies").await;
    pty.choose("x", "▸").await;
    pty.press("Not ours", "Not ours").await;
    is_down.store(true, SeqCst);
    pty.sees("annot reach").await;
    pty.press("\r", "Recording your decision").await;
    pty.press("q", "has not arrived yet").await;

    pty.press("\x03", "Handing in").await;
    is_down.store(false, SeqCst);
    assert_eq!(pty.exit_code().await, 0);
    rig.until_it_is(run, "rejected: rejected").await;
}

async fn a_server_behind_a_proxy_serves_under_a_path(rig: &Rig) {
    let server = Server::start_with(rig.command(), &rig.token, &["--behind-proxy"]).await;
    let upstream = server.url.clone();
    let forward = async move |request: axum::extract::Request| {
        let (head, body) = request.into_parts();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let request = client.request(head.method, format!("{upstream}{}", head.uri)).headers(head.headers).body(body);
        let reply = request.send().await.unwrap();
        (reply.status(), reply.bytes().await.unwrap())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/tools/indoubt/", listener.local_addr().unwrap());
    let proxy = axum::Router::new().nest_service("/tools/indoubt", axum::routing::any(forward));
    tokio::spawn(axum::serve(listener, proxy).into_future());

    let home = TempDir::new().unwrap();
    admit(rig, &teammate(&home, &format!("join {url} --operator ravi")).await.ok()).await;
    let run = rig.propose(refund(1_250)).await.unwrap().run.id;
    let case = rig.case(run).await.id;
    teammate(&home, &format!("cases decide {case} approve --version 1 --reason fine --yes")).await.ok();
    rig.until_it_is(run, "succeeded: succeeded").await;
}

async fn the_workbench_opens_on_what_an_id_names(rig: &Rig) {
    let done = rig.submit(saga([waybill("1001")])).await;
    rig.submit(refund(100)).await;
    let case = rig.case(rig.submit(refund_on("ch_2", 250)).await).await.id.to_string();
    let write = rig.run(done).await.step_at(0).unwrap().id.to_string();
    let incident = rig.cli("incidents open Earlier --query 1001 --json").await.json();
    rig.cli("incidents open Later --query ch_2").await.ok();

    let (url, home) = (serve_api(&rig.app).await, TempDir::new().unwrap());
    admit(rig, &teammate(&home, &format!("join {url} --operator ravi")).await.ok()).await;
    let open = |id: &str| {
        Pty::start(&["open", id], vec![("INDOUBT_HOME".into(), home.path().display().to_string())], (120, 36))
    };
    for (id, words) in
        [(&*case, "╭ Refund €2.50 on ch_2"), (&write, "1 write"), (incident["id"].as_str().unwrap(), "╭ Earlier")]
    {
        let mut pty = open(id);
        pty.sees(words).await;
        pty.quit().await;
    }
    let mut pty = open("nonsense");
    pty.sees("there is no case, write or incident").await;
    assert_eq!(pty.exit_code().await, 1);
}
