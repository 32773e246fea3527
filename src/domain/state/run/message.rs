//! What a model is told of its run, in words that it can act on.

use super::{Edit, Run};
use crate::domain::state::step::Step;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::run::RunState;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::grouped;
use crate::domain::value::text::{clip, count, list, sentence};

/// A message names this many steps, and counts the rest.
const NAMED_STEPS: usize = 5;
pub const WAITS_BEHIND: &str = "waits for an earlier write to the same target";

pub fn reasons(run: &Run) -> String {
    let waiting = run.steps().filter(|step| step.state == StepState::AwaitingConfirmation || run.is_drafting());
    let beyond = run.elevation_case().map(|_| "It goes beyond your grants.");
    let collecting =
        run.collecting_case().map(|_| "It is collected with others like it, and they are asked for together.");
    let all = beyond.into_iter().chain(collecting).chain(waiting.flat_map(|step| step.plan.reasons()));
    all.collect::<indexmap::IndexSet<_>>().into_iter().take(NAMED_STEPS).collect::<Vec<_>>().join(" ")
}

pub fn message(run: &Run, payloads: &Payloads) -> String {
    let details: Vec<String> = run.writes().filter_map(|step| detail(run, step, payloads)).collect();
    let more = details.len().checked_sub(NAMED_STEPS).filter(|more| *more > 0);
    let more = more.map(|more| format!("See `steps` for {}.", count(more, "more step")));
    let parts = [lead(run)].into_iter().chain(tally(run)).chain(details.into_iter().take(NAMED_STEPS)).chain(more);
    parts.collect::<Vec<_>>().join(" ").replace("  ", " ")
}

/// What has become of the run as a whole.
fn lead(run: &Run) -> String {
    const ONCE: &str = "Do not submit it again.";
    const ASK_AGAIN: &str = "Making the very same call again is safe, and runs it once it may go.";
    let is_undone_on_request = run.has_requested_undos && run.writes().any(|step| step.is_undone_on_request());
    match run.state {
        RunState::Compensated if is_undone_on_request => format!("It went through, and a person has undone it. {ONCE}"),
        RunState::Partial if is_undone_on_request => format!("A person has undone a part of it. {ONCE}"),
        _ if run.only_requested_undos_are_open() => {
            format!("It went through, and a person has asked to undo it or a part of it. {ONCE}")
        }
        RunState::AwaitingConfirmation if run.cases().any(|case| case.open && case.by_hand) => {
            format!("Not done yet. It is a proposal, for a person to carry out. {ONCE}")
        }
        RunState::AwaitingConfirmation if run.is_stopped_by_failures() => {
            format!("Not done yet. Its items kept failing alike, so a person must say whether the rest goes. {ONCE}")
        }
        RunState::AwaitingConfirmation if run.writes().any(|step| step.spec.by_caller) => {
            format!("{} {} {ASK_AGAIN}", CaseKind::Confirmation.told_to_agent(), reasons(run))
        }
        RunState::AwaitingConfirmation => format!("{} {} {ONCE}", CaseKind::Confirmation.told_to_agent(), reasons(run)),
        RunState::NeedsHuman => {
            // The kinds are in the order of how much they leave unknown.
            let kinds = run.cases().filter(|case| case.open && !case.kind.asks_consent()).map(|case| case.kind);
            let trouble = kinds.min().unwrap_or(CaseKind::Compensation).told_to_agent();
            format!("{trouble} {ONCE}")
        }
        RunState::Running if run.halt.is_some() => format!("It has stopped, and what it did is being settled. {ONCE}"),
        RunState::Running if run.paused => format!("Not done yet. A person has paused it. {ONCE}"),
        RunState::Running if run.active_steps().any(|step| step.barrier.is_some()) => {
            format!("Not done yet. It is queued, and goes by itself as soon as it can. {ONCE}")
        }
        RunState::Running if run.active_steps().any(|step| step.spec.by_caller && step.state == StepState::Queued) => {
            format!("Not done yet. It may go now, and waits for its caller to run it. {ASK_AGAIN}")
        }
        RunState::Running => format!("Not done yet. It is under way. {ONCE}"),
        RunState::Succeeded if run.writes().any(|step| step.booked.is_some()) => "Done, but not as asked.".into(),
        RunState::Succeeded => "Done.".into(),
        RunState::Failed => "It failed, and nothing took effect.".into(),
        RunState::Rejected => format!("It was rejected, and nothing took effect. {ONCE}"),
        RunState::Expired => "It expired, and nothing took effect.".into(),
        RunState::Cancelled => "It was cancelled, and nothing took effect.".into(),
        RunState::Compensated => "It did not go through, and every effect was undone.".into(),
        RunState::Partial if !run.is_saga() => {
            let done = run.writes().filter(|step| step.state.has_effect()).count();
            format!("{done} of {} took effect, and the others did not. {ONCE}", count(run.proposal.steps, "step"))
        }
        RunState::Partial => format!("It went through in part, and some effects stand. {ONCE}"),
    }
}

