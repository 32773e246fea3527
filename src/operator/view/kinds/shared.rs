//! Words that several kinds of case have in common.

use crate::domain::state::run::DEFAULT_WAIT;
use crate::domain::state::step::Step;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::StepState;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::describe::CaseDescription;
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Wording, postponement, rejection};

pub(super) fn probe(facts: &Facts) -> Wording {
    Wording::new("Look again", "Read-only.", facts.one_key())
}

pub(super) fn wait(facts: &Facts) -> Wording {
    if facts.case.kind.asks_consent() {
        return postponement();
    }
    let meanwhile = if facts.step.can_probe() { "Keeps looking" } else { "Sets it aside" };
    Wording::new("Wait", format!("{meanwhile}, and comes back to you in {DEFAULT_WAIT}."), facts.one_key())
}

pub(super) fn escalate(facts: &Facts) -> Wording {
    let label = format!("Ask {}", facts.step.spec.system_label.as_deref().unwrap_or("support"));
    Wording::new(label, "Writes a message for their support, and parks the case.", facts.yes())
}

pub(super) fn reject(facts: &Facts) -> Wording {
    let undoes = facts.undoing_earlier().map(|earlier| format!(" Undoes {earlier}.")).unwrap_or_default();
    let (label, sent) = if facts.step.spec.staged {
        ("Withdraw", "Nothing is sent.")
    } else if facts.step.draft.is_some() {
        ("Reject", "Its draft is given up.")
    } else {
        ("Reject", "Nothing more is sent.")
    };
    Wording::new(label, format!("{sent} The agent gets your reason.{undoes}"), rejection())
}

/// When the step was sent and what came back. `afterwards` adds what its kind of case knows beyond that.
pub(super) fn sends(description: &CaseDescription, afterwards: &str) -> Vec<Note> {
    let step = description.file.main_step();
    let mut text = String::new();
    if step.maybe_sent {
        text += "The store was put back to a backup, and this may have been sent since that was taken. ";
    }
    text += &description.sends(step);
    match &step.resend_dropped {
        Some(why) => text += &format!(" It was to be sent again, but was not: {why}."),
        None if step.attempts.len() == 1 && step.state == StepState::InDoubt => text += " Not resent.",
        None => {}
    }
    text += afterwards;
    if step.spec.at_most_once {
        text += " It may be sent at most once.";
    }
    let mut notes = vec![Tone::Plain.note(text.trim_end())];
    if let Some(advice) = step.last_answer().and_then(|answer| answer.advice.as_ref()) {
        notes.push(Tone::Quiet.note(advice));
    }
    notes
}

/// What the probes have found. `None` if a callback is the only evidence.
pub(super) fn probes(description: &CaseDescription) -> Option<Note> {
    let step = description.file.main_step();
    if step.disputed.is_some() && step.last_probe.is_none() {
        return None;
    }
    let is_inconclusive = step.last_probe.as_ref().is_some_and(|(_, seen)| seen.finding == Finding::Inconclusive);
    let mut text = description.looks(step);
    if step.spec.has_probe && step.records == 0 && is_inconclusive {
        match description.effect_shown() {
            Some(shown) => text += &format!(" But {shown}."),
            None => text += " That is not proof: lists lag, and requests arrive late.",
        }
    }
    Some(Tone::Plain.note(text))
}

/// The heading over our side of a comparison. `expected` is for a step whose effect the contract declares.
pub(super) fn our_side(step: &Step, expected: &'static str) -> &'static str {
    if step.state == StepState::Failed {
        "Our record: not applied"
    } else if step.spec.has_read && step.plan.expect.is_none() {
        "Our side, before the write"
    } else {
        expected
    }
}
