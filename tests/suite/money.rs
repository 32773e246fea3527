//! Exact amounts in requests, a system's own minor units, and signed totals.

use indoubt::contract::{Contract, Vars};
use indoubt::domain::value::json::Json;
use indoubt::operator::Picks;

use crate::support::*;

on_both_stores!(
    a_case_shows_its_systems_minor_units,
    a_policy_is_capped_in_its_systems_minor_units,
    a_batch_adds_up_systems_that_count_differently,
    a_batch_total_is_the_signed_sum,
    a_bulk_decision_adds_up_signed_amounts_in_any_unit,
    a_negative_amount_makes_no_room_under_a_cap,
);
on_sqlite!(
    a_request_built_by_macros_is_exact_and_sent_on_the_first_approval,
    a_decimal_has_at_most_its_systems_places,
    a_policy_stops_covering_when_the_minor_unit_changes,
);

/// `cards` has minor units of its own, and `pay` follows ISO 4217.
const ACTIONS: &str = r#"
[actions."cards.credit"]
system = "cards"
tier = "financial"
policies = true
title = "Credit ${params.amount} on ${params.charge}"
params = { charge = "string", currency = "string", amount = { type = "integer", money = "${params.currency}" } }
write = { path = "/merges", json = { amount = "${params.amount}", ref = "${step.id}" } }

[actions."pay.credit"]
system = "pay"
tier = "financial"
params = { charge = "string", currency = "string", amount = { type = "integer", money = "${params.currency}" } }
write = { path = "/merges", json = { amount = "${params.amount}", ref = "${step.id}" } }

[actions."cards.bill"]
system = "cards"
tier = "reversible"
params = { currency = "string", sum = { type = "decimal", money = "${params.currency}" } }
write = { path = "/merges", json = { amount = "${minor(params.sum, params.currency)}", half = "${params.sum / 2}", ref = "${step.id}" } }

[actions."pay.split"]
system = "pay"
tier = "financial"
params = { lines = "json" }
write = { path = "/merges", json = { sums = "${params.lines.map(id, {'id': id, 'sum': params.lines[id] + 0.2})}", ref = "${step.id}" } }
"#;

/// The manual's system, and the actions above.
fn contract() -> String {
    example("connect/money-and-data-checks", "[systems.cards]") + ACTIONS
}

fn credit(system: &str, amount: i64, currency: &str) -> Value {
    let params = json!({ "charge": format!("ch_{amount}"), "currency": currency, "amount": amount });
    step(&format!("{system}.credit"), params)
}

async fn state_of_credit(rig: &Rig, amount: i64, currency: &str) -> String {
    let run = rig.submit(saga([credit("cards", amount, currency)])).await;
    rig.report(run).await["state"].as_str().unwrap().to_owned()
}

async fn grant(rig: &Rig, total: &str) {
    let draft = indoubt::operator::PolicyDraft {
        tenant: "acme".parse().unwrap(),
        agent: None,
        action: "cards.credit".into(),
        when: "true".into(),
        count: "9".into(),
        total: total.into(),
        lasts: "1d".into(),
        reason: "Small".into(),
    };
    rig.mei.grant_policy(&draft).await.unwrap();
    rig.work().await;
}

