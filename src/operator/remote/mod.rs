//! The operator service over HTTP: what goes over the wire, and the client. `api/operators.rs` is the server.

mod client;
mod protocol;
mod server_clock;

pub use client::{Patience, RemoteService, ServerAddress};
pub use protocol::{CALL_PATH, Call, Challenge, HELLO_PATH, Hello, Proof, SIGN_IN_PATH, STALE};
