//! An action's `undo`: another action, or the same one with the old values.

use super::expr::Names;
use super::parse::check_handover;
use super::source::{Node, Table};
use super::template::Tree;
use super::{Action, Contract, Params, Vars};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::step::Strength;
use crate::domain::text::list;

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

    pub fn needed_results(&self) -> Vec<String> {
        self.params.iter().flat_map(|params| params.fields_of("result")).collect()
    }

    /// Whether it writes back values from the snapshot.
    pub fn restores(&self) -> bool {
        self.params.as_ref().is_none_or(|params| !params.fields_of("before").is_empty())
    }

    /// Old values are put back only while the fields still hold ours.
    pub fn plan(&self, action: &Action, write: &Vars, seen: Option<&Since>) -> Result<Undoing, String> {
        match (&self.params, seen) {
            (Some(_), Some(seen)) if !seen.expect.fields().all(|(field, _)| seen.is_ours(field)) => Err(CHANGED.into()),
            (Some(params), _) => Ok(Undoing { params: params.value(&write.scope())?, leaves: Vec::new() }),
            (None, Some(seen)) => restore(&action.params, write, seen),
            (None, None) => Err("it is not known which fields the write changed".into()),
        }
    }
}

pub const CHANGED: &str = "someone has changed the target since";

/// What has become of a write's fields.
pub struct Since<'a> {
    pub expect: &'a Json,
    pub now: &'a Json,
    /// Those that a newer instruction has set, even if to the same value.
    pub taken: &'a [String],
}

impl Since<'_> {
    fn is_ours(&self, field: &String) -> bool {
        let holds = self.now.get(field).zip(self.expect.get(field)).is_some_and(|(now, ours)| now.shows(ours));
        holds && !self.taken.contains(field)
    }
}

fn restore(declared: &Params, write: &Vars, seen: &Since) -> Result<Undoing, String> {
    let (mut params, mut leaves, mut restored) = (write.params().clone(), Vec::new(), 0);
    for (field, ours) in seen.expect.fields() {
        let (old, now) = (write.before().and_then(|before| before.get(field)), seen.now.get(field));
        let is_changed = !old.is_some_and(|old| old.shows(ours) || now.is_some_and(|now| now.same(old)));
        let Json::Object(params) = &mut params else { break };
        let old = old.filter(|old| **old != Json::Null || declared.is_clearable(field));
        match old.filter(|_| is_changed && seen.is_ours(field)) {
            Some(old) => {
                params.insert(field.clone(), old.clone());
                restored += 1;
                continue;
            }
            None if declared.required().any(|name| name == field) => {
                params.insert(field.clone(), now.cloned().unwrap_or_default())
            }
            None => params.shift_remove(field),
        };
        leaves.extend(is_changed.then(|| field.clone()));
    }
    match (restored, leaves.is_empty(), leaves.iter().all(|field| seen.is_ours(field))) {
        (0, false, true) => Err(format!("{} had no value, and is not `clearable`", list(&leaves))),
        (0, false, false) => Err(CHANGED.into()),
        _ => Ok(Undoing { params, leaves }),
    }
}
