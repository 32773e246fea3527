//! Finds rows of totals, without knowing any word for "total".
//!
//! A total is the sum of a whole block of rows, and does not look like those rows. Either alone is common in honest
//! files. So we pick the rows that stand out in one column, suppose that they are the totals, and see whether the
//! blocks between them add up.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::shape::Shape;
use crate::contract::{Param, Params, Type};
use crate::domain::value::json::Json;

/// Amounts are compared as whole numbers of millionths.
const MILLIONTHS: i128 = 1_000_000;
/// A spreadsheet adds before it rounds, so its total may be off by this many minor units.
const ROUNDING_IN_MINOR_UNITS: i128 = 2;
/// Chance hardly ever makes a sum of this many rows that is this many times their common divisor.
const UNLIKELY_ROWS: usize = 3;
const UNLIKELY_MULTIPLE: i128 = 100;

pub struct Row {
    /// As a spreadsheet shows it.
    pub number: usize,
    pub params: Json,
    /// The cells of the columns that are not sent. Every row has as many.
    pub ignored: Vec<Json>,
}

/// A row that adds others up.
pub struct Total<'a> {
    /// Its place among the rows.
    pub at: usize,
    /// The parameter that holds the sum.
    pub param: &'a String,
    pub rows_summed: usize,
}

/// The totals of the first kind that is found. Any one is enough to refuse the file.
/// The rows whose numbers are in `kept_rows` count as items.
pub fn find<'a>(rows: &[Row], params: &'a Params, kept_rows: &[usize]) -> Vec<Total<'a>> {
    let columns = columns(rows, params);
    let kept_rows = BTreeSet::from_iter(kept_rows);
    let is_kept = Vec::from_iter(rows.iter().map(|row| kept_rows.contains(&row.number)));
    let has_money = params.money().next().is_some();
    for (name, param) in params.iter() {
        let is_summed = if has_money { param.money().is_some() } else { is_number(param) };
        if !is_summed {
            continue;
        }
        let sums = Sums::new(rows, &is_kept, name, param);
        let mut totals = unlike_their_blocks(&sums, &columns);
        if totals.is_empty() {
            totals = sums_of_one_side(&sums, &columns);
        }
        if !totals.is_empty() {
            return totals;
        }
    }
    Vec::new()
}

/// How a row differs from the others. The more often honest rows differ so, the better the sums have to fit.
#[derive(Clone, Copy)]
enum Oddity {
    /// It has words where the others have ids.
    NoId,
    /// A text that every row must give has another shape, or a cell that the others fill is empty.
    OddNameOrGap,
    /// Any other cell has another shape.
    OddDetail,
}

/// Tries each way in which a row can differ from the others: with no id, or with a cell of some shape.
fn unlike_their_blocks<'a>(sums: &Sums<'_, 'a>, columns: &[Column]) -> Vec<Total<'a>> {
    for column in columns.iter().filter(|column| column.has_uniform_ids) {
        let lacks_id = Vec::from_iter(column.shapes.iter().map(|shape| !shape.is_id()));
        let totals = sums.totals_among(&lacks_id, Oddity::NoId);
        if !totals.is_empty() {
            return totals;
        }
    }
    let own_ids = |at: usize| columns.iter().filter(|column| column.has_own_id[at]).count();
    let own_ids = Vec::from_iter((0..sums.rows.len()).map(own_ids));
    for column in columns {
        for shape in BTreeSet::from_iter(&column.shapes) {
            if column.shapes.iter().all(|other| other == shape) {
                continue;
            }
            let is_telling = column.is_required_text || *shape == Shape::Empty;
            let oddity = if is_telling { Oddity::OddNameOrGap } else { Oddity::OddDetail };
            // A row with an id of its own in another column is an item, however odd this cell is.
            let is_suspect =
                |at: usize| column.shapes[at] == *shape && own_ids[at] == usize::from(column.has_own_id[at]);
            let totals = sums.totals_among(&Vec::from_iter((0..sums.rows.len()).map(is_suspect)), oddity);
            if !totals.is_empty() {
                return totals;
            }
        }
    }
    Vec::new()
}

/// Among names of one word, or among other rows with no id, a label has no shape of its own. There a row with no id is
/// a total if it is the exact sum of all the rows above or below it, and chance does not explain that.
fn sums_of_one_side<'a>(sums: &Sums<'_, 'a>, columns: &[Column]) -> Vec<Total<'a>> {
    let naming = Vec::from_iter(columns.iter().filter(|column| column.is_required_text));
    let has_no_id = |at: usize| !naming.is_empty() && naming.iter().all(|column| !column.shapes[at].is_id());
    for order in sums.both_ways() {
        let mut sum = 0;
        let mut divisor = 0;
        for (rows_summed, at) in order.into_iter().enumerate() {
            let amount = sums.amounts[at];
            let is_unlikely = rows_summed >= UNLIKELY_ROWS && amount.abs() >= UNLIKELY_MULTIPLE * divisor;
            if amount == sum && amount != 0 && is_unlikely && has_no_id(at) && !sums.is_kept[at] {
                return vec![Total { at, param: sums.param, rows_summed }];
            }
            sum += amount;
            divisor = greatest_common_divisor(divisor, amount.abs());
        }
    }
    Vec::new()
}

/// The amounts of one parameter.
struct Sums<'r, 'a> {
    rows: &'r [Row],
    is_kept: &'r [bool],
    param: &'a String,
    /// In millionths. An empty cell is zero.
    amounts: Vec<i128>,
    /// How far rounding may have moved a large total, in millionths.
    rounding: i128,
}

