//! Issues, shows and revokes the tickets that agents hand to sub-agents.

use wildmatch::WildMatch;

use super::AgentSession;
use super::bodies::{ConstraintBody, TicketBody};
use crate::contract::{Contract, Params};
use crate::domain::call::mask;
use crate::domain::log::event::EventKind;
use crate::domain::state::ticket::{Lineage, TicketReport};
use crate::domain::types::delegation::{Constraint, Delegation};
use crate::domain::types::step::Tier;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::TicketId;
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;
use crate::home::new_token;
use crate::store::MOST_CONFLICTS;

const PREFIX: &str = "idk_";
const USUAL_LIFE: Span = Span::minutes(15);

pub(super) fn id_in(token: &str) -> Option<TicketId> {
    token.strip_prefix(PREFIX)?.split_once('_')?.0.parse().ok()
}

/// An action or a read that a ticket would cover.
struct Covered<'a> {
    name: &'a str,
    tier: Tier,
    params: &'a Params,
    masked: &'a mask::Fields,
    masks_target: bool,
}

impl AgentSession {
    pub async fn issue(&self, asked: &Json) -> Result<TicketReport> {
        self.noting_refusal(self.try_to_issue(asked).await).await
    }

    async fn try_to_issue(&self, asked: &Json) -> Result<TicketReport> {
        let id = TicketId::new(self.clock.now(), self.rng.random());
        let (token, token_digest) = new_token(&*self.rng, &format!("{PREFIX}{id}"));
        let ticket = Delegation { token_digest, ..self.read_ticket(id, asked)? };
        self.check_scope(&ticket, &*self.contract().await?)?;
        self.ticket.iter().try_for_each(|parent| check_narrower(&ticket, parent))?;
        for _ in 0..MOST_CONFLICTS {
            if self.record(EventKind::TicketIssued { ticket: ticket.clone().into() }).await? {
                return Ok(TicketReport { token: Some(token), ..self.ticket_report(id).await? });
            }
            self.require_calls(ticket.max_calls).await?;
        }
        Err(Kind::Unavailable.because("too many requests draw on this ticket at once").hint("Try again."))
    }

    /// What it leaves out comes from the ticket that it is cut from.
    fn read_ticket(&self, id: TicketId, asked: &Json) -> Result<Delegation> {
        if asked.to_string().len() > limits::TICKET_BYTES {
            return Err(Kind::TooLarge.because(format!("a ticket may have {} KiB", limits::TICKET_BYTES >> 10)));
        }
        let asked = TicketBody::read(asked)?;
        let parent = self.ticket.as_ref().map(Lineage::own);
        let mut constraints = parent.map(|parent| parent.constraints.clone()).unwrap_or_default();
        for (path, ConstraintBody { min, max, one_of }) in asked.constraints {
            constraints.insert(path, Constraint { min, max, one_of });
        }
        let holder = asked.holder;
        if holder
            .as_ref()
            .is_some_and(|name| !self.directory.agent(name).is_ok_and(|it| it.tenant == self.agent.tenant))
        {
            return Err(Kind::Invalid.because("`holder` must be an agent of this tenant"));
        }
        let now = self.clock.now();
        let usual_end = parent.iter().fold(now + USUAL_LIFE, |end, parent| end.min(parent.expires_at));
        Ok(Delegation {
            id,
            tenant: self.agent.tenant.clone(),
            agent: self.agent.name.clone(),
            holder,
            parent: parent.map(|parent| parent.id),
            action: asked.action,
            targets: asked.targets.or_else(|| parent?.targets.clone()),
            fields: asked.fields.or_else(|| parent?.fields.clone()),
            constraints,
            max_calls: asked.max_calls.unwrap_or(1) as usize,
            issued_at: now,
            expires_at: asked.lifetime.map_or(usual_end, |life| now + life),
            token_digest: Default::default(),
            agent_token_digest: self.agent.token_digest,
        })
    }

