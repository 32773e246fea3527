//! The rows of a batch that an approver should look at first.
//!
//! Findings are computed from the items and from earlier batches, and know no field by its name. Each file here looks
//! for one kind of pattern. An honest batch must stay quiet, so each says what it takes for ordinary.

mod amounts;
mod columns;
mod history;
mod identities;
mod lookalikes;
#[cfg(test)]
mod planted;
pub mod single;

use crate::domain::types::step::StepState;
use crate::domain::value::time::Span;
use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::summary::is_short;
use crate::domain::value::money::{Amount, totals};
use crate::domain::value::text::{clip, count};
use columns::Column;

pub use amounts::Threshold;
pub use columns::key;
pub use history::{EarlierBatch, History};

/// How far back findings look.
pub const RECENT: Span = Span::hours(24 * 100);
/// The states of a write that has gone, or may have, or is about to.
pub const GOING_OR_GONE: [StepState; 7] = [
    StepState::Blocked,
    StepState::Queued,
    StepState::Sending,
    StepState::Accepted,
    StepState::InDoubt,
    StepState::Succeeded,
    StepState::CompensationFailed,
];

/// Of one pattern in one field, this many get a finding each, and the rest share one.
const MOST_APART: usize = 3;
const MOST_RULES: usize = 12;

crate::domain::words! {
    pub enum FindingKind {
        Outlier, Negative, Zero, RareCurrency, Split, Shared, Lookalike, PaidBefore, Changed, Size, Repeat, Double, Rule, Rare,
    }
}

