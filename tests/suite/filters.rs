//! Filters, orders, groups and the palette.

use crossterm::event::KeyCode;
use indoubt::domain::projection::filter::{Filter, Grouping, Order};
use indoubt::operator::Listed;
use proptest::prelude::*;

use crate::support::*;

on_both_stores!(
    filters_orders_and_groups_pick_what_they_say,
    any_filter_is_answered_or_explained,
    case_is_ignored_in_any_alphabet
);
on_sqlite!(the_palette_runs_commands_filters_and_jumps_to_any_id, the_mouse_the_clipboard_the_bell_and_own_keys_work);

async fn some_cases(rig: &Rig) -> Vec<RunId> {
    let mut runs = rig.outage(0..2, 502).await;
    for plan in [refund(1_250), refund_on("ch_2", 20_000), saga([mail("100%_sure")])] {
        runs.push(rig.submit(plan).await);
    }
    runs
}

async fn filters_orders_and_groups_pick_what_they_say(rig: &Rig) {
    let runs = some_cases(rig).await;
    rig.cli(&format!("cases claim {}", rig.case(runs[3]).await.id)).await.ok();
    let picks = async |filter, order| {
        let rows = rig.mei.queue(Listed::new(&[], filter), order, 9).await.unwrap();
        String::from_iter(rows.iter().map(|row| runs.iter().position(|run| *run == row.run).unwrap().to_string()))
    };
    for (filter, wanted) in [
        ("", "01234"),
        ("system:pay amount>100 mine", "3"),
        ("amount<=12.50", "012"),
        ("action:refund.*,mail.send -ch_2", "24"),
        ("TIER:fin unclaimed", "2"),
        ("kind:in_doubt 502", "01"),
        ("claimed:mei", "3"),
        ("actor:bot cause:*502", "01"),
        ("age>1h", ""),
        ("%", ""),
        ("system:", "01234"),
    ] {
        assert_eq!(picks(filter, Order::Due).await, wanted, "{filter}");
    }
    assert_eq!([picks("", Order::Amount).await, picks("", Order::Tier).await], ["32014", "43201"]);
    rig.pass(Span::hours(5)).await;
    assert_eq!(picks("overdue", Order::Due).await, "01");
    for group in rig.mei.groups(Listed::default(), Grouping::Signature, 9).await.unwrap() {
        let filter = Grouping::Signature.part(&group.key);
        assert_eq!(rig.mei.queue(Listed::new(&[], &filter), Order::Due, 9).await.unwrap().len(), group.cases);
    }
    assert_has(rig.cli("cases list --group-by system").await.ok(), "system:mail");
    rig.cli("cases list --filter sytem:pay").await.fails(1, "Did you mean `system`?");
    rig.cli("cases list --filter amount>1,5,0").await.fails(1, "is not an amount");
    rig.cli("cases list --filter amount>17.000").await.fails(1, "is ambiguous");
}

const FILTERS: &str =
    r#"(-?(system:|amount>|age<=|signature:"|by:|tier:|mine|closed)?[-a-c0-9.,*%_!?'"\\$\x00é ]{0,6} ?){0,5}"#;

async fn case_is_ignored_in_any_alphabet(rig: &Rig) {
    for (order, user) in [("1", "Émile Żuk"), ("2", "ДАРЬЯ"), ("3", "Emile")] {
        rig.submit(json!({ "on_behalf_of": user, "steps": [waybill(order)] })).await;
    }
    for (query, user) in [("for:Émile*", "Émile Żuk"), ("for:*żUK", "Émile Żuk"), ("for:дарья", "ДАРЬЯ")]
    {
        assert_eq!(rig.only_write(query).await.on_behalf_of.unwrap(), user);
    }
}

async fn any_filter_is_answered_or_explained(rig: &Rig) {
    some_cases(rig).await;
    for filter in samples(FILTERS, 300) {
        match rig.mei.queue(Listed::new(&[], &filter), Order::Due, 9).await {
            Ok(rows) => assert!(rows.len() <= 5),
            Err(error) => assert_eq!(Err(error), Filter::parse(&filter), "{filter}"),
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_group_s_filter_is_one_test_whatever_its_key_holds(key in any::<String>()) {
        let tests = Filter::parse(&Grouping::Signature.part(&key)).unwrap().0;
        let indoubt::domain::projection::filter::Test::Like(_, values) = &tests[0].1 else {
            let is = indoubt::domain::projection::filter::Test::Is(indoubt::domain::projection::filter::Field::Signature, key);
            assert_eq!(tests, [(true, is)]); return Ok(());
        };
        prop_assert_eq!((tests.len(), values), (1, &vec![key]));
    }
}

async fn the_palette_runs_commands_filters_and_jumps_to_any_id(rig: &Rig) {
    rig.submit(saga([waybill("1001")])).await;
    let runs = some_cases(rig).await;
    let (mut bench, step) = (rig.bench().await, rig.run(runs[1]).await.step_at(0).unwrap().id);
    bench.sees("Remedies").await;
    for (typed, words) in [
        ("amount>100".into(), "╭ Refund €200.00".into()),
        (step.to_string(), "╭ Give a €5.00 voucher to 1".into()),
        (rig.case(runs[4]).await.id.to_string().to_lowercase(), "╭ Email ade".into()),
        ("helth".into(), "Health · the last".into()),
        ("WB101".to_owned(), "╭ Create a waybill for 1001".to_owned()),
    ] {
        bench.press(':');
        bench.type_in(&typed);
        bench.hit(KeyCode::Enter);
        bench.sees(&words).await;
    }
}

async fn the_mouse_the_clipboard_the_bell_and_own_keys_work(rig: &Rig) {
    use base64::Engine;
    let runs = some_cases(rig).await;
    let settings = std::fs::read_to_string(rig.home().join("settings.toml")).unwrap();
    rig.file("settings.toml", format!("{settings}bell = true\n[keys]\napprove = 'j'"));
    let pty = Pty::start(&[], rig.variables(), (120, 36));
    pty.sees("`j` would be both `down` and `approve`").await;
    let last_line = format!("line {}: ", settings.lines().count() + 2);
    rig.file("settings.toml", format!("{settings}[keys]\napprove = 7"));
    rig.cli("cases list").await.fails(1, &format!("{last_line}a command's keys are text"));
    rig.file("settings.toml", format!("{settings}bell = true\n[keys]\napprove = ['Shift+V', 'Ctrl-A']"));
    let mut pty = Pty::start(&[], rig.variables(), (120, 36));
    pty.sees("V  Approve").await;
    pty.click("2 In doubt", "╭ Give a €5.00 voucher").await;
    pty.click("1 Confirm", "╭ Refund €12.50").await;
    pty.click("Email ade", "╭ Email ade").await;
    pty.press("\x1b[<64;5;7M", "╭ Refund €200.00").await;
    pty.send("Y");
    let id = base64::engine::general_purpose::STANDARD.encode(rig.case(runs[3]).await.id.to_string());
    pty.gets(&format!("\x1b]52;c;{id}")).await;
    pty.bytes.lock().unwrap().clear();
    rig.propose(refund_on("ch_3", 7)).await.unwrap();
    pty.gets("\x07").await;
    pty.choose("V", "Approve?").await;
    pty.press("y", "The run succeeded").await;
    assert_eq!(rig.effects(), ["Refunded €200.00 on ch_2"]);
}
