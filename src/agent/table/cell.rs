//! Reads one cell as the type of its parameter.

use super::grid::{Cell, Grid};
use super::header::Column;
use super::numbers::{NumberStyle, from_scientific};
use super::options::TableOptions;
use super::times::TimeStyle;
use crate::contract::Type;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::money::Money;
use crate::domain::value::number::{self, DecimalMark, Notation, Scale};
use crate::domain::value::text::clip;

/// The numbers of LibreOffice's errors, which it writes as `Err:502`.
const ERROR_CODES: std::ops::RangeInclusive<u16> = 501..=540;
/// A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
const DIGITS_KEPT: usize = 15;
/// What spreadsheets call true and false in common languages, and what people type for them.
const TRUE: &str = "true yes y 1 wahr ja vrai oui verdadero sí si vero sì verdadeiro sim waar prawda tak истина да \
                    sant sand sann tosi pravda igaz doğru";
const FALSE: &str = "false no n 0 falsch nein faux non falso não onwaar nee fałsz nie ложь нет \
                     falskt falsk usann nej epätosi nepravda hamis yanlış yanliş";

/// A column, with the one way in which all its cells are read.
pub struct CellReader<'a> {
    column: &'a Column<'a>,
    style: Style,
}

enum Style {
    Plain,
    Numbers(NumberStyle),
    Times(TimeStyle),
}

impl<'a> CellReader<'a> {
    pub fn new(column: &'a Column<'a>, grid: &Grid, options: &TableOptions) -> Result<CellReader<'a>> {
        let style = match column.param.kind {
            Type::Integer | Type::Decimal => Style::Numbers(NumberStyle::of(column, grid, options)?),
            Type::Time => Style::Times(TimeStyle::of(column, grid, options.date_order)?),
            Type::String | Type::Boolean | Type::Json => Style::Plain,
        };
        Ok(CellReader { column, style })
    }

    /// What an approver should know of how the column was read.
    pub fn note(&self) -> Option<String> {
        let heading = clip(self.column.heading, 40);
        match &self.style {
            Style::Plain => None,
            Style::Times(style) => Some(format!("“{heading}” is read as {}.", style.order_in_words()?)),
            Style::Numbers(style) => {
                let money = self.column.param.money()?;
                let (units, money) = match style.scale? {
                    Scale::Whole => ("whole", money.in_scale(false)),
                    Scale::Minor => ("minor", money.in_scale(true)),
                };
                let example = money.show(&25.into()).map(|shown| format!(": 25 is {shown}")).unwrap_or_default();
                Some(format!("“{heading}” is read in {units} units{example}."))
            }
        }
    }

    /// `None` for an empty cell of an optional parameter. `money` is the unit of an amount in this row.
    pub fn read(&self, cell: &Cell, money: Option<&Money>) -> Result<Option<Json>> {
        let Column { name, param, .. } = self.column;
        self.refuse_damage(cell)?;
        let written = cell.text();
        let text = unguarded(&written);
        let value = match (cell, param.kind) {
            // In JSON, an empty text is a value.
            (Cell::Json(Json::String(text)), Type::String | Type::Json) => {
                text.strip_prefix('\'').filter(|rest| is_error_value(rest)).unwrap_or(text).into()
            }
            (Cell::Json(value), Type::Json) | (Cell::Json(value @ (Json::Array(_) | Json::Object(_))), _) => {
                value.clone()
            }
            (Cell::Json(value @ Json::Bool(_)), _) => value.clone(),
            _ if text.is_empty() && param.optional => return Ok(None),
            _ if text.is_empty() => {
                return Err(Kind::Invalid
                    .because("it is empty")
                    .hint("Fill it in, or remove the row if it is a total or a remark."));
            }
            (_, Type::Json) => Json::parse(text)?,
            (Cell::Number { digits, .. }, Type::Boolean) => boolean(digits),
            (_, Type::Boolean) => boolean(text),
            _ => match &self.style {
                Style::Numbers(style) => self.number(*style, cell, text, money)?,
                Style::Times(style) => style.read(text)?.into(),
                Style::Plain if is_scientific(text) => return Err(cut_short(text)),
                Style::Plain => text.into(),
            },
        };
        param.check(name, &value).map(|()| Some(value))
    }

    fn number(&self, style: NumberStyle, cell: &Cell, text: &str, money: Option<&Money>) -> Result<Json> {
        let mut notation = style.notation_of(cell);
        let mut text = text.to_owned();
        if let Some(exact) = from_scientific(&text) {
            // `1.25E+03` may have been 1250.50, unless a program wrote it.
            let places = money.filter(|_| style.scale == Some(Scale::Whole)).map_or(0, Money::places);
            if !cell.is_typed_number() && !has_places(&text, places) {
                return Err(cut_short(&text));
            }
            (text, notation) = (exact.to_string(), Notation::Known(DecimalMark::Point));
        }
        let has_decimals = number::Spelling::of(&text, notation).is_some_and(|spelling| spelling.has_decimals);
        if has_decimals && style.scale == Some(Scale::Minor) && !style.has_unit_flag {
            notation = Notation::Unsure;
        }
        let read = match (money.zip(style.scale), self.column.param.kind) {
            (Some((money, scale)), _) => number::read_amount(&text, money, scale, notation),
            (None, Type::Integer) => number::read_integer(&text, notation),
            (None, _) => number::read_decimal(&text, notation),
        };
        read.map_err(|error| with_flags(error, &text, notation))
    }

    /// Refuses what a program has written in the place of the value that was meant.
    fn refuse_damage(&self, cell: &Cell) -> Result<()> {
        let text = cell.text();
        let shown = clip(&text, 40);
        let is_text = self.column.param.kind == Type::String;
        let refuse = |why: String, hint: &str| Err(Kind::Invalid.because(why).hint(hint));
        match cell {
            Cell::Unclear(doubt) => Err(doubt.error()),
            Cell::Error(_) => {
                refuse(format!("`{shown}` is a spreadsheet's error"), "Mend the formula, or remove the row.")
            }
            Cell::Number { digits, .. }
                if digits
                    .trim_start_matches(['-', '0'])
                    .split('.')
                    .next()
                    .is_some_and(|whole| whole.len() > DIGITS_KEPT) =>
            {
                Err(cut_short(digits))
            }
            Cell::Number { digits, affix } if is_text && !affix.is_empty() => refuse(
                format!("it holds the number {digits}, and its format shows `{}` with it", clip(affix, 20)),
                "Format the column as text, and enter it again.",
            ),
            _ if is_error_value(&text) => {
                let as_text = if is_text { format!(" If it is meant as text, write '{shown}.") } else { String::new() };
                refuse(
                    format!("`{shown}` looks like a spreadsheet's error"),
                    &format!("Mend the formula, or remove the row.{as_text}"),
                )
            }
            _ if text.contains(char::REPLACEMENT_CHARACTER) => {
                refuse(format!("`{shown}` has lost a character to a wrong encoding"), "Export the file again as UTF-8.")
            }
            _ => Ok(()),
        }
    }
}

