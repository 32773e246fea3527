//! The connector for MCP servers. It writes JSON-RPC itself, since rmcp's client rounds the numbers in a call's
//! arguments, and does not tell a call that never left from one whose answer was lost.
//!
//! A guard opens a session for its client, and enters it here, so that the client's held calls are sent in it. Any other
//! call goes in a session that this module opens.

mod events;
mod inbox;
pub mod jsonrpc;
mod lines;
mod link;
mod no_client;
mod program;
mod remote;
pub mod revision;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::http::Network;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::mcp::ToolCall;
use crate::domain::call::wire::Delivery;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::WorkerId;
use crate::domain::value::time::Span;
use jsonrpc::Message;

pub use inbox::{Peer, Responding};
pub use lines::next_line;
pub use link::{PendingCall, Waited};
pub use no_client::{NoClient, respond_alone};
pub use session::{Hello, LoggedCall, Session, result_of};

/// Beyond these, the one that has been idle longest is closed.
const MOST_SESSIONS: usize = 16;
/// How long a new session waits for its server to ask for the roots, and then to apply them. The protocol has no way to
/// learn that it has.
const ASKS_FOR_ROOTS_WITHIN: Duration = Duration::from_secs(2);
const APPLIES_ROOTS_WITHIN: Duration = Duration::from_millis(500);

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Session>>>>;

#[derive(Default)]
pub struct McpClient {
    pub network: Arc<Network>,
    /// The worker of this process, which alone can send in its guards' sessions.
    pub host: OnceLock<WorkerId>,
    of_guards: Mutex<HashMap<Digest, Weak<Session>>>,
    /// The one that was used last comes last.
    own: Mutex<IndexMap<Digest, Slot>>,
}

impl McpClient {
    /// Lets the calls that are held in a guard's session be sent in it.
    pub fn enter(&self, id: Digest, session: &Arc<Session>) {
        let mut sessions = self.of_guards.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, session| session.strong_count() > 0);
        sessions.insert(id, Arc::downgrade(session));
    }

    /// The session `id` of a guard of this process, unless it has ended.
    pub fn open_session(&self, id: Digest) -> Option<Arc<Session>> {
        let sessions = self.of_guards.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.get(&id)?.upgrade().filter(|session| session.is_open())
    }

    /// Sends `call` at most once, and waits for one time-out.
    pub async fn begin(&self, endpoint: &Endpoint, call: &ToolCall) -> Waited {
        let started = Instant::now();
        let session = match timeout(endpoint.timeout.duration(), self.ready_session(endpoint)).await {
            Ok(Ok(session)) => session,
            Ok(Err(failure)) => return Waited::Ended(*failure),
            Err(_) => {
                let why = format!("its server did not answer a greeting in {}", endpoint.timeout);
                return Waited::Ended(Delivery::NotSent { why });
            }
        };
        // A send must end inside its lease, however long the start took.
        let left = endpoint.timeout.millis() - started.elapsed().as_secs() as i64 * 1_000;
        session.call(endpoint, call).wait(Span::from_millis(left)).await
    }

    /// The session that a call to `endpoint` goes in. It is opened if need be. An error is a delivery that was not sent.
    pub async fn ready_session(&self, endpoint: &Endpoint) -> Result<Arc<Session>, Box<Delivery>> {
        let session = match &endpoint.session {
            Some(wanted) if let Some(session) = wanted.id.and_then(|id| self.open_session(id)) => session,
            Some(wanted) if !wanted.may_be_new => return Err(Delivery::SessionOver.into()),
            _ => self.own_session(endpoint).await?,
        };
        if session.needs_schemas()
            && let Err(failure) = session.tools(endpoint).await
        {
            return Err(match *failure {
                Delivery::TurnedAway { ref reply, .. } if reply.status != 403 => failure,
                _ => Delivery::NotSent { why: "its server does not list its tools".into() }.into(),
            });
        }
        Ok(session)
    }

    async fn own_session(&self, endpoint: &Endpoint) -> Result<Arc<Session>, Box<Delivery>> {
        // What one client's calls leave in a session must not change what another's mean.
        let client = endpoint.session.as_ref().map(|wanted| (wanted.client, &wanted.roots));
        let slot = self.slot(Digest::of_value(&(&endpoint.address, &endpoint.credentials, client)));
        let mut slot = slot.lock().await;
        if let Some(session) = slot.as_ref().filter(|session| session.is_open()) {
            return Ok(session.clone());
        }

        let roots = client.and_then(|(_, roots)| roots.as_deref()).map(serde_json::from_str).transpose();
        let roots = roots.map_err(|_| Delivery::NotSent { why: "its client's roots are not known".into() })?;
        let peer = Arc::new(NoClient { roots, ..NoClient::default() });
        let hello = Hello::Initialize(revision::own_introduction(peer.roots.is_some()));
        let session = Session::open(&self.network, endpoint, &hello, peer.clone()).await?;
        if peer.roots.is_some() {
            session.listen();
            if timeout(ASKS_FOR_ROOTS_WITHIN, peer.was_asked_for_roots.notified()).await.is_ok() {
                sleep(APPLIES_ROOTS_WITHIN).await;
                session.ask(endpoint, Message::new("ping", &json!({}))).await;
            }
        }
        Ok(slot.insert(session.into()).clone())
    }

    fn slot(&self, name: Digest) -> Slot {
        let mut sessions = self.own.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = sessions.shift_remove(&name).unwrap_or_default();
        if sessions.len() >= MOST_SESSIONS {
            sessions.shift_remove_index(0);
        }
        sessions.entry(name).or_insert(slot).clone()
    }

    /// Ends the sessions that it has opened, and their servers.
    pub async fn close_all(&self) {
        let slots = std::mem::take(&mut *self.own.lock().unwrap_or_else(PoisonError::into_inner));
        let sessions: Vec<_> = slots.values().filter_map(|slot| slot.try_lock().ok()?.take()).collect();
        join_all(sessions.iter().map(|session| session.close())).await;
    }
}
