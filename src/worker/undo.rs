//! Plans an undo, and looks whether one has worked.

use super::job::Job;
use super::look::Sight;
use crate::contract::{CHANGED, Since};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::run::Work;
use crate::domain::step::{Finding, Sides, StepRole, StepState};
use crate::domain::wire::Exchange;

impl Job<'_> {
    pub async fn plan_undo(&mut self) -> Result<Work> {
        let step = self.step.clone();
        let contract = self.contract.clone();
        let barred = |why| Ok(Work::UndoPlanned(Err(why)));
        let action = contract.action(&step.spec.action)?;
        let Some(undo) = &action.undo else { return barred("the contract has no undo for it".into()) };
        let vars = self.drafter.vars(&step).await?;
        let expect = self.plain().get::<Json>(step.plan.expect).filter(|_| undo.restores());
        let read = if expect.is_some() { self.drafter.read(&step, &vars, &mut Vec::new()).await? } else { Ok(None) };
        let now = match read {
            Ok(read) => read.map(|(snapshot, _)| snapshot.state),
            Err(why) => return barred(format!("the target could not be read: {why}")),
        };
        let seen = expect.as_ref().zip(now.as_ref());
        let newer = if seen.is_some() { self.newer_writes().await? } else { Vec::new() };
        let taken = newer.iter().flat_map(|(_, expect)| expect).flat_map(Json::fields).map(|(name, _)| name.clone());
        let taken = Vec::from_iter(taken);
        let since = seen.map(|(expect, now)| Since { expect, now, taken: &taken });
        let (params, leaves) = match undo.plan(action, &vars, since.as_ref()) {
            Ok(undoing) => (undoing.params, undoing.leaves),
            Err(why) => return barred(why),
        };
        let planned = self.plan_child(StepRole::Undo, &undo.action, Ok(params)).await?;
        Ok(Work::UndoPlanned(planned.and_then(|(mut new, later)| {
            // The undo is bound to its own read, which must agree with the one that it was made from.
            let ours = seen.filter(|_| undo.action == action.name).map(|(expect, now)| now.narrowed_to(expect));
            if ours.zip(later).is_some_and(|(ours, later)| !later.shows(&ours)) {
                return Err(CHANGED.into());
            }
            (new.spec.bound, new.spec.leaves) = (undo.restores(), leaves);
            Ok(new)
        })))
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
                let mut sight = self.sight_of(&undo, exchanges).await?;
                let write = self.drafter.vars(&self.step).await?;
                if let Some(sides) = sight.sides.as_mut().filter(|_| !undo.spec.leaves.is_empty()) {
                    let old = |name: &String| {
                        (name.clone(), write.before().and_then(|it| it.get(name)).cloned().unwrap_or_default())
                    };
                    sides.ours = sides.ours.with(&Json::object(undo.spec.leaves.iter().map(old)));
                }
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
