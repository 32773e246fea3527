//! An MCP server at a URL: a POST for each message, answered with JSON or with a stream of events.

use indexmap::IndexMap;

use super::message::{Incoming, Message};
use crate::connector::http::Network;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::HttpRequest;
use crate::domain::call::wire::{Delivery, Reply};

pub struct Posted {
    pub delivery: Delivery,
    pub session: Option<String>,
    /// The server no longer knows our session.
    pub expired: bool,
}

pub async fn post(
    http: &Network,
    endpoint: &Endpoint,
    session: &IndexMap<String, String>,
    message: &Message,
) -> Posted {
    let mut request = HttpRequest::post("", "application/json", message.text.clone());
    request.headers.insert("accept".into(), "application/json, text/event-stream".into());
    request.headers.extend(session.clone().into_iter().chain(message.routing.clone()));
    let enough = |bytes: &[u8]| {
        (bytes.ends_with(b"\n\n") || bytes.ends_with(b"\r\n\r\n"))
            && answer(&String::from_utf8_lossy(bytes), message).is_some()
    };
    let reply = match http.send_until(endpoint, &request, enough).await {
        Delivery::Answered(reply) => reply,
        delivery => return Posted { delivery: delivery.map(Reply::Http), session: None, expired: false },
    };
    let expired = matches!(reply.status, 400 | 404) && session.contains_key("mcp-session-id");
    let id = reply.headers.get("mcp-session-id").cloned();
    // Its words are shortened, and half a secret would not be found afterwards.
    let in_words = || endpoint.scrubber().reply(Reply::Http(reply.clone())).in_words();
    let delivery = match (answer(&reply.body.lossy(), message), reply.status) {
        // These turn a call away at the door, before any tool has seen it.
        (_, 401 | 403 | 429) | (None, 404 | 405) => {
            Delivery::TurnedAway { why: format!("it turned the call away with {}", in_words()), reply }
        }
        (Some(answer), _) => Delivery::Answered(answer),
        (None, _) => {
            Delivery::Lost { why: format!("{} with no result", in_words()), partial: Some(Reply::Http(reply)) }
        }
    };
    Posted { delivery, session: id, expired }
}

fn answer(body: &str, message: &Message) -> Option<Reply> {
    let ours = |text: &str| Incoming::read(text)?.answer().filter(|(id, _)| Some(*id) == message.id);
    let data = |event: &str| event.lines().filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n");
    let in_stream = || body.replace("\r\n", "\n").split("\n\n").find_map(|event| ours(&data(event)));
    ours(body).or_else(in_stream).map(|(_, reply)| reply)
}
