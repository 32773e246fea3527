//! Amounts that a person types are read as a table's cells are.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use indoubt::operator::PolicyDraft;
use indoubt::tui::Msg;

use crate::support::*;

on_sqlite!(
    an_edit_on_the_command_line_is_in_the_parameters_own_unit,
    the_form_takes_whole_units_as_they_are_shown,
    an_amount_in_the_form_is_in_the_currency_that_the_same_edit_gives,
    a_policys_total_is_read_like_any_amount,
);

const PAYOUT: &str = r#"
[actions.payout]
system = "pay"
tier = "financial"
write = { path = "/payouts", json = "${params}" }
[actions.payout.params]
amount = { type = "integer", money = "${params.currency}" }
currency = "string"
fee = { type = "decimal?", money = "EUR", clearable = true }
"#;

async fn payout(rig: &Rig, currency: &str) -> RunId {
    rig.amend_contract("[systems.pay]", &format!("{PAYOUT}\n[systems.pay]\nminor_units = {{ ISK = 2 }}")).await;
    rig.submit(saga([step("payout", json!({ "amount": 1250, "currency": currency }))])).await
}

async fn param(rig: &Rig, run: RunId, name: &str) -> String {
    rig.report(run).await["steps"][0]["params"][name].to_string()
}

fn retype(bench: &mut Bench, text: &str) {
    bench.handle(Msg::Keys(vec![KeyEvent::new(KeyCode::Char('u'), KeyModifiers::CONTROL)]));
    bench.type_in(text);
}

async fn an_edit_on_the_command_line_is_in_the_parameters_own_unit(rig: &Rig) {
    let id = payout(rig, "EUR").await;
    let edit = async |set: &str| {
        let case = rig.case(id).await.id.to_string();
        run(rig.command().args(["cases", "decide", &case, "edit", "--reason", "x", "--yes", "--set", set])).await
    };
    for set in ["fee=17.000", "fee=17,000", "amount=17.000", "amount=12.50", "amount=€12"] {
        edit(set).await.fails(1, "is ambiguous");
    }
    for (name, typed, sent) in [
        ("amount", "1000", "1000"),
        ("fee", "17 000", "17000"),
        ("fee", "12,55", "12.55"),
        ("fee", "€1,005.25", "1005.25"),
        ("fee", r#"{"$clear":true}"#, r#"{"$clear":true}"#),
    ] {
        edit(&format!("{name}={typed}")).await.ok();
        assert_eq!(param(rig, id, name).await, sent);
    }
}

async fn the_form_takes_whole_units_as_they_are_shown(rig: &Rig) {
    for (currency, shown, typed, read_as, sent) in [
        ("EUR", "12.50", "17", "€17.00", "1700"),
        ("USD", "12.50", "$1,005.25", "$1,005.25", "100525"),
        ("JPY", "1250", "¥17,000", "¥17,000", "17000"),
        ("ISK", "12.50", "17", "ISK 17.00", "1700"),
        ("KWD", "1.250", "2.500", "KWD 2.500", "2500"),
    ] {
        let run = payout(rig, currency).await;
        let mut bench = rig.bench().await;
        bench.sees("Remedies").await;
        assert_has(bench.press('e'), &format!("{shown}▏"));
        assert_has(bench.hit(KeyCode::Enter), "Nothing has been changed");
        retype(&mut bench, "17,000");
        assert_has(bench.text(), "`17,000` is ambiguous");
        retype(&mut bench, typed);
        assert_has(bench.text(), &format!("= {read_as}  in {currency}"));
        bench.hit(KeyCode::Enter);
        bench.worked(&format!(r#""amount":{sent},"#)).await;
        assert_eq!(param(rig, run, "amount").await, sent);
        rig.decide(run, Remedy::Reject).await;
    }
}

async fn an_amount_in_the_form_is_in_the_currency_that_the_same_edit_gives(rig: &Rig) {
    payout(rig, "EUR").await;
    let mut bench = rig.bench().await;
    bench.sees("Remedies").await;
    bench.press('e');
    retype(&mut bench, "900");
    bench.hit(KeyCode::Down);
    retype(&mut bench, "JPY");
    bench.hit(KeyCode::Enter);
    bench.worked(r#"{"amount":900,"currency":"JPY"}"#).await;
}

async fn a_policys_total_is_read_like_any_amount(rig: &Rig) {
    let cap = async |total: &str| {
        let draft = PolicyDraft {
            tenant: "acme".parse().unwrap(),
            agent: None,
            action: "refund.create".into(),
            when: "true".into(),
            count: "9".into(),
            total: total.into(),
            lasts: "1d".into(),
            reason: "Small".into(),
        };
        rig.mei.preview(draft.into()).await.map(|preview| preview.policy.max_amount.unwrap().minor)
    };
    for typed in ["17000", "17 000", "17.000,00", "€17,000.00", "17 000 EUR"] {
        assert_eq!(cap(typed).await, Ok(1_700_000), "{typed}");
    }
    for typed in ["17.000", "17,000", "17.000 EUR"] {
        assert_has(cap(typed).await.unwrap_err(), "is ambiguous");
    }
}
