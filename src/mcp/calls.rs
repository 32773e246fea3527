//! Answers a call of a tool in time, whether or not its run has ended.

use std::sync::Arc;

use rmcp::model::{CreateTaskResult, DetailedTask, GetTaskResult, TaskPayload};
use tokio::time::timeout_at;

use super::deadline::Deadline;
use super::json::{typed, without};
use super::request::{Asked, COMPENSATE, EDIT, REPEAT, STATUS, WITHDRAW, required};
use super::{Face, actions, answer};
use crate::agent::{Accepted, AgentSession, Delivery, Submission};
use crate::domain::state::run::{Report, Run};
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;
use crate::tasks::offload;
use crate::telemetry;

/// What a call comes to.
enum Answer {
    Run(Box<RunAnswer>),
    Done(Json),
}

/// A run that the caller has yet to be told of. It may still be open.
struct RunAnswer {
    pub session: AgentSession,
    pub accepted: Accepted,
    pub form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    /// As the result of the write that the call asked for.
    Write,
    /// As the answer of one of indoubt's own tools, which says how the run stands.
    Status,
}

impl Answer {
    fn run(session: AgentSession, accepted: Accepted, form: Form) -> Answer {
        Answer::Run(Box::new(RunAnswer { session, accepted, form }))
    }
}

/// What a client gets for a call.
pub(super) enum Response {
    Result(Json),
    Task(CreateTaskResult),
}

