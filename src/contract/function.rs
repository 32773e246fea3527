//! Drafts an action for a function that an agent brings, and joins such a draft to the applied contract.

use indexmap::IndexMap;

use super::parse::is_name;
use super::system::kind::SystemKind;
use super::system::scaffold::{self, key, quoted};
use super::{Action, Contract};
use crate::domain::call::function::UNDO_SUFFIX;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

/// The system of a function whose name has no dot.
const USUAL_SYSTEM: &str = "app";
/// What the name under which a function's draft is recorded begins with. No system's name has a space.
pub const FUNCTION_DRAFT: &str = "function ";

/// What an agent says of the function behind an action.
#[derive(Clone)]
pub struct Function {
    pub description: Option<String>,
    /// JSON Schema of its parameters.
    pub schema: Json,
    pub has_probe: bool,
    pub has_undo: bool,
}

impl Action {
    pub fn is_run_by_caller(&self) -> bool {
        self.write.call.kind() == SystemKind::Caller
    }

    pub fn is_undo_of_function(&self) -> bool {
        self.is_run_by_caller() && self.name.ends_with(UNDO_SUFFIX)
    }
}

impl Contract {
    /// The draft for `function` as the action `name`. `None` if the contract says all that there is to say of it.
    pub fn draft_of_function(&self, name: &str, function: &Function) -> Result<Option<String>> {
        let declared = self.actions.get(name).filter(|action| !action.drafted);
        let prefix = name.split_once('.').map_or(USUAL_SYSTEM, |(system, _)| system);
        let system = declared.map_or(prefix, |action| &action.system);
        if !is_name(&format!("{name}{UNDO_SUFFIX}")) || !is_name(system) || name.contains(':') {
            let cause =
                format!("`{}` cannot name a function: use up to 120 letters, digits and . _ - /", clip(name, 80));
            return Err(Kind::Invalid
                .because(cause)
                .hint("A name such as `queue.send` gives its system and then the write."));
        }
        if self.reads.contains_key(name) || self.systems.get(system).is_some_and(|it| it.kind != SystemKind::Caller) {
            return Err(Kind::Invalid
                .because(format!(
                    "the system {system} is called by indoubt itself, so `{name}` cannot be a function of yours"
                ))
                .hint("Give the function another system's name, or submit the action without `function`."));
        }
        if declared.is_some() && !function.has_probe && !function.has_undo {
            return Ok(None);
        }
        Ok(Some(draft(name, system, function)))
    }

    /// What an operator has declared stands. A declared function only gains the probe and the undo that it lacks.
    pub(super) fn join_function(&mut self, mut drafted: IndexMap<String, Action>) {
        let Some((name, mut write)) = drafted.shift_remove_index(0) else { return };
        if self.system_of(&write).kind != SystemKind::Caller || self.reads.contains_key(&name) {
            return;
        }
        let (probe, undo) = (write.probe.take(), write.undo.take());
        write.sensitive.fields.0.extend(self.system_of(&write).sensitive.clone());
        let action = self.actions.entry(name).or_insert(Action { drafted: true, ..write });
        if !action.is_run_by_caller() {
            return;
        }
        action.probe = action.probe.take().or(probe);
        let Some((undo_name, mut undoing)) = drafted.pop().filter(|_| action.undo.is_none()) else { return };
        action.undo = undo;
        undoing.system = action.system.clone();
        undoing.tier = action.tier;
        undoing.modes = action.modes.clone();
        undoing.sensitive.fields = action.sensitive.fields.clone();
        self.actions.entry(undo_name).or_insert(Action { drafted: true, ..undoing });
    }
}

/// The system comes first, with a blank line before each action.
fn draft(name: &str, system: &str, function: &Function) -> String {
    let description = function.description.as_deref().map_or(Json::Null, Json::from);
    let tool = Json::object([("description", description), ("inputSchema", function.schema.clone())]);
    let mut text = format!("[systems.{}]\ncaller = true\n{}", key(system), scaffold::action(name, system, &tool, true));
    text += &scaffold::definition_line(&tool, 0);
    if function.has_probe {
        text += "probe = {}\n";
    }
    if function.has_undo {
        let undo = quoted(&format!("{name}{UNDO_SUFFIX}"));
        let given = r#"{ params = "${params}", result = "${result}" }"#;
        text += &format!("undo = {{ action = {undo}, strength = \"weak\", params = {given} }}\n");
        text += &format!("\n[actions.{undo}]\nsystem = {}\ntier = \"external\"\n", quoted(system));
        text += &format!("title = {}\n", quoted(&format!("Undo {name} ${{params.params}}")));
        text += "params = { params = \"json\", result = \"json?\" }\n";
    }
    text
}

/// `drafts` as one contract for a person to go on with. It has each system once.
pub fn functions_as_contract(drafts: &[String]) -> String {
    let mut by_system = IndexMap::<&str, String>::new();
    for (system, actions) in drafts.iter().filter_map(|draft| draft.split_once("\n\n")) {
        let lines = actions.lines().filter(|line| !line.starts_with("definition = "));
        *by_system.entry(system).or_default() += &format!("\n{}\n", Vec::from_iter(lines).join("\n"));
    }
    let preamble = "# Drafted from the functions that agents have brought. Each waits for a person until you lower its `tier`.\n\
        # Add a `title`, a `target`, money and rules as for any action. Give each amount a `min`, or it may be negative.\n";
    by_system.iter().fold(preamble.into(), |text, (system, actions)| format!("{text}\n{system}\n{actions}"))
}
