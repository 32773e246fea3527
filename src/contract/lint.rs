//! What an owner of the contract should know: the risk list, and warnings.

use crate::domain::state::directory::Directory;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

use super::action::Action;
use super::{Access, Contract, System};
use crate::domain::types::mode::Mode;
use crate::domain::types::step::Tier;
use crate::domain::value::json::Json;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Risk {
    pub action: String,
    pub system: String,
    pub tier: Tier,
    pub blast_radius: String,
    /// As the contract declares it.
    pub mode: Mode,
    pub loosest_mode: Mode,
    /// `always`, `unless a policy covers it`, `by rule` or `never`.
    pub confirmation: String,
    /// The strength of its undo.
    pub undo: String,
    /// What settles it when a reply is lost.
    pub lost_reply: String,
    /// Whether a standing policy may take the approver's place.
    pub policies: bool,
    pub rules: Vec<String>,
    /// Whether its system has one credential for reads and writes.
    pub coarse_credential: bool,
    /// Whether a guard drafted it.
    pub drafted: bool,
}

/// What the contract itself tells of an action's blast radius.
fn reach(action: &Action) -> String {
    let what = match action.tier {
        _ if action.message.is_some() => "a message to its recipients, through",
        Tier::Financial => "money, on one target in",
        Tier::External => "the outside world, through",
        Tier::Rewritable | Tier::Reversible => "one target in",
    };
    format!("{what} {}", action.system)
}

impl Contract {
    /// Every action, the most dangerous first.
    pub fn risks(&self, env: &Json) -> Vec<Risk> {
        let mut risks: Vec<Risk> = self.actions.values().map(|action| self.risk(action, env)).collect();
        risks.sort_by_key(|risk| std::cmp::Reverse(risk.tier));
        risks
    }

    fn risk(&self, action: &Action, env: &Json) -> Risk {
        let asks = action.rules.iter().any(|rule| rule.then != super::action::Consequence::Deny);
        let read_tells =
            !action.tier.is_irreversible() && action.read.as_ref().is_some_and(|read| read.can_prove_a_write());
        Risk {
            action: action.name.clone(),
            system: action.system.clone(),
            tier: action.tier,
            blast_radius: action.blast_radius.clone().unwrap_or_else(|| reach(action)),
            mode: action.modes.declared,
            loosest_mode: action.modes.loosest,
            confirmation: match (action.modes.declared < Mode::Auto, asks) {
                _ if action.staged || action.modes.declared == Mode::Propose => "always",
                (true, _) if action.policies => "unless a policy covers it",
                (true, _) => "always",
                (false, true) => "by rule",
                (false, false) => "never",
            }
            .into(),
            undo: action.undo.as_ref().map_or("none".into(), |undo| undo.strength.to_string()),
            lost_reply: match (&action.probe, self.idempotency_window(action)) {
                (Some(_), _) => "probe",
                (None, _) if read_tells => "read",
                (None, _) if action.ending.is_some() => "callback",
                (None, Some(_)) if !action.at_most_once => "idempotent resend",
                (None, _) => "a person",
            }
            .into(),
            policies: action.policies,
            coarse_credential: self.system_of(action).has_coarse_credential(env),
            drafted: action.drafted,
            rules: action.rules.iter().map(|rule| format!("{} if {}", rule.then, rule.when.text)).collect(),
        }
    }

    /// `env` is the environment that a worker would have.
    pub fn unset_variables(&self, env: &Json) -> IndexSet<String> {
        let mut warnings = IndexSet::new();
        for (name, system) in &self.systems {
            let unset = |tenant| [Access::Read, Access::Write].map(|access| system.endpoint(tenant, access, env).err());
            warnings.extend(
                system
                    .tenants()
                    .flat_map(unset)
                    .flatten()
                    .map(|why| format!("system {name}: {why} here, and a worker needs it")),
            );
            let keys = system.callbacks.iter().flat_map(|callbacks| callbacks.keys(env));
            warnings.extend(keys.filter_map(|(_, keys)| Some(format!("the callbacks of {name}: {}", keys.err()?))));
        }
        for (what, webhook) in self.all_webhooks() {
            warnings.extend(webhook.resolve(env).err().map(|why| format!("{what}: {why}")));
        }
        warnings
    }

