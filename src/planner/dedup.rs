//! Holds new steps against the ledger.

use std::collections::{HashMap, HashSet};

use tokio::sync::{Mutex, OnceCell};

use super::Planning;
use super::later_runs::LaterRuns;
use super::plan::{PlannedStep, Planner};
use super::users::UserMatch;
use crate::domain::log::event::Proposal;
use crate::domain::state::run::{Origin, Run};
use crate::domain::state::step::Step;
use crate::domain::types::plan::Repeat;
use crate::domain::types::step::{StepState, Strength};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, RunId, StepId};
use crate::store::{Guard, LaterWrites, LedgerQuery, WriteScope};

/// It names neither the user nor their run, since the agent reads it too.
const FOR_ANOTHER_USER: &str = "The same write has been asked for on behalf of another user.";
/// The same for a run that the agent may not read.
const IN_A_HIDDEN_RUN: &str = "The same write has been asked for before, in a run that this agent may not read.";

/// The request that is compared with the ledger.
pub struct Asker {
    /// Unmasked.
    pub origin: Origin,
    /// The run's agent, or the holder of its ticket.
    pub caller: Name,
    /// Whether it comes through a guard.
    pub is_guarded: bool,
}

/// The earlier runs that a request may repeat.
pub struct Earlier<'a> {
    planning: &'a Planning,
    asker: Asker,
    query: LedgerQuery,
    known: HashSet<RunId>,
    aside: Option<RunId>,
    /// The newest comes last.
    candidates: Vec<Candidate>,
    /// For each fingerprint, the steps that count, as places in `candidates`. The newest comes last.
    steps: HashMap<Digest, Vec<(usize, StepId)>>,
    later: LaterRuns<'a>,
}

/// An earlier run. What is looked up about it is kept, since every step of a batch asks the same.
struct Candidate {
    run: Run,
    user: UserMatch,
    /// Whether the asker may not read it. It still counts as a repeat, but never answers the request.
    is_hidden: bool,
    is_outcome_known: OnceCell<bool>,
    /// By action, the fingerprints of some writes that the asker has made since.
    later_writes: Mutex<HashMap<String, Vec<Digest>>>,
}

impl Planner<'_> {
    /// The earlier write that `draft`, a new plan for this run's step `id`, may repeat.
    pub async fn repeated_by(&mut self, id: StepId, draft: &PlannedStep) -> Result<Option<Repeat>> {
        let caller = self.origin.proposal.agent.clone();
        let asker = Asker { origin: self.origin.clone(), caller, is_guarded: false };
        let mut earlier = Earlier::find(self.planning, asker, std::slice::from_ref(draft)).await?;
        earlier.known.insert(self.origin.id);
        self.guards.push(earlier.guard());
        earlier.repeated_by(id, draft).await
    }
}

