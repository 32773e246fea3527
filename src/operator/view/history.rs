//! Picks the events that a case's page tells of, to say what followed a decision.

use serde::{Deserialize, Serialize};

use super::describe::{CaseDescription, quoted};
use crate::domain::log::event::{Event, EventKind};
use crate::domain::projection::event_text::{self, Setting};
use crate::domain::value::ids::CaseId;
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// The event's number in its tenant's chain.
    pub seq: i64,
    pub time: String,
    pub tone: Tone,
    pub text: String,
}

/// `None` for an event that is only bookkeeping.
pub(super) fn moment(description: &CaseDescription, event: &Event) -> Option<Moment> {
    let run = &description.file.run;
    let clock = |time| description.clock(time);
    let Some(step) = event.entry.step.map(|id| run.step(id)) else {
        return of_run(description.file.id, run.is_saga(), event, &clock);
    };
    // Probes go on by themselves, so only the latest is news.
    let is_latest_probe = step.last_probe.as_ref().is_some_and(|(at, _)| *at == event.entry.occurred_at);
    if matches!(event.entry.kind, EventKind::StepProbed { .. }) && !(step.case.is_some() && is_latest_probe) {
        return None;
    }
    told(event, &Setting { step_name: &quoted(step), system: step.spec.system_name(), clock: &clock })
}

/// An event that concerns no one step, for the case `id`. In a saga, the opening of another case is part of its story.
pub fn of_run(id: CaseId, is_saga: bool, event: &Event, clock: &dyn Fn(Time) -> String) -> Option<Moment> {
    let kind = &event.entry.kind;
    let is_of_other_case = kind.case().is_some_and(|case| case != id);
    if is_of_other_case && !(is_saga && matches!(kind, EventKind::CaseOpened { .. })) {
        return None;
    }
    told(event, &Setting { step_name: "", system: "", clock })
}

fn told(event: &Event, setting: &Setting) -> Option<Moment> {
    let Note { tone, text } = event_text::describe(&event.entry, setting).sentence?;
    Some(Moment { seq: event.seq, time: (setting.clock)(event.entry.occurred_at), tone, text })
}
