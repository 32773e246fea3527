//! An MCP server at a URL: a POST for each message, answered with JSON or with a stream of events.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::Response;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::events::EventReader;
use super::inbox::Inbox;
use super::jsonrpc::{Message, raw};
use super::revision::SESSION_HEADER;
use crate::connector::http::{Network, receive, root_cause};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::{Headers, HttpReply, HttpRequest};
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::value::limits;
use crate::domain::value::time::Span;
use crate::tasks::offload;

const EVENTS: &str = "text/event-stream";
/// Before a broken stream is taken up again, unless the server says how long to wait.
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const CONNECT_TRIES: usize = 5;
/// For the messages that nothing much hangs on.
const BRIEFLY: Duration = Duration::from_secs(3);

struct Settings {
    /// With the newest credential that the session was used with.
    endpoint: Endpoint,
    /// What each request carries, once the server has greeted us.
    headers: Headers,
}

pub struct Remote {
    network: Arc<Network>,
    inbox: Arc<Inbox>,
    settings: Mutex<Settings>,
}

impl Remote {
    pub fn new(network: Arc<Network>, endpoint: &Endpoint, inbox: Arc<Inbox>) -> Arc<Remote> {
        let settings = Mutex::new(Settings { endpoint: endpoint.clone(), headers: Headers::new() });
        Arc::new(Remote { network, inbox, settings })
    }

    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_revision(&self, revision: &str) {
        self.settings().headers.insert("mcp-protocol-version".into(), revision.into());
    }

    /// Posts `request`, and resolves it in the inbox whatever happens.
    pub async fn ask(self: Arc<Self>, endpoint: Endpoint, request: Message, routing: Headers) {
        let earlier = std::mem::replace(&mut self.settings().endpoint, endpoint.clone());
        if earlier.credentials != endpoint.credentials {
            self.inbox.set_scrubber(endpoint.scrubber());
        }
        let key = request.key().unwrap_or_default();
        let unanswered = match self.network.open(&endpoint, &self.post(&request, routing)).await {
            Ok(response) => self.read(&endpoint, response, &request).await,
            Err(failure) => failure.map(Reply::Http),
        };
        self.inbox.resolve(&key, unanswered);
    }

    /// Posts a notification or a response.
    pub async fn tell(&self, message: &Message) {
        let endpoint = self.settings().endpoint.clone();
        let routing = message.method.iter().map(|method| ("mcp-method".into(), method.clone())).collect();
        let _ = timeout(BRIEFLY, self.network.open(&endpoint, &self.post(message, routing))).await;
    }

    /// Follows the stream on which a server says what belongs to no request, if it has one.
    pub async fn listen(self: Arc<Self>) {
        let mut events = EventReader::default();
        let mut pause = USUAL_PAUSE;
        while !self.inbox.has_ended() {
            match self.open_stream(&events).await {
                Ok(response) if is_stream(&response) => {
                    // A notice may have been missed while no stream was open.
                    if self.inbox.is_deaf.swap(false, SeqCst) {
                        self.inbox.tools_may_differ.store(true, SeqCst);
                    }
                    self.follow(response, &mut events, None).await;
                    pause = pause_for(&events);
                }
                Ok(response) if !matches!(response.status().as_u16(), 401 | 408 | 409 | 429 | 500..) => return,
                _ => pause = (pause * 2).min(LONGEST_PAUSE),
            }
            self.inbox.is_deaf.store(true, SeqCst);
            sleep(pause).await;
        }
    }

    /// Tells the server that the session is over.
    pub async fn close(&self) {
        self.inbox.end("the session has ended");
        let (endpoint, headers) = {
            let mut settings = self.settings();
            (settings.endpoint.clone(), std::mem::take(&mut settings.headers))
        };
        if headers.contains_key(SESSION_HEADER) {
            let request = HttpRequest { method: "DELETE".into(), headers, ..HttpRequest::get("") };
            let _ = timeout(BRIEFLY, self.network.open(&endpoint, &request)).await;
        }
    }

    fn post(&self, message: &Message, routing: Headers) -> HttpRequest {
        let mut request = HttpRequest::post("", "application/json", message.line());
        request.headers.insert("accept".into(), format!("application/json, {EVENTS}"));
        request.headers.extend(self.settings().headers.clone());
        request.headers.extend(routing);
        request
    }

