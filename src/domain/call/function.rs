//! A call of a function in the agent's own process, and what that process says came of it.

use super::http::Body;
use crate::domain::value::json::Json;

/// What stands in the place of a method, where a request is shown or stored.
pub const CALL_FUNCTION: &str = "call";
/// What follows a function's name in those of its probe and its undo.
pub const PROBE_SUFFIX: &str = ":probe";
pub const UNDO_SUFFIX: &str = ":undo";

crate::domain::words! {
    /// What a caller can say of an attempt.
    pub enum Reported { Succeeded, Failed, NotSent, Unknown }
}

impl Reported {
    /// The summary of its answer. It says whose word this is, since indoubt has seen nothing itself.
    pub fn in_words(self, error: Option<&str>) -> String {
        let said = match self {
            Reported::Succeeded => "its caller's word that it succeeded",
            Reported::Failed => "its caller's word that it did nothing",
            Reported::NotSent => "its caller's word that it was not sent",
            Reported::Unknown => "its caller cannot tell what happened",
        };
        error.map_or(said.into(), |error| format!("{said} ({error})"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionReply {
    pub has_returned: bool,
    /// JSON: what it returned, or else `{"error": ...}`.
    pub body: Body,
}

impl FunctionReply {
    pub fn returned(result: &Json) -> FunctionReply {
        FunctionReply { has_returned: true, body: Body::Text(result.to_string()) }
    }

    pub fn raised(error: Option<&str>) -> FunctionReply {
        let body = Json::object([("error", error.map_or(Json::Null, Json::from))]);
        FunctionReply { has_returned: false, body: Body::Text(body.to_string()) }
    }

    pub fn json(&self) -> Result<Json, String> {
        Json::parse_remote(&self.body.lossy()).map_err(|error| error.cause)
    }
}
