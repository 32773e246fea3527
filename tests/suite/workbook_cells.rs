//! Cells that a workbook shows otherwise than it stores them. Each workbook here is made for one of them.

use std::io::{Cursor, Write};

use indoubt::agent::table::{self, TableOptions};
use zip::write::SimpleFileOptions;

use crate::support::*;

const RELATIONSHIP: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn read(parts: &[(&str, String)]) -> String {
    let mut package = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        package.start_file(*name, SimpleFileOptions::default()).unwrap();
        package.write_all(text.as_bytes()).unwrap();
    }
    let reading = table::read_workbook(payout_params(), &TableOptions::default(), package.finish().unwrap().get_ref());
    let notes = reading.as_ref().map(|reading| reading.notes.join(" ")).unwrap_or_default();
    plan_of(reading).unwrap_or_else(|refusal| refusal) + &notes
}

fn text(words: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{words}</t></is></c>"#)
}

/// `sheet` has `ROWS` where the rows go. Style 1 has the format `code`.
fn xlsx(rows: &[String], code: &str, sheet: &str, settings: &str) -> String {
    let header = text("account_id") + &text("amount");
    let rows = String::from_iter([&header].into_iter().chain(rows).map(|cells| format!("<row>{cells}</row>")));
    let link = |kind: &str, to: &str| {
        format!(r#"<Relationships><Relationship Id="r1" Type="{RELATIONSHIP}/{kind}" Target="{to}"/></Relationships>"#)
    };
    let code = code.replace('"', "&quot;").replace('<', "&lt;");
    let formats = format!(r#"<numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts>"#);
    let sheets = r#"<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>"#;
    read(&[
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/s.xml")),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATIONSHIP}">{sheets}{settings}</workbook>"#)),
        (
            "xl/styles.xml",
            format!(r#"<styleSheet>{formats}<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>"#),
        ),
        (
            "xl/worksheets/s.xml",
            format!("<worksheet>{}</worksheet>", sheet.replace("ROWS", &format!("<sheetData>{rows}</sheetData>"))),
        ),
    ])
}

#[test]
fn a_number_format_is_read_as_excel_shows_it() {
    let formatted = |value: &str| format!(r#"<c s="1"><v>{value}</v></c>"#);
    for (code, value, told) in [
        (r#"[>=100000]##\,##\,##0.00;##,##0.00"#, "25", "its unit is ambiguous"),
        (r#"[>=1000]"€"0;[<1000]"€"0.00"#, "25", r#""amount":2500"#),
        (r#"[>=1000]0;"$"0.00"#, "25", "`25.00 $` is not a number"),
        ("[$$-1009]0.00", "25", "`25.00 CAD` is not a number"),
        ("#,##0,", "12500", "shows it in thousands"),
        (r#"#\'##0.00"#, "12.5", r#""amount":1250"#),
        ("general", "12.5", r#""amount":1250"#),
        ("##0.0E+0", "12.5", r#""amount":1250"#),
        ("# ?/?", "12.5", r#""amount":1250"#),
        ("0.00", "0.0999999999999943", r#""amount":10}"#),
        ("0.00", "0.105", "too precise"),
        (&"0".repeat(70_000), "1", "too long"),
    ] {
        assert_has(xlsx(&[text("a") + &formatted(value)], code, "ROWS", ""), told);
    }
    for (code, cell, told) in [
        ("0####", formatted("1234"), r#""01234""#),
        (r#"0#\ ##\ ##"#, formatted("61234"), r#""061234""#),
        ("[<=99999]00000;000000000", formatted("12345678"), r#""012345678""#),
        (r#""INV-"@"#, text("123").replace("<c ", r#"<c s="1" "#), "shows more text than it holds"),
    ] {
        assert_has(xlsx(&[cell + "<c><v>5</v></c>"], code, "ROWS", ""), told);
    }
}

#[test]
fn what_a_sheet_does_not_show_is_not_sent_unnoticed() {
    let rows = ["a", "b"].map(|id| text(id) + "<c><v>5</v></c>");
    let merged = r#"ROWS<mergeCells><mergeCell ref="B2:B3"/></mergeCells>"#;
    assert_has(xlsx(&rows, "", merged, ""), "row 3, column amount: it lies under a merged cell");
    let hidden = r#"<cols><col min="2" max="2" hidden="1"/></cols>ROWS"#;
    assert_has(xlsx(&rows, "", hidden, ""), "The column “amount” is hidden");

    let formula = [r#"<c><f>"ch_"&amp;1</f><v>0</v></c><c><v>5</v></c>"#.to_owned()];
    assert_has(xlsx(&formula, "", "ROWS", r#"<calcPr fullCalcOnLoad="1"/>"#), "result was not saved");
    assert_has(xlsx(&formula, "", "ROWS", ""), r#""account_id":"0""#);

    let fuller = text("account_id") + &text("amount") + &text("note");
    assert_has(
        xlsx(&[rows[0].clone(), fuller, rows[1].clone()], "", "ROWS", ""),
        "row 1 and row 3 both look like a header",
    );
    let csv = "account_id,amount\na,1\n\naccount_id,amount,note\nb,2,x";
    let refusal = plan_of(table::read_text(payout_params(), &TableOptions::default(), csv)).unwrap_err();
    assert_has(refusal, "1 and row 4 both look like a header");
}

fn ods_cell(attributes: &str, shown: &str) -> String {
    format!("<table:table-cell {attributes}>{shown}</table:table-cell>")
}

fn ods_text(words: &str) -> String {
    ods_cell(r#"office:value-type="string""#, &format!("<text:p>{words}</text:p>"))
}

/// The cells of one row, under `account_id`, `amount` and `at`.
fn ods(cells: &str) -> String {
    let header = ["account_id", "amount", "at"].map(ods_text).concat();
    let rows = [&header, cells].map(|cells| format!("<table:table-row>{cells}</table:table-row>")).concat();
    read(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet".into()),
        ("META-INF/manifest.xml", "<manifest:manifest/>".into()),
        (
            "content.xml",
            format!(
                r#"<office:document-content><table:table table:name="S">{rows}</table:table></office:document-content>"#
            ),
        ),
    ])
}

#[test]
fn an_open_document_cell_is_read_as_it_is_shown() {
    let number = |kind: &str, shown: &str| ods_cell(&format!(r#"office:value="25" office:value-type={kind}"#), shown);
    for (amount, told) in [
        (number(r#""currency" office:currency="EUR""#, ""), r#""amount":2500"#),
        (number(r#""currency" office:currency="CAD""#, "<text:p>$25.00</text:p>"), "CAD` is not a number"),
        (number(r#""percentage""#, ""), "%` is not a number"),
        (number(r#""float""#, "<text:p>&#8364;25</text:p>"), r#""amount":2500"#),
        (number(r#""float""#, "<text:p>25.000</text:p>"), "its unit is ambiguous"),
    ] {
        assert_has(ods(&(ods_text("a") + &amount)), told);
    }

    let five = ods_cell(r#"office:value-type="float" office:value="5""#, "");
    let shape = "<text:p>ch_1</text:p><draw:frame><draw:text-box><text:p>checked</text:p></draw:text-box></draw:frame>";
    for id in [
        ods_cell(r#"office:value-type="string""#, shape),
        ods_cell("", "<text:p>ch_1</text:p>"),
        ods_cell(r#"office:value="0" office:value-type="string""#, "<text:p>ch_1</text:p>"),
    ] {
        assert_has(ods(&(id + &five)), r#""account_id":"ch_1","#);
    }

    let time = ods_cell(r#"office:value-type="date" office:date-value="2026-11-03T14:22:00-05:00""#, "");
    assert_has(ods(&(ods_text("a") + &five + &time)), "2026-11-03T19:22:00.000Z");
    let spaces = r#"<text:p><text:s text:c="900000"/></text:p>"#;
    assert_has(
        ods(&ods_cell(r#"office:value-type="string" table:number-columns-repeated="900""#, spaces)),
        "limit of 128 MiB",
    );
}
