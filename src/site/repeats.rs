//! Holds new steps against the ledger.

use std::collections::{HashMap, HashSet};

use super::{Drafted, Keeper, Site};
use crate::domain::digest::Digest;
use crate::domain::error::{Kind, Result};
use crate::domain::ids::{RunId, StepId};
use crate::domain::json::Json;
use crate::domain::run::Run;
use crate::domain::step::{Repeat, Step, StepState};
use crate::domain::time::Time;
use crate::store::Guard;

/// The earlier runs that have a step with one of some fingerprints.
pub struct Earlier<'a> {
    site: &'a Site,
    fingerprints: Vec<Digest>,
    known: HashSet<RunId>,
    now: Time,
    /// The newest comes last.
    runs: Vec<Run>,
    /// For each fingerprint, the steps that count, as places in `runs`. The newest comes last.
    steps: HashMap<Digest, Vec<(usize, StepId)>>,
}

impl<'a> Earlier<'a> {
    pub async fn find(site: &'a Site, fingerprints: Vec<Digest>) -> Result<Earlier<'a>> {
        let now = site.now();
        let known = site.store.runs_with(&fingerprints, now).await?;
        let mut runs = Vec::new();
        for id in &known {
            runs.push(site.store.run(*id).await?);
        }
        runs.sort_by_key(|run| (run.created_at, run.id));
        let mut steps = HashMap::<_, Vec<_>>::new();
        for (at, run) in runs.iter().enumerate() {
            for step in run.writes().filter(|step| step.counts_until().is_some_and(|until| until > now)) {
                for fingerprint in [step.submitted.fingerprint, step.plan.fingerprint] {
                    steps.entry(fingerprint).or_default().push((at, step.id));
                }
            }
        }
        Ok(Earlier { site, fingerprints, known, now, runs, steps })
    }

    /// Fails a commit if another run with these fingerprints has come in since.
    pub fn guard(&self) -> Guard {
        Guard::Ledger { fingerprints: self.fingerprints.clone(), known: self.known.clone(), now: self.now }
    }

    /// The run that `drafts` merely submit again. `repeat` says that the agent means to write again,
    /// so only a run that said so too, and is still open, is the same request.
    pub async fn duplicate_of(&self, drafts: &[Drafted], repeat: bool) -> Result<Option<&Run>> {
        let same_steps = |run: &Run| {
            let all = |identity: fn(&Step) -> Digest| {
                run.writes().map(identity).eq(drafts.iter().map(|draft| draft.plan.identity))
            };
            all(|step| step.submitted.identity) || all(|step| step.plan.identity)
        };
        let fits = |run: &&Run| run.proposal.repeat == repeat && !(repeat && run.state.is_final()) && same_steps(run);
        let Some(run) = self.runs.iter().rev().find(fits) else { return Ok(None) };
        for (step, draft) in run.writes().zip(drafts) {
            // Of several writes to one target, only the last can still show.
            let is_last =
                run.writes().rev().find(|other| other.is_related_to(step)).is_none_or(|last| last.id == step.id);
            if step.is_unproven() || (!repeat && is_last && self.has_changed_since(run, step, draft).await?) {
                return Ok(None);
            }
        }
        Ok(Some(run))
    }

    /// The earlier write that a person should see beside `draft`, the plan of the step `id`.
    pub async fn repeated_by(&self, id: StepId, draft: &Drafted, repeat: bool) -> Result<Option<Repeat>> {
        let candidates = self.steps.get(&draft.plan.fingerprint).into_iter().flatten();
        let Some((at, earlier)) = candidates.rev().find(|(_, step)| *step != id) else { return Ok(None) };
        let (run, step) = (&self.runs[*at], self.runs[*at].step(*earlier));
        let mut later_in_run = run.steps().skip(run.place(step.id) + 1);
        let replaced = !step.spec.tier.is_irreversible()
            && later_in_run.any(|later| later.id != id && later.state.has_effect() && later.is_related_to(step));
        if replaced || self.has_changed_since(run, step, draft).await? {
            return Ok(None);
        }
        let why = match step {
            _ if repeat => "The agent says that it means to repeat an earlier write.",
            _ if step.is_unproven() => "It follows the same write, whose outcome rests on no reply from the system.",
            _ if ![step.submitted.identity, step.plan.identity].contains(&draft.plan.identity) => {
                "It is the same as an earlier write, but for a detail."
            }
            _ => "It repeats a step of an earlier run.",
        };
        Ok(Some(Repeat { run: run.id, step: step.id, why: why.into() }))
    }

    /// Whether the target has moved on since a write that can be taken back: A, B, A is three writes.
    async fn has_changed_since(&self, run: &Run, step: &Step, draft: &Drafted) -> Result<bool> {
        if step.spec.tier.is_irreversible() {
            return Ok(false);
        }
        if self.site.store.is_overtaken(step.id).await? {
            return Ok(true);
        }
        let Some(state) = draft.state.as_ref().filter(|_| step.state == StepState::Succeeded) else { return Ok(false) };
        // A read that lags shows the target as it was just after the write, which is no change.
        if step.after.is_some_and(|after| Some(after.version) == draft.plan.version()) {
            return Ok(false);
        }
        let mut keeper = Keeper::new(self.site, &run.origin()).await?;
        // Its values may have been erased, and then it cannot be compared.
        keeper
            .load([step.plan.expect])
            .await
            .or_else(|error| if error.kind == Kind::Damaged { Ok(()) } else { Err(error) })?;
        Ok(keeper.plain.get::<Json>(step.plan.expect).map_or(step.after.is_some(), |expect| !state.shows(&expect)))
    }
}
