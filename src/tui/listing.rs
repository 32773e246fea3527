//! A queue's rows and the selection in it. The selection follows the case, not the row.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::domain::projection::filter::{Grouping, Order};
use crate::domain::types::case::CaseQueue;
use crate::domain::value::ids::CaseId;
use crate::domain::value::text::visible;
use crate::operator::CaseRow;
use crate::render::keymap::Motion;

/// How many more rows are read each time the end comes near.
pub const PAGE: usize = 200;

pub struct Queue {
    pub name: &'static str,
    pub holds: CaseQueue,
    pub when_empty: &'static str,
}

pub const QUEUES: [Queue; 4] = [
    Queue { name: "Confirm", holds: CaseQueue::Confirm, when_empty: "Nothing waits for approval." },
    Queue { name: "In doubt", holds: CaseQueue::InDoubt, when_empty: "No write is in doubt." },
    Queue { name: "Compensation", holds: CaseQueue::Compensation, when_empty: "No undo has failed." },
    Queue { name: "Batches", holds: CaseQueue::Batches, when_empty: "No batch waits or runs." },
];

#[derive(Default)]
pub struct Listing {
    /// `None` until the first read.
    pub rows: Option<Vec<CaseRow>>,
    pub selected: Option<CaseId>,
    /// The selected case has left the queue. It stays in its place until the selection moves.
    pub gone: bool,
    /// The same for a case that was parked, which would otherwise drag the selection to the end.
    pinned: bool,
    /// How many rows beyond the first page to read.
    pub more: usize,
}

impl Listing {
    /// A listing that has not been read yet, with `case` selected.
    pub fn at(case: CaseId) -> Listing {
        Listing { selected: Some(case), ..Listing::default() }
    }

    pub fn rows(&self) -> &[CaseRow] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn place(&self) -> Option<usize> {
        self.rows().iter().position(|row| Some(row.id) == self.selected)
    }

    pub fn row(&self) -> Option<&CaseRow> {
        self.rows().get(self.place()?)
    }

    pub fn refresh(&mut self, mut rows: Vec<CaseRow>) {
        let found = rows.iter().position(|row| Some(row.id) == self.selected);
        if let Some(place) = self.place() {
            let old = &self.rows()[place];
            let held = match found {
                Some(at) if self.pinned || (rows[at].parked && !old.parked) => Some(rows.remove(at)),
                Some(_) => None,
                None => Some(old.clone()),
            };
            self.gone = found.is_none();
            self.pinned = found.is_some() && held.is_some();
            rows.splice(place.min(rows.len())..place.min(rows.len()), held);
        } else if found.is_none() {
            self.selected = rows.first().map(|row| row.id);
        }
        self.rows = Some(rows);
    }

    /// A row that has left the queue is not read again, and the decision that closed it may have changed its title.
    pub fn retitle_selected(&mut self, title: &str) {
        if let Some((at, rows)) = self.place().zip(self.rows.as_mut()) {
            rows[at].title = visible(title).into();
        }
    }

    /// Moves the selection. Keys pass over the `decided` cases, which are about to leave. A click can still reach one.
    pub fn step(&mut self, motion: Motion, decided: &HashSet<CaseId>) {
        let (Some(place), Some(rows)) = (self.place(), &mut self.rows) else { return };
        if self.gone {
            rows.remove(place);
        }
        let last = rows.len().saturating_sub(1);
        let is_undecided = |at: &usize| !decided.contains(&rows[*at].id);
        let to = match motion {
            Motion::Top => (0..rows.len()).find(is_undecided),
            Motion::Bottom => (0..rows.len()).rfind(is_undecided),
            Motion::To(to) => Some(to - usize::from(self.gone && to > place)),
            Motion::Up | Motion::PageUp => (0..place).rfind(is_undecided),
            Motion::Down | Motion::PageDown => (place + usize::from(!self.gone)..rows.len()).find(is_undecided),
        };
        // With nothing further that way, the selection stays, or takes the nearest case if its own has left.
        let nearest = || (place..rows.len()).chain((0..place).rev()).find(is_undecided).filter(|_| self.gone);
        let to = to.or_else(nearest).unwrap_or(place).min(last);
        self.selected = rows.get(to).map(|row| row.id);
        self.gone = false;
        self.pinned = false;
        if to + PAGE / 4 > PAGE + self.more {
            self.more += PAGE;
        }
    }

    /// Forgets the rows, and keeps the selection if the next read still has it.
    pub fn reset(&mut self) {
        *self = Listing { selected: self.selected, ..Listing::default() };
    }
}

#[derive(Default)]
pub struct Sorting {
    pub order: Order,
    pub grouping: Option<Grouping>,
    /// While cases are grouped, each row is the oldest of its group. These are the groups' sizes.
    pub sizes: HashMap<CaseId, usize>,
    /// Each as it was when it was marked.
    pub marks: IndexMap<CaseId, CaseRow>,
}

impl Sorting {
    pub fn key_of<'a>(&self, row: &'a CaseRow) -> Option<&'a str> {
        Some(match self.grouping? {
            Grouping::Signature => &row.signature,
            Grouping::System => &row.system,
            Grouping::Action => &row.action,
            Grouping::Agent => row.agent.as_str(),
        })
    }

    /// How many of the cases that `row` stands for are marked.
    pub fn marked(&self, row: &CaseRow) -> usize {
        match self.key_of(row) {
            Some(key) => self.marks.values().filter(|marked| self.key_of(marked) == Some(key)).count(),
            None => self.marks.contains_key(&row.id).into(),
        }
    }
}
