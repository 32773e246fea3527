//! Finding a write and putting it right, by the workbench's keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use indoubt::tui::{Msg, Options};

use crate::support::*;

on_sqlite!(
    a_search_in_a_queue_leads_to_the_writes,
    a_key_never_reaches_a_row_of_the_search_before,
    marked_writes_are_undone_after_a_preview,
    an_undo_can_be_taken_back_and_is_never_committed_by_a_burst,
    a_search_becomes_an_incident_from_which_the_agent_is_paused_and_undone,
    a_correction_is_chosen_filled_in_and_previewed,
    a_rejection_is_taken_back_with_the_same_key,
    a_case_waits_until_a_typed_time,
    a_long_reply_is_folded_and_its_bytes_are_one_key_away,
);

async fn search(bench: &mut Bench<'_>, query: &str, then: &str) {
    bench.press('5');
    bench.press('/');
    bench.type_in(query);
    bench.hit(KeyCode::Enter);
    bench.sees(then).await;
}

/// Picks the first of the usual reasons, at a person's pace.
fn give_a_reason(rig: &Rig, bench: &mut Bench) -> String {
    bench.hit(KeyCode::Down);
    rig.clock.advance(Span::seconds(1));
    bench.hit(KeyCode::Enter)
}

fn take_back(bench: &mut Bench) -> String {
    bench.handle(Msg::Keys(vec![KeyEvent::new(KeyCode::Char('z'), KeyModifiers::CONTROL)]))
}

async fn reserve_each(rig: &Rig, items: &[&str]) {
    for item in items {
        rig.submit(saga([reserve(item)])).await;
    }
}

fn cancelled(rig: &Rig) -> Vec<String> {
    rig.effects().into_iter().filter(|effect| effect.starts_with("Cancelled")).collect()
}

async fn a_search_in_a_queue_leads_to_the_writes(rig: &Rig) {
    rig.approved(refund(1_850)).await;
    let mut bench = rig.bench().await;
    bench.press('/');
    bench.type_in("18.50");
    bench.hit(KeyCode::Enter);
    bench.sees("Press 5 to search all writes").await;
    bench.press('5');
    bench.sees("PayBridge confirmed it as re_101").await;
    assert!(!bench.text().contains("filtered"), "the search has left the queues");
    assert_has(bench.press('C'), "The answer for the customer was sent");
    bench.press('p');
    bench.works_until("PayBridge agrees").await;
    bench.hit(KeyCode::Enter);
    bench.sees("Event ").await;
    assert_has(bench.hit(KeyCode::Esc), "Writes /18.50");
    bench.press('E');
    bench.sees("Wrote 1 write to").await;
    bench.press('=');
    bench.sees("refund.create  ").await;
    bench.hit(KeyCode::Enter);
    bench.sees("/18.50 action:refund.create").await;
}

async fn a_key_never_reaches_a_row_of_the_search_before(rig: &Rig) {
    reserve_each(rig, &["pan", "pot"]).await;
    let mut bench = rig.bench().await;
    bench.press('5');
    bench.sees("2 writes").await;
    bench.press('/');
    bench.type_in("pan");
    bench.hit(KeyCode::Enter);
    assert_has(bench.press('U'), "Select a write first");
}

async fn marked_writes_are_undone_after_a_preview(rig: &Rig) {
    reserve_each(rig, &["pan", "pot", "lid"]).await;
    let mut bench = rig.bench().await;
    search(&mut bench, "agent:bot", "3 writes").await;
    for key in " j U".chars() {
        bench.press(key);
    }
    bench.works_until("Undo 2 writes?").await;
    assert_has(bench.hit(KeyCode::Enter), "Type a reason");
    give_a_reason(rig, &mut bench);
    bench.works_until("You have asked to undo 2 writes").await;
    assert_eq!(cancelled(rig), ["Cancelled reservation rsv_103", "Cancelled reservation rsv_101"]);
}

async fn an_undo_can_be_taken_back_and_is_never_committed_by_a_burst(rig: &Rig) {
    reserve_each(rig, &["pan"]).await;
    drop(rig.bench().await);
    let delaying = |options| Options { take_back_within: Span::seconds(5), ..options };
    let mut bench = Bench::start(rig, vec![rig.mei.clone()], delaying).await;
    search(&mut bench, "pan", "can be undone").await;
    bench.press('U');
    bench.works_until("Undo 1 write?").await;
    rig.clock.advance(Span::seconds(1));
    let pasted = [KeyCode::Char('o'), KeyCode::Char('k'), KeyCode::Enter].map(KeyEvent::from);
    assert_has(bench.handle(Msg::Keys(pasted.into())), "it did nothing");
    assert_has(give_a_reason(rig, &mut bench), "In 5 s: Undo 1 write");
    assert_has(take_back(&mut bench), "Taken back");
    rig.clock.advance(Span::seconds(9));
    bench.handle(Msg::Tick);
    bench.catch_up().await;
    rig.work().await;
    assert_eq!(cancelled(rig).len(), 0);
}

