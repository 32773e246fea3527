//! The one grammar of what a person types to narrow a list: `system:pay amount>100 since:2h "four orders"`.
//!
//! This file only splits the text into parts. `filter.rs` says what each part tests.

use std::fmt;
use std::ops::Range;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Time;
use crate::domain::value::time_input::{self, End};

const MOST_PARTS: usize = 32;
const OTHER_SPELLINGS: [(&str, Key); 3] =
    [("actor", Key::Agent), ("on_behalf_of", Key::For), ("cause", Key::Signature)];

crate::domain::words! {
    pub enum Key {
        System, Action, Agent, Tenant, Tier, Kind, Signature, Claimed, By, Remedy, Amount, Age,
        Since, Until, State, Target, For, Id, Masked,
    }
}

impl Key {
    fn is_number(self) -> bool {
        matches!(self, Key::Amount | Key::Age)
    }
}

crate::domain::words! {
    /// How a row's number must stand to the typed one.
    pub enum Bound { AtLeast, AtMost, Above, Below, Equal }
}

impl Bound {
    /// As it is typed, and as SQL has it.
    pub fn sign(self) -> &'static str {
        match self {
            Bound::AtLeast => ">=",
            Bound::AtMost => "<=",
            Bound::Above => ">",
            Bound::Below => "<",
            Bound::Equal => "=",
        }
    }

    pub fn holds<T: Ord>(self, of_row: T, typed: T) -> bool {
        match self {
            Bound::AtLeast => of_row >= typed,
            Bound::AtMost => of_row <= typed,
            Bound::Above => of_row > typed,
            Bound::Below => of_row < typed,
            Bound::Equal => of_row == typed,
        }
    }

    /// For the same comparison with its two sides swapped.
    pub fn reversed(self) -> Bound {
        match self {
            Bound::AtLeast => Bound::AtMost,
            Bound::AtMost => Bound::AtLeast,
            Bound::Above => Bound::Below,
            Bound::Below => Bound::Above,
            Bound::Equal => Bound::Equal,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// `None` for a bare word.
    pub key: Option<Key>,
    pub bound: Bound,
    pub value: String,
    /// A value in quotes stands for itself, with any commas and stars in it.
    pub is_quoted: bool,
    /// Whether it began with `-`.
    pub is_negated: bool,
    /// The search hashes of the masked values that it spells, alone or with the words beside it.
    #[serde(skip)]
    pub masked: Vec<String>,
}

impl Part {
    pub fn new(key: Option<Key>, value: &str) -> Part {
        Part { key, bound: Bound::Equal, value: value.into(), is_quoted: false, is_negated: false, masked: Vec::new() }
    }
}

/// Of several words that may spell one masked value.
const LONGEST_VALUE: usize = 8_000;

/// A row must meet every part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query(pub Vec<Part>);

impl Query {
    /// A part that is only half typed, such as `system:`, is left out.
    pub fn parse(text: &str) -> Result<Query> {
        let mut parts: Vec<Part> = Vec::new();
        for word in words(text) {
            let part = part(word)?;
            if part.value.is_empty() && !(part.is_quoted && part.key.is_some()) {
                continue;
            }
            match parts.last_mut() {
                Some(last) if continues_time(last, &part) => last.value = format!("{} {}", last.value, part.value),
                _ => parts.push(part),
            }
            Query::check_length(parts.len())?;
        }
        Ok(Query(parts))
    }

    pub fn check_length(parts: usize) -> Result<()> {
        if parts > MOST_PARTS {
            return Err(Kind::Invalid.because(format!("a query has at most {MOST_PARTS} parts")));
        }
        Ok(())
    }

    /// For a query that has been typed to its end. Leaving out a half-typed part would find too much.
    pub fn parse_whole(text: &str) -> Result<Query> {
        for word in words(text) {
            let part = part(word)?;
            if part.value.trim_matches(',').is_empty() && !(part.is_quoted && part.key.is_some()) {
                return Err(Kind::Invalid.because(format!("`{}` lacks a value", clip(word, 40))));
            }
        }
        Query::parse(text)
    }

    /// The same with each time written out, so that it finds the same writes on any day and in any zone.
    pub fn with_fixed_times(mut self, zone: &TimeZone, now: Time) -> Result<Query> {
        for part in &mut self.0 {
            let (key, time) = match part.key {
                Some(Key::Since) => (Key::Since, time_input::parse(&part.value, End::Start, zone, now)?),
                Some(Key::Until) => (Key::Until, time_input::parse(&part.value, End::Finish, zone, now)?),
                Some(Key::Age) => {
                    let time = time_input::parse(&part.value, End::Start, zone, now)?;
                    (if matches!(part.bound, Bound::Above | Bound::AtLeast) { Key::Until } else { Key::Since }, time)
                }
                _ => continue,
            };
            let written = time.written(zone, "%FT%T%.f%:z");
            *part = Part { is_negated: part.is_negated, ..Part::new(Some(key), &written) };
        }
        Ok(self)
    }

    /// What may be a masked value, with the places of the parts that spell it. A name or a phone number that is typed
    /// without quotes is several words in a row.
    pub fn possible_values(&self) -> Vec<(Range<usize>, String)> {
        let mut values = Vec::new();
        for (start, part) in self.0.iter().enumerate() {
            if matches!(part.key, Some(Key::For | Key::Target | Key::Id)) || (part.key.is_none() && part.is_negated) {
                values.push((start..start + 1, part.value.clone()));
            }
            let mut value = String::new();
            let words = self.0[start..].iter().take_while(|part| part.key.is_none() && !part.is_negated);
            for (length, word) in (1..).zip(words) {
                value = format!("{value} {}", word.value);
                if value.len() > LONGEST_VALUE {
                    break;
                }
                values.push((start..start + length, value.clone()));
            }
        }
        values
    }

    /// The same with a hash in the place of each masked value, so that it can be stored.
    pub fn without_masked_values(mut self) -> Query {
        for part in self.0.iter_mut().filter(|part| !part.masked.is_empty()) {
            *part = Part { is_negated: part.is_negated, ..Part::new(Some(Key::Masked), &part.masked.join(",")) };
        }
        self.0.dedup();
        self
    }
}

/// `value` as it must be typed to stand for itself.
pub fn quoted(value: &str) -> String {
    if value.is_empty() || value.contains(|c: char| "\",*".contains(c) || c.is_whitespace()) {
        return format!("\"{}\"", value.replace('"', "\"\""));
    }
    value.into()
}

/// A word with spaces stands in double quotes, in which a quote is written twice.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_quotes = false;
    let is_gap = move |c: char| {
        is_in_quotes ^= c == '"';
        c.is_whitespace() && !is_in_quotes
    };
    text.split(is_gap).filter(|word| !word.is_empty())
}

