//! Just after a write: reads its target again, and holds what the system says against the contract.

use super::job::Job;
use crate::contract::{Flaw, Vars};
use crate::domain::diff::differing;
use crate::domain::error::Result;
use crate::domain::ids::StepId;
use crate::domain::json::Json;
use crate::domain::run::Work;
use crate::domain::step::{Flag, Plan, Sides, Snapshot, Step};
use crate::domain::time::Span;

/// A change that shows this soon after a write left may be a side effect of that write.
const AT_ONCE: Span = Span::seconds(5);
const MOST_FLAWS: usize = 10;
/// A flaw that goes on opens a case this often.
const TOLD_FOR: Span = Span::hours(24);

impl Job<'_> {
    /// Reads the target as the write left it, for the record and for the steps that follow.
    pub async fn read_after(&mut self) -> Result<Work> {
        let step = self.step.clone();
        let vars = self.drafter.vars(&step).await?;
        let after = self.drafter.read(&step, &vars, &mut Vec::new()).await?.ok().flatten();
        let followers: Vec<Step> = self.held.run.lock().await.followers(&step).into_iter().cloned().collect();
        let mut plans: Vec<(StepId, Plan)> = Vec::new();
        for ((id, draft), follower) in self.redraft(&followers).await?.into_iter().zip(&followers) {
            let shown = follower.plan.before.map(|seen| seen.snapshot);
            self.load([shown]).await?;
            if draft.state.as_ref().is_some_and(|now| self.explains(self.plain().get(shown), now)) {
                plans.push((id, draft.plan));
            }
        }
        let action = self.contract.action(&step.spec.action)?;
        let seen = after.as_ref().map(|(snapshot, _)| self.drafter.seen(step.id, action, snapshot));
        let flag = self.flag(&vars, after.as_ref().map(|(snapshot, _)| &snapshot.state)).await?;
        Ok(Work::ReadAfter { after: seen, flag, followers: plans })
    }

    async fn flag(&mut self, vars: &Vars, state: Option<&Json>) -> Result<Option<Flag>> {
        let (contract, name) = (self.drafter.newest.clone(), self.step.spec.action.clone());
        let Some(action) = contract.actions.get(&name) else { return Ok(None) };
        let of_state = |state| action.read.iter().flat_map(|read| read.flaws(state, vars)).collect::<Vec<_>>();
        // What was there before has been put before a person already.
        let known = vars.before().map(of_state).unwrap_or_default();
        let mut flaws = vars.result.as_ref().map(|result| action.fields.flaws(result, vars)).unwrap_or_default();
        flaws.extend(
            state.map(of_state).unwrap_or_default().into_iter().filter(|it| !flaws.contains(it)).collect::<Vec<_>>(),
        );
        let flaws = Vec::from_iter(flaws.into_iter().filter(|flaw| !known.contains(flaw)).take(MOST_FLAWS));
        if flaws.is_empty() {
            return Ok(None);
        }
        let mut news = Vec::new();
        for flaw in &flaws {
            let value = flaw.is_new_word.then_some(&flaw.value);
            let sign =
                self.site.keys()?.keyed("flaw", &(&self.drafter.origin.proposal.tenant, &name, &flaw.field, value));
            let told_at = self.site.store.last_with_term(&Flag::term(sign)).await?;
            news.extend(told_at.is_none_or(|at| at + TOLD_FOR < self.site.now()).then_some(sign));
        }
        let side = |of: fn(&Flaw) -> Json| Json::object(flaws.iter().map(|flaw| (&flaw.field, of(flaw))));
        let ours = side(|flaw| flaw.wanted.replace('"', "").into());
        let sides = self.keep(&Sides { before: None, ours, theirs: side(|flaw| flaw.value.clone()) })?;
        let mut flaws = Vec::from_iter(flaws.iter().map(Flaw::in_words));
        self.mask(&mut flaws);
        Ok(Some(Flag { flaws, sides, news }))
    }

    /// Whether this step's write accounts for the change from `shown` to `now`. A field that it was meant to set must
    /// have that value. Others get the benefit of the doubt only at once, since later anyone may have changed them.
    fn explains(&self, shown: Option<Snapshot>, now: &Json) -> bool {
        let Some(Snapshot { state: shown, .. }) = shown else { return false };
        let expect = self.plain().get::<Json>(self.step.plan.expect).unwrap_or_default();
        let is_at_once = !self.step.has_unknown_attempt()
            && self.step.attempts.last().is_some_and(|sent| self.site.now() <= sent.at + AT_ONCE);
        differing(now, &shown).chain(differing(&shown, now)).all(|(name, _)| {
            expect.get(name).map_or(is_at_once, |wanted| now.get(name).unwrap_or(&Json::Null).shows(wanted))
        })
    }
}
