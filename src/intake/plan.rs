//! Checks a submission against the contract and the agent's grants, and plans its steps.

use std::collections::{HashMap, HashSet};

use super::{Intake, Submission, gates};
use crate::contract::{Action, Contract, Vars};
use crate::domain::batch::Item;
use crate::domain::digest::Digest;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::Proposal;
use crate::domain::ids::{RunId, StepId};
use crate::domain::json::Json;
use crate::domain::run::{NewBatch, NewStep, Origin, RunKind};
use crate::domain::step::{Conflict, Repeat, Spec, StepRole};
use crate::domain::{limits, params};
use crate::site::{CLOCKS_DIFFER_BY, Drafted, Drafter, Earlier, Framing, Sketch};

/// A run that has passed every check but the ledger's. Nothing has been stored.
pub struct Planned<'a> {
    pub drafter: Drafter<'a>,
    /// As it is recorded.
    pub origin: Origin,
    pub drafts: Vec<Drafted>,
    /// Those that are declared and known, whole and unmasked.
    targets: Vec<Option<String>>,
    sketches: Vec<Sketch>,
    specs: Vec<(StepId, Spec)>,
}

fn in_step(submission: &Submission, at: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(&submission.steps[at].place)
}

impl<'a> Planned<'a> {
    pub async fn new(intake: &'a Intake, submission: &Submission) -> Result<Planned<'a>> {
        let (site, contract) = (&*intake.site, intake.contract().await?);
        let (now, world) = (site.now(), &site.setup.world);
        if submission.instructed_at.is_some_and(|at| at > now + CLOCKS_DIFFER_BY) {
            return Err(Kind::Invalid.because(format!("`instructed_at` lies in the future: it is {now} here")));
        }
        let mut origin = origin(RunId::new(now, world.random()), intake, &contract, submission);
        let (mut sketches, mut named, mut specs) = (Vec::new(), Vec::new(), Vec::<(StepId, Spec)>::new());
        for (at, asked) in submission.steps.iter().enumerate() {
            let action = contract.action(&asked.action).map_err(in_step(submission, at))?;
            let beyond_grant =
                is_beyond_grant(intake, &contract, action, submission).map_err(in_step(submission, at))?;
            for source in sources(submission, at).map_err(in_step(submission, at))? {
                specs[source.step].1.needed_results.push(source.path);
            }
            if action.draft.is_some() && submission.kind == RunKind::Batch {
                let cause = format!("`{}` goes in two phases, and so needs a saga", action.name);
                return Err(in_step(submission, at)(Kind::Invalid.because(cause)));
            }
            let id = StepId::new(now, world.random());
            let params = action.params.check(&asked.params).map_err(in_step(submission, at))?;
            let (target, bound) = (action.target(&Vars::new(&origin, id, &params)), asked.if_version.is_some());
            permit(intake, action, target.as_deref(), &params).map_err(in_step(submission, at))?;
            named.push(target);
            sketches.push(Sketch::new(id, &action.name, params));
            let granted_as = submission.compensates.as_ref().map(|(_, grant)| grant.clone());
            specs.push((
                id,
                Spec {
                    optional: asked.optional,
                    beyond_grant,
                    bound,
                    granted_as,
                    collect: action.collects(&intake.agent.tenant),
                    ..contract.spec(action, StepRole::Write, None)
                },
            ));
        }
        for (_, spec) in &mut specs {
            spec.needed_results.sort();
            spec.needed_results.dedup();
        }
        let elevated = specs.iter().filter(|(_, spec)| spec.beyond_grant).count();
        if elevated > limits::ELEVATED_STEPS {
            let most = limits::ELEVATED_STEPS;
            return Err(
                Kind::Invalid.because(format!("an elevation covers at most {most} steps, and this needs {elevated}"))
            );
        }
        let targets = count_targets(&contract, &sketches, &named)?;
        gates::check_targets(&contract.limits, targets, submission)?;
        origin.proposal.elevation = submission.elevation.clone().filter(|_| elevated > 0);
        (origin.proposal.targets, origin.proposal.targets_confirmed) =
            (targets, submission.confirmed_targets == Some(targets));
        let mut drafter = Drafter::new(site, origin, intake.roster.clone()).await?;
        drafter.keeper.learn_values(&submission.sensitive);
        let drafts = drafter.plans(&sketches).await?;
        let mut origin = drafter.keeper.mask_origin(drafter.origin.clone());
        origin.proposal.context = submission.context.as_ref().map(|context| drafter.keeper.keep(None, context));
        Ok(Planned { drafter, origin, drafts, targets: named, sketches, specs })
    }

    /// A repeat of a run that went through must get its stored result, whatever the rules say of
    /// the target now. So these checks come after the ledger's.
    pub fn check(&self, submission: &Submission) -> Result<()> {
        for (at, draft) in self.drafts.iter().enumerate() {
            if let Some(why) = &draft.unfit {
                return Err(in_step(submission, at)(
                    Kind::Invalid.because(format!("the request cannot be built: {why}")),
                ));
            }
            if submission.steps[at].if_version.is_some() && draft.plan.before.is_none() {
                let (kind, why) = match &draft.plan.unread {
                    Some(why) => (Kind::Unavailable, format!("its target could not be read: {why}")),
                    None => (Kind::Invalid, "its action does not read its target first".into()),
                };
                return Err(in_step(submission, at)(kind.because(format!("it cannot be bound to a version: {why}"))));
            }
            if let Some(why) = &draft.plan.verdict.denied {
                return Err(in_step(submission, at)(Kind::Forbidden.because(format!("a rule forbids this: {why}")))
                    .hint(format!(
                        "Nothing was sent. The rule is from contract version {}.",
                        draft.plan.verdict.rules_version
                    )));
            }
        }
        Ok(())
    }

    /// The steps, each marked with the earlier write that it may repeat.
    pub async fn steps(&self, earlier: &Earlier<'_>) -> Result<Vec<NewStep>> {
        let mut steps: Vec<NewStep> = Vec::new();
        let (mut first_with, mut last_on) = (HashMap::new(), HashMap::new());
        for (draft, (id, spec)) in self.drafts.iter().zip(&self.specs) {
            let mut plan = draft.plan.clone();
            let twin = first_with.insert(plan.fingerprint, *id);
            let previous = last_on.insert((&spec.system, plan.lane), *id);
            plan.repeats = match twin {
                Some(step) if spec.holds_its_key() || previous == twin => Some(Repeat {
                    run: self.drafter.origin.id,
                    step,
                    why: "It repeats an earlier step of this run.".into(),
                }),
                _ => earlier.repeated_by(*id, draft, &self.drafter.origin.proposal).await?,
            };
            steps.push(NewStep { id: *id, spec: spec.clone(), plan, conflict: None });
        }
        Ok(steps)
    }

    /// Marks those of `steps` whose targets have changed since the agent read them.
    pub async fn find_conflicts(
        &mut self,
        intake: &Intake,
        submission: &Submission,
        steps: &mut [NewStep],
    ) -> Result<()> {
        for (at, (asked, step)) in submission.steps.iter().zip(steps).enumerate() {
            let Some(version) = &asked.if_version else { continue };
            // After the plan's own snapshot, so that no change can slip in between the two.
            let changed =
                intake.changed_since(version, self.targets[at].as_deref(), submission.on_behalf_of.as_deref());
            if let Some(changed) = changed.await.map_err(in_step(submission, at))? {
                let conflict = self.drafter.conflict(&self.sketches[at], &step.plan, &changed).await?;
                step.plan.held = (!conflict.goes_back()).then(|| conflict.reason());
                step.conflict = Some(conflict);
            }
        }
        Ok(())
    }

    /// Steps that may repeat earlier writes make a batch of their own, so that they are not waved through with the rest.
    pub fn batches(&mut self, steps: &[NewStep], seed: Digest) -> Result<Vec<NewBatch>> {
        let (origin, contract) = (self.origin.clone(), self.drafter.contract.clone());
        let waiting =
            steps.iter().enumerate().filter(|(_, step)| !step.conflict.as_ref().is_some_and(Conflict::goes_back));
        let waiting = waiting.filter(|(_, step)| {
            origin.proposal.kind == RunKind::Batch && step.plan.approvals_needed() > 0 && !step.plan.verdict.by_hand
        });
        let large = waiting.clone().count() > contract.limits.large_batch;
        let (repeats, fresh): (Vec<_>, Vec<_>) = waiting.partition(|(_, step)| step.plan.repeats.is_some());
        let mut batches = Vec::new();
        for (group, suffix) in [(fresh, ""), (repeats, " (repeats)")] {
            let Some(tier) =
                group.iter().map(|(_, step)| step.spec.tier).max().filter(|_| group.len() > contract.limits.one_by_one)
            else {
                continue;
            };
            let item = |(at, step): &(usize, &NewStep)| {
                let masked = self.drafter.keeper.new.require(step.plan.params)?;
                let message = contract.action(&step.spec.action)?.message(&Vars::new(&origin, step.id, &masked));
                Ok(Item::new((origin.id, step.id), at + 1, &step.spec, &step.plan, &masked, message))
            };
            let items: Vec<Item> = group.iter().map(item).collect::<Result<_>>()?;
            let steps = items.iter().map(|item| item.step).collect();
            let mut terms = self.drafter.freeze(
                items,
                Framing { title: origin.proposal.goal.clone(), tier, large, collected: false },
                seed,
            );
            terms.title += suffix;
            batches.push(NewBatch { steps, terms, due_at: None });
        }
        Ok(batches)
    }
}

/// Fails if no elevation could let the caller use `action`.
fn is_beyond_grant(intake: &Intake, contract: &Contract, action: &Action, submission: &Submission) -> Result<bool> {
    let Intake { roster, agent, .. } = intake;
    contract.system_of(action).require_tenant(&action.system, &agent.tenant)?;
    if action.drafted && intake.guarding.as_ref().is_none_or(|guarding| guarding.system != action.system) {
        return Err(Kind::Forbidden
            .because(format!("`{}` is a tool behind a guard, and can be called only through that", action.name))
            .hint("`indoubt contract draft` writes a contract that declares it."));
    }
    match roster.grant(&agent.name, &agent.tenant, &action.name, action.tier) {
        _ if submission.compensates.is_some() => Ok(false),
        Err(refusal) if intake.ticket.is_some() => Err(refusal),
        Err(refusal) if submission.elevation.is_none() => {
            Err(refusal.hint(r#"If the task needs it, ask a person with "elevation": {"reason": "..."} in the run."#))
        }
        granted => Ok(granted.is_err()),
    }
}

/// A refusal is recorded, so it names no target that would be masked.
pub(super) fn permit(intake: &Intake, action: &Action, target: Option<&str>, params: &Json) -> Result<()> {
    let mut masker = intake.site.keys()?.masker(intake.agent.tenant.clone());
    let permitted = intake.ticket.iter().try_for_each(|ticket| ticket.permit(&action.name, target, params));
    permitted.map_err(|error| {
        masker.learn_params(params, &action.sensitive.fields);
        Error { cause: masker.words(&error.cause), ..error }
    })
}

fn origin(id: RunId, intake: &Intake, contract: &Contract, submission: &Submission) -> Origin {
    let Intake { roster, agent, .. } = intake;
    let proposal = Proposal {
        tenant: agent.tenant.clone(),
        agent: agent.name.clone(),
        kind: submission.kind,
        goal: submission.goal.clone(),
        contract_version: roster.contract_version(),
        steps: submission.steps.len(),
        targets: 0,
        repeat: submission.repeat,
        model: submission.model.clone(),
        context: None,
        elevation: None,
        targets_confirmed: false,
        ticket: intake.ticket.as_ref().map(|ticket| ticket.own().id),
        launch: intake.guarding.as_ref().and_then(|guarding| guarding.launch),
        notifies: contract.webhooks.contains_key(&agent.name),
        budget_ms: submission.budget.or(contract.limits.budget.filter(|_| submission.kind == RunKind::Saga)),
        instructed_at: submission.instructed_at.map(|at| at.min(intake.site.now())),
        replaces: None,
        compensates: submission.compensates.as_ref().map(|(amends, _)| amends.clone()),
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
    match sources.iter().find(|source| source.step >= at || submission.kind == RunKind::Batch) {
        Some(_) if submission.kind == RunKind::Batch => {
            Err(invalid("a batch's steps are independent, so `$from` needs a saga".into()))
        }
        Some(source) => Err(invalid(format!("`$from` names steps[{}], which is not an earlier step", source.step))),
        None => Ok(sources),
    }
}

/// A target that is not declared, or not known yet, is told apart by the step's key.
fn count_targets(contract: &Contract, sketches: &[Sketch], named: &[Option<String>]) -> Result<usize> {
    let mut targets = HashSet::new();
    for (sketch, target) in sketches.iter().zip(named) {
        let action = contract.action(&sketch.action)?;
        let key = || (&action.name, action.key_of(&sketch.params, None).to_string());
        targets.insert((&action.system, target.as_ref().ok_or_else(key)));
    }
    Ok(targets.len())
}
