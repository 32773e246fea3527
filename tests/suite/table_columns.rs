//! A table's columns: which are taken, and the one way in which each is read.

use indoubt::agent::table::{self, DateOrder, TableOptions};
use indoubt::contract::Contract;
use indoubt::domain::value::number::{DecimalMark, Scale};

use crate::support::*;

on_sqlite!(the_approver_reads_what_submit_understood, every_row_that_a_rule_forbids_is_named);

/// Reads a file in which the parameter `name` has `cells`, which are parted by bars.
fn read_column(name: &str, cells: &str, options: &TableOptions) -> String {
    let (other, value) = if name == "amount" { ("note", "x") } else { ("amount", "1") };
    let rows = cells.split('|').enumerate().map(|(n, cell)| format!("id_{n}\t{value}\t{cell}\n"));
    let text = format!("account_id\t{other}\t{name}\n{}", String::from_iter(rows));
    column_of(table::read_text(payout_params(), options, &text), name)
}

fn read(text: &str, options: &TableOptions) -> Result<String, String> {
    plan_of(table::read_text(payout_params(), options, text))
}

#[test]
fn a_column_is_read_in_the_one_way_that_fits_all_its_cells() {
    for (name, cells, sent) in [
        ("amount", "2500|120", "2500 120"),
        ("amount", "25.00|1250.50", "2500 125050"),
        ("amount", "€25|€120", "2500 12000"),
        ("amount", "25 EUR|-€1.50|12,00", "2500 -150 1200"),
        ("amount", "€1,250|€12.50", "125000 1250"),
        ("amount", "1.250 €|12,50 €", "125000 1250"),
        ("amount", "1,250|1,250,000", "1250 1250000"),
        ("amount", "12,34,567.50|1,000.00", "123456750 100000"),
        ("amount", "1 250,50|1'000.00", "125050 100000"),
        ("amount", "1.25050E+03|8.25E+00", "125050 825"),
        ("count", "1,234|1,000|56", "1234 1000 56"),
        ("count", "1.25E+02", "125"),
        ("urgent", "WAHR|FALSCH|Vrai|ЛОЖЬ|sí|YANLIŞ", "true false true false true false"),
        ("at", "03/11/2026 14:22|24/11/2026 9:01", "2026-11-03T13:22:00.000Z 2026-11-24T08:01:00.000Z"),
        ("at", "11/3/26 2:22 PM|11/24/26 12:01 AM", "2026-11-03T13:22:00.000Z 2026-11-23T23:01:00.000Z"),
        ("at", "03.07.2026 14:22|3 Nov 2026 14:22", "2026-07-03T12:22:00.000Z 2026-11-03T13:22:00.000Z"),
        ("at", "04/04/2026 14:22 UTC|2026/11/03 14:22:05 +0530", "2026-04-04T14:22:00.000Z 2026-11-03T08:52:05.000Z"),
        ("at", "2026-11-03T14:22:00-0500|November 3, 2026 14:22", "2026-11-03T19:22:00.000Z 2026-11-03T13:22:00.000Z"),
    ] {
        assert_eq!(read_column(name, cells, &TableOptions::default()), sent, "{cells}");
    }
}

#[test]
fn two_readings_are_both_shown_with_the_flag_that_picks_one() {
    let unit = |unit| TableOptions { unit: Some(unit), ..TableOptions::default() };
    let mark = |mark| TableOptions { decimal_mark: Some(mark), ..TableOptions::default() };
    let order = |order| TableOptions { date_order: Some(order), ..TableOptions::default() };
    for (name, cells, told, options, sent) in [
        (
            "amount",
            "25.00|120.00",
            "--unit major for €25.00, or --unit minor for €0.25",
            unit(Scale::Whole),
            "2500 12000",
        ),
        ("amount", "25.00|120.00", "all its decimal places are zero", unit(Scale::Minor), "25 120"),
        ("amount", "12.50|2500", "`2500` in row 3 could be €2,500.00 or €25.00", unit(Scale::Whole), "1250 250000"),
        ("amount", "€25|2500", "mixes plain integers", unit(Scale::Whole), "2500 250000"),
        ("amount", "€1,250|€80", "--decimal-mark point for thousands", mark(DecimalMark::Point), "125000 8000"),
        ("amount", "€1.250|€80", "--decimal-mark point for a fraction", mark(DecimalMark::Point), "125 8000"),
        ("amount", "1,250|80", "--decimal-mark point for thousands", mark(DecimalMark::Point), "1250 80"),
        (
            "at",
            "03/04/2026 10:00",
            "--date-order dmy for 3 April 2026, or --date-order mdy for 4 March 2026",
            order(DateOrder::Mdy),
            "2026-03-04T09:00:00.000Z",
        ),
    ] {
        assert_has(read_column(name, cells, &TableOptions::default()), told);
        assert_eq!(read_column(name, cells, &options), sent, "{cells}");
    }
    assert_has(read_column("amount", "12.50", &unit(Scale::Minor)), "does not look like a count of minor units");
    assert_has(read("account_id,Amount (€)\na,5", &unit(Scale::Minor)).unwrap_err(), "its heading says major units");
}

