//! An incident, for the screen, the command line and its report.

use jiff::tz::TimeZone;

use super::body::{BARS, Body, Row, UNLIMITED};
use super::repair::undo_summary;
use super::text::{Text, Wrap, text};
use super::theme::Role;
use super::writes::{self, Columns, money_of};
use crate::audit::fenced;
use crate::domain::projection::query::{Key, Query};
use crate::domain::projection::write_row::{WriteGroup, WriteRow};
use crate::domain::value::text::{count, grouped, list};
use crate::domain::value::time::Time;
use crate::domain::value::time_input::{self, End};
use crate::operator::{IncidentPage, UndoPreview};

const CHART_WIDTH: usize = 24;

/// How much of each list is shown.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub groups: usize,
    pub writes: usize,
}

impl Lengths {
    pub const WHOLE: Lengths = Lengths { groups: usize::MAX, writes: usize::MAX };
}

/// `open · ops-bot is paused`
pub fn standing(page: &IncidentPage) -> String {
    let paused = Vec::from_iter(page.agents.iter().filter(|(_, is_paused)| *is_paused).map(|(name, _)| name.as_str()));
    let state = if page.incident.open { "open" } else { "closed" };
    match paused.len() {
        0 => state.into(),
        1 => format!("{state} · {} is paused", list(paused)),
        _ => format!("{state} · {} are paused", list(paused)),
    }
}

/// `undo` is what undoing it would do, once that has been read.
pub fn incident(
    page: &IncidentPage,
    undo: Option<&UndoPreview>,
    lengths: Lengths,
    width: usize,
    zone: &TimeZone,
    now: Time,
) -> Body {
    let customers = page.by_customer.iter().filter(|group| !group.key.is_empty()).count();
    let total = [count(page.total.writes, "write"), count(customers, "customer"), money_of(&page.total)];
    let total = text(Role::Title, Vec::from_iter(total.into_iter().filter(|part| !part.is_empty())).join(" · "));
    let mut body = Body::of(text(Role::Key, in_local_times(&page.query, zone, now)).wrapped(width, Wrap::Words));
    let chart = chart(&page.timeline, zone, now);
    if chart.width() + total.width() <= width {
        body.lines([chart.then(total)]);
    } else {
        body.lines([chart].into_iter().chain(total.wrapped(width, Wrap::Words)));
    }
    if let Some(preview) = undo {
        body.rule(
            if preview.undoable().next().is_some() { "If you undo it" } else { "Nothing is left that can be undone" },
            None,
        );
        body.lines(undo_summary(preview, width));
    }
    body.rule("Notes", None);
    let opened = format!("{} opened it {}.", page.incident.opened_by, page.incident.opened_at.in_short(zone, now));
    body.lines([text(Role::Quiet, opened)]);
    for note in &page.notes {
        let lead = text(Role::Quiet, note.at.in_a_column(zone, now).trim_start())
            .gap(1)
            .with(Role::Title, note.operator.as_str())
            .gap(2);
        body.lines(text(Role::Text, &note.text).hung(lead, width, Wrap::Words));
    }
    for (heading, groups) in [
        ("By action", &page.by_action),
        ("Who or what allowed it", &page.by_allowed_by),
        ("By customer", &page.by_customer),
    ] {
        body.rule(heading, None);
        body.lines(first_groups(groups, lengths.groups, width));
    }
    body.rule("Timeline", None);
    let shown = &page.timeline[..page.timeline.len().min(lengths.writes)];
    let columns = Columns::of(shown, width, zone, now);
    body.lines([columns.heads()].into_iter().chain(shown.iter().map(|write| columns.row(write))));
    body.lines(and_more(page.total.writes.saturating_sub(shown.len())));
    body
}

/// An incident keeps its times to the millisecond and with their offset, which nobody wants to read.
fn in_local_times(query: &str, zone: &TimeZone, now: Time) -> String {
    let Ok(Query(mut parts)) = Query::parse(query) else { return query.into() };
    for part in parts.iter_mut().filter(|part| matches!(part.key, Some(Key::Since | Key::Until))) {
        if let Ok(time) = time_input::parse(&part.value, End::Start, zone, now) {
            part.value = time.written(zone, "%F %T");
        }
    }
    Query(parts).to_string()
}

fn first_groups(groups: &[WriteGroup], most: usize, width: usize) -> Vec<Text> {
    let shown = &groups[..groups.len().min(most)];
    writes::groups(shown, width).into_iter().chain(and_more(groups.len() - shown.len())).collect()
}

fn and_more(more: usize) -> Option<Text> {
    (more > 0).then(|| text(Role::Quiet, format!("and {} more", grouped(more))))
}

/// How many of `writes`, which come oldest first, fell into each slice of their time.
fn chart(writes: &[WriteRow], zone: &TimeZone, now: Time) -> Text {
    let (Some(first), Some(last)) = (writes.first(), writes.last()) else { return Text::default() };
    let length = i128::from((last.at - first.at).millis()) + 1;
    let mut slices = [0_usize; CHART_WIDTH];
    for write in writes {
        slices[(i128::from((write.at - first.at).millis()) * CHART_WIDTH as i128 / length) as usize] += 1;
    }
    let highest = slices.into_iter().max().unwrap_or(1);
    let bars = String::from_iter(slices.map(|writes| BARS[1 + (writes * (BARS.len() - 2)).div_ceil(highest)]));
    let time = |write: &WriteRow| write.at.in_a_column(zone, now).trim_start().to_owned();
    text(Role::Quiet, time(first)).gap(1).with(Role::Focus, bars).gap(1).with(Role::Quiet, time(last)).gap(3)
}

/// The report in Markdown. Text from agents, remotes and operators lies in code blocks, where it makes no markup.
pub fn report(page: &IncidentPage, zone: &TimeZone, now: Time) -> String {
    let written = now.written(zone, "%F %R %Z");
    let mut out = format!("# Incident report {}\n\nAs of {written}. All times are in that zone.\n\n", page.incident.id);
    let mut lines = vec![Text::from(page.incident.title.as_str()).plain(), Text::from(&*standing(page)).plain()];
    for row in incident(page, None, Lengths::WHOLE, UNLIMITED, zone, now).rows {
        match row {
            Row::Line(line) => lines.push(line.plain()),
            Row::Rule(heading, _) => out += &format!("{}## {}\n\n", fenced(lines.drain(..)), heading.plain()),
        }
    }
    out + &fenced(lines)
        + "This report is for reading. The proof is the bundle that `indoubt incidents export -o FILE.json` writes.\n"
}
