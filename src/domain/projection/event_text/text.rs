//! The form in which an event is put into words.

use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

/// All that is said of one event.
pub struct EventText {
    /// A few words, for a replay's list. They are quiet for an event that is only bookkeeping.
    pub label: Note,
    /// The reason that the event itself gives.
    pub reason: Option<String>,
    /// A sentence for the page of a case, if the event is worth telling among what followed a decision.
    pub sentence: Option<Note>,
}

/// What the words need beyond the event.
pub struct Setting<'a> {
    /// The event's step as a sentence names it, and that step's system. Both are empty for an event of a whole run.
    pub step_name: &'a str,
    pub system: &'a str,
    pub clock: &'a dyn Fn(Time) -> String,
}

pub(super) fn label(tone: Tone, words: impl Into<String>) -> EventText {
    EventText { label: tone.note(words.into()), reason: None, sentence: None }
}

impl EventText {
    pub(super) fn because(self, reason: impl Into<Option<String>>) -> EventText {
        EventText { reason: reason.into(), ..self }
    }

    pub(super) fn told(self, tone: Tone, sentence: impl Into<String>) -> EventText {
        self.told_if(true, tone, sentence)
    }

    pub(super) fn told_if(self, is_news: bool, tone: Tone, sentence: impl Into<String>) -> EventText {
        EventText { sentence: is_news.then(|| tone.note(sentence.into())), ..self }
    }
}
