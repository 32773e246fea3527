//! The compensation planner: newest effect first, one at a time, stopping at a failure.

use super::Run;
use super::input::NewStep;
use super::transition::Transition;
use crate::domain::call::outcome::Answer;
use crate::domain::log::event::EventKind;
use crate::domain::state::step::Step;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::observation::{Finding, Observation};
use crate::domain::types::step::{Basis, ReadBack, StepState, Strength};
use crate::domain::value::ids::StepId;
use crate::domain::value::text::list;

/// One lagging read proves nothing. After this many, the undo counts as not having worked.
const READ_BACKS: usize = 5;

impl Run {
    /// The effect whose turn it is to be undone. Those that an operator asked for take their own turns.
    pub(super) fn next_to_undo(&self) -> Option<&Step> {
        let next = self.active_steps().rev().find(|step| step.awaits_undo() && step.requested_undo.is_none())?;
        let holds_up = |step: &Step| {
            let unknown = step.state.is_unknown() && !(step.state == StepState::InDoubt && self.undoes_despite_doubt);
            let being_undone = step.awaits_undo() && step.undo.is_some();
            let failed_undo = self.case_of(step).is_some_and(|case| case.kind == CaseKind::Compensation);
            (self.is_saga() && (unknown || step.after_due)) || being_undone || failed_undo
        };
        (next.case.is_none() && !next.after_due && !self.active_steps().any(holds_up)).then_some(next)
    }

    /// The effects that wait to be undone, in that order, but for `step`.
    pub fn undos_besides(&self, step: &Step) -> Vec<&Step> {
        if step.requested_undo.is_some() {
            return Vec::new();
        }
        let waits = |other: &&Step| other.awaits_undo() && other.requested_undo.is_none() && other.id != step.id;
        self.writes().rev().filter(waits).collect()
    }

    /// Whether a person has looked at the case of a failed undo of `write`, and had it tried again.
    pub fn was_undo_retried(&self, write: &Step) -> bool {
        let cases = self.cases().filter(|case| case.kind == CaseKind::Compensation && case.steps.contains(&write.id));
        cases.flat_map(|case| &case.decisions).any(|decided| decided.remedy == Remedy::Retry)
    }

    pub fn can_probe(&self, step: &Step) -> bool {
        let can_read_back = step.spec.undo.as_ref().is_some_and(|undo| undo.can_read_back);
        step.can_probe() || (can_read_back && step.undo.is_some())
    }
}

impl Transition<'_> {
    pub fn undo_planned(&mut self, id: StepId, undo: &Result<Box<NewStep>, String>) {
        if self.step(id).is_due_for_requested_undo() || self.run.next_to_undo().is_some_and(|next| next.id == id) {
            match undo {
                Ok(undo) => self.add_step(*undo.clone(), StepState::Queued),
                Err(why) => self.undo_failed(id, format!("the undo was not sent: {why}")),
            }
        }
    }

    pub fn pursue_undos(&mut self) {
        for id in
            self.active_steps_where(|step| step.state.has_effect() && step.undo.is_some() && step.read_back.is_none())
        {
            let step = self.step(id);
            let Some(undo) = step.undo.map(|undo| self.step(undo)) else { continue };
            if undo.state == StepState::Succeeded && !undo.after_due {
                self.undo_succeeded(id, undo.basis);
            } else if step.is_draft() && undo.state == StepState::Failed && is_gone(undo) {
                self.compensated(id, Basis::Observed, "the system has dropped it by itself".into());
            } else if undo.state.ended_without_effect() && step.state == StepState::Succeeded {
                self.undo_failed(id, format!("undo: {}", undo.note.as_deref().unwrap_or("it failed")));
            }
        }
        if let Some(step) = self.run.next_to_undo().filter(|step| step.spec.undo.is_none()) {
            let id = step.id;
            self.open_case(CaseKind::Compensation, vec![id], "it has no undo".into(), false);
            self.probe_now(id);
        }
    }

    fn undo_succeeded(&mut self, id: StepId, basis: Basis) {
        let terms = self.step(id).spec.undo.as_ref();
        let fake = terms.is_some_and(|undo| undo.strength == Strength::Fake);
        if basis == Basis::Observed && !fake && terms.is_some_and(|undo| undo.can_read_back) {
            self.record_on(id, EventKind::UndoReadBack { read_back: ReadBack::NotYetVerified });
            return self.probe_now(id);
        }
        self.record_on(id, EventKind::UndoReadBack { read_back: ReadBack::Unchecked });
        let note = match (fake, basis) {
            (true, _) => "the undo is fake: only a record changed, and the real effect may stand",
            (false, Basis::Asserted) => "undone, on a person's word",
            (false, Basis::Observed) => "undone, but the contract gives no way to check that",
        };
        self.one_record_undone(id, if fake { Basis::Observed } else { basis }, note);
    }

    /// An undo takes back one record. Further ones, and fields that it left, are a person's to see to.
    fn one_record_undone(&mut self, id: StepId, basis: Basis, note: &str) {
        let left = self.step(id).undo.map(|undo| list(&self.step(undo).spec.leaves)).unwrap_or_default();
        match self.step(id) {
            step if step.records <= 1 && left.is_empty() => self.compensated(id, basis, note.into()),
            step if step.case.is_some() => {}
            _ if !left.is_empty() => self.undo_failed(id, format!("restored, but for {left}")),
            step => self.undo_failed(id, format!("it has {} records, and the undo took back only one", step.records)),
        }
    }

    pub fn compensated(&mut self, id: StepId, basis: Basis, note: String) {
        self.close_case(id, &note);
        self.record_on(
            id,
            EventKind::StepMoved { state: StepState::Compensated, basis, note: Some(note), result: None },
        );
    }

    fn undo_failed(&mut self, id: StepId, why: String) {
        let basis = self.step(id).basis;
        self.record_on(
            id,
            EventKind::StepMoved { state: StepState::CompensationFailed, basis, note: Some(why.clone()), result: None },
        );
        self.open_case(CaseKind::Compensation, vec![id], why, false);
        self.probe_now(id);
    }

    /// A probe for an undo. `Absent` means that the effect is gone.
    pub fn read_back(&mut self, id: StepId, observation: &Observation) {
        let step = self.step(id);
        let read_back = step.read_back;
        let looks = step.watch.map_or(0, |watch| watch.looks) + 1;
        self.record_probe(id, observation, Some(self.next_probe_at(step)));
        match (read_back, observation.finding) {
            // Without an undo that succeeded, "gone" may be a lagging read. A person judges that.
            (None, _) => {}
            (_, Finding::Absent) => {
                if read_back != Some(ReadBack::Verified) {
                    self.record_on(id, EventKind::UndoReadBack { read_back: ReadBack::Verified });
                }
                self.one_record_undone(id, Basis::Observed, "undone, and the system shows it");
            }
            (Some(ReadBack::NotYetVerified), _) if looks >= READ_BACKS => {
                self.record_on(id, EventKind::UndoReadBack { read_back: ReadBack::Diverged });
                self.undo_failed(id, "the undo was accepted, but does not show".into());
            }
            _ => {}
        }
    }
}

fn is_gone(undo: &Step) -> bool {
    !undo.has_unknown_attempt() && undo.last_answer().is_some_and(Answer::says_target_is_gone)
}
