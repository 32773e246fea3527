//! The client in front of a guard: it gets what the server says, and answers what the server asks.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::connector::mcp::jsonrpc::{Message, Object, Raw, id_key, raw};
use crate::connector::mcp::{Peer, Responding, respond_alone};
use crate::domain::value::error::{Kind, Result};

/// Beyond these, messages for a client that does not read are dropped.
pub const MOST_UNREAD: usize = 4_096;
/// A client that is slow to answer a ping must not hold up a call. The guard is there, and answers for it.
const ANSWERS_PING_WITHIN: Duration = Duration::from_secs(1);
const SAYS_ROOTS_WITHIN: Duration = Duration::from_secs(2);
/// It is no JSON, so a call with these roots is never sent in a new session.
const UNKNOWN_ROOTS: &str = "changed, and not known";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// A way to the client. On standard output there is one. Over HTTP, each request has one until it is answered.
struct Stream {
    sender: mpsc::Sender<Message>,
    /// The id and the progress token of its request. `None` for a stream that belongs to no request.
    request: Option<(String, Option<String>)>,
}

#[derive(Default)]
struct State {
    streams: Vec<Stream>,
    /// What waits for a stream, or for the client to finish its greeting.
    backlog: VecDeque<Message>,
    is_ready: bool,
    /// Whether it can be sent requests: it began with `initialize`, and has not gone.
    takes_requests: bool,
    asked: HashMap<String, oneshot::Sender<Message>>,
    /// Those of its `initialize`.
    capabilities: Object,
    /// Its last answer to `roots/list`.
    roots: Option<Raw>,
    /// How often it has said that they changed, and how often it had when it was asked for that answer.
    root_changes: u64,
    root_changes_answered: u64,
    own_requests: u64,
}

#[derive(Clone, Default)]
pub struct Client(Arc<Mutex<State>>);

impl Client {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `params` are those of its `initialize`.
    pub fn introduce(&self, params: &Object) {
        let mut state = self.state();
        state.takes_requests = true;
        state.capabilities = params.object("capabilities");
        state.is_ready = false;
        state.backlog.clear();
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.state().capabilities.object("extensions").has(name)
    }

    /// It has had the answer to its greeting, so the server's messages may follow.
    pub fn mark_ready(&self) {
        let mut state = self.state();
        state.is_ready = true;
        state.send_backlog();
    }

    pub fn add_stream(&self, sender: mpsc::Sender<Message>, request: Option<&Message>) {
        let token = |request: &Message| request.meta().0.get("progressToken").map(|it| id_key(it));
        let request = request.map(|request| (request.key().unwrap_or_default(), token(request)));
        let mut state = self.state();
        state.streams.push(Stream { sender, request });
        state.send_backlog();
    }

    pub fn remove_stream(&self, sender: &mpsc::Sender<Message>) {
        self.state().streams.retain(|stream| !stream.sender.same_channel(sender));
    }

    pub fn is_listening(&self) -> bool {
        self.state().streams.iter().any(|stream| !stream.sender.is_closed())
    }

    /// Takes its response to a request.
    pub fn responded(&self, response: Message) {
        if let Some(asker) = response.key().and_then(|key| self.state().asked.remove(&key)) {
            let _ = asker.send(response);
        }
    }

    /// From now on the server's requests are answered without it, also those that are open.
    pub fn mark_gone(&self) {
        let mut state = self.state();
        state.takes_requests = false;
        for (_, asker) in state.asked.drain() {
            let _ = asker.send(Message::default());
        }
    }

    pub fn close_streams(&self) {
        self.state().streams.clear();
    }

    /// Returns whether its roots had been asked for before.
    pub fn note_changed_roots(&self) -> bool {
        let mut state = self.state();
        state.root_changes += 1;
        state.roots.is_some()
    }

    pub fn last_roots(&self) -> Option<String> {
        let state = self.state();
        let is_outdated = state.root_changes > state.root_changes_answered;
        state.roots.as_ref().map(|roots| if is_outdated { UNKNOWN_ROOTS } else { roots.get() }.into())
    }

