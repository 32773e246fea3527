//! What has become of a ticket, and of those that it was cut from.

use serde::{Deserialize, Serialize};

use super::directory::Directory;
use crate::domain::types::delegation::Delegation;
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::ids::{Name, Tenant, TicketId};
use crate::domain::value::json::Json;
use crate::domain::value::text::count;
use crate::domain::value::time::Time;

/// A ticket, and what has become of it.
#[derive(Clone, Debug)]
pub struct Issued {
    pub ticket: Delegation,
    /// Its writes and reads, and the calls that it has handed on.
    pub spent: usize,
    pub revoked: bool,
}

/// A ticket, then the one that it was cut from, and so on. A call must fit them all.
#[derive(Clone, Debug)]
pub struct Lineage(pub Vec<Issued>);

crate::domain::words! {
    pub enum TicketStatus { Active, Spent, Expired, Revoked }
}

/// A ticket as agents and operators are shown it.
#[derive(Debug, Serialize, schemars::JsonSchema, Deserialize)]
#[schemars(rename = "Ticket")]
pub struct TicketReport {
    pub id: TicketId,
    /// Only when it is issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    pub status: TicketStatus,
    pub tenant: Tenant,
    pub agent: Name,
    pub holder: Option<Name>,
    pub parent: Option<TicketId>,
    pub action: String,
    pub targets: Option<Vec<String>>,
    pub fields: Option<Vec<String>>,
    pub constraints: Json,
    pub max_calls: usize,
    pub calls_left: usize,
    pub issued_at: Time,
    pub expires_at: Time,
}

impl Lineage {
    pub fn own(&self) -> &Delegation {
        &self.0[0].ticket
    }

    pub fn all(&self) -> impl Iterator<Item = &Delegation> {
        self.0.iter().map(|issued| &issued.ticket)
    }

    pub fn calls_left(&self) -> usize {
        self.own().max_calls.saturating_sub(self.0[0].spent)
    }

    pub fn is_revoked(&self) -> bool {
        self.0.iter().any(|issued| issued.revoked)
    }

    pub fn covers(&self, action: &str) -> bool {
        self.all().all(|ticket| ticket.covers(action))
    }

    pub fn status(&self, directory: &Directory, now: Time) -> TicketStatus {
        let own = self.own();
        let stands = directory.agent(&own.agent).is_ok_and(|agent| agent.token_digest == own.agent_token_digest);
        // Its revocation may be among the events that a restore has lost.
        match self.is_revoked() || !stands || directory.may_have_lost_events_after(own.issued_at) {
            true => TicketStatus::Revoked,
            false if now >= own.expires_at => TicketStatus::Expired,
            false if self.calls_left() == 0 => TicketStatus::Spent,
            false => TicketStatus::Active,
        }
    }

    pub fn permit(&self, action: &str, target: Option<&str>, params: &Json) -> Result<(), Error> {
        let refuse = |why| Kind::Forbidden.because(format!("the ticket does not allow this: {why}"));
        self.all().try_for_each(|ticket| ticket.permit(action, target, params).map_err(refuse))
    }

    pub fn require_calls(&self, calls: usize) -> Result<(), Error> {
        match self.calls_left() {
            left if left >= calls => Ok(()),
            left => Err(Kind::Forbidden
                .because(format!("the ticket has {} left, and this needs {calls}", count(left, "call")))
                .hint("Ask the agent that gave it for another.")),
        }
    }

    pub fn report(&self, directory: &Directory, now: Time) -> TicketReport {
        let own = self.own().clone();
        TicketReport {
            id: own.id,
            token: None,
            status: self.status(directory, now),
            constraints: Json::object(own.constraints.iter().map(|(path, bounds)| (path, bounds.as_json()))),
            tenant: own.tenant,
            agent: own.agent,
            holder: own.holder,
            parent: own.parent,
            action: own.action,
            targets: own.targets,
            fields: own.fields,
            max_calls: own.max_calls,
            calls_left: self.calls_left(),
            issued_at: own.issued_at,
            expires_at: own.expires_at,
        }
    }
}
