//! Money, times, enums and missing values at the boundary.

use indoubt::domain::value::time::Time;
use indoubt::operator::PolicyDraft;

use crate::support::*;

on_both_stores!(a_new_status_is_kept_marked_and_told_once);
on_sqlite!(
    yen_and_dinar_are_shown_in_their_own_units,
    an_amount_must_fit_a_currency_that_exists,
    a_policy_counts_only_its_own_currency,
    milliseconds_read_as_seconds_wait_for_a_person,
    only_an_explicit_clear_empties_a_field,
    a_guarded_read_names_its_flaws,
);

async fn credit(rig: &Rig, charge: &str, currency: &str, amount: i64) -> RunId {
    rig.shop.put(&format!("charges/{charge}"), json!({ "currency": currency, "refunded": 1_000 }));
    rig.submit(saga([step("credit.give", json!({ "charge": charge, "amount": amount }))])).await
}

async fn refusal(rig: &Rig, action: &str, params: Value) -> String {
    rig.propose(saga([step(action, params)])).await.err().unwrap().in_full()
}

async fn yen_and_dinar_are_shown_in_their_own_units(rig: &Rig) {
    rig.extend_contract(&example("connect/money-and-data-checks", "credit.give")).await;
    for (currency, amount, before, after) in [
        ("jpy", "¥1,250", "¥1,000", "¥2,250"),
        ("KWD", "KWD 1.250", "KWD 1.000", "KWD 2.250"),
        ("eur", "€12.50", "€10.00", "€22.50"),
    ] {
        let run = credit(rig, currency, currency, 1_250).await;
        let shown = rig.cli(&format!("cases show {}", rig.case(run).await.id)).await.ok();
        [&format!("Credit {amount} on"), before, after].iter().for_each(|part| assert_has(&shown, part));
        rig.decide(run, Remedy::Approve).await;
        assert_has(
            rig.cli(&format!("audit export --run {run} --format markdown -o -")).await.ok(),
            &format!("→ {after}"),
        );
        assert_has(&rig.shop.effects().last().unwrap().body, r#""amount":1250"#);
    }
}

async fn an_amount_must_fit_a_currency_that_exists(rig: &Rig) {
    let contract = example("connect/money-and-data-checks", "credit.give").replace(
        "\"integer\", min = 1, money = \"${before.currency}\" }",
        "\"decimal\", money = \"${params.in}\" }, in = \"string\"",
    );
    let contract = contract.replace("params.in", "params.currency").replace(", in = ", ", currency = ");
    rig.extend_contract(
        &contract.replace("amount = \"${params.amount}\"", "amount = \"${minor(params.amount, params.currency)}\""),
    )
    .await;
    rig.shop.put("charges/ch_1", json!({ "currency": "KWD" }));
    let params = |amount: f64, currency| json!({ "charge": "ch_1", "amount": amount, "currency": currency });
    assert_has(refusal(rig, "credit.give", params(10.5, "JPY")).await, "must be a whole number of JPY");
    assert_has(refusal(rig, "credit.give", params(1.255, "EUR")).await, "EUR with at most 2 decimals");
    assert_has(refusal(rig, "credit.give", params(1.0, "Yen")).await, "not an ISO 4217 currency code");
    rig.approved(saga([step("credit.give", params(1.255, "KWD"))])).await;
    assert_has(&rig.shop.effects()[0].body, r#""amount":1255,"#);
}

async fn a_policy_counts_only_its_own_currency(rig: &Rig) {
    rig.extend_contract(&example("connect/money-and-data-checks", "credit.give")).await;
    let draft = |total: &str| PolicyDraft {
        tenant: "acme".parse().unwrap(),
        agent: None,
        action: "credit.give".into(),
        when: "true".into(),
        count: "9".into(),
        total: total.into(),
        lasts: "1d".into(),
        reason: "Small".into(),
    };
    assert_has(rig.mei.grant_policy(&draft("9000")).await.unwrap_err(), "with its currency");
    rig.mei.grant_policy(&draft("9000 JPY")).await.unwrap();
    rig.work().await;
    assert_eq!(rig.states(credit(rig, "a", "JPY", 5_000).await).await, "succeeded: succeeded");
    assert_has(rig.states(credit(rig, "b", "EUR", 1).await).await, "awaiting_confirmation");
}

async fn a_new_status_is_kept_marked_and_told_once(rig: &Rig) {
    rig.extend_contract(&example("connect/money-and-data-checks", "credit.give")).await;
    rig.fault(json!({ "on": "POST /refunds", "alters": { "status": "under_review" }, "times": 3 }));
    let mut runs = Vec::new();
    for charge in ["a", "b", "c"] {
        runs.push(credit(rig, charge, "EUR", 5).await);
        rig.decide(runs[runs.len() - 1], Remedy::Approve).await;
        rig.pass(Span::hours(13)).await;
    }
    let (told, marked) = (rig.report(runs[0]).await, rig.report(runs[1]).await);
    assert_eq!(
        (rig.states(runs[0]).await, rig.states(runs[1]).await),
        ("needs_human: succeeded".into(), "succeeded: succeeded".into())
    );
    assert_eq!(told["steps"][0]["result"]["status"], "under_review");
    assert_has(
        marked["steps"][0]["flaws"][0].as_str().unwrap(),
        r#"status is "under_review", where the contract expects one of"#,
    );
    assert_has(&marked["message"], "took effect, but do not rely on its result");
    assert_eq!(rig.case(runs[2]).await.kind, CaseKind::Mismatch, "a day later it is told again");
    assert_has(json!(rig.case(runs[0]).await.comparisons), "one of open, paid");
    rig.decide(runs[0], Remedy::Adopt).await;
    assert_eq!((rig.states(runs[0]).await, rig.effects().len()), ("succeeded: succeeded".into(), 3));
}

fn pickup(at: impl ToString) -> Value {
    json!({ "order": "1001", "at": at.to_string() })
}

async fn milliseconds_read_as_seconds_wait_for_a_person(rig: &Rig) {
    rig.extend_contract(&example("connect/money-and-data-checks", "pickup.book").replace("rules =", "# ")).await;
    let (now, tomorrow) = (rig.app.now(), rig.app.now() + Span::hours(24));
    rig.shop.put("orders/1001", json!({ "placed": now.millis() }));
    let run = rig.submit(saga([step("pickup.book", pickup(tomorrow))])).await;
    assert_has(json!(rig.case(run).await.situation), "expects a time in seconds, and it looks like milliseconds");
    assert!(rig.effects().is_empty());

    rig.extend_contract(&example("connect/money-and-data-checks", "pickup.book")).await;
    rig.shop.put("orders/1001", json!({ "placed": now.millis() / 1_000 }));
    assert_has(refusal(rig, "pickup.book", pickup(tomorrow + Span::hours(1))).await, "It is not packed yet.");
    rig.pass(Span::hours(2)).await;
    let run = rig.submit(saga([step("pickup.book", pickup(tomorrow + Span::hours(1)))])).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_hour_that_occurs_twice_needs_its_offset() {
    let rig = Rig::at(Db::Sqlite, "2026-10-01T12:00:00Z".parse::<Time>().unwrap()).await;
    rig.extend_contract(&example("connect/money-and-data-checks", "pickup.book")).await;
    rig.shop.put("orders/1001", json!({ "placed": "1790000000" }));
    for (at, told) in [
        ("2026-10-25T02:30", "+02 or +01: that hour occurs twice in Europe/Paris"),
        ("2027-03-28 02:30", "the clocks skip that hour"),
        ("2026-10-25", "a date and a time"),
        ("2026-09-30T10:00", "a time in the future"),
        ("2036-10-25T10:00", "at most 400d ahead"),
    ] {
        assert_has(refusal(&rig, "pickup.book", pickup(at)).await, told);
    }
    for at in ["2026-10-25T02:30+02:00", "2026-10-25T00:30:00Z", "2026-10-25T02:30+01:00", "2026-10-25T03:30"] {
        rig.submit(saga([step("pickup.book", pickup(at))])).await;
    }
    assert_eq!(
        rig.effects(),
        [1_792_888_200, 1_792_891_800, 1_792_895_400].map(|at: i64| format!("Held the slot {at}"))
    );
    rig.finish().await;
}

async fn only_an_explicit_clear_empties_a_field(rig: &Rig) {
    rig.extend_contract(&example("connect/drafts-and-slow-writes", "staged = true").replace("staged = true", "")).await;
    rig.shop.put("orders/1001", json!({ "note": "ring" }));
    let (update, note) = (|params| step("order.update", params), || rig.shop.get("orders/1001")["note"].take());
    rig.submit(saga([update(json!({ "order": "1001", "address": "second", "note": null }))])).await;
    assert_has(refusal(rig, "order.update", json!({ "order": "1001", "note": " " })).await, r#"give {"$clear":true}"#);
    let not_this = json!({ "order": "1001", "address": { "$clear": true } });
    assert_has(refusal(rig, "order.update", not_this).await, "does not let `address` be cleared");
    assert_eq!(note(), "ring");
    let run = rig.submit(saga([update(json!({ "order": "1001", "note": { "$clear": true } }))])).await;
    assert_eq!((note(), rig.run(run).await.title()), (Value::Null, "order.update order=1001 note=(cleared)"));

    rig.fault(json!({ "on": "POST /waybills", "applies": 0, "status": 422 }));
    let run = rig.submit(saga([update(json!({ "order": "1001", "note": "knock" })), waybill("1001")])).await;
    assert_eq!((rig.states(run).await, note()), ("compensated: compensated failed".into(), Value::Null));
}

async fn a_guarded_read_names_its_flaws(rig: &Rig) {
    let fields = "fields = { status = { one_of = ['paid'] }, placed = { time = 'millis' } }";
    rig.extend_contract(&format!("[reads.order]\nsystem = 'shop'\npath = '/orders/1001'\n{fields}")).await;
    rig.shop.put("orders/1001", json!({ "placed": 1_790_000_000_000_i64 }));
    let (_, found) = rig.serve().await.call("POST /v1/reads/order", "{}").await;
    assert_eq!(found["data"]["placed"], "2026-09-21T14:13:20.000Z");
    assert_eq!(found["flaws"], json!([r#"status is "new", where the contract expects one of "paid""#]));
}
