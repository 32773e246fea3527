//! Checks a submission against the contract and the agent's grants, and plans its steps.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Submission;
use crate::contract::{Contract, Vars};
use crate::domain::digest::Payloads;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::Proposal;
use crate::domain::ids::{RunId, StepId};
use crate::domain::params;
use crate::domain::roster::{Agent, Roster};
use crate::domain::run::{NewStep, Origin, RunKind};
use crate::domain::step::{Repeat, Spec};
use crate::site::{Drafted, Drafter, Earlier, Site, Sketch};

/// A run that has passed every check but the ledger's. Nothing has been stored.
pub struct Planned {
    pub origin: Origin,
    pub drafts: Vec<Drafted>,
    pub payloads: Payloads,
    specs: Vec<(StepId, Spec)>,
}

fn in_step(at: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(format!("steps[{at}]"))
}

impl Planned {
    pub async fn new(site: &Site, roster: Arc<Roster>, agent: &Agent, submission: &Submission) -> Result<Planned> {
        let contract = site.contract(roster.contract_version()).await?;
        let (now, world) = (site.now(), &site.setup.world);
        let (mut sketches, mut specs) = (Vec::new(), Vec::<(StepId, Spec)>::new());
        for (at, asked) in submission.steps.iter().enumerate() {
            let action = contract.action(&asked.action).map_err(in_step(at))?;
            roster.grant(&agent.name, &agent.tenant, &action.name, action.tier).map_err(in_step(at))?;
            for source in sources(submission, at).map_err(in_step(at))? {
                specs[source.step].1.needed_results.push(source.path);
            }
            let id = StepId::new(now, world.random());
            let params = action.params.check(&asked.params).map_err(in_step(at))?;
            sketches.push(Sketch { id, action: action.name.clone(), params });
            specs.push((id, Spec { optional: asked.optional, ..contract.spec(action, None) }));
        }
        for (_, spec) in &mut specs {
            spec.needed_results.sort();
            spec.needed_results.dedup();
        }
        let mut origin = origin(RunId::new(now, world.random()), agent, submission, &roster);
        origin.proposal.targets = count_targets(&contract, &origin, &sketches)?;
        let mut drafter = Drafter::new(site, origin, roster).await?;
        drafter.origin.proposal.context = submission.context.as_ref().map(|context| drafter.keep(context));
        let drafts = drafter.plans(&sketches).await?;
        Ok(Planned { origin: drafter.origin, drafts, payloads: drafter.payloads, specs })
    }

    /// A repeat of a run that went through must get its stored result, whatever the rules say of
    /// the target now. So these checks come after the ledger's.
    pub fn check(&self) -> Result<()> {
        for (at, draft) in self.drafts.iter().enumerate() {
            if let Some(why) = &draft.unfit {
                return Err(in_step(at)(Kind::Invalid.because(format!("the request cannot be built: {why}"))));
            }
            if let Some(why) = &draft.plan.verdict.denied {
                return Err(in_step(at)(Kind::Forbidden.because(format!("a rule forbids this: {why}")))
                    .hint("Nothing was sent."));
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
            let previous = last_on.insert((&spec.system, &draft.plan.target), *id);
            plan.repeats = match twin {
                Some(step) if spec.tier.is_irreversible() || previous == twin => {
                    Some(Repeat { run: self.origin.id, step, why: "It repeats an earlier step of this run.".into() })
                }
                _ => earlier.repeated_by(*id, draft, self.origin.proposal.repeat).await?,
            };
            steps.push(NewStep { id: *id, spec: spec.clone(), plan });
        }
        Ok(steps)
    }
}

fn origin(id: RunId, agent: &Agent, submission: &Submission, roster: &Roster) -> Origin {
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
fn count_targets(contract: &Contract, origin: &Origin, sketches: &[Sketch]) -> Result<usize> {
    let mut targets = HashSet::new();
    for sketch in sketches {
        let action = contract.action(&sketch.action)?;
        let target = action.target(&Vars::new(origin, sketch.id, &sketch.params));
        targets
            .insert((&action.system, target.ok_or_else(|| (&action.name, action.key_of(&sketch.params).to_string()))));
    }
    Ok(targets.len())
}
