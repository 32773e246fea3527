//! An approver's place in a batch: what is listed, what is selected, and what has been opened or left out.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::keymap::Motion;
use crate::domain::types::batch::Item;
use crate::domain::value::number::{Notation, read_decimal};
use crate::domain::value::text::spaced;
use crate::operator::{Batch, ItemPage, Picks, ShownFinding, Tone};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// Before a decision the sample, and after it the trouble.
    #[default]
    Attention,
    Amount,
    Title,
    Number,
}

#[derive(Default)]
pub struct Review {
    pub picks: Picks,
    /// Whether all items are listed, and not just the sample.
    pub all: bool,
    pub order: Order,
    pub filter: String,
    /// The finding whose rows alone are listed: its place among the findings, and those rows.
    pub finding: Option<(usize, HashSet<usize>)>,
    /// Places among the batch's items, in the order shown.
    pub listed: Vec<usize>,
    pub selected: Option<usize>,
    /// The last item outside the sample that was read.
    pub read: Option<Arc<ItemPage>>,
    /// Why an item is in the sample, or stands out.
    pub tags: HashMap<usize, Vec<String>>,
}

impl Review {
    pub fn of(batch: &Batch, findings: &[ShownFinding]) -> Review {
        let mut tags = HashMap::<usize, Vec<String>>::new();
        let found = findings.iter().flat_map(|finding| finding.places.iter().map(|at| (*at, spaced(finding.kind))));
        for (at, tag) in batch.manifest.sample.iter().cloned().chain(found) {
            let known = tags.entry(at).or_default();
            known.extend((!known.contains(&tag)).then_some(tag));
        }
        Review { all: batch.large, tags, ..Review::default() }
    }

    /// Lists the rows of the next finding that has any, or of the one before. Past either end, it lists all again.
    pub fn step_finding(&mut self, findings: &[ShownFinding], forwards: bool) {
        let current = self.finding.as_ref().map(|(at, _)| *at);
        let mut with_rows = (0..findings.len()).filter(|at| !findings[*at].places.is_empty());
        let next = match forwards {
            true => with_rows.find(|at| current.is_none_or(|current| *at > current)),
            false => with_rows.rfind(|at| current.is_none_or(|current| *at < current)),
        };
        self.finding = next.map(|at| (at, findings[at].places.iter().copied().collect()));
        self.filter.clear();
    }

    /// After a decision there is no sample, so all are listed.
    pub fn lists_all(&self, batch: &Batch) -> bool {
        self.all || batch.sample.is_empty() || !self.filter.is_empty() || self.finding.is_some()
    }

    pub fn list(&mut self, batch: &Batch) {
        let items = batch.items();
        let due = batch.to_open(&self.picks);
        let sample: Vec<usize> = batch.sample.iter().map(|item| item.place).collect();
        let in_sample = |at: &usize| sample.iter().chain(&due).position(|sampled| sampled == at);
        let all = self.lists_all(batch);
        let words = self.filter.to_lowercase();
        let mut listed = Vec::from_iter(0..items.len());
        listed.retain(|at| self.finding.as_ref().is_none_or(|(_, rows)| rows.contains(at)));
        listed.retain(|at| {
            (all || in_sample(at).is_some()) && words.split_whitespace().all(|word| self.matches(batch, *at, word))
        });
        match self.order {
            Order::Attention if sample.is_empty() => {
                listed.sort_by_key(|at| !matches!(batch.outcome(*at).1, Tone::Warning | Tone::Bad))
            }
            Order::Attention => listed.sort_by_cached_key(|at| in_sample(at).unwrap_or(usize::MAX)),
            Order::Amount => {
                listed.sort_by_key(|at| Reverse(items[*at].amount.as_ref().map(|amount| amount.in_units().abs())))
            }
            Order::Title => listed.sort_by_key(|at| &items[*at].title),
            Order::Number => {}
        }
        self.selected = self.selected.filter(|at| listed.contains(at)).or(self.selected.and(listed.first().copied()));
        self.listed = listed;
    }

