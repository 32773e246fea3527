//! Holds every send and decision while the store is behind what it once had, until an admin releases it.

use indexmap::IndexSet;

use super::Integrity;
use crate::domain::log::anchor::{Loss, Release};
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Input;
use crate::domain::types::claim::require_words;
use crate::domain::types::loss::UnknownLoss;
use crate::domain::types::run::RunState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::list;
use crate::domain::value::time::{Span, Time};
use crate::registry::changes::directory_keeps_changing;
use crate::store::{Change, HeadNote, MOST_CONFLICTS};

/// How long it is trusted that the store is not held, where a moment's delay does no harm.
const FREE_FOR: Span = Span::seconds(1);

/// Those heads of an anchor that the store must still have: each by its chain, place and hash.
struct Anchored {
    heads: Vec<(Chain, i64, Digest)>,
    anchored_at: Time,
}

/// Why nothing may be sent.
#[derive(Default)]
pub struct Hold {
    /// Runs from before this time may have gone on in the lost part.
    pub until: Time,
    /// At most one for each chain.
    pub lost: Vec<Loss>,
    is_behind_anchors: bool,
    is_restored: bool,
}

impl Hold {
    /// The hold that the installation's chain itself declares, which every home sees.
    pub fn on_record(directory: &Directory) -> Option<Hold> {
        let unknown = directory.losses.unreleased.as_ref();
        let until = directory.restored.max(unknown.map(|loss| loss.until))?;
        let lost = unknown.map(|loss| loss.lost.clone()).unwrap_or_default();
        Some(Hold { until, lost, is_behind_anchors: false, is_restored: directory.restored.is_some() })
    }

    pub fn error(&self) -> Error {
        let lost = list(self.lost.iter().take(3).map(Loss::in_words));
        let cause = if self.is_behind_anchors {
            format!("the store is behind its anchors: {lost}")
        } else if self.is_restored {
            "the store has been restored from a backup".into()
        } else if self.lost.is_empty() {
            "the store has lost events".into()
        } else {
            format!("the store has lost events: {lost}")
        };
        Kind::Held.because(cause).hint("Nothing is sent or decided until an admin runs `indoubt audit release`.")
    }

    /// Keeps the greater of two losses of one chain.
    fn add(&mut self, loss: Loss) {
        match self.lost.iter_mut().find(|known| known.chain == loss.chain) {
            Some(known) if known.anchored < loss.anchored => *known = loss,
            Some(_) => {}
            None => self.lost.push(loss),
        }
    }
}

impl Integrity {
    /// Fails while the store is held. That it is not is trusted for a moment, unless `afresh`.
    pub async fn require_unheld(&self, afresh: bool) -> Result<()> {
        let uptime = self.clock.uptime();
        if !afresh && self.free_at.lock().await.is_some_and(|at| at <= uptime && uptime - at < FREE_FOR) {
            return Ok(());
        }
        let hold = self.hold(&*self.registry.directory().await?, None).await?;
        *self.free_at.lock().await = hold.is_none().then_some(uptime);
        hold.map_or(Ok(()), |hold| Err(hold.error()))
    }

    /// With `only`, no other tenant's chain is looked at.
    pub async fn hold(&self, directory: &Directory, only: Option<&Chain>) -> Result<Option<Hold>> {
        let anchor = self.anchor_in_force(directory, only).await?;
        let mut lost_anchors = Vec::new();
        for (chain, seq, hash) in anchor.iter().flat_map(|anchor| &anchor.heads) {
            if !self.has_event(directory, chain, *seq, *hash).await? {
                lost_anchors.push((chain.clone(), *seq));
            }
        }
        let lost_notes = self.lost_notes(directory, only).await?;

        let mut hold = match Hold::on_record(directory) {
            Some(hold) => hold,
            None if lost_anchors.is_empty() && lost_notes.is_empty() => return Ok(None),
            None => Hold::default(),
        };
        hold.is_behind_anchors = !lost_anchors.is_empty();
        let times = lost_notes.iter().map(|note| note.noted_at).chain(anchor.map(|anchor| anchor.anchored_at));
        hold.until = times.fold(hold.until, Time::max);
        for (chain, seq) in lost_anchors.into_iter().chain(lost_notes.into_iter().map(|note| (note.chain, note.seq))) {
            let found = self.store.length_at(&chain, hold.until).await?;
            hold.add(Loss { chain, anchored: seq, found });
        }
        Ok(Some(hold))
    }

    /// The events that [`Integrity::hold`] looks for, with the last of `directory`. Each is named by its chain, place and hash.
    pub async fn witnessed_events(&self, directory: &Directory, chain: &Chain) -> Result<Vec<(Chain, i64, Digest)>> {
        let mut events = IndexSet::from([(Chain::Installation, directory.version, directory.head)]);
        events.extend(self.anchor_in_force(directory, Some(chain)).await?.into_iter().flat_map(|anchor| anchor.heads));
        events.extend(self.noted_heads(Some(chain))?.into_iter().map(|note| (note.chain, note.seq, note.hash)));
        Ok(events.into_iter().collect())
    }

    /// The newest anchor, unless a loss since then is on record.
    async fn anchor_in_force(&self, directory: &Directory, only: Option<&Chain>) -> Result<Option<Anchored>> {
        let newest = self.newest_anchor(false).await?;
        let Some(anchor) = newest.filter(|anchor| !directory.is_before_loss(anchor.anchored_at)) else {
            return Ok(None);
        };
        let matters = |chain: &Chain| *chain == Chain::Installation || only.is_none_or(|only| chain == only);
        let heads = anchor.heads.iter().filter(|head| matters(&head.chain));
        let heads = heads.map(|head| (head.chain.clone(), head.seq, head.hash)).collect();
        Ok(Some(Anchored { heads, anchored_at: anchor.anchored_at }))
    }

