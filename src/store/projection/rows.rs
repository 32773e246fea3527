//! The rows that follow from a run's events.

use crate::domain::types::run::RunState;
use indexmap::{IndexMap, IndexSet};

use super::case_rows::case_row;
use super::word_rows::NewWords;
use super::write_rows::write_columns;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::{Entry, EventKind};
use crate::domain::projection::metric_sample::{MetricSample, signals};
use crate::domain::projection::search_term::terms;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::case::CaseKind;
use crate::domain::types::observation::Conflict;
use crate::domain::value::ids::{CaseId, StepId};
use crate::store::db::sql::{Columns, Value, or_empty, shown, text};

/// Raise it in each release that changes what a row holds, even by a word. Older rows are then rebuilt.
pub const ROWS_VERSION: i64 = 2;

/// How often a write must have failed to leave before the workbench says so.
const STALLED_AFTER: usize = 3;

// Columns that never change. SQLite rewrites each index on a column that is set, even to the value that it has.
pub const STEADY_IN_A_RUN: &[&str] = &["id", "turn", "tenant", "agent", "kind", "created_at"];
pub const STEADY_IN_A_CASE: &[&str] = &["id", "run", "tenant", "kind"];
pub const STEADY_IN_A_WRITE: &[&str] = &["id", "run", "tenant", "agent", "corrects"];
const STEADY_IN_A_STEP: &[&str] = &["id", "turn", "run", "tenant", "place", "action"];
/// These change only with the step's plan.
const STEADY_IN_A_PLAN: &[&str] = &["lane", "reads", "fingerprint", "first_fingerprint"];

/// What a commit does to its run's lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lease {
    /// A new run goes to the worker of the process that commits, and any other stays where it is.
    Kept,
    /// A decision lets a saga go on. The worker that applies it can send at once, with no claim.
    Taken,
    Ended,
}

impl Lease {
    fn after(run: &Run, entries: &[Entry]) -> Lease {
        let is_decided = entries.iter().any(|entry| matches!(entry.kind, EventKind::CaseDecided { .. }));
        let goes_on =
            entries.iter().any(|entry| matches!(entry.kind, EventKind::RunMoved { state: RunState::Running }));
        if run.is_finished() {
            Lease::Ended
        } else if run.is_saga() && is_decided && goes_on {
            Lease::Taken
        } else {
            Lease::Kept
        }
    }
}

pub struct Rows {
    pub run: Columns,
    pub lease: Lease,
    pub steps: Vec<Columns>,
    /// The columns of `steps` that have not changed.
    pub steady: &'static [&'static [&'static str]],
    pub cases: Vec<Columns>,
    pub terms: Vec<Columns>,
    pub signals: Vec<Columns>,
    pub writes: Vec<Columns>,
    pub words: NewWords,
}

impl Rows {
    /// The rows that `entries`, already folded into `run`, may have changed.
    pub fn touched(run: &Run, entries: &[Entry]) -> Rows {
        let mut steps: IndexSet<StepId> = entries.iter().filter_map(|entry| entry.step).collect();
        let mut cases: IndexSet<CaseId> = entries.iter().filter_map(|entry| entry.kind.case()).collect();
        steps.extend(cases.iter().filter_map(|id| run.case(*id)).flat_map(|case| &case.steps));
        cases.extend(steps.iter().filter_map(|id| run.step(*id).case));
        // A case's remedies can depend on other steps. In a batch, only on whether it has stopped or is being undone.
        let halts =
            entries.iter().any(|entry| matches!(entry.kind, EventKind::RunHalted { .. } | EventKind::HaltLifted));
        let entangled = |case: &&Case| case.open && (run.is_saga() || halts || case.kind == CaseKind::Compensation);
        cases.extend(run.cases().filter(entangled).map(|case| case.id));
        // A saga that halts is to undo all its writes.
        steps.extend(run.writes().take_while(|_| halts && run.is_saga()).map(|step| step.id));

        let replans = entries.iter().any(|entry| matches!(entry.kind, EventKind::StepPlanned { .. }));
        Rows {
            run: run_row(run),
            lease: Lease::after(run, entries),
            steady: if replans { &[STEADY_IN_A_STEP] } else { &[STEADY_IN_A_STEP, STEADY_IN_A_PLAN] },
            writes: write_rows(run, steps.iter().map(|id| run.step(*id))),
            words: NewWords::of(run, entries.iter()),
            steps: steps.into_iter().map(|id| step_row(run, run.step(id))).collect(),
            cases: cases.into_iter().filter_map(|id| run.case(id)).map(|case| case_row(run, case)).collect(),
            terms: term_rows(run, entries.iter()),
            signals: entries.iter().flat_map(|entry| signal_rows(run, entry)).collect(),
        }
    }

    /// Every row of a run that has had `entries`.
    pub fn all<'a>(run: &Run, entries: impl Iterator<Item = &'a Entry> + Clone) -> Rows {
        Rows {
            run: run_row(run),
            lease: Lease::after(run, &[]),
            steady: &[],
            steps: run.steps().map(|step| step_row(run, step)).collect(),
            cases: run.cases().map(|case| case_row(run, case)).collect(),
            signals: entries.clone().flat_map(|entry| signal_rows(run, entry)).collect(),
            writes: write_rows(run, run.steps()),
            words: NewWords::of(run, entries.clone()),
            terms: term_rows(run, entries),
        }
    }

