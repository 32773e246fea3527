//! What an agent needs to run writes in its own code: drafts for its functions, and the probes and undos that wait for it.

use std::time::Duration;

use crate::contract::system::kind::SystemKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use super::caller_bodies::{PollBody, ProbeAnswerBody};
use super::{AgentSession, Submission};
use crate::connector::AskedProbe;
use crate::contract::FUNCTION_DRAFT;
use crate::domain::call::params::is_plain;
use crate::domain::state::run::Input;
use crate::domain::state::step::Step;
use crate::domain::types::step::Tier;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use crate::store::AgentOf;

/// Every draft is a part of each later version of the contract.
const MOST_FUNCTIONS: usize = 1_000;
/// Every commit wakes a poll, and few of them are about it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// In case a hint was lost.
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Serialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Functions {
    /// The actions that the contract declares for the system.
    pub declared: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Task {
    /// Look for the write, and answer at `/v1/probes/{id}`.
    Probe { id: String, action: String, step: String, params: Json, result: Json },
    /// Begin and report this step, as for a write.
    Undo { action: String, step: StepId },
}

impl Task {
    fn of_probe(AskedProbe { id, action, about }: AskedProbe) -> Task {
        let part = |name| about.get(name).cloned().unwrap_or_default();
        Task::Probe {
            id: id.to_string(),
            action,
            step: part("step").plain(),
            params: part("params"),
            result: part("result"),
        }
    }
}

impl AgentSession {
    /// This session under a contract that has an action for each function that `submission` brings.
    pub async fn with_functions_of(mut self, submission: &Submission) -> Result<AgentSession> {
        for (at, step) in submission.steps.iter().enumerate() {
            let Some(function) = &step.function else { continue };
            // With no earlier result to refer to, such a key is the function's own data, and must not be rewritten.
            if at == 0 && !is_plain(&step.params) {
                return Err(Kind::Invalid.because("a function's arguments cannot have a key `$from` or `$concat`"));
            }
            let contract = self.contract().await?;
            let Some(draft) = contract.draft_of_function(&step.action, function)? else { continue };
            let name = format!("{FUNCTION_DRAFT}{}", step.action);
            if self.registry.has_draft(&self.directory, &name, &draft)? {
                continue;
            }
            let tier = contract.actions.get(&step.action).map_or(Tier::External, |action| action.tier);
            self.noting_refusal(self.require_grant(&step.action, tier)).await?;
            if !self.may_use(&step.action, tier) {
                return Err(Kind::Forbidden.because(format!("this ticket does not cover `{}`", step.action)));
            }
            let drafts = self.directory.edition().drafts;
            if drafts.len() >= MOST_FUNCTIONS && !drafts.contains_key(&name) {
                let cause = format!("agents have brought {MOST_FUNCTIONS} different functions, which is the limit");
                return Err(Kind::Forbidden.because(cause).hint("Declare this one in the contract."));
            }
            self.registry.record_draft(&self.agent.name, &name, &draft, |_| Ok(())).await?;
            self.directory = self.registry.directory().await?;
        }
        Ok(self)
    }

    /// The system need not be in the contract yet.
    pub async fn functions_of(&self, system: &str) -> Result<Functions> {
        let contract = self.contract().await?;
        if contract.systems.get(system).is_some_and(|it| it.kind != SystemKind::Caller) {
            return Err(
                Kind::Conflict.because(format!("the system {system} is called by indoubt itself, and not by a caller"))
            );
        }
        let declared = contract.actions.values().filter(|action| action.system == system && !action.drafted);
        Ok(Functions { declared: declared.map(|action| action.name.clone()).collect() })
    }

    /// The run of a step that only this caller may begin and report.
    pub async fn run_of_own_step(&self, step: StepId) -> Result<RunId> {
        let missing = || Kind::NotFound.because(format!("there is no step {step}"));
        match self.own_run(self.store.run_of_step(step).await?.ok_or_else(missing)?).await {
            Err(error) if error.kind == Kind::NotFound => Err(missing()),
            Err(error) if error.kind == Kind::Forbidden => {
                Err(Kind::Forbidden.because("only the agent that submitted a run can run its steps"))
            }
            run => Ok(run?.id),
        }
    }

    /// Returns as soon as there is a task, or after `wait` with none.
    pub async fn tasks(&self, body: &Json, wait: Span) -> Result<Tasks> {
        let PollBody { probes, undos, is_first } = PollBody::read(body)?;
        self.require_no_ticket()?;
        if is_first {
            for (run, step) in self.store.troubled_steps(self.whose(), &probes).await? {
                self.runs
                    .apply(&mut self.runs.read(run).await?, &Input::CallerCame(step), &self.actor(), |_| {})
                    .await?;
            }
        }
        let (mut changes, deadline) = (self.store.changes(), Instant::now() + wait.duration());
        loop {
            let mut tasks = self.undos_to_begin(&undos).await?;
            tasks.extend(self.connector.take_probes(&self.agent, &probes).await?.into_iter().map(Task::of_probe));
            if !tasks.is_empty() {
                // A probe has unmasked values, and the token may have been revoked during the wait.
                let is_let_in = self.registry.directory().await?.agent(&self.agent.name) == Ok(&self.agent);
                return Ok(Tasks { tasks: if is_let_in { tasks } else { Vec::new() } });
            }
            if Instant::now() >= deadline {
                return Ok(Tasks { tasks });
            }
            sleep(BETWEEN_LOOKS).await;
            let _ = timeout_at(deadline.min(Instant::now() + LOOK_EVERY), changes.changed()).await;
        }
    }

    pub async fn answer_probe(&self, id: &str, body: &Json) -> Result<()> {
        self.require_no_ticket()?;
        let id: Digest = id.parse().map_err(|_| Kind::NotFound.because("there is no such probe"))?;
        self.connector.answer_probe(&self.agent, id, ProbeAnswerBody::read(body)?).await
    }

    async fn undos_to_begin(&self, actions: &[String]) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for (run, step) in self.store.open_undos(self.whose(), actions).await? {
            let run = self.runs.read(run).await?;
            let can_begin = |undo: &&Step| run.invites_caller(undo, &self.directory, self.clock.now());
            tasks.extend(
                run.find_step(step).filter(can_begin).map(|undo| Task::Undo { action: undo.spec.action.clone(), step }),
            );
        }
        Ok(tasks)
    }

    fn whose(&self) -> AgentOf<'_> {
        AgentOf { tenant: &self.agent.tenant, agent: &self.agent.name }
    }

    fn require_no_ticket(&self) -> Result<()> {
        match self.ticket {
            Some(_) => Err(Kind::Forbidden.because("probes and undos need the agent's own token, and no ticket")),
            None => Ok(()),
        }
    }
}
