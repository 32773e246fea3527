//! Answers a call of a tool in time, whether or not its run has ended.

use super::{Face, actions, answer, without};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::ids::RunId;
use crate::domain::json::Json;
use crate::domain::run::{Report, Run, RunState};
use crate::domain::text::{clip, suggest};
use crate::domain::time::Span;
use crate::intake::{Accepted, Submission};
use rmcp::model::CallToolResult;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// Some clients give up after 5 s.
const ANSWER_WITHIN: Duration = Duration::from_millis(2_800);
/// Of that, what is kept for recording the answer.
const FOR_THE_RECORD: Duration = Duration::from_millis(300);

/// What a call comes to.
pub(super) enum Answer {
    /// A write, whose run may still be open.
    Run(Box<Report>),
    Done(CallToolResult),
}

impl Face {
    /// `repeat` says that an earlier write is meant to be made again.
    pub(super) async fn call(&self, tool: &str, arguments: Json, repeat: bool) -> Result<Answer> {
        let deadline = Instant::now() + ANSWER_WITHIN;
        let asked = match (tool, &self.guard) {
            (actions::STATUS, _) => {
                let report = self.follow(required(&arguments, "run")?.parse()?, deadline).await?;
                return Ok(Answer::Done(answer::status(&report)));
            }
            (actions::EDIT | actions::WITHDRAW | actions::COMPENSATE, _) => {
                return Ok(Answer::Done(answer::status(&self.change_run(tool, &arguments).await?)));
            }
            (actions::REPEAT, _) if !repeat => {
                let inner = arguments.get("arguments").cloned().unwrap_or(Json::Object(Default::default()));
                return Box::pin(self.call(&required(&arguments, "tool")?, inner, true)).await;
            }
            (_, Some(guard)) => guard.interpret(self, tool, arguments).await?,
            (_, None) => actions::interpret(self, tool, arguments).await?,
        };
        let mut run = match asked {
            Asked::Write(run) => run,
            Asked::Read(result) => return Ok(Answer::Done(result)),
        };
        if repeat {
            run.set("repeat", Json::Bool(true));
        }
        self.on_behalf_of.iter().for_each(|whose| run.set("on_behalf_of", whose.as_str().into()));
        self.submit(Submission { asks_again: true, ..Submission::of(run)? }, deadline).await
    }

    /// Edits, withdraws or makes up for the run that `arguments` name.
    async fn change_run(&self, tool: &str, arguments: &Json) -> Result<Report> {
        let intake = self.intake().await?;
        let (id, rest) = (required(arguments, "run")?.parse()?, without(arguments, "run"));
        let accepted = match tool {
            actions::EDIT => Accepted { run: intake.amend(id, &rest).await?, duplicate: false },
            actions::WITHDRAW => Accepted { run: intake.cancel(id).await?, duplicate: false },
            _ => intake.compensate(id, &rest).await?,
        };
        Ok(intake.answer(&accepted).await)
    }

    async fn submit(&self, submission: Submission, deadline: Instant) -> Result<Answer> {
        let (face, submission) = (self.clone(), Arc::new(submission));
        // It goes on by itself if its target is slow to read, and the same call then finds its run.
        let asked = submission.clone();
        let taken = tokio::spawn(async move {
            let intake = face.intake().await?;
            Ok::<_, Error>((intake.submit(&asked, None).await?, intake))
        });
        let Ok(taken) = timeout_at(deadline - FOR_THE_RECORD, taken).await else {
            return self.meanwhile(&submission).await;
        };
        let (mut accepted, intake) = taken.map_err(|panic| Kind::Damaged.because(panic.to_string()))??;
        let enough = if accepted.duplicate { RunState::is_final } else { |state| state != RunState::Running };
        let _ = intake.wait(&mut accepted.run, left_until(deadline), enough).await;
        Ok(Answer::Run(intake.answer(&accepted).await.into()))
    }

    /// What can be said of a call without reading its target.
    async fn meanwhile(&self, submission: &Submission) -> Result<Answer> {
        let intake = self.intake().await?;
        let stands =
            |run: &Run| !submission.repeat && run.writes().all(|it| it.spec.holds_its_key() && it.state.has_effect());
        Ok(match intake.last_like(submission).await? {
            Some(run) if !run.state.is_final() || stands(&run) => {
                Answer::Run(intake.answer(&Accepted { run, duplicate: true }).await.into())
            }
            earlier => Answer::Done(answer::still_checking(earlier.as_ref())),
        })
    }

    pub(super) async fn follow(&self, id: RunId, deadline: Instant) -> Result<Report> {
        let intake = self.intake().await?;
        let mut run = intake.run(id).await?;
        intake.wait(&mut run, left_until(deadline), RunState::is_final).await?;
        Ok(intake.answer(&Accepted { run, duplicate: false }).await)
    }

    /// What the tool that made `report`'s run answers now.
    pub(super) async fn result_of(&self, report: &Report) -> CallToolResult {
        match &self.guard {
            Some(guard) => guard.result_of(report).await,
            None => answer::with_report(report),
        }
    }
}

/// What a call of one of the offered tools turns out to be.
pub(super) enum Asked {
    /// A run, as an agent would submit it.
    Write(Json),
    Read(CallToolResult),
}

impl Asked {
    pub(super) fn step(action: &str, params: Json, more: Option<(&str, Json)>) -> Asked {
        let step = Json::object([("action", action.into()), ("params", params)].into_iter().chain(more));
        Asked::Write(Json::object([("steps", Json::Array(vec![step]))]))
    }
}

fn required(arguments: &Json, name: &str) -> Result<String> {
    arguments.get(name).map(Json::plain).ok_or_else(|| Kind::Invalid.because(format!("`{name}` is missing")))
}

pub(super) fn no_such_tool(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    Kind::NotFound.because(format!("there is no tool `{}`", clip(name, 80))).hint(suggest(name, known))
}

fn left_until(deadline: Instant) -> Span {
    Span::from_millis(deadline.saturating_duration_since(Instant::now() + FOR_THE_RECORD).as_millis() as i64)
}
