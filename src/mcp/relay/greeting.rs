//! The server's greeting as the client gets it, and results across the two families of revisions.

use serde_json::json;

use crate::connector::mcp::Session;
use crate::connector::mcp::jsonrpc::{Message, Object, Raw, raw};
use crate::connector::mcp::revision::{NEWEST_WITH_INITIALIZE, SERVER_KEY, STATELESS, VERSION_KEY, own_info};
use crate::mcp::actions::INSTRUCTIONS;

pub const TASKS: &str = "io.modelcontextprotocol/tasks";
const REVISIONS_WITH_INITIALIZE: [&str; 4] = [NEWEST_WITH_INITIALIZE, "2025-06-18", "2025-03-26", "2024-11-05"];

const UNSUPPORTED_REVISION: i32 = -32022;

/// The response to a stateless request of a revision that we do not speak.
pub fn refusal_of_revision(request: &Message) -> Option<Message> {
    let asked = request.meta().get::<String>(VERSION_KEY).filter(|asked| asked != STATELESS)?;
    let data = json!({ "supported": [STATELESS], "requested": asked });
    let error = json!({ "code": UNSUPPORTED_REVISION, "message": "Unsupported protocol version", "data": data });
    Some(Message { id: request.id.clone(), error: Some(raw(&error)), ..Message::default() })
}

/// The answer to an `initialize` with the parameters `asked`.
pub fn initialized(session: &Session, asked: &Object) -> Object {
    let mut result = with_own_part(session, session.is_stateless);
    if session.is_stateless {
        let known =
            asked.get::<String>("protocolVersion").filter(|it| REVISIONS_WITH_INITIALIZE.contains(&it.as_str()));
        result.0.retain(|key, _| ["capabilities", "instructions"].contains(&key.as_str()));
        result.set("protocolVersion", &known.as_deref().unwrap_or(NEWEST_WITH_INITIALIZE));
    }
    result.set("serverInfo", &server_info(session));
    result
}

/// The answer to `server/discover`.
pub fn discovered(session: &Session) -> Object {
    let mut result = with_own_part(session, !session.is_stateless);
    result.remove("protocolVersion");
    result.remove("serverInfo");
    result.set("supportedVersions", &Vec::from_iter([STATELESS].into_iter().chain(REVISIONS_WITH_INITIALIZE)));
    let mut meta = result.object("_meta");
    meta.set(SERVER_KEY, &server_info(session));
    result.set("_meta", &meta);
    result
}

fn server_info(session: &Session) -> Raw {
    session.server_info().unwrap_or_else(|| raw(&own_info()))
}

/// `is_translated` says that the client and the server are of different families, between which no notice can pass.
fn with_own_part(session: &Session, is_translated: bool) -> Object {
    let mut result = session.greeting.clone();
    let mut capabilities = result.object("capabilities");
    capabilities.set_if_absent("tools", &json!({}));
    if is_translated {
        capabilities.0.retain(|key, _| ["tools", "resources", "prompts", "completions"].contains(&key.as_str()));
        capabilities.0.values_mut().for_each(|flags| *flags = raw(&json!({})));
    }
    let mut extensions = capabilities.object("extensions");
    extensions.set_if_absent(TASKS, &json!({}));
    capabilities.set("extensions", &extensions);
    result.set("capabilities", &capabilities);

    let theirs = result.get::<String>("instructions");
    result.set("instructions", &Vec::from_iter(theirs.as_deref().into_iter().chain([INSTRUCTIONS])).join("\n\n"));
    result
}

/// Adds what the stateless revision wants in the result of `method`, where that is missing.
pub fn as_stateless(method: &str, result: &Raw) -> Raw {
    let mut result = Object::of(Some(result));
    result.set_if_absent("resultType", &"complete");
    if method.ends_with("/list") || ["resources/read", "server/discover"].contains(&method) {
        result.set_if_absent("ttlMs", &0);
        result.set_if_absent("cacheScope", &"private");
    }
    raw(&result)
}
