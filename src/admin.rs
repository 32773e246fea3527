//! What only an admin may change: the installation's keys, its operators and agents, and the contract.

use crate::domain::types::principal::Rights;
use crate::domain::value::ids::GroupName;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::contract::{Contract, refuse_written_credentials};
use crate::domain::log::chain::{Chain, KeyTerm, PublicKey};
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::types::principal::{Agent, Operator, Role};
use crate::domain::types::step::Tier;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::payload::Payloads;
use crate::home::{Keyring, new_token};
use crate::registry::changes::directory_keeps_changing;
use crate::registry::{Identity, Registry};
use crate::store::{Change, INSTALLATION_SCOPE, MOST_CONFLICTS, Store};

pub struct NewAgent {
    pub name: Name,
    pub tenant: Tenant,
    pub allow: Vec<String>,
    pub max_tier: Tier,
}

/// Each change is an event in the installation's chain.
pub struct Admin {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub rng: Arc<dyn Rng>,
    pub keys: Keyring,
    pub registry: Arc<Registry>,
    pub identity: Arc<Identity>,
}

impl Admin {
    /// Puts a new generation of keys to use. The old ones stay, for what they have sealed and signed.
    pub async fn rotate_keys(&self, admin: &Name) -> Result<KeyTerm> {
        self.identity.require_admin(admin).await?;
        let (key_id, public_key) = self.keys.require()?.add_generation(&*self.rng)?;
        for _ in 0..MOST_CONFLICTS {
            let directory = self.registry.directory().await?;
            let mut from = BTreeMap::from([(Chain::Installation, directory.version + 2)]);
            // From this event on, a writer that has not seen the directory yet takes up the new key too.
            let known = self.store.heads().await?.into_iter().filter_map(|(chain, _)| chain.parse().ok());
            let chains = directory.agents.values().map(|agent| Chain::Tenant(agent.tenant.clone())).chain(known);
            for chain in chains.filter(|chain| *chain != Chain::Installation).collect::<BTreeSet<_>>() {
                let turn = Entry::outside_run(
                    self.clock.now(),
                    Actor::Operator(admin.clone()),
                    EventKind::KeyTurned { key_id },
                );
                let _ = self.store.commit(Change::outside_run(chain.clone(), vec![turn])).await?;
                from.insert(chain.clone(), self.store.length_of(&chain).await?);
            }
            let term = KeyTerm { key_id, public_key, from };
            let rotated = vec![EventKind::KeyRotated { term: term.clone() }];
            if self
                .registry
                .append(Actor::Operator(admin.clone()), directory.version, rotated, Payloads::default())
                .await?
            {
                return self.registry.directory().await.map(|_| term);
            }
        }
        Err(directory_keeps_changing())
    }

