//! One task on one step: what it works from, and how it reports back.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::contract::{Contract, Vars};
use crate::domain::call::mask::Maskable;
use crate::domain::log::event::{Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Input, Run, Task, Work};
use crate::domain::state::step::Step;
use crate::domain::types::observation::{Finding, Observation};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payloads};
use crate::domain::value::time::Time;
use crate::planner::Planner;
use crate::store::Guard;
use crate::tasks::offload;
use crate::worker::Worker;
use crate::worker::run_cache::{CachedRun, Outcome};

pub struct Job<'a> {
    pub worker: &'a Worker,
    pub held: Arc<CachedRun>,
    /// The step as it was when the job began.
    pub step: Step,
    pub place: usize,
    pub planner: Planner<'a>,
    pub contract: Arc<Contract>,
    /// Set while an undo is only previewed.
    pub assumed: Option<Assumed>,
    /// Whether it is one of the tasks that a driver has started.
    pub(super) is_driven: bool,
    /// If not, the directory is read once more just before a send.
    pub(super) checks_directory_in_commit: bool,
    /// See `Permit::begun_with`.
    pub(super) begun_with: Option<Digest>,
}

/// What the preview of an undo takes as done: the undos of newer writes to the same target, which would go first.
#[derive(Clone, Default)]
pub struct Assumed {
    pub undone: Vec<StepId>,
    /// The fields that they would put back.
    pub fields: IndexMap<String, Json>,
    pub previewed_at: Time,
}

impl<'a> Job<'a> {
    pub async fn new(worker: &'a Worker, held: &Arc<CachedRun>, run: &Run, id: StepId) -> Result<Job<'a>> {
        Job::under(worker, held, run, id, worker.registry.directory().await?).await
    }

    pub async fn under(
        worker: &'a Worker,
        held: &Arc<CachedRun>,
        run: &Run,
        id: StepId,
        directory: Arc<Directory>,
    ) -> Result<Job<'a>> {
        let planner = planner_for(worker, held, run, directory).await?;
        let step = run.step(id).clone();
        let place = run.place(id);
        Ok(Job {
            worker,
            held: held.clone(),
            step,
            place,
            contract: planner.contract.clone(),
            planner,
            assumed: None,
            is_driven: false,
            checks_directory_in_commit: false,
            begun_with: None,
        })
    }

    pub async fn perform(worker: &'a Worker, held: &Arc<CachedRun>, id: StepId, task: Task) -> Result<()> {
        offload::if_large(held.payloads().bytes()).await;
        let run = held.run.lock().await;
        let is_due = |at| at <= worker.clock.now() || run.step(id).barrier.is_some();
        if !run.agenda().any(|(at, step, due)| (step, due) == (id, task) && is_due(at)) {
            return Ok(());
        }
        let may_take_shortcut = task == Task::Send && run.is_ordinary_send(run.step(id));
        // The read after a write decides nothing by the directory, and the shortcut checks it.
        let directory = if may_take_shortcut || task == Task::ReadAfter {
            worker.registry.directory_as_known().await?
        } else {
            worker.registry.directory().await?
        };
        let mut job = Job { is_driven: true, ..Job::under(worker, held, &run, id, directory).await? };
        let has_erased_values = run.has_erased_values && !run.state.is_final();
        drop(run);
        if may_take_shortcut {
            return job.send_ordinary().await;
        }
        match job.work_on(task).await {
            Err(error) if error.kind == Kind::Damaged && has_erased_values => {
                job.finish(without_values(task)).await.map(drop)
            }
            done => done,
        }
    }

    /// Forgets what the shortcut has planned, and takes the newest directory.
    pub(super) async fn start_over(&mut self) -> Result<()> {
        let directory = self.worker.registry.directory().await?;
        self.planner = planner_for(self.worker, &self.held, &*self.held.run.lock().await, directory).await?;
        self.checks_directory_in_commit = false;
        Ok(())
    }

    async fn work_on(&mut self, task: Task) -> Result<()> {
        let work = match task {
            Task::Send => return self.send().await,
            Task::Resolve => self.resolve().await?,
            Task::PlanDraft => self.plan_draft().await?,
            Task::Probe => Work::Probed(self.probe().await?),
            Task::ReadAfter => return self.read_after_and_go_on().await,
            Task::ReadBack => self.read_back().await?,
            Task::PlanUndo => self.plan_undo().await?,
            Task::PassUndoTurn => self.pass_undo_turn().await?,
        };
        self.finish(work).await.map(drop)
    }

