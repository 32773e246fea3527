//! Plans an undo, and looks whether one has worked.

use super::job::Job;
use super::look::Sight;
use crate::domain::error::Result;
use crate::domain::ids::StepId;
use crate::domain::json::Json;
use crate::domain::run::{NewStep, Work};
use crate::domain::step::{Finding, Sides, StepState};
use crate::domain::wire::Exchange;
use crate::site::Sketch;

impl Job<'_> {
    pub async fn plan_undo(&mut self) -> Result<Work> {
        let (step, contract) = (self.step.clone(), self.contract.clone());
        let action = contract.action(&step.spec.action)?;
        let (Some(undo), Some(undoing)) = (&action.undo, contract.undo_of(action)) else {
            return Ok(Work::UndoPlanned(Err("the contract has no undo for it".into())));
        };
        let vars = self.vars(&step).await?;
        // Old values are put back only while the fields still hold ours.
        if undo.restores()
            && let Some(expect) = self.plain().get::<Json>(step.plan.expect)
        {
            let bar = match self.read(&step, &vars, &mut Vec::new()).await? {
                Ok(Some((now, _))) if !now.state.shows(&expect) => Some("someone has changed the target since".into()),
                Ok(_) => None,
                Err(why) => Some(format!("the target could not be read: {why}")),
            };
            if let Some(why) = bar {
                return Ok(Work::UndoPlanned(Err(why)));
            }
        }
        let id = StepId::new(self.site.now(), self.site.setup.world.random());
        let sketch = Sketch { id, action: undoing.name.clone(), params: Json::Null };
        let draft = self.draft_from_reply(undo.params(&vars), sketch).await?;
        Ok(Work::UndoPlanned(
            draft.map(|draft| Box::new(NewStep { id, spec: contract.spec(undoing, Some(step.id)), plan: draft.plan })),
        ))
    }

    /// `Absent` says that the write's effect is gone. The undo's own read or probe tells best.
    pub async fn sight_of_undo(&mut self, exchanges: &mut Vec<Exchange>) -> Result<Sight> {
        let undo = match self.step.undo {
            Some(undo) => Some(self.held.run.lock().await.step(undo).clone()),
            None => None,
        };
        let accepted = undo.as_ref().is_some_and(|undo| undo.state == StepState::Succeeded);
        let (sight, gone) = match undo.filter(|undo| undo.spec.has_probe || undo.plan.expect.is_some()) {
            Some(undo) => {
                let sight = self.sight_of(&undo, exchanges).await?;
                let expected = sight.snapshot.as_ref().zip(self.plain().get::<Json>(undo.plan.expect));
                let gone = match expected {
                    Some((now, expect)) => now.state.shows(&expect),
                    None => sight.finding == Finding::Applied,
                };
                (sight, gone)
            }
            None => self.sight_of_reversal(accepted, exchanges).await?,
        };
        Ok(match (gone, &sight.sides) {
            (true, _) => {
                Sight { finding: Finding::Absent, summary: "its effect is gone".into(), result: None, ..sight }
            }
            (false, Some(_)) => {
                Sight { finding: Finding::Applied, summary: "it does not show as undone".into(), result: None, ..sight }
            }
            (false, None) => Sight { finding: Finding::Inconclusive, ..sight },
        })
    }

    /// Looks through the write's own read or probe, and turns what is expected around.
    async fn sight_of_reversal(&mut self, undo_accepted: bool, exchanges: &mut Vec<Exchange>) -> Result<(Sight, bool)> {
        let step = self.step.clone();
        let sight = self.sight_of(&step, exchanges).await?;
        let before = sight.sides.as_ref().and_then(|sides| sides.before.clone());
        if let (Some(now), Some(expect)) = (&sight.snapshot, self.plain().get::<Json>(step.plan.expect)) {
            let ours = match &before {
                Some(before @ Json::Object(_)) => now.state.with(&before.narrowed_to(&expect)),
                _ => Json::Null,
            };
            // What the write made may stay on as a cancelled record, which is not what it expected either.
            let gone = if matches!(before, Some(Json::Object(_))) {
                now.state.same(&ours) && !sight.as_expected
            } else {
                !now.state.shows(&expect)
            };
            let sides = Some(Sides { before: None, ours, theirs: now.state.clone() });
            return Ok((Sight { sides, ..sight }, gone));
        }
        let Some(records) = &sight.records else {
            return Ok((Sight { sides: sight.sides.filter(|_| !step.spec.has_probe), ..sight }, false));
        };
        let made = self.plain().get::<Json>(step.result).unwrap_or_default();
        // A record that an accepted undo has changed, say to "cancelled", counts as undone.
        let altered = |record: &Json| {
            undo_accepted && made.fields().any(|(key, was)| record.get(key).is_some_and(|is| !is.same(was)))
        };
        let gone = records.len() <= 1 && records.iter().all(altered);
        let mut sides = Sides { before: None, ours: Json::Null, theirs: Json::Null };
        sides.set_no_records(records);
        Ok((Sight { sides: Some(sides), ..sight }, gone))
    }
}
