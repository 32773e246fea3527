//! The lines above and below the panes: tabs, banner, and keys or a notice.

use crate::domain::value::text::grouped;
use crate::operator::{Status, Tone};
use crate::render::keymap::{self, Action, Group, key_for};
use crate::render::theme::Role;
use crate::render::{self, Text, Wrap, text};
use crate::tui::dialogs::{Stage, Survey};
use crate::tui::listing::QUEUES;
use crate::tui::model::{Content, Mode, Model, Overlay};

const MOST_LINES: usize = 2;
const FILTER_EXAMPLE: &str = "Any word, or system:pay action:refund.* amount>100 age>2h mine -parked";

fn width(model: &Model) -> usize {
    usize::from(model.size.width.max(SMALLEST.0)) - 1
}

pub(super) fn header(model: &Model) -> Text {
    if !model.has_store() {
        let run = model.player.as_ref().map(|player| format!(" · run {}", player.run)).unwrap_or_default();
        return text(Role::Title, " Evidence bundle").with(Role::Quiet, run);
    }
    let tabs = tabs(model).into_iter().fold(Text::default(), |line, (_, tab)| line.then(tab));
    // Where there is no room for all of it, the name is what stays.
    let seat = &model.seats[model.seat];
    let room = width(model).saturating_sub(tabs.width() + 1);
    let name = text(Role::Text, seat.name.as_str());
    let demo = text(Role::Quiet, if model.shop.is_some() { "demo · " } else { "" }).then(name.clone());
    let forms = [demo.clone().with(Role::Text, format!(" · {}", seat.reach)), demo, name.clone()];
    match forms.into_iter().map(|form| form.then(record(model))).chain([name]).find(|form| form.width() <= room) {
        Some(fitting) => tabs.spread(fitting, width(model)),
        None => tabs,
    }
}

fn tabs(model: &Model) -> Vec<(Action, Text)> {
    let current = match model.survey() {
        Some(_) => Action::HealthTab,
        None if model.in_replay => Action::ReplayTab,
        None => Action::Queue(model.tab),
    };
    let set = |(longest, most): (usize, usize)| {
        let queues =
            QUEUES.iter().enumerate().map(|(at, queue)| (Action::Queue(at), queue.name, Some(model.count(at))));
        let tab = |(action, name, count): (Action, &str, Option<usize>)| {
            let key = key_for(action);
            let name = if name.len() > longest { format!("{name:.4}.") } else { name.into() };
            let number = count
                .map(|n| format!(" {}{}", grouped(n.min(most)), if n > most { "+" } else { "" }))
                .unwrap_or_default();
            let tab = match action == current {
                true => text(Role::Key, format!("[{key} {name}{number}]")),
                false => (text(Role::Quiet, format!(" {key} ")).with(Role::Text, name))
                    .with(if count > Some(0) { Role::Title } else { Role::Quiet }, format!("{number} ")),
            };
            (action, tab)
        };
        Vec::from_iter(
            queues.chain([(Action::ReplayTab, "Replay", None), (Action::HealthTab, "Health", None)]).map(tab),
        )
    };
    // A narrow terminal gives up letters and then digits, so that it still shows who acts.
    let room = width(model).saturating_sub(model.seats.get(model.seat).map_or(0, |seat| seat.name.as_str().len()) + 1);
    let fits = |tabs: &Vec<(Action, Text)>| tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() <= room;
    let forms = [(usize::MAX, usize::MAX), (8, usize::MAX), (8, 99)];
    forms.into_iter().map(set).find(fits).unwrap_or_else(|| set((8, 9)))
}

pub fn tab_at(model: &Model, column: usize) -> Option<Action> {
    let mut end = 0;
    let is_under = |(_, tab): &(Action, Text)| {
        end += tab.width();
        column < end
    };
    tabs(model).into_iter().filter(|_| model.has_store()).find(is_under).map(|(action, _)| action)
}

