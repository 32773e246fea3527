//! The account of one event: who, on what basis, and with what result.

use super::{Replay, Section};
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{Actor, Cause, EventKind, Proposal};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::case::Decided;
use crate::domain::types::decision::Via;
use crate::domain::types::plan::Cover;
use crate::domain::value::text::{count, list, spaced};
use crate::domain::value::tone::Tone;

impl Replay {
    pub(super) fn account(&self, place: usize, earlier: &Run, run: &Run, step: Option<&Step>) -> Section {
        let entry = &self.events[place].entry;
        let line = &self.lines[place];
        let mut section = Section::new("What happened");
        let behalf = entry.on_behalf_of.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
        let who = match &entry.actor {
            Actor::Agent(name) if entry.n == 0 => format!("indoubt, to the agent {name}"),
            Actor::Agent(name) => format!("the agent {name}{behalf}"),
            Actor::Operator(name) => format!("the operator {name}"),
            Actor::System(name) => format!("the system {name}, whose signature was verified"),
            Actor::Worker(_) => format!("a worker, acting for {}{behalf}", run.proposal.agent),
        };
        let spur = match entry.caused_by {
            Cause::Request => "a request",
            Cause::Decision => "a decision",
            Cause::Reply => "a reply",
            Cause::Callback => "a callback",
            Cause::Probe => "a probe",
            Cause::Timer => "a timer",
            Cause::Progress => "its turn",
        };
        let parent = entry
            .parent
            .map(|n| format!(", after event {n}{}", if line.cause.is_none() { ", which is missing" } else { "" }));
        section.add("What", if line.tone == Tone::Quiet { Tone::Plain } else { line.tone }, [&line.text]);
        section.add("Why", Tone::Plain, line.reason.clone());
        section.add("Who", Tone::Plain, [who]);
        let when = entry.occurred_at.written(&self.zone, "%F %T%.3f %Z");
        section.add("When", Tone::Plain, [format!("{when}, on {spur}{}", parent.unwrap_or_default())]);
        match (&entry.kind, step) {
            (EventKind::CaseDecided { decided, via, .. }, _) => {
                section.add("Basis", Tone::Plain, [signed(decided, *via)])
            }
            (EventKind::RunProposed { proposal }, _) => {
                let handed = proposal.ticket.map(|ticket| format!(" · {}'s ticket {ticket}", proposal.agent));
                let basis = format!("contract v{}{}", proposal.contract_version, handed.unwrap_or_default());
                section.add("Basis", Tone::Plain, [basis])
            }
            (_, Some(step)) => {
                section.add("Basis", Tone::Plain, [basis(step, &self.last.proposal)]);
                section.add("Result", Tone::Plain, result(step));
            }
            _ => {}
        }
        let moved =
            step.and_then(|step| Some((earlier.find_step(step.id)?.state, step.state))).filter(|(from, to)| from != to);
        section.add("State", Tone::Plain, moved.map(|(from, to)| format!("{} → {}", spaced(from), spaced(to))));
        section.add(
            "Run",
            Tone::Plain,
            (earlier.state != run.state).then(|| format!("{} → {}", spaced(earlier.state), spaced(run.state))),
        );
        section
    }
}

fn signed(decided: &Decided, via: Via) -> String {
    let place = match via {
        Via::Workbench => "in the workbench",
        Via::Prompt => "at the command line",
        Via::Bulk => "in bulk, with other cases",
        Via::Script => "from a script, with no page shown",
    };
    format!("signed with {}'s key {place}, on version {} of the case", decided.operator, decided.version)
}

/// What allowed the step's last send, or else what stands for it so far.
pub(super) fn basis(step: &Step, run: &Proposal) -> String {
    let approved =
        |approvals: &[Decided]| format!("approved by {}", list(approvals.iter().map(|it| it.operator.as_str())));
    let policy = |cover: Cover| format!("policy {} v{}", cover.policy, cover.version);
    let parts = match step.attempts.last().map(|attempt| &attempt.permit) {
        Some(ticket) => vec![
            ticket.granted_scope.as_ref().map(|grant| match grant.allow.to_string().as_str() {
                "*" => "the agent may use any action".into(),
                allow => format!("the agent may use {allow}"),
            }),
            step.is_undo().then(|| "the contract's undo".into()),
            step.spec.requested_by.as_ref().map(|operator| format!("asked for by {operator}")),
            ticket.elevation.as_ref().map(|it| format!("elevated by {}", it.approval.operator)),
            ticket.policy.map(policy),
            Some(format!("the rules of contract v{}", ticket.rules_version)),
            ticket.confirmation.as_ref().map(|it| approved(&it.approvals)),
            ticket.resend.as_ref().map(|it| {
                it.decided
                    .as_ref()
                    .map_or("resent under its idempotency key".into(), |by| format!("retried by {}", by.operator))
            }),
            ticket.credential.as_ref().map(|version| format!("credential {version}")),
        ],
        None => vec![
            Some(format!("{} · the rules of contract v{}", step.spec.tier, step.plan.verdict.rules_version)),
            step.plan.cover.map(policy),
            step.confirmation.as_ref().map(|it| approved(&it.approvals)).or_else(|| {
                Some(step.plan.approvals_needed())
                    .filter(|needed| *needed > 0)
                    .map(|needed| format!("needs {}", count(needed, "approval")))
            }),
        ],
    };
    let handed = run.ticket.filter(|_| !step.is_undo()).map(|ticket| format!("{}'s ticket {ticket}", run.agent));
    [handed].into_iter().chain(parts).flatten().collect::<Vec<_>>().join(" · ")
}

pub(super) fn result(step: &Step) -> Option<String> {
    let attempts = count(step.attempts.len(), "attempt");
    let Some(answer) = &step.attempts.last()?.answer else { return Some(format!("no answer yet · {attempts}")) };
    let took = Some(format!(" · {}", answer.duration_ms))
        .filter(|_| answer.status.is_none() || answer.outcome == Outcome::Refused);
    let found = step.evidence.as_ref().and_then(|(_, observation)| observation.external_id.as_ref());
    let record = answer.external_id.as_ref().or(found).map(|id| format!(" · {id}")).unwrap_or_default();
    Some(format!("{} · {attempts}{} · {}{record}", spaced(answer.outcome), took.unwrap_or_default(), answer.summary))
}
