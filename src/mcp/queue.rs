//! Where a guard's held calls wait: in the installation that it runs in, or in that of a team's server.

use std::sync::Arc;

use super::calls::Response;
use super::deadline::Deadline;
use super::own_queue::OwnQueue;
use super::request::Call;
use super::team::TeamQueue;
use crate::connector::mcp::jsonrpc::{Message, Object};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;

pub(super) enum Queue {
    Own(Box<OwnQueue>),
    Team(Arc<TeamQueue>),
}

impl Queue {
    /// Meets the server if need be, and gives its name as a system.
    pub async fn system(&self) -> Result<&str> {
        match self {
            Queue::Own(own) => Ok(own.guard().await?.system()),
            Queue::Team(team) => team.system().await,
        }
    }

    /// What the client is offered.
    pub async fn tools(&self) -> Result<Vec<Json>> {
        match self {
            Queue::Own(own) => own.tools().await,
            Queue::Team(team) => team.tools().await,
        }
    }

    /// The session in which `tool` was found to only read, or `None` if a call of it is held.
    pub async fn passes_in(&self, tool: &str, deadline: Deadline) -> Result<Option<Digest>> {
        match self {
            Queue::Own(own) => own.passes_in(tool, deadline).await,
            Queue::Team(team) => team.passes_in(tool, deadline).await,
        }
    }

    /// Fails unless the agent may use what passes, which is a tool, or a family of requests such as `resources`.
    pub async fn let_through(&self, name: Option<&str>) -> Result<()> {
        match self {
            Queue::Own(own) => own.let_through(name).await,
            // The server is the user's own, and is reached with their own credentials.
            Queue::Team(_) => Ok(()),
        }
    }

    /// The user behind a request with `meta`.
    pub fn user(&self, meta: &Object) -> Option<String> {
        match self {
            Queue::Own(own) => own.user(meta),
            Queue::Team(team) => team.user(meta),
        }
    }

    pub async fn respond(&self, call: Call<'_>) -> Result<Response> {
        match self {
            Queue::Own(own) => own.respond(call).await,
            Queue::Team(team) => team.respond(call).await.map(Response::Result),
        }
    }

    /// Returns once the next call knows which calls came before it.
    pub async fn until_one_has_its_place(&self) {
        match self {
            Queue::Own(own) => own.until_one_has_its_place().await,
            Queue::Team(team) => team.placed.notified().await,
        }
    }

    /// The answer to `tasks/get` or `tasks/cancel`. `None` if the task is the server's own.
    pub async fn answer_task(&self, method: &str, id: RunId, meta: &Object) -> Result<Option<Message>> {
        match self {
            Queue::Own(own) => own.answer_task(method, id, meta).await,
            Queue::Team(_) => Ok(None),
        }
    }

    pub fn has_news(&self) -> bool {
        matches!(self, Queue::Own(own) if own.has_news())
    }

    /// Records what has happened in the session of the held calls. With `is_closing`, that session is about to end.
    pub async fn record_news(&self, is_closing: bool) -> Result<()> {
        match self {
            Queue::Own(own) => own.record_news(is_closing).await,
            Queue::Team(team) => {
                if is_closing {
                    team.finish_what_is_out().await;
                }
                Ok(())
            }
        }
    }
}
