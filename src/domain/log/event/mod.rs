//! The events of the audit log. Stored events must be readable for ever: add variants and optional fields, and
//! never rename or remove one.

mod kind;
mod proposal;
mod references;
mod texts;

use serde::{Deserialize, Serialize};

use super::chain::Chain;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, RunId, StepId, WorkerId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::Time;
use crate::domain::words;

pub use kind::{Archive, EventKind, Mark, Reading, Replan};
pub use proposal::{Amends, ElevationRequest, Model, Proposal};
pub use texts::ERASED;

pub const FORMAT: u32 = 2;

/// An entry with its place in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub format: u32,
    pub chain: Chain,
    pub seq: i64,
    /// Keeps a body from being guessed from its digest.
    pub salt: Digest,
    pub recorded_at: Time,
    /// From this event on, the key stands for the event's run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_key: Option<RequestKey>,
    /// The payload that holds its free text. Events of format 1 hold that themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub texts: Option<Commitment>,
    #[serde(flatten)]
    pub entry: Entry,
}

/// An `Idempotency-Key` and the body that came with it, as keyed hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestKey {
    pub key: Digest,
    pub body: Digest,
}

impl Event {
    /// The payloads that it commits to, and that were kept.
    pub fn payloads(&self) -> Vec<Commitment> {
        self.entry.kind.payloads().into_iter().chain(self.texts).collect()
    }

    /// Its free text is still to be put in: see [`Event::with_texts`].
    pub fn read(body: &[u8]) -> Result<Event> {
        match serde_json::from_slice::<Event>(body) {
            Ok(event) if event.format <= FORMAT => Ok(event),
            Ok(event) => Err(format!("it has format {}", event.format)),
            Err(error) => Err(error.to_string()),
        }
        .map_err(|why| {
            Kind::Damaged
                .because(format!("an event cannot be read: {why}"))
                .hint("If a newer indoubt wrote it, upgrade this one. If not, run `indoubt audit verify`.")
        })
    }
}

/// Something that happened, before it has a place in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub occurred_at: Time,
    pub actor: Actor,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// Its number in the run, from 1. Zero for an event that changes no run.
    pub n: u32,
    /// The number in the run of the event that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    pub caused_by: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<StepId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Entry {
    pub fn outside_run(occurred_at: Time, actor: Actor, kind: EventKind) -> Entry {
        Entry {
            occurred_at,
            actor,
            on_behalf_of: None,
            run: None,
            n: 0,
            parent: None,
            caused_by: Cause::Request,
            step: None,
            action: None,
            target: None,
            kind,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Agent(Name),
    Operator(Name),
    Worker(WorkerId),
    /// By a callback whose signature has been verified.
    System(String),
}

words! {
    /// What set an event off.
    pub enum Cause { Request, Decision, Reply, Callback, Probe, Timer, Progress }
}
