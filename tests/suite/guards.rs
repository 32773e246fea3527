//! No key decides a case that was not seen.

use crossterm::event::KeyCode;
use indoubt::domain::value::ids::RunId;
use indoubt::tui::Msg;

use crate::support::*;

on_sqlite!(
    a_key_acts_on_the_case_that_was_shown_while_rows_come_and_go,
    a_key_on_a_case_that_has_moved_on_is_refused,
    the_commit_box_names_its_case_and_amount_however_long_the_title,
    moving_passes_over_a_case_that_was_just_decided,
    a_long_mail_names_the_hosts_of_its_links_above_its_text,
    pasted_text_decides_nothing,
    a_held_key_decides_one_case_however_many_arrive,
    enter_never_approves_and_a_rejection_needs_a_reason,
    a_long_request_is_approved_only_after_its_end_was_shown,
    a_batch_arms_only_once_its_sample_has_been_on_the_screen,
    an_edit_is_checked_as_it_is_typed,
    the_cursor_stays_in_view_at_the_end_of_a_long_value,
    a_record_that_differs_is_not_adopted_with_one_key,
    the_evidence_for_a_remedy_is_on_the_smallest_screen_and_in_the_reason,
    writes_that_cannot_leave_are_told_of_in_a_banner,
    a_revoked_operator_is_told_in_a_banner,
);

/// A confirmation that one key approves.
async fn ask(rig: &Rig, customer: &str) -> RunId {
    rig.submit(saga([voucher(customer, 2500)])).await
}

async fn decisions(rig: &Rig) -> usize {
    // A decision that a key had set off would be handed in within this time.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    rig.work().await;
    rig.verified().await.decisions
}

async fn a_key_acts_on_the_case_that_was_shown_while_rows_come_and_go(rig: &Rig) {
    let first = ask(rig, "Ann").await;
    ask(rig, "Bo").await;
    ask(rig, "Cy").await;
    let mut bench = rig.bench().await;
    bench.sees("1/3").await;
    bench.press('j');
    bench.sees("customer  Bo").await;
    rig.decide(first, Remedy::Reject).await;
    rig.amend_contract("[actions.\"voucher.give\"]", "[actions.\"voucher.give\"]\nconfirm_within = \"1h\"").await;
    ask(rig, "Di").await;
    ask(rig, "Ed").await;
    bench.sees("3/4").await;
    bench.press('a');
    bench.worked("The run succeeded").await;
    assert_eq!(rig.effects(), ["Gave a €25.00 voucher to Bo"]);
}

async fn a_key_on_a_case_that_has_moved_on_is_refused(rig: &Rig) {
    let run = ask(rig, "Ann").await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    rig.decide_as(&rig.noor, run, Remedy::Edit, &[("amount", "19000")]).await.unwrap();
    assert_has(bench.press('a'), "€25.00");
    bench.sees("noor chose `edit`").await;
    bench.sees("€190.00").await;
    assert_eq!((decisions(rig).await, rig.effects().len()), (1, 0));
}

async fn the_commit_box_names_its_case_and_amount_however_long_the_title(rig: &Rig) {
    let heading = |screen: String| screen.lines().find(|line| line.contains("Reject?")).unwrap().to_owned();
    let short = ask(rig, "Ann").await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    let line = heading(bench.press('x'));
    assert_has(&line, "Ann");
    assert_eq!(line.split_once("Reject?").unwrap().1.matches("€25.00").count(), 1, "{line}");

    rig.decide(short, Remedy::Reject).await;
    rig.amend_contract("title = \"Give", &format!("title = \"{}give", "As a token of our regret, ".repeat(4))).await;
    ask(rig, "Bo").await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.resize(80, 24);
    let line = heading(bench.press('x'));
    assert_has(&line, "Reject? As a token");
    assert_has(&line, "… · €25.00");
}

async fn moving_passes_over_a_case_that_was_just_decided(rig: &Rig) {
    for customer in ["Ann", "Bo", "Cy"] {
        ask(rig, customer).await;
    }
    let mut bench = rig.bench().await;
    bench.sees("1/3").await;
    bench.press('j');
    bench.sees("customer  Bo").await;
    bench.press('a');
    // No worker takes the decision, so Bo's row stays in the queue.
    assert_has(bench.press('j'), "3/3");
    assert_has(bench.press('k'), "1/3");
    assert_has(bench.press('j'), "3/3");
    bench.worked("2/2").await;
    assert_eq!(rig.effects(), ["Gave a €25.00 voucher to Bo"]);
}

async fn a_long_mail_names_the_hosts_of_its_links_above_its_text(rig: &Rig) {
    let text =
        format!("{}Pay at https://acme-pay.example.net/now or https://acme.example/pay.", "Dear Ade,\n".repeat(60));
    rig.submit(saga([mail(&text)])).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_has(bench.text(), "links to acme-pay.example.net, acme.example");
}

async fn pasted_text_decides_nothing(rig: &Rig) {
    ask(rig, "Ann").await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    rig.clock.advance(Span::seconds(1));
    assert_has(bench.handle(Msg::Paste("ay\nay\n".into())), "pasted text");
    assert_has(bench.handle(Msg::Keys("ayjay".chars().map(|key| KeyCode::Char(key).into()).collect())), "pasted text");
    for key in "many days ago".chars() {
        rig.clock.advance(Span::from_millis(120));
        bench.hit(KeyCode::Char(key));
    }
    assert_eq!(decisions(rig).await, 0);
}

