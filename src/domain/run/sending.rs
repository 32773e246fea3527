//! From `queued` to an outcome: the last checks, the lease, and the reply.

use super::turn::{Ready, Turn};
use crate::domain::case::CaseKind;
use crate::domain::event::{Replan, What};
use crate::domain::ids::StepId;
use crate::domain::outcome::{Answer, Outcome};
use crate::domain::roster::Grant;
use crate::domain::step::{Basis, Elevation, Step, StepState, Ticket};
use crate::domain::text::count;
use crate::domain::time::Span;

/// A send must start this soon after it was recorded, so that it ends inside its lease.
const START_WITHIN: Span = Span::seconds(3);
/// How long a lease outlasts the write's time-out.
const LEASE_MARGIN: Span = Span::seconds(4);
const SHORTEST_PAUSE: Span = Span::from_millis(500);
const LONGEST_PAUSE: Span = Span::minutes(5);
const UNDO_TRIES: usize = 5;
const UNDO_BUDGET: Span = Span::minutes(10);
const PRECONDITION_FAILED: u16 = 412;

/// What allows the agent this write.
type Leave = (Option<Grant>, Option<Elevation>);

impl Turn<'_> {
    /// Writes to one target go one at a time.
    pub fn line_up(&mut self, id: StepId, ahead: Option<StepId>) {
        let step = self.step(id);
        match ahead {
            Some(_) if step.resend.is_some() => {
                self.record_on(id, What::ResendDropped { why: "another write to the target is under way".into() });
            }
            Some(behind) if step.behind != ahead => self.record_on(id, What::StepBlocked { behind }),
            None if step.behind.is_some() => self.shift(id, StepState::Queued, ""),
            _ => {}
        }
    }

    pub fn ready(&mut self, id: StepId, ready: &Ready) {
        let step = self.step(id);
        if step.resend.is_none() && self.may_have_gone(step, &ready.roster) {
            return self.doubt_lost_send(id);
        }
        let grant = self.grant(step, ready);
        if step.resend.is_some() {
            return match grant.and_then(|grant| self.check_resend(step, ready).map(|()| grant)) {
                Ok(grant) => self.send(id, ready, grant),
                Err(why) => self.record_on(id, What::ResendDropped { why }),
            };
        }
        match grant {
            Err(why) => self.shift(id, StepState::Rejected, format!("not sent: {why}")),
            Ok(_) if self.is_outdated(step, ready) => {
                self.shift(id, StepState::Failed, "not sent: the target has changed since the agent read it");
            }
            Ok(grant) if self.has_consent(id, ready) => self.send(id, ready, grant),
            Ok(_) => {}
        }
    }

    /// Where a person has approved, they are shown the change instead. A run's own writes outdate nothing.
    fn is_outdated(&self, step: &Step, ready: &Ready) -> bool {
        let own_write = |other: &Step| other.id != step.id && other.state.has_effect() && other.is_related_to(step);
        step.spec.bound
            && !step.was_approved
            && step.submitted.version() != ready.plan.version()
            && !self.run.steps().any(own_write)
    }

    /// An undo needs no grant: it must go even when its agent has been revoked.
    fn grant(&self, step: &Step, ready: &Ready) -> Result<Leave, String> {
        if let Some(why) = &ready.plan.verdict.denied {
            return Err(format!("a rule forbids it: {why}"));
        }
        if ready.revoked && step.is_write() {
            return Err("its ticket has been revoked".into());
        }
        let (run, spec) = (&self.run.proposal, &step.spec);
        let grant = step.is_write().then(|| ready.roster.grant(&run.agent, &run.tenant, &spec.action, spec.tier));
        match grant.transpose() {
            Ok(grant) => Ok((grant, None)),
            Err(_) if spec.beyond_grant => Ok((None, Some(self.elevation_for(step, ready)?))),
            Err(error) => Err(error.cause),
        }
    }

    fn send(&mut self, id: StepId, ready: &Ready, (granted_scope, elevation): Leave) {
        let step = self.step(id);
        let sent = step.attempts.last().filter(|_| step.resend.is_some()).map(|last| last.ticket.external_request);
        let Some(external_request) = sent.or(ready.plan.request) else {
            return self.shift(id, StepState::Failed, "not sent: the request could not be built");
        };
        let ticket = Ticket {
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
            expires_at: self.now + START_WITHIN,
            lease_until: self.now + step.spec.timeout_ms + LEASE_MARGIN,
        };
        // A resend keeps the plan of the first send, whose snapshot is the true "before".
        if sent.is_none() && !step.plan.is_like(&ready.plan) {
            self.replan(id, Replan::Rechecked, &ready.plan);
        }
        self.record_on(id, What::StepSending { ticket: Box::new(ticket) });
    }

    /// Tries again later, since nothing was applied. An undo has only so many tries.
    pub fn defer(&mut self, id: StepId, why: &str, retry_after: Option<Span>) {
        let step = self.step(id);
        let (earlier, since) = step.deferrals.unwrap_or((0, self.now));
        let pause = match step.is_write() {
            true => Span::from_millis((self.now - since).millis() / 4),
            false => Span::from_millis(SHORTEST_PAUSE.millis() << earlier.min(UNDO_TRIES)),
        };
        let until = self.now + pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE).max(retry_after.unwrap_or_default());
        let tries = count(earlier + 1, "attempt");
        if !step.is_write() && (earlier + 1 >= UNDO_TRIES || until > since + UNDO_BUDGET) {
            self.shift(id, StepState::Failed, format!("gave up after {tries}: {why}"));
        } else if step.is_write() && earlier > 0 && until > since + step.spec.confirm_within_ms {
            self.shift(id, StepState::Expired, format!("not applied after {tries}: {why}"));
        } else {
            self.record_on(id, What::StepDeferred { until, why: why.into() });
        }
    }

    /// A worker that went silent may have sent its request, so the step is never queued again.
    pub fn lapse_leases(&mut self) {
        let now = self.now;
        for id in self.astir_where(|step| step.lease_until().is_some_and(|until| until <= now)) {
            let step = self.step(id);
            let answer = Answer::without_reply(Outcome::Unknown, "the worker stopped while sending", now - step.since);
            self.answered(id, step.attempts.len(), answer);
        }
    }

    pub fn answered(&mut self, id: StepId, attempt: usize, answer: Answer) {
        let step = self.step(id);
        let in_time = step.state == StepState::Sending && attempt == step.attempts.len();
        self.record_on(id, What::StepAnswered { attempt, answer: answer.clone() });
        let step = self.step(id);
        let Answer { outcome, summary, result, .. } = &answer;
        match outcome {
            Outcome::Applied if step.state.is_unknown() => self.settle(id, Basis::Observed, *result, None),
            Outcome::Applied if step.state == StepState::Failed && step.case.is_none() => {
                self.open_case(CaseKind::Mismatch, vec![id], "a late reply says that it happened".into(), false);
            }
            Outcome::Applied => {}
            // A later refusal says nothing about an earlier attempt that got no answer.
            _ if step.has_unknown_attempt() && in_time => self.doubt(id, summary),
            _ if step.has_unknown_attempt() => {}
            Outcome::Refused if in_time && self.lost_race(step, &answer) => {
                self.shift(id, StepState::Queued, "");
                self.record_on(id, What::ApprovalVoided { why: "the system says that the target changed".into() });
            }
            Outcome::RetryLater | Outcome::NotSent if in_time => self.defer(id, summary, answer.retry_after_ms),
            _ if in_time || self.case_kind(id) != Some(CaseKind::Mismatch) && step.state == StepState::InDoubt => {
                let verb = if *outcome == Outcome::NotSent { "not sent:" } else { "refused with" };
                self.close_case(id, "a late reply says that it did not happen");
                self.shift(id, StepState::Failed, format!("{verb} {summary}"));
            }
            _ => {}
        }
    }

    /// Whether an approved conditional write found its target changed at the last moment.
    fn lost_race(&self, step: &Step, answer: &Answer) -> bool {
        answer.status == Some(PRECONDITION_FAILED) && step.confirmation.is_some() && step.spec.has_read
    }
}
