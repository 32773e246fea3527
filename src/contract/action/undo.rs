//! An action's `undo`: another action, or the same one with the old values.

use crate::contract::expr::Names;
use crate::contract::expr::template::Tree;
use crate::contract::source::{Node, Table};
use crate::domain::call::secret::refusal_of_cut_text;
use crate::domain::types::step::Strength;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::text::list;

pub const UNDO_KEYS: &[&str] = &["action", "strength", "params", "restore"];

pub struct Undo {
    pub action: String,
    pub strength: Strength,
    /// `None` if it restores the snapshot.
    pub(super) params: Option<Tree>,
}

/// What an undo is to send.
pub struct Undoing {
    pub params: Json,
    /// The fields that the write changed, and that are not put back.
    pub leaves: Vec<String>,
}

pub fn is_restore(table: &Table) -> Result<bool> {
    let restore = table.map("restore", Node::bool)?.unwrap_or(false);
    match table.get("action").or(table.get("params")).filter(|_| restore) {
        Some(stray) => Err(stray.key_error(format!("an undo that restores has no `{}`", stray.key))),
        None => Ok(restore),
    }
}

impl Undo {
    pub(in crate::contract) fn read(node: &Node, own: &str, names: &Names) -> Result<Undo> {
        let table = node.table(UNDO_KEYS)?;
        let (action, params) = match is_restore(&table)? {
            true => (own, None),
            false => {
                let params = table.map("params", |node| Tree::read_table(node, names))?;
                (table.need("action")?.str()?, Some(params.unwrap_or_else(Tree::empty)))
            }
        };
        Ok(Undo { action: action.into(), strength: table.need("strength")?.word()?, params })
    }

    pub fn needed_results(&self) -> Vec<String> {
        self.params.iter().flat_map(|params| params.fields_of("result")).collect()
    }

    /// Whether it writes back values from the snapshot.
    pub fn uses_snapshot(&self) -> bool {
        self.params.as_ref().is_none_or(|params| !params.fields_of("before").is_empty())
    }

    /// Whether it is the write's own action, with the old values.
    pub fn is_restore(&self) -> bool {
        self.params.is_none()
    }

    /// The top-level fields of the snapshot that its parameters name.
    pub(in crate::contract) fn snapshot_fields(&self) -> Vec<String> {
        let paths = self.params.iter().flat_map(|params| params.fields_of("before"));
        paths.map(|path| path.split('.').next().unwrap_or_default().to_owned()).collect()
    }

    pub(in crate::contract) fn param_names(&self) -> impl Iterator<Item = &String> {
        self.params.iter().flat_map(Tree::entries).map(|(name, _)| name)
    }
}

/// Why the fields at `paths` of `source`, which is called `variable`, must not be written back.
pub(super) fn unreadable_source(paths: &[String], variable: &str, source: Option<&Json>) -> Option<String> {
    for path in paths {
        let Some(value) = source.and_then(|json| json.at(path)) else { continue };
        let field = if path.is_empty() { format!("`{variable}`") } else { format!("`{variable}.{path}`") };
        if value.has_unreadable_text() {
            return Some(format!("the text in {field} could not be read exactly, and writing it back would damage it"));
        }
        if let Some(why) = refusal_of_cut_text(&field, &value.to_string()) {
            return Some(why);
        }
    }
    None
}

pub const CHANGED: &str = "someone has changed the target since";

/// What has become of a write's fields.
pub struct Since<'a> {
    pub expect: &'a Json,
    pub now: &'a Json,
    /// Those that a newer instruction has set, even if to the same value.
    pub taken: &'a [String],
    /// Whether a read has ever shown the write. If not, an old value may be no more than a lagging read.
    pub was_seen: bool,
}

impl Since<'_> {
    /// Says so if a field that the write has changed from `before` no longer holds our value.
    pub fn changed_by_others(&self, before: Option<&Json>) -> Option<String> {
        let mut changed = Vec::new();
        for (field, ours) in self.expect.fields() {
            let old = before.and_then(|before| before.get(field));
            let shows_old = old.zip(self.now.get(field)).is_some_and(|(old, now)| now.same(old));
            let may_lag = shows_old && !self.was_seen && !self.taken.contains(field);
            if !old.is_some_and(|old| old.shows(ours)) && !may_lag && !self.is_ours(field) {
                changed.push(field);
            }
        }
        (!changed.is_empty()).then(|| format!("someone has changed its {} since", list(changed)))
    }

    pub(in crate::contract) fn is_ours(&self, field: &String) -> bool {
        let holds = self.now.get(field).zip(self.expect.get(field)).is_some_and(|(now, ours)| now.shows(ours));
        holds && !self.taken.contains(field)
    }
}
