//! The runs that were found, or one run's events beside the selected one.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::geometry::Geometry;
use super::pane::{Pane, more_below, text_width};
use crate::audit::{Hit, Replay};
use crate::domain::types::run::RunState;
use crate::domain::value::text::{count, grouped};
use crate::domain::value::tone::Tone;
use crate::render::keymap::{Action, key_for};
use crate::render::theme::Role;
use crate::render::{self, Text, text, window};
use crate::tui::model::{self, Model};
use crate::tui::replay::Player;

const HOW_TO_SEARCH: &str = "/ searches by target: action: state: agent: for: id: tenant: since: until: or any word, \
    as in state:partial since:2h";

/// Returns how many rows the part that scrolls had.
pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) -> usize {
    let Some(player) = &model.player else { return draw_runs(model, geometry.main, buffer) };
    let Some(replay) = &player.replay else {
        let mut pane = Pane::new(model, geometry.main, buffer, true);
        let note =
            player.unreadable.as_ref().map_or(Tone::Quiet.note("Reading…"), |error| Tone::Bad.note(error.in_full()));
        pane.lines(1, &render::note(&note, pane.width()));
        return 0;
    };
    draw_events(player, replay, Pane::new(model, geometry.events, buffer, model.focus == model::Pane::Queue), geometry);
    let mut pane = Pane::new(model, geometry.frame, buffer, model.focus == model::Pane::Case);
    let line = &replay.lines[player.place];
    let standing = replay.standing(player.place);
    let title = match line.n {
        0 => "Beside the run".into(),
        n => format!("Event {} of {}", grouped(n), grouped(replay.last.events.max(n))),
    };
    pane.title(text(Role::Title, title), text(standing.tone, standing.text));
    let rows = pane.height();
    let below = pane.scrolled(&player.body.rows, player.scroll, rows);
    pane.foot(more_below(below));
    rows
}

pub fn events_in_view(player: &Player, geometry: &Geometry) -> Range<usize> {
    let ends = player.replay.as_ref().and_then(|replay| replay.loose_ends()).filter(|_| !geometry.stacked);
    let under = ends.map_or(0, |note| render::note(&note, text_width(geometry.events)).len() + 1);
    window(player.row(), player.listed.len(), usize::from(geometry.events.height).saturating_sub(2 + under))
}

fn how_to_search(width: usize) -> Vec<Text> {
    render::note(&Tone::Quiet.note(HOW_TO_SEARCH), width)
}

pub fn runs_in_view(model: &Model, area: Rect) -> Range<usize> {
    let height = usize::from(area.height).saturating_sub(3 + how_to_search(text_width(area)).len());
    window(model.finder.place(), model.finder.hits().len(), height)
}

fn draw_events(player: &Player, replay: &Replay, mut pane: Pane, geometry: &Geometry) {
    let width = pane.width();
    let stacked = geometry.stacked;
    let hidden = replay.lines.len() - player.listed.len();
    let folded = (hidden > 0)
        .then(|| text(Role::Quiet, format!("{} more ", grouped(hidden))).with(Role::Key, key_for(Action::EqualFields)));
    pane.title(text(Role::Title, replay.last.title()), folded.unwrap_or_default());
    let ends = replay.loose_ends().map(|note| render::note(&note, width)).unwrap_or_default();
    let height = pane.height().saturating_sub(if stacked || ends.is_empty() { 0 } else { ends.len() + 1 });
    let rows = events_in_view(player, geometry);
    let who = if width < 60 { 6 } else { 12 };
    for (row, place) in player.listed[rows].iter().enumerate() {
        if *place == player.place {
            pane.select(row);
        }
        pane.lines(row, &[render::replay::event(replay, &replay.lines[*place], who, width)]);
    }
    match stacked {
        true => pane.foot(ends.into_iter().next().unwrap_or_default()),
        false => pane.lines(height + 1, &ends),
    }
}

fn draw_runs(model: &Model, area: Rect, buffer: &mut Buffer) -> usize {
    let mut pane = Pane::new(model, area, buffer, true);
    let finder = &model.finder;
    let width = pane.width();
    let query = if finder.query.is_empty() {
        text(Role::Quiet, " · newest first")
    } else {
        text(Role::Key, format!(" /{}", finder.query))
    };
    let hits = finder.hits();
    let more = if finder.hits().len() < model.search_limit() { "" } else { "+" };
    pane.title(
        text(Role::Title, "Runs").then(query),
        text(Role::Quiet, count(hits.len(), "run").replacen(' ', &format!("{more} "), 1))
            .then(super::bars::record(model)),
    );
    let hint = how_to_search(width);
    let height = pane.height().saturating_sub(hint.len() + 1);
    pane.lines(height + 1, &hint);
    let empty = match &finder.hits {
        None => Tone::Quiet.note("Reading…"),
        Some(Err(error)) => Tone::Warning.note(error.in_full()),
        Some(Ok(_)) if finder.query.is_empty() => Tone::Plain.note("No run has been submitted yet."),
        Some(Ok(_)) => Tone::Plain.note("No run matches. Esc clears the search."),
    };
    if hits.is_empty() {
        pane.lines(1, &render::note(&empty, width));
    }
    let rows = runs_in_view(model, area);
    let began = |hit: &Hit| hit.created_at.local(model.zone(), model.now);
    let times = hits[rows.clone()].iter().map(|hit| began(hit).len()).max().unwrap_or(0);
    for (row, at) in rows.enumerate() {
        if at == finder.place() {
            pane.select(row);
        }
        pane.lines(row, &[run(&hits[at], text(Role::Quiet, began(&hits[at])).padded(times + 2), width)]);
    }
    height
}

fn run(hit: &Hit, began: Text, width: usize) -> Text {
    let (tone, state) = match hit.state {
        RunState::AwaitingConfirmation => (Tone::Plain, "to approve".into()),
        RunState::NeedsHuman => (Tone::Warning, "needs human".into()),
        RunState::Succeeded => (Tone::Good, hit.state.to_string()),
        RunState::Partial | RunState::Failed => (Tone::Bad, hit.state.to_string()),
        other => (Tone::Quiet, other.to_string()),
    };
    let behalf = hit.on_behalf_of.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
    let who = text(Role::Quiet, format!("{}{behalf}", hit.agent)).clipped(width / 3);
    began.then(text(tone, state).padded(13)).with(Role::Text, &hit.title).spread(who, width)
}
