//! One sheet of a workbook, as far as a batch needs it, and the bound on what a workbook may unfold to.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::Cursor;
use std::ops::Range;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible};
use jiff::civil::DateTime;

use super::format::Format;
use super::look::Look;
use crate::agent::table::grid::{Cell, Doubt, Record, check_cells};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::limits;

/// A cell's row and column, from 0.
pub type Position = (u32, u32);

pub struct Sheet {
    pub name: String,
    pub is_visible: bool,
    /// The rows that are not empty, from the top.
    pub records: Vec<Record>,
    pub hidden: Hidden,
}

#[derive(Default)]
pub struct Hidden {
    /// Their numbers, from 1.
    pub rows: HashSet<usize>,
    /// From 0.
    pub columns: Vec<Range<usize>>,
}

impl Hidden {
    pub fn has_column(&self, column: usize) -> bool {
        self.columns.iter().any(|columns| columns.contains(&column))
    }
}

/// Collects the cells of a workbook, sheet by sheet.
#[derive(Default)]
pub struct Collector {
    rows: BTreeMap<u32, Vec<Cell>>,
    cells: usize,
    /// A text that is stored once may stand in any number of cells.
    text_bytes: usize,
    pub sheets: Vec<Sheet>,
}

impl Collector {
    pub fn add(&mut self, at: Position, cell: Cell) -> Result<()> {
        match (self.get(at), cell) {
            (_, Cell::Empty) => Ok(()),
            (Cell::Empty, cell) => self.put(at, cell),
            _ => Err(unreadable(format!("it has a cell of row {} twice", u64::from(at.0) + 1))),
        }
    }

    /// Adds a whole sheet, for the formats that calamine does not read cell by cell.
    pub fn add_range<'a>(
        &mut self,
        book: &mut impl Reader<Cursor<&'a [u8]>, Error: Display>,
        name: &str,
        read: impl Fn(Position, &Data) -> Cell,
    ) -> Result<()> {
        let values = book.worksheet_range(name).map_err(unreadable)?;
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, data) in values.used_cells() {
            let at = (top + row as u32, left + column as u32);
            self.add(at, read(at, data))?;
        }
        Ok(())
    }

    /// Call it after the sheet's values are in. Such a sheet shows only the first cell of each merged block, but may
    /// keep the values of the others. And one value beside several rows may be meant for each, or for all together.
    pub fn merge(&mut self, blocks: &[Dimensions]) -> Result<()> {
        let mut visited = 0_usize;
        for Dimensions { start, end } in blocks.iter().filter(|block| block.start.0 <= block.end.0) {
            let has_value = !self.get(*start).is_empty();
            for row in Vec::from_iter(self.rows.range(start.0..=end.0).map(|(row, _)| *row)) {
                visited = visited.saturating_add(end.1.saturating_sub(start.1) as usize + 1);
                check_cells(visited)?;
                for at in (start.1..=end.1).map(|column| (row, column)).filter(|at| at != start) {
                    if !self.get(at).is_empty() || (has_value && row > start.0) {
                        self.put(at, Cell::Unclear(Doubt::Merged))?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn get(&self, (row, column): Position) -> &Cell {
        self.rows.get(&row).and_then(|cells| cells.get(column as usize)).unwrap_or(&Cell::Empty)
    }

    /// In the place of whatever is there.
    pub fn put(&mut self, (row, column): Position, cell: Cell) -> Result<()> {
        let cells = self.rows.entry(row).or_default();
        let width = cells.len().max(column as usize + 1);
        self.cells += width - cells.len();
        self.text_bytes += cell.text().len();
        check_cells(self.cells)?;
        check_unpacked(self.text_bytes)?;
        cells.resize(width, Cell::Empty);
        cells[column as usize] = cell;
        Ok(())
    }

    pub fn end_sheet(&mut self, about: &calamine::Sheet, hidden: Hidden) {
        let rows = std::mem::take(&mut self.rows).into_iter();
        let records = rows.map(|(row, cells)| Record { number: row as usize + 1, cells, fault: None });
        self.sheets.push(Sheet {
            name: about.name.clone(),
            is_visible: about.visible == SheetVisible::Visible,
            records: records.filter(|record| !record.is_empty()).collect(),
            hidden,
        });
    }
}

/// Charts and macros have no rows.
pub fn worksheets(all: &[calamine::Sheet]) -> Vec<calamine::Sheet> {
    all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
}

pub fn check_unpacked(bytes: usize) -> Result<()> {
    if bytes > limits::UNPACKED_BYTES {
        return Err(Kind::TooLarge
            .because(format!("it unpacks to more than the limit of {} MiB", limits::UNPACKED_BYTES >> 20))
            .hint("Copy the sheet that you need into a new file."));
    }
    Ok(())
}

pub fn unreadable(why: impl Display) -> Error {
    Kind::Malformed
        .because(format!("it cannot be read as a workbook: {why}"))
        .hint("Save it again as .xlsx, .ods or CSV, without a password.")
}

pub fn formatted(data: &Data, format: &Format) -> Cell {
    match data {
        Data::String(text) if format.adds_to_text() && !text.is_empty() => Cell::Unclear(Doubt::TextWithAffix),
        Data::Float(number) => cell(data, &format.look_of_number(*number)),
        Data::Int(number) => cell(data, &format.look_of_number(*number as f64)),
        _ => cell(data, &format.look_of_number(0.0)),
    }
}

pub fn cell(data: &Data, look: &Look) -> Cell {
    match data {
        Data::Empty => Cell::Empty,
        Data::Int(number) => look.number(*number as f64),
        Data::Float(number) => look.number(*number),
        Data::Bool(value) => Cell::Text(value.to_string()),
        Data::String(text) | Data::DurationIso(text) => Cell::Text(text.clone()),
        Data::Error(error) => Cell::Error(error.to_string()),
        // One with an offset is a moment already.
        Data::DateTimeIso(text) if text.parse::<jiff::Timestamp>().is_ok() => Cell::Text(text.clone()),
        Data::DateTimeIso(text) => Cell::Text(text.parse().map_or_else(|_| text.clone(), |time| look.time(time))),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            Cell::Text(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
            match DateTime::new(year as i16, month, day, hour, minute, second, i32::from(milli) * 1_000_000) {
                Ok(time) => Cell::Text(look.time(time)),
                // Excel has a 29 February 1900.
                Err(_) => Cell::Error(format!("{year}-{month:02}-{day:02}")),
            }
        }
    }
}
