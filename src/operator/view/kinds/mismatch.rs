//! The words for a mismatch.

use super::kind_view::KindView;
use super::shared;
use crate::domain::state::step::Step;
use crate::domain::types::callback::Stage;
use crate::domain::types::case::Remedy;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::StepState;
use crate::domain::value::text::{count, sentence};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::comparison::{self, Comparison};
use crate::operator::view::describe::CaseDescription;
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Recommendation, Wording, reason};

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict: |step| format!("{} does not show what we expect.", step.spec.system_name()),
    situation,
    comparisons,
    recommendation,
    wordings: &[
        (Remedy::Probe, shared::probe),
        (Remedy::Wait, shared::wait),
        (Remedy::Adopt, adopt),
        (Remedy::Keep, keep),
        (Remedy::Compensate, compensate),
        (Remedy::Escalate, shared::escalate),
    ],
};

fn situation(description: &CaseDescription) -> Vec<Note> {
    let case = description.file.case();
    let step = description.file.main_step();
    let mut notes = shared::sends(description, "");
    if step.is_only_flagged() {
        notes.extend(flaws(description));
    } else {
        notes.push(Tone::Warning.note(sentence(&format!("{}{}", our_record(step), case.why))));
        notes.extend(shared::probes(description));
    }
    notes
}

/// The start of the sentence that sets our log against the system.
fn our_record(step: &Step) -> String {
    if step.is_contradicted_by_read_back() {
        return "Our record: done. But after a minute of reads, ".into();
    }
    if step.is_contradicted {
        let ours = if step.state == StepState::Failed { "not applied" } else { "done" };
        return format!("Our record: {ours}. But a reconciliation found that ");
    }
    match step.state {
        StepState::InDoubt => String::new(),
        StepState::Accepted => "Our record: accepted. But ".into(),
        _ => format!("Our record: {}. But ", step.note.as_deref().unwrap_or("it happened once")),
    }
}

/// For a write that took effect, but whose reply does not fit the contract's `fields`.
fn flaws(description: &CaseDescription) -> Vec<Note> {
    let Step { flag, spec, .. } = description.file.main_step();
    let flaws = flag.iter().flat_map(|flag| &flag.flaws);
    let flaws = flaws.map(|flaw| Tone::Warning.note(format!("It took effect, but in {} {flaw}.", spec.system_name())));
    let next =
        "Until the contract's `fields` know it, rules may misjudge it. For a day, the same flaw opens no other case.";
    flaws.chain([Tone::Plain.note(next)]).collect()
}

fn comparisons(CaseDescription { file, .. }: &CaseDescription) -> Vec<Comparison> {
    let step = file.main_step();
    if step.is_only_flagged() {
        return Vec::from_iter(comparison::flagged(file));
    }
    comparison::after_sending(file, shared::our_side(step, "From what we sent, we expect"))
}

fn recommendation(Facts { step, finding, .. }: &Facts) -> Option<Recommendation> {
    if step.disputed.is_some() || step.is_only_flagged() {
        return None;
    }
    match (*finding)? {
        Finding::Applied => Some((Remedy::Adopt, "their record is exactly our write")),
        Finding::Differs | Finding::Absent => {
            step.is_contradicted.then_some((Remedy::Escalate, "they said that it was done"))
        }
        Finding::Inconclusive => None,
    }
}

fn adopt(facts: &Facts) -> Wording {
    let Facts { run, step, .. } = facts;
    let reported = step.disputed.as_ref().map(|news| news.stage);
    let (impact, safeguard) = if step.is_only_flagged() {
        ("Closes this. The write stands, and so does its reply.".into(), facts.one_key())
    } else if step.is_lost() {
        let rest = if run.proposal.steps > 1 { " The run's other effects stand." } else { "" };
        (format!("Records it as failed. Nothing is sent again.{rest}"), facts.yes())
    } else if reported == Some(Stage::Failed) {
        (format!("Records it as failed{}.", undoing_others(facts)), facts.yes())
    } else if reported == Some(Stage::Pending) || (reported.is_none() && step.is_under_way_there()) {
        ("Records it as accepted, and waits for its outcome.".into(), facts.one_key())
    } else {
        let safeguard = if facts.finding == Some(Finding::Differs) { facts.yes() } else { facts.one_key() };
        (format!("Records it as {} shows it{}.", step.spec.system_name(), facts.then_onward()), safeguard)
    };
    Wording::new("Adopt theirs", impact, safeguard)
}

/// What else follows if the step counts as failed.
fn undoing_others(Facts { run, step, .. }: &Facts) -> String {
    let others = run.writes().filter(|other| other.id != step.id && other.state.has_effect()).count();
    if run.is_saga() && others > 0 && !step.spec.optional {
        format!(", and undoes the run's {}", count(others, "other step"))
    } else {
        String::new()
    }
}

fn keep(facts: &Facts) -> Wording {
    if facts.step.state.is_unknown() && facts.step.is_under_way_there() {
        let reasons = ["That report is wrong", "That record is not ours"];
        return Wording::new("Keep ours", "Records it as accepted, and waits for a callback.", reason(&reasons));
    }
    let ours = if facts.step.state == StepState::Failed { "not applied" } else { "done as we sent it" };
    let reasons = ["The probe is wrong here", "That record is not ours", "They have corrected it by hand"];
    Wording::new("Keep ours", format!("Records it as {ours}{}. Stops looking.", facts.then_onward()), reason(&reasons))
}

fn compensate(facts: &Facts) -> Wording {
    if facts.step.is_lost() {
        return Wording::new("Compensate", "Records it as failed, and undoes the run's other steps.", facts.yes());
    }
    let mut impact = match (&facts.step.spec.undo, facts.undoing_earlier()) {
        (Some(_), None) => "Takes it as applied, and undoes it.".into(),
        (Some(_), Some(earlier)) => format!("Takes it as applied, and undoes it and {earlier}."),
        (None, earlier) => format!("Stops the run, to undo {}. This one has no undo.", earlier.unwrap_or_default()),
    };
    if facts.step.records > 1 {
        impact += " Only one record is undone, and a case opens for the rest.";
    }
    Wording::new("Compensate", impact, facts.yes())
}
