//! Writes each request and each answer of the operator service as JSON and reads it again, as a network would.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use indoubt::domain::value::error::Result;
use indoubt::domain::value::internal::with_internal_fields;
use indoubt::operator::{OperatorService, Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

pub struct OverJson(pub Arc<dyn OperatorService>);

impl OperatorService for OverJson {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Response>> {
        Box::pin(async move { there_and_back(self.0.call(there_and_back(request)).await) })
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.0.changes()
    }
}

fn there_and_back<T: Serialize + DeserializeOwned>(value: T) -> T {
    let json = with_internal_fields(&value).unwrap();
    serde_json::from_str(&json).unwrap_or_else(|error| panic!("{error} in {json:.2000}"))
}
