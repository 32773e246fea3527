//! Gathers and seals the evidence of a run, or of an incident's runs.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::Integrity;
use crate::domain::log::anchor::Anchor;
use crate::domain::log::bundle::{Contents, Extent, Link, Seal, Shown};
use crate::domain::log::chain::{Chain, Purpose, Sealer};
use crate::domain::log::event::{Actor, Event, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Run;
use crate::domain::types::decision::{self, Signed};
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, PolicyId, RunId, Tenant};
use crate::domain::value::limits::BULK_WRITES;
use crate::domain::value::payload::{Commitment, Payload};
use crate::domain::value::text::grouped;
use crate::store::Stored;

/// Those of an incident's writes, and of their corrections.
const MOST_RUNS: usize = 4 * BULK_WRITES;

impl Integrity {
    /// Signs what the audit log holds of `run` and `other_runs` now. It is anchored first, if it is not yet.
    pub async fn seal(&self, run: RunId, other_runs: Vec<RunId>, with_others: bool) -> Result<Signed> {
        if other_runs.len() > MOST_RUNS {
            return Err(Kind::TooLarge.because(format!("a bundle holds at most {} runs", grouped(MOST_RUNS))));
        }
        self.require_unheld(true).await?;
        let chain = Chain::Tenant(self.store.run(run).await?.proposal.tenant);
        let mut seqs = Vec::new();
        for id in IndexSet::<_>::from_iter([&run].into_iter().chain(&other_runs)) {
            let events = self.store.record_of(*id).await?;
            if events.is_empty() || events.iter().any(|event| event.chain != chain.to_string()) {
                return Err(Kind::NotFound.because(format!("there is no run {id} of the same tenant")));
            }
            seqs.extend(events.iter().map(|event| event.seq));
        }
        let first_seq = seqs.iter().copied().min().unwrap_or(0);
        let last_seq = seqs.iter().copied().max().unwrap_or(0);
        let directory = self.registry.directory().await?;
        let anchor = match self.first_anchor_over(&chain, last_seq, &directory).await? {
            Some(anchor) => anchor,
            None => self.anchor().await?.anchor,
        };
        let anchor = anchor.only(&chain);
        let roster_seq = directory.version;
        let extent = Extent { run, other_runs, chain, first_seq, last_seq, roster_seq, with_others, anchor };
        let statement =
            to_json(&Seal { contents: self.gather(&extent).await?.digest(), extent, sealed_at: self.clock.now() });
        let signature = self.keys.require()?.sign(Purpose::Bundle, statement.as_bytes())?;
        Ok(Signed::new(statement, signature))
    }

    /// The earliest one says the most, and needs the fewest digests.
    async fn first_anchor_over(&self, chain: &Chain, seq: i64, directory: &Directory) -> Result<Option<Anchor>> {
        let own =
            self.places()?.swap_remove(0).anchors(&*self.connector.transport, &self.connector.env).await?.flatten();
        let covers = |anchor: &Anchor| {
            let head = anchor.head(chain).filter(|head| head.seq >= seq);
            !directory.is_before_loss(anchor.anchored_at) && head.is_some()
        };
        let signed =
            |anchor: &Anchor| anchor.head(chain).is_some_and(|head| anchor.vouches_for(head, &directory.public_keys()));
        Ok(own
            .filter(|anchor| Some(anchor.installation) == directory.installation)
            .take_while(covers)
            .last()
            .filter(signed))
    }

    pub async fn gather(&self, extent: &Extent) -> Result<Contents> {
        let head = extent.anchor.head(&extent.chain).filter(|head| head.seq >= extent.last_seq);
        let broken = || {
            Kind::Damaged
                .because(format!("the chain {} does not lead to an anchor", extent.chain))
                .hint("Run `indoubt audit verify`.")
        };
        let head = head.ok_or_else(broken)?;
        let mut own: IndexMap<String, (RunId, Vec<Event>)> =
            extent.runs().map(|run| (run.to_string(), (run, Vec::new()))).collect();
        let (previous, events, last) = self
            .links(&extent.chain, extent.first_seq, head.seq, |stored| {
                let Some((_, events)) = own.get_mut(&stored.run).filter(|_| stored.seq <= extent.last_seq) else {
                    return Ok(false);
                };
                events.push(Event::read(stored.body.as_bytes())?);
                Ok(true)
            })
            .await?;
        if last != head.hash {
            return Err(broken());
        }
        let mut concerned = Concerned::default();
        let mut payloads = Vec::new();
        for (id, events) in own.values() {
            let numbered: Vec<Event> = events.iter().filter(|event| event.entry.n > 0).cloned().collect();
            let run = Run::from_events(*id, &numbered)?;
            concerned.add(&run, &numbered);
            payloads.extend(self.evidence(&run, events, extent.with_others).await?);
        }
        let needed = |stored: &Stored| Ok(concerned.with(&Event::read(stored.body.as_bytes())?));
        let (_, installation, _) = self.links(&Chain::Installation, 1, extent.roster_seq, needed).await?;
        Ok(Contents { installation, previous, events, payloads })
    }

