//! What others have done to a step's target while it waited.

use indexmap::IndexSet;

use super::job::Job;
use crate::domain::types::observation::{Conflict, Sides};
use crate::domain::types::own_change::{Declared, unexplained};
use crate::domain::types::plan::Snapshot;
use crate::domain::types::run::RunKind;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::time::Time;
use crate::planner::PlannedStep;

impl Job<'_> {
    /// A write that is bound to a version conflicts with any change, and another only with one in its own fields.
    /// An approval is bound to a version by itself.
    pub async fn conflict(&mut self, fresh: &PlannedStep) -> Result<Option<Conflict>> {
        let step = self.step.clone();
        let is_checked = !step.was_approved && step.resend.is_none() && (step.is_write() || step.spec.bound);
        let (Some(read), Some(now), true) = (step.plan.before, &fresh.state, is_checked) else { return Ok(None) };
        let has_new_version = Some(read.version) != fresh.plan.version();
        // The same version hides a change only where someone has put back what an earlier step of the saga set.
        if !has_new_version && self.planner.origin.proposal.kind != RunKind::Saga {
            return Ok(None);
        }
        let own_writes = self.own_writes_since_read(&step).await?;
        if !has_new_version && own_writes.is_empty() {
            return Ok(None);
        }
        self.load([Some(read.snapshot), step.plan.expect]).await?;
        let mut then = self.plain().require::<Snapshot>(read.snapshot)?.state;
        let expect = self.plain().get::<Json>(step.plan.expect).unwrap_or_default();
        let is_strict = step.is_write() && step.spec.bound;

        let mut harmless = if step.spec.bound { Vec::new() } else { self.made_in_line(read.at).await? };
        for write in &own_writes {
            let mut declared = write.declared.clone();
            // What a write of ours was seen to set is what the target held from then on.
            if self.was_seen(&write.step).await? {
                then = then.with(&std::mem::take(&mut declared.expect).narrowed_to(now));
            }
            harmless.push(declared);
        }
        if !is_strict && step.spec.tier == Tier::Rewritable {
            harmless.push(Declared { expect: expect.clone(), also_changes: Vec::new() });
        }
        harmless.extend(self.write_being_undone().await?);

        let mut changed = unexplained(&then, now, &harmless);
        changed.retain(|path| is_strict || path.first().is_some_and(|name| expect.get(name).is_some()));
        // A new version with no new state is a change in what the read leaves out, unless our own write made it.
        if changed.is_empty() && (!is_strict || !own_writes.is_empty()) {
            return Ok(None);
        }
        let names = IndexSet::<_>::from_iter(changed.iter().filter_map(|path| path.first().copied()));
        let side =
            |state: &Json| Json::object(names.iter().map(|name| (*name, state.get(name).cloned().unwrap_or_default())));
        let sides = Sides { before: None, ours: side(&then), theirs: side(now) };
        let step_input = self.planner.step_input(&step).await?;
        let conflict = self.planner.conflict(&step_input, &fresh.plan, &sides).await?;
        Ok(Some(Conflict { advice: self.advice_on(&changed, &own_writes), ..conflict }))
    }

    /// What the writes ahead of it in line have set since `read_at`. They go in order, so that is no conflict.
    async fn made_in_line(&self, read_at: Time) -> Result<Vec<Declared>> {
        let mut made = Vec::new();
        for (run, id) in self.worker.store.neighbours(self.step.id).await? {
            let run = self.worker.store.run(run).await?;
            if let Some(other) = run.find_step(id).filter(|other| other.state.is_unknown() || other.since >= read_at) {
                made.push(self.worker.planning.declared_by(&run, other).await?);
            }
        }
        Ok(made)
    }

    /// For an undo, what its write has set. A read that lagged when the undo was planned may show that only now.
    async fn write_being_undone(&mut self) -> Result<Option<Declared>> {
        let Some(write) = self.step.spec.parent.filter(|_| self.step.is_undo()) else { return Ok(None) };
        let expect = self.held.run.lock().await.step(write).plan.expect;
        self.load([expect]).await?;
        Ok(self.plain().get(expect).map(|expect| Declared { expect, also_changes: Vec::new() }))
    }

    /// Only a rewritable write overwrites anything. Two that set different fields do not touch each other.
    pub async fn is_superseded(&mut self) -> Result<bool> {
        if !self.step.is_write() || self.step.spec.tier != Tier::Rewritable {
            return Ok(false);
        }
        let newer = self.newer_writes().await?;
        self.load([self.step.plan.expect.filter(|_| !newer.is_empty())]).await?;
        let ours = self.plain().get::<Json>(self.step.plan.expect);
        Ok(newer.iter().any(|(action, theirs)| match ours.as_ref().zip(theirs.as_ref()) {
            Some((ours, theirs)) => ours.fields().any(|(name, _)| theirs.get(name).is_some()),
            None => *action == self.step.spec.action,
        }))
    }

    /// The action of each newer instruction that has written to the step's target, and what it has set.
    pub async fn newer_writes(&self) -> Result<Vec<(String, Option<Json>)>> {
        let is_dated = self.planner.origin.proposal.instructed_at.is_some();
        let mut all = Vec::new();
        for (run, id) in self.worker.store.newer_than(self.step.id, is_dated).await? {
            if self.assumed.as_ref().is_some_and(|assumed| assumed.undone.contains(&id)) {
                continue;
            }
            let run = self.worker.store.run(run).await?;
            if let Some(newer) = run.find_step(id) {
                all.push((newer.spec.action.clone(), self.worker.planning.expected_by(&run, newer).await?));
            }
        }
        Ok(all)
    }
}
