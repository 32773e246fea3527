//! A server that we did not write: localstripe, which ignores `Idempotency-Key`.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::support::*;

on_both_stores!(a_refund_whose_reply_is_dropped_is_found_and_happens_once);

const KEY: &str = "sk_test_12345";

/// Passes reads on. Passes each POST on too, and hangs up as soon as the server begins to answer it.
async fn drop_replies(port: u16) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, dropped) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let count = dropped.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut server, mut first) = (TcpStream::connect(("127.0.0.1", port)).await.unwrap(), [0]);
            client.peek(&mut first).await.unwrap();
            if &first != b"P" {
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
                continue;
            }
            let (mut replies, mut requests) = server.split();
            tokio::select! {
                _ = copy(&mut client, &mut requests) => {}
                _ = replies.read_u8() => drop(count.fetch_add(1, SeqCst)),
            }
        }
    });
    (url, dropped)
}

async fn a_refund_whose_reply_is_dropped_is_found_and_happens_once(rig: &Rig) {
    let Some(python) = outside("INDOUBT_TEST_PYTHON", "the tests that need Python pass without running") else {
        return;
    };
    let mut launch = Command::new(python);
    let mut process =
        launch.arg("tests/localstripe_on_loopback.py").stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().expect("it starts");
    let stripe = Server { url: format!("http://127.0.0.1:{port}"), token: KEY.into(), process };
    let post = async |path: &str, form: String| {
        let request =
            stripe.request(&format!("POST {path}")).header("content-type", "application/x-www-form-urlencoded");
        Server::send(request.bearer_auth(KEY).body(form)).await.1["id"].as_str().unwrap().to_owned()
    };
    let card = "card[number]=4242424242424242&card[exp_month]=12&card[exp_year]=2099&card[cvc]=123";
    let customer = post("/v1/customers", format!("source={}", post("/v1/tokens", card.into()).await)).await;
    let charge = post("/v1/charges", format!("amount=5000&currency=eur&customer={customer}")).await;
    // More than a page of refunds that are not ours.
    for _ in 0..12 {
        post("/v1/refunds", format!("charge={charge}&amount=1")).await;
    }

    let (proxy, dropped) = drop_replies(port.parse().unwrap()).await;
    rig.skip_the_checker();
    rig.cli("contract apply fixtures/contracts/stripe.toml").await.ok();
    let mut command = rig.command();
    command.envs([("STRIPE_URL", &*proxy), ("STRIPE_READ_KEY", KEY), ("STRIPE_WRITE_KEY", KEY)]);
    let server = Server::start(command, &rig.token).await;
    let (_, run) = server.call("POST /v1/runs", refund_on(&charge, 1250)).await;
    let case = run["steps"][0]["case"].as_str().unwrap();
    rig.cli(&format!("cases decide {case} approve --reason fine --version 1 --yes")).await.ok();
    let (_, run) = server.call(&format!("GET /v1/runs/{}?wait=50s", run["id"].as_str().unwrap()), "").await;
    assert_eq!(json!([run["state"], run["steps"][0]["note"]]), json!(["succeeded", "found by a probe"]), "{run:#}");
    assert_eq!(server.call("POST /v1/runs", refund_on(&charge, 1250)).await.1["duplicate"], true);

    let (_, refunds) = stripe.call(&format!("GET /v1/refunds?charge={charge}&limit=100"), "").await;
    let ours: Vec<_> = refunds["data"].as_array().unwrap().iter().filter(|refund| refund["amount"] == 1250).collect();
    assert_eq!((ours.len(), dropped.load(SeqCst)), (1, 1));
    assert_eq!(ours[0]["id"], run["steps"][0]["result"]["id"]);
    rig.cli("audit verify").await.ok();
}
