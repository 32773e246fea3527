//! The Incidents tab: the list, and the selected incident with what undoing it would do.

mod keys;

use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Time;
use crate::domain::value::tone::Tone;
use crate::operator::{IncidentPage, UndoPreview};
use crate::render::incident::{Lengths, incident};
use crate::render::{self, Body};
use crate::store::IncidentRow;

const LENGTHS: Lengths = Lengths { groups: 8, writes: 200 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IncidentQuery {
    pub seat: usize,
    pub shown: Option<RunId>,
}

pub struct ShownIncident {
    pub page: Arc<IncidentPage>,
    /// `None` until a worker has read the targets, and where that is left to the undo key.
    pub undo: Option<Arc<UndoPreview>>,
}

#[derive(Default)]
pub struct IncidentsTab {
    /// `None` until the first read.
    pub rows: Option<Vec<IncidentRow>>,
    pub selected: Option<RunId>,
    read: Option<(RunId, Result<Box<ShownIncident>>)>,
    pub body: Body,
    pub scroll: usize,
}

impl IncidentsTab {
    pub fn rows(&self) -> &[IncidentRow] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn place(&self) -> usize {
        self.rows().iter().position(|row| Some(row.id) == self.selected).unwrap_or(0)
    }

    pub fn open_count(&self) -> usize {
        self.rows().iter().filter(|row| row.open).count()
    }

    fn selected_read(&self) -> Option<&Result<Box<ShownIncident>>> {
        self.read.as_ref().filter(|(id, _)| Some(*id) == self.selected).map(|(_, read)| read)
    }

    pub fn shown(&self) -> Option<&ShownIncident> {
        self.selected_read()?.as_deref().ok()
    }

    pub fn select(&mut self, id: Option<RunId>) {
        self.selected = id;
        self.scroll = 0;
    }

    /// An incident is never removed, so the selection stays even if this list was read before it was opened.
    pub fn refresh(&mut self, rows: Vec<IncidentRow>) {
        self.selected = self.selected.or(rows.first().map(|row| row.id));
        self.rows = Some(rows);
    }

    pub fn take(&mut self, id: RunId, read: Result<Box<ShownIncident>>) {
        self.read = Some((id, read));
    }

    pub fn lay_out(&mut self, width: usize, zone: &TimeZone, now: Time) {
        self.body = match self.selected_read() {
            None => Body::default(),
            Some(Err(error)) => Body::of(render::note(&Tone::Bad.note(error.in_full()), width)),
            Some(Ok(shown)) => incident(&shown.page, shown.undo.as_deref(), LENGTHS, width, zone, now),
        };
    }
}
