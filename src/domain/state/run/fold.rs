//! The only code that changes a run: one event at a time.

use std::sync::Arc;

use super::Run;
use super::kinds::rules_of;
use crate::domain::log::event::{Entry, Event, EventKind, Mark, Replan};
use crate::domain::state::case::Case;
use crate::domain::state::case_summary::CaseSummary;
use crate::domain::state::step::{Attempt, Step};
use crate::domain::types::callback::Taken;
use crate::domain::types::case::{CaseKind, Parked, Remedy};
use crate::domain::types::command::RunOrder;
use crate::domain::types::observation::Watch;
use crate::domain::types::repair::{RequestedUndo, Turn};
use crate::domain::types::run::RunState;
use crate::domain::types::step::{Basis, ReadBack, StepRole, StepState, Tier};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{CaseId, RunId, StepId};
use crate::domain::value::time::{Span, Time};

impl Run {
    pub fn from_events(id: RunId, events: &[Event]) -> Result<Run> {
        let first = events.first().filter(|first| first.entry.run == Some(id));
        let mut run = Run::begin(&first.ok_or_else(|| Kind::NotFound.because(format!("there is no run {id}")))?.entry)?;
        events[1..].iter().try_for_each(|event| run.apply(&event.entry))?;
        Ok(run)
    }

    /// The run that its first event describes.
    pub fn begin(entry: &Entry) -> Result<Run> {
        let (Some(id), 1, EventKind::RunProposed { proposal }) = (entry.run, entry.n, &entry.kind) else {
            return Err(out_of_place(entry));
        };
        Ok(Run {
            id,
            proposal: (**proposal).clone(),
            on_behalf_of: entry.on_behalf_of.clone(),
            created_at: entry.occurred_at,
            updated_at: entry.occurred_at,
            events: 1,
            state: RunState::Running,
            halt: None,
            paused: false,
            elevation: None,
            removed: None,
            has_erased_values: false,
            orders: Vec::new(),
            spent: Span::ZERO,
            steps: Vec::new(),
            cases: Vec::new(),
            undoes_despite_doubt: false,
            session: Default::default(),
            incident: None,
            has_requested_undos: false,
            failures: Default::default(),
            tier: Tier::Rewritable,
            index: Default::default(),
            step_places: Default::default(),
            case_places: Default::default(),
        })
    }

    /// Folds the next event in. Events that do not fit are damage, never a panic.
    pub fn apply(&mut self, entry: &Entry) -> Result<()> {
        if entry.run != Some(self.id) || entry.n != self.events + 1 {
            return Err(out_of_place(entry));
        }
        self.spent = self.spent_by(entry.occurred_at);
        match entry.step {
            Some(_) => self.apply_to_step(entry),
            None => self.apply_to_run(entry),
        }
        .ok_or_else(|| out_of_place(entry))?;
        self.count_failures(entry);
        self.orders.extend(entry.kind.order());
        self.events = entry.n;
        self.updated_at = entry.occurred_at;
        Ok(())
    }

    fn apply_to_run(&mut self, entry: &Entry) -> Option<()> {
        match &entry.kind {
            EventKind::RunMoved { state } => self.state = *state,
            EventKind::RunHalted { halt } => {
                self.halt = Some(*halt);
                for id in self.writes().filter(|_| self.is_saga()).map(|step| step.id).collect::<Vec<_>>() {
                    self.change(id, |step| step.unwanted = true);
                }
            }
            EventKind::HaltLifted => {
                self.halt = None;
                for id in self.writes().map(|step| step.id).collect::<Vec<_>>() {
                    self.change(id, |step| step.unwanted = false);
                }
            }
            EventKind::RunOrdered { order, .. } => self.paused = *order == RunOrder::Pause,
            EventKind::IncidentChanged { change, text, .. } => self.change_incident(entry, *change, text)?,
            EventKind::RunElevated { elevation } => self.elevation = Some(elevation.clone()),
            EventKind::RevealAsked { .. }
            | EventKind::ValuesRevealed { .. }
            | EventKind::LessonAttached { .. }
            | EventKind::CorrectionAsked { .. } => {}
            EventKind::PayloadsRemoved { archive } => self.removed = Some((entry.n, archive.clone())),
            EventKind::BatchStopped { next, .. } => self.find_step(*next).map(drop)?,
            EventKind::BatchResumed => {}
            EventKind::SessionChanged { news } => self.session.add(news),
            EventKind::ValuesErased { .. } => self.has_erased_values = true,
            EventKind::DuplicateStopped | EventKind::DecisionRefused { .. } => {}
            kind => self.apply_to_case(kind.case()?, entry)?,
        }
        Some(())
    }

