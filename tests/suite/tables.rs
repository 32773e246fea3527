//! Plans from CSV and JSON Lines, as people save them.

use indoubt::agent::table::{self, TableOptions};
use indoubt::contract::Contract;
use proptest::prelude::*;

use crate::support::*;

on_sqlite!(
    a_file_in_any_encoding_gives_the_same_batch,
    a_code_page_is_named_and_never_guessed,
    nothing_is_submitted_from_a_file_with_a_bad_row
);

const CONTRACT: &str = r#"
systems.pay.url = "http://127.0.0.1:1"
systems.pay.minor_units = { MGA = 0 }
[actions.pay]
system = "pay"
tier = "financial"
write.path = "/"
[actions.pay.params]
account_id = "string"
sum = { type = "decimal", money = "EUR" }
cents = { type = "integer?", money = "EUR" }
count = "integer?"
rate = "decimal?"
urgent = "boolean?"
note = "string?"
fee = { type = "integer?", money = "EUR" }
yen = { type = "integer?", money = "JPY" }
ariary = { type = "integer?", money = "MGA" }
dinars = { type = "integer?", money = "KWD" }
tip = { type = "integer?", money = "${params.note}" }
"#;

fn read(text: &str) -> Result<String, String> {
    let contract = Contract::parse(CONTRACT, "contract").unwrap();
    let options = TableOptions { ignored: vec!["Remarks".into(), "Sum ($)".into()], ..TableOptions::default() };
    plan_of(table::read_text(&contract.actions["pay"].params, &options, text))
}

#[test]
fn each_way_of_saving_gives_the_plan_of_the_clean_file() {
    let clean = r#"{"account_id":"007","sum":12.50,"note":"a, b"}{"account_id":"3544790567247868102","sum":1234.10}"#;
    for text in [
        "account_id,sum,note\n007,12.50,\"a, b\"\n3544790567247868102,1234.10,\n",
        "account_id,sum,note\r\n007,12.50,\"a, b\"\r\n3544790567247868102,1234.10,",
        "account_id,sum,note\r007,\"12,50\",\"a, b\"\r3544790567247868102,\"1,234.10\",\r",
        "sep=;\nAccount ID; Sum ;NOTE\n007;12,50;a, b\n3544790567247868102;1.234,10;\n",
        "note\tsum\taccountId\na, b\t12.50\t007\n\t1 234,10\t3544790567247868102\n",
        "Refunds, March\nby account id and sum\n\n,,,\naccount_id,sum,note,\n\n007,12.50,\"a, b\",\n,,,\n3544790567247868102,1234.10,,\n\n",
        "account_id;sum;note;Remarks\n=\"007\";€12.50;a, b;x\n'3544790567247868102;1'234.10 EUR;;y\n",
        "{\"account_id\":\"007\",\"sum\":12.50,\"note\":\"a, b\"}\n\n{\"Account ID\":3544790567247868102,\"sum\":\"1234,10\",\"note\":null}\n",
        "[{\"account_id\":\"007\",\"sum\":12.50,\"note\":\"a, b\"},\n{\"account_id\":\"3544790567247868102\",\"sum\":1234.10}]",
    ] {
        assert_eq!(read(text).as_deref(), Ok(clean), "{text}");
    }
    let others = r#"{"account_id":"a","sum":-0.50,"cents":1250,"count":3,"rate":1.125,"urgent":true,"note":"x\ny"}"#;
    assert_eq!(
        read("account_id,sum,cents,count,rate,urgent,note\na,-.50,1250,3.0,1.125,TRUE,\"x\r\ny\"").as_deref(),
        Ok(others)
    );
}

