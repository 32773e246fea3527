//! A write that its caller runs. `begin` and `report` are the two halves of a worker's send, with the caller in between.

use crate::worker::run_cache::CachedRun;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

use super::job::Job;
use crate::domain::call::function::{FunctionReply, Reported};
use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::call::wire::{Delivery, Reply, Request};
use crate::domain::state::run::{Input, Run};
use crate::domain::state::step::Step;
use crate::domain::types::permit::Permit;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;
use crate::domain::value::time::Time;
use crate::worker::Worker;

const ERROR_CHARS: usize = 200;

/// Leave to run a function once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Permit")]
pub struct CallPermit {
    pub step: StepId,
    pub attempt: usize,
    /// As they were approved or edited. Run the function with these.
    pub params: Json,
    /// With no report by then, the write is in doubt.
    pub expires_at: Time,
}

fn refused(why: impl std::fmt::Display) -> Error {
    Kind::Conflict
        .because(format!("this step cannot begin: {why}"))
        .hint("Do not run it. Read the run to see how it stands.")
}

impl Worker {
    /// Checks the step as before any send, and commits `sending`. Of those who ask at once, one gets the permit.
    pub async fn begin(&self, run: RunId, id: StepId, token: Option<&str>) -> Result<CallPermit> {
        self.begin_held(&self.hold(run).await?, id, token).await
    }

    async fn begin_held(&self, held: &Arc<CachedRun>, id: StepId, token: Option<&str>) -> Result<CallPermit> {
        let mut current = held.run.lock().await;
        if current.next_timer().is_some_and(|at| at <= self.clock.now()) {
            self.runs.apply(&mut current, &Input::Tick, &self.actor(), |_| {}).await?;
        }
        let run = current.clone();
        drop(current);
        let step = run_by_caller(&run, id)?;
        let begun_with =
            token.map(|token| self.keys.require().map(|keys| keys.keyed("begin", &(id, token)))).transpose()?;
        let mut job = Job { begun_with, ..Job::new(self, held, &run, id).await? };

        if step.can_begin(self.clock.now())
            && let Some(permit) = job.authorize_caller().await?
        {
            return job.for_caller(&permit).await;
        }
        // The answer to an earlier try may have been lost.
        let run = held.run.lock().await.clone();
        match run.step(id).attempts.last().filter(|_| run.step(id).state == StepState::Sending) {
            Some(out) if begun_with.is_some() && out.permit.begun_with == begun_with => {
                job.for_caller(&out.permit).await
            }
            _ => {
                match run.pause_on(run.step(id), &job.planner.directory).filter(|_| step.can_begin(self.clock.now())) {
                    Some(pause) => Err(refused(pause.why)),
                    None => Err(refused(why_not(run.step(id)))),
                }
            }
        }
    }

    /// The same for a run that is at hand. Gives that run as it then stands, and the permit if there is one.
    pub async fn begin_in(&self, run: Run, id: StepId, token: &str) -> Result<(Run, Option<CallPermit>)> {
        let held = self.run_cache.keep(run, Arc::default());
        let permit = self.begin_held(&held, id, Some(token)).await.ok();
        Ok((held.run.lock().await.clone(), permit))
    }

    /// Records what the caller says of `attempt`, however late that comes. Returns the run as it then stands.
    pub async fn take_report(
        &self,
        (run, id): (RunId, StepId),
        attempt: usize,
        reported: Reported,
        result: &Json,
        error: Option<&str>,
    ) -> Result<Run> {
        let held = self.hold(run).await?;
        let run = held.run.lock().await.clone();
        let step = run_by_caller(&run, id)?;
        let made = attempt.checked_sub(1).and_then(|at| step.attempts.get(at));
        let made = made.ok_or_else(|| Kind::Conflict.because(format!("this step has no attempt {attempt}")))?;
        // A lapsed lease leaves an answer too, but one without a reply.
        match made.answer.as_ref().filter(|answer| answer.external_response.is_some()) {
            Some(earlier) if earlier.outcome == reported.outcome() => return Ok(run),
            Some(earlier) if earlier.outcome != Outcome::Unknown => {
                return Err(Kind::Conflict.because(format!("this attempt has ended already, on {}", earlier.summary)));
            }
            _ => {}
        }

        let mut job = Job::new(self, &held, &run, id).await?;
        // The values that are masked in the request are then masked in the report too.
        let vars = job.planner.vars(step).await?;
        let error = error.map(str::to_owned).map(|mut error| {
            job.mask([&mut error]);
            clip(&error, ERROR_CHARS)
        });
        let took = self.clock.now() - made.at;
        let mut answer = Answer::without_reply(reported.outcome(), reported.in_words(error.as_deref()), took);
        answer.is_from_tool = true;
        let mut reply = FunctionReply::raised(error.as_deref());
        if reported == Reported::Succeeded {
            reply = FunctionReply::returned(result);
            answer.result = Some(job.keep(result)?);
            answer.external_id = job.external_id(vars, result)?;
            job.mask(&mut answer.external_id);
        }
        answer.external_response = Some(job.keep(&Delivery::Answered(Reply::Function(reply)))?);
        job.commit(&Input::Answered { step: id, attempt, answer }, Vec::new()).await?;
        Ok(held.run.lock().await.clone())
    }
}

impl Job<'_> {
    async fn authorize_caller(&mut self) -> Result<Option<Permit>> {
        if !self.is_its_turn().await? {
            return Ok(None);
        }
        let system = self.system();
        let breaker = system.breaker(self.worker)?;
        Ok(self.authorize(&breaker).await?.map(|clearance| clearance.permit))
    }

    async fn for_caller(&mut self, permit: &Permit) -> Result<CallPermit> {
        self.load([Some(permit.external_request)]).await?;
        let Request::Function(call) = self.plain().require(permit.external_request)? else {
            return Err(Kind::Damaged.because("the permit is for no function"));
        };
        let params = Json::parse_remote(&call.arguments)?;
        Ok(CallPermit { step: self.step.id, attempt: permit.attempt, params, expires_at: permit.lease_until })
    }
}

fn run_by_caller(run: &Run, id: StepId) -> Result<&Step> {
    let step = run.find_step(id).ok_or_else(|| Kind::NotFound.because(format!("there is no step {id}")))?;
    if !step.spec.by_caller {
        return Err(Kind::Conflict.because(format!(
            "this step is sent by indoubt itself, since {} has no `caller = true`",
            step.spec.system
        )));
    }
    Ok(step)
}

fn why_not(step: &Step) -> String {
    match step.state {
        StepState::AwaitingConfirmation => "it waits for a person".into(),
        StepState::Blocked if step.behind.is_some() => "it waits for an earlier write to the same target".into(),
        StepState::Blocked => "its turn in the run has not come".into(),
        StepState::Queued => step.note.clone().unwrap_or("it cannot go just now, so try again shortly".into()),
        StepState::Sending | StepState::Accepted => "it has been begun already".into(),
        StepState::InDoubt => "it has been begun already, and its outcome is not known".into(),
        state => format!("it has ended as `{state}`"),
    }
}
