//! What earlier writes of its action say about one write that waits for approval by itself.

use std::collections::HashSet;

use super::amounts::{Fences, size_of};
use super::columns::{Column, key};
use super::{FindingKind, lookalikes};
use crate::domain::types::batch::Item;
use crate::domain::value::text::{clip, count, grouped, list};

/// It takes this many earlier amounts to tell which are ordinary.
const ENOUGH_AMOUNTS: usize = 10;
/// Where parties are few, this many must have kept their details for that to be the rule.
const ENOUGH_PARTIES: usize = 2;

/// The first of `items` is the write, and the others are the earlier ones, the latest first.
pub fn find(items: &[Item]) -> Vec<(FindingKind, String)> {
    let Some((write, earlier)) = items.split_first().filter(|(_, earlier)| !earlier.is_empty()) else {
        return Vec::new();
    };
    let before = Column::all_of(earlier);
    let mut found = Vec::new();
    found.extend(
        before.iter().filter_map(|party| changed(write, party, &before)).map(|text| (FindingKind::Changed, text)),
    );
    found.extend(Column::all_of(items).iter().filter_map(lookalike).map(|text| (FindingKind::Lookalike, text)));
    found.extend(outlier(write, earlier).map(|text| (FindingKind::Outlier, text)));
    found
}

/// A known `party` with details that it has never had.
fn changed(write: &Item, party: &Column, columns: &[Column]) -> Option<String> {
    let value = write.field(party.name)?;
    let rows = party.groups.get(&key(value))?;
    let has_changed = |detail: &&Column| {
        let Some(now) = write.field(detail.name).filter(|now| !now.is_empty()) else { return false };
        // What names the target, as an order does, is expected to be new.
        let names_target = write.target.as_deref().is_some_and(|target| target.contains(now));
        let had = Vec::from_iter(rows.iter().filter_map(|at| detail.key_at(*at)));
        !names_target && !had.is_empty() && !had.contains(&key(now).as_str()) && belongs_to(detail, party)
    };
    let with_earlier = |detail: &Column| format!("{} than “{}”", detail.name, clip(detail.shown(rows), 40));
    let details = list(columns.iter().filter(has_changed).map(with_earlier));
    (!details.is_empty())
        .then(|| format!("{} “{}” has another {details}, which it had before", party.name, clip(value, 40)))
}

/// Whether each party has a `detail` of its own, as with an account, and has tended to keep it.
fn belongs_to(detail: &Column, party: &Column) -> bool {
    let keeping = party.repeated().filter(|rows| detail.variety_in(rows) == 1).count();
    let is_own = detail.groups.len() * 2 > party.groups.len();
    let is_telling = (party.identifies && detail.identifies) || (keeping >= ENOUGH_PARTIES && detail.groups.len() > 1);
    is_own && is_telling && keeping * 2 >= party.repeated().count()
}

fn lookalike(column: &Column) -> Option<String> {
    let known = HashSet::from_iter(column.values[1..].iter().flatten().map(|value| key(value)));
    let value = column.values[0].filter(|_| !lookalikes::in_column(column, &known).is_empty())?;
    Some(format!("{} “{}” looks like one in earlier writes, and is not", column.name, clip(value, 40)))
}

fn outlier(write: &Item, earlier: &[Item]) -> Option<String> {
    let amount = write.amount.as_ref()?;
    let alike = earlier
        .iter()
        .filter_map(|item| item.amount.as_ref())
        .filter(|it| it.currency == amount.currency && it.minor != 0);
    let mut sizes = Vec::from_iter(alike.map(size_of));
    sizes.sort_by(f64::total_cmp);
    let fences = (sizes.len() >= ENOUGH_AMOUNTS).then(|| Fences::of(&sizes))?;
    let times = grouped((size_of(amount) / fences.median) as u64);
    (size_of(amount) > fences.upper)
        .then(|| format!("{amount} is {times} times the median of {}", count(sizes.len(), "earlier write")))
}
