//! Identifiers and names.

use std::fmt;
use std::str::FromStr;

use ulid::Ulid;

use super::digest::Digest;
use super::error::{Error, Kind};
use super::text::clip;
use super::time::Time;
use crate::domain::stored_as_text;

macro_rules! id {
    ($name:ident, $what:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Ulid);

        impl $name {
            /// Ids start with the time, which keeps indexes compact.
            pub fn new(at: Time, random: Digest) -> Self {
                let random = random.bytes()[..16].iter().fold(0, |n, byte| n << 8 | u128::from(*byte));
                Self(Ulid::from_parts(at.millis().unsigned_abs(), random))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Ulid::from_string(text.trim()).map(Self).map_err(|_| {
                    Kind::NotFound
                        .because(format!("there is no {} `{}`", $what, clip(text, 60)))
                        .hint("An id has 26 letters and digits.")
                })
            }
        }

        stored_as_text!($name);
    };
}

id!(RunId, "run");
id!(StepId, "step");
id!(CaseId, "case");
id!(DecisionId, "decision");
id!(PolicyId, "policy");
id!(TicketId, "ticket");
id!(WorkerId, "worker");

macro_rules! name {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                check_name(text).map(|()| Self(text.to_owned()))
            }
        }

        stored_as_text!($name);
    };
}

name!(Tenant);
name!(
    /// A group of operators, such as `finance`, that a rule can ask for.
    GroupName
);
name!(
    /// An operator's or an agent's name. It is safe as a file name.
    Name
);

impl Name {
    /// The name that a person gets whom the provider, or an agent, calls `text`.
    pub fn of_person(text: &str) -> Result<Name, Error> {
        let fit = |c: char| if c.is_alphanumeric() || "._-@".contains(c) { c } else { '_' };
        String::from_iter(text.trim().to_lowercase().chars().map(fit)).parse()
    }
}

fn check_name(text: &str) -> Result<(), Error> {
    let plain = text.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c));
    let shown_as_is = super::text::visible(text) == text;
    if plain && shown_as_is && text.len() <= 64 && text.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    Err(Kind::Invalid.because(format!(
        "`{}` is not a name: use up to 64 letters, digits and . _ - @, starting with a letter or digit",
        clip(text, 70)
    )))
}
