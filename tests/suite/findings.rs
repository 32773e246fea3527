//! A batch's findings, with the history that the store gives them.

use crossterm::event::KeyCode;

use crate::support::*;

on_both_stores!(a_batch_is_held_against_its_rules_and_the_batches_before_it);
on_sqlite!(one_key_lists_a_findings_rows_and_one_leaves_them_out);

const PAYOUTS: &str = r#"
[actions.pay]
system = "pay"
tier = "financial"
target = "order/${params.order}"
params = { order = "string", email = "string", iban = "string", amount = { type = "integer", money = "EUR" } }
write = { path = "/labels", json = { order = "${params.order}", ref = "${step.id}" } }
rules = [{ when = "params.amount > 15000", then = "two_person" }]
"#;

/// The same twenty parties each time, with new orders.
fn payouts(first_order: usize) -> Vec<Value> {
    let payout = |n: usize| {
        let (email, iban) = (format!("user{n}@mail.example"), format!("FR76{}", 1_000 + n));
        step(
            "pay",
            json!({ "order": (first_order + n).to_string(), "email": email, "iban": iban, "amount": 3_000 + 40 * n }),
        )
    };
    (0..20).map(payout).collect()
}

/// Each with the numbers of its rows.
async fn findings(rig: &Rig, steps: Vec<Value>) -> Vec<(String, Vec<usize>)> {
    let run = rig.submit(batch(steps)).await;
    let page = rig.case(run).await;
    rig.decide(run, Remedy::Reject).await;
    page.findings.iter().map(|finding| (finding.kind.to_string(), finding.places.clone())).collect()
}

async fn a_batch_is_held_against_its_rules_and_the_batches_before_it(rig: &Rig) {
    rig.extend_contract(PAYOUTS).await;
    rig.approved(batch(payouts(100))).await;
    assert_eq!(findings(rig, payouts(200)).await, []);

    let mut steps = payouts(300);
    steps[3]["params"]["iban"] = "LT601010".into();
    steps[5]["params"]["order"] = "107".into();
    // The batch with this order was rejected, so nothing was paid.
    steps[6]["params"]["order"] = "207".into();
    for at in [10, 11, 12] {
        let order = steps[at]["params"]["order"].clone();
        steps[at]["params"] = json!({ "order": order, "email": "split@mail.example", "iban": "DE1", "amount": 14_990 });
    }
    let expected = [("split", vec![10, 11, 12]), ("changed", vec![3]), ("paid_before", vec![5])];
    assert_eq!(findings(rig, steps).await, expected.map(|(kind, rows)| (kind.to_owned(), rows)));
}

async fn one_key_lists_a_findings_rows_and_one_leaves_them_out(rig: &Rig) {
    rig.extend_contract(PAYOUTS).await;
    let mut steps = payouts(100);
    steps[4..9].iter_mut().for_each(|step| step["params"]["iban"] = "LT60".into());
    let run = rig.submit(batch(steps)).await;
    let mut bench = rig.bench().await;
    bench.resize(120, 50);
    bench.sees("iban “LT60” is in 5 rows").await;
    assert_has(bench.press(']'), "The finding's 5 rows");
    assert_has(bench.press('D'), "Approve 15");
    while bench.text().contains("of the sample first") {
        bench.hit(KeyCode::Enter);
        bench.catch_up().await;
    }
    bench.press('a');
    bench.type_in("One account under five names");
    bench.hit(KeyCode::Enter);
    bench.worked("15 done").await;
    assert_eq!(rig.effects().len(), 15);
    assert_has(rig.report(run).await, "left out by mei: One account under five names");
}
