//! Checks an evidence bundle, with no store and no secret.

use std::collections::{HashMap, HashSet};

use super::findings::{Break, BreakKind, ChainSummary, Verification};
use super::signed;
use crate::domain::log::anchor::{Anchor, Head};
use crate::domain::log::bundle::{Bundle, Link, Seal};
use crate::domain::log::chain::{Chain, PublicKey, Purpose};
use crate::domain::log::event::{Event, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::count;

/// What the verifier has from elsewhere than the bundle.
#[derive(Default)]
pub struct Trust {
    /// Any of the installation's public keys.
    pub key: Option<PublicKey>,
    /// If there are any, one of them must cover the run.
    pub anchors: Option<Vec<Anchor>>,
}

/// An event that is shown, if it is, and the chain's hash after it.
type Followed = Vec<(Option<Event>, Digest)>;

pub fn verify_bundle(bundle: &Bundle, trust: &Trust) -> Verification {
    let mut found = Verification::default();
    let broken = check(bundle, trust, &mut found).err();
    Verification { ok: broken.is_none(), breaks: broken.into_iter().collect(), ..found }
}

fn check(Bundle { seal: signed, contents, .. }: &Bundle, trust: &Trust, found: &mut Verification) -> Result<(), Break> {
    let directory = directory(&contents.installation)?;
    found.installation = directory.installation;
    if trust.key.is_some_and(|key| !directory.public_keys().contains(&key)) {
        return Err(BreakKind::Forged
            .because("the bundle is not from the installation that has this key, or is older than the key"));
    }
    let sealed = directory.signing_key().is_some_and(|key| signed.is_by(Purpose::Bundle, &key));
    let seal = signed.read::<Seal>().ok().filter(|_| sealed);
    let Seal { extent, contents: digest, .. } =
        seal.ok_or_else(|| BreakKind::BadSignature.because("the bundle's seal is not the installation's"))?;
    let name = extent.chain.to_string();
    let anchor = &extent.anchor;
    let head = anchor.head(&extent.chain).filter(|head| anchor.vouches_for(head, &directory.public_keys()));
    let head = head.ok_or_else(|| BreakKind::BadAnchor.because("the bundle's anchor is not the installation's"))?;
    let chain = follow(&extent.chain, extent.first_seq, contents.previous, &contents.events)?;
    let end = extent.first_seq + chain.len() as i64 - 1;
    if end < head.seq {
        return Err(BreakKind::Truncated.at(
            &name,
            end + 1,
            &format!("it is missing: the anchor reaches to event {}", head.seq),
        ));
    }
    if (end, chain.last().map(|(_, hash)| *hash)) != (head.seq, Some(head.hash)) {
        return Err(BreakKind::Rewritten.at(
            &name,
            extent.first_seq,
            "the events from it on do not lead to the anchor",
        ));
    }
    let events: Vec<&Event> = chain.iter().filter_map(|(event, _)| event.as_ref()).collect();
    let mut by_run: HashMap<RunId, Vec<Event>> = extent.runs().map(|run| (run, Vec::new())).collect();
    let is_ours = |event: &Event| event.entry.run.is_some_and(|run| by_run.contains_key(&run));
    if let Some(event) = events.iter().find(|event| !is_ours(event) || !signed::holds(event, &directory)) {
        return Err(BreakKind::BadSignature.at(
            &name,
            event.seq,
            "its operator did not sign it, or it is of another run",
        ));
    }
    for event in events.iter().filter(|event| event.entry.n > 0) {
        if let Some(of_run) = event.entry.run.and_then(|run| by_run.get_mut(&run)) {
            of_run.push((*event).clone());
        }
    }
    for run in extent.runs() {
        Run::from_events(run, &by_run[&run]).map_err(|error| BreakKind::Missing.because(error.cause))?;
    }
    let wanted: HashSet<_> = events.iter().flat_map(|event| event.payloads()).collect();
    if let Some(at) = contents.payloads.iter().position(|payload| !wanted.contains(&payload.commitment())) {
        return Err(BreakKind::BadPayload.because(format!("payload {} was altered: no event commits to it", at + 1)));
    }
    let mut payloads = Payloads::default();
    payloads.extend(contents.payloads.iter().cloned());
    for event in &events {
        if !signed::is_as_typed(&(*event).clone().with_texts_from(&payloads).entry, &payloads) {
            return Err(BreakKind::BadSignature.at(&name, event.seq, "its text is not what its operator signed"));
        }
    }
    if contents.digest() != digest {
        return Err(BreakKind::Missing
            .because("the bundle does not hold what was sealed: an event or a payload was taken out or moved"));
    }
    if let Some(anchors) = &trust.anchors {
        let heads =
            anchors.iter().filter(|it| it.installation == anchor.installation).filter_map(|it| it.head(&extent.chain));
        let heads: Vec<_> = heads.filter(|it| (extent.first_seq..=end).contains(&it.seq)).collect();
        let agrees = |it: &&Head| chain[(it.seq - extent.first_seq) as usize].1 == it.hash;
        if !heads.iter().any(|it| it.seq >= extent.last_seq && agrees(it)) {
            return Err(BreakKind::BadAnchor.because("none of the given anchors vouches for the bundle's events"));
        }
    }
    let absent = wanted.len().saturating_sub(contents.payloads.len());
    found.notes.extend(
        (absent > 0)
            .then(|| format!("Withheld for showing other runs, or no longer kept: {}.", count(absent, "payload"))),
    );
    found.decisions = events.iter().filter(|event| matches!(event.entry.kind, EventKind::CaseDecided { .. })).count();
    found.run = Some(extent.run);
    found.runs = by_run.len();
    found.anchors = 1;
    found.events = events.len() as i64;
    found.payloads = contents.payloads.len();
    let anchored_at = Some(anchor.anchored_at);
    found.chains.push(ChainSummary {
        chain: name,
        events: end,
        head: head.hash,
        anchored: end,
        anchored_at,
        key_id: 0,
    });
    Ok(())
}

fn follow(chain: &Chain, first: i64, mut hash: Digest, links: &[Link]) -> Result<Followed, Break> {
    let next = |(link, seq): (&Link, i64)| {
        hash = Digest::of(&[hash.bytes(), link.digest().bytes()]);
        let Link::Shown(shown) = link else { return Ok((None, hash)) };
        let broken = |kind: BreakKind, what| Err(kind.at(&chain.to_string(), seq, what));
        match Event::read(shown.body.as_bytes()) {
            Ok(event) if event.seq > seq => broken(BreakKind::Missing, "it is missing, or out of its place"),
            Ok(event) if (&event.chain, event.seq) != (chain, seq) => {
                broken(BreakKind::Misplaced, "another stands in its place")
            }
            Ok(event) if shown.hash == hash && shown.signature.is_some() == (*chain == Chain::Installation) => {
                Ok((Some(event), hash))
            }
            _ => broken(BreakKind::Altered, "it was altered, or a digest before it was: they do not give its hash"),
        }
    };
    links.iter().zip(first..).map(next).collect()
}

/// Each key signs the event that names the next.
fn directory(links: &[Link]) -> Result<Directory, Break> {
    let mut directory = Directory::default();
    for ((event, hash), link) in follow(&Chain::Installation, 1, Digest::default(), links)?.into_iter().zip(links) {
        let (Some(event), Link::Shown(shown)) = (event, link) else { continue };
        let signer = directory.signing_key();
        directory.apply(&event, hash);
        let signature = signer.or(directory.installation).zip(shown.signature.as_ref());
        if !signature.is_some_and(|(key, signature)| key.verifies(Purpose::Directory, hash.bytes(), signature))
            || !signed::holds(&event, &directory)
        {
            return Err(BreakKind::BadSignature.at(
                "installation",
                event.seq,
                "it is not signed with the installation's key",
            ));
        }
    }
    Ok(directory)
}
