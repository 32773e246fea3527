//! What goes to a system of any kind, and what comes back.
//!
//! Each kind of system has request and reply types of its own. The enums here hold one of them, and answer the
//! questions that the rest of the product asks of every kind.

use super::function::{CALL_FUNCTION, FunctionReply};
use serde::{Deserialize, Serialize};

use super::http::{Body, Headers, HttpReply, HttpRequest};
use super::mcp::{CALL, McpReply, ToolCall};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

/// More of a reply than this is in the audit log, but is not shown.
const SHOWN_BYTES: usize = 64 << 10;
pub const SESSION_OVER: &str = "its session with the server is over";
/// Where APIs commonly put the words of an error. The empty path is a body that is only text.
const ERROR_FIELDS: [&str; 7] = ["error.message", "message", "detail", "error", "Error", "title", ""];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "RequestText", into = "RequestText")]
pub enum Request {
    Http(HttpRequest),
    Tool(ToolCall),
    /// Its caller makes it. It has the parts of a tool's call: a name, and arguments.
    Function(ToolCall),
}

/// A request without its credentials. These bytes are shown, approved, stored and sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Request")]
pub struct RequestText {
    pub method: String,
    /// With the query, escaped.
    pub path: String,
    pub headers: Headers,
    pub body: Option<String>,
    /// In Base64. The body says where each goes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

impl From<Request> for RequestText {
    fn from(request: Request) -> RequestText {
        match request {
            Request::Http(HttpRequest { method, path, headers, body, files }) => {
                RequestText { method, path, headers, body, files }
            }
            Request::Tool(ToolCall { tool, meta, arguments }) => {
                RequestText { method: CALL.into(), path: tool, headers: meta, body: Some(arguments), files: Vec::new() }
            }
            Request::Function(ToolCall { tool, meta, arguments }) => RequestText {
                method: CALL_FUNCTION.into(),
                path: tool,
                headers: meta,
                body: Some(arguments),
                files: Vec::new(),
            },
        }
    }
}

/// The stored form names no kind, so each kind but HTTP must be told from its `method` here.
impl From<RequestText> for Request {
    fn from(RequestText { method, path, headers, body, files }: RequestText) -> Request {
        match method.as_str() {
            CALL => Request::Tool(ToolCall { tool: path, meta: headers, arguments: body.unwrap_or_default() }),
            CALL_FUNCTION => {
                Request::Function(ToolCall { tool: path, meta: headers, arguments: body.unwrap_or_default() })
            }
            _ => Request::Http(HttpRequest { method, path, headers, body, files }),
        }
    }
}

impl Request {
    pub fn text(&self) -> RequestText {
        self.clone().into()
    }

    /// The named values that travel beside the body, such as an idempotency key.
    pub fn labels_mut(&mut self) -> &mut Headers {
        match self {
            Request::Http(request) => &mut request.headers,
            Request::Tool(call) | Request::Function(call) => &mut call.meta,
        }
    }

    /// The same request with `new` wherever it has `old`.
    pub fn replacing(&self, old: &str, new: &str) -> Request {
        let mut text = self.text();
        for part in [&mut text.path].into_iter().chain(text.headers.values_mut()).chain(&mut text.body) {
            *part = part.replace(old, new);
        }
        text.into()
    }