    /// What guards find its steps by.
    pub fn lanes(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().flatten().filter_map(|column| match column {
            ("lane", Value::Text(key)) if !key.is_empty() => Some(key.as_str()),
            _ => None,
        })
    }
}

fn write_rows<'a>(run: &Run, steps: impl Iterator<Item = &'a Step>) -> Vec<Columns> {
    steps.filter(|step| !step.is_draft()).map(|step| write_columns(&WriteRow::of(run, step))).collect()
}

fn term_rows<'a>(run: &Run, entries: impl Iterator<Item = &'a Entry>) -> Vec<Columns> {
    let mut first = IndexMap::new();
    for (term, n) in entries.flat_map(|entry| terms(entry).into_iter().map(|term| (term, entry.n))) {
        first.entry(term).or_insert(n);
    }
    let row = |(term, n): (String, u32)| {
        vec![("run", text(run.id)), ("term", Value::Text(term)), ("created_at", run.created_at.into()), ("n", n.into())]
    };
    first.into_iter().map(row).collect()
}

fn signal_rows(run: &Run, entry: &Entry) -> impl Iterator<Item = Columns> {
    signals(run, entry).into_iter().map(
        |MetricSample { sign, action, step, kind, signature, remedy, operator, took, words }| {
            vec![
                ("run", text(run.id)),
                ("name", text(format!("{} {sign}", entry.n))),
                ("n", entry.n.into()),
                ("at", entry.occurred_at.into()),
                ("tenant", text(&run.proposal.tenant)),
                ("sign", text(sign)),
                ("action", shown(&action)),
                ("step", or_empty(step)),
                ("kind", or_empty(kind)),
                ("signature", shown(&signature)),
                ("remedy", or_empty(remedy)),
                ("operator", or_empty(operator)),
                ("took", took.map_or(-1, |took| took.millis().max(0)).into()),
                ("words", shown(&words)),
            ]
        },
    )
}

fn run_row(run: &Run) -> Columns {
    vec![
        ("id", text(run.id)),
        ("tenant", text(&run.proposal.tenant)),
        ("agent", text(&run.proposal.agent)),
        ("kind", text(run.proposal.kind)),
        ("state", text(run.state)),
        ("title", shown(run.title())),
        ("behalf", shown(run.on_behalf_of.as_deref().unwrap_or_default())),
        ("kept", or_empty((run.state.is_final() && run.removed.is_none()).then(|| run.tier()))),
        ("events", run.events.into()),
        ("steps", run.proposal.steps.into()),
        ("to_go", if run.is_saga() { 0 } else { run.to_go() }.into()),
        ("paused", run.paused.into()),
        ("created_at", run.created_at.into()),
        ("updated_at", run.updated_at.into()),
        ("due_at", run.due_at().into()),
        ("due_system", text(run.due_system())),
    ]
}

fn step_row(run: &Run, step: &Step) -> Columns {
    let plan = &step.plan;
    let first = step.submitted.fingerprint;
    let lane = plan.lane;
    let answer = step.last_answer().filter(|answer| answer.outcome != Outcome::NotSent);
    let went_back = step.is_write() && step.conflict.as_ref().is_some_and(Conflict::goes_back);
    let holds: i64 = match step.state {
        _ if step.released || lane.is_none() => 0,
        state if state.is_unknown() || step.after_due => 2,
        state if state.is_unsent() => 1,
        _ => 0,
    };
    vec![
        ("id", text(step.id)),
        ("run", text(run.id)),
        ("tenant", text(&run.proposal.tenant)),
        ("place", run.place(step.id).into()),
        ("role", text(step.spec.role)),
        ("action", text(&step.spec.action)),
        ("system", text(&step.spec.system)),
        ("state", text(step.state)),
        ("note", shown(step.note.as_deref().unwrap_or_default())),
        (
            "stalled",
            (step.state.is_unsent()
                && step.barrier.is_none()
                && step.retry_at.and(step.deferrals).is_some_and(|(tries, _)| tries >= STALLED_AFTER))
            .into(),
        ),
        ("barrier", or_empty(step.barrier.as_ref())),
        ("sent_at", step.sent_at().unwrap_or_default().into()),
        ("took", answer.map_or(0, |answer| answer.duration_ms.millis().max(1)).into()),
        ("instructed_at", run.proposal.instructed_at.unwrap_or(run.created_at).into()),
        ("conflict_at", if went_back { step.since.millis() } else { 0 }.into()),
        ("batch", or_empty(step.batch)),
        ("asked", if step.is_write() && step.submitted.approvals_needed() > 0 { step.first_event } else { 0 }.into()),
        ("lane", or_empty(lane)),
        ("reads", or_empty(plan.reads)),
        ("holds", holds.into()),
        ("waits", step.behind.is_some().into()),
        ("fingerprint", text(plan.fingerprint)),
        ("first_fingerprint", or_empty(Some(first).filter(|first| *first != plan.fingerprint))),
    ]
}
