//! Checks every chain from its first event to its head, a page at a time.

use serde::{Deserialize, Serialize};

use crate::domain::case::Decided;
use crate::domain::chain::{Chain, Purpose};
use crate::domain::decision::{Signed, Statement};
use crate::domain::digest::Digest;
use crate::domain::error::Result;
use crate::domain::event::{Actor, Entry, Event, What};
use crate::domain::order::{Command, Order};
use crate::domain::roster::Roster;
use crate::domain::time::Time;
use crate::site::Site;
use crate::store::Stored;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub events: i64,
    pub decisions: usize,
    pub payloads: usize,
    /// False on a machine without the installation's keys, which can check only links and signatures.
    pub hmacs_checked: bool,
    pub chains: Vec<ChainSummary>,
    /// The first break of each chain, and the first payload that does not match.
    pub breaks: Vec<Break>,
}

#[derive(Debug, Serialize)]
pub struct ChainSummary {
    pub chain: String,
    /// How many events verify, from the first.
    pub events: i64,
    pub head: Digest,
}

#[derive(Debug, Serialize)]
pub struct Break {
    pub chain: Option<String>,
    pub seq: Option<i64>,
    pub kind: BreakKind,
    pub message: String,
}

crate::domain::words! {
    pub enum BreakKind { Missing, Altered, Misplaced, Forged, BadSignature, BadHead, BadPayload }
}

/// The fields that every event has. Reading only these keeps the check fast.
#[derive(Deserialize)]
struct Header<'a> {
    chain: &'a str,
    seq: i64,
    recorded_at: Time,
    #[serde(default)]
    run: &'a str,
    n: i64,
    #[serde(default)]
    step: &'a str,
    r#type: &'a str,
}

struct Verifier<'a> {
    site: &'a Site,
    roster: Roster,
    found: Verification,
}