fn boolean(text: &str) -> Json {
    let word = text.to_lowercase();
    let is_among = |words: &str| words.split(' ').any(|known| known == word);
    if is_among(TRUE) || is_among(FALSE) { Json::Bool(is_among(TRUE)) } else { text.into() }
}

/// For a number that could be two, the hint names the flag that settles the whole file.
fn with_flags(error: Error, text: &str, notation: Notation) -> Error {
    let doubtful = number::Spelling::of(text, notation).and_then(|spelling| spelling.doubtful_mark);
    match doubtful.filter(|_| error.cause.contains("is ambiguous")) {
        Some(mark) => error.hint(format!(
            "Pass --decimal-mark {} for thousands, or --decimal-mark {mark} for a fraction.",
            mark.other()
        )),
        None => error,
    }
}

fn cut_short(text: &str) -> Error {
    Kind::Invalid
        .because(format!("`{}` is a long number that a spreadsheet has cut short", clip(text, 40)))
        .hint("Format the column as text, and enter it again.")
}

/// Whether the digits of `1.2505E+03` reach `places` beyond the decimal point.
fn has_places(scientific: &str, places: u32) -> bool {
    let Some((mantissa, exponent)) = scientific.split_once(['E', 'e']) else { return false };
    let decimals = mantissa.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
    exponent.parse::<i64>().is_ok_and(|exponent| decimals as i64 - exponent >= places.into())
}

/// Spreadsheets translate their errors, so these are known by shape: `#N/A`, `#WERT!`, `#¿NOMBRE?`, `#####`, `Err:502`.
/// An order `#1001`, a channel `#general` and a colour `#FFAACC` are none.
fn is_error_value(text: &str) -> bool {
    let Some(name) = text.strip_prefix('#') else { return is_error_code(text) };
    if name.len() >= 2 && name.chars().all(|c| c == '#') {
        return true;
    }
    let name = name.trim_start_matches(['¡', '¿']);
    if !name.starts_with(char::is_alphabetic) || name.chars().any(char::is_lowercase) {
        return false;
    }
    if name.ends_with(['!', '?', '！', '？', '؟']) {
        return true;
    }
    let is_colour = [3, 6, 8].contains(&name.len()) && name.chars().all(|c| c.is_ascii_hexdigit());
    !is_colour && name.chars().all(|c| c.is_alphabetic() || "/_.".contains(c))
}

fn is_error_code(text: &str) -> bool {
    let Some((word, code)) = text.split_once(':') else { return false };
    let word = word.trim_end();
    let is_word = !word.is_empty() && !word.starts_with(char::is_lowercase) && word.chars().all(char::is_alphabetic);
    is_word && code.parse().is_ok_and(|code| ERROR_CODES.contains(&code))
}

/// `="007"` and `'007` are how a spreadsheet is told to take a cell as text.
fn unguarded(text: &str) -> &str {
    let formula = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"'));
    let quoted = text.strip_prefix('\'').filter(|rest| number::is_digits(rest) || is_error_value(rest));
    formula.or(quoted).unwrap_or(text)
}

/// `3.54479E+18`
fn is_scientific(text: &str) -> bool {
    text.split_once("E+").or(text.split_once("e+")).is_some_and(|(mantissa, exponent)| {
        number::is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(number::is_digits)
    })
}
