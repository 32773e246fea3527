//! What agents can do: propose runs within their grants, follow and cancel them, read, and hand out tickets.

mod admit;
mod amend;
mod auth;
mod bodies;
mod callbacks;
mod caller_bodies;
mod compensate;
mod fields;
mod follow;
mod functions;
mod gates;
mod held_calls;
mod intent;
mod list;
mod plan;
mod quota;
mod reads;
mod submission;
pub mod table;
mod tickets;
mod versions;

use std::sync::Arc;

use crate::app::App;
use crate::connector::Connector;
use crate::domain::call::mask::Masker;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::ticket::Lineage;
use crate::domain::types::principal::Agent;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{Name, TicketId};
use crate::home::Keyring;
use crate::integrity::Integrity;
use crate::planner::Planning;
use crate::registry::Registry;
use crate::runs::Runs;
use crate::store::{Change, Guard, Store};

pub use admit::Accepted;
pub use auth::Pass;
pub use bodies::Shape;
pub use callbacks::take_callback;
pub use caller_bodies::{BeginBody, ReportBody};
pub use follow::Delivery;
pub use functions::Functions;
pub use functions::Tasks;
pub use list::{PageOfRuns, RunList};
pub use reads::Found;
pub use submission::{Submission, too_large};

/// One agent at the door, with the directory that let it in.
pub struct AgentSession {
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
    rng: Arc<dyn Rng>,
    keys: Keyring,
    registry: Arc<Registry>,
    connector: Arc<Connector>,
    runs: Arc<Runs>,
    planning: Arc<Planning>,
    integrity: Arc<Integrity>,
    directory: Arc<Directory>,
    /// Whose grant applies.
    agent: Agent,
    /// Who acts: that agent, or the holder of its ticket.
    caller: Name,
    ticket: Option<Lineage>,
    guarding: Option<Guarding>,
}

impl AgentSession {
    fn new(app: &App, directory: Arc<Directory>, caller: Name, agent: Agent, ticket: Option<Lineage>) -> AgentSession {
        AgentSession {
            store: app.store.clone(),
            clock: app.setup.clock.clone(),
            rng: app.setup.rng.clone(),
            keys: app.keys.clone(),
            registry: app.registry.clone(),
            connector: app.connector.clone(),
            runs: app.runs.clone(),
            planning: app.planning.clone(),
            integrity: app.integrity.clone(),
            directory,
            agent,
            caller,
            ticket,
            guarding: None,
        }
    }

    async fn noting_refusal<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(Error { kind: Kind::Forbidden | Kind::AskTheUser, cause, .. }) = &outcome {
            let what =
                EventKind::RequestRefused { why: cause.clone(), rules_version: self.directory.contract_version() };
            self.record(what).await?;
        }
        outcome
    }

    /// Appends an event that belongs to no run. False if the ticket that it draws on does not allow it.
    async fn record(&self, what: EventKind) -> Result<bool> {
        self.record_if(Entry::outside_run(self.clock.now(), self.actor(), what), Vec::new()).await
    }

    /// The same, and false too if one of `guards` does not hold.
    async fn record_if(&self, entry: Entry, guards: Vec<Guard>) -> Result<bool> {
        let mut change = Change::outside_run(Chain::Tenant(self.agent.tenant.clone()), vec![entry]);
        change.guards = guards;
        Ok(self.store.commit(change).await?.is_ok())
    }

    fn actor(&self) -> Actor {
        Actor::Agent(self.caller.clone())
    }

    fn ticket_id(&self) -> Option<TicketId> {
        self.ticket.as_ref().map(|ticket| ticket.own().id)
    }

    fn masker(&self) -> Result<Masker<'_>> {
        Ok(self.keys.require()?.masker(self.agent.tenant.clone()))
    }
}

/// The system that a guard stands in front of.
#[derive(Clone)]
pub struct Guarding {
    pub system: String,
    pub launch: Option<Digest>,
}
