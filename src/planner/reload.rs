//! Takes a stored step up again: what its expressions see, and its plan with other parameters.

use super::Planning;
use super::plan::{Planner, StepInput};
use super::reader::{Live, Reader};
use super::redactor::Redactor;
use crate::connector::Caller;
use crate::contract::{Action, Probe, Vars};
use crate::domain::call::params::is_known;
use crate::domain::call::wire::Exchange;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::callback::Stage;
use crate::domain::types::observation::{Booked, Conflict, Sides};
use crate::domain::types::own_change::Declared;
use crate::domain::types::plan::{Plan, Snapshot};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::clip;

/// A conflict names this many fields.
const MOST_FIELDS: usize = 20;

impl Planner<'_> {
    /// Loads what is about to be made again, so that it keeps its commitment if it comes out the same.
    pub async fn recall(&mut self, earlier: impl IntoIterator<Item = Option<Commitment>>) -> Result<()> {
        if self.redactor.masks() { self.redactor.load(earlier).await } else { Ok(()) }
    }

    pub async fn step_input(&mut self, step: &Step) -> Result<StepInput> {
        self.recall(step.plan.payloads()).await?;
        self.redactor.load([Some(step.plan.params), step.plan.draft]).await?;
        let plain = &self.redactor.plain;
        let step_input = StepInput::new(step.id, &step.spec.action, plain.require(step.plan.params)?);
        Ok(StepInput { draft: step.plan.draft.map(|draft| plain.require(draft)).transpose()?, ..step_input })
    }

    /// What the expressions of a step that has been sent can see.
    pub async fn vars(&mut self, step: &Step) -> Result<Vars> {
        let plan = &step.plan;
        let before = step.plan.before.map(|seen| seen.snapshot);
        self.redactor.load([Some(plan.params), before, step.result, plan.expect, plan.draft]).await?;
        let plain = &self.redactor.plain;
        let vars = Vars::new(&self.origin, step.id, &plain.require(plan.params)?);
        let mut vars = vars.with_before(plain.get(before)).sent_at(step.sent_at()).at(self.planning.clock.now());
        vars.result = plain.get(step.result);
        vars.draft = plain.get(plan.draft);
        Ok(vars)
    }

    /// The state of the step's target now, and the reply's body. `None` if there is nothing to read.
    pub async fn read(
        &self,
        step: &Step,
        vars: &Vars,
        exchanges: &mut Vec<Exchange>,
    ) -> Result<Result<Option<(Snapshot, Json)>, String>> {
        let action = self.contract.action(&step.spec.action)?;
        let known = exchanges.len();
        let read = Reader { source: &self.live(action, vars), exchanges }.read(action.read.as_ref(), vars).await;
        exchanges[known..].iter().for_each(|exchange| self.redactor.learn(action, &exchange.delivery));
        Ok(read)
    }

    pub async fn list(
        &self,
        probe: &Probe,
        action: &Action,
        vars: &Vars,
        exchanges: &mut Vec<Exchange>,
    ) -> Result<(Vec<Json>, bool), String> {
        let known = exchanges.len();
        let listed = Reader { source: &self.live(action, vars), exchanges }.list(probe, vars).await;
        exchanges[known..].iter().for_each(|exchange| self.redactor.learn(action, &exchange.delivery));
        listed
    }

    fn live<'b>(&'b self, action: &'b Action, vars: &'b Vars) -> Live<'b> {
        let caller = Caller { params: Some(vars.params()), ..self.caller() };
        Live { planning: self.planning, caller, system: &action.system }
    }

    /// An edited step goes through all that a submitted one does. Also gives its whole parameters.
    pub async fn edit(&mut self, step: &Step, changes: &Json) -> Result<(Plan, Json)> {
        if !is_known(changes) {
            return Err(Kind::Invalid.because("an edit cannot hold `$from` or `$concat`"));
        }
        let step_input = self.step_input(step).await?;
        let params =
            Json::object(step_input.params.fields().chain(changes.fields()).map(|(name, it)| (name, it.clone())));
        let params = self.contract.action(&step.spec.action)?.params.check(&params)?;
        let draft = self.plan(StepInput { params: params.clone(), ..step_input }).await?;
        // As `Unavailable`, the decision would go on waiting, and all others behind it.
        draft.require_judged().map_err(|error| Error { kind: Kind::Conflict, ..error })?;
        if let Some(why) = &draft.unfit {
            return Err(Kind::Invalid.because(format!("the edited request cannot be built: {why}")));
        }
        if let Some(why) = &draft.plan.verdict.denied {
            return Err(Kind::Forbidden.because(format!("a rule forbids the edited request: {why}")));
        }
        let repeats = self.repeated_by(step.id, &draft).await?;
        Ok((Plan { repeats, held: step.plan.held.clone(), ..draft.plan }, params))
    }

    /// What the system has booked for a step that it disagrees with, by the evidence that its case shows.
    pub async fn booked(&mut self, step: &Step) -> Result<Option<Booked>> {
        let observation =
            step.evidence.as_ref().map(|(_, observation)| observation).filter(|_| step.disputed.is_none());
        let has_failed = step.disputed.as_ref().is_some_and(|news| news.stage == Stage::Failed);
        if has_failed || step.is_lost() || step.is_only_flagged() {
            return Ok(None);
        }
        let record = step
            .disputed
            .as_ref()
            .and_then(|news| news.result)
            .or(observation.and_then(|observation| observation.result));
        let all_records = observation.and_then(|observation| observation.all_records);
        let sides = observation.and_then(|observation| observation.evidence);
        let loaded = async {
            self.redactor.load([record, all_records, sides]).await?;
            self.vars(step).await
        };
        let vars = match loaded.await {
            // The values of a run that has ended may have been erased, and its case must still be closed.
            Err(error) if error.kind == Kind::Damaged => return Ok(None),
            vars => vars?,
        };
        let plain = &self.redactor.plain;
        let mut records = plain.get(all_records).unwrap_or_else(|| Vec::from_iter(plain.get::<Json>(record)));
        if step.disputed.as_ref().is_some_and(|news| news.is_foreign) {
            records.splice(0..0, vars.result.clone());
        }
        // Where a probe has found the record, that says what was booked, and others may have moved the target.
        let is_state_at_issue = records.is_empty() || step.is_contradicted;
        let state = plain.get::<Sides>(sides).filter(|sides| sides.before.is_some() && is_state_at_issue);
        let action = self.contract.action(&step.spec.action)?;
        let mut booked = action.as_booked(&vars, &records, state.as_ref().map(|sides| &sides.theirs));
        self.redactor.mask(Some(step.id), booked.iter_mut().flat_map(Booked::words));
        Ok(booked)
    }

    /// `changed` has the fields that someone else has changed, as they were read and as they are.
    pub async fn conflict(&mut self, step_input: &StepInput, plan: &Plan, changed: &Sides) -> Result<Conflict> {
        let contract = self.contract.clone();
        let store = &self.planning.store;
        let action = contract.action(&step_input.action)?;
        let agent = &self.origin.proposal.agent;
        let earlier = match plan.lane {
            Some(lane) => store.conflicts_in_a_row(lane, agent, self.planning.clock.now()).await?,
            None => 0,
        };
        let mut fields = Vec::from_iter(changed.theirs.fields().take(MOST_FIELDS).map(|(name, _)| clip(name, 60)));
        self.redactor.mask(Some(step_input.id), &mut fields);
        let sides = self.keep(step_input.id, action, changed);
        Ok(Conflict { sides, fields, round: earlier + 1, rounds: action.conflict_rounds, advice: None })
    }
}

impl Planning {
    /// The fields that a step of any run is declared to set and to move.
    pub async fn declared_by(&self, run: &Run, step: &Step) -> Result<Declared> {
        let contract = self.registry.contract(run.proposal.contract_version).await?;
        let also_changes = contract.action(&step.spec.action)?.also_changes.clone();
        Ok(Declared { expect: self.expected_by(run, step).await?.unwrap_or_default(), also_changes })
    }

    /// What a step of any run was to change. `None` if that is not declared, or its values have been erased.
    pub async fn expected_by(&self, run: &Run, step: &Step) -> Result<Option<Json>> {
        let mut redactor = Redactor::new(self, &run.origin()).await?;
        match redactor.load([step.plan.expect]).await {
            Err(error) if error.kind != Kind::Damaged => Err(error),
            _ => Ok(redactor.plain.get(step.plan.expect)),
        }
    }
}
