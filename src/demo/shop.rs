//! The sandbox shop as a real HTTP server on loopback, with faults that can be switched on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, DATE, RETRY_AFTER};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::Fault;
use super::books::{Answer, Books, Effect};
use super::clock::Rewound;
use crate::api;
use crate::connector::{Network, Transport};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::http::{HttpReply, HttpRequest};
use crate::domain::call::webhook_signature::signed;
use crate::domain::call::wire::Delivery;
use crate::domain::value::clock::Clock;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::time::{Span, Time};
use crate::home::SystemClock;

/// Each opens only its own half of the shop, so a mix-up of the two shows.
const READ_KEY: &str = "sandbox-read-key";
const WRITE_KEY: &str = "sandbox-write-key";
const CALLBACK_KEY: &[u8] = b"the sandbox shop's signing key";
/// Long enough for the first half of a reply to leave before its connection breaks.
const BEFORE_THE_CUT: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Shop {
    pub url: String,
    state: Arc<Mutex<Inside>>,
}

/// A write as it arrived. It stays on this list whatever becomes of its record.
#[derive(Clone, Debug)]
pub struct Received {
    /// The method and path, such as `POST /refunds`.
    pub request: String,
    /// The body's `ref`: the id of the step that sent it.
    pub step: String,
    /// False if it was refused, or answered from its idempotency key.
    pub took_effect: bool,
}

struct Inside {
    books: Books,
    faults: Vec<Fault>,
    /// Every write that arrived, whatever came of it.
    received: Vec<Received>,
    by_idempotency_key: HashMap<String, Value>,
    journal: watch::Sender<Vec<(String, String)>>,
    calls_back_to: Option<Endpoint>,
    clock: Arc<Rewound>,
}

impl Shop {
    /// It serves for as long as the runtime lasts.
    pub async fn open() -> Result<Shop> {
        let api::Listener { socket: listener, address, .. } = api::listen("127.0.0.1:0", api::Protection::None).await?;
        let inside = Inside {
            books: Books::new(),
            faults: Vec::new(),
            received: Vec::new(),
            by_idempotency_key: HashMap::new(),
            journal: watch::Sender::default(),
            calls_back_to: None,
            clock: Arc::default(),
        };
        let shop = Shop { url: format!("http://{address}"), state: Arc::new(inside.into()) };
        let routes = Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(shop.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(shop)
    }

    fn inside(&self) -> MutexGuard<'_, Inside> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The variables that the shop's contract asks for.
    pub fn env(&self) -> Json {
        let variables = [("SHOP_URL", &*self.url), ("SHOP_READ_KEY", READ_KEY), ("SHOP_WRITE_KEY", WRITE_KEY)];
        let secret = format!("whsec_{}", STANDARD.encode(CALLBACK_KEY));
        Json::object(
            variables.into_iter().chain([("SHOP_WEBHOOK_SECRET", &*secret)]).map(|(name, it)| (name, it.into())),
        )
    }

    /// Sets fields of the record at `collection/id`, as the shop's own staff would. It is no effect of ours.
    pub fn put(&self, path: &str, fields: Value) {
        self.inside().put(path, fields);
    }

    pub fn lose(&self, path: &str) {
        path.split_once('/').into_iter().for_each(|(collection, id)| self.inside().books.lose(collection, id));
    }

    pub fn get(&self, path: &str) -> Value {
        self.inside().books.read(&Vec::from_iter(path.split('/')), &HashMap::new()).unwrap_or_default()
    }

    /// Sets fields of a record, and makes the signed callback that tells of that.
    pub fn callback(&self, path: &str, fields: Value, now: Time) -> HttpRequest {
        self.put(path, fields);
        let record = self.get(path);
        let body = json!({ "sequence": record["version"], "timestamp": now, "data": record });
        signed(format!("{path}@{}", record["version"]), now, body.to_string(), CALLBACK_KEY)
    }

    /// While it is set back, each answer of the shop takes some time on it.
    pub(super) fn clock(&self) -> Arc<Rewound> {
        self.inside().clock.clone()
    }

    pub fn call_back_to(&self, url: String) {
        self.inside().calls_back_to = Some(Endpoint::new(Address::Http(url), Span::seconds(10)));
    }

    async fn call_back(self, path: String, (after_ms, fields): (u64, Value)) {
        tokio::time::sleep(Duration::from_millis(after_ms)).await;
        let request = self.callback(&path, fields, SystemClock.now());
        let to = self.inside().calls_back_to.clone();
        if let Some(to) = to {
            Network::default().send(&to, &request).await;
        }
    }

    /// Takes a call with no network between, and so with no delay.
    pub fn answer(&self, endpoint: &Endpoint, request: &HttpRequest) -> Delivery<HttpReply> {
        let (method, uri): (_, Uri) =
            (request.method.parse().unwrap_or_default(), request.path.parse().unwrap_or_default());
        let query = Query::try_from_uri(&uri).map(|query| query.0).unwrap_or_default();
        let headers = request.headers.iter().chain(endpoint.credentials.iter().map(|(name, value)| (name, value)));
        let headers = headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect();
        let call = Call { method, uri, query, headers, body: request.body.clone().unwrap_or_default() };
        let (answer, fault) = self.inside().take(&call);
        let (status, body) = reply(answer, &fault);
        match fault.cut {
            true => Delivery::Lost { why: "connection closed".into(), partial: None },
            false => Delivery::Answered(HttpReply::new(status, body)),
        }
    }

    pub fn add_fault(&self, fault: Fault) {
        self.inside().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.inside().faults.clear();
    }

    pub fn effects(&self) -> Vec<Effect> {
        self.inside().books.effects.clone()
    }

    pub fn writes(&self) -> Vec<String> {
        self.received().into_iter().map(|write| write.request).collect()
    }

    pub fn received(&self) -> Vec<Received> {
        self.inside().received.clone()
    }

    /// Starts the journal afresh.
    pub fn turn_the_page(&self) {
        self.inside().journal.send_replace(Vec::new());
    }

    /// The effects in words, oldest first, each with its time of day.
    pub fn journal(&self) -> watch::Receiver<Vec<(String, String)>> {
        self.inside().journal.subscribe()
    }
}

struct Call {
    method: Method,
    uri: Uri,
    query: HashMap<String, String>,
    headers: HeaderMap,
    body: String,
}

impl Inside {
    fn put(&mut self, path: &str, fields: Value) {
        if let (Some((collection, id)), Value::Object(fields)) = (path.split_once('/'), fields) {
            let _ = self.books.put(collection, id, fields);
        }
    }

