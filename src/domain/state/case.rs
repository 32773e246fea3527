//! Something that a person must settle.

use crate::domain::types::principal::Operator;
use crate::domain::types::quorum::Quorum;
use crate::domain::value::ids::Tenant;
use std::collections::HashMap;
use std::collections::HashSet;
use std::sync::Arc;

use super::case_summary::CaseSummary;
use super::step::Step;
use super::subject::Subject;
use crate::domain::log::event::{Actor, Cause, Entry, EventKind};
use crate::domain::types::case::{CaseKind, Decided, Parked, Remedy};
use crate::domain::types::claim::{Claim, Handling, Remark};
use crate::domain::types::principal::Role;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, Name, StepId};
use crate::domain::value::time::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub id: CaseId,
    pub kind: CaseKind,
    pub subject: Subject,
    pub steps: Vec<StepId>,
    pub version: u32,
    pub open: bool,
    /// Why it is open, or why it closed.
    pub why: String,
    /// Whether an approval that it had gave way.
    pub voided: bool,
    pub opened_at: Time,
    /// When a confirmation expires. Other cases only count as overdue then.
    pub due_at: Time,
    pub parked: Option<Parked>,
    pub decisions: Vec<Decided>,
    /// The approvals that stand for the current request.
    pub approvals: Vec<Decided>,
    /// The items that are no longer in a batch, since an approver has left them out or edited them.
    pub left_out: HashSet<StepId>,
    /// Those of them that were edited, and by whom.
    pub edited: HashMap<StepId, Name>,
    /// Whether it asks a person to make the write themselves, since the action's mode is `propose`.
    pub by_hand: bool,
    pub was_closed_by_decision: bool,
    /// Kept by a decision that can be taken back.
    pub before_decision: Option<Arc<BeforeDecision>>,
    /// It may have lapsed.
    pub claim: Option<Claim>,
    pub remarks: Vec<Remark>,
    /// When it last opened, closed or was changed, but for claims and notes.
    pub changed_at: Time,
    /// Each with the number of the event from which it holds.
    summaries: Vec<(u32, CaseSummary)>,
}

/// What reopening a case puts back.
#[derive(Debug, PartialEq, Eq)]
pub struct BeforeDecision {
    pub why: String,
    /// The case's steps, and for an undo the write that it serves.
    pub steps: Vec<Arc<Step>>,
}

impl Case {
    /// The case that `entry` opens, or opens again after it was `earlier`.
    pub fn opened(entry: &Entry, earlier: Option<&Case>) -> Option<Case> {
        let EventKind::CaseOpened { case, kind, steps, why, voided, due_at, batch, reveal, by_hand, loosening } =
            &entry.kind
        else {
            return None;
        };
        let own = batch.as_deref().map(CaseSummary::of_batch).or(loosening.as_deref().map(CaseSummary::of_loosening));
        let subject = Subject::of_event(*kind, batch.as_deref(), reveal.as_deref(), loosening.as_deref())?;
        (own.is_some() || !steps.is_empty()).then(|| Case {
            id: *case,
            kind: *kind,
            subject,
            steps: steps.clone(),
            version: earlier.map_or(1, |case| case.version + 1),
            open: true,
            why: why.clone(),
            voided: *voided,
            opened_at: entry.occurred_at,
            due_at: *due_at,
            parked: None,
            decisions: earlier.map(|case| case.decisions.clone()).unwrap_or_default(),
            approvals: Vec::new(),
            left_out: HashSet::new(),
            edited: HashMap::new(),
            by_hand: *by_hand,
            was_closed_by_decision: false,
            before_decision: None,
            claim: earlier.and_then(|case| case.claim.clone()),
            remarks: earlier.map(|case| case.remarks.clone()).unwrap_or_default(),
            changed_at: entry.occurred_at,
            summaries: earlier
                .iter()
                .flat_map(|case| case.summaries.clone())
                .chain(own.map(|it| (entry.n, it)))
                .collect(),
        })
    }

    /// Folds in one of its later events.
    pub fn apply(&mut self, entry: &Entry) {
        match &entry.kind {
            EventKind::CaseHandled { handling, until, .. } if let Actor::Operator(by) = &entry.actor => {
                return self.handled(handling, by, entry.occurred_at, *until);
            }
            EventKind::CaseRevised { why, .. } => {
                self.version += 1;
                self.why = why.clone();
                self.parked = None;
                self.approvals.clear();
            }
            // The version stays, since the request is the same and a colleague may be deciding it.
            EventKind::StandingLost { operator, .. } => {
                self.approvals.retain(|approval| approval.operator != *operator);
                self.claim.take_if(|claim| claim.holder == *operator);
            }
            EventKind::CaseDecided { decided, .. } => {
                self.version += 1;
                self.decisions.push(decided.clone());
                self.approvals.extend((decided.remedy == Remedy::Approve).then(|| decided.clone()));
                // The second of two approvers must not find it taken.
                self.claim.take_if(|_| decided.remedy == Remedy::Approve);
            }
            EventKind::DecisionTakenBack { reason, .. } if let Actor::Operator(by) = &entry.actor => {
                let taken =
                    self.decisions.last().map(|last| format!(" after {} {}", last.operator, last.remedy.deed()));
                let text = format!("Reopened{}: {reason}", taken.unwrap_or_default());
                self.remarks.push(Remark { operator: by.clone(), at: entry.occurred_at, text, is_question: false });
            }
            EventKind::BatchReviewed { left_out, edited, approvals, groups, .. } => {
                self.left_out.extend(left_out.iter().chain(edited));
                self.edited.extend(edited.zip(self.decisions.last().map(|last| last.operator.clone())));
                self.steps.retain(|step| !self.left_out.contains(step));
                if let Subject::Batch(batch) = &mut self.subject {
                    batch.approvals = *approvals;
                    batch.groups = groups.clone();
                }
            }
            EventKind::CaseParked { parked, .. } => {
                self.parked = *parked;
                if let Some(Parked::InBatch { due_at, .. }) = parked {
                    self.due_at = *due_at;
                }
            }
            EventKind::CaseClosed { why, .. } => {
                self.open = false;
                self.why = why.clone();
                self.was_closed_by_decision =
                    entry.caused_by == Cause::Decision && self.changed_at == entry.occurred_at;
                self.claim.take_if(|claim| claim.is_assignment() && self.was_closed_by_decision);
            }
            _ => {}
        }
        self.changed_at = entry.occurred_at;
    }

