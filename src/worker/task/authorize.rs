//! The checks just before a write leaves. They end in a committed permit, or in the reason why there is none.

use std::sync::Arc;

use tokio::sync::RwLockReadGuard;

use super::job::Job;
use crate::connector::{Admitted, Breaker, Caller};
use crate::contract::{Access, Contract};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Entry, EventKind, Proposal};
use crate::domain::state::run::{Ready, Work};
use crate::domain::state::step::Step;
use crate::domain::types::breaker::sign_of_outage;
use crate::domain::types::observation::Finding;
use crate::domain::types::permit::{Permit, Resend};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::time::{Span, Time};
use crate::planner::PlannedStep;
use crate::worker::Worker;

/// A step that has been checked, of which nothing has been committed yet.
pub(super) struct Checked {
    pub work: Work,
    pub endpoint: Endpoint,
    pub admitted: Admitted,
}

/// What a job holds once it may send its write.
pub struct Clearance<'a> {
    pub permit: Permit,
    pub endpoint: Endpoint,
    /// What the circuit breaker knew of the system when it let the write through.
    pub admitted: Admitted,
    /// A worker that is told to stop waits until this is dropped.
    pub sending: RwLockReadGuard<'a, ()>,
}

/// What a step's circuit breaker is made from. The job itself changes while that is in use.
pub(super) struct SystemOfStep {
    /// Rate limits are those of the newest contract, like rules, so that comes first.
    contracts: [Arc<Contract>; 2],
    run: Proposal,
    name: String,
}

impl SystemOfStep {
    pub fn breaker<'a>(&'a self, worker: &'a Worker) -> Result<Breaker<'a>> {
        let breaker_in = |contract| Breaker::to(&worker.connector, Caller::of(&self.run, contract), &self.name);
        let breaker = self.contracts.iter().map(Arc::as_ref).find_map(breaker_in);
        breaker.ok_or_else(|| Kind::Damaged.because("a step's system is not in its contract"))
    }
}

/// Whether a write's system can take it now.
enum Readiness {
    Ready(Box<Endpoint>, Admitted),
    Blocked(Box<Work>),
}

/// Only a `step_sending` that a job has committed itself lets it send.
pub(super) fn permit_among(committed: Vec<Entry>) -> Option<Permit> {
    committed.into_iter().find_map(|entry| match entry.kind {
        EventKind::StepSending { permit } => Some(*permit),
        _ => None,
    })
}

impl<'a> Job<'a> {
    pub(super) fn system(&self) -> SystemOfStep {
        SystemOfStep {
            contracts: [self.planner.newest.clone(), self.contract.clone()],
            run: self.planner.origin.proposal.clone(),
            name: self.step.spec.system.clone(),
        }
    }

    /// Whether the step may start its checks now. If it must wait for another write to its target, that is recorded.
    pub(super) async fn is_its_turn(&mut self) -> Result<bool> {
        self.require_unheld().await?;
        if !self.may_go_in_its_session().await? {
            return Ok(false);
        }
        let ahead = self.worker.store.ahead_of(self.step.id).await?;
        if ahead.is_none() {
            return Ok(true);
        }
        self.finish(Work::Ahead(ahead)).await?;
        Ok(false)
    }

    async fn require_unheld(&self) -> Result<()> {
        let chain = Chain::Tenant(self.planner.origin.proposal.tenant.clone());
        self.worker
            .integrity
            .hold(&self.planner.directory, Some(&chain))
            .await?
            .map_or(Ok(()), |hold| Err(hold.error()))
    }

    /// Checks the step once more, and commits `step_sending` if nothing stands in its way.
    ///
    /// `None` means that the write must not leave. The run has then recorded why, another worker came first, or this
    /// one is stopping.
    pub(super) async fn authorize(&mut self, breaker: &Breaker<'_>) -> Result<Option<Clearance<'a>>> {
        let (endpoint, admitted) = match self.check_ready(breaker).await? {
            Readiness::Ready(endpoint, admitted) => (*endpoint, admitted),
            Readiness::Blocked(obstacle) => {
                self.finish(*obstacle).await?;
                return Ok(None);
            }
        };
        let work = match self.probe_before_retry().await? {
            Some(found) => found,
            None => self.replan(&endpoint, admitted.at).await?,
        };
        self.commit_checks(Checked { work, endpoint, admitted }).await
    }

    pub(super) async fn commit_checks(&mut self, checked: Checked) -> Result<Option<Clearance<'a>>> {
        let Checked { work, endpoint, admitted } = checked;
        let Ok(sending) = self.worker.sends.try_read() else { return Ok(None) };
        let permit = permit_among(self.finish(work).await?);
        Ok(permit.map(|permit| Clearance { permit, endpoint, admitted, sending }))
    }

    /// All that can take long or fail without an effect is done here, before the lease begins.
    async fn check_ready(&self, breaker: &Breaker<'_>) -> Result<Readiness> {
        let step = &self.step;
        let unready = |why| Ok(Readiness::Blocked(Work::Unready(why).into()));
        if let Some(pause) = self.held.run.lock().await.pause_on(step, &self.planner.directory) {
            return Ok(Readiness::Blocked(Work::Barred(pause).into()));
        }
        if let Some(old) = self.planner.origin.proposal.replaces.filter(|_| !step.is_undo())
            && !self.worker.store.run(old).await?.state.is_final()
        {
            return unready("the run that it replaces is still being undone".into());
        }
        let endpoint = match self.worker.connector.endpoint(self.planner.caller(), &step.spec.system, Access::Write) {
            Ok(endpoint) => self.bind_to_session(endpoint).await,
            Err(why) => return unready(why),
        };
        let admitted = match breaker.admit_write(step.barrier.as_deref()).await? {
            Ok(admitted) => admitted,
            Err(barrier) => return Ok(Readiness::Blocked(Work::Barred(barrier).into())),
        };
        let check = match breaker.system().health.as_ref().filter(|_| admitted.condition.is_down) {
            Some(health) => Some(self.worker.connector.fetch(self.planner.caller(), &step.spec.system, health).await),
            None => self.worker.connector.get_ready(&endpoint).await,
        };
        if let Some(why) = check.as_ref().and_then(sign_of_outage) {
            breaker.failed(&why, false).await?;
            return unready(why);
        }
        self.worker
            .connector
            .authorize(endpoint)
            .await
            .map_or_else(unready, |endpoint| Ok(Readiness::Ready(Box::new(endpoint), admitted)))
    }

