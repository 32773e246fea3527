//! The real engine on an injected clock, randomness and transport.

mod episode;
mod process;
mod repairs;
mod rollback;
mod serving;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use indoubt::agent::{AgentSession, Pass, Submission, take_callback};
use indoubt::domain::call::http::HttpRequest;
use indoubt::domain::log::event::EventKind;
use indoubt::domain::types::observation::Sides;
use indoubt::domain::types::plan::Snapshot;
use indoubt::domain::types::run::RunState;
use indoubt::domain::types::step::{Basis, StepState};
use indoubt::domain::value::digest::Digest;
use indoubt::domain::value::error::Result;
use indoubt::domain::value::ids::DecisionId;
use indoubt::domain::value::time::Time;
use indoubt::operator::{OperatorSession, Page};
use indoubt::worker::{Running, Worker};
use tokio::task::JoinHandle;

use super::invariants::{LostRecord, broken_despite};
use super::*;
use process::Process;
use wire::Wire;

pub use episode::{EpisodeOutcome, RUNS_A_SEED, episode};

const MORE_ACTIONS: &str = include_str!("../../../../fixtures/demo/later.toml");

pub struct Dice(pub u64, u64);

impl Dice {
    pub fn below(&mut self, sides: usize) -> usize {
        self.1 += 1;
        u32::from_le_bytes(*Digest::of_value(&(self.0, self.1)).bytes().first_chunk().unwrap()) as usize % sides
    }
}

/// Who does the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crew {
    /// One process, which does one thing at a time and only when told to. So a seed replays.
    OneByOne,
    /// Several that serve side by side.
    Serving,
}

pub struct Simulation<'a> {
    pub rig: &'a Rig,
    wire: Arc<Wire>,
    crew: Crew,
    processes: Vec<Process>,
    /// The serving loop of each process, if it has one.
    servers: Vec<Running>,
    fuse: Arc<AtomicI64>,
    /// The last time that the serving workers were told of.
    told_time: Time,
    /// The work of those that are paused, in the order of the wire's list.
    sleepers: Vec<JoinHandle<Result<()>>>,
    pub runs: Vec<RunId>,
    pub deaths: usize,
    /// By the ids of steps.
    lost: HashMap<String, LostRecord>,
}

impl<'a> Simulation<'a> {
    pub async fn on(rig: &'a Rig, crew: Crew, more: &str) -> Simulation<'a> {
        rig.extend_contract(&format!("{MORE_ACTIONS}\n{more}")).await;
        let (processes, servers, told_time, sleepers, runs, deaths, lost) = Default::default();
        let (wire, fuse) = (Wire::to(rig), Arc::new(AtomicI64::new(i64::MAX)));
        let mut simulation =
            Simulation { rig, wire, crew, processes, servers, fuse, told_time, sleepers, runs, deaths, lost };
        match crew {
            Crew::OneByOne => {
                simulation.processes.push(Process::start(rig, &simulation.wire, &simulation.fuse, 1).await)
            }
            Crew::Serving => {
                for _ in 0..serving::WORKERS {
                    simulation.add_server().await;
                }
            }
        }
        simulation
    }

    /// The next write arrives twice, as if the worker had sent it again behind the record's back.
    pub fn plant_a_double_send(&self) {
        self.wire.weather().planted_double_sends += 1;
    }

    pub fn die_after(&self, boundaries: i64) {
        self.fuse.store(boundaries, SeqCst);
    }

    /// Has the process do `work`. `None` if it was paused at that, or died and has been started again.
    async fn have<T, F>(&mut self, work: impl FnOnce(Process) -> F) -> Option<Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let process = self.processes[self.runs.len() % self.processes.len()].clone();
        let mut task = tokio::spawn(work(process.clone()));
        let done = tokio::select! {
            done = &mut task => done.ok(),
            () = process.life.died.notified() => None,
            () = self.wire.pausing.notified(), if self.crew == Crew::OneByOne => {
                process.worker.start_nothing_new();
                self.sleepers.push(tokio::spawn(async { task.await.map_or(Ok(()), |done| done.map(drop)) }));
                let app = process.app.clone();
                self.processes[0].worker = tokio::spawn(async move { Worker::with_jobs(&app, 1) }).await.unwrap().unwrap();
                return None;
            }
        };
        task.abort();
        let has_died = process.life.is_over();
        self.revive().await;
        if has_died { None } else { Some(done.expect("it has not panicked")) }
    }

