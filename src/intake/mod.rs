//! What agents can do: propose runs within their grants, follow and cancel them, read, and hand out tickets.

mod amend;
mod callbacks;
mod compensate;
mod door;
mod fields;
mod gates;
mod intent;
mod plan;
mod reads;
mod submission;
mod table;
mod tickets;

use std::sync::Arc;
use std::time::Duration;

pub use callbacks::take_callback;
pub use door::{Guarding, Pass};
pub use fields::Shape;
use gates::Gates;
use intent::Intent;
use plan::Planned;
pub use reads::Found;
pub use submission::{Submission, too_large};
pub use table::Table;

use crate::domain::chain::Chain;
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::ids::{Name, RunId};
use crate::domain::roster::{Agent, Roster};
use crate::domain::run::{Fact, Report, Run, RunState};
use crate::domain::step::Step;
use crate::domain::ticket::Lineage;
use crate::domain::time::Span;
use crate::site::{Earlier, MOST_CONFLICTS, Site};
use crate::store::{Change, Guard, RequestKey};

/// How often a waiting caller looks, in case a hint was lost.
const POLL: Duration = Duration::from_millis(500);

/// One agent at the door, with the roster that let it in.
pub struct Intake {
    site: Arc<Site>,
    roster: Arc<Roster>,
    /// Whose grant applies.
    agent: Agent,
    /// Who acts: that agent, or the holder of its ticket.
    caller: Name,
    ticket: Option<Lineage>,
    guarding: Option<Guarding>,
}

pub struct Accepted {
    pub run: Run,
    pub duplicate: bool,
}

impl Intake {
    pub async fn submit(&self, submission: &Submission, idempotency_key: Option<&[u8]>) -> Result<Accepted> {
        let (keys, Agent { tenant, name, .. }) = (self.site.keys()?, &self.agent);
        let key = idempotency_key.map(|key| RequestKey {
            key: match &self.ticket {
                Some(ticket) => keys.keyed("request key", &(ticket.own().id, key)),
                None => keys.keyed("request key", &(tenant, name, key)),
            },
            body: keys.keyed("request body", &submission.whole.canonical()),
        });
        self.noting_refusal(self.admit(submission, key).await).await
    }

