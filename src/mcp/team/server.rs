//! The routes of a team's `indoubt serve` that a guard uses, with an agent's token.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use url::form_urlencoded::byte_serialize;

use crate::agent::Functions;
use crate::connector::root_cause;
use crate::domain::state::run::Report;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::mcp::json::typed;
use crate::operator::remote::ServerAddress;

/// Longer than any `wait` that is asked for.
const ANSWER_WITHIN: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub struct TeamServer {
    pub address: ServerAddress,
    pub token: String,
}

/// Leave to make a call once.
pub(super) struct Permit {
    pub attempt: Json,
    pub params: Json,
}

impl TeamServer {
    pub(super) async fn declared(&self, system: &str) -> Result<Vec<String>> {
        let path = format!("/v1/functions/{}", String::from_iter(byte_serialize(system.as_bytes())));
        Ok(typed::<Functions>(&self.exchange(Method::GET, &path, None).await?)?.declared)
    }

    pub(super) async fn submit(&self, run: &Json) -> Result<Report> {
        self.report_from(Method::POST, "/v1/runs", Some(run)).await
    }

    /// Returns once the run has ended or can begin, or after `wait`.
    pub(super) async fn run(&self, id: RunId, wait: Duration) -> Result<Report> {
        self.report_from(Method::GET, &format!("/v1/runs/{id}?wait={}ms", wait.as_millis()), None).await
    }

    pub(super) async fn cancel(&self, id: RunId) -> Result<Report> {
        self.report_from(Method::POST, &format!("/v1/runs/{id}/cancel"), None).await
    }

    /// The same `token` gets the same permit again.
    pub(super) async fn begin(&self, step: StepId, token: &str) -> Result<Permit> {
        let body = Json::object([("token", token.into())]);
        let permit = self.exchange(Method::POST, &format!("/v1/steps/{step}/begin"), Some(&body)).await?;
        let part = |name| permit.get(name).cloned().ok_or_else(|| self.not_understood());
        Ok(Permit { attempt: part("attempt")?, params: part("params")? })
    }

    pub(super) async fn report(&self, step: StepId, body: &Json) -> Result<()> {
        self.exchange(Method::POST, &format!("/v1/steps/{step}/report"), Some(body)).await.map(drop)
    }

    async fn report_from(&self, method: Method, path: &str, body: Option<&Json>) -> Result<Report> {
        let answer = self.exchange(method, path, body).await?;
        let mut report: Report = typed(&answer).map_err(|_| self.not_understood())?;
        // This way its numbers keep their digits.
        for (step, written) in report.steps.iter_mut().zip(answer.get("steps").map_or(&[][..], Json::items)) {
            step.result = written.get("result").cloned();
        }
        Ok(report)
    }

    /// An error of the kind `Unavailable` means that the request may have been carried out.
    async fn exchange(&self, method: Method, path: &str, body: Option<&Json>) -> Result<Json> {
        let unreachable =
            |error| Kind::Unavailable.because(format!("cannot reach {}: {}", self.address.url, root_cause(error)));
        let mut request = self.address.request(method, path).bearer_auth(&self.token).timeout(ANSWER_WITHIN);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let answer = Json::parse_remote(&response.text().await.map_err(unreachable)?);
        if status.is_success() {
            return answer.map_err(|_| self.not_understood());
        }
        let kind = match status {
            StatusCode::REQUEST_TIMEOUT => Kind::Unavailable,
            StatusCode::TOO_MANY_REQUESTS => Kind::RateLimited,
            StatusCode::PAYLOAD_TOO_LARGE => Kind::TooLarge,
            StatusCode::CONFLICT => Kind::Conflict,
            _ if status.is_client_error() => Kind::Forbidden,
            _ => Kind::Unavailable,
        };
        let detail = answer.ok().and_then(|problem| problem.get("detail").map(Json::plain));
        Err(kind.because(detail.unwrap_or_else(|| format!("{} answers {status}", self.address.url))))
    }

    fn not_understood(&self) -> Error {
        Kind::Unavailable.because(format!("{} does not answer as this version of indoubt does", self.address.url))
    }
}
