//! Whether an event that names an operator says what that operator signed.

use crate::domain::log::chain::Purpose;
use crate::domain::log::event::{Actor, Entry, Event, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::types::case::{Decided, Remedy};
use crate::domain::types::claim::Handling;
use crate::domain::types::command::{Command, CommandKind};
use crate::domain::types::decision::{Signed, Statement};
use crate::domain::types::mode::Shift;
use crate::domain::types::repair::WriteRef;
use crate::domain::value::payload::{Commitment, Payloads};

/// The types of the events in a tenant's chain that carry a signature.
pub const TYPES: [&str; 10] = [
    "case_decided",
    "case_handled",
    "lesson_attached",
    "run_ordered",
    "reveal_asked",
    "values_revealed",
    "undo_asked",
    "correction_asked",
    "decision_taken_back",
    "incident_changed",
];

/// The payload of what an operator typed, if it was kept, and the text that the event gives as theirs.
pub fn typed_in(entry: &Entry) -> Option<(Commitment, &str)> {
    let (signed, text) = with_typed_text(&entry.kind)?;
    let [typed, _] = signed.kept_payloads();
    Some((typed?, text))
}

/// Whether an event, with its free text put in, gives what its operator typed. True where that is no longer kept.
pub fn is_as_typed(entry: &Entry, payloads: &Payloads) -> bool {
    let Some((typed, text)) = typed_in(entry) else { return true };
    payloads.get::<String>(typed).is_none_or(|typed| typed == text)
}

fn with_typed_text(what: &EventKind) -> Option<(&Signed, &str)> {
    match what {
        EventKind::CaseDecided { signed, decided: Decided { reason: text, .. }, .. }
        | EventKind::CaseHandled {
            signed,
            handling: Handling::Note(text) | Handling::Question(text) | Handling::Assign { note: text, .. },
            ..
        }
        | EventKind::CorrectionAsked { signed, reason: text, .. }
        | EventKind::DecisionTakenBack { signed, reason: text, .. }
        | EventKind::IncidentChanged { signed, text, .. }
        | EventKind::LessonAttached { signed, text, .. } => Some((signed, text)),
        EventKind::UndoAsked { signed, request, .. } => Some((signed, &request.reason)),
        _ => None,
    }
}

/// True for an event that needs no signature. Free text that lies in a payload is left to [`is_as_typed`].
pub fn holds(event: &Event, directory: &Directory) -> bool {
    let entry = &event.entry;
    let text_elsewhere = with_typed_text(&entry.kind).filter(|_| event.texts.is_some()).map(|(_, text)| text);
    let as_in_event = |text: &mut String| {
        if let Some(stand_in) = text_elsewhere {
            *text = stand_in.into();
        }
    };
    let in_run = |run| entry.run == Some(run);
    let order = |signed: &Signed, fits: &dyn Fn(CommandKind) -> bool| {
        signed.read::<Command>().is_ok_and(|Command { mut command, .. }| {
            command.text_mut().map(as_in_event);
            fits(command)
        })
    };
    let (signed, says_so) = match &entry.kind {
        EventKind::CaseDecided { case, decided, signed, shown, via, .. } => {
            let same = |mut said: Statement| {
                as_in_event(&mut said.reason);
                (said.case, said.shown, said.via) == (*case, *shown, *via)
                    && in_run(said.run)
                    && Decided { decided_at: decided.decided_at, groups: decided.groups.clone(), ..said.decided() }
                        == *decided
            };
            (signed, signed.read().is_ok_and(same))
        }
        EventKind::RunOrdered { order: given, signed, .. } => (
            signed,
            order(signed, &|it| matches!(it, CommandKind::Run { run, order } if in_run(run) && order == *given)),
        ),
        EventKind::CaseHandled { case, handling, signed, .. } => {
            let given = entry.run.map(|run| CommandKind::Handle { run, case: *case, handling: handling.clone() });
            (signed, order(signed, &|it| Some(it) == given))
        }
        EventKind::LessonAttached { about, text, signed, .. } => {
            let given =
                entry.run.map(|run| CommandKind::AttachLesson { run, action: about.clone(), text: text.clone() });
            (signed, order(signed, &|it| Some(it) == given))
        }
        EventKind::UndoAsked { request, signed, .. } => {
            let write = entry.run.zip(entry.step).map(|(run, step)| WriteRef { run, step });
            let given = write.map(|write| CommandKind::Undo {
                write,
                previewed: request.previewed,
                reason: request.reason.clone(),
            });
            (signed, entry.actor == Actor::Operator(request.operator.clone()) && order(signed, &|it| Some(it) == given))
        }
        EventKind::CorrectionAsked { of, by, signed, .. } => {
            let fits = |it| matches!(it, CommandKind::Correct { write, run, .. } if (write, run) == (*of, *by));
            (signed, (in_run(of.run) || in_run(*by)) && order(signed, &fits))
        }
        EventKind::DecisionTakenBack { case: given, signed, .. } => {
            let fits = |it| matches!(it, CommandKind::Reopen { run, case, .. } if in_run(run) && case == *given);
            (signed, order(signed, &fits))
        }
        EventKind::IncidentChanged { change: given, signed, .. } => {
            let fits = |it| matches!(it, CommandKind::Incident { incident, change, .. } if in_run(incident) && change == *given);
            (signed, order(signed, &fits))
        }
        EventKind::ModeChanged { shift, signed: None, .. } => return shift.to < shift.from,
        EventKind::ModeChanged { shift: Shift { action, tenant, to, reason, .. }, signed: Some(signed), .. } => {
            let action = action.clone();
            let mode = *to;
            let reason = reason.clone();
            let given = tenant.clone().map(|tenant| CommandKind::SetMode { tenant, action, mode, reason });
            let approves = |said: Statement| said.remedy == Remedy::Approve && Some(&said.tenant) == tenant.as_ref();
            (signed, order(signed, &|it| Some(it) == given) || signed.read().is_ok_and(approves))
        }
        EventKind::ProbeRetired { of, retired, reason, signed, .. } => {
            let given = CommandKind::RetireProbe { action: of.clone(), retired: *retired, reason: reason.clone() };
            (signed, order(signed, &|it| it == given))
        }
        EventKind::ToolTaught { taught, reason, signed, .. } => {
            let given = CommandKind::TeachTool { taught: taught.clone(), reason: reason.clone() };
            (signed, order(signed, &|it| it == given))
        }
        EventKind::RevealAsked { signed, .. } => {
            (signed, order(signed, &|it| matches!(it, CommandKind::AskToReveal { run, .. } if in_run(run))))
        }
        EventKind::ValuesRevealed { signed, .. } => {
            (signed, order(signed, &|it| matches!(it, CommandKind::Look { run, .. } if in_run(run))))
        }
        EventKind::PolicyGranted { policy, signed } => {
            (signed, order(signed, &|it| it == CommandKind::GrantPolicy(policy.clone())))
        }
        EventKind::PolicyRevoked { policy, signed } => {
            (signed, order(signed, &|it| it == CommandKind::RevokePolicy(*policy)))
        }
        EventKind::Paused { pause, signed } => {
            let scope = pause.scope;
            let name = pause.name.clone();
            let reason = pause.reason.clone();
            let given = CommandKind::Pause { scope, name, reason };
            (signed, order(signed, &|it| it == given))
        }
        EventKind::Resumed { signed, .. } => (signed, order(signed, &|it| matches!(it, CommandKind::Resume { .. }))),
        _ => return true,
    };
    let purpose = if signed.read::<Statement>().is_ok() { Purpose::Decision } else { Purpose::Order };
    let Actor::Operator(name) = &entry.actor else { return false };
    says_so && signed.was_by(purpose, name, directory, entry.occurred_at)
}