    fn apply_to_case(&mut self, id: CaseId, entry: &Entry) -> Option<()> {
        match (Case::opened(entry, self.case(id)), self.case_mut(id)) {
            (Some(case), Some(earlier)) => *earlier = case,
            (Some(case), None) => {
                Arc::make_mut(&mut self.case_places).insert(id, self.cases.len());
                self.cases.push(case.into());
            }
            (None, case) => case?.apply(entry),
        }
        match &entry.kind {
            EventKind::CaseOpened { .. } | EventKind::CaseRevised { .. } => self.describe(id, entry)?,
            EventKind::CaseDecided { decided, .. } if decided.remedy.can_be_taken_back() => {
                self.case_mut(id)?.before_decision = Some(self.before_decision(self.case(id)?)?.into());
            }
            EventKind::DecisionTakenBack { .. } => self.put_steps_back(id)?,
            _ => {}
        }
        let case = self.cases[self.case_places[&id]].clone();
        self.tier = case.subject.batch().map_or(self.tier, |batch| batch.tier.max(self.tier));
        self.apply_to_steps_of(&case, &entry.kind)
    }

    /// What an event of `case` changes in its steps.
    fn apply_to_steps_of(&mut self, case: &Case, kind: &EventKind) -> Option<()> {
        let id = case.id;
        let mut each =
            |steps: &[StepId], change: &dyn Fn(&mut Step)| steps.iter().try_for_each(|step| self.change(*step, change));
        match kind {
            // An elevation is asked for the run, while its steps may have cases of their own.
            _ if case.kind == CaseKind::Elevation => {
                case.steps.iter().try_for_each(|step| self.find_step(*step).map(drop))
            }
            EventKind::CaseOpened { batch, .. } => each(&case.steps, &|step| {
                step.case = Some(id);
                step.latest_case = Some(id);
                step.batch = batch.as_ref().map(|_| id).or(step.batch);
            }),
            EventKind::CaseParked { parked: Some(Parked::InBatch { case: batch, .. }), .. } => {
                each(&case.steps, &|step| step.batch = Some(*batch))
            }
            EventKind::BatchReviewed { left_out, edited, .. } if !case.is_collected() => {
                each(&[left_out, edited.as_slice()].concat(), &|step| step.case = None)
            }
            EventKind::CaseClosed { .. } => each(&case.steps, &|step| {
                (step.case, step.watch) = (None, step.watch.filter(|_| case.kind != CaseKind::Compensation));
                if step.is_contradicted_by_read_back() {
                    step.own_read_back = Some(ReadBack::Unchecked);
                }
                step.is_contradicted = false;
            }),
            EventKind::CaseDecided { decided, .. } => {
                let settles = matches!(decided.remedy, Remedy::Adopt | Remedy::Keep | Remedy::Compensate);
                each(&case.steps, &|step| {
                    let gist = step
                        .evidence
                        .as_ref()
                        .and_then(|(_, observation)| observation.gist)
                        .filter(|_| step.disputed.is_none());
                    if settles && case.kind == CaseKind::Mismatch && !step.is_only_flagged() {
                        step.settled.push(gist);
                    }
                })?;
                self.undoes_despite_doubt |= decided.remedy == Remedy::Compensate;
                Some(())
            }
            _ => Some(()),
        }
    }

    fn describe(&mut self, id: CaseId, entry: &Entry) -> Option<()> {
        let case = self.case(id)?;
        if case.has_main_step() {
            case.steps.iter().try_for_each(|step| self.find_step(*step).map(drop))?;
            let cause = match case.summary_at(entry.n) {
                // An edit or new evidence leaves the cause as it was.
                Some(earlier) if matches!(entry.kind, EventKind::CaseRevised { .. }) => earlier.cause.clone(),
                _ => (rules_of(&case.subject).cause)(self, case),
            };
            let summary = CaseSummary::of_step(self.case_title(case), self.main_step(case), case.kind, cause);
            self.case_mut(id)?.describe(entry.n, summary);
        }
        Some(())
    }

    fn case_mut(&mut self, id: CaseId) -> Option<&mut Case> {
        self.case_places.get(&id).map(|at| Arc::make_mut(&mut self.cases[*at]))
    }

