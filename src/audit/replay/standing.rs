//! How a step stands at some point of a replay.

use crate::domain::state::step::Step;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::tone::Tone;

/// A step's sign, and how it stands.
pub fn standing(step: &Step) -> (char, Tone, String) {
    let (mark, tone, words) = match step.state {
        StepState::AwaitingConfirmation => ('○', Tone::Plain, "waits for approval"),
        StepState::Blocked | StepState::Queued => ('·', Tone::Quiet, "not sent yet"),
        StepState::Sending => ('→', Tone::Plain, "being sent"),
        StepState::Accepted => ('→', Tone::Plain, "accepted, no outcome yet"),
        StepState::InDoubt => ('?', Tone::Warning, "unknown"),
        StepState::Succeeded if step.awaits_undo() => ('✓', Tone::Plain, "done, to be undone"),
        StepState::Succeeded if step.booked.is_some() => ('✓', Tone::Warning, "done, not as asked"),
        StepState::Succeeded => ('✓', Tone::Good, "done"),
        StepState::Failed => ('✗', Tone::Bad, "did not happen"),
        StepState::Rejected => ('✗', Tone::Quiet, "rejected"),
        StepState::Expired => ('·', Tone::Quiet, "expired"),
        StepState::Cancelled => ('·', Tone::Quiet, "never sent"),
        StepState::Compensated if step.was_fake_undone() => ('↺', Tone::Warning, "fake undo, may stand"),
        StepState::Compensated => ('↺', Tone::Good, "undone"),
        StepState::CompensationFailed => ('!', Tone::Bad, "not undone"),
    };
    let asserted = step.basis == Basis::Asserted && step.state != StepState::Rejected;
    (mark, tone, format!("{words}{}", if asserted { ", a person says" } else { "" }))
}
