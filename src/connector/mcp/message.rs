//! JSON-RPC, written and read as text, so that arguments and results keep their bytes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::domain::call::mcp::{CALL, McpReply, ToolCall};
use crate::domain::call::wire::Reply;
use crate::domain::value::json::Json;

pub const NEWEST: &str = "2026-07-28";
pub const NEWEST_WITH_INITIALIZE: &str = "2025-11-25";

fn client() -> Value {
    json!({ "name": "indoubt", "version": env!("CARGO_PKG_VERSION") })
}

fn introduction() -> String {
    json!({ "protocolVersion": NEWEST_WITH_INITIALIZE, "capabilities": {}, "clientInfo": client() }).to_string()
}

pub enum McpRequest {
    /// Starts the server if need be, and gives what it said of itself.
    Greeting,
    Tool(ToolCall),
    Other {
        method: &'static str,
        params: Option<String>,
    },
}

pub struct Message {
    /// `None` for a notification.
    pub id: Option<u64>,
    /// One line.
    pub text: String,
    /// What the stateless revision wants repeated in HTTP headers.
    pub routing: IndexMap<String, String>,
}

impl Message {
    pub fn initialized() -> Message {
        let text = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string();
        Message { id: None, text, routing: IndexMap::new() }
    }

    pub fn of(id: u64, request: &McpRequest, stateless: bool) -> Message {
        let mut meta = serde_json::Map::new();
        let (method, given) = match request {
            McpRequest::Greeting => ("initialize", introduction()),
            McpRequest::Tool(call) => {
                meta.extend(call.meta.iter().map(|(name, value)| (name.clone(), json!(value))));
                (CALL, format!(r#"{{"name":{},"arguments":{}}}"#, json!(call.tool), call.arguments))
            }
            McpRequest::Other { method, params } => (*method, params.clone().unwrap_or_else(|| "{}".into())),
        };
        let mut routing = IndexMap::new();
        if stateless {
            let own = [("protocolVersion", json!(NEWEST)), ("clientInfo", client()), ("clientCapabilities", json!({}))];
            meta.extend(own.map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value)));
            let name = Json::parse(&given).ok().and_then(|it| it.get("name").or(it.get("uri")).map(Json::plain));
            routing.insert("mcp-method".into(), method.into());
            routing.extend(name.map(|name| ("mcp-name".into(), header_safe(name))));
        }
        let own = given.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or_default().to_owned();
        let meta = (!meta.is_empty()).then(|| format!("\"_meta\":{}", Value::Object(meta)));
        let params: Vec<String> = Some(own).filter(|own| !own.is_empty()).into_iter().chain(meta).collect();
        let method = json!(method);
        let params = params.join(",");
        Message {
            id: Some(id),
            text: format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method},"params":{{{params}}}}}"#),
            routing,
        }
    }
}

fn header_safe(value: String) -> String {
    match value.bytes().all(|byte| byte.is_ascii_graphic()) && !value.starts_with("=?") {
        true => value,
        false => format!("=?base64?{}?=", STANDARD.encode(value)),
    }
}

/// What a server sends.
#[derive(Deserialize)]
pub struct Incoming<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl<'a> Incoming<'a> {
    pub fn read(text: &'a str) -> Option<Incoming<'a>> {
        serde_json::from_str(text).ok()
    }

    /// The request that it answers, and the answer.
    pub fn answer(&self) -> Option<(u64, Reply)> {
        let id = self.id.as_ref().filter(|_| self.method.is_none())?;
        let error = self.error.map(|error| format!("{{\"error\":{error}}}"));
        let body = error.or(self.result.map(|result| result.get().into()))?;
        Some((id.as_u64().or_else(|| id.as_str()?.parse().ok())?, Reply::Mcp(McpReply::new(body))))
    }

    /// Our answer, if it is a request. We offer no sampling, roots or elicitation.
    pub fn retort(&self) -> Option<String> {
        let (id, method) = self.id.as_ref().zip(self.method.as_deref())?;
        let refusal = json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "not offered" } });
        Some(if method == "ping" { json!({ "jsonrpc": "2.0", "id": id, "result": {} }) } else { refusal }.to_string())
    }
}
