//! rmcp reads a call's arguments into floats, and lets a duplicate key through. So they pass it as one string.

use indexmap::IndexMap;
use rmcp::model::JsonObject;
use serde_json::value::{RawValue, to_raw_value};
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};

use crate::agent::too_large;
use crate::connector::mcp::next_line;
use crate::domain::call::mcp;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;

const AS_WRITTEN: &str = "as_written";

type Fields<'a> = IndexMap<String, &'a RawValue>;

/// `message` with its arguments wrapped, if it calls a tool.
pub fn keep_digits(message: String) -> String {
    let wrapped = || {
        let mut outer: Fields = serde_json::from_str(&message).ok()?;
        serde_json::from_str::<String>(outer.get("method")?.get()).ok().filter(|method| method == mcp::CALL)?;
        let mut params: Fields = serde_json::from_str(outer.get("params")?.get()).ok()?;
        let written = params.get("arguments").map(|it| it.get()).filter(|it| *it != "null").unwrap_or("{}");
        let arguments = to_raw_value(&IndexMap::from([(AS_WRITTEN, written)])).ok()?;
        params.insert("arguments".into(), &arguments);
        let params = to_raw_value(&params).ok()?;
        outer.insert("params".into(), &params);
        Some(to_json(&outer))
    };
    wrapped().unwrap_or(message)
}

pub fn arguments(wrapped: Option<JsonObject>) -> Result<Json> {
    let written =
        wrapped.as_ref().and_then(|it| it.get(AS_WRITTEN)?.as_str()).ok_or_else(|| too_large(limits::BODY_BYTES))?;
    parse_arguments(written)
}

pub fn parse_arguments(written: &str) -> Result<Json> {
    match Json::parse(written)? {
        given @ Json::Object(_) => Ok(given),
        other => Err(Kind::Invalid.because(format!("a tool's arguments are an object, not {}", other.kind()))),
    }
}

/// The lines of `input`, each as [`keep_digits`] makes it.
pub fn from(input: impl AsyncRead + Unpin + Send + 'static) -> impl AsyncRead + Unpin + Send {
    let (mut ours, theirs) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let mut input = BufReader::new(input);
        while let Some(line) = next_message(&mut input).await {
            ours.write_all(format!("{line}\n").as_bytes()).await.ok()?;
        }
        Some(())
    });
    theirs
}

async fn next_message(input: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    Some(match next_line(input, limits::BODY_BYTES).await? {
        // Bytes that are not UTF-8 must not be sent on as something else.
        Ok(line) => String::from_utf8(line).map_or_else(|_| "not UTF-8".into(), |it| keep_digits(it.trim_end().into())),
        Err(id) => in_place_of_too_long(&id),
    })
}

/// A call with no arguments, which is answered as too large.
pub fn in_place_of_too_long(id: &Json) -> String {
    let meta =
        r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"","_meta":{meta}}}}}"#)
}
