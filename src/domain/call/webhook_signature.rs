//! HMAC-SHA-256 signatures on webhooks, ours and those of systems.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use indexmap::IndexMap;
use sha2::Sha256;

use super::http::HttpRequest;
use crate::domain::value::digest::Digest;
use crate::domain::value::time::{Span, Time};

const SHORTEST_KEY: usize = 24;
/// How far a signed timestamp may lie from our clock, so that a callback cannot be played again much later.
const TOLERANCE: Span = Span::minutes(5);

type Headers = IndexMap<String, String>;

crate::domain::words! {
    pub enum Encoding { Hex, Base64 }
}

pub struct Scheme {
    pub header: String,
    /// What stands before a signature in that header.
    pub prefix: String,
    /// What is signed, with `{body}`, `{timestamp}` and other headers' names in braces.
    pub signed: String,
    /// What stands before the timestamp in the signature's header, or else the header that holds it.
    pub timestamp: Option<String>,
    pub timestamp_header: Option<String>,
    pub encoding: Encoding,
    /// Whether its secrets are `whsec_` and Base64, and not the key itself.
    pub is_standard: bool,
}

impl Scheme {
    /// Standard Webhooks.
    pub fn standard() -> Scheme {
        Scheme {
            header: "webhook-signature".into(),
            prefix: "v1,".into(),
            signed: "{webhook-id}.{timestamp}.{body}".into(),
            timestamp: None,
            timestamp_header: Some("webhook-timestamp".into()),
            encoding: Encoding::Base64,
            is_standard: true,
        }
    }

    pub fn key(&self, secret: &str) -> Result<Vec<u8>, String> {
        if !self.is_standard {
            return Ok(secret.into());
        }
        let key = STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok();
        key.filter(|key| key.len() >= SHORTEST_KEY)
            .ok_or(format!("its secret must be `whsec_` and at least {SHORTEST_KEY} bytes in Base64"))
    }

    /// What is put in is never searched for braces again.
    fn mac(&self, key: &[u8], headers: &Headers, timestamp: &str, body: &str) -> Hmac<Sha256> {
        let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        for (at, part) in self.signed.split(['{', '}']).enumerate() {
            let text = match part {
                _ if at % 2 == 0 => part,
                "body" => body,
                "timestamp" => timestamp,
                name => headers.get(&name.to_lowercase()).map_or("", String::as_str),
            };
            mac.update(text.as_bytes());
        }
        mac
    }

    /// The names of `headers` are in lower case.
    pub fn verify(&self, keys: &[Vec<u8>], headers: &Headers, body: &str, now: Time) -> Result<(), String> {
        let header = headers.get(&self.header).ok_or(format!("it has no header {}", self.header))?;
        let parts = || header.split(|c: char| c == ' ' || (c == ',' && !self.prefix.contains(',')));
        let inside = self.timestamp.as_ref().and_then(|prefix| parts().find_map(|part| part.strip_prefix(prefix)));
        let timestamp = inside.or_else(|| headers.get(self.timestamp_header.as_ref()?).map(String::as_str));
        let decode = |text: &str| match self.encoding {
            Encoding::Hex => text.to_lowercase().parse::<Digest>().ok().map(|digest| digest.bytes().to_vec()),
            Encoding::Base64 => STANDARD.decode(text).ok(),
        };
        let given = Vec::from_iter(parts().filter_map(|part| decode(part.strip_prefix(&self.prefix)?)));
        let mut macs = keys.iter().map(|key| self.mac(key, headers, timestamp.unwrap_or_default(), body));
        if !macs.any(|mac| given.iter().any(|given| mac.clone().verify_slice(given).is_ok())) {
            return Err("its signature is wrong".into());
        }
        let at = timestamp.and_then(|it| it.parse().ok()).map(|seconds| Time::default() + Span::seconds(seconds));
        let is_fresh = at.is_some_and(|at| (now - TOLERANCE..=now + TOLERANCE).contains(&at));
        match is_fresh || !self.signed.contains("{timestamp}") {
            true => Ok(()),
            false => Err(format!("its timestamp is more than {TOLERANCE} from our clock")),
        }
    }
}

/// A webhook of our own.
pub fn signed(id: String, now: Time, body: String, key: &[u8]) -> HttpRequest {
    let scheme = Scheme::standard();
    let seconds = (now.millis() / 1_000).to_string();
    let mut headers = Headers::from([("webhook-id".into(), id), ("webhook-timestamp".into(), seconds.clone())]);
    let mac = scheme.mac(key, &headers, &seconds, &body).finalize().into_bytes();
    headers.insert(scheme.header, scheme.prefix + &STANDARD.encode(mac));
    let mut request = HttpRequest::post("", "application/json", body);
    request.headers.extend(headers);
    request
}
