//! Reads a number as a person or a spreadsheet writes it, and refuses one that could mean two things.

use crate::contract::{Param, Type};
use crate::domain::error::{Kind, Result};
use crate::domain::json::Json;
use crate::domain::money::Money;
use crate::domain::text::clip;

/// Only ever between thousands.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// What the rest of a column says about a point before three digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    DecimalPoint,
    Unsure,
}

impl Notation {
    /// Files with semicolons come from places where a point parts the thousands.
    pub fn of<'a>(semicolons: bool, mut cells: impl Iterator<Item = &'a String>) -> Notation {
        if semicolons || cells.any(|cell| cell.contains(',')) { Notation::Unsure } else { Notation::DecimalPoint }
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn read(written: &str, param: &Param, notation: Notation) -> Result<Json> {
    let refuse =
        |why: &str, hint: String| Err(Kind::Invalid.because(format!("`{}` {why}", clip(written, 40))).hint(hint));
    let (negative, text) = signed(written);
    let (also_negative, bare) = signed(param.money().map_or(text, |money| without_unit(text, money)));
    let parts = split(bare).filter(|_| !(negative && also_negative));
    let minor_units = param.money().filter(|money| money.is_in_minor_units());
    let in_minor_units = |money: &Money| format!("This column is {}. Write whole digits only.", money.unit());
    let Some((whole, fraction)) = parts else {
        let hint =
            minor_units.map(in_minor_units).or(param.money().map(|money| format!("This column is {}.", money.unit())));
        return refuse("is not a number", hint.unwrap_or_default());
    };
    let could_be_thousands =
        fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0') && bare.len() == whole.len() + 4;
    let thousandths = param.kind == Type::Decimal
        && param.money().is_none_or(|money| money.places() >= 3 && money.currency().is_some());
    if could_be_thousands && !(thousandths && notation == Notation::DecimalPoint && bare.contains('.')) {
        let hint = minor_units.map_or_else(
            || match param.kind {
                Type::Integer => format!("Write {whole}{fraction}."),
                _ => format!("Write {whole}{fraction}, or {whole}.{fraction}0 for the fraction."),
            },
            in_minor_units,
        );
        return refuse(&format!("is ambiguous: it could be {whole}{fraction} or {whole} and a fraction"), hint);
    }
    if let Some(money) = minor_units.filter(|_| bare != text || bare.contains(['.', ','])) {
        return refuse("is ambiguous: it does not look like a count of minor units", in_minor_units(money));
    }
    let is_whole = fraction.is_empty() || (param.kind == Type::Integer && fraction.bytes().all(|digit| digit == b'0'));
    let sign = if negative || also_negative { "-" } else { "" };
    let whole = whole.trim_start_matches('0');
    let fraction = if is_whole { String::new() } else { format!(".{fraction}") };
    Ok(Json::Number(format!("{sign}{}{fraction}", if whole.is_empty() { "0" } else { whole })))
}

fn signed(text: &str) -> (bool, &str) {
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest.trim_start()),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Only the column's own currency is taken off, so another one is an error.
fn without_unit<'a>(text: &'a str, money: &Money) -> &'a str {
    let units = money.currency().map(|code| [code.to_owned(), money.symbol()]);
    units
        .iter()
        .flatten()
        .find_map(|unit| text.strip_prefix(unit.trim()).or(text.strip_suffix(unit.trim())))
        .unwrap_or(text)
        .trim()
}

/// The digits before and after the decimal mark: the last point or comma, if it is the only one of its kind.
fn split(text: &str) -> Option<(String, &str)> {
    let mark = text.rfind(['.', ',']).filter(|at| text.matches(&text[*at..=*at]).count() == 1);
    let (whole, fraction) = mark.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let groups: Vec<&str> = whole.split(|c| GAPS.contains(&c) || c == '.' || c == ',').collect();
    let well_grouped = match groups.as_slice() {
        [only] => is_digits(only) || (only.is_empty() && mark.is_some()),
        [first, rest @ ..] => {
            let one_kind = !(whole.contains('.') && whole.contains(','));
            one_kind
                && is_digits(first)
                && first.len() <= 3
                && rest.iter().all(|group| group.len() == 3 && is_digits(group))
        }
        [] => false,
    };
    let whole = if whole.is_empty() { "0".into() } else { groups.concat() };
    (well_grouped && (mark.is_none() || is_digits(fraction))).then_some((whole, fraction))
}
