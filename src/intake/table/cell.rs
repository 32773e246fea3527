//! Reads one cell as the type of its parameter.

use super::number::{self, Notation};
use crate::contract::{Param, Type};
use crate::domain::error::{Kind, Result};
use crate::domain::json::Json;

/// `None` for an empty cell of an optional parameter.
pub fn from_text(name: &str, param: &Param, text: &str, notation: Notation) -> Result<Option<Json>> {
    let text = unguarded(text.trim());
    let value = match param.kind {
        _ if text.is_empty() && param.optional => return Ok(None),
        _ if text.is_empty() => return Err(Kind::Invalid.because("it is empty")),
        Type::Json => Json::parse(text)?,
        _ if is_shortened(text) => {
            return Err(Kind::Invalid
                .because(format!("`{text}` is a long number that a spreadsheet has cut short"))
                .hint("Format the column as text, and enter it again."));
        }
        Type::String | Type::Time => text.into(),
        Type::Integer | Type::Decimal => number::read(text, param, notation)?,
        Type::Boolean => match text.to_lowercase().as_str() {
            "true" | "yes" | "y" | "1" => Json::Bool(true),
            "false" | "no" | "n" | "0" => Json::Bool(false),
            _ => text.into(),
        },
    };
    param.check(name, &value).map(|()| Some(value))
}

pub fn from_json(name: &str, param: &Param, value: &Json) -> Result<Option<Json>> {
    match (param.kind, value) {
        (Type::String | Type::Integer, Json::Number(digits)) => from_text(name, param, digits, Notation::Unsure),
        (Type::Integer | Type::Decimal | Type::Boolean, Json::String(text)) => {
            from_text(name, param, text, Notation::Unsure)
        }
        (kind, Json::Null) if param.optional && kind != Type::Json => Ok(None),
        _ => param.check(name, value).map(|()| Some(value.clone())),
    }
}

/// `="007"` and `'007` are how leading zeros are kept from a spreadsheet.
fn unguarded(text: &str) -> &str {
    let formula = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"'));
    formula.or(text.strip_prefix('\'').filter(|digits| number::is_digits(digits))).unwrap_or(text)
}

/// `3.54479E+18`
fn is_shortened(text: &str) -> bool {
    text.split_once("E+").or(text.split_once("e+")).is_some_and(|(mantissa, exponent)| {
        number::is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(number::is_digits)
    })
}
