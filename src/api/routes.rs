//! The routes. One table gives both the router and the OpenAPI document.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};

use super::request::{self, Id, Options, Params, authenticate, in_path, object, with_body};
use super::{json, metrics, openapi};
use crate::domain::digest::Digest;
use crate::domain::error::{Kind, Result};
use crate::domain::limits;
use crate::domain::run::{Report, RunState};
use crate::intake::{Accepted, Intake, Pass, Shape, Submission, take_callback};
use crate::mcp::{Face, keep_digits};
use crate::site::Site;

type Shared = State<Arc<Site>>;

pub struct Route {
    pub name: &'static str,
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub options: &'static [&'static str],
    pub takes: Option<Shape>,
    pub gives: Gives,
    pub handler: MethodRouter<Arc<Site>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Run,
    NewTicket,
    Ticket,
    Reading,
    Mcp,
    /// To anyone, with no token.
    Public,
    Metrics,
}

const WAIT: &[&str] = &["wait"];
const SUBMIT: &[&str] = &["wait", "dry_run"];

pub fn all() -> Vec<Route> {
    use Gives::*;
    vec![
        route("POST /v1/runs", submit, Run, "submitRun: Submit a run").taking(Shape::Submission).with(SUBMIT),
        route("GET /v1/runs/{id}", show, Run, "getRun: Read a run").with(WAIT),
        route("POST /v1/runs/{id}/cancel", cancel, Run, "cancelRun: Stop a run, and undo a saga's effects").with(WAIT),
        route("POST /v1/runs/{id}/edit", amend, Run, "editRun: Change a staged write").taking(Shape::Amendment),
        route("POST /v1/runs/{id}/compensate", compensate, Run, "compensateRun: Have the contract make up for a write")
            .taking(Shape::Compensation)
            .with(WAIT),
        route("POST /v1/callbacks/{system}", callback, Public, "callback: A system's signed word on a write"),
        route("POST /v1/tickets", issue, NewTicket, "issueTicket: Make a ticket for a sub-agent")
            .taking(Shape::NewTicket),
        route("GET /v1/tickets/{id}", ticket, Ticket, "getTicket: Read a ticket"),
        route("POST /v1/tickets/{id}/revoke", revoke, Ticket, "revokeTicket: Revoke a ticket, and all cut from it"),
        route("POST /v1/reads/{name}", read, Reading, "read: Make a guarded read").taking(Shape::Lookup),
        route("POST /mcp", mcp, Mcp, "mcp: The contract's actions as MCP tools, over Streamable HTTP"),
        route("GET /healthz", health, Public, "health: Whether the store answers"),
        route("GET /metrics", figures, Metrics, "metrics: The health figures, for Prometheus"),
        route(
            "GET /openapi.json",
            document,
            Public,
            "openapi: This document. With a token, it has the agent's actions",
        ),
    ]
}

fn route<T: 'static>(
    at: &'static str,
    handler: impl Handler<T, Arc<Site>>,
    gives: Gives,
    about: &'static str,
) -> Route {
    let ((method, path), (name, summary)) = at.split_once(' ').zip(about.split_once(": ")).expect("our own table");
    let (method, handler) = if method == "GET" { (Method::GET, get(handler)) } else { (Method::POST, post(handler)) };
    Route { name, method, path, summary, options: &[], takes: None, gives, handler }
}

impl Route {
    fn taking(self, shape: Shape) -> Route {
        Route { takes: Some(shape), ..self }
    }

    fn with(self, options: &'static [&'static str]) -> Route {
        Route { options, ..self }
    }
}

async fn submit(State(site): Shared, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (intake, body) = with_body(&site, &headers, body).await?;
    let (submission, options) = (Submission::parse(&body)?, Options::read(params, SUBMIT)?);
    if options.dry_run {
        return Ok(json(StatusCode::OK, &intake.dry_run(&submission).await?));
    }
    let key = headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty());
    Ok(follow(&intake, intake.submit(&submission, key).await?, options).await)
}

async fn compensate(State(site): Shared, id: Id, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (intake, body) = with_body(&site, &headers, body).await?;
    let options = Options::read(params, WAIT)?;
    Ok(follow(&intake, intake.compensate(in_path(id).parse()?, &object(&body)?).await?, options).await)
}

/// The run is stored, so the agent must learn its id even if following it fails.
async fn follow(intake: &Intake, mut accepted: Accepted, options: Options) -> Response {
    let _ = intake.wait(&mut accepted.run, options.wait, |state| state != RunState::Running).await;
    answer(intake.answer(&accepted).await)
}

