//! Reads a batch's rows from CSV or JSON Lines, as people and spreadsheets save them.

mod cell;
mod csv;
mod number;

use crate::contract::{Param, Params};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::json::{Json, Object};
use crate::domain::limits;
use crate::domain::text::{clip, count, suggest};

const ERRORS_SHOWN: usize = 10;

pub struct Table<'a> {
    pub params: &'a Params,
    /// Columns that are no parameter, and may be passed over.
    pub ignored: &'a [String],
}

/// A row's number as a spreadsheet shows it, and its parameters.
type Row = (usize, Result<Json>);

/// `Charge ID`, `charge_id` and `chargeId` are one name.
fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Table<'_> {
    /// Every row, or an error that lists the bad ones.
    pub fn read(&self, text: &str) -> Result<Vec<(usize, Json)>> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim_end_matches('\x1a');
        let rows = match text.trim_start().as_bytes() {
            [b'{', ..] => self.json_lines(text)?,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => self.json_list(text)?,
            _ => csv::rows(self, text)?,
        };
        let (mut good, mut bad) = (Vec::new(), Vec::new());
        for (number, row) in rows {
            match row.and_then(|params| self.params.check(&params).map_err(in_row)) {
                Ok(params) => good.push((number, params)),
                Err(error) => bad.push(Error { cause: format!("row {number}{}", error.cause), ..error }),
            }
        }
        match bad.split_first() {
            Some((first, rest)) => Err(listing(first, rest)),
            None if good.is_empty() => Err(Kind::Invalid.because("it has no rows")),
            None => Ok(good),
        }
    }

    /// The parameter that a column stands for. `None` for one that is to be ignored.
    fn param(&self, column: &str) -> Result<Option<(&String, &Param)>> {
        let name = plain_name(column);
        if self.ignored.iter().any(|ignored| plain_name(ignored) == name) {
            return Ok(None);
        }
        let exact = self.params.iter().find(|(param, _)| *param == column.trim());
        exact.or_else(|| self.params.iter().find(|(param, _)| plain_name(param) == name)).map(Some).ok_or_else(|| {
            Kind::Invalid
                .because(format!("the column `{}` is not a parameter of this action", clip(column.trim(), 60)))
                .hint(format!("{} To leave it out, pass --ignore-column.", suggest(column.trim(), self.params.names())))
        })
    }

    fn json_lines(&self, text: &str) -> Result<Vec<Row>> {
        let lines = text.split('\n').enumerate().filter(|(_, line)| !line.trim().is_empty());
        let row = |line: &str| self.json_row(&Json::parse(line.trim_start_matches('\u{feff}')).map_err(in_row)?);
        within_limit(lines.map(|(at, line)| (at + 1, row(line))))
    }

    fn json_list(&self, text: &str) -> Result<Vec<Row>> {
        let Json::Array(rows) = Json::parse(text)? else { return Ok(Vec::new()) };
        within_limit(rows.iter().enumerate().map(|(at, row)| (at + 1, self.json_row(row))))
    }

    fn json_row(&self, row: &Json) -> Result<Json> {
        if !matches!(row, Json::Object(_)) {
            return Err(in_row(Kind::Invalid.because(format!("it must be an object, not {}", row.kind()))));
        }
        let mut params = Object::new();
        for (column, value) in row.fields() {
            let Some((name, param)) = self.param(column).map_err(in_row)? else { continue };
            let value = cell::from_json(name, param, value).map_err(|error| in_column(error, column))?;
            if value.is_some_and(|value| params.insert(name.clone(), value).is_some()) {
                return Err(in_column(Kind::Invalid.because(format!("`{name}` is given twice")), column));
            }
        }
        Ok(Json::Object(params))
    }
}

/// The first bad row's error, with the next ones under it.
fn listing(first: &Error, rest: &[Error]) -> Error {
    let (shown, more) = rest.split_at(rest.len().min(ERRORS_SHOWN - 1));
    let mut excerpt: Vec<String> = shown.iter().map(|error| error.cause.clone()).collect();
    if !more.is_empty() {
        excerpt.push(format!("and {}", count(more.len(), "more bad row")));
    }
    let hint = format!("{} Nothing was submitted.", first.hint.as_deref().unwrap_or_default());
    Error { excerpt, ..first.clone().hint(hint.trim()) }
}

/// A row's error starts with what follows its number: a colon, or its column.
fn in_row(error: Error) -> Error {
    error.within("")
}

fn in_column(error: Error, column: &str) -> Error {
    error.within(format!(", column {}", clip(column.trim(), 40)))
}

fn within_limit<T>(rows: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let rows: Vec<T> = rows.take(limits::BATCH_STEPS + 1).collect();
    match rows.len() > limits::BATCH_STEPS {
        true => Err(Kind::Invalid
            .because(format!("it has more than the limit of {} rows", limits::BATCH_STEPS))
            .hint("Split it.")),
        false => Ok(rows),
    }
}
