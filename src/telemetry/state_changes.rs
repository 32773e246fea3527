//! One log line for each change of state. A line has only ids and our own words, since any free text may quote a payload.

use super::histogram::SENDS;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Cause, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::value::ids::{RunId, WorkerId};

pub fn directory_read(directory: &Directory) {
    tracing::info!(version = directory.version, contract = directory.contract_version(), "directory read");
}

pub fn taken_over(tenant: &str, run: RunId, from: WorkerId) {
    tracing::info!(%tenant, %run, %from, "run taken over");
}

pub fn committed(chain: &Chain, entries: &[Entry]) {
    let Chain::Tenant(tenant) = chain else { return };
    for entry in entries {
        macro_rules! line {
            ($level:ident, $message:literal $(, $name:ident = $value:expr)*) => {
                tracing::$level!(%tenant, run = entry.run.map(display), step = entry.step.map(display), $($name = $value,)* $message)
            };
        }
        match &entry.kind {
            EventKind::RunProposed { proposal } => {
                let trace = proposal.trace.get("traceparent").and_then(|parent| parent.split('-').nth(1));
                line!(info, "run submitted", agent = display(&proposal.agent), steps = proposal.steps, trace = trace);
            }
            EventKind::RequestRefused { rules_version, .. } => line!(info, "request refused", contract = rules_version),
            EventKind::RunMoved { state } => line!(info, "run moved", state = display(state)),
            EventKind::StepAdded { spec, state, .. } => {
                line!(debug, "step added", action = display(&spec.action), state = display(state));
            }
            EventKind::StepMoved { state, .. } => line!(info, "step moved", state = display(state)),
            EventKind::StepBlocked { behind } => line!(info, "step blocked", behind = display(behind)),
            EventKind::StepDeferred { until, .. } => line!(info, "step deferred", until = display(until)),
            EventKind::StepSending { permit } => line!(info, "step sending", attempt = permit.attempt),
            // No process has had a reply, and the time is that of the lease.
            EventKind::StepAnswered { .. } if entry.caused_by == Cause::Timer => {
                line!(warn, "step unanswered", why = "its worker stopped while sending")
            }
            EventKind::StepAnswered { answer, .. } => {
                SENDS.observe(answer.duration_ms.duration());
                line!(
                    info,
                    "step answered",
                    outcome = display(answer.outcome),
                    status = answer.status,
                    ms = answer.duration_ms.millis()
                );
            }
            EventKind::CaseOpened { case, kind, .. } => {
                line!(info, "case opened", case = display(case), kind = display(kind))
            }
            EventKind::CaseDecided { case, decided, .. } => {
                line!(
                    info,
                    "case decided",
                    case = display(case),
                    remedy = display(decided.remedy),
                    operator = display(&decided.operator)
                );
            }
            EventKind::CaseClosed { case, .. } => line!(info, "case closed", case = display(case)),
            _ => {}
        }
    }
}
