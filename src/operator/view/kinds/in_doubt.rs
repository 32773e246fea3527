//! The words for a step in doubt.

use super::kind_view::KindView;
use super::shared;
use crate::domain::types::case::Remedy;
use crate::domain::value::time::Span;
use crate::domain::value::tone::Note;
use crate::operator::view::comparison::{self, Comparison};
use crate::operator::view::describe::CaseDescription;
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Recommendation, Wording, reason};

/// While a doubt is younger than this, a request may well be still on its way.
const STILL_FRESH: Span = Span::minutes(5);
/// How a person may have learned the outcome.
const SOURCES: &[&str] = &["Checked in their own dashboard", "Their support told us", "The customer told us"];

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict: |_| "Nobody knows yet whether this write happened.".into(),
    situation,
    comparisons,
    recommendation,
    wordings: &[
        (Remedy::Probe, shared::probe),
        (Remedy::Wait, shared::wait),
        (Remedy::Applied, applied),
        (Remedy::NotApplied, not_applied),
        (Remedy::Retry, retry),
        (Remedy::Compensate, compensate),
        (Remedy::Release, release),
        (Remedy::Escalate, shared::escalate),
    ],
};

fn situation(description: &CaseDescription) -> Vec<Note> {
    let step = description.file.main_step();
    let mut overdue = String::new();
    if step.was_accepted {
        let within = step.spec.ends_within_ms.unwrap_or_default();
        overdue = format!(
            " {} accepted it, but gave no outcome in {within}. A late one closes this.",
            step.spec.system_name()
        );
        if let Some(why) = step.news.last().and_then(|news| news.unjudged.as_ref()) {
            overdue += &format!(" A callback came, but the contract's `succeeded` could not judge it: {why}.");
        }
    }
    let mut notes = shared::sends(description, &overdue);
    notes.extend(shared::probes(description));
    notes
}

fn comparisons(CaseDescription { file, .. }: &CaseDescription) -> Vec<Comparison> {
    comparison::after_sending(file, shared::our_side(file.main_step(), "If it was applied, we expect"))
}

fn recommendation(facts: &Facts) -> Option<Recommendation> {
    if facts.step.was_accepted {
        Some((Remedy::Escalate, "they have it, and it is late"))
    } else if facts.as_expected && facts.description.shows_only_a_count() {
        // A count is evidence for the person to weigh, and no ground for advice.
        None
    } else if facts.as_expected {
        Some((Remedy::Applied, "the target shows its effect"))
    } else if facts.moving {
        Some((Remedy::Probe, "the target is still moving"))
    } else if !facts.step.can_probe() {
        Some((Remedy::Escalate, "only they can tell"))
    } else if facts.description.now < facts.step.since + STILL_FRESH {
        Some((Remedy::Wait, "it may yet arrive"))
    } else {
        None
    }
}

fn applied(facts: &Facts) -> Wording {
    let safeguard = if facts.as_expected { facts.yes() } else { reason(SOURCES) };
    Wording::new("It happened", format!("Records it as done{}.", facts.then_onward()), safeguard)
}

fn not_applied(facts: &Facts) -> Wording {
    let impact = match facts.undoing_earlier() {
        Some(earlier) if !facts.step.spec.optional => format!("Records it as failed, and undoes {earlier}."),
        _ => "Records it as failed.".into(),
    };
    Wording::new("It did not", impact, reason(SOURCES))
}

fn retry(facts: &Facts) -> Wording {
    let how = if facts.step.is_key_spent() { " with a new idempotency key" } else { "" };
    let impact = format!("Sends it again{how}. If the first one arrived, it happens twice.");
    let reasons = ["Checked that the first one did not arrive", "Their support asked us to", "Twice would do no harm"];
    Wording::new("Retry once", impact, reason(&reasons))
}

fn compensate(facts: &Facts) -> Wording {
    let impact = format!("Undoes {}. This step stays open here.", facts.undoing_earlier().unwrap_or_default());
    Wording::new("Compensate", impact, facts.yes())
}

fn release(facts: &Facts) -> Wording {
    Wording::new("Let others go", "Waiting writes go ahead, and may overtake this one.", facts.yes())
}
