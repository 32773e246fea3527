//! The short way to a permit, for the first try of a write to a plain HTTP system that is doing well.
//!
//! One query stands for the checks of `authorize`, which takes over whenever that query finds anything unusual. In a
//! saga, the permit is committed together with the last news of the step before, which saves a commit for each step.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::timeout;

use super::authorize::{Checked, Clearance, permit_among};
use super::job::Job;
use crate::connector::Admitted;
use crate::contract::Access;
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::log::chain::Chain;
use crate::domain::state::run::{Input, Run, Task};
use crate::domain::types::breaker::Condition;
use crate::domain::types::run::RunKind;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::integrity::Hold;
use crate::store::Outlook;

/// How long a step's news may wait for the next step's checks. An answer must be stored well within its lease, and the
/// step holds its target until the read after it is stored.
pub(super) const CHECKED_WITHIN: Duration = Duration::from_secs(1);

/// What became of a step's last news.
pub(super) enum Handed<'a> {
    /// It was committed along with the checks of the next step, which the job is about from here on.
    Over(Option<Box<Clearance<'a>>>),
    /// It may still have to be committed.
    Back,
}

impl<'a> Job<'a> {
    /// Sends an ordinary step, the long way if it must. The job's directory may be out of date.
    pub(super) async fn send_ordinary(&mut self) -> Result<()> {
        if let Some(checked) = self.check_briefly().await? {
            match self.commit_checks(checked).await {
                // Most likely the directory has changed during the read of the target.
                Err(error) if error.kind == Kind::Conflict => {}
                cleared => return self.keep_sending(cleared?).await,
            }
        }
        self.start_over().await?;
        self.send().await
    }

    /// `None` if the step must go the long way.
    async fn check_briefly(&mut self) -> Result<Option<Checked>> {
        let (worker, directory) = (self.worker, self.planner.directory.clone());
        let is_paused = self.held.run.lock().await.pause_on(&self.step, &directory).is_some();
        let system = self.system();
        let breaker = system.breaker(worker)?;
        if is_paused || Hold::on_record(&directory).is_some() || !breaker.needs_no_turn().await {
            return Ok(None);
        }
        let endpoint = worker.connector.endpoint(self.planner.caller(), &self.step.spec.system, Access::Write);
        let is_plain = |endpoint: &Endpoint| matches!(endpoint.address, Address::Http(_)) && endpoint.oauth.is_none();
        let Some(endpoint) = endpoint.ok().filter(is_plain) else { return Ok(None) };

        let chain = Chain::Tenant(self.planner.origin.proposal.tenant.clone());
        let events = worker.integrity.witnessed_events(&directory, &chain).await?;
        let now = worker.clock.now();
        let outlook =
            Outlook { step: self.step.id, directory_version: directory.version, events, breaker: breaker.id(), now };
        if !worker.store.is_all_clear(outlook).await? {
            return Ok(None);
        }
        self.checks_directory_in_commit = true;
        let work = self.replan(&endpoint, now).await?;
        Ok(Some(Checked { work, endpoint, admitted: Admitted { at: now, condition: Condition::default() } }))
    }

    /// Tries to commit `news`, which ends this job's step, together with the checks of the saga's next step.
    pub(super) async fn hand_over(&mut self, news: Input) -> Result<Handed<'a>> {
        let worker = self.worker;
        if self.planner.origin.proposal.kind != RunKind::Saga || worker.stopping.load(Ordering::Relaxed) {
            return Ok(Handed::Back);
        }
        let mut run = self.held.run.lock().await.clone();
        let events = run.events;
        run.handle(&news, worker.actor(), worker.clock.now())?;
        let Some(id) = self.next_step(&run) else { return Ok(Handed::Back) };

        // An answer exists only in memory until it is committed, so it waits for no read. A read can be made again.
        let is_answer = matches!(news, Input::Answered { .. });
        let step = run.step(id);
        if is_answer && (self.contract.action(&step.spec.action)?.read.is_some() || !run.followers(step).is_empty()) {
            return Ok(Handed::Back);
        }
        let after_news = Arc::new(self.held.imagined_as(run.clone(), &self.planner.redactor.new));
        let mut next = Job::under(worker, &after_news, &run, id, worker.registry.directory_as_known().await?).await?;
        next.is_driven = self.is_driven;
        let Ok(Ok(Some(Checked { work, endpoint, admitted }))) = timeout(CHECKED_WITHIN, next.check_briefly()).await
        else {
            return Ok(Handed::Back);
        };
        let sending = worker.sends.try_read().ok().filter(|_| !worker.stopping.load(Ordering::Relaxed));
        let Some(sending) = sending else { return Ok(Handed::Back) };

        let (checks, guards) = next.worked(work);
        let both = [self.outcome(news, Vec::new()), next.outcome(checks, guards)];
        let Some(entries) = self.held.commit_together(&worker.runs, &worker.actor(), events, &both).await? else {
            return Ok(Handed::Back);
        };
        *self = Job { held: self.held.clone(), ..next };
        self.warn_if_deferred(&entries);
        Ok(Handed::Over(permit_among(entries).map(|permit| Clearance { permit, endpoint, admitted, sending }.into())))
    }

    /// The one step that `run` wants sent now, if that is ordinary and goes to this step's system.
    fn next_step(&self, run: &Run) -> Option<StepId> {
        let [(at, id, Task::Send)] = Vec::from_iter(run.agenda())[..] else { return None };
        let (next, now) = (run.step(id), self.worker.clock.now());
        // On one target, this step is ahead of it until its news is stored.
        let has_own_turn = next.plan.lane != self.step.plan.lane;
        let is_due = at <= now && run.next_timer().is_none_or(|at| at > now);
        (next.spec.system == self.step.spec.system && run.is_ordinary_send(next) && has_own_turn && is_due)
            .then_some(id)
    }
}
