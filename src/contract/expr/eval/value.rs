//! The values of an expression, and what its operators do with them.
//!
//! A list or an object from a variable is only borrowed, so looking into a large reply costs no copy.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use indexmap::IndexMap;

use super::number::{Arithmetic, Number};
use crate::domain::value::json::{Json, Object};

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    String(Cow<'a, str>),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    /// What `type(x)` gives, by its name.
    Type(&'static str),
    /// What `a.?b` gives.
    Optional(Option<Arc<Value<'a>>>),
}

#[derive(Clone)]
pub enum List<'a> {
    Json(&'a [Json]),
    Built(Arc<[Value<'a>]>),
}

#[derive(Clone)]
pub enum Map<'a> {
    Json(&'a Object),
    /// Each key and its value, by the key's text. A key may also be a number or a boolean.
    Built(Arc<IndexMap<String, (Value<'a>, Value<'a>)>>),
}

impl<'a> Value<'a> {
    pub fn optional(value: Option<Value<'a>>) -> Value<'a> {
        Value::Optional(value.map(Arc::new))
    }

    /// What an optional holds. Any other value is present as it is.
    pub fn into_present(self) -> Option<Value<'a>> {
        match self {
            Value::Optional(inner) => inner.map(Arc::unwrap_or_clone),
            other => Some(other),
        }
    }

    /// For messages, in the words of [`Json::kind`].
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "a list",
            Value::Map(_) => "an object",
            Value::Type(_) => "a type",
            Value::Optional(_) => "an optional",
        }
    }

    pub fn to_json(&self) -> Result<Json, String> {
        Ok(match self {
            Value::Null => Json::Null,
            Value::Bool(value) => Json::Bool(*value),
            Value::Number(number) => Json::Number(number.text().to_owned()),
            Value::String(text) => Json::String(text.to_string()),
            Value::List(list) => Json::Array(list.iter().map(|item| item.to_json()).collect::<Result<_, _>>()?),
            Value::Map(Map::Json(fields)) => Json::Object((*fields).clone()),
            Value::Map(Map::Built(entries)) => {
                let mut fields = Object::new();
                for (name, (_, value)) in entries.iter() {
                    fields.insert(name.clone(), value.to_json()?);
                }
                Json::Object(fields)
            }
            Value::Bytes(_) | Value::Type(_) | Value::Optional(_) => {
                return Err(format!("the value is {}, which has no JSON form", self.kind()));
            }
        })
    }

    /// The value as a key in JSON, where an id such as `17` stands as `"17"`.
    pub fn to_key(&self) -> Result<Cow<'a, str>, String> {
        match self {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) => Ok(number.shortest_text().into()),
            Value::Bool(value) => Ok(value.to_string().into()),
            other => Err(format!("a key is a string, a number or a boolean, not {}", other.kind())),
        }
    }

    /// A field of a map, or an item of a list by its number.
    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        match self {
            Value::Map(map) => map.get(key),
            Value::List(list) => list.get(key.parse().ok()?),
            _ => None,
        }
    }

    /// Numbers are equal by their value. Any other two values of different types are unequal.
    pub fn equals(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) | (Value::Optional(None), Value::Optional(None)) => true,
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (Value::Number(left), Value::Number(right)) => left.equals(right),
            (Value::String(left), Value::String(right)) => left == right,
            (Value::Bytes(left), Value::Bytes(right)) => left == right,
            (Value::List(left), Value::List(right)) => left.equals(right),
            (Value::Map(left), Value::Map(right)) => left.equals(right),
            (Value::Type(left), Value::Type(right)) => left == right,
            (Value::Optional(Some(left)), Value::Optional(Some(right))) => left.equals(right),
            _ => false,
        }
    }

    pub fn compare(&self, other: &Value) -> Result<Ordering, String> {
        match (self, other) {
            (Value::Bool(left), Value::Bool(right)) => Ok(left.cmp(right)),
            (Value::Number(left), Value::Number(right)) => left.compare(right),
            (Value::String(left), Value::String(right)) => Ok(str::cmp(left, right)),
            (Value::Bytes(left), Value::Bytes(right)) => Ok(left.cmp(right)),
            _ => Err(format!("{} cannot be compared with {}", self.kind(), other.kind())),
        }
    }

    pub fn is_in(&self, container: &Value) -> Result<bool, String> {
        match container {
            Value::List(list) => Ok(list.iter().any(|item| item.equals(self))),
            Value::Map(map) => self.to_key().map(|_| map.has_key(self)),
            other => Err(format!("`in` looks into a list or an object, not {}", other.kind())),
        }
    }

    pub fn calculate(&self, operation: Arithmetic, other: &Value<'a>) -> Result<Value<'a>, String> {
        match (self, operation, other) {
            (Value::Number(left), _, Value::Number(right)) => left.calculate(operation, right).map(Value::Number),
            (Value::String(left), Arithmetic::Add, Value::String(right)) => Ok(format!("{left}{right}").into()),
            (Value::Bytes(left), Arithmetic::Add, Value::Bytes(right)) => {
                Ok(Value::Bytes([&left[..], &right[..]].concat().into()))
            }
            (Value::List(left), Arithmetic::Add, Value::List(right)) => {
                Ok(Vec::from_iter(left.iter().chain(right.iter())).into())
            }
            _ => Err(format!("`{operation}` does not apply to {} and {}", self.kind(), other.kind())),
        }
    }
}

