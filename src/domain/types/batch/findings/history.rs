//! What earlier writes say about a batch: what was paid before, whose account has changed, and how large batches are.

use crate::domain::value::time::Time;
use jiff::tz::TimeZone;
use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::columns::{Column, key};
use super::identities::goes_with;
use super::{BatchFinding, FindingKind, Findings};
use crate::domain::types::batch::item::Item;
use crate::domain::value::money::{Amount, totals};
use crate::domain::value::text::{clip, count, grouped, list};

/// A batch is unlike the last one from this many times its size on, either way.
const UNLIKE_FROM: usize = 2;
/// Up to one row in so many is an exception. More show that the same targets or parties are served each time.
const EXCEPTION_IN: usize = 10;
const ENOUGH_TO_TELL: usize = 3;

/// The items of an earlier batch that were approved.
pub struct EarlierBatch(pub Vec<Item>);

#[derive(Default)]
pub struct History {
    /// Those of the same tenant and action, the newest first.
    pub batches: Vec<EarlierBatch>,
    /// The actions and targets of this batch that a recent write has too, whether that was in a batch or not.
    /// Each has the time and the amount of the latest such write.
    pub recent_writes: HashMap<(String, String), (Time, Option<Amount>)>,
}

impl History {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.batches.iter().flat_map(|batch| &batch.0)
    }

    pub(super) fn values_of<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.items().filter_map(move |item| value_of(item, field))
    }

    /// `The last batch of this action had 1,840 writes for €71,020.00.`
    pub fn last_batch_in_words(&self) -> Option<String> {
        Some(format!("The last batch of this action had {}.", size_in_words(&self.batches.first()?.0)))
    }
}

fn value_of<'a>(item: &'a Item, field: &str) -> Option<&'a str> {
    item.field(field).filter(|value| !value.is_empty())
}

fn sums(items: &[Item]) -> Vec<Amount> {
    totals(items.iter().filter_map(|item| item.amount.as_ref()))
}

fn size_in_words(items: &[Item]) -> String {
    let money = list(sums(items).iter().map(Amount::to_string));
    format!("{}{}{money}", count(items.len(), "write"), if money.is_empty() { "" } else { " for " })
}

pub(super) fn find(items: &[Item], columns: &[Column], history: &History, findings: &mut Findings) {
    find_recent_targets(items, history, findings);
    let identifying = Vec::from_iter(columns.iter().filter(|column| column.identifies));
    let mut known_parties = IndexSet::new();
    for party in &identifying {
        for detail in identifying.iter().filter(|detail| detail.name != party.name) {
            find_changed(party, detail, history, findings);
        }
        let known = HashSet::<String>::from_iter(history.values_of(party.name).map(key));
        known_parties
            .extend(party.groups.iter().filter(|(value, _)| known.contains(*value)).flat_map(|(_, rows)| rows));
    }
    // This is the weakest sign, so it leaves out the rows that have a finding already.
    let named = HashSet::<usize>::from_iter(findings.0.iter().flat_map(|finding| finding.places.iter().copied()));
    let is_exception = known_parties.len() * EXCEPTION_IN <= items.len();
    let rows = known_parties.into_iter().filter(|at| is_exception && !named.contains(at)).collect();
    findings.add(FindingKind::Rare, rows, |n| format!("{} for someone who was in a recent batch too", count(n, "row")));
    compare_size(items, history, findings);
}

fn find_recent_targets(items: &[Item], history: &History, findings: &mut Findings) {
    let earlier = |item: &Item| history.recent_writes.get(&(item.action.clone(), item.target.clone()?));
    let rows =
        Vec::from_iter((0..items.len()).filter(|at| earlier(&items[*at]).is_some() && items[*at].repeats.is_none()));
    let text = match rows.as_slice() {
        [only] if let Some((at, amount)) = earlier(&items[*only]) => {
            let target = clip(items[*only].target.as_deref().unwrap_or_default(), 40);
            let amount = amount.as_ref().map(|amount| format!(" for {amount}")).unwrap_or_default();
            format!("“{target}” had such a write{amount} on {}", at.written(&TimeZone::UTC, "%-d %B"))
        }
        many => format!("{} targets have had such a write recently", grouped(many.len())),
    };
    // A monthly batch for the same targets is ordinary, but so might a batch look that is sent a second time.
    let kind = if rows.len() * EXCEPTION_IN <= items.len().max(EXCEPTION_IN) {
        FindingKind::PaidBefore
    } else {
        FindingKind::Rare
    };
    findings.add(kind, rows, |_| text);
}

/// A known `party` with a `detail` that it has never had, where parties otherwise keep theirs.
fn find_changed(party: &Column, detail: &Column, history: &History, findings: &mut Findings) {
    let mut earlier = HashMap::<String, HashSet<String>>::new();
    for item in history.items() {
        if let Some((party, detail)) = value_of(item, party.name).zip(value_of(item, detail.name)) {
            earlier.entry(key(party)).or_default().insert(key(detail));
        }
    }
    let (mut kept, mut changed) = (0, Vec::new());
    for at in 0..party.values.len() {
        match party.key_at(at).and_then(|party| earlier.get(party)).zip(detail.key_at(at)) {
            Some((had, has)) if had.contains(has) => kept += 1,
            Some(_) => changed.push(at),
            None => {}
        }
    }
    let is_steady = (kept >= ENOUGH_TO_TELL && kept > changed.len()) || goes_with(party, detail);
    let text = match changed.as_slice() {
        [only] => {
            format!("{} “{}” has another {} than before", party.name, clip(party.shown(&[*only]), 40), detail.name)
        }
        many => {
            format!("{} rows have a known {} with another {} than before", grouped(many.len()), party.name, detail.name)
        }
    };
    findings.add(FindingKind::Changed, if is_steady { changed } else { Vec::new() }, |_| text);
}

fn compare_size(items: &[Item], history: &History, findings: &mut Findings) {
    let Some(EarlierBatch(last)) = history.batches.first() else { return };
    let is_unlike = |a: u128, b: u128| a.max(b) >= a.min(b) * UNLIKE_FROM as u128;
    let then = sums(last);
    let total_is_unlike = sums(items).iter().any(|now| {
        then.iter().any(|then| {
            then.unit() == now.unit() && is_unlike(then.minor.unsigned_abs().into(), now.minor.unsigned_abs().into())
        })
    });
    if total_is_unlike || is_unlike(items.len() as u128, last.len() as u128) {
        let text = format!("It has {}, and the last batch had {}", size_in_words(items), size_in_words(last));
        findings.0.push(BatchFinding { kind: FindingKind::Size, text, places: Vec::new() });
    }
}
