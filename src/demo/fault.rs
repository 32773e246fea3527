//! A way for the sandbox shop to misbehave.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fault {
    /// How the request starts, such as `POST /refunds`.
    pub on: String,
    /// Text that its path or body holds.
    pub with: String,
    /// How many such requests it hits.
    pub times: usize,
    /// Or else for how long it hits them all, from the first.
    pub for_ms: u64,
    #[serde(skip)]
    pub(super) first_hit: Option<Instant>,
    /// What the shop's staff change just after it, by `collection/id`.
    pub then: Map<String, Value>,
    /// Later changes to the new record, each told in a callback: after how many milliseconds, and the fields.
    pub calls_back: Vec<(u64, Value)>,
    pub retry_after: Option<u32>,
    /// How often the write takes effect: 0, 1 or 2.
    pub applies: usize,
    /// Fields that the shop stores otherwise than it was sent them.
    pub alters: Map<String, Value>,
    /// How long lists leave the new record out.
    pub unlisted_ms: u64,
    /// How long the reply is held back.
    pub delay_ms: u64,
    /// A status and a message that replace the reply.
    pub status: Option<u16>,
    pub message: String,
    /// Whether the connection breaks in the middle of the reply.
    pub cut: bool,
}

/// No misbehaviour at all.
impl Default for Fault {
    fn default() -> Fault {
        Fault {
            on: String::new(),
            with: String::new(),
            times: 1,
            for_ms: 0,
            first_hit: None,
            then: Map::new(),
            calls_back: Vec::new(),
            retry_after: None,
            applies: 1,
            alters: Map::new(),
            unlisted_ms: 0,
            delay_ms: 0,
            status: None,
            message: String::new(),
            cut: false,
        }
    }
}

impl Fault {
    pub(super) fn hits(&self, request: &str, body: &str) -> bool {
        let lasts = self.first_hit.is_some_and(|at| at.elapsed() < Duration::from_millis(self.for_ms));
        (self.times > 0 || lasts)
            && request.starts_with(&self.on)
            && (request.contains(&self.with) || body.contains(&self.with))
    }
}
