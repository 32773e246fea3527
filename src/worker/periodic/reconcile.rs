//! Holds recent writes against what their systems show now.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::domain::state::run::Work;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, RunId, StepId};
use crate::domain::value::text::{count, list};
use crate::store::Sent;
use crate::worker::run_cache::CachedRun;
use crate::worker::task::job::Job;
use crate::worker::{Arc, Worker};

/// After this many looks in a row have failed, a system is left alone: each may take its time-out.
const GIVE_UP_AFTER: usize = 5;

#[derive(Default, Serialize)]
pub struct Reconciled {
    /// How many writes were compared with their systems, and how many of them agree.
    pub checked: usize,
    pub agreed: usize,
    /// Those that differ in a way that a person has settled, or that have an open case.
    pub known: usize,
    pub mismatches: Vec<Mismatch>,
    /// By action, those that the contract gives no way to check, or whose values are no longer kept.
    pub uncheckable: BTreeMap<String, usize>,
    /// By system, those that could not be seen.
    pub unseen: BTreeMap<String, Unseen>,
}

#[derive(Serialize)]
pub struct Mismatch {
    pub case: CaseId,
    pub run: RunId,
    pub step: StepId,
    pub title: String,
    pub why: String,
}

#[derive(Default, Serialize)]
pub struct Unseen {
    pub writes: usize,
    pub why: String,
}

pub(in crate::worker) enum Checked {
    Agrees,
    Known,
    Mismatch(Mismatch),
    Uncheckable,
    Unseen(String),
}

impl Reconciled {
    pub fn trouble(&self) -> Option<String> {
        let of_system =
            |(system, it): (&String, &Unseen)| format!("{} in {system} ({})", count(it.writes, "write"), it.why);
        (!self.unseen.is_empty()).then(|| format!("could not check {}", list(self.unseen.iter().map(of_system))))
    }
}

impl Worker {
    /// One look at a time, so that agents' reads keep their turns. `progress` is told how many are done, and of how many.
    pub async fn reconcile(&self, sent: &Sent, progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Reconciled> {
        self.integrity.require_unheld(true).await?;
        let all = self.store.ended_writes(sent).await?;
        let mut found = Reconciled::default();
        let (mut failures, mut done) = (HashMap::<_, usize>::new(), 0);
        for of_run in all.chunk_by(|a, b| a.0 == b.0) {
            let held = self.hold(of_run[0].0).await?;
            for (_, id) in of_run {
                progress(done, all.len());
                done += 1;
                let named =
                    held.run.lock().await.find_step(*id).map(|it| (it.spec.system.clone(), it.spec.action.clone()));
                let Some((system, action)) = named else { continue };
                let failed =
                    failures.entry((held.run.lock().await.proposal.tenant.clone(), system.clone())).or_default();
                let checked = self.check(&held, *id, *failed < GIVE_UP_AFTER).await?;
                found.checked += usize::from(!matches!(checked, Checked::Uncheckable | Checked::Unseen(_)));
                match checked {
                    Checked::Agrees => (found.agreed, *failed) = (found.agreed + 1, 0),
                    Checked::Known => found.known += 1,
                    Checked::Mismatch(mismatch) => found.mismatches.push(mismatch),
                    Checked::Uncheckable => *found.uncheckable.entry(action).or_default() += 1,
                    Checked::Unseen(why) => {
                        let unseen = found.unseen.entry(system).or_insert(Unseen { writes: 0, why });
                        unseen.writes += 1;
                        *failed += 1;
                    }
                }
            }
        }
        Ok(found)
    }

    pub(in crate::worker) async fn check(&self, held: &Arc<CachedRun>, id: StepId, may_look: bool) -> Result<Checked> {
        let mut run = held.run.lock().await;
        self.store.catch_up(&mut run).await?;
        let step = run.step(id).clone();
        let is_retired = step.spec.has_probe
            && self.registry.directory().await?.edition().retired_probes.contains(&step.spec.action);
        if run.removed.is_some() || is_retired || !(step.spec.has_probe || step.plan.expect.is_some()) {
            return Ok(Checked::Uncheckable);
        }
        if step.case.is_some() || !step.is_reconcilable() || step.settled.contains(&None) {
            return Ok(Checked::Known);
        }
        if !may_look {
            return Ok(Checked::Unseen(String::new()));
        }
        let mut job = Job::new(self, held, &run, id).await?;
        drop(run);
        job.planner.is_patient = true;
        job.step.is_contradicted = true;
        let observation = match job.probe().await {
            Err(error) if error.kind == Kind::Damaged => return Ok(Checked::Uncheckable),
            observation => observation?,
        };
        match (step.state, observation.finding) {
            // A probe that needs the write's result has nothing to ask about one that failed.
            (StepState::Failed, Finding::Inconclusive) if job.needs_result()? => return Ok(Checked::Uncheckable),
            (_, Finding::Inconclusive) => {
                let mut why = observation.summary;
                job.mask([&mut why]);
                return Ok(Checked::Unseen(why));
            }
            (StepState::Succeeded, Finding::Applied) | (StepState::Failed, Finding::Absent) => {
                return Ok(Checked::Agrees);
            }
            _ if step.settled.contains(&observation.gist) => return Ok(Checked::Known),
            _ => job.finish(Work::Contradicted(observation)).await?,
        };
        let run = held.run.lock().await;
        Ok(run.case_of(run.step(id)).map_or(Checked::Known, |case| {
            Checked::Mismatch(Mismatch {
                case: case.id,
                run: run.id,
                step: id,
                title: step.plan.title,
                why: case.why.clone(),
            })
        }))
    }
}
