//! A case's steps, each as one line with its status.

use super::describe::CaseDescription;
use super::earlier_write::record_id;
use crate::domain::state::step::Step;
use crate::domain::types::step::{Basis, StepState, Strength};
use crate::domain::value::tone::Tone;
use crate::operator::StepLine;

fn undo_words(step: &Step) -> &'static str {
    match step.spec.undo.as_ref().map(|undo| undo.strength) {
        Some(Strength::Strong) => "can be undone",
        Some(Strength::Weak) => "undoing leaves a trace",
        Some(Strength::Fake) => "its undo is fake",
        None => "cannot be undone",
    }
}

impl CaseDescription<'_> {
    pub fn steps(&self) -> Vec<StepLine> {
        let line = |step: &Step| {
            let (mark, tone, status) = self.status(step);
            let status = match (step.basis, step.state) {
                (Basis::Asserted, StepState::Failed) => "not done, a person says",
                (Basis::Asserted, StepState::Compensated) => "undone, a person says",
                (Basis::Asserted, StepState::Succeeded) if !step.awaits_undo() => "done, a person says",
                _ => status,
            };
            StepLine {
                mark,
                tone,
                title: step.plan.title.clone(),
                system: step.spec.system.clone(),
                system_label: step.spec.system_name().into(),
                record: record_id(step, &self.file.payloads).unwrap_or_default(),
                status: status.into(),
            }
        };
        self.file.story_steps().into_iter().map(line).collect()
    }

    fn status(&self, step: &Step) -> (char, Tone, &'static str) {
        let undo = step.undo.map(|undo| self.file.run.step(undo).state);
        match step.state {
            _ if step.spec.beyond_grant && self.file.run.elevation_case().is_some() => {
                ('○', Tone::Warning, "beyond its grants")
            }
            StepState::AwaitingConfirmation if step.plan.verdict.by_hand => ('○', Tone::Warning, "to do by hand"),
            StepState::AwaitingConfirmation if step.spec.undo.is_none() => ('○', Tone::Warning, undo_words(step)),
            StepState::AwaitingConfirmation => ('○', Tone::Plain, undo_words(step)),
            StepState::Blocked if self.file.run.paused => ('·', Tone::Warning, "paused"),
            StepState::Queued if step.barrier.is_some() => ('·', Tone::Warning, "queued, not sent"),
            StepState::Blocked if step.behind.is_some() => ('·', Tone::Quiet, "behind another write"),
            StepState::Blocked | StepState::Queued if step.confirmation.is_some() => {
                ('·', Tone::Quiet, "approved, not sent")
            }
            StepState::Blocked | StepState::Queued => ('·', Tone::Quiet, "not started"),
            StepState::Sending => ('→', Tone::Plain, "being sent"),
            StepState::Accepted => ('→', Tone::Plain, "accepted, no outcome yet"),
            StepState::InDoubt => {
                ('?', Tone::Warning, if step.spec.undo.is_some() { "unknown" } else { "unknown, has no undo" })
            }
            StepState::Succeeded if step.awaits_undo() => match undo {
                Some(StepState::InDoubt) => ('?', Tone::Warning, "its undo is in doubt"),
                Some(StepState::AwaitingConfirmation) => ('✓', Tone::Warning, "its undo needs approval"),
                Some(_) => ('✓', Tone::Plain, "being undone"),
                None if step.spec.undo.is_none() => ('!', Tone::Bad, "stands, has no undo"),
                None => ('✓', Tone::Plain, "waits to be undone"),
            },
            StepState::Succeeded if step.is_contradicted => ('≠', Tone::Warning, "done, we thought"),
            StepState::Succeeded if step.booked.is_some() => ('✓', Tone::Warning, "done, not as asked"),
            StepState::Succeeded if step.flag.is_some() => ('✓', Tone::Warning, "done, with an odd reply"),
            StepState::Succeeded if step.is_draft() && self.file.run.write_of(step).state.has_effect() => {
                ('✓', Tone::Good, "a draft, confirmed")
            }
            StepState::Succeeded if step.is_draft() => ('✓', Tone::Good, "a draft, not confirmed"),
            StepState::Succeeded if self.file.run.state.is_final() => ('✓', Tone::Good, "done"),
            StepState::Succeeded => ('✓', Tone::Good, undo_words(step)),
            StepState::Failed => ('✗', Tone::Bad, "did not happen"),
            StepState::Rejected => ('✗', Tone::Quiet, "rejected, not sent"),
            StepState::Expired => ('·', Tone::Quiet, "expired, not sent"),
            StepState::Cancelled => ('·', Tone::Quiet, "never sent"),
            StepState::Compensated if step.was_fake_undone() => ('↺', Tone::Warning, "fake undo, may stand"),
            StepState::Compensated if step.is_draft() => ('↺', Tone::Good, "a draft, released"),
            StepState::Compensated => ('↺', Tone::Good, "undone"),
            StepState::CompensationFailed if step.records > 1 && undo == Some(StepState::Succeeded) => {
                ('!', Tone::Bad, "only this record undone")
            }
            StepState::CompensationFailed => ('!', Tone::Bad, "not undone"),
        }
    }
}
