//! A run as an agent is told of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Run, RunKind, RunState};
use crate::domain::case::{CaseKind, Parked, Remedy};
use crate::domain::digest::{Commitment, Payloads};
use crate::domain::ids::{CaseId, Name, RunId, StepId, Tenant, TicketId};
use crate::domain::json::Json;
use crate::domain::params::is_known;
use crate::domain::step::{Basis, Cover, ReadBack, Step, StepState, Tier};
use crate::domain::text::{clip, count, list, sentence};
use crate::domain::time::Time;
use crate::domain::wire::Request;

/// A message names this many steps, and counts the rest.
const NAMED_STEPS: usize = 5;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Run")]
pub struct Report {
    pub id: RunId,
    pub state: RunState,
    pub duplicate: bool,
    pub dry_run: bool,
    pub message: String,
    pub kind: RunKind,
    pub goal: Option<String>,
    pub tenant: Tenant,
    pub agent: Name,
    pub on_behalf_of: Option<String>,
    /// The ticket under which a sub-agent submitted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<TicketId>,
    pub created_at: Time,
    pub updated_at: Time,
    pub paused: bool,
    /// How many steps are in each state.
    pub counts: BTreeMap<StepState, usize>,
    pub steps: Vec<StepReport>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Step")]
pub struct StepReport {
    pub id: StepId,
    pub action: String,
    pub params: Option<Json>,
    pub state: StepState,
    pub result: Option<Json>,
    pub title: String,
    pub tier: Tier,
    pub target: Option<String>,
    /// Why it is in this state.
    pub note: Option<String>,
    /// Whether its outcome is a person's word, and not something that was observed.
    pub asserted: bool,
    pub edited: bool,
    /// The parameters that a person changed.
    pub edits: Vec<Edit>,
    /// The standing policy that lets it go without a person.
    pub policy: Option<Cover>,
    pub approved_by: Vec<Name>,
    pub approved_at: Option<Time>,
    pub sent_at: Option<Time>,
    pub attempts: usize,
    pub case: Option<CaseId>,
    pub undo: UndoReport,
    /// In a dry run, what would be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Edit {
    pub name: String,
    pub from: Option<Json>,
    pub to: Json,
}

impl Edit {
    pub fn all(step: &Step, payloads: &Payloads) -> Vec<Edit> {
        let read = |params| payloads.get::<Json>(params).filter(|_| step.revision > 0).unwrap_or_default();
        let (submitted, now) = (read(step.submitted.params), read(step.plan.params));
        let edit = |(name, to): (&String, &Json)| {
            let from = submitted.get(name);
            (from != Some(to) && from.is_none_or(is_known)).then(|| Edit {
                name: name.clone(),
                from: from.cloned(),
                to: to.clone(),
            })
        };
        now.fields().filter_map(edit).collect()
    }

