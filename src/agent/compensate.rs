//! An agent says why a write must be made up for, and the contract chooses how.

use super::bodies::CompensationBody;
use super::{Accepted, AgentSession, Submission};
use crate::domain::log::event::{Amends, RequestKey};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;
use crate::planner::Planner;

/// How often a write's compensation may come to nothing, and be asked for anew.
const MOST_TRIES: usize = 20;

impl AgentSession {
    /// It is a run like any other, under the grant for the write that it makes up for. A write has at most one.
    pub async fn compensate(&self, id: RunId, asked: &Json) -> Result<Accepted> {
        self.noting_refusal(self.try_to_compensate(id, asked).await).await
    }

    async fn try_to_compensate(&self, id: RunId, asked: &Json) -> Result<Accepted> {
        let CompensationBody { intent, step, context } = CompensationBody::read(asked)?;
        let run = self.own_run(id).await?;
        let step = named_step(&run, step)?;
        let keys = self.keys.require()?;
        self.require_grant(&step.spec.action, step.spec.tier)?;
        self.contract().await?.action(&step.spec.action)?.require_intent(&intent)?;
        for tries in 0..MOST_TRIES {
            let key =
                RequestKey { key: keys.keyed("compensation", &(step.id, tries)), body: keys.keyed("intent", &intent) };
            let Some((earlier, body)) = self.store.run_for_key(&self.agent.tenant, key).await? else {
                let submission = self.choose(&run, step, intent, context.as_ref()).await?;
                return self.admit(&submission, Some(key)).await;
            };
            let earlier = self.run(earlier).await?;
            let came_to_nothing = earlier.state.is_final()
                && !earlier
                    .writes()
                    .any(|step| step.state.has_effect() || step.is_unproven() || step.was_fake_undone());
            if body == key.body && (!came_to_nothing || earlier.state == RunState::Rejected) {
                return self.stop_duplicate(earlier, None).await;
            } else if !came_to_nothing {
                return Err(Kind::Conflict.because(format!("run {} already makes up for this write", earlier.id)));
            }
        }
        Err(Kind::Forbidden.because(format!("this write's compensation has come to nothing {MOST_TRIES} times")))
    }

    async fn choose(&self, run: &Run, step: &Step, intent: String, context: Option<&Json>) -> Result<Submission> {
        let mut planner = Planner::within(&self.planning, run, self.directory.clone()).await?;
        let vars = planner.vars(step).await?;
        let (row, steps) = planner.compensation(step, &vars, &intent).await?;
        let whole = Json::object([
            ("goal", format!("Make up for {}: {intent}", clip(&step.spec.action, 120)).into()),
            ("on_behalf_of", planner.origin.on_behalf_of.clone().map_or(Json::Null, Json::String)),
            ("context", context.cloned().unwrap_or_default()),
            ("steps", steps),
        ]);
        let amends = Amends { run: run.id, step: step.id, intent, row };
        Ok(Submission {
            compensates: Some((amends, (step.spec.action.clone(), step.spec.tier))),
            sensitive: planner.redactor.sensitive_values(),
            ..Submission::of(whole)?
        })
    }
}

/// The write that `asked` names, or the run's only one.
pub(super) fn named_step(run: &Run, id: Option<StepId>) -> Result<&Step> {
    match id {
        Some(id) => (run.find_step(id).filter(|step| step.is_write()))
            .ok_or_else(|| Kind::NotFound.because(format!("this run has no step {id}"))),
        None => (run.step_at(0).filter(|_| run.proposal.steps == 1))
            .ok_or_else(|| Kind::Invalid.because("the run has several steps, so `step` must name one")),
    }
}
