//! Checks a standing policy against the contract, and finds those that may cover an agent's steps.

use std::sync::Arc;

use super::Planning;
use crate::contract::Condition;
use crate::domain::log::event::Proposal;
use crate::domain::state::directory::Directory;
use crate::domain::types::claim::require_words;
use crate::domain::types::policy::Policy;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;

impl Planning {
    /// Operator and worker both ask.
    pub async fn check_policy(&self, policy: &Policy, directory: &Directory) -> Result<Condition> {
        let contract = self.registry.contract(directory.contract_version()).await?;
        let action = contract.action(&policy.action)?;
        action.require_policies()?;
        let invalid = |why: &str| Err(Kind::Invalid.because(why));
        let currency = action.params.money().next().map(|(_, unit)| unit.money.currency());
        let capped = policy.max_amount.as_ref().map(|cap| cap.currency.as_str());
        let lasts = policy.expires_at - self.clock.now();
        policy.agent.iter().try_for_each(|agent| directory.agent_of(&policy.tenant, agent).map(drop))?;
        match policy.max_count {
            _ if !directory.agents.values().any(|agent| agent.tenant == policy.tenant) => {
                invalid("no agent has that tenant")
            }
            0 => invalid("the count must be at least 1"),
            _ if currency.is_some() && capped.is_none() => {
                invalid("this action has money, so its policy needs a cap on the total")
            }
            _ if currency.is_none() && capped.is_some() => invalid("this action has no money to cap"),
            _ if currency.flatten().is_some_and(|own| Some(own) != capped) => {
                invalid("this action has another currency")
            }
            _ if policy.max_amount.as_ref().is_some_and(|cap| cap.minor <= 0) => {
                invalid("the total must be above zero")
            }
            _ if lasts.millis() <= 0 || lasts > limits::LONGEST_POLICY => invalid("a policy must expire within a year"),
            _ => require_words(&policy.reason, "a policy's reason").and_then(|()| action.condition(&policy.when)),
        }
    }

    /// The policies in force for a run's agent, the oldest first. One that no longer fits the contract covers nothing.
    pub(super) async fn policies_for(
        &self,
        run: &Proposal,
        directory: &Directory,
    ) -> Result<Vec<(Policy, Arc<Condition>)>> {
        let contract = self.registry.contract(directory.contract_version()).await?;
        let mut found = Vec::new();
        for standing in
            directory.policies.values().filter(|standing| directory.end_of(standing, self.clock.now()).is_none())
        {
            let policy = &standing.policy;
            if policy.tenant == run.tenant && policy.agent.as_ref().is_none_or(|agent| *agent == run.agent) {
                let compile = || {
                    contract.action(&policy.action).and_then(|action| action.condition(&policy.when)).ok().map(Arc::new)
                };
                let mut compiled = self.conditions.lock().await;
                let condition = compiled.entry((policy.id, directory.contract_version())).or_insert_with(compile);
                found.extend(condition.clone().map(|condition| (policy.clone(), condition)));
            }
        }
        Ok(found)
    }
}
