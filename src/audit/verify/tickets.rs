//! Checks that no ticket's row has been given back its calls, or had its revocation taken off.

use std::collections::BTreeMap;

use super::{Break, BreakKind};
use crate::domain::error::{Kind, Result};
use crate::domain::event::What;
use crate::domain::ids::TicketId;
use crate::store::Store;

/// The calls that each ticket has spent, and whether it is revoked.
#[derive(Default)]
pub struct Tickets(BTreeMap<TicketId, (usize, bool)>);

impl Tickets {
    pub fn follow(&mut self, what: &What) {
        what.spends().into_iter().for_each(|(ticket, calls)| self.0.entry(ticket).or_default().0 += calls);
        if let What::TicketRevoked { ticket } = what {
            self.0.entry(*ticket).or_default().1 = true;
        }
    }

    /// A row may be ahead of the events that were read, since the store is in use.
    pub async fn first_break(&self, store: &Store) -> Result<Option<Break>> {
        for (id, (spent, revoked)) in &self.0 {
            match store.ticket(*id).await {
                Ok(row) if row.spent >= *spent && row.revoked >= *revoked => {}
                Err(error) if error.kind == Kind::Unavailable => return Err(error),
                _ => {
                    return Ok(Some(
                        BreakKind::BadRow.because(format!("the row of ticket {id} is not what its events give")),
                    ));
                }
            }
        }
        Ok(None)
    }
}
