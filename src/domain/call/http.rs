//! A request to an HTTP API, and its reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::domain::value::json::Json;
use crate::domain::value::time::{Span, Time};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Names are in lower case.
pub type Headers = IndexMap<String, String>;

/// For a path, a query or a form.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// It holds no credentials. Those are added as it is sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpRequest {
    pub method: String,
    /// With the query, escaped.
    pub path: String,
    pub headers: Headers,
    pub body: Option<String>,
}

impl HttpRequest {
    pub fn get(path: &str) -> HttpRequest {
        HttpRequest { method: "GET".into(), path: path.into(), headers: Headers::new(), body: None }
    }

    pub fn post(path: &str, content_type: &str, body: String) -> HttpRequest {
        let headers = [("content-type".into(), content_type.into())].into();
        HttpRequest { method: "POST".into(), path: path.into(), headers, body: Some(body) }
    }
}

/// A reply's body: text, or its bytes where they are not exactly text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    Base64(String),
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Body {
        String::from_utf8(bytes).map_or_else(|error| Body::Base64(STANDARD.encode(error.as_bytes())), Body::Text)
    }
}

impl Body {
    pub fn lossy(&self) -> String {
        match self {
            Body::Text(text) => text.clone(),
            Body::Base64(encoded) => String::from_utf8_lossy(&STANDARD.decode(encoded).unwrap_or_default()).into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
}

impl HttpReply {
    /// A reply without headers.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> HttpReply {
        HttpReply { status, headers: Headers::new(), body: body.into().into() }
    }

    pub fn is_2xx(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn content_type(&self) -> &str {
        self.headers.get("content-type").map_or("", String::as_str)
    }

    pub fn retry_after(&self, now: Time) -> Option<Span> {
        let value = self.headers.get("retry-after")?;
        let seconds = value.trim().parse::<u32>().map(|seconds| Span::seconds(seconds.into()));
        seconds.ok().or_else(|| Some(value.parse::<Time>().ok()? - now))
    }

    /// What the system says of sending the same request again, in Stripe's header or the one of other SDKs.
    pub fn should_retry(&self) -> Option<bool> {
        let value = self.headers.get("stripe-should-retry").or(self.headers.get("x-should-retry"))?;
        value.trim().parse().ok()
    }

    /// Whether it is the stored reply to an earlier request with the same idempotency key.
    pub fn is_replay(&self) -> bool {
        self.headers.get("idempotent-replayed").is_some_and(|value| value.trim() == "true")
    }

    /// The body as JSON or else as a string. An error if it is meant to be JSON but is not.
    pub fn json(&self) -> Result<Json, String> {
        let text = self.body.lossy();
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Json::Null);
        }
        let meant_as_json = self.content_type().contains("json");
        match Json::parse_remote(text) {
            Ok(json) => Ok(json),
            Err(error) if meant_as_json => Err(error.cause),
            Err(_) => Ok(text.into()),
        }
    }
}
