//! What has been read for a batch. Its run may have a hundred thousand events, so only its manifest,
//! the few events that concern no one step, and the items' rows are read. The worker checks a
//! decision against the whole run.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::ItemPage;
use super::finding::ShownFinding;
use crate::domain::log::event::{Event, EventKind};
use crate::domain::state::case::Case;
use crate::domain::state::run::{Origin, Run};
use crate::domain::types::batch::{BatchSummary, Manifest, Summary};
use crate::domain::types::case::CaseKind;
use crate::domain::types::command::RunOrder;
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, RunId, StepId};
use crate::domain::value::payload::Payloads;
use crate::store::Store;

pub struct BatchFile {
    pub origin: Origin,
    pub case: Case,
    pub(super) paused: bool,
    pub(super) is_stopped: bool,
    pub(in crate::operator) manifest: Arc<Manifest>,
    pub(super) summary: Arc<Summary>,
    pub(super) findings: Arc<Vec<ShownFinding>>,
    pub(super) sample: Arc<Vec<ItemPage>>,
    pub(super) states: Arc<Vec<(StepState, String)>>,
    pub(super) payloads: Payloads,
    /// The latest decision, and what has followed it.
    pub(super) aftermath: Vec<Event>,
    pub(super) other_cases: IndexMap<CaseId, CaseKind>,
    /// The run whose items were last compared with an earlier one.
    pub(super) earlier: Option<Run>,
    places: HashMap<StepId, usize>,
    /// How far the events and the rows have been read.
    read_to: (u32, i64),
}

impl BatchFile {
    pub async fn open(store: &Store, run: RunId, id: CaseId) -> Result<Option<BatchFile>> {
        let (events, length) = store.outline_events(run, 0).await?;
        let origin = Run::from_events(run, &events[..events.len().min(1)])?.origin();
        let opened = events.iter().find_map(|event| Case::opened(&event.entry, None).filter(|case| case.id == id));
        let Some((case, terms)) =
            opened.and_then(|case| Some((case.subject.batch()?.clone(), case))).map(|(terms, case)| (case, terms))
        else {
            return Ok(None);
        };
        let manifest = store.manifest(run, &terms).await?;
        let mut payloads = Payloads::default();
        store.load(run, origin.proposal.context.into_iter().collect(), &mut payloads).await?;
        let mut file = BatchFile {
            origin,
            case,
            paused: false,
            is_stopped: false,
            summary: Summary::of(&manifest.items).into(),
            findings: ShownFinding::all_of(&manifest).into(),
            sample: Arc::default(),
            states: vec![(StepState::AwaitingConfirmation, String::new()); manifest.items.len()].into(),
            places: manifest.items.iter().enumerate().map(|(at, item)| (item.step, at)).collect(),
            manifest,
            payloads,
            aftermath: Vec::new(),
            other_cases: IndexMap::new(),
            earlier: None,
            read_to: (length, 0),
        };
        events.into_iter().for_each(|event| file.add(event));
        Ok(Some(file))
    }

    pub fn run(&self) -> RunId {
        self.origin.id
    }

    pub(super) fn terms(&self) -> &BatchSummary {
        self.case.subject.batch().expect("a file is opened only for a case with a batch")
    }

    pub(super) async fn catch_up(&mut self, store: &Store) -> Result<()> {
        let (events, length) = store.outline_events(self.run(), self.read_to.0).await?;
        self.read_to.0 = length;
        events.into_iter().for_each(|event| self.add(event));
        // Until its first decision, nothing can happen to the items of a run's own batch.
        if self.case.open && self.case.decisions.is_empty() && !self.terms().collected {
            return Ok(());
        }
        for row in store.progress(self.case.id, self.read_to.1).await? {
            self.read_to.1 = self.read_to.1.max(row.changed);
            if let Some(at) = self.places.get(&row.step) {
                Arc::make_mut(&mut self.states)[*at] = (row.state, row.note);
            }
        }
        Ok(())
    }

    fn add(&mut self, event: Event) {
        let ours = event.entry.kind.case().map(|case| case == self.case.id);
        match (&event.entry.kind, ours) {
            (EventKind::CaseOpened { .. }, Some(true)) if self.case.open => return,
            (EventKind::CaseOpened { .. }, Some(true)) => {
                self.case = Case::opened(&event.entry, Some(&self.case)).unwrap_or_else(|| self.case.clone());
            }
            (EventKind::CaseDecided { .. }, Some(true)) => {
                self.case.apply(&event.entry);
                self.aftermath.clear();
            }
            (_, Some(true)) => self.case.apply(&event.entry),
            (EventKind::CaseOpened { case, kind, reveal: None, .. }, _) => drop(self.other_cases.insert(*case, *kind)),
            (EventKind::CaseClosed { case, .. }, _) => drop(self.other_cases.swap_remove(case)),
            (EventKind::RunOrdered { order, .. }, _) => self.paused = *order == RunOrder::Pause,
            (EventKind::BatchStopped { .. }, _) => self.is_stopped = true,
            (EventKind::BatchResumed | EventKind::RunHalted { .. }, _) => self.is_stopped = false,
            _ => {}
        }
        if ours != Some(false) {
            self.aftermath.push(event);
        }
    }
}