/// How far an open batch has come, once its steps differ. Its lead alone could be read as if nothing had been sent.
fn tally(run: &Run) -> Option<String> {
    if run.is_saga() || run.state.is_final() {
        return None;
    }
    let mut counts = [
        ("took effect", 0),
        ("waiting for a person", 0),
        ("under way", 0),
        ("unknown", 0),
        ("ended without effect", 0),
    ];
    for step in run.writes() {
        let place = match step.state {
            state if state.has_effect() => 0,
            StepState::AwaitingConfirmation => 1,
            StepState::Blocked | StepState::Queued | StepState::Sending | StepState::Accepted => 2,
            StepState::InDoubt => 3,
            _ => 4,
        };
        counts[place].1 += 1;
    }
    let parts =
        Vec::from_iter(counts.iter().filter(|(_, n)| *n > 0).map(|(words, n)| format!("{} {words}", grouped(n))));
    (parts.len() > 1).then(|| format!("Of its {} so far: {}.", count(run.proposal.steps, "step"), parts.join(", ")))
}

/// Those who have edited a step, in its batch or in a case of its own.
fn editors(run: &Run, step: &Step) -> String {
    let mut names = indexmap::IndexSet::new();
    for case in run.cases().filter(|_| step.revision > 0) {
        names.extend(case.edited.get(&step.id));
        if case.subject.batch().is_none() && case.steps.contains(&step.id) {
            names.extend(case.decisions.iter().filter(|it| it.remedy == Remedy::Edit).map(|it| &it.operator));
        }
    }
    list(names.into_iter().map(|name| name.as_str()))
}

/// A sentence on a step that did not simply go as it was asked.
fn detail(run: &Run, step: &Step, payloads: &Payloads) -> Option<String> {
    let note = step.note.as_deref().unwrap_or_default();
    let editors = editors(run, step);
    let was_disputed = || run.cases().any(|case| case.kind == CaseKind::Mismatch && case.steps.contains(&step.id));
    let draft = step.draft.map(|draft| run.step(draft));
    let what = match step.state {
        StepState::Queued if let Some(note) = draft.and_then(|draft| draft.note.as_ref()) => {
            format!("its draft: {note}")
        }
        StepState::Cancelled => return None,
        state if let Some(undo) = step.requested_undo.as_ref().filter(|_| step.is_undone_on_request()) => {
            let verb = if state == StepState::Compensated { "undone" } else { "to be undone" };
            format!("{verb} at the request of {}: {}", undo.request.operator, undo.request.reason)
        }
        StepState::Blocked if step.behind.is_some() => WAITS_BEHIND.into(),
        StepState::Queued if step.barrier.is_some() => format!("not sent so far, since {note}"),
        StepState::Accepted if step.case.is_none() => {
            format!("accepted by {}, which has yet to say how it ended", step.spec.system)
        }
        StepState::Failed if let Some(conflict) = step.conflict.as_ref().filter(|it| it.goes_back()) => {
            let changes = Edit::in_words(&Edit::by_others(conflict, payloads), |_, value| value.to_string());
            let changes = if changes.is_empty() { changes } else { format!(" ({changes})") };
            format!("{note}{changes}. Decide afresh, and submit it again only if it still makes sense")
        }
        StepState::AwaitingConfirmation if step.spec.staged && step.revision == 0 => {
            "staged, so you can still change or withdraw it".into()
        }
        StepState::AwaitingConfirmation if step.was_approved && !note.is_empty() => {
            format!("asked again, since {note}")
        }
        StepState::Queued if !note.is_empty() => format!("not applied so far, and will be tried again ({note})"),
        StepState::InDoubt => format!("outcome unknown ({note})"),
        StepState::Succeeded
            if run.is_saga() && run.halt.is_some() && !run.state.is_final() && step.spec.undo.is_some() =>
        {
            "took effect, and is still to be undone".into()
        }
        StepState::Succeeded if run.is_saga() && (run.halt.is_some() || run.state == RunState::Partial) => {
            "took effect, and stands".into()
        }
        StepState::CompensationFailed => format!("took effect, and stands ({note})"),
        StepState::Succeeded if let Some(booked) = step.booked.as_ref().filter(|it| !note.contains(&it.summary)) => {
            format!("took effect, but {} booked {}", step.spec.system, booked.summary)
        }
        StepState::Succeeded if step.basis == Basis::Asserted || (!note.is_empty() && was_disputed()) => note.into(),
        StepState::Succeeded if let Some(flag) = &step.flag => {
            format!("took effect, but do not rely on its result: {}", list(&flag.flaws))
        }
        StepState::Compensated => note.into(),
        StepState::Failed if let Some(called) = step.last_answer().and_then(|answer| answer.called.as_ref()) => {
            format!("{note} ({called})")
        }
        state if state.ended_without_effect() => note.into(),
        _ if step.revision > 0 && !payloads.contains(step.plan.params) => format!("edited by {editors}"),
        _ if step.revision > 0 => {
            format!("edited by {editors}, {}", Edit::in_words(&Edit::all(step, payloads), |_, value| value.to_string()))
        }
        _ => return None,
    };
    Some(sentence(&format!("{}: {what}", clip(&step.plan.title, 120))))
}
