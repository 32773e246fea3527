//! Guards over Streamable HTTP, one for each session of each client.
//!
//! A session lives in the process that began it, so a load balancer must keep a client to one server.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::stream;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Relay;
use super::stateless::{self, OwnNames};
use crate::connector::mcp::jsonrpc::{INVALID_REQUEST, Message};
use crate::connector::mcp::revision::{SESSION_HEADER, VERSION_KEY};
use crate::contract::system::kind::SystemKind;
use crate::domain::value::address::is_loopback;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::text::clip;
use crate::mcp::Face;
use crate::mcp::client::MOST_UNREAD;
use crate::mcp::reach::Wanted;
use crate::tasks::offload;

/// Each session may be a process, so beyond these an agent's longest idle one is ended.
const MOST_SESSIONS_OF_AGENT: usize = 32;
const IDLE_FOR: Duration = Duration::from_secs(30 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// Python's usual HTTP client gives up a stream after 5 seconds of silence, and a server may take longer to start or answer.
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(2);

struct OpenSession {
    relay: Arc<Relay>,
    agent: Name,
    used_at: Instant,
}

/// By a hash of the session's id and of all that its requests must keep the same.
pub struct GuardedServers(Mutex<HashMap<Digest, OpenSession>>);

impl GuardedServers {
    pub fn start() -> Arc<GuardedServers> {
        let servers = Arc::new(GuardedServers(Mutex::default()));
        tokio::spawn(keep_ending_idle_sessions(Arc::downgrade(&servers)));
        servers
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<Digest, OpenSession>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers a request whose token has been accepted.
    pub async fn serve(
        &self,
        face: Face,
        system: &str,
        method: &Method,
        headers: &HeaderMap,
        body: &str,
    ) -> Result<Response> {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        if headers.contains_key(header::ORIGIN) && !text("origin").is_some_and(is_loopback_origin) {
            return Err(Kind::Forbidden.because("a web page of another origin may not call this route"));
        }
        let owner = (system, text("authorization"), text("ticket"), &face.on_behalf_of);
        let key_of = |id: Option<&str>| Digest::of_value(&(owner, id));
        let key = key_of(text(SESSION_HEADER));

        let message = Message::read(body);
        if *method == Method::POST && message.is_none() {
            return Ok(refusal(StatusCode::BAD_REQUEST, "the body must be one JSON-RPC message"));
        }
        if let Some(message) = message.as_ref().filter(|message| message.method() == "initialize") {
            let id = face.app.setup.rng.random().to_string();
            let relay = self.open(key_of(Some(&id)), &face, system).await?;
            let mut response = post(relay, message.clone());
            response.headers_mut().insert(SESSION_HEADER, HeaderValue::from_str(&id).expect("an id is hexadecimal"));
            return Ok(response);
        }
        // A stateless client has no session of its own, so all of one token and user share one.
        let is_stateless = message.as_ref().is_some_and(|message| message.meta().has(VERSION_KEY));
        if let Some(refused) = message
            .as_ref()
            .filter(|it| is_stateless && it.id.is_some())
            .and_then(|it| stateless::refusal_of(it, headers))
        {
            return Ok(as_json(StatusCode::BAD_REQUEST, &refused));
        }
        let relay = match (self.find(key), text(SESSION_HEADER)) {
            (Some(relay), _) => relay,
            (None, Some(_)) => return Ok(refusal(StatusCode::NOT_FOUND, "this session is over")),
            (None, None) if is_stateless => self.open(key, &face, system).await?,
            (None, None) => return Ok(refusal(StatusCode::BAD_REQUEST, "the request names no session")),
        };
        match message {
            Some(message) if *method == Method::POST => Ok(post(relay, message)),
            _ if *method == Method::DELETE => {
                self.sessions().remove(&key);
                relay.end().await;
                Ok(StatusCode::OK.into_response())
            }
            _ => {
                let (sender, receiver) = mpsc::channel(MOST_UNREAD);
                relay.client.add_stream(sender, None);
                Ok(events(receiver, OwnNames::default()))
            }
        }
    }

    fn find(&self, key: Digest) -> Option<Arc<Relay>> {
        let mut sessions = self.sessions();
        let session = sessions.get_mut(&key)?;
        session.used_at = Instant::now();
        Some(session.relay.clone())
    }

    async fn open(&self, key: Digest, face: &Face, system: &str) -> Result<Arc<Relay>> {
        let agent = face.session().await?;
        let contract = agent.contract().await?;
        let declared = contract.systems.get(system).filter(|it| it.kind == SystemKind::Mcp && it.guard.is_none());
        let missing = || Kind::NotFound.because(format!("the contract declares no MCP server `{}`", clip(system, 80)));
        declared.ok_or_else(missing)?.require_tenant(system, &agent.agent().tenant)?;

        let wanted = Wanted { endpoint: None, system: Some(system.into()), hands_over: false };
        let relay = Relay::new(face.clone(), wanted).await?;
        let agent = agent.agent().name.clone();
        let mut sessions = self.sessions();
        let own = Vec::from_iter(sessions.iter().filter(|(_, session)| session.agent == agent));
        let idlest = own.iter().min_by_key(|(_, session)| (session.relay.client.is_listening(), session.used_at));
        if let Some(key) = idlest.map(|(key, _)| **key).filter(|_| own.len() >= MOST_SESSIONS_OF_AGENT)
            && let Some(ended) = sessions.remove(&key)
        {
            tokio::spawn(async move { ended.relay.end().await });
        }
        Ok(sessions.entry(key).or_insert(OpenSession { relay, agent, used_at: Instant::now() }).relay.clone())
    }

    pub async fn end_all(&self) {
        self.end_where(|_| true).await;
    }

    async fn end_where(&self, is_over: impl Fn(&OpenSession) -> bool) {
        let ended: Vec<_> = self.sessions().extract_if(|_, session| is_over(session)).collect();
        join_all(ended.iter().map(|(_, session)| session.relay.end())).await;
    }
}

async fn keep_ending_idle_sessions(servers: Weak<GuardedServers>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(servers) = servers.upgrade() else { return };
        servers.end_where(|session| session.used_at.elapsed() > IDLE_FOR && !session.relay.client.is_listening()).await;
    }
}

/// What is left to do for `message` once the relay has taken it, for a task of its own.
fn work_for(relay: &Arc<Relay>, message: Message) -> Option<impl Future<Output = Option<Message>> + use<>> {
    let bytes = message.params.as_ref().map_or(0, |params| params.get().len());
    let work = relay.take(message)?;
    Some(offload::scope(async move {
        offload::if_large(bytes).await;
        work.await
    }))
}

/// A request is answered with a stream, on which the server may say more before its response.
fn post(relay: Arc<Relay>, mut message: Message) -> Response {
    if message.method.is_none() || message.id.is_none() {
        if let Some(work) = work_for(&relay, message) {
            tokio::spawn(work);
        }
        return StatusCode::ACCEPTED.into_response();
    }
    let (sender, receiver) = mpsc::channel(MOST_UNREAD);
    // In the stateless revision, a client cancels a request by closing its stream.
    let ends_with_stream = message.meta().has(VERSION_KEY);
    let mut own_names = OwnNames::default();
    if ends_with_stream {
        own_names = OwnNames::replace_in(&mut message, &format!("{:.20}", relay.upstream.rng.random().to_string()));
    }
    relay.client.add_stream(sender.clone(), Some(&message));
    let cancel = Message::new("notifications/cancelled", &HashMap::from([("requestId", &message.id)]));
    if let Some(work) = work_for(&relay, message) {
        let mut work = Box::pin(work);
        tokio::spawn(async move {
            let response = tokio::select! {
                response = &mut work => response,
                () = sender.closed(), if ends_with_stream => {
                    drop(relay.take(cancel));
                    work.await
                }
            };
            relay.client.remove_stream(&sender);
            sender.send(response?).await.ok()
        });
    }
    events(receiver, own_names)
}

fn events(mut messages: mpsc::Receiver<Message>, own_names: OwnNames) -> Response {
    let event = move |message: Message| {
        Ok::<_, Infallible>(Event::default().event("message").data(own_names.put_back(message).line()))
    };
    let events = stream::poll_fn(move |context| messages.poll_recv(context).map(|message| message.map(&event)));
    Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE_EVERY)).into_response()
}

fn refusal(status: StatusCode, why: &str) -> Response {
    as_json(status, &Message::failure(None, INVALID_REQUEST, why))
}

fn as_json(status: StatusCode, message: &Message) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], message.line()).into_response()
}

/// A page that has had its own name pointed at this machine still has its own origin.
fn is_loopback_origin(origin: &str) -> bool {
    let url = reqwest::Url::parse(origin).ok();
    url.as_ref().and_then(|url| url.host_str()).is_some_and(is_loopback)
}
