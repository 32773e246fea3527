//! What an operator may see of the installation's directory.

use crate::domain::log::event::Actor;
use crate::domain::value::error::Kind;
use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::domain::log::chain::PublicKey;
use crate::domain::types::mode::Shifted;
use crate::domain::types::principal::Operator;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, Tenant};

#[derive(Serialize, Deserialize)]
pub struct AgentRow {
    pub name: Name,
    pub tenant: Tenant,
    pub allow: Vec<String>,
    pub max_tier: Tier,
    pub revoked: bool,
    /// Whether its token is refused since a rollback, until an admin resumes it.
    pub suspended: bool,
}

impl LocalService {
    /// Those who share a tenant with the operator, each with only the tenants that they share.
    pub(super) async fn operators(&self) -> Result<Vec<Operator>> {
        let directory = self.registry.directory().await?;
        let asker = directory.operator(&self.name)?;
        let as_seen = |other: &Operator| {
            let tenants = Vec::from_iter(other.tenants.iter().filter(|tenant| asker.sees(tenant)).cloned());
            let mut seen = Operator { tenants, ..other.clone() };
            if let Some(account) = seen.account.as_mut().filter(|_| !asker.tenants.is_empty()) {
                // The names of the provider's groups can tell of other tenants too.
                account.rights.clear();
                seen.roles.retain(|role| asker.tenants.iter().any(|tenant| other.roles_in(tenant).contains(role)));
                seen.groups.retain(|group| asker.tenants.iter().any(|tenant| other.groups_in(tenant).contains(group)));
            }
            (other.tenants.is_empty() || !seen.tenants.is_empty()).then_some(seen)
        };
        Ok(directory.operators.values().filter_map(as_seen).collect())
    }

    pub(super) async fn sign_out(&self) -> Result<()> {
        if self.operator().await?.account.is_none() {
            return Err(Kind::Conflict.because(format!("{} has not signed in, and has a key that lasts", self.name)));
        }
        self.registry.sign_out(Actor::Operator(self.name.clone()), &self.name, "they have logged out").await
    }

    pub(super) async fn agents(&self) -> Result<Vec<AgentRow>> {
        let directory = self.registry.directory().await?;
        let operator = directory.operator(&self.name)?;
        let visible = directory.agents.values().filter(|agent| operator.sees(&agent.tenant));
        let rows = visible.map(|agent| AgentRow {
            name: agent.name.clone(),
            tenant: agent.tenant.clone(),
            allow: agent.allow.clone(),
            max_tier: agent.max_tier,
            revoked: agent.revoked,
            suspended: directory.losses.suspended.contains(&agent.name),
        });
        Ok(rows.collect())
    }

    /// Every change of a mode that applies to one of the operator's tenants, the oldest first.
    pub(super) async fn mode_history(&self) -> Result<Vec<Shifted>> {
        let directory = self.registry.directory().await?;
        let operator = directory.operator(&self.name)?;
        let is_visible = |change: &&Shifted| change.shift.tenant.as_ref().is_none_or(|tenant| operator.sees(tenant));
        Ok(directory.shifts.iter().filter(is_visible).cloned().collect())
    }

    pub(super) async fn contract_version(&self) -> Result<u32> {
        self.operator().await?;
        Ok(self.registry.directory().await?.contract_version())
    }

    /// Its public keys, the oldest first. That one verifies this installation's bundles.
    pub(super) async fn installation_keys(&self) -> Result<Vec<PublicKey>> {
        self.operator().await?;
        Ok(self.registry.directory().await?.public_keys())
    }
}
