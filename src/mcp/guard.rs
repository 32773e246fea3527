//! Stands in front of another MCP server. What only reads passes through, and every other call becomes a step.

use std::fs::File;
use std::sync::Arc;

use rmcp::model::CallToolResult;
use tokio::sync::Mutex;

use super::json::typed;
use super::reach::{Wanted, declared, place, reach};
use super::request::{Asked, no_such_tool};
use super::{Upstream, actions, answer};
use crate::agent::{AgentSession, Guarding};
use crate::app::App;
use crate::connector::{Caller, Launch, McpRequest};
use crate::contract::scaffold::{is_read_only, quoted};
use crate::contract::{Action, Contract};
use crate::domain::call::mcp::{self, ToolCall};
use crate::domain::call::outcome::Outcome;
use crate::domain::call::params;
use crate::domain::call::wire::Delivery;
use crate::domain::state::run::Report;
use crate::domain::types::principal::Agent;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::clip;
use crate::store::MOST_CONFLICTS;

pub struct Guard {
    app: Arc<App>,
    agent: Agent,
    pub(super) upstream: Upstream,
    pub(super) guarding: Guarding,
    /// Tells its draft from that of another server with the same name.
    mark: String,
    tools: Mutex<Vec<Json>>,
    _alive: Option<File>,
}

impl Guard {
    pub async fn open(app: Arc<App>, agent: Agent, wanted: Wanted) -> Result<Guard> {
        let contract = app.registry.newest_contract().await?;
        let declared = declared(&app, &contract, &agent, &wanted)?;
        let (endpoint, is_own) = reach(&app, Caller::new(&contract, &agent.tenant), &declared, &wanted)?;
        let server = (place(&endpoint.address, app.setup.home.path()), &wanted.system);
        let mark = format!("{:.16}", app.keys.require()?.keyed("guard", &server).to_string());
        let upstream = Upstream::meet(Some(app.clone()), endpoint.clone()).await?;
        let named = declared.or(wanted.system);
        let tools = upstream.tools().await?.into();
        let guarding = Guarding { system: String::new(), launch: None };
        let mut guard = Guard { app, agent, upstream, guarding, mark, tools, _alive: None };
        for tries_left in (0..MOST_CONFLICTS).rev() {
            guard.guarding.system =
                named.clone().unwrap_or(guard.free_name(&*guard.app.registry.newest_contract().await?));
            match guard.draft(&guard.tools.lock().await, named.is_some()).await {
                Ok(()) => break,
                Err(error) if error.kind == Kind::Conflict && tries_left > 0 => {}
                Err(error) => return Err(error),
            }
        }
        if is_own {
            let launch = Launch { system: guard.guarding.system.clone(), endpoint };
            let (launch, alive) = guard.app.connector.become_guard(launch, wanted.hands_over)?;
            guard.guarding.launch = Some(launch);
            guard._alive = Some(alive);
        }
        Ok(guard)
    }

    pub fn system(&self) -> &str {
        &self.guarding.system
    }

    /// The name that it had before, or else its server's, with a number if another has that.
    fn free_name(&self, contract: &Contract) -> String {
        if let Some((name, _)) = contract.systems.iter().find(|(_, it)| it.guard.as_ref() == Some(&self.mark)) {
            return name.clone();
        }
        let base = self.upstream.draft().name();
        let mut names = [base.clone()].into_iter().chain((2..).map(|n| format!("{base}-{n}")));
        let free = names.find(|it| !contract.systems.contains_key(it));
        free.unwrap_or_else(|| base.clone())
    }

    /// Fails with a conflict if another guard has just taken its name, unless that name `is_given`.
    async fn draft(&self, tools: &[Json], is_given: bool) -> Result<()> {
        let place = format!("guard = {}\ntimeout = \"{}ms\"", quoted(&self.mark), self.upstream.timeout().millis());
        let text = self.upstream.draft().text(self.system(), &place, tools);
        let is_ours = |contract: &Contract| match contract.systems.get(self.system()) {
            Some(taken) if !is_given && taken.guard.as_ref() != Some(&self.mark) => {
                Err(Kind::Conflict.because(format!("the name {} is another system's", self.system())))
            }
            _ => Ok(()),
        };
        self.app.registry.record_draft(&self.agent.name, self.system(), &text, is_ours).await
    }

    async fn refresh(&self) -> Result<Vec<Json>> {
        let (listed, mut known) = (self.upstream.tools().await?, self.tools.lock().await);
        if *known != listed {
            self.draft(&listed, true).await?;
            known.clone_from(&listed);
        }
        Ok(listed)
    }

