//! Appends to the installation's chain, and revokes tickets.

use super::Registry;
use crate::contract::Contract;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::ticket::Lineage;
use crate::domain::types::principal::Rights;
use crate::domain::value::clock::Clock;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{Name, TicketId};
use crate::domain::value::payload::Payloads;
use crate::store::{Change, Guard, INSTALLATION_SCOPE, MOST_CONFLICTS};

/// For a change that has lost too many races.
pub fn directory_keeps_changing() -> Error {
    Kind::Conflict.because("the directory keeps changing").hint("Try again.")
}

impl Registry {
    /// False if the directory is no longer at `version`.
    pub async fn append(&self, by: Actor, version: i64, events: Vec<EventKind>, payloads: Payloads) -> Result<bool> {
        let entries = events.into_iter().map(|what| Entry::outside_run(self.clock.now(), by.clone(), what));
        let mut change = Change::outside_run(Chain::Installation, entries.collect());
        change.guards = vec![Guard::Head(version)];
        change.payloads = payloads;
        Ok(self.store.commit(change).await?.is_ok())
    }

    /// Ends each sign-in of `operator` that still runs.
    pub async fn sign_out(&self, by: Actor, operator: &Name, why: &str) -> Result<()> {
        for _ in 0..MOST_CONFLICTS {
            let directory = self.directory().await?;
            let event = EventKind::SignedOut { operator: operator.clone(), why: why.into() };
            if !directory.is_signed_in(operator, self.clock.now())
                || self.append(by.clone(), directory.version, vec![event], Payloads::default()).await?
            {
                return Ok(());
            }
        }
        Err(directory_keeps_changing())
    }

    /// Leaves a person who signs in only the rights that are kept. If they lose any, they must sign in again.
    pub async fn take_rights(
        &self,
        by: Actor,
        name: &Name,
        is_kept: impl Fn(&String, &Rights) -> bool,
        why: &str,
    ) -> Result<()> {
        for _ in 0..MOST_CONFLICTS {
            let directory = self.directory().await?;
            let Some(known) = directory.operators.get(name) else { return Ok(()) };
            let operator = known.with_rights(&is_kept);
            if operator == *known {
                return Ok(());
            }
            let events = vec![
                EventKind::OperatorSet { operator },
                EventKind::SignedOut { operator: name.clone(), why: why.into() },
            ];
            if self.append(by.clone(), directory.version, events, Payloads::default()).await? {
                return Ok(());
            }
        }
        Err(directory_keeps_changing())
    }

    /// What was cut from it ends too, and what waits under any of them is not sent.
    pub async fn revoke_ticket(&self, id: TicketId, by: Actor) -> Result<Lineage> {
        let issued = self.store.ticket(id).await?;
        if !issued.revoked {
            let entry = Entry::outside_run(self.clock.now(), by, EventKind::TicketRevoked { ticket: id });
            let _ = self.store.commit(Change::outside_run(Chain::Tenant(issued.ticket.tenant), vec![entry])).await?;
        }
        self.store.lineage(id).await
    }
}

impl Registry {
    pub fn has_draft(&self, directory: &Directory, name: &str, text: &str) -> Result<bool> {
        let named = self.keys.require()?.payload(INSTALLATION_SCOPE, &text).commitment();
        Ok(directory.contracts.last().and_then(|edition| edition.drafts.get(name)) == Some(&named))
    }

    /// Records `text` as the draft for `system`, unless it is that already. `may` sees the contract that it would join.
    pub async fn record_draft(
        &self,
        agent: &Name,
        system: &str,
        text: &str,
        may: impl Fn(&Contract) -> Result<()>,
    ) -> Result<()> {
        let mut payloads = Payloads::default();
        let named = payloads.insert(self.keys.require()?.payload(INSTALLATION_SCOPE, &text));
        for _ in 0..MOST_CONFLICTS {
            let directory = self.directory().await?;
            if self.has_draft(&directory, system, text)? {
                return Ok(());
            }
            Contract::parse(text, "the draft for this server")?;
            may(&*self.contract(directory.contract_version()).await?)?;
            let what = EventKind::ServerDrafted {
                version: directory.contract_version() + 1,
                system: system.into(),
                text: named,
            };
            self.append(Actor::Agent(agent.clone()), directory.version, vec![what], payloads.clone()).await?;
        }
        Err(directory_keeps_changing())
    }
}
