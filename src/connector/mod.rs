//! Reaches remote systems: finds the address and the credential for a call, keeps to each system's breaker and rate limit,
//! and carries the request over HTTP or MCP, or to the agent's own process.

mod breaker;
mod caller;
mod caller_probes;
mod dispatch;
mod endpoint;
mod http;
mod launch;
pub mod mcp;
mod mcp_launch;
mod oauth;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, Semaphore};

use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::Digest;
use crate::domain::value::json::Json;
use crate::domain::value::time::Time;
use crate::home::{Home, Keyring};
use crate::registry::Registry;
use crate::store::Store;
use launch::OwnLaunch;
use mcp::McpClient;

pub use breaker::{Admitted, Breaker, system_behind};
pub use caller::Caller;
pub use caller_probes::AskedProbe;
pub use http::url_of;
pub use http::{Network, Transport, authorities_in, authorities_in_file, root_cause};
pub use launch::Launch;
pub use mcp_launch::settled;

/// The one way to a remote system.
pub struct Connector {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub rng: Arc<dyn Rng>,
    pub keys: Keyring,
    pub registry: Arc<Registry>,
    pub home: Home,
    /// The variables that credentials come from.
    pub env: Json,
    pub transport: Arc<dyn Transport>,
    pub mcp: McpClient,
    /// By the id of their breaker.
    breaker_states: Mutex<HashMap<String, BreakerState>>,
    /// If this process is a guard, how it reaches its server.
    launch: OnceLock<OwnLaunch>,
}

impl Connector {
    pub fn new(
        registry: Arc<Registry>,
        rng: Arc<dyn Rng>,
        home: Home,
        env: Json,
        transport: Arc<dyn Transport>,
    ) -> Connector {
        Connector {
            store: registry.store.clone(),
            clock: registry.clock.clone(),
            keys: registry.keys.clone(),
            rng,
            registry,
            home,
            env,
            transport,
            mcp: McpClient::default(),
            breaker_states: Default::default(),
            launch: Default::default(),
        }
    }
}

/// What this process knows of one account of one system.
#[derive(Default)]
pub struct BreakerState {
    /// Until when it has asked us not to read.
    no_reads_until: Time,
    known_up_until: Time,
    /// The requests that it has answered with a 500 since it last took a write.
    failed_requests: HashSet<Digest>,
    /// For the writes that are out while it is not known to be up.
    half_open_permits: Option<Arc<Semaphore>>,
}
