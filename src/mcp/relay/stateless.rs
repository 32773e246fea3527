//! Stateless requests over HTTP. Clients that know nothing of each other share a relay, and may use the same ids.

use axum::http::HeaderMap;

use super::greeting::refusal_of_revision;
use crate::connector::mcp::jsonrpc::{Message, Object, Raw, raw};
use crate::connector::mcp::revision::routing_headers;
use crate::mcp::client::SUBSCRIPTION_KEY;

const HEADER_MISMATCH: i32 = -32020;

/// A gateway may have routed or allowed a request by its headers, so they must say what its body does.
pub fn refusal_of(request: &Message, headers: &HeaderMap) -> Option<Message> {
    let differs = |(name, wanted): &(String, String)| headers.get(name).is_none_or(|given| given != wanted);
    match routing_headers(request, None).into_iter().find(differs) {
        Some((name, _)) => Some(Message::failure(
            request.id.clone(),
            HEADER_MISMATCH,
            &format!("the header {name} does not match the body"),
        )),
        None => refusal_of_revision(request),
    }
}

/// What a request called itself, before it got a name that no other has.
#[derive(Default)]
pub struct OwnNames {
    id: Option<Raw>,
    progress_token: Option<Raw>,
}

impl OwnNames {
    pub fn replace_in(request: &mut Message, alias: &str) -> OwnNames {
        let mut params = request.params();
        let mut meta = params.object("_meta");
        let progress_token = meta.0.get_mut("progressToken").map(|token| std::mem::replace(token, raw(&alias)));
        params.set("_meta", &meta);
        request.params = Some(raw(&params));
        OwnNames { id: request.id.replace(raw(&alias)), progress_token }
    }

    /// For each message on the request's stream.
    pub fn put_back(&self, mut message: Message) -> Message {
        let Some(id) = &self.id else { return message };
        if message.method.is_none() {
            message.id = Some(id.clone());
        }
        let Some(content) = message.params.as_mut().or(message.result.as_mut()) else { return message };
        let mut fields = Object::of(Some(content));
        if let Some(token) = self.progress_token.as_ref().filter(|_| fields.has("progressToken")) {
            fields.set("progressToken", token);
        }
        let mut meta = fields.object("_meta");
        if meta.has(SUBSCRIPTION_KEY) {
            meta.set(SUBSCRIPTION_KEY, id);
            fields.set("_meta", &meta);
        }
        *content = raw(&fields);
        message
    }
}
