//! An operator makes up for a write with a new one, in their own name.

use indoubt::domain::types::principal::Role;
use indoubt::domain::types::repair::CorrectionValues;
use indoubt::domain::value::error::Kind;

use crate::support::*;

on_both_stores!(
    a_correction_is_filled_in_from_its_write_and_linked_to_it,
    a_correction_meets_the_contracts_rules,
    a_correction_that_repeats_its_write_goes_to_a_person,
    a_correction_and_an_undo_never_send_the_same_request_unasked,
    a_correction_is_refused_if_its_target_has_changed_since_the_preview,
    a_masked_value_is_taken_over_without_being_shown,
);
on_sqlite!(a_correction_from_the_command_line);

async fn a_correction_is_filled_in_from_its_write_and_linked_to_it(rig: &Rig) {
    rig.approved(refund(1_250)).await;
    let write = rig.only_write("ch_1").await;
    let form = rig.mei.correction_forms(write.id).await.unwrap().remove(0);
    let filled = Vec::from_iter(form.fields.iter().map(|field| field.form_value()));
    assert_eq!((form.action.as_str(), filled), ("refund.create", ["ch_1", "12.50", ""].map(String::from).into()));

    let run = rig.correct(&rig.mei, &write, "refund.create", &[("amount", "6")]).await.unwrap();
    assert_eq!(rig.effects().len(), 1, "money waits for an approval");
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1", "Refunded €6.00 on ch_1"]);
    let correction = rig.only_write("agent:mei").await;
    assert_eq!(
        (correction.corrects, rig.only_write("agent:bot").await.corrected_by),
        (Some(write.id), vec![correction.id])
    );
}

async fn a_correction_meets_the_contracts_rules(rig: &Rig) {
    rig.submit(saga([voucher("Ann", 500)])).await;
    let write = rig.only_write("Ann").await;
    let give = async |session, amount| rig.correct(session, &write, "voucher.give", &[("amount", amount)]).await;
    assert_has(give(&rig.mei, "300").await.unwrap_err(), "No voucher is above €200");
    assert_has(give(&rig.mei, "lots").await.unwrap_err(), "amount");
    let reviewer = rig.add_operator("rae", Role::Reviewer, &[]).await;
    assert_eq!(give(&reviewer, "1").await.unwrap_err().kind, Kind::Forbidden);
    give(&rig.mei, "2").await.unwrap();
    assert_eq!(rig.effects(), ["Gave a €5.00 voucher to Ann", "Gave a €2.00 voucher to Ann"]);

    rig.approved(refund(100)).await;
    let large =
        rig.correct(&rig.mei, &rig.only_write("ch_1").await, "refund.create", &[("amount", "600")]).await.unwrap();
    rig.decide_as(&rig.noor, large, Remedy::Approve, &[]).await.unwrap();
    assert!(
        rig.decide_as(&rig.mei, large, Remedy::Approve, &[]).await.is_err(),
        "who asked is not one of two approvers"
    );
}

async fn a_correction_that_repeats_its_write_goes_to_a_person(rig: &Rig) {
    rig.submit(saga([voucher("Ann", 500)])).await;
    let run = rig.correct(&rig.mei, &rig.only_write("Ann").await, "voucher.give", &[]).await.unwrap();
    assert_eq!((rig.case(run).await.kind, rig.effects().len()), (CaseKind::Confirmation, 1));
}

async fn a_correction_and_an_undo_never_send_the_same_request_unasked(rig: &Rig) {
    let cancellations =
        |id: &str| rig.shop.writes().iter().filter(|write| write.ends_with(&format!("{id}/cancel"))).count();
    rig.submit(saga([waybill("1001")])).await;
    let write = rig.only_write("agent:bot").await;
    rig.undo(&rig.preview_undo("agent:bot").await).await.unwrap();
    let run = rig.correct(&rig.mei, &write, "waybill.cancel", &[("id", "WB101")]).await.unwrap();
    assert_has(rig.situation(run).await, "the same request as an undo");
    assert_eq!(cancellations("WB101"), 1);

    // This saga's undo is refused, is made by a correction, and is then retried.
    rig.fault(json!({ "on": "POST /waybills/WB102", "applies": 0, "status": 403 }));
    rig.fault(json!({ "on": "POST /reservations", "applies": 0, "status": 422 }));
    let run = rig.submit(saga([waybill("1002"), reserve("pan")])).await;
    let write = rig.only_write("action:waybill.create 1002").await;
    rig.correct(&rig.mei, &write, "waybill.cancel", &[("id", "WB102")]).await.unwrap();
    rig.decide(run, Remedy::Retry).await;
    assert_eq!(cancellations("WB102"), 2, "the one that was refused, and the correction");
}

async fn a_correction_is_refused_if_its_target_has_changed_since_the_preview(rig: &Rig) {
    rig.submit(saga([readdress("wrong")])).await;
    let write = rig.only_write("agent:bot").await;
    let values = CorrectionValues { set: vec![("address".into(), "right".into())], in_whole_units: true };
    let asked = rig.mei.ask_to_preview_correction(&write, &write.action, &values).await.unwrap();
    rig.work().await;
    let preview = rig.mei.answer(asked).await.unwrap();
    rig.shop.put("orders/1001", json!({ "address": "theirs" }));
    let (order, _) = rig.mei.correct(&write, &write.action, &values, &preview, "To put it right.").await.unwrap();
    rig.work().await;
    assert_has(rig.mei.until_taken(order).await.unwrap_err(), "no longer be the one that was previewed");
    assert_eq!(rig.shop.get("orders/1001")["address"], "theirs");
}

async fn a_masked_value_is_taken_over_without_being_shown(rig: &Rig) {
    rig.approved(saga([text_to("+44 7700 900418", "It comes today.")])).await;
    let write = rig.only_write("today").await;
    assert!(!json!(rig.mei.correction_forms(write.id).await.unwrap()).to_string().contains("900418"));
    let run = rig.correct(&rig.mei, &write, "text.send", &[("text", "Sorry, tomorrow.")]).await.unwrap();
    assert!(!json!([rig.events(run).await, vec![json!(rig.case(run).await)]]).to_string().contains("900418"));
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    assert_eq!(rig.effects(), ["Texted +44 7700 900418"; 2]);
}

async fn a_correction_from_the_command_line(rig: &Rig) {
    rig.submit(saga([voucher("Ann", 500)])).await;
    let id = rig.only_write("Ann").await.id;
    rig.cli(&format!("writes correct {id} voucher.gift --reason short --yes")).await.fails(1, "voucher.give");
    rig.cli(&format!("writes correct {id} voucher.give --set amount=250 --reason short --yes")).await.ok();
    assert_eq!(rig.effects()[1], "Gave a €2.50 voucher to Ann");
    assert_has(rig.cli(&format!("writes show {id}")).await.ok(), "mei asked for the correction");
}
