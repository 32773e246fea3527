//! A remedy chosen by an operator, bound to what was shown, and signed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::{Decided, Remedy};
use crate::domain::log::chain::{PublicKey, Purpose, Signature};
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, Name, RunId, StepId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payload};
use crate::domain::value::time::{Span, Time};

crate::domain::words! {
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
    /// Empty as it is signed, since `typed` stands for it.
    pub reason: String,
    /// See [`set_aside`]. A statement of format 1 has its reason in it instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<Commitment>,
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
            groups: Vec::new(),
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
    /// For `wait`. A decision of the first release that still waits for a worker has the first.
    pub wait_ms: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_until: Option<Time>,
    /// For a batch: the items whose requests were put before the operator.
    pub opened: Vec<StepId>,
    pub left_out: Vec<StepId>,
    /// For those of `left_out` that have a reason of their own. The others take the decision's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<LeftOutBecause>,
}

/// One reason, and the items of a batch that were left out for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOutBecause {
    pub reason: String,
    pub steps: BTreeSet<StepId>,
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
    /// The payloads that it names and that were not kept, because the operator typed a sensitive value into them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Commitment>,
}

/// Moves what an operator typed into a payload. They sign only its commitment, so that the text can be masked or
/// erased and the signature still holds.
pub fn set_aside(text: &mut String, salt: impl FnOnce() -> Digest) -> Option<Payload> {
    let text = std::mem::take(text);
    (!text.is_empty()).then(|| Payload { salt: salt(), json: to_json(&text) })
}

/// Undoes [`set_aside`], if `typed` is the payload that was `signed`.
pub fn put_back(text: &mut String, signed: Option<Commitment>, typed: Option<&Payload>) -> Result<()> {
    if signed != typed.map(Payload::commitment) {
        return Err(Kind::Forbidden.because("the text that came with it is not the one that was signed"));
    }
    if let Some(typed) = typed {
        *text = typed.read()?;
    }
    Ok(())
}

impl Signed {
    pub fn new(statement: String, signature: Signature) -> Signed {
        Signed { statement, signature, withheld: Vec::new() }
    }

    /// The payloads of the operator's text and of their values, as far as they were kept.
    pub fn kept_payloads(&self) -> [Option<Commitment>; 2] {
        #[derive(Default, Deserialize)]
        struct Named {
            typed: Option<Commitment>,
            values: Option<Commitment>,
        }
        let Named { typed, values } = self.read().unwrap_or_default();
        [typed, values].map(|named| named.filter(|named| !self.withheld.contains(named)))
    }

    /// Reads the statement without vouching for it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.statement)
            .map_err(|error| Kind::Damaged.because(format!("the decision cannot be read: {error}")))
    }

    pub fn is_by(&self, purpose: Purpose, key: &PublicKey) -> bool {
        key.verifies(purpose, self.statement.as_bytes(), &self.signature)
    }
}

/// What an operator's session hands to a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub signed: Signed,
    pub values: Payload,
    pub shown: Payload,
    pub typed: Option<Payload>,
}

impl Decision {
    /// The statement with its reason, without vouching for it.
    pub fn statement(&self) -> Result<Statement> {
        let mut statement: Statement = self.signed.read()?;
        put_back(&mut statement.reason, statement.typed, self.typed.as_ref())?;
        Ok(statement)
    }
}
