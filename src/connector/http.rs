//! The connector for HTTP APIs. It never retries, follows a redirect or reuses a connection, since each of
//! those can repeat a write or blur whether it left.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Mutex, PoisonError};

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Method, Proxy, Response, redirect, retry};
use tokio::time::{Instant, timeout_at};

use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::{Body, HttpReply, HttpRequest};
use crate::domain::call::wire::{Delivery, Request};
use crate::domain::value::limits;
use crate::domain::value::time::Span;
use crate::tasks::offload;

/// What a client is built from: whether it needs TLS, its CA file, its proxy and its time-out.
type ClientKey = (bool, Option<String>, Option<String>, i64);

/// Carries HTTP requests. The simulation puts its own in the place of [`Network`].
pub trait Transport: Send + Sync {
    /// Sends `request` at most once. What comes back holds none of the secrets of `endpoint`.
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a HttpRequest) -> BoxFuture<'a, Delivery<HttpReply>>;
}

#[derive(Default)]
pub struct Network {
    clients: Mutex<HashMap<ClientKey, Client>>,
}

impl Transport for Network {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: &'a HttpRequest) -> BoxFuture<'a, Delivery<HttpReply>> {
        Box::pin(async move {
            let delivery = self.exchange(endpoint, request).await;
            // Systems quote the key that they refuse and the URL that they do not know, and replies are recorded.
            let sent = Request::Http(request.clone()).lines().join("\n");
            endpoint.scrubber_for(&sent).delivery(delivery)
        })
    }
}

impl Network {
    async fn exchange(&self, endpoint: &Endpoint, request: &HttpRequest) -> Delivery<HttpReply> {
        let deadline = Instant::now() + endpoint.timeout.duration();
        match timeout_at(deadline, self.open(endpoint, request)).await {
            Err(_) => Delivery::Lost { why: format!("no answer in {}", endpoint.timeout), partial: None },
            Ok(Err(failure)) => failure,
            Ok(Ok(response)) => receive(response, endpoint, deadline).await,
        }
    }

    /// Sends `request` at most once, and waits for the head of its reply for as long as that takes.
    pub(super) async fn open(
        &self,
        endpoint: &Endpoint,
        request: &HttpRequest,
    ) -> Result<Response, Delivery<HttpReply>> {
        let call = self.client(endpoint).and_then(|client| build(&client, endpoint, request));
        call.map_err(|why| Delivery::NotSent { why })?.send().await.map_err(|error| {
            if error.is_connect() || error.is_builder() {
                Delivery::NotSent { why: format!("could not connect: {}", root_cause(error)) }
            } else {
                Delivery::Lost { why: root_cause(error), partial: None }
            }
        })
    }

    fn client(&self, endpoint: &Endpoint) -> Result<Client, String> {
        let tls =
            [Some(endpoint.url()), endpoint.proxy.as_deref()].iter().flatten().any(|url| !url.starts_with("http:"));
        let key = (tls, endpoint.ca_file.clone(), endpoint.proxy.clone(), endpoint.timeout.millis());
        let clients = || self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients().get(&key) {
            return Ok(client.clone());
        }
        // Connecting gives up before the call does, so that "never connected" is known as such.
        let connect_within = Span::from_millis(endpoint.timeout.millis() * 4 / 5).min(Span::seconds(10));
        let mut builder = Client::builder()
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .connect_timeout(connect_within.duration())
            .user_agent(concat!("indoubt/", env!("CARGO_PKG_VERSION")))
            .no_proxy();
        if let Some(proxy) = &endpoint.proxy {
            builder = builder.proxy(Proxy::all(proxy).map_err(|_| "`proxy` is not a URL")?);
        }
        if let Some(file) = &endpoint.ca_file {
            builder = builder.tls_certs_only(authorities_in_file(file)?);
        } else if !tls {
            // Loading the system's roots takes a while, and plain HTTP has no use for them.
            builder = builder.tls_certs_only([]);
        }
        let client = offload::blocking(|| builder.build()).map_err(root_cause)?;
        Ok(clients().entry(key).or_insert(client).clone())
    }
}

/// The certificates in `pem`. An error calls it `name`.
pub fn authorities_in(pem: &[u8], name: &str) -> Result<Vec<Certificate>, String> {
    let roots = Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| format!("{name} holds no PEM certificate"))
}