impl FindingKind {
    /// How surely it is a fault or a fraud, from 1 to 10.
    fn doubt(self) -> f64 {
        match self {
            FindingKind::Split | FindingKind::Lookalike | FindingKind::Changed => 10.0,
            FindingKind::Shared | FindingKind::Negative => 8.0,
            FindingKind::Outlier | FindingKind::PaidBefore | FindingKind::Repeat => 7.0,
            FindingKind::Double | FindingKind::RareCurrency => 5.0,
            FindingKind::Zero | FindingKind::Size => 3.0,
            FindingKind::Rule | FindingKind::Rare => 1.0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchFinding {
    pub kind: FindingKind,
    /// One sentence.
    pub text: String,
    /// The places of its items, the most telling first. There are none if it is about the whole batch.
    pub places: Vec<usize>,
}

impl BatchFinding {
    /// By currency.
    pub fn sums(&self, items: &[Item]) -> Vec<Amount> {
        totals(self.places.iter().filter_map(|at| items.get(*at)?.amount.as_ref()))
    }
}

/// What the findings are measured against, besides the items themselves.
#[derive(Default)]
pub struct Background {
    /// By action, the amounts at which its rules begin to apply.
    pub thresholds: IndexMap<String, Vec<Threshold>>,
    pub history: History,
}

#[derive(Default)]
struct Findings(Vec<BatchFinding>);

impl Findings {
    /// `text` is given the number of rows.
    fn add(&mut self, kind: FindingKind, places: Vec<usize>, text: impl FnOnce(usize) -> String) {
        if !places.is_empty() {
            self.0.push(BatchFinding { kind, text: text(places.len()), places });
        }
    }

    /// A finding for each of the largest `groups`, and one for all the others. `rest` is given their number.
    fn add_each(
        &mut self,
        kind: FindingKind,
        mut groups: Vec<(String, Vec<usize>)>,
        rest: impl FnOnce(usize) -> String,
    ) {
        groups.sort_by_key(|(_, places)| Reverse(places.len()));
        let others = groups.split_off(if groups.len() > MOST_APART + 1 { MOST_APART } else { groups.len() });
        for (text, places) in groups {
            self.add(kind, places, |_| text);
        }
        let how_many = others.len();
        self.add(kind, others.into_iter().flat_map(|(_, places)| places).collect(), |_| rest(how_many));
    }
}

/// The worst first.
pub fn find(items: &[Item], background: &Background) -> Vec<BatchFinding> {
    let columns = Column::all_of(items);
    let mut findings = Findings::default();
    amounts::find(items, &mut findings);
    amounts::find_splits(items, &columns, &background.thresholds, &mut findings);
    identities::find(&columns, &mut findings);
    lookalikes::find(&columns, &background.history, &mut findings);
    history::find(items, &columns, &background.history, &mut findings);
    find_reasons(items, &mut findings);
    find_doubles(items, &mut findings);
    columns.iter().for_each(|column| find_rare_values(column, items.len(), &mut findings));
    ranked(findings.0, items)
}

/// By doubt and by money. Of two findings about the very same rows, only the graver stays.
fn ranked(mut findings: Vec<BatchFinding>, items: &[Item]) -> Vec<BatchFinding> {
    let size = |item: &Item| Some(item.amount.as_ref()?.in_units().abs());
    let mut sizes = Vec::from_iter(items.iter().filter_map(size));
    sizes.sort();
    let usual = sizes.get(sizes.len() / 2).copied().filter(|usual| *usual > Decimal::ZERO);
    // A row without an amount counts as a usual one.
    let in_usual_rows =
        |at: &usize| size(&items[*at]).zip(usual).and_then(|(size, usual)| size.checked_div(usual)?.to_f64());
    let weight = |finding: &BatchFinding| {
        let money: f64 = finding.places.iter().map(|at| in_usual_rows(at).unwrap_or(1.0)).sum();
        (finding.kind.doubt() * (3.0 + money).ln() * 1_000.0) as i64
    };
    findings.sort_by_cached_key(|finding| Reverse(weight(finding)));
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        let mut places = finding.places.clone();
        places.sort_unstable();
        // A rule's message and a repeat say something of their own.
        seen.insert(places) || matches!(finding.kind, FindingKind::Rule | FindingKind::Repeat | FindingKind::Size)
    });
    findings
}

fn find_reasons(items: &[Item], findings: &mut Findings) {
    let repeats = (0..items.len()).filter(|at| items[*at].repeats.is_some());
    findings
        .add(FindingKind::Repeat, repeats.collect(), |n| format!("{} may repeat an earlier one", count(n, "write")));
    let mut reasons = IndexMap::<&str, Vec<usize>>::new();
    for (at, item) in items.iter().enumerate() {
        item.reasons.iter().for_each(|reason| reasons.entry(reason).or_default().push(at));
    }
    for (reason, places) in reasons.into_iter().take(MOST_RULES) {
        findings.add(FindingKind::Rule, places, |n| format!("{}: {}", count(n, "item"), reason.trim_end_matches('.')));
    }
}

fn find_doubles(items: &[Item], findings: &mut Findings) {
    let mut targets = IndexMap::<&str, Vec<usize>>::new();
    for (at, item) in items.iter().enumerate() {
        item.target.iter().for_each(|target| targets.entry(target).or_default().push(at));
    }
    targets.retain(|_, places| places.len() > 1);
    targets.sort_by_key(|_, places| Reverse(places.len()));
    let text = match targets.first() {
        Some((target, places)) if targets.len() == 1 => {
            format!("The target “{}” has {}", clip(target, 40), count(places.len(), "row"))
        }
        _ => format!("{} have more than one row", count(targets.len(), "target")),
    };
    findings.add(FindingKind::Double, targets.into_values().flatten().collect(), |_| text);
}

fn find_rare_values(column: &Column, rows: usize, findings: &mut Findings) {
    let is_rare = |places: &Vec<usize>| places.len() == 1 || places.len() * 100 <= rows;
    let rare =
        Vec::from_iter(column.groups.values().filter(|places| column.sorts_rows && rows >= 8 && is_rare(places)));
    let name = column.name;
    let text = match rare.as_slice() {
        [places] if is_short(column.shown(places)) => {
            format!("{name} is “{}” in only {}", column.shown(places), count(places.len(), "item"))
        }
        [places] => format!("{name} is unlike the rest in {}", count(places.len(), "item")),
        many => format!("{name} has {}", count(many.len(), "rare value")),
    };
    findings.add(FindingKind::Rare, rare.into_iter().flatten().copied().collect(), |_| text);
}
