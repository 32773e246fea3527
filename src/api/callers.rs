//! The routes for writes that the agent's own code runs.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::Serialize;

use super::problem::{answer, json};
use super::request::{Id, Options, Params, authenticate, in_path, object, with_body};
use super::request::{Shared, WAIT};
use crate::agent::{Accepted, AgentSession, BeginBody, ReportBody};
use crate::app::App;
use crate::domain::state::run::Report;
use crate::domain::value::error::Result;
use crate::tasks::offload;
use crate::worker::{CallPermit, Worker};

/// Checks and records for callers what a worker does around its own sends. It takes no work by itself.
#[derive(Clone)]
pub(super) struct Permits(Result<Arc<Worker>>);

impl Permits {
    pub(super) fn new(app: &App) -> Permits {
        Permits(Worker::new(app))
    }
}

/// In a task of its own, a commit goes on if the client hangs up.
async fn unbroken<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    // It may bring a large result.
    tokio::spawn(offload::all_of(work)).await?
}

pub(super) async fn begin(
    State(app): Shared,
    Extension(Permits(worker)): Extension<Permits>,
    id: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    let (BeginBody { token }, step) = (BeginBody::read(&object(&body)?)?, in_path(id).parse()?);
    let run = session.run_of_own_step(step).await?;
    Ok(json(StatusCode::OK, &unbroken(async move { worker?.begin(run, step, token.as_deref()).await }).await?))
}

/// Begins the first step of a run that has just been submitted, if that can be. Gives the answer with its permit.
pub(super) async fn begin_at_once(
    Permits(worker): Permits,
    session: &AgentSession,
    accepted: &mut Accepted,
    token: &str,
) -> Option<Response> {
    #[derive(Serialize)]
    struct Begun {
        #[serde(flatten)]
        run: Report,
        permit: CallPermit,
    }
    let step = accepted.run.step_at(0).filter(|step| step.spec.by_caller && step.state.is_open())?.id;
    session.require_own(&accepted.run).ok()?;
    let (run, token) = (accepted.run.clone(), token.to_owned());
    let (run, permit) = unbroken(async move { worker?.begin_in(run, step, &token).await }).await.ok()?;
    accepted.run = run;
    Some(json(StatusCode::ACCEPTED, &Begun { run: session.answer_untold(accepted).await, permit: permit? }))
}

pub(super) async fn report(
    State(app): Shared,
    Extension(Permits(worker)): Extension<Permits>,
    id: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    let ReportBody { attempt, outcome, result, error } = ReportBody::read(&object(&body)?)?;
    let step = in_path(id).parse()?;
    let run = session.run_of_own_step(step).await?;
    let run =
        unbroken(async move { worker?.take_report((run, step), attempt, outcome, &result, error.as_deref()).await })
            .await?;
    Ok(answer(session.answer(&Accepted { run, duplicate: false }).await))
}

pub(super) async fn functions(State(app): Shared, system: Id, params: Params, headers: HeaderMap) -> Result<Response> {
    let session = authenticate(&app, &headers).await?;
    Options::read(params, &[])?;
    Ok(json(StatusCode::OK, &session.functions_of(&in_path(system)).await?))
}

pub(super) async fn tasks(State(app): Shared, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    let wait = Options::read(params, WAIT)?.wait;
    Ok(json(StatusCode::OK, &session.tasks(&object(&body)?, wait).await?))
}

pub(super) async fn probed(
    State(app): Shared,
    id: Id,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (session, body) = with_body(&app, &headers, body).await?;
    Options::read(params, &[])?;
    session.answer_probe(&in_path(id), &object(&body)?).await?;
    Ok(json(StatusCode::OK, &HashMap::from([("taken", true)])))
}