    async fn revive(&mut self) {
        if self.crew == Crew::Serving {
            self.replace_lost_servers().await;
        } else if self.processes[0].life.is_over() {
            self.processes[0] = Process::start(self.rig, &self.wire, &self.fuse, 1).await;
            self.deaths += 1;
        }
    }

    /// As an agent does, it asks again with the same key until it has an answer.
    pub async fn submit(&mut self, agent: &str, plan: &Value) -> Result<RunId> {
        self.rig.clock.advance(Span::from_millis(1));
        let (agent, key) = (Pass::Named(agent.parse()?), self.rig.app.now().to_string());
        loop {
            let (agent, key, submission) = (agent.clone(), key.clone(), Submission::parse(&plan.to_string())?);
            let ask = async move |it: Process| {
                AgentSession::open(&it.app, &agent).await?.submit(&submission, Some(key.as_bytes())).await
            };
            if let Some(answer) = self.have(ask).await {
                return answer.map(|accepted| accepted.run.id).inspect(|run| self.runs.push(*run));
            }
        }
    }

    async fn next_due(&self) -> Option<RunId> {
        let app = &self.rig.app;
        let due = app.store.due_by(app.now(), 1).await.unwrap().first().map(|due| due.0);
        due.or(app.connector.freed(None, 1).await.unwrap().0.first().map(|freed| freed.0))
    }

    /// Takes up to `most` of the runs that are due as far as they go. Workers that serve take them all.
    pub async fn work(&mut self, most: usize) {
        if self.crew == Crew::Serving {
            return self.until_quiet().await;
        }
        for _ in 0..most {
            let Some(run) = self.next_due().await else { return };
            self.have(async move |it: Process| it.worker.carry_on(run).await).await.transpose().unwrap();
        }
    }

