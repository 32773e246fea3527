//! Any write is found by what a customer can quote.

use indoubt::domain::log::event::Actor;
use indoubt::domain::projection::query::Query;
use indoubt::domain::projection::write_row::{WriteGrouping, WriteOrder};
use indoubt::domain::types::principal::Role;

use crate::support::*;

on_both_stores!(
    whatever_a_customer_can_quote_finds_the_write,
    no_spelling_hides_a_write,
    a_query_that_finds_nothing_says_why,
    a_masked_value_is_found_whole_and_never_shown,
    erasure_and_retention_empty_the_index,
    a_window_goes_by_when_a_write_was_sent,
    writes_are_sorted_summed_and_exported,
    an_operator_finds_only_the_writes_of_their_tenants,
    a_check_holds_a_write_against_its_system_now,
    the_answer_for_a_customer_never_guesses,
);

const REFUND: &str = "Refund €1,018.50 on ch_1042";
const MAIL: &str = "Email ade@example.com";

async fn refund_and_mail(rig: &Rig) {
    rig.shop.put("charges/ch_1042", json!({ "customer": "8841", "amount": 200_000, "refunded": 0 }));
    let mut plan = refund_on("ch_1042", 101_850);
    plan["on_behalf_of"] = "Zoë Müller".into();
    plan["goal"] = "Make up for the teapot of order 77A".into();
    let run = rig.approved(plan).await;
    rig.decide_as(&rig.noor, run, Remedy::Approve, &[]).await.unwrap();
    rig.approved(saga([mail("Your parcel #A-77 has left.")])).await;
}

async fn whatever_a_customer_can_quote_finds_the_write(rig: &Rig) {
    refund_and_mail(rig).await;
    let id = rig.only_write("refund").await.id.to_string();
    let refunds = [
        "1042",
        "#1042",
        "CH_1042",
        "1018.50",
        "€1,018.50",
        "1018,50 €",
        "re_101",
        "order 77a",
        "noor",
        "zoë",
        "104*",
        &id,
        "amount>1000 by:noor",
    ];
    for query in refunds {
        assert_eq!(rig.titles(query).await, [REFUND], "{query}");
    }
    for query in
        ["ade@example.com", "ADE@Example.com", "<ade@example.com>,", "a-77", "msg_101", "-refund", "system:mail"]
    {
        assert_eq!(rig.titles(query).await, [MAIL], "{query}");
    }
    for query in ["104", "10420", "1042 ade", "100% ' OR 1=1"] {
        assert_eq!(rig.titles(query).await, [""; 0], "{query}");
    }
    assert_eq!(rig.mei.search(Query::parse("1042").unwrap(), 9).await.unwrap().len(), 1, "runs are found alike");
    assert_eq!(rig.titles("Bot").await, [MAIL, REFUND]);
    assert_has(rig.cli("writes list 1042").await.ok(), REFUND);
}

async fn no_spelling_hides_a_write(rig: &Rig) {
    for (user, amount, note) in
        [("Ines@Example.com", 125, "account closed"), ("ines@example.com", 125_000, "overdue invoice")]
    {
        let mut plan = saga([step("refund.create", json!({ "charge": "ch_1", "amount": amount, "note": note }))]);
        plan["on_behalf_of"] = user.into();
        rig.submit(plan).await;
    }
    for (query, found) in [("for:ines@example.com", 2), ("1.250", 2), ("account closed", 1), ("overdue", 1)] {
        assert_eq!(rig.writes(query).await.len(), found, "{query}");
    }
    assert_has(rig.mei.why_no_write("mine".into()).await.unwrap(), "Put it in quotes");
}

async fn a_query_that_finds_nothing_says_why(rig: &Rig) {
    let why = async |query: &str| rig.mei.why_no_write(query.into()).await.unwrap_or_else(|error| error.in_full());
    assert_has(why("1042").await, "No write has been asked for yet");
    refund_and_mail(rig).await;
    for (query, told) in [
        ("104", "`104*` finds those"),
        ("1042 system:mail", "Without `system:mail`, 1 write would be found"),
        ("agent:bott", "There is no agent or operator `bott`"),
        ("action:refund", "refund.create"),
        ("order:1042", "leave out `order:`"),
        ("state:finished", "is not a state"),
        ("since:1h until:2h", "since"),
        ("yesterday", "`since:yesterday`"),
        ("€", "has no letter or digit"),
    ] {
        assert_has(why(query).await, told);
    }
    rig.cli("writes list agent:").await.fails(1, "lacks a value");
}

async fn a_masked_value_is_found_whole_and_never_shown(rig: &Rig) {
    rig.approved(saga([text_to("+44 7700 900418", "It comes today.")])).await;
    for query in ["+44 7700 900418", "\"+44 7700 900418\"", "+447700900418"] {
        let page = rig.mei.write_page(rig.only_write(query).await.id).await.unwrap();
        assert!(!json!(page).to_string().contains("900418"), "{query}");
    }
    assert_eq!(rig.titles("900418").await, [""; 0]);
    assert_has(rig.mei.why_no_write("900418".into()).await.unwrap(), "only if it is typed whole");
}