    /// Its roots as they are now, if it has any. A call that may run after the client has gone needs them.
    pub async fn roots(&self) -> Result<Option<String>> {
        let id = {
            let mut state = self.state();
            if !state.capabilities.has("roots")
                || (state.roots.is_some() && state.root_changes == state.root_changes_answered)
            {
                return Ok(state.roots.as_ref().map(|roots| roots.get().into()));
            }
            state.own_requests += 1;
            format!("indoubt-roots-{}", state.own_requests)
        };
        let request = Message { id: Some(raw(&id)), ..Message::new("roots/list", &Object::default()) };
        match timeout(SAYS_ROOTS_WITHIN, self.ask(request)).await {
            // A client that has never given roots has none for the server either.
            Ok(Some(_)) => Ok(self.last_roots()),
            _ => {
                Err(Kind::Unavailable
                    .because("the client did not answer `roots/list`, and a held call keeps to its roots"))
            }
        }
    }
}

impl Peer for Client {
    fn notify(&self, notification: Message) {
        let mut state = self.state();
        if notification.method() == "notifications/cancelled"
            && let Some(id) = notification.params().0.get("requestId")
        {
            state.asked.remove(&id_key(id));
        }
        // A stateless client hears only of its own requests and subscriptions.
        let is_of_request = matches!(notification.method(), "notifications/progress" | "notifications/message");
        if state.takes_requests || is_of_request || notification.meta().has(SUBSCRIPTION_KEY) {
            state.send(notification);
        }
    }

    fn ask(&self, request: Message) -> Responding {
        let (asker, response) = oneshot::channel();
        let key = request.key().unwrap_or_default();
        let mut state = self.state();
        if state.takes_requests {
            state.asked.retain(|_, asker| !asker.is_closed());
            state.asked.insert(key, asker);
            state.send(request.clone());
        } else {
            let _ = asker.send(Message::default());
        }
        let root_changes = state.root_changes;
        let client = self.clone();
        Box::pin(async move {
            let response = match request.method() {
                "ping" => timeout(ANSWERS_PING_WITHIN, response).await.unwrap_or(Ok(Message::default())).ok()?,
                _ => response.await.ok()?,
            };
            let mut state = client.state();
            // A message without an id stands for no answer.
            if response.id.is_none() {
                return Some(respond_alone(&request, state.roots.as_ref()));
            }
            if request.method() == "roots/list" && response.result.is_some() {
                state.roots.clone_from(&response.result);
                state.root_changes_answered = root_changes;
            }
            Some(Message { id: request.id, ..response })
        })
    }
}

impl State {
    fn send(&mut self, message: Message) {
        if self.backlog.len() == MOST_UNREAD {
            self.backlog.pop_front();
        }
        self.backlog.push_back(message);
        self.send_backlog();
    }

    fn send_backlog(&mut self) {
        self.streams.retain(|stream| !stream.sender.is_closed());
        while self.is_ready
            && !self.streams.is_empty()
            && let Some(message) = self.backlog.pop_front()
        {
            let _ = self.stream_for(&message).sender.try_send(message);
        }
    }

    /// A server on standard output does not say which request a message belongs to, so the newest is taken for that.
    fn stream_for(&self, message: &Message) -> &Stream {
        let newest = &self.streams[self.streams.len() - 1];
        if self.streams.len() == 1 {
            return newest;
        }
        let params = message.params();
        let token = params.0.get("progressToken").map(|token| id_key(token));
        let subscription = params.object("_meta").0.get(SUBSCRIPTION_KEY).map(|id| id_key(id));
        let is_its_own = |(id, own_token): &(String, Option<String>)| {
            subscription.as_ref() == Some(id) || (token.is_some() && *own_token == token)
        };
        let is_of_request = message.id.is_some() || message.method() == "notifications/message";
        let own = self.streams.iter().rfind(|stream| stream.request.as_ref().is_some_and(is_its_own));
        own.or(self.streams.iter().rfind(|stream| stream.request.is_some() == is_of_request)).unwrap_or(newest)
    }
}
