//! Reads a request: who sent it, its body and its options.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, EXPECT};
use futures_util::StreamExt;
use strum::VariantArray;

use crate::agent::{AgentSession, PageOfRuns, Pass, too_large};
use crate::app::App;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::list;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;
use crate::tasks::offload;

pub(super) const WAIT: &[&str] = &["wait"];

pub(super) type Shared = axum::extract::State<std::sync::Arc<App>>;

const LONGEST_WAIT: Span = Span::minutes(5);
const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 200;
const BODY_WITHIN: Duration = Duration::from_secs(60);

pub type Params = Result<Query<HashMap<String, String>>, QueryRejection>;
pub type Id = Result<Path<String>, PathRejection>;

pub fn in_path(id: Id) -> String {
    id.map(|id| id.0).unwrap_or_default()
}

pub fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned())
}

pub fn pass(headers: &HeaderMap) -> Result<Pass> {
    let parts = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Ok(Pass::Token { bearer: token.trim().into(), ticket: header(headers, "ticket") }),
        None => {
            Err(Kind::Unauthenticated.because("the request has no token").hint("Send `Authorization: Bearer TOKEN`."))
        }
    }
}

pub async fn authenticate(app: &Arc<App>, headers: &HeaderMap) -> Result<AgentSession> {
    AgentSession::open(app, &pass(headers)?).await
}

/// The body is read only for a caller that is let in.
pub async fn with_body(app: &Arc<App>, headers: &HeaderMap, body: Body) -> Result<(AgentSession, String)> {
    match authenticate(app, headers).await {
        Ok(session) => Ok((session, read_body(headers, body, limits::BODY_BYTES).await?)),
        Err(error) => Err(refuse_unread(body, error)),
    }
}

/// No body is an empty object.
pub fn object(body: &str) -> Result<Json> {
    Json::parse(Some(body.trim_start_matches('\u{feff}')).filter(|it| !it.trim().is_empty()).unwrap_or("{}"))
}

pub async fn read_body(headers: &HeaderMap, body: Body, most: usize) -> Result<String> {
    let too_large = || too_large(most);
    let promised = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if promised.is_some_and(|length| length > most) {
        return Err(if headers.contains_key(EXPECT) { too_large() } else { refuse_unread(body, too_large()) });
    }
    let mut stream = body.into_data_stream();
    let mut bytes = Vec::new();
    let deadline = tokio::time::Instant::now() + BODY_WITHIN;
    let cut_short = || Kind::Malformed.because("the body did not arrive whole");
    while let Some(chunk) = tokio::time::timeout_at(deadline, stream.next()).await.map_err(|_| cut_short())? {
        bytes.extend_from_slice(&chunk.map_err(|_| cut_short())?);
        if bytes.len() > most {
            return Err(refuse_unread(Body::from_stream(stream), too_large()));
        }
    }
    offload::if_large(bytes.len()).await;
    let text =
        String::from_utf8(bytes).map_err(|_| Kind::Malformed.because("not valid JSON: the body is not UTF-8"))?;
    Json::require_few_values(&text).map(|()| text)
}

/// Discards the body for a little while. A client that is still sending would otherwise see only a
/// reset connection, and never the error.
pub fn refuse_unread(body: Body, error: Error) -> Error {
    let discard = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok())).count();
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), discard));
    error
}

pub struct Options {
    pub wait: Span,
    pub dry_run: bool,
    pub with_steps: bool,
    /// The token with which the run's first step is to be begun.
    pub begin: Option<String>,
}

impl Options {
    pub fn read(params: Params, known: &[&str]) -> Result<Options> {
        let params = known_params(params, known)?;
        let flag = |name: &str, usual| match params.get(name).map(|flag| flag.to_ascii_lowercase()).as_deref() {
            None => Ok(usual),
            Some("false" | "0") => Ok(false),
            Some("true" | "1" | "") => Ok(true),
            Some(_) => Err(Kind::Malformed.because(format!("`{name}` is true or false"))),
        };
        let wait = params
            .get("wait")
            .map(|wait| wait.parse::<u32>().map(|seconds| Span::seconds(seconds.into())).or_else(|_| wait.parse()));
        let wait = wait.transpose().map_err(|why| Kind::Malformed.because(format!("`wait`: {why}")))?;
        Ok(Options {
            wait: wait.unwrap_or_default().min(LONGEST_WAIT),
            dry_run: flag("dry_run", false)?,
            with_steps: flag("steps", true)?,
            begin: params.get("begin").filter(|token| !token.is_empty()).cloned(),
        })
    }
}

pub fn page_of_runs(params: Params, known: &[&str]) -> Result<PageOfRuns> {
    let params = known_params(params, known)?;
    let mut states = Vec::new();
    for word in params.get("state").iter().flat_map(|words| words.split(',')) {
        let all = RunState::VARIANTS.iter().map(RunState::to_string);
        let unknown = |_| {
            Kind::Malformed
                .because(format!("`{}` is not a state of a run", clip(word, 60)))
                .hint(format!("The states are {}.", list(all)))
        };
        states.push(word.trim().parse().map_err(unknown)?);
    }
    let limit = params.get("limit").map_or(Some(USUAL_PAGE), |limit| limit.parse().ok());
    let limit = limit.filter(|limit| (1..=LONGEST_PAGE).contains(limit));
    Ok(PageOfRuns {
        states,
        limit: limit.ok_or_else(|| Kind::Malformed.because(format!("`limit` is a number from 1 to {LONGEST_PAGE}")))?,
        after: params.get("after").map(|id| id.parse()).transpose()?,
    })
}

/// An unknown name is refused: a misspelt `dry_run` must not send anything.
fn known_params(params: Params, known: &[&str]) -> Result<HashMap<String, String>> {
    let Query(params) = params.map_err(|error| Kind::Malformed.because(error.body_text()))?;
    match params.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Kind::Malformed
            .because(format!("unknown query parameter `{}`", clip(name, 60)))
            .hint(suggest(name, known))),
        None => Ok(params),
    }
}
