//! The answers of the API: a run, other JSON, and errors as RFC 9457 problems.

use axum::http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::domain::state::run::Report;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::text::visible_json;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            Kind::Usage | Kind::Malformed => StatusCode::BAD_REQUEST,
            Kind::Invalid | Kind::AskTheUser => StatusCode::UNPROCESSABLE_ENTITY,
            Kind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Conflict => StatusCode::CONFLICT,
            Kind::Unavailable | Kind::Held => StatusCode::SERVICE_UNAVAILABLE,
            Kind::Damaged => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::error!("{}", self.in_full());
        }
        problem(status, &self)
    }
}

pub async fn wrong_method(method: Method) -> Response {
    let error = Kind::Usage.because(format!("this route does not take {method}"));
    problem(StatusCode::METHOD_NOT_ALLOWED, &error.hint("/openapi.json lists each route with its method."))
}

fn problem(status: StatusCode, error: &Error) -> Response {
    let body = serde_json::json!({
        "type": format!("urn:indoubt:problem:{}", error.kind),
        "title": status.canonical_reason(),
        "status": status.as_u16(),
        "detail": error.in_full(),
    });
    let mut response = json(status, &body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.headers_mut().extend(error.retry_after.map(|wait| (RETRY_AFTER, HeaderValue::from(wait.whole_seconds()))));
    response
}

pub(super) fn json(status: StatusCode, value: &impl serde::Serialize) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], visible_json(&to_json(value))).into_response()
}

pub(super) fn answer(report: Report) -> Response {
    let status = if report.state.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    let come_back = report.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]);
    ([(LOCATION, format!("/v1/runs/{}", report.id))], come_back, json(status, &report)).into_response()
}
