//! One run's history, from a store or a bundle. Its state at each event is rebuilt from the events alone.

mod account;
mod evidence;
mod frame;
mod lines;
mod record;
mod section;
mod standing;
mod summary;
mod timeline;

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use jiff::tz::TimeZone;

use crate::domain::log::bundle::{Bundle, Link, Seal};
use crate::domain::log::event::{Archive, Event};
use crate::domain::state::run::Run;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::{Commitment, Payload, Payloads};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

pub use frame::Frame;
pub use lines::Line;
pub use record::RunRecord;
pub use section::{Fact, Section};
pub use timeline::Stretch;

/// The run is kept at every so many events, so that none is far from a known state.
const BETWEEN_CHECKPOINTS: usize = 512;

/// Reads some of a run's payloads, from the store or else from the archive that they were moved to.
pub type LoadPayloads =
    Arc<dyn Fn(Vec<Commitment>, Option<Archive>) -> BoxFuture<'static, Result<Vec<Payload>>> + Send + Sync>;

enum Source {
    Store { load: LoadPayloads, is_verified: bool },
    Bundle(Payloads),
}

pub struct Replay {
    pub run: RunId,
    pub zone: TimeZone,
    pub lines: Vec<Line>,
    pub stretches: Vec<Stretch>,
    /// The run after the last event that could be folded in.
    pub last: Run,
    /// How far into the tenant's chain an anchor reaches, and when that was written.
    pub anchored: Option<(i64, Time)>,
    /// What to know before relying on it.
    pub caveat: Option<Note>,
    events: Vec<Event>,
    /// From this place on the state cannot be rebuilt.
    folds_to: usize,
    checkpoints: Vec<Run>,
    /// The state that was last asked for, since the next is most often the one after it.
    cursor: Mutex<(usize, Run)>,
    source: Source,
}

impl Replay {
    pub fn of_record(run: RunId, record: RunRecord, load: LoadPayloads, zone: TimeZone) -> Result<Replay> {
        let RunRecord { events, unread, anchored, is_verified } = record;
        let replay = Replay::new(run, events, zone)?;
        let caveat = format!("{unread} of its events cannot be read. Run `indoubt audit verify`.");
        let caveat = (unread > 0).then(|| Tone::Bad.note(caveat));
        Ok(Replay { anchored, caveat, source: Source::Store { load, is_verified }, ..replay })
    }

    /// The bundle must have been verified.
    pub fn of_bundle(bundle: Bundle, zone: TimeZone) -> Result<Replay> {
        let Seal { extent, .. } = bundle.seal.read()?;
        let mut payloads = Payloads::default();
        payloads.extend(bundle.contents.payloads);
        let mut events = Vec::new();
        for link in &bundle.contents.events {
            if let Link::Shown(shown) = link {
                events.push((Event::read(shown.body.as_bytes())?.with_texts_from(&payloads), true));
            }
        }
        events.retain(|(event, _)| event.entry.run == Some(extent.run));
        let mut replay = Replay::new(extent.run, events, zone)?;
        replay.anchored = extent.anchor.head(&extent.chain).map(|head| (head.seq, extent.anchor.anchored_at));
        Ok(Replay { source: Source::Bundle(payloads), ..replay })
    }

    /// Each event comes with whether it verifies.
    fn new(id: RunId, events: Vec<(Event, bool)>, zone: TimeZone) -> Result<Replay> {
        let (first, _) = events.first().ok_or_else(|| {
            Kind::NotFound.because(format!("there is no run {id}")).hint("`indoubt audit search` finds runs.")
        })?;
        let mut run = Run::begin(&first.entry)?;
        let mut list = lines::List::default();
        let mut timeline = timeline::Timeline::default();
        let mut checkpoints = Vec::new();
        let mut folds_to = None;
        for (at, (event, sound)) in events.iter().enumerate() {
            let entry = &event.entry;
            if at > 0 && entry.n > 0 && folds_to.is_none() && run.apply(entry).is_err() {
                folds_to = Some(at);
            }
            checkpoints.extend((at % BETWEEN_CHECKPOINTS == 0).then(|| run.clone()));
            timeline.add(entry, &run);
            list.add(event, *sound, &run);
        }
        Ok(Replay {
            run: id,
            zone,
            stretches: timeline.end(run.updated_at),
            folds_to: folds_to.unwrap_or(events.len()),
            lines: list.lines,
            anchored: None,
            caveat: None,
            events: events.into_iter().map(|(event, _)| event).collect(),
            cursor: Mutex::new((0, checkpoints[0].clone())),
            checkpoints,
            last: run,
            source: Source::Bundle(Payloads::default()),
        })
    }

    /// The run as it was just after the event at `place`.
    fn state_at(&self, place: usize) -> Run {
        let place = place.min(self.folds_to - 1);
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let checkpoint = place / BETWEEN_CHECKPOINTS;
        if !(checkpoint * BETWEEN_CHECKPOINTS..=place).contains(&cursor.0) {
            *cursor = (checkpoint * BETWEEN_CHECKPOINTS, self.checkpoints[checkpoint].clone());
        }
        for event in self.events[cursor.0..=place].iter().skip(1).filter(|event| event.entry.n > 0) {
            // Each of these has been folded in once before.
            let _ = cursor.1.apply(&event.entry);
        }
        cursor.0 = place;
        cursor.1.clone()
    }

    async fn payloads(&self, wanted: impl IntoIterator<Item = Option<Commitment>>) -> Result<Payloads> {
        let wanted: Vec<Commitment> = wanted.into_iter().flatten().collect();
        match &self.source {
            Source::Store { load, .. } => {
                let archive = self.last.removed.clone().and_then(|(_, archive)| archive);
                let mut payloads = Payloads::default();
                payloads.extend(load(wanted, archive).await?);
                Ok(payloads)
            }
            Source::Bundle(all) => Ok(all.only(&wanted)),
        }
    }

    /// Why a payload that an event names is not there.
    fn why_absent(&self) -> &'static str {
        match (&self.source, &self.last.removed) {
            (_, Some((_, None))) => "(erased by retention)",
            (Source::Store { .. }, Some(_)) => "(archived, and the file is not in this home)",
            (Source::Store { .. }, None) => "(missing from the store)",
            (Source::Bundle(_), _) => "(not in this bundle)",
        }
    }

    pub fn place_of(&self, n: u32) -> usize {
        self.lines.iter().position(|line| line.n == n).unwrap_or(0)
    }

    /// How far the event at `place` can be relied on.
    pub fn standing(&self, place: usize) -> Note {
        let checked = !matches!(self.source, Source::Store { is_verified: false, .. });
        let verified = if checked { "verified" } else { "hash matches" };
        match &self.lines[place] {
            Line { flaw: Some(flaw), .. } => Tone::Bad.note(flaw),
            line if self.anchored.is_some_and(|(seq, _)| line.seq <= seq) => {
                Tone::Quiet.note(format!("{verified} · anchored"))
            }
            _ => Tone::Quiet.note(format!("{verified} · not anchored yet")),
        }
    }
}
