//! One transition: an input goes in, and events come out.

use super::{Input, NewBatch, NewStep, Origin, Run, Work};
use crate::domain::log::event::{Actor, Cause, Entry, EventKind, Mark, Replan};
use crate::domain::state::step::Step;
use crate::domain::types::claim::Handling;
use crate::domain::types::command::{Command, RunOrder, carried_out_before};
use crate::domain::types::decision::Signed;
use crate::domain::types::plan::Plan;
use crate::domain::types::run::{Halt, RunState};
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, StepId};
use crate::domain::value::time::Time;

impl Run {
    pub fn propose(
        origin: Origin,
        steps: Vec<NewStep>,
        batches: Vec<NewBatch>,
        actor: Actor,
        now: Time,
    ) -> Result<(Run, Vec<Entry>)> {
        Run::begin_with(origin, actor, now, |transition| transition.add_steps(steps, batches))
    }

    pub(super) fn begin_with(
        origin: Origin,
        actor: Actor,
        now: Time,
        fill: impl FnOnce(&mut Transition),
    ) -> Result<(Run, Vec<Entry>)> {
        let Origin { id, proposal, on_behalf_of } = origin;
        let proposed = Entry::outside_run(now, actor.clone(), EventKind::RunProposed { proposal: proposal.into() });
        let first = Entry { run: Some(id), n: 1, on_behalf_of, ..proposed };
        let mut run = Run::begin(&first)?;
        let mut transition = Transition { run: &mut run, now, actor, cause: Cause::Request, out: vec![first] };
        fill(&mut transition);
        transition.advance();
        let entries = transition.out;
        Ok((run, entries))
    }

    /// Applies `input` and returns the events that record it. On an error nothing has changed.
    pub fn handle(&mut self, input: &Input, actor: Actor, now: Time) -> Result<Vec<Entry>> {
        let mut transition = Transition { run: self, now, actor, cause: input.cause(), out: Vec::new() };
        match input {
            Input::Tick => transition.tick(),
            Input::Cancel => transition.cancel()?,
            Input::RolledBack => transition.mark_unsent(),
            Input::ErasedBeforeRestore(values) => {
                transition.record(EventKind::ValuesErased {
                    values: *values,
                    reason: "Erased after the backup was taken".into(),
                });
            }
            Input::Duplicate => transition.record(EventKind::DuplicateStopped),
            Input::Ordered { id, order, signed } => transition.ordered(*id, *order, signed)?,
            Input::AskedToReveal { id, signed, steps, reveal } => {
                transition.note(EventKind::RevealAsked { id: *id, signed: signed.clone() })?;
                transition.ask_to_reveal(steps.clone(), reveal.clone());
            }
            Input::Handled { id, case, handling, signed, claim_for, directory } => {
                let by = signed.read::<Command>()?.operator;
                transition.run.admit_handling(*case, handling, &by, directory, now)?;
                let handling = handling.clone();
                let until = if matches!(handling, Handling::Assign { .. }) { Time::NEVER } else { now + *claim_for };
                let signed = signed.clone();
                transition.note(EventKind::CaseHandled { case: *case, id: *id, handling, until, signed })?;
            }
            Input::UndoAsked { id, step, request, signed } => transition.undo_asked(*id, *step, request, signed)?,
            Input::DirectoryChanged(directory) => transition.drop_lost_standing(directory),
            Input::CallerCame(step) => transition.caller_came(*step),
            Input::UndoTurnCame(step) => transition.undo_turn_came(*step),
            Input::Reopened { id, case, version, reason, signed, operator } => {
                let case = transition.run.admit_reopening(*case, *version, operator)?.clone();
                transition.reopen(&case, *id, reason, signed)?;
            }
            Input::Noted(kind) => transition.note((**kind).clone())?,
            Input::Collected(parked) => transition.collected(*parked),
            Input::Relayed(item, consent) => transition.relayed(item, consent),
            Input::Decided(ruling) => transition.decide(ruling)?,
            Input::DecisionRefused { decision, why } => {
                transition.record(EventKind::DecisionRefused { decision: *decision, why: why.clone() });
            }
            Input::Answered { step, attempt, answer } => transition.answered(*step, *attempt, answer.clone()),
            Input::StillWorking { step, attempt } => transition.extend_lease(*step, *attempt),
            Input::Session(news) => transition.session_changed(news),
            Input::Reported { step, news } => transition.reported(*step, news),
            Input::Amended { step, as_of, plan } => transition.amended(*step, *as_of, plan)?,
            Input::Worked { step, as_of, work } if transition.step(*step).last_event == *as_of => {
                transition.worked(*step, work)
            }
            Input::Worked { .. } => {}
        }
        transition.advance();
        Ok(transition.out)
    }
}

