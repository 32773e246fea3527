//! A decision that sends something for good waits a few seconds in the workbench, and one key takes it back.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use indoubt::tui::{Msg, Options};

use crate::support::*;

on_sqlite!(
    an_approval_that_is_taken_back_sends_nothing_and_can_be_given_again,
    the_latest_decision_is_taken_back_first_from_wherever_the_selection_is,
    a_delayed_approval_holds_only_for_the_version_that_was_shown,
    what_sends_nothing_for_good_is_not_delayed,
    a_decision_on_marked_cases_is_taken_back_whole,
    the_real_program_delays_by_default_and_says_what_ctrl_c_dropped,
    a_delay_that_cannot_be_read_is_refused,
);

async fn bench(rig: &Rig) -> Bench<'_> {
    let delaying = |options| Options { take_back_within: Span::seconds(5), ..options };
    let mut bench = Bench::start(rig, vec![rig.mei.clone()], delaying).await;
    bench.sees("Remedies").await;
    bench
}

fn approve(bench: &mut Bench) -> String {
    assert_has(bench.press('a'), "Approve?");
    bench.press('y')
}

fn take_back(bench: &mut Bench) -> String {
    bench.handle(Msg::Keys(vec![KeyEvent::new(KeyCode::Char('z'), KeyModifiers::CONTROL)]))
}

fn wait(rig: &Rig, bench: &mut Bench, seconds: i64) -> String {
    rig.clock.advance(Span::seconds(seconds));
    bench.handle(Msg::Tick)
}

async fn decisions(rig: &Rig) -> usize {
    // A decision that had been set off would be handed in within this time.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    rig.work().await;
    rig.verified().await.decisions
}

async fn an_approval_that_is_taken_back_sends_nothing_and_can_be_given_again(rig: &Rig) {
    rig.submit(refund(1250)).await;
    let mut bench = bench(rig).await;
    assert_has(approve(&mut bench), "In 5 s: Approve · Refund €12.50 on ch_1");
    assert_has(bench.press('x'), "Your decision on this case");
    assert_has(bench.press('q'), "First let your decision be handed in");
    assert_has(wait(rig, &mut bench, 2), "In 1 s");
    assert_has(take_back(&mut bench), "Taken back");
    wait(rig, &mut bench, 10);
    assert_eq!((decisions(rig).await, rig.effects().len()), (0, 0));

    approve(&mut bench);
    wait(rig, &mut bench, 5);
    bench.worked("The run succeeded").await;
    take_back(&mut bench);
    bench.sees("`approve` cannot be taken back").await;
    assert_eq!((decisions(rig).await, rig.effects().len()), (1, 1));
}

async fn the_latest_decision_is_taken_back_first_from_wherever_the_selection_is(rig: &Rig) {
    rig.submit(refund(1250)).await;
    rig.submit(refund_on("ch_2", 900)).await;
    let mut bench = bench(rig).await;
    approve(&mut bench);
    bench.press('j');
    bench.sees("Exactly as it will be sent").await;
    assert_has(approve(&mut bench), "and 1 more");
    bench.hit(KeyCode::Char('/'));
    take_back(&mut bench);
    bench.hit(KeyCode::Esc);
    wait(rig, &mut bench, 10);
    assert_eq!(decisions(rig).await, 1);
    assert_has(rig.effects().concat(), "€12.50");
}

async fn a_delayed_approval_holds_only_for_the_version_that_was_shown(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let mut bench = bench(rig).await;
    approve(&mut bench);
    rig.decide_as(&rig.noor, run, Remedy::Edit, &[("amount", "1900")]).await.unwrap();
    bench.sees("€19.00").await;
    wait(rig, &mut bench, 5);
    bench.sees("noor chose `edit`").await;
    assert_eq!((decisions(rig).await, rig.effects().len()), (1, 0));
}

async fn what_sends_nothing_for_good_is_not_delayed(rig: &Rig) {
    rig.submit(saga([voucher("Ann", 2500)])).await;
    let mut first = bench(rig).await;
    first.press('a');
    first.worked("The run succeeded").await;

    rig.submit(refund(1250)).await;
    let mut second = bench(rig).await;
    second.press('x');
    second.type_in("Paid back in cash");
    second.hit(KeyCode::Enter);
    second.worked("ended as rejected").await;
    assert_eq!(rig.effects(), ["Gave a €25.00 voucher to Ann"]);
}

async fn a_decision_on_marked_cases_is_taken_back_whole(rig: &Rig) {
    rig.submit(refund(1250)).await;
    rig.submit(refund_on("ch_2", 900)).await;
    let mut bench = bench(rig).await;
    bench.press('*');
    bench.sees("2 marked cases").await;
    bench.press('a');
    bench.sees("Approve?").await;
    assert_has(bench.press('y'), "In 5 s: Approve · 2 cases");
    assert_has(take_back(&mut bench), "2 marked cases");
    wait(rig, &mut bench, 10);
    assert_eq!(decisions(rig).await, 0);

    bench.press('a');
    bench.sees("Approve?").await;
    bench.press('y');
    wait(rig, &mut bench, 5);
    bench.worked_on(2, "Done").await;
    assert_eq!(rig.effects().len(), 2);
}

async fn the_real_program_delays_by_default_and_says_what_ctrl_c_dropped(rig: &Rig) {
    rig.submit(refund(1250)).await;
    let mut pty = Pty::start(&[], rig.variables(), (120, 36));
    pty.sees("Exactly as it will be sent").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "take it back").await;
    pty.press("\x1a", "Taken back").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "take it back").await;
    pty.press("\x03", "Not decided").await;
    pty.exit_code().await;
    assert_eq!((decisions(rig).await, rig.effects().len()), (0, 0));
}

async fn a_delay_that_cannot_be_read_is_refused(rig: &Rig) {
    let file = rig.home().join("settings.toml");
    let settings = std::fs::read_to_string(&file).unwrap_or_default();
    for (delay, cause) in [("soon", "is not a duration"), ("2m", "at most 1 minute")] {
        std::fs::write(&file, format!("take_back_within = \"{delay}\"\n{settings}")).unwrap();
        let pty = Pty::start(&[], rig.variables(), (200, 36));
        pty.sees("`take_back_within` in settings.toml").await;
        pty.sees(cause).await;
    }
}
