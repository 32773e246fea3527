//! Confirmations: asking, approving, expiring, and voiding before a send.

use super::NewBatch;
use super::input::{NewStep, Ready, Rebound};
use super::transition::Transition;
use crate::domain::log::event::{EventKind, Replan};
use crate::domain::state::case::Case;
use crate::domain::state::directory::Directory;
use crate::domain::state::step::Step;
use crate::domain::types::case::{CaseKind, Decided};
use crate::domain::types::observation::Conflict;
use crate::domain::types::permit::Confirmation;
use crate::domain::types::plan::{Plan, Seen};
use crate::domain::types::principal::Role;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::{CaseId, StepId};
use crate::domain::value::text::list;

pub const LAPSED: &str = "the approval lapsed before it could be used";
const TARGET_CHANGED: &str = "the target changed after it was shown";

impl Transition<'_> {
    /// A saga with any step that needs consent is confirmed whole, before its first effect.
    pub fn add_steps(&mut self, steps: Vec<NewStep>, batches: Vec<NewBatch>) {
        let saga = self.run.is_saga();
        let stops = |step: &NewStep| !step.spec.optional && step.conflict.as_ref().is_some_and(Conflict::goes_back);
        let not_yet = saga && steps.iter().any(|step| stops(step) || (step.spec.has_draft && step.plan.resolved));
        let plan_waits = saga && steps.iter().any(|step| step.plan.approvals_needed() > 0);
        let beyond: Vec<StepId> = steps.iter().filter(|step| step.spec.beyond_grant).map(|step| step.id).collect();
        for (at, step) in steps.into_iter().enumerate() {
            let state = match plan_waits || step.plan.approvals_needed() > 0 {
                true if !not_yet => StepState::AwaitingConfirmation,
                false if !not_yet && at == 0 && beyond.is_empty() => StepState::Queued,
                _ => StepState::Blocked,
            };
            self.add_step(step, state);
        }
        if !beyond.is_empty() {
            self.open_case(CaseKind::Elevation, beyond, String::new(), false);
        }
        batches.into_iter().for_each(|batch| self.open_batch(batch));
        let waiting = self.steps_where(|step| step.state == StepState::AwaitingConfirmation && step.case.is_none());
        for steps in waiting.chunks(if saga { usize::MAX } else { 1 }) {
            self.ask(steps.to_vec(), None);
        }
        self.collect();
    }

    pub fn add_step(&mut self, NewStep { id, spec, plan, conflict }: NewStep, state: StepState) {
        self.record_on(id, EventKind::StepAdded { spec: Box::new(spec), plan: Box::new(plan), state });
        let Some(conflict) = conflict else { return };
        self.record_on(id, EventKind::StepConflicted { conflict: conflict.clone() });
        if conflict.goes_back() {
            self.give_up(id, StepState::Failed, &conflict.in_words());
        }
    }

    /// Puts `steps` before a person. `voided` says why an earlier approval no longer holds.
    pub fn ask(&mut self, steps: Vec<StepId>, voided: Option<&str>) {
        for id in &steps {
            if self.step(*id).state != StepState::AwaitingConfirmation {
                self.shift(*id, StepState::AwaitingConfirmation, voided.unwrap_or_default());
            }
        }
        let repeats = steps.iter().any(|id| self.step(*id).plan.repeats.is_some());
        let why = voided.unwrap_or(if repeats { "may repeat an earlier write" } else { "" }).to_owned();
        self.open_case(CaseKind::Confirmation, steps, why, voided.is_some());
    }

    /// Whether all that `steps` lack is that a person does them. A plan, and a write for two people or for a group, are
    /// approved first.
    pub fn lacks_only_doing_by_hand(&self, steps: &[StepId]) -> bool {
        let [id] = steps else { return false };
        let Step { plan, spec, confirmation, .. } = self.step(*id);
        let is_granted = !spec.beyond_grant || self.run.elevation.is_some();
        plan.verdict.by_hand && plan.whole && is_granted && one_person_may_add_to(confirmation.as_ref(), plan)
    }

    /// Takes back the approval of a step and, in a saga, of the rest of the plan.
    pub fn void(&mut self, id: StepId, why: &str, fresh: &[(StepId, Plan)]) {
        let mut steps = vec![id];
        if self.run.is_saga() && self.step(id).is_write() {
            steps.extend(self.run.unsent_after(self.step(id)).map(|step| step.id));
        }
        for id in &steps {
            if self.step(*id).confirmation.is_some() {
                self.record_on(*id, EventKind::ApprovalVoided { why: why.into() });
            }
            if let Some((_, plan)) = fresh.iter().find(|(step, _)| step == id) {
                self.replan(*id, Replan::Rechecked, plan);
            }
        }
        self.ask(steps, Some(why));
    }

    /// Whether the step has the consent that it needs. If not, it is now waiting for it.
    pub fn check_consent(&mut self, id: StepId, ready: &Ready) -> bool {
        self.rebind(&ready.rebound);
        let step = self.step(id);
        if step.confirmation.is_none() && (step.was_approved || ready.plan.approvals_needed() > 0) {
            let uncovered = step.plan.cover.is_some().then_some("its policy no longer covers it");
            self.replan(id, Replan::Rechecked, &ready.plan);
            self.ask(vec![id], uncovered);
            return false;
        }
        let changed = |(later, plan): &&(StepId, Plan)| {
            let later = self.step(*later);
            later.state.is_unsent() && later.plan.params == plan.params && later.plan.version() != plan.version()
        };
        let changed: Vec<_> = ready.followers.iter().filter(changed).cloned().collect();
        let flaw = self.flaw_in_consent(step, &ready.plan, &ready.directory);
        let stale_plan = (self.run.is_saga() && !changed.is_empty()).then(|| TARGET_CHANGED.to_owned());
        if !self.run.is_saga() {
            // One that still waits in a batch is found out when its own turn comes.
            for (later, _) in &changed {
                if self.case_kind(*later) != Some(CaseKind::Batch) {
                    self.void(*later, TARGET_CHANGED, &changed);
                }
            }
        }
        let Some(why) = flaw.or(stale_plan) else { return true };
        self.void(id, &why, &[vec![(id, ready.plan.clone())], changed].concat());
        false
    }

    fn flaw_in_consent(&self, step: &Step, plan: &Plan, directory: &Directory) -> Option<String> {
        let confirmation = step.confirmation.as_ref()?;
        if confirmation.target_version != plan.version() {
            let unseen = "the target could not be shown when it was approved";
            return Some(if confirmation.target_version.is_some() { TARGET_CHANGED } else { unseen }.into());
        }
        if !confirmation.covers(plan.request) {
            return Some("the request is no longer the one that was shown".into());
        }
        if plan.repeats.is_some() && step.plan.repeats.is_none() {
            return Some("the run that it replaces was not wholly undone".into());
        }
        if plan.held.is_some() && step.plan.held.is_none() {
            return Some("it was approved before the store was found to have lost events".into());
        }
        self.flaw_in_approval(confirmation, plan, directory)
    }

    /// What is wrong with an approval, leaving the request and the target aside.
    pub fn flaw_in_approval(&self, confirmation: &Confirmation, plan: &Plan, directory: &Directory) -> Option<String> {
        if self.now > confirmation.expires_at {
            return Some(LAPSED.into());
        }
        if plan.approvals_needed() > confirmation.approvals.len() {
            return Some("the rules now ask for two approvers".into());
        }
        let lost = |approval| self.lost_standing(approval, confirmation.role, directory);
        confirmation.approvals.iter().find_map(lost).or_else(|| self.missing_group(confirmation, plan, directory))
    }

    /// The rules may have named a group since, or an approver may have left theirs.
    pub fn missing_group(&self, confirmation: &Confirmation, plan: &Plan, directory: &Directory) -> Option<String> {
        let approvers =
            confirmation.approvals.iter().filter_map(|approval| directory.operator(&approval.operator).ok());
        let groups = approvers.map(|approver| approver.groups_in(&self.run.proposal.tenant));
        let missing = groups.fold(plan.quorum(), |missing, groups| missing.after_one_of(&groups));
        (!missing.groups.is_empty()).then(|| format!("it now needs {}", missing.in_words()))
    }

    pub fn lost_standing(&self, decided: &Decided, role: Role, directory: &Directory) -> Option<String> {
        let operator = directory.operator(&decided.operator);
        operator
            .and_then(|operator| operator.may_decide(role, &self.run.proposal.tenant))
            .err()
            .map(|error| error.cause)
    }

    pub fn close_if_approved(&mut self, case: &Case) -> bool {
        let approved = self.run.quorum(case).after(&case.approvals).is_met();
        if approved {
            self.close(case, approved_by(&case.approvals));
        }
        approved
    }

    pub fn confirm(&mut self, id: StepId, case: CaseId, role: Role, approvals: &[Decided]) {
        let Step { plan, spec, .. } = self.step(id);
        let state = if self.step(id).is_write() { StepState::Blocked } else { StepState::Queued };
        let given = approvals.last().map_or(self.now, |last| last.decided_at);
        // Only a request that was shown whole is covered. The others are checked when they are known.
        if let Some(request) = plan.request.filter(|_| plan.whole) {
            let confirmation = Confirmation {
                case,
                approvals: approvals.to_vec(),
                role,
                request,
                target_version: plan.version(),
                expires_at: given + spec.execute_within_ms,
                latest_expiry: given + spec.confirm_within_ms.max(spec.execute_within_ms),
                request_at_new_version: None,
            };
            self.record_on(id, EventKind::StepApproved { confirmation });
        }
        self.shift(id, state, "");
    }

    pub fn refuse(&mut self, id: StepId, note: String) {
        let state = StepState::Rejected;
        let basis = Basis::Asserted;
        self.record_on(id, EventKind::StepMoved { state, basis, note: Some(note), result: None });
    }

    pub fn read_after(&mut self, id: StepId, after: Option<Seen>, followers: &[Rebound]) {
        self.record_on(id, EventKind::StepReadAfter { after_snapshot: after });
        self.rebind(followers);
    }

    /// Binds steps to their targets as the run's own writes left them, since what those declare voids nothing.
    fn rebind(&mut self, steps: &[Rebound]) {
        for Rebound { step: id, plan, has_only_new_version } in steps {
            let step = self.step(*id);
            if !step.state.is_unsent() || step.plan.params != plan.params || step.plan.version() == plan.version() {
                continue;
            }
            let case = self.run.case_of(step).filter(|case| case.subject.batch().is_none()).map(|case| case.id);
            self.replan(*id, if *has_only_new_version { Replan::OwnVersion } else { Replan::OwnWrite }, plan);
            if let Some(case) = case {
                self.record(EventKind::CaseRevised { case, why: "an earlier step changed the target".into() });
            }
        }
    }
}

/// Whether a person who does the write, or has it sent again, can stand for all the approval that it lacks.
pub fn one_person_may_add_to(confirmation: Option<&Confirmation>, plan: &Plan) -> bool {
    let approvals = confirmation.map_or(&[][..], |confirmation| &confirmation.approvals);
    plan.approvals_needed() <= approvals.len().max(1) && plan.quorum().after(approvals).groups.is_empty()
}

pub fn approved_by(approvals: &[Decided]) -> String {
    format!("approved by {}", list(approvals.iter().map(|approval| approval.operator.as_str())))
}