pub fn authorities_in_file(file: &str) -> Result<Vec<Certificate>, String> {
    authorities_in(&std::fs::read(file).map_err(|error| format!("cannot read the CA file {file}: {error}"))?, file)
}

/// Credentials are added last, so they replace any header of the same name.
fn build(client: &Client, endpoint: &Endpoint, request: &HttpRequest) -> Result<reqwest::RequestBuilder, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in request.headers.iter().chain(endpoint.credentials.iter().map(|(name, value)| (name, value))) {
        let unfit = || format!("the header {name} holds a character that HTTP does not allow");
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unfit())?;
        headers.insert(HeaderName::try_from(name).map_err(|_| unfit())?, value);
    }
    // A server that compresses a reply often changes its ETag too, and then no `If-Match` fits.
    headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
    let method = Method::try_from(request.method.as_str()).map_err(|error| error.to_string())?;
    if request.body.is_none() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
        headers.insert("content-length", 0.into());
    }
    let call = client.request(method, url_of(endpoint, &request.path)).headers(headers);
    Ok(match request.bytes()? {
        Some(body) => call.body(body),
        None => call,
    })
}

/// A query in the system's own URL goes with every request, since some systems take their key only there.
pub fn url_of(endpoint: &Endpoint, path: &str) -> String {
    if path.is_empty() {
        return endpoint.url().into();
    }
    let (base, query) = endpoint.url().split_once('?').unwrap_or((endpoint.url(), ""));
    let url = format!("{}{path}", base.trim_end_matches('/'));
    match (query, path.contains('?')) {
        ("", _) => url,
        (_, true) => format!("{url}&{query}"),
        (_, false) => format!("{url}?{query}"),
    }
}

pub(super) async fn receive(mut response: Response, endpoint: &Endpoint, deadline: Instant) -> Delivery<HttpReply> {
    let promised = response.content_length();
    let mut bytes = Vec::new();
    let broke = loop {
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(None)) => break None,
            Ok(Ok(Some(chunk))) if bytes.len() + chunk.len() > limits::REPLY_BYTES => {
                break Some(format!("reply over the limit of {} MiB", limits::REPLY_BYTES >> 20));
            }
            Ok(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Err(error)) => break Some(root_cause(error)),
            Err(_) => break Some(format!("no whole answer in {}", endpoint.timeout)),
        }
    };
    offload::if_large(bytes.len()).await;
    let mut headers = IndexMap::<String, String>::new();
    for (name, value) in response.headers().iter().filter(|(name, _)| *name != "set-cookie") {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        headers.entry(name.to_string()).and_modify(|all| *all += &format!(", {value}")).or_insert(value);
    }
    let got = bytes.len();
    let body = decode(bytes, response.headers()).await;
    let reply = HttpReply { status: response.status().as_u16(), headers, body };
    let Some(why) = broke else { return Delivery::Answered(reply) };
    let of = promised.map(|promised| format!(" of {promised}")).unwrap_or_default();
    Delivery::Lost { why: format!("{why} after {got}{of} reply bytes"), partial: Some(reply) }
}

/// The body as text, by its declared charset. Where that loses something, the audit log keeps the bytes.
async fn decode(bytes: Vec<u8>, headers: &HeaderMap) -> Body {
    // JSON is UTF-8 whatever its label says (RFC 8259, 11), so the label counts only where the bytes cannot be that.
    let is_json =
        headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).is_some_and(|kind| kind.contains("json"));
    if is_json && str::from_utf8(&bytes).is_ok_and(|text| !text.contains('\0')) {
        return bytes.into();
    }
    // The body was read in pieces, to hold it to its limit, and reqwest decodes only a whole response.
    let mut whole = axum::http::Response::new(bytes.clone());
    *whole.headers_mut() = headers.clone();
    match Response::from(whole).text().await {
        Ok(text) if !text.contains(char::REPLACEMENT_CHARACTER) => Body::Text(text),
        _ => bytes.into(),
    }
}

/// The innermost cause, without the URL, which may hold a secret.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last().unwrap_or(&error);
    match cause.downcast_ref::<std::io::Error>() {
        Some(io) if io.kind() == std::io::ErrorKind::UnexpectedEof => "connection closed".to_owned(),
        Some(io) if io.raw_os_error().is_some() => io.kind().to_string(),
        _ => cause.to_string().replace("before message completed", "with no answer"),
    }
}