    /// `None` if the operator's session refuses it.
    pub async fn hand_in(&mut self, session: &OperatorSession, page: &Page, remedy: Remedy) -> Option<DecisionId> {
        let (fields, run) = (&page.offer(remedy)?.fields, self.rig.run(page.run).await);
        let value = |name: &'_ str| match remedy {
            Remedy::Edit => name.ends_with("amount").then_some("7"),
            Remedy::Wait => None,
            _ => Some("guess"),
        };
        let set = Vec::from_iter(fields.iter().filter_map(|it| Some((it.name.as_str(), value(&it.name)?))));
        // A worker that serves may send at once, so what was shown is noted first.
        let approved_before = self.wire.weather().approved.clone();
        for step in run.steps_of(run.case(page.id)?).filter(|_| matches!(remedy, Remedy::Approve | Remedy::Retry)) {
            let before = step.plan.before.map(|seen| seen.snapshot);
            let (looked, mut shown) = (step.evidence.as_ref().and_then(|it| it.1.evidence), Default::default());
            self.rig.app.store.load(run.id, before.into_iter().chain(looked).collect(), &mut shown).await.unwrap();
            let state = match remedy {
                Remedy::Approve => shown.get::<Snapshot>(before).map(|it| it.state),
                _ => shown.get::<Sides>(looked).map(|it| it.theirs),
            };
            let amount = state.map(|it| json!(it)["amount"].take()).filter(|it| !it.is_null());
            // A retry is consent to the target as it was last seen, though only the first to leave is checked.
            let (id, mut weather) = (step.id.to_string(), self.wire.weather());
            if remedy == Remedy::Approve || weather.approved.contains_key(&id) {
                weather.approved.extend(amount.map(|amount| (id, amount)));
            }
        }
        let decision = super::rig::hand_in(session, page, remedy, &set).await.ok();
        if decision.is_none() {
            let mut weather = self.wire.weather();
            for id in page.about.0.iter().map(ToString::to_string) {
                weather.approved.remove(&id);
                weather.approved.extend(approved_before.get(&id).map(|amount| (id, amount.clone())));
            }
        }
        decision
    }

    pub async fn take_decisions(&mut self) {
        if self.crew == Crew::Serving {
            return self.until_quiet().await;
        }
        while self.have(async |it: Process| it.worker.apply_decisions().await).await.transpose().unwrap() != Some(0) {}
    }

    async fn call_back(&mut self, HttpRequest { headers, body, .. }: HttpRequest) {
        // One that has grown old is refused.
        self.have(async move |it: Process| take_callback(&it.app, "bank", &headers, &body.unwrap()).await).await;
    }

    /// Lets all that is on its way arrive, and those that are paused go on.
    pub async fn flush(&mut self) {
        let (late, paused, callbacks) = {
            let mut weather = self.wire.weather();
            (weather.late.split_off(0), weather.paused.split_off(0), weather.callbacks.split_off(0))
        };
        late.iter().for_each(|(endpoint, request)| drop(self.wire.apply(endpoint, request)));
        // A process that serves can be paused in several sends, and ends only once all have gone on.
        let at_once = if self.crew == Crew::Serving { paused.len() } else { 1 };
        let mut paused = paused.into_iter();
        for sleeper in self.sleepers.split_off(0) {
            paused.by_ref().take(at_once).for_each(|resume| resume.send(()).unwrap_or_default());
            let _ = sleeper.await;
        }
        self.revive().await;
        for callback in callbacks {
            self.call_back(callback).await;
        }
    }

    /// What someone who can see the shop's own record would choose.
    fn truthful(&self, page: &Page) -> Remedy {
        let has_effect =
            || self.rig.shop.effects().iter().any(|it| page.about.0.iter().any(|id| id.to_string() == it.step));
        let wanted = match page.kind {
            CaseKind::InDoubt if has_effect() => Remedy::Applied,
            CaseKind::InDoubt => Remedy::NotApplied,
            CaseKind::Mismatch => Remedy::Keep,
            CaseKind::Compensation => Remedy::Done,
            _ => Remedy::Approve,
        };
        let others = [Remedy::Adopt, Remedy::Accept, Remedy::NotApplied, Remedy::Reject];
        [wanted]
            .into_iter()
            .chain(others)
            .find(|it| page.offer(*it).is_some_and(|it| it.bar.is_none()))
            .unwrap_or(wanted)
    }

    /// Works and decides until every run has ended. Each of `remedies` is chosen once, where it is first offered.
    pub async fn settle(&mut self, remedies: &mut Vec<Remedy>) {
        let rig = self.rig;
        for round in 0..200 {
            self.work(1_000).await;
            self.flush().await;
            self.work(1_000).await;
            let cases = rig.queue(&[]).await;
            for row in &cases {
                let (session, chosen) = ([&rig.mei, &rig.noor][row.version as usize % 2], remedies.first().copied());
                let page = session.page(row.id).await.unwrap();
                let chosen = chosen.filter(|it| page.offer(*it).is_some());
                if self.hand_in(session, &page, chosen.unwrap_or(self.truthful(&page))).await.is_some() {
                    remedies.drain(..chosen.iter().len());
                }
                self.take_decisions().await;
            }
            let open = [RunState::AwaitingConfirmation, RunState::Running, RunState::NeedsHuman];
            match rig.app.store.runs(&[], &open, 1).await.unwrap().first() {
                None => return,
                Some(run) if round == 199 => panic!("a run never ends: {:#}", rig.report(run.id).await),
                Some(_) => rig.clock.advance(Span::seconds(if cases.is_empty() { 40 } else { 1 })),
            }
        }
    }

    /// The invariants, and two that only hold where the shop never lies.
    pub async fn broken(&self) -> Vec<String> {
        let (mut broken, effects) =
            (broken_despite(&self.rig.app, &self.rig.shop, &self.lost).await, self.rig.shop.effects());
        for run in &self.runs {
            for event in self.rig.app.store.run_events(*run, 0).await.unwrap() {
                let (Some(step), what) = (event.entry.step, event.entry.kind) else { continue };
                if matches!(what, EventKind::StepMoved { state: StepState::Failed, basis: Basis::Observed, .. })
                    && effects.iter().any(|effect| effect.step == step.to_string())
                {
                    broken.push(format!("step {step} of run {run} had an effect, and was taken for failed"));
                }
            }
        }
        broken.extend(
            self.wire.weather().stale.iter().map(|step| format!("step {step} left though its target had changed")),
        );
        broken
    }
}
