//! What ties a call that a guard holds to the MCP session in which it was made.
//!
//! A server may keep state in a session, such as the database that is selected, and a client's calls may build on each
//! other. So a held call goes in its own session and in its turn, or a person is told that it does not.

use serde::{Deserialize, Serialize};

use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{RunId, WorkerId};

const LISTED_CALLS: usize = 20;

/// The session as it was when the call was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSession {
    pub id: Digest,
    /// A client gets a new session when its server forgets one, and its calls keep their order.
    pub client: Digest,
    pub system: String,
    /// The worker of the guard's process, which alone can send in the session.
    pub host: Option<WorkerId>,
    /// What the client answers to `roots/list`, if it has roots.
    pub roots: Option<String>,
    /// Whether a call had passed in the session.
    pub was_used: bool,
    /// The client's held calls that had not been answered yet, the oldest first.
    pub pending: Vec<RunId>,
    /// Those that were in doubt, which its agent could know.
    pub in_doubt: Vec<RunId>,
}

impl CallSession {
    /// The search terms that find the calls of one client, and those in the sessions of one process.
    pub fn client_term(client: Digest) -> String {
        format!("mcp-client:{client}")
    }

    pub fn host_term(host: &str) -> String {
        format!("mcp-host:{host}")
    }
}

/// What has happened around a held call since it was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionNews {
    /// `calls` are the last of `count`, each as its tool and its arguments.
    CallsPassed { calls: Vec<String>, count: usize },
    /// With the client's last roots, if they are known.
    Ended { roots: Option<String> },
    /// An earlier call was rejected, has failed or is in doubt.
    EarlierCallWentWrong { run: RunId },
}

/// All such news of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionHistory {
    pub last_calls: Vec<String>,
    pub calls: usize,
    pub has_ended: bool,
    pub last_roots: Option<String>,
    pub went_wrong: Vec<RunId>,
}

impl SessionHistory {
    pub fn add(&mut self, news: &SessionNews) {
        match news {
            SessionNews::CallsPassed { calls, count } => {
                self.calls += count;
                self.last_calls.retain(|call| !calls.contains(call));
                self.last_calls.extend(calls.iter().cloned());
                self.last_calls.drain(..self.last_calls.len().saturating_sub(LISTED_CALLS));
            }
            SessionNews::Ended { roots } => {
                self.has_ended = true;
                self.last_roots.clone_from(roots);
            }
            SessionNews::EarlierCallWentWrong { run } => self.went_wrong.push(*run),
        }
    }
}

/// How a held call stands, as the calls after it see that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStanding {
    Pending,
    Done,
    InDoubt,
    NotDone,
}

impl CallStanding {
    pub fn went_wrong(self) -> bool {
        matches!(self, CallStanding::InDoubt | CallStanding::NotDone)
    }
}