#[test]
fn what_could_mean_two_things_is_refused_by_row_column_and_cause() {
    for (text, told) in [
        ("account_id;sum\na;1\n\nb;1,234", "Row 4, column sum: `1,234` is ambiguous"),
        ("account_id,sum\na,1.234", "Row 2, column sum: `1.234` is ambiguous"),
        ("account_id;sum;rate\na;1;1.125", "column rate: `1.125` is ambiguous"),
        ("account_id,sum,count\na,1,\"1,000\"", "column count: `1,000` is ambiguous"),
        ("account_id,note,sum\na, \"x\",1", "a space stands between a separator and a quote"),
        ("account_id,sum,cents\na,1,12.50", "column cents: `12.50` is ambiguous"),
        ("account_id,sum,cents\na,1,12.00", "in minor units: 1250 is €12.50"),
        ("account_id,sum,cents\na,1,€12", "column cents: `€12` is ambiguous"),
        ("account_id,sum\na,$5.00", "`$5.00` is not a number"),
        ("account_id;sum\na;1,23,45", "is not a number"),
        ("account_id,sum\na,(5.00)", "is not a number"),
        ("account_id,sum\na,12,50", "Row 2: it has 3 cells, and the header names 2"),
        ("account_id,sum,note\na,12,50\nb,3", "Row 3: it has 2 cells"),
        ("account_id,sum\n3.54479E+18,1", "a spreadsheet has cut short"),
        ("account_id,sum\na,1\nb,2\nTotal (2 rows),3", "Row 4: it looks like a row of totals"),
        ("account_id,sum\na,1\nb,2\nTotal,3", "Row 4: it looks like a row of totals"),
        ("account_id,sum,note\na,1,\"x\ny\"\nb,,", "Row 3, column sum: it is empty"),
        ("account_id,sum,note\na,1,\"oops\nb,2,\n", "Row 2: a quote opens here"),
        ("account_id,sum,noet\na,1,x", "Did you mean `note`?"),
        ("account_id,sum,Sum\na,1,2", "the column `sum` is there twice"),
        ("account_id\na", "there is no column `sum`"),
        ("a,1\nb,2", "no header row"),
        ("account_id,sum\n", "no rows"),
        ("account_id,sum\na,x\nb,y", "row 3, column sum"),
        ("{\"account_id\":\"a\",\"sum\":1}\n{\"account_id\":\"b\"", "Row 2: not valid JSON"),
        ("{\"account_id\":\"a\"}", "Row 1: the parameter `sum` is missing"),
        ("{\"account_id\":\"a\",\"sum\":1}\nnull", "Row 2: it must be an object, not null"),
        ("[{\"account_id\":\"a\",\"sum\":1},[\"b\",2]]", "Row 2: it must be an object, not a list"),
    ] {
        assert_has(read(text).expect_err(text), told);
    }
    assert_has(read(&format!("account_id,sum\n{}", "a,1\n".repeat(20_001))).unwrap_err(), "limit of 20000 rows");
}

