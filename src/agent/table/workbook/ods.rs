//! Reads an OpenDocument spreadsheet.

use std::collections::HashMap;
use std::io::Cursor;
use std::ops::Range;
use std::rc::Rc;

use calamine::{Dimensions, Ods, Reader};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::look::Look;
use super::package::{Package, attribute};
use super::sheet::{Collector, Hidden, Position, Sheet, cell, check_unpacked, unreadable, worksheets};
use crate::agent::table::grid::{Cell, Doubt, check_cells};
use crate::domain::value::error::Result;

pub const CONTENT: &str = "content.xml";
const VALUES: [&str; 5] = ["value", "string-value", "date-value", "time-value", "boolean-value"];

pub fn sheets(bytes: &[u8], package: &mut Package) -> Result<Vec<Sheet>> {
    // This comes first, since calamine would unfold a cell that is repeated a million times.
    let mut scan = Scan::default();
    package.walk(CONTENT, |event| scan.take(event))?;
    let mut book = Ods::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut collector = Collector::default();
    let plain = Rc::default();
    for about in worksheets(book.sheets_metadata()) {
        let layout = scan.layouts.remove(&about.name).unwrap_or_default();
        collector.add_range(&mut book, &about.name, |at, data| cell(data, layout.looks.get(&at).unwrap_or(&plain)))?;
        for (at, cell) in layout.corrections {
            collector.put(at, cell)?;
        }
        collector.merge(&layout.merged)?;
        collector.end_sheet(&about, layout.hidden);
    }
    Ok(collector.sheets)
}

#[derive(Default)]
struct Layout {
    looks: HashMap<Position, Rc<Look>>,
    /// The cells that calamine reads otherwise than a spreadsheet shows them.
    corrections: Vec<(Position, Cell)>,
    merged: Vec<Dimensions>,
    hidden: Hidden,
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
    rows: Range<usize>,
    is_row_hidden: bool,
    /// For each group of rows that is open, whether it is folded away.
    groups: Vec<bool>,
    columns: Range<usize>,
    cell: Option<OpenCell>,
}

impl Scan {
    fn take(&mut self, event: &Event) -> Result<()> {
        if let Some(cell) = &mut self.cell {
            let has_ended = cell.take(event)?;
            return if has_ended { self.end_cell() } else { Ok(()) };
        }
        match event {
            Event::Start(element) => self.start(element),
            Event::End(element) if element.local_name().as_ref() == "table-row-group" => drop(self.groups.pop()),
            Event::End(element) if element.local_name().as_ref() == "table" => {
                self.cells_of_earlier_sheets += self.layout.height * self.layout.width;
                self.layouts.insert(std::mem::take(&mut self.name), std::mem::take(&mut self.layout));
            }
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, element: &BytesStart) {
        let next = |after: usize, repeats: &str| after..after.saturating_add(how_many(element, repeats));
        let is_hidden = matches!(attribute(element, "visibility").as_deref(), Some("collapse" | "filter"));
        match element.local_name().as_ref() {
            "table" => {
                (self.name, self.rows, self.columns) = (attribute(element, "name").unwrap_or_default(), 0..0, 0..0)
            }
            "table-column" => {
                self.columns = next(self.columns.end, "number-columns-repeated");
                self.layout.hidden.columns.extend(is_hidden.then(|| self.columns.clone()));
            }
            "table-row-group" => self.groups.push(attribute(element, "display").is_some_and(|it| it == "false")),
            "table-row" => {
                self.rows = next(self.rows.end, "number-rows-repeated");
                self.columns = 0..0;
                self.is_row_hidden = is_hidden || self.groups.contains(&true);
            }
            "table-cell" | "covered-table-cell" => {
                self.columns = next(self.columns.end, "number-columns-repeated");
                self.cell = Some(OpenCell::new(element));
                let last = |first: usize, span: &str| first.saturating_add(how_many(element, span).max(1) - 1) as u32;
                let start = (self.rows.start as u32, self.columns.start as u32);
                let end =
                    (last(self.rows.start, "number-rows-spanned"), last(self.columns.start, "number-columns-spanned"));
                self.layout.merged.extend((start != end).then_some(Dimensions { start, end }));
            }
            _ => {}
        }
    }

    fn end_cell(&mut self) -> Result<()> {
        let Some(cell) = self.cell.take().filter(OpenCell::holds_something) else { return Ok(()) };
        let layout = &mut self.layout;
        (layout.height, layout.width) = (self.rows.end, layout.width.max(self.columns.end));
        check_cells(layout.height.saturating_mul(layout.width).saturating_add(self.cells_of_earlier_sheets))?;
        self.text_bytes += cell.bytes * self.rows.len() * self.columns.len();
        check_unpacked(self.text_bytes)?;
        if self.is_row_hidden {
            layout.hidden.rows.extend(self.rows.clone().map(|row| row + 1));
        }
        let places =
            self.rows.clone().flat_map(|row| self.columns.clone().map(move |column| (row as u32, column as u32)));
        if let Some(correction) = cell.correction() {
            layout.corrections.extend(places.map(|at| (at, correction.clone())));
        } else if let Some(look) = cell.look().map(Rc::new) {
            layout.looks.extend(places.map(|at| (at, look.clone())));
        }
        Ok(())
    }
}

fn how_many(element: &BytesStart, name: &str) -> usize {
    attribute(element, name).and_then(|n| n.parse().ok()).unwrap_or(1)
}

struct OpenCell {
    /// Its `value-type`.
    kind: Option<String>,
    value: Option<f64>,
    currency: Option<String>,
    has_value: bool,
    has_formula: bool,
    /// The text of its own paragraphs, if it has any.
    shown: Option<String>,
    /// Whether a shape or a picture hangs on it, whose text is not the cell's.
    has_shape: bool,
    /// How many elements are open in it, and whether the outermost is a paragraph.
    depth: usize,
    is_in_paragraph: bool,
    /// Of all its text, which calamine copies into each cell that it stands for.
    bytes: usize,
}

impl OpenCell {
    fn new(element: &BytesStart) -> OpenCell {
        let formula = attribute(element, "formula");
        let values = Vec::from_iter(VALUES.iter().filter_map(|name| attribute(element, name)));
        OpenCell {
            kind: attribute(element, "value-type"),
            value: attribute(element, "value").and_then(|value| value.parse().ok()),
            currency: attribute(element, "currency"),
            has_value: !values.is_empty(),
            has_formula: formula.is_some(),
            shown: None,
            has_shape: false,
            depth: 0,
            is_in_paragraph: false,
            bytes: values.iter().chain(&formula).map(String::len).sum(),
        }
    }

