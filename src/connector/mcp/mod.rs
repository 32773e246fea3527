//! The connector for MCP servers. It writes JSON-RPC itself, since rmcp's client rounds the numbers in a call's
//! arguments, and does not tell a call that never left from one whose answer was lost.

mod lines;
mod message;
mod program;
mod remote;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;

use super::http::Network;
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::mcp::McpReply;
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::value::digest::Digest;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use message::{Message, NEWEST, NEWEST_WITH_INITIALIZE};
use program::Running;

pub use lines::next_line;
pub use message::McpRequest;

/// Beyond these, the one that has been idle longest is closed.
const MOST_SESSIONS: usize = 16;
/// A server's first start may have to download it.
const START_WITHIN: Span = Span::seconds(90);

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Session>>>>;

#[derive(Default)]
pub struct McpClient {
    http: Network,
    /// The one that was used last comes last.
    sessions: Mutex<IndexMap<Digest, Slot>>,
}

struct Session {
    /// `None` for a server at a URL.
    program: Option<Running>,
    /// What each request to a URL carries, once the server has greeted us.
    headers: IndexMap<String, String>,
    /// Whether it speaks only the revision that has no `initialize`.
    stateless: bool,
    greeting: String,
    next_id: AtomicU64,
    expired: AtomicBool,
}

impl McpClient {
    /// Sends `request` at most once. What comes back holds none of the secrets of `endpoint`.
    pub async fn send(&self, endpoint: &Endpoint, request: &McpRequest) -> Delivery {
        let delivery = self.exchange(&self.http, endpoint, request).await;
        endpoint.scrubber_for(&Message::of(0, request, false).text).delivery(delivery)
    }

    async fn exchange(&self, http: &Network, endpoint: &Endpoint, request: &McpRequest) -> Delivery {
        let started = tokio::time::Instant::now();
        let greets = matches!(request, McpRequest::Greeting);
        let patience = if greets { endpoint.timeout.max(START_WITHIN) } else { endpoint.timeout };
        let session = match tokio::time::timeout(patience.duration(), self.session(http, endpoint)).await {
            Ok(Ok(session)) if greets => {
                return Delivery::Answered(Reply::Mcp(McpReply::new(session.greeting.clone())));
            }
            Ok(Ok(session)) => session,
            Ok(Err(why)) => return Delivery::NotSent { why },
            Err(_) => return Delivery::NotSent { why: format!("its server did not answer a greeting in {patience}") },
        };
        // A send must end inside its lease, however long the start took.
        let spent = started.elapsed().as_secs() as i64 * 1_000;
        let endpoint = Endpoint { timeout: Span::from_millis(endpoint.timeout.millis() - spent), ..endpoint.clone() };
        session.ask(http, &endpoint, request).await.0
    }

    async fn session(&self, http: &Network, endpoint: &Endpoint) -> Result<Arc<Session>, String> {
        let slot = self.slot(Digest::of_value(&(&endpoint.address, &endpoint.credentials)));
        let mut slot = slot.lock().await;
        match slot.as_ref().filter(|session| session.is_open()) {
            Some(session) => Ok(session.clone()),
            None => Ok(slot.insert(Session::open(http, endpoint).await?.into()).clone()),
        }
    }

    fn slot(&self, name: Digest) -> Slot {
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = sessions.shift_remove(&name).unwrap_or_default();
        if sessions.len() >= MOST_SESSIONS {
            sessions.shift_remove_index(0);
        }
        sessions.entry(name).or_insert(slot).clone()
    }
}

impl Session {
    /// `initialize` comes first: every server that knows it answers at once, while an old one may ignore `discover`.
    async fn open(http: &Network, endpoint: &Endpoint) -> Result<Session, String> {
        let program =
            if let Address::Program(it) = &endpoint.address { Some(Running::start(it, endpoint)?) } else { None };
        let (headers, greeting, next_id, expired) = Default::default();
        let mut session = Session { program, headers, stateless: false, greeting, next_id, expired };
        let endpoint = &Endpoint { timeout: endpoint.timeout.max(START_WITHIN), ..endpoint.clone() };
        let (answer, id) = session.ask(http, endpoint, &McpRequest::Greeting).await;
        if let Ok(result) = result_of(&answer) {
            let version = result.get("protocolVersion").map_or(NEWEST_WITH_INITIALIZE.into(), Json::plain);
            session.headers.insert("mcp-protocol-version".into(), version);
            session.headers.extend(id.map(|id| ("mcp-session-id".into(), id)));
            session.greeting = result.to_string();
            session.carry(http, endpoint, &Message::initialized()).await;
            return Ok(session);
        }
        if session.is_open() {
            session.stateless = true;
            session.headers.insert("mcp-protocol-version".into(), NEWEST.into());
            let (second, _) =
                session.ask(http, endpoint, &McpRequest::Other { method: "server/discover", params: None }).await;
            if let Ok(result) = result_of(&second) {
                return Ok(Session { greeting: result.to_string(), ..session });
            }
        }
        let answer = endpoint.scrubber().delivery(answer);
        result_of(&answer).map(|_| session).map_err(|why| format!("its server did not greet us: {why}"))
    }

    fn is_open(&self) -> bool {
        !self.expired.load(Relaxed) && self.program.as_ref().is_none_or(Running::is_alive)
    }

    /// Also gives the session's id, if the reply names one.
    async fn ask(&self, http: &Network, endpoint: &Endpoint, request: &McpRequest) -> (Delivery, Option<String>) {
        let message = Message::of(self.next_id.fetch_add(1, Relaxed) + 1, request, self.stateless);
        self.carry(http, endpoint, &message).await
    }

    async fn carry(&self, http: &Network, endpoint: &Endpoint, message: &Message) -> (Delivery, Option<String>) {
        if let Some(program) = &self.program {
            return (program.ask(message, endpoint).await, None);
        }
        let posted = remote::post(http, endpoint, &self.headers, message).await;
        self.expired.fetch_or(posted.expired, Relaxed);
        (posted.delivery, posted.session)
    }
}

fn result_of(delivery: &Delivery) -> Result<Json, String> {
    match delivery.reply()? {
        Reply::Mcp(reply) if reply.is_success() => reply.whole(),
        reply => Err(format!("it answered {}", reply.in_words())),
    }
}
