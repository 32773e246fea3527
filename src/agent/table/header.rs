//! Decides which column gives which parameter, and which columns are ignored.

use std::collections::BTreeSet;

use super::grid::{Grid, Record};
use super::heading::{self, Named};
use super::options::TableOptions;
use crate::contract::{Param, Params};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::number::Scale;
use crate::domain::value::text::{clip, list, suggest};

/// What a file's header is held against.
pub struct Header<'a> {
    pub params: &'a Params,
    pub options: &'a TableOptions,
}

/// A column that gives a parameter.
pub struct Column<'a> {
    pub at: usize,
    pub heading: &'a str,
    pub name: &'a String,
    pub param: &'a Param,
    /// The scale of its amounts, if the heading tells it.
    pub scale: Option<Scale>,
}

impl<'a> Header<'a> {
    /// How many parameters `record` would name, or nearly, if it were the header.
    pub fn score(&self, record: &Record) -> usize {
        let name = |heading: &String| Some(self.named(heading)?.name);
        BTreeSet::from_iter(record.texts().iter().filter_map(name)).len()
    }

    pub fn is_parameter(&self, heading: &str) -> bool {
        self.named(heading).is_some() && !self.is_dismissed(heading)
    }

    pub fn required(&self) -> usize {
        self.params.iter().filter(|(_, param)| !param.optional).count()
    }

    /// The rows `above` the header are taken for titles. An earlier header among them would lose its own rows.
    pub fn require_no_earlier(&self, above: &[Record], chosen: &Record) -> Result<()> {
        let with_rows_below = &above[..above.len().saturating_sub(1)];
        match with_rows_below.iter().find(|record| self.score(record) >= self.required().max(1)) {
            Some(earlier) => Err(Kind::Invalid
                .because(format!("row {} and row {} both look like a header", earlier.number, chosen.number))
                .hint("Make one table of them, with one header.")),
            None => Ok(()),
        }
    }

    pub fn not_found(&self) -> Error {
        Kind::Invalid.because("it has no header row").hint(format!(
            "A row must name the columns: {}. If it has other names, pass --column HEADER=PARAM.",
            list(self.params.names())
        ))
    }

    /// Whether `--ignore-column` names it.
    pub fn is_dismissed(&self, heading: &str) -> bool {
        self.options.ignored.iter().any(|name| heading::is_called(heading, name))
    }

    /// Refuses a `--column` that names no parameter.
    pub fn check_options(&self) -> Result<()> {
        let names = self.params.names();
        match self.options.columns.iter().find(|(_, name)| !names.contains(&name.as_str())) {
            Some((_, name)) => Err(Kind::Usage
                .because(format!("--column names `{}`, which is not a parameter of this action", clip(name, 60)))
                .hint(suggest(name, names))),
            None => Ok(()),
        }
    }

    pub fn columns(&self, grid: &'a Grid) -> Result<Vec<Column<'a>>> {
        let is_there = |wanted: &str| grid.headings.iter().any(|heading| heading::is_called(heading, wanted));
        if let Some((wanted, _)) = self.options.columns.iter().find(|(wanted, _)| !is_there(wanted)) {
            let cause = format!("--column names `{}`, and there is no such column", clip(wanted, 60));
            return Err(Kind::Invalid.because(cause).hint(suggest(wanted, &grid.headings)));
        }
        let mut columns = Vec::new();
        let mut misfits = Vec::new();
        for (at, heading) in grid.headings.iter().enumerate().filter(|(_, heading)| !self.is_dismissed(heading)) {
            let Some(named) = self.named(heading) else { continue };
            match named.scale(heading) {
                Ok(scale) => columns.push(Column { at, heading, name: named.name, param: named.param, scale }),
                Err(error) => misfits.push((named.name, error)),
            }
        }
        // Beside `Amount`, a column `Amount refunded` is something else.
        if let Some((_, error)) = misfits.into_iter().find(|(name, _)| columns.iter().all(|it| it.name != *name)) {
            return Err(error);
        }
        self.refuse_near_misses(grid, &columns)?;
        self.require_each_once(grid, &columns)?;
        Ok(columns)
    }

    fn named(&self, heading: &str) -> Option<Named<'a>> {
        let columns = &self.options.columns;
        if let Some((_, wanted)) = columns.iter().find(|(name, _)| heading::is_called(heading, name)) {
            let (name, param) = self.params.iter().find(|(name, _)| *name == wanted)?;
            return Some(Named::mapped(heading, name, param));
        }
        // A column that `--column` names takes the place of the one that has the parameter's own name.
        Named::find(heading, self.params).filter(|named| columns.iter().all(|(_, name)| name != named.name))
    }

    /// To ignore a column that was meant as a parameter would send each write without it.
    fn refuse_near_misses(&self, grid: &Grid, columns: &[Column]) -> Result<()> {
        for (at, heading) in grid.headings.iter().enumerate() {
            if heading.is_empty() || self.is_dismissed(heading) || columns.iter().any(|column| column.at == at) {
                continue;
            }
            let is_near = |name: &&str| match columns.iter().any(|column| column.name == name) {
                _ if self.options.columns.iter().any(|(_, mapped)| mapped == name) => false,
                // `Date` beside `rate` is a word of its own.
                true => {
                    let first_letter = |text: &str| heading::plain_name(text).chars().next();
                    heading::is_mistyped(heading, name)
                        && first_letter(heading) == first_letter(name)
                        && Named::find(heading, self.params).is_none()
                }
                false => heading::is_mistyped(heading, name) || heading::shares_words(heading, name),
            };
            if let Some(name) = self.params.names().into_iter().find(is_near) {
                let heading = clip(heading, 60);
                return Err(Kind::Invalid
                    .because(format!("the column `{heading}` is not a parameter of this action, but is near one"))
                    .hint(format!(
                        "Did you mean `{name}`? Then pass --column \"{heading}={name}\". If not, pass --ignore-column \"{heading}\"."
                    )));
            }
        }
        Ok(())
    }

    fn require_each_once(&self, grid: &Grid, columns: &[Column]) -> Result<()> {
        for (name, param) in self.params.iter() {
            match columns.iter().filter(|column| column.name == name).count() {
                // The rows of a JSON file each say what they lack.
                0 if !param.optional && grid.header_row.is_some() => {
                    let hint = format!("If it has another heading, pass --column HEADER={name}.");
                    return Err(Kind::Invalid.because(format!("there is no column `{name}`")).hint(hint));
                }
                2.. => return Err(Kind::Invalid.because(format!("the column `{name}` is there twice"))),
                _ => {}
            }
        }
        Ok(())
    }
}
