//! A call to a remote system: where it goes, what is sent, how its reply is judged, and what must not be recorded of it.

pub mod encoding;
pub mod endpoint;
pub mod failure_report;
pub mod file;
pub mod function;
pub mod graphql;
pub mod http;
pub mod mask;
pub mod mcp;
pub mod message;
pub mod outcome;
pub mod params;
pub mod secret;
pub mod webhook_signature;
pub mod wire;
pub mod xml;
