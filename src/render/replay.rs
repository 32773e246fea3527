//! A replay's events, frames and timeline, for the screen and for the command line alike.

use super::body::{Body, UNLIMITED, indented};
use super::json::{self, JsonForm};
use super::theme::Role;
use super::{Text, Wrap, text};
use crate::audit::{Fact, Frame, Line, Replay, Section, Stretch};
use crate::domain::value::time::{Span, Time};
use crate::domain::value::tone::Tone;

const WIDEST_BAR: usize = 48;
const WIDEST_NAME: usize = 12;

pub fn event(replay: &Replay, line: &Line, who: usize, width: usize) -> Text {
    let sign = if line.flaw.is_some() { text(Role::Bad, "! ") } else { Text::default() };
    let (what, rest) =
        line.text.split_once(" · ").map_or((&*line.text, String::new()), |(what, rest)| (what, format!(" · {rest}")));
    let day = |at: Time| at.written(&replay.zone, "%F");
    let format = if day(line.at) == day(replay.last.created_at) { "%T" } else { "%-d %b %T" };
    let lead = text(Role::Quiet, line.at.written(&replay.zone, format)).gap(1);
    let name = text(if line.who == "worker" || line.n == 0 { Role::Quiet } else { Role::Title }, &line.who)
        .clipped(WIDEST_NAME)
        .padded(who);
    let rest_role = if line.tone == Tone::Quiet { Role::Quiet } else { Role::Text };
    lead.then(name).gap(1).then(sign).with(line.tone, what).with(rest_role, rest).clipped(width)
}

fn facts(section: &Section, width: usize, form: JsonForm) -> Vec<Text> {
    let labels = section.facts.iter().map(|fact| text(Role::Text, &fact.label).width()).max().unwrap_or(0);
    let fact = |Fact { label, tone, text: words }: &Fact| match labels {
        _ if section.verbatim && *tone == Tone::Plain => {
            let leads = [text(Role::Quiet, label).padded(labels + 2)]
                .into_iter()
                .chain(std::iter::repeat(Text::default().gap(labels + 2)));
            let lines = json::lines(words, width.saturating_sub(labels + 2).max(1), form);
            leads.zip(lines).map(|(lead, line)| lead.then(line)).collect()
        }
        // A single sign carries the colour itself, and leaves its sentence easy to read.
        0 | 1 if !label.is_empty() => text(Role::Text, words).hung(text(*tone, label).gap(1), width, Wrap::Words),
        0 | 1 => text(*tone, words).wrapped(width, Wrap::Words),
        _ => text(*tone, words).hung(text(Role::Quiet, label).padded(labels + 2), width, Wrap::Words),
    };
    section.facts.iter().flat_map(fact).collect()
}

pub fn frame(frame: &Frame, width: usize, form: JsonForm) -> Body {
    let mut body = Body::default();
    for (at, section) in frame.sections.iter().enumerate() {
        if at > 0 {
            body.rule(section.heading, None);
        }
        body.lines(facts(section, width, form));
    }
    body
}

/// Lines that were laid out when they were recorded. Their runs of spaces are ours.
pub fn recorded(lines: &[String], width: usize) -> Vec<Text> {
    let line = |line: &String| {
        let words = line.trim_start_matches(' ');
        let spaced = words.split(' ').map(Text::from).reduce(|line, word| line.gap(1).then(word)).unwrap_or_default();
        spaced.hung(Text::default().gap((line.len() - words.len()).min(width / 2)), width, Wrap::Words)
    };
    lines.iter().flat_map(line).collect()
}

pub fn timeline(replay: &Replay, width: usize) -> Vec<Text> {
    let start = replay.last.created_at;
    let end = replay.stretches.iter().map(|stretch| stretch.to).max();
    let all = (end.unwrap_or(start) - start).max(Span::from_millis(1));
    let bar_width = (width / 3).min(WIDEST_BAR);
    let cell = |at: Time| (((at - start).millis().max(0) as i128 * bar_width as i128) / all.millis() as i128) as usize;
    let row = |stretch: &Stretch| {
        let from = cell(stretch.from).min(bar_width - 1);
        let bar = match cell(stretch.to).min(bar_width).saturating_sub(cell(stretch.from)) {
            0 => "▏".into(),
            cells => "█".repeat(cells),
        };
        let length = text(Role::Text, format!("{}{}", stretch.length(), if stretch.open { " +" } else { "" }));
        let role = if stretch.tone == Tone::Plain { Role::Focus } else { stretch.tone.into() };
        let lead = text(Role::Quiet, stretch.from.written(&replay.zone, "%T")).gap(2);
        let bar = Text::default().gap(from).with(role, bar).padded(bar_width);
        lead.then(bar)
            .gap(1 + 12_usize.saturating_sub(length.width()))
            .then(length)
            .gap(2)
            .with(Role::Text, &stretch.label)
            .clipped(width)
    };
    let open = if replay.stretches.iter().any(|stretch| stretch.open) {
        " + marks what had not ended by the last event."
    } else {
        ""
    };
    let intro = text(Role::Quiet, format!("{all} in all.{open}"));
    intro.wrapped(width, Wrap::Words).into_iter().chain(replay.stretches.iter().map(row)).collect()
}

pub fn opening(replay: &Replay, summary: &[Section]) -> Vec<Text> {
    let section = |section: &Section| {
        [Text::default(), section.heading.into()]
            .into_iter()
            .chain(indented(facts(section, UNLIMITED, JsonForm::Exact), 2))
    };
    let title = text(Role::Title, format!("Run {}", replay.run));
    [title].into_iter().chain(summary.iter().flat_map(section)).chain([Text::default(), "Events".into()]).collect()
}

/// An event with what `frame` adds to it. The rest of the frame is in the opening, or in other events.
pub fn printed(replay: &Replay, line: &Line, frame: Option<&Frame>) -> Vec<Text> {
    let mut lines = recorded(&[format!("{} {}", line.at.written(&replay.zone, "%T"), line.in_full())], UNLIMITED);
    let Some(frame) = frame else { return lines };
    for section in frame.news() {
        lines.extend(indented(facts(&section, UNLIMITED, JsonForm::Exact), 17));
    }
    if !frame.page.is_empty() {
        lines.push(Text::default().gap(17).with(Role::Quiet, "What was put before them:"));
        lines.extend(
            recorded(&frame.page, UNLIMITED)
                .into_iter()
                .map(|line| Text::default().gap(17).with(Role::Text, "│ ").then(line)),
        );
    }
    lines
}

pub fn closing(replay: &Replay) -> Vec<Text> {
    [Text::default(), "Where the time went".into()].into_iter().chain(indented(timeline(replay, 150), 2)).collect()
}
