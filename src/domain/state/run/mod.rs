//! A run, its steps and its cases: the one state machine.
//!
//! A run is nothing but the fold of its events. [`Run::handle`] takes an [`Input`] and returns the
//! events that follow from it, and [`Run::agenda`] says what a worker should do next.

mod accepted;
mod active_steps;
mod admit;
mod advance;
mod agenda;
mod budget;
mod call_session;
mod callers;
mod cases;
mod conflict;
mod consent;
mod decide;
mod doubt;
mod drafts;
mod drift;
mod edit;
mod editing;
mod failing;
mod fold;
mod followers;
mod handling;
mod incident;
mod index;
mod input;
mod kinds;
mod loss;
mod message;
mod read_back;
mod reopen;
mod replies;
mod report;
mod requested_undo;
mod sending;
#[cfg(test)]
mod specification;
mod standing;
mod transition;
mod undo;
mod waiting;

use crate::domain::types::quorum::Quorum;
use std::collections::HashMap;
use std::sync::Arc;

use super::case::Case;
use super::step::Step;
use crate::domain::log::event::{Archive, Proposal};
use crate::domain::types::call_session::SessionHistory;
use crate::domain::types::case::CaseKind;
use crate::domain::types::incident::Incident;
use crate::domain::types::permit::Elevation;
use crate::domain::types::run::{Halt, RunKind, RunState};
use crate::domain::types::step::{StepState, Tier};
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{CaseId, DecisionId, RunId, StepId};
use crate::domain::value::limits;
use crate::domain::value::time::{Span, Time};

pub use agenda::Task;
pub use consent::LAPSED;
pub use edit::Edit;
pub use failing::why_stopped;
pub use input::{Input, NewBatch, NewStep, Ready, Rebound, Ruling, Work};
pub use kinds::possible_remedies;
pub use kinds::reveal::REVEAL_LASTS;
pub use kinds::shared::{DEFAULT_WAIT, end_of_wait};
pub use reopen::Reopening;
pub use report::{Report, StepReport};

/// What is known of a run before it has any steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub id: RunId,
    pub proposal: Proposal,
    pub on_behalf_of: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub id: RunId,
    pub proposal: Proposal,
    pub on_behalf_of: Option<String>,
    pub created_at: Time,
    pub updated_at: Time,
    /// How many events it has.
    pub events: u32,
    pub state: RunState,
    pub halt: Option<Halt>,
    pub paused: bool,
    pub elevation: Option<Elevation>,
    /// The number of the event at which its payloads left the store, and the file that they went to.
    pub removed: Option<(u32, Option<Archive>)>,
    /// Whether any of its values have been erased from the vault.
    pub has_erased_values: bool,
    /// The orders that it has taken, so that none can be handed in again.
    orders: Vec<DecisionId>,
    /// How much of its budget it had used at its last event.
    spent: Span,
    /// The writes in the order submitted, then drafts and undos. Copies of a run share what has not changed,
    /// so that a transition can be tried on a copy of even a large batch.
    steps: Vec<Arc<Step>>,
    cases: Vec<Arc<Case>>,
    /// A person chose to undo the earlier steps without waiting for one that is in doubt.
    undoes_despite_doubt: bool,
    /// For a call that a guard holds.
    pub session: SessionHistory,
    /// Set if the run has no writes and holds an incident.
    pub incident: Option<Incident>,
    /// Whether an operator has asked to undo any of its writes.
    has_requested_undos: bool,
    failures: Failures,
    tier: Tier,
    index: index::Index,
    step_places: Arc<HashMap<StepId, usize>>,
    case_places: Arc<HashMap<CaseId, usize>>,
}

impl Run {
    pub fn origin(&self) -> Origin {
        Origin { id: self.id, proposal: self.proposal.clone(), on_behalf_of: self.on_behalf_of.clone() }
    }

    /// Ended, with nothing to settle and nothing still being looked for.
    pub fn is_finished(&self) -> bool {
        self.state.is_final()
            && self.agenda().next().is_none()
            && self.cases().all(|case| !case.open || case.subject.reveal().is_some())
    }

    /// Whether retention has erased its payloads and its free text.
    pub fn is_erased(&self) -> bool {
        matches!(self.removed, Some((_, None)))
    }

    /// That of its most dangerous step.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    pub fn is_saga(&self) -> bool {
        self.proposal.kind == RunKind::Saga
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> + Clone {
        self.steps.iter().map(Arc::as_ref)
    }

    pub fn cases(&self) -> impl DoubleEndedIterator<Item = &Case> {
        self.cases.iter().map(Arc::as_ref)
    }

    pub fn step_at(&self, place: usize) -> Option<&Step> {
        self.steps.get(place).map(Arc::as_ref)
    }

