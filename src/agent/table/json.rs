//! Lays the objects of a JSON Lines file, or of a JSON list, out as rows under their keys.

use indexmap::IndexMap;

use super::grid::{Cell, Grid, Record, within_limit};
use super::heading;
use crate::contract::Params;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

/// `None` if `text` does not begin as JSON rows do.
pub fn grid(params: &Params, text: &str) -> Option<Result<Grid>> {
    match text.trim_start().as_bytes() {
        [b'{', ..] => {
            let lines = text.split('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty());
            let rows = lines.map(|(line, number)| (Json::parse(line.trim_start_matches('\u{feff}')), number));
            Some(lay_out(params, rows))
        }
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Some(list(params, text)),
        _ => None,
    }
}

fn list(params: &Params, text: &str) -> Result<Grid> {
    let rows = if let Json::Array(rows) = Json::parse(text)? { rows } else { Vec::new() };
    lay_out(params, rows.into_iter().map(Ok).zip(1..))
}

fn lay_out(params: &Params, rows: impl Iterator<Item = (Result<Json>, usize)>) -> Result<Grid> {
    // The first spelling of each key.
    let mut headings = IndexMap::new();
    let records =
        within_limit(rows.map(|(row, number)| match row.and_then(|row| cells(params, &row, &mut headings)) {
            Ok(cells) => Record { number, cells, fault: None },
            Err(fault) => Record { number, cells: Vec::new(), fault: Some(fault) },
        }))?;
    Ok(Grid { header_row: None, headings: headings.into_values().collect(), records, may_have_decimal_commas: true })
}

fn cells(params: &Params, row: &Json, headings: &mut IndexMap<String, String>) -> Result<Vec<Cell>> {
    if !matches!(row, Json::Object(_)) {
        return Err(Kind::Invalid.because(format!("it must be an object, not {}", row.kind())));
    }
    let mut cells = Vec::new();
    for (key, value) in row.fields() {
        let entry = headings.entry(heading::identity(key, params));
        let at = entry.index();
        entry.or_insert_with(|| key.trim().to_owned());
        cells.resize(cells.len().max(at + 1), Cell::Empty);
        if std::mem::replace(&mut cells[at], Cell::Json(value.clone())) != Cell::Empty {
            return Err(Kind::Invalid.because(format!("`{}` is given twice", clip(key, 60))));
        }
    }
    Ok(cells)
}
