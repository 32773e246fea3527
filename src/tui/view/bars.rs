//! The lines above and below the panes: tabs, banner, and keys or a notice.

use crate::domain::value::ids::Name;
use crate::domain::value::text::{clip, grouped};
use crate::operator::{Status, Tone};
use crate::render::keymap::{self, Action, Group, InBatch, InIncident, InTeam, InWrites, key_for};
use crate::render::review::Review;
use crate::render::theme::Role;
use crate::render::{self, Text, Wrap, text};
use crate::tui::dialogs::{Stage, Survey};
use crate::tui::listing::QUEUES;
use crate::tui::model::{Content, Mode, Model, Overlay, Screen};
use crate::tui::repair::Subject;

const MOST_LINES: usize = 2;
const FILTER_EXAMPLE: &str = "Any word, or system:pay action:refund.* amount>100 age>2h mine todo";

const ITEMS_EXAMPLE: &str = "Any word, or any column as NAME:VALUE, -NAME:VALUE or NAME>5, amount>100, #12";
const SEARCH_EXAMPLE: &str = "An order number, an email address, an amount, or agent:ops-bot since:14:00";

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
    let name = text(Role::Text, short_name(&seat.name));
    // A queue shows its filter itself. Elsewhere, nothing else would explain the tabs' low counts.
    let lead = if !model.filter.is_empty() && (model.screen != Screen::Queue || model.survey().is_some()) {
        text(Role::Warning, "filtered · ")
    } else {
        text(Role::Quiet, if model.shop.is_some() { "demo · " } else { "" })
    };
    let demo = lead.then(name.clone());
    let is_in_trouble = model.status.as_ref().is_some_and(|status| status.record_in_trouble);
    let trouble = if is_in_trouble { record(model) } else { Text::default() };
    let [own, own_in_brief] = own_cases(model);
    let forms = [demo.clone().with(Role::Text, format!(" · {}", seat.reach)), demo, name.clone()];
    let forms = forms.into_iter().map(|form| form.then(own.clone())).chain([name.clone().then(own_in_brief)]);
    match forms.map(|form| form.then(trouble.clone())).chain([name]).find(|form| form.width() <= room) {
        Some(fitting) => tabs.spread(fitting, width(model)),
        None => tabs,
    }
}

/// Those who sign in are named by their email address, whose domain would crowd out the tabs.
fn short_name(name: &Name) -> &str {
    name.as_str().split('@').next().unwrap_or_default()
}

/// What follows the name: in words, and in brief.
fn own_cases(model: &Model) -> [Text; 2] {
    let Some(own) = model.own_cases.count() else { return Default::default() };
    [text(Role::Quiet, " · ").with(Role::Good, format!("{own} for you")), text(Role::Good, format!(" ({own})"))]
}

/// How the tabs are set. A narrow terminal gives up letters and then digits, so that it still shows who acts.
#[derive(Clone, Copy)]
struct TabForm {
    /// A longer name is cut to four letters.
    longest_name: usize,
    highest_count: usize,
    /// Whether the Incidents tab is named though none is open.
    has_every_tab: bool,
    /// Whether Health gives its place to an open incident, or to the count of one's own cases.
    is_tight: bool,
}

const WIDE: TabForm =
    TabForm { longest_name: usize::MAX, highest_count: usize::MAX, has_every_tab: true, is_tight: false };
const NARROW: TabForm = TabForm { longest_name: 8, has_every_tab: false, ..WIDE };
const TAB_FORMS: [TabForm; 6] = [
    WIDE,
    TabForm { has_every_tab: false, ..WIDE },
    NARROW,
    TabForm { is_tight: true, ..NARROW },
    TabForm { is_tight: true, highest_count: 99, ..NARROW },
    TabForm { is_tight: true, highest_count: 9, ..NARROW },
];

fn tabs(model: &Model) -> Vec<(Action, Text)> {
    let name = model.seats.get(model.seat).map_or(0, |seat| short_name(&seat.name).chars().count());
    let beside = |own: Text| {
        let room = width(model).saturating_sub(name + own.width() + 1);
        let fits = |tabs: &Vec<(Action, Text)>| tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() <= room;
        TAB_FORMS.into_iter().map(|form| tabs_as(model, form)).find(fits)
    };
    let [.., narrowest] = TAB_FORMS;
    own_cases(model).into_iter().find_map(beside).unwrap_or_else(|| tabs_as(model, narrowest))
}

