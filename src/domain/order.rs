//! What an operator signs that is no decision on a case. It takes the same way to a worker.

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::ids::{DecisionId, Name, PolicyId, RunId, Tenant};
use super::policy::Policy;
use super::roster::{Operator, Role};
use super::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub id: DecisionId,
    pub operator: Name,
    pub ordered_at: Time,
    pub command: Command,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Run { run: RunId, order: RunOrder },
    GrantPolicy(Box<Policy>),
    RevokePolicy(PolicyId),
}

super::words! {
    pub enum RunOrder { Pause, Resume, Cancel }
}

impl Command {
    /// Whether `operator` may give it, where it concerns `tenant`. Stopping is open to more people than allowing.
    pub fn permit(&self, operator: &Operator, tenant: &Tenant) -> Result<()> {
        let others: &[Role] = match self {
            Command::GrantPolicy(_) => &[],
            Command::RevokePolicy(_) => &[Role::Admin],
            Command::Run { .. } => &[Role::Admin, Role::BatchApprover, Role::Support],
        };
        let role = others.iter().find(|role| operator.roles.contains(role)).unwrap_or(&Role::Approver);
        operator.may_decide(*role, tenant)
    }
}
