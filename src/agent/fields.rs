//! Reads the fields of a request's body, and derives the body's schema.

use std::fmt::Display;
use std::str::FromStr;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;

/// How a field that takes any JSON object is described.
pub(super) type AnyObject = serde_json::Map<String, serde_json::Value>;

pub(super) fn strings(list: &Json) -> Option<Vec<String>> {
    let Json::Array(items) = list else { return None };
    items.iter().map(|item| item.as_str().map(Into::into)).collect()
}

/// The schema of `T` in its plainest form, which models' APIs and client generators all take.
pub(super) fn schema_of<T: JsonSchema>() -> Json {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let schema = settings.into_generator().into_root_schema_for::<T>();
    Json::parse(&to_json(&schema)).expect("a derived schema is JSON")
}

/// Leaves out that an optional field may also be null, and what only Rust cares about.
fn simplify(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("title");
    if keywords.get("format").is_some_and(|format| format != "date-time") {
        keywords.remove("format");
    }
    if let Some(Value::Array(types)) = keywords.get("type") {
        keywords.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(words)) = keywords.get_mut("description") {
        *words = words.replace('\n', " ");
    }
}

/// An object with only known fields, in which null is the same as absent.
pub(super) struct Fields<'a>(&'a Json);

impl<'a> Fields<'a> {
    pub fn of(json: &'a Json, schema: &Json, what: &str) -> Result<Fields<'a>> {
        let properties = schema.get("properties");
        let known = || properties.into_iter().flat_map(Json::fields).map(|(name, _)| name);
        if !matches!(json, Json::Object(_)) {
            return Err(Kind::Invalid.because(format!("{what} must be an object, not {}", json.kind())));
        }
        match json.fields().map(|(name, _)| name).find(|name| !known().any(|known| known == *name)) {
            None => Ok(Fields(json)),
            Some(name) => {
                let hint = if name.starts_with("tenant") {
                    "The tenant comes from the token.".into()
                } else {
                    suggest(name, known())
                };
                Err(Kind::Invalid.because(format!("unknown field `{}` in {what}", clip(name, 60))).hint(hint))
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a Json> {
        self.0.get(name).filter(|value| **value != Json::Null)
    }

    pub fn typed<T>(
        &self,
        name: &str,
        wanted: impl Display,
        read: impl FnOnce(&'a Json) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = |value: &Json| {
            Kind::Invalid.because(format!("`{name}` must be {wanted}, not {}", clip(&value.to_string(), 60)))
        };
        self.get(name).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    pub fn label(&self, name: &str) -> Result<Option<String>> {
        let wanted = format_args!("a string of at most {} characters", limits::LABEL_CHARS);
        self.typed(name, wanted, |value| {
            value.as_str().filter(|text| text.chars().count() <= limits::LABEL_CHARS).map(Into::into)
        })
    }

    pub fn required_label(&self, name: &str) -> Result<String> {
        self.label(name)?.ok_or_else(|| Kind::Invalid.because(format!("`{name}` is missing")))
    }

    /// A string that stands for a `T`.
    pub fn parsed<T: FromStr>(&self, name: &str, wanted: &str) -> Result<Option<T>> {
        self.typed(name, wanted, |value| value.as_str()?.parse().ok())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        let read = |value: &Json| if let Json::Bool(flag) = value { Some(*flag) } else { None };
        Ok(self.typed(name, "true or false", read)?.unwrap_or(false))
    }

    pub fn object(&self, name: &str) -> Result<Option<&'a Json>> {
        self.typed(name, "an object", |value| matches!(value, Json::Object(_)).then_some(value))
    }

    /// An empty object if it is absent.
    pub fn params(&self) -> Result<Json> {
        Ok(self.object("params")?.cloned().unwrap_or(Json::Object(Default::default())))
    }

    pub fn span(&self, name: &str, longest: Span) -> Result<Option<Span>> {
        let within = |span: &Span| *span > Span::ZERO && *span <= longest;
        let wanted = format_args!("a duration of at most {longest}, such as \"15m\"");
        self.typed(name, wanted, |value| value.as_str()?.parse().ok().filter(within))
    }
}