    fn apply_to_step(&mut self, entry: &Entry) -> Option<()> {
        let id = entry.step?;
        let at = entry.occurred_at;
        if let EventKind::StepAdded { spec, plan, state } = &entry.kind {
            if let Some(parent) = spec.parent {
                self.change(parent, |parent| match spec.role {
                    StepRole::Draft => parent.draft = Some(id),
                    _ => (parent.undo, parent.watch, parent.read_back_watch) = (Some(id), None, None),
                })?;
            }
            self.tier = self.tier.max(spec.tier);
            Arc::make_mut(&mut self.step_places).insert(id, self.steps.len());
            self.steps.push(
                Step { first_event: entry.n, ..Step::new(id, (**spec).clone(), (**plan).clone(), *state, at) }.into(),
            );
        }
        self.has_requested_undos |= matches!(entry.kind, EventKind::UndoAsked { .. });
        self.change(id, |step| {
            step.last_event = entry.n;
            match &entry.kind {
                EventKind::StepAdded { .. } | EventKind::StepPlanned { .. } => step.plan_event = entry.n,
                EventKind::StepMoved { state: StepState::Succeeded, .. } if !step.state.has_effect() => {
                    step.effect_event = entry.n;
                }
                _ => {}
            }
            change_step(step, &entry.kind, at)
        })??;
        match (&entry.kind, self.step(id).case) {
            (EventKind::StepBooked { .. }, Some(case)) => self.describe(case, entry),
            _ => Some(()),
        }
    }
}

fn change_step(step: &mut Step, kind: &EventKind, at: Time) -> Option<()> {
    match kind {
        EventKind::StepAdded { .. } => {}
        EventKind::StepPlanned { why, plan } => {
            let earlier_request = std::mem::replace(&mut step.plan, (**plan).clone()).request;
            match (why, &mut step.confirmation) {
                (Replan::Edited, _) => step.revision += 1,
                (Replan::Amended, _) => step.submitted = step.plan.clone(),
                (Replan::OwnWrite, Some(confirmation)) => confirmation.target_version = plan.version(),
                (Replan::OwnVersion, Some(confirmation)) => {
                    confirmation.target_version = plan.version();
                    if confirmation.covers(earlier_request) {
                        confirmation.request_at_new_version = plan.request;
                    }
                }
                _ => {}
            }
        }
        EventKind::StepMoved { state, basis, note, result } => {
            move_step(step, *state, *basis, at);
            (step.note, step.result) = (note.clone(), result.or(step.result));
        }
        EventKind::StepBlocked { behind } => {
            enter(step, StepState::Blocked, at);
            step.behind = Some(*behind);
        }
        EventKind::StepDeferred { until, why, barrier } => {
            enter(step, StepState::Queued, at);
            if barrier.is_none() {
                extend_approval(step, *until - at);
            }
            step.retry_at = Some(*until);
            step.note = Some(why.clone());
            step.barrier = barrier.clone();
            let (tries, since) = step.deferrals.unwrap_or((0, at));
            step.deferrals = Some((tries + usize::from(barrier.is_none()), since));
        }
        EventKind::StepReadBack { read_back, next_at } => {
            let looks = step.read_back_watch.map_or(0, |watch| watch.looks) + 1;
            step.read_back_watch = next_at.map(|next_at| Watch { next_at, looks });
            step.own_read_back = Some(*read_back);
        }
        EventKind::StepBooked { booked } => {
            step.plan.title.clone_from(&booked.title);
            step.plan.amount = booked.amount.clone().or(step.plan.amount.take());
            step.booked = Some((**booked).clone());
        }
        EventKind::StepFlagged { flag } => step.flag = Some(flag.clone()),
        EventKind::StepContradicted => step.is_contradicted = true,
        EventKind::StepConflicted { conflict } => step.conflict = Some(conflict.clone()),
        EventKind::StepReported { news, taken } => {
            step.news.push((**news).clone());
            match taken {
                Taken::Applied => (step.latest, step.disputed) = (step.news.last().cloned(), None),
                Taken::Contradiction => step.disputed = step.news.last().cloned(),
                Taken::Stale => {}
            }
        }
        EventKind::StepApproved { confirmation } => {
            step.confirmation = Some(confirmation.clone());
            step.was_approved = true;
            step.approved_before = None;
            step.deferrals = None;
        }
        EventKind::ApprovalVoided { .. } => (step.confirmation, step.approved_before) = (None, step.plan.before),
        EventKind::StepMaybeSent => step.maybe_sent = true,
        EventKind::StepSending { permit } => {
            enter(step, StepState::Sending, at);
            step.released = false;
            step.was_accepted = false;
            (step.news, step.latest, step.disputed) = Default::default();
            step.attempts.push(Attempt { at, permit: (**permit).clone(), answer: None });
        }
        EventKind::LeaseExtended { until } => step.attempts.last_mut()?.permit.lease_until = *until,
        EventKind::StepAnswered { attempt, answer } => {
            step.attempts.get_mut(attempt.checked_sub(1)?)?.answer = Some(answer.clone());
        }
        EventKind::StepReadAfter { after_snapshot } => (step.after, step.after_due) = (*after_snapshot, false),
        EventKind::ResendAllowed { resend } => (step.resend, step.resend_dropped) = (Some(resend.clone()), None),
        EventKind::ResendDropped { why } => (step.resend, step.resend_dropped) = (None, Some(why.clone())),
        EventKind::StepWatched { next_at } => step.watch = next_at.map(|next_at| Watch { next_at, looks: 0 }),
        EventKind::StepProbed { observation, next_at } => {
            let looks = step.watch.map_or(0, |watch| watch.looks) + 1;
            step.watch = next_at.map(|next_at| Watch { next_at, looks });
            (step.probe_count, step.records) = (step.probe_count + 1, observation.records.unwrap_or(step.records));
            step.last_probe = Some((at, observation.clone()));
            if observation.evidence.is_some() {
                step.evidence.clone_from(&step.last_probe);
            }
        }
        EventKind::StepMarked { mark: Mark::Released } => step.released = true,
        EventKind::StepMarked { mark: Mark::Unwanted } => step.unwanted = true,
        EventKind::StepMarked { mark: Mark::Stands } => step.unwanted = false,
        EventKind::StepMarked { mark: Mark::UndoTurnCame } => step.requested_undo.as_mut()?.take_turn(),
        EventKind::StepMarked { mark: Mark::UndoTurnPassed } => step.requested_undo.as_mut()?.turn = Turn::Passed,
        EventKind::UndoAsked { request, .. } => {
            step.unwanted = true;
            step.requested_undo = Some(RequestedUndo::new((**request).clone(), at).into());
        }
        EventKind::UndoDeferred { until } => step.requested_undo.as_mut()?.not_before = Some(*until),
        EventKind::UndoReadBack { read_back } => step.read_back = Some(*read_back),
        _ => return None,
    }
    Some(())
}

