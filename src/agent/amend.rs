//! An agent changes a write that is staged.

use super::bodies::EditBody;
use super::compensate::named_step;
use super::{AgentSession, plan};
use crate::contract::Vars;
use crate::domain::state::run::{Input, Run};
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;
use crate::planner::Planner;

impl AgentSession {
    pub async fn amend(&self, id: RunId, asked: &Json) -> Result<Run> {
        self.noting_refusal(self.try_to_amend(id, asked).await).await
    }

    async fn try_to_amend(&self, id: RunId, asked: &Json) -> Result<Run> {
        let asked = EditBody::read(asked)?;
        let mut run = self.own_run(id).await?;
        let step = named_step(&run, asked.step)?;
        run.staging(step)?;
        self.require_grant(&step.spec.action, step.spec.tier)?;
        self.integrity.require_unheld(true).await?;
        let mut planner = Planner::within(&self.planning, &run, self.directory.clone()).await?;
        let (plan, params) = planner.edit(step, &asked.params).await?;
        let contract = planner.contract.clone();
        let action = contract.action(&step.spec.action)?;
        plan::permit(self, action, action.target(&Vars::new(&planner.origin, step.id, &params)).as_deref(), &params)?;
        let input = Input::Amended { step: step.id, as_of: step.last_event, plan: plan.into() };
        self.runs
            .apply(&mut run, &input, &self.actor(), |change| change.payloads = planner.redactor.new.clone())
            .await?;
        Ok(run)
    }
}
