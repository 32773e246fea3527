//! Answers one request of the client: by the server's own answer, or by holding a write.

use std::sync::{Mutex, PoisonError};

use serde_json::json;
use tokio::sync::watch;

use super::greeting::{self, TASKS};
use super::{Relay, Turn};
use crate::agent::too_large;
use crate::connector::mcp::Hello;
use crate::connector::mcp::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, Message, NO_SUCH_METHOD, Object, Raw, raw};
use crate::connector::mcp::revision::{CAPABILITIES_KEY, VERSION_KEY};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::mcp::{CALL, ON_BEHALF_OF};
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::limits;
use crate::mcp::calls::Response;
use crate::mcp::deadline::Deadline;
use crate::mcp::request::Call;
use crate::mcp::request::{REPEAT, STATUS, is_own_tool};
use crate::mcp::upstream::Current;
use crate::mcp::{answer, digits};

/// The client's `notifications/cancelled` for a request, once it has come.
type Cancellation = watch::Receiver<Option<Message>>;

fn roots_cannot_hold() -> Error {
    Kind::Forbidden
        .because("the server could not ask this client for its roots, and might reach beyond them")
        .hint("Have the client begin with `initialize`, or offer no roots.")
}

fn success(result: &impl serde::Serialize) -> Message {
    Message::success(None, result)
}

impl Relay {
    /// `None` for a request that the client has cancelled.
    pub(super) async fn respond(&self, request: Message, turn: Turn, cancellation: Cancellation) -> Option<Message> {
        let id = request.id.clone();
        let method = request.method().to_owned();
        if let Some(refusal) = greeting::refusal_of_revision(&request) {
            return Some(refusal);
        }
        let is_stateless = request.meta().has(VERSION_KEY);
        let mut response = match self.answer(request, is_stateless, turn, &cancellation).await {
            Ok(response) => response,
            Err(error) if method == CALL => success(&answer::refusal(&error)),
            Err(error) => {
                let is_ours = matches!(error.kind, Kind::Unavailable | Kind::Damaged | Kind::Held);
                Message::failure(None, if is_ours { INTERNAL_ERROR } else { INVALID_PARAMS }, &error.in_full())
            }
        };
        if is_stateless {
            response.result = response.result.map(|result| greeting::as_stateless(&method, &result));
        }
        cancellation.borrow().is_none().then_some(Message { id, ..response })
    }

    async fn answer(
        &self,
        request: Message,
        is_stateless: bool,
        turn: Turn,
        cancellation: &Cancellation,
    ) -> Result<Message> {
        let params = request.params();
        // A server can ask a stateless client only while that client's request is open, which a held call outlasts. So a
        // client that can be asked is steered to a session, as a server without the stateless revision would steer it.
        let capabilities = params.object("_meta").object(CAPABILITIES_KEY);
        let can_be_asked = ["roots", "sampling", "elicitation"].iter().any(|capability| capabilities.has(capability));
        if request.method() == "server/discover" && can_be_asked && self.upstream.knows_initialize().await? {
            return Ok(Message::failure(None, NO_SUCH_METHOD, "begin with `initialize`"));
        }
        let mut has_begun = self.has_begun.lock().await;
        if request.method() == "initialize" {
            let current = self.upstream.begin(Hello::Initialize(params.clone())).await?;
            *has_begun = true;
            return Ok(success(&greeting::initialized(&current.session, &params)));
        }
        if !*has_begun && (is_stateless || request.method() == "server/discover") {
            self.upstream.begin(Hello::Discover).await?;
            *has_begun = true;
        }
        drop(has_begun);

        if capabilities.has("roots") && !self.upstream.current().await?.session.is_stateless {
            return Err(roots_cannot_hold());
        }

        if matches!(request.method(), "tasks/get" | "tasks/cancel")
            && let Some(run) = params.get::<String>("taskId").and_then(|id| id.parse::<RunId>().ok())
            && let Some(answer) = self.queue.answer_task(request.method(), run, &params.object("_meta")).await?
        {
            return Ok(answer);
        }
        match request.method() {
            "server/discover" => Ok(success(&greeting::discovered(&self.upstream.current().await?.session))),
            "tools/list" => Ok(success(&Object([("tools".into(), raw(&self.queue.tools().await?))].into()))),
            CALL => self.call_tool(request, params, turn, cancellation).await,
            "ping" if !is_stateless && self.upstream.current().await?.session.is_stateless => Ok(success(&json!({}))),
            method => {
                let family = match method.split('/').next().unwrap_or_default() {
                    // These show nothing by themselves.
                    "ping" | "logging" => None,
                    "subscriptions" => Some("resources"),
                    family => Some(family),
                };
                self.queue.let_through(family).await?;
                self.pass(request, None, turn, cancellation).await
            }
        }
    }

