//! Plans a write with which an operator corrects another, and takes it in as a run of its own.

use std::sync::Arc;

use super::Worker;
use crate::contract::Contract;
use crate::domain::call::params::is_known;
use crate::domain::log::event::{Actor, EventKind, Proposal};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Input, NewStep, Origin, Run};
use crate::domain::state::step::Step;
use crate::domain::types::claim::require_words;
use crate::domain::types::command::{CommandKind, SignedCommand};
use crate::domain::types::plan::{Plan, Repeat};
use crate::domain::types::principal::Operator;
use crate::domain::types::repair::{CorrectionPreview, CorrectionValues, Previewed, WriteRef};
use crate::domain::types::run::RunKind;
use crate::domain::types::step::StepRole;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::time::Time;
use crate::planner::{Asker, Earlier, Planner, StepInput};
use crate::store::{Change, DecisionState, Guard, MOST_CONFLICTS};

/// What an operator has chosen.
struct Correction<'a> {
    write: WriteRef,
    /// An action, or an intent in the `compensations` of the write's own.
    action: &'a str,
    values: &'a CorrectionValues,
    operator: &'a Operator,
    /// The id of the new run, and the time that the contract's expressions see.
    run: RunId,
    at: Time,
}

struct Planned<'a> {
    planner: Planner<'a>,
    steps: Vec<NewStep>,
    /// Fails the commit if the same write has come in since.
    guard: Guard,
}

impl Planned<'_> {
    fn identity(&self) -> Digest {
        // A request can be built from its target's state, so that state is a part of what was shown.
        let shown = |NewStep { plan, .. }: &NewStep| {
            (
                plan.identity,
                plan.version(),
                (plan.approvals_needed(), plan.verdict.groups.clone()),
                plan.verdict.by_hand,
            )
        };
        Digest::of_value(&Vec::from_iter(self.steps.iter().map(shown)))
    }
}

impl Worker {
    pub(super) async fn preview_correction(
        &self,
        write: WriteRef,
        action: &str,
        values: &CorrectionValues,
        operator: &Operator,
        directory: &Arc<Directory>,
    ) -> Result<CorrectionPreview> {
        let at = self.clock.now();
        let correction = Correction { write, action, values, operator, run: RunId::new(at, self.rng.random()), at };
        let planned = self.plan_correction(&correction, &self.store.run(write.run).await?, directory).await?;
        let masked = &planned.planner.redactor.new;
        let waiting = planned.steps.iter().filter(|step| step.plan.approvals_needed() > 0 || step.plan.verdict.by_hand);
        Ok(CorrectionPreview {
            steps: planned.steps.iter().map(|step| (step.plan.title.clone(), masked.get(step.plan.request))).collect(),
            waits_because: waiting.flat_map(|step| step.plan.reasons()).map(Into::into).collect(),
            previewed: Previewed { identity: planned.identity(), at },
        })
    }

    pub(super) async fn take_correction(&self, id: DecisionId, handed: &SignedCommand) -> Result<()> {
        self.integrity.require_unheld(true).await?;
        let directory = self.registry.directory().await?;
        let (order, signed) = handed.verify(&directory, self.clock.now())?;
        let CommandKind::Correct { write, run, action, previewed, reason } = &order.command else { return Ok(()) };
        require_words(reason, "the reason for a correction")?;
        previewed.require_fresh(self.clock.now())?;
        let operator = directory.operator(&order.operator)?;
        self.require_unused(*run).await?;
        let values = &handed.read_values()?;
        let correction = Correction { write: *write, action, values, operator, run: *run, at: previewed.at };
        let held = self.hold_runs_of(&[*write], operator).await?;
        let actor = Actor::Operator(operator.name.clone());

        for _ in 0..MOST_CONFLICTS {
            let original = held[0].run.lock().await.clone();
            // A target that cannot be read must not keep this order waiting, and all others behind it.
            let planned = self.plan_correction(&correction, &original, &directory).await;
            let mut planned = planned.map_err(|error| Error { kind: Kind::Conflict, ..error })?;
            if planned.identity() != previewed.identity {
                return Err(Kind::Conflict
                    .because("the correction would no longer be the one that was previewed")
                    .hint("Nothing was sent. Preview it again."));
            }
            let mut masker = self.planning.typed_masker(&original).await?;
            masker.learn(&planned.planner.redactor.sensitive_values());
            let (mut reason, mut signed, mut payloads) = (reason.clone(), signed.clone(), Payloads::default());
            masker.mask(&mut reason);
            for payload in handed.typed.iter().chain(&handed.values) {
                masker.keep_or_withhold(payload, &mut signed, &mut payloads)?;
            }
            let mut origin = planned.planner.redactor.mask_origin(planned.planner.origin.clone());
            origin.proposal.goal = Some(reason.clone());
            let asked =
                Input::Noted(EventKind::CorrectionAsked { id: order.id, of: *write, by: *run, reason, signed }.into());

            let (mut new, mut entries) =
                Run::propose(origin, planned.steps, Vec::new(), actor.clone(), self.clock.now())?;
            entries.extend(new.handle(&asked, actor.clone(), self.clock.now())?);
            let mut change = Change::of_run(&new, entries);
            change.payloads = planned.planner.redactor.new;
            change.payloads.merge(&payloads);
            change.guards = vec![planned.guard];
            change.decision = Some((id, DecisionState::DONE));

            let undo_when_planned = original.step(write.step).undo;
            let mut original = held[0].run.lock().await;
            self.store.catch_up_wholly(&mut original).await?;
            if original.step(write.step).undo != undo_when_planned {
                continue;
            }
            let mut linked = original.clone();
            let entries = linked.handle(&asked, actor.clone(), self.clock.now())?;
            let mut link = Change::of_run(&linked, entries);
            link.payloads = payloads;
            change.along.push(link);
            if self.store.commit(change).await?.is_ok() {
                *original = linked;
                return Ok(());
            }
            if self.store.decision_state(id).await? != Some(DecisionState::Waiting) {
                return Ok(());
            }
        }
        Err(Kind::Conflict.because("other writes kept getting in the way").hint("Nothing was sent. Try again."))
    }