    /// Whether `env` has what reading any of its systems takes, or any of their sandboxes.
    pub fn can_read(&self, sandboxes: bool, env: &Json) -> bool {
        let needs_keys = |system: &&System| system.routes().any(|route| route.secret_variables().next().is_some());
        let can_read = |system: &System| match sandboxes {
            true => system.sandbox(Access::Read, env).is_some_and(|endpoint| endpoint.is_ok()),
            false => system.tenants().any(|tenant| system.endpoint(tenant, Access::Read, env).is_ok()),
        };
        let mut locked = self.systems.values().filter(needs_keys).peekable();
        locked.peek().is_none() || locked.any(can_read) || (sandboxes && self.systems.values().any(can_read))
    }

    pub fn warnings(&self, env: &Json) -> Vec<String> {
        let mut warnings = self.unset_variables(env);
        for (name, action) in &self.actions {
            if action.read.as_ref().is_some_and(|read| read.versions_whole_body()) {
                warnings.insert(format!(
                    "action {name}: its version is a hash of the whole body, so any change voids an approval; set `state` or `version`"
                ));
            }
            if action.write.only_changes && !action.write.call.is_conditional() {
                warnings.insert(format!(
                    "action {name}: `only_changes` has no effect, since its write does not send `version`; every field is sent"
                ));
            }
            let sends_id = self.idempotency_window(action).is_some() || !action.write.call.fields_of("step").is_empty();
            if !sends_id && action.probe.as_ref().is_some_and(|probe| probe.looks_for_step_id()) {
                warnings.insert(format!("action {name}: its probe looks for `step.id`, which its write never sends"));
            }
            warnings.extend(self.flaw_in_reading_back(action).map(|flaw| format!("action {name}: {flaw}")));
            // A function brings its own probe.
            if action.tier.is_irreversible()
                && !action.is_run_by_caller()
                && self.risk(action, env).lost_reply == "a person"
            {
                warnings.insert(format!("action {name}: it has no probe, so every lost reply goes to a person"));
            }
        }
        warnings.into_iter().collect()
    }

    /// Why it may not show whether the undo of `action` has worked.
    fn flaw_in_reading_back(&self, action: &Action) -> Option<String> {
        let undo = self.undo_of(action).filter(|undo| !undo.is_run_by_caller() && !undo.shows_its_effect())?;
        let remedy = format!("give {} a `probe`, or a `read` with `expect`", undo.name);
        let has_expect = action.read.as_ref().is_some_and(|read| read.has_expect());
        match &action.probe {
            _ if has_expect => None,
            None => Some(format!("its undo cannot be read back, so a reply alone counts as undone; {remedy}")),
            Some(_) if undo.write.call.method() == "DELETE" => None,
            Some(_) => Some(format!(
                "its undo cannot be read back unless it removes or changes the record that the probe finds, and is otherwise \
                reported as not showing; {remedy}"
            )),
        }
    }

    /// The groups and tenants that it names and that nobody has, which are likely misspelt.
    pub fn warnings_of_names(&self, directory: &Directory) -> Vec<String> {
        let added = directory.operators.values().filter(|operator| !operator.revoked && operator.account.is_none());
        let given = Vec::from_iter(self.sso.iter().flat_map(|sso| sso.rights.values()));
        let known = BTreeSet::from_iter(added.flat_map(|it| &it.groups).chain(given.iter().flat_map(|it| &it.groups)));
        let of_alerts = self.alerts.values().flat_map(|sink| &sink.groups);
        let named = BTreeSet::from_iter(self.actions.values().flat_map(Action::groups).chain(of_alerts));
        let mut warnings = Vec::from_iter(named.difference(&known).map(|group| {
            format!("it names the group {group}, and nobody is in it; `indoubt operators groups` or `[sso.groups]` puts people there")
        }));
        let tenants = BTreeSet::from_iter(directory.agents.values().map(|agent| &agent.tenant));
        let of_alerts = self.alerts.values().flat_map(|sink| &sink.tenants);
        let named = BTreeSet::from_iter(given.iter().flat_map(|rights| &rights.tenants).chain(of_alerts));
        if !tenants.is_empty() {
            warnings.extend(
                named.difference(&tenants).map(|tenant| format!("it names the tenant {tenant}, which has no agent")),
            );
        }
        warnings
    }
}
