//! What a typed query tests in a batch. It has the grammar of every other list, and each column is a key too.

use rust_decimal::Decimal;
use wildmatch::WildMatch;

use super::Batch;
use super::table::{ItemColumn, ItemTable, number};
use crate::domain::projection::filter::{Field, Filter, State, Test};
use crate::domain::projection::query::{Bound, Key, Part, Query, part_for_column, quoted, words};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::number::{Notation, read_decimal};
use crate::domain::value::text::{clip, suggest};
use crate::operator::Picks;

const COMMON_KEYS: [Key; 5] = [Key::Amount, Key::Action, Key::Target, Key::Id, Key::State];

/// An item must meet each test, or fail it where the part begins with `-`.
#[derive(Default)]
pub struct ItemQuery(Vec<(bool, ItemTest)>);

enum ItemTest {
    /// `#12`
    Number(usize),
    /// In lower case.
    Word(String),
    Value(usize, Values),
    Compared(usize, Bound, Decimal),
    Common(Test),
}

enum Values {
    Exactly(String),
    AnyOf(Vec<WildMatch>),
}

impl ItemQuery {
    /// A part that is only half typed is left out, unless the query `is_whole`.
    pub fn parse(text: &str, table: &ItemTable, is_whole: bool) -> Result<ItemQuery> {
        let mut tests = Vec::new();
        for word in words(text) {
            match test(word, table)? {
                Some(test) => tests.push((!word.starts_with('-'), test)),
                None if is_whole => return Err(Kind::Invalid.because(format!("`{}` lacks a value", clip(word, 40)))),
                None => {}
            }
            Query::check_length(tests.len())?;
        }
        Ok(ItemQuery(tests))
    }

    /// The part that finds the items whose `column` has `value`.
    pub fn part_for(column: &ItemColumn, value: &str) -> String {
        let part = Part { is_quoted: true, ..Part::new(None, value) };
        let is_plain = quoted(value) == value && !value.starts_with(['<', '>', '=']) && !value.contains('?');
        format!("{}:{}", column.name, if is_plain { value.to_owned() } else { part.to_string() })
    }

    /// The places of the items that it finds, in their order.
    pub fn find(&self, table: &ItemTable, batch: &Batch, picks: &Picks) -> Vec<usize> {
        let meets = |at: usize, test: &ItemTest| match test {
            ItemTest::Number(number) => table.items()[at].number == *number,
            ItemTest::Word(word) => table.texts[at].contains(word) || standing_has(word, batch, at, picks),
            ItemTest::Value(column, values) => values.have(&table.columns[*column].keys[at]),
            ItemTest::Compared(column, bound, typed) => {
                number(&table.columns[*column].keys[at]).is_some_and(|value| bound.holds(value, *typed))
            }
            ItemTest::Common(test) => meets_common(test, batch, at),
        };
        (0..table.items().len()).filter(|at| self.0.iter().all(|(wanted, test)| meets(*at, test) == *wanted)).collect()
    }
}

fn test(word: &str, table: &ItemTable) -> Result<Option<ItemTest>> {
    let (minus, bare) = word.split_at(usize::from(word.starts_with('-')));
    if let Some(number) = bare.strip_prefix('#').and_then(|digits| digits.parse().ok()) {
        return Ok(Some(ItemTest::Number(number)));
    }
    if bare.starts_with(['<', '>']) {
        return common_test(&format!("{minus}amount{bare}"), table);
    }
    for (at, column) in table.columns.iter().enumerate() {
        let Some(part) = part_for_column(word, &column.name) else { continue };
        // An amount is compared as a number, unless it is written as the table shows it.
        if !column.is_amount() || (part.bound == Bound::Equal && column.keys.contains(&part.value)) {
            return column_test(at, column, &part);
        }
    }
    common_test(word, table)
}

fn column_test(at: usize, column: &ItemColumn, part: &Part) -> Result<Option<ItemTest>> {
    if part.is_quoted || column.is_amount() {
        return Ok(Some(ItemTest::Value(at, Values::Exactly(column.key(&part.value)))));
    }
    if part.value.trim_matches(',').is_empty() {
        return Ok(None);
    }
    if part.bound == Bound::Equal {
        return Ok(Some(ItemTest::Value(at, Values::any_of(part.value.split(',').map(|value| column.key(value))))));
    }
    if !column.is_numeric {
        return Err(
            Kind::Invalid.because(format!("`{}` is not a column of numbers, so it cannot be compared", column.name))
        );
    }
    let typed = read_decimal(part.value.trim_end_matches('.'), Notation::Unsure)?.as_decimal();
    let typed = typed.ok_or_else(|| Kind::Invalid.because(format!("`{}` is too large", clip(&part.value, 40))))?;
    Ok(Some(ItemTest::Compared(at, part.bound, typed)))
}

fn common_test(word: &str, table: &ItemTable) -> Result<Option<ItemTest>> {
    let mut query = Query::parse(word).map_err(|_| unknown_key(word, table))?;
    match query.0.first() {
        None => Ok(None),
        Some(Part { key: None, value, .. }) => Ok(Some(ItemTest::Word(value.trim_matches('*').to_lowercase()))),
        Some(Part { key: Some(key), .. }) if COMMON_KEYS.contains(key) => {
            query.0[0].is_negated = false;
            Ok(Filter::of(&query)?.0.pop().map(|(_, test)| ItemTest::Common(test)))
        }
        Some(_) => Err(unknown_key(word, table)),
    }
}

fn unknown_key(word: &str, table: &ItemTable) -> Error {
    let name = word.trim_start_matches('-').split([':', '<', '>']).next().unwrap_or_default();
    let columns = table.columns.iter().map(|column| column.name.clone());
    let known = indexmap::IndexSet::<String>::from_iter(columns.chain(COMMON_KEYS.map(|key| key.to_string())));
    Kind::Invalid.because(format!("this batch has no column `{}`", clip(name, 40))).hint(suggest(name, known))
}

impl Values {
    fn any_of(patterns: impl Iterator<Item = String>) -> Values {
        Values::AnyOf(patterns.filter(|pattern| !pattern.is_empty()).map(|pattern| WildMatch::new(&pattern)).collect())
    }

    fn have(&self, value: &str) -> bool {
        match self {
            Values::Exactly(wanted) => wanted == value,
            Values::AnyOf(patterns) => patterns.iter().any(|pattern| pattern.matches(value)),
        }
    }
}

fn meets_common(test: &Test, batch: &Batch, at: usize) -> bool {
    let item = &batch.items()[at];
    let text = |field: &Field| match field {
        Field::Action => item.action.clone(),
        Field::Target => item.target.clone().unwrap_or_default(),
        _ => item.step.to_string(),
    };
    match test {
        Test::Amount(bound, typed) => item.amount.as_ref().is_some_and(|it| bound.holds(it.in_units(), *typed)),
        Test::State(states) => states.contains(&State::Step(batch.states[at].0)),
        Test::Is(field, value) => text(field) == *value,
        Test::Like(field, values) => {
            values.iter().any(|value| WildMatch::new_case_insensitive(value).matches(&text(field)))
        }
        _ => false,
    }
}

/// Whether `word` occurs in how an item stands now, which is all about it that can change.
fn standing_has(word: &str, batch: &Batch, at: usize, picks: &Picks) -> bool {
    let (_, _, outcome, note) = batch.outcome(at);
    let is_picked = picks.left_out.contains(&batch.items()[at].step);
    (if is_picked { "left out" } else { outcome }).contains(word) || note.to_lowercase().contains(word)
}
