//! What a batch's items add up to. All of it is computed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::item::Item;
use crate::domain::value::internal;
use crate::domain::value::money::{self, Amount};
use crate::domain::value::text::count;

/// A field with no more values than this sorts the items into categories.
const MOST_CATEGORIES: usize = 12;
const BARS: usize = 12;

/// Values, each with the places of the items that have it.
type Groups<'a> = IndexMap<&'a str, Vec<usize>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub count: usize,
    /// How many different targets there are, where the items declare them.
    pub targets: Option<usize>,
    /// How many cannot be undone.
    pub lasting: usize,
    /// By action first, then by each field that sorts them.
    pub categories: Vec<Category>,
    /// One for each currency.
    pub amounts: Vec<Spread>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Category {
    pub field: String,
    /// Each value and its count, the most common first.
    pub values: Vec<(String, usize)>,
    /// For each value, the items that have it.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub places: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    /// The signed sum.
    pub total: Amount,
    /// The least, the median and the most are chosen by size, whatever their signs.
    pub least: Amount,
    pub median: Amount,
    pub most: Amount,
    /// How many amounts fall in each step from the least to the most, on a logarithmic scale.
    pub bars: Vec<usize>,
    /// The items with the least and the most.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub extremes: [usize; 2],
}

impl Summary {
    pub fn of(items: &[Item]) -> Summary {
        let targets = group(items, |item| item.target.as_deref());
        let mut summary = Summary {
            count: items.len(),
            targets: (!targets.is_empty()).then_some(targets.len()),
            lasting: items.iter().filter(|item| !item.undoable).count(),
            categories: vec![category("action", group(items, |item| Some(&item.action)))],
            ..Summary::default()
        };
        let mut by_currency = BTreeMap::<&str, Vec<(&Amount, usize)>>::new();
        for (amount, at) in items.iter().enumerate().filter_map(|(at, item)| Some((item.amount.as_ref()?, at))) {
            by_currency.entry(&amount.currency).or_default().push((amount, at));
        }
        by_currency.into_values().for_each(|amounts| summary.add_amounts(amounts));
        let mut fields = IndexMap::<&str, Groups>::new();
        for (at, item) in items.iter().enumerate() {
            item.fields
                .iter()
                .for_each(|(name, value)| fields.entry(name).or_default().entry(value).or_default().push(at));
        }
        fields.retain(|_, values| sorts_items(values.values().map(Vec::len)));
        summary.categories.extend(fields.into_iter().map(|(name, values)| category(name, values)));
        summary
    }

    /// `amounts` are in one currency, each with the place of its item.
    fn add_amounts(&mut self, mut amounts: Vec<(&Amount, usize)>) {
        let Some(total) = money::total(&Vec::from_iter(amounts.iter().map(|(amount, _)| *amount))) else { return };
        amounts.sort_by_cached_key(|(amount, at)| (size(amount), amount.minor.signum(), *at));
        let (least, least_at) = amounts[0];
        let (most, most_at) = amounts[amounts.len() - 1];
        self.amounts.push(Spread {
            total,
            least: least.clone(),
            median: quartile(&amounts, 2).clone(),
            most: most.clone(),
            bars: bars(&amounts),
            extremes: [least_at, most_at],
        });
    }

    /// `32 writes · €1,284.10`
    pub fn size(&self) -> String {
        let totals = self.amounts.iter().map(|spread| format!(" · {}", spread.total));
        format!("{}{}", count(self.count, "write"), totals.collect::<String>())
    }
}

/// Whether a field sorts the items into categories. `sizes` says how many items have each of its values.
pub(super) fn sorts_items(sizes: impl ExactSizeIterator<Item = usize>) -> bool {
    let values = sizes.len();
    let (filled, commonest) = sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
    values <= MOST_CATEGORIES.min(filled.div_ceil(2)) || commonest * 2 > filled
}

/// In whole units, since the systems of one batch may have different minor units.
fn size(amount: &Amount) -> Decimal {
    amount.in_units().abs()
}

/// From 0, the least, to 4, the most.
fn quartile<'a>(by_size: &[(&'a Amount, usize)], n: usize) -> &'a Amount {
    by_size[(by_size.len() - 1) * n / 4].0
}

fn bars(by_size: &[(&Amount, usize)]) -> Vec<usize> {
    let least = quartile(by_size, 0);
    let one_minor_unit = least.of(1).in_units();
    let log = |amount: &Amount| (size(amount) / one_minor_unit).to_f64().unwrap_or_default().ln_1p();
    let start = log(least);
    let width = log(quartile(by_size, 4)) - start;
    let mut bars = vec![0; BARS];
    for (amount, _) in by_size {
        let bar = ((log(amount) - start) / width * BARS as f64) as usize;
        bars[bar.min(BARS - 1)] += 1;
    }
    bars
}

/// Whether a value can stand as a category's name.
pub fn is_short(value: &str) -> bool {
    value.chars().count() <= 32 && !value.contains('\n')
}

fn group<'a>(items: &'a [Item], value: impl Fn(&'a Item) -> Option<&'a str>) -> Groups<'a> {
    let mut groups = Groups::new();
    for (value, at) in items.iter().enumerate().filter_map(|(at, item)| Some((value(item)?, at))) {
        groups.entry(value).or_default().push(at);
    }
    groups
}

fn category(field: &str, mut values: Groups) -> Category {
    values.sort_by_key(|_, places| Reverse(places.len()));
    let counts = values.iter().map(|(value, places)| ((*value).to_owned(), places.len())).collect();
    Category { field: field.into(), values: counts, places: values.into_values().collect() }
}
