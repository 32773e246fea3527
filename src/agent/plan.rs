//! Checks a submission against the contract and the agent's grants, and plans its steps.

use std::collections::{HashMap, HashSet};

use super::submission::Asked;
use super::{AgentSession, Submission, gates};
use crate::contract::{Action, Contract, Vars};
use crate::domain::call::params;
use crate::domain::log::event::Proposal;
use crate::domain::state::run::{NewBatch, NewStep, Origin};
use crate::domain::types::batch::Item;
use crate::domain::types::observation::Conflict;
use crate::domain::types::plan::{Repeat, Spec};
use crate::domain::types::run::RunKind;
use crate::domain::types::step::StepRole;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::planner::{Earlier, Framing, PlannedStep, Planner, StepInput};
use crate::registry::CLOCKS_DIFFER_BY;
use crate::runs::LARGE_RUN;
use crate::tasks::offload;

/// A run that has passed every check but the ledger's. Nothing has been stored.
pub struct Planned<'a> {
    pub planner: Planner<'a>,
    /// As it is recorded.
    pub origin: Origin,
    pub drafts: Vec<PlannedStep>,
    outline: Outline,
}

/// The steps as far as they are known before any target is read, each in the same place of every list.
#[derive(Default)]
struct Outline {
    step_inputs: Vec<StepInput>,
    specs: Vec<Spec>,
    /// Those that are declared and known, whole and unmasked.
    targets: Vec<Option<String>>,
}

impl Outline {
    /// Checks the submission's next step, and adds it.
    fn add_next(
        &mut self,
        session: &AgentSession,
        contract: &Contract,
        origin: &Origin,
        submission: &Submission,
        id: StepId,
    ) -> Result<()> {
        let at = self.step_inputs.len();
        let asked = &submission.steps[at];
        let action = contract.action(&asked.action)?;
        let beyond_grant = is_beyond_grant(session, contract, action, submission)?;
        for source in sources(submission, at)? {
            self.specs[source.step].needed_results.push(source.path);
        }
        if action.draft.is_some() && submission.kind == RunKind::Batch {
            return Err(Kind::Invalid.because(format!("`{}` goes in two phases, and so needs a saga", action.name)));
        }
        let params = action.params.check(&asked.params)?;
        let target = action.target(&Vars::new(origin, id, &params));
        permit(session, action, target.as_deref(), &params)?;
        self.targets.push(target);
        self.step_inputs.push(StepInput::new(id, &action.name, params));
        self.specs.push(Spec {
            optional: asked.optional,
            beyond_grant,
            bound: asked.if_version.is_some(),
            granted_as: submission.compensates.as_ref().map(|(_, grant)| grant.clone()),
            collect: action.collects(&session.agent.tenant),
            ..contract.spec(action, StepRole::Write, None)
        });
        Ok(())
    }

    fn needs_elevation(&self) -> Result<bool> {
        let elevated = self.specs.iter().filter(|spec| spec.beyond_grant).count();
        let most = limits::ELEVATED_STEPS;
        if elevated > most {
            let cause = format!("an elevation covers at most {most} steps, and this needs {elevated}");
            return Err(Kind::Invalid.because(cause));
        }
        Ok(elevated > 0)
    }

    /// A target that is not declared, or not known yet, is told apart by the step's key.
    fn count_targets(&self, contract: &Contract) -> Result<usize> {
        let mut targets = HashSet::new();
        for (step_input, target) in self.step_inputs.iter().zip(&self.targets) {
            let action = contract.action(&step_input.action)?;
            let key = || (&action.name, action.key_of(&step_input.params, None).to_string());
            targets.insert((&action.system, target.as_ref().ok_or_else(key)));
        }
        Ok(targets.len())
    }
}

fn in_step(submission: &Submission, at: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(&submission.steps[at].place)
}

