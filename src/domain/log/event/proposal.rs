//! What is on record about a run as its agent asked for it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use crate::domain::types::call_session::CallSession;
use crate::domain::types::repair::WriteRef;
use crate::domain::types::run::RunKind;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{Name, RunId, StepId, Tenant, TicketId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

/// What the agent says of the model behind a run. It is a claim, not evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub model_id: Option<String>,
    pub prompt_hash: Option<String>,
    pub tool_version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub tenant: Tenant,
    pub agent: Name,
    /// The operator who submitted it from their own home, and so cannot be one of its two approvers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<Name>,
    /// The operator whom `on_behalf_of` names, which may be masked itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beneficiary: Option<Name>,
    pub kind: RunKind,
    pub goal: Option<String>,
    pub contract_version: u32,
    pub steps: usize,
    /// How many different targets the steps have.
    pub targets: usize,
    /// Whether the agent said that it means to repeat an earlier write.
    pub repeat: bool,
    pub model: Model,
    /// The user's request, the model's rationale and the rest of the agent's `context`.
    pub context: Option<Commitment>,
    pub elevation: Option<ElevationRequest>,
    /// Whether the agent says that its user knows how many targets there are.
    pub targets_confirmed: bool,
    /// The ticket under which a sub-agent submitted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<TicketId>,
    /// For a call that a guard holds: a keyed hash of how that guard reaches its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Digest>,
    /// For the same: the session in which it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Box<CallSession>>,
    /// What an agent framework calls the tool call that it was made for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// Where its caller runs its functions, if that sets them apart from the same calls elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Digest>,
    /// Whether its agent is told of its end by a webhook.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub notifies: bool,
    /// How long it may be under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_ms: Option<Span>,
    /// When its user gave the instruction, if the agent says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructed_at: Option<Time>,
    /// The run that was ended, to start over with this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensates: Option<Amends>,
    /// The write that an operator corrects with this run. `agent` is then that operator's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrects: Option<Box<WriteRef>>,
    /// How `submit` understood the file that its steps come from: its sheet, its units and the columns it ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<String>,
    /// The W3C trace context that it came in, by the names of its headers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub trace: BTreeMap<String, String>,
}

impl Proposal {
    /// Whether `operator` submitted the run, or is the user on whose behalf it runs.
    pub fn is_requested_by(&self, operator: &Name, on_behalf_of: Option<&str>) -> bool {
        let is_user = on_behalf_of.is_some_and(|user| Name::of_person(user) == Name::of_person(operator.as_str()));
        is_user || [&self.requester, &self.beneficiary].iter().any(|name| name.as_ref() == Some(operator))
    }

    /// An operator may have the same name as an agent.
    pub fn is_by_agent(&self, name: &Name) -> bool {
        self.agent == *name && self.corrects.is_none()
    }

    /// For a run that only asks.
    pub fn without_steps(tenant: Tenant, agent: Name, contract_version: u32) -> Proposal {
        Proposal {
            tenant,
            agent,
            requester: None,
            beneficiary: None,
            call_id: None,
            place: None,
            kind: RunKind::Batch,
            goal: None,
            contract_version,
            steps: 0,
            targets: 0,
            repeat: false,
            model: Model::default(),
            context: None,
            elevation: None,
            targets_confirmed: false,
            ticket: None,
            launch: None,
            session: None,
            notifies: false,
            budget_ms: None,
            instructed_at: None,
            replaces: None,
            compensates: None,
            corrects: None,
            reading: None,
            trace: BTreeMap::new(),
        }
    }
}

/// The write that a run makes up for, and why the contract chose these steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Amends {
    pub run: RunId,
    pub step: StepId,
    pub intent: String,
    /// The row of the action's `compensations`, from 1.
    pub row: usize,
}

/// The agent asks that a person let this run go beyond its grants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElevationRequest {
    pub reason: String,
    pub for_ms: Span,
}
