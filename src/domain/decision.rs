//! A remedy chosen by an operator, bound to what was shown, and signed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::{Decided, Remedy};
use super::chain::{PublicKey, Purpose, Signature};
use super::digest::{Commitment, Digest, Payload};
use super::error::{Kind, Result};
use super::ids::{CaseId, DecisionId, Name, RunId, StepId, Tenant};
use super::json::Json;
use super::roster::Roster;
use super::time::{Span, Time};

super::words! {
    /// Where a decision was made, which says how much of the case was put before the operator.
    pub enum Via {
        Workbench,
        /// The command line, after the case was printed.
        Prompt,
        /// The command line with `--yes`. Nothing was printed.
        Script,
        /// With other cases, of which a line or the request was shown.
        Bulk,
    }
}

/// What an operator signs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    pub id: DecisionId,
    pub tenant: Tenant,
    pub run: RunId,
    pub case: CaseId,
    pub version: u32,
    /// The digest of the case's steps, requests and evidence.
    pub manifest: Digest,
    pub operator: Name,
    pub remedy: Remedy,
    pub reason: String,
    /// The [`Values`] that go with the remedy.
    pub values: Commitment,
    /// The page that was shown.
    pub shown: Commitment,
    pub via: Via,
    pub spent_ms: Span,
    pub decided_at: Time,
}

impl Statement {
    pub fn decided(&self) -> Decided {
        Decided {
            decision: self.id,
            operator: self.operator.clone(),
            remedy: self.remedy,
            reason: self.reason.clone(),
            version: self.version,
            decided_at: self.decided_at,
        }
    }
}

/// What an operator filled in for a remedy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Values {
    /// For `edit`: the changed parameters of each edited step, by its place in the run.
    pub params: IndexMap<usize, Json>,
    /// For `applied`, and `done` by hand: the result that the system would have given.
    pub result: Option<Json>,
    /// For `wait`.
    pub wait_ms: Option<Span>,
    /// For a batch: the items whose requests were put before the operator.
    pub opened: Vec<StepId>,
    pub left_out: Vec<StepId>,
}

/// What was put before an operator. `P` is the page as data.
#[derive(Serialize, Deserialize)]
pub struct Shown<P = serde::de::IgnoredAny> {
    /// False for a script, whose operator saw nothing.
    pub displayed: bool,
    pub shows_other_runs: bool,
    pub lines: Vec<String>,
    pub page: P,
}

/// What a worker answers to a look at masked values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revealed {
    pub values: BTreeMap<String, String>,
    /// The masks that need a second person's approval.
    pub hidden: BTreeSet<String>,
    /// The case that asks for it, while that is open.
    pub asked_in: Option<CaseId>,
}

/// A statement in the very bytes that were signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signed {
    pub statement: String,
    pub signature: Signature,
}

impl Signed {
    /// Reads the statement without vouching for it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.statement)
            .map_err(|error| Kind::Damaged.because(format!("the decision cannot be read: {error}")))
    }

    pub fn is_by(&self, purpose: Purpose, key: &PublicKey) -> bool {
        key.verifies(purpose, self.statement.as_bytes(), &self.signature)
    }

    /// Fails unless `operator` is in good standing, and signed it.
    pub fn require_by(&self, purpose: Purpose, operator: &Name, roster: &Roster) -> Result<()> {
        match self.is_by(purpose, &roster.operator(operator)?.public_key) {
            true => Ok(()),
            false => Err(Kind::Forbidden.because(format!("the signature is not {operator}'s"))),
        }
    }
}

/// What a desk hands to a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub signed: Signed,
    pub values: Payload,
    pub shown: Payload,
}

impl Decision {
    /// The statement, if an operator in good standing signed it and these very payloads.
    pub fn verify(&self, roster: &Roster) -> Result<Statement> {
        let statement: Statement = self.signed.read()?;
        self.signed.require_by(Purpose::Decision, &statement.operator, roster)?;
        if (statement.values, statement.shown) != (self.values.commitment(), self.shown.commitment()) {
            return Err(Kind::Forbidden.because("the decision's values or page are not those that were signed"));
        }
        Ok(statement)
    }
}