impl<'r, 'a> Sums<'r, 'a> {
    fn new(rows: &'r [Row], is_kept: &'r [bool], name: &'a String, param: &Param) -> Sums<'r, 'a> {
        let amount = |row: &Row| row.params.get(name)?.as_decimal()?.checked_mul(Decimal::from(MILLIONTHS))?.to_i128();
        let minor_unit = match param.money() {
            Some(money) if money.is_in_minor_units() => MILLIONTHS,
            Some(money) if money.currency().is_some() => MILLIONTHS / 10_i128.pow(money.places()),
            _ => 0,
        };
        let amounts = rows.iter().map(|row| amount(row).unwrap_or(0)).collect();
        Sums { rows, is_kept, param: name, amounts, rounding: minor_unit * ROUNDING_IN_MINOR_UNITS }
    }

    /// A total may stand below its block, or above it.
    fn both_ways(&self) -> [Vec<usize>; 2] {
        [(0..self.rows.len()).collect(), (0..self.rows.len()).rev().collect()]
    }

    /// The rows that stand out and add a block up. There are none unless most such rows do: in a long file, a few of
    /// many odd rows will be sums by chance.
    fn totals_among(&self, stands_out: &[bool], oddity: Oddity) -> Vec<Total<'a>> {
        let is_suspect = Vec::from_iter(stands_out.iter().zip(self.is_kept).map(|(odd, kept)| *odd && !kept));
        let suspects = is_suspect.iter().filter(|is| **is).count();
        let mut found = BTreeMap::new();
        for order in self.both_ways() {
            for (at, rows_summed) in self.sums_of_blocks(&order, &is_suspect) {
                let most = found.entry(at).or_insert(rows_summed);
                *most = rows_summed.max(*most);
            }
        }
        let all_are_sums = found.len() == suspects && found.values().any(|rows_summed| *rows_summed > 1);
        let covers_the_file = suspects + found.values().sum::<usize>() >= self.rows.len();
        let are_totals = match oddity {
            Oddity::NoId => found.len() * 2 >= suspects,
            Oddity::OddNameOrGap => all_are_sums,
            Oddity::OddDetail => all_are_sums && covers_the_file,
        };
        if !are_totals {
            return Vec::new();
        }
        found.into_iter().map(|(at, rows_summed)| Total { at, param: self.param, rows_summed }).collect()
    }

    /// Walks the rows in `order`, and gives each suspect that is the sum of a block that ends at it, with the size of
    /// that block. A block begins at the file's edge, at an empty row, or at an earlier suspect.
    fn sums_of_blocks(&self, order: &[usize], is_suspect: &[bool]) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        let mut sum = 0;
        let mut items = 0;
        // For the running sum at each place where a block may begin: how many items came before.
        let mut beginnings = BTreeMap::from([(0, 0)]);
        let mut previous_number = None;
        for &at in order {
            let number = self.rows[at].number;
            let follows_empty_row = previous_number.replace(number).is_some_and(|it| number.abs_diff(it) > 1);
            if follows_empty_row || is_suspect[at] {
                beginnings.entry(sum).or_insert(items);
            }
            let amount = self.amounts[at];
            if !is_suspect[at] {
                sum += amount;
                items += 1;
                continue;
            }
            // Small amounts lie close together by chance, so they get less room.
            let room = self.rounding.min(amount.abs() / 1_000);
            let mut near = beginnings.range(sum - amount - room..=sum - amount + room);
            if let Some((_, items_before)) = near.find(|(_, items_before)| **items_before < items) {
                found.push((at, items - items_before));
            }
        }
        found
    }
}

/// How the cells of one column look, row by row.
struct Column {
    shapes: Vec<Shape>,
    /// Whether it is a text that every row must give, and so may name the row.
    is_required_text: bool,
    /// Whether the cell names its row, with an id that no other row has.
    has_own_id: Vec<bool>,
    /// Whether it names its rows with ids that all look alike, though some rows may have none.
    has_uniform_ids: bool,
}

fn columns(rows: &[Row], params: &Params) -> Vec<Column> {
    let mut columns = Vec::new();
    for (name, param) in params.iter() {
        let cells = Vec::from_iter(rows.iter().map(|row| row.params.get(name)));
        columns.push(Column::new(&cells, param.kind == Type::String && !param.optional));
    }
    // A label may stand in a column that is not sent.
    for at in 0..rows.first().map_or(0, |row| row.ignored.len()) {
        let cells = Vec::from_iter(rows.iter().map(|row| row.ignored.get(at)));
        columns.push(Column::new(&cells, false));
    }
    columns
}

impl Column {
    fn new(cells: &[Option<&Json>], is_required_text: bool) -> Column {
        let shapes = Vec::from_iter(cells.iter().map(|cell| Shape::of(*cell)));
        let mut ids: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, cell) in cells.iter().enumerate() {
            if let Some(id) = cell.and_then(Json::as_str)
                && is_required_text
                && shapes[at].is_id()
            {
                ids.entry(id).or_default().push(at);
            }
        }
        let mut has_own_id = vec![false; cells.len()];
        for places in ids.values() {
            has_own_id[places[0]] = places.len() == 1;
        }
        // User names such as `anna1` and `bob22` are no such ids: `carol` does not stand out among them.
        let mut loose = ids.iter().filter(|(_, at)| shapes[at[0]] == Shape::Code { prefix_chars: 0 }).map(|it| it.0);
        let first_characters = BTreeSet::from_iter(loose.clone().map(|id| id.chars().next()));
        let has_many_digits = loose.all(|id| id.matches(char::is_numeric).count() * 2 >= id.chars().count());
        let has_uniform_ids = !ids.is_empty() && (first_characters.len() <= 1 || has_many_digits);
        Column { shapes, is_required_text, has_own_id, has_uniform_ids }
    }
}

fn is_number(param: &Param) -> bool {
    matches!(param.kind, Type::Integer | Type::Decimal)
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
