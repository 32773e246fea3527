//! The lines above and below the panes: tabs, banner, and keys or a notice.

use ratatui::buffer::Buffer;

use super::Geometry;
use super::pane::put_lines;
use crate::desk::Tone;
use crate::tui::keymap::{self, Action, BATCH_FOOTER, FOOTER, Group, key_for};
use crate::tui::layout::{self, Text, Wrap, text};
use crate::tui::listing::QUEUES;
use crate::tui::model::{Mode, Model, Overlay, Subject};
use crate::tui::theme::Role;

const MOST_LINES: usize = 2;

pub fn draw(model: &Model, geometry: &Geometry, buffer: &mut Buffer) {
    put_lines(buffer, geometry.header, &[header(model)], model.theme());
    buffer.set_style(geometry.banner, model.theme().style(Role::Banner));
    put_lines(buffer, geometry.banner, &banner_lines(model), model.theme());
    put_lines(buffer, geometry.footer, &footer_lines(model), model.theme());
}

fn width(model: &Model) -> usize {
    usize::from(model.size.width).saturating_sub(1).max(4)
}

fn header(model: &Model) -> Text {
    let tab = |line: Text, (at, queue): (usize, &crate::tui::listing::Queue)| {
        let (key, count) = (key_for(Action::Queue(at)), model.count(at));
        match at == model.tab {
            true => line.with(Role::Key, format!("[{key} {} {count}]", queue.name)).gap(1),
            false => line
                .with(Role::Quiet, format!(" {key} "))
                .with(Role::Text, queue.name)
                .with(if count > 0 { Role::Title } else { Role::Quiet }, format!(" {count}  ")),
        }
    };
    let tabs = QUEUES.iter().enumerate().fold(Text::default(), tab);
    let demo = if model.shop.is_some() { "demo · " } else { "" };
    let seat = text(Role::Quiet, demo)
        .with(Role::Text, &model.seats[model.seat])
        .clipped(width(model).saturating_sub(tabs.width() + 1).max(1));
    tabs.spread(seat, width(model))
}

pub fn banner_lines(model: &Model) -> Vec<Text> {
    let lines =
        model.banner().map(|banner| text(Role::Text, banner).hung(text(Role::Text, " ! "), width(model), Wrap::Words));
    lines.unwrap_or_default().into_iter().take(MOST_LINES).collect()
}

pub fn footer_lines(model: &Model) -> Vec<Text> {
    let margin = Text::default().gap(1);
    match (&model.notice, &model.mode) {
        (_, Mode::Filter(input)) => {
            let hint = hints([("enter".into(), "keep"), ("esc".into(), "clear")]);
            vec![margin.with(Role::Key, "/ ").then(layout::typed(input, width(model) / 2)).spread(hint, width(model))]
        }
        (Some((note, _)), _) => {
            let note = if note.tone == Tone::Quiet { Tone::Plain.note(&note.text) } else { note.clone() };
            layout::note(&note, width(model) - 1)
                .into_iter()
                .take(MOST_LINES)
                .map(|line| margin.clone().then(line))
                .collect()
        }
        (None, Mode::Prompt(_)) => vec![margin.then(hints([("pgdn/pgup".into(), "scroll the case")]))],
        (None, Mode::Policy(_)) => vec![Text::default()],
        (None, Mode::Overlay(Overlay { subject: Subject::Policies(_), .. })) => {
            let keys = [(key_for(Action::RevokePolicy).into(), "revoke"), (key_for(Action::Back).into(), "back")];
            vec![margin.then(hints([named(&FOOTER[0])].into_iter().chain(keys)))]
        }
        (None, Mode::Overlay(_)) => {
            vec![margin.then(hints(FOOTER[..2].iter().map(named).chain([(key_for(Action::Back).into(), "back")])))]
        }
        (None, Mode::Browse) => {
            let applies = |(actions, _): &&(&[Action], &str)| {
                model.shop.is_some() || keymap::binding(actions[0]).group != Group::Demo
            };
            let footer =
                if model.open.as_ref().is_some_and(|open| open.review.is_some()) { BATCH_FOOTER } else { FOOTER };
            let mut keys: Vec<_> = footer.iter().filter(applies).map(named).collect();
            // Help and quit stay to the last.
            while keys.len() > 2 && hints(keys.clone()).width() > width(model) + 1 {
                keys.remove(keys.len() - 3);
            }
            vec![margin.then(hints(keys))]
        }
    }
}

fn named(&(actions, label): &(&[Action], &'static str)) -> (String, &'static str) {
    (actions.iter().map(|action| key_for(*action)).collect::<Vec<_>>().join("/"), label)
}

fn hints(keys: impl IntoIterator<Item = (String, &'static str)>) -> Text {
    keys.into_iter()
        .fold(Text::default(), |line, (key, label)| line.with(Role::Key, key).gap(1).with(Role::Quiet, label).gap(2))
}
