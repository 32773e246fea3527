//! The words for events of a step.

use super::text::{EventText, Setting, label};
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{Cause, Entry, EventKind, Mark, Replan};
use crate::domain::types::callback::Taken;
use crate::domain::types::observation::Finding;
use crate::domain::types::plan::Plan;
use crate::domain::types::step::{Basis, ReadBack, StepRole, StepState};
use crate::domain::value::text::{clip, spaced};
use crate::domain::value::tone::Tone::{self, Bad, Good, Plain, Quiet, Warning};

pub(super) fn describe(entry: &Entry, setting: &Setting) -> Option<EventText> {
    let name = setting.step_name;
    let text = match &entry.kind {
        EventKind::StepAdded { spec, plan, .. } => {
            let text = match spec.role {
                StepRole::Draft => label(Plain, "draft planned"),
                StepRole::Undo => label(Plain, "undo planned"),
                StepRole::Write => label(Quiet, "planned"),
            };
            text.because(reasons(plan))
        }
        EventKind::StepPlanned { why, plan } => {
            let text = match why {
                Replan::Amended => label(Plain, "changed it while staged"),
                Replan::Edited => label(Plain, "edited"),
                Replan::Resolved => label(Quiet, "results filled in"),
                Replan::OwnWrite | Replan::OwnVersion | Replan::Rechecked => label(Quiet, "planned afresh"),
            };
            text.because(reasons(plan))
        }
        EventKind::StepConflicted { conflict } => {
            label(Warning, format!("conflict {} with another party", conflict.round)).because(conflict.in_words())
        }
        EventKind::StepReported { news, taken } => match taken {
            Taken::Applied => label(Plain, news.in_words()),
            Taken::Stale => label(Quiet, format!("{}, which is old news", news.in_words())),
            Taken::Contradiction => label(Warning, format!("{}, against our record", news.in_words())),
        },
        EventKind::StepMoved { state, basis, note, .. } => {
            moved(*state, *basis, note.as_deref(), entry.caused_by, name).because(note.clone())
        }
        EventKind::StepBlocked { .. } => label(Plain, "behind another write")
            .told(Warning, format!("{name} waits for an earlier write to its target")),
        EventKind::StepDeferred { until, why, barrier } => {
            let sentence = match barrier {
                Some(_) => format!("{name} is queued: {why}"),
                None => format!("{name} is tried again at {}: {why}", (setting.clock)(*until)),
            };
            label(Warning, "put off").because(why.clone()).told(Warning, sentence)
        }
        EventKind::StepApproved { .. } => label(Quiet, "approved"),
        EventKind::ApprovalVoided { why } => label(Warning, "approval voided").because(why.clone()),
        EventKind::StepMaybeSent => label(Warning, "may have been sent before a restore"),
        EventKind::StepSending { permit } => {
            let words = if permit.attempt > 1 { "→ sent again" } else { "→ sent" };
            label(Plain, words).told(Quiet, format!("Sent {name} to {}", setting.system))
        }
        EventKind::LeaseExtended { .. } => label(Quiet, "the system is still at work"),
        EventKind::StepAnswered { answer, .. } => {
            let tone = if answer.outcome == Outcome::Applied { Quiet } else { Plain };
            label(tone, format!("← {}", clip(&answer.summary, 60)))
        }
        EventKind::StepFlagged { flag } => label(Warning, clip(&flag.flaws.join("; "), 80)),
        EventKind::StepContradicted => label(Warning, "contradicted by what the system shows"),
        EventKind::StepBooked { booked } => label(Warning, format!("booked: {}", clip(&booked.summary, 80))),
        EventKind::StepReadBack { read_back, .. } => {
            label(tone_of(*read_back), format!("read back: {}", spaced(read_back)))
        }
        EventKind::UndoReadBack { read_back } => label(tone_of(*read_back), format!("undo {}", spaced(read_back))),
        EventKind::StepReadAfter { .. } => label(Quiet, "target read again"),
        EventKind::ResendAllowed { .. } => label(Plain, "may be sent again"),
        EventKind::ResendDropped { why } => label(Warning, "not sent again")
            .because(why.clone())
            .told(Warning, format!("{name} was not sent again: {why}")),
        EventKind::StepWatched { .. } => label(Quiet, "to be looked for"),
        EventKind::StepProbed { observation, .. } => {
            let tone = if observation.finding == Finding::Differs { Warning } else { Plain };
            label(tone, format!("looked: {}", clip(&observation.summary, 60)))
                .because(format!("{} ({})", observation.summary, observation.finding))
                .told(Quiet, format!("Looked: {}", observation.summary))
        }
        EventKind::StepMarked { mark: Mark::Released } => label(Plain, "holds others up no more"),
        EventKind::StepMarked { mark: Mark::Unwanted } => label(Plain, "to be undone"),
        EventKind::StepMarked { mark: Mark::UndoTurnCame } => label(Quiet, "its turn to be undone"),
        EventKind::StepMarked { mark: Mark::UndoTurnPassed } => label(Quiet, "the next undo may go"),
        EventKind::UndoAsked { request, .. } => label(Plain, "asked to undo it")
            .because(format!("“{}”", request.reason))
            .told(Plain, format!("{} asked to undo {name}: “{}”", request.operator, request.reason)),
        EventKind::UndoDeferred { .. } => label(Quiet, "waits for the undo of a newer write to its target"),
        EventKind::StepMarked { mark: Mark::Stands } => label(Plain, "left standing"),
        _ => return None,
    };
    Some(text)
}

fn reasons(plan: &Plan) -> Option<String> {
    let reasons: Vec<&str> = plan.reasons().chain(plan.verdict.denied.as_deref()).collect();
    Some(reasons.join(" ")).filter(|text| !text.is_empty())
}

fn tone_of(read_back: ReadBack) -> Tone {
    if read_back == ReadBack::Diverged { Warning } else { Quiet }
}

fn moved(state: StepState, basis: Basis, note: Option<&str>, cause: Cause, name: &str) -> EventText {
    let why = note.map(|note| format!(": {note}")).unwrap_or_default();
    let is_decided = cause == Cause::Decision;
    let text = match state {
        StepState::Succeeded => {
            let text =
                if basis == Basis::Asserted { label(Plain, "✓ counts as done") } else { label(Good, "✓ done") };
            let why = if cause == Cause::Reply { "" } else { &why };
            text.told_if(!is_decided || note.is_some(), Good, format!("{name} succeeded{why}"))
        }
        StepState::Compensated => label(Good, "↺ undone").told(Good, format!("{name}{why}")),
        StepState::Accepted => {
            label(Plain, "accepted").told(Plain, format!("{name} was accepted, and its outcome is to come"))
        }
        StepState::InDoubt => label(Warning, "? in doubt").told(Warning, format!("{name} is in doubt{why}")),
        StepState::Failed => label(Bad, "✗ failed").told(Bad, format!("{name} failed{why}")),
        StepState::CompensationFailed => label(Bad, "✗ not undone"),
        StepState::Rejected => label(Plain, "✗ rejected").told_if(!is_decided, Bad, format!("{name}{why}")),
        StepState::Expired => label(Warning, "expired").told_if(!is_decided, Bad, format!("{name}{why}")),
        StepState::Cancelled => label(Quiet, "cancelled"),
        StepState::AwaitingConfirmation => label(Quiet, "waits for approval"),
        StepState::Blocked => label(Quiet, "in line"),
        StepState::Queued | StepState::Sending => label(Quiet, "queued"),
    };
    // The decision's own sentence has said as much.
    if basis == Basis::Asserted && is_decided { EventText { sentence: None, ..text } } else { text }
}
