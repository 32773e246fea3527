//! Finds a CSV file's separator and header, and reads the rows under it.

use super::number::Notation;
use super::{Row, Table, cell, in_column, in_row, plain_name, within_limit};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::json::{Json, Object};
use crate::domain::text::{count, list};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may stand above the header.
const ABOVE_THE_HEADER: usize = 20;
const TOTALS: &[&str] =
    &["total", "totals", "sum", "subtotal", "grandtotal", "summe", "gesamt", "totaal", "totale", "somme"];

struct Record {
    row: usize,
    cells: Vec<String>,
    /// Whether a quote in it opens and never closes, and so has swallowed the rows below.
    unclosed: bool,
}

/// The rows that are not empty.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut record, mut start, mut row) = (csv::StringRecord::new(), 0, 0);
    let all = std::iter::from_fn(move || {
        reader.read_record(&mut record).ok().filter(|read| *read)?;
        let end = reader.position().byte() as usize;
        let written = text.get(std::mem::replace(&mut start, end)..end)?;
        row += 1 + written.len() - written.trim_start_matches('\n').len();
        let cells: Vec<String> = record.iter().map(Into::into).collect();
        // A cell may span lines only if it is quoted just as a writer would quote it.
        let is_quoted = |cell: &String| written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        Some(Record { row, unclosed: cells.iter().any(|cell| cell.contains('\n') && !is_quoted(cell)), cells })
    });
    all.filter(|record| record.cells.iter().any(|cell| !cell.trim().is_empty()))
}

/// The separator and the row that name the most parameters. Of equals, the first.
fn find_header(table: &Table, text: &str) -> Result<(u8, Record)> {
    let names: Vec<String> = table.params.names().into_iter().map(plain_name).collect();
    let score = |record: &Record| {
        names.iter().filter(|name| record.cells.iter().any(|cell| plain_name(cell) == **name)).count()
    };
    let candidates = SEPARATORS
        .map(|separator| records(text, separator).take(ABOVE_THE_HEADER + 1).map(move |record| (separator, record)));
    let rank = |(_, record): &(u8, Record)| (std::cmp::Reverse(score(record)), record.row);
    match candidates.into_iter().flatten().min_by_key(rank) {
        Some(best) if score(&best.1) > 0 => Ok(best),
        _ if text.trim().is_empty() => Err(Kind::Invalid.because("it is empty")),
        _ => Err(Kind::Invalid
            .because("it has no header row")
            .hint(format!("The first row must name the columns: {}.", list(table.params.names())))),
    }
}

pub fn rows(table: &Table, text: &str) -> Result<Vec<Row>> {
    let (separator, header) = find_header(table, text)?;
    let in_header = |error: Error| error.within(format!("row {}", header.row));
    let column = |name: &String| if name.trim().is_empty() { Ok(None) } else { table.param(name) };
    let columns = header.cells.iter().map(column).collect::<Result<Vec<_>>>().map_err(in_header)?;
    for (name, param) in table.params.iter() {
        match columns.iter().flatten().filter(|(column, _)| *column == name).count() {
            0 if !param.optional => {
                return Err(in_header(Kind::Invalid.because(format!("there is no column `{name}`"))));
            }
            2.. => return Err(in_header(Kind::Invalid.because(format!("the column `{name}` is there twice")))),
            _ => {}
        }
    }
    let body = within_limit(records(text, separator).skip_while(|record| record.row <= header.row))?;
    let notation = |at: usize| Notation::of(separator == b';', body.iter().filter_map(|record| record.cells.get(at)));
    let notations: Vec<Notation> = (0..columns.len()).map(notation).collect();
    let read = |record: &Record| {
        check_shape(record, &header, body.last().is_some_and(|last| last.row == record.row)).map_err(in_row)?;
        let mut params = Object::new();
        for (at, (text, column)) in record.cells.iter().zip(&columns).enumerate() {
            let Some((name, param)) = column else { continue };
            let value = cell::from_text(name, param, text, notations[at])
                .map_err(|error| in_column(error, &header.cells[at]))?;
            params.extend(value.map(|value| ((*name).clone(), value)));
        }
        Ok(Json::Object(params))
    };
    Ok(body.iter().map(|record| (record.row, read(record))).collect())
}

/// A row that has slipped, or that is no item at all, must not be sent as one.
fn check_shape(record: &Record, header: &Record, is_last: bool) -> Result<()> {
    let invalid = |why: String, hint: &str| Err(Kind::Invalid.because(why).hint(hint));
    let named = header.cells.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
    let mut filled = record.cells.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty());
    let nameless = filled.clone().any(|(at, _)| header.cells.get(at).is_none_or(|name| name.trim().is_empty()));
    let is_label = |cell: &str| {
        [cell, cell.split_whitespace().next().unwrap_or_default()]
            .map(plain_name)
            .iter()
            .any(|it| TOTALS.contains(&it.as_str()))
    };
    let sums_up = is_last && filled.next().is_some_and(|(_, first)| is_label(first));
    let sizes = format!("it has {}, and the header names {named}", count(record.cells.len(), "cell"));
    match () {
        _ if record.unclosed => {
            invalid("a quote opens here and is not closed".into(), "A quote inside a cell is written twice.")
        }
        _ if sums_up => {
            invalid("it looks like a row of totals".into(), "Remove it. If it is an item, move it up a row.")
        }
        _ if nameless && record.cells.len() <= named => {
            invalid("it has a value in a column with no name".into(), "Name the column, or remove it.")
        }
        _ if nameless => invalid(sizes, "A cell that holds the separator, as a decimal comma may, needs quotes."),
        _ if record.cells.len() < named => invalid(sizes, "An empty cell needs its separator too."),
        _ if record.cells == header.cells => invalid("it repeats the header".into(), "Remove it."),
        _ => Ok(()),
    }
}
