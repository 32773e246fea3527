//! Rules that name the group that must approve, and how each person finds what is theirs.

use indoubt::domain::types::principal::Role;
use indoubt::operator::OperatorSession;

use crate::support::*;

on_both_stores!(each_rule_that_matches_must_be_met, each_person_finds_what_they_can_act_on, a_group_has_its_own_alerts);
on_sqlite!(
    two_people_with_one_of_a_group,
    an_approval_ends_with_its_group,
    the_second_approver_does_not_rely_on_a_first_who_has_left,
    neither_a_policy_nor_doing_it_by_hand_takes_the_groups_place,
    a_batch_needs_the_groups_of_the_items_that_stay,
    the_workbench_opens_on_what_is_theirs_and_announces_more,
    the_terminal_is_asked_for_a_notification,
    a_rule_with_an_unfit_group_is_refused,
);

async fn approve(rig: &Rig, who: &OperatorSession, run: RunId) -> Result<(), String> {
    rig.decide_as(who, run, Remedy::Approve, &[]).await.map_err(|error| error.cause)
}

async fn each_rule_that_matches_must_be_met(rig: &Rig) {
    rig.ask_groups("").await;
    let (fay, finn) = (rig.add_approver("fay", &["finance"]).await, rig.add_approver("finn", &["finance"]).await);
    let rita = rig.add_approver("rita", &["risk"]).await;
    let run = rig.submit(refund(40_000)).await;
    assert_has(rig.situation(run).await, "It needs someone from finance and someone from legal or risk.");
    assert_has(approve(rig, &rig.mei, run).await.unwrap_err(), "which mei is not in");

    approve(rig, &fay, run).await.unwrap();
    assert_has(rig.situation(run).await, "fay approved for finance");
    assert_has(rig.situation(run).await, "It still needs someone from legal or risk.");
    assert_eq!(rig.queue(&[]).await[0].summary, "needs legal or risk · bot");
    assert_has(approve(rig, &finn, run).await.unwrap_err(), "it needs someone from legal or risk");
    assert!(rig.effects().is_empty());

    approve(rig, &rita, run).await.unwrap();
    assert_eq!(rig.effects().len(), 1);

    let both = rig.add_approver("bo", &["finance", "legal"]).await;
    approve(rig, &both, rig.submit(refund_on("ch_2", 30_001)).await).await.unwrap();
    assert_eq!(rig.effects().len(), 2);
}

async fn two_people_with_one_of_a_group(rig: &Rig) {
    rig.extend_contract("[[actions.\"refund.create\".rules]]\nwhen = \"true\"\nthen = \"confirm\"\nby = \"finance\"")
        .await;
    let fay = rig.add_approver("fay", &["finance"]).await;
    let run = rig.submit(refund(60_000)).await;
    assert_has(rig.situation(run).await, "It needs 2 people, with someone from finance.");
    approve(rig, &rig.mei, run).await.unwrap();
    assert_has(approve(rig, &rig.noor, run).await.unwrap_err(), "it needs someone from finance");
    assert!(rig.effects().is_empty());
    approve(rig, &fay, run).await.unwrap();
    assert_eq!(rig.effects().len(), 1);
}

async fn an_approval_ends_with_its_group(rig: &Rig) {
    let fay = rig.add_approver("fay", &["finance"]).await;
    let run = rig.submit(refund(20_000)).await;
    let is_asked_again = async || {
        rig.cli("resume system pay").await.ok();
        rig.pass(Span::seconds(5)).await;
        assert_has(rig.situation(run).await, "It now needs someone from finance.");
        assert!(rig.effects().is_empty());
    };

    rig.cli("pause system pay --reason test").await.ok();
    approve(rig, &rig.mei, run).await.unwrap();
    rig.ask_groups("").await;
    is_asked_again().await;

    rig.cli("pause system pay --reason test").await.ok();
    approve(rig, &fay, run).await.unwrap();
    assert_has(rig.cli("operators groups fay").await.ok(), "no group");
    is_asked_again().await;

    rig.cli("operators groups noor finance,risk").await.ok();
    approve(rig, &rig.noor, run).await.unwrap();
    assert_eq!(rig.effects().len(), 1);
}