    /// Returns whether the cell has ended.
    fn take(&mut self, event: &Event) -> Result<bool> {
        match event {
            Event::Start(element) => self.start(element)?,
            Event::End(_) if self.depth == 0 => return Ok(true),
            Event::End(_) => {
                self.depth -= 1;
                self.is_in_paragraph &= self.depth > 0;
            }
            Event::Text(text) => self.add_text(&text.xml10_content()),
            Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(unreadable)? {
                Some(character) => self.add_text(&character.to_string()),
                None => self.add_text(resolve_predefined_entity(reference).unwrap_or_default()),
            },
            _ => {}
        }
        Ok(false)
    }

    fn start(&mut self, element: &BytesStart) -> Result<()> {
        self.depth += 1;
        match element.local_name().as_ref() {
            "table" => return Err(unreadable("it has a table within a cell")),
            "p" if self.depth == 1 => {
                self.is_in_paragraph = true;
                self.shown = Some(self.shown.take().map(|earlier| earlier + "\n").unwrap_or_default());
            }
            "annotation" => {}
            _ if self.depth == 1 => self.has_shape = true,
            "s" => {
                let spaces = how_many(element, "c");
                check_unpacked(self.bytes.saturating_add(spaces))?;
                self.add_text(&" ".repeat(spaces));
            }
            "tab" => self.add_text("\t"),
            "line-break" => self.add_text("\n"),
            _ => {}
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        if self.depth > 0 || self.kind.is_some() {
            self.bytes += text.len();
        }
        if self.is_in_paragraph {
            self.shown.get_or_insert_default().push_str(text);
        }
    }

    fn holds_something(&self) -> bool {
        self.kind.is_some()
            || self.has_value
            || self.has_formula
            || self.shown.as_ref().is_some_and(|it| !it.is_empty())
    }

    fn correction(&self) -> Option<Cell> {
        let text = || Cell::Text(self.shown.clone().unwrap_or_default());
        match self.kind.as_deref() {
            None if self.shown.is_some() => Some(text()),
            None if self.has_formula && !self.has_value => Some(Cell::Unclear(Doubt::NotCalculated)),
            Some("string") if self.shown.is_some() && self.value.is_some() => Some(text()),
            Some("string") if !self.has_value && (self.has_shape || self.shown.is_some()) => Some(text()),
            _ => None,
        }
    }

    fn look(&self) -> Option<Look> {
        let look = Look::of_shown(self.shown.as_deref().unwrap_or_default(), self.value.unwrap_or_default());
        match self.kind.as_deref()? {
            "float" | "date" => Some(look),
            // `$` is many currencies, and the code is one.
            "currency" => Some(Look { affix: self.currency.clone().unwrap_or(look.affix), ..look }),
            "percentage" => Some(Look { affix: "%".into(), is_percent: true, ..look }),
            _ => None,
        }
    }
}