    pub(super) async fn tools(&self) -> Result<Vec<Json>> {
        let mut tools = self.refresh().await?;
        let contract = self.app.registry.newest_contract().await?;
        let own = actions::own_tools(contract.actions.values().filter(|action| action.system == self.system()));
        tools.retain(|tool| own.iter().all(|own| own.get("name") != tool.get("name")));
        tools.iter_mut().filter(|tool| self.held_as(&contract, name_of(tool)).is_some()).for_each(loosen);
        Ok(tools.into_iter().chain(own).collect())
    }

    /// The contract has the last word: it can hold a tool that calls itself read-only, and let another through.
    fn held_as<'c>(&self, contract: &'c Contract, tool: &str) -> Option<&'c Action> {
        contract.action_for(self.system(), tool).filter(|_| !self.is_let_through(contract, tool))
    }

    fn is_let_through(&self, contract: &Contract, tool: &str) -> bool {
        contract.systems.get(self.system()).is_some_and(|system| system.read_only.iter().any(|name| name == tool))
    }

    /// Passes a read on at once, and turns a write into a run that is yet to be submitted.
    pub(super) async fn interpret(
        &self,
        session: &AgentSession,
        on_behalf_of: Option<&str>,
        name: &str,
        arguments: Json,
    ) -> Result<Asked> {
        let mut tools = self.tools.lock().await.clone();
        if !tools.iter().any(|tool| name_of(tool) == name) {
            tools = self.refresh().await?;
        }
        let contract = session.contract().await?;
        let named = Vec::from_iter(tools.iter().filter(|tool| name_of(tool) == name));
        match self.held_as(&contract, name) {
            Some(_) if !params::is_plain(&arguments) => {
                Err(Kind::Invalid.because("a held call's arguments cannot have a key `$from` or `$concat`"))
            }
            Some(action) => Ok(Asked::step(&action.name, arguments, None)),
            None if named.is_empty() => Err(no_such_tool(name, tools.iter().map(name_of))),
            None if self.is_let_through(&contract, name) || named.iter().copied().all(is_read_only) => {
                session.let_through(&format!("{}.{name}", self.system()))?;
                let mut call = ToolCall::new(name, &arguments);
                call.meta.extend(on_behalf_of.map(|whose| (mcp::ON_BEHALF_OF.into(), whose.into())));
                let result = self.upstream.pass_on(&McpRequest::Tool(call)).await?;
                match result.at("error.message").filter(|_| result.get("content").is_none()) {
                    Some(why) => Err(Kind::Invalid.because(format!("the server says: {}", why.plain()))),
                    None => typed(&result).map(Asked::Read),
                }
            }
            None => Err(Kind::Forbidden
                .because(format!("the name of the action for `{}` is taken in the contract", clip(name, 80)))),
        }
    }

    pub(super) async fn result_of(&self, report: &Report) -> CallToolResult {
        answer::for_guard(report, self.server_result(report).await)
    }

    /// The server's own result, once there is one.
    pub(super) async fn server_result(&self, report: &Report) -> Option<Json> {
        let theirs = async {
            let run = self.app.store.run(report.id).await.ok().filter(|run| run.state == RunState::Succeeded)?;
            let reply = run.step_at(0)?.last_answer().filter(|it| it.outcome == Outcome::Applied)?.external_response?;
            let mut payloads = Payloads::default();
            self.app.store.load(run.id, vec![reply], &mut payloads).await.ok()?;
            payloads.get::<Delivery>(reply)?.reply().ok()?.mcp().filter(|reply| reply.is_success())?.whole().ok()
        };
        if report.state == RunState::Succeeded { theirs.await } else { None }
    }
}

fn name_of(tool: &Json) -> &str {
    tool.get("name").and_then(Json::as_str).unwrap_or_default()
}

/// A write that a probe or a person has settled has no result, and must still be reported as done.
fn loosen(tool: &mut Json) {
    let Json::Object(tool) = tool else { return };
    let Some(Json::Object(schema)) = tool.get_mut("outputSchema") else { return };
    schema.shift_remove("required");
    let demands = ["$ref", "anyOf", "oneOf", "allOf", "minProperties"].iter().any(|key| schema.contains_key(*key));
    if demands || schema.get("type").and_then(Json::as_str) != Some("object") {
        tool.shift_remove("outputSchema");
    }
}