async fn the_second_approver_does_not_rely_on_a_first_who_has_left(rig: &Rig) {
    rig.ask_groups("").await;
    let (fay, finn) = (rig.add_approver("fay", &["finance"]).await, rig.add_approver("finn", &["finance"]).await);
    let (flo, lena) = (rig.add_approver("flo", &["finance"]).await, rig.add_approver("lena", &["legal"]).await);
    let run = rig.submit(refund(40_000)).await;
    approve(rig, &fay, run).await.unwrap();
    rig.cli("operators groups fay").await.ok();
    rig.worker.check_standing().await.unwrap();
    assert_has(rig.situation(run).await, "It needs someone from finance and someone from legal or risk.");

    approve(rig, &finn, run).await.unwrap();
    rig.cli("operators revoke finn").await.ok();
    approve(rig, &lena, run).await.unwrap();
    assert_has(rig.situation(run).await, "It still needs someone from finance.");
    assert!(rig.effects().is_empty());
    approve(rig, &flo, run).await.unwrap();
    assert_eq!(rig.effects().len(), 1);
}

async fn neither_a_policy_nor_doing_it_by_hand_takes_the_groups_place(rig: &Rig) {
    rig.cli("policies add voucher.give --total 9000 --tenant acme --when true --count 9 --for 1h --reason all")
        .await
        .ok();
    rig.amend_contract("rules = [\n", "rules = [\n{ when = \"true\", then = \"confirm\", by = \"finance\" },\n").await;
    assert_eq!(
        rig.states(rig.submit(saga([voucher(1, 5)])).await).await,
        "awaiting_confirmation: awaiting_confirmation"
    );

    rig.cli("modes set voucher.give propose --tenant acme --reason test").await.ok();
    let run = rig.submit(saga([voucher(2, 5)])).await;
    assert!(!rig.case(run).await.remedies.contains(&Remedy::Done));
    approve(rig, &*rig.add_approver("fay", &["finance"]).await, run).await.unwrap();
    assert!(rig.case(run).await.remedies.contains(&Remedy::Done));
    assert!(rig.effects().is_empty());
}

async fn a_batch_needs_the_groups_of_the_items_that_stay(rig: &Rig) {
    rig.ask_groups("").await;
    rig.cli("operators add fay --role approver --group finance").await.ok();
    let run = rig.submit(rig.refunds([100, 200, 300, 20_000, 40_000])).await;
    let case = rig.case(run).await.id;
    assert_has(&rig.queue(&[]).await[0].summary, "needs finance, legal or risk");
    let decide =
        |who: &str, more: &str| format!("--as {who} cases decide {case} approve --version 1 --reason ok --yes{more}");
    rig.cli(&decide("mei", "")).await.fails(1, "it needs someone from finance and someone from legal or risk");
    rig.cli(&decide("mei", " --leave-out 5")).await.fails(1, "it needs someone from finance,");
    rig.cli(&decide("fay", " --leave-out 5")).await.ok();
    rig.pass(Span::seconds(5)).await;
    assert_eq!(rig.effects().len(), 4);
}

async fn each_person_finds_what_they_can_act_on(rig: &Rig) {
    rig.ask_groups("").await;
    let fay = rig.add_approver("fay", &["finance"]).await;
    rig.add_approver("otto", &["Finance", "fin"]).await;
    rig.add_operator("sam", Role::Support, &["acme"]).await;
    rig.outage(0..1, 504).await;
    rig.ask_groups("").await;
    rig.submit(refund(1_000)).await;
    let large = rig.submit(refund_on("ch_2", 40_000)).await;
    let found = async |who: &str| {
        let count = async |word| {
            rig.cli(&format!("--as {who} cases list --filter {word} --json")).await.json().as_array().unwrap().len()
        };
        (count("todo").await, count("mine").await)
    };
    assert_eq!(
        [found("fay").await, found("otto").await, found("sam").await, found("mei").await],
        [(2, 1), (1, 0), (1, 0), (2, 0)]
    );
    assert_eq!(fay.own_cases().await.unwrap()[0].run, large);
    approve(rig, &fay, large).await.unwrap();
    assert_eq!(found("fay").await, (1, 0));
}

