//! A batch's items as a table. Its items never change, so all that sorting, grouping and searching need is worked out
//! once, and each of them then takes one pass over the rows.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rust_decimal::Decimal;
use serde::Serialize;

use super::{Batch, ShownFinding};
use crate::domain::types::batch::findings::key;
use crate::domain::types::batch::{Item, Manifest};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::money::{Amount, totals};
use crate::domain::value::text::{clip, spaced, suggest};

pub struct ItemTable {
    manifest: Arc<Manifest>,
    /// The action where there are several, then each field, and the amount last.
    pub columns: Vec<ItemColumn>,
    /// By place, why an item is in the sample or stands out.
    tags: HashMap<usize, Vec<String>>,
    /// For each item, all that is known of it, in lower case.
    pub(super) texts: Vec<String>,
}

pub struct ItemColumn {
    /// As a query spells it.
    pub name: String,
    source: Source,
    pub is_numeric: bool,
    /// For each item, its value in the form in which values are compared.
    pub(super) keys: Vec<String>,
    /// The places of all items, in this column's order.
    sorted: Vec<usize>,
    /// The place of the longest value.
    pub longest: usize,
}

enum Source {
    Action,
    Field(String),
    Amount,
}

/// The items that have one value in a column.
#[derive(Serialize)]
pub struct ItemGroup {
    pub key: String,
    pub count: usize,
    /// By currency.
    pub sums: Vec<Amount>,
}

impl ItemTable {
    pub fn of(batch: &Batch, findings: &[ShownFinding]) -> ItemTable {
        let items = batch.items();
        let fields = IndexSet::<&String>::from_iter(items.iter().flat_map(|item| &item.fields).map(|(name, _)| name));
        let has_several_actions = items.iter().any(|item| item.action != items[0].action);
        let action = (has_several_actions || fields.is_empty()).then_some(Source::Action);
        let amount = items.iter().any(|item| item.amount.is_some()).then_some(Source::Amount);
        let sources = action.into_iter().chain(fields.into_iter().cloned().map(Source::Field)).chain(amount);
        let columns = Vec::from_iter(sources.map(|source| ItemColumn::new(source, items)));

        let mut tags = HashMap::<usize, Vec<String>>::new();
        let found = findings.iter().flat_map(|finding| finding.places.iter().map(|at| (*at, spaced(finding.kind))));
        for (at, tag) in batch.manifest.sample.iter().cloned().chain(found) {
            let known = tags.entry(at).or_default();
            known.extend((!known.contains(&tag)).then_some(tag));
        }

        let text = |(at, item): (usize, &Item)| {
            let mut parts = vec![item.title.as_str(), &item.action, item.target.as_deref().unwrap_or_default()];
            parts.extend(item.fields.iter().map(|(_, value)| value.as_str()));
            parts.extend(columns.iter().map(|column| column.keys[at].as_str()));
            parts.extend(tags.get(&at).into_iter().flatten().map(String::as_str));
            parts.join("\n").to_lowercase()
        };
        let texts = items.iter().enumerate().map(text).collect();
        ItemTable { manifest: batch.manifest.clone(), columns, tags, texts }
    }

    pub fn items(&self) -> &[Item] {
        &self.manifest.items
    }

    pub fn tags(&self, place: usize) -> &[String] {
        self.tags.get(&place).map_or(&[], Vec::as_slice)
    }

