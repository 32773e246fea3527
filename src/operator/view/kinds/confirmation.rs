//! The words for a confirmation.

use crate::domain::types::quorum::Quorum;
use indexmap::IndexSet;

use super::kind_view::KindView;
use super::shared;
use crate::domain::state::run::Edit;
use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::types::plan::{Seen, Snapshot};
use crate::domain::types::step::Strength;
use crate::domain::value::diff;
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, list, sentence};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::approval::approvals;
use crate::operator::view::comparison;
use crate::operator::view::describe::{CaseDescription, quoted};
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Safeguard, Wording, reason};

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict,
    situation,
    comparisons: |description| comparison::before_sending(description.file, description.earlier_writes),
    recommendation: |_| None,
    wordings: &[
        (Remedy::Approve, approve),
        (Remedy::Done, done_by_hand),
        (Remedy::Reject, reject),
        (Remedy::Edit, edit),
        (Remedy::Wait, shared::wait),
    ],
};

fn verdict(step: &Step) -> String {
    match step {
        Step { maybe_sent: true, .. } => "This may have been sent already, and waits for your decision.",
        _ if step.plan.verdict.by_hand => "This is for a person to do by hand.",
        _ if !step.attempts.is_empty() => "This waits for your approval before it is tried again.",
        _ if !step.plan.verdict.groups.is_empty() => "This waits for approval, and has not been sent.",
        _ => "This waits for your approval, and has not been sent.",
    }
    .into()
}

fn situation(description: &CaseDescription) -> Vec<Note> {
    let run = &description.file.run;
    let case = description.file.case();
    let step = description.file.main_step();
    let mut notes = Vec::new();
    notes.extend(step.maybe_sent.then(|| {
        Tone::Warning.note(
            "The store was put back, and this may have been sent already. Whatever you decide, it is looked for first.",
        )
    }));
    if let Some(elevation) = run.elevation.as_ref().filter(|_| step.spec.beyond_grant) {
        let verb = if description.now > elevation.until { "ended" } else { "ends" };
        notes.push(Tone::Warning.note(format!(
            "It goes beyond the agent's grants, and its elevation {verb} at {}.",
            description.clock(elevation.until)
        )));
    }
    if let Some(others) = run.waiting_behind(case) {
        let rest = if others == 0 { "It is the last".into() } else { format!("{others} more wait behind it") };
        notes.push(Tone::Warning.note(format!("{} This is the next item. {rest}.", sentence(&case.why))));
    } else if case.voided {
        let lead = if step.was_approved {
            "An earlier approval is void, and nothing was sent on it."
        } else {
            "Nothing was sent."
        };
        notes.push(Tone::Warning.note(format!(
            "{lead} {}{}",
            sentence(&case.why),
            changes_since_approval(description)
        )));
    }
    let advice = run.steps_of(case).filter_map(|step| step.plan.advice.as_deref());
    notes.extend(IndexSet::<_>::from_iter(advice).into_iter().map(|advice| Tone::Quiet.note(sentence(advice))));
    for step in run.steps_of(case).filter(|step| step.revision > 0) {
        let show = |name: &str, value: &Json| {
            step.plan.money.get(name).and_then(|money| money.show(value)).unwrap_or(value.to_string())
        };
        let edits = Edit::in_words(&Edit::all(step, &description.file.payloads), show);
        notes.extend(
            (!edits.is_empty()).then(|| {
                Tone::Warning.note(format!("This is not what the agent asked for: a person changed {edits}."))
            }),
        );
    }
    if let Some(write) = step.spec.parent {
        let does = if step.is_draft() { "is the draft for" } else { "undoes" };
        notes.push(Tone::Plain.note(format!("This {does} {}.", quoted(run.step(write)))));
    }
    if step.spec.staged && !case.why.is_empty() && !case.voided && step.revision == 0 {
        notes.push(Tone::Warning.note(sentence(&case.why)));
    }
    let reasons: IndexSet<&str> = run
        .steps_of(case)
        .flat_map(|step| step.plan.verdict.reasons.iter().chain(&step.plan.held))
        .map(String::as_str)
        .collect();
    let mut words: Vec<String> = reasons.into_iter().map(Into::into).collect();
    words.extend(
        (case.steps.len() > 1)
            .then(|| "If a step fails midway, those before it are undone, newest first, where they can be.".into()),
    );
    notes.extend((!words.is_empty()).then(|| Tone::Plain.note(words.join(" "))));
    notes.extend(
        description.earlier_writes.iter().map(|earlier_write| earlier_write.note(|time| description.clock(time))),
    );
    if let Some(why) = run.steps_of(case).find_map(|step| step.plan.unread.as_ref()) {
        notes.push(
            Tone::Warning.note(format!("The target could not be read ({why}). Once it can be, you are asked again.")),
        );
    }
    notes.extend(approvals(case, &run.quorum(case), |time| description.clock(time)));
    notes
}

