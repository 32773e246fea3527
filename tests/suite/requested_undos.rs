//! An operator undoes writes that have ended. The shop's own record is the judge.

use indoubt::domain::types::principal::Role;
use indoubt::domain::value::error::Kind;
use indoubt::operator::UndoPreview;

use crate::support::*;

on_both_stores!(
    a_preview_sorts_the_writes_and_only_the_undoable_are_undone,
    several_writes_to_one_field_unwind_to_the_first_value,
    two_people_who_ask_at_once_cause_one_undo,
    only_what_was_previewed_is_undone,
    a_target_that_changes_after_the_preview_is_not_overwritten,
    an_undo_with_no_answer_is_in_doubt_and_holds_up_no_other,
    an_undo_has_its_own_tier,
    a_write_that_an_operator_undid_goes_to_a_person_if_it_is_repeated,
    an_undo_is_its_operators_write_and_is_never_undone,
    a_paused_agents_writes_can_be_undone,
);
on_sqlite!(an_undo_needs_the_role_a_reason_and_a_fresh_preview);

fn verdicts(preview: &UndoPreview) -> Vec<String> {
    preview.items.iter().map(|item| item.finding.verdict.to_string()).collect()
}

fn address(rig: &Rig) -> Value {
    rig.shop.get("orders/1001")["address"].clone()
}

fn cancellations(rig: &Rig) -> Vec<String> {
    rig.shop.writes().into_iter().filter(|write| write.ends_with("/cancel")).collect()
}

async fn a_preview_sorts_the_writes_and_only_the_undoable_are_undone(rig: &Rig) {
    for item in ["pan", "pot"] {
        rig.submit(saga([reserve(item)])).await;
    }
    rig.submit(saga([readdress("wrong")])).await;
    rig.shop.put("orders/1001", json!({ "address": "theirs" }));
    rig.approved(refund(2_400)).await;
    rig.submit(saga([voucher("Ann", 500)])).await;
    rig.fault(json!({ "on": "POST /mails", "cut": true }));
    rig.approved(saga([mail("Sorry")])).await;
    rig.submit(refund_on("ch_2", 100)).await;

    let sent = rig.shop.writes().len();
    let preview = rig.preview_undo("agent:bot").await;
    assert_eq!(
        verdicts(&preview),
        ["no_effect", "unknown", "no_undo", "no_undo", "changed_since", "undoable", "undoable"]
    );
    assert_eq!(rig.shop.writes().len(), sent, "a preview sends nothing");
    rig.undo(&preview).await.unwrap();
    assert_eq!(rig.shop.writes()[sent..], ["POST /reservations/rsv_102/cancel", "POST /reservations/rsv_101/cancel"]);
    assert_eq!(verdicts(&rig.preview_undo("action:stock.reserve").await), ["undone", "undone"]);
}

async fn several_writes_to_one_field_unwind_to_the_first_value(rig: &Rig) {
    for place in ["second", "third", "fourth"] {
        rig.submit(saga([readdress(place)])).await;
    }
    assert_eq!(verdicts(&rig.preview_undo("second").await), ["changed_since"]);
    let preview = rig.preview_undo("agent:bot").await;
    assert_eq!(preview.items[2].finding.does.as_deref(), Some("Puts address back to \"first\""));
    rig.undo(&preview).await.unwrap();
    let undos =
        rig.shop.effects().into_iter().skip(3).map(|effect| serde_json::from_str::<Value>(&effect.body).unwrap());
    assert_eq!(Vec::from_iter(undos.map(|body| body["address"].clone())), ["third", "second", "first"]);
}

async fn two_people_who_ask_at_once_cause_one_undo(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    let preview = rig.preview_undo("pan").await;
    let first = rig.noor.undo(&preview, "It was wrong.").await.unwrap();
    let left_out = rig.undo(&preview).await.unwrap() + rig.noor.left_out_of_undo(&first).await.unwrap().len();
    assert_eq!((left_out, cancellations(rig).len()), (1, 1));
}

async fn only_what_was_previewed_is_undone(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    let preview = rig.preview_undo("agent:bot").await;
    rig.submit(saga([reserve("pot")])).await;
    rig.undo(&preview).await.unwrap();
    assert_eq!(cancellations(rig), ["POST /reservations/rsv_101/cancel"]);
}

