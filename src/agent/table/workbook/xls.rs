//! Reads a workbook in Excel's older binary format. The records are those of [MS-XLS], section 2.4.
//!
//! [MS-XLS]: https://learn.microsoft.com/en-us/openspecs/office_file_formats/ms-xls/

use std::collections::HashMap;
use std::io::{Cursor, Read};

use calamine::{Reader, SheetType, Xls, XlsOptions};

use super::format::Format;
use super::sheet::{Collector, Hidden, Position, Sheet, check_unpacked, formatted, unreadable};
use crate::agent::table::grid::{Cell, Doubt};
use crate::domain::value::error::Result;
use crate::domain::value::limits;
use std::rc::Rc;

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000a;
const FILE_PASS: u16 = 0x002f;
const CONTINUE: u16 = 0x003c;
const COL_INFO: u16 = 0x007d;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00bd;
const XF: u16 = 0x00e0;
const SST: u16 = 0x00fc;
const LABEL_SST: u16 = 0x00fd;
const NUMBER: u16 = 0x0203;
const ROW: u16 = 0x0208;
const RK: u16 = 0x027e;
const FORMAT: u16 = 0x041e;
/// `fDyZero`, among the flags of a row.
const ROW_IS_HIDDEN: u16 = 0x0020;
/// `fUnsynced`, which says that its height was set by hand.
const ROW_HAS_OWN_HEIGHT: u16 = 0x0040;
/// In twentieths of a point. A lower row shows nothing.
const LOWEST_ROW: u16 = 40;

pub fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>> {
    let stream = workbook_stream(bytes)?;
    if records(&stream).any(|(kind, _)| kind == FILE_PASS) {
        return Err(unreadable("it has a password"));
    }
    let starts = records(&stream).filter(|(kind, _)| *kind == BOUND_SHEET).map(|(_, data)| double_word(data, 0));
    let sheets = Vec::from_iter(starts.map(|start| stream.get(start..).unwrap_or_default()));
    check_shared_strings(&stream, &sheets)?;

    let mut options = XlsOptions::default();
    options.max_cells = limits::TABLE_CELLS;
    let mut book = Xls::new_with_options(Cursor::new(bytes), options).map_err(unreadable)?;
    let formats = formats(&stream);
    let general = Rc::default();
    // A library that cannot calculate stores an empty text as each result, and nothing else tells that it has.
    let is_calculated = sheets.iter().flat_map(|sheet| formulas(sheet)).any(|(_, has_result)| has_result);

    let mut collector = Collector::default();
    for (about, sheet) in book.sheets_metadata().to_vec().iter().zip(sheets) {
        if about.typ != SheetType::WorkSheet {
            continue;
        }
        let styles = styles_of_cells(sheet);
        let format = |at| styles.get(&at).and_then(|style| formats.get(*style)).unwrap_or(&general);
        collector.add_range(&mut book, &about.name, |at, data| formatted(data, format(at)))?;
        for (at, _) in formulas(sheet).filter(|_| !is_calculated) {
            collector.put(at, Cell::Unclear(Doubt::NotCalculated))?;
        }
        collector.merge(&book.merge_cells_by_sheet_name(&about.name).map_err(unreadable)?)?;
        collector.end_sheet(about, hidden(sheet));
    }
    Ok(collector.sheets)
}

fn workbook_stream(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(unreadable)?;
    if file.exists("EncryptedPackage") {
        return Err(unreadable("it has a password"));
    }
    let found = file.open_stream("Workbook").map_err(|_| unreadable("it is no workbook of Excel 97 or later"))?;
    let mut stream = Vec::new();
    found.take(bytes.len() as u64).read_to_end(&mut stream).map_err(unreadable)?;
    Ok(stream)
}

/// Each record's type and data, up to the end of the globals or of the sheet at which `stream` begins.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let all = std::iter::from_fn(move || {
        let (head, rest) = stream.split_at_checked(4)?;
        let (data, rest) = rest.split_at_checked(word(head, 2).into())?;
        stream = rest;
        Some((word(head, 0), data))
    });
    all.take_while(|(kind, _)| *kind != EOF)
}

/// Zero past the end of a damaged record.
fn word(data: &[u8], at: usize) -> u16 {
    data.get(at..at + 2).map_or(0, |pair| u16::from_le_bytes([pair[0], pair[1]]))
}

fn double_word(data: &[u8], at: usize) -> usize {
    usize::from(word(data, at)) | usize::from(word(data, at + 2)) << 16
}

