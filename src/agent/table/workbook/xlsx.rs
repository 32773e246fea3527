//! Reads an Office Open XML workbook (ECMA-376).

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use calamine::{Reader, Xlsx};

use super::look::Look;
use super::package::{Package, attribute};
use super::sheet::{Collector, Sheet, unreadable, worksheets};
use crate::domain::value::error::Result;

pub fn sheets(bytes: &[u8], package: &mut Package) -> Result<Vec<Sheet>> {
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let parts = parts_of_sheets(package)?;
    let mut collector = Collector::default();
    for about in worksheets(book.sheets_metadata()) {
        // Cell by cell, since a range takes memory for all that lies between its corners.
        let mut cells = book.worksheet_cells_reader(&about.name).map_err(unreadable)?;
        let codes = cells.styles().iter().map(|style| style.number_format.as_ref());
        let looks = Vec::from_iter(codes.map(|code| code.map(|it| Look::of_code(&it.format_code)).unwrap_or_default()));
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
            let look = looks.get(style).cloned().unwrap_or_default();
            collector.add(cell.get_position(), &cell.get_value().clone().into(), &look)?;
        }
        drop(cells);
        let mut formulas = book.worksheet_cells_reader(&about.name).map_err(unreadable)?;
        while let Some(cell) = formulas.next_formula().map_err(unreadable)? {
            if !cell.get_value().is_empty() {
                collector.add_formula(cell.get_position())?;
            }
        }
        let part = parts.get(&about.name).ok_or_else(|| unreadable("a sheet has no part"))?;
        collector.end_sheet(&about, hidden_rows(package, part)?);
    }
    Ok(collector.sheets)
}

/// By the name of each sheet, the part that holds it.
fn parts_of_sheets(package: &mut Package) -> Result<HashMap<String, String>> {
    let is_main = |link: &Link| link.kind.ends_with("/officeDocument");
    let main = links(package, "")?.into_values().find(is_main).ok_or_else(|| unreadable("it has no main part"))?.part;
    let links = links(package, &main)?;
    let mut parts = HashMap::new();
    package.each(&main, "sheet", |sheet| {
        let part = attribute(sheet, "id").and_then(|id| Some(links.get(&id)?.part.clone()));
        parts.extend(attribute(sheet, "name").zip(part));
    })?;
    Ok(parts)
}

struct Link {
    kind: String,
    part: String,
}

/// The relationships of a part, by their ids.
fn links(package: &mut Package, of: &str) -> Result<HashMap<String, Link>> {
    let (folder, name) = of.split_at(of.rfind('/').map_or(0, |at| at + 1));
    let mut links = HashMap::new();
    package.each(&format!("{folder}_rels/{name}.rels"), "Relationship", |link| {
        let [id, kind, target] = ["Id", "Type", "Target"].map(|name| attribute(link, name).unwrap_or_default());
        let part = target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), String::from);
        links.insert(id, Link { kind, part });
    })?;
    Ok(links)
}

/// A filter hides rows with the same attribute as a person does.
fn hidden_rows(package: &mut Package, part: &str) -> Result<HashSet<usize>> {
    let mut hidden = HashSet::new();
    let mut number = 0_usize;
    package.each(part, "row", |row| {
        number = attribute(row, "r").and_then(|number| number.parse().ok()).unwrap_or(number.saturating_add(1));
        let has_no_height = attribute(row, "ht").is_some_and(|height| height.parse() == Ok(0.0));
        if has_no_height || matches!(attribute(row, "hidden").as_deref(), Some("1" | "true")) {
            hidden.insert(number);
        }
    })?;
    Ok(hidden)
}