async fn a_search_becomes_an_incident_from_which_the_agent_is_paused_and_undone(rig: &Rig) {
    reserve_each(rig, &["pan", "pot"]).await;
    let mut bench = rig.bench().await;
    bench.press('8');
    bench.sees("There is no incident").await;
    search(&mut bench, "agent:bot", "2 writes").await;
    bench.press('I');
    bench.type_in("Too many pans");
    bench.hit(KeyCode::Enter);
    bench.works_until("2 × stock.reserve will be undone").await;

    assert_has(bench.press('p'), "Pause bot?");
    bench.press('y');
    bench.works_until("bot is paused").await;
    bench.press('U');
    bench.works_until("Undo 2 writes?").await;
    give_a_reason(rig, &mut bench);
    bench.works_until("undone already").await;
    assert_eq!(cancelled(rig).len(), 2);

    reserve_each(rig, &["lid"]).await;
    assert_eq!(rig.effects().len(), 4, "the paused agent's write waits");
    assert_has(bench.press('p'), "Resume bot?");
    bench.press('y');
    bench.works_until("You have resumed bot").await;
    bench.press('E');
    bench.sees("evidence.json").await;
    bench.press('X');
    bench.type_in("Mended");
    bench.hit(KeyCode::Enter);
    bench.works_until("closed ╮").await;
}

async fn a_correction_is_chosen_filled_in_and_previewed(rig: &Rig) {
    rig.submit(saga([voucher("Ann", 500)])).await;
    let mut bench = rig.bench().await;
    search(&mut bench, "Ann", "For the customer").await;
    bench.press('+');
    bench.sees("▸ voucher.give").await;
    assert_has(bench.hit(KeyCode::Enter), "5.00");
    bench.hit(KeyCode::Down);
    bench.hit(KeyCode::Home);
    bench.type_in("90");
    bench.hit(KeyCode::Enter);
    bench.works_until("No voucher is above €200").await;
    for key in [KeyCode::Backspace, KeyCode::Backspace, KeyCode::Char('1'), KeyCode::Enter] {
        bench.hit(key);
    }
    bench.works_until("It is sent at once, in your name").await;
    give_a_reason(rig, &mut bench);
    bench.works_until("The correction is on its way").await;
    assert_eq!(rig.effects(), ["Gave a €5.00 voucher to Ann", "Gave a €15.00 voucher to Ann"]);
}

async fn a_rejection_is_taken_back_with_the_same_key(rig: &Rig) {
    let run = rig.submit(refund(1_250)).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    assert_has(take_back(&mut bench), "nothing was taken back");
    bench.press('x');
    give_a_reason(rig, &mut bench);
    bench.worked("^z take it back").await;
    take_back(&mut bench);
    bench.sees("Reopen “Refund €12.50 on ch_1”?").await;
    give_a_reason(rig, &mut bench);
    bench.worked("Remedies").await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
}

async fn a_case_waits_until_a_typed_time(rig: &Rig) {
    rig.submit(refund(1_250)).await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.press('W');
    bench.type_in("3x");
    bench.hit(KeyCode::Enter);
    bench.sees("is not a time").await;
    for key in [KeyCode::Backspace, KeyCode::Char('h'), KeyCode::Enter] {
        bench.hit(key);
    }
    bench.worked("chose to wait").await;
    rig.pass(Span::hours(2)).await;
    assert!(rig.queue(&[]).await[0].parked);
}

async fn a_long_reply_is_folded_and_its_bytes_are_one_key_away(rig: &Rig) {
    let lines = Vec::from_iter((0..9).map(|n| json!({ "sku": format!("item-{n}"), "quantity": n })));
    rig.fault(json!({ "on": "POST /refunds", "alters": { "amount": 1, "lines": lines }, "cut": true }));
    rig.approved(refund(1_250)).await;
    let mut bench = rig.bench().await;
    bench.resize(120, 70);
    bench.sees("Remedies").await;
    bench.hit(KeyCode::Enter);
    bench.sees("… 6 more items").await;
    assert_has(bench.press('z'), "item-8");
    assert_has(bench.press('b'), r#""lines":[{"#);
}
