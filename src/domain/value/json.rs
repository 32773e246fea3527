//! JSON that keeps every digit of its numbers, and refuses duplicate keys.

use crate::domain::value::text::grouped;
use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::digest::to_json;
use super::error::{Kind, Result};
use super::limits;
use super::text::clip;

pub type Object = IndexMap<String, Json>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// The literal as it was written.
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Object),
}

impl Json {
    pub fn parse(text: &str) -> Result<Json> {
        Json::require_few_values(text)?;
        Json::parse_within(text, limits::NESTING)
    }

    /// Counts without parsing, so a refusal takes no memory.
    pub fn require_few_values(text: &str) -> Result<()> {
        let bytes = text.as_bytes();
        let mut values = 0;
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            at = if byte == b'"' { end_of_string(bytes, at + 1) } else { at + 1 };
            values += usize::from(matches!(byte, b',' | b'[' | b'{'));
            if values > limits::JSON_VALUES {
                return Err(Kind::TooLarge.because(format!(
                    "the JSON holds more than the limit of {} values",
                    grouped(limits::JSON_VALUES)
                )));
            }
        }
        Ok(())
    }

    /// For what a system sends. Half a surrogate pair is legal JSON, which JavaScript leaves when it cuts an emoji.
    /// It reads as U+FFFD, so that one odd string does not hide the rest of the reply.
    pub fn parse_remote(text: &str) -> Result<Json> {
        Json::parse(&without_lone_surrogates(text))
    }

    /// Whether it holds U+FFFD, which stands where text could not be read exactly.
    pub fn has_unreadable_text(&self) -> bool {
        self.to_string().contains(char::REPLACEMENT_CHARACTER)
    }

    fn parse_within(text: &str, nesting: usize) -> Result<Json> {
        let numbers = RefCell::new(number_literals(text, nesting)?.into_iter());
        let mut source = serde_json::Deserializer::from_str(text);
        Exact(&numbers)
            .deserialize(&mut source)
            .and_then(|json| source.end().map(|()| json))
            .map_err(|error| Kind::Malformed.because(format!("not valid JSON: {error}")))
    }

    pub fn object<K: Into<String>>(fields: impl IntoIterator<Item = (K, Json)>) -> Json {
        Json::Object(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// A field of an object, or an item of a list by its number.
    pub fn get(&self, key: &str) -> Option<&Json> {
        match self {
            Json::Object(fields) => fields.get(key),
            Json::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// Follows a path such as `lines[0].id`. The empty path is the value itself.
    pub fn at(&self, path: &str) -> Option<&Json> {
        segments(path).try_fold(self, Json::get)
    }

    /// Puts `value` at `path`, making objects on the way.
    pub fn set(&mut self, path: &str, value: Json) {
        *segments(path).fold(self, |json, key| {
            if !matches!(json, Json::Object(_)) {
                *json = Json::Object(Object::new());
            }
            let Json::Object(fields) = json else { unreachable!("made an object above") };
            fields.entry(key.to_owned()).or_default()
        }) = value;
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Json)> {
        match self {
            Json::Object(fields) => Some(fields),
            _ => None,
        }
        .into_iter()
        .flatten()
    }

    /// The items of a list, and of anything else none.
    pub fn items(&self) -> &[Json] {
        if let Json::Array(items) = self { items } else { &[] }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if it has at most 28 digits.
    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Json::Number(digits) if digits.contains(['e', 'E']) => Decimal::from_scientific(digits).ok(),
            Json::Number(digits) => Decimal::from_str_exact(digits).ok(),
            _ => None,
        }
    }

    /// A string without its quotes, and anything else as JSON.
    pub fn plain(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), str::to_owned)
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Json::Null => "null",
            Json::Bool(_) => "a boolean",
            Json::Number(_) => "a number",
            Json::String(_) => "a string",
            Json::Array(_) => "a list",
            Json::Object(_) => "an object",
        }
    }

    /// One spelling for each value: keys sorted, and `10.10` as `10.1`. For comparing only.
    pub fn canonical(&self) -> Json {
        match self {
            Json::Number(_) => self.as_decimal().map_or_else(|| self.clone(), |n| n.normalize().into()),
            Json::Array(items) => Json::Array(items.iter().map(Json::canonical).collect()),
            Json::Object(fields) => {
                let mut fields: Object = fields.iter().map(|(k, v)| (k.clone(), v.canonical())).collect();
                fields.sort_keys();
                Json::Object(fields)
            }
            other => other.clone(),
        }
    }

    pub fn same(&self, other: &Json) -> bool {
        self == other || self.canonical() == other.canonical()
    }

    /// Whether this holds every field of `wanted`, at any depth. Further fields do not matter.
    pub fn shows(&self, wanted: &Json) -> bool {
        match (self, wanted) {
            (Json::Object(have), Json::Object(want)) => {
                want.iter().all(|(key, value)| have.get(key).is_some_and(|have| have.shows(value)))
            }
            _ => self.same(wanted),
        }
    }

    /// This value with the fields of `changes` laid over it.
    pub fn with(&self, changes: &Json) -> Json {
        match (self, changes) {
            (Json::Object(base), Json::Object(changes)) => {
                let mut merged = base.clone();
                for (key, value) in changes {
                    let slot = merged.entry(key.clone()).or_default();
                    *slot = slot.with(value);
                }
                Json::Object(merged)
            }
            _ => changes.clone(),
        }
    }

    /// Only those fields that `shape` has too.
    pub fn narrowed_to(&self, shape: &Json) -> Json {
        match (self, shape) {
            (Json::Object(have), Json::Object(shape)) => {
                Json::object(shape.iter().filter_map(|(key, inner)| Some((key, have.get(key)?.narrowed_to(inner)))))
            }
            _ => self.clone(),
        }
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']']).filter(|segment| !segment.is_empty())
}

fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    const ESCAPE_LENGTH: usize = r"\uD83D".len();
    let code_unit = |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE_LENGTH)?.strip_prefix(r"\u")?, 16).ok();
    let mut mended = Cow::Borrowed(text);
    let mut at = 0;
    while at < text.len() {
        if text.as_bytes()[at] != b'\\' {
            at += 1;
            continue;
        }
        at += match (code_unit(at), code_unit(at + ESCAPE_LENGTH)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_LENGTH,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE_LENGTH, r"\uFFFD");
                ESCAPE_LENGTH
            }
            _ => 2,
        };
    }
    mended
}

/// The place after the closing quote of a string whose text begins `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&byte) = bytes.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    at
}

/// Lists the numbers as they are written, since `serde_json` rounds them, and checks the depth.
fn number_literals(text: &str, nesting: usize) -> Result<Vec<&str>> {
    let bytes = text.as_bytes();
    let mut numbers = Vec::new();
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => at = end_of_string(bytes, at),
            b'-' | b'0'..=b'9' => {
                while matches!(bytes.get(at), Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')) {
                    at += 1;
                }
                numbers.push(&text[start..at]);
            }
            b'[' | b'{' if depth == nesting => {
                return Err(
                    Kind::Malformed.because(format!("the JSON is nested deeper than the limit of {nesting} levels"))
                );
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(numbers)
}

/// Builds the tree, taking each number from the list of literals.
#[derive(Clone, Copy)]
struct Exact<'a, 'text>(&'a RefCell<std::vec::IntoIter<&'text str>>);

impl Exact<'_, '_> {
    fn number<E: de::Error>(self) -> Result<Json, E> {
        let literal = self.0.borrow_mut().next().ok_or_else(|| E::custom("invalid number"))?;
        Ok(Json::Number(literal.to_owned()))
    }
}

impl<'de> DeserializeSeed<'de> for Exact<'_, '_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Json, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Exact<'_, '_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Json, E> {
        self.number()
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Json, E> {
        self.number()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Json, E> {
        self.number()
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(self)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let mut fields = Object::new();
        while let Some(key) = source.next_key::<String>()? {
            if fields.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key `{}`", clip(&key, 60))));
            }
            fields.insert(key, source.next_value_seed(self)?);
        }
        fields.shrink_to_fit();
        Ok(Json::Object(fields))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Json::Null => out.serialize_unit(),
            Json::Bool(value) => out.serialize_bool(*value),
            Json::Number(digits) => {
                serde_json::from_str::<&RawValue>(digits).map_err(ser::Error::custom)?.serialize(out)
            }
            Json::String(text) => out.serialize_str(text),
            Json::Array(items) => items.serialize(out),
            Json::Object(fields) => fields.serialize(out),
        }
    }
}

/// Works in plain structs only: serde drops the digits in a tagged enum or a flattened field.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Json, D::Error> {
        // What we store wraps what we accepted, so it may lie a little deeper.
        Json::parse_within(Box::<RawValue>::deserialize(source)?.get(), limits::NESTING + 32).map_err(de::Error::custom)
    }
}

crate::domain::described_as!(Json, {});

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&to_json(self))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Json {
        Json::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Json {
        Json::String(text)
    }
}

impl From<i64> for Json {
    fn from(number: i64) -> Json {
        Json::Number(number.to_string())
    }
}

impl From<Decimal> for Json {
    fn from(number: Decimal) -> Json {
        Json::Number(number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_and_order_survive() {
        let text = r#"{"z":3544790567247868102,"s":"1 \" 2","a":[10.10,-0,1E+2,123456789012345678901234567890]}"#;
        assert_eq!(Json::parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn duplicate_keys_and_deep_nesting_are_refused() {
        assert!(Json::parse(r#"{"a":{"b":1,"b":2}}"#).unwrap_err().cause.contains("duplicate key `b`"));
        assert!(Json::parse(&"[".repeat(100_000)).unwrap_err().cause.contains("limit of 64 levels"));
    }

    #[test]
    fn half_a_surrogate_pair_is_refused_from_an_agent_and_marked_from_a_system() {
        let text = r#"["a\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#;
        assert!(Json::parse(text).is_err());
        let read = Json::parse_remote(text).unwrap();
        assert_eq!(read.items(), ["a\u{fffd}".into(), "\u{fffd}😀".into(), r"\ud83d".into()]);
    }

    #[test]
    fn values_compare_by_meaning() {
        let json = |text| Json::parse(text).unwrap();
        assert!(json(r#"{"a":10.10,"b":1}"#).same(&json(r#"{"b":1.0,"a":10.1}"#)));
        assert!(!json("3544790567247868102").same(&json("3544790567247868103")));
        assert!(!json("1").same(&json(r#""1""#)));
    }
}
