//! The queue, and under it in the demo the shop's latest effects.

use ratatui::buffer::Buffer;

use super::Geometry;
use super::pane::Pane;
use crate::desk::CaseRow;
use crate::domain::time::Span;
use crate::tui::keymap::{Action, key_for};
use crate::tui::layout::{Text, Wrap, text};
use crate::tui::listing::QUEUES;
use crate::tui::model::{self, Mode, Model};
use crate::tui::theme::Role;

const URGENT_WITHIN: Span = Span::minutes(15);

pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) {
    let focused = model.focus == model::Pane::Queue && !matches!(model.mode, Mode::Prompt(_) | Mode::Policy(_));
    let mut pane = Pane::new(model, geometry.queue, buffer, focused);
    let (listing, width) = (model.listing(), pane.width());
    let filter = if model.filter.is_empty() {
        text(Role::Quiet, " · due first")
    } else {
        text(Role::Key, format!(" /{}", model.filter))
    };
    let place = listing.place();
    let position = place
        .filter(|_| !listing.gone)
        .map(|at| text(Role::Quiet, format!("{}/{}", at + 1, model.count(model.tab).max(listing.rows().len()))));
    pane.title(text(Role::Title, QUEUES[model.tab].name).then(filter), position.unwrap_or_default());
    if listing.rows().is_empty() {
        pane.lines(
            0,
            &text(Role::Quiet, if listing.rows.is_none() { "Reading…" } else { "Empty." }).wrapped(width, Wrap::Words),
        );
    }
    // A blank line between cases, where there is room for one.
    let (lines_each, step) = match geometry.stacked {
        true => (1, 1),
        false => (2, if listing.rows().len() * 3 <= pane.height() + 1 { 3 } else { 2 }),
    };
    let fit = ((pane.height() + step - lines_each) / step).max(1);
    let first = place.unwrap_or(0).saturating_sub(fit / 2).min(listing.rows().len().saturating_sub(fit));
    for (at, row) in listing.rows().iter().enumerate().skip(first).take(fit) {
        let (top, selected) = ((at - first) * step, place == Some(at));
        (top..top + lines_each).filter(|_| selected).for_each(|line| pane.select(line));
        pane.lines(top, &lines(model, row, selected && listing.gone, width, geometry.stacked));
    }
    if let Some(effects) = model.shop.as_ref().filter(|_| !geometry.shop.is_empty()) {
        draw_shop(effects, Pane::new(model, geometry.shop, buffer, false));
    }
}

fn lines(model: &Model, row: &CaseRow, gone: bool, width: usize, one_line: bool) -> Vec<Text> {
    let age = (model.now - row.opened_at).brief();
    let age = match row.due_at - model.now {
        left if gone || left > URGENT_WITHIN => text(Role::Quiet, age),
        left if left > Span::ZERO => text(Role::Warning, format!("{} left", left.brief())),
        _ => text(Role::Bad, format!("! {age}")),
    };
    let title = text(if gone || row.parked { Role::Quiet } else { Role::Text }, &row.title);
    let summary = if gone { text(Role::Quiet, "closed") } else { text(Role::Quiet, &row.summary) };
    match one_line {
        true => vec![title.fitted(width / 2).gap(2).then(summary).spread(age, width)],
        false => vec![title.spread(age, width), summary.clipped(width)],
    }
}

fn draw_shop(effects: &[(String, String)], mut pane: Pane) {
    pane.title(text(Role::Title, "The shop's own record"), text(Role::Key, key_for(Action::Shop)));
    let line = |(at, (_, effect)): (usize, &(String, String))| {
        text(if at == 0 { Role::Good } else { Role::Quiet }, effect).clipped(pane.width())
    };
    let lines: Vec<Text> = effects.iter().rev().take(pane.height()).enumerate().map(line).collect();
    pane.lines(0, &lines);
}
