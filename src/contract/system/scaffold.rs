//! Writes a contract for an MCP server from its list of tools, and joins such drafts to the applied one.

use include_dir::{Dir, include_dir};

use super::kind::SystemKind;
use crate::contract::Contract;
use crate::contract::action::Action;
use crate::contract::action::param::is_param_name;
use crate::domain::types::tool_lesson::ToolDefinition;
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::{clip, visible};

/// How much of a draft its tools' definitions may take together.
const DEFINITION_BYTES: usize = limits::CONTRACT_BYTES / 2;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures/contracts");

fn all_built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    BUILT_IN.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
}

pub fn built_in_names() -> Vec<&'static str> {
    all_built_in().map(|(name, _)| name).collect()
}

pub fn built_in(name: &str) -> Option<&'static str> {
    all_built_in().find(|(known, _)| *known == name).map(|(_, text)| text)
}

pub fn is_read_only(tool: &Json) -> bool {
    tool.at("annotations.readOnlyHint") == Some(&Json::Bool(true))
}

/// A contract in the making, for one server.
pub struct Draft {
    /// The name that the server gives itself.
    server: String,
    /// The built-in contract for it, with the name that its system has there.
    known: Option<(String, &'static str, Contract)>,
    /// Whether a guard uses it as it is. Otherwise a person goes on with it.
    pub is_for_guard: bool,
}

impl Draft {
    pub fn for_server(server: &str) -> Draft {
        let read = |(name, text): (&str, &'static str)| {
            let contract = Contract::parse(text, name).ok()?;
            let (system, _) = contract.systems.iter().find(|(_, it)| it.server.as_deref() == Some(server))?;
            Some((system.clone(), text, contract))
        };
        let names_it = |(_, text): &(&str, &str)| text.contains(&format!("\nserver = {}\n", quoted(server)));
        Draft { server: server.into(), known: all_built_in().filter(names_it).find_map(read), is_for_guard: false }
    }

    /// A name for its system.
    pub fn name(&self) -> String {
        let own = plain(self.server.rsplit('/').next().unwrap_or_default(), 40).replace('.', "-").to_lowercase();
        self.known.as_ref().map_or(if own.is_empty() { "server".into() } else { own }, |(name, ..)| name.clone())
    }

