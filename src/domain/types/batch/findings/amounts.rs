//! Amounts that are unlike the others, and sums that are split to stay under a rule.

use indexmap::IndexMap;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::columns::Column;
use super::{FindingKind, Findings};
use crate::domain::types::batch::item::Item;
use crate::domain::value::money::{self, Amount};
use crate::domain::value::text::{clip, count, grouped};

/// However alike the others are, an amount is ordinary up to this many times the median, and down to this part of it.
const ORDINARY_TIMES: f64 = 4.0;
const ORDINARY_PART: f64 = 20.0;
/// The middle half of a normal distribution is this many standard deviations wide.
const MIDDLE_HALF: f64 = 1.349;
/// A currency is rare in up to one row of so many.
const RARE_CURRENCY_IN: usize = 20;
/// From this many hundredths of a threshold on, an amount is just under it.
const JUST_UNDER: i64 = 75;

/// A number with which a rule compares an amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    pub value: Decimal,
    pub in_minor_units: bool,
}

impl Threshold {
    /// In the currency of `amount`.
    fn like(self, amount: &Amount) -> Option<Amount> {
        let minor = if self.in_minor_units { self.value } else { self.value.checked_div(amount.of(1).in_units())? };
        Some(amount.of(minor.to_i64()?))
    }
}

pub fn find(items: &[Item], findings: &mut Findings) {
    let amounts = || items.iter().enumerate().filter_map(|(at, item)| Some((at, item, item.amount.as_ref()?)));
    let mut alike = IndexMap::<(&str, &str), Vec<(f64, usize)>>::new();
    let mut by_currency = IndexMap::<&str, Vec<usize>>::new();
    for (at, item, amount) in amounts() {
        by_currency.entry(&amount.currency).or_default().push(at);
        if amount.minor != 0 {
            alike.entry((&item.action, &amount.currency)).or_default().push((size_of(amount), at));
        }
    }
    let has_one_action = items.iter().all(|item| item.action == items[0].action);
    let median_name = if has_one_action { "the median" } else { "the median of its action" };
    alike.into_values().for_each(|sizes| find_outliers(sizes, median_name, findings));
    for (currency, places) in &by_currency {
        find_negatives(items, places, findings);
        if places.len() * RARE_CURRENCY_IN <= items.len() && by_currency.len() > 1 {
            findings.add(FindingKind::RareCurrency, places.clone(), |n| {
                format!("{currency} is the currency of only {}", count(n, "row"))
            });
        }
    }
    let zeros = amounts().filter(|(.., amount)| amount.minor == 0).map(|(at, ..)| at);
    findings.add(FindingKind::Zero, zeros.collect(), |n| format!("{} of zero", count(n, "amount")));
}

pub fn size_of(amount: &Amount) -> f64 {
    amount.in_units().abs().to_f64().unwrap_or(f64::MAX)
}

/// Between which sizes an amount is ordinary.
pub struct Fences {
    pub lower: f64,
    pub median: f64,
    pub upper: f64,
}

impl Fences {
    /// Amounts spread by factors, so this goes by their logarithms. The more there are, the further the largest honest
    /// one lies from the median, and the fences move out with that.
    pub fn of(sorted_sizes: &[f64]) -> Fences {
        let [low, median, high] = [1, 2, 3].map(|quarter| sorted_sizes[(sorted_sizes.len() - 1) * quarter / 4]);
        let deviations = (2.0 * (sorted_sizes.len() as f64).ln()).sqrt() + 1.0;
        let factor = ((high / low).ln() / MIDDLE_HALF * deviations).exp();
        Fences { lower: median / factor.max(ORDINARY_PART), median, upper: median * factor.max(ORDINARY_TIMES) }
    }
}

fn find_outliers(mut sizes: Vec<(f64, usize)>, median_name: &str, findings: &mut Findings) {
    sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Fences { lower, median, upper } = Fences::of(&Vec::from_iter(sizes.iter().map(|(size, _)| *size)));

    let above = sizes.iter().rev().take_while(|(size, _)| *size > upper);
    let times = grouped((sizes[sizes.len() - 1].0 / median) as u64);
    findings.add(FindingKind::Outlier, above.map(|(_, at)| *at).collect(), |n| match n {
        1 => format!("1 amount is {times} times {median_name}"),
        _ => format!("{} are far above the rest, up to {times} times {median_name}", count(n, "amount")),
    });
    let below = sizes.iter().take_while(|(size, _)| *size < lower);
    findings.add(FindingKind::Outlier, below.map(|(_, at)| *at).collect(), |n| {
        format!("{} far below the rest", count(n, "amount"))
    });
}

/// A small total can hide large amounts that cancel out, so this says how much is taken off.
fn find_negatives(items: &[Item], places: &[usize], findings: &mut Findings) {
    let negative =
        |at: &usize| items[*at].amount.as_ref().filter(|amount| amount.minor < 0).map(|amount| (amount, *at));
    let mut negatives = Vec::from_iter(places.iter().filter_map(negative));
    negatives.sort_by_key(|(amount, _)| amount.minor);
    let (amounts, places): (Vec<&Amount>, Vec<usize>) = negatives.into_iter().unzip();
    if let Some(sum) = money::total(&amounts) {
        findings.add(FindingKind::Negative, places, |n| {
            format!("{} below zero: the total includes {sum}", count(n, "amount"))
        });
    }
}

pub fn find_splits(
    items: &[Item],
    columns: &[Column],
    thresholds: &IndexMap<String, Vec<Threshold>>,
    findings: &mut Findings,
) {
    let just_under = |item: &Item| {
        let amount = item.amount.as_ref()?;
        let limits = thresholds.get(&item.action)?.iter().filter_map(|threshold| threshold.like(amount));
        let is_near =
            |limit: &Amount| i128::from(amount.minor) * 100 >= i128::from(limit.minor) * i128::from(JUST_UNDER);
        limits
            .filter(|limit| (1..=limit.minor).contains(&amount.minor) && is_near(limit))
            .min_by_key(|limit| limit.minor)
    };
    let limits = Vec::from_iter(items.iter().map(just_under));
    // Where many are just under a limit, that is what they cost, and two for one party say nothing.
    let least_rows = if limits.iter().flatten().count() * 10 > items.len() { 3 } else { 2 };
    for column in columns.iter().filter(|column| column.identifies) {
        let mut splits = Vec::new();
        for rows in column.repeated() {
            let mut by_limit = IndexMap::<String, Vec<usize>>::new();
            for (at, limit) in rows.iter().filter_map(|at| Some((*at, limits[*at].as_ref()?))) {
                by_limit.entry(limit.to_string()).or_default().push(at);
            }
            for (limit, rows) in by_limit.into_iter().filter(|(_, rows)| rows.len() >= least_rows) {
                let (party, writes) = (clip(column.shown(&rows), 40), count(rows.len(), "write"));
                splits.push((format!("{} “{party}” has {writes} just under the {limit} rule", column.name), rows));
            }
        }
        let name = column.name;
        findings.add_each(FindingKind::Split, splits, |n| {
            format!("{} more of {name} have several writes just under a rule", grouped(n))
        });
    }
}
