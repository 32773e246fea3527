//! A guard with only a token. Its calls wait in a team's queue as functions, and it makes each one itself.

mod follow;
mod server;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::{Notify, OnceCell, RwLock, watch};
use tokio::time::{timeout, timeout_at};

use super::client::Client;
use super::deadline::Deadline;
use super::guard::{loosen, name_of};
use super::reach::place;
use super::request::Call;
use super::request::{REPEAT, STATUS, WITHDRAW, no_such_tool, required};
use super::upstream::{Upstream, draft_for};
use super::{actions, answer};
use crate::connector::mcp::jsonrpc::Object;
use crate::contract::scaffold::{is_read_only, plain};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::mcp::ON_BEHALF_OF;
use crate::domain::state::run::Report;
use crate::domain::types::run::RunState;
use crate::domain::value::clock::Rng;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;
use follow::{Follower, Standing};

pub use server::TeamServer;

/// For the report of a call that is out when the guard ends.
const REPORTS_WITHIN: Duration = Duration::from_secs(5);
/// Of the time that a call may wait, what is kept for reading how it stands.
const FOR_THE_LAST_LOOK: Duration = Duration::from_millis(300);

const DECLARED_WITHIN: Duration = Duration::from_millis(500);

/// What the command line says.
pub struct TeamGuard {
    pub server: TeamServer,
    pub endpoint: Endpoint,
    pub system: Option<String>,
    pub on_behalf_of: Option<String>,
    /// This machine's name.
    pub host: String,
    pub rng: Arc<dyn Rng>,
}

struct HeldCall {
    standing: watch::Receiver<Standing>,
    /// The call that it waits for.
    earlier: Option<RunId>,
    /// Whether the model has been given its result.
    is_told: bool,
}

