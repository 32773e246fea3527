//! Handing a case to a colleague.

use crossterm::event::KeyCode;
use indoubt::domain::types::principal::Role;

use crate::support::*;

on_both_stores!(an_assignment_lasts_until_it_is_handed_on_or_decided);
on_sqlite!(the_colleague_is_picked_from_those_who_may_decide, what_a_revoked_colleague_held_is_to_do_again);

async fn an_assignment_lasts_until_it_is_handed_on_or_decided(rig: &Rig) {
    let run = rig.outage(0..1, 504).await[0];
    rig.add_operator("sam", Role::Support, &["acme"]).await;
    let case = rig.case(run).await.id;
    let holder = async || rig.case(run).await.team.claim.map(|claim| claim.holder.to_string());
    assert_has(rig.cli(&format!("cases assign {case} noor --note Ring-them")).await.ok(), "You assigned it to noor");
    for line in [
        format!("cases note {case} Ringing"),
        format!("cases claim {case}"),
        format!("cases decide {case} wait --reason later --yes"),
    ] {
        rig.cli(&format!("--as noor {line}")).await.ok();
    }
    rig.pass(Span::hours(72)).await;
    assert_eq!(holder().await.unwrap(), "noor");
    let shown = rig.cli(&format!("cases show {case}")).await.ok();
    assert_has(&shown, "mei: Assigned to noor. Ring-them");
    rig.cli(&format!("cases decide {case} applied --reason seen --yes"))
        .await
        .fails(1, "this case is assigned to noor");
    rig.cli(&format!("cases assign {case} sam")).await.fails(1, "this case is assigned to noor");

    rig.cli(&format!("--as noor cases assign {case} sam")).await.ok();
    assert_eq!(holder().await.unwrap(), "sam");
    rig.cli(&format!("--as sam cases decide {case} not_applied --reason absent --yes")).await.ok();
    rig.cli(&format!("cases reopen {case} --reason unsure --yes")).await.ok();
    assert_eq!(holder().await, None);
}

async fn the_colleague_is_picked_from_those_who_may_decide(rig: &Rig) {
    rig.ask_groups("").await;
    rig.add_approver("fay", &["finance"]).await;
    let finn = rig.add_approver("finn", &["finance"]).await;
    rig.cli("operators add far --role approver --group finance --tenant globex").await.ok();
    let case = rig.case(rig.submit(refund(20_000)).await).await.id;
    let listed = rig.cli(&format!("cases assign {case} --json")).await.json();
    assert_eq!(
        Value::from_iter(listed.as_array().unwrap().iter().map(|it| it["name"].clone())),
        json!(["fay", "finn"])
    );
    rig.cli(&format!("cases assign {case} noor")).await.fails(1, "which noor is not in");

    let mut finn = Bench::start(rig, vec![finn], |options| indoubt::tui::Options { notifies: true, ..options }).await;
    finn.sees("1 for you").await;
    let mut mei = rig.bench().await;
    mei.sees("Remedies").await;
    mei.press('@');
    mei.sees("finn  finance").await;
    assert!(!mei.text().contains("noor"));
    mei.hit(KeyCode::Down);
    assert_has(mei.hit(KeyCode::Enter), "Assign to finn, with any note");
    mei.type_in("Ade has rung twice");
    mei.hit(KeyCode::Enter);
    mei.worked("assigned to finn").await;

    finn.sees("assigned to you").await;
    finn.sees("Ade has rung twice").await;
    finn.sees("mine").await;
    assert_has(finn.take_notification().unwrap(), "assigned to you: Refund €200.00");
}

async fn what_a_revoked_colleague_held_is_to_do_again(rig: &Rig) {
    let case = rig.case(rig.submit(refund(1_000)).await).await.id;
    rig.cli(&format!("cases assign {case} noor")).await.ok();
    assert_eq!(rig.cli("cases list --filter todo --json").await.json(), json!([]));
    rig.cli("operators revoke noor").await.ok();
    assert_eq!(rig.cli("cases list --filter todo --json").await.json()[0]["id"], json!(case));
    rig.worker.check_standing().await.unwrap();
    rig.cli(&format!("cases decide {case} approve --version 1 --reason fine --yes")).await.ok();
    rig.work().await;
    assert_eq!(rig.effects().len(), 1);
}
