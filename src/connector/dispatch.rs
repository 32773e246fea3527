//! Hands a request to the connector for its kind of system.

use super::Connector;
use super::mcp::McpRequest;
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::wire::{Delivery, Reply, Request};

impl Connector {
    /// Sends `request` at most once. What comes back holds none of the secrets of `endpoint`.
    pub async fn deliver(&self, endpoint: &Endpoint, request: &Request) -> Delivery {
        match request {
            Request::Http(request) => self.transport.send(endpoint, request).await.map(Reply::Http),
            Request::Tool(call) => self.mcp.send(endpoint, &McpRequest::Tool(call.clone())).await,
        }
    }

    /// Does what must come before a write and can fail without an effect, such as starting a server. `None` if this kind
    /// of system needs nothing.
    pub async fn get_ready(&self, endpoint: &Endpoint) -> Option<Delivery> {
        match endpoint.address {
            Address::Http(_) => None,
            Address::Mcp(_) | Address::Program(_) => Some(self.ask_server(endpoint, &McpRequest::Greeting).await),
        }
    }

    /// For a call that changes nothing.
    pub async fn ask(&self, endpoint: &Endpoint, request: &Request) -> Delivery {
        self.with_token(endpoint, |authorized| async move { self.deliver(&authorized, request).await }).await
    }

    /// The same for any request to an MCP server.
    pub async fn ask_server(&self, endpoint: &Endpoint, request: &McpRequest) -> Delivery {
        self.with_token(endpoint, |authorized| async move { self.mcp.send(&authorized, request).await }).await
    }

    /// Makes the call once more, with a new OAuth token, if the system refuses the first.
    async fn with_token<F: Future<Output = Delivery>>(
        &self,
        endpoint: &Endpoint,
        call: impl Fn(Endpoint) -> F,
    ) -> Delivery {
        let mut may_retry = true;
        loop {
            let authorized = match self.authorize(endpoint.clone()).await {
                Ok(authorized) => authorized,
                Err(why) => return Delivery::NotSent { why },
            };
            let delivery = call(authorized.clone()).await;
            let was_refused = self.drop_refused_token(&authorized, &delivery).await;
            if !(was_refused && may_retry) {
                return delivery;
            }
            may_retry = false;
        }
    }
}
