//! The words for events of a whole run.

use super::text::{EventText, Setting, label};
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::types::call_session::SessionNews;
use crate::domain::types::command::RunOrder;
use crate::domain::types::incident::IncidentChange;
use crate::domain::types::run::{Halt, RunState};
use crate::domain::value::text::{count, list, spaced};
use crate::domain::value::tone::Tone::{Good, Plain, Quiet, Warning};

pub(super) fn describe(entry: &Entry, setting: &Setting) -> Option<EventText> {
    let text = match &entry.kind {
        EventKind::RunProposed { proposal } => {
            let words = match proposal.steps {
                0 => "began a run without writes".into(),
                steps => format!("proposed {}", count(steps, "step")),
            };
            label(Plain, words).because(proposal.replaces.map(|old| format!("It starts run {old} over.")))
        }
        EventKind::AgentTold { state, .. } => label(Quiet, format!("told the agent: {}", spaced(state))),
        EventKind::DuplicateStopped => label(Plain, "submitted it again, and was stopped"),
        EventKind::RunOrdered { order, .. } => {
            let did = match order {
                RunOrder::Pause => "paused the run",
                RunOrder::Resume => "resumed the run",
                RunOrder::Cancel => "cancelled the run",
            };
            match &entry.actor {
                Actor::Operator(who) => label(Plain, did).told(Plain, format!("{who} {did}")),
                _ => label(Plain, did),
            }
        }
        EventKind::RunElevated { elevation } => label(Plain, "let it go beyond its grants")
            .told(Plain, format!("Elevated until {}", (setting.clock)(elevation.until))),
        EventKind::BatchStopped { failures, .. } => {
            label(Warning, format!("stopped the batch, since {} went wrong alike", count(*failures, "item")))
        }
        EventKind::SessionChanged { news } => match news {
            SessionNews::CallsPassed { calls, count: passed } => {
                label(Quiet, format!("{} passed in its session", count(*passed, "call"))).because(calls.join("; "))
            }
            SessionNews::Ended { .. } => label(Plain, "its session ended"),
            SessionNews::EarlierCallWentWrong { run } => label(Warning, format!("the earlier call {run} went wrong")),
        },
        EventKind::HaltLifted => label(Quiet, "the run can go on again"),
        EventKind::CorrectionAsked { of, by, reason, .. } if entry.run == Some(*by) => {
            label(Plain, "asked for it as a correction").because(format!("“{reason}” It corrects write {}.", of.step))
        }
        EventKind::CorrectionAsked { by, reason, .. } => {
            label(Plain, "asked for a correction").because(format!("“{reason}” It is the run {by}."))
        }
        EventKind::IncidentChanged { change, text, .. } => match change {
            IncidentChange::Opened => label(Plain, "opened the incident").because(format!("Its query is {text}")),
            IncidentChange::Noted => label(Plain, format!("noted: “{text}”")),
            IncidentChange::Closed => {
                label(Plain, "closed the incident").because(Some(text.clone()).filter(|it| !it.is_empty()))
            }
        },
        EventKind::BatchResumed => label(Plain, "the batch goes on"),
        EventKind::RunHalted { halt: Halt::Compensate } => label(Plain, "the run stops, to be undone"),
        EventKind::RunHalted { halt } => label(Plain, format!("the run stops: {halt}")),
        EventKind::RunMoved { state } => moved(*state),
        EventKind::DecisionRefused { why, .. } => label(Warning, format!("refused a decision: {why}")),
        EventKind::LessonAttached { about, text, .. } => {
            label(Plain, format!("attached a lesson to {about}: “{text}”"))
        }
        EventKind::RevealAsked { .. } => label(Plain, "asked to see masked values"),
        EventKind::ValuesRevealed { masks, .. } if masks.is_empty() => label(Quiet, "looked, and was shown no value"),
        EventKind::ValuesRevealed { masks, approved_in, .. } => {
            let permission =
                if approved_in.is_empty() { "as the case's own approver" } else { "with a second person's approval" };
            label(Plain, format!("saw {}", count(masks.len(), "masked value")))
                .because(format!("{}, {permission}", list(masks)))
        }
        EventKind::ValuesErased { values, reason } => {
            label(Plain, format!("erased {}", count(*values, "masked value"))).because(format!("“{reason}”"))
        }
        EventKind::PayloadsRemoved { archive: Some(archive) } => {
            label(Plain, "archived the payloads").because(format!("to {}", archive.file))
        }
        EventKind::PayloadsRemoved { archive: None } => label(Plain, "erased the payloads"),
        _ => return None,
    };
    Some(text)
}

fn moved(state: RunState) -> EventText {
    match state {
        RunState::Succeeded => label(Good, "the run succeeded").told(Good, "The run succeeded"),
        RunState::NeedsHuman => label(Quiet, "the run needs a person"),
        _ if state.is_final() => {
            let tone = if state == RunState::Partial { Warning } else { Plain };
            label(tone, format!("the run ended as {state}")).told(Plain, format!("The run ended as {state}"))
        }
        _ => label(Quiet, format!("the run is {}", spaced(state))),
    }
}
