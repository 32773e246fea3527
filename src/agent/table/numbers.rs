//! Finds the one way to read a column of numbers that fits all its cells: its decimal mark, and its unit.

use super::grid::{Cell, Grid};
use super::header::Column;
use super::options::TableOptions;
use crate::contract::Type;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::money::Money;
use crate::domain::value::number::{DecimalMark, Notation, Scale, Spelling};
use crate::domain::value::text::clip;
use rust_decimal::Decimal;

/// How the cells of a column of numbers are read.
#[derive(Clone, Copy)]
pub struct NumberStyle {
    pub notation: Notation,
    /// Only for money.
    pub scale: Option<Scale>,
    /// Whether `--unit` gave the scale. Only then is `12.00` taken for twelve cents.
    pub has_unit_flag: bool,
}

impl NumberStyle {
    pub fn of(column: &Column, grid: &Grid, options: &TableOptions) -> Result<NumberStyle> {
        let notation = options.decimal_mark.map_or_else(|| notation(column, grid), Notation::Known);
        let has_unit_flag = options.unit.is_some();
        let Some(money) = column.param.money() else { return Ok(NumberStyle { notation, scale: None, has_unit_flag }) };
        let scale = match (column.scale, options.unit) {
            (Some(heading), Some(flag)) if heading != flag => {
                return Err(Kind::Invalid.because(format!("its heading says {heading} units, and --unit says {flag}")));
            }
            (Some(scale), _) | (_, Some(scale)) => scale,
            _ if money.is_in_minor_units() => scale(column, grid, money, notation)?,
            _ => Scale::Whole,
        };
        Ok(NumberStyle { notation, scale: Some(scale), has_unit_flag })
    }

    pub fn notation_of(self, cell: &Cell) -> Notation {
        notation_of(cell, self.notation)
    }
}

fn notation_of(cell: &Cell, of_column: Notation) -> Notation {
    if cell.is_typed_number() { Notation::Known(DecimalMark::Point) } else { of_column }
}

/// `1,250` is thousands in a column that also has `12.50`, and a fraction in one that has `12,50`.
fn notation(column: &Column, grid: &Grid) -> Notation {
    let texts = grid.filled(column.at).filter(|(_, cell)| !cell.is_typed_number());
    let spellings = Vec::from_iter(texts.filter_map(|(_, cell)| Spelling::of(&cell.text(), Notation::Unsure)));
    // No count has a fraction, so there `1,234` can only be thousands. An amount may just have a digit too many.
    let is_count = column.param.kind == Type::Integer && column.param.money().is_none();
    let mark_of = |spelling: &Spelling| match spelling.doubtful_mark {
        Some(mark) if is_count && spelling.has_fraction => Some(mark.other()),
        _ => spelling.decimal_mark,
    };
    let has = |mark| spellings.iter().any(|spelling| mark_of(spelling) == Some(mark));
    let has_doubtful_comma = spellings.iter().any(|spelling| spelling.doubtful_mark == Some(DecimalMark::Comma));
    match (has(DecimalMark::Point), has(DecimalMark::Comma)) {
        (true, false) => Notation::Known(DecimalMark::Point),
        (false, true) => Notation::Known(DecimalMark::Comma),
        (false, false) if !grid.may_have_decimal_commas && !has_doubtful_comma => Notation::DecimalPoint,
        _ => Notation::Unsure,
    }
}

/// `1.2505E+03`, with either decimal mark.
pub fn from_scientific(text: &str) -> Option<Decimal> {
    Decimal::from_scientific(&text.replace(',', ".")).ok()
}

/// A cell that tells something of its column's unit.
struct Witness {
    row: usize,
    text: String,
    spelling: Spelling,
}

/// The unit of a column whose parameter is in minor units, and whose heading names none.
fn scale(column: &Column, grid: &Grid, money: &Money, notation: Notation) -> Result<Scale> {
    let mut cells = Vec::new();
    for (record, cell) in grid.filled(column.at) {
        let text = cell.text().into_owned();
        // A cell that is no number, or could be two, is refused by itself.
        let spelling = match from_scientific(&text) {
            Some(exact) => Spelling::of(&exact.to_string(), Notation::Known(DecimalMark::Point)),
            None => Spelling::of(&text, notation_of(cell, notation)).filter(|it| it.doubtful_mark.is_none()),
        };
        cells.extend(spelling.map(|spelling| Witness { row: record.number, text, spelling }));
    }
    let is_plain = |cell: &&Witness| !cell.spelling.has_currency && !cell.spelling.has_decimals;
    let Some(marked) = cells.iter().find(|cell| !is_plain(cell)) else { return Ok(Scale::Minor) };
    // Yen have no smaller unit, so both readings are one.
    if money.currency().is_some() && money.places() == 0 {
        return Ok(Scale::Whole);
    }
    if let Some(plain) = cells.iter().find(is_plain) {
        let why =
            format!("it mixes plain integers with amounts such as `{}` in row {}", clip(&marked.text, 40), marked.row);
        return Err(two_readings(&why, plain, money));
    }
    if cells.iter().any(|cell| cell.spelling.has_currency || cell.spelling.has_fraction) {
        return Ok(Scale::Whole);
    }
    Err(two_readings("all its decimal places are zero", marked, money))
}

fn two_readings(why: &str, cell: &Witness, money: &Money) -> Error {
    let value = &cell.spelling.value;
    let whole = money.in_scale(false).show(value).unwrap_or_else(|| format!("{value} whole units"));
    let minor = money.show(value).unwrap_or_else(|| format!("{value} minor units"));
    Kind::Invalid
        .because(format!(
            "its unit is ambiguous: {why}. `{}` in row {} could be {whole} or {minor}",
            clip(&cell.text, 40),
            cell.row
        ))
        .hint(format!("Pass --unit major for {whole}, or --unit minor for {minor}."))
}