async fn a_request_built_by_macros_is_exact_and_sent_on_the_first_approval(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    let ids = ["h", "c", "f", "a", "e", "b", "g", "d"];
    let lines = Vec::from_iter(ids.map(|id| format!(r#""{id}":0.1"#))).join(",");
    rig.approved(format!(r#"{{"steps":[{{"action":"pay.split","params":{{"lines":{{{lines}}}}}}}]}}"#)).await;
    let sums = Vec::from_iter(('a'..='h').map(|id| format!(r#"{{"id":"{id}","sum":0.3}}"#))).join(",");
    assert_has(&rig.shop.effects()[0].body, &format!(r#""sums":[{sums}]"#));
}

async fn a_case_shows_its_systems_minor_units(rig: &Rig) {
    let reads_currency = example("connect/money-and-data-checks", "credit.give").replace("\"pay\"", "\"cards\"");
    rig.extend_contract(&(contract() + &reads_currency)).await;
    for (currency, amount, before, after) in [
        ("isk", "ISK 12.00", "ISK 10.00", "ISK 22.00"),
        ("MGA", "MGA 1,200", "MGA 1,000", "MGA 2,200"),
        ("JPY", "¥1,200", "¥1,000", "¥2,200"),
    ] {
        rig.shop.put(&format!("charges/{currency}"), json!({ "currency": currency, "refunded": 1_000 }));
        let run = rig.submit(saga([step("credit.give", json!({ "charge": currency, "amount": 1_200 }))])).await;
        let shown = rig.cli(&format!("cases show {}", rig.case(run).await.id)).await.ok();
        for part in [&format!("Credit {amount} on"), before, after] {
            assert_has(&shown, part);
        }
        assert_eq!(rig.queue(&[]).await[0].amount.as_ref().unwrap().to_string(), amount);
        let above_100 = rig.cli("cases list --filter amount>100 --json").await.json();
        assert_eq!(above_100.as_array().unwrap().len(), usize::from(currency != "isk"));
        rig.decide(run, Remedy::Approve).await;
        let record = rig.cli(&format!("audit export --run {run} --format markdown -o -")).await.ok();
        assert_has(record, &format!("→ {after}"));
        assert_has(&rig.shop.effects().last().unwrap().body, r#""amount":1200"#);
    }
}

async fn a_decimal_has_at_most_its_systems_places(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    let bill = |sum: Value, currency| saga([step("cards.bill", json!({ "sum": sum, "currency": currency }))]);
    let refusal = rig.propose(bill(json!(10.5), "MGA")).await.err().unwrap();
    assert_has(refusal.in_full(), "must be a whole number of MGA");
    rig.submit(bill(json!(10.5), "ISK")).await;
    rig.submit(bill(json!(25), "MGA")).await;
    assert_has(&rig.shop.effects()[0].body, r#""amount":1050,"half":5.25,"#);
    assert_has(&rig.shop.effects()[1].body, r#""amount":25,"half":12.5,"#);
}

async fn a_policy_is_capped_in_its_systems_minor_units(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    grant(rig, "50 ISK").await;
    grant(rig, "50 MGA").await;
    assert_eq!(state_of_credit(rig, 4_900, "ISK").await, "succeeded");
    assert_eq!(state_of_credit(rig, 200, "ISK").await, "awaiting_confirmation");
    assert_eq!(state_of_credit(rig, 51, "MGA").await, "awaiting_confirmation");
    assert_eq!(state_of_credit(rig, 50, "MGA").await, "succeeded");
    let listed = rig.cli("policies list").await.ok();
    assert_has(&listed, "ISK 49.00 of ISK 50.00");
    assert_has(&listed, "MGA 50 of MGA 50");
}

async fn a_policy_stops_covering_when_the_minor_unit_changes(rig: &Rig) {
    rig.extend_contract(&contract().replace("MGA = 0, ", "")).await;
    grant(rig, "50 MGA").await;
    grant(rig, "50 EUR").await;
    rig.extend_contract(&contract()).await;
    assert_eq!(state_of_credit(rig, 4_000, "MGA").await, "awaiting_confirmation");
    assert_eq!(state_of_credit(rig, 4_001, "EUR").await, "succeeded");
}

async fn a_negative_amount_makes_no_room_under_a_cap(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    grant(rig, "50 EUR").await;
    assert_eq!(state_of_credit(rig, -3_000, "EUR").await, "succeeded");
    assert_eq!(state_of_credit(rig, 2_001, "EUR").await, "awaiting_confirmation");
    let in_one_run = rig.submit(batch([credit("cards", -1_500, "EUR"), credit("cards", 1_600, "EUR")])).await;
    assert_eq!(rig.states(in_one_run).await, "awaiting_confirmation: succeeded awaiting_confirmation");
}

async fn a_batch_total_is_the_signed_sum(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    let amounts = [10_000, -3_000, 2_000, -550, 4_000];
    let run = rig.submit(batch(amounts.map(|amount| credit("pay", amount, "EUR")))).await;
    let row = &rig.queue(&[]).await[0];
    assert_has(&row.summary, "5 writes · €124.50");
    assert_eq!(row.amount.as_ref().unwrap().minor, 12_450);
    let shown = rig.cli(&format!("cases show {}", row.id)).await.ok();
    for part in ["€124.50 in all", "2 amounts below zero: the total includes -€35.50", "Sends 5 writes for €124.50."]
    {
        assert_has(&shown, part);
    }
    let batch = rig.case(run).await.batch.unwrap();
    let without_the_first = Picks { left_out: [batch.items()[0].step].into(), ..Picks::default() };
    assert_eq!(batch.approval(&without_the_first).1, "Sends 4 writes for €24.50, and leaves 1 out.");
}

async fn a_batch_adds_up_systems_that_count_differently(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    let credits = [("cards", 1_050), ("pay", 20), ("cards", 1_500), ("pay", 900), ("cards", 1_200)];
    let run = rig.submit(batch(credits.map(|(system, amount)| credit(system, amount, "ISK")))).await;
    let summary = rig.case(run).await.batch.unwrap().summary;
    let spread = &summary.amounts[0];
    let shown = [&spread.total, &spread.least, &spread.median, &spread.most].map(ToString::to_string);
    assert_eq!(shown, ["ISK 957.50", "ISK 10.50", "ISK 15.00", "ISK 900"]);
    assert_eq!(rig.case(run).await.findings[0].text, "1 amount is 45 times the median of its action");
    assert_eq!(json!(rig.queue(&[]).await[0].amount), json!({ "currency": "ISK", "minor": 95_750, "places": 2 }));
}

async fn a_bulk_decision_adds_up_signed_amounts_in_any_unit(rig: &Rig) {
    rig.extend_contract(&contract()).await;
    for (system, amount, currency) in
        [("pay", 900, "EUR"), ("pay", -250, "EUR"), ("pay", 7, "ISK"), ("cards", -200, "ISK")]
    {
        rig.submit(saga([credit(system, amount, currency)])).await;
    }
    let bulk = rig.mei.plan_bulk(&rig.queue(&[]).await, Remedy::Approve, &|| {}).await.unwrap();
    assert_has(bulk.offer().unwrap().impact, "4 cases, €6.50 and ISK 5.00 in all");
}

const TWO_SYSTEMS: &str = r#"
systems.cards = { url = "http://127.0.0.1:1", minor_units = { MGA = 0, isk = 2 } }
systems.bank = { url = "http://127.0.0.1:1" }
[actions.charge]
system = "cards"
tier = "financial"
params = { amount = { type = "integer", money = "ISK" } }
read = { path = "/rates", state = { rate = "${body.rate}" } }
write = { path = "/", json = { v = "${[VALUES]}" } }
undo = { action = "repay", strength = "weak", params = { amount = "${params.amount / 100}" } }
[actions.repay]
system = "bank"
tier = "financial"
params = { amount = { type = "integer", money = "ISK" } }
write = { path = "/", json = { v = "${[major(params.amount, 'ISK'), minor(5, 'MGA')]}" } }
"#;

#[test]
fn functions_conditions_and_parameters_use_their_own_systems_minor_units() {
    let values = "major(params.amount, 'ISK'), ['MGA'].map(c, minor(5, c))[0], convert(params.amount, 'ISK', 'MGA', before.rate)";
    let contract = Contract::parse(&TWO_SYSTEMS.replace("VALUES", values), "contract").unwrap();
    let before = serde_json::from_str(r#"{"state": {"rate": 32.4}}"#).unwrap();
    let params = Json::object([("amount", 500.into())]);
    let vars = Vars::within(Json::Null, "acme", "01ARZ3NDEKTSV4RRFFQ69G5FAV".parse().unwrap(), &params);
    let vars = vars.with_before(Some(before));
    for (name, body, places) in [("charge", r#"{"v":[5.00,5,162]}"#, 2), ("repay", r#"{"v":[500,500]}"#, 0)] {
        let action = &contract.actions[name];
        assert_eq!(contract.prepare(action, &vars, &contract, 0).request.unwrap().text().body.unwrap(), body);
        assert_eq!(action.params.iter().next().unwrap().1.money().unwrap().places(), places);
        let is_small = action.condition("major(params.amount, 'ISK') < 10").unwrap();
        assert_eq!(is_small.holds(action, &vars), name == "charge");
    }
}

#[test]
fn wrong_minor_units_and_a_copy_between_two_units_are_refused() {
    let contract = TWO_SYSTEMS.replace("VALUES", "1");
    for (old, new, cause) in [
        ("MGA = 0", "MGX = 0", "`MGX` is not an ISO 4217 currency code"),
        ("MGA = 0", "MGA = 100", "`MGA` may be at most 6"),
        ("MGA = 0", "MGA = -1", "`MGA` must be at least 0"),
        ("MGA = 0", "MGA = '0'", "`MGA` must be a whole number"),
        ("MGA = 0", "ISK = 0", "ISK is listed twice"),
        ("{ MGA = 0, isk = 2 }", "true", "`minor_units` must be a table"),
        ("params.amount / 100", "params.amount", "cards and bank have different minor units for ISK"),
    ] {
        assert_has(Contract::parse(&contract.replace(old, new), "contract").err().expect(new).in_full(), cause);
    }
    let copied_in_euros = contract.replace("params.amount / 100", "params.amount").replace("\"ISK\"", "\"EUR\"");
    assert!(Contract::parse(&copied_in_euros, "contract").is_ok());
}
