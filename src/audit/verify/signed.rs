//! Whether an event that names an operator says what that operator signed.

use crate::domain::case::{Decided, Remedy};
use crate::domain::chain::Purpose;
use crate::domain::decision::{Signed, Statement};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::mode::Shift;
use crate::domain::order::{Command, Order};
use crate::domain::roster::Roster;

/// The types of the events in a tenant's chain that carry a signature.
pub const TYPES: [&str; 6] =
    ["case_decided", "case_handled", "lesson_attached", "run_ordered", "reveal_asked", "values_revealed"];

/// True for an event that needs no signature.
pub fn holds(entry: &Entry, roster: &Roster) -> bool {
    let in_run = |run| entry.run == Some(run);
    let order =
        |signed: &Signed, fits: &dyn Fn(Command) -> bool| signed.read::<Order>().is_ok_and(|it| fits(it.command));
    let (signed, says_so) = match &entry.what {
        What::CaseDecided { case, decided, signed, shown, via, .. } => {
            let same = |said: Statement| {
                (said.case, said.shown, said.via) == (*case, *shown, *via)
                    && in_run(said.run)
                    && Decided { decided_at: decided.decided_at, ..said.decided() } == *decided
            };
            (signed, signed.read().is_ok_and(same))
        }
        What::RunOrdered { order: given, signed, .. } => {
            (signed, order(signed, &|it| matches!(it, Command::Run { run, order } if in_run(run) && order == *given)))
        }
        What::CaseHandled { case, handling, signed, .. } => {
            let given = entry.run.map(|run| Command::Handle { run, case: *case, handling: handling.clone() });
            (signed, order(signed, &|it| Some(it) == given))
        }
        What::LessonAttached { about, text, signed, .. } => {
            let given = entry.run.map(|run| Command::AttachLesson { run, action: about.clone(), text: text.clone() });
            (signed, order(signed, &|it| Some(it) == given))
        }
        What::ModeChanged { shift, signed: None, .. } => return shift.to < shift.from,
        What::ModeChanged { shift: Shift { action, tenant, to, reason, .. }, signed: Some(signed), .. } => {
            let (action, mode, reason) = (action.clone(), *to, reason.clone());
            let given = tenant.clone().map(|tenant| Command::SetMode { tenant, action, mode, reason });
            let approves = |said: Statement| said.remedy == Remedy::Approve && Some(&said.tenant) == tenant.as_ref();
            (signed, order(signed, &|it| Some(it) == given) || signed.read().is_ok_and(approves))
        }
        What::ProbeRetired { of, retired, reason, signed, .. } => {
            let given = Command::RetireProbe { action: of.clone(), retired: *retired, reason: reason.clone() };
            (signed, order(signed, &|it| it == given))
        }
        What::RevealAsked { signed, .. } => {
            (signed, order(signed, &|it| matches!(it, Command::AskToReveal { run, .. } if in_run(run))))
        }
        What::ValuesRevealed { signed, .. } => {
            (signed, order(signed, &|it| matches!(it, Command::Look { run, .. } if in_run(run))))
        }
        What::PolicyGranted { policy, signed } => {
            (signed, order(signed, &|it| it == Command::GrantPolicy(policy.clone())))
        }
        What::PolicyRevoked { policy, signed } => (signed, order(signed, &|it| it == Command::RevokePolicy(*policy))),
        What::Paused { pause, signed } => {
            let (scope, name, reason) = (pause.scope, pause.name.clone(), pause.reason.clone());
            let given = Command::Pause { scope, name, reason };
            (signed, order(signed, &|it| it == given))
        }
        What::Resumed { signed, .. } => (signed, order(signed, &|it| matches!(it, Command::Resume { .. }))),
        _ => return true,
    };
    let purpose = if signed.read::<Statement>().is_ok() { Purpose::Decision } else { Purpose::Order };
    let Actor::Operator(name) = &entry.actor else { return false };
    says_so && roster.operators.get(name).is_some_and(|operator| signed.is_by(purpose, &operator.public_key))
}