async fn a_held_key_decides_one_case_however_many_arrive(rig: &Rig) {
    let mut bench = rig.bench().await;
    bench.sees("Nothing waits").await;
    for n in 0..60 {
        if n % 20 == 5 {
            ask(rig, &n.to_string()).await;
            bench.sees("Remedies").await;
        }
        rig.clock.advance(Span::from_millis(35));
        bench.hit(KeyCode::Char('a'));
    }
    assert_has(bench.text(), "held down");
    assert_eq!(decisions(rig).await, 0);
    bench.press('a');
    for _ in 0..60 {
        rig.clock.advance(Span::from_millis(35));
        bench.hit(KeyCode::Char('a'));
    }
    bench.worked("The run succeeded").await;
    assert_eq!(decisions(rig).await, 1);
}

async fn enter_never_approves_and_a_rejection_needs_a_reason(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_has(bench.press('a'), "Approve?");
    assert_has(bench.hit(KeyCode::Enter), "Only y commits");
    bench.hit(KeyCode::Esc);
    bench.press('x');
    assert_has(bench.hit(KeyCode::Enter), "Type a reason");
    assert_eq!(decisions(rig).await, 0);
    bench.type_in("Paid back in cash");
    bench.hit(KeyCode::Enter);
    bench.worked("ended as rejected").await;
    assert_has(&rig.report(run).await["message"], "rejected by mei: Paid back in cash");
}

async fn a_long_request_is_approved_only_after_its_end_was_shown(rig: &Rig) {
    rig.submit(saga([mail(&format!("{} and the small print", "word ".repeat(2_000)))])).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_has(bench.press('a'), "Read to the end");
    bench.hit(KeyCode::End);
    assert_has(bench.press('a'), "Approve?");
}

async fn a_revoked_operator_is_told_in_a_banner(rig: &Rig) {
    ask(rig, "Ann").await;
    let mut bench = Bench::start(rig, vec![rig.noor.clone()], |options| options).await;
    bench.sees("No worker is running").await;
    bench.sees("Remedies").await;
    rig.app.admin.revoke_operator(&rig.mei.name, &rig.noor.name).await.unwrap();
    bench.sees("noor has been revoked").await;
    bench.press('a');
    assert_eq!(decisions(rig).await, 0);
}

async fn a_batch_arms_only_once_its_sample_has_been_on_the_screen(rig: &Rig) {
    let long = |n| mail(&format!("{n} {}", "word ".repeat(1_000)));
    rig.submit(batch((0..4).map(long))).await;
    let mut bench = rig.bench().await;
    bench.sees("Sample: 0 of 3").await;
    for _ in 0..6 {
        bench.hit(KeyCode::Enter);
    }
    assert_has(bench.press('a'), "! Open 3 more items");
    bench.hit(KeyCode::End);
    assert_has(bench.press('a'), "! Open 2 more items");
    bench.press('D');
    bench.type_in("Too long");
    bench.hit(KeyCode::Enter);
    assert_has(bench.press('a'), "! Open 1 more item");
    assert_eq!(decisions(rig).await, 0);
}

async fn an_edit_is_checked_as_it_is_typed(rig: &Rig) {
    rig.submit(refund(1250)).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.press('e');
    bench.hit(KeyCode::Down);
    assert_has(bench.hit(KeyCode::Backspace), "12.5▏  = €12.50");
    bench.type_in("00");
    assert_has(bench.text(), "`12.500` is ambiguous");
    assert_has(bench.hit(KeyCode::Enter), "Correct this value first");
    assert_eq!(decisions(rig).await, 0);
}

async fn the_cursor_stays_in_view_at_the_end_of_a_long_value(rig: &Rig) {
    rig.submit(saga([mail(&format!("{}end", "word ".repeat(40)))])).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.press('e');
    assert_has(bench.hit(KeyCode::Up), "word end▏");
}

async fn writes_that_cannot_leave_are_told_of_in_a_banner(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    rig.fault(json!({ "on": "GET /charges", "status": 401, "times": 100 }));
    rig.decide(run, Remedy::Approve).await;
    rig.pass(Span::seconds(5)).await;
    rig.bench()
        .await
        .sees("1 write cannot be sent for now, and will be tried again (pay: the target could not be read")
        .await;
}

async fn a_record_that_differs_is_not_adopted_with_one_key(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "status": 502, "alters": { "amount": 149_000 } }));
    rig.approved(refund(1490)).await;
    let mut bench = rig.bench().await;
    bench.sees("Adopt theirs").await;
    assert_has(bench.press('a'), "Adopt theirs?");
    assert_eq!(decisions(rig).await, 1);
}

async fn the_evidence_for_a_remedy_is_on_the_smallest_screen_and_in_the_reason(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "status": 504, "unlisted_ms": 900_000 }));
    rig.approved(refund(1800)).await;
    rig.pass(Span::seconds(20)).await;
    let mut bench = rig.bench().await;
    bench.sees("Looked").await;
    let screen = bench.resize(80, 24);
    assert_has(&screen, "But the target shows its effect");
    assert!(screen.lines().any(|line| line.contains("refunded") && line.matches("€18.00").count() == 2), "{screen}");
    bench.press('a');
    bench.press('y');
    bench.worked("The run succeeded").await;
    assert_has(bench.resize(200, 50), "is listed; but the target shows its effect");
    "H/ch".chars().for_each(|key| drop(bench.press(key)));
    bench.sees("/closed ch").await;
}
