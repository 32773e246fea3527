//! The table of writes, and under it the selected one.

use std::ops::Range;

use ratatui::buffer::Buffer;

use super::geometry::Geometry;
use super::pane::{Pane, more_below};
use crate::domain::projection::write_row::{WriteGrouping, WriteOrder};
use crate::domain::value::text::{count, grouped};
use crate::domain::value::tone::Tone;
use crate::render::keymap::{Action, key_for};
use crate::render::theme::Role;
use crate::render::writes::{Columns, groups, tally};
use crate::render::{self, Text, text, window};
use crate::tui::model::{self, Model};
use crate::tui::writes::{FoundWrites, WritesTab};

/// The line with the heads of the columns.
pub const HEAD_ROWS: usize = 1;
const MARK_WIDTH: usize = 2;

pub fn rows_in_view(model: &Model, geometry: &Geometry) -> Range<usize> {
    window(model.writes.place, model.writes.listed(), usize::from(geometry.writes.height).saturating_sub(2 + HEAD_ROWS))
}

/// Returns how many rows the part that scrolls had.
pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) -> usize {
    let tab = &model.writes;
    let is_in_table = model.focus == model::Pane::Queue;
    draw_table(model, Pane::new(model, geometry.writes, buffer, is_in_table), rows_in_view(model, geometry));
    if geometry.write.is_empty() {
        return 0;
    }
    let mut pane = Pane::new(model, geometry.write, buffer, !is_in_table);
    if let Some(write) = tab.row() {
        let standing = write.standing();
        pane.title(text(Role::Title, &write.title), text(standing.tone, standing.text));
    }
    let rows = pane.height();
    let below = pane.scrolled(&tab.body.rows, tab.scroll, rows);
    let reopen = tab
        .page()
        .and_then(|page| page.reopens)
        .map(|_| text(Role::Key, key_for(Action::TakeBack)).with(Role::Text, " take the decision back"));
    pane.foot(reopen.unwrap_or_else(|| more_below(below)));
    rows
}

fn draw_table(model: &Model, mut pane: Pane, in_view: Range<usize>) {
    let tab = &model.writes;
    let width = pane.width();
    pane.title(text(Role::Title, "Writes").then(arrangement(tab)), text(Role::Quiet, summary(tab)));
    pane.foot(match tab.marks.len() {
        _ if tab.is_all_marked => text(Role::Key, "● all that the search finds are marked"),
        0 => Text::default(),
        marked => text(Role::Key, format!("● {} marked", grouped(marked))),
    });
    let lines = match &tab.found {
        None => return pane.lines(1, &[text(Role::Quiet, "Reading…")]),
        Some(Err(error)) => return pane.lines(1, &render::note(&Tone::Warning.note(error.in_full()), width)),
        Some(Ok(FoundWrites::Nothing(why))) => return pane.lines(1, &render::note(&Tone::Plain.note(why), width)),
        Some(Ok(FoundWrites::Groups(all))) => {
            [vec![Text::default()], groups(all, width)[in_view.clone()].to_vec()].concat()
        }
        Some(Ok(FoundWrites::Rows(all))) => {
            let marks = if tab.is_all_marked || !tab.marks.is_empty() { MARK_WIDTH } else { 0 };
            let columns = Columns::of(all, width - marks, model.zone(), model.now);
            let row = |write| {
                text(Role::Key, if tab.is_marked(write) { "●" } else { "" }).padded(marks).then(columns.row(write))
            };
            [Text::default().gap(marks).then(columns.heads())]
                .into_iter()
                .chain(all[in_view.clone()].iter().map(row))
                .collect()
        }
    };
    pane.select(HEAD_ROWS + tab.place - in_view.start);
    pane.lines(0, &lines);
}

fn arrangement(tab: &WritesTab) -> Text {
    let how = match (tab.grouping, tab.order) {
        (Some(WriteGrouping::AllowedBy), _) => " · by who allowed them".into(),
        (Some(by), _) => format!(" · by {by}"),
        (None, WriteOrder::Newest) if !tab.text.is_empty() => String::new(),
        (None, order) => format!(" · {order} first"),
    };
    text(Role::Quiet, how).with(Role::Key, if tab.text.is_empty() { String::new() } else { format!(" /{}", tab.text) })
}

/// Sums are given only of a list that is whole.
fn summary(tab: &WritesTab) -> String {
    match (tab.rows(), tab.groups()) {
        ([], []) => String::new(),
        _ if tab.listed() >= tab.limit() => format!("the first {}", grouped(tab.listed())),
        (rows, []) => tally(rows),
        (_, groups) => count(groups.iter().map(|group| group.writes).sum::<usize>(), "write"),
    }
}
