//! The routes. One table gives both the router and the OpenAPI document.

use super::callers;
use super::handlers::list;
use crate::api::handlers::LIST;
use crate::api::handlers::SHOW;
use axum::extract::State;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;

use super::handlers::{
    SUBMIT, amend, callback, cancel, compensate, figures, guarded, health, issue, mcp, read, revoke, show, submit,
    ticket,
};
use super::openapi;
use super::problem::json;
use super::request::{Shared, WAIT, authenticate};
use super::route::{Gives, Route, route};
use crate::agent::Shape;
use crate::domain::value::error::Result;

pub fn all() -> Vec<Route> {
    use Gives::*;
    vec![
        route("POST /v1/runs", submit, Run, "submitRun: Submit a run").taking(Shape::Submission).with(SUBMIT),
        route("GET /v1/runs", list, Runs, "listRuns: The agent's own runs, the newest first").with(LIST),
        route("GET /v1/runs/{id}", show, Run, "getRun: Read a run").with(SHOW),
        route("POST /v1/runs/{id}/cancel", cancel, Run, "cancelRun: Stop a run, and undo a saga's effects").with(WAIT),
        route("POST /v1/runs/{id}/edit", amend, Run, "editRun: Change a staged write").taking(Shape::Amendment),
        route("POST /v1/runs/{id}/compensate", compensate, Run, "compensateRun: Have the contract make up for a write")
            .taking(Shape::Compensation)
            .with(WAIT),
        route("POST /v1/steps/{id}/begin", callers::begin, Permit, "beginStep: Get the one permit to run a function")
            .taking(Shape::Begin),
        route("POST /v1/steps/{id}/report", callers::report, Run, "reportStep: Say how a function has ended")
            .taking(Shape::Report),
        route(
            "GET /v1/functions/{system}",
            callers::functions,
            Functions,
            "listFunctions: The declared functions of a system",
        ),
        route("POST /v1/tasks", callers::tasks, Tasks, "pollTasks: Wait for probes and undos to run")
            .taking(Shape::Poll)
            .with(WAIT),
        route("POST /v1/probes/{id}", callers::probed, Receipt, "answerProbe: Say what a probe has found")
            .taking(Shape::ProbeAnswer),
        route("POST /v1/callbacks/{system}", callback, Public, "callback: A system's signed word on a write"),
        route("POST /v1/tickets", issue, NewTicket, "issueTicket: Make a ticket for a sub-agent")
            .taking(Shape::NewTicket),
        route("GET /v1/tickets/{id}", ticket, Ticket, "getTicket: Read a ticket"),
        route("POST /v1/tickets/{id}/revoke", revoke, Ticket, "revokeTicket: Revoke a ticket, and all cut from it"),
        route("POST /v1/reads/{name}", read, Reading, "read: Make a guarded read").taking(Shape::Lookup),
        route("POST /mcp", mcp, Mcp, "mcp: The contract's actions as MCP tools, over Streamable HTTP"),
        route("POST /mcp/{system}", guarded, Mcp, "guard: The guard for a declared MCP server, over Streamable HTTP"),
        route("GET /mcp/{system}", guarded, Mcp, "followGuard: What a guarded server says outside any request"),
        route("DELETE /mcp/{system}", guarded, Mcp, "endGuard: End a session with a guarded server"),
        route("GET /healthz", health, Public, "health: Whether this process can commit"),
        route("GET /metrics", figures, Metrics, "metrics: The health figures, for Prometheus"),
        route(
            "GET /openapi.json",
            document,
            Public,
            "openapi: This document. With a token, it has the agent's actions",
        ),
    ]
}

pub(super) async fn document(State(app): Shared, headers: HeaderMap) -> Result<Response> {
    if !headers.contains_key(AUTHORIZATION) {
        return Ok(json(StatusCode::OK, &openapi::document(&all(), &[], &[])));
    }
    let session = authenticate(&app, &headers).await?;
    let contract = session.contract().await?;
    let (actions, reads) = session.menu(&contract);
    Ok(json(StatusCode::OK, &openapi::document(&all(), &actions, &reads)))
}
