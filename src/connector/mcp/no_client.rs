//! The peer of a session that no client is behind.

use serde_json::json;
use tokio::sync::Notify;

use super::inbox::{Peer, Responding};
use super::jsonrpc::{Message, NO_SUCH_METHOD, Raw};

#[derive(Default)]
pub struct NoClient {
    /// What a client that has gone last answered to `roots/list`.
    pub roots: Option<Raw>,
    pub was_asked_for_roots: Notify,
}

impl Peer for NoClient {
    fn notify(&self, _: Message) {}

    fn ask(&self, request: Message) -> Responding {
        if request.method() == "roots/list" {
            self.was_asked_for_roots.notify_one();
        }
        Box::pin(std::future::ready(Some(respond_alone(&request, self.roots.as_ref()))))
    }
}

/// What can be said to a server without a client.
pub fn respond_alone(request: &Message, roots: Option<&Raw>) -> Message {
    let id = request.id.clone();
    match (request.method(), roots) {
        ("ping", _) => Message::success(id, &json!({})),
        ("roots/list", Some(roots)) => Message::success(id, roots),
        _ => Message::failure(id, NO_SUCH_METHOD, "no client is there to answer this"),
    }
}
