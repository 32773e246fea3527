//! MCP for agents: the contract's actions as tools, or a guard in front of another server. No tool decides a case.

mod actions;
mod answer;
mod digits;
mod guard;
mod handler;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

pub use digits::keep_digits;
pub use guard::{Guard, Wanted};
use rmcp::ServiceExt;
use rmcp::model::CallToolResult;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::time::{Instant, timeout_at};
pub use upstream::Upstream;

use crate::domain::error::{Error, Kind, Result};
use crate::domain::ids::RunId;
use crate::domain::json::Json;
use crate::domain::limits;
use crate::domain::run::{Report, Run, RunState};
use crate::domain::text::{clip, suggest};
use crate::domain::time::Span;
use crate::intake::{Accepted, Intake, Pass, Submission};
use crate::site::Site;

/// Some clients give up after 5 s.
const ANSWER_WITHIN: Duration = Duration::from_millis(2_800);
/// Of that, what is kept for recording the answer.
const FOR_THE_RECORD: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Face {
    pub site: Arc<Site>,
    pub pass: Pass,
    /// What the client's settings say. It overrides the model's word.
    pub on_behalf_of: Option<String>,
    /// Without one, the contract's actions are offered.
    pub guard: Option<Arc<Guard>>,
}

/// What a call comes to.
enum Answer {
    /// A write, whose run may still be open.
    Run(Box<Report>),
    Done(CallToolResult),
}

impl Face {
    /// Serves until its input ends.
    pub async fn on_stdio(self) -> Result<()> {
        use rmcp::service::ServerInitializeError::ConnectionClosed;
        match self.serve((digits::from(tokio::io::stdin()), tokio::io::stdout())).await {
            Ok(running) => drop(running.waiting().await),
            Err(ConnectionClosed(_)) => {}
            Err(error) => return Err(Kind::Malformed.because(format!("the client does not speak MCP: {error}"))),
        }
        Ok(())
    }

    /// Keeps no session, so any server of a team can answer any request.
    pub fn over_http(self) -> StreamableHttpService<Face, NeverSessionManager> {
        // The token stands in for the check of the host's name, which a proxy would fail.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(limits::BODY_BYTES * 3)
            .disable_allowed_hosts()
            .enforce_origin_validation();
        StreamableHttpService::new(move || Ok(self.clone()), Arc::default(), config)
    }

    async fn intake(&self) -> Result<Intake> {
        let intake = Intake::open(self.site.clone(), &self.pass).await?;
        Ok(self.guard.iter().fold(intake, |intake, guard| intake.guarding(guard.guarding.clone())))
    }

    /// `repeat` says that an earlier write is meant to be made again.
    async fn call(&self, tool: &str, arguments: Json, repeat: bool) -> Result<Answer> {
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

    async fn follow(&self, id: RunId, deadline: Instant) -> Result<Report> {
        let intake = self.intake().await?;
        let mut run = intake.run(id).await?;
        intake.wait(&mut run, left_until(deadline), RunState::is_final).await?;
        Ok(intake.answer(&Accepted { run, duplicate: false }).await)
    }

    /// What the tool that made `report`'s run answers now.
    async fn result_of(&self, report: &Report) -> CallToolResult {
        match &self.guard {
            Some(guard) => guard.result_of(report).await,
            None => answer::with_report(report),
        }
    }
}

/// What a call of one of the offered tools turns out to be.
enum Asked {
    /// A run, as an agent would submit it.
    Write(Json),
    Read(CallToolResult),
}

impl Asked {
    fn step(action: &str, params: Json, more: Option<(&str, Json)>) -> Asked {
        let step = Json::object([("action", action.into()), ("params", params)].into_iter().chain(more));
        Asked::Write(Json::object([("steps", Json::Array(vec![step]))]))
    }
}

fn required(arguments: &Json, name: &str) -> Result<String> {
    arguments.get(name).map(Json::plain).ok_or_else(|| Kind::Invalid.because(format!("`{name}` is missing")))
}

fn without(object: &Json, name: &str) -> Json {
    Json::object(object.fields().filter(|(key, _)| *key != name).map(|(key, value)| (key, value.clone())))
}

fn no_such_tool(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    Kind::NotFound.because(format!("there is no tool `{}`", clip(name, 80))).hint(suggest(name, known))
}

fn left_until(deadline: Instant) -> Span {
    Span::from_millis(deadline.saturating_duration_since(Instant::now() + FOR_THE_RECORD).as_millis() as i64)
}

/// One of rmcp's types, from its JSON.
fn typed<T: serde::de::DeserializeOwned>(json: &impl serde::Serialize) -> Result<T> {
    serde_json::from_str(&crate::domain::digest::to_json(json))
        .map_err(|error| Kind::Malformed.because(format!("the server's answer is not MCP: {error}")))
}