async fn a_group_has_its_own_alerts(rig: &Rig) {
    let hook = Listener::answering(|_, _| (200, json!({}))).await;
    let sinks = blocks("operate/monitoring").into_iter().find(|block| block.contains("[alerts.finance]")).unwrap();
    let sinks = sinks.replace("${env.FINANCE_SLACK_URL}", &format!("{}/team", hook.url));
    rig.ask_groups(&sinks.replace("${env.FINANCE_LEADS_SLACK_URL}", &format!("{}/leads", hook.url))).await;
    let told = async |path: &str| {
        for _ in 0..2 {
            rig.worker.raise_alerts(false).await.unwrap();
            rig.worker.deliver_alerts().await.unwrap();
            rig.clock.advance(Span::seconds(6));
        }
        Vec::from_iter(hook.heard(&format!("POST {path}")).into_iter().map(|heard| heard.body))
    };
    assert!(told("/team").await.is_empty());
    rig.submit(refund(1_000)).await;
    let page = rig.case(rig.submit(refund_on("ch_2", 20_000)).await).await;

    let [message] = told("/team").await.try_into().unwrap();
    assert_has(&message, "1 new case");
    assert_has(&message, &format!("indoubt open {}", page.id));
    assert!(told("/leads").await.is_empty());

    rig.clock.advance(page.due_at - rig.app.now() - Span::minutes(10));
    let [message] = told("/leads").await.try_into().unwrap();
    assert_has(&message, "1 overdue case");
    assert_eq!(told("/team").await.len(), 1);
}

async fn the_workbench_opens_on_what_is_theirs_and_announces_more(rig: &Rig) {
    rig.ask_groups("").await;
    let (fay, rita) = (rig.add_approver("fay", &["finance"]).await, rig.add_approver("rita", &["risk"]).await);
    rig.submit(refund(1_000)).await;
    rig.submit(refund_on("ch_2", 20_000)).await;
    let notifying = |options| indoubt::tui::Options { notifies: true, ..options };

    let mut fay = Bench::start(rig, vec![fay], notifying).await;
    fay.sees("It needs someone from finance.").await;
    fay.sees("1 for you").await;

    let mut rita = Bench::start(rig, vec![rita], notifying).await;
    rita.sees("You can act on 1 of 2 open cases.").await;
    rita.sees("Remedies").await;
    assert!(!rita.text().contains("€200.00") && !rita.text().contains("1 for you"));
    assert_eq!((fay.take_notification(), rita.take_notification()), (None, None));

    rig.submit(refund(40_000)).await;
    rita.sees("1 for you").await;
    assert_has(rita.take_notification().unwrap(), "indoubt: for your group: Refund €400.00");
    rita.hit(crossterm::event::KeyCode::Esc);
    rita.sees("€200.00").await;
}

async fn the_terminal_is_asked_for_a_notification(rig: &Rig) {
    rig.ask_groups("").await;
    rig.cli("operators groups mei finance").await.ok();
    let mut pty = Pty::start(&[], rig.variables(), (80, 24));
    pty.sees("Nothing waits for approval").await;
    rig.propose(refund(20_000)).await.unwrap();
    pty.gets("\x1b]9;indoubt: for your group: Refund").await;
    pty.sees("mei · 1 for you").await;
    pty.quit().await;
}

async fn a_rule_with_an_unfit_group_is_refused(rig: &Rig) {
    let with_rule = |rest: &str| {
        let rule = format!("[[actions.\"refund.create\".rules]]\nwhen = \"true\"\n{rest}");
        rig.file("groups.toml", format!("{}\n{rule}", indoubt::demo::CONTRACT))
    };
    for (rest, cause) in [
        ("then = \"deny\"\nby = \"finance\"", "takes no `by`"),
        ("then = \"confirm\"\nby = []", "must name at least one"),
        ("then = \"confirm\"\nby = \"finance, legal\"", "is not a name"),
    ] {
        rig.cli(&format!("contract check {}", with_rule(rest))).await.fails(1, cause);
    }
    let applied = rig.cli(&format!("contract apply {}", with_rule("then = \"confirm\"\nby = \"finanse\""))).await;
    assert_has(applied.err, "the group finanse, and nobody is in it");
}
