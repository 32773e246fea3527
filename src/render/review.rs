//! An approver's place in a batch: what is listed, what is selected, and what has been opened or left out.

use std::collections::HashSet;
use std::sync::Arc;

use super::keymap::Motion;
use crate::domain::value::error::Result;
use crate::operator::{Batch, ItemPage, ItemQuery, ItemTable, Picks, ShownFinding, Tone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Before a decision the sample, and after it the trouble.
    Attention,
    Column(usize),
    Number,
}

/// The listed items by their values in one column.
pub struct Grouping {
    pub column: usize,
    pub by_money: bool,
    /// For each group, the places of its items.
    pub groups: Vec<Vec<usize>>,
    pub selected: usize,
}

pub struct Review {
    pub table: Arc<ItemTable>,
    pub picks: Picks,
    /// Whether all items are listed, and not just the sample.
    pub all: bool,
    pub order: Order,
    filter: String,
    query: ItemQuery,
    /// The finding whose rows alone are listed: its place among the findings, and those rows.
    pub finding: Option<(usize, HashSet<usize>)>,
    pub grouping: Option<Grouping>,
    /// Places among the batch's items, in the order shown.
    pub listed: Vec<usize>,
    pub selected: Option<usize>,
    /// The last item outside the sample that was read.
    pub read: Option<Arc<ItemPage>>,
}