    /// The hash before them, the events `from..=to`, and the hash of the last.
    async fn links(
        &self,
        chain: &Chain,
        from: i64,
        to: i64,
        mut shows: impl FnMut(&Stored) -> Result<bool>,
    ) -> Result<(Digest, Vec<Link>, Digest)> {
        let mut links = Vec::new();
        let mut first = None;
        let mut last = None;
        while from + (links.len() as i64) <= to {
            let page = self.store.chain_page(&chain.to_string(), from + links.len() as i64 - 1).await?;
            if page.is_empty() {
                return Err(Kind::Damaged.because(format!("the chain {chain} ends before event {to}")));
            }
            for event in page.into_iter().take_while(|event| event.seq <= to.max(from)) {
                let follows =
                    event.seq == from + links.len() as i64 && last.is_none_or(|last| event.previous == Some(last));
                let hash =
                    event.hash.filter(|_| follows && self.store.is_sound(&event)).ok_or_else(|| event.broken())?;
                first = first.or(event.previous);
                last = Some(hash);
                links.push(match shows(&event)? {
                    true => {
                        let signature = Some(event.signature).filter(|_| *chain == Chain::Installation);
                        Link::Shown(Shown { body: event.body, hash, signature })
                    }
                    false => Link::Hidden(Digest::of(&[event.body.as_bytes()])),
                });
            }
        }
        Ok((first.unwrap_or_default(), links, last.unwrap_or_default()))
    }

    async fn evidence(&self, run: &Run, events: &[Event], with_others: bool) -> Result<Vec<Payload>> {
        let mut wanted: IndexSet<Commitment> = events.iter().flat_map(Event::payloads).collect();
        let archive = run.removed.as_ref().and_then(|(_, archive)| archive.as_ref());
        let found = self.payloads_of(run.id, wanted.iter().copied().collect(), archive).await?;
        let of_others = |event: &Event| match &event.entry.kind {
            // A probe's list has every record that the system cares to show.
            EventKind::StepProbed { observation, .. } => observation.exchanges,
            EventKind::CaseOpened { batch: Some(terms), .. } if terms.collected => Some(terms.manifest),
            EventKind::CaseDecided { shown, .. } => {
                found.get::<decision::Shown>(*shown).is_some_and(|it| it.shows_other_runs).then_some(*shown)
            }
            _ => None,
        };
        let withheld: HashSet<Commitment> = events.iter().filter(|_| !with_others).filter_map(of_others).collect();
        wanted.retain(|name| !withheld.contains(name));
        Ok(wanted.into_iter().filter_map(|name| found.payload(name).cloned()).collect())
    }
}

/// The parts of the directory that some runs rest on.
#[derive(Default)]
struct Concerned {
    agents: HashSet<(Name, Tenant)>,
    operators: HashSet<Name>,
    policies: HashSet<PolicyId>,
}

impl Concerned {
    fn add(&mut self, run: &Run, events: &[Event]) {
        self.agents.insert((run.proposal.agent.clone(), run.proposal.tenant.clone()));
        for event in events {
            if let Actor::Operator(name) = &event.entry.actor {
                self.operators.insert(name.clone());
            }
        }
        let covers = run.steps().flat_map(|step| [step.submitted.cover, step.plan.cover]).flatten();
        self.policies.extend(covers.map(|cover| cover.policy));
    }

    fn with(&self, event: &Event) -> bool {
        match &event.entry.kind {
            EventKind::Installed { .. } | EventKind::KeyRotated { .. } => true,
            EventKind::ContractApplied { .. } | EventKind::ServerDrafted { .. } => true,
            EventKind::OperatorSet { operator } | EventKind::SignedIn { operator, .. } => {
                self.operators.contains(&operator.name)
            }
            EventKind::AgentSet { agent } => self.agents.contains(&(agent.name.clone(), agent.tenant.clone())),
            EventKind::PolicyGranted { policy, .. } => self.policies.contains(&policy.id),
            EventKind::PolicyRevoked { policy, .. } => self.policies.contains(policy),
            _ => false,
        }
    }
}