    fn handled(&mut self, handling: &Handling, by: &Name, at: Time, until: Time) {
        let remark = |text: String, is_question| Remark { operator: by.clone(), at, text, is_question };
        let own = self.claim.as_mut().filter(|claim| claim.holder == *by && at < claim.until);
        match handling {
            Handling::Claim { holder, .. } if holder == by && own.as_ref().is_some_and(|it| it.is_assignment()) => {}
            Handling::Claim { holder, .. } => self.claim = Some(Claim { holder: holder.clone(), until }),
            Handling::Assign { to, note, .. } => {
                self.claim = Some(Claim { holder: to.clone(), until: Time::NEVER });
                let note = if note.is_empty() { String::new() } else { format!(" {note}") };
                self.remarks.push(remark(format!("Assigned to {to}.{note}"), false));
            }
            Handling::Release => self.claim = None,
            Handling::Note(text) | Handling::Question(text) => {
                if let Some(own) = own {
                    own.until = own.until.max(until);
                }
                self.remarks.push(remark(text.clone(), matches!(handling, Handling::Question(_))));
            }
        }
    }

    pub fn claim_at(&self, now: Time) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| self.open && now < claim.until)
    }

    pub fn require_free_for(&self, operator: &Name, now: Time) -> Result<()> {
        match self.claim_at(now).filter(|claim| claim.holder != *operator) {
            Some(claim) => Err(Kind::Conflict.because(claim.in_words()).hint("Ask them, or take it over.")),
            None => Ok(()),
        }
    }

    /// Whether it is about one step above all, as any but a batch and a mode change is.
    pub fn has_main_step(&self) -> bool {
        self.subject.batch().is_none() && self.subject.loosening().is_none()
    }

    /// Whether `remedy` says that the write happened, and so must give what its result would have.
    pub fn asks_for_result(&self, remedy: Remedy) -> bool {
        remedy == Remedy::Applied || (remedy == Remedy::Done && self.by_hand)
    }

    pub fn summary(&self) -> &CaseSummary {
        self.summary_at(u32::MAX).expect("a case gets its summary as it opens")
    }

    pub fn summary_at(&self, event: u32) -> Option<&CaseSummary> {
        self.summaries.iter().rfind(|(from, _)| *from <= event).map(|(_, summary)| summary)
    }

    pub(super) fn describe(&mut self, event: u32, summary: CaseSummary) {
        if self.summary_at(event) != Some(&summary) {
            self.summaries.push((event, summary));
        }
    }

    /// Whether it is a batch of steps from other runs.
    pub fn is_collected(&self) -> bool {
        self.subject.batch().is_some_and(|terms| terms.collected)
    }

    /// Whether it waits to be asked for in a batch, or is being asked for in one.
    pub fn is_in_a_pool(&self) -> bool {
        matches!(self.parked, Some(Parked::Collecting { .. } | Parked::InBatch { .. }))
    }

    /// Who may decide it.
    pub fn role(&self) -> Role {
        self.subject.role()
    }

    /// Why `operator` may not approve, where it needs `quorum`. `asked_for_it` says that the run is theirs.
    pub fn bar_to_approving(
        &self,
        operator: &Operator,
        tenant: &Tenant,
        quorum: Quorum,
        asked_for_it: bool,
    ) -> Option<String> {
        let name = &operator.name;
        let needs_two = quorum.people > 1;
        let missing = quorum.after(&self.approvals);
        if self.approvals.iter().any(|approval| approval.operator == *name) {
            let others = if missing.is_met() { Quorum::ONE } else { missing };
            return Some(format!("it needs {}, since {name} has approved it already", others.in_words()));
        }
        if self.subject.reveal().is_some_and(|asked| asked.operator == *name) {
            return Some(format!("it needs a second person, since {name} asked for it"));
        }
        if asked_for_it && needs_two {
            return Some(format!("two other people must approve it, since {name} asked for it"));
        }
        let counts = missing.takes_one_of(&operator.groups_in(tenant));
        (!counts).then(|| format!("it needs {}, which {name} is not in", missing.in_words()))
    }

    /// When time alone changes it.
    pub fn wakes_at(&self) -> Option<Time> {
        let comes_back_at = if let Some(Parked::Until(at)) = self.parked { Some(at) } else { None };
        self.expires_at().into_iter().chain(comes_back_at).min()
    }

    /// Whether a decision that can be taken back has closed it. Its run may still stand in the way.
    pub fn can_be_reopened(&self) -> bool {
        !self.open
            && self.was_closed_by_decision
            && self.decisions.last().is_some_and(|last| last.remedy.can_be_taken_back())
    }

    pub fn expires_at(&self) -> Option<Time> {
        self.kind.asks_consent().then_some(self.due_at)
    }
}
