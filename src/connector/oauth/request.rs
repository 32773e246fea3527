//! Asks an authorization server for a token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::connector::http::Transport;
use crate::domain::call::endpoint::{Address, Endpoint, OAuth};
use crate::domain::call::http::{HttpRequest, escape};
use crate::domain::value::clock::Clock;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;
use crate::domain::value::time::{Span, Time};

pub const ASK_WITHIN: Span = Span::seconds(15);
/// For a server that does not say.
const USUAL_LIFE: Span = Span::hours(1);
/// A token is renewed this long before its end, or halfway through a short life.
const MARGIN: Span = Span::minutes(2);

#[derive(Serialize, Deserialize)]
pub struct AccessToken {
    pub value: String,
    pub renew_at: Time,
}

pub struct Issued {
    pub access: AccessToken,
    pub refresh: Option<String>,
}

/// The call goes through the proxy of `system`, and trusts its CA.
pub async fn request_token(
    transport: &dyn Transport,
    clock: &dyn Clock,
    client: &OAuth,
    refresh: Option<&str>,
    system: &Endpoint,
) -> Result<Issued> {
    let basic = client.client_secret.as_ref().filter(|_| !client.secret_in_body);
    let fields = [
        ("grant_type", Some(if refresh.is_some() { "refresh_token" } else { "client_credentials" })),
        ("refresh_token", refresh),
        ("scope", client.scope.as_deref()),
        ("resource", client.resource.as_deref()),
        ("audience", client.audience.as_deref()),
        ("client_id", basic.is_none().then_some(&*client.client_id)),
        ("client_secret", client.client_secret.as_deref().filter(|_| basic.is_none())),
    ];
    let form = Vec::from_iter(fields.into_iter().filter_map(|(name, it)| Some(format!("{name}={}", escape(it?)))));
    let mut request = HttpRequest::post("", "application/x-www-form-urlencoded", form.join("&"));
    request.headers.insert("accept".into(), "application/json".into());
    let basic = basic.map(|secret| STANDARD.encode(format!("{}:{}", escape(&client.client_id), escape(secret))));
    let endpoint = Endpoint {
        credentials: Vec::from_iter(basic.map(|basic| ("authorization".into(), format!("Basic {basic}")))),
        ca_file: system.ca_file.clone(),
        proxy: system.proxy.clone(),
        ..Endpoint::new(Address::Http(client.token_url.clone()), ASK_WITHIN)
    };

    let asked_at = clock.now();
    let delivery = transport.send(&endpoint, &request).await;
    let reply = delivery.reply().map_err(|why| Kind::Unavailable.because(why))?;
    let body = reply.json().unwrap_or_default();
    let text = |field| body.get(field).filter(|it| **it != Json::Null).map(Json::plain).filter(|it| !it.is_empty());
    let Some(value) = text("access_token").filter(|_| reply.is_2xx()) else {
        // Only the error's code, since its description may quote a secret.
        let code = body
            .get("error")
            .and_then(Json::as_str)
            .map_or("no token".into(), |code| clip(&system.scrubber().error(code), 30));
        return Err(Kind::Unavailable.because(format!("its server answered {} with {code}", reply.status)));
    };
    let seconds = text("expires_in").and_then(|seconds| seconds.parse::<u32>().ok());
    let life = seconds.map_or(USUAL_LIFE, |seconds| Span::seconds(seconds.into())).millis();
    let renew_at = asked_at + Span::from_millis(life - MARGIN.millis().min(life / 2));
    Ok(Issued { access: AccessToken { value, renew_at }, refresh: text("refresh_token") })
}
