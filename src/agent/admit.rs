//! Takes a submission in: as a new run, or as the run that it repeats.

use super::gates::Gates;
use super::intent::Intent;
use super::plan::Planned;
use super::{AgentSession, Submission};
use crate::domain::log::event::RequestKey;
use crate::domain::state::run::{Input, Report, Run};
use crate::domain::types::principal::Agent;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::planner::Earlier;
use crate::runs::LARGE_RUN;
use crate::store::{Change, MOST_CONFLICTS};

pub struct Accepted {
    pub run: Run,
    pub duplicate: bool,
}

impl AgentSession {
    pub async fn submit(&self, submission: &Submission, idempotency_key: Option<&[u8]>) -> Result<Accepted> {
        let keys = self.keys.require()?;
        let Agent { tenant, name, .. } = &self.agent;
        let key = idempotency_key.map(|key| RequestKey {
            key: match self.ticket_id() {
                Some(ticket) => keys.keyed("request key", &(ticket, key)),
                None => keys.keyed("request key", &(tenant, name, key)),
            },
            body: keys.keyed("request body", &submission.whole.canonical()),
        });
        // A retry waits for the first try, and does not read all its targets once more.
        let is_large = submission.steps.len() > LARGE_RUN;
        let name = key
            .map(|key| key.key)
            .or_else(|| is_large.then(|| keys.keyed("request body", &(tenant, name, &submission.whole))));
        let _turn = match name {
            Some(name) => Some(self.runs.intakes.turn_for(name).await),
            None => None,
        };
        self.noting_refusal(self.admit(submission, key).await).await
    }

    /// Goes the way of [`AgentSession::submit`] up to the commit.
    pub async fn dry_run(&self, submission: &Submission) -> Result<Report> {
        let mut planned = Planned::new(self, submission).await?;
        match self.intent(submission, &planned).await? {
            Intent::Same(run) => Ok(Report { dry_run: true, ..self.runs.report(&run).await?.into_duplicate() }),
            Intent::New(earlier, replaced) => {
                let (run, change) = self.propose(submission, &mut planned, &earlier, replaced).await?;
                Ok(Report::of_dry_run(&run, &change.payloads))
            }
        }
    }

    /// A commit that loses a race is tried again with the same plan, which is slow to make.
    pub(super) async fn admit(&self, submission: &Submission, key: Option<RequestKey>) -> Result<Accepted> {
        let mut kept = None;
        let mut refusal = None;
        for _ in 0..MOST_CONFLICTS {
            if let Some(run) = self.run_for_key(key).await? {
                return self.stop_duplicate(run, None).await;
            }
            let mut planned = match kept.take() {
                Some(planned) => planned,
                None => {
                    refusal = self.quota_refusal(submission).await?;
                    // A repeat is answered with its run, whatever the agent has used up.
                    if let Some(refusal) = refusal.clone()
                        && !matches!(self.last_like(submission).await, Ok(Some(_)))
                    {
                        return Err(refusal);
                    }
                    let mut planned = Planned::new(self, submission).await?;
                    if refusal.is_none()
                        && let Some(run) = self.admit_as_new(submission, &mut planned, key).await?
                    {
                        return Ok(Accepted { run, duplicate: false });
                    }
                    planned
                }
            };
            match self.intent(submission, &planned).await? {
                Intent::Same(run) => match self.stop_duplicate(*run, key).await {
                    Err(Error { kind: Kind::Conflict, .. }) => {}
                    stopped => return stopped,
                },
                Intent::New(earlier, replaced) => {
                    if let Some(refusal) = refusal {
                        return Err(refusal);
                    }
                    let (run, change) = self.propose(submission, &mut planned, &earlier, replaced).await?;
                    if self.commit_proposal(change, key).await? {
                        return Ok(Accepted { run, duplicate: false });
                    }
                }
            }
            kept = Some(planned);
        }
        Err(Kind::Unavailable.because("too many requests like this one are arriving at once").hint("Try again."))
    }