    fn check_scope(&self, ticket: &Delegation, contract: &Contract) -> Result<()> {
        let all = covered(contract, &ticket.action);
        if all.is_empty() {
            return Err(Kind::Invalid
                .because(format!("`{}` names no action or read", clip(&ticket.action, 80)))
                .hint(suggest(&ticket.action, contract.actions.keys().chain(contract.reads.keys()))));
        }
        if let Some(beyond) = all.iter().find(|it| !self.may_use(it.name, it.tier)) {
            return Err(wider(format!("`{}` is not yours to use", beyond.name)));
        }
        for path in ticket.fields.iter().flatten().chain(ticket.constraints.keys()) {
            let name = path.split('.').next().unwrap_or_default();
            if !all.iter().any(|it| it.params.takes(name)) {
                let unknown = Kind::Invalid.because(format!("unknown parameter `{}`", clip(name, 80)));
                return Err(unknown.hint(suggest(name, all.iter().flat_map(|it| it.params.names()))));
            }
        }
        // A ticket's terms go into the chain, which is never erased.
        let is_masked =
            |path: &String| all.iter().any(|it| it.masked.holding(&Vec::from_iter(path.split('.'))).is_some());
        if ticket.constraints.keys().any(is_masked)
            || (ticket.targets.is_some() && all.iter().any(|it| it.masks_target))
        {
            return Err(Kind::Invalid.because("a ticket cannot name the values of a sensitive field"));
        }
        Ok(())
    }

    /// Reads the caller's ticket afresh, and so can tell why a commit that drew on it has failed.
    pub(super) async fn require_calls(&self, calls: usize) -> Result<()> {
        let Some(known) = &self.ticket else { return Ok(()) };
        match self.store.lineage(known.own().id).await? {
            now if now.is_revoked() => Err(Kind::Unauthenticated.because("this ticket has been revoked")),
            now => now.require_calls(calls),
        }
    }

    /// An agent sees those that it has issued or holds. A ticket sees itself and what was cut from it.
    pub async fn ticket_report(&self, id: TicketId) -> Result<TicketReport> {
        let lineage = self.store.lineage(id).await?;
        let own = lineage.own();
        let name = &self.agent.name;
        let sees = match &self.ticket {
            Some(ours) => lineage.all().any(|ticket| ticket.id == ours.own().id),
            None => own.tenant == self.agent.tenant && (own.agent == *name || own.holder.as_ref() == Some(name)),
        };
        let missing = || Kind::NotFound.because(format!("there is no ticket {id}"));
        sees.then(|| lineage.report(&self.directory, self.clock.now())).ok_or_else(missing)
    }

    pub async fn revoke(&self, id: TicketId) -> Result<TicketReport> {
        self.ticket_report(id).await?;
        Ok(self.registry.revoke_ticket(id, self.actor()).await?.report(&self.directory, self.clock.now()))
    }
}

fn covered<'a>(contract: &'a Contract, glob: &str) -> Vec<Covered<'a>> {
    let actions = contract.actions.values().map(|it| Covered {
        name: &it.name,
        tier: it.tier,
        params: &it.params,
        masked: &it.sensitive.fields,
        masks_target: it.target_is_sensitive(),
    });
    let reads = contract.reads.values().map(|it| Covered {
        name: &it.name,
        tier: Tier::Rewritable,
        params: &it.params,
        masked: &it.sensitive,
        masks_target: it.target_is_sensitive(),
    });
    let glob = WildMatch::new(glob);
    actions.chain(reads).filter(|it| glob.matches(it.name)).collect()
}

fn wider(why: String) -> Error {
    Kind::Forbidden.because(format!("a ticket can only be narrower than what its issuer holds: {why}"))
}

/// Each call is compared with the whole lineage anyway. This tells the issuer at once.
fn check_narrower(ticket: &Delegation, lineage: &Lineage) -> Result<()> {
    let parent = lineage.own();
    let target = ticket.targets.iter().flatten().find(|target| !parent.covers_target(Some(target)));
    let field = ticket.fields.iter().flatten().find(|field| !parent.covers_field(&Vec::from_iter(field.split('.'))));
    let looser = parent.constraints.iter().find(|(path, wide)| ticket.constraints[*path].exceeds(wide));
    match target.or(field).or(looser.map(|(path, _)| path)) {
        Some(what) => Err(wider(format!("`{}` goes beyond it", clip(what, 80)))),
        None if ticket.expires_at > parent.expires_at => Err(wider(format!("that ends at {}", parent.expires_at))),
        None if lineage.0.len() > limits::TICKET_DEPTH => {
            Err(Kind::Forbidden.because(format!("a ticket can be handed on only {} times", limits::TICKET_DEPTH)))
        }
        None => lineage.require_calls(ticket.max_calls),
    }
}
