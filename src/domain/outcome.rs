//! Sorts the result of a send into what is known and what is not.

use serde::{Deserialize, Serialize};

use super::digest::Commitment;
use super::json::Json;
use super::time::{Span, Time};
use super::wire::{Delivery, Reply};

super::words! {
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
    pub duration_ms: Span,
    pub retry_after_ms: Option<Span>,
    /// A [`Delivery`].
    pub external_response: Option<Commitment>,
    pub result: Option<Commitment>,
    /// The id that the system gave its record.
    pub external_id: Option<String>,
}

impl Answer {
    pub fn without_reply(outcome: Outcome, summary: impl Into<String>, duration_ms: Span) -> Answer {
        Answer {
            outcome,
            summary: summary.into(),
            status: None,
            duration_ms,
            retry_after_ms: None,
            external_response: None,
            result: None,
            external_id: None,
        }
    }
}

/// Classifies a delivery. `declared` gives the outcome that the contract declares for a reply, if
/// it declares one and can be evaluated. Everything else is unknown.
pub fn classify(
    delivery: &Delivery,
    took: Span,
    now: Time,
    declared: impl FnOnce(&Reply, Option<&Json>) -> Option<Outcome>,
) -> Answer {
    let reply = match delivery {
        Delivery::NotSent { why } => return Answer::without_reply(Outcome::NotSent, why, took),
        Delivery::Lost { why, .. } => return Answer::without_reply(Outcome::Unknown, why, took),
        Delivery::Answered(reply) => reply,
    };
    let (status, body) = (reply.standing(), reply.json());
    let (outcome, summary) = match (declared(reply, body.as_ref().ok()), &body) {
        (Some(Outcome::Applied), Err(_)) => (Outcome::Unknown, format!("{status} with an unreadable reply")),
        (Some(Outcome::Applied), Ok(_)) => (Outcome::Applied, format!("{status} after {took}")),
        (Some(outcome), _) => (outcome, reply.in_words()),
        (None, Err(why)) if reply.status.is_none() => (Outcome::Unknown, format!("an unreadable result: {why}")),
        (None, _) if reply.status.is_none() => (Outcome::Unknown, reply.in_words()),
        (None, _) => (Outcome::Unknown, format!("{status} after {took}")),
    };
    Answer {
        status: reply.status,
        retry_after_ms: reply.retry_after(now),
        ..Answer::without_reply(outcome, summary, took)
    }
}
