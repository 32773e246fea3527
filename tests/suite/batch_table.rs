//! A batch as a table: its queries, groups and exports, the edit of one row, and a review that is taken up again.

use crossterm::event::KeyCode;
use indoubt::domain::types::decision::Via;
use indoubt::operator::Choice;

use crate::support::*;

on_both_stores!(an_edited_row_leaves_the_batch_and_is_approved_by_itself, an_export_has_whole_values_as_text);
on_sqlite!(
    every_column_can_be_queried_sorted_and_grouped,
    keys_sort_group_and_export_the_table,
    a_row_is_edited_by_keys,
    whoever_asked_for_a_batch_approves_what_needs_only_one,
    an_edit_that_cannot_be_made_changes_nothing,
    a_review_is_taken_up_where_it_was_left,
    a_damaged_review_is_reported_and_starts_afresh,
    a_reason_is_masked_like_all_that_is_typed,
);

/// Rows 5 to 7 have one account, in two spellings. Returns the run and its case.
async fn submitted(rig: &Rig) -> (RunId, String) {
    rig.extend_contract(PAYOUTS).await;
    let mut steps = payouts(95);
    for (at, iban) in [(4, "LT60 10"), (5, "lt6010"), (6, "LT60 10")] {
        steps[at]["params"]["iban"] = iban.into();
    }
    let run = rig.submit(batch(steps)).await;
    (run, rig.case(run).await.id.to_string())
}

async fn every_column_can_be_queried_sorted_and_grouped(rig: &Rig) {
    let (_, case) = submitted(rig).await;
    for (query, numbers) in [
        ("iban:LT6010", json!([5, 6, 7])),
        ("-- iban:lt* -email:user5@*", json!([5, 7])),
        ("order:95,96", json!([1, 2])),
        ("order>=113", json!([19, 20])),
        ("amount>37 state:waiting", json!([19, 20])),
        ("<30.50", json!([1, 2])),
        ("amount:€30.40", json!([2])),
        ("#12", json!([12])),
        ("USER13@", json!([14])),
        ("shared target:order/10*", json!([6, 7])),
        ("order<101 --order amount", json!([6, 5, 4, 3, 2, 1])),
        ("order>98 order<102 --order order", json!([5, 6, 7])),
    ] {
        let rows = rig.cli(&format!("--json cases items {case} {query}")).await.json();
        assert_eq!(
            Value::from_iter(rows.as_array().unwrap().iter().map(|row| row["number"].clone())),
            numbers,
            "{query}"
        );
    }
    for (query, told) in [
        ("ibna:LT", "Did you mean `iban`?"),
        ("email>5", "not a column of numbers"),
        ("iban:", "lacks a value"),
        ("agent:bot", "no column `agent`"),
        ("--group-by name", "no column `name`"),
    ] {
        rig.cli(&format!("cases items {case} {query}")).await.fails(1, told);
    }

    let groups = rig.cli(&format!("cases items {case} --group-by iban --json")).await.json();
    assert_eq!(
        json!([groups[0]["key"], groups[0]["count"], groups[0]["sums"][0]["minor"]]),
        json!(["LT60 10", 3, 9_600])
    );
    assert_eq!(groups.as_array().unwrap().len(), 18);
    assert_has(
        rig.cli(&format!("cases items {case} --group-by iban --format csv")).await.ok(),
        r#""LT60 10","3","96.00","EUR""#,
    );
}

async fn an_export_has_whole_values_as_text(rig: &Rig) {
    let long = "word ".repeat(40) + "end";
    let mail = |text: &str| step("mail.send", json!({ "to": "ada@example.com", "subject": "=1+1", "text": text }));
    let run = rig.submit(batch([&long, "b", "c", "d"].map(mail))).await;
    let export = rig.cli(&format!("cases items {} --format csv", rig.case(run).await.id)).await.ok();
    let mut reader = csv::Reader::from_reader(export.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0]["text"], rows[0]["subject"].as_str()), (4, &long, "'=1+1"));
}