    fn take(&mut self, call: &Call) -> (Answer, Fault) {
        let request = format!("{} {}", call.method, call.uri);
        let fault = self.faults.iter_mut().find(|fault| fault.hits(&request, &call.body)).map(|fault| {
            fault.times = fault.times.saturating_sub(1);
            fault.first_hit.get_or_insert_with(Instant::now);
            fault.clone()
        });
        let fault = fault.unwrap_or_default();
        let known = self.books.effects.len();
        let usual_ms = if call.method == Method::GET { 25 } else { 120 };
        self.clock.pass(Span::from_millis(usual_ms + (known * 37 % 60) as i64));
        let answer = self.answer(call, &fault);
        if call.method != Method::GET {
            let body: Value = serde_json::from_str(&call.body).unwrap_or_default();
            let step = body["ref"].as_str().unwrap_or_default().to_owned();
            self.received.push(Received { request, step, took_effect: self.books.effects.len() > known });
        }
        for effect in &self.books.effects[known..] {
            let now = self.clock.now();
            let line = (now.local(&TimeZone::system(), now), effect.words.clone());
            self.journal.send_modify(|journal| journal.push(line));
        }
        fault.then.iter().for_each(|(path, fields)| self.put(path, fields.clone()));
        (answer, fault)
    }

    fn answer(&mut self, call: &Call, fault: &Fault) -> Answer {
        let header = |name| call.headers.get(name).and_then(|value| value.to_str().ok());
        let key = if call.method == Method::GET { READ_KEY } else { WRITE_KEY };
        if header("authorization") != Some(&format!("Bearer {key}")) {
            return Err((401, "that is not the key for this".into()));
        }
        let segments = call.uri.path().split('/').skip(1).map(percent_encoding::percent_decode_str);
        let segments: Vec<_> = segments.map(|segment| segment.decode_utf8_lossy()).collect();
        let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        if call.method == Method::GET {
            return self.books.read(&path, &call.query);
        }
        let key = header("idempotency-key");
        if let Some(first) = key.and_then(|key| self.by_idempotency_key.get(key)) {
            return Ok(first.clone());
        }
        let mut reply = json!({ "accepted": true });
        for _ in 0..fault.applies {
            reply = self.books.write(call.method.as_str(), &path, &call.body, header("if-match"), fault)?;
            self.by_idempotency_key.extend(key.map(|key| (key.into(), reply.clone())));
        }
        Ok(reply)
    }
}

fn reply(answer: Answer, fault: &Fault) -> (u16, Vec<u8>) {
    match fault.status.map_or(answer, |status| Err((status, fault.message.clone()))) {
        Ok(reply) => (200, reply.to_string().into_bytes()),
        Err((status, message)) => (status, json!({ "error": { "message": message } }).to_string().into_bytes()),
    }
}

async fn handle(
    State(shop): State<Shop>,
    (method, uri, Query(query), headers): (Method, Uri, Query<HashMap<String, String>>, HeaderMap),
    body: String,
) -> Response {
    let collection = uri.path().trim_start_matches('/').to_owned();
    let (answer, fault) = shop.inside().take(&Call { method, uri, query, headers, body });
    for (id, later) in
        answer.iter().filter_map(|it| it["id"].as_str()).flat_map(|id| fault.calls_back.iter().map(move |it| (id, it)))
    {
        tokio::spawn(shop.clone().call_back(format!("{collection}/{id}"), later.clone()));
    }
    if fault.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(fault.delay_ms)).await;
    }
    let (status, mut reply) = reply(answer, &fault);
    let date = shop.clock().now().written(&TimeZone::UTC, "%a, %d %b %Y %T GMT");
    let head = [(CONTENT_TYPE, "application/json".to_owned()), (CONTENT_LENGTH, reply.len().to_string()), (DATE, date)];
    let body = if fault.cut {
        reply.truncate(reply.len() / 2);
        let cut = stream::once(tokio::time::sleep(BEFORE_THE_CUT)).map(|()| Err(std::io::Error::other("cut")));
        Body::from_stream(stream::iter([Ok(reply)]).chain(cut))
    } else {
        reply.into()
    };
    (StatusCode::from_u16(status).unwrap_or_default(), head, fault.retry_after.map(|it| [(RETRY_AFTER, it)]), body)
        .into_response()
}