    async fn call_tool(
        &self,
        request: Message,
        mut params: Object,
        turn: Turn,
        cancellation: &Cancellation,
    ) -> Result<Message> {
        let deadline = Deadline::start();
        let name = params.get::<String>("name").ok_or_else(|| Kind::Invalid.because("the call names no tool"))?;
        if name.is_empty() && !params.has("arguments") {
            return Err(too_large(limits::BODY_BYTES));
        }
        // Some servers read keys in any letter case, and would take another tool than the one that is judged here.
        if params.0.keys().any(|key| key != "name" && key.eq_ignore_ascii_case("name")) {
            return Err(Kind::Invalid.because("the call names its tool twice"));
        }
        let mut meta = params.object("_meta");
        if let Some(judged_in) = self.session_that_passes(&name, deadline).await? {
            self.queue.let_through(Some(&name)).await?;
            if let Some(user) = &self.queue.user(&meta) {
                meta.set(ON_BEHALF_OF, user);
                params.set("_meta", &meta);
            }
            return self
                .pass(Message { params: Some(raw(&params)), ..request }, Some(judged_in), turn, cancellation)
                .await;
        }

        let arguments = params.0.get("arguments").map(|written| written.get()).filter(|written| *written != "null");
        let arguments = digits::parse_arguments(arguments.unwrap_or("{}"))?;
        let capabilities = params.object("_meta").object(CAPABILITIES_KEY);
        if capabilities.has("roots") && (name == REPEAT || !is_own_tool(&name)) {
            return Err(roots_cannot_hold());
        }
        let has_tasks = capabilities.object("extensions").has(TASKS) || self.client.has_extension(TASKS);
        let is_cancelled = &|| cancellation.borrow().is_some();
        let responding =
            self.queue.respond(Call { tool: &name, arguments, meta: &meta, has_tasks, deadline, is_cancelled });
        // What comes next waits only until this call has its place among the held ones, and not for its outcome.
        let stored = async {
            if name != STATUS {
                self.queue.until_one_has_its_place().await;
            }
            drop(turn);
            std::future::pending().await
        };
        let response = tokio::select! {
            biased;
            never = stored => never,
            response = responding => response?,
        };
        Ok(match response {
            Response::Result(result) => success(&result),
            Response::Task(task) => success(&task),
        })
    }

    /// The session in which `tool` was found to only read, or `None` if the guard answers a call of it.
    async fn session_that_passes(&self, tool: &str, deadline: Deadline) -> Result<Option<Digest>> {
        // This also opens the guard, which a call of its own tools needs.
        self.queue.system().await?;
        if is_own_tool(tool) {
            return Ok(None);
        }
        self.queue.passes_in(tool, deadline).await
    }

    /// Gives the server's own answer, however long that takes. `judged_in` is the session in which a tool was found to
    /// only read.
    async fn pass(
        &self,
        request: Message,
        judged_in: Option<Digest>,
        turn: Turn,
        cancellation: &Cancellation,
    ) -> Result<Message> {
        let turn = &Mutex::new(Some(turn));
        let request = &request;
        let ask = |Current { id, session }, endpoint: Endpoint| async move {
            if let Some(judged_in) = judged_in {
                let params = request.params();
                let tool = params.get::<String>("name").unwrap_or_default();
                // A new session may be with a new version of the server.
                if id != judged_in && !matches!(self.queue.passes_in(&tool, Deadline::start()).await, Ok(Some(_))) {
                    return Err(Delivery::NotSent { why: "its tools have changed".into() }.into());
                }
                let arguments = params.0.get("arguments").map_or("{}", |arguments| arguments.get());
                // Whether any call has passed decides what the session's end does to approvals, so that must be on
                // record even if this process is killed the next moment.
                if session.log_call(&tool, arguments, None) == 0 {
                    self.queue.record_news(false).await.map_err(|error| Delivery::NotSent { why: error.cause })?;
                }
            }
            let id = session.free_id(request.id.clone());
            let mut call = session.send(&endpoint, Message { id: Some(id.clone()), ..request.clone() });
            turn.lock().unwrap_or_else(PoisonError::into_inner).take();
            let delivery = tokio::select! {
                delivery = call.ended() => delivery,
                Some(mut params) = cancelled(cancellation.clone()) => {
                    params.set("requestId", &id);
                    session.tell(&Message::new("notifications/cancelled", &params)).await;
                    Delivery::NotSent { why: "the client cancelled it".into() }
                }
            };
            match delivery {
                Delivery::Answered(Reply::Mcp(reply)) => Ok(reply),
                failure => Err(Box::new(failure)),
            }
        };
        let body = self.upstream.with_session(ask).await?.body.lossy();
        let body: Raw = serde_json::from_str(&body).map_err(|error| Kind::Malformed.because(error.to_string()))?;
        // The connector wraps a JSON-RPC error in an object of its own.
        let mut wrapper = Object::of(Some(&body).filter(|body| body.get().starts_with("{\"error\":")).map(|it| &**it));
        Ok(match wrapper.0.shift_remove("error").filter(|_| wrapper.0.is_empty()) {
            Some(error) => Message { error: Some(error), ..Message::default() },
            None => Message { result: Some(body), ..Message::default() },
        })
    }
}

/// The parameters of the cancellation, once there is one.
async fn cancelled(mut cancellation: Cancellation) -> Option<Object> {
    let notification = cancellation.wait_for(Option::is_some).await.ok()?;
    notification.as_ref().map(Message::params)
}
