//! Decides what becomes of a call of another server's tool. What only reads passes, and every other call becomes a step.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::client::Client;
use super::deadline::Deadline;
use super::held::HeldCalls;
use super::reach::{Reach, place};
use super::request::{Asked, no_such_tool};
use super::upstream::{Upstream, draft_for};
use super::{actions, answer};
use crate::agent::{Accepted, AgentSession, Guarding, Submission};
use crate::app::App;
use crate::connector::Launch;
use crate::contract::scaffold::{Draft, is_read_only, quoted};
use crate::contract::{Action, Contract};
use crate::domain::call::outcome::Outcome;
use crate::domain::call::params;
use crate::domain::call::wire::Delivery;
use crate::domain::state::run::Report;
use crate::domain::types::run::RunState;
use crate::domain::types::tool_lesson::ToolDefinition;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::clip;
use crate::store::MOST_CONFLICTS;

pub struct Guard {
    drafter: Drafter,
    pub(super) guarding: Guarding,
    pub(super) held: HeldCalls,
    upstream: Arc<Upstream>,
    client: Client,
    catalog: Mutex<Arc<Catalog>>,
    _alive: Option<File>,
}

/// The server's tools, as they were when they were last drafted.
struct Catalog {
    tools: Arc<Vec<Json>>,
    /// For each tool that is not marked read-only, the digest of its definition.
    writers: HashMap<String, String>,
}

impl Catalog {
    fn of(tools: Arc<Vec<Json>>) -> Arc<Catalog> {
        let writers = tools.iter().filter(|tool| !is_read_only(tool));
        // Of two tools with one name, the first is the one that is drafted.
        let writers = writers.rev().map(|tool| (name_of(tool).into(), ToolDefinition::of(tool).digest)).collect();
        Arc::new(Catalog { tools, writers })
    }

    /// Whether `contract` has `tool` as this server lists it. Another guard of the same system may have drafted another list.
    fn is_drafted_in(&self, contract: &Contract, system: &str, tool: &str) -> bool {
        let Some(digest) = self.writers.get(tool) else { return true };
        let action = contract.action_for(system, tool);
        action.is_some_and(|action| action.definition.as_ref().is_none_or(|drafted| drafted.digest == *digest))
    }
}

/// Puts a server's tools into the contract.
struct Drafter {
    app: Arc<App>,
    agent: Name,
    draft: Draft,
    /// Tells its draft from that of another server with the same name.
    mark: String,
    timeout_ms: i64,
}

impl Drafter {
    /// The name that the system had before, or else its server's, with a number if another has that.
    fn free_name(&self, contract: &Contract) -> String {
        if let Some((name, _)) = contract.systems.iter().find(|(_, it)| it.guard.as_ref() == Some(&self.mark)) {
            return name.clone();
        }
        let base = self.draft.name();
        let mut names = [base.clone()].into_iter().chain((2..).map(|n| format!("{base}-{n}")));
        names.find(|it| !contract.systems.contains_key(it)).unwrap_or_else(|| base.clone())
    }

    /// Drafts `tools` under a name that is free, and returns that name.
    async fn record_as_new(&self, tools: &[Json]) -> Result<String> {
        let mut tries_left = MOST_CONFLICTS;
        loop {
            let system = self.free_name(&*self.app.registry.newest_contract().await?);
            match self.record(&system, tools, false).await {
                Err(error) if error.kind == Kind::Conflict && tries_left > 0 => tries_left -= 1,
                recorded => return recorded.map(|()| system),
            }
        }
    }

    /// Fails with a conflict if another guard has just taken the name, unless that name `is_given`.
    async fn record(&self, system: &str, tools: &[Json], is_given: bool) -> Result<()> {
        let place = format!("guard = {}\ntimeout = \"{}ms\"", quoted(&self.mark), self.timeout_ms);
        let is_ours = |contract: &Contract| match contract.systems.get(system) {
            Some(taken) if !is_given && taken.guard.as_ref() != Some(&self.mark) => {
                Err(Kind::Conflict.because(format!("the name {system} is another system's")))
            }
            _ => Ok(()),
        };
        self.app.registry.record_draft(&self.agent, system, &self.draft.text(system, &place, tools), is_ours).await
    }
}

