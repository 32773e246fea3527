//! Finds the currency of a row's amount, and holds the file's own currency columns against it.

use iso_currency::Currency;

use super::grid::{Grid, Record};
use super::header::{Column, Header};
use super::heading::plain_name;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::money::Money;
use crate::domain::value::number::currency_written;
use crate::domain::value::text::clip;

const HEADINGS: [&str; 9] =
    ["currency", "currencycode", "ccy", "währung", "devise", "moneda", "moeda", "valuta", "waluta"];

pub struct Currencies<'a> {
    grid: &'a Grid,
    columns: &'a [Column<'a>],
    /// The places of the columns that are not sent, and say which currency a row is in.
    stating: Vec<usize>,
}

impl<'a> Currencies<'a> {
    /// `ignored` are the places of the columns that give no parameter.
    pub fn new(header: &Header, grid: &'a Grid, columns: &'a [Column<'a>], ignored: &[usize]) -> Currencies<'a> {
        let candidates = ignored.iter().copied().filter(|at| !header.is_dismissed(heading(grid, *at)));
        let is_named = |at: &usize| HEADINGS.contains(&plain_name(heading(grid, *at)).as_str());
        let has_only_codes =
            |at: &usize| grid.filled(*at).all(|(_, cell)| Currency::from_code(&cell.text().to_uppercase()).is_some());
        // Beside `Currency`, a column `Converted currency` is about another amount.
        let mut stating = Vec::from_iter(candidates.clone().filter(is_named));
        if stating.is_empty() && !columns.iter().any(|column| is_named(&column.at)) {
            stating.extend(candidates.filter(has_only_codes));
        }
        Currencies { grid, columns, stating }
    }

    /// The unit of `column`'s amount in this row. It has no currency if neither the contract nor the file names one.
    pub fn money(&self, column: &Column, record: &Record) -> Result<Option<Money>> {
        let Some(unit) = column.param.unit() else { return Ok(None) };
        if unit.money.currency().is_some() {
            return Ok(Some(unit.money.clone()));
        }
        let giving = unit.currency_param().and_then(|name| self.columns.iter().find(|column| column.name == name));
        let mut stated = giving.map(|column| column.at).into_iter().chain(self.stating.iter().copied());
        let code = stated.find_map(|at| Some(record.cell(at).text().into_owned()).filter(|text| !text.is_empty()));
        let Some(code) = code.or_else(|| currency_written(&record.cell(column.at).text())) else {
            return Ok(Some(unit.money.clone()));
        };
        let code = currency_written(&code).unwrap_or(code);
        unit.in_currency(&code).map(Some).map_err(|why| Kind::Invalid.because(why))
    }

    /// Refuses a row that says it is in none of the currencies of its `amounts`.
    pub fn check(&self, record: &Record, amounts: &[Money]) -> Result<()> {
        let Some(ours) = amounts.iter().find_map(Money::currency) else { return Ok(()) };
        for at in &self.stating {
            let stated = record.cell(*at).text();
            if !stated.is_empty() && !amounts.iter().any(|money| money.is_called(&stated)) {
                let heading = clip(heading(self.grid, *at), 60);
                return Err(Kind::Invalid
                    .because(format!("its `{heading}` is {}, and the action sends {ours}", clip(&stated, 20)))
                    .hint(format!(
                        "Remove the row. If that column is about another amount, pass --ignore-column \"{heading}\"."
                    )));
            }
        }
        Ok(())
    }
}

fn heading(grid: &Grid, at: usize) -> &str {
    grid.headings.get(at).map_or("", String::as_str)
}