pub(super) struct TeamQueue {
    guard: TeamGuard,
    pub upstream: Arc<Upstream>,
    system: OnceCell<String>,
    /// The server's tools and the contract's actions, as they were last read.
    tools: Mutex<Arc<Vec<Json>>>,
    declared: Mutex<Vec<String>>,
    /// The oldest first.
    held: Mutex<IndexMap<RunId, HeldCall>>,
    /// The lock is fair, so calls are submitted in the order in which they came.
    turn: tokio::sync::Mutex<()>,
    pub placed: Notify,
    sends: Arc<RwLock<()>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl TeamQueue {
    pub fn new(guard: TeamGuard, client: Client) -> TeamQueue {
        TeamQueue {
            upstream: Upstream::new(None, guard.rng.clone(), guard.endpoint.clone(), Arc::new(client)).into(),
            guard,
            system: OnceCell::new(),
            tools: Mutex::default(),
            declared: Mutex::default(),
            held: Mutex::default(),
            turn: Default::default(),
            placed: Notify::new(),
            sends: Arc::default(),
        }
    }

    pub async fn system(&self) -> Result<&str> {
        let meet = || async {
            let own_name = draft_for(&self.upstream.current().await?.session).name();
            let system = self.guard.system.clone().unwrap_or(own_name);
            *locked(&self.declared) = self.guard.server.declared(&system).await.map_err(|error| match error.kind {
                Kind::Conflict => error.hint("Give this server another name with --system."),
                _ => error,
            })?;
            *locked(&self.tools) = self.upstream.tools().await?;
            Ok(system)
        };
        self.system.get_or_try_init(meet).await.map(String::as_str)
    }

    pub async fn tools(&self) -> Result<Vec<Json>> {
        let system = self.system().await?;
        self.upstream.current().await?.session.forget_tools();
        *locked(&self.tools) = self.upstream.tools().await?;
        self.refresh_declared(system).await;
        let own = actions::own_tools([].iter(), true);
        let mut tools = locked(&self.tools).to_vec();
        tools.retain(|tool| own.iter().all(|own| own.get("name") != tool.get("name")));
        tools.iter_mut().filter(|tool| self.holds(system, tool)).for_each(loosen);
        Ok([tools, own].concat())
    }

    /// Reads go on while the team's server is away, by the last list.
    async fn refresh_declared(&self, system: &str) {
        if let Ok(Ok(declared)) = timeout(DECLARED_WITHIN, self.guard.server.declared(system)).await {
            *locked(&self.declared) = declared;
        }
    }

    /// The contract can hold a tool that calls itself read-only, by declaring it.
    fn holds(&self, system: &str, tool: &Json) -> bool {
        !is_read_only(tool) || locked(&self.declared).contains(&action_name(system, name_of(tool)))
    }

    /// While the server starts again, its last list stands.
    async fn definition(&self, name: &str, deadline: Deadline) -> Result<Json> {
        let find = || locked(&self.tools).iter().find(|tool| name_of(tool) == name).cloned();
        if self.upstream.has_started_by(deadline.for_waiting()).await? {
            if find().is_none() {
                self.upstream.current().await?.session.forget_tools();
            }
            *locked(&self.tools) = self.upstream.tools().await?;
        }
        find().ok_or_else(|| no_such_tool(name, locked(&self.tools).iter().map(name_of)))
    }

    pub async fn passes_in(&self, tool: &str, deadline: Deadline) -> Result<Option<Digest>> {
        let system = self.system().await?;
        if !is_read_only(&self.definition(tool, deadline).await?) {
            return Ok(None);
        }
        self.refresh_declared(system).await;
        // The definition is looked up again, since the one above may be from before this session.
        let session = self.upstream.current().await?.id;
        Ok((!self.holds(system, &self.definition(tool, deadline).await?)).then_some(session))
    }

    pub fn user(&self, meta: &Object) -> Option<String> {
        self.guard.on_behalf_of.clone().or_else(|| meta.get(ON_BEHALF_OF))
    }

    pub async fn respond(self: &Arc<Self>, call: Call<'_>) -> Result<Json> {
        let Call { tool, arguments, meta, deadline, is_cancelled, .. } = call;
        let too_slow = || Kind::Unavailable.because(format!("{} is slow to answer", self.guard.server.address.url));
        let (queue, tool, user) = (self.clone(), tool.to_owned(), self.user(meta));
        let is_status = [STATUS, WITHDRAW].contains(&tool.as_str());
        // It goes on by itself if the server is slow, so that a run that has been stored is followed.
        let answering = tokio::spawn(async move { queue.report_for(&tool, arguments, user, deadline).await });
        let answered =
            timeout_at(deadline.for_waiting() + FOR_THE_LAST_LOOK, answering).await.map_err(|_| too_slow())?;
        let mut report = answered??;
        // A client that has cancelled reads no answer, so it must not count as told.
        if is_cancelled() {
            return Err(Kind::Unavailable.because("the client cancelled the call"));
        }

        let mut held = locked(&self.held);
        let is_open = |run: &RunId| held.get(run).is_some_and(|call| call.standing.borrow().is_open());
        if let Some(earlier) = held.get(&report.id).and_then(|own| own.earlier).filter(is_open)
            && !report.state.is_final()
        {
            report.message += &format!(" It cannot go before the earlier call, the run {earlier}, is done.");
        }
        let own = held.get_mut(&report.id);
        match own.as_ref().map(|own| own.standing.borrow().clone()) {
            Some(Standing::Withdrawn(why)) => report.message += &format!(" The guard withdrew it, since {why}."),
            None if matches!(report.state, RunState::AwaitingConfirmation | RunState::Running) => {
                report.message +=
                    " Another guard took this call. If that one has ended, make the same call again here.";
            }
            _ => {}
        }
        let has_succeeded = report.state == RunState::Succeeded;
        let is_news = own.is_some_and(|own| !std::mem::replace(&mut own.is_told, has_succeeded));
        let theirs = report.steps.first().and_then(|step| step.result.clone()).filter(|it| it.get("content").is_some());
        Ok(match has_succeeded {
            _ if is_status => answer::status(&report),
            true if !is_news => answer::not_run_again_for_guard(&report, theirs),
            _ => answer::for_guard(&report, theirs),
        })
    }

    async fn report_for(
        &self,
        tool: &str,
        arguments: Json,
        user: Option<String>,
        deadline: Deadline,
    ) -> Result<Report> {
        let server = &self.guard.server;
        let report = match tool {
            STATUS | WITHDRAW => {
                let id = required(&arguments, "run")?.parse()?;
                let report = server.run(id, Duration::ZERO).await?;
                if user.is_some()
                    && report.on_behalf_of.is_some()
                    && report.on_behalf_of != user
                    && !locked(&self.held).contains_key(&id)
                {
                    return Err(Kind::NotFound.because(format!("there is no run {id}")));
                }
                if tool == WITHDRAW {
                    return server.cancel(id).await;
                }
                report
            }
            REPEAT => {
                let inner = arguments.get("arguments").cloned().unwrap_or(Json::Object(Default::default()));
                self.hold(&required(&arguments, "tool")?, inner, user, true, deadline).await?
            }
            _ => self.hold(tool, arguments, user, false, deadline).await?,
        };
        let is_new_case = tool != STATUS && report.state == RunState::AwaitingConfirmation && !report.duplicate;
        let standing = locked(&self.held).get(&report.id).map(|held| held.standing.clone());
        let Some(mut standing) = standing.filter(|_| !is_new_case && !report.state.is_final()) else {
            return Ok(report);
        };
        let ended = standing.wait_for(|standing| *standing != Standing::Pending);
        drop(timeout_at(deadline.for_waiting() - FOR_THE_LAST_LOOK, ended).await);
        // The call may have been made by now, so this must not read as a refusal.
        let now =
            server.run(report.id, Duration::ZERO).await.map_err(|error| Error { kind: Kind::Unavailable, ..error })?;
        Ok(if report.duplicate { now.into_duplicate() } else { now })
    }

    /// Submits a call, and follows it unless that is being done.
    async fn hold(
        &self,
        tool: &str,
        arguments: Json,
        user: Option<String>,
        repeat: bool,
        deadline: Deadline,
    ) -> Result<Report> {
        let _turn = self.turn.lock().await;
        self.placed.notify_waiters();
        let (system, definition) = (self.system().await?, self.definition(tool, deadline).await?);
        if !self.holds(system, &definition) {
            return Err(Kind::Invalid.because(format!("`{}` only reads, so call it directly", clip(tool, 80))));
        }
        let made_in = self.upstream.current().await?;
        let part = |name| definition.get(name).cloned().unwrap_or_default();
        let function = Json::object([("description", part("description")), ("schema", part("inputSchema"))]);
        let step =
            Json::object([("action", action_name(system, tool).into()), ("params", arguments), ("function", function)]);
        let (place, goal) = self.place();
        let run = Json::object([
            ("steps", Json::Array(vec![step])),
            ("goal", goal.into()),
            ("place", place.to_string().into()),
            ("on_behalf_of", user.clone().map_or(Json::Null, Json::from)),
            ("repeat", Json::Bool(repeat)),
        ]);
        let earlier = self.last_pending().await?;
        let mut report = self.guard.server.submit(&run).await?;

        let mut held = locked(&self.held);
        let is_followed = held.get(&report.id).is_some_and(|held| held.standing.borrow().is_open());
        if !is_followed && !report.state.is_final() {
            // It may be the call of a guard that has ended. This one makes it now.
            report.duplicate = false;
            report.message = report.message.trim_start_matches(Report::DUPLICATE).trim_start().into();
            let (standing, heard) = watch::channel(Standing::of(&report));
            let own = HeldCall { standing: heard, earlier: earlier.as_ref().map(|(run, _)| *run), is_told: false };
            let follower = Follower {
                server: self.guard.server.clone(),
                upstream: self.upstream.clone(),
                run: report.id,
                tool: tool.into(),
                user,
                needs_session: (made_in.session.call_count() > 0 || earlier.is_some()).then_some(made_in),
                earlier,
                standing,
                sends: self.sends.clone(),
            };
            tokio::spawn(follower.follow());
            held.insert(report.id, own);
        }
        Ok(report)
    }

    /// The newest call that has yet to be made. The server is asked, since a follower hears of an end only later.
    async fn last_pending(&self) -> Result<Option<(RunId, watch::Receiver<Standing>)>> {
        let all = Vec::from_iter(locked(&self.held).iter().rev().map(|(run, call)| (*run, call.standing.clone())));
        for (run, standing) in all {
            let seems_pending = *standing.borrow() == Standing::Pending;
            if seems_pending && Standing::of(&self.guard.server.run(run, Duration::ZERO).await?) == Standing::Pending {
                return Ok(Some((run, standing)));
            }
        }
        Ok(None)
    }

    /// What tells this server from the same on another laptop, and words for the approver. A command can hold secrets.
    fn place(&self) -> (Digest, String) {
        let (address, host) = (&self.guard.endpoint.address, &self.guard.host);
        let server = place(address, "".as_ref());
        match address.program() {
            Some(program) => {
                let folders = program
                    .command
                    .iter()
                    .filter_map(|word| Path::new(word).canonicalize().ok().filter(|path| path.is_dir()));
                let given = String::from_iter(folders.map(|folder| format!(", for {}", folder.display())));
                let words = format!("A tool call on {host}{given}, started in {}", program.folder);
                (Digest::of_value(&(host, &program.folder, server)), clip(&words, 1_000))
            }
            None => (Digest::of_value(&(host, server)), format!("A tool call from {host}")),
        }
    }

    /// No call begins after this.
    pub async fn finish_what_is_out(&self) {
        let within = self.guard.endpoint.timeout.duration() + REPORTS_WITHIN;
        std::mem::forget(timeout(within, self.sends.write()).await);
    }
}

/// Two tools never share an action, since the same arguments would then count as a repeat.
fn action_name(system: &str, tool: &str) -> String {
    match plain(tool, 60) {
        name if name == tool => format!("{system}.{name}"),
        name => format!("{system}.{name}-{:.6}", Digest::of_value(&tool).to_string()),
    }
}
