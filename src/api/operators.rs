//! The operator service over HTTP. This lets a request in, and `LocalService` keeps it to the operator's roles and tenants.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use jiff::tz::TimeZone;

use super::request::{header, read_body, refuse_unread};
use crate::app::App;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::internal::with_internal_fields;
use crate::domain::value::limits;
use crate::operator::remote::SIGN_IN_PATH;
use crate::operator::remote::{CALL_PATH, Call, Challenge, HELLO_PATH, Hello, Proof, STALE};
use crate::operator::{LocalService, OperatorService};
use crate::sign_in::SignIns;
use crate::tasks::offload;

/// The numbers that were used with a challenge are remembered for as long.
const CHALLENGE_LASTS: Duration = Duration::from_secs(600);
/// A client's service keeps the runs that it has read, which can be large.
const SERVICE_KEPT_FOR: Duration = Duration::from_secs(60);
/// A decision comes with the page that its operator saw.
const CALL_BYTES: usize = 4 * limits::BODY_BYTES;

/// An identity token with a few hundred groups fits.
const SIGN_IN_BYTES: usize = 64 << 10;

struct Gate {
    app: Arc<App>,
    sign_ins: SignIns,
    process: Digest,
    started_at: Instant,
    clients: Mutex<HashMap<(Name, Challenge), Client>>,
}

#[derive(Default)]
struct Client {
    used_numbers: HashSet<u64>,
    /// With when it was last used.
    service: Option<(Arc<LocalService>, Instant)>,
}

pub fn routes(app: Arc<App>) -> Router {
    let gate = Gate {
        sign_ins: SignIns::new(&app),
        process: app.setup.rng.random(),
        started_at: Instant::now(),
        clients: Mutex::default(),
        app,
    };
    Router::new()
        .route(HELLO_PATH, get(hello))
        .route(CALL_PATH, post(call))
        .route(SIGN_IN_PATH, get(sso_client).post(sign_in))
        .layer(map_response(name_scheme))
        .with_state(Arc::new(gate))
}

/// A refusal must not invite an agent's token.
async fn name_scheme(mut response: Response) -> Response {
    if let Some(scheme) = response.headers_mut().get_mut(WWW_AUTHENTICATE) {
        *scheme = HeaderValue::from_static("Operator");
    }
    response
}

async fn hello(State(gate): State<Arc<Gate>>) -> Result<Response> {
    let Gate { app, process, started_at, .. } = &*gate;
    let issued_at = started_at.elapsed().as_millis() as u64;
    let challenge = Challenge { process: *process, issued_at, client: app.setup.rng.random() };
    private_json(&Hello { installation: app.keys.require()?.public()?, now: app.now(), challenge })
}

async fn sso_client(State(gate): State<Arc<Gate>>) -> Result<Response> {
    private_json(&gate.sign_ins.client().await)
}

async fn sign_in(State(gate): State<Arc<Gate>>, headers: HeaderMap, body: Body) -> Result<Response> {
    let body = read_body(&headers, body, SIGN_IN_BYTES).await?;
    let signed = serde_json::from_str(&body).map_err(|_| Kind::Malformed.because("this is no request to sign in"))?;
    private_json(&gate.sign_ins.admit(&signed).await)
}

async fn call(State(gate): State<Arc<Gate>>, headers: HeaderMap, body: Body) -> Result<Response> {
    let directory = gate.app.registry.directory().await?;
    let proof =
        match Proof::verified(&header(&headers, "authorization").unwrap_or_default(), &directory, gate.app.now()) {
            Ok(proof) => proof,
            Err(error) => return Err(refuse_unread(body, error)),
        };
    let body = match read_body(&headers, body, CALL_BYTES).await {
        // Our client sends only JSON, so the upload has broken off, and is worth another try.
        Err(error) if error.kind == Kind::Malformed => return Ok(StatusCode::REQUEST_TIMEOUT.into_response()),
        body => body?,
    };
    if Digest::of(&[body.as_bytes()]) != proof.body {
        return Err(Kind::Unauthenticated.because("the request is not the one that was signed"));
    }
    let call: Call =
        serde_json::from_str(&body).map_err(|_| Kind::Malformed.because("this version knows no such call"))?;
    let Some(service) = gate.admit(&proof, call.zone())? else {
        return Ok(StatusCode::from_u16(STALE).expect("a fixed status").into_response());
    };
    // The service may have a large run in memory, and so read nothing large.
    offload::now().await;
    private_json(&service.call(call.request).await)
}

fn private_json(value: &impl serde::Serialize) -> Result<Response> {
    let json = with_internal_fields(value).map_err(|error| Kind::Damaged.because(error.to_string()))?;
    Ok(([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], json).into_response())
}

impl Gate {
    fn is_current(&self, challenge: &Challenge) -> bool {
        let age = self.started_at.elapsed().checked_sub(Duration::from_millis(challenge.issued_at));
        challenge.process == self.process && age.is_some_and(|age| age < CHALLENGE_LASTS)
    }

    fn clients(&self) -> MutexGuard<'_, HashMap<(Name, Challenge), Client>> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.retain(|(_, challenge), client| {
            client.service.take_if(|(_, used_at)| used_at.elapsed() > SERVICE_KEPT_FOR);
            self.is_current(challenge)
        });
        clients
    }

    /// Uses the proof up. `None` if its challenge is not one of this process's, or is too old.
    fn admit(&self, proof: &Proof, zone: TimeZone) -> Result<Option<Arc<LocalService>>> {
        // Locked first, so that no challenge is current once its numbers have been forgotten.
        let mut clients = self.clients();
        if !self.is_current(&proof.challenge) {
            return Ok(None);
        }
        let client = clients.entry((proof.operator.clone(), proof.challenge)).or_default();
        if !client.used_numbers.insert(proof.number) {
            return Err(Kind::Unauthenticated.because("this request has been made before"));
        }
        let new = || LocalService::new(&self.app, proof.operator.clone(), zone).into();
        let service = client.service.take().map_or_else(new, |(service, _)| service);
        client.service = Some((service.clone(), Instant::now()));
        Ok(Some(service))
    }
}
