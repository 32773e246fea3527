//! OAuth 2 tokens. All workers share them, since a refresh token may be good for one use only, and a second use may
//! revoke the whole grant.

mod grant;
mod lease;
mod request;

use super::Connector;
use crate::contract::{Access, Contract};
use crate::domain::call::endpoint::{Endpoint, OAuth};
use crate::domain::call::wire::Delivery;
use crate::domain::value::error::{Kind, Result};
use grant::Grant;

impl Connector {
    /// `endpoint` with a token that is still good, if it uses OAuth.
    pub async fn authorize(&self, endpoint: Endpoint) -> Result<Endpoint, String> {
        let Some(client) = &endpoint.oauth else { return Ok(endpoint) };
        // Boxed, or its large future would be part of every call to every system.
        match Box::pin(self.access_token(client, &endpoint)).await {
            Ok(token) => Ok(endpoint.with_bearer(Some(token))),
            Err(error) => Err(format!("no OAuth token could be had: {}", error.cause)),
        }
    }

    /// Whether the system has turned away the OAuth token of `endpoint`. The next call then gets a new one.
    pub async fn drop_refused_token(&self, endpoint: &Endpoint, delivery: &Delivery) -> bool {
        let refused = delivery.http_reply().is_some_and(|reply| reply.status == 401);
        let Some(client) = endpoint.oauth.as_ref().filter(|_| refused) else { return false };
        let Ok(grant) = Grant::of(self, client) else { return false };
        if let Err(error) = Box::pin(grant.forget_token_of(endpoint)).await {
            tracing::warn!("a refused OAuth token could not be dropped: {error}");
        }
        true
    }

    /// Puts the tokens that only this home has into the store, before another worker needs them. An earlier release
    /// kept them only in the home, and a store that was rolled back has lost the newest.
    pub async fn share_oauth_tokens(&self, contract: &Contract) -> Result<()> {
        for system in contract.systems.values() {
            for tenant in system.tenants() {
                for access in [Access::Read, Access::Write] {
                    let endpoint = system.endpoint(tenant, access, &self.env);
                    if let Ok(Endpoint { oauth: Some(client), .. }) = endpoint {
                        Grant::of(self, &client)?.load().await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn access_token(&self, client: &OAuth, system: &Endpoint) -> Result<String> {
        let grant = Grant::of(self, client)?;
        if let Some(token) = grant.usable_token(&grant.load().await?) {
            return Ok(token);
        }
        // A caller may give up at any time. The new refresh token must be saved all the same.
        let system = system.clone();
        let renewal = tokio::spawn(async move { grant.renew(&system).await });
        renewal.await.map_err(|error| Kind::Unavailable.because(error.to_string()))?
    }
}
