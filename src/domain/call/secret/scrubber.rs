//! Cuts secrets out of what a system says, however it has escaped them.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde::de::IgnoredAny;

use super::escapes::Unescaped;
use super::{Secret, is_whole_word};
use crate::domain::call::http::{Body, Headers};
use crate::domain::call::wire::{Delivery, ReplyParts};

/// Enough for a URL in JSON, in the text of a tool's result, in JSON again.
const MOST_ESCAPE_LAYERS: usize = 4;
/// The Base64 of a shorter value could turn up by chance.
const SHORTEST_IN_BASE64: usize = 6;

pub struct Scrubber {
    spellings: Vec<Spelling>,
    /// Finds `spellings`, by their place in that list.
    finder: Option<AhoCorasick>,
}

/// One way to write a secret.
struct Spelling {
    bytes: Vec<u8>,
    marker: String,
    rarity: Rarity,
}

/// How likely a value is to stand in a reply for other reasons. That decides where it is cut.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rarity {
    /// It is cut wherever it stands.
    Unique,
    /// It is cut where it is a word of its own, and not the name of a JSON field.
    Uncommon,
    /// The same, but only from errors and logs. In a result, a word such as `live` is most likely data.
    Common,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Result,
    Error,
}

impl Scrubber {
    pub fn new(secrets: &[Secret]) -> Scrubber {
        let spellings: Vec<Spelling> = secrets.iter().flat_map(spellings_of).collect();
        if spellings.is_empty() {
            return Scrubber { spellings, finder: None };
        }
        // One is built for each call, and this kind is the quickest to build.
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(spellings.iter().map(|spelling| &spelling.bytes))
            .expect("an environment is far smaller than the finder's limit");
        Scrubber { spellings, finder: Some(finder) }
    }

    /// For the words of an error, or a line of a log.
    pub fn error(&self, text: &str) -> String {
        self.text(text, Context::Error)
    }

    /// For what a system says of a record.
    pub fn result(&self, text: &str) -> String {
        self.text(text, Context::Result)
    }

    pub fn delivery<R: ReplyParts>(&self, delivery: Delivery<R>) -> Delivery<R> {
        match delivery {
            Delivery::Answered(reply) => Delivery::Answered(self.reply(reply)),
            Delivery::NotSent { why } => Delivery::NotSent { why: self.error(&why) },
            Delivery::SessionOver => Delivery::SessionOver,
            Delivery::TurnedAway { why, reply } => {
                Delivery::TurnedAway { why: self.error(&why), reply: self.reply(reply) }
            }
            Delivery::Lost { why, partial } => {
                let partial = partial.map(|reply| self.without_broken_end(self.reply(reply)));
                Delivery::Lost { why: self.error(&why), partial }
            }
        }
    }

    pub fn reply<R: ReplyParts>(&self, mut reply: R) -> R {
        if self.finder.is_none() {
            return reply;
        }
        let context = if reply.is_success() { Context::Result } else { Context::Error };
        let (headers, body) = reply.parts_mut();
        for value in headers.into_iter().flat_map(Headers::values_mut) {
            *value = self.text(value, context);
        }
        *body = match &*body {
            Body::Text(text) => Body::Text(self.text(text, context)),
            Body::Base64(encoded) => self.bytes(&STANDARD.decode(encoded).unwrap_or_default(), context).into(),
        };
        reply
    }

    /// A reply can break off in the middle of a secret.
    fn without_broken_end<R: ReplyParts>(&self, mut reply: R) -> R {
        let Body::Text(text) = reply.parts_mut().1 else { return reply };
        for spelling in self.spellings.iter().filter(|spelling| spelling.rarity == Rarity::Unique) {
            let mut lengths = (4..spelling.bytes.len()).rev();
            if let Some(length) = lengths.find(|length| text.as_bytes().ends_with(&spelling.bytes[..*length])) {
                text.replace_range(text.floor_char_boundary(text.len() - length).., &spelling.marker);
            }
        }
        reply
    }

