//! What a batch's items add up to, and what stands out among them. All of it is computed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::item::Item;
use crate::domain::value::internal;
use crate::domain::value::money::{self, Amount};
use crate::domain::value::text::{clip, count, grouped};

/// A field with no more values than this sorts the items into categories.
const MOST_CATEGORIES: usize = 12;
const BARS: usize = 12;
/// An amount stands out from this many times the median, if it is also far outside the middle half.
const OUTLIER_TIMES: i64 = 4;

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
    pub stands_out: Vec<Notable>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notable {
    pub text: String,
    /// The word that marks its items in the list.
    pub tag: String,
    /// Its items, the most telling first.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub places: Vec<usize>,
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
        summary.add_reasons(items);
        summary.add_doubles("target", &targets);
        let mut fields = IndexMap::<&str, Groups>::new();
        for (at, item) in items.iter().enumerate() {
            item.fields
                .iter()
                .for_each(|(name, value)| fields.entry(name).or_default().entry(value).or_default().push(at));
        }
        fields.into_iter().for_each(|(name, values)| summary.add_field(name, values));
        summary
    }

    fn note(&mut self, tag: &str, places: Vec<usize>, text: impl FnOnce(usize) -> String) {
        // The field that makes up a target would say the same again.
        if !places.is_empty() && !self.stands_out.iter().any(|known| known.tag == tag && known.places == places) {
            self.stands_out.push(Notable { text: text(places.len()), tag: tag.into(), places });
        }
    }

    /// `amounts` are in one currency, each with the place of its item.
    fn add_amounts(&mut self, mut amounts: Vec<(&Amount, usize)>) {
        let Some(total) = money::total(&Vec::from_iter(amounts.iter().map(|(amount, _)| *amount))) else { return };
        amounts.sort_by_cached_key(|(amount, at)| (size(amount), amount.minor.signum(), *at));
        self.add_outliers(&amounts);
        self.add_negatives(&amounts);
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

    fn add_outliers(&mut self, by_size: &[(&Amount, usize)]) {
        let [low, median, high, most] = [1, 2, 3, 4].map(|n| size(quartile(by_size, n)));
        let fence = (high + (high - low) * Decimal::from(3)).max(median * Decimal::from(OUTLIER_TIMES));
        let beyond = by_size.iter().rev().take_while(|(amount, _)| size(amount) > fence).map(|(_, at)| *at);
        let one_minor_unit = quartile(by_size, 2).of(1).in_units();
        let times = grouped((most / median.max(one_minor_unit)).trunc());
        self.note("outlier", beyond.collect(), |n| match n {
            1 => format!("1 amount is {times} times the median"),
            _ => format!("{} are far above the rest, up to {times} times the median", count(n, "amount")),
        });
    }

    /// A small total can hide large amounts that cancel out, so this says how much is taken off.
    fn add_negatives(&mut self, by_size: &[(&Amount, usize)]) {
        let (negatives, places): (Vec<&Amount>, Vec<usize>) =
            by_size.iter().rev().filter(|(amount, _)| amount.minor < 0).copied().unzip();
        if let Some(sum) = money::total(&negatives) {
            self.note("negative", places, |n| format!("{} below zero: the total includes {sum}", count(n, "amount")));
        }
    }

    fn add_reasons(&mut self, items: &[Item]) {
        let repeats = (0..items.len()).filter(|at| items[*at].repeats.is_some());
        self.note("repeat", repeats.collect(), |n| format!("{} may repeat an earlier one", count(n, "write")));
        let mut reasons = Groups::new();
        for (at, item) in items.iter().enumerate() {
            item.reasons.iter().for_each(|reason| reasons.entry(reason).or_default().push(at));
        }
        for (reason, places) in reasons.into_iter().take(MOST_CATEGORIES) {
            self.note("rule", places, |n| format!("{}: {}", count(n, "item"), reason.trim_end_matches('.')));
        }
    }

    fn add_doubles(&mut self, name: &str, values: &Groups) {
        let mut doubles: Vec<_> = values.iter().filter(|(_, places)| places.len() > 1).collect();
        doubles.sort_by_key(|(_, places)| Reverse(places.len()));
        let text = match doubles.as_slice() {
            [(value, only)] if only.len() == 2 => format!("{name} “{}” appears twice", clip(value, 40)),
            [(value, only)] => format!("{name} “{}” appears {}", clip(value, 40), count(only.len(), "time")),
            many => format!("{} values of {name} appear more than once", grouped(many.len())),
        };
        self.note("double", doubles.into_iter().flat_map(|(_, places)| places).copied().collect(), |_| text);
    }

    /// A field either sorts the items, and then a rare value stands out, or tells them apart, and then a double does.
    fn add_field(&mut self, name: &str, values: Groups) {
        let (filled, commonest) =
            values.values().fold((0, 0), |(sum, most), places| (sum + places.len(), places.len().max(most)));
        let sorts = values.len() <= MOST_CATEGORIES.min(filled.div_ceil(2)) || commonest * 2 > filled;
        if !sorts {
            if values.len() * 5 >= filled * 3 {
                self.add_doubles(name, &values);
            }
            return;
        }
        let is_rare = |places: &Vec<usize>| places.len() == 1 || places.len() * 100 <= self.count;
        let rare: Vec<_> = values.iter().filter(|(_, places)| is_rare(places) && self.count >= 8).collect();
        let text = match rare.as_slice() {
            [(value, places)] if !is_short(value) => {
                format!("{name} is unlike the rest in {}", count(places.len(), "item"))
            }
            [(value, places)] => format!("{name} is “{value}” in only {}", count(places.len(), "item")),
            many => format!("{name} has {}", count(many.len(), "rare value")),
        };
        self.note("rare", rare.into_iter().flat_map(|(_, places)| places).copied().collect(), |_| text);
        self.categories.push(category(name, values));
    }

    /// `32 writes · €1,284.10`
    pub fn size(&self) -> String {
        let totals = self.amounts.iter().map(|spread| format!(" · {}", spread.total));
        format!("{}{}", count(self.count, "write"), totals.collect::<String>())
    }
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
