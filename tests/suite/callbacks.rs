//! Asynchronous writes: callbacks in any order, polling, and silence.

use indoubt::agent::take_callback;
use indoubt::domain::call::http::HttpRequest;
use indoubt::domain::value::error::Result;
use tokio::process::Command;

use crate::support::*;

on_both_stores!(only_a_callback_or_a_poll_ends_an_accepted_write, a_callback_can_come_before_the_reply);
on_sqlite!(
    silence_is_doubt_until_a_late_callback,
    a_contradiction_is_a_mismatch,
    no_reply_settles_a_contradiction_that_came_before_it,
    a_retry_of_what_the_system_still_has_goes_back_to_a_person,
    a_callback_about_another_record_settles_nothing,
    the_failure_of_a_retry_says_nothing_of_the_first_send,
    the_refusal_of_a_retry_says_nothing_of_an_accepted_send,
    absence_proves_nothing_of_an_accepted_send_after_a_retry,
    a_test_that_cannot_be_evaluated_is_told,
    a_failure_undoes_the_saga_only_once_it_is_known,
    forged_stale_and_foreign_callbacks_change_nothing,
    others_signatures_are_verified_over_http,
);

const PAYOUT: &str = "payouts/po_101";

fn payout() -> Value {
    step("payout.create", json!({ "supplier": "Roastery", "amount": 500 }))
}

fn contract(polls: bool) -> String {
    example("connect/drafts-and-slow-writes", "bank.callbacks").replace("probe =", if polls { "probe =" } else { "# " })
}

fn news(rig: &Rig, status: &str) -> HttpRequest {
    rig.shop.callback(PAYOUT, json!({ "status": status }), rig.app.now())
}

async fn deliver(rig: &Rig, callback: &HttpRequest) -> Result<bool> {
    let taken = take_callback(&rig.app, "bank", &callback.headers, callback.body.as_ref().unwrap()).await;
    rig.work().await;
    taken
}

async fn only_a_callback_or_a_poll_ends_an_accepted_write(rig: &Rig) {
    rig.extend_contract(&contract(true)).await;
    rig.fault(json!({ "on": "POST /payouts", "cut": true }));
    let run = rig.approved(saga([payout()])).await;
    rig.pass(Span::minutes(2)).await;
    assert_eq!(rig.states(run).await, "running: accepted");
    assert_has(&rig.report(run).await["message"], "accepted by bank, which has yet to say how it ended");
    let [sent, paid] = ["sent", "paid"].map(|status| news(rig, status));
    for callback in [&paid, &sent, &paid, &sent] {
        assert_eq!(deliver(rig, callback).await, Ok(true));
        assert_eq!(rig.states(run).await, "succeeded: succeeded");
    }
    let heard = rig.events(run).await.into_iter().filter(|event| event["actor"]["system"] == "bank");
    assert_eq!(Vec::from_iter(heard.filter_map(|event| event.get("taken").cloned())), ["applied", "stale"]);
    assert_eq!(rig.report(run).await["steps"][0]["result"]["status"], "paid");

    let polled = rig.approved(saga([step("payout.create", json!({ "supplier": "Dairy", "amount": 5 }))])).await;
    rig.shop.put("payouts/po_102", json!({ "status": "paid" }));
    rig.pass(Span::seconds(2)).await;
    assert_eq!(rig.report(polled).await["steps"][0]["note"], "a poll says that it went through");
    assert_has(rig.cli(&format!("replay {run}")).await.ok(), "a callback says that it is under way, which is old news");
}