impl Guard {
    pub async fn open(app: Arc<App>, reach: &Reach, upstream: Arc<Upstream>, client: Client) -> Result<Guard> {
        let endpoint = &upstream.endpoint;
        let server = (place(&endpoint.address, app.setup.home.path()), &reach.wanted.system);
        let mut draft = draft_for(&upstream.current().await?.session);
        draft.is_for_guard = true;
        let drafter = Drafter {
            mark: format!("{:.16}", app.keys.require()?.keyed("guard", &server).to_string()),
            agent: reach.agent.clone(),
            timeout_ms: endpoint.timeout.millis(),
            app: app.clone(),
            draft,
        };
        let tools = upstream.tools().await?;
        let system = match reach.declared.clone().or(reach.wanted.system.clone()) {
            Some(system) => drafter.record(&system, &tools, true).await.map(|()| system)?,
            None => drafter.record_as_new(&tools).await?,
        };
        let launch = Launch { system: system.clone(), endpoint: endpoint.clone() };
        let own = reach.is_own.then(|| app.connector.become_guard(launch, reach.wanted.hands_over));
        let (launch, alive) = own.transpose()?.unzip();
        Ok(Guard {
            held: HeldCalls::new(app.setup.rng.random(), system.clone()),
            guarding: Guarding { system, launch },
            catalog: Catalog::of(tools).into(),
            drafter,
            upstream,
            client,
            _alive: alive,
        })
    }

    pub fn system(&self) -> &str {
        &self.guarding.system
    }

    /// The server's tools as they are now. If they have changed, they are drafted again.
    async fn catalog(&self) -> Result<Arc<Catalog>> {
        let mut catalog = self.catalog.lock().await;
        let tools = self.upstream.tools().await?;
        if !Arc::ptr_eq(&catalog.tools, &tools) {
            self.drafter.record(self.system(), &tools, true).await?;
            *catalog = Catalog::of(tools);
        }
        Ok(catalog.clone())
    }

    async fn fresh_catalog(&self) -> Result<Arc<Catalog>> {
        self.upstream.current().await?.session.forget_tools();
        self.catalog().await
    }

    /// What the client is offered.
    pub(super) async fn tools(&self) -> Result<Vec<Json>> {
        let mut tools = (*self.fresh_catalog().await?.tools).clone();
        let contract = self.drafter.app.registry.newest_contract().await?;
        let own = actions::own_tools(contract.actions.values().filter(|action| action.system == self.system()), true);
        tools.retain(|tool| own.iter().all(|own| own.get("name") != tool.get("name")));
        for tool in &mut tools {
            if self.held_as(&contract, name_of(tool)).is_some() {
                loosen(tool);
            }
        }
        Ok(tools.into_iter().chain(own).collect())
    }