    /// `amount from 100 to 10`
    pub fn in_words(edits: &[Edit], show: impl Fn(&str, &Json) -> String) -> String {
        list(edits.iter().map(|Edit { name, from, to }| {
            let from = from.as_ref().map_or("nothing".into(), |from| clip(&show(name, from), 60));
            format!("{name} from {from} to {}", clip(&show(name, to), 60))
        }))
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Undo")]
pub struct UndoReport {
    pub strength: String,
    pub action: Option<String>,
    pub state: Option<StepState>,
    pub read_back: Option<ReadBack>,
}

impl Report {
    /// The payloads that a report of `run` shows.
    pub fn needs(run: &Run) -> impl Iterator<Item = Commitment> {
        run.writes()
            .flat_map(|step| {
                [Some(step.plan.params), (step.revision > 0).then_some(step.submitted.params), step.result]
            })
            .flatten()
    }

    pub fn of(run: &Run, payloads: &Payloads) -> Report {
        let mut counts = BTreeMap::new();
        run.writes().for_each(|step| *counts.entry(step.state).or_default() += 1);
        Report {
            id: run.id,
            state: run.state,
            duplicate: false,
            dry_run: false,
            message: message(run, payloads),
            paused: run.paused,
            counts,
            kind: run.proposal.kind,
            goal: run.proposal.goal.clone(),
            tenant: run.proposal.tenant.clone(),
            agent: run.proposal.agent.clone(),
            on_behalf_of: run.on_behalf_of.clone(),
            ticket: run.proposal.ticket,
            created_at: run.created_at,
            updated_at: run.updated_at,
            steps: run.writes().map(|step| step_report(run, step, payloads)).collect(),
        }
    }

    pub fn of_dry_run(run: &Run, payloads: &Payloads) -> Report {
        let mut report = Report::of(run, payloads);
        for (line, step) in report.steps.iter_mut().zip(run.writes()) {
            (line.request, line.case) = (payloads.get(step.plan.request), None);
        }
        let would = match run.state {
            RunState::AwaitingConfirmation => format!("wait for a person. {}", reasons(run)),
            _ => "be sent at once.".into(),
        };
        Report { dry_run: true, message: format!("Dry run: nothing was stored or sent. It would {would}"), ..report }
    }

    pub fn into_duplicate(self) -> Report {
        let message = format!("This was submitted before, and is not sent again. {}", self.message);
        Report { duplicate: true, message, ..self }
    }
}

fn step_report(run: &Run, step: &Step, payloads: &Payloads) -> StepReport {
    let approvals = step.confirmation.iter().flat_map(|confirmation| &confirmation.approvals);
    StepReport {
        id: step.id,
        action: step.spec.action.clone(),
        params: payloads.get(step.plan.params),
        state: step.state,
        result: payloads.get(step.result),
        title: step.plan.title.clone(),
        tier: step.spec.tier,
        target: step.plan.target.clone(),
        note: step.behind.map(|_| "waits for an earlier write to the same target".into()).or(step.note.clone()),
        asserted: step.basis == Basis::Asserted && step.state != StepState::Rejected,
        edited: step.revision > 0,
        edits: Edit::all(step, payloads),
        policy: step.plan.cover,
        approved_by: approvals.clone().map(|approval| approval.operator.clone()).collect(),
        approved_at: approvals.map(|approval| approval.decided_at).max(),
        sent_at: step.sent_at(),
        attempts: step.attempts.len(),
        case: step.case.or(run.elevation_case().filter(|_| step.spec.beyond_grant).map(|case| case.id)),
        undo: UndoReport {
            strength: step.spec.undo.as_ref().map_or("none".into(), |undo| undo.strength.to_string()),
            action: step.spec.undo.as_ref().map(|undo| undo.action.clone()),
            state: step.undo.map(|undo| run.step(undo).state),
            read_back: step.read_back,
        },
        request: None,
    }
}

fn reasons(run: &Run) -> String {
    let waiting = run.steps().filter(|step| step.state == StepState::AwaitingConfirmation);
    let beyond = run.elevation_case().map(|_| "It goes beyond your grants.");
    let collecting = run.cases().any(|case| case.open && matches!(case.parked, Some(Parked::Collecting { .. })));
    let collecting = collecting.then_some("It is collected with others like it, and they are asked for together.");
    let all = beyond.into_iter().chain(collecting).chain(waiting.flat_map(|step| step.plan.reasons()));
    all.collect::<indexmap::IndexSet<_>>().into_iter().take(NAMED_STEPS).collect::<Vec<_>>().join(" ")
}

fn message(run: &Run, payloads: &Payloads) -> String {
    const ONCE: &str = "Do not submit it again.";
    let has_case = |kind| run.cases().any(|case| case.open && case.kind == kind);
    let lead = match run.state {
        RunState::AwaitingConfirmation => format!("Not done yet. A person must approve it. {} {ONCE}", reasons(run)),
        RunState::NeedsHuman if has_case(CaseKind::InDoubt) => {
            format!("The outcome is unknown: it may or may not have happened. A person is looking into it. {ONCE}")
        }
        RunState::NeedsHuman if has_case(CaseKind::Mismatch) => {
            format!("The system shows something other than our record. A person is looking into it. {ONCE}")
        }
        RunState::NeedsHuman => {
            format!("It did not go through, and not all could be undone. A person is on it. {ONCE}")
        }
        RunState::Running if run.halt.is_some() => format!("It has stopped, and what it did is being settled. {ONCE}"),
        RunState::Running if run.paused => format!("Not done yet. A person has paused it. {ONCE}"),
        RunState::Running => format!("Not done yet. It is under way. {ONCE}"),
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
    };
    let details: Vec<String> = run.writes().filter_map(|step| detail(run, step, payloads)).collect();
    let more = details.len().checked_sub(NAMED_STEPS).filter(|more| *more > 0);
    let more = more.map(|more| format!("See `steps` for {}.", count(more, "more step")));
    let parts = [lead].into_iter().chain(details.into_iter().take(NAMED_STEPS)).chain(more);
    parts.collect::<Vec<_>>().join(" ").replace("  ", " ")
}

/// A sentence on a step that did not simply go as it was asked.
fn detail(run: &Run, step: &Step, payloads: &Payloads) -> Option<String> {
    let note = step.note.as_deref().unwrap_or_default();
    let editors = run.cases().filter(|case| step.revision > 0 && case.steps.contains(&step.id));
    let editors = editors.flat_map(|case| &case.decisions).filter(|decided| decided.remedy == Remedy::Edit);
    let editors = list(editors.map(|decided| decided.operator.as_str()).collect::<indexmap::IndexSet<_>>());
    let was_disputed = || run.cases().any(|case| case.kind == CaseKind::Mismatch && case.steps.contains(&step.id));
    let what = match step.state {
        StepState::Cancelled => return None,
        StepState::Blocked if step.behind.is_some() => "waits for an earlier write to the same target".into(),
        StepState::Queued if !note.is_empty() => format!("not applied so far, and will be tried again ({note})"),
        StepState::InDoubt => format!("outcome unknown ({note})"),
        StepState::Succeeded if run.is_saga() && (run.halt.is_some() || run.state == RunState::Partial) => {
            "took effect, and stands".into()
        }
        StepState::CompensationFailed => format!("took effect, and stands ({note})"),
        StepState::Succeeded if step.basis == Basis::Asserted || (!note.is_empty() && was_disputed()) => note.into(),
        StepState::Compensated => note.into(),
        state if state.ended_without_effect() => note.into(),
        _ if step.revision > 0 => {
            format!("edited by {editors}, {}", Edit::in_words(&Edit::all(step, payloads), |_, value| value.to_string()))
        }
        _ => return None,
    };
    Some(sentence(&format!("{}: {what}", clip(&step.plan.title, 120))))
}
