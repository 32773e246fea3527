//! Those who act: operators with their roles, and agents with their grants.

use serde::{Deserialize, Serialize};

use super::step::Tier;
use crate::domain::log::chain::PublicKey;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, Tenant};

crate::domain::words! {
    pub enum Role { Support, Approver, BatchApprover, Reviewer, Admin }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operator {
    pub name: Name,
    pub roles: Vec<Role>,
    /// Empty means every tenant.
    pub tenants: Vec<Tenant>,
    pub public_key: PublicKey,
    pub revoked: bool,
}

impl Operator {
    pub fn sees(&self, tenant: &Tenant) -> bool {
        self.tenants.is_empty() || self.tenants.contains(tenant)
    }

    /// Their tenants, in words.
    pub fn reach(&self) -> String {
        let tenants: Vec<_> = self.tenants.iter().map(Tenant::as_str).collect();
        if tenants.is_empty() { "all tenants".into() } else { tenants.join(", ") }
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.roles.contains(&role) {
            return Ok(());
        }
        Err(Kind::Forbidden
            .because(format!("this needs the `{role}` role, which {} does not have", self.name))
            .hint("Ask a colleague who has it."))
    }

    /// Whoever may decide some of a tenant's cases may also undo and correct its writes.
    pub fn may_repair(&self, tenant: &Tenant) -> Result<()> {
        let role = [Role::Approver, Role::BatchApprover].into_iter().find(|role| self.roles.contains(role));
        self.may_decide(role.unwrap_or(Role::Support), tenant)
    }

    pub fn may_decide(&self, role: Role, tenant: &Tenant) -> Result<()> {
        if !self.sees(tenant) {
            return Err(Kind::Forbidden.because(format!("this is not a tenant of {}", self.name)));
        }
        self.require(role)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub name: Name,
    pub tenant: Tenant,
    /// Globs over action names.
    pub allow: Vec<String>,
    /// The most dangerous tier that it may use.
    pub max_tier: Tier,
    pub token_digest: Digest,
    pub revoked: bool,
}

/// The grant that allowed a write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub allow: String,
    /// The length of the installation's chain when it was checked.
    #[serde(rename = "roster_version")]
    pub directory_version: i64,
}