async fn a_callback_can_come_before_the_reply(rig: &Rig) {
    let by_id = contract(false).replace(r#"step = "${body.data.ref}""#, r#"id = "${body.data.id}""#);
    for (n, text, reply) in [(1, contract(false), json!(504)), (2, by_id, Value::Null)] {
        rig.extend_contract(&text).await;
        rig.fault(json!({ "on": "POST /payouts", "delay_ms": 700, "status": reply }));
        let run = rig.submit(saga([step("payout.create", json!({ "supplier": "Dairy", "amount": n }))])).await;
        let early = async {
            until("it has arrived", async || rig.shop.writes().len() == n).await;
            let paid = rig.shop.callback(&format!("payouts/po_10{n}"), json!({ "status": "paid" }), rig.app.now());
            let take = async || take_callback(&rig.app, "bank", &paid.headers, paid.body.as_ref().unwrap()).await;
            until("it is taken", async || take().await.inspect(|matched| assert!(matched)).is_ok()).await;
        };
        tokio::join!(rig.decide(run, Remedy::Approve), early);
        assert_eq!(rig.states(run).await, "succeeded: succeeded");
    }
}

async fn silence_is_doubt_until_a_late_callback(rig: &Rig) {
    let with_key = contract(true).replace("[systems.bank.callbacks]", "idempotency = {}\n[systems.bank.callbacks]");
    rig.extend_contract(&with_key).await;
    let run = rig.approved(saga([payout()])).await;
    rig.pass(Span::hours(2)).await;
    assert_eq!(rig.states(run).await, "needs_human: in_doubt");
    assert_has(json!(rig.case(run).await.situation), "bank accepted it, but gave no outcome in 1 hour");
    deliver(rig, &news(rig, "paid")).await.unwrap();
    assert_eq!((rig.states(run).await, rig.shop.writes().len()), ("succeeded: succeeded".into(), 1));
}

async fn a_contradiction_is_a_mismatch(rig: &Rig) {
    rig.extend_contract(&contract(false)).await;
    let run = rig.approved(saga([waybill("1001"), payout()])).await;
    let [paid, pending] = ["paid", "sent"].map(|status| news(rig, status));
    deliver(rig, &pending).await.unwrap();
    deliver(rig, &paid).await.unwrap();
    assert_eq!(rig.states(run).await, "needs_human: succeeded accepted");
    assert_has(json!(rig.case(run).await.situation), "out of order, a callback says that it went through");
    rig.decide(run, Remedy::Adopt).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded succeeded");

    let failed = news(rig, "failed");
    deliver(rig, &failed).await.unwrap();
    let page = rig.case(run).await;
    assert_eq!(page.offer(Remedy::Adopt).unwrap().impact, "Records it as failed, and undoes the run's 1 other step.");
    assert!(page.comparisons[0].rows.iter().any(|row| !row.equal && json!(row).to_string().contains("failed")));
    rig.decide(run, Remedy::Adopt).await;
    deliver(rig, &failed).await.unwrap();
    assert_eq!(rig.states(run).await, "compensated: compensated failed");
}

async fn no_reply_settles_a_contradiction_that_came_before_it(rig: &Rig) {
    rig.extend_contract(&contract(true)).await;
    for (n, reply) in [(1, Value::Null), (2, json!(422)), (3, json!(429))] {
        rig.fault(json!({ "on": "POST /payouts", "delay_ms": 700, "status": reply }));
        let run = rig.submit(saga([step("payout.create", json!({ "supplier": "Dairy", "amount": n }))])).await;
        let early = async {
            until("it has arrived", async || rig.shop.writes().len() == n).await;
            let record = json!({ "status": "paid", "amount": 99 });
            let paid = rig.shop.callback(&format!("payouts/po_10{n}"), record, rig.app.now());
            let take = async || take_callback(&rig.app, "bank", &paid.headers, paid.body.as_ref().unwrap()).await;
            until("it is taken", async || take().await.is_ok()).await;
        };
        tokio::join!(rig.decide(run, Remedy::Approve), early);
        assert_has(rig.states(run).await, "needs_human");
        assert_eq!(rig.case(run).await.kind, CaseKind::Mismatch, "{reply}");
    }
    rig.pass(Span::seconds(10)).await;
    assert_eq!(rig.shop.writes().len(), 3);
}

async fn a_failure_undoes_the_saga_only_once_it_is_known(rig: &Rig) {
    rig.extend_contract(&contract(true)).await;
    let run = rig.approved(saga([waybill("1001"), payout(), mail("Paid")])).await;
    rig.order(run, RunOrder::Cancel).await;
    assert_eq!(rig.states(run).await, "running: succeeded accepted cancelled");
    deliver(rig, &news(rig, "failed")).await.unwrap();
    assert_eq!(rig.states(run).await, "compensated: compensated failed cancelled");

    let run = rig.approved(saga([payout()])).await;
    let other = rig.shop.callback("payouts/po_102", json!({ "status": "paid", "amount": 5 }), rig.app.now());
    deliver(rig, &other).await.unwrap();
    assert_has(json!(rig.case(run).await.situation), "has another amount");
}

async fn forged_stale_and_foreign_callbacks_change_nothing(rig: &Rig) {
    rig.extend_contract(&contract(false)).await;
    let run = rig.approved(saga([payout()])).await;
    let (pending, paid) = (news(rig, "sent"), news(rig, "paid"));
    let forged = HttpRequest { body: paid.body.clone(), ..pending };
    assert_has(deliver(rig, &forged).await.unwrap_err(), "its signature is wrong");
    assert_has(deliver(rig, &HttpRequest { headers: Default::default(), ..forged }).await.unwrap_err(), "no header");
    assert_eq!(deliver(rig, &rig.shop.callback("payouts/other", json!({}), rig.app.now())).await, Ok(false));
    rig.pass(Span::minutes(6)).await;
    assert_has(deliver(rig, &paid).await.unwrap_err(), "its timestamp");

    let own = r#"tenants = { acme = "${env.ACME_SECRET}" }"#;
    rig.extend_contract(&contract(false).replace("record =", &format!("{own}\nrecord ="))).await;
    assert_eq!(deliver(rig, &news(rig, "paid")).await, Ok(false), "another account signed it");
    assert_eq!(rig.states(run).await, "running: accepted");
}

/// The signatures come from Python: the Standard Webhooks library, and Stripe's scheme as its documentation has it.
async fn others_signatures_are_verified_over_http(rig: &Rig) {
    let Some(python) = python() else { return };
    let standard = "from standardwebhooks import Webhook; from datetime import datetime, timezone; now = datetime.now(timezone.utc); \
        h = {'webhook-id': 'm', 'webhook-timestamp': str(int(now.timestamp())), 'webhook-signature': Webhook(key).sign('m', now, body)}";
    let stripe = "import hmac, time; t = int(time.time()); mac = hmac.new(key.encode(), f'{t}.{body}'.encode(), 'sha256').hexdigest(); \
        h = {'Stripe-Signature': f't={t},v1={64 * \"0\"},v1={mac},v0=00'}";
    let declared = contract(false)
        .replace("record =", &(example("connect/drafts-and-slow-writes", "Stripe-Signature") + "record ="));
    for (n, text, sign) in [(1, contract(false), standard), (2, declared, stripe)] {
        rig.extend_contract(&text).await;
        let run = rig.approved(saga([step("payout.create", json!({ "supplier": "Dairy", "amount": n }))])).await;
        let body =
            rig.shop.callback(&format!("payouts/po_10{n}"), json!({ "status": "paid" }), rig.app.now()).body.unwrap();
        let script = format!("import json, sys; key, body = sys.argv[1:]; {sign}; print(json.dumps(h))");
        let key = rig.shop.env().get("SHOP_WEBHOOK_SECRET").unwrap().plain();
        let headers = crate::support::run(Command::new(&python).args(["-c", &script, &key, &body])).await.json();
        let server = rig.serve().await;
        let post = |system: &str, body: String| {
            let request = server.request(&format!("POST /v1/callbacks/{system}")).body(body);
            Server::send(
                headers
                    .as_object()
                    .unwrap()
                    .iter()
                    .fold(request, |it, (name, value)| it.header(name, value.as_str().unwrap())),
            )
        };
        assert_eq!(post("bank", format!("{body} ")).await.0, 401);
        assert_eq!(post("bank", "x".repeat(2 << 20)).await.0, 413);
        assert_eq!(post("pay", body.clone()).await.0, 404);
        assert_eq!(post("bank", body).await, (200, json!({ "matched": true })));
        assert_eq!(rig.states(run).await, "succeeded: succeeded");
    }
}

async fn a_retry_of_what_the_system_still_has_goes_back_to_a_person(rig: &Rig) {
    rig.extend_contract(&contract(true)).await;
    let run = rig.approved(saga([payout()])).await;
    rig.pass(Span::hours(2)).await;
    rig.decide(run, Remedy::Retry).await;
    assert_has(json!(rig.case(run).await.situation), "but was not: the system has a record of it");
    assert_eq!(rig.effects().len(), 1);
}

async fn a_callback_about_another_record_settles_nothing(rig: &Rig) {
    rig.extend_contract(&contract(false)).await;
    let run = rig.approved(saga([payout()])).await;
    let twin = json!({ "status": "paid", "ref": rig.shop.get(PAYOUT)["ref"] });
    deliver(rig, &rig.shop.callback("payouts/po_999", twin, rig.app.now())).await.unwrap();
    assert_eq!((rig.states(run).await, rig.case(run).await.kind), ("needs_human: accepted".into(), CaseKind::Mismatch));
}

async fn the_failure_of_a_retry_says_nothing_of_the_first_send(rig: &Rig) {
    rig.extend_contract(&contract(false)).await;
    rig.fault(json!({ "on": "POST /payouts", "applies": 0, "status": 504 }));
    let run = rig.approved(saga([payout()])).await;
    rig.decide(run, Remedy::Retry).await;
    deliver(rig, &news(rig, "failed")).await.unwrap();
    assert_eq!(rig.states(run).await, "needs_human: accepted");
    assert_has(json!(rig.case(run).await.situation), "only one of its sends");
    rig.decide(run, Remedy::Adopt).await;
    assert_eq!(rig.states(run).await, "failed: failed");
    assert!(rig.events(run).await.iter().any(|event| event["state"] == "failed" && event["basis"] == "asserted"));
}

async fn the_refusal_of_a_retry_says_nothing_of_an_accepted_send(rig: &Rig) {
    rig.extend_contract(&contract(false)).await;
    let run = rig.approved(saga([payout()])).await;
    rig.pass(Span::hours(2)).await;
    rig.fault(json!({ "on": "POST /payouts", "applies": 0, "status": 422 }));
    rig.decide(run, Remedy::Retry).await;
    assert_eq!((rig.states(run).await.as_str(), rig.shop.writes().len()), ("needs_human: in_doubt", 2));
    deliver(rig, &news(rig, "paid")).await.unwrap();
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
}

async fn absence_proves_nothing_of_an_accepted_send_after_a_retry(rig: &Rig) {
    rig.extend_contract(&contract(true).replace("probe = {", r#"probe = { absent_after = "10m","#)).await;
    rig.fault(json!({ "on": "POST /payouts", "unlisted_ms": 86_400_000 }));
    let run = rig.approved(saga([payout()])).await;
    rig.pass(Span::hours(2)).await;
    rig.fault(json!({ "on": "POST /payouts", "applies": 0, "status": 422 }));
    rig.decide(run, Remedy::Retry).await;
    rig.pass(Span::hours(1)).await;
    assert_eq!((rig.states(run).await.as_str(), rig.shop.writes().len()), ("needs_human: in_doubt", 2));
}

async fn a_test_that_cannot_be_evaluated_is_told(rig: &Rig) {
    let constant =
        indoubt::contract::Contract::parse(&contract(false).replace("${body.data.ref}", "body.data.ref"), "file");
    assert_has(constant.err().unwrap(), "the same for every callback");
    rig.extend_contract(&contract(false).replace("result.status == 'paid'", "result.state == 'paid'")).await;
    let run = rig.approved(saga([payout()])).await;
    deliver(rig, &news(rig, "paid")).await.unwrap();
    rig.pass(Span::hours(2)).await;
    assert_has(json!(rig.case(run).await.situation), "could not judge it: `result.state` is missing");
}
