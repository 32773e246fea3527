//! A batch's findings, with the history that the store gives them.

use crossterm::event::KeyCode;

use crate::support::*;

on_both_stores!(
    a_batch_is_held_against_its_rules_and_the_batches_before_it,
    a_confirmation_is_held_against_earlier_writes
);
on_sqlite!(one_key_lists_a_findings_rows_and_one_leaves_them_out, a_supplier_among_few_is_known_by_its_account);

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
    assert_has(bench.press('D'), "Leave 5 rows out, because");
    assert_has(bench.hit(KeyCode::Enter), "That was the last finding");
    bench.press(']');
    assert!(!bench.press(']').contains("The finding's"), "one that is dealt with is passed over");
    assert_has(bench.press('['), "put these back");
    bench.press('[');
    bench.hit(KeyCode::Enter);
    assert_has(bench.text(), "#20, exactly");
    bench.press('d');
    bench.type_in("Asked for twice");
    assert_has(bench.hit(KeyCode::Enter), "Left out: Asked for twice");
    while bench.text().contains("of the sample first") {
        bench.hit(KeyCode::Enter);
        bench.catch_up().await;
    }
    bench.press('a');
    bench.press('y');
    bench.worked("14 done").await;
    assert_eq!(rig.effects().len(), 14);
    let run = rig.run(run).await;
    let note = |at: usize| run.step_at(at).unwrap().note.clone().unwrap();
    assert_eq!(note(4), "left out by mei: iban “LT60” is in 5 rows that differ in order and email");
    assert_eq!(note(19), "left out by mei: Asked for twice");
}

/// What the confirmation of one write says.
async fn findings_of(rig: &Rig, write: Value) -> Vec<String> {
    let run = rig.submit(saga([write])).await;
    let page = rig.case(run).await;
    rig.decide(run, Remedy::Reject).await;
    page.findings.iter().map(|finding| format!("{}: {}", finding.kind, finding.text)).collect()
}

async fn a_confirmation_is_held_against_earlier_writes(rig: &Rig) {
    rig.extend_contract(PAYOUTS).await;
    rig.approved(batch(payouts(100))).await;
    // These push the first twenty out of the latest hundred.
    rig.approved(batch((20..125).map(|party| payout(1_000 + party, party)))).await;
    let with = |party: usize, name: &str, value: Value| {
        let mut write = payout(9_000, party);
        write["params"][name] = value;
        write
    };
    for party in [3, 120, 500] {
        assert_eq!(findings_of(rig, payout(9_000, party)).await, [""; 0], "party {party}");
    }
    let mut paid_again = payout(1_120, 120);
    paid_again["params"]["amount"] = 4_200.into();
    for (write, told) in [
        (with(3, "iban", "LT60".into()), "changed: email “user3@mail.example” has another iban than “FR761003”"),
        (
            with(500, "iban", "fr76 1120".into()),
            "changed: iban “fr76 1120” has another email than “user120@mail.example”",
        ),
        (with(500, "email", "new@mall.example".into()), "lookalike: email “new@mall.example” looks like one in"),
        (with(500, "amount", 400_000.into()), "outlier: €4,000.00 is 8"),
        (paid_again, "paid_before: “order/1120” has had 1 such write, for €38.00 at"),
    ] {
        let found = findings_of(rig, write).await;
        assert!(found.len() == 1 && found[0].starts_with(told), "{found:?}");
    }

    rig.submit(saga([with(3, "iban", "LT61".into())])).await;
    rig.bench().await.sees("has another iban than “FR761003”").await;
}

async fn a_supplier_among_few_is_known_by_its_account(rig: &Rig) {
    rig.extend_contract(PAYOUTS).await;
    rig.approved(batch((0..12).map(|n| payout(100 + n, n % 3)))).await;
    let mut write = payout(200, 1);
    assert_eq!(findings_of(rig, write.clone()).await, [""; 0]);
    write["params"]["iban"] = "LT60".into();
    assert_eq!(
        findings_of(rig, write).await,
        ["changed: email “user1@mail.example” has another iban than “FR761001”, which it had before"]
    );
}
