//! A way for the sandbox shop to misbehave.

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
        self.times > 0 && request.starts_with(&self.on) && (request.contains(&self.with) || body.contains(&self.with))
    }
}
