//! OAuth 2 tokens. The processes of one home share them, since a refresh token may be good for one use only.

use std::fs::File;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::Site;
use crate::domain::endpoint::{Address, Endpoint, OAuth};
use crate::domain::json::Json;
use crate::domain::text::clip;
use crate::domain::time::{Span, Time};
use crate::domain::wire::{Delivery, Request, escape};
use crate::keys::Sealed;

const ASK_WITHIN: Span = Span::seconds(15);
/// For a server that does not say.
const USUAL_LIFE: Span = Span::hours(1);
/// A token is renewed this long before its end, or halfway through a short life.
const MARGIN: Span = Span::minutes(2);

#[derive(Serialize, Deserialize)]
struct Token {
    access: String,
    renew_at: Time,
    /// The newest that the server has given.
    refresh: Option<String>,
}

impl Site {
    /// `endpoint` with a token that is still good, if it uses OAuth.
    pub async fn authorize(&self, endpoint: Endpoint) -> Result<Endpoint, String> {
        let Some(client) = &endpoint.oauth else { return Ok(endpoint) };
        let token = self.token(client, &endpoint).await.map_err(|why| format!("no OAuth token could be had: {why}"))?;
        Ok(endpoint.with_bearer(Some(token)))
    }

    /// Whether the system has turned away the OAuth token of `endpoint`. The next call then gets a new one.
    pub async fn drop_refused_token(&self, endpoint: &Endpoint, delivery: &Delivery) -> bool {
        let refused = match delivery {
            Delivery::Answered(reply) => reply.status == Some(401),
            Delivery::NotSent { why } => endpoint.is_mcp() && why.contains("with 401"),
            Delivery::Lost { .. } => false,
        };
        let Some(Ok(file)) = endpoint.oauth.as_ref().filter(|_| refused).map(|it| self.token_file(it)) else {
            return false;
        };
        let _alone = alone(&file).await;
        let was_sent = |token: &Token| endpoint.credentials.iter().any(|(_, value)| value.ends_with(&token.access));
        if let Some(token) = file.read().filter(was_sent) {
            let _ = file.write(&Token { renew_at: Time::default(), ..token }, &*self.setup.world);
        }
        true
    }

    fn token_file(&self, client: &OAuth) -> Result<Sealed<'_>, String> {
        let keys = self.keys().map_err(|error| error.cause)?;
        Ok(Sealed::named(&self.setup.home, keys, "tokens", keys.keyed("oauth", client)))
    }

    async fn token(&self, client: &OAuth, system: &Endpoint) -> Result<String, String> {
        let file = self.token_file(client)?;
        let fresh = || file.read::<Token>().filter(|token| self.now() < token.renew_at);
        if let Some(token) = fresh() {
            return Ok(token.access);
        }
        let _alone = alone(&file).await?;
        if let Some(token) = fresh() {
            return Ok(token.access);
        }
        let refresh = file.read::<Token>().and_then(|token| token.refresh).or(client.refresh_token.clone());
        let token = self.renew(client, refresh, system).await?;
        file.write(&token, &*self.setup.world).map_err(|error| error.cause)?;
        Ok(token.access)
    }

    async fn renew(&self, client: &OAuth, refresh: Option<String>, system: &Endpoint) -> Result<Token, String> {
        let basic = client.client_secret.as_ref().filter(|_| !client.secret_in_body);
        let fields = [
            ("grant_type", Some(if refresh.is_some() { "refresh_token" } else { "client_credentials" })),
            ("refresh_token", refresh.as_deref()),
            ("scope", client.scope.as_deref()),
            ("client_id", basic.is_none().then_some(&*client.client_id)),
            ("client_secret", client.client_secret.as_deref().filter(|_| basic.is_none())),
        ];
        let form = Vec::from_iter(fields.into_iter().filter_map(|(name, it)| Some(format!("{name}={}", escape(it?)))));
        let mut request = Request::post("", "application/x-www-form-urlencoded", form.join("&"));
        request.headers.insert("accept".into(), "application/json".into());
        let basic = basic.map(|secret| STANDARD.encode(format!("{}:{}", escape(&client.client_id), escape(secret))));
        let endpoint = Endpoint {
            credentials: Vec::from_iter(basic.map(|basic| ("authorization".into(), format!("Basic {basic}")))),
            ca_file: system.ca_file.clone(),
            proxy: system.proxy.clone(),
            ..Endpoint::new(Address::Http(client.token_url.clone()), ASK_WITHIN)
        };
        let (asked_at, delivery) = (self.now(), self.setup.transport.send(&endpoint, &request).await);
        let reply = delivery.reply()?;
        let body = reply.json().unwrap_or_default();
        let text = |field| body.get(field).filter(|value| **value != Json::Null).map(Json::plain);
        let Some(access) = text("access_token").filter(|token| reply.is_2xx() && !token.is_empty()) else {
            // Only the error's code, since its description may quote a secret.
            let code = body.get("error").and_then(Json::as_str).map_or("no token".into(), |code| clip(code, 30));
            return Err(format!("its server answered {} with {code}", reply.standing()));
        };
        let seconds = text("expires_in").and_then(|seconds| seconds.parse::<u32>().ok());
        let life = seconds.map_or(USUAL_LIFE, |seconds| Span::seconds(seconds.into())).millis();
        let renew_at = asked_at + Span::from_millis(life - MARGIN.millis().min(life / 2));
        Ok(Token { access, renew_at, refresh: refresh.map(|old| text("refresh_token").unwrap_or(old)) })
    }
}

/// Keeps other processes and tasks out until it is dropped.
async fn alone(file: &Sealed<'_>) -> Result<File, String> {
    let latch = file.latch().map_err(|error| error.cause)?;
    let locked = async {
        while latch.try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let locked = tokio::time::timeout(ASK_WITHIN.duration() * 2, locked).await;
    locked.map(|()| latch).map_err(|_| "another process is still asking for one".into())
}
