//! Verifies each decision that a desk hands in, and applies it or refuses it.

use super::Worker;
use crate::domain::case::Remedy;
use crate::domain::decision::{Decision, Values};
use crate::domain::digest::Payloads;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::ids::StepId;
use crate::domain::json::Json;
use crate::domain::params::is_known;
use crate::domain::run::{Fact, Ruling, Run};
use crate::domain::step::{Plan, Step};
use crate::site::{Drafter, Earlier, Sketch};
use crate::store::{DecisionState, Waiting};

impl Worker {
    pub async fn apply_decisions(&self) -> Result<()> {
        for waiting in self.site.store.waiting_decisions(None).await? {
            match self.take(&waiting).await {
                Err(error) if error.kind == Kind::Unavailable => return Err(error),
                // Either another worker took it, or its run cannot be read. It must not come round again.
                Err(error) => self.site.store.discard_decision(waiting.id, error.in_full()).await?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn take(&self, waiting: &Waiting) -> Result<()> {
        let mut run = self.site.store.run(waiting.run).await?;
        let applied = async {
            let (ruling, payloads) = self.rule_on(&run, waiting.decision.as_ref().map_err(Error::clone)?).await?;
            self.conclude(&mut run, waiting, Fact::Decided(Box::new(ruling)), DecisionState::Applied, payloads).await
        };
        match applied.await {
            Err(error) if error.kind != Kind::Unavailable => {
                let fact = Fact::DecisionRefused { decision: waiting.id, why: error.cause.clone() };
                self.conclude(&mut run, waiting, fact, DecisionState::Refused(error.in_full()), Payloads::default())
                    .await
            }
            other => other,
        }
    }

    async fn conclude(
        &self,
        run: &mut Run,
        waiting: &Waiting,
        fact: Fact,
        state: DecisionState,
        payloads: Payloads,
    ) -> Result<()> {
        let attach = |change: &mut crate::store::Change| {
            (change.payloads, change.decision) = (payloads.clone(), Some((waiting.id, state.clone())))
        };
        self.site.apply(run, &fact, &self.actor(), attach).await.map(drop)
    }

    async fn rule_on(&self, run: &Run, decision: &Decision) -> Result<(Ruling, Payloads)> {
        let roster = self.site.roster().await?;
        let statement = decision.verify(&roster)?;
        let case = run.admit(&statement, roster.operator(&statement.operator)?, self.site.now())?;
        let values: Values = decision.values.read()?;
        run.check_values(case, statement.remedy, &values)?;
        let mut drafter = Drafter::new(&self.site, run.origin(), roster.clone()).await?.within(run);
        drafter.payloads.insert(decision.values.clone());
        drafter.payloads.insert(decision.shown.clone());
        let mut edits = Vec::new();
        for (place, changes) in &values.params {
            if let Some(step) = run.step_at(*place).filter(|_| statement.remedy == Remedy::Edit) {
                edits.push(self.edit(&mut drafter, step, changes).await?);
            }
        }
        let result = values.result.as_ref().map(|result| drafter.keep(result));
        Ok((
            Ruling { statement, signed: decision.signed.clone(), edits, result, wait: values.wait_ms, roster },
            drafter.payloads,
        ))
    }

    /// An edited step goes through all that a submitted one does.
    async fn edit(&self, drafter: &mut Drafter<'_>, step: &Step, changes: &Json) -> Result<(StepId, Plan)> {
        if !is_known(changes) {
            return Err(Kind::Invalid.because("an edit cannot hold `$from` or `$concat`"));
        }
        let mut stored = Payloads::default();
        self.site.store.load(drafter.origin.id, vec![step.plan.params], &mut stored).await?;
        let params: Json = stored.require(step.plan.params)?;
        let params = Json::object(params.fields().chain(changes.fields()).map(|(name, value)| (name, value.clone())));
        let params = drafter.contract.action(&step.spec.action)?.params.check(&params)?;
        let draft = drafter.plan(Sketch { id: step.id, action: step.spec.action.clone(), params }).await?;
        if let Some(why) = &draft.unfit {
            return Err(Kind::Invalid.because(format!("the edited request cannot be built: {why}")));
        }
        if let Some(why) = &draft.plan.verdict.denied {
            return Err(Kind::Forbidden.because(format!("a rule forbids the edited request: {why}")));
        }
        let earlier = Earlier::find(&self.site, vec![draft.plan.fingerprint]).await?;
        let repeats = earlier.repeated_by(step.id, &draft, drafter.origin.proposal.repeat).await?;
        Ok((step.id, Plan { repeats, ..draft.plan }))
    }
}