    /// `place` is the line that says where the server is.
    pub fn text(&self, system: &str, place: &str, tools: &[Json]) -> String {
        let known = self.known.as_ref().filter(|(_, _, contract)| is_served_by(contract, tools));
        let mut text = match known {
            Some((own, text, _)) => {
                let renamed = text.replace(&format!("\"{own}."), &format!("\"{system}."));
                let renamed = renamed.replace(&format!("system = \"{own}\""), &format!("system = \"{system}\""));
                let line = |line| match line {
                    _ if line == format!("[systems.{own}]") => format!("[systems.{}]\n", key(system)),
                    _ if str::starts_with(line, "command = ") => format!("{place}\n"),
                    _ => format!("{line}\n"),
                };
                renamed.lines().map(line).collect()
            }
            None => format!("{PREAMBLE}\n[systems.{}]\n{place}\n", key(system)),
        };
        let is_known = |name: &str| known.is_some_and(|(own, _, it)| it.action_for(own, name).is_some());
        let mut taken = Vec::new();
        for tool in tools.iter().filter(|tool| !is_read_only(tool)) {
            let Some(name) = tool.get("name").and_then(Json::as_str).filter(|name| !is_known(name)) else { continue };
            let short = format!("{system}.{}", plain(name, 70));
            let twins = taken.iter().filter(|other| **other == short).count();
            let own_name = if twins == 0 { short.clone() } else { format!("{short}:{}", twins + 1) };
            text += &action(&own_name, system, tool, self.is_for_guard);
            text += &format!("write = {{ tool = {} }}\n", quoted(name));
            if self.is_for_guard {
                text += &definition_line(tool, DEFINITION_BYTES / tools.len());
            }
            taken.push(short);
        }
        text
    }
}

/// Whether the server has each tool that `contract` calls, with the structured results that its reads take apart.
/// An older version of a server may give the same name and number, and differ in this.
fn is_served_by(contract: &Contract, tools: &[Json]) -> bool {
    let is_served = |name: &str| {
        tools
            .iter()
            .any(|tool| tool.get("name").and_then(Json::as_str) == Some(name) && tool.get("outputSchema").is_some())
    };
    contract.actions.values().all(|action| {
        let read = action.read.as_ref().and_then(|read| read.call.tool());
        action.write.call.tool().into_iter().chain(read).all(is_served)
    })
}

const PREAMBLE: &str = "\
# Drafted from the server's list of tools. Those that it marks read-only pass through the guard, and are left out.
# Every other waits for a person, and so does each lost reply or error. For a tool that you know, lower its `tier`,
# say which errors mean `failed`, and add a `target`, `read`, `probe` and `undo`.
";

/// All of an action but its `write`, from a `description` and an `inputSchema`.
pub(in crate::contract) fn action(name: &str, system: &str, tool: &Json, is_for_guard: bool) -> String {
    let schema = tool.get("inputSchema").cloned().unwrap_or_default();
    let properties = || schema.get("properties").into_iter().flat_map(Json::fields);
    let param = |(name, property): (&String, &Json)| {
        let required = schema.get("required").is_some_and(|names| names.items().contains(&name.as_str().into()));
        // Null then means the same as leaving it out.
        let is_null_by_default = !required && property.get("default").is_none_or(|value| *value == Json::Null);
        let property = match property.get("anyOf").map(Json::items) {
            Some([typed, other]) if is_null_by_default && other.get("type") == Some(&"null".into()) => typed,
            _ => property,
        };
        let kind = match property.get("type").and_then(Json::as_str) {
            Some(kind @ ("string" | "integer" | "boolean")) => kind,
            Some("number") => "decimal",
            _ => "json",
        };
        format!("{} = \"{kind}{}\"", key(name), if required { "" } else { "?" })
    };
    let params: Vec<String> = properties().filter(|(name, _)| is_param_name(name)).map(param).collect();
    let composed = ["anyOf", "oneOf", "allOf", "$ref", "patternProperties"].iter().any(|key| schema.get(key).is_some());
    // A schema allows further properties unless it says otherwise. A person's contract starts out stricter.
    let takes_more =
        schema.get("additionalProperties").map_or(is_for_guard || params.is_empty(), |more| *more != Json::Bool(false));
    let open = composed || takes_more || params.len() < properties().count();
    let about = tool.get("description").and_then(Json::as_str).and_then(|words| words.trim().lines().next());
    let lines = [
        Some(format!("\n[actions.{}]", key(name))),
        about.map(|about| format!("description = {}", quoted(&visible(&clip(about, 300))))),
        Some(format!("system = {}\ntier = \"external\"", quoted(system))),
        Some(format!("params = {{ {} }}", params.join(", ")).replace("{  }", "{}")),
        open.then(|| "other_params = true".into()),
    ];
    lines.into_iter().flatten().map(|line| line + "\n").collect()
}

pub(in crate::contract) fn definition_line(tool: &Json, most_bytes: usize) -> String {
    let ToolDefinition { digest, text } = ToolDefinition::of(tool);
    let text = Some(quoted(&text)).filter(|text| text.len() <= most_bytes).unwrap_or_else(|| quoted(""));
    format!("definition = {{ digest = {}, text = {text} }}\n", quoted(&digest))
}

pub fn plain(name: &str, most: usize) -> String {
    name.chars().take(most).map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
}

pub(in crate::contract) fn key(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) { name.into() } else { quoted(name) }
}

/// As a TOML string on one line, with no character that a terminal would hide or act on.
pub fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || visible(&c.to_string()) != c.to_string() => format!("\\U{:08X}", c as u32),
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

impl Contract {
    /// The action that a call of `tool` becomes. One that is there only to undo another comes last.
    pub fn action_for(&self, system: &str, tool: &str) -> Option<&Action> {
        let undoes = |action: &Action| {
            self.actions
                .values()
                .any(|it| it.name != action.name && it.undo.as_ref().is_some_and(|it| it.action == action.name))
        };
        let callers = self.actions.values().filter(|it| it.system == system && it.write.call.tool() == Some(tool));
        callers.min_by_key(|action| (action.drafted, action.name.rsplit('.').next() != Some(tool), undoes(action)))
    }

    /// Adds a guard's draft. What an operator has declared, for a tool or for the system, stands.
    pub fn join(&mut self, draft: Contract) {
        for (name, system) in draft.systems {
            self.systems.entry(name).or_insert(system);
        }
        if draft.actions.values().any(Action::is_run_by_caller) {
            return self.join_function(draft.actions);
        }
        let is_free = |action: &Action| {
            let declared = action.write.call.tool().and_then(|tool| self.action_for(&action.system, tool));
            let taken = self.actions.contains_key(&action.name) || self.reads.contains_key(&action.name);
            self.system_of(action).kind == SystemKind::Mcp && declared.is_none() && !taken
        };
        let free: Vec<Action> = draft.actions.into_values().filter(is_free).collect();
        let names: Vec<String> = free.iter().map(|action| action.name.clone()).collect();
        for mut action in free {
            action.undo = action.undo.filter(|undo| names.contains(&undo.action));
            action.sensitive.fields.0.extend(self.system_of(&action).sensitive.clone());
            self.actions.insert(action.name.clone(), Action { drafted: true, ..action });
        }
    }
}