impl<'a> Earlier<'a> {
    pub async fn find(planning: &'a Planning, asker: Asker, drafts: &[PlannedStep]) -> Result<Earlier<'a>> {
        let Earlier { asker, query, .. } = Earlier::assuming_none(planning, asker, drafts);
        let now = query.now;
        let mut runs = planning.store.runs_with(&asker.origin.proposal.tenant, &query).await?;
        let known = runs.iter().map(|run| run.id).collect();
        let counts = |step: &Step| step.counts_until().is_some_and(|until| until > now);
        let sought: HashSet<Digest> = drafts.iter().map(|draft| draft.plan.fingerprint).collect();
        let is_sought = |step: &Step| [&step.submitted, &step.plan].iter().any(|it| sought.contains(&it.fingerprint));
        runs.retain(|run| run.writes().any(|step| counts(step) && is_sought(step)));
        let mut candidates = Vec::new();
        for run in runs {
            let user = planning.match_user(&run, query.user.as_deref()).await?;
            candidates.push(Candidate {
                run,
                user,
                is_hidden: false,
                is_outcome_known: OnceCell::new(),
                later_writes: Mutex::default(),
            });
        }
        candidates.sort_by_key(|candidate| (candidate.run.created_at, candidate.run.id));

        let mut steps = HashMap::<_, Vec<_>>::new();
        for (at, candidate) in candidates.iter().enumerate() {
            for step in candidate.run.writes().filter(|step| counts(step)) {
                for fingerprint in [step.submitted.fingerprint, step.plan.fingerprint] {
                    steps.entry(fingerprint).or_default().push((at, step.id));
                }
            }
        }
        Ok(Earlier { planning, asker, query, known, aside: None, candidates, steps, later: LaterRuns::new(planning) })
    }

    /// Does not look at the ledger. Its [`Earlier::guard`] fails the commit if there is an earlier run after all.
    pub fn assuming_none(planning: &'a Planning, asker: Asker, drafts: &[PlannedStep]) -> Earlier<'a> {
        let user = asker.origin.on_behalf_of.clone();
        let mut query = LedgerQuery { of_anyone: Vec::new(), of_user: Vec::new(), user, now: planning.clock.now() };
        for draft in drafts {
            let fingerprints = if draft.terms.is_per_user { &mut query.of_user } else { &mut query.of_anyone };
            fingerprints.push(draft.plan.fingerprint);
        }
        let (known, candidates, steps) = Default::default();
        Earlier { planning, asker, query, known, aside: None, candidates, steps, later: LaterRuns::new(planning) }
    }

    pub fn hide_unless(&mut self, may_read: impl Fn(&Run) -> bool) {
        for candidate in &mut self.candidates {
            candidate.is_hidden = !may_read(&candidate.run);
        }
    }

    /// Fails a commit if another run with these fingerprints has come in since.
    pub fn guard(&self) -> Guard {
        Guard::Ledger { query: self.query.clone(), known: self.known.clone() }
    }

    /// The user's newest run that is still open, and has the intent of `drafts`: the same writes but for details.
    pub fn live_with(&self, drafts: &[PlannedStep]) -> Option<&Run> {
        let all = |run: &Run, fingerprint: fn(&Step) -> Digest| {
            run.writes().map(fingerprint).eq(drafts.iter().map(|draft| draft.plan.fingerprint))
        };
        let same = |run: &Run| all(run, |step| step.submitted.fingerprint) || all(run, |step| step.plan.fingerprint);
        self.of_same_user().map(|candidate| &candidate.run).find(|run| !run.state.is_final() && same(run))
    }

    /// For a run that is about to be ended: only what will outlast its undoing still counts.
    pub fn set_aside(&mut self, id: RunId) {
        let lasts = |&(at, step): &(usize, StepId)| {
            let run = &self.candidates[at].run;
            let step = run.step(step);
            let is_undone =
                run.is_saga() && step.spec.undo.as_ref().is_some_and(|undo| undo.strength != Strength::Fake);
            run.id != id || !(step.state.is_unsent() || (is_undone && !step.spec.at_most_once))
        };
        for steps in self.steps.values_mut() {
            steps.retain(lasts);
        }
        self.aside = Some(id);
    }

    /// The user's run that `drafts` merely submit again.
    pub async fn duplicate_of(&self, drafts: &[PlannedStep]) -> Result<Option<&Run>> {
        let Some(candidate) = self.of_same_user().find(|candidate| self.is_same_request(&candidate.run, drafts)) else {
            return Ok(None);
        };
        for (step, draft) in candidate.run.writes().zip(drafts) {
            if !self.still_answers(candidate, step, draft).await? {
                return Ok(None);
            }
        }
        Ok(Some(&candidate.run))
    }

    /// The earlier write that a person should see beside `draft`, the plan of the step `id`.
    pub async fn repeated_by(&self, id: StepId, draft: &PlannedStep) -> Result<Option<Repeat>> {
        let others = || self.steps_with(draft.plan.fingerprint).filter(|(_, step)| step.id != id);
        let own = others().find(|(candidate, _)| candidate.user != UserMatch::Other);
        if let Some((candidate, step)) = own
            && let Some(why) = self.why_it_repeats(candidate, step, id, draft).await?
        {
            let why = if candidate.is_hidden { IN_A_HIDDEN_RUN } else { why };
            return Ok(Some(Repeat { run: candidate.run.id, step: step.id, why: why.into() }));
        }
        if draft.terms.is_per_user {
            return Ok(None);
        }

        let has_same_target = |step: &Step| step.plan.lane.is_some() && step.plan.lane == draft.plan.lane;
        let another_users = others().find(|(candidate, step)| {
            candidate.user == UserMatch::Other && (step.spec.holds_its_key() || has_same_target(step))
        });
        if let Some((candidate, step)) = another_users
            && !self.is_replaced(&candidate.run, step, id, draft).await?
        {
            return Ok(Some(Repeat { run: candidate.run.id, step: step.id, why: FOR_ANOTHER_USER.into() }));
        }
        Ok(None)
    }

    /// Those that the asker may read, newest first.
    fn of_same_user(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().rev().filter(|candidate| candidate.user == UserMatch::Same && !candidate.is_hidden)
    }

    /// The steps that count against `fingerprint`, newest first.
    fn steps_with(&self, fingerprint: Digest) -> impl Iterator<Item = (&Candidate, &Step)> {
        let places = self.steps.get(&fingerprint).into_iter().flatten().rev();
        places.map(|&(at, step)| (&self.candidates[at], self.candidates[at].run.step(step)))
    }

    /// `repeat` says that the agent means to write again, so only a run that said so too, and is still open, is
    /// the same request.
    fn is_same_request(&self, run: &Run, drafts: &[PlannedStep]) -> bool {
        let asked = &self.asker.origin.proposal;
        let made_up_for = |proposal: &Proposal| proposal.compensates.as_ref().map(|amends| amends.step);
        let has_steps = |identity: fn(&Step) -> Digest| {
            run.writes().map(identity).eq(drafts.iter().map(|draft| draft.plan.identity))
        };
        Some(run.id) != self.aside
            && run.proposal.repeat == asked.repeat
            && run.proposal.launch == asked.launch
            && made_up_for(&run.proposal) == made_up_for(asked)
            && run.proposal.corrects.is_none()
            && !(asked.repeat && run.state.is_final())
            && (has_steps(|step| step.submitted.identity) || has_steps(|step| step.plan.identity))
    }

    /// Whether `step`, of a run with the very same steps, is still the answer to `draft`.
    async fn still_answers(&self, candidate: &Candidate, step: &Step, draft: &PlannedStep) -> Result<bool> {
        if step.is_undone_on_request() {
            return Ok(false);
        }
        if draft.terms.is_unkeyed {
            if !self.is_outcome_known(candidate).await? {
                return Ok(true);
            }
            if self.has_written_since(candidate, step, draft).await? {
                return Ok(false);
            }
        }
        if step.is_unproven() {
            return Ok(false);
        }
        // Of several writes to one target, only the last can still show.
        let run = &candidate.run;
        let is_last = run.writes().rev().find(|other| other.is_related_to(step)).is_none_or(|last| last.id == step.id);
        if self.asker.origin.proposal.repeat || !is_last {
            return Ok(true);
        }
        Ok(self.has_changed_since(run, step, None, draft).await? == Some(false))
    }

    /// Why a person must see the user's own `step` beside `draft`. `None` if that is a new write.
    async fn why_it_repeats(
        &self,
        candidate: &Candidate,
        step: &Step,
        id: StepId,
        draft: &PlannedStep,
    ) -> Result<Option<&'static str>> {
        let run = &candidate.run;
        let asked = &self.asker.origin.proposal;
        if step.is_undone_on_request() {
            return Ok(Some("It repeats a write that a person has had undone."));
        }
        let is_new_wish = self.is_new_wish(candidate, step, draft).await?;
        if !is_new_wish && self.is_replaced(run, step, id, draft).await? {
            return Ok(None);
        }
        let why = if asked.repeat {
            "The agent says that it means to repeat an earlier write."
        } else if asked.launch != run.proposal.launch {
            "The same call came through a guard with another folder or environment, which may be another account."
        } else if step.spec.at_most_once {
            "It may be sent at most once, and the same write has been sent before."
        } else if is_new_wish && step.state == StepState::Rejected {
            "The agent asks again for a write that a person rejected."
        } else if is_new_wish && draft.terms.is_rewritable {
            return Ok(None);
        } else if step.is_unproven() {
            "It follows the same write, whose outcome rests on no reply from the system."
        } else if is_new_wish {
            "The agent asks for an earlier write again, and has made a different one in between."
        } else if ![step.submitted.identity, step.plan.identity].contains(&draft.plan.identity) {
            "It is the same as an earlier write, but for a detail."
        } else {
            "It repeats a step of an earlier run."
        };
        Ok(Some(why))
    }

    /// On, off, on, where no target says that the second write replaced the first.
    async fn is_new_wish(&self, candidate: &Candidate, step: &Step, draft: &PlannedStep) -> Result<bool> {
        if !draft.terms.is_unkeyed || candidate.user != UserMatch::Same || !self.is_outcome_known(candidate).await? {
            return Ok(false);
        }
        let run = &candidate.run;
        if run.is_saga() && run.proposal.agent == self.asker.origin.proposal.agent {
            let scope = self.scope_of(step);
            for later in run.writes().skip(run.place(step.id) + 1) {
                let is_different = later.plan.fingerprint != draft.plan.fingerprint;
                if is_different && later.state.has_effect() && scope.covers(&later.spec) {
                    return Ok(true);
                }
            }
        }
        self.has_written_since(candidate, step, draft).await
    }

    async fn is_outcome_known(&self, candidate: &Candidate) -> Result<bool> {
        let look_up = || self.planning.runs.knows_outcome(&candidate.run, &self.asker.caller);
        candidate.is_outcome_known.get_or_try_init(look_up).await.copied()
    }

    /// Whether a later run of the same agent, for the same user, has a different write in the scope of `step`.
    async fn has_written_since(&self, candidate: &Candidate, step: &Step, draft: &PlannedStep) -> Result<bool> {
        let mut later_writes = candidate.later_writes.lock().await;
        if !later_writes.contains_key(&step.spec.action) {
            let query = LaterWrites { after: &candidate.run, by: &self.asker.origin, scope: self.scope_of(step) };
            later_writes.insert(step.spec.action.clone(), self.later.fingerprints_of(query).await?);
        }
        Ok(later_writes[&step.spec.action].iter().any(|later| *later != draft.plan.fingerprint))
    }

    /// A guard does not know which of a server's tools undoes which, so all of them count.
    fn scope_of<'s>(&self, step: &'s Step) -> WriteScope<'s> {
        if self.asker.is_guarded {
            WriteScope::System(&step.spec.system)
        } else {
            WriteScope::Action(&step.spec.action)
        }
    }

    /// Whether `step` no longer shows, because of a later step of its own run or of anything since.
    async fn is_replaced(&self, run: &Run, step: &Step, id: StepId, draft: &PlannedStep) -> Result<bool> {
        if step.is_undone_on_request() {
            return Ok(false);
        }
        let mut later_in_run = run.steps().skip(run.place(step.id) + 1);
        let replaces = |later: &Step| later.id != id && later.state.has_effect() && later.is_related_to(step);
        if !step.spec.holds_its_key() && later_in_run.any(replaces) {
            return Ok(true);
        }
        Ok(self.has_changed_since(run, step, Some(id), draft).await? == Some(true))
    }

    /// Whether the target has moved on since a write that can be taken back: A, B, A is three writes.
    /// `None` if that cannot be told, because what the write was to change is no longer stored.
    async fn has_changed_since(
        &self,
        run: &Run,
        step: &Step,
        own: Option<StepId>,
        draft: &PlannedStep,
    ) -> Result<Option<bool>> {
        if step.spec.holds_its_key() {
            return Ok(Some(false));
        }
        if self.is_overtaken(run, step, own, draft).await? {
            return Ok(Some(true));
        }
        let Some(state) = draft.state.as_ref().filter(|_| step.state == StepState::Succeeded) else {
            return Ok(Some(false));
        };
        // A read that lags shows the target as it was just after the write, which is no change.
        if step.after.is_some_and(|after| Some(after.version) == draft.plan.version()) {
            return Ok(Some(false));
        }
        if step.plan.expect.is_none() {
            return Ok(Some(step.after.is_some()));
        }
        Ok(self.planning.expected_by(run, step).await?.map(|expect| !state.shows(&expect)))
    }

    /// Whether a later run has written to the target of `step`, or is about to. The step `own` does not count.
    async fn is_overtaken(&self, run: &Run, step: &Step, own: Option<StepId>, draft: &PlannedStep) -> Result<bool> {
        let mut same_writes = self.steps_with(draft.plan.fingerprint);
        if step.plan.named_target().is_none() {
            // The user's write is its own target, so only the same write can follow it there.
            return Ok(same_writes.any(|(candidate, other)| {
                let is_later = (candidate.run.created_at, candidate.run.id) > (run.created_at, run.id);
                let stands = other.state.is_open() || other.state.has_effect();
                is_later && stands && candidate.user != UserMatch::Other && Some(other.id) != own
            }));
        }
        // Another user who asks for the very same leaves the target as it is.
        let mut ignored = Vec::from_iter(own);
        for (candidate, other) in same_writes {
            if candidate.user == UserMatch::Other && other.plan.identity == draft.plan.identity {
                ignored.push(other.id);
            }
        }
        self.later.have_overtaken(run, step, &ignored).await
    }
}