/// calamine copies a shared string into each cell that names it, so the copies are added up before it does.
fn check_shared_strings(globals: &[u8], sheets: &[&[u8]]) -> Result<()> {
    let lengths = shared_string_lengths(globals);
    let mut characters = 0;
    for (_, data) in sheets.iter().flat_map(|sheet| records(sheet)).filter(|(kind, _)| *kind == LABEL_SST) {
        characters += lengths.get(double_word(data, 6)).ok_or_else(|| unreadable("the text of a cell is missing"))?;
        check_unpacked(characters)?;
    }
    Ok(())
}

/// In characters. The table goes on in further records, and a string that is cut there says anew how wide it is.
fn shared_string_lengths(globals: &[u8]) -> Vec<usize> {
    let mut table = records(globals).skip_while(|(kind, _)| *kind != SST);
    let mut data = table.next().and_then(|(_, first)| first.get(8..)).unwrap_or_default();
    let mut further = table.take_while(|(kind, _)| *kind == CONTINUE).map(|(_, data)| data);
    let mut lengths = Vec::new();
    let mut skip_one = || {
        if data.is_empty() {
            data = further.next()?;
        }
        let (length, flags) = (usize::from(word(data, 0)), *data.get(2)?);
        let (has_runs, has_phonetics) = (flags & 0x08 != 0, flags & 0x04 != 0);
        let after_runs = if has_runs { 5 } else { 3 };
        let runs = if has_runs { 4 * usize::from(word(data, 3)) } else { 0 };
        let mut tail = runs + if has_phonetics { double_word(data, after_runs) } else { 0 };
        data = data.get(after_runs + if has_phonetics { 4 } else { 0 }..)?;

        let (mut left, mut width) = (length, 1 + usize::from(flags & 1));
        while left * width > data.len() {
            left -= data.len() / width;
            let (flags, rest) = further.next()?.split_first()?;
            (width, data) = (1 + usize::from(flags & 1), rest);
        }
        data = &data[left * width..];
        while tail > data.len() {
            tail -= data.len();
            data = further.next()?;
        }
        data = &data[tail..];
        Some(length)
    };
    while let Some(length) = skip_one() {
        lengths.push(length);
    }
    lengths
}

/// The format of each cell style, in the order by which cells name them.
fn formats(globals: &[u8]) -> Vec<Rc<Format>> {
    let spelt_out = records(globals).filter(|(kind, _)| *kind == FORMAT);
    let codes = HashMap::from_iter(spelt_out.map(|(_, data)| (word(data, 0), format_code(data))));
    Format::of_styles(records(globals).filter(|(kind, _)| *kind == XF).map(|(_, data)| word(data, 2)), &codes)
}

fn format_code(record: &[u8]) -> String {
    let characters = record.get(5..).unwrap_or_default();
    let is_wide = record.get(4).is_some_and(|flags| flags & 1 == 1);
    if is_wide {
        encoding_rs::UTF_16LE.decode_without_bom_handling(characters).0.into_owned()
    } else {
        characters.iter().copied().map(char::from).collect()
    }
}

/// Each with whether its result is anything but an empty text.
fn formulas(sheet: &[u8]) -> impl Iterator<Item = (Position, bool)> {
    let is_empty_text = |data: &[u8]| data.get(6) == Some(&3) && word(data, 12) == 0xffff;
    let all = records(sheet).filter(|(kind, _)| *kind == FORMULA);
    all.map(move |(_, data)| ((word(data, 0).into(), word(data, 2).into()), !is_empty_text(data)))
}

fn styles_of_cells(sheet: &[u8]) -> HashMap<Position, usize> {
    let mut found = HashMap::new();
    for (kind, data) in records(sheet) {
        // After its row and first column, the record has six bytes for each cell, which begin with its format.
        let cells = match kind {
            NUMBER | RK | FORMULA | LABEL_SST => 1,
            MUL_RK => data.len().saturating_sub(6) / 6,
            _ => 0,
        };
        for n in 0..cells {
            let at = (word(data, 0).into(), u32::from(word(data, 2)) + n as u32);
            found.insert(at, word(data, 4 + 6 * n).into());
        }
    }
    found
}

fn hidden(sheet: &[u8]) -> Hidden {
    let mut hidden = Hidden::default();
    for (kind, data) in records(sheet) {
        let first = usize::from(word(data, 0));
        let has_flag = |flag: u16| word(data, 12) & flag != 0;
        if kind == ROW && (has_flag(ROW_IS_HIDDEN) || (has_flag(ROW_HAS_OWN_HEIGHT) && word(data, 6) < LOWEST_ROW)) {
            hidden.rows.insert(first + 1);
        }
        if kind == COL_INFO && word(data, 8) & 1 == 1 {
            hidden.columns.push(first..usize::from(word(data, 2)) + 1);
        }
    }
    hidden
}
