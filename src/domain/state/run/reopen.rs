//! Takes a decision back, and opens its case again. The decision's events stay, and new ones follow them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Run;
use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::case::{BeforeDecision, Case};
use crate::domain::state::step::Step;
use crate::domain::state::subject::Subject;
use crate::domain::types::case::{Decided, Remedy};
use crate::domain::types::claim::require_words;
use crate::domain::types::decision::Signed;
use crate::domain::types::principal::Operator;
use crate::domain::types::run::Halt;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, RunId};
use crate::domain::value::text::clip;

/// How many of a saga's other steps are named.
const NAMED_STEPS: usize = 10;

/// What an operator is told before they take a decision back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reopening {
    pub case: CaseId,
    pub run: RunId,
    pub version: u32,
    pub title: String,
    pub decided: Option<Decided>,
    /// What has followed from the decision, in sentences.
    pub followed: Vec<String>,
    /// What reopening would do, or why it is refused.
    pub outcome: Result<String>,
}

fn refuse(why: impl Into<String>) -> Error {
    Kind::Conflict.because(why)
}

impl Run {
    /// As far as this run can tell. Other runs may have sent the same write since.
    pub fn reopening(&self, case: &Case, operator: &Operator) -> Reopening {
        let others = self.writes().filter(|step| self.is_saga() && !case.steps.contains(&step.id));
        let changed = others.filter(|step| step.since >= case.changed_at && !case.open);
        let sentence = |step: &Step| {
            let what = match step.state {
                StepState::Compensated => "has been undone",
                _ if step.unwanted && step.state.has_effect() => "is to be undone",
                state if state.has_effect() => "has gone through",
                state if state.ended_without_effect() => "has been dropped",
                state if state.is_unknown() => "has been sent",
                _ => "is still to be sent",
            };
            format!("“{}” {what}.", clip(&step.plan.title, 60))
        };
        Reopening {
            case: case.id,
            run: self.id,
            version: case.version,
            title: case.summary().title.clone(),
            decided: case.decisions.last().filter(|_| !case.open && case.was_closed_by_decision).cloned(),
            followed: changed.take(NAMED_STEPS).map(sentence).collect(),
            outcome: self.admit_reopening(case.id, case.version, operator).map(|case| self.after_reopening(case)),
        }
    }

    fn after_reopening(&self, case: &Case) -> String {
        let mut words = "The case opens again, to be decided afresh. Nothing is sent by this.".to_owned();
        if self.is_saga() && self.halt.is_some() && !self.lifts_halt(case) {
            words += " Its run stays stopped, so a write that did happen will be undone like the others.";
        }
        words
    }

    /// The case, if `operator` may take back the decision that closed it at `version`. Operator and worker both ask.
    pub fn admit_reopening(&self, id: CaseId, version: u32, operator: &Operator) -> Result<&Case> {
        let case = self.case(id).ok_or_else(|| Kind::NotFound.because(format!("there is no case {id}")))?;
        operator.may_decide(case.role(), &self.proposal.tenant)?;
        if case.open {
            return Err(refuse("this case is open"));
        }
        if case.version != version {
            return Err(refuse("this case has been decided again since it was shown"));
        }
        let Some(decided) = case.decisions.last().filter(|_| case.was_closed_by_decision) else {
            return Err(refuse(format!("no decision on this case closed it: {}", case.why)));
        };
        let Some(before) = case.before_decision.as_ref().filter(|_| decided.remedy.can_be_taken_back()) else {
            return Err(refuse(format!("`{}` cannot be taken back", decided.remedy))
                .hint("What it sent can be undone or corrected, with `indoubt writes`."));
        };
        if self.removed.is_some() || self.has_erased_values {
            return Err(refuse("its values are no longer kept, so it could not be decided again"));
        }
        self.require_kind_that_reopens(case)?;
        for earlier in &before.steps {
            self.require_nothing_since(case, earlier)?;
        }
        self.require_run_to_allow(case, decided.remedy)?;
        Ok(case)
    }

    fn require_kind_that_reopens(&self, case: &Case) -> Result<()> {
        match &case.subject {
            Subject::Confirmation | Subject::InDoubt | Subject::Mismatch | Subject::Compensation => Ok(()),
            Subject::Batch(batch) if !batch.collected && case.left_out.is_empty() => Ok(()),
            Subject::Batch(_) => {
                Err(refuse("this batch was collected from many runs, or had items left out or edited")
                    .hint("Have its writes submitted again, with `repeat`."))
            }
            Subject::Elevation | Subject::Reveal(_) | Subject::ModeChange(_) => {
                Err(refuse("a refused permission is not reopened").hint("It can be asked for again."))
            }
        }
    }

