//! Sorts what a server sends: each response to whoever waits for it, and all else to the session's peer.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::jsonrpc::{Message, id_key};
use crate::domain::call::mcp::McpReply;
use crate::domain::call::secret::Scrubber;
use crate::domain::call::wire::{Delivery, Reply};

/// The start of a progress token of our own. The rest is the id of its request.
pub const OWN_TOKEN: &str = "indoubt-";

/// The response to a server's request, once there is one. `None` if the server has cancelled the request.
pub type Responding = BoxFuture<'static, Option<Message>>;

/// Whoever is behind a session: a guard's client, or nobody.
pub trait Peer: Send + Sync {
    fn notify(&self, notification: Message);
    fn ask(&self, request: Message) -> Responding;
}

struct Waiting {
    reply: oneshot::Sender<Delivery>,
    has_progressed: bool,
}

#[derive(Default)]
struct State {
    waiting: HashMap<String, Waiting>,
    /// How many of the server's requests the peer has yet to answer. A person may be filling in a form.
    open_questions: usize,
    /// Why the session is over.
    ended: Option<String>,
}

pub struct Inbox {
    state: Mutex<State>,
    peer: Arc<dyn Peer>,
    /// For what the server says unasked. It follows the session's credential.
    scrubber: Mutex<Arc<Scrubber>>,
    /// Whether the stream that would tell of changed tools is broken just now.
    pub is_deaf: AtomicBool,
    /// Whether the server's tools may differ from when they were last listed.
    pub tools_may_differ: AtomicBool,
}

impl Inbox {
    pub fn new(peer: Arc<dyn Peer>, scrubber: Scrubber) -> Arc<Inbox> {
        Arc::new(Inbox {
            state: Mutex::default(),
            peer,
            scrubber: Mutex::new(scrubber.into()),
            is_deaf: false.into(),
            tools_may_differ: true.into(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn scrubber(&self) -> Arc<Scrubber> {
        self.scrubber.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_scrubber(&self, scrubber: Scrubber) {
        *self.scrubber.lock().unwrap_or_else(PoisonError::into_inner) = scrubber.into();
    }

    /// Fails if the session is over, or if another request with that id is still out.
    pub fn expect(&self, key: &str) -> Result<oneshot::Receiver<Delivery>, String> {
        let mut state = self.state();
        if let Some(why) = &state.ended {
            return Err(why.clone());
        }
        if state.waiting.contains_key(key) {
            return Err("another request has the same id".into());
        }
        let (reply, receiver) = oneshot::channel();
        state.waiting.insert(key.into(), Waiting { reply, has_progressed: false });
        Ok(receiver)
    }

    pub fn is_expected(&self, key: &str) -> bool {
        self.state().waiting.contains_key(key)
    }

    /// Stops waiting for a request whose receiver has been closed.
    pub fn forget(&self, key: &str) {
        let mut state = self.state();
        if state.waiting.get(key).is_some_and(|waiting| waiting.reply.is_closed()) {
            state.waiting.remove(key);
        }
    }

    pub fn resolve(&self, key: &str, delivery: Delivery) {
        if let Some(waiting) = self.state().waiting.remove(key) {
            let _ = waiting.reply.send(delivery);
        }
    }

    /// Whether the server has been seen to work on the request since this was last asked.
    pub fn has_shown_life(&self, key: &str) -> bool {
        let mut state = self.state();
        let has_progressed = state.waiting.get_mut(key).is_some_and(|it| std::mem::take(&mut it.has_progressed));
        has_progressed || state.open_questions > 0
    }

    /// No further request is taken. Those that are out may still be answered.
    pub fn end(&self, why: &str) {
        self.state().ended = Some(why.into());
    }

    pub fn why_ended(&self) -> Option<String> {
        self.state().ended.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.state().ended.is_some()
    }

    /// Ends the session, and with it each request that is out.
    pub fn lose_all(&self, why: &str) {
        self.end(why);
        for (_, waiting) in self.state().waiting.drain() {
            let _ = waiting.reply.send(Delivery::Lost { why: why.into(), partial: None });
        }
    }

    /// For a request of the server's, returns what is to be sent back.
    pub fn receive(self: &Arc<Self>, message: Message) -> Option<Responding> {
        if message.method.is_none() {
            let body = match (&message.error, &message.result) {
                (Some(error), _) => format!("{{\"error\":{error}}}"),
                (None, result) => result.as_ref()?.get().into(),
            };
            self.resolve(&message.key()?, Delivery::Answered(Reply::Mcp(McpReply::new(body))));
            return None;
        }
        let message = Message::read(&self.scrubber().result(&message.line()))?;
        if message.id.is_none() {
            self.notified(message);
            return None;
        }
        let is_ping = message.method() == "ping";
        let responding = self.peer.ask(message);
        if is_ping {
            return Some(responding);
        }
        self.state().open_questions += 1;
        let inbox = self.clone();
        Some(Box::pin(async move {
            let response = responding.await;
            let mut state = inbox.state();
            state.open_questions -= 1;
            // The server gets a whole time-out to act on the answer.
            for waiting in state.waiting.values_mut() {
                waiting.has_progressed = true;
            }
            response
        }))
    }

    fn notified(&self, notification: Message) {
        if notification.method() == "notifications/tools/list_changed" {
            self.tools_may_differ.store(true, SeqCst);
        }
        if notification.method() == "notifications/progress"
            && let Some(token) = notification.params().0.get("progressToken").map(|token| id_key(token))
            && let Some(key) = token.strip_prefix(OWN_TOKEN)
        {
            if let Some(waiting) = self.state().waiting.get_mut(key) {
                waiting.has_progressed = true;
            }
            return;
        }
        self.peer.notify(notification);
    }
}
