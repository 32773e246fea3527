//! What agents can do: propose runs within their grants, follow them, and cancel them.

mod gates;
mod plan;
mod submission;
mod table;

use std::sync::Arc;
use std::time::Duration;

use gates::Gates;
use plan::Planned;
pub use submission::{Submission, too_large};
pub use table::Table;

use crate::domain::chain::Chain;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::ids::RunId;
use crate::domain::roster::{Agent, Roster};
use crate::domain::run::{Fact, Report, Run, RunState};
use crate::domain::time::Span;
use crate::site::{Earlier, MOST_CONFLICTS, Site};
use crate::store::{Change, RequestKey};

/// How often a waiting caller looks, in case a hint was lost.
const POLL: Duration = Duration::from_millis(500);

/// One agent at the door, with the roster that let it in.
pub struct Intake {
    site: Arc<Site>,
    roster: Arc<Roster>,
    agent: Agent,
}

pub struct Accepted {
    pub run: Run,
    pub duplicate: bool,
}

impl Intake {
    pub async fn with_token(site: Arc<Site>, token: &str) -> Result<Intake> {
        let roster = site.roster().await?;
        let unknown = || {
            let error = Kind::Unauthenticated.because("this token belongs to no agent here, or has been revoked");
            error.hint("An operator makes one with `indoubt agents add`.")
        };
        let agent = roster.agent_with_token(token).ok_or_else(unknown)?.clone();
        Ok(Intake { site, roster, agent })
    }

    /// For the command line, where holding the installation's keys stands in for the token.
    pub async fn as_agent(site: Arc<Site>, name: &crate::domain::ids::Name) -> Result<Intake> {
        let roster = site.roster().await?;
        let agent = roster.agent(name)?.clone();
        Ok(Intake { site, roster, agent })
    }

    pub async fn submit(&self, submission: &Submission, idempotency_key: Option<&[u8]>) -> Result<Accepted> {
        let keys = self.site.keys()?;
        let key = idempotency_key.map(|key| RequestKey {
            key: keys.keyed("request key", &(&self.agent.tenant, &self.agent.name, key)),
            body: keys.keyed("request body", &submission.whole.canonical()),
        });
        let accepted = self.admit(submission, key).await;
        if let Err(Error { kind: Kind::Forbidden | Kind::AskTheUser, cause, .. }) = &accepted {
            let what = What::RequestRefused { why: cause.clone(), rules_version: self.roster.contract_version() };
            let entry = Entry::outside_run(self.site.now(), self.actor(), what);
            let _ = self
                .site
                .store
                .commit(Change::outside_run(Chain::Tenant(self.agent.tenant.clone()), vec![entry]))
                .await?;
        }
        accepted
    }

    /// Goes the way of [`Intake::submit`] up to the commit.
    pub async fn dry_run(&self, submission: &Submission) -> Result<Report> {
        let mut planned = self.plan(submission).await?;
        let earlier = self.earlier(&planned).await?;
        if let Some(run) = earlier.duplicate_of(&planned.drafts, submission.repeat).await? {
            return Ok(Report { dry_run: true, ..self.site.report(run).await?.into_duplicate() });
        }
        let (run, change) = self.propose(submission, &mut planned, &earlier).await?;
        Ok(Report::of_dry_run(&run, &change.payloads))
    }

    async fn admit(&self, submission: &Submission, key: Option<RequestKey>) -> Result<Accepted> {
        let mut kept = None;
        for _ in 0..MOST_CONFLICTS {
            if let Some(run) = self.run_for_key(key).await? {
                return self.stop_duplicate(run, None).await;
            }
            let mut planned = match kept.take() {
                Some(planned) => planned,
                None => self.plan(submission).await?,
            };
            let earlier = self.earlier(&planned).await?;
            if let Some(run) = earlier.duplicate_of(&planned.drafts, submission.repeat).await? {
                match self.stop_duplicate(run.clone(), key).await {
                    Err(Error { kind: Kind::Conflict, .. }) => {}
                    stopped => return stopped,
                }
            } else {
                let (run, mut change) = self.propose(submission, &mut planned, &earlier).await?;
                change.request_key = key;
                if self.site.store.commit(change).await?.is_ok() {
                    return Ok(Accepted { run, duplicate: false });
                }
            }
            kept = Some(planned);
        }
        Err(Kind::Unavailable.because("too many requests like this one are arriving at once").hint("Try again."))
    }

