//! What a run's own writes have done to the target of one of its later steps.
//!
//! A write explains the fields in its `expect` and its `also_changes`, and nothing else, however soon a change shows.

use super::job::Job;
use crate::contract::scaffold::quoted;
use crate::domain::call::wire::Request;
use crate::domain::state::run::Rebound;
use crate::domain::state::step::Step;
use crate::domain::types::own_change::{Declared, unexplained};
use crate::domain::types::plan::Snapshot;
use crate::domain::types::step::ReadBack;
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::text::list;
use crate::planner::PlannedStep;

/// Advice names at most this many fields.
const MOST_FIELDS: usize = 10;

pub struct OwnWrite {
    pub step: Step,
    pub declared: Declared,
}

impl Job<'_> {
    /// The run's writes to the target of `step` that its snapshot may not show yet, oldest first.
    pub async fn own_writes_since_read(&mut self, step: &Step) -> Result<Vec<OwnWrite>> {
        let steps: Vec<Step> = self.held.run.lock().await.effects_since_read(step).into_iter().cloned().collect();
        self.load(steps.iter().map(|write| write.plan.expect).collect::<Vec<_>>()).await?;
        let mut writes = Vec::new();
        for step in steps {
            let expect = self.plain().get(step.plan.expect).unwrap_or_default();
            let also_changes = self.contract.action(&step.spec.action)?.also_changes.clone();
            writes.push(OwnWrite { step, declared: Declared { expect, also_changes } });
        }
        Ok(writes)
    }

    /// Whether some read has shown the target as `write` was to leave it. Until one has, reads may be lagging.
    pub async fn was_seen(&mut self, write: &Step) -> Result<bool> {
        let after = write.after.map(|seen| seen.snapshot);
        self.load([after, write.plan.expect]).await?;
        let shown = self.plain().get::<Snapshot>(after).zip(self.plain().get::<Json>(write.plan.expect));
        let at_once = shown.is_some_and(|(after, expect)| after.state.shows(&expect));
        Ok(at_once || write.own_read_back == Some(ReadBack::Verified))
    }

    /// Binds a step that a person has seen to the target as `fresh` has read it, if the run's own writes explain
    /// all that has changed. If they do not, `fresh` gets the line of the contract that would.
    pub async fn rebind(&mut self, step: &Step, fresh: &mut PlannedStep) -> Result<Option<Rebound>> {
        let was_shown = step.confirmation.is_some() || step.case.is_some();
        let (Some(shown), Some(now)) = (step.plan.before, &fresh.state) else { return Ok(None) };
        if !was_shown || fresh.plan.version() == Some(shown.version) {
            return Ok(None);
        }
        let writes = self.own_writes_since_read(step).await?;
        if writes.is_empty() || self.has_lost_track(step, &writes).await {
            return Ok(None);
        }
        self.load([Some(shown.snapshot)]).await?;
        let then: Snapshot = self.plain().require(shown.snapshot)?;
        let declared = Vec::from_iter(writes.iter().map(|write| write.declared.clone()));
        let changed = unexplained(&then.state, now, &declared);
        if !changed.is_empty() {
            fresh.plan.advice = self.advice_on(&changed, &writes);
            return Ok(None);
        }
        self.bind_anew(step, fresh).await
    }

    /// Rebinds this job's step and its followers, which are `steps`. If someone else has changed their target, `drafts`
    /// gets the batch's distant followers too, so that those lose their approval as well.
    pub async fn rebind_before_sending(
        &mut self,
        steps: &[Step],
        drafts: &mut Vec<(StepId, PlannedStep)>,
    ) -> Result<Vec<Rebound>> {
        let own_version = drafts[0].1.plan.version();
        let mut rebound = Vec::new();
        let mut is_changed_by_others = false;
        for (step, (_, fresh)) in steps.iter().zip(drafts.iter_mut()).filter(|(step, _)| step.state.is_unsent()) {
            // It was approved at the same version as this job's step, whose target has been followed ever since.
            let has_come_near = step.id != self.step.id
                && self.step.stands_for(step)
                && (step.plan.version(), fresh.plan.version()) == (self.step.submitted.version(), own_version);
            let has_changed = fresh.plan.version() != step.plan.version();
            let bound = if has_come_near && has_changed {
                self.bind_anew(step, fresh).await?
            } else {
                self.rebind(step, fresh).await?
            };
            is_changed_by_others |= step.is_approved_in_batch() && has_changed && bound.is_none();
            rebound.extend(bound);
        }
        if is_changed_by_others {
            rebound.retain(|bound| steps.iter().any(|step| step.id == bound.step && !step.is_approved_in_batch()));
            let distant: Vec<Step> =
                self.held.run.lock().await.distant_followers(&self.step).into_iter().cloned().collect();
            drafts.extend(self.redraft(&distant).await?);
        }
        Ok(rebound)
    }

    /// Whether the target left the version of `step` while other steps stood for it, and none passed on who changed it.
    async fn has_lost_track(&self, step: &Step, writes: &[OwnWrite]) -> bool {
        let run = self.held.run.lock().await;
        let (distant, near): (Vec<_>, Vec<_>) =
            writes.iter().partition(|write| run.was_distant_from(step, &write.step));
        !distant.is_empty() && !near.iter().any(|write| write.step.plan.version() == step.plan.version())
    }

    async fn bind_anew(&mut self, step: &Step, fresh: &PlannedStep) -> Result<Option<Rebound>> {
        let (Some(shown), Some(now)) = (step.plan.before, &fresh.state) else { return Ok(None) };
        self.load([Some(shown.snapshot)]).await?;
        let then: Snapshot = self.plain().require(shown.snapshot)?;
        let at_old_version = Snapshot { state: now.clone(), version: then.version };
        let has_only_new_version =
            fresh.plan.request != step.plan.request && self.gives_same_request(step, at_old_version).await?;
        Ok(Some(Rebound { step: step.id, plan: fresh.plan.clone(), has_only_new_version }))
    }

    /// Whether `now` shows this job's own write, and no other change since it was first sent.
    pub async fn has_changed_as_declared(&mut self, now: &Json) -> Result<bool> {
        let vars = self.planner.vars(&self.step).await?;
        let Some((before, expect)) = vars.before().zip(self.plain().get::<Json>(self.step.plan.expect)) else {
            return Ok(false);
        };
        let also_changes = self.contract.action(&self.step.spec.action)?.also_changes.clone();
        Ok(now.shows(&expect) && unexplained(before, now, &[Declared { expect, also_changes }]).is_empty())
    }

    async fn gives_same_request(&mut self, step: &Step, before: Snapshot) -> Result<bool> {
        let vars = self.planner.vars(step).await?.with_before(Some(before));
        self.load([step.plan.request]).await?;
        let action = self.contract.action(&step.spec.action)?;
        let request = self.contract.prepare(action, &vars, &self.contract, 0).request.ok();
        Ok(request.is_some() && request == self.plain().get::<Request>(step.plan.request))
    }

    /// The line by which the last of `writes` would explain the `changed` fields.
    pub fn advice_on(&mut self, changed: &[Vec<&str>], writes: &[OwnWrite]) -> Option<String> {
        let last = writes.last()?;
        let fields = changed.iter().filter(|path| !path.is_empty()).take(MOST_FIELDS).map(|path| path.join("."));
        let fields = Vec::from_iter(fields);
        if fields.is_empty() {
            return None;
        }
        let all = Vec::from_iter(last.declared.also_changes.iter().chain(&fields).map(|field| quoted(field)));
        let action = &last.step.spec.action;
        let mut advice = format!(
            "if {action} itself changes {}, set `also_changes = [{}]` on that action",
            list(&fields),
            all.join(", ")
        );
        self.mask([&mut advice]);
        Some(advice)
    }
}