impl<'a> List<'a> {
    pub fn len(&self) -> usize {
        match self {
            List::Json(items) => items.len(),
            List::Built(items) => items.len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Value<'a>> {
        (0..self.len()).filter_map(|at| self.get(at))
    }

    fn get(&self, at: usize) -> Option<Value<'a>> {
        match self {
            List::Json(items) => items.get(at).map(Value::from),
            List::Built(items) => items.get(at).cloned(),
        }
    }

    fn equals(&self, other: &List) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(left, right)| left.equals(&right))
    }
}

impl<'a> Map<'a> {
    pub fn len(&self) -> usize {
        match self {
            Map::Json(fields) => fields.len(),
            Map::Built(entries) => entries.len(),
        }
    }

    /// Unlike an index, this tells the key `1` from the key `"1"`.
    pub fn has_key(&self, key: &Value) -> bool {
        let Ok(name) = key.to_key() else { return false };
        match self {
            Map::Json(fields) => matches!(key, Value::String(_)) && fields.contains_key(&*name),
            Map::Built(entries) => entries.get(&*name).is_some_and(|(own, _)| own.equals(key)),
        }
    }

    /// Sorted, since an agent or a system may send the same object in another order next time.
    pub fn sorted_keys(&self) -> Vec<Value<'a>> {
        let mut keys: Vec<(&str, Value<'a>)> = match self {
            Map::Json(fields) => fields.keys().map(|name| (name.as_str(), Value::String(name.into()))).collect(),
            Map::Built(entries) => entries.iter().map(|(name, (key, _))| (name.as_str(), key.clone())).collect(),
        };
        keys.sort_by_key(|(name, _)| *name);
        keys.into_iter().map(|(_, key)| key).collect()
    }

    fn get(&self, name: &str) -> Option<Value<'a>> {
        match self {
            Map::Json(fields) => fields.get(name).map(Value::from),
            Map::Built(entries) => entries.get(name).map(|(_, value)| value.clone()),
        }
    }

    /// Keys are compared by their text, as they would be sent.
    fn equals(&self, other: &Map) -> bool {
        let other_has = |name: &str, value: &Value| other.get(name).is_some_and(|theirs| theirs.equals(value));
        self.len() == other.len()
            && match self {
                Map::Json(fields) => fields.iter().all(|(name, value)| other_has(name, &value.into())),
                Map::Built(entries) => entries.iter().all(|(name, (_, value))| other_has(name, value)),
            }
    }
}

impl<'a> From<&'a Json> for Value<'a> {
    fn from(json: &'a Json) -> Value<'a> {
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(digits) => Value::Number(Number::from_json(digits.into())),
            Json::String(text) => Value::String(text.into()),
            Json::Array(items) => Value::List(List::Json(items)),
            Json::Object(fields) => Value::Map(Map::Json(fields)),
        }
    }
}

impl<'a> From<Json> for Value<'a> {
    fn from(json: Json) -> Value<'a> {
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(value),
            Json::Number(digits) => Value::Number(Number::from_json(digits.into())),
            Json::String(text) => text.into(),
            Json::Array(items) => Vec::from_iter(items.into_iter().map(Value::from)).into(),
            Json::Object(fields) => {
                let entries = fields.into_iter().map(|(name, value)| (name.clone(), (name.into(), value.into())));
                Value::Map(Map::Built(Arc::new(entries.collect())))
            }
        }
    }
}

impl<'a> From<String> for Value<'a> {
    fn from(text: String) -> Value<'a> {
        Value::String(text.into())
    }
}

impl<'a> From<Vec<Value<'a>>> for Value<'a> {
    fn from(items: Vec<Value<'a>>) -> Value<'a> {
        Value::List(List::Built(items.into()))
    }
}
