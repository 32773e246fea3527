//! What is laid over the queues, and the palette over that.

use super::pane::more_below_with;
use crate::domain::value::text::count;
use crate::operator::Colleague;
use crate::tui::dialogs::{Assigning, Entry};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::pane::{Pane, more_below};
use crate::operator::Fate;
use crate::render::keymap::{Action, key_for};
use crate::render::theme::Role;
use crate::render::{self, Text, Wrap, text, window};
use crate::tui::dialogs::{BulkSheet, Palette, Stage, Survey};
use crate::tui::model::{Content, Model, Overlay};

const ENTRIES: usize = 10;

/// Returns how many rows the part that scrolls had.
pub fn draw(model: &Model, overlay: &Overlay, mut pane: Pane) -> usize {
    let other_page = |name| text(Role::Key, key_for(Action::OtherPane)).with(Role::Quiet, name);
    let (title, corner) = match &overlay.content {
        Content::Survey(sheet) if let Survey::Health(window) = sheet.of => {
            (format!("Health · the last {}", window.in_two_units()), other_page(" the risk list"))
        }
        Content::Survey(_) => ("The risk list".into(), other_page(" health")),
        content => (title(model, content), Text::default()),
    };
    pane.title(text(Role::Title, title), corner);
    let (heading, fixed) = match &overlay.content {
        Content::Bulk(sheet) => under_bulk(sheet, pane.width()),
        Content::Repair(sheet) => super::repair::under_sheet(sheet, pane.width()),
        _ => {
            let rows = pane.height();
            let below = pane.scrolled(&overlay.body.rows, overlay.scroll, pane.height());
            pane.foot(more_below(below));
            return rows;
        }
    };
    let rows = pane.height().saturating_sub(fixed.len() + 1);
    let below = pane.scrolled(&overlay.body.rows, overlay.scroll, rows);
    let top = rows.min(overlay.body.rows.len());
    // In a form, the usual key for that would be taken for text.
    pane.rule(top, heading, more_below_with(below, "pgdn"));
    pane.lines(top + 1, &fixed);
    rows
}

fn title(model: &Model, content: &Content) -> String {
    match (content, &model.open) {
        (Content::Help, _) => "Keys".into(),
        (Content::Raw(..), Some(open)) => format!("Raw · {}", open.page.title),
        (Content::Raw(..), None) => "Raw".into(),
        (Content::Policies(_), _) => "Standing policies".into(),
        (Content::Reveal(_), _) => "Masked values".into(),
        (Content::Page(place), _) => {
            let line = model.player.as_ref().and_then(|player| player.replay.as_ref()?.lines.get(*place));
            line.map(|line| format!("What {} saw, as signed in event {}", line.who, line.n)).unwrap_or_default()
        }
        (Content::Event, _) => "The event's fields".into(),
        (Content::Timeline, _) => "Where the time went".into(),
        (Content::Repair(sheet), _) => sheet.subject.title(),
        (Content::Shop, _) => "The shop's own record".into(),
        (Content::Bulk(_) | Content::Survey(_), _) => "The marked cases".into(),
    }
}

fn under_bulk(sheet: &BulkSheet, width: usize) -> (Text, Vec<Text>) {
    match &sheet.stage {
        Stage::Reading(read, all) => {
            (text(Role::Title, "Nothing is decided yet"), vec![render::progress("read", *read, *all)])
        }
        Stage::Asking { prompt: Some(prompt), .. } => {
            (text(Role::Key, format!("{}?", prompt.label)), super::form::form(&prompt.form, width))
        }
        Stage::Asking { .. } => {
            (text(Role::Title, "Nothing to decide"), vec![text(Role::Text, "Every marked case is left out.")])
        }
        Stage::Running(_, fates) => {
            let done = fates.iter().flatten().filter(|fate| !matches!(fate, Fate::Waiting { .. })).count();
            let tally = render::tally(fates.iter().flatten()).wrapped(width, Wrap::Words);
            let heading = text(Role::Title, if done == fates.len() { "Done" } else { "Deciding…" });
            (heading, [vec![render::progress("taken", done, fates.len())], tally].concat())
        }
    }
}

pub fn draw_palette(model: &Model, palette: &Palette, main: Rect, buffer: &mut Buffer) {
    let entry = |entry: &Entry| (text(Role::Text, &entry.label), text(Role::Key, entry.key));
    let menu = Menu {
        title: ("Commands".into(), "or an id, or a filter"),
        entries: model.entries(&palette.input.text()).iter().map(entry).collect(),
        selected: palette.selected,
        when_empty: "Nothing matches.",
    };
    menu.draw(model, main, buffer);
}

pub fn draw_colleagues(model: &Model, assigning: &Assigning, main: Rect, buffer: &mut Buffer) {
    let entry = |colleague: &Colleague| {
        let holds =
            if colleague.holds == 0 { String::new() } else { format!("has {}", count(colleague.holds, "case")) };
        let name = text(Role::Text, colleague.name.as_str()).gap(2).with(Role::Quiet, colleague.groups_in_words());
        (name, text(Role::Quiet, holds))
    };
    let cases = if assigning.cases.len() == 1 { "this case".into() } else { count(assigning.cases.len(), "case") };
    let menu = Menu {
        title: (format!("Who may decide {cases}"), ""),
        entries: assigning.matches().into_iter().map(entry).collect(),
        selected: assigning.selected,
        when_empty: match assigning.colleagues.as_deref() {
            None => "Reading…",
            Some([]) => "No colleague has the role and the group for it.",
            Some(_) => "None of them matches.",
        },
    };
    menu.draw(model, main, buffer);
}

/// A list to choose from, above the line that narrows it.
struct Menu {
    title: (String, &'static str),
    /// What stands at the left, and at the right.
    entries: Vec<(Text, Text)>,
    selected: usize,
    when_empty: &'static str,
}

impl Menu {
    fn draw(self, model: &Model, main: Rect, buffer: &mut Buffer) {
        let height = self.entries.len().clamp(1, ENTRIES) as u16 + 2;
        let area = Rect { y: main.bottom().saturating_sub(height), height, width: main.width.min(60), ..main }
            .intersection(main);
        Clear.render(area, buffer);
        buffer.set_style(area, model.theme().style(Role::Text));
        let mut pane = Pane::new(model, area, buffer, true);
        pane.title(text(Role::Title, self.title.0), text(Role::Quiet, self.title.1));
        if self.entries.is_empty() {
            pane.lines(0, &[text(Role::Quiet, self.when_empty)]);
        }
        for (row, at) in window(self.selected, self.entries.len(), pane.height()).enumerate() {
            if at == self.selected {
                pane.select(row);
            }
            let (left, right) = self.entries[at].clone();
            pane.lines(row, &[left.spread(right, pane.width())]);
        }
    }
}
