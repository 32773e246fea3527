//! A file's cells under their headings, whatever its format, before any is read as a parameter.

use std::borrow::Cow;

use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::grouped;

/// How many rows of titles and notes may stand above the header.
pub const ABOVE_THE_HEADER: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    /// A typed number. Its digits have a decimal point and no groups. `affix` is what its format adds, such as `€`.
    Number {
        digits: String,
        affix: String,
    },
    /// A value of a JSON file.
    Json(Json),
    /// What a workbook marks as an error.
    Error(String),
    /// What it holds is not what a person takes it to say. That matters only in a column that is used.
    Unclear(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    NotCalculated,
    Merged,
    TextWithAffix,
    ShownInThousands,
}

impl Doubt {
    pub fn error(self) -> Error {
        let (why, hint) = match self {
            Doubt::NotCalculated => (
                "it has a formula whose result was not saved",
                "Open the workbook in a spreadsheet program, and save it again.",
            ),
            Doubt::Merged => ("it lies under a merged cell", "Unmerge the cells, and give each row its own value."),
            Doubt::TextWithAffix => {
                ("its format shows more text than it holds", "Format the column as text, and enter it again.")
            }
            Doubt::ShownInThousands => {
                ("its format shows it in thousands", "Format the column as a plain number, and check it.")
            }
        };
        Kind::Invalid.because(why).hint(hint)
    }
}

impl Cell {
    /// As a person would read it out.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Cell::Empty | Cell::Unclear(_) | Cell::Json(Json::Null) => "".into(),
            Cell::Text(text) | Cell::Error(text) | Cell::Json(Json::String(text)) => text.trim().into(),
            Cell::Number { digits, affix } if affix.is_empty() => digits.into(),
            Cell::Number { digits, affix } => format!("{digits} {affix}").into(),
            Cell::Json(value) => value.to_string().into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        !matches!(self, Cell::Unclear(_)) && self.text().is_empty()
    }

    /// Whether a point in it is sure to be a decimal point.
    pub fn is_typed_number(&self) -> bool {
        matches!(self, Cell::Number { .. } | Cell::Json(Json::Number(_)))
    }
}

pub struct Record {
    /// As a spreadsheet shows it.
    pub number: usize,
    pub cells: Vec<Cell>,
    /// Why its cells cannot be trusted to stand under their headings.
    pub fault: Option<Error>,
}

impl Record {
    pub fn cell(&self, at: usize) -> &Cell {
        self.cells.get(at).unwrap_or(&Cell::Empty)
    }

    pub fn texts(&self) -> Vec<String> {
        self.cells.iter().map(|cell| cell.text().into_owned()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(Cell::is_empty)
    }
}

pub struct Grid {
    /// A JSON file has no such row.
    pub header_row: Option<usize>,
    pub headings: Vec<String>,
    pub records: Vec<Record>,
    /// Whether its separator is one that goes with a decimal comma.
    pub may_have_decimal_commas: bool,
}

impl Grid {
    /// The cells of one column that hold something, each with its row.
    pub fn filled(&self, at: usize) -> impl Iterator<Item = (&Record, &Cell)> + Clone {
        let sound = self.records.iter().filter(|record| record.fault.is_none());
        sound.map(move |record| (record, record.cell(at))).filter(|(_, cell)| !cell.is_empty())
    }
}

pub fn within_limit(records: impl Iterator<Item = Record>) -> Result<Vec<Record>> {
    let mut kept = Vec::new();
    let mut cells = 0;
    for record in records {
        if kept.len() == limits::BATCH_STEPS {
            let cause = format!("it has more than the limit of {} rows", limits::BATCH_STEPS);
            return Err(Kind::Invalid.because(cause).hint("Split it."));
        }
        cells += record.cells.len();
        check_cells(cells)?;
        kept.push(record);
    }
    Ok(kept)
}

pub fn check_cells(cells: usize) -> Result<()> {
    if cells > limits::TABLE_CELLS {
        return Err(Kind::TooLarge
            .because(format!("it spans more than the limit of {} cells", grouped(limits::TABLE_CELLS)))
            .hint("Copy the rows and columns that you need into a new file."));
    }
    Ok(())
}