#[test]
fn a_unit_in_the_header_is_believed() {
    for (heading, cell, sent) in [
        ("Fee (€)", "25", r#""fee":2500"#),
        ("€ Fee", "25,5", r#""fee":2550"#),
        ("Fee [EUR]", "1.250,50 €", r#""fee":125050"#),
        ("fee_eur", "0.07", r#""fee":7"#),
        ("Fee in euros", "-3", r#""fee":-300"#),
        ("Fee (cents)", "25", r#""fee":25"#),
        ("Fee (EUR cents)", "25", r#""fee":25"#),
        ("Fee *", "25", r#""fee":25"#),
        ("Yen (¥)", "25", r#""yen":25"#),
        ("Dinars (KWD)", "1,25", r#""dinars":1250"#),
        ("Ariary (MGA)", "25", r#""ariary":25"#),
        ("Tip (minor units)", "25", r#""tip":25"#),
        ("Note #", "25", r#""note":"25""#),
    ] {
        let plan = read(&format!("account_id;sum;{heading}\na;1;{cell}"));
        assert_eq!(plan, Ok(format!(r#"{{"account_id":"a","sum":1,{sent}}}"#)), "{heading}");
    }
    let plan = |text| read(text).unwrap();
    assert_eq!(plan("account_id,Sum (cents)\na,1250"), r#"{"account_id":"a","sum":12.50}"#);
    assert_eq!(plan("account_id,Sum ($),Sum (€)\na,14,12.50"), r#"{"account_id":"a","sum":12.50}"#);
    assert_eq!(plan(r#"{"account_id":"a","sum":1,"Fee (€)":25}"#), r#"{"account_id":"a","sum":1,"fee":2500}"#);
}

#[test]
fn a_unit_that_is_not_the_parameters_is_refused() {
    for (heading, cell, told) in [
        ("Fee ($)", "25", "a unit that is not that of `fee`"),
        ("Fee %", "25", "a unit that is not that of `fee`"),
        ("Fee (USD)", "25", "a unit that is not that of `fee`"),
        ("Fee (k€)", "25", "a unit that is not that of `fee`"),
        ("Fee (€ '000)", "25", "a unit that is not that of `fee`"),
        ("Dinars (cents)", "25", "a unit that is not that of `dinars`"),
        ("Rate %", "25", "the contract declares none for `rate`"),
        ("Count (€)", "25", "the contract declares none for `count`"),
        ("Tip (€)", "25", "the currency of `tip` may differ by row"),
        ("Cents (€)", "25", "names both whole and minor units"),
        ("Fee (€)", "17.000", "`17.000` is ambiguous"),
        ("Fee (€)", "0.005", "EUR has 2 decimals"),
        ("Fee (€)", "9999999999999999999999999999", "is too large"),
    ] {
        assert_has(read(&format!("account_id;sum;{heading}\na;1;{cell}")).expect_err(heading), told);
    }
}

#[test]
fn an_error_cell_in_any_language_never_becomes_a_write() {
    let errors =
        "#N/A #NV #Н/Д #REF! #DIV/0! #WERT! #¿NOMBRE? #名前? #YOK #HIÁNYZIK #GETTING_DATA ##### Err:502 Fehler:511";
    for error in errors.split(' ') {
        for text in [
            format!("account_id,sum\n{error},1"),
            format!("account_id,sum\na,{error}"),
            format!("account_id,sum,note\na,1,{error}"),
            format!(r#"{{"account_id":"{error}","sum":1}}"#),
        ] {
            assert_has(read(&text).expect_err(&text), "looks like a spreadsheet's error");
        }
    }
    for id in ["#1001", "#A1001", "#general", "#FFAACC", "#INV/2026/7", "#", "order:502", "Room:12", "'#SALE"] {
        let plan = Ok(format!(r#"{{"account_id":"{}","sum":1}}"#, id.trim_start_matches('\'')));
        assert_eq!(read(&format!("account_id,sum,Remarks\n{id},1,#N/A")), plan);
        assert_eq!(read(&format!(r#"{{"account_id":"{id}","sum":1}}"#)), plan);
    }
    assert_has(read("account_id,sum\nZo\u{fffd},1").unwrap_err(), "has lost a character");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_sum_is_read_as_itself_or_refused(cents in 0..100_000_000_000_u64, mark in "[.,]", gap in "[., ']?", places in 0..3_usize) {
        let (whole, fraction) = (indoubt::domain::value::text::grouped(cents / 100).replace(',', &gap), format!("{:02}", cents % 100));
        let written = if places == 0 { whole } else { format!("{whole}{mark}{}", &fraction[..places]) };
        let meant = format!("{}.{}", cents / 100, &fraction[..places]);
        match read(&format!("account_id;sum\na;{written}")) {
            Ok(plan) => prop_assert_eq!(plan, format!(r#"{{"account_id":"a","sum":{}}}"#, meant.trim_end_matches('.'))),
            Err(why) => prop_assert!(mark == gap || (places == 0 && why.contains("ambiguous")), "{}", why),
        }
    }
}

async fn a_file_in_any_encoding_gives_the_same_batch(rig: &Rig) {
    let text = "Customer;Amount\r\nZoë’s café;2500\r\n002;2600\r\n003;2700\r\n004;2800\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut runs = Vec::new();
    // A byte-order mark overrides the flag.
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16, encoding_rs::WINDOWS_1252.encode(text).0.into()] {
        let file = rig.file("plan.csv", bytes);
        let submit = format!("submit {file} --agent bot --action voucher.give --encoding windows-1252 --json");
        runs.push(rig.cli(&submit).await.json());
    }
    assert_eq!(
        json!([runs[0]["kind"], runs[0]["steps"][0]["params"]]),
        json!(["batch", { "customer": "Zoë’s café", "amount": 2500 }])
    );
    assert!(runs.iter().all(|run| run["id"] == runs[0]["id"]));
    rig.cli(&format!("submit {}/plan.csv --agent bot --encoding latin1", rig.home().display()))
        .await
        .fails(1, "pass --action");
}

async fn a_code_page_is_named_and_never_guessed(rig: &Rig) {
    let submit = |file: &str| format!("submit {file} --agent bot --action voucher.give --dry-run --json");
    for (label, name) in [("cp1250", "Łukasz"), ("cp1251", "Иван"), ("macintosh", "Jürgen"), ("shift_jis", "山田")]
    {
        let text = format!("customer,amount\r\nann,5\r\n{name},7\r\n");
        let file = rig.file("plan.csv", encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(&text).0);
        let refused = rig.cli(&submit(&file)).await;
        assert_has(&refused.err, "--encoding");
        refused.fails(1, "plan.csv: line 3 is not UTF-8 text");
        let read = rig.cli(&format!("{} --encoding {label}", submit(&file))).await.json();
        assert_eq!(read["steps"][1]["params"]["customer"], name);
    }
    let unmarked = Vec::from_iter("customer,amount\nann,5".encode_utf16().flat_map(u16::to_le_bytes));
    let submit = submit(&rig.file("plan.csv", unmarked));
    rig.cli(&submit).await.fails(1, "line 1 is not UTF-8 text");
    assert_eq!(rig.cli(&format!("{submit} --encoding utf-16le")).await.json()["steps"][0]["params"]["amount"], 5);
    rig.cli(&format!("{submit} --encoding klingon")).await.fails(2, "such as windows-1252");
}

async fn nothing_is_submitted_from_a_file_with_a_bad_row(rig: &Rig) {
    for (last, told) in [("c,0", "plan.csv: row 4, column amount"), ("c,30000", "row 4: a rule forbids this")] {
        let file = rig.file("plan.csv", format!("customer,amount\na,1\nb,2\n{last}\n"));
        rig.cli(&format!("submit {file} --agent bot --action voucher.give")).await.fails(1, told);
    }
    assert!(rig.mei.runs(Vec::new(), 1).await.unwrap().is_empty() && rig.shop.writes().is_empty());
}