    /// Where a step of this run stands in [`Run::steps`].
    pub fn place(&self, id: StepId) -> usize {
        self.step_places[&id]
    }

    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[self.place(id)]
    }

    pub fn find_step(&self, id: StepId) -> Option<&Step> {
        self.step_places.get(&id).map(|at| &*self.steps[*at])
    }

    pub fn case(&self, id: CaseId) -> Option<&Case> {
        self.case_places.get(&id).map(|at| &*self.cases[*at])
    }

    pub fn writes(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps().filter(|step| step.is_write())
    }

    /// The write that a draft or an undo serves, or else `step` itself.
    pub fn write_of<'a>(&'a self, step: &'a Step) -> &'a Step {
        step.spec.parent.map_or(step, |parent| self.write_of(self.step(parent)))
    }

    pub fn steps_of<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Step> {
        case.steps.iter().map(|id| self.step(*id))
    }

    /// The step that a case is about above all. In a plan, that is the most dangerous one.
    pub fn main_step(&self, case: &Case) -> &Step {
        let by_danger = case.steps.iter().rev().map(|id| self.step(*id)).max_by_key(|step| step.spec.tier);
        by_danger.expect("only a batch and a mode change can be without steps")
    }

    pub fn case_of(&self, step: &Step) -> Option<&Case> {
        self.case(step.case?)
    }

    pub fn title(&self) -> &str {
        let whole = self.cases.first().filter(|case| !case.has_main_step()).map(|case| &case.summary().title);
        let first = whole.or(self.steps.first().map(|step| &step.plan.title));
        self.proposal.goal.as_ref().or(first).map_or("", String::as_str)
    }

    pub fn case_title(&self, case: &Case) -> String {
        let title = match &self.proposal.goal {
            _ if !case.has_main_step() => &case.summary().title,
            Some(goal) if case.steps.len() > 1 => goal,
            _ => &self.main_step(case).plan.title,
        };
        format!("{}{title}", if case.subject.reveal().is_some() { "Reveal: " } else { "" })
    }

    /// A digest of all that a decision on `case` rests on.
    pub fn manifest(&self, case: &Case) -> Digest {
        if let Some(digest) = case.subject.own_digest(&case.steps) {
            return digest;
        }
        let steps = self.steps_of(case).map(|step| {
            let evidence = step.evidence.as_ref().map(|(_, observation)| observation.evidence);
            (step.id, step.plan.params, step.plan.request, step.plan.version(), evidence)
        });
        Digest::of_value(&steps.collect::<Vec<_>>())
    }

    /// Who must approve `case`.
    pub fn quorum(&self, case: &Case) -> Quorum {
        let add = |quorum: Quorum, step: &Step| quorum.and(step.plan.approvals_needed(), &step.plan.verdict.groups);
        case.subject.own_quorum().unwrap_or_else(|| self.steps_of(case).fold(Quorum::ONE, add))
    }

    /// Whose approval `case` still waits for. Nobody's, if it asks for something else.
    pub fn missing_approvals(&self, case: &Case) -> Quorum {
        if case.kind.asks_consent() && !case.by_hand {
            self.quorum(case).after(&case.approvals)
        } else {
            Quorum::default()
        }
    }

    /// Whether a probe of `step` asks if it has been undone, rather than if it was applied.
    pub fn probes_for_undo(&self, step: &Step) -> bool {
        step.undo.is_some() || self.case_of(step).is_some_and(|case| case.kind == CaseKind::Compensation)
    }

    /// The writes before `step` whose effects stand, in the order in which they would be undone.
    pub fn effects_before(&self, step: &Step) -> Vec<&Step> {
        let earlier = if self.is_saga() && step.is_write() { &self.steps[..self.place(step.id)] } else { &[] };
        earlier.iter().map(Arc::as_ref).rev().filter(|step| step.state == StepState::Succeeded).collect()
    }

    /// The writes after `step` that have yet to go.
    pub fn unsent_after(&self, step: &Step) -> impl Iterator<Item = &Step> {
        self.steps().skip(self.place(step.id) + 1).filter(|later| later.is_write() && later.state.is_unsent())
    }

    /// The run's latest writes to the target of `step` that took effect after its snapshot was taken, oldest first.
    pub fn effects_since_read(&self, step: &Step) -> Vec<&Step> {
        let is_newer = |other: &&Step| other.state.has_effect() && other.effect_event > step.plan_event;
        let related = self.steps().rev().filter(is_newer).filter(|other| other.is_related_to(step));
        let mut writes = Vec::from_iter(related.take(limits::SAGA_STEPS));
        writes.sort_by_key(|write| write.effect_event);
        writes
    }
}

/// The latest items of a batch that have gone wrong in a row, all with one HTTP status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failures {
    in_a_row: usize,
    status: Option<u16>,
    latest: Option<StepId>,
    limit: usize,
    /// While the batch is stopped, the item that a person is asked about.
    asked_about: Option<StepId>,
}

impl Default for Failures {
    fn default() -> Failures {
        Failures { in_a_row: 0, status: None, latest: None, limit: FAILURES_TO_STOP, asked_about: None }
    }
}

pub const FAILURES_TO_STOP: usize = 5;
