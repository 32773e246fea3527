//! Reads an OpenDocument spreadsheet.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use calamine::{Ods, Reader};
use quick_xml::events::{BytesStart, Event};

use super::look::Look;
use super::package::{Package, attribute};
use super::sheet::{Collector, Position, Sheet, check_unpacked, unreadable, worksheets};
use crate::agent::table::grid::check_cells;
use crate::domain::value::error::Result;

pub const CONTENT: &str = "content.xml";

pub fn sheets(bytes: &[u8], package: &mut Package) -> Result<Vec<Sheet>> {
    // This comes first, since calamine would unfold a cell that is repeated a million times.
    let mut scan = Scan::default();
    package.walk(CONTENT, |event| scan.take(event))?;
    let mut book = Ods::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut collector = Collector::default();
    for about in worksheets(book.sheets_metadata()) {
        let layout = scan.layouts.remove(&about.name).unwrap_or_default();
        collector.add_range(&mut book, &about.name, &layout.looks)?;
        layout.without_result.into_iter().try_for_each(|at| collector.add_formula(at))?;
        collector.end_sheet(&about, layout.hidden_rows);
    }
    Ok(collector.sheets)
}

#[derive(Default)]
struct Layout {
    looks: HashMap<Position, Look>,
    hidden_rows: HashSet<usize>,
    /// The formulas that have neither a value nor a text, not even an empty one.
    without_result: Vec<Position>,
    /// Up to the last row and column that hold something.
    height: usize,
    width: usize,
}

/// Follows the tables, rows and cells of the content. Each row and each cell may stand for many alike.
#[derive(Default)]
struct Scan {
    layouts: HashMap<String, Layout>,
    name: String,
    layout: Layout,
    cells_of_earlier_sheets: usize,
    text_bytes: usize,
    rows: std::ops::Range<usize>,
    is_row_hidden: bool,
    /// For each group of rows that is open, whether it is folded away.
    groups: Vec<bool>,
    columns: std::ops::Range<usize>,
    cell: Option<OpenCell>,
}

struct OpenCell {
    /// Its `value-type`.
    kind: Option<String>,
    has_formula: bool,
    shown: String,
    has_paragraph: bool,
    is_in_comment: bool,
}

impl Scan {
    fn take(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Start(element) => self.start(element),
            Event::Text(text) => {
                if let Some(cell) = self.cell.as_mut().filter(|cell| !cell.is_in_comment) {
                    cell.shown.push_str(&text.xml10_content());
                }
            }
            Event::End(element) => match element.local_name().as_ref() {
                "table-cell" | "covered-table-cell" => self.end_cell()?,
                "annotation" => self.cell.iter_mut().for_each(|cell| cell.is_in_comment = false),
                "table-row-group" => drop(self.groups.pop()),
                "table" => {
                    self.cells_of_earlier_sheets += self.layout.height * self.layout.width;
                    self.layouts.insert(std::mem::take(&mut self.name), std::mem::take(&mut self.layout));
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, element: &BytesStart) {
        let next = |after: usize, repeats: &str| {
            after..after.saturating_add(attribute(element, repeats).and_then(|n| n.parse().ok()).unwrap_or(1))
        };
        match element.local_name().as_ref() {
            "table" => (self.name, self.rows) = (attribute(element, "name").unwrap_or_default(), 0..0),
            "table-row-group" => self.groups.push(attribute(element, "display").is_some_and(|it| it == "false")),
            "table-row" => {
                self.rows = next(self.rows.end, "number-rows-repeated");
                self.columns = 0..0;
                let is_hidden = matches!(attribute(element, "visibility").as_deref(), Some("collapse" | "filter"));
                self.is_row_hidden = is_hidden || self.groups.contains(&true);
            }
            "table-cell" | "covered-table-cell" => {
                self.columns = next(self.columns.end, "number-columns-repeated");
                self.cell = Some(OpenCell {
                    kind: attribute(element, "value-type"),
                    has_formula: attribute(element, "formula").is_some(),
                    shown: attribute(element, "string-value").unwrap_or_default(),
                    has_paragraph: false,
                    is_in_comment: false,
                });
            }
            "p" => self.cell.iter_mut().for_each(|cell| cell.has_paragraph = true),
            "annotation" => self.cell.iter_mut().for_each(|cell| cell.is_in_comment = true),
            _ => {}
        }
    }

    fn end_cell(&mut self) -> Result<()> {
        let Some(cell) = self.cell.take().filter(|cell| cell.kind.is_some() || cell.has_formula) else { return Ok(()) };
        let layout = &mut self.layout;
        (layout.height, layout.width) = (self.rows.end, layout.width.max(self.columns.end));
        check_cells(layout.height.saturating_mul(layout.width).saturating_add(self.cells_of_earlier_sheets))?;
        self.text_bytes += cell.shown.len() * self.rows.len() * self.columns.len();
        check_unpacked(self.text_bytes)?;
        if cell.kind.is_none() && !cell.has_paragraph {
            layout.without_result.push((self.rows.start as u32, self.columns.start as u32));
        }
        if self.is_row_hidden {
            layout.hidden_rows.extend(self.rows.clone().map(|row| row + 1));
        }
        if matches!(cell.kind.as_deref(), Some("float" | "currency" | "percentage" | "date")) {
            let look = Look::of_shown(&cell.shown);
            for row in self.rows.clone() {
                layout.looks.extend(self.columns.clone().map(|column| ((row as u32, column as u32), look.clone())));
            }
        }
        Ok(())
    }
}
