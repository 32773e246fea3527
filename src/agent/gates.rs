//! Cost gates and standing policies: which of a run's steps go without a person, and whether it may come in at all.

use crate::domain::value::ids::Name;
use crate::domain::value::time::Time;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Submission;
use crate::contract::{Limits, Rate};
use crate::domain::log::event::Proposal;
use crate::domain::state::directory::Directory;
use crate::domain::state::run::NewStep;
use crate::domain::types::plan::Cover;
use crate::domain::types::policy::Usage;
use crate::domain::types::run::RunKind;
use crate::domain::value::clock::Clock;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::PolicyId;
use crate::domain::value::text::{count, grouped};
use crate::planner::PlannedStep;
use crate::store::{Guard, Store};

pub fn check_targets(limits: &Limits, targets: usize, submission: &Submission) -> Result<()> {
    match limits.targets_per_run {
        Some(most) if targets > most && submission.confirmed_targets != Some(targets) => Err(Kind::AskTheUser
            .because(format!("this run touches {}, and the limit without asking is {}", count(targets, "target"), grouped(most)))
            .hint(format!(
                "Nothing was sent. Ask the user whether they mean all of them. If they do, submit it again with \"confirmed_targets\": {targets}."
            ))),
        _ => Ok(()),
    }
}

/// A run of `asked` writes that will fit the rate later is told when to come back. `earlier` are the agent's runs `since`.
pub fn check_rate(
    Rate { writes, per }: Rate,
    agent: &Name,
    earlier: &[(Time, usize)],
    since: Time,
    asked: usize,
) -> Result<()> {
    let mut used: usize = earlier.iter().map(|(_, writes)| writes).sum();
    if asked > writes || used + asked <= writes {
        return Ok(());
    }
    let frees_enough = earlier.iter().find(|(_, freed)| {
        used -= freed;
        used + asked <= writes
    });
    let wait = frees_enough.map_or(per, |(at, _)| *at - since);
    let cause = format!("agent {agent} has reached its limit of {} in {per}", count(writes, "write"));
    let hint = format!("Nothing was stored or sent. Submit it again in {} s.", wait.whole_seconds());
    Err(Error { retry_after: Some(wait), ..Kind::RateLimited.because(cause).hint(hint) })
}

/// The steps of a run that is about to be stored, and what must still hold when it is.
pub struct Gates<'a> {
    pub store: &'a Store,
    pub clock: &'a dyn Clock,
    pub run: &'a Proposal,
    pub steps: Vec<NewStep>,
    pub guards: Vec<Guard>,
}

impl Gates<'_> {
    /// A run that could never fit the rate hands its rest to a person.
    pub async fn hold_to(&mut self, rate: Rate) -> Result<()> {
        let Rate { writes, per } = rate;
        let asked = self.steps.len();
        let since = self.clock.now() - per;
        let earlier = self.store.submitted(&self.run.tenant, &self.run.agent, since).await?;
        check_rate(rate, &self.run.agent, &earlier, since, asked)?;
        let used: usize = earlier.iter().map(|(_, writes)| writes).sum();
        let limit = format!("{} in {per}", count(writes, "write"));
        let most = writes.checked_sub(asked).unwrap_or(used);
        self.guards.push(Guard::Rate { agent: self.run.agent.clone(), since, most });
        let beyond = self.steps.iter_mut().skip(writes.saturating_sub(used));
        beyond.for_each(|step| step.plan.held = Some(format!("It is beyond the agent's limit of {limit}.")));
        Ok(())
    }

    /// Hands to a person each step that may repeat a write of which the store has lost the record.
    pub fn hold_lost_repeats(&mut self, directory: &Directory) {
        let now = self.clock.now();
        for NewStep { spec, plan, .. } in &mut self.steps {
            let reason = directory.losses.reason_to_confirm(plan.fingerprint, spec.repeat_after_ms, now);
            plan.held = reason.or(plan.held.take());
        }
    }

    /// Goes through the steps in their order: each that can go without a person does, until a cap is reached.
    pub async fn let_through(
        &mut self,
        drafts: &[PlannedStep],
        directory: &Directory,
        per_run: Option<usize>,
    ) -> Result<()> {
        let mut unattended = 0;
        // Of each policy, what was used before, and what this run uses.
        let mut spent = HashMap::<PolicyId, (Usage, Usage)>::new();
        for (NewStep { spec, plan, .. }, draft) in self.steps.iter_mut().zip(drafts) {
            if let Some(most) = per_run.filter(|most| unattended >= *most) {
                let why = format!("It is beyond the {} that a run may make without a person.", count(most, "write"));
                plan.held = plan.held.take().or((plan.approvals_needed() == 0).then_some(why));
                continue;
            }
            let wants_cover = plan.approvals_needed() > 0 && !spec.beyond_grant && plan.is_coverable();
            for id in draft.policies.iter().filter(|_| wants_cover) {
                let (before, ours) = match spent.entry(*id) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert((self.store.usage(&self.run.tenant, *id).await?, Usage::default()))
                    }
                };
                let standing = directory.policy(*id)?;
                let with_this = ours.plus(Usage::of(plan.amount.as_ref()));
                if standing.policy.allows(before.plus(with_this)) {
                    *ours = with_this;
                    plan.cover = Some(Cover { policy: *id, version: standing.version });
                    break;
                }
            }
            unattended += usize::from(plan.approvals_needed() == 0);
        }
        // A saga that goes to a person anyway is confirmed whole, and spends no policy.
        if self.run.kind == RunKind::Saga && unattended < self.steps.len() {
            self.steps.iter_mut().for_each(|step| step.plan.cover = None);
            return Ok(());
        }
        for (id, (_, ours)) in spent.into_iter().filter(|(_, (_, ours))| ours.count > 0) {
            self.guards.push(Guard::Spent(id, directory.policy(id)?.policy.room_beside(ours)));
        }
        Ok(())
    }
}
