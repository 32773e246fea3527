//! An agent finds, waits for and cancels a run, and is told how it stands.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Accepted, AgentSession};
use crate::domain::state::run::{Input, Report, Run};
use crate::domain::state::step::Step;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Span;
use crate::planner::UserMatch;
use crate::store::News;

/// How often a waiting caller looks, in case a hint was lost.
const POLL: Duration = Duration::from_millis(500);

/// A run as the answer to a call that asked for its writes.
pub enum Delivery {
    /// The run is still open, or its outcome is news.
    Fresh(Report),
    /// Its outcome has been given out before.
    Again(Report),
}

impl AgentSession {
    /// A run that the caller may not read is not told apart from one that does not exist.
    pub async fn run(&self, id: RunId) -> Result<Run> {
        let run = self.runs.read(id).await?;
        if !self.may_read(&run) {
            return Err(no_such_run(id));
        }
        Ok(run)
    }

    /// An agent reads its own runs, and those of its tenant whose every write its grants cover. A ticket narrows that.
    pub(super) fn may_read(&self, run: &Run) -> bool {
        if run.proposal.tenant != self.agent.tenant {
            return false;
        }
        let has_writes = run.proposal.steps > 0;
        let is_granted = |step: &Step| self.require_grant(&step.spec.action, step.spec.tier).is_ok();
        let is_own = run.proposal.is_by_agent(&self.agent.name) && run.incident.is_none();
        let may_read = is_own || (has_writes && run.writes().all(is_granted));
        if !may_read {
            return false;
        }
        let Some(ticket) = &self.ticket else { return true };
        let is_covered = |step: &Step| {
            ticket.all().all(|it| it.covers(&step.spec.action) && it.covers_target(step.plan.named_target()))
        };
        run.proposal.ticket == Some(ticket.own().id) || (has_writes && run.writes().all(is_covered))
    }

    /// The same for a caller that may speak for a `user`, to whom the runs of other users do not exist.
    pub async fn run_for(&self, id: RunId, user: Option<&str>) -> Result<Run> {
        let run = self.run(id).await?;
        if user.is_some()
            && run.on_behalf_of.is_some()
            && self.planning.match_user(&run, user).await? != UserMatch::Same
        {
            return Err(no_such_run(id));
        }
        Ok(run)
    }

    pub(super) async fn own_run(&self, id: RunId) -> Result<Run> {
        let run = self.run(id).await?;
        self.require_own(&run).map(|()| run)
    }

    pub fn require_own(&self, run: &Run) -> Result<()> {
        let under_another = self.ticket.is_some() && run.proposal.ticket != self.ticket_id();
        if !run.proposal.is_by_agent(&self.agent.name) || under_another {
            return Err(Kind::Forbidden.because("only the agent that submitted a run can change or cancel it"));
        }
        Ok(())
    }

    pub async fn cancel(&self, id: RunId) -> Result<Run> {
        let mut run = self.own_run(id).await?;
        self.integrity.require_unheld(true).await?;
        self.runs.apply(&mut run, &Input::Cancel, &self.actor(), |_| {}).await.map(|_| run)
    }

    /// Brings `run` up to date until its state is `enough`, its caller can begin a step, or `most` has passed.
    pub async fn wait(&self, run: &mut Run, most: Span, enough: fn(RunState) -> bool) -> Result<()> {
        let news = self.store.news();
        if most > Span::ZERO && !enough(run.state) && !self.waits_for_its_caller(run).await? {
            self.store.catch_up(run).await?;
        }
        self.wait_with(news, run, most, enough).await
    }

    /// The same with `news` that began before `run` was read or made.
    pub async fn wait_with(&self, news: News, run: &mut Run, most: Span, enough: fn(RunState) -> bool) -> Result<()> {
        let mut news = news.of(run.id);
        let deadline = Instant::now() + most.duration();
        while !enough(run.state) && !self.waits_for_its_caller(run).await? && Instant::now() < deadline {
            let handed = timeout_at(deadline.min(Instant::now() + POLL), news.next()).await.ok().flatten();
            match handed.filter(|newer| newer.events > run.events) {
                Some(newer) => *run = Arc::unwrap_or_clone(newer),
                None => self.store.catch_up(run).await?,
            }
        }
        Ok(())
    }

    async fn waits_for_its_caller(&self, run: &Run) -> Result<bool> {
        let next = run.active_steps().find(|step| step.is_write() && step.can_begin(self.clock.now()));
        let Some(step) = next.filter(|_| self.require_own(run).is_ok()) else { return Ok(false) };
        self.runs.can_begin(run, step).await
    }

    /// Puts on record what the agent is about to be told.
    pub async fn tell(&self, report: Report) -> Report {
        self.runs.note_told(&report, self.actor()).await;
        report
    }

    pub async fn report(&self, run: &Run) -> Result<Report> {
        Ok(self.tell(self.for_this_caller(run, self.runs.report(run).await?)).await)
    }

    /// The same without the list of steps.
    pub async fn outline(&self, run: &Run) -> Result<Report> {
        Ok(self.tell(self.runs.outline(run).await?).await)
    }

    /// The run is stored, so the agent must learn its id even if this fails.
    pub async fn answer(&self, accepted: &Accepted) -> Report {
        self.tell(self.answer_untold(accepted).await).await
    }

    /// The same for the request that has brought `accepted`. Of a new run, nobody has been told anything before.
    pub async fn answer_first(&self, accepted: &Accepted) -> Report {
        if accepted.duplicate {
            return self.answer(accepted).await;
        }
        let report = self.answer_untold(accepted).await;
        self.runs.note_first_told(&report, self.actor()).await;
        report
    }

    /// For an answer that only goes to the agent's code, along with a permit.
    pub async fn answer_untold(&self, Accepted { run, duplicate }: &Accepted) -> Report {
        let report = self.runs.report(run).await.unwrap_or_else(|_| Report::of(run, &Default::default()));
        self.for_this_caller(run, if *duplicate { report.into_duplicate() } else { report })
    }

    /// Only the agent that submitted a run can begin its steps.
    fn for_this_caller(&self, run: &Run, mut report: Report) -> Report {
        if self.require_own(run).is_err() {
            report.steps.iter_mut().for_each(|step| step.can_begin = step.can_begin.map(|_| false));
        }
        report
    }

    /// Like [`AgentSession::answer`], for a caller that cannot tell an old success from a new one. A success is fresh
    /// once, and is withheld if that cannot be put on record.
    pub async fn deliver(&self, accepted: &Accepted) -> Result<Delivery> {
        let Accepted { run, duplicate } = accepted;
        if *duplicate && !self.runs.told_of_outcome(run).await?.is_empty() {
            return Ok(Delivery::Again(self.answer(accepted).await));
        }
        if run.state != RunState::Succeeded {
            return Ok(Delivery::Fresh(self.answer(accepted).await));
        }
        let report = self.runs.report(run).await?;
        let report = if *duplicate { report.into_duplicate() } else { report };
        if self.runs.claim_outcome(&report, self.actor()).await? {
            return Ok(Delivery::Fresh(report));
        }
        // The same call, made at the same time, has got the result.
        Ok(Delivery::Again(self.answer(&Accepted { run: run.clone(), duplicate: true }).await))
    }
}

fn no_such_run(id: RunId) -> Error {
    Kind::NotFound.because(format!("there is no run {id}"))
}
