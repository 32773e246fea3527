//! Keeps the tokens of one grant, encrypted, in the store.
//!
//! The home that last renewed them has a copy too, for when the store cannot take them or goes back. Of the two, the
//! one with more renewals counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lease;
use super::request::{AccessToken, request_token};
use crate::connector::Connector;
use crate::connector::http::Transport;
use crate::domain::call::endpoint::{Endpoint, OAuth};
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::time::Time;
use crate::home::{Home, InstallationKeys, Sealed};
use crate::store::TokenRow;

const FOLDER: &str = "tokens";
const MOST_SAVE_ATTEMPTS: usize = 30;
const BETWEEN_SAVE_ATTEMPTS: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Tokens {
    renewals: i64,
    /// The newest that the server has given.
    refresh: Option<String>,
    /// By [`Grant::access_key`].
    access: BTreeMap<Digest, AccessToken>,
}

/// What the first release kept, in the home only.
#[derive(Deserialize)]
struct LegacyToken {
    access: String,
    renew_at: Time,
    refresh: Option<String>,
}

pub struct Grant {
    client: OAuth,
    /// Its tokens' key derives from this, so it takes the contract's credential as well as our keys to read them.
    name: Digest,
    row: TokenRow,
    keys: Arc<InstallationKeys>,
    home: Home,
    clock: Arc<dyn Clock>,
    rng: Arc<dyn Rng>,
    transport: Arc<dyn Transport>,
}

impl Grant {
    pub fn of(connector: &Connector, client: &OAuth) -> Result<Grant> {
        let keys = connector.keys.shared()?.clone();
        // A refresh token names its grant, whatever secret or scope it is used with.
        let credential = client.refresh_token.as_ref().or(client.client_secret.as_ref());
        let name = keys.keyed("oauth grant", &(&client.token_url, &client.client_id, credential));
        let row = connector.store.token_row(Digest::of_value(&name));
        Ok(Grant {
            client: client.clone(),
            name,
            row,
            keys,
            home: connector.home.clone(),
            clock: connector.clock.clone(),
            rng: connector.rng.clone(),
            transport: connector.transport.clone(),
        })
    }

    /// The newest tokens. If only this home had them, the store has them afterwards.
    pub async fn load(&self) -> Result<Tokens> {
        let stored = self.row.read().await?;
        let in_store: Option<Tokens> = self.home_copy().decrypt(&stored.sealed);
        let in_home: Option<Tokens> = self.home_copy().read().or_else(|| self.legacy_tokens());
        match (in_store, in_home) {
            (Some(in_store), Some(in_home)) if in_store.renewals >= in_home.renewals => Ok(in_store),
            (_, Some(in_home)) if in_home.renewals >= stored.renewals => {
                self.save(&in_home).await?;
                Ok(in_home)
            }
            (Some(in_store), None) if in_store.renewals == stored.renewals => Ok(in_store),
            _ if stored.renewals > 0 && self.client.refresh_token.is_some() => Err(Kind::Damaged
                .because("the store's refresh token was altered, so the contract's `refresh_token` needs a new value")),
            _ => Ok(Tokens { renewals: stored.renewals, ..Tokens::default() }),
        }
    }

    pub fn usable_token(&self, tokens: &Tokens) -> Option<String> {
        let token = tokens.access.get(&self.access_key(&self.client))?;
        (self.clock.now() < token.renew_at).then(|| token.value.clone())
    }

    /// Returns an access token: a new one, or the one that another process got while this one waited.
    pub async fn renew(&self, system: &Endpoint) -> Result<String> {
        let _home_lock = lease::lock_home(&self.home_copy()).await?;
        if let Some(token) = self.usable_token(&self.load().await?) {
            return Ok(token);
        }
        let note = Sealed::named(&self.home, &self.keys, "token-leases", self.name);
        let lease = lease::acquire(&self.row, &note, &*self.clock, &*self.rng).await?;
        let renewed = self.renew_under_lease(system).await;
        // If this fails, the lease lapses.
        let _ = self.row.swap_lease(&lease, "").await;
        renewed
    }

    /// Forgets the access token that `endpoint` was called with, unless it has been replaced since.
    pub async fn forget_token_of(&self, endpoint: &Endpoint) -> Result<()> {
        let mut tokens = self.load().await?;
        let key = self.access_key(&self.client);
        let Some(token) = tokens.access.remove(&key) else { return Ok(()) };
        let bearer = format!("Bearer {}", token.value);
        if endpoint.credentials.iter().any(|(_, value)| *value == bearer) {
            self.save(&tokens).await?;
        }
        Ok(())
    }

    async fn renew_under_lease(&self, system: &Endpoint) -> Result<String> {
        let mut tokens = self.load().await?;
        if let Some(token) = self.usable_token(&tokens) {
            return Ok(token);
        }
        let refresh = tokens.refresh.take().or(self.client.refresh_token.clone());
        let issued = request_token(&*self.transport, &*self.clock, &self.client, refresh.as_deref(), system).await?;
        let access_token = issued.access.value.clone();
        let now = self.clock.now();
        tokens.renewals += 1;
        if refresh.is_some() {
            tokens.refresh = issued.refresh.or(refresh);
        }
        tokens.access.retain(|_, token| now < token.renew_at);
        tokens.access.insert(self.access_key(&self.client), issued.access);

        let in_home = self.home_copy().write(&tokens, &*self.rng);
        if in_home.is_ok() {
            self.legacy_file().discard();
        }
        self.save_through_outage(&tokens).await?;
        Ok(access_token)
    }

    /// Other homes take the lease over some time after the store is back, and must find these tokens there by then.
    async fn save_through_outage(&self, tokens: &Tokens) -> Result<()> {
        for _ in 1..MOST_SAVE_ATTEMPTS {
            if self.save(tokens).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(BETWEEN_SAVE_ATTEMPTS).await;
        }
        self.save(tokens).await
    }

    async fn save(&self, tokens: &Tokens) -> Result<()> {
        let sealed = self.home_copy().encrypt(tokens, &*self.rng)?;
        self.row.save(tokens.renewals, &sealed).await
    }

    /// Tells apart the access tokens of one grant.
    fn access_key(&self, client: &OAuth) -> Digest {
        self.keys.keyed("oauth access", &(&client.scope, &client.resource, &client.audience, &client.client_secret))
    }

    fn home_copy(&self) -> Sealed<'_> {
        Sealed::named(&self.home, &self.keys, FOLDER, self.name)
    }

    /// The client as the first release knew it.
    fn legacy_client(&self) -> OAuth {
        OAuth { resource: None, audience: None, ..self.client.clone() }
    }

    fn legacy_file(&self) -> Sealed<'_> {
        Sealed::named(&self.home, &self.keys, FOLDER, self.keys.keyed("oauth", &self.legacy_client()))
    }

    fn legacy_tokens(&self) -> Option<Tokens> {
        let legacy: LegacyToken = self.legacy_file().read()?;
        let token = AccessToken { value: legacy.access, renew_at: legacy.renew_at };
        let access = BTreeMap::from([(self.access_key(&self.legacy_client()), token)]);
        Some(Tokens { renewals: 1, refresh: legacy.refresh, access })
    }
}