    /// `#12` is a number, `>100` and `<5` are amounts, and any other word is looked for in all that is known of it.
    fn matches(&self, batch: &Batch, at: usize, word: &str) -> bool {
        let Item { number, title, action, target, amount, fields, .. } = &batch.items()[at];
        let bound = |sign| read_decimal(word.strip_prefix(sign)?, Notation::Unsure).ok()?.as_decimal();
        let units = amount.as_ref().map(|amount| amount.in_units());
        match (word.strip_prefix('#').and_then(|number| number.parse::<usize>().ok()), bound('>'), bound('<')) {
            (Some(wanted), ..) => *number == wanted,
            (_, Some(least), _) => units.is_some_and(|units| units > least),
            (.., Some(most)) => units.is_some_and(|units| units < most),
            _ => {
                let (_, _, outcome, note) = batch.outcome(at);
                let state = if batch.is_left_out(at, &self.picks) { "left out" } else { outcome };
                let texts = [title, action].into_iter().chain(target).chain(fields.iter().map(|(_, value)| value));
                let mut texts =
                    texts.chain(self.tags.get(&at).into_iter().flatten()).map(String::as_str).chain([state, note]);
                texts.any(|text| text.to_lowercase().contains(word))
            }
        }
    }

    pub fn row(&self) -> Option<usize> {
        self.listed.iter().position(|at| Some(*at) == self.selected)
    }

    pub fn step(&mut self, motion: Motion) {
        let last = self.listed.len().saturating_sub(1);
        let to = match (motion, self.row()) {
            (Motion::Bottom, _) => last,
            (Motion::To(row), _) => row.min(last),
            (Motion::Top, _) | (_, None) => 0,
            (Motion::Up | Motion::PageUp, Some(row)) => row.saturating_sub(1),
            (Motion::Down | Motion::PageDown, Some(row)) => (row + 1).min(last),
        };
        self.selected = self.listed.get(to).copied();
    }

    /// Goes to the next item that must be opened, or else just to the next.
    pub fn open_next(&mut self, batch: &Batch) {
        let due = batch.to_open(&self.picks).into_iter().find(|at| Some(*at) != self.selected);
        match due.filter(|_| !batch.sample.is_empty()) {
            Some(due) if self.listed.contains(&due) => self.selected = Some(due),
            Some(due) => {
                self.selected = Some(due);
                self.filter.clear();
                self.finding = None;
            }
            None => self.step(Motion::Down),
        }
    }

    /// Leaves `places` out, or puts them back if they all are out already.
    pub fn toggle(&mut self, batch: &Batch, places: &[usize]) {
        let steps = places.iter().map(|at| batch.items()[*at].step).filter(|step| !batch.left_out.contains(step));
        if steps.clone().all(|step| self.picks.left_out.contains(&step)) {
            self.picks.left_out = &self.picks.left_out - &steps.collect();
        } else {
            self.picks.left_out.extend(steps);
        }
    }

    pub fn keep_only_listed(&mut self, batch: &Batch) {
        let listed: HashSet<_> = self.listed.iter().collect();
        let others = batch.items().iter().enumerate().filter(|(at, _)| !listed.contains(at));
        self.picks.left_out.extend(others.map(|(_, item)| item.step));
    }

    pub fn next_order(&mut self) {
        self.order = match self.order {
            Order::Attention => Order::Amount,
            Order::Amount => Order::Title,
            Order::Title => Order::Number,
            Order::Number => Order::Attention,
        };
    }

    /// The selected item in full, once it has been read.
    pub fn item<'a>(&'a self, batch: &'a Batch) -> Option<&'a ItemPage> {
        batch.sample.iter().chain(self.read.as_deref()).find(|item| Some(item.place) == self.selected)
    }
}