    async fn plan(&self, submission: &Submission) -> Result<Planned<'_>> {
        Planned::new(&self.site, self.roster.clone(), &self.agent, submission).await
    }

    async fn earlier(&self, planned: &Planned<'_>) -> Result<Earlier<'_>> {
        Earlier::find(&self.site, planned.drafts.iter().map(|draft| draft.plan.fingerprint).collect()).await
    }

    async fn propose(
        &self,
        submission: &Submission,
        planned: &mut Planned<'_>,
        earlier: &Earlier<'_>,
    ) -> Result<(Run, Change)> {
        planned.check(submission)?;
        let (origin, contract) = (planned.origin.clone(), planned.drafter.contract.clone());
        let (steps, guards) = (planned.steps(earlier).await?, vec![earlier.guard()]);
        let mut gates = Gates { site: &self.site, run: &origin.proposal, steps, guards };
        if let Some(rate) = contract.limits.rate {
            gates.hold_to(rate).await?;
        }
        gates.let_through(&planned.drafts, &self.roster, contract.limits.writes_per_run).await?;
        let Gates { steps, guards, .. } = gates;
        let batches = planned.batches(&steps, self.site.setup.world.random())?;
        let (run, entries) = Run::propose(origin, steps, batches, self.actor(), self.site.now())?;
        let mut change = Change::of_run(&run, entries);
        (change.payloads, change.guards) = (planned.drafter.keeper.new.clone(), guards);
        Ok((run, change))
    }

    async fn run_for_key(&self, key: Option<RequestKey>) -> Result<Option<Run>> {
        let Some(key) = key else { return Ok(None) };
        match self.site.store.run_for_key(key).await? {
            None => Ok(None),
            Some((run, body)) if body == key.body => self.run(run).await.map(Some),
            Some((run, _)) => Err(Kind::Invalid
                .because(format!("this Idempotency-Key came with another body before, for run {run}"))
                .hint("Nothing was sent. A new request needs a new key.")),
        }
    }

    async fn stop_duplicate(&self, mut run: Run, key: Option<RequestKey>) -> Result<Accepted> {
        self.site.apply(&mut run, &Fact::Duplicate, &self.actor(), |change| change.request_key = key).await?;
        Ok(Accepted { run, duplicate: true })
    }

    /// Another tenant's run is not told apart from one that does not exist.
    pub async fn run(&self, id: RunId) -> Result<Run> {
        let run = self.site.store.run(id).await?;
        match run.proposal.tenant == self.agent.tenant {
            true => Ok(run),
            false => Err(Kind::NotFound.because(format!("there is no run {id}"))),
        }
    }

    pub async fn cancel(&self, id: RunId) -> Result<Run> {
        let mut run = self.run(id).await?;
        if run.proposal.agent != self.agent.name {
            return Err(Kind::Forbidden.because("only the agent that submitted a run can cancel it"));
        }
        self.site.require_unheld(true).await?;
        self.site.apply(&mut run, &Fact::Cancel, &self.actor(), |_| {}).await.map(|_| run)
    }

    /// Brings `run` up to date until its state is `enough`, or `most` has passed.
    pub async fn wait(&self, run: &mut Run, most: Span, enough: fn(RunState) -> bool) -> Result<()> {
        let (mut changes, deadline) = (self.site.store.changes(), tokio::time::Instant::now() + most.duration());
        while !enough(run.state) && tokio::time::Instant::now() < deadline {
            self.site.store.catch_up(run).await?;
            if !enough(run.state) {
                let _ =
                    tokio::time::timeout_at(deadline.min(tokio::time::Instant::now() + POLL), changes.changed()).await;
            }
        }
        Ok(())
    }

    /// Puts on record what the agent is about to be told, if that is news. It is told even if this fails.
    pub async fn tell(&self, report: Report) -> Report {
        let what = What::AgentTold { state: report.state, message: report.message.clone() };
        if !self
            .site
            .store
            .last_beside(report.id)
            .await
            .is_ok_and(|last| last.is_some_and(|last| last.entry.what == what))
        {
            let entry = Entry { run: Some(report.id), ..Entry::outside_run(self.site.now(), self.actor(), what) };
            let _ =
                self.site.store.commit(Change::outside_run(Chain::Tenant(report.tenant.clone()), vec![entry])).await;
        }
        report
    }

    fn actor(&self) -> Actor {
        Actor::Agent(self.agent.name.clone())
    }
}