fn tabs_as(model: &Model, form: TabForm) -> Vec<(Action, Text)> {
    let current = match model.screen {
        _ if model.survey().is_some() => Action::HealthTab,
        Screen::Queue => Action::Queue(model.tab),
        Screen::Writes | Screen::Replay => Action::WritesTab,
        Screen::Incidents => Action::IncidentsTab,
    };
    let queues = QUEUES.iter().enumerate().map(|(at, queue)| (Action::Queue(at), queue.name, Some(model.count(at))));
    let mut tabs =
        Vec::from_iter(queues.chain([(Action::WritesTab, "Writes", None), (Action::HealthTab, "Health", None)]));
    let open = model.incidents.open_count();
    let needs_room = open > 0 || model.own_cases.count().is_some();
    tabs.retain(|(action, ..)| *action != Action::HealthTab || *action == current || !(form.is_tight && needs_room));
    if form.has_every_tab || open > 0 || current == Action::IncidentsTab {
        tabs.push((Action::IncidentsTab, "Incidents", Some(open).filter(|open| *open > 0)));
    }
    let tab = |(action, name, count): (Action, &str, Option<usize>)| {
        let key = key_for(action);
        let name = if name.len() > form.longest_name { format!("{name:.4}.") } else { name.into() };
        let most = form.highest_count;
        let number =
            count.map(|n| format!(" {}{}", grouped(n.min(most)), if n > most { "+" } else { "" })).unwrap_or_default();
        if action == current {
            return (action, text(Role::Key, format!("[{key} {name}{number}]")));
        }
        let tab = text(Role::Quiet, format!(" {key} ")).with(Role::Text, name);
        (action, tab.with(if count > Some(0) { Role::Title } else { Role::Quiet }, number).gap(1))
    };
    tabs.into_iter().map(tab).collect()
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
        lead.then(super::form::typed(input, room)).spread(hint, width(model) - 1)
    };
    let lines = match (&model.notice, &model.mode) {
        (notice, _) if let Some(question) = &model.question => {
            let refusal = notice.iter().filter(|(note, _)| note.tone == Tone::Bad);
            let suggestion = question.suggestion().filter(|_| question.input.text().is_empty());
            let suggestion =
                suggestion.map(|words| text(Role::Quiet, "Enter alone gives the agent: ").with(Role::Text, words));
            let above = refusal.map(|(note, _)| text(note.tone, &note.text)).chain(suggestion).take(1);
            let above = above.map(|line| line.clipped(width(model) - 1));
            above.chain([typing(&format!("{}: ", question.label()), &question.input, ["save", "back"])]).collect()
        }
        _ if let Some(assigning) = &model.assigning => vec![typing("Assign to: ", &assigning.input, ["pick", "back"])],
        _ if let Some(palette) = &model.palette => vec![typing(": ", &palette.input, ["go", "back"])],
        (_, Mode::Filter(input)) => {
            let example = match model.screen {
                Screen::Queue if model.is_in_items() => Some(ITEMS_EXAMPLE),
                Screen::Queue => Some(FILTER_EXAMPLE),
                Screen::Writes => Some(SEARCH_EXAMPLE),
                _ => None,
            };
            let example = example.filter(|_| input.text().is_empty()).map(|example| text(Role::Quiet, example));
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
        (None, Mode::Overlay(Overlay { content: Content::Repair(_), .. })) => {
            vec![hints([("pgdn/pgup".into(), "scroll")])]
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
            Content::Raw(..) => keymap::RAW_FOOTER,
            Content::Policies(_) => keymap::POLICIES_FOOTER,
            Content::Survey(sheet) if sheet.of == Survey::Risks => keymap::RISKS_FOOTER,
            Content::Survey(_) => keymap::HEALTH_FOOTER,
            _ => keymap::OVERLAY_FOOTER,
        },
        (_, Some(_)) if model.screen == Screen::Replay => keymap::REPLAY_FOOTER,
        _ if model.screen == Screen::Replay => keymap::SEARCH_FOOTER,
        _ if model.screen == Screen::Writes && model.writes.grouping.is_some() => keymap::WRITE_GROUPS_FOOTER,
        _ if model.screen == Screen::Writes => keymap::WRITES_FOOTER,
        _ if model.screen == Screen::Incidents && model.incidents.selected.is_some() => keymap::INCIDENT_FOOTER,
        _ if model.screen == Screen::Incidents => keymap::NO_INCIDENT_FOOTER,
        _ if model.is_in_items() && model.review().is_some_and(|review| review.grouping.is_some()) => {
            keymap::ITEM_GROUPS_FOOTER
        }
        _ if model.review().is_some() => keymap::BATCH_FOOTER,
        _ if model.sorting.grouping.is_some() => keymap::GROUPS_FOOTER,
        _ => keymap::FOOTER,
    };
    let tool = model.open.as_ref().filter(|open| open.page.open).and_then(|open| open.page.tool.as_ref());
    let is_undecided = model.open.as_ref().is_some_and(|open| open.page.open);
    let applies = |(actions, _): &&(&[Action], &str)| match actions[0] {
        action if action.needs_store() && !model.has_store() => false,
        Action::Reveal => model.shows_masks(),
        Action::Batch(InBatch::Finding { .. }) => model.has_next_finding(),
        Action::Batch(InBatch::LeaveOutListed) => is_undecided && model.review().is_some_and(Review::is_narrowed),
        Action::Batch(InBatch::LeaveOut) => is_undecided,
        Action::Batch(InBatch::ListAll) => model.review().is_some_and(|review| is_undecided && !review.all),
        Action::Remedy(remedy) => {
            model.is_in_items() && model.open.as_ref().is_some_and(|open| open.page.offer(remedy).is_some())
        }
        Action::Filter | Action::Triage(_) if footer == keymap::BATCH_FOOTER => model.is_in_items(),
        Action::Follow => model.writes.row().is_some_and(|write| write.case.is_some()),
        Action::Team(InTeam::ToolOnlyReads | InTeam::ToolIsReversible) => tool.is_some_and(|tool| tool.error.is_none()),
        Action::Team(InTeam::ErrorIsHarmless) => tool.is_some_and(|tool| tool.error.is_some()),
        action => model.shop.is_some() || keymap::binding(action).group != Group::Demo,
    };
    let mut keys: Vec<_> = footer.iter().filter(applies).map(|entry| named(model, entry)).collect();
    // Help and quit stay to the last.
    while keys.len() > 2 && hints(keys.clone()).width() > width(model) + 1 {
        keys.remove(keys.len() - 3);
    }
    hints(keys)
}