/// How the audit log is doing, to follow other words.
pub fn record(model: &Model) -> Text {
    match &model.status {
        None => Text::default(),
        Some(Status { record_in_trouble: true, .. }) => text(Role::Bad, " · record in trouble"),
        Some(Status { anchored_at: Some(at), .. }) => {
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
    let typing = |lead: &str, input, keys: [&'static str; 2]| {
        let lead = text(Role::Key, lead).clipped(width(model) / 2 + 8);
        let hint = hints([("enter".into(), keys[0]), ("esc".into(), keys[1])]);
        let room = width(model).saturating_sub(lead.width() + hint.width() + 2);
        lead.then(super::prompt::typed(input, room)).spread(hint, width(model) - 1)
    };
    let lines = match (&model.notice, &model.mode) {
        (notice, _) if let Some(question) = &model.question => {
            let refusal = notice.iter().filter(|(note, _)| note.tone == Tone::Bad);
            let above = refusal.map(|(note, _)| text(note.tone, &note.text).clipped(width(model) - 1));
            above.chain([typing(&format!("{}: ", question.label()), &question.input, ["save", "back"])]).collect()
        }
        _ if let Some(palette) = &model.palette => vec![typing(": ", &palette.input, ["go", "back"])],
        (_, Mode::Filter(input)) => {
            let example = (input.text().is_empty() && !model.in_replay && !model.is_in_items())
                .then(|| text(Role::Quiet, FILTER_EXAMPLE));
            let above = model
                .filter_flaw()
                .map(|flaw| text(Role::Warning, flaw))
                .or(example)
                .map(|line| line.clipped(width(model)));
            above.into_iter().chain([typing("/ ", input, ["keep", "clear"])]).collect()
        }
        (Some((note, _)), _) => {
            let note = if note.tone == Tone::Quiet { Tone::Plain.note(&note.text) } else { note.clone() };
            render::note(&note, width(model) - 1)
        }
        (None, Mode::Prompt(_)) => vec![hints([("pgdn/pgup".into(), "scroll the case")])],
        (None, Mode::Overlay(Overlay { content: Content::Bulk(sheet), .. }))
            if matches!(sheet.stage, Stage::Asking { prompt: Some(_), .. }) =>
        {
            vec![hints([("pgdn/pgup".into(), "scroll the cases")])]
        }
        (None, Mode::Policy(_)) => vec![Text::default()],
        (None, Mode::Overlay(Overlay { content: Content::Reveal(sheet), .. })) if sheet.asks() => {
            vec![hints([("enter".into(), "ask"), ("esc".into(), "back")])]
        }
        (None, Mode::Browse | Mode::Overlay(_)) => vec![keys(model)],
    };
    let lines = countdown(model).into_iter().chain(lines.into_iter().take(MOST_LINES));
    lines.map(|line| Text::default().gap(1).then(line)).collect()
}

/// The decision that the key would take back, and how long it still can.
fn countdown(model: &Model) -> Option<Text> {
    let (latest, earlier) = model.delayed.split_last()?;
    let seconds = (latest.due_at - model.now).whole_seconds();
    let more = if earlier.is_empty() { String::new() } else { format!(", and {} more", earlier.len()) };
    let hint = text(Role::Key, key_for(Action::TakeBack)).with(Role::Text, " take it back");
    let room = width(model).saturating_sub(hint.width() + 5);
    let what = text(Role::Warning, format!("In {seconds} s: ")).with(Role::Title, &latest.what).with(Role::Quiet, more);
    Some(what.clipped(room).gap(3).then(hint))
}

fn keys(model: &Model) -> Text {
    let footer = match (&model.mode, &model.player) {
        (Mode::Overlay(Overlay { content, .. }), _) => match content {
            Content::Policies(_) => keymap::POLICIES_FOOTER,
            Content::Survey(sheet) if sheet.of == Survey::Risks => keymap::RISKS_FOOTER,
            Content::Survey(_) => keymap::HEALTH_FOOTER,
            _ => keymap::OVERLAY_FOOTER,
        },
        (_, Some(_)) if model.in_replay => keymap::REPLAY_FOOTER,
        _ if model.in_replay => keymap::SEARCH_FOOTER,
        _ if model.open.as_ref().is_some_and(|open| open.review.is_some()) => keymap::BATCH_FOOTER,
        _ if model.sorting.grouping.is_some() => keymap::GROUPS_FOOTER,
        _ => keymap::FOOTER,
    };
    let applies = |(actions, _): &&(&[Action], &str)| {
        (model.shop.is_some() || keymap::binding(actions[0]).group != Group::Demo)
            && (model.has_store() || !actions[0].needs_store())
            && (actions[0] != Action::Reveal || model.shows_masks())
            && (actions[0] != Action::Filter || footer != keymap::BATCH_FOOTER || model.is_in_items())
    };
    let mut keys: Vec<_> = footer.iter().filter(applies).map(named).collect();
    // Help and quit stay to the last.
    while keys.len() > 2 && hints(keys.clone()).width() > width(model) + 1 {
        keys.remove(keys.len() - 3);
    }
    hints(keys)
}

fn named(&(actions, label): &(&[Action], &'static str)) -> (String, &'static str) {
    (actions.iter().map(|action| key_for(*action)).collect::<Vec<_>>().join("/"), label)
}

fn hints(keys: impl IntoIterator<Item = (String, &'static str)>) -> Text {
    keys.into_iter()
        .fold(Text::default(), |line, (key, label)| line.with(Role::Key, key).gap(1).with(Role::Quiet, label).gap(2))
}

pub(super) const SMALLEST: (u16, u16) = (80, 24);
