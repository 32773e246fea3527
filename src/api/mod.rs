//! The HTTP API for agents.

mod problem;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, LOCATION};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use tokio::net::TcpListener;

use crate::domain::digest::to_json;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::ids::RunId;
use crate::domain::limits;
use crate::domain::run::{Report, RunState};
use crate::domain::text::{clip, suggest, visible_json};
use crate::domain::time::Span;
use crate::intake::{Intake, Submission, too_large};
use crate::site::Site;

const LONGEST_WAIT: Span = Span::minutes(5);
const BODY_WITHIN: Duration = Duration::from_secs(60);

type Params = Result<Query<HashMap<String, String>>, QueryRejection>;
type Id = Result<Path<String>, PathRejection>;

pub async fn listen(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let failed = |error| {
        Kind::Unavailable.because(format!("cannot listen on {address}: {error}")).hint("Choose another with --listen.")
    };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    Ok((listener, address))
}

/// Serves until it is dropped.
pub async fn serve(site: Arc<Site>, listener: TcpListener) {
    let routes = Router::new()
        .route("/v1/runs", post(submit))
        .route("/v1/runs/{id}", get(show))
        .route("/v1/runs/{id}/cancel", post(cancel))
        .route("/healthz", get(health))
        .fallback(no_route)
        .method_not_allowed_fallback(problem::wrong_method)
        .with_state(site);
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    let _ = axum::serve(listener, routes).await;
}

async fn submit(State(site): State<Arc<Site>>, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let intake = match authenticate(&site, &headers).await {
        Ok(intake) => intake,
        Err(error) => return Err(refuse_unread(body, error)),
    };
    let submission = Submission::parse(&read_body(&headers, body).await?)?;
    let options = Options::read(params, &["wait", "dry_run"])?;
    if options.dry_run {
        return Ok(json(StatusCode::OK, &intake.dry_run(&submission).await?));
    }
    let key = headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty());
    let mut accepted = intake.submit(&submission, key).await?;
    // The run is stored, so the agent must learn its id even if following it fails.
    let _ = intake.wait(&mut accepted.run, options.wait, |state| state != RunState::Running).await;
    let report = site.report(&accepted.run).await.unwrap_or_else(|_| Report::of(&accepted.run, &Default::default()));
    Ok(answer(intake.tell(if accepted.duplicate { report.into_duplicate() } else { report }).await))
}

async fn show(State(site): State<Arc<Site>>, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let intake = authenticate(&site, &headers).await?;
    let mut run = intake.run(run_id(id)?).await?;
    intake.wait(&mut run, Options::read(params, &["wait"])?.wait, RunState::is_final).await?;
    Ok(answer(intake.tell(site.report(&run).await?).await))
}

async fn cancel(State(site): State<Arc<Site>>, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let intake = authenticate(&site, &headers).await?;
    let options = Options::read(params, &["wait"])?;
    let mut run = intake.cancel(run_id(id)?).await?;
    intake.wait(&mut run, options.wait, |state| state != RunState::Running).await?;
    Ok(answer(intake.tell(site.report(&run).await?).await))
}

async fn health(State(site): State<Arc<Site>>) -> Result<Response> {
    site.store.stamp().await?;
    Ok(json(StatusCode::OK, &HashMap::from([("status", "ok")])))
}

async fn no_route(method: Method, uri: Uri) -> Error {
    Kind::NotFound
        .because(format!("there is no route {method} {}", clip(uri.path(), 100)))
        .hint("Runs are submitted with POST /v1/runs.")
}

fn run_id(id: Id) -> Result<RunId> {
    id.map(|id| id.0).unwrap_or_default().parse()
}

async fn authenticate(site: &Arc<Site>, headers: &HeaderMap) -> Result<Intake> {
    let parts = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Intake::with_token(site.clone(), token.trim()).await,
        None => {
            Err(Kind::Unauthenticated.because("the request has no token").hint("Send `Authorization: Bearer TOKEN`."))
        }
    }
}

async fn read_body(headers: &HeaderMap, body: Body) -> Result<String> {
    let promised = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if promised.is_some_and(|length| length > limits::BODY_BYTES) {
        return Err(if headers.contains_key(EXPECT) { too_large() } else { refuse_unread(body, too_large()) });
    }
    let (mut stream, mut bytes) = (body.into_data_stream(), Vec::new());
    let deadline = tokio::time::Instant::now() + BODY_WITHIN;
    let cut_short = || Kind::Malformed.because("the body did not arrive whole");
    while let Some(chunk) = tokio::time::timeout_at(deadline, stream.next()).await.map_err(|_| cut_short())? {
        bytes.extend_from_slice(&chunk.map_err(|_| cut_short())?);
        if bytes.len() > limits::BODY_BYTES {
            return Err(refuse_unread(Body::from_stream(stream), too_large()));
        }
    }
    String::from_utf8(bytes).map_err(|_| Kind::Malformed.because("not valid JSON: the body is not UTF-8"))
}

/// Discards the body for a little while. A client that is still sending would otherwise see only a
/// reset connection, and never the error.
fn refuse_unread(body: Body, error: Error) -> Error {
    let discard = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok())).count();
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), discard));
    error
}

struct Options {
    wait: Span,
    dry_run: bool,
}

impl Options {
    /// An unknown name is refused: a misspelt `dry_run` must not send anything.
    fn read(params: Params, known: &[&str]) -> Result<Options> {
        let invalid = |why: String| Kind::Malformed.because(why);
        let Query(params) = params.map_err(|error| invalid(error.body_text()))?;
        if let Some(name) = params.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(invalid(format!("unknown query parameter `{}`", clip(name, 60))).hint(suggest(name, known)));
        }
        let wait = params
            .get("wait")
            .map(|wait| wait.parse::<u32>().map(|seconds| Span::seconds(seconds.into())).or_else(|_| wait.parse()));
        let dry_run = match params.get("dry_run").map(|flag| flag.to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => false,
            Some("true" | "1" | "") => true,
            Some(_) => return Err(invalid("`dry_run` is true or false".into())),
        };
        let wait = wait.transpose().map_err(|why| invalid(format!("`wait`: {why}")))?;
        Ok(Options { wait: wait.unwrap_or_default().min(LONGEST_WAIT), dry_run })
    }
}

fn answer(report: Report) -> Response {
    let status = if report.state.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    ([(LOCATION, format!("/v1/runs/{}", report.id))], json(status, &report)).into_response()
}

fn json(status: StatusCode, value: &impl serde::Serialize) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], visible_json(&to_json(value))).into_response()
}
