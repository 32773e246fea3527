//! The two families of the protocol's revisions.
//!
//! Up to 2025-11-25, a session begins with `initialize`. The revision 2026-07-28 is stateless: each request says in its
//! `_meta` who asks, and over HTTP it repeats parts of itself in headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::jsonrpc::{Message, Object, raw};
use crate::domain::call::http::Headers;
use crate::domain::value::json::Json;

pub const STATELESS: &str = "2026-07-28";
pub const NEWEST_WITH_INITIALIZE: &str = "2025-11-25";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const SESSION_HEADER: &str = "mcp-session-id";

/// How indoubt names itself, as a client or as a server.
pub fn own_info() -> Value {
    json!({ "name": "indoubt", "version": env!("CARGO_PKG_VERSION") })
}

/// The parameters of `initialize` for a session that no client is behind.
pub fn own_introduction(has_roots: bool) -> Object {
    let capabilities = if has_roots { json!({ "roots": {} }) } else { json!({}) };
    let mut params = Object::default();
    params.set("protocolVersion", &NEWEST_WITH_INITIALIZE);
    params.set("capabilities", &capabilities);
    params.set("clientInfo", &own_info());
    params
}

/// Makes `request` one of the server's own revision.
pub fn fit(request: &mut Message, is_stateless: bool) {
    let mut params = request.params();
    let mut meta = params.object("_meta");
    if is_stateless {
        meta.set_if_absent(VERSION_KEY, &STATELESS);
        meta.set_if_absent(CLIENT_KEY, &own_info());
        meta.set_if_absent(CAPABILITIES_KEY, &json!({}));
    } else if meta.has(VERSION_KEY) {
        for key in [VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY] {
            meta.remove(key);
        }
    } else {
        return;
    }
    params.set("_meta", &meta);
    request.params = Some(raw(&params));
}

/// What a stateless request repeats in HTTP headers. `schema` is that of the tool that it calls.
pub fn routing_headers(request: &Message, schema: Option<&Json>) -> Headers {
    let params = request.params();
    let mut headers = Headers::from([("mcp-method".into(), request.method().into())]);
    if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| params.get::<String>(key)) {
        headers.insert("mcp-name".into(), header_safe(name));
    }
    if let Some((schema, arguments)) = schema.zip(params.get::<Json>("arguments")) {
        add_param_headers(schema, &arguments, &mut headers);
    }
    headers
}

fn add_param_headers(schema: &Json, arguments: &Json, headers: &mut Headers) {
    for (name, property) in schema.get("properties").into_iter().flat_map(Json::fields) {
        let header = property.get("x-mcp-header").and_then(Json::as_str);
        match (header, arguments.get(name)) {
            (_, Some(inner @ Json::Object(_))) => add_param_headers(property, inner, headers),
            (Some(header), Some(value @ (Json::String(_) | Json::Number(_) | Json::Bool(_)))) => {
                headers.insert(format!("mcp-param-{}", header.to_ascii_lowercase()), header_safe(value.plain()));
            }
            _ => {}
        }
    }
}

fn header_safe(value: String) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if is_plain && !value.starts_with("=?") { value } else { format!("=?base64?{}?=", STANDARD.encode(value)) }
}