impl<'a> Planned<'a> {
    pub async fn new(session: &'a AgentSession, submission: &Submission) -> Result<Planned<'a>> {
        if submission.steps.len() > LARGE_RUN {
            offload::now().await;
        }
        let contract = session.contract().await?;
        let now = session.clock.now();
        let rng = &session.rng;
        if submission.instructed_at.is_some_and(|at| at > now + CLOCKS_DIFFER_BY) {
            return Err(Kind::Invalid.because(format!("`instructed_at` lies in the future: it is {now} here")));
        }
        let mut origin = origin(RunId::new(now, rng.random()), session, &contract, submission);
        let mut outline = Outline::default();
        for at in 0..submission.steps.len() {
            let id = StepId::new(now, rng.random());
            outline.add_next(session, &contract, &origin, submission, id).map_err(in_step(submission, at))?;
        }
        for spec in &mut outline.specs {
            spec.needed_results.sort();
            spec.needed_results.dedup();
        }
        if outline.needs_elevation()? {
            origin.proposal.elevation = submission.elevation.clone();
        }
        let targets = outline.count_targets(&contract)?;
        gates::check_targets(&contract.limits, targets, submission)?;
        origin.proposal.targets = targets;
        origin.proposal.targets_confirmed = submission.confirmed_targets == Some(targets);
        let mut planner = Planner::new(&session.planning, origin, session.directory.clone()).await?;
        planner.redactor.learn_values(&submission.sensitive);
        let drafts = planner.plans(&outline.step_inputs).await?;
        let mut origin = planner.redactor.mask_origin(planner.origin.clone());
        origin.proposal.context = submission.context.as_ref().map(|context| planner.redactor.keep(None, context));
        Ok(Planned { planner, origin, drafts, outline })
    }

    /// A repeat of a run that went through must get its stored result, whatever the rules say of
    /// the target now. So these checks come after the ledger's.
    pub fn check(&self, submission: &Submission) -> Result<()> {
        let mut faults = Vec::new();
        for (at, (draft, asked)) in self.drafts.iter().zip(&submission.steps).enumerate() {
            let checked =
                draft.require_sendable(asked.if_version.is_some()).and_then(|()| check_currency(draft, asked));
            faults.extend(checked.err().map(in_step(submission, at)));
        }
        Error::listing(faults, "bad step").map_or(Ok(()), Err)
    }

    /// The steps, each marked with the earlier write that it may repeat.
    pub async fn steps(&self, earlier: &Earlier<'_>) -> Result<Vec<NewStep>> {
        let mut steps: Vec<NewStep> = Vec::new();
        let mut first_with = HashMap::new();
        let mut last_on = HashMap::new();
        for ((draft, spec), StepInput { id, .. }) in
            self.drafts.iter().zip(&self.outline.specs).zip(&self.outline.step_inputs)
        {
            let mut plan = draft.plan.clone();
            let twin = first_with.insert(plan.fingerprint, *id);
            let previous = last_on.insert((&spec.system, plan.lane), *id);
            plan.repeats = match twin {
                Some(step) if spec.holds_its_key() || previous == twin => Some(Repeat {
                    run: self.planner.origin.id,
                    step,
                    why: "It repeats an earlier step of this run.".into(),
                }),
                _ => earlier.repeated_by(*id, draft).await?,
            };
            steps.push(NewStep { id: *id, spec: spec.clone(), plan, conflict: None });
        }
        Ok(steps)
    }

    /// Marks those of `steps` whose targets have changed since the agent read them.
    pub async fn find_conflicts(
        &mut self,
        session: &AgentSession,
        submission: &Submission,
        steps: &mut [NewStep],
    ) -> Result<()> {
        for (at, (asked, step)) in submission.steps.iter().zip(steps).enumerate() {
            let Some(version) = &asked.if_version else { continue };
            // After the plan's own snapshot, so that no change can slip in between the two.
            let changed =
                session.changed_since(version, self.outline.targets[at].as_deref(), submission.on_behalf_of.as_deref());
            if let Some(changed) = changed.await.map_err(in_step(submission, at))? {
                let conflict = self.planner.conflict(&self.outline.step_inputs[at], &step.plan, &changed).await?;
                step.plan.held = (!conflict.goes_back()).then(|| conflict.reason());
                step.conflict = Some(conflict);
            }
        }
        Ok(())
    }

    /// Steps that may repeat earlier writes make a batch of their own, so that they are not waved through with the rest.
    pub async fn batches(&mut self, steps: &[NewStep], seed: Digest) -> Result<Vec<NewBatch>> {
        if self.origin.proposal.kind != RunKind::Batch {
            return Ok(Vec::new());
        }
        let origin = &self.origin;
        let contract = self.planner.contract.clone();
        let waiting = steps.iter().enumerate().filter(|(_, step)| {
            let goes_back = step.conflict.as_ref().is_some_and(Conflict::goes_back);
            !goes_back && step.plan.approvals_needed() > 0 && !step.plan.verdict.by_hand
        });
        let (repeats, fresh): (Vec<_>, Vec<_>) = waiting.partition(|(_, step)| step.plan.repeats.is_some());
        let large = repeats.len() + fresh.len() > contract.limits.large_batch;
        let mut batches = Vec::new();
        let numbers_of_repeats = Vec::from_iter(repeats.iter().map(|(at, _)| at + 1));
        for (group, suffix, set_apart) in [(fresh, "", numbers_of_repeats), (repeats, " (repeats)", Vec::new())] {
            let tier = group.iter().map(|(_, step)| step.spec.tier).max();
            let Some(tier) = tier.filter(|_| group.len() > contract.limits.one_by_one) else { continue };
            let item = |(at, step): &(usize, &NewStep)| {
                let masked = self.planner.redactor.new.require(step.plan.params)?;
                let message = contract.action(&step.spec.action)?.message(&Vars::new(origin, step.id, &masked));
                Ok(Item::new((origin.id, step.id), at + 1, &step.spec, &step.plan, &masked, message))
            };
            let items: Vec<Item> = group.iter().map(item).collect::<Result<_>>()?;
            let steps = items.iter().map(|item| item.step).collect();
            let framing = Framing { title: origin.proposal.goal.clone(), tier, large, collected: false, set_apart };
            let mut terms = self.planner.freeze(items, framing, seed).await?;
            terms.title += suffix;
            batches.push(NewBatch { steps, terms, due_at: None });
        }
        Ok(batches)
    }
}

/// An amount that a file gave in one currency must not be sent in another.
fn check_currency(draft: &PlannedStep, asked: &Asked) -> Result<()> {
    let Some(given) = &asked.currency else { return Ok(()) };
    let currencies = Vec::from_iter(draft.plan.money.values().filter_map(|money| money.currency()));
    match currencies.first() {
        Some(sent) if !currencies.contains(&given.as_str()) => {
            Err(Kind::Invalid.because(format!("the file gives its amount in {given}, and it would be sent in {sent}")))
        }
        _ => Ok(()),
    }
}

/// Fails if no elevation could let the caller use `action`.
fn is_beyond_grant(
    session: &AgentSession,
    contract: &Contract,
    action: &Action,
    submission: &Submission,
) -> Result<bool> {
    contract.system_of(action).require_tenant(&action.system, &session.agent.tenant)?;
    if action.is_undo_of_function() {
        return Err(Kind::Forbidden.because(format!("`{}` only undoes a write, and cannot be submitted", action.name)));
    }
    if action.drafted
        && !action.is_run_by_caller()
        && session.guarding.as_ref().is_none_or(|guarding| guarding.system != action.system)
    {
        return Err(Kind::Forbidden
            .because(format!("`{}` is a tool behind a guard, and can be called only through that", action.name))
            .hint("`indoubt contract draft` writes a contract that declares it."));
    }
    match session.require_grant(&action.name, action.tier) {
        _ if submission.compensates.is_some() => Ok(false),
        Err(refusal) if session.ticket.is_some() => Err(refusal),
        Err(refusal) if submission.elevation.is_none() => {
            Err(refusal.hint(r#"If the task needs it, ask a person with "elevation": {"reason": "..."} in the run."#))
        }
        granted => Ok(granted.is_err()),
    }
}

/// Holds a write against the caller's ticket. A refusal is recorded, so it names no target that would be masked.
pub(super) fn permit(session: &AgentSession, action: &Action, target: Option<&str>, params: &Json) -> Result<()> {
    let Some(ticket) = &session.ticket else { return Ok(()) };
    let mut masker = session.masker()?;
    ticket.permit(&action.name, target, params).map_err(|error| {
        masker.learn_params(params, &action.sensitive.fields);
        Error { cause: masker.words(&error.cause), ..error }
    })
}

fn origin(id: RunId, session: &AgentSession, contract: &Contract, submission: &Submission) -> Origin {
    let AgentSession { directory, agent, .. } = session;
    let proposal = Proposal {
        tenant: agent.tenant.clone(),
        agent: agent.name.clone(),
        requester: submission.requester.clone(),
        beneficiary: submission
            .on_behalf_of
            .as_deref()
            .and_then(|user| Name::of_person(user).ok())
            .filter(|name| directory.operators.contains_key(name)),
        kind: submission.kind,
        goal: submission.goal.clone(),
        contract_version: directory.contract_version(),
        steps: submission.steps.len(),
        targets: 0,
        repeat: submission.repeat,
        model: submission.model.clone(),
        context: None,
        elevation: None,
        targets_confirmed: false,
        ticket: session.ticket_id(),
        launch: session.guarding.as_ref().and_then(|guarding| guarding.launch),
        session: submission.session.clone(),
        call_id: submission.call_id.clone(),
        place: submission.place,
        notifies: contract.webhooks.contains_key(&agent.name),
        budget_ms: submission.budget.or(contract.limits.budget.filter(|_| submission.kind == RunKind::Saga)),
        instructed_at: submission.instructed_at.map(|at| at.min(session.clock.now())),
        replaces: None,
        compensates: submission.compensates.as_ref().map(|(amends, _)| amends.clone()),
        corrects: None,
        reading: submission.reading.clone(),
        trace: submission.trace.clone(),
    };
    Origin { id, proposal, on_behalf_of: submission.on_behalf_of.clone() }
}

/// The earlier results that the step at `at` takes.
fn sources(submission: &Submission, at: usize) -> Result<Vec<params::Source>> {
    let invalid = |why: String| Kind::Invalid.because(why);
    let mut sources = Vec::new();
    for (name, value) in submission.steps[at].params.fields() {
        sources.extend(params::sources(value).map_err(|why| invalid(format!("`{name}`: {why}")))?);
    }
    if submission.kind == RunKind::Batch && !sources.is_empty() {
        return Err(invalid("a batch's steps are independent, so `$from` needs a saga".into()));
    }
    match sources.iter().find(|source| source.step >= at) {
        Some(source) => Err(invalid(format!("`$from` names steps[{}], which is not an earlier step", source.step))),
        None => Ok(sources),
    }
}
