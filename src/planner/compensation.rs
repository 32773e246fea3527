//! Chooses the steps that make up for a write, by the newest contract's `compensations`.

use super::plan::Planner;
use crate::contract::Vars;
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;

impl Planner<'_> {
    /// The number of the row that fits `intent` and the target as it is now, and that row's steps.
    pub async fn compensation(&mut self, step: &Step, vars: &Vars, intent: &str) -> Result<(usize, Json)> {
        if step.state != StepState::Succeeded || step.case.is_some() || step.unwanted {
            let why = if step.state == StepState::Succeeded {
                "in dispute, or being undone".into()
            } else {
                step.state.to_string()
            };
            return Err(
                Kind::Conflict.because(format!("only a write that stands can be made up for, and this one is {why}"))
            );
        }
        let contract = self.newest.clone();
        self.contract = contract.clone();
        let action = contract.action(&step.spec.action)?;
        let chosen = match self.read(step, vars, &mut Vec::new()).await? {
            Ok(current) => {
                current.iter().for_each(|(snapshot, _)| self.redactor.learn(action, snapshot));
                let current = current.map(|(snapshot, _)| snapshot.state);
                contract.compensation(action, intent, vars, current.as_ref())
            }
            Err(why) => Err(Kind::Unavailable.because(format!("its target could not be read: {why}"))),
        };
        chosen.map_err(|mut error| {
            self.redactor.mask(None, [&mut error.cause]);
            error
        })
    }
}
