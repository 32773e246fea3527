//! One task on one step: what it works from, and how it reports back.

use super::Worker;
use super::held::{Held, Outcome};
use crate::contract::Vars;
use crate::domain::digest::{Commitment, Payloads};
use crate::domain::error::Result;
use crate::domain::event::{Entry, What};
use crate::domain::ids::StepId;
use crate::domain::json::Json;
use crate::domain::run::{Fact, Task, Work};
use crate::domain::step::Step;
use crate::site::{Drafter, Site, Sketch};

pub struct Job<'a> {
    worker: &'a Worker,
    pub site: &'a Site,
    pub held: &'a Held,
    /// The step as it was when the job began.
    pub step: Step,
    pub drafter: Drafter<'a>,
    /// What has been read from the store.
    pub stored: Payloads,
}

impl<'a> Job<'a> {
    pub async fn perform(worker: &'a Worker, held: &'a Held, id: StepId, task: Task) -> Result<()> {
        let site = &*worker.site;
        let roster = site.roster().await?;
        let run = held.run.lock().await;
        if !run.agenda().any(|(at, step, due)| (step, due) == (id, task) && at <= site.now()) {
            return Ok(());
        }
        let drafter = Drafter::new(site, run.origin(), roster).await?.within(&run);
        let mut job = Job { worker, site, held, step: run.step(id).clone(), drafter, stored: Payloads::default() };
        drop(run);
        let work = match task {
            Task::Send => return job.send().await,
            Task::Resolve => job.resolve().await?,
            Task::Look => job.look().await?,
            Task::ReadAfter => job.read_after().await?,
            Task::PlanUndo => job.plan_undo().await?,
        };
        job.finish(work).await.map(drop)
    }

    pub async fn finish(&self, work: Work) -> Result<Vec<Entry>> {
        self.commit(&Fact::Worked { step: self.step.id, as_of: self.step.last_event, work: Box::new(work) }).await
    }

    pub async fn commit(&self, fact: &Fact) -> Result<Vec<Entry>> {
        let entries = self
            .held
            .commit(self.worker, Outcome { fact: fact.clone(), payloads: self.drafter.payloads.clone() })
            .await?;
        for entry in entries.iter().filter(|_| self.step.deferrals.is_none()) {
            if let What::StepDeferred { why, .. } = &entry.what {
                tracing::warn!("“{}” cannot be sent now, and will be tried again: {why}", self.step.plan.title);
            }
        }
        Ok(entries)
    }

    pub async fn load(&mut self, wanted: impl IntoIterator<Item = Option<Commitment>>) -> Result<()> {
        self.site.store.load(self.drafter.origin.id, wanted.into_iter().flatten().collect(), &mut self.stored).await
    }

    pub async fn sketch(&mut self, step: &Step) -> Result<Sketch> {
        self.load([Some(step.plan.params)]).await?;
        Ok(Sketch { id: step.id, action: step.spec.action.clone(), params: self.stored.require(step.plan.params)? })
    }

    /// What the expressions of a step that has been sent can see.
    pub async fn vars(&mut self, step: &Step) -> Result<Vars> {
        let before = step.plan.before.map(|seen| seen.snapshot);
        self.load([Some(step.plan.params), before, step.result, step.plan.expect]).await?;
        let params: Json = self.stored.require(step.plan.params)?;
        let mut vars = Vars::new(&self.drafter.origin, step.id, &params)
            .with_before(self.stored.get(before))
            .sent_at(step.sent_at());
        vars.result = self.stored.get(step.result);
        Ok(vars)
    }
}
