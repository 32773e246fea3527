//! The tickets that agents have made for their sub-agents.

use super::local::LocalService;
use crate::domain::log::event::Actor;
use crate::domain::state::ticket::TicketReport;
use crate::domain::types::principal::Role;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::TicketId;

impl LocalService {
    /// The newest first.
    pub(super) async fn tickets(&self, limit: usize) -> Result<Vec<TicketReport>> {
        let mut reports = Vec::new();
        for id in self.store.tickets(&self.operator().await?.tenants, limit).await? {
            reports.push(self.ticket(id).await?);
        }
        Ok(reports)
    }

    /// Another tenant's ticket is not told apart from one that does not exist.
    pub(super) async fn ticket(&self, id: TicketId) -> Result<TicketReport> {
        let report = self.store.lineage(id).await?.report(&*self.registry.directory().await?, self.clock.now());
        if !self.operator().await?.sees(&report.tenant) {
            return Err(Kind::NotFound.because(format!("there is no ticket {id}")));
        }
        Ok(report)
    }

    pub(super) async fn revoke_ticket(&self, id: TicketId) -> Result<()> {
        let visible = self.ticket(id).await?;
        self.keys.require()?;
        self.operator().await?.require(Role::Admin)?;
        self.registry.revoke_ticket(visible.id, Actor::Operator(self.name.clone())).await.map(drop)
    }
}
