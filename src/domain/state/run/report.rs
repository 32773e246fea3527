//! A run as an agent is told of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Run;
use super::edit::Edit;
use super::message::{WAITS_BEHIND, message, reasons};
use crate::domain::call::wire::RequestText;
use crate::domain::log::event::Amends;
use crate::domain::state::step::Step;
use crate::domain::types::plan::Cover;
use crate::domain::types::run::{RunKind, RunState};
use crate::domain::types::step::{Basis, ReadBack, StepState, Tier};
use crate::domain::value::ids::{CaseId, Name, RunId, StepId, Tenant, TicketId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payloads};
use crate::domain::value::time::Time;

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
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
    /// The `call_id` of the submission that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The run that was ended, to start over with this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensates: Option<Amends>,
    /// While a step cannot go: in how many seconds it is worth asking again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
    pub created_at: Time,
    pub updated_at: Time,
    pub paused: bool,
    /// How many steps are in each state.
    pub counts: BTreeMap<StepState, usize>,
    pub steps: Vec<StepReport>,
}

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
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
    /// Only for a step that its caller runs, and whose outcome is that caller's word: whether it can be begun now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_begin: Option<bool>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<DraftReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<ConflictReport>,
    /// What the system says of it that is not as the contract expects. The write stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaws: Option<Vec<String>>,
    /// What the system booked, where a person has adopted that in place of `params`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub booked: Option<BookedReport>,
    /// Set if the target did not show the write at once: what the further reads have found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_back: Option<ReadBack>,
    /// In a dry run, what would be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestText>,
}

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
#[schemars(rename = "Booked")]
pub struct BookedReport {
    pub summary: String,
    /// The ids of the system's records.
    pub records: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
#[schemars(rename = "Draft")]
pub struct DraftReport {
    pub state: StepState,
    pub result: Option<Json>,
    pub lapses_at: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
#[schemars(rename = "Conflict")]
pub struct ConflictReport {
    /// What the other party has changed. `from` is null where only the agent knows it.
    pub changes: Vec<Edit>,
    /// After `rounds` conflicts in a row, a person decides.
    pub round: usize,
    pub rounds: usize,
}

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
#[schemars(rename = "Undo")]
pub struct UndoReport {
    pub strength: String,
    pub action: Option<String>,
    pub state: Option<StepState>,
    pub read_back: Option<ReadBack>,
}

impl Report {
    /// What a duplicate's message begins with.
    pub const DUPLICATE: &str = "This was submitted before, and is not sent again.";

    /// The payloads that a report of `run` shows.
    pub fn needs(run: &Run) -> impl Iterator<Item = Commitment> {
        run.writes().flat_map(|step| payloads_of(run, step))
    }

    /// Those of them that its message can speak of: what people or other parties have changed.
    pub fn outline_needs(run: &Run) -> impl Iterator<Item = Commitment> {
        run.writes().filter(|step| step.revision > 0 || step.conflict.is_some()).flat_map(|step| payloads_of(run, step))
    }

    pub fn of(run: &Run, payloads: &Payloads) -> Report {
        Report {
            steps: run.writes().map(|step| step_report(run, step, payloads)).collect(),
            ..Report::outline(run, payloads)
        }
    }

    /// Without the list of steps.
    pub fn outline(run: &Run, payloads: &Payloads) -> Report {
        let mut counts = BTreeMap::new();
        run.writes().for_each(|step| *counts.entry(step.state).or_default() += 1);
        Report {
            id: run.id,
            state: run.state,
            duplicate: false,
            dry_run: false,
            message: message(run, payloads),
            paused: run.paused || run.is_stopped_by_failures(),
            counts,
            kind: run.proposal.kind,
            goal: run.proposal.goal.clone(),
            tenant: run.proposal.tenant.clone(),
            agent: run.proposal.agent.clone(),
            on_behalf_of: run.on_behalf_of.clone(),
            ticket: run.proposal.ticket,
            call_id: run.proposal.call_id.clone(),
            replaces: run.proposal.replaces,
            compensates: run.proposal.compensates.clone(),
            retry_after: None,
            created_at: run.created_at,
            updated_at: run.updated_at,
            steps: Vec::new(),
        }
    }

    pub fn of_dry_run(run: &Run, payloads: &Payloads) -> Report {
        let mut report = Report::of(run, payloads);
        for (line, step) in report.steps.iter_mut().zip(run.writes()) {
            line.request = payloads.get(step.plan.request);
            line.case = None;
        }
        let would = match run.state {
            RunState::AwaitingConfirmation => format!("wait for a person. {}", reasons(run)),
            _ if run.is_drafting() && !reasons(run).is_empty() => {
                format!("make its drafts, and then wait for a person. {}", reasons(run))
            }
            state if state.is_final() => format!("not be sent. {}", report.message),
            _ => "be sent at once.".into(),
        };
        Report { dry_run: true, message: format!("Dry run: nothing was stored or sent. It would {would}"), ..report }
    }

    pub fn into_duplicate(self) -> Report {
        let message = format!("{} {}", Report::DUPLICATE, self.message);
        Report { duplicate: true, message, ..self }
    }
}

fn payloads_of(run: &Run, step: &Step) -> impl Iterator<Item = Commitment> + use<> {
    let submitted = (step.revision > 0).then_some(step.submitted.params);
    let conflict = step.conflict.as_ref().map(|conflict| conflict.sides);
    let draft = step.draft.and_then(|draft| run.step(draft).result);
    [Some(step.plan.params), submitted, step.result, draft, conflict].into_iter().flatten()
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
        note: step.behind.map(|_| WAITS_BEHIND.into()).or(step.note.clone()),
        asserted: step.basis == Basis::Asserted && step.state != StepState::Rejected,
        can_begin: step.spec.by_caller.then_some(false),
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
        draft: step.draft.map(|draft| run.step(draft)).map(|draft| DraftReport {
            state: draft.state,
            result: payloads.get(draft.result),
            lapses_at: draft.lapses_at().filter(|_| step.state.is_open()),
        }),
        conflict: step.conflict.as_ref().map(|conflict| ConflictReport {
            changes: Edit::by_others(conflict, payloads),
            round: conflict.round,
            rounds: conflict.rounds,
        }),
        flaws: step.flag.as_ref().map(|flag| flag.flaws.clone()),
        booked: step.booked.clone().map(|booked| BookedReport { summary: booked.summary, records: booked.records }),
        read_back: step.own_read_back,
        request: None,
    }
}
