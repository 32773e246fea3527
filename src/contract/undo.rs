//! An action's `undo`: another action, or the same one with the old values.

use super::expr::Names;
use super::parse::check_handover;
use super::source::{Node, Table};
use super::template::Tree;
use super::{Action, Contract, Params, Vars};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::step::Strength;

const KEYS: &[&str] = &["action", "strength", "params", "restore"];

pub struct Undo {
    pub action: String,
    pub strength: Strength,
    /// `None` if it restores the snapshot.
    params: Option<Tree>,
}

/// What an undo is to send.
pub struct Undoing {
    pub params: Json,
    /// The fields that the write changed, and that are not put back.
    pub leaves: Vec<String>,
}

fn is_restore(table: &Table) -> Result<bool> {
    let restore = table.map("restore", Node::bool)?.unwrap_or(false);
    match table.get("action").or(table.get("params")).filter(|_| restore) {
        Some(stray) => Err(stray.key_error(format!("an undo that restores has no `{}`", stray.key))),
        None => Ok(restore),
    }
}

impl Undo {
    pub(super) fn read(node: &Node, own: &str, names: &Names) -> Result<Undo> {
        let table = node.table(KEYS)?;
        let (action, params) = match is_restore(&table)? {
            true => (own, None),
            false => {
                let params = table.map("params", |node| Tree::read_table(node, names))?;
                (table.need("action")?.str()?, Some(params.unwrap_or_else(Tree::empty)))
            }
        };
        Ok(Undo { action: action.into(), strength: table.need("strength")?.word()?, params })
    }

    /// An undo that does not fit its action would show only when it is needed most.
    pub(super) fn check(node: &Node, own: &Action, contract: &Contract) -> Result<()> {
        let table = node.table(KEYS)?;
        if !is_restore(&table)? {
            return check_handover(node, &table, contract).map(drop);
        }
        let fields = Vec::from_iter(own.read.iter().flat_map(|read| read.expected_fields()).map(|(name, _)| name));
        match fields.iter().find(|field| !own.params.takes(field)) {
            _ if own.draft.is_some() => Err(node.key_error("a write that confirms a draft cannot restore a snapshot")),
            _ if own.read.as_ref().is_some_and(|read| read.is_for_each()) => {
                Err(node.key_error("a read with `each` has several snapshots, and `restore` puts back one"))
            }
            _ if fields.is_empty() => {
                Err(node.key_error("`restore` needs a `read` with `expect`, which names the fields"))
            }
            Some(field) => {
                Err(node.key_error(format!("to be restored, the field `{field}` needs a parameter of that name")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn needed_results(&self) -> Vec<String> {
        self.params.iter().flat_map(|params| params.fields_of("result")).collect()
    }

    /// Whether it writes back values from the snapshot.
    pub fn restores(&self) -> bool {
        self.params.as_ref().is_none_or(|params| !params.fields_of("before").is_empty())
    }

    /// Old values are put back only while the fields still hold ours. `seen` is what the write expected, and the
    /// target's state now.
    pub fn plan(&self, action: &Action, write: &Vars, seen: Option<(&Json, &Json)>) -> Result<Undoing, String> {
        match (&self.params, seen) {
            (Some(_), Some((expect, now))) if !now.shows(expect) => Err(CHANGED.into()),
            (Some(params), _) => Ok(Undoing { params: params.value(&write.scope())?, leaves: Vec::new() }),
            (None, Some(seen)) => restore(&action.params, write, seen),
            (None, None) => Err("it is not known which fields the write changed".into()),
        }
    }
}

pub const CHANGED: &str = "someone has changed the target since";

fn restore(declared: &Params, write: &Vars, (expect, now): (&Json, &Json)) -> Result<Undoing, String> {
    let (mut params, mut leaves, mut restored) = (write.params().clone(), Vec::new(), 0);
    for (field, ours) in expect.fields() {
        let old = write.before().and_then(|before| before.get(field)).filter(|old| **old != Json::Null || declared.is_clearable(field));
        let was_changed = !old.is_some_and(|old| old.shows(ours));
        let Json::Object(params) = &mut params else { break };
        match old.filter(|_| was_changed && now.get(field).is_some_and(|now| now.shows(ours))) {
            Some(old) => {
                params.insert(field.clone(), old.clone());
                restored += 1;
                continue;
            }
            None if declared.required().any(|name| name == field) => {
                params.insert(field.clone(), now.get(field).cloned().unwrap_or_default())
            }
            None => params.shift_remove(field),
        };
        leaves.extend(was_changed.then(|| field.clone()));
    }
    match (restored, leaves.is_empty(), now.shows(expect)) {
        (0, false, true) => Err("its fields had no values to put back".into()),
        (0, false, false) => Err(CHANGED.into()),
        _ => Ok(Undoing { params, leaves }),
    }
}