    /// Putting a step back must not lose anything that has been learned or done since.
    fn require_nothing_since(&self, case: &Case, earlier: &Step) -> Result<()> {
        let step = self.step(earlier.id);
        let title = clip(&step.plan.title, 60);
        if step.case.is_some() {
            return Err(refuse(format!("“{title}” has another open case")).hint("Settle that one instead."));
        }
        if (&step.attempts, &step.news) != (&earlier.attempts, &earlier.news) {
            return Err(refuse(format!("the system has spoken of “{title}” since, and that counts for more")));
        }
        if step.undo != earlier.undo || step.awaits_undo() {
            return Err(refuse(format!("“{title}” has been undone since, or is being undone")));
        }
        if step.basis != Basis::Asserted || step.latest_case != earlier.latest_case {
            return Err(refuse(format!("“{title}” has been settled in another way since")));
        }
        if step.spec.beyond_grant && self.elevation.is_none() && case.kind.asks_consent() {
            return Err(refuse("its request for an elevation has ended with it").hint("Have it submitted again."));
        }
        Ok(())
    }

    fn require_run_to_allow(&self, case: &Case, remedy: Remedy) -> Result<()> {
        let others = || self.writes().filter(|step| self.is_saga() && !case.steps.contains(&step.id));
        let is_stopped_for_good = self.halt.is_some() && !self.lifts_halt(case);
        if remedy == Remedy::Reject && (is_stopped_for_good || others().next().is_some()) {
            return Err(refuse("the rest of its run has gone on without it, or has been dropped or undone")
                .hint("Have it submitted again, with `repeat`."));
        }
        if others().any(|step| matches!(step.state, StepState::Queued | StepState::Sending)) {
            return Err(refuse("its run is still sending the steps that follow it").hint("Try again once it rests."));
        }
        Ok(())
    }

    /// Whether the decision alone has halted the run, and nothing else has followed from that.
    fn lifts_halt(&self, case: &Case) -> bool {
        let halt = match case.decisions.last().map(|decided| decided.remedy) {
            Some(Remedy::Reject) => Halt::Rejected,
            Some(Remedy::NotApplied) => Halt::Failed,
            _ => return false,
        };
        self.is_saga() && self.halt == Some(halt) && self.steps().all(|step| case.steps.contains(&step.id))
    }

    /// `None` if the case names a step that the run does not have.
    pub(super) fn before_decision(&self, case: &Case) -> Option<BeforeDecision> {
        let mut steps = Vec::new();
        for id in &case.steps {
            let step = self.find_step(*id)?;
            for id in [Some(step.id), step.spec.parent.filter(|_| step.is_undo())].into_iter().flatten() {
                steps.push(Arc::clone(&self.steps[*self.step_places.get(&id)?]));
            }
        }
        Some(BeforeDecision { why: case.why.clone(), steps })
    }

    pub(super) fn put_steps_back(&mut self, case: CaseId) -> Option<()> {
        for earlier in &self.case(case)?.before_decision.clone()?.steps {
            self.change(earlier.id, |step| {
                *step = Step {
                    case: None,
                    watch: None,
                    since: step.since,
                    last_event: step.last_event,
                    unwanted: step.unwanted,
                    requested_undo: step.requested_undo.take(),
                    ..Step::clone(earlier)
                };
            })?;
        }
        Some(())
    }
}

impl Transition<'_> {
    /// `case` has been admitted.
    pub fn reopen(&mut self, case: &Case, id: DecisionId, reason: &str, signed: &Signed) -> Result<()> {
        self.require_new(id)?;
        require_words(reason, "the reason to reopen a case")?;
        let (Some(before), Some(decided)) = (&case.before_decision, case.decisions.last()) else { return Ok(()) };
        for Step { id, state, basis, .. } in before.steps.iter().map(Arc::as_ref) {
            if self.step(*id).state != *state {
                let note = Some("the decision was taken back".into());
                self.record_on(*id, EventKind::StepMoved { state: *state, basis: *basis, note, result: None });
            }
        }
        let (reason, signed) = (reason.to_owned(), signed.clone());
        self.record(EventKind::DecisionTakenBack { case: case.id, id, of: decided.decision, reason, signed });
        if self.run.lifts_halt(case) {
            self.record(EventKind::HaltLifted);
        }
        if case.subject.batch().is_some() {
            self.open_case_as(case.id, case.subject.clone(), case.steps.clone(), self.expiry_of(&case.steps));
            return Ok(());
        }
        self.open_case(case.kind, case.steps.clone(), before.why.clone(), case.voided);
        if !case.kind.asks_consent() {
            self.probe_now(case.steps[0]);
        }
        Ok(())
    }
}