    /// Most submissions repeat nothing, and the commit looks at the ledger anyway. So a plain one is first tried without
    /// a look. `None` if that has not worked, for whatever reason: a repeat is answered with its run, not with a refusal.
    async fn admit_as_new(
        &self,
        submission: &Submission,
        planned: &mut Planned<'_>,
        key: Option<RequestKey>,
    ) -> Result<Option<Run>> {
        let names_earlier_run = submission.replaces.is_some() || submission.if_live.is_some() || submission.asks_again;
        if names_earlier_run || self.guarding.is_some() || submission.steps.len() > LARGE_RUN {
            return Ok(None);
        }
        let earlier = Earlier::assuming_none(&self.planning, self.asker(planned), &planned.drafts);
        let Ok((run, change)) = self.propose(submission, planned, &earlier, None).await else { return Ok(None) };
        Ok(self.commit_proposal(change, key).await?.then_some(run))
    }

    /// `false` on a conflict.
    async fn commit_proposal(&self, mut change: Change, key: Option<RequestKey>) -> Result<bool> {
        change.request_key = key;
        let _handover = self.connector.hand_over_launch().await?;
        Ok(self.store.commit(change).await?.is_ok())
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
        let mut origin = planned.origin.clone();
        let contract = planned.planner.contract.clone();
        origin.proposal.replaces = replaced.as_ref().map(|old| old.id);
        let mut steps = planned.steps(earlier).await?;
        let guards = vec![earlier.guard()];
        planned.find_conflicts(self, submission, &mut steps).await?;
        let mut gates = Gates { store: &self.store, clock: &*self.clock, run: &origin.proposal, steps, guards };
        if let Some(rate) = contract.limits.rate {
            gates.hold_to(rate).await?;
        }
        gates.hold_lost_repeats(&self.directory);
        gates.let_through(&planned.drafts, &self.directory, contract.limits.writes_per_run).await?;
        let Gates { steps, guards, .. } = gates;
        let batches = planned.batches(&steps, self.rng.random()).await?;
        let (run, entries) = Run::propose(origin, steps, batches, self.actor(), self.clock.now())?;
        let mut change = Change::of_run(&run, entries);
        change.payloads = planned.planner.redactor.new.clone();
        change.guards = guards;
        if let Some(mut old) = replaced.filter(|old| old.halt.is_none()) {
            self.integrity.require_unheld(true).await?;
            let entries = old.handle(&Input::Cancel, self.actor(), self.clock.now())?;
            change.along.push(Change::of_run(&old, entries));
        }
        Ok((run, change))
    }

    async fn run_for_key(&self, key: Option<RequestKey>) -> Result<Option<Run>> {
        let Some(key) = key else { return Ok(None) };
        match self.store.run_for_key(&self.agent.tenant, key).await? {
            None => Ok(None),
            Some((run, body)) if body == key.body && self.store.stamp_of(run).await? == 0 => Err(lost_run(run)),
            Some((run, body)) if body == key.body => self.run(run).await.map(Some),
            // The run is not named, since it may be another user's.
            Some(_) => Err(Kind::Invalid
                .because("this Idempotency-Key came with another body before")
                .hint("Nothing was sent. A new request needs a new key.")),
        }
    }

    pub(super) async fn stop_duplicate(&self, mut run: Run, key: Option<RequestKey>) -> Result<Accepted> {
        self.runs.apply(&mut run, &Input::Duplicate, &self.actor(), |change| change.request_key = key).await?;
        Ok(Accepted { run, duplicate: true })
    }
}

/// A restore carries over the key of a lost run only if that run had begun to write.
fn lost_run(run: RunId) -> Error {
    Kind::Invalid
        .because(format!("this Idempotency-Key is that of the run {run}, which wrote and was then lost in a restore"))
        .hint("Nothing was sent now. Do not submit it again: tell the user that a person must check what it did.")
}
