//! Stands between one client and one server. All that is not a held write passes, in both directions, as it was written.

mod greeting;
mod http;
mod requests;
mod stateless;
mod stdio;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{oneshot, watch};

use super::Face;
use super::client::Client;
use super::own_queue::OwnQueue;
use super::queue::Queue;
use super::reach::Wanted;
use super::team::{TeamGuard, TeamQueue};
use super::upstream::Upstream;
use crate::connector::mcp::jsonrpc::{Message, id_key};
use crate::domain::value::error::Result;

pub use http::GuardedServers;

/// How often the held calls are told what has happened in their session.
const NEWS_EVERY: Duration = Duration::from_millis(100);

pub struct Relay {
    queue: Queue,
    upstream: Arc<Upstream>,
    client: Client,
    /// Whether the client has said how its session is to begin.
    has_begun: tokio::sync::Mutex<bool>,
    /// Resolves once the client's last message has left for the server, or has been held.
    last_turn: Mutex<Option<oneshot::Receiver<()>>>,
    /// For each request that is open, where its cancellation goes.
    cancellations: Mutex<HashMap<String, watch::Sender<Option<Message>>>>,
}

/// A message's place in the order in which the client sent them. The next one goes once this is dropped.
pub(super) type Turn = oneshot::Sender<()>;

impl Relay {
    pub async fn new(face: Face, wanted: Wanted) -> Result<Arc<Relay>> {
        let client = Client::default();
        let queue = OwnQueue::new(face, wanted, client.clone()).await?;
        Ok(Relay::start(queue.upstream.clone(), Queue::Own(queue.into()), client))
    }

    /// A guard whose queue is that of a team's server.
    pub fn for_team(guard: TeamGuard) -> Arc<Relay> {
        let client = Client::default();
        let queue = TeamQueue::new(guard, client.clone());
        Relay::start(queue.upstream.clone(), Queue::Team(queue.into()), client)
    }

    fn start(upstream: Arc<Upstream>, queue: Queue, client: Client) -> Arc<Relay> {
        let relay = Arc::new(Relay {
            queue,
            upstream,
            client,
            has_begun: Default::default(),
            last_turn: Mutex::default(),
            cancellations: Mutex::default(),
        });
        tokio::spawn(keep_recording_news(Arc::downgrade(&relay)));
        relay
    }

    /// Takes the client's next message. The returned work gives the response, if one is due.
    fn take(self: &Arc<Self>, message: Message) -> Option<BoxFuture<'static, Option<Message>>> {
        // These two must not wait their turn, since an earlier request may be waiting for them.
        if message.method.is_none() {
            self.client.responded(message);
            return None;
        }
        if message.method() == "notifications/cancelled" {
            let key = id_key(message.params().0.get("requestId")?);
            self.cancellations.lock().unwrap_or_else(PoisonError::into_inner).get(&key)?.send_replace(Some(message));
            return None;
        }
        if message.method() == "initialize" {
            self.client.introduce(&message.params());
        } else {
            self.client.mark_ready();
        }

        let (turn, done) = oneshot::channel();
        let earlier = self.last_turn.lock().unwrap_or_else(PoisonError::into_inner).replace(done);
        let (cancel, cancellation) = watch::channel(None);
        if let Some(key) = message.key() {
            let mut cancellations = self.cancellations.lock().unwrap_or_else(PoisonError::into_inner);
            cancellations.retain(|_, cancel| !cancel.is_closed());
            cancellations.insert(key, cancel);
        }
        let relay = self.clone();
        Some(Box::pin(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            if message.id.is_none() {
                relay.notified(message, turn).await;
                return None;
            }
            relay.respond(message, turn, cancellation).await
        }))
    }

    async fn notified(&self, notification: Message, turn: Turn) {
        match notification.method() {
            // The server has had this already.
            "notifications/initialized" => {
                drop(turn);
                let _ = self.queue.system().await;
            }
            // Anything else without an id could be a call, which a careless server would run unseen.
            method if method.starts_with("notifications/") => {
                let were_known = method == "notifications/roots/list_changed" && self.client.note_changed_roots();
                if let Ok(current) = self.upstream.current().await {
                    current.session.tell(&notification).await;
                }
                drop(turn);
                if were_known {
                    // The calls that are held keep to the last roots once the client has gone.
                    let _ = self.client.roots().await;
                }
            }
            _ => {}
        }
    }

    /// Records in each held call that its session has ended, and ends that session.
    pub async fn end(&self) {
        self.client.mark_gone();
        if let Err(error) = self.queue.record_news(true).await {
            tracing::warn!("the end of a session could not be recorded, and is left to the workers: {error}");
        }
        self.upstream.close().await;
        self.client.close_streams();
    }
}

async fn keep_recording_news(relay: Weak<Relay>) {
    loop {
        tokio::time::sleep(NEWS_EVERY).await;
        let Some(relay) = relay.upgrade() else { return };
        if relay.queue.has_news() {
            // It is tried again, and the workers report a store that is down.
            let _ = relay.queue.record_news(false).await;
        }
    }
}
