//! All that the command line prints. Text gets out only as a [`Line`], which makes hidden characters visible.

use std::io::{ErrorKind, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::text::visible_json;

pub use crate::render::Text as Line;

pub fn line(words: impl AsRef<str>) -> Line {
    Line::from(words.as_ref())
}

pub fn lines(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    write(&joined(lines))
}

fn joined(lines: impl IntoIterator<Item = Line>) -> String {
    lines.into_iter().map(|line| format!("{}\n", line.plain().trim_end_matches(' '))).collect()
}

pub fn json(data: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(data).map_err(|error| Kind::Damaged.because(error.to_string()))?;
    write(&(visible_json(&json) + "\n"))
}

/// For text that has been made safe already.
pub fn write(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Kind::Unavailable.because(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Aligned columns under `heads`, or `when_empty` if there are no rows.
pub fn table<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    when_empty: &str,
) -> Vec<Line> {
    let rows: Vec<[Line; N]> = [heads.map(line)].into_iter().chain(rows.into_iter().map(|row| row.map(line))).collect();
    if rows.len() == 1 {
        return vec![line(when_empty)];
    }
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let set = |row: [Line; N]| {
        row.into_iter().zip(widths).fold(Line::default(), |line, (cell, width)| line.then(cell.padded(width + 2)))
    };
    rows.into_iter().map(set).collect()
}

/// It is drawn only on a terminal.
pub fn progress(doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("a fixed template");
    ProgressBar::no_length().with_style(style).with_message(doing)
}

/// For the person at the terminal, and not for the script that reads the output.
pub fn notes(lines: impl IntoIterator<Item = Line>) {
    let _ = std::io::stderr().write_all(joined(lines).as_bytes());
}

pub fn note(words: &str) {
    notes([line(words)]);
}

pub fn warn(words: &str) {
    note(&format!("warning: {words}"));
}

pub fn error(error: &Error) {
    note(&format!("error: {}", error.cause));
    // An excerpt's own runs of spaces are what lines its marks up.
    notes(error.excerpt.iter().map(|row| row.split(' ').fold(line(" "), |row, piece| row.gap(1).then(line(piece)))));
    error.hint.iter().for_each(|hint| note(&format!("hint: {hint}")));
}