    /// The contract has the last word: it can hold a tool that calls itself read-only, and let another through.
    fn held_as<'c>(&self, contract: &'c Contract, tool: &str) -> Option<&'c Action> {
        contract.action_for(self.system(), tool).filter(|_| !self.is_let_through(contract, tool))
    }

    fn is_let_through(&self, contract: &Contract, tool: &str) -> bool {
        contract.systems.get(self.system()).is_some_and(|system| system.read_only.iter().any(|name| name == tool))
    }

    /// The action that a call of `tool` becomes, or `None` if the call passes.
    pub(super) async fn action_for(&self, agent: &AgentSession, tool: &str) -> Result<Option<String>> {
        let has_it = |catalog: &Catalog| catalog.tools.iter().any(|listed| name_of(listed) == tool);
        let mut catalog = self.catalog().await?;
        if !has_it(&catalog) {
            catalog = self.fresh_catalog().await?;
        }
        let mut contract = agent.contract().await?;
        if !catalog.is_drafted_in(&contract, self.system(), tool) {
            self.drafter.record(self.system(), &catalog.tools, true).await?;
            contract = self.drafter.app.registry.newest_contract().await?;
        }
        if let Some(action) = self.held_as(&contract, tool) {
            return Ok(Some(action.name.clone()));
        }
        if !has_it(&catalog) {
            return Err(no_such_tool(tool, catalog.tools.iter().map(name_of)));
        }
        if catalog.writers.contains_key(tool) && !self.is_let_through(&contract, tool) {
            let cause = format!("the name of the action for `{}` is taken in the contract", clip(tool, 80));
            return Err(Kind::Forbidden.because(cause));
        }
        Ok(None)
    }

    /// A server that has ended can take longer to start again than its client waits. Until it has, a tool that was held
    /// stays held, and this gives its action.
    pub(super) async fn held_while_starting(
        &self,
        agent: &AgentSession,
        tool: &str,
        deadline: Deadline,
    ) -> Result<Option<String>> {
        if self.upstream.has_started_by(deadline.for_waiting()).await? {
            return Ok(None);
        }
        Ok(self.held_as(&*agent.contract().await?, tool).map(|action| action.name.clone()))
    }

    /// Turns a call into a run that is yet to be submitted.
    pub(super) async fn interpret(
        &self,
        agent: &AgentSession,
        tool: &str,
        arguments: Json,
        deadline: Deadline,
    ) -> Result<Asked> {
        let action = match self.held_while_starting(agent, tool, deadline).await? {
            Some(action) => Some(action),
            None => self.action_for(agent, tool).await?,
        };
        let Some(action) = action else {
            return Err(Kind::Invalid.because(format!("`{}` only reads, so call it directly", clip(tool, 80))));
        };
        if !params::is_plain(&arguments) {
            return Err(Kind::Invalid.because("a held call's arguments cannot have a key `$from` or `$concat`"));
        }
        Ok(Asked::step(&action, arguments, None))
    }

    pub(super) async fn submit(&self, agent: &AgentSession, submission: &Submission) -> Result<Accepted> {
        let current = self.upstream.current().await?;
        self.held.submit(&self.drafter.app, agent, submission, (current, &self.client)).await
    }

    pub(super) async fn result_of(&self, report: &Report) -> Json {
        answer::for_guard(report, self.server_result(report).await)
    }

    /// The server's own result, once there is one.
    pub(super) async fn server_result(&self, report: &Report) -> Option<Json> {
        let theirs = async {
            let run =
                self.drafter.app.store.run(report.id).await.ok().filter(|run| run.state == RunState::Succeeded)?;
            let reply = run.step_at(0)?.last_answer().filter(|it| it.outcome == Outcome::Applied)?.external_response?;
            let mut payloads = Payloads::default();
            self.drafter.app.store.load(run.id, vec![reply], &mut payloads).await.ok()?;
            payloads.get::<Delivery>(reply)?.reply().ok()?.mcp().filter(|reply| reply.is_success())?.whole().ok()
        };
        if report.state == RunState::Succeeded { theirs.await } else { None }
    }
}

pub(super) fn name_of(tool: &Json) -> &str {
    tool.get("name").and_then(Json::as_str).unwrap_or_default()
}

/// A write that a probe or a person has settled has no result, and must still be reported as done.
pub(super) fn loosen(tool: &mut Json) {
    let Json::Object(tool) = tool else { return };
    // The guard makes the call, and makes it plainly.
    tool.shift_remove("execution");
    let Some(Json::Object(schema)) = tool.get_mut("outputSchema") else { return };
    schema.shift_remove("required");
    let demands = ["$ref", "anyOf", "oneOf", "allOf", "minProperties"].iter().any(|key| schema.contains_key(*key));
    if demands || schema.get("type").and_then(Json::as_str) != Some("object") {
        tool.shift_remove("outputSchema");
    }
}