/// A transition under way. Each event is folded in as it is made, so later rules see it.
pub(super) struct Transition<'a> {
    pub run: &'a mut Run,
    pub now: Time,
    pub actor: Actor,
    cause: Cause,
    pub out: Vec<Entry>,
}

impl Transition<'_> {
    fn worked(&mut self, id: StepId, work: &Work) {
        match work {
            Work::Resolved(plan) => self.resolved(id, plan),
            Work::Ahead(ahead) => self.line_up(id, *ahead),
            Work::Ready(ready) => self.ready(id, ready),
            Work::Unready(why) | Work::Unfit(why) if self.step(id).resend.is_some() => {
                self.record_on(id, EventKind::ResendDropped { why: why.clone() });
            }
            Work::Unready(why) => self.defer(id, why, None),
            Work::Barred(barrier) => self.barred(id, barrier),
            Work::Unfit(_) if self.step(id).maybe_sent && self.step(id).plan.whole => self.doubt_lost_send(id),
            Work::Unfit(why) => self.shift(id, StepState::Failed, format!("not sent: {why}")),
            Work::Probed(observation) if self.run.probes_for_undo(self.step(id)) => self.read_back(id, observation),
            Work::Probed(observation) => self.probed(id, observation),
            Work::ReadAfter { after, followers, flag, is_unverified } => {
                self.read_after(id, *after, followers);
                if let Some(flag) = flag {
                    self.flagged(id, flag);
                }
                if *is_unverified {
                    self.begin_read_back(id);
                }
            }
            Work::ReadBack(observation) => self.write_read_back(id, observation),
            Work::Contradicted(observation) => self.contradicted(id, observation),
            Work::DraftPlanned(Ok(draft)) => self.add_step(*draft.clone(), StepState::Queued),
            Work::DraftPlanned(Err(why)) => self.shift(id, StepState::Failed, format!("its draft was not sent: {why}")),
            Work::UndoPlanned(undo) => self.undo_planned(id, undo),
            Work::UndoWaits => self.defer_undo(id),
            Work::UndoTurnPassed => self.record_on(id, EventKind::StepMarked { mark: Mark::UndoTurnPassed }),
        }
    }

    fn cancel(&mut self) -> Result<()> {
        match self.run.state {
            RunState::Cancelled => {}
            state if state.is_final() => {
                return Err(Kind::Conflict
                    .because(format!("the run has already ended as `{state}`, so there is nothing to cancel")));
            }
            _ => self.halt(Halt::Cancelled),
        }
        Ok(())
    }

    fn ordered(&mut self, id: DecisionId, order: RunOrder, signed: &Signed) -> Result<()> {
        let state = self.run.state;
        if self.run.steps.is_empty() {
            return Err(
                Kind::Invalid.because("this run has no writes of its own: each write of a deferred batch is a run")
            );
        }
        if state.is_final() && (state, order) != (RunState::Cancelled, RunOrder::Cancel) {
            return Err(Kind::Conflict.because(format!("the run has already ended as `{state}`")));
        }
        if order == RunOrder::Resume
            && !self.run.paused
            && let Some(case) = self.run.cases().find(|case| self.run.asks_to_go_on(case))
        {
            return Err(Kind::Conflict
                .because("this batch has stopped by itself, since its items kept failing")
                .hint(format!("Approve the case {} to let it go on.", case.id)));
        }
        self.note(EventKind::RunOrdered { id, order, signed: signed.clone() })?;
        if order == RunOrder::Cancel { self.cancel() } else { Ok(()) }
    }

    /// Fails if the order `id` has been handed in before.
    pub fn require_new(&self, id: DecisionId) -> Result<()> {
        if self.run.orders.contains(&id) { Err(carried_out_before()) } else { Ok(()) }
    }

    /// Records an event of this kind, unless it is an order that has been handed in before.
    pub fn note(&mut self, kind: EventKind) -> Result<()> {
        kind.order().map(|id| self.require_new(id)).transpose()?;
        match &kind {
            // Retention erases a run once, so it would never erase this.
            EventKind::CaseHandled { .. }
            | EventKind::LessonAttached { .. }
            | EventKind::CorrectionAsked { .. }
            | EventKind::IncidentChanged { .. }
                if self.run.is_erased() =>
            {
                return Err(Kind::Conflict.because("retention has erased this run, so it takes no more notes"));
            }
            EventKind::PayloadsRemoved { .. } | EventKind::ValuesErased { .. } if !self.run.is_finished() => {
                return Err(Kind::Conflict.because(format!("run {} is not finished", self.run.id)));
            }
            _ => self.record(kind),
        }
        Ok(())
    }

    pub fn step(&self, id: StepId) -> &Step {
        self.run.step(id)
    }

    pub fn steps_where(&self, test: impl Fn(&Step) -> bool) -> Vec<StepId> {
        self.run.steps().filter(|step| test(step)).map(|step| step.id).collect()
    }

    /// The same among those of [`Run::active_steps`], which are few even in a large batch.
    pub fn active_steps_where(&self, test: impl Fn(&Step) -> bool) -> Vec<StepId> {
        self.run.active_steps().filter(|step| test(step)).map(|step| step.id).collect()
    }

    pub fn record(&mut self, kind: EventKind) {
        self.emit(None, kind);
    }

    pub fn record_on(&mut self, step: StepId, kind: EventKind) {
        self.emit(Some(step), kind);
    }

    fn emit(&mut self, id: Option<StepId>, kind: EventKind) {
        let step = id.and_then(|id| self.run.find_step(id));
        let described = match &kind {
            EventKind::StepAdded { spec, plan, .. } => Some((&**spec, &**plan)),
            _ => step.map(|step| (&step.spec, &step.plan)),
        };
        let earlier = step.map_or(self.run.events, |step| step.last_event);
        let entry = Entry {
            occurred_at: self.now,
            actor: self.actor.clone(),
            on_behalf_of: self.run.on_behalf_of.clone(),
            run: Some(self.run.id),
            n: self.run.events + 1,
            parent: Some(self.out.first().map_or(earlier, |first| first.n)),
            caused_by: self.cause,
            step: id,
            action: described.map(|(spec, _)| spec.action.clone()),
            target: described.and_then(|(_, plan)| plan.target.clone()),
            kind,
        };
        self.run.apply(&entry).expect("a transition names only this run's own steps and cases");
        self.out.push(entry);
    }

    /// Moves a step on the strength of our own record or the system's.
    pub fn shift(&mut self, id: StepId, state: StepState, note: impl Into<String>) {
        let note = Some(note.into()).filter(|note| !note.is_empty());
        self.record_on(id, EventKind::StepMoved { state, basis: Basis::Observed, note, result: None });
    }

    /// Ends a step that has not been sent, and its case.
    pub fn give_up(&mut self, id: StepId, state: StepState, why: &str) {
        self.close_case(id, why);
        self.shift(id, state, format!("not sent: {why}"));
    }

    pub fn replan(&mut self, id: StepId, why: Replan, plan: &Plan) {
        self.record_on(id, EventKind::StepPlanned { why, plan: Box::new(plan.clone()) });
    }

    pub fn halt(&mut self, halt: Halt) {
        if self.run.halt.is_none() {
            self.record(EventKind::RunHalted { halt });
        }
    }
}
