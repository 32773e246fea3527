//! Hands a request to the connector for its kind of system.

use super::Connector;
use super::mcp::Waited;
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::wire::{Delivery, Reply, Request};

impl Connector {
    /// Sends `request` at most once, and waits for one time-out. What comes back holds none of the secrets of `endpoint`.
    pub async fn begin(&self, endpoint: &Endpoint, request: &Request) -> Waited {
        match request {
            Request::Http(request) => Waited::Ended(self.transport.send(endpoint, request).await.map(Reply::Http)),
            Request::Tool(call) => self.mcp.begin(endpoint, call).await,
            Request::Function(_) => Waited::Ended(Delivery::NotSent { why: "only its caller can run it".into() }),
        }
    }

    /// The same, but it waits on while the system reports progress.
    pub async fn deliver(&self, endpoint: &Endpoint, request: &Request) -> Delivery {
        self.begin(endpoint, request).await.to_the_end(endpoint.timeout).await
    }

    /// Does what must come before a write and can fail without an effect, such as starting a server. Returns the failure.
    pub async fn get_ready(&self, endpoint: &Endpoint) -> Option<Delivery> {
        match endpoint.address {
            Address::Http(_) | Address::Caller => None,
            Address::Mcp(_) | Address::Program(_) => {
                let open = |authorized| async move { self.mcp.ready_session(&authorized).await };
                self.with_token(endpoint, open).await.err().map(|failure| *failure)
            }
        }
    }

    /// For a call that changes nothing, and so can be made again.
    pub async fn ask(&self, endpoint: &Endpoint, request: &Request) -> Delivery {
        let ask = |authorized| async move {
            let delivery = self.deliver(&authorized, request).await;
            if delivery.is_worth_repeating() { Err(Box::new(delivery)) } else { Ok(delivery) }
        };
        self.with_token(endpoint, ask).await.unwrap_or_else(|failure| *failure)
    }

    /// Makes `call` with an OAuth token, if the endpoint needs one. Makes it once more if the token was refused, or if
    /// the session was over.
    pub async fn with_token<T, F: Future<Output = Result<T, Box<Delivery>>>>(
        &self,
        endpoint: &Endpoint,
        call: impl Fn(Endpoint) -> F,
    ) -> Result<T, Box<Delivery>> {
        let mut may_retry = true;
        loop {
            let authorized = self.authorize(endpoint.clone()).await.map_err(|why| Delivery::NotSent { why })?;
            let failure = match call(authorized.clone()).await {
                Ok(done) => return Ok(done),
                Err(failure) => failure,
            };
            let was_refused = self.drop_refused_token(&authorized, &failure).await;
            if !(may_retry && (was_refused || *failure == Delivery::SessionOver)) {
                return Err(failure);
            }
            may_retry = false;
        }
    }
}
