//! Opening and closing a run's cases.

use super::kinds::rules_of;
use super::kinds::shared::UNANSWERED;
use super::transition::Transition;
use super::{NewBatch, Run};
use crate::domain::log::event::EventKind;
use crate::domain::state::case::Case;
use crate::domain::state::step::Step;
use crate::domain::state::subject::Subject;
use crate::domain::types::case::{CaseKind, Parked};
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{CaseId, StepId};
use crate::domain::value::time::{Span, Time};

/// How long a case that is not a confirmation may wait before it counts as overdue.
const SETTLE_WITHIN: Span = Span::hours(4);

impl Run {
    /// An open case's second line in a queue.
    pub fn queue_line(&self, case: &Case) -> String {
        let line = (rules_of(&case.subject).queue_line)(self, case);
        let is_set_aside = case.kind.asks_consent() && matches!(case.parked, Some(Parked::Until(_)));
        if is_set_aside { format!("waiting · {line}") } else { line }
    }
}

impl Transition<'_> {
    /// Opens a case for `steps`. If the first has had one of this kind, that case opens again.
    pub fn open_case(&mut self, kind: CaseKind, steps: Vec<StepId>, why: String, voided: bool) {
        let by_hand = kind == CaseKind::Confirmation && self.lacks_only_doing_by_hand(&steps);
        steps.iter().for_each(|id| self.close_case(*id, "replaced by another case"));
        let is_earlier = |case: &&Case| case.kind == kind && !case.open && case.steps.contains(&steps[0]);
        let case = self.run.cases().rev().find(is_earlier).map_or_else(|| self.new_case(), |earlier| earlier.id);
        let due_at = if kind.asks_consent() { self.expiry_of(&steps) } else { self.now + SETTLE_WITHIN };
        self.record(EventKind::CaseOpened {
            case,
            kind,
            steps,
            why,
            voided,
            due_at,
            batch: None,
            reveal: None,
            by_hand,
            loosening: None,
        });
    }

    pub fn open_batch(&mut self, NewBatch { steps, terms, due_at }: NewBatch) {
        let due_at = due_at.unwrap_or_else(|| self.expiry_of(&steps));
        self.open_case_for(Subject::Batch(terms), steps, due_at);
    }

    pub fn open_case_for(&mut self, subject: Subject, steps: Vec<StepId>, due_at: Time) {
        self.open_case_as(self.new_case(), subject, steps, due_at);
    }

    pub fn open_case_as(&mut self, case: CaseId, subject: Subject, steps: Vec<StepId>, due_at: Time) {
        self.record(EventKind::CaseOpened {
            case,
            kind: subject.kind(),
            steps,
            why: String::new(),
            voided: false,
            due_at,
            batch: subject.batch().cloned().map(Box::new),
            reveal: subject.reveal().cloned().map(Box::new),
            by_hand: false,
            loosening: subject.loosening().cloned().map(Box::new),
        });
    }

    fn new_case(&self) -> CaseId {
        CaseId::new(self.now, Digest::of_value(&(self.run.id, self.run.events)))
    }

    pub fn expiry_of(&self, steps: &[StepId]) -> Time {
        let of_step = |step: &Step| {
            (self.now + step.spec.confirm_within_ms).min(self.run.draft_lapses_at(step).unwrap_or(Time::NEVER))
        };
        steps.iter().map(|id| of_step(self.step(*id))).min().unwrap_or(self.now)
    }

    pub fn close(&mut self, case: &Case, why: impl Into<String>) {
        self.record(EventKind::CaseClosed { case: case.id, why: why.into() });
    }

    /// Ends a request for consent that nobody has answered.
    pub fn expire(&mut self, case: &Case) {
        self.close(case, UNANSWERED);
        (rules_of(&case.subject).on_expiry)(self, case);
    }

    /// Closes the step's case, if it has one.
    pub fn close_case(&mut self, step: StepId, why: impl Into<String>) {
        if let Some(case) = self.step(step).case {
            self.record(EventKind::CaseClosed { case, why: why.into() });
        }
    }

    pub fn case_kind(&self, step: StepId) -> Option<CaseKind> {
        self.run.case_of(self.step(step)).map(|case| case.kind)
    }
}
