//! Reads a batch's rows from a workbook, CSV or JSON Lines, as people and spreadsheets save them.
//!
//! Each format is first laid out as a [`grid::Grid`]. From there on all are read alike: `header` gives each parameter
//! its column, `numbers` and `times` find the one way that fits all of a column's cells, and `rows` reads them so.

mod cell;
mod csv;
mod currency;
mod grid;
mod header;
mod heading;
mod json;
mod numbers;
mod options;
mod rows;
mod shape;
mod times;
mod totals;
mod workbook;

use crate::contract::Params;
use crate::domain::value::error::{Kind, Result};
use header::Header;

pub use options::{DateOrder, HiddenRows, TableOptions};
pub use rows::{ReadRow, Reading};
pub use workbook::is_workbook;

pub fn read_text(params: &Params, options: &TableOptions, text: &str) -> Result<Reading> {
    let header = Header { params, options };
    header.check_options()?;
    if options.sheet.is_some() {
        return Err(Kind::Usage.because("it is no workbook, and so has no sheets").hint("Leave --sheet out."));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = text.trim_end_matches('\x1a');
    let grid = json::grid(params, text).unwrap_or_else(|| csv::grid(&header, text))?;
    rows::read(&header, &grid)
}

pub fn read_workbook(params: &Params, options: &TableOptions, bytes: &[u8]) -> Result<Reading> {
    let header = Header { params, options };
    header.check_options()?;
    let chosen = workbook::choose(&header, bytes)?;
    let mut reading = rows::read(&header, &chosen.grid).map_err(|error| error.within(&chosen.place))?;
    reading.notes.splice(..0, chosen.notes);
    Ok(reading)
}
