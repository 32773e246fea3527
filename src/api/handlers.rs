//! What each route does.

use super::callers::{Permits, begin_at_once};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::metrics;
use super::problem::{answer, json};
use super::request::{self, Id, Options, Params, authenticate, in_path, object, with_body};
use super::request::{Shared, WAIT};
use crate::agent::{Accepted, AgentSession, Pass, Submission, take_callback};
use crate::domain::types::run::RunState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use crate::mcp::{Face, GuardedServers, keep_digits};
use crate::store::News;
use crate::tasks::offload;
use crate::telemetry;

pub(super) const SHOW: &[&str] = &["wait", "steps"];
pub(super) const SUBMIT: &[&str] = &["wait", "dry_run", "begin"];
pub(super) const LIST: &[&str] = &["state", "limit", "after"];

pub(super) async fn submit(
    State(app): Shared,
    Extension(permits): Extension<Permits>,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    let mut submission = Submission::parse(&body)?;
    let body_bytes = body.len();
    drop(body);
    let options = Options::read(params, SUBMIT)?;
    if options.dry_run {
        return Ok(json(StatusCode::OK, &session.dry_run(&submission).await?));
    }
    let session = session.with_functions_of(&submission).await?;
    let news = app.store.news();
    // In a task of its own it goes on if the client hangs up, so that a retry finds the run.
    let intake = tokio::spawn(offload::scope(async move {
        offload::if_large(body_bytes).await;
        let began = Instant::now();
        let span = telemetry::Span::of_intake(|name| {
            headers.get_all(name).iter().filter_map(|value| Some(value.to_str().ok()?.into())).collect()
        });
        submission.trace = span.context();
        let key = headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty());
        let accepted = session.submit(&submission, key).await;
        span.end_with_run(accepted.as_ref().ok().map(|accepted| accepted.run.id));
        telemetry::INTAKES.observe(began.elapsed());
        (session, accepted)
    }));
    let (session, accepted) = intake.await?;
    let mut accepted = accepted?;
    if let Some(token) = &options.begin
        && let Some(begun) = begin_at_once(permits, &session, &mut accepted, token).await
    {
        return Ok(begun);
    }
    Ok(follow(&session, news, accepted, options).await)
}

pub(super) async fn list(State(app): Shared, params: Params, headers: HeaderMap) -> Result<Response> {
    let session = authenticate(&app, &headers).await?;
    Ok(json(StatusCode::OK, &session.list(&request::page_of_runs(params, LIST)?).await?))
}

pub(super) async fn compensate(
    State(app): Shared,
    id: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    let options = Options::read(params, WAIT)?;
    let news = app.store.news();
    Ok(follow(&session, news, session.compensate(in_path(id).parse()?, &object(&body)?).await?, options).await)
}

/// The run is stored, so the agent must learn its id even if following it fails.
async fn follow(session: &AgentSession, news: News, mut accepted: Accepted, options: Options) -> Response {
    let _ = session.wait_with(news, &mut accepted.run, options.wait, |state| state != RunState::Running).await;
    answer(session.answer_first(&accepted).await)
}

pub(super) async fn show(State(app): Shared, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let session = authenticate(&app, &headers).await?;
    let mut run = session.run(in_path(id).parse()?).await?;
    let options = Options::read(params, SHOW)?;
    session.wait(&mut run, options.wait, RunState::is_final).await?;
    Ok(answer(if options.with_steps { session.report(&run).await? } else { session.outline(&run).await? }))
}

pub(super) async fn cancel(State(app): Shared, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let session = authenticate(&app, &headers).await?;
    let options = Options::read(params, WAIT)?;
    let mut run = session.cancel(in_path(id).parse()?).await?;
    session.wait(&mut run, options.wait, |state| state != RunState::Running).await?;
    Ok(answer(session.report(&run).await?))
}

pub(super) async fn amend(
    State(app): Shared,
    id: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    let run = session.amend(in_path(id).parse()?, &object(&body)?).await?;
    Ok(answer(session.report(&run).await?))
}

pub(super) async fn callback(State(app): Shared, system: Id, headers: HeaderMap, body: Body) -> Result<Response> {
    let body = request::read_body(&headers, body, limits::CALLBACK_BYTES).await?;
    let named = headers.keys().filter_map(|name| Some((name.to_string(), request::header(&headers, name.as_str())?)));
    let is_ours = take_callback(&app, &in_path(system), &named.collect(), &body).await?;
    Ok(json(StatusCode::OK, &HashMap::from([("matched", is_ours)])))
}

pub(super) async fn issue(State(app): Shared, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    let ticket = session.issue(&object(&body)?).await?;
    Ok(([(LOCATION, format!("/v1/tickets/{}", ticket.id))], json(StatusCode::CREATED, &ticket)).into_response())
}

pub(super) async fn ticket(State(app): Shared, id: Id, headers: HeaderMap) -> Result<Response> {
    Ok(json(StatusCode::OK, &authenticate(&app, &headers).await?.ticket_report(in_path(id).parse()?).await?))
}

pub(super) async fn revoke(State(app): Shared, id: Id, headers: HeaderMap) -> Result<Response> {
    Ok(json(StatusCode::OK, &authenticate(&app, &headers).await?.revoke(in_path(id).parse()?).await?))
}

pub(super) async fn read(
    State(app): Shared,
    name: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    Ok(json(StatusCode::OK, &session.read(&in_path(name), &object(&body)?).await?))
}

pub(super) async fn mcp(State(app): Shared, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let (_, body) = with_body(&app, &parts.headers, body).await?;
    parts.headers.remove(CONTENT_LENGTH);
    let pass = request::pass(&parts.headers)?;
    let on_behalf_of = request::header(&parts.headers, "on-behalf-of");
    let service = Face::new(app, pass, on_behalf_of).over_http();
    Ok(service.handle(Request::from_parts(parts, Body::from(keep_digits(body)))).await.into_response())
}

pub(super) async fn guarded(
    State(app): Shared,
    Extension(servers): Extension<Arc<GuardedServers>>,
    system: Id,
    request: Request,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let (_, body) = with_body(&app, &parts.headers, body).await?;
    let face = Face::new(app, request::pass(&parts.headers)?, request::header(&parts.headers, "on-behalf-of"));
    servers.serve(face, &in_path(system), &parts.method, &parts.headers, &body).await
}

pub(super) async fn health(State(app): Shared) -> Result<Response> {
    app.store.require_working().await?;
    Ok(json(StatusCode::OK, &HashMap::from([("status", "ok")])))
}

/// Open to anyone, unless the server has a token for it.
pub(super) async fn figures(State(app): Shared, headers: HeaderMap) -> Result<Response> {
    if let Some(wanted) = app.setup.env.get("INDOUBT_METRICS_TOKEN").map(|token| token.plain()) {
        let digest = |token: &str| Digest::of(&[token.as_bytes()]);
        if !matches!(request::pass(&headers)?, Pass::Token { bearer, .. } if digest(&bearer) == digest(&wanted)) {
            return Err(Kind::Unauthenticated.because("that is not this server's INDOUBT_METRICS_TOKEN"));
        }
    }
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::page(&app).await?).into_response())
}
