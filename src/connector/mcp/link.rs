//! The way to one server, and a request that is out on it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use super::inbox::Inbox;
use super::jsonrpc::Message;
use super::program::Running;
use super::remote::Remote;
use crate::connector::http::Network;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::Headers;
use crate::domain::call::secret::Scrubber;
use crate::domain::call::wire::Delivery;
use crate::domain::value::time::Span;
use crate::tasks::offload;

/// However much progress a server reports, a call is waited for no longer than this.
const LONGEST_CALL: Duration = Duration::from_secs(3_600);

enum Wire {
    Program(Running),
    Remote(Arc<Remote>),
}

/// The session ends when this is dropped.
pub struct Link {
    pub inbox: Arc<Inbox>,
    wire: Wire,
    listening: OnceLock<AbortHandle>,
}

impl Link {
    pub fn open(network: &Arc<Network>, endpoint: &Endpoint, inbox: Arc<Inbox>) -> Result<Arc<Link>, String> {
        let wire = match endpoint.address.program() {
            Some(program) => Wire::Program(Running::start(program, inbox.clone())?),
            None => Wire::Remote(Remote::new(network.clone(), endpoint, inbox.clone())),
        };
        Ok(Arc::new(Link { inbox, wire, listening: OnceLock::new() }))
    }

    pub fn is_over_http(&self) -> bool {
        matches!(self.wire, Wire::Remote(_))
    }

    pub fn set_revision(&self, revision: &str) {
        if let Wire::Remote(remote) = &self.wire {
            remote.set_revision(revision);
        }
    }

    /// From now on, the peer also hears what the server says outside any request.
    pub fn listen(&self) {
        if let Wire::Remote(remote) = &self.wire {
            self.listening.get_or_init(|| tokio::spawn(offload::scope(remote.clone().listen())).abort_handle());
        }
    }

    /// Sends `request` at most once. `routing` counts only over HTTP.
    pub fn send(self: &Arc<Self>, endpoint: &Endpoint, request: Message, routing: Headers) -> PendingCall {
        let key = request.key().unwrap_or_default();
        let scrubber = endpoint.scrubber_for(&request.line());
        let mut posting = None;
        let reply = match self.inbox.expect(&key) {
            Ok(reply) => {
                match &self.wire {
                    Wire::Program(program) => {
                        if let Err(why) = program.send(&request) {
                            self.inbox.resolve(&key, Delivery::NotSent { why });
                        }
                    }
                    Wire::Remote(remote) => {
                        posting = Some(
                            tokio::spawn(offload::scope(remote.clone().ask(endpoint.clone(), request, routing)))
                                .abort_handle(),
                        );
                    }
                }
                reply
            }
            Err(why) => {
                let (sender, reply) = oneshot::channel();
                let _ = sender.send(Delivery::NotSent { why });
                reply
            }
        };
        PendingCall { key, reply, scrubber, posting, sent_at: Instant::now(), link: self.clone() }
    }

    /// Sends a notification.
    pub async fn tell(&self, notification: &Message) {
        match &self.wire {
            Wire::Program(program) => drop(program.send(notification)),
            Wire::Remote(remote) => remote.tell(notification).await,
        }
    }

    pub async fn close(&self) {
        match &self.wire {
            Wire::Program(program) => program.close().await,
            Wire::Remote(remote) => remote.close().await,
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(listening) = self.listening.get() {
            listening.abort();
        }
        if let (Wire::Remote(remote), Ok(runtime)) = (&self.wire, tokio::runtime::Handle::try_current()) {
            let remote = remote.clone();
            runtime.spawn(async move { remote.close().await });
        }
    }
}

/// A request that is out. Its reply is no longer waited for once this is dropped.
pub struct PendingCall {
    key: String,
    reply: oneshot::Receiver<Delivery>,
    scrubber: Scrubber,
    posting: Option<AbortHandle>,
    sent_at: Instant,
    link: Arc<Link>,
}

/// How a call stands after one time-out.
pub enum Waited {
    Ended(Delivery),
    /// The server has reported progress, or waits for the client.
    Working(Box<PendingCall>),
    /// It counts as lost, but its reply may still come.
    Silent(Delivery, Box<PendingCall>),
}

impl PendingCall {
    /// Waits for as long as it takes. What comes back holds none of the endpoint's secrets.
    pub async fn ended(&mut self) -> Delivery {
        // Once the reply is taken, a time-out must not cancel this, so it is too late to go by its size.
        offload::now().await;
        let lost = |_| Delivery::Lost { why: "the session has ended".into(), partial: None };
        let delivery = (&mut self.reply).await.unwrap_or_else(lost);
        self.scrubber.delivery(delivery)
    }

    pub async fn wait(mut self, time_out: Span) -> Waited {
        match timeout(time_out.duration(), self.ended()).await {
            Ok(delivery) => Waited::Ended(delivery),
            Err(_) if self.link.inbox.has_shown_life(&self.key) && self.sent_at.elapsed() < LONGEST_CALL => {
                Waited::Working(self.into())
            }
            Err(_) => {
                Waited::Silent(Delivery::Lost { why: format!("no answer in {time_out}"), partial: None }, self.into())
            }
        }
    }

    /// The reply to a call that has been given up, if one comes.
    pub async fn late_reply(mut self) -> Option<Delivery> {
        timeout(LONGEST_CALL, self.ended()).await.ok().filter(|delivery| delivery.reply().is_ok())
    }
}

impl Waited {
    /// Goes on waiting while the server is at work.
    pub async fn to_the_end(mut self, time_out: Span) -> Delivery {
        loop {
            match self {
                Waited::Ended(delivery) | Waited::Silent(delivery, _) => return delivery,
                Waited::Working(call) => self = call.wait(time_out).await,
            }
        }
    }
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        self.reply.close();
        self.link.inbox.forget(&self.key);
        if let Some(posting) = &self.posting {
            posting.abort();
        }
    }
}
