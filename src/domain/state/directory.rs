//! Who may do what: the fold of the installation's chain.

use crate::domain::types::principal::SignIn;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use crate::domain::log::anchor::Release;
use crate::domain::log::chain::{KeyTerm, PublicKey};
use crate::domain::log::event::{Actor, Event, EventKind};
use crate::domain::types::breaker::{Pause, Scope};
use crate::domain::types::loss::Losses;
use crate::domain::types::mode::{Mode, Shift, Shifted};
use crate::domain::types::policy::{Policy, Standing};
use crate::domain::types::principal::{Agent, Grant, Operator, Role};
use crate::domain::types::step::Tier;
use crate::domain::types::tool_lesson::{TaughtTool, ToolLesson};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, Name, PolicyId, Tenant};
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::suggest;
use crate::domain::value::time::Time;

/// What makes up one version of the contract.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Edition {
    /// The file that an operator applied.
    pub applied: Option<Commitment>,
    /// What guards have drafted, by system.
    pub drafts: BTreeMap<String, Commitment>,
    /// By action and tenant, the modes that rules and people have set since the file declared its own.
    pub modes: BTreeMap<(String, Tenant), Mode>,
    pub retired_probes: BTreeSet<String>,
    /// What admins have taught about drafted tools, the oldest first.
    pub taught: Vec<TaughtTool>,
}