fn move_step(step: &mut Step, state: StepState, basis: Basis, at: Time) {
    // A person has chosen to try the undo again.
    if (step.state, state) == (StepState::CompensationFailed, StepState::Succeeded) {
        step.undo = None;
        step.read_back = None;
        if let Some(undo) = &mut step.requested_undo {
            undo.is_bound = false;
        }
    }
    step.after_due =
        step.state.is_unknown() && state == StepState::Succeeded && (step.spec.has_read || step.spec.checks_reply);
    if basis == Basis::Asserted {
        step.records = step.records.min(1);
        step.disputed = None;
    }
    step.was_accepted |= state == StepState::Accepted;
    step.was_ever_accepted |= step.was_accepted;
    enter(step, state, at);
    step.basis = basis;
}

/// Puts a step in `state`, and forgets what belonged to the state that it leaves.
fn enter(step: &mut Step, state: StepState, at: Time) {
    if step.barrier.take().is_some() || step.state == StepState::Blocked {
        extend_approval(step, at - step.since);
    }
    if step.state.is_unknown() && state == StepState::Succeeded {
        step.found_id = step.evidence.as_ref().and_then(|(_, observation)| observation.external_id.clone());
        step.found_by = step.evidence.as_ref().and_then(|(at, observation)| Some((*at, observation.exchanges?)));
        // What follows are looks for its undo, which ask another question.
        step.probe_count = 0;
        step.last_probe = None;
        step.evidence = None;
    }
    step.state = state;
    step.since = at;
    step.basis = Basis::Observed;
    step.note = None;
    step.behind = None;
    step.retry_at = None;
    step.resend = None;
    step.watch = None;
    if !state.has_effect() {
        step.read_back_watch = None;
    }
}

/// Time behind other steps or an outage does not use an approval up.
fn extend_approval(step: &mut Step, waited: Span) {
    if let Some(confirmation) = &mut step.confirmation {
        confirmation.expires_at = (confirmation.expires_at + waited).min(confirmation.latest_expiry);
    }
}

fn out_of_place(entry: &Entry) -> Error {
    let run = entry.run.map(|run| run.to_string()).unwrap_or_default();
    Kind::Damaged
        .because(format!("event {} of run {run} does not follow from those before it", entry.n))
        .hint("Run `indoubt audit verify` to find the break.")
}
