//! Opens an incident, adds a note to one, or closes one.

use crate::store::Reader;
use jiff::tz::TimeZone;

use super::Worker;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, EventKind, Proposal};
use crate::domain::projection::filter::Filter;
use crate::domain::projection::query::Query;
use crate::domain::state::run::{Input, Origin, Run};
use crate::domain::types::claim::require_words;
use crate::domain::types::command::{Command, CommandKind, SignedCommand, carried_out_before};
use crate::domain::types::decision::Signed;
use crate::domain::types::incident::IncidentChange;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, Name, RunId, Tenant};
use crate::domain::value::payload::Payloads;
use crate::store::{Change, DecisionState, ListFilter};

/// An order on an incident, whose signature and roles have been checked.
struct Verified<'a> {
    /// That of its row among the waiting decisions.
    id: DecisionId,
    handed: &'a SignedCommand,
    order: Command,
    signed: Signed,
    incident: RunId,
    tenant: Tenant,
    text: String,
}

impl Worker {
    pub(super) async fn change_incident(&self, id: DecisionId, handed: &SignedCommand) -> Result<()> {
        self.integrity.require_unheld(true).await?;
        let directory = self.registry.directory().await?;
        let (order, signed) = handed.verify(&directory, self.clock.now())?;
        let CommandKind::Incident { incident, tenant, change, text } = order.command.clone() else { return Ok(()) };
        order.command.permit(directory.operator(&order.operator)?, Some(&tenant))?;
        let verified = Verified { id, handed, order, signed, incident, tenant, text };
        match change {
            IncidentChange::Opened => self.open_incident(verified, directory.contract_version()).await,
            IncidentChange::Noted | IncidentChange::Closed => self.add_to_incident(verified, change).await,
        }
    }

    async fn add_to_incident(&self, verified: Verified<'_>, change: IncidentChange) -> Result<()> {
        let Verified { id, handed, order, mut signed, incident, tenant, mut text } = verified;
        let actor = Actor::Operator(order.operator);
        let mut payloads = Payloads::default();
        if change == IncidentChange::Noted || !text.is_empty() {
            require_words(&text, "a note")?;
        }
        let mut masker = self.planning.typed_masker_for(&tenant, &text).await?;
        masker.mask(&mut text);
        handed.typed.iter().try_for_each(|typed| masker.keep_or_withhold(typed, &mut signed, &mut payloads))?;
        let held = self.hold(incident).await?;
        let mut run = held.run.lock().await;
        match run.incident.as_ref().filter(|_| run.proposal.tenant == tenant) {
            None => return Err(Kind::NotFound.because(format!("there is no incident {incident}"))),
            Some(it) if !it.is_open && change == IncidentChange::Closed => {
                return Err(Kind::Conflict.because("this incident is closed already"));
            }
            Some(_) => {}
        }
        let input = Input::Noted(EventKind::IncidentChanged { id: order.id, change, text, signed }.into());
        let attach = |change: &mut Change| {
            change.decision = Some((id, DecisionState::DONE));
            change.payloads = payloads.clone();
        };
        self.runs.apply(&mut run, &input, &actor, attach).await.map(drop)
    }

    /// `query` with hashes for its masked values. It fails if that would find fewer writes, as it does where a value is
    /// masked in one write and plain in another.
    async fn stored_form_of(&self, query: Query, tenant: &Tenant, operator: &Name) -> Result<String> {
        let count = async |query: &Query| {
            let reader = Reader::of(operator, &*self.registry.directory().await?);
            let filter = ListFilter {
                tenants: vec![tenant.clone()],
                typed: Filter::of(query)?,
                reader,
                now: self.clock.now(),
                zone: TimeZone::UTC,
            };
            self.store.count_writes(&filter, usize::MAX).await
        };
        let stored = query.clone().without_masked_values();
        if count(&stored).await? != count(&query).await? {
            return Err(Kind::Invalid
                .because(
                    "the query holds a value that is masked in some writes and not in others, so it cannot be stored",
                )
                .hint("Find these writes in another way, such as by for:, target: or since:."));
        }
        Ok(stored.to_string())
    }

    async fn open_incident(&self, verified: Verified<'_>, contract_version: u32) -> Result<()> {
        let Verified { id, handed, order, mut signed, incident, tenant, text } = verified;
        let actor = Actor::Operator(order.operator.clone());
        let mut payloads = Payloads::default();
        let mut title: String = handed.read_values()?;
        require_words(&title, "the title of an incident")?;
        require_words(&text, "the query of an incident")?;
        if !self.store.heads().await?.iter().any(|(chain, _)| *chain == Chain::Tenant(tenant.clone()).to_string()) {
            return Err(Kind::NotFound.because(format!("the tenant {tenant} has no writes")));
        }
        let mut masker = self.planning.typed_masker_for(&tenant, &title).await?;
        masker.mask(&mut title);
        handed.values.iter().try_for_each(|typed| masker.keep_or_withhold(typed, &mut signed, &mut payloads))?;

        // A masked value in the query is kept only as the hash that finds it.
        let query = self.runs.with_masked_values(Query::parse_whole(&text)?, std::slice::from_ref(&tenant)).await?;
        Filter::of(&query)?;
        let text = if query.0.iter().all(|part| part.masked.is_empty()) {
            payloads.extend(handed.typed.clone());
            text
        } else {
            signed.withheld.extend(order.typed);
            self.stored_form_of(query, &tenant, &order.operator).await?
        };
        self.require_unused(incident).await?;
        let proposal = Proposal::without_steps(tenant, order.operator.clone(), contract_version);
        let proposal = Proposal { goal: Some(title), requester: Some(order.operator), ..proposal };
        let origin = Origin { id: incident, proposal, on_behalf_of: None };
        let opened = EventKind::IncidentChanged { id: order.id, change: IncidentChange::Opened, text, signed };
        let (run, entries) = Run::open_incident(origin, opened, actor, self.clock.now())?;
        let mut change = Change::of_run(&run, entries);
        change.payloads = payloads;
        change.decision = Some((id, DecisionState::DONE));
        self.store.commit(change).await?.map_err(|_| carried_out_before())
    }
}
