//! The one error type: a kind, the cause, and what to do next.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

crate::domain::words! {
    pub enum Kind {
        /// The command was called wrongly.
        Usage,
        /// The input could not be read at all.
        Malformed,
        /// The input was read, but is not acceptable.
        Invalid,
        TooLarge,
        /// The request reaches further than its user may have meant.
        AskTheUser,
        /// The agent has used up its writes for now.
        RateLimited,
        Unauthenticated,
        Forbidden,
        NotFound,
        /// The state has moved on since the caller saw it.
        Conflict,
        /// The store, a file or a key cannot be used right now.
        Unavailable,
        /// Stored data does not verify.
        Damaged,
        /// The store has been rolled back, and sends nothing until a person releases it.
        Held,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{cause}")]
pub struct Error {
    pub kind: Kind,
    pub cause: String,
    pub hint: Option<String>,
    /// Source lines that show where the cause is.
    pub excerpt: Vec<String>,
    pub retry_after: Option<super::time::Span>,
}

impl Kind {
    pub fn because(self, cause: impl Into<String>) -> Error {
        Error { kind: self, cause: cause.into(), hint: None, excerpt: Vec::new(), retry_after: None }
    }
}

impl Error {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says where the cause lies, such as `steps[2]`.
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        self.cause = format!("{place}: {}", self.cause);
        self
    }

    /// The first of `errors`, with the causes of the next ones under it, up to a screenful. `noun` counts the rest.
    pub fn listing(errors: Vec<Error>, noun: &str) -> Option<Error> {
        const SHOWN: usize = 20;
        let (first, rest) = errors.split_first()?;
        let mut listing = first.clone();
        listing.excerpt.extend(rest.iter().take(SHOWN - 1).map(|error| error.cause.clone()));
        if errors.len() > SHOWN {
            listing.excerpt.push(format!("and {}", super::text::count(errors.len() - SHOWN, &format!("more {noun}"))));
        }
        Some(listing)
    }

    /// The cause and the hint as running text.
    pub fn in_full(&self) -> String {
        let cause = super::text::sentence(&self.cause);
        match &self.hint {
            Some(hint) => format!("{cause} {hint}"),
            None => cause,
        }
    }
}
