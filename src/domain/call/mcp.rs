//! A call of a tool of an MCP server, and the server's reply.

use indexmap::IndexMap;

use super::http::Body;
use crate::domain::value::json::Json;

pub const CALL: &str = "tools/call";
/// The key in `_meta` that names the user behind a call.
pub const ON_BEHALF_OF: &str = "indoubt/on_behalf_of";
/// The key in `_meta` that names a write's step. A server can take it for an idempotency key.
pub const STEP: &str = "indoubt/step";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    pub tool: String,
    /// What goes into `_meta`.
    pub meta: IndexMap<String, String>,
    /// An object as JSON text, so that its numbers keep their digits.
    pub arguments: String,
}

impl ToolCall {
    pub fn new(tool: &str, arguments: &Json) -> ToolCall {
        ToolCall { tool: tool.into(), meta: IndexMap::new(), arguments: arguments.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpReply {
    /// The whole result as the server wrote it, or `{"error": ...}` if the server refused the request itself.
    pub body: Body,
}

/// A tool's reply as a contract sees it.
pub struct ToolResult {
    pub is_error: bool,
    /// JSON-RPC's, if the server refused the request itself.
    pub code: Option<Json>,
    /// The structured content, or else the text.
    pub content: Json,
}

impl McpReply {
    pub fn new(result: String) -> McpReply {
        McpReply { body: Body::Text(result) }
    }

    /// The whole result, or `{"error": ...}`.
    pub fn whole(&self) -> Result<Json, String> {
        Json::parse_remote(&self.body.lossy()).map_err(|error| error.cause)
    }

    pub fn tool_result(&self) -> Result<ToolResult, String> {
        self.whole().map(|whole| ToolResult::of(&whole))
    }

    pub fn is_success(&self) -> bool {
        self.tool_result().is_ok_and(|result| !result.is_error)
    }
}

impl ToolResult {
    fn of(result: &Json) -> ToolResult {
        let blocks = result.get("content").map(Json::items);
        if let (Some(error), None) = (result.get("error"), blocks) {
            let content = error.get("message").cloned().unwrap_or_else(|| "".into());
            return ToolResult { is_error: true, code: error.get("code").cloned(), content };
        }
        let texts = blocks.into_iter().flatten().filter_map(|block| block.get("text")?.as_str());
        // A server that asks for input, or hands back a task, has not said that it is done.
        let unfinished = result.get("resultType").is_some_and(|kind| kind.as_str() != Some("complete"));
        let flagged = result.get("isError").is_some_and(|flag| !matches!(flag, Json::Bool(false) | Json::Null));
        let structured = result.get("structuredContent").filter(|content| **content != Json::Null);
        ToolResult {
            is_error: flagged || unfinished || !matches!(result, Json::Object(_)),
            code: None,
            content: structured.cloned().unwrap_or_else(|| texts.collect::<Vec<_>>().join("\n").into()),
        }
    }
}
