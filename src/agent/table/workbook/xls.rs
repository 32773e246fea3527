//! Reads a workbook in Excel's older binary format. The records are those of [MS-XLS], section 2.4.
//!
//! [MS-XLS]: https://learn.microsoft.com/en-us/openspecs/office_file_formats/ms-xls/

use std::collections::{HashMap, HashSet};
use std::io::{Cursor, Read};

use calamine::{Reader, SheetType, Xls, XlsOptions};

use super::look::Look;
use super::sheet::{Collector, Position, Sheet, unreadable};
use crate::domain::value::error::Result;
use crate::domain::value::limits;

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000a;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00bd;
const XF: u16 = 0x00e0;
const NUMBER: u16 = 0x0203;
const ROW: u16 = 0x0208;
const RK: u16 = 0x027e;
const FORMAT: u16 = 0x041e;
/// `fDyZero`, among the flags of a row.
const ROW_IS_HIDDEN: u16 = 0x0020;

pub fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>> {
    let stream = workbook_stream(bytes)?;
    let mut options = XlsOptions::default();
    options.max_cells = limits::TABLE_CELLS;
    let mut book = Xls::new_with_options(Cursor::new(bytes), options).map_err(unreadable)?;
    let looks = looks(&stream);
    let starts = records(&stream).filter(|(kind, _)| *kind == BOUND_SHEET);
    let starts = starts.map(|(_, data)| usize::from(word(data, 0)) | usize::from(word(data, 2)) << 16);
    let mut collector = Collector::default();
    for (about, start) in book.sheets_metadata().to_vec().iter().zip(starts) {
        if about.typ == SheetType::WorkSheet {
            let sheet = stream.get(start..).unwrap_or_default();
            collector.add_range(&mut book, &about.name, &looks_of_cells(sheet, &looks))?;
            collector.end_sheet(about, hidden_rows(sheet));
        }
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

/// The look of each cell format, in the order by which cells name them.
fn looks(globals: &[u8]) -> Vec<Look> {
    let formats = records(globals).filter(|(kind, _)| *kind == FORMAT);
    let codes = HashMap::<u16, String>::from_iter(formats.map(|(_, data)| (word(data, 0), format_code(data))));
    let look = |id| Look::of_code(codes.get(&id).map_or(built_in_code(id), String::as_str));
    records(globals).filter(|(kind, _)| *kind == XF).map(|(_, data)| look(word(data, 2))).collect()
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

/// As much of the formats that a file need not spell out as a [`Look`] takes from them.
fn built_in_code(id: u16) -> &'static str {
    match id {
        2 | 4 | 39 | 40 | 43 => "0.00",
        5 | 6 | 42 => "$0",
        7 | 8 | 44 => "$0.00",
        9 | 10 => "0%",
        22 => "m/d/yy h:mm",
        _ => "",
    }
}

fn looks_of_cells(sheet: &[u8], looks: &[Look]) -> HashMap<Position, Look> {
    let mut found = HashMap::new();
    for (kind, data) in records(sheet) {
        // After its row and first column, the record has six bytes for each cell, which begin with its format.
        let cells = match kind {
            NUMBER | RK | FORMULA => 1,
            MUL_RK => data.len().saturating_sub(6) / 6,
            _ => 0,
        };
        for n in 0..cells {
            let at = (word(data, 0).into(), u32::from(word(data, 2)) + n as u32);
            found.extend(looks.get(usize::from(word(data, 4 + 6 * n))).map(|look| (at, look.clone())));
        }
    }
    found
}

fn hidden_rows(sheet: &[u8]) -> HashSet<usize> {
    let hidden = records(sheet).filter(|(kind, data)| *kind == ROW && word(data, 12) & ROW_IS_HIDDEN != 0);
    hidden.map(|(_, data)| usize::from(word(data, 0)) + 1).collect()
}