    /// Without a `public_key`, a key is made in this home.
    pub async fn add_operator(
        &self,
        admin: &Name,
        name: &Name,
        roles: &[Role],
        tenants: &[Tenant],
        groups: &[GroupName],
        public_key: Option<PublicKey>,
    ) -> Result<()> {
        let make = |directory: &Directory| {
            if directory.is_name_taken(name) {
                return Err(Kind::Conflict
                    .because(format!("the operator's name {name} is taken"))
                    .hint("Choose another."));
            }
            let public_key = public_key.map_or_else(|| self.identity.own_key(name), Ok)?;
            if let Some(owner) = directory.operators.values().find(|operator| operator.public_key == public_key) {
                return Err(
                    Kind::Conflict.because(format!("that key is {}'s, and two operators never share one", owner.name))
                );
            }
            let roles = roles.to_vec();
            let tenants = tenants.to_vec();
            Ok(EventKind::OperatorSet {
                operator: Operator {
                    name: name.clone(),
                    roles,
                    tenants,
                    groups: groups.to_vec(),
                    public_key,
                    revoked: false,
                    account: None,
                },
            })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(drop)
    }

    /// An approval that rests on a group that they leave, and that has not been used, is void.
    pub async fn set_groups(&self, admin: &Name, name: &Name, groups: &[GroupName]) -> Result<()> {
        let make = |directory: &Directory| {
            let operator = directory.operator(name)?;
            if operator.account.is_some() {
                return Err(Kind::Conflict
                    .because(format!("{name} signs in, and so has the groups that `[sso]` gives"))
                    .hint("Change their groups at your provider."));
            }
            Ok(EventKind::OperatorSet { operator: Operator { groups: groups.to_vec(), ..operator.clone() } })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(drop)
    }

    /// Ends each of their sign-ins. They can sign in again.
    pub async fn sign_out(&self, admin: &Name, name: &Name) -> Result<()> {
        self.identity.require_admin(admin).await?;
        if self.registry.directory().await?.operator(name)?.account.is_none() {
            return Err(Kind::Conflict
                .because(format!("{name} does not sign in, and has a key that lasts"))
                .hint("`indoubt operators revoke` ends that."));
        }
        self.registry.sign_out(Actor::Operator(admin.clone()), name, "an admin has signed them out").await
    }

    pub async fn revoke_operator(&self, admin: &Name, name: &Name) -> Result<()> {
        let make = |directory: &Directory| {
            let operator = Operator { revoked: true, ..directory.operator(name)?.clone() };
            let stays = |other: &Operator| {
                other.name != *name && !other.revoked && other.account.is_none() && other.roles.contains(&Role::Admin)
            };
            match directory.operators.values().any(stays) {
                true => Ok(EventKind::OperatorSet { operator }),
                false => {
                    Err(Kind::Conflict.because(format!("{name} is the last admin")).hint("Add another admin first."))
                }
            }
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(drop)
    }

    /// Returns the agent's token. Only its digest is kept.
    pub async fn add_agent(&self, admin: &Name, new: &NewAgent) -> Result<String> {
        let (token, token_digest) = new_token(&*self.rng, "idt");
        let make = |directory: &Directory| {
            let NewAgent { name, tenant, allow, max_tier } = new;
            if directory.agent(name).is_ok() {
                let taken = Kind::Conflict.because(format!("there is already an agent {name}"));
                return Err(
                    taken.hint("Use `agents rotate` for a new token, or revoke it and add it again with other grants.")
                );
            }
            let name = name.clone();
            let tenant = tenant.clone();
            let allow = allow.clone();
            Ok(EventKind::AgentSet {
                agent: Agent { name, tenant, allow, max_tier: *max_tier, token_digest, revoked: false },
            })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(|_| token)
    }

    pub async fn rotate_agent(&self, admin: &Name, name: &Name) -> Result<String> {
        let (token, token_digest) = new_token(&*self.rng, "idt");
        let make = |directory: &Directory| {
            Ok(EventKind::AgentSet { agent: Agent { token_digest, ..directory.agent(name)?.clone() } })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(|_| token)
    }

    /// Lets a token work again that a loss of events has suspended.
    pub async fn resume_agent(&self, admin: &Name, name: &Name) -> Result<()> {
        let make = |directory: &Directory| {
            let agent = directory.agent(name)?.clone();
            if !directory.losses.suspended.contains(name) {
                return Err(Kind::Conflict.because(format!("the token of {name} is not suspended")));
            }
            Ok(EventKind::AgentSet { agent })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(drop)
    }

    pub async fn revoke_agent(&self, admin: &Name, name: &Name) -> Result<()> {
        let make = |directory: &Directory| {
            Ok(EventKind::AgentSet { agent: Agent { revoked: true, ..directory.agent(name)?.clone() } })
        };
        self.identity.amend(admin, Payloads::default(), make).await.map(drop)
    }

    /// Records `text` as the newest contract, unless it is that already. Returns its version.
    pub async fn apply_contract(&self, admin: &Name, text: &str, file: &str) -> Result<u32> {
        let contract = Contract::parse(text, file)?;
        let shifts = contract.shifts_from(&self.registry.newest_contract().await.unwrap_or_default());
        refuse_written_credentials(text, file)?;
        self.identity.identify(admin).await?.0.require(Role::Admin)?;
        let mut payloads = Payloads::default();
        let text = payloads.insert(self.keys.require()?.payload(INSTALLATION_SCOPE, &text));
        if self.registry.directory().await?.edition().applied != Some(text) {
            let make = |directory: &Directory| {
                Ok(EventKind::ContractApplied {
                    version: directory.contract_version() + 1,
                    text,
                    shifts: shifts.clone(),
                })
            };
            self.identity.amend(admin, payloads, make).await?;
        }
        let directory = self.registry.directory().await?;
        for (name, account) in directory.operators.iter().filter_map(|(name, it)| Some((name, it.account.as_ref()?))) {
            let sso = contract.sso.as_ref().filter(|sso| sso.is_provider_of(account));
            let is_kept = |group: &String, rights: &Rights| {
                sso.and_then(|sso| sso.rights.get(group)).is_some_and(|now| now.include(rights))
            };
            let why = "the contract has taken rights from one of their groups";
            self.registry.take_rights(Actor::Operator(admin.clone()), name, is_kept, why).await?;
        }
        Ok(directory.contract_version())
    }
}
