//! The device flow (RFC 8628), on a teammate's machine: they confirm a code in any browser, and this waits for the token.

use openidconnect::core::{CoreClient, CoreDeviceAuthorizationResponse};
use openidconnect::{
    AuthType, ClientId, DeviceCodeErrorResponseType, EndpointMaybeSet, EndpointNotSet, EndpointSet, RequestTokenError,
    Scope, TokenResponse,
};

use super::provider::{ProviderHttp, in_full};
use crate::contract::SsoClient;
use crate::domain::value::error::{Kind, Result};

/// What the person is asked to do.
pub struct Invitation<'a> {
    /// It may have the code in it.
    pub url: &'a str,
    pub code: &'a str,
}

type DeviceClient =
    CoreClient<EndpointSet, EndpointSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

impl ProviderHttp {
    /// Asks for a code that nobody will confirm, to see that the provider takes this client.
    pub async fn try_device_flow(&self, sso: &SsoClient) -> Result<()> {
        ask_for_code(self, sso, "doctor").await.map(drop)
    }
}

async fn ask_for_code(
    http: &ProviderHttp,
    sso: &SsoClient,
    nonce: &str,
) -> Result<(DeviceClient, CoreDeviceAuthorizationResponse)> {
    let metadata = http.discover().await?;
    let device_url = metadata.additional_metadata().device_authorization_endpoint.clone().ok_or_else(|| {
        Kind::Unavailable.because(format!("the provider at {} does not offer the device flow", sso.issuer))
    })?;
    let client = CoreClient::from_provider_metadata(metadata, ClientId::new(sso.client_id.clone()), None)
        .set_device_authorization_url(device_url)
        .set_auth_type(AuthType::RequestBody);

    let request = client.exchange_device_code().add_extra_param("nonce", nonce);
    let request = sso.scopes.iter().fold(request, |request, scope| request.add_scope(Scope::new(scope.clone())));
    let codes: CoreDeviceAuthorizationResponse = request.request_async(http).await.map_err(|error| {
        Kind::Unavailable
            .because(format!("the provider has not begun a sign-in: {}", in_full(&error)))
            .hint(format!("There, `{}` must be a public client that may use the device flow without PKCE, and may ask for these scopes: {}.", sso.client_id, sso.scopes.join(" ")))
    })?;
    Ok((client, codes))
}

pub async fn identity_token(
    http: &ProviderHttp,
    sso: &SsoClient,
    nonce: &str,
    invite: impl FnOnce(Invitation),
) -> Result<String> {
    let (client, codes) = ask_for_code(http, sso, nonce).await?;
    let url = codes.verification_uri_complete().map_or(codes.verification_uri().as_str(), |url| url.secret());
    invite(Invitation { url, code: codes.user_code().secret() });

    let polling =
        client.exchange_device_access_token(&codes).map_err(|error| Kind::Unavailable.because(in_full(&error)))?;
    let tokens = polling.request_async(http, tokio::time::sleep, None).await.map_err(|error| match &error {
        RequestTokenError::ServerResponse(refusal) if *refusal.error() == DeviceCodeErrorResponseType::AccessDenied => {
            Kind::Forbidden.because("the sign-in was declined at the provider")
        }
        RequestTokenError::ServerResponse(refusal) if *refusal.error() == DeviceCodeErrorResponseType::ExpiredToken => {
            Kind::Unavailable.because("the code was not confirmed in time").hint("Run `indoubt login` again.")
        }
        _ => Kind::Unavailable.because(format!("the provider has not finished the sign-in: {}", in_full(&error))),
    })?;
    let token =
        tokens.id_token().ok_or_else(|| Kind::Unavailable.because("the provider has given no identity token"))?;
    Ok(token.to_string())
}
