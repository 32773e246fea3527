//! From `queued` to `sending`: the last checks, and the permit with its lease.

use super::input::Ready;
use super::transition::Transition;
use crate::domain::log::event::{EventKind, Replan};
use crate::domain::state::step::Step;
use crate::domain::types::permit::{Elevation, Permit};
use crate::domain::types::principal::Grant;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::time::Span;

/// A send must start this soon after it was recorded, so that it ends inside its lease.
const START_WITHIN: Span = Span::seconds(3);
/// How long a lease outlasts the write's time-out.
const LEASE_MARGIN: Span = Span::seconds(4);
pub const SUPERSEDED: &str = "a newer instruction has already changed the target";

/// What allows the agent this write.
type Permission = (Option<Grant>, Option<Elevation>);

impl Transition<'_> {
    /// Writes to one target go one at a time.
    pub fn line_up(&mut self, id: StepId, ahead: Option<StepId>) {
        let step = self.step(id);
        match ahead {
            Some(_) if step.resend.is_some() => {
                self.record_on(id, EventKind::ResendDropped { why: "another write to the target is under way".into() });
            }
            Some(behind) if step.behind != ahead => self.record_on(id, EventKind::StepBlocked { behind }),
            None if step.behind.is_some() => self.shift(id, StepState::Queued, ""),
            _ => {}
        }
    }

    /// Gives a send one more time-out. A lease that has lapsed stays so.
    pub fn extend_lease(&mut self, id: StepId, attempt: usize) {
        let step = self.step(id);
        if step.state == StepState::Sending && attempt == step.attempts.len() {
            self.record_on(id, EventKind::LeaseExtended { until: self.now + step.spec.timeout_ms + LEASE_MARGIN });
        }
    }

    /// Acts on the worker's last check of a step. This is the only way to a permit.
    pub fn ready(&mut self, id: StepId, ready: &Ready) {
        if let Some(pause) = self.run.pause_on(self.step(id), &ready.directory) {
            return self.barred(id, &pause);
        }
        if self.step(id).barrier.is_some() {
            self.shift(id, StepState::Queued, "");
        }
        let step = self.step(id);
        if step.resend.is_none() && self.may_have_gone(step, &ready.directory) {
            return self.doubt_lost_send(id);
        }
        let grant = self.grant(step, ready);
        if step.resend.is_some() {
            return match grant.and_then(|grant| self.check_resend(step, ready).map(|()| grant)) {
                Ok(grant) => self.send(id, ready, grant),
                Err(why) => self.record_on(id, EventKind::ResendDropped { why }),
            };
        }
        match grant {
            Ok(grant) => self.send_first_time(id, ready, grant),
            Err(why) => self.give_up(id, StepState::Rejected, &why),
        }
    }

    /// Sends the step, unless something that was learned since it was planned stands in the way.
    fn send_first_time(&mut self, id: StepId, ready: &Ready, grant: Permission) {
        let step = self.step(id);
        if ready.is_superseded {
            return self.give_up(id, StepState::Failed, SUPERSEDED);
        }
        if self.has_lapsed(step) {
            return self.lapse_drafts();
        }
        if let Some(why) = self.lack_of_time(step, ready.usually_within) {
            return self.give_up(id, StepState::Expired, &why);
        }
        if let Some(refusal) = self.unexplained_race(step, &ready.plan) {
            return self.shift(id, StepState::Failed, format!("refused with {refusal}"));
        }
        if let Some(conflict) = &ready.conflict {
            return self.conflicted(id, conflict, &ready.plan);
        }
        if let Some(why) = &ready.failing_batch {
            return self.void(id, why, &[]);
        }
        if !self.check_consent(id, ready) {
            return;
        }
        if ready.plan.verdict.by_hand {
            self.replan(id, Replan::Rechecked, &ready.plan);
            return self.ask(vec![id], None);
        }
        self.send(id, ready, grant);
    }

    /// An undo needs no grant: it must go even when its agent has been revoked. A draft goes under its write's.
    /// What an operator has asked for goes only while they may still ask for it.
    fn grant(&self, step: &Step, ready: &Ready) -> Result<Permission, String> {
        if let Some(why) = &ready.plan.verdict.denied {
            return Err(format!("a rule forbids it: {why} (Contract version {}.)", ready.plan.verdict.rules_version));
        }
        if ready.revoked && !step.is_undo() {
            return Err("its ticket has been revoked".into());
        }
        let run = &self.run.proposal;
        let corrector = run.corrects.as_ref().and(run.requester.as_ref()).filter(|_| !step.is_undo());
        if let Some(operator) = step.spec.requested_by.as_ref().or(corrector) {
            let allowed = ready.directory.operator(operator).and_then(|operator| operator.may_repair(&run.tenant));
            return allowed.map(|()| (None, None)).map_err(|error| error.cause);
        }
        let spec = &self.run.write_of(step).spec;
        let (action, tier) = spec.needs_grant();
        let grant = (!step.is_undo()).then(|| ready.directory.grant(&run.agent, &run.tenant, action, tier));
        match grant.transpose() {
            Ok(grant) => Ok((grant, None)),
            Err(_) if spec.beyond_grant => Ok((None, Some(self.elevation_for(step, ready)?))),
            Err(error) => Err(error.cause),
        }
    }

    fn send(&mut self, id: StepId, ready: &Ready, (granted_scope, elevation): Permission) {
        let step = self.step(id);
        // A store that has gone back may have lost the first attempt. What was approved then stands for it.
        let approved =
            step.plan.request.filter(|_| step.confirmation.as_ref().is_some_and(|it| it.covers(step.plan.request)));
        let sent = step
            .attempts
            .last()
            .map(|last| last.permit.external_request)
            .or(approved)
            .filter(|_| step.resend.is_some());
        let Some(external_request) = sent.or(ready.plan.request) else {
            return self.shift(id, StepState::Failed, "not sent: the request could not be built");
        };
        let permit = Permit {
            attempt: step.attempts.len() + 1,
            external_request,
            before_snapshot: ready.plan.before.map(|seen| seen.snapshot),
            granted_scope,
            elevation,
            policy: ready.plan.cover,
            rules_version: ready.plan.verdict.rules_version,
            credential: ready.credential.clone(),
            confirmation: step.confirmation.clone(),
            resend: step.resend.clone(),
            idempotency_key: step.next_idempotency_key(),
            begun_with: ready.begun_with,
            expires_at: self.now + START_WITHIN,
            lease_until: self.now + step.spec.timeout_ms + LEASE_MARGIN,
        };
        // A resend keeps the plan of the first send, whose snapshot is the true "before".
        if sent.is_none() && !step.plan.is_like(&ready.plan) {
            self.replan(id, Replan::Rechecked, &ready.plan);
        }
        self.record_on(id, EventKind::StepSending { permit: Box::new(permit) });
    }
}
