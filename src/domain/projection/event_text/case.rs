//! The words for events of a case.

use super::text::{EventText, Setting, label};
use crate::domain::log::event::{Actor, Cause, Entry, EventKind};
use crate::domain::types::case::{CaseKind, Parked};
use crate::domain::value::text::{count, grouped, spaced};
use crate::domain::value::tone::Tone::{Plain, Quiet, Warning};

pub(super) fn describe(entry: &Entry, setting: &Setting) -> Option<EventText> {
    let text = match &entry.kind {
        EventKind::CaseOpened { by_hand: true, .. } => {
            label(Plain, "is for a person to do").told(Warning, "The next step is for a person to do")
        }
        EventKind::CaseOpened { voided: true, why, .. } => {
            label(Warning, format!("needs approval again: {why}")).told(Warning, format!("Approval voided: {why}"))
        }
        EventKind::CaseOpened { kind, reveal, .. } if kind.asks_consent() => {
            label(Plain, format!("needs approval ({kind})"))
                .because(reveal.as_ref().map(|asked| format!("“{}”", asked.reason)))
                .told(Warning, "The next step needs approval")
        }
        EventKind::CaseOpened { kind, why, .. } => {
            // The line before this one has said why a write is in doubt.
            let trouble = if *kind == CaseKind::InDoubt { "the outcome is unknown" } else { why };
            label(Plain, format!("case opened: {} ({why})", spaced(kind)))
                .told(Warning, format!("Needs a person: {trouble}"))
        }
        EventKind::CaseHandled { handling, .. } if let Actor::Operator(by) = &entry.actor => {
            label(Plain, handling.deed(by))
        }
        EventKind::StandingLost { operator, why, .. } => {
            label(Warning, format!("{operator} is off the case")).because(why.clone())
        }
        EventKind::CaseRevised { .. } => label(Quiet, "the case has something new"),
        EventKind::CaseDecided { decided, spent_ms, .. } => {
            let deed = decided.remedy.deed();
            let reason = format!("“{}”", decided.reason);
            label(Plain, format!("{deed}, after looking for {spent_ms}"))
                .told(Plain, format!("{} {deed}: {reason}", decided.operator))
                .because(reason)
        }
        EventKind::DecisionTakenBack { reason, .. } if let Actor::Operator(by) = &entry.actor => {
            label(Warning, "took the decision back")
                .because(format!("“{reason}”"))
                .told(Warning, format!("{by} took that back: “{reason}”"))
        }
        EventKind::BatchReviewed { edited: Some(_), .. } => label(Plain, "took the edited item out of the batch")
            .told(Quiet, "The edited item waits in the Confirm queue"),
        EventKind::BatchReviewed { opened, left_out, .. } => reviewed(opened.len(), left_out.len()),
        EventKind::CaseParked { parked: Some(Parked::InBatch { case, .. }), .. } => {
            label(Plain, "asked for in a batch")
                .because(format!("The signed decision is in the batch's own run, which a search for {case} finds."))
        }
        EventKind::CaseParked { parked: Some(Parked::Until(time)), .. } => {
            label(Quiet, "the case is set aside").told(Quiet, format!("Set aside until {}", (setting.clock)(*time)))
        }
        EventKind::CaseParked { parked: Some(_), .. } => label(Quiet, "the case is set aside"),
        EventKind::CaseParked { parked: None, .. } => label(Quiet, "the case is back"),
        EventKind::CaseClosed { why, .. } => {
            let is_news = entry.caused_by != Cause::Decision;
            label(Quiet, format!("case closed: {why}")).told_if(is_news, Quiet, format!("Closed: {why}"))
        }
        _ => return None,
    };
    Some(text)
}

fn reviewed(opened: usize, left_out: usize) -> EventText {
    let items = count(opened, "item");
    let first = if opened == 0 { "No item was opened".into() } else { format!("Opened {items}") };
    let second = if left_out == 0 { "none".into() } else { grouped(left_out) };
    label(Plain, format!("opened {items} and left {left_out} out")).told(Quiet, format!("{first}. Left out: {second}"))
}