impl Edition {
    pub fn texts(&self) -> Vec<Commitment> {
        self.applied.iter().chain(self.drafts.values()).copied().collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Directory {
    pub version: i64,
    /// The hash of its last event.
    pub head: Digest,
    /// The key that it began with.
    pub installation: Option<PublicKey>,
    /// The last is in use.
    pub keys: Vec<KeyTerm>,
    /// The time of the backup that the store was put back to, until a person releases it.
    pub restored: Option<Time>,
    pub releases: Vec<(Name, Release)>,
    pub losses: Losses,
    pub operators: BTreeMap<Name, Operator>,
    /// Those that have ended are kept, for what their keys have signed. The oldest come first.
    pub sign_ins: BTreeMap<Name, Arc<Vec<SignIn>>>,
    pub agents: BTreeMap<Name, Agent>,
    /// Version 1 comes first.
    pub contracts: Vec<Arc<Edition>>,
    pub policies: BTreeMap<PolicyId, Standing>,
    /// Those in force.
    pub pauses: Vec<Pause>,
    /// Every change of a mode, the oldest first.
    pub shifts: Vec<Shifted>,
    /// The orders and decisions that it has taken, so that none can be handed in again.
    pub orders: BTreeSet<DecisionId>,
}

impl Directory {
    pub fn apply(&mut self, event: &Event, hash: Digest) {
        self.version = event.seq;
        self.head = hash;
        match &event.entry.kind {
            EventKind::Installed { public_key } if self.installation.is_none() => {
                self.installation = Some(*public_key);
                self.keys.push(KeyTerm { key_id: 1, public_key: *public_key, from: BTreeMap::new() });
            }
            EventKind::KeyRotated { term } => self.keys.push(term.clone()),
            EventKind::StoreRestored { backup_at } => {
                self.restored = Some(*backup_at);
                self.end_policies_and_sign_ins();
            }
            EventKind::LossFound { loss } => {
                self.losses.unreleased = Some(loss.clone());
                self.losses.unknown_until = self.losses.unknown_until.max(Some(event.entry.occurred_at));
                if loss.suspends_tokens {
                    let active = self.agents.values().filter(|agent| !agent.revoked);
                    self.losses.suspended.extend(active.map(|agent| agent.name.clone()));
                }
                self.end_policies_and_sign_ins();
            }
            EventKind::WritesLost { writes } => self.losses.add_writes(writes),
            EventKind::ClockReset { .. } => {
                self.losses.released_at = self.losses.released_at.map(|at| at.min(event.recorded_at));
            }
            EventKind::StoreReleased { release } if let Actor::Operator(by) = &event.entry.actor => {
                self.restored = None;
                self.losses.unreleased = None;
                self.losses.released_at = Some(event.recorded_at);
                self.releases.push((by.clone(), release.clone()));
            }
            EventKind::OperatorSet { operator } => drop(self.operators.insert(operator.name.clone(), operator.clone())),
            EventKind::SignedIn { operator, until, token } => {
                let sign_in = SignIn {
                    public_key: operator.public_key,
                    at: event.entry.occurred_at,
                    until: *until,
                    token: *token,
                };
                Arc::make_mut(self.sign_ins.entry(operator.name.clone()).or_default()).push(sign_in);
                self.operators.insert(operator.name.clone(), operator.clone());
            }
            EventKind::SignedOut { operator, .. } => {
                self.sign_ins.get_mut(operator).into_iter().for_each(end_sign_ins);
            }
            EventKind::AgentSet { agent } => {
                self.losses.suspended.remove(&agent.name);
                self.agents.insert(agent.name.clone(), agent.clone());
            }
            EventKind::ContractApplied { text, shifts, .. } => {
                self.shift(Edition { applied: Some(*text), ..self.edition() }, shifts, event);
            }
            EventKind::ModeChanged { shift, id, .. } => {
                self.orders.extend(*id);
                self.shift(self.edition(), std::slice::from_ref(shift), event);
            }
            EventKind::ProbeRetired { of, retired, id, .. } => {
                let mut edition = self.edition();
                edition.retired_probes.retain(|action| action != of);
                edition.retired_probes.extend(retired.then(|| of.clone()));
                self.orders.insert(*id);
                self.contracts.push(edition.into());
            }
            EventKind::ToolTaught { taught, id, .. } => {
                let mut edition = self.edition();
                let forgets = taught.lesson == ToolLesson::Forget;
                let still_holds = |old: &TaughtTool| old.definition.digest == taught.definition.digest && !forgets;
                edition.taught.retain(|old| !old.is_about(&taught.system, &taught.tool) || still_holds(old));
                edition.taught.extend((!forgets).then(|| (**taught).clone()));
                self.orders.insert(*id);
                self.contracts.push(edition.into());
            }
            EventKind::ServerDrafted { system, text, .. } => {
                let mut edition = self.edition();
                edition.drafts.insert(system.clone(), *text);
                self.contracts.push(edition.into());
            }
            EventKind::PolicyGranted { policy, .. } => {
                let standing =
                    Standing { policy: (**policy).clone(), version: event.seq, revoked: false, is_before_loss: false };
                self.policies.insert(policy.id, standing);
            }
            EventKind::PolicyRevoked { policy, .. } => {
                self.policies.get_mut(policy).into_iter().for_each(|standing| standing.revoked = true);
            }
            EventKind::Paused { pause, .. } => {
                self.orders.insert(pause.id);
                self.pauses.push(pause.clone());
            }
            EventKind::Resumed { id, pauses, .. } => {
                self.orders.insert(*id);
                self.pauses.retain(|pause| !pauses.contains(&pause.id));
            }
            _ => {}
        }
    }

    /// The lost events may have used up a policy, or ended a sign-in.
    fn end_policies_and_sign_ins(&mut self) {
        self.sign_ins.values_mut().for_each(end_sign_ins);
        for standing in self.policies.values_mut() {
            standing.is_before_loss = true;
        }
    }

    fn shift(&mut self, mut edition: Edition, shifts: &[Shift], event: &Event) {
        let by = if let Actor::Operator(name) = &event.entry.actor { Some(name) } else { None };
        for shift in shifts {
            match &shift.tenant {
                Some(tenant) => drop(edition.modes.insert((shift.action.clone(), tenant.clone()), shift.to)),
                None => edition.modes.retain(|(action, _), _| *action != shift.action),
            }
            self.shifts.push(Shifted { shift: shift.clone(), at: event.entry.occurred_at, by: by.cloned() });
        }
        self.contracts.push(edition.into());
    }

    /// The last change to the mode that `tenant` has for `action`.
    pub fn last_shift(&self, action: &str, tenant: &Tenant) -> Option<&Shifted> {
        self.shifts
            .iter()
            .rfind(|it| it.shift.action == action && it.shift.tenant.as_ref().is_none_or(|it| it == tenant))
    }

    /// The key that must have signed the next event.
    pub fn signing_key(&self) -> Option<PublicKey> {
        self.keys.last().map(|term| term.public_key)
    }

    pub fn public_keys(&self) -> Vec<PublicKey> {
        self.keys.iter().map(|term| term.public_key).collect()
    }

    /// Whether `time` lies before a loss of events that a person has accepted.
    pub fn is_before_loss(&self, time: Time) -> bool {
        self.releases.iter().any(|(_, release)| time <= release.until)
    }

    /// The same, but also for a loss that nobody has released yet.
    pub fn may_have_lost_events_after(&self, time: Time) -> bool {
        let unreleased = self.restored.max(self.losses.unreleased.as_ref().map(|loss| loss.until));
        self.is_before_loss(time) || unreleased.is_some_and(|until| time <= until)
    }

    pub fn policy(&self, id: PolicyId) -> Result<&Standing> {
        let missing =
            || Kind::NotFound.because(format!("there is no policy {id}")).hint("`indoubt policies list` shows them.");
        self.policies.get(&id).ok_or_else(missing)
    }

    /// Why a policy no longer counts, leaving its caps aside.
    pub fn end_of(&self, standing: &Standing, now: Time) -> Option<&'static str> {
        let Policy { grantor, tenant, expires_at, .. } = &standing.policy;
        let grantor = self.operator(grantor).and_then(|grantor| grantor.may_decide(Role::Approver, tenant));
        match grantor {
            _ if standing.revoked => Some("revoked"),
            _ if now >= *expires_at => Some("expired"),
            _ if standing.is_before_loss => Some("store went back"),
            Err(_) => Some("grantor revoked"),
            Ok(()) => None,
        }
    }

    /// The newest.
    pub fn edition(&self) -> Edition {
        self.contracts.last().map(|edition| (**edition).clone()).unwrap_or_default()
    }

    pub fn contract_version(&self) -> u32 {
        self.contracts.len() as u32
    }

    pub fn operator(&self, name: &Name) -> Result<&Operator> {
        active("operator", name, &self.operators, |operator| operator.revoked)
    }

    /// A name is never reused, so that an old decision always points at one person.
    pub fn is_name_taken(&self, name: &Name) -> bool {
        self.operators.keys().any(|taken| taken.as_str().to_lowercase() == name.as_str().to_lowercase())
    }

    pub fn agent(&self, name: &Name) -> Result<&Agent> {
        active("agent", name, &self.agents, |agent| agent.revoked)
    }

    /// Like [`Directory::operator`], as if there were only those of `tenant`.
    pub fn operator_of(&self, tenant: &Tenant, name: &Name) -> Result<&Operator> {
        let own = self.operators.iter().filter(|(_, operator)| operator.sees(tenant));
        active("operator", name, &own.map(|(name, operator)| (name.clone(), operator)).collect(), |operator| {
            operator.revoked
        })
        .copied()
    }

    pub fn agent_of(&self, tenant: &Tenant, name: &Name) -> Result<&Agent> {
        let own = self.agents.iter().filter(|(_, agent)| agent.tenant == *tenant);
        active("agent", name, &own.map(|(name, agent)| (name.clone(), agent)).collect(), |agent| agent.revoked).copied()
    }

    /// Those that hold writes of one of the operator's tenants.
    pub fn pauses_seen_by(&self, operator: &Operator) -> impl Iterator<Item = &Pause> {
        let sees_agent =
            |name: &str| self.agents.values().any(|agent| agent.name.as_str() == name && operator.sees(&agent.tenant));
        self.pauses.iter().filter(move |pause| {
            let sees_tenant = pause.tenants.is_empty() || pause.tenants.iter().any(|tenant| operator.sees(tenant));
            sees_tenant && (pause.scope != Scope::Agent || sees_agent(&pause.name))
        })
    }

    pub fn agent_with_token(&self, token: &str) -> Option<&Agent> {
        let digest = Digest::of(&[token.as_bytes()]);
        self.agents.values().find(|agent| agent.token_digest == digest && !agent.revoked)
    }

    pub fn grant(&self, agent: &Name, tenant: &Tenant, action: &str, tier: Tier) -> Result<Grant> {
        let agent = self.agent(agent)?;
        let refuse =
            |why: String| Kind::Forbidden.because(format!("agent {} may not use `{action}`: {why}", agent.name));
        if agent.tenant != *tenant {
            return Err(refuse("it now belongs to another tenant".into()));
        }
        let Some(allow) = agent.allow.iter().find(|glob| WildMatch::new(glob).matches(action)) else {
            return Err(refuse(format!("its grant covers only {}", agent.allow.join(", "))));
        };
        if tier > agent.max_tier {
            return Err(refuse(format!("the action is {tier}, and its grant stops at the tier {}", agent.max_tier)));
        }
        Ok(Grant { allow: allow.clone(), directory_version: self.version })
    }
}

fn end_sign_ins(sign_ins: &mut Arc<Vec<SignIn>>) {
    for sign_in in Arc::make_mut(sign_ins) {
        // No clock, however far behind, may find it still running.
        sign_in.until = Time::default();
    }
}

fn active<'a, T>(what: &str, name: &Name, all: &'a BTreeMap<Name, T>, revoked: fn(&T) -> bool) -> Result<&'a T> {
    match all.get(name) {
        Some(found) if revoked(found) => Err(Kind::Forbidden.because(format!("{what} {name} has been revoked"))),
        Some(found) => Ok(found),
        None if all.is_empty() => Err(Kind::NotFound
            .because(format!("there is no {what} `{name}`"))
            .hint(format!("Add one with `indoubt {what}s add`."))),
        None => Err(Kind::NotFound
            .because(format!("there is no {what} `{name}`"))
            .hint(suggest(name.as_str(), all.keys().map(Name::as_str)))),
    }
}
