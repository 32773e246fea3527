//! What colleagues do with a case short of deciding it. None of it moves the case's version.

use serde::{Deserialize, Serialize};

use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::limits::LABEL_CHARS;
use crate::domain::value::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handling {
    /// For a while. The first release also made one for a colleague. `from` names the holder whom it may be taken from.
    Claim {
        holder: Name,
        from: Option<Name>,
    },
    /// Until it is handed on or decided. The note may be empty.
    Assign {
        to: Name,
        from: Option<Name>,
        note: String,
    },
    Release,
    Note(String),
    /// "Why am I asked this?"
    Question(String),
}

impl Handling {
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Handling::Note(text) | Handling::Question(text) | Handling::Assign { note: text, .. } => Some(text),
            Handling::Claim { .. } | Handling::Release => None,
        }
    }

    /// What `by` did.
    pub fn deed(&self, by: &Name) -> String {
        match self {
            Handling::Claim { holder, .. } if holder != by => format!("assigned it to {holder}"),
            Handling::Claim { from: Some(from), .. } if from != by => format!("took it over from {from}"),
            Handling::Claim { .. } => "claimed it".into(),
            Handling::Assign { to, note, .. } if note.is_empty() => format!("assigned it to {to}"),
            Handling::Assign { to, note, .. } => format!("assigned it to {to}: “{note}”"),
            Handling::Release => "released it".into(),
            Handling::Note(text) => format!("noted: “{text}”"),
            Handling::Question(text) if text.is_empty() => "asked why this needs a person".into(),
            Handling::Question(text) => format!("asked why this needs a person: “{text}”"),
        }
    }
}

/// While it lasts, only its holder decides the case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub holder: Name,
    /// [`Time::NEVER`] for an assignment.
    pub until: Time,
}

impl Claim {
    pub fn is_assignment(&self) -> bool {
        self.until == Time::NEVER
    }

    pub fn in_words(&self) -> String {
        if self.is_assignment() {
            format!("this case is assigned to {}", self.holder)
        } else {
            format!("{} has claimed this case", self.holder)
        }
    }
}

/// A note or a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub operator: Name,
    pub at: Time,
    pub text: String,
    pub is_question: bool,
}

/// Fails unless `text` can go into an event as `what`.
pub fn require_words(text: &str, what: &str) -> Result<()> {
    match (1..=LABEL_CHARS).contains(&text.trim().chars().count()) {
        true => Ok(()),
        false => Err(Kind::Invalid.because(format!("{what} needs 1 to {LABEL_CHARS} characters"))),
    }
}