async fn show(State(site): Shared, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let intake = authenticate(&site, &headers).await?;
    let mut run = intake.run(in_path(id).parse()?).await?;
    intake.wait(&mut run, Options::read(params, WAIT)?.wait, RunState::is_final).await?;
    Ok(answer(intake.report(&run).await?))
}

async fn cancel(State(site): Shared, id: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let intake = authenticate(&site, &headers).await?;
    let options = Options::read(params, WAIT)?;
    let mut run = intake.cancel(in_path(id).parse()?).await?;
    intake.wait(&mut run, options.wait, |state| state != RunState::Running).await?;
    Ok(answer(intake.report(&run).await?))
}

async fn amend(State(site): Shared, id: Id, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (intake, body) = with_body(&site, &headers, body).await?;
    Options::read(params, &[])?;
    let run = intake.amend(in_path(id).parse()?, &object(&body)?).await?;
    Ok(answer(intake.report(&run).await?))
}

fn answer(report: Report) -> Response {
    let status = if report.state.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    let come_back = report.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]);
    ([(LOCATION, format!("/v1/runs/{}", report.id))], come_back, json(status, &report)).into_response()
}

async fn callback(State(site): Shared, system: Id, headers: HeaderMap, body: Body) -> Result<Response> {
    let body = request::read_body(&headers, body, limits::CALLBACK_BYTES).await?;
    let named = headers.keys().filter_map(|name| Some((name.to_string(), request::header(&headers, name.as_str())?)));
    let is_ours = take_callback(&site, &in_path(system), &named.collect(), &body).await?;
    Ok(json(StatusCode::OK, &HashMap::from([("matched", is_ours)])))
}

async fn issue(State(site): Shared, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (intake, body) = with_body(&site, &headers, body).await?;
    Options::read(params, &[])?;
    let ticket = intake.issue(&object(&body)?).await?;
    Ok(([(LOCATION, format!("/v1/tickets/{}", ticket.id))], json(StatusCode::CREATED, &ticket)).into_response())
}

async fn ticket(State(site): Shared, id: Id, headers: HeaderMap) -> Result<Response> {
    Ok(json(StatusCode::OK, &authenticate(&site, &headers).await?.ticket_report(in_path(id).parse()?).await?))
}

async fn revoke(State(site): Shared, id: Id, headers: HeaderMap) -> Result<Response> {
    Ok(json(StatusCode::OK, &authenticate(&site, &headers).await?.revoke(in_path(id).parse()?).await?))
}

async fn read(State(site): Shared, name: Id, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (intake, body) = with_body(&site, &headers, body).await?;
    Options::read(params, &[])?;
    Ok(json(StatusCode::OK, &intake.read(&in_path(name), &object(&body)?).await?))
}

async fn mcp(State(site): Shared, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let (_, body) = with_body(&site, &parts.headers, body).await?;
    parts.headers.remove(CONTENT_LENGTH);
    let (pass, on_behalf_of) = (request::pass(&parts.headers)?, request::header(&parts.headers, "on-behalf-of"));
    let service = Face { site, pass, on_behalf_of, guard: None }.over_http();
    Ok(service.handle(Request::from_parts(parts, Body::from(keep_digits(body)))).await.into_response())
}

async fn health(State(site): Shared) -> Result<Response> {
    site.store.stamp().await?;
    Ok(json(StatusCode::OK, &HashMap::from([("status", "ok")])))
}

/// Open to anyone, unless the server has a token for it.
async fn figures(State(site): Shared, headers: HeaderMap) -> Result<Response> {
    if let Some(wanted) = site.setup.env.get("INDOUBT_METRICS_TOKEN").map(|token| token.plain()) {
        let digest = |token: &str| Digest::of(&[token.as_bytes()]);
        if !matches!(request::pass(&headers)?, Pass::Token { bearer, .. } if digest(&bearer) == digest(&wanted)) {
            return Err(Kind::Unauthenticated.because("that is not this server's INDOUBT_METRICS_TOKEN"));
        }
    }
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::page(&site).await?).into_response())
}

async fn document(State(site): Shared, headers: HeaderMap) -> Result<Response> {
    if !headers.contains_key(AUTHORIZATION) {
        return Ok(json(StatusCode::OK, &openapi::document(&[], &[])));
    }
    let intake = authenticate(&site, &headers).await?;
    let contract = intake.contract().await?;
    let (actions, reads) = intake.menu(&contract);
    Ok(json(StatusCode::OK, &openapi::document(&actions, &reads)))
}
