//! Holds new steps against the ledger.

use std::collections::{HashMap, HashSet};

use super::{Drafted, Site};
use crate::domain::digest::Digest;
use crate::domain::error::Result;
use crate::domain::event::Proposal;
use crate::domain::ids::{RunId, StepId};
use crate::domain::run::Run;
use crate::domain::step::{Repeat, Step, StepState, Strength};
use crate::domain::time::Time;
use crate::store::Guard;

/// The earlier runs that have a step with one of some fingerprints.
pub struct Earlier<'a> {
    site: &'a Site,
    fingerprints: Vec<Digest>,
    known: HashSet<RunId>,
    now: Time,
    aside: Option<RunId>,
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
        Ok(Earlier { site, fingerprints, known, now, aside: None, runs, steps })
    }

    /// Fails a commit if another run with these fingerprints has come in since.
    pub fn guard(&self) -> Guard {
        Guard::Ledger { fingerprints: self.fingerprints.clone(), known: self.known.clone(), now: self.now }
    }

    /// The newest run that is still open, and has the intent of `drafts`: the same writes but for details.
    pub fn live_with(&self, drafts: &[Drafted]) -> Option<&Run> {
        let all = |run: &Run, fingerprint: fn(&Step) -> Digest| {
            run.writes().map(fingerprint).eq(drafts.iter().map(|draft| draft.plan.fingerprint))
        };
        let same = |run: &Run| all(run, |step| step.submitted.fingerprint) || all(run, |step| step.plan.fingerprint);
        self.runs.iter().rev().find(|run| !run.state.is_final() && same(run))
    }

    /// For a run that is about to be ended: only what will outlast its undoing still counts.
    pub fn set_aside(&mut self, id: RunId) {
        let runs = &self.runs;
        let lasts = |&(at, step): &(usize, StepId)| {
            let (run, step) = (&runs[at], runs[at].step(step));
            let is_undone =
                run.is_saga() && step.spec.undo.as_ref().is_some_and(|undo| undo.strength != Strength::Fake);
            run.id != id || !(step.state.is_unsent() || (is_undone && !step.spec.at_most_once))
        };
        self.steps.values_mut().for_each(|steps| steps.retain(lasts));
        self.aside = Some(id);
    }

    /// The run that `drafts` merely submit again. `repeat` says that the agent means to write again,
    /// so only a run that said so too, and is still open, is the same request.
    pub async fn duplicate_of(&self, drafts: &[Drafted], asked: &Proposal) -> Result<Option<&Run>> {
        let repeat = asked.repeat;
        let same_steps = |run: &Run| {
            let all = |identity: fn(&Step) -> Digest| {
                run.writes().map(identity).eq(drafts.iter().map(|draft| draft.plan.identity))
            };
            all(|step| step.submitted.identity) || all(|step| step.plan.identity)
        };
        let made_up_for = |proposal: &Proposal| proposal.compensates.as_ref().map(|amends| amends.step);
        let fits = |run: &&Run| {
            (run.proposal.repeat, run.proposal.launch) == (repeat, asked.launch)
                && made_up_for(&run.proposal) == made_up_for(asked)
                && !(repeat && run.state.is_final())
                && same_steps(run)
        };
        let Some(run) = self.runs.iter().rev().filter(|run| Some(run.id) != self.aside).find(fits) else {
            return Ok(None);
        };
        for (step, draft) in run.writes().zip(drafts) {
            // Of several writes to one target, only the last can still show.
            let is_last =
                run.writes().rev().find(|other| other.is_related_to(step)).is_none_or(|last| last.id == step.id);
            if step.is_unproven() || (!repeat && is_last && self.has_changed_since(run, step, draft, None).await?) {
                return Ok(None);
            }
        }
        Ok(Some(run))
    }

    /// The earlier write that a person should see beside `draft`, the plan of the step `id`.
    pub async fn repeated_by(&self, id: StepId, draft: &Drafted, asked: &Proposal) -> Result<Option<Repeat>> {
        let candidates = self.steps.get(&draft.plan.fingerprint).into_iter().flatten();
        let Some((at, earlier)) = candidates.rev().find(|(_, step)| *step != id) else { return Ok(None) };
        let (run, step) = (&self.runs[*at], self.runs[*at].step(*earlier));
        let mut later_in_run = run.steps().skip(run.place(step.id) + 1);
        let replaced = !step.spec.holds_its_key()
            && later_in_run.any(|later| later.id != id && later.state.has_effect() && later.is_related_to(step));
        if replaced || self.has_changed_since(run, step, draft, Some(id)).await? {
            return Ok(None);
        }
        let why = match step {
            _ if asked.repeat => "The agent says that it means to repeat an earlier write.",
            _ if asked.launch != run.proposal.launch => {
                "The same call came through a guard with another folder or environment, which may be another account."
            }
            _ if step.spec.at_most_once => "It may be sent at most once, and the same write has been sent before.",
            _ if step.is_unproven() => "It follows the same write, whose outcome rests on no reply from the system.",
            _ if ![step.submitted.identity, step.plan.identity].contains(&draft.plan.identity) => {
                "It is the same as an earlier write, but for a detail."
            }
            _ => "It repeats a step of an earlier run.",
        };
        Ok(Some(Repeat { run: run.id, step: step.id, why: why.into() }))
    }

    /// Whether the target has moved on since a write that can be taken back: A, B, A is three writes.
    async fn has_changed_since(&self, run: &Run, step: &Step, draft: &Drafted, own: Option<StepId>) -> Result<bool> {
        if step.spec.holds_its_key() {
            return Ok(false);
        }
        if self.site.store.is_overtaken(step.id, own).await? {
            return Ok(true);
        }
        let Some(state) = draft.state.as_ref().filter(|_| step.state == StepState::Succeeded) else { return Ok(false) };
        // A read that lags shows the target as it was just after the write, which is no change.
        if step.after.is_some_and(|after| Some(after.version) == draft.plan.version()) {
            return Ok(false);
        }
        Ok(self.site.expected_by(run, step).await?.map_or(step.after.is_some(), |expect| !state.shows(&expect)))
    }
}
