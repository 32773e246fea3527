//! Values that look like a common or a known one, and are not.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::columns::{Column, key};
use super::history::History;
use super::{FindingKind, Findings};
use crate::domain::value::text::{clip, count, grouped};

/// A value is common from this many rows on, and only one with a tenth of its rows or fewer can be posing as it.
const COMMON_FROM: usize = 3;
const TIMES_AS_COMMON: usize = 10;
/// Only so many of the commonest are compared with each rare value, which keeps the work in step with the rows.
const MOST_COMMON: usize = 100;
/// Shorter words, such as `de` and `dk`, differ by a letter all the time.
const SHORTEST_COMPARED: usize = 6;

/// Values by their keys, each with its rows.
type Groups<'a> = IndexMap<&'a str, Vec<usize>>;

pub fn find(columns: &[Column], history: &History, findings: &mut Findings) {
    for column in columns {
        let known = HashSet::<String>::from_iter(history.values_of(column.name).map(key));
        let name = column.name;
        let told = in_column(column, &known).into_iter().map(|it| (it.in_words(column), it.rows)).collect();
        findings.add_each(FindingKind::Lookalike, told, |n| {
            format!("{} more values of {name} look like others", grouped(n))
        });
    }
}

/// `known` has the keys of earlier values, none of which counts as a look-alike.
pub fn in_column<'a>(column: &'a Column, known: &'a HashSet<String>) -> Vec<Lookalike<'a>> {
    let values = Groups::from_iter(column.groups.iter().map(|(value, rows)| (value.as_str(), rows.clone())));
    let known_values = HashSet::from_iter(known.iter().map(String::as_str));
    let mut found = confusable(&values, &known_values);
    if column.sorts_rows {
        found.extend(one_letter_off(&values, &known_values));
    }

    let mut domains = Groups::new();
    for (value, rows) in &values {
        domain(value).into_iter().for_each(|domain| domains.entry(domain).or_default().extend(rows));
    }
    let known_domains = known.iter().filter_map(|value| domain(value)).collect();
    found.extend(confusable(&domains, &known_domains));
    found.extend(one_letter_off(&domains, &known_domains));
    found
}

fn domain(value: &str) -> Option<&str> {
    Some(value.rsplit_once('@')?.1).filter(|domain| !domain.is_empty())
}

pub struct Lookalike<'a> {
    value: &'a str,
    rows: Vec<usize>,
    /// The rows of the value that it looks like. None if only earlier batches have that.
    rows_of_model: Vec<usize>,
    model: &'a str,
}

impl Lookalike<'_> {
    /// An earlier batch's value is not quoted, since this batch's evidence would then hold it.
    fn in_words(&self, column: &Column) -> String {
        let as_given = |key: &str, rows: &[usize]| {
            let given = column.shown(rows);
            clip(if key.contains('@') { given } else { domain(given).unwrap_or(given) }, 40)
        };
        let value = as_given(self.value, &self.rows);
        match self.rows_of_model.len() {
            0 => format!("“{value}” looks like a value of {} in an earlier batch, and is not", column.name),
            rows => format!(
                "“{value}” looks like “{}”, which has {}",
                as_given(self.model, &self.rows_of_model),
                count(rows, "row")
            ),
        }
    }
}

fn lookalike<'a>(values: &Groups<'a>, value: &'a str, model: &'a str) -> Lookalike<'a> {
    Lookalike {
        value,
        rows: values[value].clone(),
        rows_of_model: values.get(model).cloned().unwrap_or_default(),
        model,
    }
}

/// By the skeletons of Unicode's UTS #39, in which a Cyrillic `а` is `a`, `1` is `l` and `rn` is `m`.
fn confusable<'a>(values: &Groups<'a>, known: &HashSet<&'a str>) -> Vec<Lookalike<'a>> {
    let skeleton = |value: &str| unicode_security::skeleton(value).flat_map(char::to_lowercase).collect::<String>();
    // Of several that look alike, the true one is the known one, or else the commonest, or else the one in ASCII.
    let standing =
        |value: &'a str| (known.contains(value), values.get(value).map_or(0, Vec::len), value.is_ascii(), value);
    let new =
        Vec::from_iter(values.keys().filter(|value| !known.contains(*value)).map(|value| (*value, skeleton(value))));
    let mut models = HashMap::<String, &str>::new();
    for (value, skeleton) in new.iter().cloned().chain(known.iter().map(|value| (*value, skeleton(value)))) {
        let model = models.entry(skeleton).or_insert(value);
        *model = std::cmp::max_by_key(*model, value, |it| standing(it));
    }
    let posing = new.iter().map(|(value, skeleton)| (*value, models[skeleton])).filter(|(value, model)| value != model);
    posing.map(|(value, model)| lookalike(values, value, model)).collect()
}

/// A digit that differs is no sign, as in `depot 11` and `depot 12`.
fn one_letter_off<'a>(values: &Groups<'a>, known: &HashSet<&'a str>) -> Vec<Lookalike<'a>> {
    let mut common = Vec::from_iter(values.iter().filter(|(_, rows)| rows.len() >= COMMON_FROM));
    common.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    common.truncate(MOST_COMMON);
    let letters = |value: &str| String::from_iter(value.chars().filter(|c| !c.is_ascii_digit()));
    let mut found = Vec::new();
    for (value, rows) in values.iter().filter(|(value, _)| !known.contains(*value) && value.len() >= SHORTEST_COMPARED)
    {
        let is_model = |(model, its_rows): &&(&&str, &Vec<usize>)| {
            let is_far_commoner =
                its_rows.len() >= rows.len() * TIMES_AS_COMMON || (rows.len() == 1 && known.contains(*model));
            is_far_commoner
                && model.len().abs_diff(value.len()) <= 4
                && strsim::osa_distance(value, model) == 1
                && letters(value) != letters(model)
        };
        found.extend(common.iter().find(is_model).map(|(model, _)| lookalike(values, value, model)));
    }
    found
}
