//! Carries requests to systems: one adapter for each kind.

mod http;

use futures_util::future::BoxFuture;
pub use http::Http;

use crate::domain::wire::{Delivery, Endpoint, Request};

pub trait Transport: Send + Sync {
    /// Sends `request` at most once.
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a Request) -> BoxFuture<'a, Delivery>;
}
