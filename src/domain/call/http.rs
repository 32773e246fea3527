//! A request to an HTTP API, and its reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::encoding::from_base64;
use super::file::marker;
use crate::domain::value::json::Json;
use crate::domain::value::time::{Span, Time};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const LONGEST_RETRY_AFTER: Span = Span::hours(1);
/// Some systems give a Unix time for `Retry-After`. No delay is meant to last 31 years.
const UNIX_TIMES_FROM: f64 = 1e9;
/// The older forms of an HTTP date, which a client must still read (RFC 9110, 5.6.7).
const OLD_DATES: [&str; 2] = ["%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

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
    /// In Base64. The body has a [`marker`] in the place of each.
    pub files: Vec<String>,
}

impl HttpRequest {
    pub fn get(path: &str) -> HttpRequest {
        HttpRequest { method: "GET".into(), path: path.into(), headers: Headers::new(), body: None, files: Vec::new() }
    }

    pub fn post(path: &str, content_type: &str, body: String) -> HttpRequest {
        let headers = [("content-type".into(), content_type.into())].into();
        HttpRequest { method: "POST".into(), path: path.into(), headers, body: Some(body), files: Vec::new() }
    }

    /// The body as it is sent, with its files.
    pub fn bytes(&self) -> Result<Option<Vec<u8>>, String> {
        let Some(mut rest) = self.body.as_deref() else { return Ok(None) };
        let mut bytes = Vec::new();
        for (at, file) in self.files.iter().enumerate() {
            let damaged = || "a file of the request is no longer stored".to_owned();
            let file = from_base64(file).ok_or_else(damaged)?;
            let (before, after) = rest.split_once(&marker(at + 1, file.len())).ok_or_else(damaged)?;
            bytes.extend([before.as_bytes(), &file].concat());
            rest = after;
        }
        Ok(Some([&bytes, rest.as_bytes()].concat()))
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

    /// How long it asks us to wait, up to [`LONGEST_RETRY_AFTER`].
    pub fn retry_after(&self, now: Time) -> Option<Span> {
        let in_millis = self.headers.get("retry-after-ms").and_then(|value| first_number(value));
        let wait = match in_millis {
            Some(millis) => Span::from_millis(millis as i64),
            None => wait_in(self.headers.get("retry-after")?.trim(), now)?,
        };
        Some(wait.clamp(Span::ZERO, LONGEST_RETRY_AFTER))
    }

    /// Where its `Link` header says that the next page of a list is (RFC 8288).
    pub fn next_link(&self) -> Option<&str> {
        let is_next = |parameter: &&str| {
            let (name, relations) = parameter.split_once('=').unwrap_or_default();
            name.trim().eq_ignore_ascii_case("rel")
                && relations.split(['"', ' ']).any(|it| it.eq_ignore_ascii_case("next"))
        };
        split_outside_quotes(self.headers.get("link")?, ',').into_iter().find_map(|link| {
            let parts = split_outside_quotes(link, ';');
            parts.iter().skip(1).any(is_next).then(|| parts[0].trim().trim_matches(['<', '>']))
        })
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

/// A URL between `<` and `>` counts as quoted too.
fn split_outside_quotes(text: &str, separator: char) -> Vec<&str> {
    let (mut closer, mut is_escaped) = (None, false);
    let splits = |character: char| {
        match (closer, character) {
            _ if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(wanted), _) if wanted == character => closer = None,
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            _ => {}
        }
        closer.is_none() && character == separator
    };
    text.split(splits).collect()
}

/// A header that came twice holds both values.
fn first_number(value: &str) -> Option<f64> {
    value.split(',').next()?.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn wait_in(retry_after: &str, now: Time) -> Option<Span> {
    let until = match first_number(retry_after) {
        Some(seconds) if seconds < UNIX_TIMES_FROM => return Some(Span::from_millis((seconds * 1e3) as i64)),
        Some(seconds) if seconds < UNIX_TIMES_FROM * 1e3 => Time::from_millis((seconds * 1e3) as i64),
        Some(millis) => Time::from_millis(millis as i64),
        None => retry_after.parse().ok().or_else(|| {
            let old = OLD_DATES.iter().find_map(|form| chrono::NaiveDateTime::parse_from_str(retry_after, form).ok());
            Some(Time::from_millis(old?.and_utc().timestamp_millis()))
        })?,
    };
    Some(until - now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_every_form_and_capped() {
        let now: Time = "2030-03-04T14:02:00Z".parse().unwrap();
        let wait = |name: &str, value: &str| {
            let reply = HttpReply { headers: [(name.into(), value.into())].into(), ..HttpReply::new(429, "") };
            reply.retry_after(now).map(|wait| wait.millis())
        };
        let (seconds, millis) = ((now.millis() / 1_000 + 30).to_string(), (now.millis() + 30_000).to_string());
        let dates = ["Mon, 04 Mar 2030 14:02:30 GMT", "Monday, 04-Mar-30 14:02:30 GMT", "Mon Mar  4 14:02:30 2030"];
        for value in ["30", " 30.0 ", "30, 30", &seconds, &millis, "2030-03-04T14:02:30Z"].into_iter().chain(dates) {
            assert_eq!(wait("retry-after", value), Some(30_000), "{value}");
        }
        assert_eq!(wait("retry-after", "0.25"), Some(250));
        assert_eq!(wait("retry-after-ms", "250"), Some(250));
        assert_eq!(wait("retry-after", "-5"), Some(0));
        assert_eq!(wait("retry-after", "86400"), Some(3_600_000));
        assert_eq!(wait("retry-after", "99999999999999999999999"), Some(3_600_000));
        assert_eq!([wait("retry-after", "soon"), wait("retry-after", "NaN")], [None, None]);
    }
}
