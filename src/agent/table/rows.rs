//! Reads each row of a grid as one step's parameters.

use super::cell::CellReader;
use super::currency::Currencies;
use super::grid::{Grid, Record};
use super::header::{Column, Header};
use super::totals::{self, Row};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::{Json, Object};
use crate::domain::value::text::{clip, count, grouped, list};

const IGNORED_SHOWN: usize = 12;

/// A file as `submit` has understood it.
pub struct Reading {
    pub rows: Vec<ReadRow>,
    /// A sentence on each choice that was made, for the approver.
    pub notes: Vec<String>,
}

pub struct ReadRow {
    /// As a spreadsheet shows it.
    pub number: usize,
    pub params: Json,
    /// The currency in which the file gives its amount, where only the target will tell the write's.
    pub currency: Option<String>,
}

struct RowReader<'a> {
    header: &'a Header<'a>,
    grid: &'a Grid,
    columns: Vec<(&'a Column<'a>, CellReader<'a>)>,
    currencies: Currencies<'a>,
    ignored: Vec<usize>,
}

/// Every row, or an error that lists the bad ones.
pub fn read(header: &Header, grid: &Grid) -> Result<Reading> {
    let in_header =
        |error: Error| grid.header_row.into_iter().fold(error, |error, row| error.within(format!("row {row}")));
    let columns = header.columns(grid).map_err(in_header)?;
    let reader = RowReader::new(header, grid, &columns)?;
    let mut good = Vec::new();
    let mut bad = Vec::new();
    for record in &grid.records {
        match reader.row(record) {
            Ok(row) => good.push(row),
            Err(error) => bad.push(error),
        }
    }
    // Sums mean nothing while rows are missing from them.
    if bad.is_empty() {
        bad = reader.rows_of_totals(&good);
    }
    if let Some(error) = Error::listing(bad, "bad row") {
        let hint = format!("{} Nothing was submitted.", error.hint.as_deref().unwrap_or_default());
        return Err(error.hint(hint.trim()));
    }
    if good.is_empty() {
        return Err(Kind::Invalid.because("it has no rows"));
    }
    Ok(Reading { rows: good, notes: reader.notes() })
}

impl<'a> RowReader<'a> {
    fn new(header: &'a Header, grid: &'a Grid, columns: &'a [Column]) -> Result<RowReader<'a>> {
        let mut is_filled = Vec::new();
        for record in grid.records.iter().filter(|record| record.fault.is_none()) {
            is_filled.resize(is_filled.len().max(record.cells.len()), false);
            is_filled.iter_mut().zip(&record.cells).for_each(|(is_filled, cell)| *is_filled |= !cell.is_empty());
        }
        let is_ignored = |at: &usize| is_filled[*at] && columns.iter().all(|column| column.at != *at);
        let ignored = Vec::from_iter((0..is_filled.len()).filter(is_ignored));
        let with_reader = |column: &'a Column| match CellReader::new(column, grid, header.options) {
            Ok(reader) => Ok((column, reader)),
            Err(error) => Err(error.within(format!("column {}", clip(column.heading, 40)))),
        };
        Ok(RowReader {
            header,
            grid,
            columns: columns.iter().map(with_reader).collect::<Result<_>>()?,
            currencies: Currencies::new(header, grid, columns, &ignored),
            ignored,
        })
    }

    fn row(&self, record: &Record) -> Result<ReadRow> {
        let number = record.number;
        let in_row = |error: Error| error.within(format!("row {number}"));
        if let Some(fault) = &record.fault {
            return Err(in_row(fault.clone()));
        }
        if self.grid.header_row.is_some() && record.texts() == self.grid.headings {
            return Err(in_row(Kind::Invalid.because("it repeats the header").hint("Remove it.")));
        }
        let mut params = Object::new();
        let mut amounts = Vec::new();
        let mut currency = None;
        for (column, reader) in &self.columns {
            let in_cell = |error: Error| error.within(format!("row {number}, column {}", clip(column.heading, 40)));
            let money = self.currencies.money(column, record).map_err(in_cell)?;
            let Some(value) = reader.read(record.cell(column.at), money.as_ref()).map_err(in_cell)? else { continue };
            if column.param.money().is_some_and(|declared| declared.currency().is_none()) {
                currency = currency.or(money.as_ref().and_then(|money| money.currency().map(String::from)));
            }
            params.insert(column.name.clone(), value);
            amounts.extend(money);
        }
        self.currencies.check(record, &amounts).map_err(in_row)?;
        let params = self.header.params.check(&Json::Object(params)).map_err(in_row)?;
        Ok(ReadRow { number, params, currency })
    }

    /// `rows` are all of the grid's.
    fn rows_of_totals(&self, rows: &[ReadRow]) -> Vec<Error> {
        let with_ignored = |(row, record): (&ReadRow, &Record)| Row {
            number: row.number,
            params: row.params.clone(),
            ignored: self.ignored.iter().map(|at| record.cell(*at).text().as_ref().into()).collect(),
        };
        let rows = Vec::from_iter(rows.iter().zip(&self.grid.records).map(with_ignored));
        let refusal = |total: totals::Total| {
            let number = rows[total.at].number;
            let summed = count(total.rows_summed, "other row");
            Kind::Invalid
                .because(format!("it looks like a row of totals: its `{}` is the sum of {summed}", total.param))
                .within(format!("row {number}"))
                .hint(format!("Remove it. If it is an item, pass --keep-row {number}."))
        };
        totals::find(&rows, self.header.params, &self.header.options.kept_rows).into_iter().map(refusal).collect()
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (heading, name) in &self.header.options.columns {
            notes.push(format!("“{}” gives {name}.", clip(heading, 40)));
        }
        notes.extend(self.columns.iter().filter_map(|(_, reader)| reader.note()));
        let name = |at: &usize| match self.grid.headings.get(*at).filter(|heading| !heading.is_empty()) {
            Some(heading) => format!("“{}”", clip(heading, 40)),
            None => format!("column {}", at + 1),
        };
        let mut names = Vec::from_iter(self.ignored.iter().take(IGNORED_SHOWN).map(name));
        if self.ignored.len() > IGNORED_SHOWN {
            names.push(format!("{} more", grouped(self.ignored.len() - IGNORED_SHOWN)));
        }
        if !names.is_empty() {
            notes.push(format!("Ignored: {}.", list(names)));
        }
        notes
    }
}