    /// The last probe may be minutes old by the time that a person retries. `None` if a new one finds nothing.
    async fn probe_before_retry(&mut self) -> Result<Option<Work>> {
        if !(self.step.resend.as_ref().is_some_and(Resend::is_risky) && self.step.can_probe()) {
            return Ok(None);
        }
        let observation = self.probe().await?;
        let has_happened = matches!(observation.finding, Finding::Applied | Finding::Differs);
        Ok(has_happened.then_some(Work::Probed(observation)))
    }

    /// Plans the step again, from the target as it is now and under the newest rules.
    pub(super) async fn replan(&mut self, endpoint: &Endpoint, turn: Time) -> Result<Work> {
        let followers: Vec<Step> = match self.step.resend {
            Some(_) => Vec::new(),
            None => self.held.run.lock().await.followers(&self.step).into_iter().cloned().collect(),
        };
        self.planner.is_sending = true;
        if let Some(barred) = self.guard_undo().await? {
            return Ok(barred);
        }
        let steps = [vec![self.step.clone()], followers].concat();
        let mut drafts = self.redraft(&steps).await?;
        if let Some(why) = drafts.iter().find_map(|(_, draft)| draft.plan.unread.as_ref()) {
            return Ok(Work::Unready(format!("the target could not be read: {why}")));
        }
        let rebound = self.rebind_before_sending(&steps, &mut drafts).await?;
        let (_, mut own) = drafts.remove(0);
        let conflict = self.conflict(&own).await?;
        let is_superseded = self.is_superseded().await?;
        let failing_batch = self.failing_deferred_batch().await?;
        let replaces = self.planner.origin.proposal.replaces;
        if replaces.is_some() && self.step.is_write() && own.plan.repeats.is_none() {
            let repeats = self.planner.repeated_by(self.step.id, &own).await?;
            own.plan.repeats = repeats.filter(|it| Some(it.run) == replaces);
        }
        let run = &self.planner.origin.proposal;
        let now = self.worker.clock.now();
        let usually_within = match run.budget_ms {
            Some(_) => self.worker.store.usually_within(&run.tenant, &self.step.spec.action, now).await?,
            None => Span::ZERO,
        };
        if turn > now {
            tokio::time::sleep((turn - now).duration()).await;
        }
        // Read last, since all that may have taken long.
        let rests_on_consent = self.step.was_approved || self.step.resend.is_some() || self.step.spec.beyond_grant;
        if rests_on_consent || own.plan.cover.is_some() {
            self.worker.registry.follow_log_time().await?;
        }
        let directory = match self.checks_directory_in_commit {
            true => self.planner.guard_directory(),
            false => self.worker.registry.directory().await?,
        };
        let stands = |id| {
            directory
                .policies
                .get(&id)
                .is_some_and(|policy| directory.end_of(policy, self.worker.clock.now()).is_none())
        };
        own.plan.cover = own.plan.cover.filter(|cover| own.policies.contains(&cover.policy) && stands(cover.policy));
        // The loss may have been found only after the run came in.
        if self.step.is_write() && self.step.resend.is_none() && own.plan.held.is_none() {
            own.plan.held =
                directory.losses.reason_to_confirm(own.plan.fingerprint, self.step.spec.repeat_after_ms, now);
        }
        if let Some(why) = own.unfit {
            return Ok(Work::Unfit(why));
        }
        let first_request = self.step.attempts.last().map(|attempt| attempt.permit.external_request);
        self.load([first_request]).await?;
        let shows_effect = match own.state.filter(|_| self.step.resend.is_some()) {
            Some(now) => self.has_changed_as_declared(&now).await?,
            None => false,
        };
        let revoked = match self.planner.origin.proposal.ticket {
            Some(ticket) => self.worker.store.lineage(ticket).await?.is_revoked(),
            None => false,
        };
        Ok(Work::Ready(Box::new(Ready {
            plan: own.plan,
            followers: drafts.into_iter().map(|(id, draft)| (id, draft.plan)).collect(),
            rebound,
            shows_effect,
            credential: self.worker.connector.credential_version(endpoint),
            begun_with: self.begun_with,
            revoked,
            conflict,
            failing_batch,
            is_superseded,
            usually_within,
            directory,
        })))
    }

    pub async fn redraft(&mut self, steps: &[Step]) -> Result<Vec<(StepId, PlannedStep)>> {
        let mut step_inputs = Vec::new();
        for step in steps {
            step_inputs.push(self.planner.step_input(step).await?);
        }
        let drafts = self.planner.plans(&step_inputs).await?.into_iter().zip(steps);
        Ok(drafts
            .map(|(draft, step)| (step.id, PlannedStep { plan: draft.plan.continuing(&step.plan), ..draft }))
            .collect())
    }
}
