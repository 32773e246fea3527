//! Steps whose outcome is unknown: probes, the one safe resend, and mismatches.

use super::consent::one_person_may_add_to;
use super::input::Ready;
use super::sending::SUPERSEDED;
use super::transition::Transition;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::EventKind;
use crate::domain::state::step::Step;
use crate::domain::types::case::CaseKind;
use crate::domain::types::observation::{Finding, Observation};
use crate::domain::types::permit::Resend;
use crate::domain::types::principal::Role;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::StepId;
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

/// The pauses between probes, in seconds. The last one repeats.
const PROBE_PAUSES: [i64; 11] = [1, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900];
/// How long to keep looking for an effect that was thought absent, or that may have come twice.
const KEEP_PROBING: Span = Span::hours(2);
const AUTOMATIC_RESENDS: usize = 3;
const MORE_APPROVAL: &str = "the rules now ask for more approval";

impl Transition<'_> {
    pub fn doubt(&mut self, id: StepId, why: &str) {
        self.shift(id, StepState::InDoubt, why);
        self.probe_now(id);
    }

    pub fn probe_now(&mut self, id: StepId) {
        if self.run.can_probe(self.step(id)) {
            self.record_on(id, EventKind::StepWatched { next_at: Some(self.now) });
        }
    }

    pub fn keep_probing(&mut self, id: StepId) {
        if self.step(id).can_probe() {
            self.record_on(id, EventKind::StepWatched { next_at: Some(self.now + Span::seconds(PROBE_PAUSES[0])) });
        }
    }

    /// Records that the step had its effect.
    pub fn settle(&mut self, id: StepId, basis: Basis, result: Option<Commitment>, note: Option<String>) {
        let step = self.step(id);
        let may_be_twice =
            step.has_unknown_attempt() && step.was_retried() && self.case_kind(id) != Some(CaseKind::Mismatch);
        self.close_case(id, note.as_deref().unwrap_or("a late reply says that it happened"));
        self.record_on(id, EventKind::StepMoved { state: StepState::Succeeded, basis, note, result });
        if may_be_twice {
            self.keep_probing(id);
        }
    }

    /// Records that the step had no effect. The request may still arrive, so the looking goes on.
    pub fn settle_as_not_applied(&mut self, id: StepId, basis: Basis, note: String) {
        self.close_case(id, &note);
        self.record_on(id, EventKind::StepMoved { state: StepState::Failed, basis, note: Some(note), result: None });
        self.keep_probing(id);
    }

    /// When the probe after this one is due.
    pub fn next_probe_at(&self, step: &Step) -> Time {
        let looks = step.watch.map_or(0, |watch| watch.looks);
        self.now + Span::seconds(PROBE_PAUSES[looks.min(PROBE_PAUSES.len() - 1)])
    }

    /// Records a probe. The step's case moves on only if the probe saw something new.
    pub fn record_probe(&mut self, id: StepId, observation: &Observation, next_at: Option<Time>) {
        let step = self.step(id);
        let known = step.evidence.as_ref().map(|(_, known)| (known.finding, known.evidence));
        let is_new = observation.evidence.is_some() && known != Some((observation.finding, observation.evidence));
        let case = self.run.case_of(step).filter(|_| is_new).map(|case| (case.id, case.why.clone()));
        self.record_on(id, EventKind::StepProbed { observation: observation.clone(), next_at });
        if let Some((case, why)) = case {
            self.record(EventKind::CaseRevised { case, why });
        }
    }

    pub fn probed(&mut self, id: StepId, observation: &Observation) {
        let step = self.step(id);
        let goes_on = step.state.is_unknown() || step.case.is_some() || self.now < step.since + KEEP_PROBING;
        let state = step.state;
        let mismatched = self.case_kind(id) == Some(CaseKind::Mismatch);
        self.record_probe(id, observation, goes_on.then(|| self.next_probe_at(step)));
        match (observation.finding, state) {
            (Finding::Applied, StepState::Succeeded) if self.step(id).is_contradicted => self.agrees_again(id),
            (Finding::Applied, _) if let Some(stage) = observation.stage => self.polled(id, stage, observation),
            (Finding::Applied, StepState::InDoubt) => {
                self.settle(id, Basis::Observed, observation.result, Some("found by a probe".into()));
            }
            _ if mismatched => {}
            // What a system has accepted may wait in a queue that no probe sees.
            (Finding::Absent, StepState::InDoubt) if !self.step(id).may_wait_there() => {
                self.settle_as_not_applied(id, Basis::Observed, format!("not applied: {}", observation.summary));
            }
            (Finding::Applied, StepState::Failed) => {
                self.open_case(CaseKind::Mismatch, vec![id], "it happened after all".into(), false);
            }
            (Finding::Differs, _) => self.dispute(id, observation.summary.clone()),
            _ => {}
        }
        if matches!(observation.finding, Finding::Applied | Finding::Differs) && self.step(id).resend.is_some() {
            self.record_on(id, EventKind::ResendDropped { why: "the system has a record of it".into() });
        }
    }

    /// A doubt that the first probe did not settle goes to a safe resend, or else to a person.
    pub fn pursue_doubts(&mut self) {
        let unattended = |step: &Step| step.state == StepState::InDoubt && step.case.is_none() && step.resend.is_none();
        for id in self.active_steps_where(|step| unattended(step) && step.watch.is_none_or(|watch| watch.looks > 0)) {
            let step = self.step(id);
            match self.safe_resend(step) {
                Some(resend) => self.record_on(id, EventKind::ResendAllowed { resend }),
                None => self.open_case(CaseKind::InDoubt, vec![id], step.note.clone().unwrap_or_default(), false),
            }
        }
    }

    fn safe_resend(&self, step: &Step) -> Option<Resend> {
        let key_expires = step.attempts.first()?.at + step.spec.idempotency_window_ms?;
        // The request has to arrive while the system still knows the key.
        let expires_at = key_expires - step.spec.timeout_ms;
        let answer = step.last_answer()?;
        let pause = Span::from_millis(250 << step.attempts.len().min(AUTOMATIC_RESENDS));
        let not_before = self.now + pause.max(answer.retry_after_ms.unwrap_or_default().min(Span::minutes(1)));
        let allowed = step.attempts.len() <= AUTOMATIC_RESENDS
            && answer.outcome != Outcome::Refused
            // The same key would only bring the same unclear reply.
            && !(answer.is_key_spent || answer.advice.is_some())
            && step.resend_dropped.is_none()
            && !(step.was_accepted || step.spec.at_most_once)
            && (step.is_undo() || self.run.halt.is_none())
            && not_before < expires_at;
        allowed.then(|| Resend { decided: None, target_version: step.plan.version(), not_before, expires_at })
    }

    /// A resend is checked like a first send.
    pub fn check_resend(&self, step: &Step, ready: &Ready) -> Result<(), String> {
        let Some(resend) = &step.resend else { return Ok(()) };
        // With an idempotency key, our own first attempt may be what changed the target.
        let unchanged = ready.plan.version() == resend.target_version || (!resend.is_risky() && ready.shows_effect);

        let flaw = match (&resend.decided, &step.confirmation) {
            _ if self.now > resend.expires_at => Some("the time for sending it again ran out".into()),
            _ if ready.plan.verdict.by_hand => Some("its mode is now `propose`".into()),
            _ if ready.is_superseded => Some(SUPERSEDED.into()),
            _ if !unchanged => Some("the target has changed".into()),
            (Some(decided), given) if one_person_may_add_to(given.as_ref(), &ready.plan) => self
                .lost_standing(decided, Role::Support, &ready.directory)
                .or_else(|| self.missing_group(given.as_ref()?, &ready.plan, &ready.directory)),
            (None, Some(confirmation)) => self.flaw_in_approval(confirmation, &ready.plan, &ready.directory),
            (Some(_), _) => Some(MORE_APPROVAL.into()),
            (None, None) => (ready.plan.approvals_needed() > 0).then(|| MORE_APPROVAL.into()),
        };
        flaw.map_or(Ok(()), Err)
    }
}
