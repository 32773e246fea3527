//! The case: a part that scrolls, and below it a part that stays.

use crate::render::keymap::InTeam;
use ratatui::buffer::Buffer;

use super::geometry::Geometry;
use super::pane::{Pane, more_below};
use crate::domain::value::money::Amount;
use crate::domain::value::text::{count, grouped};
use crate::operator::Tone;
use crate::render::keymap::{Action, InBatch, Motion, key_for};
use crate::render::theme::Role;
use crate::render::{self, Body, Row, Text, Wrap, text};
use crate::tui::listing::QUEUES;
use crate::tui::model::{self, Mode, Model, Open};
use crate::tui::prompt::Prompt;

/// The scrolling part keeps at least this many rows.
const LEAST_ROWS: usize = 3;

/// The cells that a rule keeps beside its heading, for its line and for "more below".
const AROUND_A_HEADING: usize = 28;

/// Returns how many rows the scrolling part had.
pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) -> usize {
    let focused = model.focus == model::Pane::Case || matches!(model.mode, Mode::Prompt(_) | Mode::Policy(_));
    let mut pane = Pane::new(model, geometry.case, buffer, focused);
    let Some(open) = &model.open else {
        pane.lines(1, &nothing_open(model, pane.width()));
        return 0;
    };
    pane.title(text(Role::Title, &open.page.title), render::standing(&open.page, model.now));
    pane.foot(render::company(&open.page, model.me(), model.now));
    let mut fixed = fixed_part(model, open, pane.width(), pane.height(), geometry.stacked).rows;
    fixed.drain(..fixed.len().saturating_sub(pane.height().saturating_sub(LEAST_ROWS)));
    let rows = pane.height() - fixed.len();
    let below = pane.scrolled(&open.body.rows, open.scroll, rows);
    let top = rows.min(open.body.rows.len());
    for (at, row) in fixed.into_iter().enumerate() {
        match row {
            Row::Line(line) => pane.lines(top + at, &[line]),
            Row::Rule(heading, _) => pane.rule(top + at, heading, more_below(if at == 0 { below } else { 0 })),
        }
    }
    rows
}

fn fixed_part(model: &Model, open: &Open, width: usize, height: usize, stacked: bool) -> Body {
    let page = &open.page;
    let mut part = Body::default();
    if let Mode::Prompt(prompt) = &model.mode {
        part.rows.push(Row::Rule(question(prompt, width), None));
        part.lines(super::form::form(&prompt.form, width));
        return part;
    }
    if let Mode::Policy(form) = &model.mode {
        part.rows.push(Row::Rule(text(Role::Key, "Always allow writes like this?"), None));
        part.lines(super::policies::policy_form(form, width, stacked));
        return part;
    }
    let offers = Vec::from_iter(open.offers.iter().filter(|(offer, _)| render::is_listed(page, offer)).cloned());
    let remedies = render::remedies(&offers, width, stacked);
    let least = if page.open || page.batch.is_some() { 1 + usize::from(!stacked) } else { height / 2 };
    let room = height.saturating_sub(open.body.rows.len() + remedies.len() + 3).max(least);
    let aftermath = render::aftermath(page, width, room);
    if !aftermath.is_empty() {
        part.rule("What happened", None);
        part.lines(aftermath);
    }
    if page.open {
        let heading = match (model.sorting.marks.len(), model.held_by_another()) {
            _ if model.is_delayed(page.id) => "Your decision is about to be handed in".into(),
            _ if open.deciding => "Recording your decision…".into(),
            (0, Some(claim)) => {
                format!("Remedies · {} takes it over from {}", key_for(Action::Team(InTeam::TakeOver)), claim.holder)
            }
            (0, _) if model.sorting.grouping.is_some() => "Remedies for this one case, the oldest of its group".into(),
            (0, _) => "Remedies".into(),
            (marked, _) => format!("Remedies for the {}", count(marked, "marked case")),
        };
        part.rule(&heading, None);
        part.lines(remedies);
    } else {
        let follow = page
            .next_case
            .map(|_| text(Role::Key, key_for(Action::Follow)).with(Role::Text, " this run's next case").gap(3));
        let next = text(Role::Key, key_for(Action::Move(Motion::Down))).with(Role::Text, " next in the queue");
        let pause = page.batch.as_ref().filter(|batch| batch.to_go() > 0 && !batch.collected).map(|batch| {
            text(Role::Key, key_for(Action::Batch(InBatch::Pause)))
                .with(Role::Text, if batch.paused { " resume" } else { " pause" })
                .gap(3)
        });
        let next = if model.focus == model::Pane::Queue {
            next
        } else {
            text(Role::Key, key_for(Action::Back)).with(Role::Text, " back to the queue")
        };
        let reopen = page.can_be_reopened.then(|| {
            Text::default().gap(3).with(Role::Key, key_for(Action::TakeBack)).with(Role::Text, " take it back")
        });
        let keys = [pause, follow, Some(next), reopen].into_iter().flatten().fold(Text::default(), Text::then);
        part.lines([Text::default(), keys]);
    }
    part
}

/// The heading of the commit box. It names the case, so that a slip of the selection shows where the eyes are.
/// A long title is cut short, and the amount never is.
fn question(prompt: &Prompt, width: usize) -> Text {
    let remedy = text(Role::Key, format!("{}?", prompt.label)).gap(1);
    let room = width.saturating_sub(remedy.width() + AROUND_A_HEADING);
    if let Some(item) = &prompt.item {
        return remedy.then(text(Role::Title, &item.title).clipped(room));
    }
    let title = text(Role::Title, &prompt.page.title);
    // The impact gives a batch's total, without what is left out.
    let Some(amount) = prompt.page.amount.as_ref().filter(|_| prompt.page.batch.is_none()).map(Amount::to_string)
    else {
        return remedy.then(title.clipped(room));
    };
    let shown = title.clone().clipped(room);
    if format!(" {} ", shown.plain()).contains(&format!(" {amount} ")) {
        return remedy.then(shown);
    }
    let amount = text(Role::Quiet, " · ").with(Role::Title, amount);
    remedy.then(title.clipped(room.saturating_sub(amount.width()))).then(amount)
}

fn nothing_open(model: &Model, width: usize) -> Vec<Text> {
    if let Some(error) = &model.unreadable {
        return render::note(&Tone::Bad.note(error.in_full()), width);
    }
    if model.listing().rows.is_none() || model.listing().selected.is_some() {
        return vec![text(Role::Quiet, "Reading…")];
    }
    let elsewhere = (0..QUEUES.len()).find(|tab| model.count(*tab) > 0);
    let next = match elsewhere {
        None if !model.filter.is_empty() && !model.shows_history() => {
            format!(
                "A write that needs nobody has no case. Press {} to search all writes. Esc clears the filter.",
                key_for(Action::WritesTab)
            )
        }
        Some(tab) => {
            format!(
                "Press {} for {}, which has {}.",
                key_for(Action::Queue(tab)),
                QUEUES[tab].name,
                grouped(model.count(tab))
            )
        }
        None if !model.filter.is_empty() => "Esc clears the filter.".into(),
        None => "Cases appear here by themselves. To see the workbench at work, run `indoubt demo`.".into(),
    };
    let state = if model.filter.is_empty() { QUEUES[model.tab].when_empty } else { "No case here matches the filter." };
    [vec![text(Role::Title, state), Text::default()], text(Role::Text, next).wrapped(width, Wrap::Words)].concat()
}