fn named(model: &Model, &(actions, label): &(&[Action], &'static str)) -> (String, String) {
    let incident = model.incidents.shown().filter(|_| model.screen == Screen::Incidents);
    let label = match (actions[0], incident) {
        (Action::Writes(InWrites::Undo), Some(shown)) if let Some(preview) = &shown.undo => {
            format!("{label} {}", grouped(preview.undoable().count()))
        }
        (Action::Incident(InIncident::Pause), Some(shown))
            if let Some(subject) = Subject::pause_or_resume(&shown.page) =>
        {
            clip(&subject.deed().to_lowercase(), 24)
        }
        (Action::Batch(InBatch::LeaveOutListed), _) if model.would_put_back(true) => "put these back".into(),
        (Action::Batch(InBatch::LeaveOut), _) if model.would_put_back(false) => "put back".into(),
        _ => label.into(),
    };
    (actions.iter().map(|action| key_for(*action)).collect::<Vec<_>>().join("/"), label)
}

fn hints(keys: impl IntoIterator<Item = (String, impl AsRef<str>)>) -> Text {
    keys.into_iter()
        .fold(Text::default(), |line, (key, label)| line.with(Role::Key, key).gap(1).with(Role::Quiet, label).gap(2))
}

pub(super) const SMALLEST: (u16, u16) = (80, 24);