    pub fn lines(&self) -> Vec<String> {
        let RequestText { method, path, headers, body, .. } = self.text();
        let mut lines = vec![format!("{method} {path}")];
        lines.extend(header_lines(&headers));
        lines.extend(body);
        lines
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredReply", into = "StoredReply")]
pub enum Reply {
    Http(HttpReply),
    Mcp(McpReply),
    Function(FunctionReply),
}

#[derive(Serialize, Deserialize)]
struct StoredReply {
    /// Only from an HTTP server.
    status: Option<u16>,
    headers: Headers,
    body: Body,
    /// Only from a caller's function.
    #[serde(skip_serializing_if = "Option::is_none")]
    has_returned: Option<bool>,
}

impl From<Reply> for StoredReply {
    fn from(reply: Reply) -> StoredReply {
        match reply {
            Reply::Http(HttpReply { status, headers, body }) => {
                StoredReply { status: Some(status), headers, body, has_returned: None }
            }
            Reply::Mcp(McpReply { body }) => {
                StoredReply { status: None, headers: Headers::new(), body, has_returned: None }
            }
            Reply::Function(FunctionReply { has_returned, body }) => {
                StoredReply { status: None, headers: Headers::new(), body, has_returned: Some(has_returned) }
            }
        }
    }
}

/// A further kind needs a further optional field in the stored form, by which it is told here.
impl From<StoredReply> for Reply {
    fn from(StoredReply { status, headers, body, has_returned }: StoredReply) -> Reply {
        match (status, has_returned) {
            (Some(status), _) => Reply::Http(HttpReply { status, headers, body }),
            (None, Some(has_returned)) => Reply::Function(FunctionReply { has_returned, body }),
            (None, None) => Reply::Mcp(McpReply { body }),
        }
    }
}

/// What is needed to cut secrets and sensitive values from a reply.
pub trait ReplyParts {
    /// Whether the protocol itself calls it a success. The contract may judge otherwise.
    fn is_success(&self) -> bool;
    fn parts_mut(&mut self) -> (Option<&mut Headers>, &mut Body);
}

impl ReplyParts for HttpReply {
    fn is_success(&self) -> bool {
        self.is_2xx()
    }

    fn parts_mut(&mut self) -> (Option<&mut Headers>, &mut Body) {
        (Some(&mut self.headers), &mut self.body)
    }
}

impl ReplyParts for Reply {
    fn is_success(&self) -> bool {
        match self {
            Reply::Http(reply) => reply.is_2xx(),
            Reply::Mcp(reply) => reply.is_success(),
            Reply::Function(reply) => reply.has_returned,
        }
    }

    fn parts_mut(&mut self) -> (Option<&mut Headers>, &mut Body) {
        match self {
            Reply::Http(reply) => reply.parts_mut(),
            Reply::Mcp(reply) => (None, &mut reply.body),
            Reply::Function(reply) => (None, &mut reply.body),
        }
    }
}

impl Reply {
    pub fn http(&self) -> Option<&HttpReply> {
        if let Reply::Http(reply) = self { Some(reply) } else { None }
    }

    pub fn mcp(&self) -> Option<&McpReply> {
        if let Reply::Mcp(reply) = self { Some(reply) } else { None }
    }

    pub fn http_status(&self) -> Option<u16> {
        self.http().map(|reply| reply.status)
    }

    /// What it says of an outage of its system.
    pub fn sign_of_outage(&self) -> Option<String> {
        match self {
            // A stored reply tells how the system was doing when the first request came.
            Reply::Http(reply) if reply.status >= 500 && !reply.is_replay() => {
                Some(format!("it answers {}", reply.status))
            }
            Reply::Http(_) | Reply::Mcp(_) | Reply::Function(_) => None,
        }
    }

    pub fn content_type(&self) -> &str {
        self.http().map_or("", HttpReply::content_type)
    }

    pub fn body(&self) -> &Body {
        match self {
            Reply::Http(reply) => &reply.body,
            Reply::Mcp(reply) => &reply.body,
            Reply::Function(reply) => &reply.body,
        }
    }

    /// What a contract's expressions see as `body`.
    pub fn json(&self) -> Result<Json, String> {
        match self {
            Reply::Http(reply) => reply.json(),
            Reply::Mcp(reply) => reply.tool_result().map(|result| result.content),
            Reply::Function(reply) => reply.json(),
        }
    }

    /// Makes [`Reply::json`] give `content`, and leaves the rest of the reply's meaning as it is.
    pub fn set_json(&mut self, content: Json) {
        let body = match self {
            Reply::Http(_) | Reply::Function(_) => content,
            Reply::Mcp(reply) => Json::object([
                ("content", Json::Array(Vec::new())),
                ("structuredContent", content),
                ("isError", Json::Bool(!reply.is_success())),
            ]),
        };
        *self.parts_mut().1 = Body::Text(body.to_string());
    }

    /// What a contract's expressions see as `status`: HTTP's, or JSON-RPC's error code.
    pub fn code(&self) -> Option<Json> {
        match self {
            Reply::Http(reply) => Some(i64::from(reply.status).into()),
            Reply::Mcp(reply) => reply.tool_result().ok()?.code,
            Reply::Function(_) => None,
        }
    }

    /// `404`, or for a tool `an error`.
    pub fn standing(&self) -> String {
        match self {
            Reply::Http(reply) => reply.status.to_string(),
            Reply::Mcp(reply) if reply.tool_result().is_ok_and(|result| result.is_error) => "an error".into(),
            Reply::Function(reply) if !reply.has_returned => "an error".into(),
            Reply::Mcp(_) | Reply::Function(_) => "a result".into(),
        }
    }

    /// Its standing, with the words of its error if it has any.
    pub fn in_words(&self) -> String {
        let body = self.json().unwrap_or_default();
        match ERROR_FIELDS.iter().find_map(|path| body.at(path)?.as_str()) {
            Some(words) => format!("{}: {}", self.standing(), clip(words.trim(), 200)),
            None => self.standing(),
        }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(reply) = self.http() {
            lines.push(format!("HTTP {}", reply.status));
            lines.extend(header_lines(&reply.headers));
        }
        let body = self.body().lossy();
        let (shown, rest) = body.split_at(body.floor_char_boundary(SHOWN_BYTES));
        lines.extend(shown.split_terminator('\n').map(Into::into));
        if !rest.is_empty() {
            lines.push(format!("({} more bytes are in the record)", rest.len()));
        }
        lines
    }
}

fn header_lines(headers: &Headers) -> impl Iterator<Item = String> {
    headers.iter().map(|(name, value)| format!("{name}: {value}"))
}

/// How one call went on the wire.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery<R = Reply> {
    /// No byte of the request left.
    NotSent {
        why: String,
    },
    /// The HTTP server in front of an MCP server refused the message, so no tool has seen it.
    TurnedAway {
        why: String,
        reply: HttpReply,
    },
    /// The MCP session that the request was meant for is over, so no tool has seen it.
    SessionOver,
    /// The request may have arrived, and no whole reply came back.
    Lost {
        why: String,
        partial: Option<R>,
    },
    Answered(R),
}

impl<R> Delivery<R> {
    /// The whole reply, or why there is none.
    pub fn reply(&self) -> Result<&R, String> {
        match self {
            Delivery::Answered(reply) => Ok(reply),
            Delivery::SessionOver => Err(SESSION_OVER.into()),
            Delivery::NotSent { why } | Delivery::TurnedAway { why, .. } | Delivery::Lost { why, .. } => {
                Err(why.clone())
            }
        }
    }

