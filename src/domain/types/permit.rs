//! What lets a step be sent.

use serde::{Deserialize, Serialize};

use super::case::Decided;
use super::plan::Cover;
use super::principal::{Grant, Role};
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::CaseId;
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::Time;

/// Consent to send one request once, while the target is as it was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub case: CaseId,
    pub approvals: Vec<Decided>,
    /// What each approver must still be when the step is sent.
    pub role: Role,
    pub request: Commitment,
    pub target_version: Option<Digest>,
    pub expires_at: Time,
    /// Waiting behind other steps moves `expires_at`, but never past this.
    pub latest_expiry: Time,
    /// The same request but for the target's version, after the run's own write has moved that on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_at_new_version: Option<Commitment>,
}

impl Confirmation {
    pub fn covers(&self, request: Option<Commitment>) -> bool {
        request == Some(self.request_at_new_version.unwrap_or(self.request))
    }
}

/// Permission for one run's steps to go beyond their agent's grants, for a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Elevation {
    pub case: CaseId,
    pub approval: Decided,
    pub until: Time,
}

/// Permission to send a step again after an unknown outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resend {
    /// The `retry` decision. Without one, the system's idempotency key makes it safe.
    pub decided: Option<Decided>,
    pub target_version: Option<Digest>,
    pub not_before: Time,
    pub expires_at: Time,
}

impl Resend {
    pub fn is_risky(&self) -> bool {
        self.decided.is_some()
    }
}

/// The permit for one attempt, made after every check has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permit {
    pub attempt: usize,
    pub external_request: Commitment,
    pub before_snapshot: Option<Commitment>,
    /// `None` for an undo, which the contract allows, and under an elevation.
    pub granted_scope: Option<Grant>,
    pub elevation: Option<Elevation>,
    pub policy: Option<Cover>,
    pub rules_version: u32,
    /// The start of a keyed hash of the credential, which changes when that does.
    pub credential: Option<String>,
    pub confirmation: Option<Confirmation>,
    pub resend: Option<Resend>,
    /// The idempotency key that replaces the one in the request, after a person's retry of a key that is spent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// A keyed hash of the token with which a caller has begun it. The same token gets this permit again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begun_with: Option<Digest>,
    /// A worker that wakes after this must not start the send.
    pub expires_at: Time,
    pub lease_until: Time,
}
