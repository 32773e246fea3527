//! Chooses the sheet of a workbook that holds the batch, and lays it out as a grid.
//!
//! calamine reads the values. It does not tell which rows are hidden, or how a number is shown. Both change what a
//! person takes a sheet to say, so the file for each format reads them itself.

mod format;
mod look;
mod ods;
mod package;
mod sheet;
mod xls;
mod xlsx;

use std::cmp::Reverse;

use super::grid::{ABOVE_THE_HEADER, Grid, Record, within_limit};
use super::header::Header;
use super::options::HiddenRows;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::{clip, count, grouped, list, suggest};
use package::Package;
use sheet::Sheet;

const ZIP_MARK: &[u8] = b"PK\x03\x04";
/// Excel's older format, and any workbook with a password.
const COMPOUND_FILE_MARK: &[u8] = b"\xd0\xcf\x11\xe0";
const ROWS_NAMED: usize = 8;

pub struct Chosen {
    pub grid: Grid,
    /// The sheet, as an error names it.
    pub place: String,
    pub notes: Vec<String>,
}

pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP_MARK) || bytes.starts_with(COMPOUND_FILE_MARK)
}

pub fn choose(header: &Header, bytes: &[u8]) -> Result<Chosen> {
    let mut sheets = sheets(bytes)?;
    let sheet = sheets.swap_remove(place_of_chosen(header, &sheets)?);
    let name = clip(&sheet.name, 40);
    let place = format!("sheet `{name}`");
    let mut notes = vec![format!("The sheet is “{name}”.")];
    let grid = grid(header, sheet, &mut notes).map_err(|error| error.within(&place))?;
    Ok(Chosen { grid, place, notes })
}

fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>> {
    if bytes.starts_with(COMPOUND_FILE_MARK) {
        return xls::sheets(bytes);
    }
    let mut package = Package::open(bytes)?;
    if package.has(ods::CONTENT) { ods::sheets(bytes, &mut package) } else { xlsx::sheets(bytes, &mut package) }
}

/// The place of a sheet's header among its rows, and how many parameters it names.
fn find_header(header: &Header, sheet: &Sheet) -> Option<(usize, usize)> {
    let scores = sheet.records.iter().take(ABOVE_THE_HEADER + 1).map(|record| header.score(record));
    scores.enumerate().min_by_key(|(_, score)| Reverse(*score)).filter(|(_, score)| *score > 0)
}

/// The sheet that `--sheet` names, or else the only one that looks like a batch.
fn place_of_chosen(header: &Header, sheets: &[Sheet]) -> Result<usize> {
    let names = || sheets.iter().map(|sheet| &sheet.name);
    if let Some(wanted) = &header.options.sheet {
        let is_near = |name: &String| name.trim().to_lowercase() == wanted.trim().to_lowercase();
        let found = names().position(|name| name == wanted).or_else(|| names().position(is_near));
        let missing = Kind::Invalid.because(format!("it has no sheet `{}`", clip(wanted, 40)));
        return found.ok_or_else(|| missing.hint(suggest(wanted, names())));
    }
    let visible =
        Vec::from_iter((0..sheets.len()).filter(|at| sheets[*at].is_visible && !sheets[*at].records.is_empty()));
    // Half is enough, so that a mistyped heading in this month's sheet does not make us take last month's.
    let could_be_it =
        |at: &usize| find_header(header, &sheets[*at]).is_some_and(|(_, score)| score * 2 >= header.required());
    let likely = Vec::from_iter(visible.iter().copied().filter(could_be_it));
    let candidates = if likely.is_empty() { visible } else { likely };
    match candidates[..] {
        [] => Err(Kind::Invalid.because("it is empty")),
        [only] => Ok(only),
        _ => {
            let names = list(candidates.iter().map(|at| format!("`{}`", clip(&sheets[*at].name, 40))));
            Err(Kind::Invalid
                .because(format!("the batch could be on any of the sheets {}", clip(&names, 400)))
                .hint("Name one with --sheet."))
        }
    }
}

fn grid(header: &Header, mut sheet: Sheet, notes: &mut Vec<String>) -> Result<Grid> {
    let (at, _) = find_header(header, &sheet).ok_or_else(|| header.not_found())?;
    header.require_no_earlier(&sheet.records[..at], &sheet.records[at])?;
    let mut records = sheet.records.split_off(at + 1);
    let is_hidden = |record: &Record| sheet.hidden.rows.contains(&record.number);
    let hidden = Vec::from_iter(records.iter().filter(|record| is_hidden(record)).map(|record| record.number));
    let (all, shown) = (records.len(), records.len() - hidden.len());
    match header.options.hidden_rows {
        _ if hidden.is_empty() => {}
        Some(HiddenRows::Include) => notes.push(format!("It includes {}.", count(hidden.len(), "hidden row"))),
        Some(HiddenRows::Skip) => {
            notes.push(format!("It leaves out {}.", count(hidden.len(), "hidden row")));
            records.retain(|record| !is_hidden(record));
        }
        None => {
            let mut numbers = Vec::from_iter(hidden.iter().take(ROWS_NAMED).map(usize::to_string));
            numbers.extend((hidden.len() > ROWS_NAMED).then(|| format!("{} more", grouped(hidden.len() - ROWS_NAMED))));
            return Err(Kind::Invalid
                .because(format!("it is ambiguous, since it has hidden or filtered rows: {}", list(numbers)))
                .hint(format!(
                    "Pass --hidden-rows skip for the {} that you see, or --hidden-rows include for all {}.",
                    count(shown, "row"),
                    grouped(all)
                )));
        }
    }
    let first = &sheet.records[at];
    for (column, heading) in first.texts().iter().enumerate() {
        if sheet.hidden.has_column(column) && header.is_parameter(heading) {
            notes.push(format!("The column “{}” is hidden in the sheet, and is used.", clip(heading, 40)));
        }
    }
    Ok(Grid {
        header_row: Some(first.number),
        headings: first.texts(),
        records: within_limit(records.into_iter())?,
        may_have_decimal_commas: true,
    })
}
