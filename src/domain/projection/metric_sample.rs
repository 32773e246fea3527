//! What an event says of how people and writes get on. Health, precedents and modes are counted from these.

use crate::domain::log::event::{Actor, Cause, Entry, EventKind};
use crate::domain::state::case::Case;
use crate::domain::state::run::{LAPSED, Run};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::Handling;
use crate::domain::types::decision::Via;
use crate::domain::value::ids::{Name, StepId};
use crate::domain::value::time::Span;

crate::domain::words! {
    pub enum Sign {
        /// It is counted from the steps, so that a write that troubles nobody costs no row.
        Sent,
        Opened, Decided, Trimmed, Healed, Expired, Lapsed, Executed,
        Duplicate, Questioned, Upheld, Overruled, Lesson,
    }
}

impl Sign {
    pub const BEAR_ON_MODES: &[Sign] = &[Sign::Opened, Sign::Decided, Sign::Trimmed, Sign::Healed];
}

#[derive(Clone, Debug)]
pub struct MetricSample {
    pub sign: Sign,
    pub action: String,
    pub step: Option<StepId>,
    pub kind: Option<CaseKind>,
    pub signature: String,
    pub remedy: Option<Remedy>,
    pub operator: Option<Name>,
    /// The time spent on a decision, or from an approval to its send. A script spends none.
    pub took: Option<Span>,
    pub words: String,
}

/// `run` has `entry` folded in. What it has had since makes no difference.
pub fn signals(run: &Run, entry: &Entry) -> Vec<MetricSample> {
    let operator = if let Actor::Operator(name) = &entry.actor { Some(name.clone()) } else { None };
    let plain = |sign| MetricSample {
        sign,
        action: entry.action.clone().unwrap_or_default(),
        step: entry.step,
        kind: None,
        signature: String::new(),
        remedy: None,
        operator: operator.clone(),
        took: None,
        words: String::new(),
    };
    vec![match &entry.kind {
        what if let Some(case) = what.case().and_then(|id| run.case(id)) => return of_case(case, entry, plain),
        EventKind::DuplicateStopped => MetricSample {
            action: run.step_at(0).map(|it| it.spec.action.clone()).unwrap_or_default(),
            ..plain(Sign::Duplicate)
        },
        EventKind::ApprovalVoided { why } if why == LAPSED => plain(Sign::Lapsed),
        EventKind::StepSending { permit }
            if let Some(last) = permit.confirmation.as_ref().and_then(|it| it.approvals.last())
                && permit.attempt == 1 =>
        {
            MetricSample { took: Some(entry.occurred_at - last.decided_at), ..plain(Sign::Executed) }
        }
        EventKind::LessonAttached { about, text, .. } => {
            MetricSample { action: about.clone(), words: text.clone(), ..plain(Sign::Lesson) }
        }
        _ => return Vec::new(),
    }]
}

fn of_case(case: &Case, entry: &Entry, plain: impl Fn(Sign) -> MetricSample) -> Vec<MetricSample> {
    let Some(about) = case.summary_at(entry.n).filter(|_| case.subject.reveal().is_none()) else { return Vec::new() };
    let action = &about.action;
    let signature = &about.action_and_cause();
    let signal = |sign| MetricSample {
        action: action.clone(),
        step: about.step,
        kind: Some(case.kind),
        signature: signature.clone(),
        ..plain(sign)
    };
    vec![match &entry.kind {
        EventKind::CaseOpened { .. } => signal(Sign::Opened),
        EventKind::CaseDecided { decided, via, spent_ms, .. } => {
            let verdict = match decided.remedy {
                Remedy::Keep => Some(Sign::Overruled),
                Remedy::Adopt | Remedy::Compensate => Some(Sign::Upheld),
                _ => None,
            };
            let remedy = Some(decided.remedy);
            let took = (*via != Via::Script).then_some(*spent_ms);
            let decided = MetricSample { remedy, took, ..signal(Sign::Decided) };
            return [decided].into_iter().chain(verdict.filter(|_| about.by_probe).map(signal)).collect();
        }
        EventKind::BatchReviewed { left_out, .. } if !left_out.is_empty() => signal(Sign::Trimmed),
        EventKind::CaseClosed { .. } if case.kind.asks_consent() && entry.caused_by == Cause::Timer => {
            signal(Sign::Expired)
        }
        EventKind::CaseClosed { .. } if !case.kind.asks_consent() && entry.caused_by != Cause::Decision => {
            signal(Sign::Healed)
        }
        EventKind::CaseHandled { handling: Handling::Question(text), .. } => {
            MetricSample { words: text.clone(), ..signal(Sign::Questioned) }
        }
        _ => return Vec::new(),
    }]
}