    /// It meets the contract's rules and the ledger as an agent's run does. No standing policy covers it.
    async fn plan_correction(
        &self,
        correction: &Correction<'_>,
        original: &Run,
        directory: &Arc<Directory>,
    ) -> Result<Planned<'_>> {
        let Correction { write, operator, run, .. } = *correction;
        let tenant = &original.proposal.tenant;
        operator.may_repair(tenant)?;
        if original.removed.is_some() {
            return Err(Kind::Conflict.because("retention has removed the values of this write"));
        }
        let mut source = Planner::within(&self.planning, original, directory.clone()).await?;
        let contract = source.newest.clone();
        let proposal = Proposal::without_steps(tenant.clone(), operator.name.clone(), directory.contract_version());
        let proposal = Proposal {
            kind: RunKind::Saga,
            requester: Some(operator.name.clone()),
            corrects: Some(write.into()),
            ..proposal
        };
        let mut origin = Origin { id: run, proposal, on_behalf_of: source.origin.on_behalf_of.clone() };

        let mut inputs = Vec::new();
        for (name, params) in choose_steps(&mut source, original.step(write.step), correction, &origin).await? {
            let action = contract.action(&name)?;
            contract.system_of(action).require_tenant(&action.system, tenant)?;
            if action.is_run_by_caller() {
                return Err(Kind::Forbidden.because(format!("only an agent's own code can run `{name}`")));
            }
            if action.drafted {
                return Err(Kind::Forbidden
                    .because(format!("`{name}` is a tool behind a guard, and can be called only through that")));
            }
            if !is_known(&params) {
                return Err(Kind::Invalid.because("a correction cannot hold `$from` or `$concat`"));
            }
            inputs.push(StepInput::new(
                StepId::new(self.clock.now(), self.rng.random()),
                &name,
                action.params.check(&params)?,
            ));
        }
        origin.proposal.steps = inputs.len();
        origin.proposal.targets = inputs.len();

        let mut planner = Planner::new(&self.planning, origin.clone(), directory.clone()).await?;
        planner.redactor.learn_values(&source.redactor.sensitive_values());
        let drafts = planner.plans(&inputs).await?;
        let asker = Asker { origin, caller: operator.name.clone(), is_guarded: false };
        let earlier = Earlier::find(&self.planning, asker, &drafts).await?;
        let mut steps = Vec::new();
        for (input, draft) in inputs.iter().zip(&drafts) {
            draft.require_sendable(false)?;
            let spec = contract.spec(contract.action(&input.action)?, StepRole::Write, None);
            let plan = Plan {
                repeats: earlier.repeated_by(input.id, draft).await?.or_else(|| repeated_undo(original, &draft.plan)),
                ..draft.plan.clone()
            };
            steps.push(NewStep { id: input.id, spec, plan, conflict: None });
        }
        Ok(Planned { planner, steps, guard: earlier.guard() })
    }
}

/// The ledger holds only writes, and a correction may well be the same request as its write's undo.
fn repeated_undo(original: &Run, plan: &Plan) -> Option<Repeat> {
    let may_count = |undo: &Step| !undo.state.ended_without_effect() || undo.is_unproven();
    let undo =
        original.steps().find(|step| step.is_undo() && step.plan.fingerprint == plan.fingerprint && may_count(step))?;
    Some(Repeat { run: original.id, step: undo.id, why: "It is the same request as an undo of this write.".into() })
}

/// Each action with its parameters. `source` works for the run of `write`.
async fn choose_steps(
    source: &mut Planner<'_>,
    write: &Step,
    correction: &Correction<'_>,
    origin: &Origin,
) -> Result<Vec<(String, Json)>> {
    let vars = source.vars(write).await?.at(correction.at);
    let (then, newest): (Arc<Contract>, _) = (source.contract.clone(), source.newest.clone());
    let is_intent = newest.actions.get(&write.spec.action).is_some_and(|it| it.intents().contains(correction.action));
    if !is_intent || newest.actions.contains_key(correction.action) {
        let action = newest.action(correction.action)?;
        let shared = action.params_shared_with(then.action(&write.spec.action)?, vars.params());
        let params = action.params_with_typed(&shared, correction.values, origin, write.id)?;
        return Ok(vec![(action.name.clone(), params)]);
    }
    if !correction.values.set.is_empty() {
        return Err(Kind::Invalid.because(format!("the contract chooses all values for `{}`", correction.action)));
    }
    let (_, steps) = source.compensation(write, &vars, correction.action).await?;
    let step = |step: &Json| Some((step.get("action")?.plain(), step.get("params")?.clone()));
    Ok(steps.items().iter().filter_map(step).collect())
}