/// The first few fields that differ, since the table of all may lie below the fold.
fn changes_since_approval(description: &CaseDescription) -> String {
    let state = |seen: Option<Seen>| Some(description.file.payloads.get::<Snapshot>(seen?.snapshot)?.state);
    let mut changes = IndexSet::new();
    for step in description.file.run.steps_of(description.file.case()) {
        let Some((then, now)) = state(step.approved_before).zip(state(step.plan.before)) else { continue };
        changes.extend(diff::rows(None, &then, &now).into_iter().filter(|row| !row.equal).map(|row| row.path));
    }
    changes.retain(|path| !path.is_empty());
    if changes.is_empty() { String::new() } else { format!(" Changed: {}.", clip(&list(changes), 80)) }
}

fn approve(facts: &Facts) -> Wording {
    let Facts { run, case, step, .. } = facts;
    if let Some(others) = run.waiting_behind(case) {
        let impact = format!("Sends this item, and lets the batch go on with {others} more.");
        return Wording::new(
            "Go on",
            impact,
            reason(&["The cause has been put right", "Only those items are at fault"]),
        );
    }
    let mut impact = impact_of_approving(facts);
    let by_hand = run.steps_of(case).filter(|step| step.plan.verdict.by_hand).count();
    if case.steps.len() > 1 && by_hand > 0 {
        impact += &format!(" {by_hand} will be for a person to do.");
    }
    let is_harmless =
        |step: &Step| !step.spec.tier.is_irreversible() && step.plan.repeats.is_none() && step.conflict.is_none();
    let reason = "Approved as shown.".to_owned();
    let safeguard = if run.quorum(case) == Quorum::ONE && run.steps_of(case).all(is_harmless) {
        Safeguard::Nothing { reason }
    } else {
        Safeguard::Yes { reason }
    };
    Wording::new(if step.spec.staged { "Publish" } else { "Approve" }, impact, safeguard)
}

fn impact_of_approving(Facts { run, case, step, own_groups, .. }: &Facts) -> String {
    let missing = run.missing_approvals(case).after_one_of(own_groups);
    if !missing.is_met() {
        return format!("Adds your approval. {}", missing.until_sent());
    }
    let steps = case.steps.len();
    if steps > 1 {
        return match run.steps_of(case).filter(|step| step.spec.undo.is_none()).count() {
            0 => format!("Sends the {steps} steps in order."),
            lasting => format!("Sends the {steps} steps in order. {lasting} cannot be undone."),
        };
    }
    if step.plan.verdict.by_hand {
        return "Lets a person do it by hand. Nothing is sent.".into();
    }
    let system = step.spec.system_name();
    match step.spec.undo.as_ref().map(|undo| undo.strength) {
        Some(Strength::Strong | Strength::Weak) => format!("Sends it to {system}."),
        Some(Strength::Fake) => format!("Sends it to {system}. Undoing it would change only a record."),
        None => format!("Sends it to {system}. It cannot be undone."),
    }
}

fn done_by_hand(facts: &Facts) -> Wording {
    let impact = format!(
        "Records that you have done it in {}{}. Nothing is sent.",
        facts.step.spec.system_name(),
        facts.then_onward()
    );
    Wording::new("Done by hand", impact, reason(&["Done in their own dashboard", "Their support did it"]))
}

fn reject(facts: &Facts) -> Wording {
    let Some(others) = facts.run.waiting_behind(facts.case) else { return shared::reject(facts) };
    let impact = format!("Cancels this item and {others} more. What is done stands.");
    Wording::new("Cancel the rest", impact, reason(&["The rest would fail too"]))
}

fn edit(_: &Facts) -> Wording {
    let safeguard = Safeguard::Nothing { reason: "Edited before approval.".into() };
    Wording::new("Edit", "Changes parameters. The new request is checked and shown again.", safeguard)
}
