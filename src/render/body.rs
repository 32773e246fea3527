//! The lines of a page, and small helpers that arrange them.

use super::Wrap;
use super::text::{Text, text};
use super::theme::Role;
use crate::domain::value::time::Time;
use crate::operator::{Note, Tone};

/// How much of a diff is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub unfolded: bool,
    pub before: bool,
}

#[derive(Clone, Debug)]
pub enum Row {
    Line(Text),
    /// A section's heading, and when what it shows was read from the system.
    Rule(Text, Option<Time>),
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub rows: Vec<Row>,
    /// The last row of each request that awaits approval.
    pub request_ends: Vec<usize>,
}

impl Body {
    pub fn of(lines: impl IntoIterator<Item = Text>) -> Body {
        Body { rows: lines.into_iter().map(Row::Line).collect(), request_ends: Vec::new() }
    }

    pub fn rule(&mut self, heading: &str, seen_at: Option<Time>) {
        self.rows.push(Row::Rule(text(Role::Title, heading), seen_at));
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Text>) {
        self.rows.extend(lines.into_iter().map(Row::Line));
    }

    /// With each heading as a line of its own.
    pub fn into_lines(self) -> Vec<Text> {
        self.rows.into_iter().map(|(Row::Line(line) | Row::Rule(line, _))| line).collect()
    }
}

/// Each of `columns` in `width` cells.
pub fn side_by_side(columns: &[Vec<Text>], width: usize) -> impl Iterator<Item = Text> {
    let row = move |row: usize| {
        columns
            .iter()
            .fold(Text::default(), |line, column| line.then(column.get(row).cloned().unwrap_or_default().fitted(width)))
    };
    (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(row)
}

/// The rows to draw, so that `selected` lies among them.
pub fn window(selected: usize, length: usize, height: usize) -> std::ops::Range<usize> {
    let first = selected.saturating_sub(height / 2).min(length.saturating_sub(height));
    first..length.min(first + height)
}

pub(super) fn indented(lines: Vec<Text>, by: usize) -> impl Iterator<Item = Text> {
    lines.into_iter().map(move |line| Text::default().gap(by).then(line))
}

/// `done` of `all`, in `length` cells.
pub(super) fn bar(done: usize, all: usize, length: usize) -> Text {
    let filled = (done * length).checked_div(all).unwrap_or(length).min(length);
    text(Role::Focus, "█".repeat(filled)).with(Role::Border, "░".repeat(length - filled))
}

/// By their height in eighths.
pub(super) const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub const UNLIMITED: usize = usize::MAX / 2;

/// Colour goes on a sign and not on the sentence, since a terminal's yellow can be hard to read.
pub fn note(note: &Note, width: usize) -> Vec<Text> {
    let (sign, role) = match note.tone {
        Tone::Plain | Tone::Quiet => ("", note.tone.into()),
        Tone::Good => ("✓ ", Role::Text),
        Tone::Warning => ("! ", Role::Title),
        Tone::Bad => ("✗ ", Role::Title),
    };
    text(role, &note.text).hung(text(note.tone, sign), width, Wrap::Words)
}

pub fn notes(body: &mut Body, notes: &[Note], width: usize) {
    body.lines(notes.iter().flat_map(|each| note(each, width)));
}
