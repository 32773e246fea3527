//! Commits a step's answer together with the next step's `sending`, which saves a saga one commit for each step.
//!
//! The answer is in memory only until then. So this is done only where the next step's checks need not wait for its
//! system: no read of a target, no token, no server to start, and no turn under a rate limit.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::timeout;

use super::authorize::{Clearance, permit_among};
use super::job::Job;
use crate::connector::{Admitted, Breaker};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::state::run::{Input, Ready, Run, Task, Work};
use crate::domain::types::permit::Permit;
use crate::domain::types::run::RunKind;
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::worker::Arc;
use crate::worker::run_cache::CachedRun;

/// The store or an anchor's sink may be slow, and the answer must be stored well within its lease.
const CHECKED_WITHIN: Duration = Duration::from_secs(1);

impl<'a> Job<'a> {
    /// With a clearance, the job is about the next step. With none, the answer may still have to be recorded.
    pub(super) async fn report_and_clear_next(
        &mut self,
        permit: &Permit,
        answer: &Answer,
        endpoint: &Endpoint,
        breaker: &Breaker<'_>,
    ) -> Result<Option<Clearance<'a>>> {
        let worker = self.worker;
        let is_plain_http = matches!(endpoint.address, Address::Http(_)) && endpoint.oauth.is_none();
        if answer.outcome != Outcome::Applied || !is_plain_http || self.planner.origin.proposal.kind != RunKind::Saga {
            return Ok(None);
        }
        let answered = Input::Answered { step: self.step.id, attempt: permit.attempt, answer: answer.clone() };
        let mut run = self.held.run.lock().await.clone();
        let events = run.events;
        run.handle(&answered, worker.actor(), worker.clock.now())?;
        let Some(id) = self.next_without_a_read(&run)? else { return Ok(None) };
        let check = self.check_next(run, id, endpoint, breaker);
        let Ok(Ok(Some((mut next, ready, admitted)))) = timeout(CHECKED_WITHIN, check).await else { return Ok(None) };
        // The plan was made under the rules of this job's directory.
        if ready.directory.head != self.planner.directory.head || worker.stopping.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let Ok(sending) = worker.sends.try_read() else { return Ok(None) };

        let checked = Input::Worked { step: id, as_of: next.step.last_event, work: Work::Ready(ready).into() };
        let guards = std::mem::take(&mut next.planner.guards);
        next.is_driven = self.is_driven;
        let both = [self.outcome(answered, Vec::new()), next.outcome(checked, guards)];
        let committed = self.held.commit_together(&worker.runs, &worker.actor(), events, &both).await?;
        let Some(permit) = committed.and_then(permit_among) else { return Ok(None) };
        *self = Job { held: self.held.clone(), ..next };
        Ok(Some(Clearance { permit, endpoint: endpoint.clone(), admitted, sending }))
    }

    /// Checks the step `id` of `run`, which is as the answer will leave it.
    async fn check_next(
        &self,
        run: Run,
        id: StepId,
        endpoint: &Endpoint,
        breaker: &Breaker<'_>,
    ) -> Result<Option<(Job<'a>, Box<Ready>, Admitted)>> {
        let Some(admitted) = breaker.admit_write_at_once().await? else { return Ok(None) };
        let after_answer = Arc::new(CachedRun::new(run.clone(), self.held.payloads.clone()));
        let mut next = Job::under(self.worker, &after_answer, &run, id, self.planner.directory.clone()).await?;
        next.require_unheld().await?;
        let Work::Ready(ready) = next.replan(endpoint, admitted.at).await? else { return Ok(None) };
        Ok(Some((next, ready, admitted)))
    }

    /// The one step that `run` wants sent now, if that goes to this step's system and nothing has to be read for it.
    fn next_without_a_read(&self, run: &Run) -> Result<Option<StepId>> {
        let [(at, id, Task::Send)] = Vec::from_iter(run.agenda())[..] else { return Ok(None) };
        let next = run.step(id);
        let is_first_try =
            next.is_write() && next.attempts.is_empty() && next.resend.is_none() && next.barrier.is_none();
        // On one target, this step is ahead of it until the answer is stored.
        let has_own_turn =
            next.plan.lane != self.step.plan.lane && run.proposal.replaces.is_none() && run.proposal.session.is_none();
        let needs_a_read = self.contract.action(&next.spec.action)?.read.is_some() || !run.followers(next).is_empty();
        let is_due = at <= self.worker.clock.now() && run.next_timer().is_none_or(|at| at > self.worker.clock.now());
        Ok((next.spec.system == self.step.spec.system && is_first_try && has_own_turn && is_due && !needs_a_read)
            .then_some(id))
    }
}