async fn erasure_and_retention_empty_the_index(rig: &Rig) {
    rig.extend_contract("[retention]\nfinancial = { erase_after = \"7d\" }").await;
    let texted = rig.approved(saga([text_to("+44 7700 900418", "Hello")])).await;
    rig.approved(saga([step("refund.create", json!({ "charge": "ch_1", "amount": 100, "note": "Kowalczyk" }))])).await;
    for query in ["+447700900418", "kowalczyk"] {
        assert_eq!(rig.writes(query).await.len(), 1);
    }
    rig.pass(Span::hours(24 * 8)).await;
    let mei = Actor::Operator(rig.mei.name.clone());
    assert_eq!(rig.app.eraser.retain(&mei, false).await.unwrap().erased, 1);
    rig.cli(&format!("audit erase --run {texted} --reason Asked")).await.ok();
    for _ in 0..2 {
        for query in ["+447700900418", "kowalczyk"] {
            assert_eq!(rig.writes(query).await, []);
        }
        rig.cli("store rebuild").await.ok();
    }
    assert_has(rig.mei.why_no_write("kowalczyk".into()).await.unwrap(), "Retention has removed");
    assert_eq!(rig.writes("target:charge/ch_1").await.len(), 1);
}

async fn a_window_goes_by_when_a_write_was_sent(rig: &Rig) {
    let run = rig.submit(refund(1_250)).await;
    rig.pass(Span::hours(5)).await;
    assert_eq!(
        rig.only_write("until:4h").await.sent_at,
        None,
        "until it is sent, it counts from when it was asked for"
    );
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.only_write("since:1h").await.allowed_by(), "mei");
    assert_eq!(rig.titles("until:4h").await, [""; 0]);
}

async fn writes_are_sorted_summed_and_exported(rig: &Rig) {
    rig.approved(refund(1_000)).await;
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 504 }));
    rig.approved(refund_on("ch_2", 3_000)).await;
    let rejected = rig.submit(refund_on("ch_3", 2_000)).await;
    rig.decide(rejected, Remedy::Reject).await;
    rig.submit(saga([voucher("=1+1", 500)])).await;

    let largest = rig.mei.writes(String::new(), WriteOrder::Largest, 9).await.unwrap();
    assert_eq!(Vec::from_iter(largest.iter().map(|it| it.amount.as_ref().unwrap().minor)), [3_000, 2_000, 1_000, 500]);
    let groups = rig.mei.write_groups(String::new(), Some(WriteGrouping::Action)).await.unwrap();
    assert_eq!(
        (groups[0].writes, indoubt::render::writes::money_of(&groups[0])),
        (3, "€10.00 went through · €30.00 not known".into())
    );
    for by in <WriteGrouping as strum::VariantArray>::VARIANTS {
        for group in rig.mei.write_groups(String::new(), Some(*by)).await.unwrap() {
            let Some(part) = by.part(&group.key) else { continue };
            assert!(rig.writes(&part).await.len() >= group.writes, "{part}");
        }
    }
    let csv = rig.cli("writes list --format csv").await.ok();
    assert_eq!(csv.lines().count(), 5);
    assert!(!csv.contains(",=1+1"), "{csv}");
}

async fn an_operator_finds_only_the_writes_of_their_tenants(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    let write = rig.only_write("pan").await;
    let stranger = rig.add_operator("sam", Role::Support, &["other"]).await;
    assert_eq!(stranger.writes("pan".into(), WriteOrder::Newest, 9).await.unwrap(), []);
    assert_has(stranger.why_no_write("pan".into()).await.unwrap(), "No write has been asked for yet");
    assert_has(stranger.write_page(write.id).await.unwrap_err(), "there is no write");
    let asked = stranger.ask_to_preview_undo(&[write]).await.unwrap();
    rig.work().await;
    assert_has(stranger.answer(asked).await.unwrap_err(), "There is no write");
}

async fn a_check_holds_a_write_against_its_system_now(rig: &Rig) {
    refund_and_mail(rig).await;
    let check = async |query| {
        let asked = rig.mei.ask_to_check(&rig.only_write(query).await).await.unwrap();
        rig.work().await;
        rig.mei.answer(asked).await.unwrap().text
    };
    assert_eq!(check("1042").await, "PayBridge agrees with our record.");
    assert_has(check("ade").await, "no way to check this");
    rig.shop.put("refunds/re_101", json!({ "amount": 5 }));
    assert_has(check("1042").await, "PayBridge disagrees");
    assert_eq!(rig.queue(&[CaseKind::Mismatch]).await.len(), 1);
}

async fn the_answer_for_a_customer_never_guesses(rig: &Rig) {
    let answer = async |query| rig.mei.write_page(rig.only_write(query).await.id).await.unwrap().answer;
    let run = rig.submit(refund(1_000)).await;
    assert_has(answer("ch_1").await, "has not been carried out yet");
    rig.decide(run, Remedy::Approve).await;
    assert_has(answer("ch_1").await, "The reference is re_101.");
    rig.fault(json!({ "on": "POST /mails", "cut": true }));
    let run = rig.approved(saga([mail("Hello")])).await;
    assert_has(answer("ade").await, "We do not know yet whether");
    rig.decide(run, Remedy::Applied).await;
    assert_has(answer("ade").await, "According to our records");
}