    async fn noting_refusal<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(Error { kind: Kind::Forbidden | Kind::AskTheUser, cause, .. }) = &outcome {
            let what = What::RequestRefused { why: cause.clone(), rules_version: self.roster.contract_version() };
            self.record(what, Vec::new()).await?;
        }
        outcome
    }

    /// Appends an event that belongs to no run. False if a guard, or the ticket that it draws on, does not allow it.
    async fn record(&self, what: What, guards: Vec<Guard>) -> Result<bool> {
        self.record_entry(Entry::outside_run(self.site.now(), self.actor(), what), guards).await
    }

    async fn record_entry(&self, entry: Entry, guards: Vec<Guard>) -> Result<bool> {
        let mut change = Change::outside_run(Chain::Tenant(self.agent.tenant.clone()), vec![entry]);
        change.guards = guards;
        Ok(self.site.store.commit(change).await?.is_ok())
    }

    /// Goes the way of [`Intake::submit`] up to the commit.
    pub async fn dry_run(&self, submission: &Submission) -> Result<Report> {
        let mut planned = self.plan(submission).await?;
        match self.intent(submission, &planned).await? {
            Intent::Same(run) => Ok(Report { dry_run: true, ..self.site.report(&run).await?.into_duplicate() }),
            Intent::New(earlier, replaced) => {
                let (run, change) = self.propose(submission, &mut planned, &earlier, replaced).await?;
                Ok(Report::of_dry_run(&run, &change.payloads))
            }
        }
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
            match self.intent(submission, &planned).await? {
                Intent::Same(run) => match self.stop_duplicate(*run, key).await {
                    Err(Error { kind: Kind::Conflict, .. }) => {}
                    stopped => return stopped,
                },
                Intent::New(earlier, replaced) => {
                    let (run, mut change) = self.propose(submission, &mut planned, &earlier, replaced).await?;
                    change.request_key = key;
                    if self.site.store.commit(change).await?.is_ok() {
                        return Ok(Accepted { run, duplicate: false });
                    }
                }
            }
            kept = Some(planned);
        }
        Err(Kind::Unavailable.because("too many requests like this one are arriving at once").hint("Try again."))
    }

    async fn plan(&self, submission: &Submission) -> Result<Planned<'_>> {
        Planned::new(self, submission).await
    }

    async fn propose(
        &self,
        submission: &Submission,
        planned: &mut Planned<'_>,
        earlier: &Earlier<'_>,
        replaced: Option<Box<Run>>,
    ) -> Result<(Run, Change)> {
        planned.check(submission)?;
        self.require_calls(submission.steps.len()).await?;
        let (mut origin, contract) = (planned.origin.clone(), planned.drafter.contract.clone());
        origin.proposal.replaces = replaced.as_ref().map(|old| old.id);
        let (mut steps, guards) = (planned.steps(earlier).await?, vec![earlier.guard()]);
        planned.find_conflicts(self, submission, &mut steps).await?;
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
        if let Some(mut old) = replaced.filter(|old| old.halt.is_none()) {
            self.site.require_unheld(true).await?;
            let entries = old.handle(&Fact::Cancel, self.actor(), self.site.now())?;
            change.along.push(Change::of_run(&old, entries));
        }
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

    /// Another tenant's run is not told apart from one that does not exist, nor is one that a ticket does not cover.
    pub async fn run(&self, id: RunId) -> Result<Run> {
        let run = self.site.store.run(id).await?;
        let covered = |ticket: &Lineage| {
            let covers = |step: &Step| {
                ticket.all().all(|it| it.covers(&step.spec.action) && it.covers_target(step.plan.named_target()))
            };
            run.proposal.ticket == Some(ticket.own().id) || (run.proposal.steps > 0 && run.writes().all(covers))
        };
        match run.proposal.tenant == self.agent.tenant && self.ticket.as_ref().is_none_or(covered) {
            true => Ok(run),
            false => Err(Kind::NotFound.because(format!("there is no run {id}"))),
        }
    }

    async fn own_run(&self, id: RunId) -> Result<Run> {
        let run = self.run(id).await?;
        let under_another = self.ticket.as_ref().is_some_and(|it| run.proposal.ticket != Some(it.own().id));
        if run.proposal.agent != self.agent.name || under_another {
            return Err(Kind::Forbidden.because("only the agent that submitted a run can change or cancel it"));
        }
        Ok(run)
    }

    pub async fn cancel(&self, id: RunId) -> Result<Run> {
        let mut run = self.own_run(id).await?;
        self.site.require_unheld(true).await?;
        self.site.apply(&mut run, &Fact::Cancel, &self.actor(), |_| {}).await.map(|_| run)
    }

    /// Brings `run` up to date until its state is `enough`, or `most` has passed.
    pub async fn wait(&self, run: &mut Run, most: Span, enough: fn(RunState) -> bool) -> Result<()> {
        let (mut news, deadline) =
            (self.site.store.news_of(Some(run.id)), tokio::time::Instant::now() + most.duration());
        let mut handed: Option<Arc<Run>> = None;
        while !enough(run.state) && tokio::time::Instant::now() < deadline {
            match handed.take().filter(|newer| newer.events > run.events) {
                Some(newer) => *run = Arc::unwrap_or_clone(newer),
                None => self.site.store.catch_up(run).await?,
            }
            if !enough(run.state) {
                let look_at = deadline.min(tokio::time::Instant::now() + POLL);
                handed = tokio::time::timeout_at(look_at, news.next()).await.ok().flatten();
            }
        }
        Ok(())
    }

    /// Puts on record what the agent is about to be told.
    pub async fn tell(&self, report: Report) -> Report {
        self.site.note_told(&report, self.actor()).await;
        report
    }

    /// The run is stored, so the agent must learn its id even if this fails.
    pub async fn answer(&self, Accepted { run, duplicate }: &Accepted) -> Report {
        let report = self.site.report(run).await.unwrap_or_else(|_| Report::of(run, &Default::default()));
        self.tell(if *duplicate { report.into_duplicate() } else { report }).await
    }

    fn actor(&self) -> Actor {
        Actor::Agent(self.caller.clone())
    }
}
