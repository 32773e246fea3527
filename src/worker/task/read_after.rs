//! Just after a write: reads its target again, and holds what the system says against the contract.

use std::time::Instant;

use super::job::Job;
use super::shortcut::{CHECKED_WITHIN, Handed};
use crate::contract::{Flaw, Vars};
use crate::domain::state::run::Work;
use crate::domain::state::step::Step;
use crate::domain::types::observation::{Flag, Sides};
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;

const MOST_FLAWS: usize = 10;
/// A flaw that goes on opens a case this often.
const TOLD_FOR: Span = Span::hours(24);

impl Job<'_> {
    /// Where the read finds nothing amiss, it is committed together with the checks of the saga's next step.
    pub async fn read_after_and_go_on(&mut self) -> Result<()> {
        let began = Instant::now();
        let work = self.read_after().await?;
        // The next step's read would be as slow, and would have to be made again if the wait for it were given up.
        let is_quick = began.elapsed() < CHECKED_WITHIN / 4;
        let is_uneventful = matches!(&work, Work::ReadAfter { flag: None, followers, is_unverified: false, .. } if followers.is_empty());
        let (news, guards) = self.worked(work);
        if is_quick
            && is_uneventful
            && guards.is_empty()
            && let Ok(Handed::Over(next)) = self.hand_over(news.clone()).await
        {
            return self.keep_sending(next.map(|next| *next)).await;
        }
        self.commit(&news, guards).await.map(drop)
    }

    /// Reads the target as the write left it, for the audit log and for the steps that follow.
    async fn read_after(&mut self) -> Result<Work> {
        let step = self.step.clone();
        let vars = self.planner.vars(&step).await?;
        let after = self.planner.read(&step, &vars, &mut Vec::new()).await?.ok().flatten();
        let followers: Vec<Step> = self.held.run.lock().await.followers(&step).into_iter().cloned().collect();
        let mut rebound = Vec::new();
        for ((_, mut fresh), follower) in self.redraft(&followers).await?.into_iter().zip(&followers) {
            rebound.extend(self.rebind(follower, &mut fresh).await?);
        }
        let shows = |fields: Json| after.as_ref().is_some_and(|(snapshot, _)| snapshot.state.shows(&fields));
        let is_unverified = self.fields_to_read_back()?.is_some_and(|fields| !shows(fields));
        let action = self.contract.action(&step.spec.action)?;
        let seen = after.as_ref().map(|(snapshot, _)| self.planner.seen(step.id, action, snapshot));
        let flag = self.flag(&vars, after.as_ref().map(|(snapshot, _)| &snapshot.state)).await?;
        Ok(Work::ReadAfter { after: seen, flag, followers: rebound, is_unverified })
    }

    async fn flag(&mut self, vars: &Vars, state: Option<&Json>) -> Result<Option<Flag>> {
        let contract = self.planner.newest.clone();
        let name = self.step.spec.action.clone();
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
            let sign = self
                .worker
                .keys
                .require()?
                .keyed("flaw", &(&self.planner.origin.proposal.tenant, &name, &flaw.field, value));
            let told_at = self.worker.store.last_with_term(&Flag::term(sign)).await?;
            news.extend(told_at.is_none_or(|at| at + TOLD_FOR < self.worker.clock.now()).then_some(sign));
        }
        let side = |of: fn(&Flaw) -> Json| Json::object(flaws.iter().map(|flaw| (&flaw.field, of(flaw))));
        let ours = side(|flaw| flaw.wanted.replace('"', "").into());
        let sides = self.keep(&Sides { before: None, ours, theirs: side(|flaw| flaw.value.clone()) })?;
        let mut flaws = Vec::from_iter(flaws.iter().map(Flaw::in_words));
        self.mask(&mut flaws);
        Ok(Some(Flag { flaws, sides, news }))
    }
}
