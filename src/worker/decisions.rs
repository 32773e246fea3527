//! Verifies each decision that an operator's session hands in, and applies it or refuses it.

use std::sync::PoisonError;

use futures_util::{StreamExt, stream};
use indexmap::IndexMap;

use super::Worker;
use super::run_cache::CachedRun;
use crate::contract::Vars;
use crate::domain::state::batch_review::Review;
use crate::domain::state::run::{Input, Ruling, Run, end_of_wait};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::decision::{Decision, Signed, Values};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::planner::{Planner, TypedMasker};
use crate::store::{Change, DecisionState, Submitted, Waiting};

const RUNS_AT_ONCE: usize = 32;
/// They are a second apart.
const MOST_TRIES: usize = 30;

impl Worker {
    /// Decisions on different runs share commits. An order waits for all before it. Returns how many it has seen.
    pub async fn apply_decisions(&self) -> Result<usize> {
        let waiting = self.store.waiting_decisions(None).await?;
        if !waiting.is_empty() {
            // One run that cannot be read must not hold up every decision.
            let _ = self.check_standing().await;
        }
        for stretch in waiting.chunk_by(|a, b| a.run.is_some() && b.run.is_some()) {
            let mut by_run = IndexMap::<_, Vec<_>>::new();
            stretch.iter().for_each(|waiting| by_run.entry(waiting.run).or_default().push(waiting));
            let each = Vec::from_iter(by_run.into_values().map(|own| self.apply_in_turn(own)));
            stream::iter(each)
                .buffer_unordered(RUNS_AT_ONCE)
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok(waiting.len())
    }

    async fn apply_in_turn(&self, of_one_run: Vec<&Waiting>) -> Result<()> {
        // Held throughout, so that a large run is read once.
        let _held = match of_one_run.as_slice() {
            [Waiting { run: Some(run), .. }, _, ..] => self.hold(*run).await.ok(),
            _ => None,
        };
        // The same goes for its values in the vault.
        let mut masker = None;
        for waiting in of_one_run {
            let taken = match (&waiting.handed, waiting.run) {
                (Ok(Submitted::Order(order)), _) => self.obey(waiting.id, order).await,
                (Ok(Submitted::Undos(orders)), _) => self.take_undos(waiting.id, orders).await,
                (Ok(Submitted::Decision(decision)), Some(run)) => self.take(waiting, run, decision, &mut masker).await,
                (Ok(Submitted::Decision(_)), None) => Err(Kind::Damaged.because("the decision names no run")),
                (Err(error), _) => Err(error.clone()),
            };
            match taken {
                Err(error) if error.kind == Kind::Unavailable && self.may_try_again(waiting.id) => return Err(error),
                // Another worker took it, or no run can record its refusal. It must not come round again.
                Err(error) => self.store.finish_decision(waiting.id, DecisionState::Refused(error.in_full())).await?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Later orders wait for this one, so it must not fail for ever. While the store is down, nothing is tried at all.
    fn may_try_again(&self, id: DecisionId) -> bool {
        let mut failures = self.failed_decisions.lock().unwrap_or_else(PoisonError::into_inner);
        let count = failures.remove(&id).unwrap_or_default() + 1;
        failures.extend((count < MOST_TRIES).then_some((id, count)));
        count < MOST_TRIES
    }

    async fn take<'a>(
        &'a self,
        waiting: &Waiting,
        run: RunId,
        decision: &Decision,
        masker: &mut Option<TypedMasker<'a>>,
    ) -> Result<()> {
        self.integrity.require_unheld(true).await?;
        let held = self.hold(run).await?;
        // An edit reads its target, and the run must not stay locked for that.
        let run = held.run.lock().await.clone();
        let masker = match masker {
            Some(masker) => masker,
            None => masker.insert(self.planning.typed_masker(&run).await?),
        };
        let applied = async {
            let (ruling, payloads) = self.rule_on(&run, decision, masker).await?;
            match ruling.review.clone().filter(|_| run.steps().next().is_none()) {
                Some(review) => self.conclude_with_members(&run, waiting, ruling, &review, payloads).await,
                None => {
                    self.conclude(&held, waiting, Input::Decided(Box::new(ruling)), DecisionState::DONE, payloads).await
                }
            }
        };
        match applied.await {
            Err(mut error) if error.kind != Kind::Unavailable => {
                masker.mask(&mut error.cause);
                let input = Input::DecisionRefused { decision: waiting.id, why: error.cause.clone() };
                self.conclude(&held, waiting, input, DecisionState::Refused(error.in_full()), Payloads::default()).await
            }
            Ok(()) if run.cases().any(|case| case.subject.loosening().is_some()) => {
                self.follow_mode_change(run.id).await.map(drop)
            }
            other => other,
        }
    }

    /// On a conflict the decision stays waiting, and is taken up again.
    async fn conclude_with_members(
        &self,
        run: &Run,
        waiting: &Waiting,
        ruling: Ruling,
        review: &Review,
        payloads: Payloads,
    ) -> Result<()> {
        let mut run = run.clone();
        let case = ruling.statement.case;
        let entries = run.handle(&Input::Decided(Box::new(ruling)), self.actor(), self.clock.now())?;
        let mut change = Change::of_run(&run, entries);
        change.payloads = payloads;
        change.decision = Some((waiting.id, DecisionState::DONE));
        if let Some(batch) = run.case(case) {
            change.along = self.relay(batch, review).await?;
        }
        self.store.commit(change).await.map(drop)
    }

    async fn conclude(
        &self,
        held: &CachedRun,
        waiting: &Waiting,
        input: Input,
        state: DecisionState,
        payloads: Payloads,
    ) -> Result<()> {
        let attach = |change: &mut Change| {
            (change.payloads, change.decision) = (payloads.clone(), Some((waiting.id, state.clone())))
        };
        self.runs.apply(&mut *held.run.lock().await, &input, &self.actor(), attach).await.map(drop)
    }

    async fn rule_on(
        &self,
        run: &Run,
        decision: &Decision,
        masker: &mut TypedMasker<'_>,
    ) -> Result<(Ruling, Payloads)> {
        self.registry.follow_log_time().await?;
        let directory = self.registry.directory().await?;
        let mut statement = decision.verify(&directory, self.clock.now())?;
        let case = run.admit(&statement, directory.operator(&statement.operator)?, self.clock.now())?;
        let values: Values = decision.values.read()?;
        run.check_values(case, statement.remedy, &values, statement.decided_at)?;
        let wait_until = Some(end_of_wait(&values, self.clock.now())).filter(|_| statement.remedy == Remedy::Wait);
        if let Some(asked) = case.subject.loosening().filter(|_| statement.remedy == Remedy::Approve)
            && !self.health.still_earns(&statement.tenant, asked).await?
        {
            return Err(Kind::Conflict.because("the action's record or its mode has changed since this was asked"));
        }
        let mut review = match case.subject.batch().filter(|_| wait_until.is_none()) {
            Some(terms) => {
                let manifest = self.store.manifest(run.id, terms).await?;
                Some(Review::of(manifest, case, statement.remedy, statement.via, &values)?)
            }
            None => None,
        };
        let mut planner = Planner::within(&self.planning, run, directory.clone()).await?;
        planner.redactor.new.insert(decision.shown.clone());
        let mut edits = Vec::new();
        for (place, changes) in &values.params {
            if let Some(step) = run.step_at(*place).filter(|_| statement.remedy == Remedy::Edit) {
                edits.push((step.id, planner.edit(step, changes).await?.0));
            }
        }
        let mut result = None;
        let mut external_id = None;
        if let Some((given, step)) = values.result.as_ref().zip(run.steps_of(case).next()) {
            let contract = planner.contract.clone();
            let mut vars = Vars::new(&planner.origin, step.id, &Json::Null);
            let action = contract.action(&step.spec.action)?;
            vars.result = Some(given.clone());
            result = Some(planner.keep(step.id, action, given));
            external_id = action.external_id(&vars, &step.spec.needed_results);
            planner.redactor.mask(Some(step.id), &mut external_id);
        }
        let takes_their_side = matches!(statement.remedy, Remedy::Adopt | Remedy::Compensate);
        let booked = match case.kind {
            CaseKind::Mismatch if takes_their_side => planner.booked(run.main_step(case)).await?,
            _ => None,
        };
        // The edits and the result may have brought values that the vault does not hold yet.
        masker.learn(&planner.redactor.sensitive_values());
        masker.mask(&mut statement.reason);
        for because in review.iter_mut().flat_map(|review| &mut review.reasons) {
            masker.mask(&mut because.reason);
        }
        let mut signed = Signed { withheld: Vec::new(), ..decision.signed.clone() };
        for payload in [&decision.values].into_iter().chain(&decision.typed) {
            masker.keep_or_withhold(payload, &mut signed, &mut planner.redactor.new)?;
        }
        Ok((
            Ruling { statement, signed, edits, result, external_id, booked, wait_until, review, directory },
            planner.redactor.new,
        ))
    }
}
