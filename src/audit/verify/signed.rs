//! Whether an event that names an operator says what that operator signed.

use crate::domain::case::Decided;
use crate::domain::chain::Purpose;
use crate::domain::decision::{Signed, Statement};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::order::{Command, Order};
use crate::domain::roster::Roster;

/// The types of the events in a tenant's chain that carry a signature.
pub const TYPES: [&str; 4] = ["case_decided", "run_ordered", "reveal_asked", "values_revealed"];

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
    let purpose = if matches!(entry.what, What::CaseDecided { .. }) { Purpose::Decision } else { Purpose::Order };
    let Actor::Operator(name) = &entry.actor else { return false };
    says_so && roster.operators.get(name).is_some_and(|operator| signed.is_by(purpose, &operator.public_key))
}
