//! The sandbox shop as a real HTTP server on loopback, with faults that can be switched on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::Fault;
use super::books::{Answer, Books, Effect};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::world::World;
use crate::keys::RealWorld;

/// Each opens only its own half of the shop, so a mix-up of the two shows.
const READ_KEY: &str = "sandbox-read-key";
const WRITE_KEY: &str = "sandbox-write-key";
/// Long enough for the first half of a reply to leave before its connection breaks.
const BEFORE_THE_CUT: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Shop {
    pub url: String,
    state: Arc<Mutex<Inside>>,
}

struct Inside {
    books: Books,
    faults: Vec<Fault>,
    /// Every write that arrived, whatever came of it.
    writes: Vec<String>,
    by_idempotency_key: HashMap<String, Value>,
    journal: watch::Sender<Vec<(String, String)>>,
}

impl Shop {
    /// It serves for as long as the runtime lasts.
    pub async fn open() -> Result<Shop> {
        let (listener, address) = crate::api::listen("127.0.0.1:0").await?;
        let inside = Inside {
            books: Books::new(),
            faults: Vec::new(),
            writes: Vec::new(),
            by_idempotency_key: HashMap::new(),
            journal: watch::Sender::default(),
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
        Json::object(variables.map(|(name, value)| (name, value.into())))
    }

    /// Sets fields of the record at `collection/id`, as the shop's own staff would. It is no effect of ours.
    pub fn put(&self, path: &str, fields: Value) {
        if let (Some((collection, id)), Value::Object(fields)) = (path.split_once('/'), fields) {
            let _ = self.inside().books.put(collection, id, fields);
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
        self.inside().writes.clone()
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
    fn take(&mut self, call: &Call) -> (Answer, Fault) {
        let request = format!("{} {}", call.method, call.uri);
        let fault = self.faults.iter_mut().find(|fault| fault.hits(&request, &call.body)).map(|fault| {
            fault.times -= 1;
            fault.clone()
        });
        let fault = fault.unwrap_or_default();
        self.writes.extend((call.method != Method::GET).then_some(request));
        let known = self.books.effects.len();
        let answer = self.answer(call, &fault);
        for effect in &self.books.effects[known..] {
            let now = RealWorld.now();
            let line = (now.local(&TimeZone::system(), now), effect.words.clone());
            self.journal.send_modify(|journal| journal.push(line));
        }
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

async fn handle(
    State(shop): State<Shop>,
    (method, uri, Query(query), headers): (Method, Uri, Query<HashMap<String, String>>, HeaderMap),
    body: String,
) -> Response {
    let (answer, fault) = shop.inside().take(&Call { method, uri, query, headers, body });
    if fault.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(fault.delay_ms)).await;
    }
    let (status, mut reply) = match fault.status.map_or(answer, |status| Err((status, fault.message))) {
        Ok(reply) => (200, reply.to_string().into_bytes()),
        Err((status, message)) => (status, json!({ "error": { "message": message } }).to_string().into_bytes()),
    };
    let head = [(CONTENT_TYPE, "application/json".to_owned()), (CONTENT_LENGTH, reply.len().to_string())];
    let body = if fault.cut {
        reply.truncate(reply.len() / 2);
        let cut = stream::once(tokio::time::sleep(BEFORE_THE_CUT)).map(|()| Err(std::io::Error::other("cut")));
        Body::from_stream(stream::iter([Ok(reply)]).chain(cut))
    } else {
        reply.into()
    };
    (StatusCode::from_u16(status).unwrap_or_default(), head, body).into_response()
}