    /// The place of the column that a person has named.
    pub fn column_named(&self, name: &str) -> Result<usize> {
        let wanted = name.trim().replace(' ', "_");
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
            let known = self.columns.iter().map(|column| &column.name);
            Kind::Invalid.because(format!("this batch has no column `{}`", clip(name, 40))).hint(suggest(name, known))
        })
    }

    /// Amounts go from the largest down, and all else from the least up.
    pub fn sorted(&self, places: &[usize], column: usize) -> Vec<usize> {
        let mut is_listed = vec![false; self.items().len()];
        places.iter().for_each(|at| is_listed[*at] = true);
        self.columns[column].sorted.iter().copied().filter(|at| is_listed[*at]).collect()
    }

    /// `places` by their values in a column. The group with the most items is first, or the one with the most money.
    pub fn grouped(&self, places: &[usize], column: usize, by_money: bool) -> Vec<Vec<usize>> {
        let keys = &self.columns[column].keys;
        let sorted = self.sorted(places, column);
        let mut groups = Vec::from_iter(sorted.chunk_by(|a, b| keys[*a] == keys[*b]).map(<[usize]>::to_vec));
        if by_money {
            let money = |rows: &[usize]| {
                rows.iter().map(|at| size(&self.items()[*at])).fold(Decimal::ZERO, Decimal::saturating_add)
            };
            groups.sort_by_cached_key(|rows| Reverse(money(rows)));
        } else {
            groups.sort_by_key(|rows| Reverse(rows.len()));
        }
        groups
    }

    /// `places` is one of [`ItemTable::grouped`].
    pub fn group(&self, places: &[usize], column: usize) -> ItemGroup {
        let key = self.columns[column].value(&self.items()[places[0]]).into_owned();
        ItemGroup { key, count: places.len(), sums: self.sums(places) }
    }

    /// By currency.
    pub fn sums(&self, places: &[usize]) -> Vec<Amount> {
        totals(places.iter().filter_map(|at| self.items()[*at].amount.as_ref()))
    }
}

impl ItemColumn {
    fn new(source: Source, items: &[Item]) -> ItemColumn {
        let name = match &source {
            Source::Action => "action".into(),
            Source::Field(name) => name.replace(' ', "_"),
            Source::Amount => "amount".into(),
        };
        let mut column = ItemColumn {
            name,
            source,
            is_numeric: true,
            keys: Vec::new(),
            sorted: Vec::from_iter(0..items.len()),
            longest: 0,
        };
        let values = Vec::from_iter(items.iter().map(|item| column.value(item)));
        column.longest = (0..values.len()).max_by_key(|at| values[*at].len()).unwrap_or(0);
        column.is_numeric =
            column.is_amount() || values.iter().all(|value| value.is_empty() || number(value).is_some());
        column.keys = values.iter().map(|value| column.key(value)).collect();

        let keys = &column.keys;
        match column.source {
            Source::Amount => column.sorted.sort_by_cached_key(|at| (Reverse(size(&items[*at])), &keys[*at])),
            _ if column.is_numeric => column.sorted.sort_by_cached_key(|at| (number(&keys[*at]), &keys[*at])),
            _ => column.sorted.sort_by_key(|at| &keys[*at]),
        }
        column
    }

    pub fn is_amount(&self) -> bool {
        matches!(self.source, Source::Amount)
    }

    /// The name of the field that it shows.
    pub(super) fn field(&self) -> Option<&str> {
        if let Source::Field(name) = &self.source { Some(name) } else { None }
    }

    pub fn has_one_value(&self) -> bool {
        self.sorted.first().map(|at| &self.keys[*at]) == self.sorted.last().map(|at| &self.keys[*at])
    }

    pub fn has_repeats(&self) -> bool {
        self.sorted.windows(2).any(|pair| self.keys[pair[0]] == self.keys[pair[1]])
    }

    pub fn value<'a>(&self, item: &'a Item) -> Cow<'a, str> {
        match &self.source {
            Source::Action => item.action.as_str().into(),
            Source::Field(name) => item.field(name).unwrap_or_default().into(),
            Source::Amount => item.amount.as_ref().map(Amount::to_string).unwrap_or_default().into(),
        }
    }

    /// Text is compared as the findings compare it. A number keeps its sign.
    pub(super) fn key(&self, value: &str) -> String {
        if self.is_numeric { value.into() } else { key(value) }
    }
}

pub(super) fn number(text: &str) -> Option<Decimal> {
    text.parse().ok()
}

fn size(item: &Item) -> Decimal {
    item.amount.as_ref().map_or(Decimal::ZERO, |amount| amount.in_units().abs())
}