fn part(word: &str) -> Result<Part> {
    let (key, bound, value) = split(word.strip_prefix('-').unwrap_or(word))?;
    Ok(part_of(word, key, bound, value))
}

/// For a list with columns of its own: `word` as a test of the column `name`, if it is one. The part has no key.
pub fn part_for_column(word: &str, name: &str) -> Option<Part> {
    let (typed, rest) = word.strip_prefix('-').unwrap_or(word).split_at_checked(name.len())?;
    let (bound, value) = comparison(rest).filter(|_| typed.eq_ignore_ascii_case(name))?;
    Some(part_of(word, None, bound, value))
}

fn part_of(word: &str, key: Option<Key>, bound: Bound, value: &str) -> Part {
    let unquoted = value.strip_prefix('"').map(|rest| rest.strip_suffix('"').unwrap_or(rest).replace("\"\"", "\""));
    let (is_quoted, is_negated) = (unquoted.is_some(), word.starts_with('-'));
    Part { bound, is_quoted, is_negated, ..Part::new(key, unquoted.as_deref().unwrap_or(value)) }
}

/// What follows a name, as in `>5`, `:>5` or `:5`.
fn comparison(rest: &str) -> Option<(Bound, &str)> {
    let after_colon = rest.strip_prefix(':');
    strip_sign(after_colon.unwrap_or(rest)).or(after_colon.map(|value| (Bound::Equal, value)))
}

fn split(word: &str) -> Result<(Option<Key>, Bound, &str)> {
    let bare = Ok((None, Bound::Equal, word));
    let name_length = word.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(0);
    let (name, rest) = word.split_at(name_length);
    if name.is_empty() || rest.starts_with("://") {
        return bare;
    }
    let name = name.to_lowercase();
    let key = name.parse().ok().or(OTHER_SPELLINGS.iter().find(|(other, _)| *other == name).map(|(_, key)| *key));
    let after_colon = rest.strip_prefix(':');

    if key.is_some_and(Key::is_number) {
        return comparison(rest).map_or(bare, |(bound, value)| Ok((key, bound, value)));
    }
    match (key, after_colon) {
        (Some(_), Some(value)) => Ok((key, Bound::Equal, value)),
        (None, Some("")) => Ok((None, Bound::Equal, "")),
        (None, Some(_)) => {
            let known = Key::VARIANTS.iter().copied().chain(OTHER_SPELLINGS.map(|(other, _)| other));
            let unknown = Kind::Invalid.because(format!("there is no filter by `{}`", clip(&name, 40)));
            Err(unknown.hint(format!(
                "{} To look for the value alone, leave out `{}:`.",
                suggest(&name, known),
                clip(&name, 40)
            )))
        }
        (Some(_), None) if matches!(rest, "<" | ">") => Ok((None, Bound::Equal, "")),
        (_, None) if !name.contains('_') && compares_with_number(rest) => {
            Err(Kind::Invalid.because(format!("only `amount` and `age` can be compared, not `{}`", clip(&name, 40))))
        }
        (_, None) => bare,
    }
}

/// `Ade<ade@example.com>` is a word, and `amout>100` is a slip.
fn compares_with_number(rest: &str) -> bool {
    strip_sign(rest)
        .is_some_and(|(bound, value)| bound != Bound::Equal && value.starts_with(|c: char| c.is_ascii_digit()))
}

fn strip_sign(text: &str) -> Option<(Bound, &str)> {
    // The longer signs come first.
    <Bound as strum::VariantArray>::VARIANTS.iter().find_map(|bound| Some((*bound, text.strip_prefix(bound.sign())?)))
}

/// Whether `next` is the rest of a time that was typed without quotes, as in `since:2026-03-01 14:30`.
fn continues_time(last: &Part, next: &Part) -> bool {
    let joined = format!("{} {}", last.value, next.value);
    matches!(last.key, Some(Key::Since | Key::Until))
        && next.key.is_none()
        && !next.is_negated
        && time_input::parse(&joined, End::Start, &TimeZone::UTC, Time::default()).is_ok()
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.is_negated { "-" } else { "" })?;
        match self.key {
            Some(key) if key.is_number() => write!(f, "{key}{}", self.bound.sign())?,
            Some(key) => write!(f, "{key}:")?,
            None => {}
        }
        if self.is_quoted { write!(f, "\"{}\"", self.value.replace('"', "\"\"")) } else { f.write_str(&self.value) }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Part::to_string)).join(" "))
    }
}