    pub fn map<T>(self, convert: impl FnOnce(R) -> T) -> Delivery<T> {
        match self {
            Delivery::NotSent { why } => Delivery::NotSent { why },
            Delivery::SessionOver => Delivery::SessionOver,
            Delivery::TurnedAway { why, reply } => Delivery::TurnedAway { why, reply },
            Delivery::Lost { why, partial } => Delivery::Lost { why, partial: partial.map(convert) },
            Delivery::Answered(reply) => Delivery::Answered(convert(reply)),
        }
    }
}

impl Delivery {
    /// Whether the same read may well work with a new token, or in a new session.
    pub fn is_worth_repeating(&self) -> bool {
        *self == Delivery::SessionOver || self.http_reply().is_some_and(|reply| reply.status == 401)
    }

    /// The whole HTTP reply, whether an API gave it or the server in front of an MCP server.
    pub fn http_reply(&self) -> Option<&HttpReply> {
        match self {
            Delivery::Answered(reply) => reply.http(),
            Delivery::TurnedAway { reply, .. } => Some(reply),
            Delivery::NotSent { .. } | Delivery::SessionOver | Delivery::Lost { .. } => None,
        }
    }

    pub fn lines(&self) -> Vec<String> {
        match self {
            Delivery::NotSent { why } | Delivery::TurnedAway { why, .. } => vec![format!("(not sent: {why})")],
            Delivery::Lost { why, partial } => {
                partial.iter().flat_map(Reply::lines).chain([format!("({why})")]).collect()
            }
            Delivery::SessionOver => vec![format!("(not sent: {SESSION_OVER})")],
            Delivery::Answered(reply) => reply.lines(),
        }
    }
}

/// A call and its outcome, as the raw view shows them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchange {
    pub request: Request,
    pub delivery: Delivery,
}
