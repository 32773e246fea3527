//! MCP for agents: the contract's actions as tools, or a guard in front of another server. No tool decides a case.

mod actions;
mod answer;
mod calls;
mod client;
mod deadline;
mod digits;
mod guard;
mod handler;
mod held;
mod json;
mod own_queue;
mod queue;
mod reach;
mod relay;
mod request;
mod team;
mod upstream;

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use crate::agent::{AgentSession, Pass};
use crate::app::App;
use crate::domain::call::mcp::ON_BEHALF_OF;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use guard::Guard;

pub use digits::keep_digits;
pub use reach::Wanted;
pub use relay::{GuardedServers, Relay};
pub use team::{TeamGuard, TeamServer};
pub use upstream::survey;

#[derive(Clone)]
pub struct Face {
    pub app: Arc<App>,
    pub pass: Pass,
    /// What the client's settings say. It overrides the model's word.
    pub on_behalf_of: Option<String>,
    /// Without one, the contract's actions are offered.
    guard: Option<Arc<Guard>>,
    /// The trace context of the request that it answers.
    pub(super) trace: BTreeMap<&'static str, String>,
}

impl Face {
    pub fn new(app: Arc<App>, pass: Pass, on_behalf_of: Option<String>) -> Face {
        Face { app, pass, on_behalf_of, guard: None, trace: BTreeMap::new() }
    }

    /// This face for one request, whose `_meta` has the texts that `meta` gives. That may name a user, unless the
    /// client's settings name one.
    pub(super) fn for_meta(&self, meta: impl Fn(&str) -> Option<String>) -> Face {
        let trace = ["traceparent", "tracestate"].into_iter().filter_map(|name| Some((name, meta(name)?))).collect();
        Face { on_behalf_of: self.on_behalf_of.clone().or_else(|| meta(ON_BEHALF_OF)), trace, ..self.clone() }
    }

    /// Serves until its input ends.
    pub async fn on_stdio(self) -> Result<()> {
        use rmcp::service::ServerInitializeError::ConnectionClosed;
        match self.serve((digits::from(tokio::io::stdin()), tokio::io::stdout())).await {
            Ok(running) => drop(running.waiting().await),
            Err(ConnectionClosed(_)) => {}
            Err(error) => return Err(Kind::Malformed.because(format!("the client does not speak MCP: {error}"))),
        }
        Ok(())
    }

    /// Keeps no session, so any server of a team can answer any request.
    pub fn over_http(self) -> StreamableHttpService<Face, NeverSessionManager> {
        // The token stands in for the check of the host's name, which a proxy would fail.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(limits::BODY_BYTES * 3)
            .disable_allowed_hosts()
            .enforce_origin_validation();
        StreamableHttpService::new(move || Ok(self.clone()), Arc::default(), config)
    }

    async fn session(&self) -> Result<AgentSession> {
        let session = AgentSession::open(&self.app, &self.pass).await?;
        Ok(self.guard.iter().fold(session, |session, guard| session.guarding(guard.guarding.clone())))
    }
}