    fn noted_heads(&self, only: Option<&Chain>) -> Result<Vec<HeadNote>> {
        let notes = self.store.head_notes();
        match only {
            Some(chain) => Ok([notes.of(&Chain::Installation)?, notes.of(chain)?].into_iter().flatten().collect()),
            None => notes.all(),
        }
    }

    /// The heads that this home has noted and the store lacks. Those whose loss has been released are forgotten.
    pub async fn lost_notes(&self, directory: &Directory, only: Option<&Chain>) -> Result<Vec<HeadNote>> {
        let mut lost = Vec::new();
        for note in self.noted_heads(only)? {
            if self.has_event(directory, &note.chain, note.seq, note.hash).await? {
                continue;
            }
            // One from the very moment of a release may have come after it.
            if directory.losses.released_at.is_some_and(|released_at| note.noted_at < released_at) {
                self.store.head_notes().forget(&note)?;
            } else {
                lost.push(note);
            }
        }
        Ok(lost)
    }

    async fn has_event(&self, directory: &Directory, chain: &Chain, seq: i64, hash: Digest) -> Result<bool> {
        if *chain == Chain::Installation && hash == directory.head {
            return Ok(true);
        }
        self.store.has_event(chain, seq, hash).await
    }

    /// Puts a loss that this home can see on record, so that the workers of every other home hold too.
    pub async fn report_loss(&self, actor: &Actor) -> Result<()> {
        for _ in 0..MOST_CONFLICTS {
            let directory = self.registry.directory().await?;
            // A restore has said itself what it knows of the loss.
            let Some(hold) = self.hold(&directory, None).await?.filter(|hold| !hold.is_restored) else { return Ok(()) };
            let suspends_tokens = hold.lost.iter().any(|loss| loss.chain == Chain::Installation);
            if directory.losses.unreleased.as_ref().is_some_and(|known| known.suspends_tokens || !suspends_tokens) {
                return Ok(());
            }
            let loss = UnknownLoss { until: hold.until, lost: hold.lost, suspends_tokens };
            if self
                .registry
                .append(actor.clone(), directory.version, vec![EventKind::LossFound { loss }], Payloads::default())
                .await?
            {
                return Ok(());
            }
        }
        Err(directory_keeps_changing())
    }

    /// Puts it on record that events are gone, of which nothing outside the store may tell.
    pub async fn accept_loss(&self, admin: &Name, suspends_tokens: bool) -> Result<()> {
        let loss = UnknownLoss { until: self.clock.now(), lost: Vec::new(), suspends_tokens };
        self.identity
            .amend(admin, Payloads::default(), |_| Ok(EventKind::LossFound { loss: loss.clone() }))
            .await
            .map(drop)
    }

    /// Puts it on record that the store was rolled back, and lets it send again.
    pub async fn release(&self, admin: &Name, reason: &str) -> Result<Release> {
        require_words(reason, "a release's reason")?;
        self.identity.require_admin(admin).await?;
        let actor = Actor::Operator(admin.clone());
        self.newest_anchor(true).await?;
        self.report_loss(&actor).await?;
        let directory = self.registry.directory().await?;
        let Some(Hold { until, lost, .. }) = self.hold(&directory, None).await? else {
            return Err(Kind::Conflict.because("the store has not gone back, so there is nothing to release"));
        };
        // The audit log keeps the store held from here on, and what follows is noted again.
        for note in self.lost_notes(&directory, None).await? {
            self.store.head_notes().forget(&note)?;
        }
        self.store.rebuild_altered_indexes().await?;
        let open = [RunState::AwaitingConfirmation, RunState::Running, RunState::NeedsHuman];
        for row in self.store.runs(&[], &open, usize::MAX).await?.into_iter().filter(|row| row.created_at <= until) {
            let mut run = self.store.run(row.id).await?;
            self.runs.apply(&mut run, &Input::RolledBack, &actor, |_| {}).await?;
        }
        let release = Release { until, lost, reason: reason.trim().into() };
        self.identity
            .amend(admin, Payloads::default(), |_| Ok(EventKind::StoreReleased { release: release.clone() }))
            .await?;
        Ok(release)
    }

    /// For a log that a wrong clock has carried into the future: ends each chain with an event at this machine's time.
    pub async fn reset_clock(&self, admin: &Name, reason: &str) -> Result<()> {
        self.identity.require_admin(admin).await?;
        require_words(reason, "the reason")?;
        if self.store.has_live_worker(self.clock.now()).await? {
            return Err(Kind::Conflict
                .because("a worker is running, and would carry the log's time on")
                .hint("Stop every `serve`, guard and workbench first."));
        }
        self.registry.clock.trust_machine();
        let reset = EventKind::ClockReset { reason: reason.into() };
        for (chain, _) in self.store.heads().await? {
            if let Ok(chain @ Chain::Tenant(_)) = chain.parse() {
                let entry = Entry::outside_run(self.clock.now(), Actor::Operator(admin.clone()), reset.clone());
                let _ = self.store.commit(Change::outside_run(chain, vec![entry])).await?;
            }
        }
        self.identity.amend(admin, Payloads::default(), |_| Ok(reset.clone())).await.map(drop)
    }
}