async fn a_target_that_changes_after_the_preview_is_not_overwritten(rig: &Rig) {
    rig.submit(saga([readdress("wrong")])).await;
    let preview = rig.preview_undo("agent:bot").await;
    rig.shop.put("orders/1001", json!({ "address": "theirs" }));
    rig.undo(&preview).await.unwrap();
    assert_eq!((address(rig), rig.queue(&[CaseKind::Compensation]).await.len()), (json!("theirs"), 1));
}

async fn an_undo_with_no_answer_is_in_doubt_and_holds_up_no_other(rig: &Rig) {
    for order in ["1", "2"] {
        rig.submit(saga([waybill(order)])).await;
    }
    rig.fault(json!({ "on": "POST /waybills/WB102", "applies": 0, "status": 504 }));
    rig.undo(&rig.preview_undo("agent:bot").await).await.unwrap();
    rig.pass(Span::hours(1)).await;
    assert_eq!(cancellations(rig), ["POST /waybills/WB102/cancel", "POST /waybills/WB101/cancel"]);
    assert_eq!(rig.only_write("agent:mei state:in_doubt").await.title, "Cancel waybill WB102");
    assert_eq!(verdicts(&rig.preview_undo("agent:bot").await), ["unknown", "undone"]);
}

async fn an_undo_has_its_own_tier(rig: &Rig) {
    rig.amend_contract("title = \"Release ${params.id}\"\ntier = \"reversible\"", "tier = \"financial\"").await;
    let run = rig.submit(saga([reserve("pan")])).await;
    let preview = rig.preview_undo("pan").await;
    assert_has(json!(preview.items[0].finding.why), "will wait for an approval");
    rig.undo(&preview).await.unwrap();
    assert_eq!(cancellations(rig).len(), 0);
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(cancellations(rig).len(), 1);
}

async fn a_write_that_an_operator_undid_goes_to_a_person_if_it_is_repeated(rig: &Rig) {
    let plan = saga([readdress("wrong")]);
    rig.submit(&plan).await;
    rig.undo(&rig.preview_undo("agent:bot").await).await.unwrap();
    let mut reworded = plan.clone();
    reworded["goal"] = "Try again".into();
    for again in [reworded, plan] {
        rig.submit(&again).await;
        assert_eq!(address(rig), "first");
    }
    let held = rig.queue(&[CaseKind::Confirmation]).await;
    assert_has(rig.situation(held[0].run).await, "mei");
}

async fn an_undo_is_its_operators_write_and_is_never_undone(rig: &Rig) {
    rig.submit(saga([readdress("wrong")])).await;
    rig.undo(&rig.preview_undo("agent:bot").await).await.unwrap();
    let (write, undo) = (rig.only_write("agent:bot").await, rig.only_write("agent:mei").await);
    assert_eq!(undo.undoes, Some(write.id));
    assert_eq!(verdicts(&rig.preview_undo("order 1001").await), ["undone"]);
    assert_has(rig.cli("writes undo agent:mei --dry-run").await.err, "an undo is never undone");
    assert_has(json!(rig.mei.write_page(write.id).await.unwrap().story), "mei asked to undo it");
}

async fn a_paused_agents_writes_can_be_undone(rig: &Rig) {
    rig.submit(saga([readdress("wrong")])).await;
    rig.cli("pause agent bot").await.ok();
    rig.clock.catch_up();
    rig.undo(&rig.preview_undo("agent:bot").await).await.unwrap();
    assert_eq!(address(rig), "first");
}

async fn an_undo_needs_the_role_a_reason_and_a_fresh_preview(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    let preview = rig.preview_undo("pan").await;
    let reviewer = rig.add_operator("rae", Role::Reviewer, &[]).await;
    assert_eq!(reviewer.undo(&preview, "It was wrong.").await.unwrap_err().kind, Kind::Forbidden);
    assert_has(rig.mei.undo(&preview, " ").await.unwrap_err(), "reason");
    rig.cli("writes undo pan --reason wrong").await.fails(2, "--yes");
    rig.pass(Span::hours(2)).await;
    assert_has(rig.undo(&preview).await.unwrap_err(), "Its preview is older than");
    assert_eq!(cancellations(rig).len(), 0);
}