    fn text(&self, text: &str, context: Context) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes(), context)).into_owned()
    }

    fn bytes(&self, text: &[u8], context: Context) -> Vec<u8> {
        let mut cuts = self.find(text, context, MOST_ESCAPE_LAYERS);
        cuts.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let is_json = !cuts.is_empty() && serde_json::from_slice::<IgnoredAny>(text).is_ok();
        let mut strings = JsonStrings::default();
        let mut clean = Vec::with_capacity(text.len());
        let mut copied = 0;
        for (range, marker) in cuts {
            if range.start < copied {
                copied = copied.max(range.end);
            } else if !is_json || strings.contain(text, range.start) {
                clean.extend(&text[copied..range.start]);
                clean.extend(marker.bytes());
                copied = range.end;
            } else if text[range.start].is_ascii_digit() {
                // A number gives way to a string, so that the rest of the reply can still be read.
                let number = number_around(text, range);
                clean.extend(&text[copied..number.start.max(copied)]);
                clean.extend(format!("\"{marker}\"").bytes());
                copied = number.end;
            } else if !text[range.start].is_ascii_alphabetic() {
                // The secret is itself JSON. What starts with a letter here is `true`, `false` or `null`, and stays.
                clean.extend(&text[copied..range.start]);
                clean.extend(format!("\"{marker}\"").bytes());
                copied = range.end;
            }
        }
        clean.extend(&text[copied..]);
        clean
    }

    /// Where secrets stand in `text`, as it is and under up to `layers` of escapes, each with its marker.
    fn find(&self, text: &[u8], context: Context, layers: usize) -> Vec<(Range<usize>, &str)> {
        let mut cuts = Vec::new();
        let Some(finder) = &self.finder else { return cuts };
        for found in finder.find_overlapping_iter(text) {
            let spelling = &self.spellings[found.pattern().as_usize()];
            let after = &text[found.end()..];
            let is_field_name = after.starts_with(b"\":") || after.starts_with(b"\\\":");
            let is_word = is_whole_word(text, found.range()) && !is_field_name;
            let is_cut = match spelling.rarity {
                Rarity::Unique => true,
                Rarity::Uncommon => is_word,
                Rarity::Common => is_word && context == Context::Error,
            };
            if is_cut {
                cuts.push((found.range(), spelling.marker.as_str()));
            }
        }
        if layers > 0
            && let Some(unescaped) = Unescaped::of(text)
        {
            for (range, marker) in self.find(&unescaped.bytes, context, layers - 1) {
                cuts.push((unescaped.source_of(range), marker));
            }
        }
        cuts
    }
}

/// `None` for a value such as `2` or `eu`, which is too short to be told from any other text.
fn rarity_of(secret: &Secret) -> Option<Rarity> {
    let value = &secret.value;
    let has_letters = value.contains(char::is_alphabetic);
    let has_digits = value.contains(|c: char| c.is_ascii_digit());
    let is_short_word = value.len() < 8 && value.chars().all(char::is_alphabetic);
    let is_small_number = value.len() < 5 && !has_letters;
    Some(match value.len() {
        0 => return None,
        1..4 if secret.is_credential => Rarity::Common,
        1..4 => return None,
        12.. => Rarity::Unique,
        8.. if secret.is_credential => Rarity::Unique,
        6.. if has_letters && has_digits => Rarity::Unique,
        _ if !secret.is_credential && (is_short_word || is_small_number) => Rarity::Common,
        _ => Rarity::Uncommon,
    })
}

fn spellings_of(secret: &Secret) -> Vec<Spelling> {
    let Some(rarity) = rarity_of(secret) else { return Vec::new() };
    let value = &secret.value;
    // A form writes a space as `+`, and whoever reads one takes a `+` for a space.
    let mut plain = vec![value.clone().into_bytes(), value.replace(' ', "+").into(), value.replace('+', " ").into()];
    // Reading a reply's escapes also reads those that the value happens to hold.
    plain.extend(Unescaped::of(value.as_bytes()).map(|unescaped| unescaped.bytes));
    let mut all: Vec<_> = plain.into_iter().map(|bytes| (bytes, rarity)).collect();
    if value.len() >= SHORTEST_IN_BASE64 && rarity != Rarity::Common {
        all.extend(in_base64(value.as_bytes()).into_iter().map(|bytes| (bytes, Rarity::Unique)));
    }
    all.sort_by(|(one, _), (other, _)| one.cmp(other));
    all.dedup();
    all.into_iter().map(|(bytes, rarity)| Spelling { bytes, marker: secret.marker(), rarity }).collect()
}

/// The characters that `value` alone decides in the Base64 of a longer text. They depend on where it starts there.
fn in_base64(value: &[u8]) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        for offset in 0..3 {
            let shifted = [&[0; 2][..offset], value].concat();
            let first = (offset * 8).div_ceil(6);
            let end = shifted.len() * 8 / 6;
            all.push(engine.encode(shifted).as_bytes()[first..end].to_vec());
        }
    }
    all
}

fn number_around(json: &[u8], range: Range<usize>) -> Range<usize> {
    let is_in_number = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let before = json[..range.start].iter().rev().take_while(is_in_number).count();
    let after = json[range.end..].iter().take_while(is_in_number).count();
    range.start - before..range.end + after
}

/// Goes through valid JSON once, from its start.
#[derive(Default)]
struct JsonStrings {
    read: usize,
    is_inside: bool,
}

impl JsonStrings {
    /// Whether the byte `at` lies in a string. Each call must name a later byte.
    fn contain(&mut self, json: &[u8], at: usize) -> bool {
        while self.read < at {
            match json[self.read] {
                b'"' => self.is_inside = !self.is_inside,
                b'\\' => self.read += 1,
                _ => {}
            }
            self.read += 1;
        }
        self.is_inside
    }
}
