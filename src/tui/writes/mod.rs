//! The Writes tab: a search, the writes that it finds, and the page of the selected one.

mod keys;

use indexmap::IndexMap;

use super::listing::PAGE;
use crate::domain::projection::write_row::{WriteGroup, WriteGrouping, WriteOrder, WriteRow};
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::WritePage;
use crate::render::keymap::Motion;
use crate::render::{self, Body};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WritesQuery {
    pub seat: usize,
    pub text: String,
    pub order: WriteOrder,
    pub grouping: Option<WriteGrouping>,
    pub limit: usize,
}

pub enum FoundWrites {
    Rows(Vec<WriteRow>),
    Groups(Vec<WriteGroup>),
    /// With the reason.
    Nothing(String),
}

#[derive(Default)]
pub struct WritesTab {
    pub text: String,
    pub order: WriteOrder,
    pub grouping: Option<WriteGrouping>,
    /// `None` until the first read.
    pub found: Option<Result<FoundWrites>>,
    /// Whether `found` answers an earlier search. It stays on the screen so that typing does not make it flicker.
    is_outdated: bool,
    /// The selection, among the rows or the groups.
    pub place: usize,
    /// How many rows beyond the first page to read.
    more: usize,
    pub marks: IndexMap<StepId, WriteRow>,
    /// Whether all that the search finds is marked, listed or not.
    pub is_all_marked: bool,
    page: Option<(StepId, Result<Box<WritePage>>)>,
    /// The last check that was asked for.
    pub checked: Option<(StepId, Note)>,
    pub body: Body,
    pub scroll: usize,
}

impl WritesTab {
    pub fn limit(&self) -> usize {
        PAGE + self.more
    }

    pub fn query(&self, seat: usize) -> WritesQuery {
        WritesQuery { seat, text: self.text.clone(), order: self.order, grouping: self.grouping, limit: self.limit() }
    }

    pub fn rows(&self) -> &[WriteRow] {
        if let Some(Ok(FoundWrites::Rows(rows))) = &self.found { rows } else { &[] }
    }

    pub fn groups(&self) -> &[WriteGroup] {
        if let Some(Ok(FoundWrites::Groups(groups))) = &self.found { groups } else { &[] }
    }

    /// How many rows or groups are listed.
    pub fn listed(&self) -> usize {
        self.rows().len() + self.groups().len()
    }

    /// `None` while the rows answer an earlier search, so that a quick key cannot reach another customer's write.
    pub fn row(&self) -> Option<&WriteRow> {
        self.rows().get(self.place).filter(|_| !self.is_outdated)
    }

    fn read_page(&self) -> Option<&Result<Box<WritePage>>> {
        let (id, page) = self.page.as_ref()?;
        (*id == self.row()?.id).then_some(page)
    }

    pub fn page(&self) -> Option<&WritePage> {
        self.read_page()?.as_deref().ok()
    }

    pub fn is_marked(&self, write: &WriteRow) -> bool {
        self.is_all_marked || self.marks.contains_key(&write.id)
    }

    pub fn unmark(&mut self) {
        self.marks.clear();
        self.is_all_marked = false;
    }

    /// The marks go, since an undo must not reach writes that are no longer listed.
    pub fn search(&mut self, text: String) {
        if text != self.text {
            self.text = text;
            self.unmark();
            self.start_over();
        }
    }

    pub fn start_over(&mut self) {
        (self.place, self.more, self.scroll) = (0, 0, 0);
        self.is_outdated = true;
    }

    /// The selection follows the write, as new ones come in above it.
    pub fn refresh(&mut self, found: Result<FoundWrites>) {
        let selected = self.row().map(|write| write.id);
        self.found = Some(found);
        self.is_outdated = false;
        let followed = self.rows().iter().position(|write| Some(write.id) == selected);
        self.place = followed.unwrap_or(self.place.min(self.listed().saturating_sub(1)));
    }

    pub fn take_page(&mut self, id: StepId, page: Result<Box<WritePage>>) {
        self.page = Some((id, page));
    }

    fn step(&mut self, motion: Motion) {
        self.place = motion.from(self.place, self.listed().saturating_sub(1), 1);
        self.scroll = 0;
        self.checked = None;
        if self.place + PAGE / 4 > self.limit() {
            self.more += PAGE;
        }
    }

    pub fn lay_out(&mut self, width: usize) {
        self.body = match self.read_page() {
            None => Body::default(),
            Some(Err(error)) => Body::of(render::note(&Tone::Bad.note(error.in_full()), width)),
            Some(Ok(page)) => {
                let checked = self.checked.as_ref().filter(|(id, _)| *id == page.write.id);
                render::writes::page(page, checked.map(|(_, note)| note), width)
            }
        };
    }
}