    pub async fn finish(&mut self, work: Work) -> Result<Vec<Entry>> {
        let (input, guards) = self.worked(work);
        self.commit(&input, guards).await
    }

    /// What tells the run of `work`, and what must hold for that to be committed.
    pub(super) fn worked(&mut self, mut work: Work) -> (Input, Vec<Guard>) {
        match &mut work {
            Work::Unready(why) | Work::Unfit(why) => self.mask([why]),
            Work::DraftPlanned(Err(why)) | Work::UndoPlanned(Err(why)) => self.mask([why]),
            Work::Probed(observation) | Work::Contradicted(observation) | Work::ReadBack(observation) => {
                self.mask(observation.external_id.iter_mut().chain([&mut observation.summary]))
            }
            _ => {}
        }
        let input = Input::Worked { step: self.step.id, as_of: self.step.last_event, work: Box::new(work) };
        (input, std::mem::take(&mut self.planner.guards))
    }

    pub(super) fn outcome(&self, input: Input, guards: Vec<Guard>) -> Outcome {
        Outcome { input, payloads: self.planner.redactor.new.clone(), guards, is_routine: self.is_driven }
    }

    pub async fn commit(&self, input: &Input, guards: Vec<Guard>) -> Result<Vec<Entry>> {
        let entries =
            self.held.commit(&self.worker.runs, &self.worker.actor(), self.outcome(input.clone(), guards)).await?;
        self.warn_if_deferred(&entries);
        Ok(entries)
    }

    pub(super) fn warn_if_deferred(&self, entries: &[Entry]) {
        for entry in entries.iter().filter(|_| self.step.deferrals.is_none()) {
            if let EventKind::StepDeferred { barrier: None, .. } = &entry.kind {
                // The reason may quote a reply, so it stays in the run.
                let origin = &self.planner.origin;
                tracing::warn!(tenant = %origin.proposal.tenant, run = %origin.id, step = %self.step.id, system = %self.step.spec.system, "a write cannot be sent now, and will be tried again: `indoubt runs show` says why");
            }
        }
    }

    /// The target's `state` as it will be when this job's undo is due.
    pub fn after_newer_undos(&self, state: Json) -> Json {
        match &self.assumed {
            Some(assumed) if matches!(state, Json::Object(_)) => state.with(&Json::object(assumed.fields.clone())),
            _ => state,
        }
    }

    /// What has been loaded or made, unmasked.
    pub fn plain(&self) -> &Payloads {
        &self.planner.redactor.plain
    }

    pub async fn load(&mut self, wanted: impl IntoIterator<Item = Option<Commitment>>) -> Result<()> {
        self.planner.redactor.load(wanted).await
    }

    pub fn keep(&mut self, value: &impl Maskable) -> Result<Commitment> {
        Ok(self.planner.keep(self.step.id, self.contract.action(&self.step.spec.action)?, value))
    }

    pub fn mask<'w>(&mut self, words: impl IntoIterator<Item = &'w mut String>) {
        self.planner.redactor.mask(Some(self.step.id), words);
    }

    pub fn needs_result(&self) -> Result<bool> {
        Ok(self.contract.action(&self.step.spec.action)?.probes_by_result())
    }

    /// The id of the record that `result` is.
    pub fn external_id(&self, mut vars: Vars, result: &Json) -> Result<Option<String>> {
        vars.result = Some(result.clone());
        Ok(self.contract.action(&self.step.spec.action)?.external_id(&vars, &self.step.spec.needed_results))
    }
}

async fn planner_for<'a>(
    worker: &'a Worker,
    held: &CachedRun,
    run: &Run,
    directory: Arc<Directory>,
) -> Result<Planner<'a>> {
    let mut planner = Planner::within(&worker.planning, run, directory).await?;
    planner.redactor.at_hand = held.payloads();
    Ok(planner)
}

/// What `task` comes to in a run that a restore has opened again after its values were erased. It must still reach a
/// person, who alone can settle it.
fn without_values(task: Task) -> Work {
    let why = || "its values have been erased".to_owned();
    let observation = || Observation::without_evidence(Finding::Inconclusive, why());
    match task {
        Task::Send | Task::Resolve => Work::Unfit(why()),
        Task::PlanDraft => Work::DraftPlanned(Err(why())),
        Task::PlanUndo => Work::UndoPlanned(Err(why())),
        Task::PassUndoTurn => Work::UndoTurnPassed,
        Task::Probe => Work::Probed(observation()),
        Task::ReadBack => Work::ReadBack(observation()),
        Task::ReadAfter => Work::ReadAfter { after: None, followers: Vec::new(), flag: None, is_unverified: false },
    }
}
