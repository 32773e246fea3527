//! Follows one held call to its end, and makes it once the team's server gives the permit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{RwLock, watch};
use tokio::time::sleep;

use super::server::{Permit, TeamServer};
use crate::connector::mcp::Waited;
use crate::domain::call::function::Reported;
use crate::domain::call::mcp::{ON_BEHALF_OF, STEP, ToolCall};
use crate::domain::call::wire::Delivery;
use crate::domain::state::run::Report;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::mcp::upstream::{Current, Upstream};

const POLL_FOR: Duration = Duration::from_secs(20);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

/// How a held call stands, as far as this guard has heard.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Standing {
    Pending,
    InDoubt,
    Done,
    NotDone,
    /// The server has refused to say, so it may have been done or not.
    Unfollowed,
    /// The guard has taken it back, for this reason.
    Withdrawn(String),
}

impl Standing {
    pub fn of(report: &Report) -> Standing {
        match report.state {
            RunState::Succeeded => Standing::Done,
            state if state.is_final() => Standing::NotDone,
            RunState::NeedsHuman => Standing::InDoubt,
            _ => Standing::Pending,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Standing::Pending | Standing::InDoubt)
    }
}

pub(super) struct Follower {
    pub server: TeamServer,
    pub upstream: Arc<Upstream>,
    pub run: RunId,
    pub tool: String,
    pub user: Option<String>,
    /// The session that it was asked for in, if earlier calls may have left something there.
    pub needs_session: Option<Current>,
    /// The last call that was pending when this one was made. The model may count on it.
    pub earlier: Option<(RunId, watch::Receiver<Standing>)>,
    pub standing: watch::Sender<Standing>,
    /// Held for reading from just before a permit until the report.
    pub sends: Arc<RwLock<()>>,
}

/// Tries until the server gives an answer.
async fn patiently<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    loop {
        match request().await {
            Err(error) if matches!(error.kind, Kind::Unavailable | Kind::RateLimited) => sleep(BETWEEN_TRIES).await,
            answer => return answer,
        }
    }
}

impl Follower {
    pub async fn follow(mut self) {
        if let Err(error) = self.see_through().await {
            tracing::warn!("the run {} cannot be followed: {error}", self.run);
            self.standing.send_replace(Standing::Unfollowed);
        }
    }

    async fn see_through(&mut self) -> Result<()> {
        if let Some((run, mut earlier)) = self.earlier.take() {
            // Its own end is not seen meanwhile, so that a later call never overtakes the earlier one.
            let is_done = earlier.wait_for(|standing| !standing.is_open()).await.is_ok_and(|it| *it == Standing::Done);
            if !is_done && self.withdraw(format!("the call before it, the run {run}, is not known to be done")).await? {
                return Ok(());
            }
        }
        let mut wait = Duration::ZERO;
        loop {
            let report = patiently(|| self.server.run(self.run, wait)).await?;
            wait = POLL_FOR;
            self.standing.send_replace(Standing::of(&report));
            if report.state.is_final() {
                return Ok(());
            }
            let Some(step) = report.steps.first().filter(|step| step.can_begin == Some(true)) else { continue };
            if self.needs_session.as_ref().is_some_and(|current| !current.session.is_open()) {
                if self.withdraw("the server's session that it was made in has ended".into()).await? {
                    return Ok(());
                }
            } else if self.begin(step.id).await? {
                wait = Duration::ZERO;
                continue;
            }
            sleep(BETWEEN_TRIES).await;
        }
    }

    /// False if it is too late for that.
    async fn withdraw(&self, why: String) -> Result<bool> {
        let report = match patiently(|| self.server.cancel(self.run)).await {
            Err(error) if error.kind == Kind::Conflict => return Ok(false),
            report => report?,
        };
        if report.state == RunState::Cancelled {
            self.standing.send_replace(Standing::Withdrawn(why));
        }
        Ok(report.state == RunState::Cancelled)
    }

    /// False if it has not been given the permit.
    async fn begin(&self, step: StepId) -> Result<bool> {
        // All that can fail without an effect comes before the permit.
        let current = match &self.needs_session {
            Some(current) => current.clone(),
            None if let Ok(current) = self.upstream.current().await => current,
            None => return Ok(false),
        };
        let _sending = self.sends.read().await;
        let token = self.upstream.rng.random().to_string();
        let permit = match patiently(|| self.server.begin(step, &token)).await {
            Err(error) if error.kind == Kind::Conflict => return Ok(false),
            permit => permit?,
        };
        let mut call = ToolCall::new(&self.tool, &permit.params);
        call.meta.insert(STEP.into(), step.to_string());
        call.meta.extend(self.user.clone().map(|user| (ON_BEHALF_OF.into(), user)));

        let time_out = self.upstream.endpoint.timeout;
        let mut pending = Box::new(current.session.call(&self.upstream.endpoint, &call));
        let (delivery, unanswered) = loop {
            match pending.wait(time_out).await {
                Waited::Working(call) => pending = call,
                Waited::Ended(delivery) => break (delivery, None),
                Waited::Silent(lost, call) => break (lost, Some(call)),
            }
        };
        report(&self.server, step, &permit, &delivery).await;
        if let Some(call) = unanswered {
            let server = self.server.clone();
            tokio::spawn(async move {
                if let Some(late) = call.late_reply().await {
                    report(&server, step, &permit, &late).await;
                }
            });
        }
        Ok(true)
    }
}

async fn report(server: &TeamServer, step: StepId, permit: &Permit, delivery: &Delivery) {
    let reply = delivery.reply().and_then(|reply| reply.mcp().ok_or_else(|| "its reply is not MCP".into()));
    let (outcome, detail) = match (delivery, reply) {
        (Delivery::NotSent { .. } | Delivery::TurnedAway { .. } | Delivery::SessionOver, Err(why)) => {
            (Reported::NotSent, ("error", why.into()))
        }
        (_, Ok(reply)) if reply.is_success() => (Reported::Succeeded, ("result", reply.whole().unwrap_or_default())),
        // A tool can fail halfway.
        (_, Ok(reply)) => (Reported::Unknown, ("error", reply.tool_result().map_or_else(Json::from, |it| it.content))),
        (_, Err(why)) => (Reported::Unknown, ("error", why.into())),
    };
    let bare = Json::object([("attempt", permit.attempt.clone()), ("outcome", outcome.to_string().into())]);
    let whole = bare.clone().with(&Json::object([detail]));
    let mut body = &whole;
    // A refusal can come from a proxy. Only a conflict says that the server has judged the report.
    loop {
        match server.report(step, body).await {
            Err(error) if error.kind == Kind::TooLarge && body == &whole => body = &bare,
            Err(error) if error.kind != Kind::Conflict => sleep(BETWEEN_TRIES).await,
            _ => return,
        }
    }
}
