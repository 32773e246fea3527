//! What is known of a route: its handler, and how the OpenAPI document describes it.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, delete, get, post};

use crate::agent::Shape;
use crate::app::App;

pub struct Route {
    pub name: &'static str,
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub options: &'static [&'static str],
    pub takes: Option<Shape>,
    pub gives: Gives,
    pub handler: MethodRouter<Arc<App>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Run,
    Runs,
    NewTicket,
    Ticket,
    Reading,
    Permit,
    Tasks,
    Functions,
    /// Only that the request was taken.
    Receipt,
    Mcp,
    /// To anyone, with no token.
    Public,
    Metrics,
}

pub(super) fn route<T: 'static>(
    at: &'static str,
    handler: impl Handler<T, Arc<App>>,
    gives: Gives,
    about: &'static str,
) -> Route {
    let ((method, path), (name, summary)) = at.split_once(' ').zip(about.split_once(": ")).expect("our own table");
    let (method, handler) = match method {
        "GET" => (Method::GET, get(handler)),
        "DELETE" => (Method::DELETE, delete(handler)),
        _ => (Method::POST, post(handler)),
    };
    Route { name, method, path, summary, options: &[], takes: None, gives, handler }
}

impl Route {
    pub(super) fn taking(self, shape: Shape) -> Route {
        Route { takes: Some(shape), ..self }
    }

    pub(super) fn with(self, options: &'static [&'static str]) -> Route {
        Route { options, ..self }
    }
}
