//! Carries requests to systems: one adapter for each kind.

mod http;
mod lines;
mod mcp;

use futures_util::future::BoxFuture;
pub use lines::next_line;

use crate::domain::endpoint::Endpoint;
use crate::domain::wire::{Delivery, Request};

pub trait Transport: Send + Sync {
    /// Sends `request` at most once.
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a Request) -> BoxFuture<'a, Delivery>;
}

/// The real thing.
#[derive(Default)]
pub struct Network {
    http: http::Http,
    mcp: mcp::Mcp,
}

impl Transport for Network {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a Request) -> BoxFuture<'a, Delivery> {
        match endpoint.is_mcp() {
            true => Box::pin(self.mcp.send(&self.http, endpoint, request)),
            false => Box::pin(self.http.send(endpoint, request, |_| false)),
        }
    }
}
