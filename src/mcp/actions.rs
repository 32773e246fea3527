//! The contract's actions and reads as tools, and indoubt's own.

use super::json::without;
use indexmap::IndexMap;
use serde_json::json;

use super::answer;
use super::json::typed;
use super::request::{Asked, COMPENSATE, EDIT, PLAN, REPEAT, STATUS, WITHDRAW, no_such_tool};
use crate::agent::{AgentSession, Shape};
use crate::contract::{Action, Contract, GuardedRead, Params};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::text::list;

/// The most that models' APIs take.
const LONGEST_NAME: usize = 64;

pub const INSTRUCTIONS: &str = "Writes go through indoubt, where a person may have to approve them. An answer that \
    says a write has NOT happened yet, or that its outcome is NOT KNOWN, is neither success nor failure: say so to the \
    user, and do not try to get the same done in another way.";

fn tool(name: &str, description: &str, input: &Json, read_only: bool) -> Json {
    let annotations = Json::object([("readOnlyHint", Json::Bool(read_only))]);
    let about = [("name", name.into()), ("description", description.into()), ("annotations", annotations)];
    Json::object(about.into_iter().chain([("inputSchema", input.clone())]))
}

/// Those that a guard has too. Some are offered only where `actions` call for them.
pub fn own_tools<'a>(actions: impl Iterator<Item = &'a Action> + Clone, is_guard: bool) -> Vec<Json> {
    let input = |properties, required: &[&str]| {
        typed(&json!({ "type": "object", "properties": properties, "required": required })).unwrap_or_default()
    };
    let status =
        "Tells how an earlier write stands: waiting for a person, unknown, done or not done. It changes nothing.";
    let repeat = "Makes a write once more that was already made with the very same arguments, and that would otherwise \
        not be run again. Use it only when the user wants it twice. A person confirms it.";
    let call = json!({ "tool": { "type": "string" }, "arguments": { "type": "object" } });
    let run = json!({ "run": { "type": "string", "description": "The run's id." } });
    let mut tools = vec![
        tool(STATUS, status, &input(run.clone(), &["run"]), true),
        tool(REPEAT, repeat, &input(call, &["tool"]), false),
    ];
    let amends = actions.clone().filter(|action| !action.intents().is_empty());
    let amends = Vec::from_iter(amends.map(|action| format!("for {}, {}", action.name, list(action.intents()))));
    if !amends.is_empty() {
        let about = format!(
            "Makes up for a write that went through. Give the intent, and the contract chooses how: {}.",
            amends.join("; ")
        );
        let input = Shape::Compensation.schema().with(&input(run.clone(), &["run", "intent"]));
        tools.push(tool(COMPENSATE, &about, &input, false));
    }
    let has_staged = actions.clone().any(|action| action.staged);
    if has_staged {
        let edit = Shape::Amendment.schema().with(&input(run.clone(), &["run", "params"]));
        tools.push(tool(EDIT, "Changes a staged write that still waits for a person.", &edit, false));
    }
    if has_staged || is_guard {
        let withdraw = "Takes back a write that has not happened yet, such as one that waits for a person.";
        tools.push(tool(WITHDRAW, withdraw, &input(run, &["run"]), false));
    }
    tools
}

/// Each action's and read's name as a tool. Models' APIs take no dots in one.
fn tool_names(contract: &Contract) -> IndexMap<&str, String> {
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let names = || contract.actions.keys().chain(contract.reads.keys());
    let for_tool = |name: &String| {
        let short = plain(name);
        let clashes = names().any(|other| other != name && plain(other) == short) || short.starts_with("indoubt_");
        match clashes || short.len() > LONGEST_NAME {
            true => format!("{:.57}_{:.6}", short, Digest::of(&[name.as_bytes()]).to_string()),
            false => short,
        }
    };
    names().map(|name| (name.as_str(), for_tool(name))).collect()
}

/// The schema of `params`, with a field of `shape` beside them unless one of them has its name.
fn input(params: &Params, beside: Option<(Shape, &str)>) -> Json {
    let mut schema = params.schema();
    if let Some((shape, name)) = beside.filter(|(_, name)| !params.takes(name)) {
        let path = format!("properties.{name}");
        schema.set(&path, shape.schema().at(&path).cloned().unwrap_or_default());
    }
    schema
}

fn action_tool(name: &str, action: &Action, can_bind: bool) -> Json {
    let waits =
        if action.tier.is_irreversible() { "It usually waits for a person." } else { "It usually goes at once." };
    let about =
        format!("{} (The action `{}`.) {waits}", action.description.as_deref().unwrap_or_default(), action.name);
    let version = (can_bind && action.read.is_some()).then_some((Shape::Step, "if_version"));
    tool(name, about.trim(), &input(&action.params, version), false)
}

fn read_tool(name: &str, read: &GuardedRead) -> Json {
    let about = read.description.clone().unwrap_or_else(|| format!("Reads `{}`.", read.name));
    tool(name, &about, &input(&read.params, Some((Shape::Lookup, "reason"))), true)
}

/// Without the fields that only a program can use.
fn plan_schema() -> Json {
    let mut schema = Shape::Submission.schema();
    for (place, field) in
        [("properties", "call_id"), ("properties", "place"), ("properties.steps.items.properties", "function")]
    {
        let rest = without(&schema.at(place).cloned().unwrap_or_default(), field);
        schema.set(place, rest);
    }
    schema
}

pub async fn tools(session: &AgentSession) -> Result<Vec<Json>> {
    let contract = session.contract().await?;
    let (mut actions, reads) = session.menu(&contract);
    // A model cannot run a function.
    actions.retain(|action| !action.is_run_by_caller());
    let names = tool_names(&contract);
    let mut tools = Vec::from_iter(actions.iter().map(|it| action_tool(&names[&*it.name], it, !reads.is_empty())));
    tools.extend(reads.iter().map(|read| read_tool(&names[&*read.name], read)));
    let plan = format!(
        "Submits several writes as one run. They go in order, a person approves the whole where that is needed, and if \
        one fails the earlier ones are undone. The actions, each with the parameters of its own tool: {}.",
        list(actions.iter().map(|action| &action.name))
    );
    tools.push(tool(PLAN, &plan, &plan_schema(), false));
    Ok([tools, own_tools(actions.into_iter(), false)].concat())
}

/// Makes a read at once, and turns a write into a run that is yet to be submitted.
pub async fn interpret(
    session: &AgentSession,
    on_behalf_of: Option<&str>,
    tool: &str,
    mut arguments: Json,
) -> Result<Asked> {
    let contract = session.contract().await?;
    let names = tool_names(&contract);
    let name = names.iter().find(|(_, listed)| *listed == tool).map_or(tool, |(name, _)| name);
    let mut take = |field, params: &Params| match &mut arguments {
        Json::Object(given) if !params.takes(field) => given.shift_remove(field).map(|value| (field, value)),
        _ => None,
    };
    if tool == PLAN {
        Ok(Asked::Write(arguments))
    } else if let Some(action) = contract.actions.get(name) {
        let version = take("if_version", &action.params);
        Ok(Asked::step(name, arguments, version))
    } else if let Some(read) = contract.reads.get(name) {
        let reason = take("reason", &read.params);
        let whose = on_behalf_of.map(|whose| ("on_behalf_of", whose.into()));
        let asked = Json::object([("params", arguments)].into_iter().chain(reason).chain(whose));
        Ok(Asked::Read(answer::data(&session.read(name, &asked).await?)))
    } else {
        Err(no_such_tool(tool, names.values()))
    }
}
