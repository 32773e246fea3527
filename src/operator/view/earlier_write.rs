//! An earlier write that a step resembles.

use crate::domain::state::step::Step;
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, spaced};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

/// An earlier write that a step may repeat.
pub struct EarlierWrite {
    pub of: StepId,
    pub why: String,
    pub step: Step,
    pub payloads: Payloads,
}

impl EarlierWrite {
    pub fn note(&self, clock: impl Fn(Time) -> String) -> Note {
        if let Some(undo) = self.step.requested_undo.as_ref().filter(|_| self.step.is_undone_on_request()) {
            let (when, operator, reason) = (clock(undo.asked_at), &undo.request.operator, &undo.request.reason);
            return Tone::Warning.note(format!("{} {operator} asked for that at {when}: “{reason}”", self.why));
        }
        let record = record_id(&self.step, &self.payloads).map(|id| format!(" as {id}")).unwrap_or_default();
        let outcome = self.step.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
        let (when, state) = (clock(self.step.added_at), spaced(self.step.state));
        Tone::Warning.note(format!("{} That one, from {when}: {state}{record}{outcome}.", self.why))
    }
}

pub(super) fn record_id(step: &Step, payloads: &Payloads) -> Option<String> {
    let result: Json = payloads.get(step.result)?;
    let paths = ["id"].into_iter().chain(step.spec.needed_results.iter().map(String::as_str));
    paths.into_iter().find_map(|path| result.at(path)).map(|id| clip(&id.plain(), 40))
}
