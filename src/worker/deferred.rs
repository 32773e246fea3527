//! Deferred batches: asks once for the single writes that have been collected, and hands the answer on.

use super::Worker;
use crate::contract::Vars;
use crate::domain::log::event::Proposal;
use crate::domain::state::batch_review::Review;
use crate::domain::state::case::Case;
use crate::domain::state::run::{Input, NewBatch, Origin, Run};
use crate::domain::types::batch::Item;
use crate::domain::types::case::Parked;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payloads;
use crate::planner::{Framing, Planner};
use crate::store::{Change, Pool};

impl Worker {
    pub async fn empty_pools(&self) -> Result<()> {
        for pool in self.store.ripe_pools(self.clock.now()).await? {
            self.integrity.require_unheld(false).await?;
            // On a conflict another worker has done it, or the next sweep will.
            if let Some(change) = self.empty(&pool).await? {
                let _ = self.store.commit(change).await?;
            }
        }
        Ok(())
    }

    async fn empty(&self, pool: &Pool) -> Result<Option<Change>> {
        let mut members = Vec::new();
        for id in self.store.runs_in(pool).await? {
            members.extend(Some(self.store.run(id).await?).filter(|run| run.collecting_case().is_some()));
        }
        let contract = self.registry.newest_contract().await?;
        let mut changes = Vec::new();
        let mut parked = None;
        if members.len() > contract.limits.one_by_one {
            let (change, batch) = self.ask_once(&members, members.len() > contract.limits.large_batch).await?;
            changes = vec![change];
            parked = batch;
        }
        for member in members {
            changes.extend(self.change_of(member, &Input::Collected(parked))?);
        }
        let mut changes = changes.into_iter();
        Ok(changes.next().map(|mut first| {
            first.along = changes.collect();
            first
        }))
    }

    /// A run with no steps of its own, whose one case asks for those of `members`.
    async fn ask_once(&self, members: &[Run], large: bool) -> Result<(Change, Option<Parked>)> {
        let first = &members[0];
        let mut items = Vec::new();
        for (member, step) in members.iter().filter_map(|member| Some((member, member.step_at(0)?))) {
            let mut payloads = Payloads::default();
            self.store.load(member.id, vec![step.plan.params], &mut payloads).await?;
            let params = payloads.require(step.plan.params)?;
            let contract = self.registry.contract(member.proposal.contract_version).await?;
            let message = contract.action(&step.spec.action)?.message(&Vars::new(&member.origin(), step.id, &params));
            items.push(Item::new((member.id, step.id), items.len() + 1, &step.spec, &step.plan, &params, message));
        }
        let Proposal { tenant, agent, contract_version, .. } = first.proposal.clone();
        let proposal = Proposal::without_steps(tenant, agent, contract_version);
        let origin = Origin { id: RunId::new(self.clock.now(), self.rng.random()), proposal, on_behalf_of: None };
        let mut planner = Planner::new(&self.planning, origin.clone(), self.registry.directory().await?).await?;
        let tier = members.iter().flat_map(Run::writes).map(|step| step.spec.tier).fold(Tier::Rewritable, Ord::max);
        let framing = Framing { title: None, tier, large, collected: true, set_apart: Vec::new() };
        let terms = planner.freeze(items, framing, self.rng.random()).await?;
        let due_at = members.iter().filter_map(Run::collecting_case).map(|case| case.due_at).min();
        let (run, entries) = Run::propose(
            origin,
            Vec::new(),
            vec![NewBatch { steps: Vec::new(), terms, due_at }],
            self.actor(),
            self.clock.now(),
        )?;
        let mut change = Change::of_run(&run, entries);
        change.payloads = planner.redactor.new;
        Ok((change, run.cases().next().map(|case| Parked::InBatch { case: case.id, due_at: case.due_at })))
    }

    /// What the decisions on a collected `batch` do to each of its runs.
    pub(super) async fn relay(&self, batch: &Case, review: &Review) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (item, consent) in review.consents(batch) {
            changes.extend(
                self.change_of(self.store.run(item.run).await?, &Input::Relayed(item.clone().into(), consent))?,
            );
        }
        Ok(changes)
    }

    fn change_of(&self, mut run: Run, input: &Input) -> Result<Option<Change>> {
        let entries = run.handle(input, self.actor(), self.clock.now())?;
        Ok((!entries.is_empty()).then(|| Change::of_run(&run, entries)))
    }
}