impl Review {
    pub fn new(table: Arc<ItemTable>, batch: &Batch, picks: Picks) -> Review {
        Review {
            table,
            picks,
            all: batch.large,
            order: Order::Attention,
            filter: String::new(),
            query: ItemQuery::default(),
            finding: None,
            grouping: None,
            listed: Vec::new(),
            selected: None,
            read: None,
        }
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    /// A filter that cannot be read leaves the last one in place.
    pub fn set_filter(&mut self, filter: String) -> Result<()> {
        self.query = ItemQuery::parse(&filter, &self.table, false)?;
        self.filter = filter;
        Ok(())
    }

    /// Drops the filter, the finding and the grouping.
    pub fn widen(&mut self) {
        self.filter.clear();
        self.query = ItemQuery::default();
        self.finding = None;
        self.grouping = None;
    }

    pub fn is_narrowed(&self) -> bool {
        !self.filter.is_empty() || self.finding.is_some() || self.grouping.is_some()
    }

    /// Whether the operator is at work on the table, which then takes the room of the summary.
    pub fn is_arranged(&self) -> bool {
        self.is_narrowed() || self.order != Order::Attention
    }

    /// The next finding that still has rows in the batch, so that leaving each out in turn never puts one back.
    pub fn next_finding(&self, findings: &[ShownFinding], batch: &Batch) -> Option<usize> {
        let first = self.finding.as_ref().map_or(0, |(at, _)| at + 1);
        (first..findings.len()).find(|at| !batch.are_left_out(&findings[*at].places, &self.picks))
    }

    /// Lists the rows of the next finding, or of the one before. Past either end, it lists all again.
    pub fn step_finding(&mut self, findings: &[ShownFinding], batch: &Batch, forwards: bool) {
        let current = self.finding.as_ref().map_or(findings.len(), |(at, _)| *at);
        let next = match forwards {
            true => self.next_finding(findings, batch),
            false => (0..current).rfind(|at| !findings[*at].places.is_empty()),
        };
        self.widen();
        self.finding = next.map(|at| (at, findings[at].places.iter().copied().collect()));
        self.selected = None;
    }

    /// After a decision there is no sample, so all are listed.
    pub fn lists_all(&self, batch: &Batch) -> bool {
        self.all || batch.sample.is_empty() || self.is_arranged()
    }

    /// Brings `listed` and the groups up to date.
    pub fn list(&mut self, batch: &Batch) {
        let due = batch.to_open(&self.picks);
        let sample: Vec<usize> = batch.sample.iter().map(|item| item.place).collect();
        let in_sample = |at: &usize| sample.iter().chain(&due).position(|sampled| sampled == at);

        let mut listed = self.query.find(&self.table, batch, &self.picks);
        if let Some((_, rows)) = &self.finding {
            listed.retain(|at| rows.contains(at));
        }
        if !self.lists_all(batch) {
            listed.retain(|at| in_sample(at).is_some());
        }
        match self.order {
            Order::Attention if sample.is_empty() => {
                listed.sort_by_cached_key(|at| !matches!(batch.outcome(*at).1, Tone::Warning | Tone::Bad))
            }
            Order::Attention => listed.sort_by_cached_key(|at| in_sample(at).unwrap_or(usize::MAX)),
            Order::Column(column) => listed = self.table.sorted(&listed, column),
            Order::Number => {}
        }
        if let Some(grouping) = &mut self.grouping {
            grouping.groups = self.table.grouped(&listed, grouping.column, grouping.by_money);
            grouping.selected = grouping.selected.min(grouping.groups.len().saturating_sub(1));
        }
        self.selected = self.selected.filter(|at| listed.contains(at)).or(self.selected.and(listed.first().copied()));
        self.listed = listed;
    }

    pub fn row(&self) -> Option<usize> {
        self.listed.iter().position(|at| Some(*at) == self.selected)
    }

    pub fn step(&mut self, motion: Motion) {
        if let Some(grouping) = &mut self.grouping {
            grouping.selected = motion.from(grouping.selected, grouping.groups.len().saturating_sub(1), 1);
            return;
        }
        let last = self.listed.len().saturating_sub(1);
        let to = match (self.row(), motion) {
            (None, Motion::Down) => 0,
            (row, _) => motion.from(row.unwrap_or(0), last, 1),
        };
        self.selected = self.listed.get(to).copied();
    }

    /// Lists the selected group's rows. Without one, it goes to the next item that must be opened, or just to the next.
    pub fn open_next(&mut self, batch: &Batch) {
        if self.grouping.is_some() {
            return self.list_selected_group();
        }
        let due =
            batch.to_open(&self.picks).into_iter().filter(|at| Some(*at) != self.selected && !batch.sample.is_empty());
        let due = Vec::from_iter(due);
        match due.iter().find(|at| self.listed.contains(at)).or(due.first()) {
            Some(next) => {
                self.selected = Some(*next);
                if !self.listed.contains(next) {
                    self.widen();
                }
            }
            None => self.step(Motion::Down),
        }
    }

    fn list_selected_group(&mut self) {
        let Some(grouping) = self.grouping.take() else { return };
        let Some(rows) = grouping.groups.get(grouping.selected) else { return };
        let column = &self.table.columns[grouping.column];
        let part = ItemQuery::part_for(column, &column.value(&self.table.items()[rows[0]]));
        // Only a filter that has all the parts it may have fails, and then the rows stay as they are.
        let _ = self.set_filter(format!("{} {part}", self.filter).trim_start().to_owned());
    }

    /// The places of the selected item, or of the selected group's.
    pub fn selected_places(&self) -> Vec<usize> {
        match &self.grouping {
            Some(grouping) => grouping.groups.get(grouping.selected).cloned().unwrap_or_default(),
            None => Vec::from_iter(self.selected),
        }
    }

    pub fn places_not_listed(&self) -> Vec<usize> {
        let listed = HashSet::<&usize>::from_iter(&self.listed);
        (0..self.table.items().len()).filter(|at| !listed.contains(at)).collect()
    }

    /// The amount comes first, since it is the usual one to sort by.
    pub fn next_order(&mut self) {
        if let Some(grouping) = &mut self.grouping {
            grouping.by_money = !grouping.by_money;
            grouping.selected = 0;
            return;
        }
        let mut columns = self.columns_that_differ();
        columns.sort_by_key(|at| !self.table.columns[*at].is_amount());
        let orders = Vec::from_iter([Order::Attention].into_iter().chain(columns.into_iter().map(Order::Column)));
        self.order = match orders.iter().position(|order| *order == self.order) {
            Some(at) => orders.get(at + 1).copied().unwrap_or(Order::Number),
            None => Order::Attention,
        };
        self.selected = None;
    }

    /// A column in which no value repeats is passed over. After the last column, the rows are listed again.
    pub fn next_grouping(&mut self) {
        let current = self.grouping.as_ref().map(|grouping| grouping.column);
        let next = self
            .columns_that_differ()
            .into_iter()
            .find(|at| Some(*at) > current && self.table.columns[*at].has_repeats());
        self.grouping = next.map(|column| Grouping { column, by_money: false, groups: Vec::new(), selected: 0 });
        self.selected = None;
    }

    fn columns_that_differ(&self) -> Vec<usize> {
        let columns = &self.table.columns;
        (0..columns.len()).filter(|at| !columns[*at].has_one_value()).collect()
    }

    /// The selected item in full, once it has been read.
    pub fn item<'a>(&'a self, batch: &'a Batch) -> Option<&'a ItemPage> {
        batch.sample.iter().chain(self.read.as_deref()).find(|item| Some(item.place) == self.selected)
    }
}
