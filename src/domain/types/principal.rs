//! Those who act: operators with their roles, and agents with their grants.

use crate::domain::value::error::Error;
use crate::domain::value::ids::GroupName;
use crate::domain::value::time::Time;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

use super::step::Tier;
use crate::domain::log::chain::PublicKey;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::text::list;

crate::domain::words! {
    pub enum Role { Support, Approver, BatchApprover, Reviewer, Admin }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operator {
    pub name: Name,
    pub roles: Vec<Role>,
    /// Empty means every tenant.
    pub tenants: Vec<Tenant>,
    #[serde(default)]
    pub groups: Vec<GroupName>,
    /// For a person who signs in, the key of their last sign-in. The directory knows the others.
    pub public_key: PublicKey,
    pub revoked: bool,
    /// `None` for an operator whom an admin has added with a key that lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
}

/// A person at the company's OpenID Connect provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub issuer: String,
    pub client_id: String,
    pub subject: String,
    /// By the provider's group that gave them. The operator's roles, groups and tenants are the sum of these.
    pub rights: BTreeMap<String, Rights>,
}

/// The key that one sign-in has bound to a person.
#[derive(Clone, Debug)]
pub struct SignIn {
    pub public_key: PublicKey,
    pub at: Time,
    pub until: Time,
    /// The digest of its identity token.
    pub token: Digest,
}

/// Roles and groups that hold for some tenants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub roles: Vec<Role>,
    pub groups: Vec<GroupName>,
    /// Empty means every tenant.
    pub tenants: Vec<Tenant>,
}

pub fn tenants_in_words(tenants: &[Tenant]) -> String {
    if tenants.is_empty() {
        "all tenants".into()
    } else {
        Vec::from_iter(tenants.iter().map(Tenant::as_str)).join(", ")
    }
}

impl Rights {
    pub fn cover(&self, tenant: &Tenant) -> bool {
        self.tenants.is_empty() || self.tenants.contains(tenant)
    }

    /// Whether they give all that `other` gives.
    pub fn include(&self, other: &Rights) -> bool {
        let reach_as_far =
            self.tenants.is_empty() || (!other.tenants.is_empty() && other.tenants.iter().all(|it| self.cover(it)));
        reach_as_far
            && other.roles.iter().all(|role| self.roles.contains(role))
            && other.groups.iter().all(|group| self.groups.contains(group))
    }

    /// `approver and support for acme, in finance`
    pub fn in_words(&self) -> String {
        let tenants = tenants_in_words(&self.tenants);
        let (roles, groups) =
            (list(self.roles.iter().map(Role::to_string)), list(self.groups.iter().map(GroupName::as_str)));
        match (self.roles.is_empty(), self.groups.is_empty()) {
            (true, _) => format!("in {groups} for {tenants}"),
            (false, true) => format!("{roles} for {tenants}"),
            (false, false) => format!("{roles} for {tenants}, in {groups}"),
        }
    }
}

impl Operator {
    /// `None` if the account has no role.
    pub fn of_account(name: Name, account: Account, public_key: PublicKey) -> Option<Operator> {
        let all = || account.rights.values();
        // A group without a role shows no tenant.
        let with_roles = || all().filter(|rights| !rights.roles.is_empty());
        let roles = IndexSet::<Role>::from_iter(all().flat_map(|rights| rights.roles.clone()));
        let groups = BTreeSet::from_iter(all().flat_map(|rights| rights.groups.clone()));
        let mut tenants = BTreeSet::from_iter(with_roles().flat_map(|rights| rights.tenants.clone()));
        if with_roles().any(|rights| rights.tenants.is_empty()) {
            tenants.clear();
        }
        (!roles.is_empty()).then(|| Operator {
            name,
            roles: Vec::from_iter(roles),
            tenants: Vec::from_iter(tenants),
            groups: Vec::from_iter(groups),
            public_key,
            revoked: false,
            account: Some(account),
        })
    }

    /// The same person with only those of their account's rights that are `kept`.
    pub fn with_rights(&self, is_kept: impl Fn(&String, &Rights) -> bool) -> Operator {
        let Some(mut account) = self.account.clone() else { return self.clone() };
        account.rights.retain(|group, rights| is_kept(group, rights));
        // With no role left they keep their tenants, since none would mean all.
        let with_none =
            Operator { roles: Vec::new(), groups: Vec::new(), account: Some(account.clone()), ..self.clone() };
        let reduced = Operator::of_account(self.name.clone(), account, self.public_key).unwrap_or(with_none);
        Operator { revoked: self.revoked, ..reduced }
    }

    /// Whoever approves for one tenant and reviews another must not approve for both.
    pub fn rights(&self) -> Vec<Rights> {
        match &self.account {
            Some(account) => account.rights.values().cloned().collect(),
            None => {
                vec![Rights { roles: self.roles.clone(), groups: self.groups.clone(), tenants: self.tenants.clone() }]
            }
        }
    }

    pub fn roles_in(&self, tenant: &Tenant) -> Vec<Role> {
        self.rights().into_iter().filter(|rights| rights.cover(tenant)).flat_map(|rights| rights.roles).collect()
    }

    pub fn groups_in(&self, tenant: &Tenant) -> Vec<GroupName> {
        let own = self.rights().into_iter().filter(|rights| rights.cover(tenant)).flat_map(|rights| rights.groups);
        Vec::from_iter(BTreeSet::from_iter(own))
    }

    /// The roles that they have for every tenant that they see.
    pub fn roles_throughout(&self) -> Vec<Role> {
        let everywhere = |role: &Role| self.rights().iter().any(|it| it.tenants.is_empty() && it.roles.contains(role));
        let in_each = |role: &Role| {
            !self.tenants.is_empty() && self.tenants.iter().all(|tenant| self.roles_in(tenant).contains(role))
        };
        self.roles.iter().copied().filter(|role| everywhere(role) || in_each(role)).collect()
    }

    pub fn sees(&self, tenant: &Tenant) -> bool {
        self.tenants.is_empty() || self.tenants.contains(tenant)
    }

    /// Their tenants, in words.
    pub fn reach(&self) -> String {
        tenants_in_words(&self.tenants)
    }

    /// For what may touch any of their tenants.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.roles_throughout().contains(&role) { Ok(()) } else { Err(self.lacks(role, "all their tenants")) }
    }

    /// Whoever may decide some of a tenant's cases may also undo and correct its writes.
    pub fn may_repair(&self, tenant: &Tenant) -> Result<()> {
        let roles = self.roles_in(tenant);
        let role = [Role::Approver, Role::BatchApprover].into_iter().find(|role| roles.contains(role));
        self.may_decide(role.unwrap_or(Role::Support), tenant)
    }

    pub fn may_decide(&self, role: Role, tenant: &Tenant) -> Result<()> {
        if !self.sees(tenant) {
            return Err(Kind::Forbidden.because(format!("this is not a tenant of {}", self.name)));
        }
        if self.roles_in(tenant).contains(&role) { Ok(()) } else { Err(self.lacks(role, tenant.as_str())) }
    }

    fn lacks(&self, role: Role, tenants: &str) -> Error {
        let there = if self.roles.contains(&role) { format!(" for {tenants}") } else { String::new() };
        Kind::Forbidden
            .because(format!("this needs the `{role}` role, which {} does not have{there}", self.name))
            .hint("Ask a colleague who has it.")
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
