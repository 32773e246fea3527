//! Reads an Office Open XML workbook (ECMA-376).

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Reader, Xlsx};

use super::format::{Format, LONGEST_CODE};
use super::package::{Package, attribute};
use super::sheet::{Collector, Hidden, Sheet, formatted, unreadable, worksheets};
use crate::agent::table::grid::{Cell, Doubt};
use crate::domain::value::error::Result;
use quick_xml::events::{BytesStart, Event};
use std::rc::Rc;

/// Excel takes 65,490.
const MOST_STYLES: usize = 200_000;
/// In points. A lower row shows nothing.
const LOWEST_ROW: f64 = 2.0;

pub fn sheets(bytes: &[u8], package: &mut Package) -> Result<Vec<Sheet>> {
    // This comes first, since calamine keeps a copy of its format in each style.
    let outline = Outline::read(package)?;
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut collector = Collector::default();
    let general = Rc::default();
    for about in worksheets(book.sheets_metadata()) {
        // Cell by cell, since a range takes memory for all that lies between its corners.
        let mut cells = book.worksheet_cells_reader(&about.name).map_err(unreadable)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
            let format = outline.formats.get(style).unwrap_or(&general);
            collector.add(cell.get_position(), formatted(&cell.get_value().clone().into(), format))?;
        }
        drop(cells);

        let mut formulas = book.worksheet_cells_reader(&about.name).map_err(unreadable)?;
        while let Some(cell) = formulas.next_formula().map_err(unreadable)? {
            if !cell.get_value().is_empty() && outline.is_no_result(collector.get(cell.get_position())) {
                collector.put(cell.get_position(), Cell::Unclear(Doubt::NotCalculated))?;
            }
        }
        drop(formulas);

        collector.merge(&book.merge_cells_by_sheet_name(&about.name).map_err(unreadable)?)?;
        let part = outline.parts.get(&about.name).ok_or_else(|| unreadable("a sheet has no part"))?;
        collector.end_sheet(&about, hidden(package, part)?);
    }
    Ok(collector.sheets)
}

/// What the workbook says of itself.
struct Outline {
    /// By the name of each sheet, the part that holds it.
    parts: HashMap<String, String>,
    /// By the number of each cell style.
    formats: Vec<Rc<Format>>,
    /// A library that cannot calculate asks for that, and stores 0 as each result.
    asks_to_be_calculated: bool,
}

impl Outline {
    fn read(package: &mut Package) -> Result<Outline> {
        let is_main = |link: &Link| link.kind.ends_with("/officeDocument");
        let main =
            links(package, "")?.into_values().find(is_main).ok_or_else(|| unreadable("it has no main part"))?.part;
        let links = links(package, &main)?;
        let mut parts = HashMap::new();
        package.each(&main, "sheet", |sheet| {
            let part = attribute(sheet, "id").and_then(|id| Some(links.get(&id)?.part.clone()));
            parts.extend(attribute(sheet, "name").zip(part));
        })?;
        let mut asks_to_be_calculated = false;
        package.each(&main, "calcPr", |settings| asks_to_be_calculated = is_set(settings, "fullCalcOnLoad"))?;

        // calamine reads the part of the usual name, whatever the workbook says.
        let usual = format!("{}styles.xml", folder_of(&main));
        let named = links.values().find(|link| link.kind.ends_with("/styles")).map_or(&usual, |link| &link.part);
        if *named != usual && (package.has(named) || package.has(&usual)) {
            return Err(unreadable("its styles are in a part of an unusual name"));
        }
        let formats = if package.has(&usual) { formats(package, &usual)? } else { Vec::new() };
        Ok(Outline { parts, formats, asks_to_be_calculated })
    }

    /// For the cell of a formula.
    fn is_no_result(&self, cell: &Cell) -> bool {
        match cell {
            Cell::Empty => true,
            Cell::Number { digits, .. } => self.asks_to_be_calculated && digits.parse() == Ok(0.0),
            other => self.asks_to_be_calculated && other.is_empty(),
        }
    }
}

fn formats(package: &mut Package, part: &str) -> Result<Vec<Rc<Format>>> {
    let mut codes = HashMap::new();
    let mut styles = Vec::new();
    let mut all_styles = 0;
    // Elements of the same names stand in other lists too.
    let mut list = String::new();
    package.walk(part, |event| {
        let Event::Start(element) = event else { return Ok(()) };
        let id = || attribute(element, "numFmtId").and_then(|id| id.parse::<u16>().ok()).unwrap_or(0);
        match element.local_name().as_ref() {
            name @ ("numFmts" | "cellXfs" | "cellStyleXfs" | "dxfs") => list = name.into(),
            "numFmt" => {
                let code = attribute(element, "formatCode").unwrap_or_default();
                if code.len() > LONGEST_CODE {
                    return Err(unreadable("one of its number formats is too long"));
                }
                codes.extend((list == "numFmts").then(|| (id(), code)));
            }
            "xf" if all_styles == MOST_STYLES => return Err(unreadable("it has too many styles")),
            "xf" => {
                all_styles += 1;
                styles.extend((list == "cellXfs").then(id));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(Format::of_styles(styles.into_iter(), &codes))
}

fn is_set(element: &BytesStart, name: &str) -> bool {
    matches!(attribute(element, name).as_deref(), Some("1" | "true"))
}

/// With its last slash.
fn folder_of(part: &str) -> &str {
    &part[..part.rfind('/').map_or(0, |at| at + 1)]
}

struct Link {
    kind: String,
    part: String,
}

/// The relationships of a part, by their ids.
fn links(package: &mut Package, of: &str) -> Result<HashMap<String, Link>> {
    let (folder, name) = of.split_at(folder_of(of).len());
    let mut links = HashMap::new();
    package.each(&format!("{folder}_rels/{name}.rels"), "Relationship", |link| {
        let [id, kind, target] = ["Id", "Type", "Target"].map(|name| attribute(link, name).unwrap_or_default());
        let part = target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), String::from);
        links.insert(id, Link { kind, part });
    })?;
    Ok(links)
}

/// A filter hides rows with the same attribute as a person does.
fn hidden(package: &mut Package, part: &str) -> Result<Hidden> {
    let mut hidden = Hidden::default();
    let mut row = 0_usize;
    package.walk(part, |event| {
        let Event::Start(element) = event else { return Ok(()) };
        let number = |name| attribute(element, name).and_then(|number| number.parse::<usize>().ok());
        match element.local_name().as_ref() {
            "row" => {
                row = number("r").unwrap_or(row.saturating_add(1));
                let height = attribute(element, "ht").and_then(|height| height.parse::<f64>().ok());
                if is_set(element, "hidden") || height.is_some_and(|height| height < LOWEST_ROW) {
                    hidden.rows.insert(row);
                }
            }
            "col" if is_set(element, "hidden") => {
                hidden.columns.extend(number("min").zip(number("max")).map(|(min, max)| min.saturating_sub(1)..max));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(hidden)
}