type Flaw = (BreakKind, &'static str);

pub async fn verify(site: &Site) -> Result<Verification> {
    let found = Verification { hmacs_checked: site.keys().is_ok(), ..Verification::default() };
    let mut verifier = Verifier { site, roster: Roster::default(), found };
    // The roster comes first, since decisions are checked against it.
    let (installation, mut heads) = (Chain::Installation.to_string(), site.store.heads().await?);
    let own = heads.iter().position(|(chain, _)| *chain == installation).and_then(|at| heads.remove(at).1);
    verifier.chain(installation, own).await?;
    for (chain, head) in heads {
        verifier.chain(chain, head).await?;
    }
    verifier.payloads().await?;
    Ok(Verification { ok: verifier.found.breaks.is_empty(), ..verifier.found })
}

impl Verifier<'_> {
    async fn chain(&mut self, chain: String, head: Option<(i64, String)>) -> Result<()> {
        let mut summary = ChainSummary { chain, events: 0, head: Digest::default() };
        let flaw = self.walk(&mut summary, head).await?;
        if let Some((kind, what)) = flaw {
            let (chain, seq) = (summary.chain.clone(), summary.events + 1);
            let message = format!("the chain {chain} breaks at event {seq}: {what}");
            self.found.breaks.push(Break { chain: Some(chain), seq: Some(seq), kind, message });
        }
        self.found.events += summary.events;
        self.found.chains.push(summary);
        Ok(())
    }

    /// Events past `head` may be new, since the store is in use. The head is read again to tell.
    async fn walk(&mut self, summary: &mut ChainSummary, head: Option<(i64, String)>) -> Result<Option<Flaw>> {
        let Some((length, hash)) = head else { return Ok(Some((BreakKind::BadHead, "the chain has no head"))) };
        let mut after = i64::MIN;
        'pages: loop {
            let page = self.site.store.chain_page(&summary.chain, after).await?;
            for event in &page {
                if summary.events == length && event.seq > length {
                    let heads = self.site.store.heads().await?;
                    let grown = heads.iter().any(|(chain, head)| {
                        *chain == summary.chain && head.as_ref().is_some_and(|head| head.0 >= event.seq)
                    });
                    match grown {
                        true => break 'pages,
                        false => return Ok(Some((BreakKind::BadHead, "it lies beyond the chain's head"))),
                    }
                }
                match self.event(event, summary) {
                    Ok(hash) => (summary.events, summary.head, after) = (event.seq, hash, event.seq),
                    Err(flaw) => return Ok(Some(flaw)),
                }
            }
            if page.is_empty() {
                break;
            }
        }
        Ok(match summary.events {
            events if events < length => Some((BreakKind::Missing, "it is missing, with all that came after it")),
            _ if summary.head.to_string() != hash => {
                Some((BreakKind::BadHead, "the head does not match the last event"))
            }
            _ => None,
        })
    }

    fn event(&mut self, event: &Stored, before: &ChainSummary) -> Result<Digest, Flaw> {
        if event.seq != before.events + 1 {
            return Err((BreakKind::Missing, "it is missing"));
        }
        let hash = event.true_hash().ok_or((BreakKind::Altered, "it was altered: its body does not match its hash"))?;
        if event.previous != Some(before.head) {
            return Err((BreakKind::Misplaced, "it does not link to the event before it"));
        }
        if self.site.store.is_authentic(event, hash) == Some(false) {
            return Err((BreakKind::Forged, "it was not written with this installation's key: its HMAC is wrong"));
        }
        let header: Header =
            serde_json::from_str(&event.body).map_err(|_| (BreakKind::Altered, "its body cannot be read"))?;
        let columns = (&*event.chain, event.seq, &*event.run, event.n, &*event.step, event.recorded_at);
        if (header.chain, header.seq, header.run, header.n, header.step, header.recorded_at.millis()) != columns {
            return Err((BreakKind::Misplaced, "its columns were altered: they do not match its body"));
        }
        let is_roster = header.chain == "installation";
        if is_roster || ["case_decided", "run_ordered"].contains(&header.r#type) {
            let read =
                Event::read(event.body.as_bytes()).map_err(|_| (BreakKind::Altered, "its body cannot be read"))?;
            if is_roster {
                self.roster_event(event, &read, hash)?;
            }
            self.operators_signature(&read.entry)?;
        }
        Ok(hash)
    }

    fn roster_event(&mut self, stored: &Stored, event: &Event, hash: Digest) -> Result<(), Flaw> {
        self.roster.apply(event, hash);
        let signed = self.site.pinned().or(self.roster.installation).is_some_and(|key| stored.is_signed_by(&key));
        signed.then_some(()).ok_or((BreakKind::BadSignature, "it is not signed with this installation's key"))
    }

    fn operators_signature(&mut self, entry: &Entry) -> Result<(), Flaw> {
        let ordered =
            |signed: &Signed, command| signed.read::<Order>().is_ok_and(|order| Some(order.command) == command);
        let (signed, purpose, says_so) = match &entry.what {
            What::CaseDecided { case, decided, signed, .. } => {
                let same = |said: Statement| {
                    said.case == *case && Decided { decided_at: decided.decided_at, ..said.decided() } == *decided
                };
                self.found.decisions += 1;
                (signed, Purpose::Decision, signed.read().is_ok_and(same))
            }
            What::RunOrdered { order, signed, .. } => {
                (signed, Purpose::Order, ordered(signed, entry.run.map(|run| Command::Run { run, order: *order })))
            }
            What::PolicyGranted { policy, signed } => {
                (signed, Purpose::Order, ordered(signed, Some(Command::GrantPolicy(policy.clone()))))
            }
            What::PolicyRevoked { policy, signed } => {
                (signed, Purpose::Order, ordered(signed, Some(Command::RevokePolicy(*policy))))
            }
            _ => return Ok(()),
        };
        // If the roster's own chain is broken, that has been reported, and its keys say nothing.
        let roster_broken = self.found.breaks.iter().any(|found| found.chain.as_deref() == Some("installation"));
        let by_them = matches!(&entry.actor, Actor::Operator(name)
            if self.roster.operators.get(name).is_some_and(|operator| signed.is_by(purpose, &operator.public_key)));
        ((by_them || roster_broken) && says_so)
            .then_some(())
            .ok_or((BreakKind::BadSignature, "its operator did not sign it"))
    }

    async fn payloads(&mut self) -> Result<()> {
        let mut after = Default::default();
        loop {
            let page = self.site.store.payload_page(&after).await?;
            for ((scope, name), actual) in &page {
                if actual.is_none_or(|actual| actual.0.to_string() != *name) {
                    let message = format!("a payload of {scope} was altered: it does not match its commitment {name}");
                    self.found.breaks.push(Break { chain: None, seq: None, kind: BreakKind::BadPayload, message });
                    return Ok(());
                }
                self.found.payloads += 1;
            }
            match page.into_iter().next_back() {
                Some((last, _)) => after = last,
                None => return Ok(()),
            }
        }
    }
}