    /// Hands all that `response` holds to the inbox. Returns how `request` ends if none of that answers it.
    async fn read(self: &Arc<Self>, endpoint: &Endpoint, response: Response, request: &Message) -> Delivery {
        let session = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok());
        if let Some(id) = session.filter(|_| request.method() == "initialize") {
            self.settings().headers.insert(SESSION_HEADER.into(), id.into());
        }
        if is_stream(&response) {
            let why = self.follow_until_answered(response, &request.key().unwrap_or_default()).await;
            return Delivery::Lost { why, partial: None };
        }
        let deadline = tokio::time::Instant::now() + Span::hours(1).duration();
        let reply = match receive(response, endpoint, deadline).await {
            Delivery::Answered(reply) => reply,
            broken => return broken.map(Reply::Http),
        };
        // Its words are shortened, and half a secret would not be found afterwards.
        let words = self.inbox.scrubber().reply(Reply::Http(reply.clone())).in_words();
        let answer = Message::read(&reply.body.lossy()).filter(|answer| answer.key() == request.key());
        // An answer to this very request shows that the server has looked at it, unless it speaks of the session.
        let is_about_session = |answer: &Message| {
            answer.error.as_ref().is_some_and(|error| error.get().to_ascii_lowercase().contains("session"))
        };
        if answer.as_ref().is_none_or(is_about_session) && self.has_expired(endpoint, &reply).await {
            self.inbox.end("its session has expired");
            return Delivery::SessionOver;
        }
        match (answer, reply.status) {
            // These turn a call away at the door, before any tool has seen it.
            (_, 401 | 403 | 429) | (None, 404 | 405) => {
                return Delivery::TurnedAway { why: format!("it turned the call away with {words}"), reply };
            }
            (Some(answer), _) => self.take(answer),
            (None, _) => {}
        }
        Delivery::Lost { why: format!("{words} with no result"), partial: Some(Reply::Http(reply)) }
    }

    /// The protocol has 404 for an expired session, but many servers say 400, as they may of a call that did run. So
    /// that counts only if a ping gets the same.
    async fn has_expired(&self, endpoint: &Endpoint, reply: &HttpReply) -> bool {
        if !self.settings().headers.contains_key(SESSION_HEADER) {
            return false;
        }
        if reply.status != 400 {
            return reply.status == 404;
        }
        let ping = Message { id: Some(raw(&"indoubt-ping")), ..Message::new("ping", &json!({})) };
        let pinged = timeout(BRIEFLY, self.network.open(endpoint, &self.post(&ping, Headers::new()))).await;
        matches!(pinged, Ok(Ok(response)) if matches!(response.status().as_u16(), 400 | 404))
    }

    /// A server may close a request's stream, and go on with it in another. Returns why the last one ended.
    async fn follow_until_answered(self: &Arc<Self>, first: Response, key: &str) -> String {
        let mut events = EventReader::default();
        let mut why = self.follow(first, &mut events, Some(key)).await;
        let mut tries_left = CONNECT_TRIES;
        while self.inbox.is_expected(key) && events.last_id.is_some() && tries_left > 0 {
            sleep(pause_for(&events)).await;
            match self.open_stream(&events).await {
                Ok(response) if is_stream(&response) => why = self.follow(response, &mut events, Some(key)).await,
                Ok(response) if !response.status().is_server_error() => break,
                _ => tries_left -= 1,
            }
        }
        why
    }

    async fn open_stream(&self, events: &EventReader) -> Result<Response, Delivery<HttpReply>> {
        let (endpoint, mut headers) = {
            let settings = self.settings();
            (settings.endpoint.clone(), settings.headers.clone())
        };
        headers.insert("accept".into(), EVENTS.into());
        headers.extend(events.last_id.clone().map(|id| ("last-event-id".into(), id)));
        self.network.open(&endpoint, &HttpRequest { headers, ..HttpRequest::get("") }).await
    }

    /// Reads to the stream's end, or until the request `key` has its answer. Returns why it stopped.
    async fn follow(self: &Arc<Self>, mut response: Response, events: &mut EventReader, key: Option<&str>) -> String {
        events.restart();
        while key.is_none_or(|key| self.inbox.is_expected(key)) {
            let chunk = match response.chunk().await {
                Ok(chunk) => chunk,
                Err(error) => return root_cause(error),
            };
            // Some servers leave out the empty line after their last event. Half an event is no JSON.
            let id_before = events.last_id.clone();
            for data in events.feed(chunk.as_deref().unwrap_or(b"\n\n")) {
                offload::if_large(data.len()).await;
                if let Some(message) = Message::read(&data) {
                    self.take(message);
                }
            }
            if chunk.is_none() {
                events.last_id = id_before;
                break;
            }
            if events.held_bytes() > limits::REPLY_BYTES {
                events.last_id = None;
                return format!("reply over the limit of {} MiB", limits::REPLY_BYTES >> 20);
            }
        }
        "its stream ended with no result".into()
    }

    fn take(self: &Arc<Self>, message: Message) {
        if let Some(responding) = self.inbox.receive(message) {
            let remote = self.clone();
            tokio::spawn(async move {
                if let Some(response) = responding.await {
                    remote.tell(&response).await;
                }
            });
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok());
    response.status().is_success() && kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENTS))
}

fn pause_for(events: &EventReader) -> Duration {
    events.retry.unwrap_or(USUAL_PAUSE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}