#[test]
fn what_fits_no_reading_is_refused() {
    for (name, cells, told) in [
        ("amount", "$25.00", "`$25.00` is not a number"),
        ("amount", "1.25E+03", "cut short"),
        ("at", "24/11/2026 10:00|11/24/2026 10:00", "no one order of day and month"),
        ("at", "31/02/2026 10:00", "a date and a time"),
        ("at", "2026-11-03", "a date and a time"),
        ("at", "25.10.2026 02:30", "occurs twice"),
        ("urgent", "maybe", "a boolean"),
    ] {
        assert_has(read_column(name, cells, &TableOptions::default()), told);
    }
    let rows = Vec::from_iter((0..30).map(|_| "n/a")).join("|");
    let refusal = read_column("amount", &rows, &TableOptions::default());
    assert_has(&refusal, "row 21, column amount");
    assert_has(&refusal, "and 10 more bad rows");
}

#[test]
fn an_export_works_as_it_comes() {
    let export = ",Account ID,At (UTC),Amount,Amount Refunded,Currency,Converted Currency,Fee\n\
                  0,a,2026-11-03 14:22,25.00,0.00,eur,usd,#N/A\n1,b,,1250.50,0.00,EUR,usd,0.60";
    let reading = table::read_text(payout_params(), &TableOptions::default(), export).unwrap();
    assert_eq!(
        reading.notes,
        [
            "“Amount” is read in whole units: 25 is €25.00.",
            "Ignored: column 1, “Amount Refunded”, “Currency”, “Converted Currency” and “Fee”."
        ]
    );
    let plan = r#"{"account_id":"a","amount":2500,"at":"2026-11-03T14:22:00.000Z"}{"account_id":"b","amount":125050}"#;
    assert_eq!(plan_of(Ok(reading)).as_deref(), Ok(plan));
}

#[test]
fn a_column_that_may_matter_is_not_ignored() {
    for (heading, cell, told) in [
        ("Urgnet", "yes", "Did you mean `urgent`?"),
        ("Internal note", "x", "--column \"Internal note=note\""),
        ("Amout", "7", "Did you mean `amount`?"),
        ("Currency", "usd", "its `Currency` is usd, and the action sends EUR"),
        ("Währung", "$", "its `Währung` is $"),
        ("Paid in", "CHF", "its `Paid in` is CHF"),
    ] {
        let text = format!("account_id,amount,{heading}\na,5,{cell}");
        assert_has(read(&text, &TableOptions::default()).expect_err(heading), told);
        let ignoring = TableOptions { ignored: vec![heading.into()], ..TableOptions::default() };
        assert_eq!(read(&text, &ignoring).as_deref(), Ok(r#"{"account_id":"a","amount":5}"#));
    }
}

#[test]
fn a_mapped_column_keeps_the_unit_in_its_heading() {
    let read = |heading: &str, param: &str| {
        let columns = vec![("Konto".into(), "account_id".into()), (heading.into(), param.into())];
        let text = format!("Konto;amount;{heading}\na;1;25");
        column_of(table::read_text(payout_params(), &TableOptions { columns, ..Default::default() }, &text), "amount")
    };
    for (heading, sent) in [("Netto", "25"), ("Total (net)", "25"), ("Betrag (€)", "2500"), ("Betrag in Euro", "2500")]
    {
        assert_eq!(read(heading, "amount"), sent, "{heading}");
    }
    for heading in ["Total USD", "Betrag (k€)", "Share %"] {
        assert_has(read(heading, "amount"), "a unit that is not that of `amount`");
    }
    assert_has(read("Netto", "amout"), "Did you mean `amount`?");
}

#[test]
fn each_row_is_converted_in_its_own_currency() {
    let contract = r#"
        systems.pay.url = "http://127.0.0.1:1"
        [actions.pay]
        system = "pay"
        tier = "financial"
        write.path = "/"
        params = { amount = { type = "integer", money = "${params.currency}" }, currency = "string" }
    "#;
    let contract = Contract::parse(contract, "contract").unwrap();
    let params = &contract.actions["pay"].params;
    let read = |text| column_of(table::read_text(params, &TableOptions::default(), text), "amount");
    assert_eq!(read("amount,currency\n12.50,eur\n500.00,jpy\n1.25,kwd"), "1250 500 1250");
    assert_has(read("amount,currency\n€12.50,usd"), "`€12.50` is not a number");
}

async fn the_approver_reads_what_submit_understood(rig: &Rig) {
    let file = rig.file("gifts.csv", "Kunde;Amount;Status\na;21,50;ok\nb;22,00;ok\nc;23,10;ok\nd;24,00;ok\n");
    let done =
        rig.cli(&format!("submit {file} --agent bot --action voucher.give --column Kunde=customer --json")).await;
    let understood = "“Kunde” gives customer. “Amount” is read in whole units: 25 is €25.00. Ignored: “Status”.";
    assert_has(&done.err, understood);
    let case = &rig.cli("cases list --json").await.json()[0]["id"];
    let page = rig.cli(&format!("cases show {} --json", case.as_str().unwrap())).await.json();
    assert_has(page["purpose"].to_string(), &format!("Read from the file “gifts.csv”. {understood}"));
}

async fn every_row_that_a_rule_forbids_is_named(rig: &Rig) {
    let file = rig.file("plan.csv", "customer,amount\na,30000\nb,2\nc,30001\n");
    let refused = rig.cli(&format!("submit {file} --agent bot --action voucher.give")).await;
    assert_has(&refused.err, "row 4: a rule forbids this");
    refused.fails(1, "row 2: a rule forbids this");
}
