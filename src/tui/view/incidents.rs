//! The list of incidents, and under it the selected one.

use std::ops::Range;

use ratatui::buffer::Buffer;

use super::geometry::Geometry;
use super::pane::{Pane, more_below};
use crate::domain::value::text::grouped;
use crate::render::incident::standing;
use crate::render::keymap::{Action, InWrites, key_for};
use crate::render::theme::Role;
use crate::render::{Text, Wrap, text, window};
use crate::store::IncidentRow;
use crate::tui::model::{self, Model};

pub fn rows_in_view(model: &Model, geometry: &Geometry) -> Range<usize> {
    window(
        model.incidents.place(),
        model.incidents.rows().len(),
        usize::from(geometry.incidents.height).saturating_sub(2),
    )
}

/// Returns how many rows the part that scrolls had.
pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) -> usize {
    let tab = &model.incidents;
    let is_in_list = model.focus == model::Pane::Queue && !geometry.incidents.is_empty();
    if !geometry.incidents.is_empty() {
        draw_list(model, Pane::new(model, geometry.incidents, buffer, is_in_list), rows_in_view(model, geometry));
    }
    let mut pane = Pane::new(model, geometry.incident, buffer, !is_in_list);
    if let Some(page) = tab.shown().map(|shown| &shown.page) {
        pane.title(text(Role::Title, &page.incident.title), text(Role::Quiet, standing(page)));
    }
    if tab.body.rows.is_empty() {
        pane.lines(1, &nothing_shown(model, pane.width()));
    }
    let rows = pane.height();
    let below = pane.scrolled(&tab.body.rows, tab.scroll, rows);
    pane.foot(more_below(below));
    rows
}

fn draw_list(model: &Model, mut pane: Pane, in_view: Range<usize>) {
    let tab = &model.incidents;
    pane.title(
        text(Role::Title, "Incidents"),
        text(Role::Quiet, format!("{}/{}", grouped(tab.place() + 1), grouped(tab.rows().len()))),
    );
    pane.select(tab.place() - in_view.start);
    let line = |row: &IncidentRow| {
        let state = if row.open { text(Role::Warning, "open") } else { text(Role::Quiet, "closed") };
        let opened = format!("{} · {}", row.opened_by, row.opened_at.in_short(model.zone(), model.now));
        state.padded(8).with(Role::Text, &row.title).spread(text(Role::Quiet, opened), pane.width())
    };
    let lines = Vec::from_iter(tab.rows()[in_view].iter().map(line));
    pane.lines(0, &lines);
}

fn nothing_shown(model: &Model, width: usize) -> Vec<Text> {
    if model.incidents.rows.is_none() || model.incidents.selected.is_some() {
        return vec![text(Role::Quiet, "Reading…")];
    }
    let how = format!(
        "If an agent has done damage, press {} and search for its writes. {} then makes an incident of that search, \
         from which you can pause the agent and undo them.",
        key_for(Action::WritesTab),
        key_for(Action::Writes(InWrites::MakeIncident))
    );
    [
        vec![text(Role::Title, "There is no incident."), Text::default()],
        text(Role::Text, how).wrapped(width, Wrap::Words),
    ]
    .concat()
}
