//! Reads an OpenAPI or Swagger file, and follows its references.

use percent_encoding::percent_decode_str;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::{Json, Object};
use crate::domain::value::limits;
use crate::domain::value::text::clip;

/// A chain of references that is longer than this goes in a circle.
const MOST_HOPS: usize = 32;
const MOST_YAML_EVENTS: usize = 20_000_000;

pub struct Document {
    pub root: Json,
    /// Whether it is Swagger 2.0.
    pub is_swagger: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Document> {
        let Loose(root) = if text.trim_start().starts_with('{') {
            serde_json::from_str(text)
                .map_err(|error| Kind::Malformed.because(format!("it is not valid JSON: {error}")))?
        } else {
            serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| {
                Kind::Malformed.because(format!("it is not valid YAML: {}", clip(&error.to_string(), 300)))
            })?
        };
        let version = root.get("openapi").or(root.get("swagger")).map(Json::plain).ok_or_else(|| {
            Kind::Invalid.because("it has no `openapi` or `swagger` key, so it is no OpenAPI description")
        })?;
        match version.split('.').take(2).collect::<Vec<_>>()[..] {
            ["2"] | ["2", "0"] => Ok(Document { root, is_swagger: true }),
            ["3"] | ["3", "0" | "1"] => Ok(Document { root, is_swagger: false }),
            _ => Err(Kind::Invalid
                .because(format!("it has the version {}", clip(&version, 20)))
                .hint("OpenAPI 3.0 and 3.1 and Swagger 2.0 can be read.")),
        }
    }

    pub fn reads_beside_references(&self) -> bool {
        self.root.get("openapi").is_some_and(|version| version.plain().starts_with("3.1"))
    }

    /// What `node` refers to, or else `node` itself. Nothing outside the file is ever opened.
    pub fn resolve<'a>(&'a self, mut node: &'a Json) -> Result<&'a Json, String> {
        for _ in 0..MOST_HOPS {
            let Some(reference) = node.get("$ref").and_then(Json::as_str) else { return Ok(node) };
            let shown = clip(reference, 100);
            let pointer = reference.strip_prefix('#').ok_or_else(|| format!("it refers to another file, {shown}"))?;
            let pointer = percent_decode_str(pointer).decode_utf8_lossy();
            let mut keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
            node = keys
                .try_fold(&self.root, |json, key| json.get(&key))
                .ok_or_else(|| format!("its reference {shown} leads nowhere"))?;
        }
        Err("its references go in a circle".into())
    }
}

pub fn text_of<'a>(node: &'a Json, key: &str) -> Option<&'a str> {
    node.get(key).and_then(Json::as_str)
}

pub fn is_set(node: &Json, key: &str) -> bool {
    node.get(key) == Some(&Json::Bool(true))
}

pub fn items_of<'a>(node: &'a Json, key: &str) -> &'a [Json] {
    node.get(key).map_or(&[], Json::items)
}

/// The usual budget is for a small settings file. Aliases keep theirs, so that none can blow up.
fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: MOST_YAML_EVENTS,
            max_nodes: MOST_YAML_EVENTS,
            max_depth: 2 * limits::NESTING,
            max_total_scalar_bytes: limits::OPENAPI_BYTES,
        },
    }
}

/// JSON in its own order, from either format.
struct Loose(Json);

impl<'de> Deserialize<'de> for Loose {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Loose, D::Error> {
        source.deserialize_any(AnyValue).map(Loose)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(Json::Number(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(if value.is_finite() { Json::Number(value.to_string()) } else { Json::Null })
    }

    fn visit_str<E>(self, value: &str) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(Loose(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let mut fields = Object::new();
        while let Some((key, Loose(value))) = source.next_entry()? {
            fields.insert(key, value);
        }
        Ok(Json::Object(fields))
    }
}
