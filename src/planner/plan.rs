//! Turns a step's parameters into a plan: reads the target, prepares the request, and keeps the payloads.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;

use super::Planning;
use super::redactor::Redactor;
use crate::connector::Caller;
use crate::contract::{Action, Condition, Contract, RepeatTerms, Vars};
use crate::domain::call::mask::Maskable;
use crate::domain::call::params;
use crate::domain::call::wire::{Delivery, Request};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Origin, Run};
use crate::domain::types::plan::{Plan, Seen, Snapshot};
use crate::domain::types::policy::Policy;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{PolicyId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::clip;
use crate::home::InstallationKeys;
use crate::store::Guard;

const READS_AT_ONCE: usize = 16;

/// A step before it has a plan.
pub struct StepInput {
    pub id: StepId,
    pub action: String,
    pub params: Json,
    /// The result of its draft.
    pub draft: Option<Json>,
}

impl StepInput {
    pub fn new(id: StepId, action: &str, params: Json) -> StepInput {
        StepInput { id, action: action.into(), params, draft: None }
    }
}

pub struct PlannedStep {
    pub plan: Plan,
    /// Why the request cannot be built, though all that it needs is known.
    pub unfit: Option<String>,
    /// Whether it is denied only because its target could not be read.
    pub is_denied_unread: bool,
    /// The target as it was just read.
    pub state: Option<Json>,
    /// The policies that would cover it, if their caps allow.
    pub policies: Vec<PolicyId>,
    pub terms: RepeatTerms,
}

impl PlannedStep {
    /// `is_bound` says that the step names a version of its target.
    pub fn require_sendable(&self, is_bound: bool) -> Result<()> {
        self.require_judged()?;
        let PlannedStep { plan, unfit, .. } = self;
        if let Some(why) = unfit {
            return Err(Kind::Invalid.because(format!("the request cannot be built: {why}")));
        }
        if is_bound && plan.before.is_none() {
            let (kind, why) = match &plan.unread {
                Some(why) => (Kind::Unavailable, format!("its target could not be read: {why}")),
                None => (Kind::Invalid, "its action does not read its target first".into()),
            };
            return Err(kind.because(format!("it cannot be bound to a version: {why}")));
        }
        if let Some(why) = &plan.verdict.denied {
            let hint = format!("Nothing was sent. The rule is from contract version {}.", plan.verdict.rules_version);
            return Err(Kind::Forbidden.because(format!("a rule forbids this: {why}")).hint(hint));
        }
        Ok(())
    }

    /// A failed read is told as what it is, and not as the rule that could not be evaluated without it.
    pub fn require_judged(&self) -> Result<()> {
        match self.plan.unread.as_ref().filter(|_| self.is_denied_unread) {
            Some(why) => Err(Kind::Unavailable
                .because(format!("its target could not be read, and the rules need it: {why}"))
                .hint("Nothing was sent. Try again.")),
            None => Ok(()),
        }
    }
}

/// Works for one run.
pub struct Planner<'a> {
    pub(super) planning: &'a Planning,
    keys: &'a InstallationKeys,
    /// Unmasked.
    pub origin: Origin,
    pub directory: Arc<Directory>,
    /// The version that the run began with.
    pub contract: Arc<Contract>,
    pub newest: Arc<Contract>,
    pub is_sending: bool,
    pub is_patient: bool,
    policies: Vec<(Policy, Arc<Condition>)>,
    /// The fingerprints of the run's writes so far, in their order.
    fingerprints: Vec<Digest>,
    pub redactor: Redactor<'a>,
    /// What must still hold when its plans are committed: no repeat has come in since they were checked.
    pub guards: Vec<Guard>,
}