impl Face {
    /// `has_tasks` says that the client can follow a task.
    pub(super) async fn respond(
        &self,
        tool: &str,
        arguments: Json,
        has_tasks: bool,
        deadline: Deadline,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Response> {
        let RunAnswer { session, accepted, form } = match self.call(tool, arguments, false, deadline).await? {
            Answer::Run(answer) => *answer,
            Answer::Done(result) => return Ok(Response::Result(result)),
        };
        // A client that has cancelled or hung up reads no answer, so it must not count as told.
        if is_cancelled() {
            return Err(Kind::Unavailable.because("the client cancelled the call"));
        }
        if matches!(form, Form::Status) && !accepted.duplicate {
            return Ok(Response::Result(answer::status(&session.answer(&accepted).await)));
        }
        let report = match session.deliver(&accepted).await? {
            Delivery::Fresh(report) => report,
            Delivery::Again(report) => return Ok(Response::Result(self.not_run_again(&report).await)),
        };
        Ok(match form {
            Form::Status => Response::Result(answer::status(&report)),
            Form::Write if has_tasks && !report.state.is_final() => {
                Response::Task(CreateTaskResult::new(answer::task(&report)))
            }
            Form::Write => Response::Result(self.result_of(&report).await),
        })
    }

    /// A task stands for one call, so reading it again gives that call's result again. That result is also returned
    /// with its exact numbers.
    pub(super) async fn read_task(&self, id: RunId) -> Result<(GetTaskResult, Option<Json>)> {
        let session = self.session().await?;
        let report = session.report(&self.named_run(&session, id).await?).await?;
        let mut result = None;
        let payload = match report.state {
            RunState::Cancelled => TaskPayload::Cancelled,
            state if state.is_final() => {
                TaskPayload::Completed { result: typed(result.insert(self.result_of(&report).await))? }
            }
            _ => TaskPayload::Working,
        };
        Ok((GetTaskResult::new(DetailedTask::new(answer::task(&report), payload)), result))
    }

    pub(super) async fn withdraw_task(&self, id: RunId) -> Result<()> {
        let session = self.session().await?;
        let run = self.named_run(&session, id).await?;
        session.cancel(run.id).await.map(drop)
    }

    /// `repeat` says that an earlier write is meant to be made again.
    async fn call(&self, tool: &str, arguments: Json, repeat: bool, deadline: Deadline) -> Result<Answer> {
        let asked = match (tool, &self.guard) {
            (STATUS, _) => {
                let session = self.session().await?;
                let mut run = self.named_run(&session, required(&arguments, "run")?.parse()?).await?;
                session.wait(&mut run, deadline.left_for_waiting(), RunState::is_final).await?;
                return Ok(Answer::run(session, Accepted { run, duplicate: false }, Form::Status));
            }
            (EDIT | WITHDRAW | COMPENSATE, _) => {
                return self.change_run(tool, &arguments).await;
            }
            (REPEAT, _) if !repeat => {
                let inner = arguments.get("arguments").cloned().unwrap_or(Json::Object(Default::default()));
                return Box::pin(self.call(&required(&arguments, "tool")?, inner, true, deadline)).await;
            }
            (_, Some(guard)) => guard.interpret(&self.session().await?, tool, arguments, deadline).await?,
            (_, None) => {
                actions::interpret(&self.session().await?, self.on_behalf_of.as_deref(), tool, arguments).await?
            }
        };
        let mut run = match asked {
            Asked::Write(run) => run,
            Asked::Read(result) => return Ok(Answer::Done(result)),
        };
        if repeat {
            run.set("repeat", Json::Bool(true));
        }
        if let Some(user) = &self.on_behalf_of {
            run.set("on_behalf_of", user.as_str().into());
        }
        self.submit(Submission { asks_again: true, ..Submission::of(run)? }, deadline).await
    }

    /// Edits, withdraws or makes up for the run that `arguments` name.
    async fn change_run(&self, tool: &str, arguments: &Json) -> Result<Answer> {
        let session = self.session().await?;
        let id = self.named_run(&session, required(arguments, "run")?.parse()?).await?.id;
        let rest = without(arguments, "run");
        let accepted = match tool {
            EDIT => Accepted { run: session.amend(id, &rest).await?, duplicate: false },
            WITHDRAW => Accepted { run: session.cancel(id).await?, duplicate: false },
            _ => session.compensate(id, &rest).await?,
        };
        Ok(Answer::run(session, accepted, Form::Status))
    }

    async fn submit(&self, submission: Submission, deadline: Deadline) -> Result<Answer> {
        let face = self.clone();
        let span = telemetry::Span::of_intake(|name| Vec::from_iter(self.trace.get(name).cloned()));
        let submission = Arc::new(Submission { trace: span.context(), ..submission });
        // It goes on by itself if its target is slow to read, and the same call then finds its run.
        let asked = submission.clone();
        let taken = tokio::spawn(offload::all_of(async move {
            let session = face.session().await?;
            let accepted = match &face.guard {
                Some(guard) => guard.submit(&session, &asked).await,
                None => session.submit(&asked, None).await,
            };
            span.end_with_run(accepted.as_ref().ok().map(|accepted| accepted.run.id));
            Ok::<_, Error>((accepted?, session))
        }));
        let Ok(taken) = timeout_at(deadline.for_waiting(), taken).await else {
            return self.meanwhile(&submission).await;
        };
        let (mut accepted, session) = taken??;
        let enough = if accepted.duplicate { RunState::is_final } else { |state| state != RunState::Running };
        let _ = session.wait(&mut accepted.run, deadline.left_for_waiting(), enough).await;
        Ok(Answer::run(session, accepted, Form::Write))
    }

    /// What can be said of a call without reading its target.
    async fn meanwhile(&self, submission: &Submission) -> Result<Answer> {
        let session = self.session().await?;
        let earlier = session.last_like(submission).await?;
        match earlier {
            Some(run) if session.answers_unread(&run).await? => {
                Ok(Answer::run(session, Accepted { run, duplicate: true }, Form::Write))
            }
            earlier => Ok(Answer::Done(answer::still_checking(earlier.as_ref()))),
        }
    }

    /// The run that a call names by its id, unless that is another user's.
    pub(super) async fn named_run(&self, session: &AgentSession, id: RunId) -> Result<Run> {
        session.run_for(id, self.on_behalf_of.as_deref()).await
    }

    /// What the tool that made `report`'s run answers now.
    pub(super) async fn result_of(&self, report: &Report) -> Json {
        match &self.guard {
            Some(guard) => guard.result_of(report).await,
            None => answer::with_report(report),
        }
    }

    /// What it answers once the outcome has been given out before.
    pub(super) async fn not_run_again(&self, report: &Report) -> Json {
        match &self.guard {
            Some(guard) => answer::not_run_again_for_guard(report, guard.server_result(report).await),
            None => answer::not_run_again(report),
        }
    }
}
