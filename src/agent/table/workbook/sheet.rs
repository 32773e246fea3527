//! One sheet of a workbook, as far as a batch needs it, and the bound on what a workbook may unfold to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible};
use jiff::civil::DateTime;

use super::look::Look;
use crate::agent::table::grid::{Cell, Record, check_cells};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::limits;

/// A cell's row and column, from 0.
pub type Position = (u32, u32);

pub struct Sheet {
    pub name: String,
    pub is_visible: bool,
    /// The rows that are not empty, from the top.
    pub records: Vec<Record>,
    /// Their numbers, from 1.
    pub hidden_rows: HashSet<usize>,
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
    pub fn add(&mut self, at: Position, data: &Data, look: &Look) -> Result<()> {
        if *data == Data::Empty { Ok(()) } else { self.put(at, cell(data, look)) }
    }

    /// Adds a whole sheet, for the formats that calamine does not read cell by cell.
    pub fn add_range<'a>(
        &mut self,
        book: &mut impl Reader<Cursor<&'a [u8]>, Error: Display>,
        name: &str,
        looks: &HashMap<Position, Look>,
    ) -> Result<()> {
        let values = book.worksheet_range(name).map_err(unreadable)?;
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, data) in values.used_cells() {
            let at = (top + row as u32, left + column as u32);
            self.add(at, data, looks.get(&at).unwrap_or(&Look::default()))?;
        }
        Ok(())
    }

    /// Call it after the sheet's values are in.
    pub fn add_formula(&mut self, (row, column): Position) -> Result<()> {
        match self.rows.get(&row).and_then(|cells| cells.get(column as usize)) {
            None | Some(Cell::Empty) => self.put((row, column), Cell::NotCalculated),
            Some(_) => Ok(()),
        }
    }

    fn put(&mut self, (row, column): Position, cell: Cell) -> Result<()> {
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

    pub fn end_sheet(&mut self, about: &calamine::Sheet, hidden_rows: HashSet<usize>) {
        let rows = std::mem::take(&mut self.rows).into_iter();
        let records = rows.map(|(row, cells)| Record { number: row as usize + 1, cells, fault: None });
        self.sheets.push(Sheet {
            name: about.name.clone(),
            is_visible: about.visible == SheetVisible::Visible,
            records: records.filter(|record| !record.is_empty()).collect(),
            hidden_rows,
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

fn cell(data: &Data, look: &Look) -> Cell {
    match data {
        Data::Empty => Cell::Empty,
        Data::Int(number) => look.number(*number as f64),
        Data::Float(number) => look.number(*number),
        Data::Bool(value) => Cell::Text(value.to_string()),
        Data::String(text) | Data::DurationIso(text) => Cell::Text(text.clone()),
        Data::Error(error) => Cell::Error(error.to_string()),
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
