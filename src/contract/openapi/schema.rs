//! What a JSON Schema says, as far as a contract can say it too.

use indexmap::IndexMap;

use super::document::{Document, is_set, items_of, text_of};
use crate::domain::value::json::Json;

/// So many schemas may make up one, through `allOf`, `oneOf` and `anyOf`.
const MOST_PARTS: usize = 500;

/// A schema with its references followed and its parts joined.
#[derive(Default)]
pub struct Schema<'a> {
    /// The schemas that all hold, the outermost first.
    parts: Vec<&'a Json>,
    /// Those of which only some hold.
    alternatives: Vec<&'a Json>,
}

pub struct Property<'a> {
    pub schema: &'a Json,
    pub is_required: bool,
    /// Whether several alternatives describe it differently.
    pub varies: bool,
}

impl<'a> Schema<'a> {
    pub fn of(document: &'a Document, node: &'a Json) -> Result<Schema<'a>, String> {
        let mut schema = Schema::default();
        let mut pending = std::collections::VecDeque::from([(node, true)]);
        while let Some((written, always_holds)) = pending.pop_front() {
            let mut node = document.resolve(written)?;
            // Since 3.1, what stands beside a reference holds too.
            if document.reads_beside_references() && !std::ptr::eq(node, written) && written.fields().count() > 1 {
                pending.push_back((node, always_holds));
                node = written;
            }
            if schema.all().any(|seen| std::ptr::eq(seen, node)) {
                continue;
            }
            if schema.parts.len() + schema.alternatives.len() > MOST_PARTS {
                return Err(format!("a schema of it has more than {MOST_PARTS} parts"));
            }
            if always_holds { &mut schema.parts } else { &mut schema.alternatives }.push(node);
            pending.extend(items_of(node, "allOf").iter().map(|part| (part, always_holds)));
            let choices = Vec::from_iter(items_of(node, "oneOf").iter().chain(items_of(node, "anyOf")));
            let is_null = |choice: &Json| text_of(choice, "type") == Some("null");
            let is_only_one = choices.iter().filter(|choice| !is_null(choice)).count() == 1;
            pending.extend(choices.iter().map(|choice| (*choice, always_holds && is_only_one && !is_null(choice))));
        }
        Ok(schema)
    }

    fn all(&self) -> impl Iterator<Item = &'a Json> {
        self.parts.iter().chain(&self.alternatives).copied()
    }

    pub fn get(&self, key: &str) -> Option<&'a Json> {
        self.parts.iter().find_map(|part| part.get(key))
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.parts.iter().any(|part| is_set(part, key))
    }

    fn types(&self) -> Vec<&'a str> {
        let written = self.all().filter_map(|part| part.get("type"));
        written.flat_map(|kind| kind.as_str().into_iter().chain(kind.items().iter().filter_map(Json::as_str))).collect()
    }

    /// Its one type, leaving null aside.
    pub fn kind(&self) -> Option<&'a str> {
        let types = Vec::from_iter(self.types().into_iter().filter(|kind| *kind != "null"));
        types.first().copied().filter(|first| types.iter().all(|kind| kind == first))
    }

    pub fn takes_null(&self) -> bool {
        self.is_set("nullable") || self.is_set("x-nullable") || self.types().contains(&"null")
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind(), Some("string" | "integer" | "number" | "boolean"))
    }

    pub fn is_bytes(&self) -> bool {
        let is_encoded = self.get("contentEncoding").is_some();
        self.kind() == Some("file")
            || self.get("format").and_then(Json::as_str) == Some("binary")
            || (self.get("contentMediaType").is_some() && !is_encoded)
    }

    pub fn items(&self, document: &'a Document) -> Option<Schema<'a>> {
        Schema::of(document, self.get("items")?).ok()
    }

    /// A field is required only if every alternative needs it, which is taken to be never.
    pub fn properties(&self) -> IndexMap<&'a str, Property<'a>> {
        let mut properties = IndexMap::<&str, Property>::new();
        for (at, part) in self.all().enumerate() {
            for (name, schema) in part.get("properties").into_iter().flat_map(Json::fields) {
                let is_required =
                    self.parts.iter().any(|part| items_of(part, "required").contains(&name.as_str().into()));
                let known = properties.entry(name).or_insert(Property { schema, is_required, varies: false });
                known.varies |= at >= self.parts.len() && known.schema != schema;
            }
        }
        properties
    }
}