impl<'a> Planner<'a> {
    pub async fn new(planning: &'a Planning, origin: Origin, directory: Arc<Directory>) -> Result<Planner<'a>> {
        Ok(Planner {
            planning,
            keys: planning.keys.require()?,
            contract: planning.registry.contract(origin.proposal.contract_version).await?,
            newest: planning.registry.contract(directory.contract_version()).await?,
            policies: planning.policies_for(&origin.proposal, &directory).await?,
            redactor: Redactor::new(planning, &origin).await?,
            origin,
            directory,
            is_sending: false,
            is_patient: false,
            fingerprints: Vec::new(),
            guards: Vec::new(),
        })
    }

    /// For a run that already has its steps.
    pub async fn within(planning: &'a Planning, run: &Run, directory: Arc<Directory>) -> Result<Planner<'a>> {
        let mut planner = Planner::new(planning, run.origin(), directory).await?;
        planner.fingerprints = run.writes().take(limits::SAGA_STEPS).map(|step| step.plan.fingerprint).collect();
        match planner.redactor.unmask_origin(run.origin()).await {
            // The values of a run that has ended may have been erased.
            Err(error) if error.kind == Kind::Damaged && (run.state.is_final() || run.has_erased_values) => {}
            unmasked => planner.origin = unmasked?,
        }
        Ok(planner)
    }

    /// Gives its directory, and adds the guard that this is still the newest when its plans are committed.
    pub fn guard_directory(&mut self) -> Arc<Directory> {
        self.guards.push(Guard::Directory(self.directory.version, self.directory.head));
        self.directory.clone()
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller {
            is_sending: self.is_sending,
            is_patient: self.is_patient,
            ..Caller::of(&self.origin.proposal, &self.contract)
        }
    }

    pub fn keep(&mut self, step: StepId, action: &Action, value: &impl Maskable) -> Commitment {
        self.redactor.learn(action, value);
        self.redactor.keep(Some(step), value)
    }

    pub fn version(&self, snapshot: &Snapshot) -> Digest {
        self.keys.version_of(snapshot)
    }

    pub fn seen(&mut self, step: StepId, action: &Action, snapshot: &Snapshot) -> Seen {
        Seen {
            snapshot: self.keep(step, action, snapshot),
            version: self.version(snapshot),
            at: self.planning.clock.now(),
        }
    }

    pub async fn plan(&mut self, step_input: StepInput) -> Result<PlannedStep> {
        Ok(self.plans(&[step_input]).await?.remove(0))
    }

    /// Steps that read the same thing share one read, so that they see the same state.
    pub async fn plans(&mut self, step_inputs: &[StepInput]) -> Result<Vec<PlannedStep>> {
        let contract = self.contract.clone();
        let mut wanted = HashMap::new();
        let mut steps = Vec::new();
        for step_input in step_inputs {
            let action = contract.action(&step_input.action)?;
            let mut vars = Vars::new(&self.origin, step_input.id, &step_input.params).at(self.planning.clock.now());
            vars.draft.clone_from(&step_input.draft);
            let requests =
                action.read.as_ref().map_or(Ok(Vec::new()), |read| read.requests(&vars.without_placeholders()));
            let mut want = |request: Request| {
                let name = self.keys.keyed("read", &(&action.system, &request));
                wanted.insert(name, (action.system.clone(), request));
                name
            };
            let read = requests.map(|requests| Vec::from_iter(requests.into_iter().map(&mut want)));
            steps.push((step_input, action, vars, read));
        }
        let replies = fetch_all(self.planning, self.caller(), wanted).await;
        // All values are learned before any is masked, since one step's may turn up in another.
        let mut read_steps = Vec::new();
        let mut taught = HashSet::new();
        for (step_input, action, vars, read) in steps {
            self.redactor.learn_params(action, &step_input.params);
            let snapshot = match (&read, &action.read) {
                (Ok(names), Some(spec)) if !names.is_empty() => {
                    for name in names.iter().filter(|name| taught.insert((**name, &action.name))) {
                        self.redactor.learn(action, &replies[name]);
                    }
                    let all: Result<Vec<_>, _> = names.iter().map(|name| replies[name].reply()).collect();
                    all.and_then(|all| spec.snapshot(&vars, &all)).map(Some)
                }
                _ => Ok(None),
            };
            snapshot.iter().flatten().for_each(|snapshot| self.redactor.learn(action, snapshot));
            read_steps.push((step_input, action, vars, read, snapshot));
        }
        let mut drafts = Vec::new();
        for (step_input, action, vars, read, snapshot) in read_steps {
            let PlannedStep { mut plan, unfit, state, policies, is_denied_unread, terms } =
                self.assemble(step_input, action, vars, snapshot);
            plan.reads = read.as_ref().ok().filter(|names| !names.is_empty()).map(Digest::of_value);
            let mut unfit = read.err().filter(|_| plan.resolved).or(unfit);
            self.redactor.mask(Some(step_input.id), plan.words().chain(&mut unfit));
            drafts.push(PlannedStep { plan, unfit, state, policies, is_denied_unread, terms });
        }
        Ok(drafts)
    }

    fn assemble(
        &mut self,
        step_input: &StepInput,
        action: &Action,
        vars: Vars,
        snapshot: Result<Option<Snapshot>, String>,
    ) -> PlannedStep {
        let (snapshot, unread) = snapshot.map_or_else(|why| (None, Some(why)), |snapshot| (snapshot, None));
        let vars = vars.with_before(snapshot.clone());
        let prepared = self.contract.prepare(action, &vars, &self.newest, self.directory.contract_version());
        let resolved = vars.is_resolved();
        let fingerprint = self.fingerprint(action, &step_input.params);
        self.fingerprints.push(fingerprint);
        let is_real = resolved && (action.draft.is_none() || step_input.draft.is_some());
        let id = step_input.id;
        let target =
            action.target(&vars).map(|it| clip(&it, limits::TITLE_CHARS)).or(resolved.then(|| fingerprint.to_string()));
        let whose = action.sensitive.subject(&vars).or_else(|| self.origin.on_behalf_of.clone());
        let plan = Plan {
            title: prepared.title,
            lane: target.as_ref().map(|target| self.lane(action, target, fingerprint)),
            target,
            subject: whose
                .filter(|_| self.redactor.masks())
                .map(|name| self.keys.subject(&self.origin.proposal.tenant, &name)),
            link: prepared.link,
            fingerprint,
            identity: self.keys.identity(&action.name, &step_input.params),
            params: self.redactor.keep(Some(id), &step_input.params),
            requested_fields: step_input.params.fields().map(|(name, _)| name.clone()).collect(),
            resolved,
            draft: step_input.draft.as_ref().map(|draft| self.keep(id, action, draft)),
            request: prepared.request.as_ref().ok().map(|request| self.keep(id, action, request)),
            whole: is_real && prepared.request.is_ok(),
            before: snapshot.as_ref().map(|snapshot| self.seen(id, action, snapshot)),
            reads: None,
            expect: prepared.expect.map(|expect| self.keep(id, action, &expect)),
            verdict: prepared.verdict,
            repeats: None,
            money: action.money(&vars),
            amount: action.amount(&vars),
            held: None,
            cover: None,
            advice: None,
            unread,
        };
        let unfit = prepared.request.err().filter(|_| is_real && plan.unread.is_none());
        let fits = |(policy, condition): &&(Policy, Arc<Condition>)| {
            let same_kind = policy.action == action.name && policy.measures(plan.amount.as_ref());
            same_kind && plan.is_coverable() && condition.holds(action, &vars)
        };
        let policies = self.policies.iter().filter(fits).map(|(policy, _)| policy.id).collect();
        let is_denied_unread = plan.unread.is_some() && plan.verdict.denied.is_some() && !prepared.is_denied_by_params;
        let terms = self.contract.repeat_terms(action);
        PlannedStep { plan, unfit, state: snapshot.map(|snapshot| snapshot.state), policies, is_denied_unread, terms }
    }

    /// Where no target is declared, one user's write does not wait for another's.
    fn lane(&self, action: &Action, target: &str, fingerprint: Digest) -> Digest {
        let tenant = &self.origin.proposal.tenant;
        match &self.origin.on_behalf_of {
            Some(user) if target == fingerprint.to_string() => {
                self.keys.keyed("lane", &(tenant, &action.system, target, user))
            }
            _ => self.keys.keyed("lane", &(tenant, &action.system, target)),
        }
    }

    /// A result that is not known yet stands for "whatever that very write gives".
    fn fingerprint(&self, action: &Action, params: &Json) -> Digest {
        let mut stand_in =
            |source: &params::Source| Ok(format!("‹{:?} {}›", self.fingerprints.get(source.step), source.path).into());
        let params = params::resolve(params, &mut stand_in).unwrap_or_else(|_| params.clone());
        let mut key = action.key_of(&params, self.origin.on_behalf_of.as_deref());
        // What indoubt sends itself goes to one place, whatever an agent says.
        if let Some(place) = self.origin.proposal.place.filter(|_| action.is_run_by_caller()) {
            key = Json::Array(vec![place.to_string().into(), key]);
        }
        self.keys.fingerprint(&self.origin.proposal.tenant, &action.name, &key)
    }
}

/// Once a system has not answered, the rest of its reads are not tried: each could take its time-out.
async fn fetch_all(
    planning: &Planning,
    caller: Caller<'_>,
    wanted: HashMap<Digest, (String, Request)>,
) -> HashMap<Digest, Delivery> {
    let silent: HashMap<&String, OnceLock<Delivery>> =
        caller.contract.systems.keys().map(|name| (name, OnceLock::new())).collect();
    let silent = &silent;
    let fetch = |(name, (system, request)): (Digest, (String, Request))| async move {
        if let Some(earlier) = silent[&system].get() {
            return (name, earlier.clone());
        }
        let delivery = planning.connector.fetch(caller, &system, &request).await;
        if delivery.reply().is_err() {
            silent[&system].get_or_init(|| delivery.clone());
        }
        (name, delivery)
    };
    futures_util::stream::iter(wanted).map(fetch).buffer_unordered(READS_AT_ONCE).collect().await
}
