//! JSON-RPC messages whose parameters and results stay text, so that every number keeps its digits.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::domain::value::digest::to_json;

pub const INVALID_REQUEST: i32 = -32600;
pub const NO_SUCH_METHOD: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

/// One JSON value, as it was written.
pub type Raw = Box<RawValue>;

pub fn raw(value: &impl Serialize) -> Raw {
    to_raw_value(value).expect("our own values can be written as JSON")
}

/// The same for ids that differ only in their quotes, since some servers give a number back as a string.
pub fn id_key(id: &RawValue) -> String {
    serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned())
}

/// An object of which only the top level is read. Of a key that comes twice, the last counts.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(pub IndexMap<String, Raw>);

impl Object {
    /// Empty if there is no `value`, or if it is not an object.
    pub fn of(value: Option<&RawValue>) -> Object {
        value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn object(&self, key: &str) -> Object {
        self.get(key).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get() != "null")
    }

    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.0.insert(key.into(), raw(value));
    }

    pub fn set_if_absent(&mut self, key: &str, value: &impl Serialize) {
        self.0.entry(key.into()).or_insert_with(|| raw(value));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.shift_remove(key);
    }
}

/// A request, a notification or a response.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Raw>,
}

impl Message {
    pub fn read(text: &str) -> Option<Message> {
        // serde would also take an array, for the fields in their order.
        serde_json::from_str(text).ok().filter(|_| text.trim_start().starts_with('{'))
    }

    /// A notification, until it is given an id.
    pub fn new(method: &str, params: &impl Serialize) -> Message {
        Message { method: Some(method.into()), params: Some(raw(params)), ..Message::default() }
    }

    pub fn success(id: Option<Raw>, result: &impl Serialize) -> Message {
        Message { id, result: Some(raw(result)), ..Message::default() }
    }

    pub fn failure(id: Option<Raw>, code: i32, why: &str) -> Message {
        let id = id.unwrap_or_else(|| raw(&()));
        Message { id: Some(id), error: Some(raw(&json!({ "code": code, "message": why }))), ..Message::default() }
    }

    /// Empty for a response.
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    pub fn key(&self) -> Option<String> {
        self.id.as_deref().map(id_key)
    }

    pub fn params(&self) -> Object {
        Object::of(self.params.as_deref())
    }

    /// The `_meta` of its parameters.
    pub fn meta(&self) -> Object {
        self.params().object("_meta")
    }

    /// As one line. A line break in JSON can only stand between its tokens.
    pub fn line(&self) -> String {
        #[derive(Serialize)]
        struct Envelope<'a> {
            jsonrpc: &'static str,
            #[serde(flatten)]
            message: &'a Message,
        }
        to_json(&Envelope { jsonrpc: "2.0", message: self }).replace(['\n', '\r'], " ")
    }
}