async fn keys_sort_group_and_export_the_table(rig: &Rig) {
    submitted(rig).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert!(!bench.press('l').contains("due first"), "the queue makes room");
    assert_has(bench.press('o'), "amount ▼");
    assert_has(bench.press('j'), "▌✓ #20");
    assert_has(bench.press('='), "18 groups by iban");
    assert_has(bench.text(), "LT60 10      3  €96.00");
    assert_has(bench.press('d'), "Leave 3 rows out");
    bench.hit(KeyCode::Enter);
    assert_has(bench.hit(KeyCode::Enter), r#"3 of 20 /iban:"LT60 10" · €96.00"#);

    bench.press('E');
    bench.sees("Wrote 3 rows").await;
    let file = std::fs::read_dir(rig.home().join("exports")).unwrap().next().unwrap().unwrap().path();
    assert_has(
        std::fs::read_to_string(file).unwrap(),
        r#""lt6010","32.00","EUR","awaiting_confirmation","to be left out: iban"#,
    );

    assert_has(bench.press('D'), "Approve 20");
    bench.press('/');
    bench.type_in("emial:x");
    assert_has(bench.text(), "Did you mean `email`?");
}

async fn an_edited_row_leaves_the_batch_and_is_approved_by_itself(rig: &Rig) {
    let run = rig.submit(rig.refunds([500, 600, 70_000, 800, 900])).await;
    let case = rig.case(run).await.id;
    rig.cli(&format!("cases decide {case} edit --item 3 --set amount=700 --reason slip --yes")).await.ok();
    assert_eq!(rig.effects().len(), 0);

    // The rest needs one approver, now that the large one has gone.
    rig.cli(&format!("cases decide {case} approve --version 2 --reason fine --yes")).await.ok();
    assert_eq!(
        rig.states(run).await,
        "awaiting_confirmation: succeeded succeeded awaiting_confirmation succeeded succeeded"
    );
    let message = rig.report(run).await["message"].to_string();
    assert_has(&message, "Of its 5 steps so far: 4 took effect, 1 waiting for a person.");
    assert_has(&message, "edited by mei, amount from 70000 to 700");

    assert_eq!(rig.case(run).await.kind, CaseKind::Confirmation);
    rig.decide(run, Remedy::Approve).await;
    assert_eq!((rig.effects().len(), rig.effects()[4].as_str()), (5, "Refunded €7.00 on b3"));
}

async fn a_row_is_edited_by_keys(rig: &Rig) {
    let run = rig.submit(rig.refunds([500, 600, 7_000, 800])).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_has(bench.press('e'), "Open the item to edit first");
    bench.hit(KeyCode::Enter);
    assert_has(bench.press('e'), "Edit #3? Refund €70.00 on b3");
    bench.hit(KeyCode::Down);
    for _ in "70.00".chars() {
        bench.hit(KeyCode::Backspace);
    }
    bench.type_in("7");
    bench.hit(KeyCode::Enter);
    bench.worked("Approve 3").await;
    assert_has(bench.press('e'), "no longer in the batch");
    bench.resize(80, 24);
    for _ in 0..3 {
        bench.hit(KeyCode::Enter);
    }
    assert_has(bench.text(), "Sends 3 writes");
    assert_eq!(rig.case(run).await.title, "Refund €7.00 on b3");

    // With its last item, the batch closes.
    let case = rig.run(run).await.cases().next().unwrap().id;
    for item in [1, 2, 4] {
        rig.cli(&format!("cases decide {case} edit --item {item} --set note=late --reason slip --yes")).await.ok();
    }
    let open = Vec::from_iter(rig.run(run).await.cases().filter(|case| case.open).map(|case| case.kind));
    assert_eq!((open, rig.effects().len()), (vec![CaseKind::Confirmation; 4], 0));
}

async fn an_edit_that_cannot_be_made_changes_nothing(rig: &Rig) {
    let run = rig.submit(batch((1..=4).map(|n| voucher(format!("c{n}"), 2_500)))).await;
    let case = rig.case(run).await.id;
    for (rest, told) in [
        ("edit --set amount=5", "Name it with --item"),
        ("edit --item 1", "must change a parameter"),
        ("edit --item 1 --set amout=5", "Did you mean `amount`?"),
        ("edit --item 1 --set amount=30000", "rule forbids the edited request"),
        ("reject --item 1", "takes no item"),
    ] {
        rig.cli(&format!("cases decide {case} {rest} --reason slip --yes")).await.fails(1, told);
    }
    assert_eq!((rig.case(run).await.id, rig.case(run).await.version), (case, 1));
}

fn review_file(rig: &Rig, case: &str) -> std::path::PathBuf {
    rig.home().join(format!("reviews/mei/{case}.json"))
}

async fn a_review_is_taken_up_where_it_was_left(rig: &Rig) {
    let (run, case) = submitted(rig).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.hit(KeyCode::Enter);
    bench.press(']');
    bench.press('D');
    bench.hit(KeyCode::Enter);
    // Nobody quits, as in a crash.
    let file = review_file(rig, &case);
    until("it is saved", async || std::fs::read_to_string(&file).is_ok_and(|saved| saved.contains("LT60"))).await;
    drop(bench);

    let mut bench = rig.bench().await;
    bench.sees("Approve 17").await;
    assert_has(bench.text(), "✓ #20");
    let before = std::fs::read_to_string(&file).unwrap();
    bench.hit(KeyCode::Enter);
    bench.quit().await;
    assert_ne!(std::fs::read_to_string(&file).unwrap(), before, "a quit waits for the last change");

    rig.decide(run, Remedy::Reject).await;
    let _bench = rig.bench().await;
    until("it is removed", async || !file.exists()).await;
}

async fn a_damaged_review_is_reported_and_starts_afresh(rig: &Rig) {
    let (_, case) = submitted(rig).await;
    let file = review_file(rig, &case);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, "{\"opened\":[").unwrap();
    let mut bench = rig.bench().await;
    bench.sees("Approve 20").await;
    assert_has(bench.text(), "This review starts afresh");
}

async fn a_reason_is_masked_like_all_that_is_typed(rig: &Rig) {
    let text = |n: usize| step("text.send", json!({ "phone": format!("+4917012345{n}"), "text": "Hello" }));
    let run = rig.submit(batch((10..14).map(text))).await;
    let page = rig.case(run).await;
    let mut choice = Choice::new(Remedy::Approve, "Fine.", Via::Script);
    choice.picks.leave_out(&[page.batch.as_ref().unwrap().items()[0].step], "+491701234510 has opted out");
    rig.mei.decide(&page, &choice).await.unwrap();
    rig.work().await;
    assert_has(rig.report(run).await, "» has opted out");
    assert!(!json!(rig.events(run).await).to_string().contains("491701234510"));
}

async fn whoever_asked_for_a_batch_approves_what_needs_only_one(rig: &Rig) {
    let file = rig.file("plan.json", rig.refunds([500, 600, 70_000, 800]).to_string());
    rig.cli(&format!("submit {file} --agent bot")).await.ok();
    let case = rig.cli("cases list --json").await.json()[0]["id"].as_str().unwrap().to_owned();
    let approve = format!("cases decide {case} approve --version 1 --reason fine --yes");
    rig.cli(&approve).await.fails(1, "two other people must approve it");
    rig.bench().await.sees("leave out the 1 row for two other people").await;
    rig.cli(&format!("{approve} --leave-out 3")).await.ok();
    assert_eq!(rig.effects().len(), 3);
}
