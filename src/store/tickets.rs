//! Tickets, and how much of each is spent.

use super::Store;
use super::pool::Transaction;
use super::sql::{Row, among, sql, text};
use crate::domain::chain::Chain;
use crate::domain::error::{Kind, Result};
use crate::domain::event::{Event, What};
use crate::domain::ids::{Tenant, TicketId};
use crate::domain::limits;
use crate::domain::ticket::{Issued, Lineage};

pub(super) async fn has_room(db: &mut Transaction, ticket: TicketId, calls: usize) -> Result<bool> {
    let query = "SELECT id FROM tickets WHERE id = ? AND revoked = 0 AND spent + ? <= max_calls";
    Ok(sql(query, [text(ticket), calls.into()]).first(db, |_| Ok(())).await?.is_some())
}

/// `seq` is the event's.
pub(super) async fn follow(db: &mut Transaction, what: &What, seq: i64) -> Result<()> {
    if let Some((ticket, calls)) = what.spends() {
        sql("UPDATE tickets SET spent = spent + ? WHERE id = ?", [calls.into(), text(ticket)]).run(&mut *db).await?;
    }
    let statement = match what {
        What::TicketIssued { ticket } => sql(
            "INSERT INTO tickets VALUES (?, ?, ?, ?, 0, 0)",
            [text(ticket.id), text(&ticket.tenant), seq.into(), ticket.max_calls.into()],
        ),
        What::TicketRevoked { ticket } => sql("UPDATE tickets SET revoked = 1 WHERE id = ?", [text(ticket)]),
        _ => return Ok(()),
    };
    statement.run(db).await.map(drop)
}

impl Store {
    pub async fn ticket(&self, id: TicketId) -> Result<Issued> {
        let read = |row: &Row| Ok((row.parsed("tenant")?, row.int("seq")?, row.count("spent")?, row.int("revoked")?));
        let row = sql("SELECT * FROM tickets WHERE id = ?", [text(id)]).first(&self.readers, read).await?;
        let (tenant, seq, spent, revoked) =
            row.ok_or_else(|| Kind::NotFound.because(format!("there is no ticket {id}")))?;
        let stored = self.event_at(&Chain::Tenant(tenant), seq).await?.filter(|stored| self.is_sound(stored));
        match stored.map(|stored| Event::read(stored.body.as_bytes())).transpose()?.map(|event| event.entry.what) {
            Some(What::TicketIssued { ticket }) if ticket.id == id => {
                Ok(Issued { ticket: *ticket, spent, revoked: revoked != 0 })
            }
            _ => Err(Kind::Damaged
                .because(format!("no event that verifies has issued the ticket {id}"))
                .hint("Run `indoubt audit verify`.")),
        }
    }

    pub async fn lineage(&self, id: TicketId) -> Result<Lineage> {
        let mut all = vec![self.ticket(id).await?];
        while let Some(parent) = all[all.len() - 1].ticket.parent.filter(|_| all.len() <= limits::TICKET_DEPTH) {
            all.push(self.ticket(parent).await?);
        }
        Ok(Lineage(all))
    }

    /// The newest first. No tenants means all.
    pub async fn tickets(&self, tenants: &[Tenant], limit: usize) -> Result<Vec<TicketId>> {
        among(sql("SELECT id FROM tickets WHERE 1 = 1", []), "tenant", tenants)
            .and("ORDER BY id DESC LIMIT ?", [limit.into()])
            .all(&self.readers, |row| row.parsed("id"))
            .await
    }
}
