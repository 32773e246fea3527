//! The words for an effect that could not be undone.

use super::kind_view::KindView;
use super::shared;
use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::{ReadBack, StepState};
use crate::domain::value::text::{count, list, sentence};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::comparison;
use crate::operator::view::describe::{CaseDescription, named, quoted};
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Recommendation, Wording, reason};

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict: |_| "This write has not been undone.".into(),
    situation,
    comparisons: |description| comparison::after_sending(description.file, "Once undone, we expect"),
    recommendation,
    wordings: &[
        (Remedy::Probe, shared::probe),
        (Remedy::Retry, retry),
        (Remedy::Continue, skip),
        (Remedy::Done, undone_by_hand),
        (Remedy::Accept, stop_undoing),
        (Remedy::Wait, shared::wait),
        (Remedy::Escalate, shared::escalate),
    ],
};

fn situation(description: &CaseDescription) -> Vec<Note> {
    let run = &description.file.run;
    let case = description.file.case();
    let step = description.file.main_step();
    let cause = run.writes().filter(|_| step.requested_undo.is_none()).find(|other| {
        !other.spec.optional && matches!(other.state, StepState::Failed | StepState::Rejected | StepState::Expired)
    });
    let mut notes = vec![Tone::Plain.note(match cause {
        Some(cause) => sentence(&format!(
            "the run is being undone, since {} did not go through: {}",
            quoted(cause),
            cause.note.as_deref().unwrap_or_default()
        )),
        _ if let Some(undo) = &step.requested_undo => {
            format!("{} asked to undo {}: “{}”", undo.request.operator, quoted(step), undo.request.reason)
        }
        None => "The run was stopped, and is being undone.".into(),
    })];
    notes.push(Tone::Warning.note(match (step.undo.map(|undo| run.step(undo)), step.read_back) {
        (Some(undo), _) if undo.state == StepState::Succeeded && step.records > 1 => {
            format!(
                "{} has {} records of it, and {} took back only one. The rest must be undone by hand.",
                step.spec.system_name(),
                step.records,
                quoted(undo)
            )
        }
        (Some(undo), _) if undo.state == StepState::Succeeded && !undo.spec.leaves.is_empty() => format!(
            "The old values are back, but for {}: someone has changed that since, or it had no value before.",
            list(&undo.spec.leaves)
        ),
        (Some(undo), Some(ReadBack::Diverged)) => {
            format!("{} was accepted, but does not show in {}.", quoted(undo), step.spec.system_name())
        }
        (Some(undo), _) => {
            sentence(&format!("its undo, {}, failed: {}", quoted(undo), undo.note.as_deref().unwrap_or_default()))
        }
        (None, _) if step.spec.undo.is_none() => format!("{} took effect, and has no undo.", quoted(step)),
        (None, _) => sentence(&case.why),
    }));
    let undone: Vec<&Step> = run.writes().rev().filter(|step| step.state == StepState::Compensated).collect();
    let left = [vec![step], run.undos_besides(step)].concat();
    let undone = if undone.is_empty() { "nothing".into() } else { named(&undone) };
    let wholly = if step.records > 1 { "wholly " } else { "" };
    notes.push(Tone::Plain.note(format!("Undone so far: {undone}. Not {wholly}undone: {}.", named(&left))));
    notes.extend(
        step.last_probe
            .as_ref()
            .filter(|(_, observation)| observation.evidence.is_none())
            .map(|_| Tone::Plain.note(description.looks(step))),
    );
    notes
}

fn recommendation(facts: &Facts) -> Option<Recommendation> {
    let undo = facts.undo()?;
    let is_partly_undone = facts.step.records > 1 || !undo.spec.leaves.is_empty();
    let was_out_of_reach = undo.last_answer().is_some_and(|answer| matches!(answer.status, None | Some(429)));
    if is_partly_undone {
        None
    } else if facts.finding == Some(Finding::Absent) {
        Some((Remedy::Done, "its effect is gone"))
    } else if was_out_of_reach && facts.undo_was_refused() {
        Some((Remedy::Retry, "it was only out of reach"))
    } else {
        None
    }
}

fn retry(facts: &Facts) -> Wording {
    if facts.undo_was_refused() {
        return Wording::new("Retry the undo", "Sends this undo again, and nothing else.", facts.one_key());
    }
    let impact = if facts.undo().is_some_and(|undo| undo.state == StepState::Succeeded) {
        "Sends the same undo again, though the first was accepted."
    } else {
        "Sends it again. The first may yet take effect too."
    };
    Wording::new(
        "Retry the undo",
        impact,
        reason(&["Checked that the first undo had no effect", "Twice would do no harm"]),
    )
}

/// What follows once this effect no longer holds up the other undos.
fn then_the_rest(facts: &Facts) -> String {
    let rest = facts.run.undos_besides(facts.step);
    if rest.is_empty() { String::new() } else { format!(", and undoes {}", named(&rest)) }
}

fn skip(facts: &Facts) -> Wording {
    Wording::new("Skip it", format!("Leaves this effect{}.", then_the_rest(facts)), facts.yes())
}

fn undone_by_hand(facts: &Facts) -> Wording {
    let safeguard = if facts.finding == Some(Finding::Absent) && facts.step.records <= 1 {
        facts.yes()
    } else {
        reason(&["Undone in their own dashboard", "Their support undid it"])
    };
    Wording::new("Done by hand", format!("Records it as undone{}.", then_the_rest(facts)), safeguard)
}

fn stop_undoing(facts: &Facts) -> Wording {
    let effects = match facts.run.undos_besides(facts.step).len() {
        0 => "This effect stands".into(),
        others => format!("{} stand", count(others + 1, "effect")),
    };
    let reasons = ["The customer agrees to keep it", "It does no harm", "Handled in another way"];
    Wording::new("Stop undoing", format!("{effects}, and the run ends partial."), reason(&reasons))
}
