//! The HTTP API for agents, and the routes by which teammates reach the operator service.

mod callers;
mod connections;
mod handlers;
mod listener;
mod metrics;
mod openapi;
mod operators;
mod problem;
mod request;
mod route;
mod routes;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, Uri};
use axum::middleware::{Next, from_fn};

use crate::app::App;
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::text::clip;
use crate::mcp::GuardedServers;
use crate::tasks::offload;

pub use connections::Connections;
pub use listener::{Listener, Protection, listen};

/// Serves until it is dropped.
pub async fn serve(app: Arc<App>, listener: Listener, guarded: Arc<GuardedServers>, open: Connections) {
    let routes = routes::all().into_iter().fold(Router::new(), |router, route| router.route(route.path, route.handler));
    let routes = routes.fallback(no_route).method_not_allowed_fallback(problem::wrong_method).with_state(app.clone());
    let routes = routes
        .layer(axum::Extension(guarded))
        .layer(axum::Extension(callers::Permits::new(&app)))
        .merge(operators::routes(app))
        .layer(from_fn(|request: Request, next: Next| offload::scope(next.run(request))));
    connections::serve(listener, routes, open).await;
}

async fn no_route(method: Method, uri: Uri) -> Error {
    Kind::NotFound
        .because(format!("there is no route {method} {}", clip(uri.path(), 100)))
        .hint("Runs are submitted with POST /v1/runs, and /openapi.json lists the rest.")
}
