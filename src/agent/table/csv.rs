//! Finds a CSV file's separator and header, and splits the rows under it.

use std::cmp::Reverse;

use super::grid::{ABOVE_THE_HEADER, Cell, Grid, Record, within_limit};
use super::header::Header;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::text::count;

const SEPARATORS: [u8; 4] = *b",;\t|";

pub fn grid(header: &Header, text: &str) -> Result<Grid> {
    let (separator, first) = find_header(header, text)?;
    let above = Vec::from_iter(records(text, separator).take_while(|record| record.number < first.number));
    header.require_no_earlier(&above, &first)?;
    let headings = first.texts();
    let below = records(text, separator).skip_while(|record| record.number <= first.number);
    let checked = below.map(|record| Record { fault: record.fault.clone().or(slip(&record, &headings)), ..record });
    let records = within_limit(checked)?;
    Ok(Grid { header_row: Some(first.number), headings, records, may_have_decimal_commas: separator == b';' })
}

/// The rows that are not empty.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut start = 0;
    let mut number = 0;
    let all = std::iter::from_fn(move || {
        reader.read_record(&mut record).ok().filter(|read| *read)?;
        let end = reader.position().byte() as usize;
        let written = text.get(std::mem::replace(&mut start, end)..end)?;
        number += 1 + written.len() - written.trim_start_matches('\n').len();
        let fault = record.iter().find_map(|cell| bad_quote(cell, written));
        Some(Record { number, cells: record.iter().map(|cell| Cell::Text(cell.into())).collect(), fault })
    });
    all.filter(|record| !record.is_empty())
}

/// `written` is the row as the file has it.
fn bad_quote(cell: &str, written: &str) -> Option<Error> {
    let is_quoted = || written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    // A cell may span lines only if it is quoted just as a writer would quote it.
    if cell.contains('\n') && !is_quoted() {
        let unclosed = Kind::Invalid.because("a quote opens here and is not closed");
        return Some(unclosed.hint("A quote inside a cell is written twice."));
    }
    if cell.starts_with(' ') && cell.trim_start().starts_with('"') && !is_quoted() {
        let late = Kind::Invalid.because("a space stands between a separator and a quote");
        return Some(late.hint("Remove the space, or the quotes would be sent as part of the value."));
    }
    None
}

/// The separator and the row that name the most parameters. Of equals, the first.
fn find_header(header: &Header, text: &str) -> Result<(u8, Record)> {
    let candidates = SEPARATORS
        .map(|separator| records(text, separator).take(ABOVE_THE_HEADER + 1).map(move |record| (separator, record)));
    let rank = |(_, record): &(u8, Record)| (Reverse(header.score(record)), record.number);
    match candidates.into_iter().flatten().min_by_key(rank) {
        Some(best) if header.score(&best.1) > 0 => Ok(best),
        _ if text.trim().is_empty() => Err(Kind::Invalid.because("it is empty")),
        _ => Err(header.not_found()),
    }
}

/// A row with a cell too many or too few may have its values under the wrong headings.
fn slip(record: &Record, headings: &[String]) -> Option<Error> {
    let named = headings.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let hint = if record.cells.iter().skip(named).any(|cell| !cell.is_empty()) {
        "A cell that holds the separator, as a decimal comma may, needs quotes."
    } else if record.cells.len() < named {
        "An empty cell needs its separator too."
    } else {
        return None;
    };
    let sizes = format!("it has {}, and the header names {named}", count(record.cells.len(), "cell"));
    Some(Kind::Invalid.because(sizes).hint(hint))
}
