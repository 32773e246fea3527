//! What a call to a tool asks for.

use super::deadline::Deadline;
use crate::connector::mcp::jsonrpc::Object;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, suggest};

/// A call that the guard answers itself: of a tool that writes, or of one of indoubt's own.
pub(super) struct Call<'a> {
    pub tool: &'a str,
    pub arguments: Json,
    pub meta: &'a Object,
    /// Whether the client can follow a task.
    pub has_tasks: bool,
    pub deadline: Deadline,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// What a call of one of the offered tools turns out to be.
pub(super) enum Asked {
    /// A run, as an agent would submit it.
    Write(Json),
    Read(Json),
}

impl Asked {
    pub(super) fn step(action: &str, params: Json, more: Option<(&str, Json)>) -> Asked {
        let step = Json::object([("action", action.into()), ("params", params)].into_iter().chain(more));
        Asked::Write(Json::object([("steps", Json::Array(vec![step]))]))
    }
}

pub(super) fn required(arguments: &Json, name: &str) -> Result<String> {
    arguments.get(name).map(Json::plain).ok_or_else(|| Kind::Invalid.because(format!("`{name}` is missing")))
}

pub(super) fn no_such_tool(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    Kind::NotFound.because(format!("there is no tool `{}`", clip(name, 80))).hint(suggest(name, known))
}

pub const STATUS: &str = "indoubt_status";

pub const REPEAT: &str = "indoubt_repeat";

pub const EDIT: &str = "indoubt_edit";

pub const WITHDRAW: &str = "indoubt_withdraw";

pub const COMPENSATE: &str = "indoubt_compensate";

pub(super) const PLAN: &str = "indoubt_plan";

/// Whether `tool` is one of indoubt's own that a guard offers.
pub(super) fn is_own_tool(tool: &str) -> bool {
    [STATUS, REPEAT, EDIT, WITHDRAW, COMPENSATE].contains(&tool)
}
