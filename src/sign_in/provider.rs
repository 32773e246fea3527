//! Reaches the provider, and reads what it says of itself.

use std::pin::Pin;
use std::time::Duration;

use openidconnect::core::{
    CoreAuthDisplay, CoreClaimName, CoreClaimType, CoreClientAuthMethod, CoreGrantType, CoreJsonWebKey,
    CoreJweContentEncryptionAlgorithm, CoreJweKeyManagementAlgorithm, CoreResponseMode, CoreResponseType,
    CoreSubjectIdentifierType,
};
use openidconnect::{
    AdditionalProviderMetadata, AsyncHttpClient, DeviceAuthorizationUrl, HttpRequest, HttpResponse, IssuerUrl,
    ProviderMetadata,
};
use reqwest::{Certificate, Client, Url, redirect};
use serde::{Deserialize, Serialize};

use crate::connector::{authorities_in_file, root_cause};
use crate::contract::Sso;
use crate::domain::value::address::{is_loopback, is_protected};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::clip;
use openidconnect::DiscoveryError;

const ANSWER_WITHIN: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceEndpoint {
    pub device_authorization_endpoint: Option<DeviceAuthorizationUrl>,
}

impl AdditionalProviderMetadata for DeviceEndpoint {}

/// The discovery document, with the keys that it names.
pub type Metadata = ProviderMetadata<
    DeviceEndpoint,
    CoreAuthDisplay,
    CoreClientAuthMethod,
    CoreClaimName,
    CoreClaimType,
    CoreGrantType,
    CoreJweContentEncryptionAlgorithm,
    CoreJweKeyManagementAlgorithm,
    CoreJsonWebKey,
    CoreResponseMode,
    CoreResponseType,
    CoreSubjectIdentifierType,
>;

pub struct ProviderHttp {
    issuer: IssuerUrl,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

impl ProviderHttp {
    /// `authorities` are trusted beside the system's.
    pub fn new(issuer: &str, authorities: Vec<Certificate>) -> Result<ProviderHttp> {
        let issuer =
            IssuerUrl::new(issuer.into()).map_err(|_| Kind::Invalid.because("the provider's issuer is no URL"))?;
        let mut builder =
            Client::builder().redirect(redirect::Policy::none()).timeout(ANSWER_WITHIN).tls_certs_merge(authorities);
        if issuer.url().host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        Ok(ProviderHttp {
            issuer,
            client: builder.build().map_err(|error| Kind::Unavailable.because(root_cause(error)))?,
        })
    }

    pub fn of_server(sso: &Sso) -> Result<ProviderHttp> {
        let authorities = sso.ca_file.as_deref().map(authorities_in_file).transpose();
        let authorities = authorities.map_err(|why| Kind::Unavailable.because(why))?.unwrap_or_default();
        ProviderHttp::new(&sso.client.issuer, authorities)
    }

    pub(super) async fn discover(&self) -> Result<Metadata> {
        Metadata::discover_async(self.issuer.clone(), self).await.map_err(|error| {
            let hint = match error {
                DiscoveryError::Request(_) => "If a CA of your own has signed its certificate, the server needs `ca_file` under `[sso]`, and `login` needs `--ca-file`.",
                _ => "`issuer` under `[sso]` must be exactly what the provider calls itself.",
            };
            Kind::Unavailable
                .because(format!("cannot use the provider at {}: {}", self.issuer.as_str(), in_full(&error)))
                .hint(hint)
        })
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Unreachable> {
        if !Url::parse(&request.uri().to_string()).is_ok_and(|url| is_protected(&url)) {
            return Err(Unreachable(format!("{} is not an https:// address", request.uri())));
        }
        let unreachable = |error| Unreachable(root_cause(error));
        let response = self.client.execute(request.try_into().map_err(unreachable)?).await.map_err(unreachable)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer = HttpResponse::new(response.bytes().await.map_err(unreachable)?.into());
        *answer.status_mut() = status;
        *answer.headers_mut() = headers;
        Ok(answer)
    }
}

impl<'c> AsyncHttpClient<'c> for ProviderHttp {
    type Error = Unreachable;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, Unreachable>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.exchange(request))
    }
}

/// An error of the OpenID library, with its causes.
pub(super) fn in_full(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    clip(&Vec::from_iter(causes.map(ToString::to_string)).join(": "), 400)
}
