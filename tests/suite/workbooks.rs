//! Plans from workbooks. Each sheet of `fixtures/workbooks` is read in all three formats.

use std::io::{Cursor, Write};

use indoubt::agent::table::{self, HiddenRows, Reading, TableOptions};
use indoubt::domain::value::error::Result;
use zip::write::SimpleFileOptions;

use crate::support::*;

const FORMATS: [&str; 3] = ["xlsx", "xls", "ods"];

fn fixture(format: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/workbooks/payouts.{format}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read(format: &str, sheet: &str, hidden_rows: Option<HiddenRows>) -> Result<Reading> {
    let options = TableOptions { sheet: Some(sheet.into()), hidden_rows, ..TableOptions::default() };
    table::read_workbook(payout_params(), &options, &fixture(format))
}

fn refusal(bytes: &[u8]) -> String {
    plan_of(table::read_workbook(payout_params(), &TableOptions::default(), bytes)).unwrap_err()
}

/// The fixture, with each part as `change` gives it back.
fn changed(format: &str, change: impl Fn(&str, String) -> String) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(fixture(format))).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for at in 0..old.len() {
        let part = old.by_index(at).unwrap();
        let name = part.name().unwrap().into_owned();
        let Ok(text) = std::io::read_to_string(part) else { continue };
        new.start_file(&name, SimpleFileOptions::default()).unwrap();
        new.write_all(change(&name, text).as_bytes()).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn typed_cells_are_read_as_the_sheet_shows_them() {
    let plan = concat!(
        r#"{"account_id":"007","amount":2500,"at":"2026-11-03T13:22:00.000Z","urgent":true,"note":"2026-11-03"}"#,
        r#"{"account_id":"ch_2","amount":125000,"at":"2026-11-23T23:00:00.000Z","urgent":false}"#,
        r#"{"account_id":"1234567","amount":30,"note":"Zoë"}"#,
    );
    for format in FORMATS {
        assert_eq!(plan_of(read(format, "typed", None)).as_deref(), Ok(plan), "{format}");
        assert_eq!(read(format, "typed", None).unwrap().notes[0], "The sheet is “Typed”.");
        for (sheet, cents) in [("Euros", "2500 12000"), ("Decimals", "2500 1250"), ("Cents", "2500 120")] {
            assert_eq!(column_of(read(format, sheet, None), "amount"), cents, "{format} {sheet}");
        }
    }
}

#[test]
fn a_cell_that_is_not_what_it_seems_is_refused() {
    for format in FORMATS {
        for (sheet, told) in [
            ("Mixed", "mixes plain integers"),
            ("Dollars", "` is not a number"),
            ("Percent", "`25 %` is not a number"),
            ("Errors", "heet `Errors`: row 2, column Amount: `#DIV/0!` is a spreadsheet's error"),
            ("Errors", "row 3, column Account ID: `#N/A` is a spreadsheet's error"),
            ("Errors", "a long number that a spreadsheet has cut short"),
            ("Prefixed", "its format shows `INV"),
            ("Days", "a date and a time"),
            ("Notes", "no header row"),
            ("Eurso", "Did you mean `Euros`?"),
        ] {
            assert_has(plan_of(read(format, sheet, None)).expect_err(&format!("{format} {sheet}")), told);
        }
    }
}

#[test]
fn hidden_and_filtered_rows_are_ambiguous() {
    for format in FORMATS {
        for sheet in ["Hidden", "Filtered"] {
            let asked = column_of(read(format, sheet, None), "amount");
            assert_has(&asked, "hidden or filtered rows: 3.");
            assert_has(&asked, "skip for the 2 rows that you see, or --hidden-rows include for all 3");
            assert_eq!(column_of(read(format, sheet, Some(HiddenRows::Skip)), "amount"), "1 4");
            assert_eq!(column_of(read(format, sheet, Some(HiddenRows::Include)), "amount"), "1 2 4");
        }
    }
}

#[test]
fn a_sheet_is_chosen_only_if_no_other_could_be_meant() {
    for format in FORMATS {
        assert_has(refusal(&fixture(format)), "any of the sheets `Typed`, `Euros`");
    }
    let others_hidden = changed("xlsx", |_, text| {
        let shown = |name| (format!(r#"name="{name}" sheetId"#), format!(r#"state="visible" name="{name}" sheetId"#));
        let text = text.replace(r#" state="visible""#, "");
        let text = ["Notes", "Euros"].map(shown).iter().fold(text, |text, (old, new)| text.replace(old, new));
        text.replace("<sheet name=", r#"<sheet state="hidden" name="#)
    });
    let reading = table::read_workbook(payout_params(), &TableOptions::default(), &others_hidden);
    assert_eq!(column_of(reading, "amount"), "2500 12000");
}

#[test]
fn a_formula_without_its_result_is_not_an_empty_cell() {
    let bytes = changed("xlsx", |_, text| text.replace("<v>0.3</v>", ""));
    let options = TableOptions { sheet: Some("Typed".into()), ..TableOptions::default() };
    let refused = plan_of(table::read_workbook(payout_params(), &options, &bytes)).unwrap_err();
    assert_has(refused, "row 4, column Amount: it has a formula whose result was not saved");
}

#[test]
fn a_small_file_cannot_unfold_without_bound() {
    let far = (1..300).map(|row| format!(r#"<row r="{row}"><c r="XFD{row}"><v>1</v></c></row>"#)).collect::<String>();
    let wide = changed("xlsx", |_, text| text.replace("<sheetData>", &format!("<sheetData>{far}")));
    assert_has(refusal(&wide), "limit of 4,000,000 cells");

    let row = r#"<table:table-row table:number-rows-repeated="900000"><table:table-cell
        table:number-columns-repeated="90" office:value-type="float" office:value="1"/></table:table-row>"#;
    let repeated = changed("ods", |_, text| text.replacen("</table:table>", &format!("{row}</table:table>"), 1));
    assert_has(refusal(&repeated), "limit of 4,000,000 cells");

    let mut packed = zip::ZipWriter::new(Cursor::new(Vec::new()));
    packed.start_file("xl/workbook.xml", SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    (0..129).for_each(|_| packed.write_all(&[b' '; 1 << 20]).unwrap());
    assert_has(refusal(packed.finish().unwrap().get_ref()), "limit of 128 MiB");
}

#[test]
fn a_damaged_workbook_is_named_as_one() {
    for format in FORMATS {
        let bytes = fixture(format);
        assert_has(refusal(&bytes[..bytes.len() / 2]), "cannot be read as a workbook");
    }
}
