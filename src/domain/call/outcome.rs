//! Sorts the result of a send into what is known and what is not.

use serde::{Deserialize, Serialize};

use super::function::Reported;
use super::http::HttpReply;
use super::wire::{Delivery, Reply, SESSION_OVER};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

crate::domain::words! {
    pub enum Outcome {
        Applied,
        /// The system said no, and did nothing.
        Refused,
        /// The system did nothing, and asks us to come back.
        RetryLater,
        NotSent,
        Unknown,
    }
}

/// How one attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub outcome: Outcome,
    /// In a few words, such as `504 after 10.0 s`.
    pub summary: String,
    pub status: Option<u16>,
    /// Whether a system has answered that has no HTTP status to give, such as an MCP tool.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_tool: bool,
    pub duration_ms: Span,
    pub retry_after_ms: Option<Span>,
    /// A [`Delivery`].
    pub external_response: Option<Commitment>,
    pub result: Option<Commitment>,
    /// The id that the system gave its record.
    pub external_id: Option<String>,
    /// For a 2xx that is no clear success: the line of the contract that would settle such replies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// For a refusal: the method and the URL, without its query and credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
    /// Whether the system says that the same idempotency key will only ever get this same reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_key_spent: bool,
}

impl Answer {
    /// Whether the system is up and has answered, be it with a refusal.
    pub fn is_from_a_working_system(&self) -> bool {
        self.is_from_tool || self.status.is_some_and(|status| status < 500)
    }

    /// Whether the system refused a conditional write because its target had changed.
    pub fn says_target_changed(&self) -> bool {
        self.status == Some(412)
    }

    /// Whether the system says that the target does not exist.
    pub fn says_target_is_gone(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

    /// Whether the system has taken the write in, to work on it later.
    pub fn says_only_accepted(&self) -> bool {
        self.status == Some(202)
    }

    pub fn without_reply(outcome: Outcome, summary: impl Into<String>, duration_ms: Span) -> Answer {
        Answer {
            outcome,
            summary: summary.into(),
            status: None,
            is_from_tool: false,
            duration_ms,
            retry_after_ms: None,
            external_response: None,
            result: None,
            external_id: None,
            advice: None,
            called: None,
            is_key_spent: false,
        }
    }
}

/// What the contract makes of a reply.
pub enum Judgement {
    Is(Outcome),
    /// Its status is that of a success, and something else in it speaks against one.
    Doubtful {
        why: String,
        advice: Option<String>,
    },
    Undeclared,
}

/// Classifies a delivery. All that the contract does not clearly declare is unknown.
pub fn classify(
    delivery: &Delivery,
    took: Span,
    now: Time,
    judge: impl FnOnce(&Reply, Option<&Json>) -> Judgement,
) -> Answer {
    let reply = match delivery {
        Delivery::NotSent { why } => return Answer::without_reply(Outcome::NotSent, why, took),
        Delivery::SessionOver => return Answer::without_reply(Outcome::NotSent, SESSION_OVER, took),
        Delivery::TurnedAway { why, reply } => return turned_away(why, reply, took, now),
        Delivery::Lost { why, .. } => return Answer::without_reply(Outcome::Unknown, why, took),
        Delivery::Answered(reply) => reply,
    };
    let status = reply.standing();
    let http = reply.http();
    let body = reply.json();
    let mut advice = None;
    let (outcome, summary) = match (judge(reply, body.as_ref().ok()), &body) {
        (Judgement::Is(Outcome::Applied), Err(_)) => (Outcome::Unknown, format!("{status} with an unreadable reply")),
        (Judgement::Is(Outcome::Applied), Ok(_)) => (Outcome::Applied, format!("{status} after {took}")),
        (Judgement::Is(refusal), _) => {
            (http.map_or(refusal, |http| refusal_or_throttle(refusal, http)), reply.in_words())
        }
        (Judgement::Doubtful { why, advice: line }, _) => {
            advice = line;
            (Outcome::Unknown, format!("{status}, but {why}"))
        }
        (Judgement::Undeclared, _) if http.is_some() => (Outcome::Unknown, format!("{status} after {took}")),
        (Judgement::Undeclared, Ok(_)) => (Outcome::Unknown, reply.in_words()),
        (Judgement::Undeclared, Err(why)) => (Outcome::Unknown, format!("an unreadable result: {why}")),
    };
    let may_be_throttled = |http: &&HttpReply| outcome == Outcome::RetryLater || !http.is_2xx();
    let spends_key = |http: &HttpReply| http.is_replay() || http.should_retry() == Some(false);
    Answer {
        status: reply.http_status(),
        is_from_tool: http.is_none(),
        retry_after_ms: http.filter(may_be_throttled).and_then(|http| http.retry_after(now)),
        advice,
        is_key_spent: outcome == Outcome::Unknown && http.is_some_and(spends_key),
        ..Answer::without_reply(outcome, summary, took)
    }
}

fn turned_away(why: &str, reply: &HttpReply, took: Span, now: Time) -> Answer {
    let outcome = match reply.status {
        // It is about this one tool, such as a scope that the token lacks.
        403 => Outcome::Refused,
        429 => Outcome::RetryLater,
        _ => return Answer::without_reply(Outcome::NotSent, why, took),
    };
    let summary = Reply::Http(reply.clone()).in_words();
    let retry_after_ms = reply.retry_after(now).filter(|_| outcome == Outcome::RetryLater);
    Answer { status: Some(reply.status), retry_after_ms, ..Answer::without_reply(outcome, summary, took) }
}

/// For a write that was not applied, the reply's headers say best whether sending it later can help.
fn refusal_or_throttle(declared: Outcome, reply: &HttpReply) -> Outcome {
    match reply.should_retry() {
        Some(true) => Outcome::RetryLater,
        Some(false) => Outcome::Refused,
        None if reply.headers.contains_key("retry-after") => Outcome::RetryLater,
        None => declared,
    }
}

impl Reported {
    pub fn outcome(self) -> Outcome {
        match self {
            Reported::Succeeded => Outcome::Applied,
            Reported::Failed => Outcome::Refused,
            Reported::NotSent => Outcome::NotSent,
            Reported::Unknown => Outcome::Unknown,
        }
    }
}
