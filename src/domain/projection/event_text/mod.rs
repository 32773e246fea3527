//! The one place where events are put into words, for a replay and for the page of a case.

mod case;
mod run;
mod step;
mod text;

use crate::domain::log::event::Entry;
use crate::domain::value::tone::Tone;

pub use text::{EventText, Setting};

pub fn describe(entry: &Entry, setting: &Setting) -> EventText {
    let (known, place) = match (entry.step, entry.kind.case()) {
        (Some(_), _) => (step::describe(entry, setting), "a step"),
        (None, Some(_)) => (case::describe(entry, setting), "a case"),
        (None, None) => (run::describe(entry, setting), "a run"),
    };
    known.unwrap_or_else(|| text::label(Tone::Warning, format!("an event that has no place in {place}")))
}
