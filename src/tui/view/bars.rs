//! The lines above and below the panes: tabs, banner, and keys or a notice.

use ratatui::buffer::Buffer;

use super::Geometry;
use super::pane::put_lines;
use crate::desk::{Health, Tone};
use crate::tui::keymap::{self, Action, BATCH_FOOTER, FOOTER, Group, REPLAY_FOOTER, SEARCH_FOOTER, key_for};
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
    if !model.has_store() {
        let run = model.player.as_ref().map(|player| format!(" · run {}", player.run)).unwrap_or_default();
        return text(Role::Title, " Evidence bundle").with(Role::Quiet, run);
    }
    let queues = QUEUES
        .iter()
        .enumerate()
        .map(|(at, queue)| (Action::Queue(at), queue.name, Some(model.count(at)), at == model.tab && !model.in_replay));
    let tab = |line: Text, (action, name, count, shown): (Action, &str, Option<usize>, bool)| {
        let (key, number) = (key_for(action), count.map(|count| format!(" {count}")).unwrap_or_default());
        match shown {
            true => line.with(Role::Key, format!("[{key} {name}{number}]")),
            false => (line.with(Role::Quiet, format!(" {key} ")).with(Role::Text, name))
                .with(if count > Some(0) { Role::Title } else { Role::Quiet }, format!("{number} ")),
        }
    };
    let tabs = queues.chain([(Action::ReplayTab, "Replay", None, model.in_replay)]).fold(Text::default(), tab);
    // Where there is no room for all of it, the name is what stays.
    let (seat, room) = (&model.seats[model.seat], width(model).saturating_sub(tabs.width() + 1).max(1));
    let name = text(Role::Text, seat.split(' ').next().unwrap_or_default());
    let demo = text(Role::Quiet, if model.shop.is_some() { "demo · " } else { "" });
    let forms = [demo.clone().with(Role::Text, seat), demo.then(name.clone()), name.clone()];
    let fitting = forms.into_iter().map(|form| form.then(record(model))).find(|form| form.width() <= room);
    tabs.spread(fitting.unwrap_or(name).clipped(room), width(model))
}

/// How the record is doing, to follow other words.
pub fn record(model: &Model) -> Text {
    match &model.health {
        None => Text::default(),
        Some(Health { record_in_trouble: true, .. }) => text(Role::Bad, " · record in trouble"),
        Some(Health { anchored_at: Some(at), .. }) => {
            text(Role::Quiet, format!(" · anchored {} ago", (model.now - *at).brief()))
        }
        Some(_) => text(Role::Warning, " · no anchor yet"),
    }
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
        (None, Mode::Overlay(Overlay { subject: Subject::Reveal(sheet), .. })) if sheet.asks() => {
            vec![margin.then(hints([("enter".into(), "ask"), ("esc".into(), "back")]))]
        }
        (None, Mode::Overlay(_)) => {
            vec![margin.then(hints(FOOTER[..2].iter().map(named).chain([(key_for(Action::Back).into(), "back")])))]
        }
        (None, Mode::Browse) => {
            let applies = |(actions, _): &&(&[Action], &str)| {
                (model.shop.is_some() || keymap::binding(actions[0]).group != Group::Demo)
                    && (model.has_store() || !actions[0].needs_store())
                    && (actions[0] != Action::Reveal || model.shows_masks())
            };
            let footer = match (model.in_replay, &model.player) {
                (true, Some(_)) => REPLAY_FOOTER,
                (true, None) => SEARCH_FOOTER,
                _ if model.open.as_ref().is_some_and(|open| open.review.is_some()) => BATCH_FOOTER,
                _ => FOOTER,
            };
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
