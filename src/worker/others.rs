//! What others have done to a step's target while it waited.

use indexmap::IndexSet;

use super::job::Job;
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::step::{Conflict, Sides, Snapshot, Step, Tier};
use crate::domain::time::Time;
use crate::site::Drafted;

impl Job<'_> {
    /// A write that is bound to a version conflicts with any change, and another only with one in its own fields.
    /// An approval is bound to a version by itself.
    pub async fn conflict(&mut self, fresh: &Drafted) -> Result<Option<Conflict>> {
        let step = self.step.clone();
        let is_checked = !step.was_approved && step.resend.is_none() && (step.is_write() || step.spec.bound);
        let read = step.plan.before.filter(|read| is_checked && Some(read.version) != fresh.plan.version());
        let Some((read, now)) = read.zip(fresh.state.as_ref()) else { return Ok(None) };
        let own_write = |other: &Step| other.id != step.id && other.state.has_effect() && other.is_related_to(&step);
        if step.is_write() && self.held.run.lock().await.steps().any(own_write) {
            return Ok(None);
        }
        self.load([Some(read.snapshot), step.plan.expect]).await?;
        let then = self.plain().require::<Snapshot>(read.snapshot)?.state;
        let expect = self.plain().get::<Json>(step.plan.expect).unwrap_or_default();
        let (is_strict, field) =
            (step.is_write() && step.spec.bound, |json: &Json, name: &str| json.get(name).cloned());
        let names: IndexSet<&String> = match is_strict {
            true => then.fields().chain(now.fields()).map(|(name, _)| name).collect(),
            false => expect.fields().map(|(name, _)| name).collect(),
        };
        let mut harmless = if step.spec.bound { Vec::new() } else { self.made_in_line(read.at).await? };
        harmless.extend((!is_strict && step.spec.tier == Tier::Rewritable).then(|| expect.clone()));
        let is_changed = |name: &&String| {
            let value = field(now, name).unwrap_or_default();
            !field(&then, name).unwrap_or_default().same(&value)
                && !harmless.iter().any(|fields| fields.get(name).is_some_and(|ours| value.shows(ours)))
        };
        let changed = Vec::from_iter(names.into_iter().filter(is_changed));
        if changed.is_empty() && !is_strict {
            return Ok(None);
        }
        let side =
            |state: &Json| Json::object(changed.iter().map(|name| (*name, field(state, name).unwrap_or_default())));
        let sides = Sides { before: None, ours: side(&then), theirs: side(now) };
        let sketch = self.drafter.sketch(&step).await?;
        self.drafter.conflict(&sketch, &fresh.plan, &sides).await.map(Some)
    }

    /// What the writes ahead of it in line have set since `read_at`. They go in order, so that is no conflict.
    async fn made_in_line(&self, read_at: Time) -> Result<Vec<Json>> {
        let mut made = Vec::new();
        for (run, id) in self.site.store.neighbours(self.step.id).await? {
            let run = self.site.store.run(run).await?;
            if let Some(other) = run.find_step(id).filter(|other| other.state.is_unknown() || other.since >= read_at) {
                made.extend(self.site.expected_by(&run, other).await?);
            }
        }
        Ok(made)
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
        let (is_dated, mut all) = (self.drafter.origin.proposal.instructed_at.is_some(), Vec::new());
        for (run, id) in self.site.store.newer_than(self.step.id, is_dated).await? {
            let run = self.site.store.run(run).await?;
            if let Some(newer) = run.find_step(id) {
                all.push((newer.spec.action.clone(), self.site.expected_by(&run, newer).await?));
            }
        }
        Ok(all)
    }
}
