//! The health metrics: whether writes, and the people who judge them, can still be trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::action_stats::{ActionStats, Count, percent, share};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::value::ids::{Name, RunId};
use crate::domain::value::text::count;
use crate::domain::value::time::{Span, Time};

/// A window is cut into this many slots, of which the last few are "recent".
pub const SLOTS: usize = 14;
const RECENT_SLOTS: usize = 2;
pub const USUAL_WINDOW: Span = Span::hours(24 * 7);

/// A rate is judged only on this many decisions.
const SAMPLE: usize = 10;
const SUDDEN_RISE: f64 = 0.25;
/// Someone who approves nearly all of this many, and this fast, is not reading.
const STAMP_SAMPLE: usize = 20;
const STAMP_RATE: f64 = 0.95;
const STAMP_SPENT: Span = Span::seconds(5);
/// This many writes should have had a duplicate among them.
const WRITES_WITH_A_DUPLICATE: usize = 20;
const TOO_MANY_EXPIRE: f64 = 0.2;
/// A probe is bad if people overrule it this often, in at least this many mismatches.
const BAD_PROBE_RATE: f64 = 0.5;
const BAD_PROBE_SAMPLE: usize = 5;

/// A decision that was made on a screen.
pub struct Timed {
    pub operator: Name,
    pub remedy: Remedy,
    pub spent: Span,
}

/// A question or a lesson.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub action: String,
    pub operator: Name,
    pub at: Time,
    pub run: RunId,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub kind: CaseKind,
    pub open: usize,
    pub overdue: usize,
    pub oldest_ms: Span,
}

/// What the figures are made from.
pub struct Readings {
    pub since: Time,
    pub until: Time,
    pub counts: Vec<Count>,
    pub decisions: Vec<Timed>,
    /// From an approval to its send.
    pub delays: Vec<Span>,
    pub causes: Vec<(String, usize)>,
    pub questions: Vec<Said>,
    pub queues: Vec<Queue>,
    pub retired_probes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    #[serde(flatten)]
    pub record: ActionStats,
    pub interventions: usize,
    pub approval_rate: Option<f64>,
    pub edit_rate: Option<f64>,
    pub intervention_rate: Option<f64>,
    pub expired_share: Option<f64>,
}

impl From<ActionStats> for Figures {
    fn from(record: ActionStats) -> Figures {
        Figures {
            interventions: record.interventions(),
            approval_rate: record.approval_rate(),
            edit_rate: record.edit_rate(),
            intervention_rate: record.intervention_rate(),
            expired_share: record.expired_share(),
            record,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub count: usize,
    pub median_ms: Option<Span>,
    pub p95_ms: Option<Span>,
}

impl FromIterator<Span> for Spread {
    fn from_iter<T: IntoIterator<Item = Span>>(spans: T) -> Spread {
        let mut spans = Vec::from_iter(spans);
        spans.sort();
        let at = |percent: usize| spans.get((spans.len() * percent).div_ceil(100).saturating_sub(1)).copied();
        Spread { count: spans.len(), median_ms: at(50), p95_ms: at(95) }
    }
}

/// How one operator deals with requests for consent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approver {
    pub operator: Name,
    pub time_spent: Spread,
    pub approval_rate: Option<f64>,
    pub rubber_stamp: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub action: String,
    pub judged: usize,
    pub overruled: usize,
    pub overrule_rate: Option<f64>,
    pub retired: bool,
    pub should_retire: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub signature: String,
    pub cases: usize,
}

crate::domain::words! {
    pub enum Concern { ApprovalRise, EditRise, RubberStamp, NoDuplicates, ManyExpire, BadProbe }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub code: Concern,
    /// An action or an operator. Empty for all.
    pub subject: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthReport {
    pub since: Time,
    pub until: Time,
    pub warnings: Vec<Warning>,
    #[serde(flatten)]
    pub total: Figures,
    pub recent: Figures,
    pub time_spent: Spread,
    pub approvers: Vec<Approver>,
    pub confirmation_to_execution: Spread,
    /// The commonest signatures among the interventions.
    pub causes: Vec<Cause>,
    pub latest_questions: Vec<Said>,
    pub queues: Vec<Queue>,
    pub probes: Vec<Probe>,
    pub actions: BTreeMap<String, Figures>,
    /// One for each slot, the oldest first.
    pub series: Vec<Figures>,
}

fn is_recent(count: &&Count) -> bool {
    count.slot >= SLOTS - RECENT_SLOTS
}

impl HealthReport {
    pub fn of(readings: Readings) -> HealthReport {
        let Readings { since, until, counts, decisions, delays, causes, questions, queues, retired_probes } = readings;
        let mut actions = BTreeMap::<String, ActionStats>::new();
        counts.iter().for_each(|count| actions.entry(count.action.clone()).or_default().add(count));
        let slot =
            |slot| ActionStats::from_iter(counts.iter().filter(|count| count.slot.min(SLOTS - 1) == slot)).into();
        let mut health = HealthReport {
            since,
            until,
            warnings: Vec::new(),
            total: ActionStats::from_iter(&counts).into(),
            recent: ActionStats::from_iter(counts.iter().filter(is_recent)).into(),
            time_spent: decisions.iter().map(|it| it.spent).collect(),
            approvers: approvers(&decisions),
            confirmation_to_execution: delays.into_iter().collect(),
            causes: causes.into_iter().map(|(signature, cases)| Cause { signature, cases }).collect(),
            latest_questions: questions,
            queues,
            probes: probes(&actions, &retired_probes),
            actions: actions.into_iter().map(|(action, record)| (action, record.into())).collect(),
            series: (0..SLOTS).map(slot).collect(),
        };
        health.warnings = [health.rises(&counts), health.concerns()].concat();
        health
    }

    pub fn recent_span(&self) -> Span {
        Span::from_millis((self.until - self.since).millis() * RECENT_SLOTS as i64 / SLOTS as i64)
    }

    /// Each action is judged by itself, and all together only where none stands out.
    fn rises(&self, counts: &[Count]) -> Vec<Warning> {
        type Rate = fn(&ActionStats) -> Option<f64>;
        let rates: [(Concern, &str, Rate); 2] = [
            (Concern::ApprovalRise, "approval", ActionStats::approval_rate),
            (Concern::EditRise, "edit", ActionStats::edit_rate),
        ];
        let of_rate = |(code, name, rate): (Concern, &str, Rate)| {
            let rise = |action: &str| {
                let own = counts.iter().filter(|count| action.is_empty() || count.action == action);
                let (now, before): (Vec<_>, Vec<_>) = own.partition(is_recent);
                let now = ActionStats::from_iter(now);
                let before = ActionStats::from_iter(before);
                let has_risen = rate(&now)? - rate(&before)? >= SUDDEN_RISE;
                (has_risen && now.decided().min(before.decided()) >= SAMPLE).then(|| {
                    let of = if action.is_empty() { String::new() } else { format!(" of {action}") };
                    let from = percent(rate(&before));
                    let to = percent(rate(&now));
                    let last = self.recent_span().brief();
                    let message = format!("The {name} rate{of} has jumped from {from} to {to} in the last {last}.");
                    Warning { code, subject: action.into(), message }
                })
            };
            let own = Vec::from_iter(self.actions.keys().filter_map(|action| rise(action)));
            if own.is_empty() { Vec::from_iter(rise("")) } else { own }
        };
        rates.into_iter().flat_map(of_rate).collect()
    }

    fn concerns(&self) -> Vec<Warning> {
        let mut all = Vec::new();
        let total = &self.total.record;
        let mut warn = |code, subject: &str, message| all.push(Warning { code, subject: subject.into(), message });
        for Approver { operator, time_spent, approval_rate, .. } in self.approvers.iter().filter(|it| it.rubber_stamp) {
            let rate = percent(*approval_rate);
            let each = time_spent.median_ms.unwrap_or_default();
            let of = count(time_spent.count, "request");
            let message =
                format!("{operator} approves {rate} of {of}, in {each} each. That looks like a rubber stamp.");
            warn(Concern::RubberStamp, operator.as_str(), message);
        }
        if total.duplicates == 0 && total.writes >= WRITES_WITH_A_DUPLICATE {
            let writes = count(total.writes, "write");
            let message = format!(
                "No duplicate was stopped in {writes}. Agents do repeat themselves: check each action's `key`."
            );
            warn(Concern::NoDuplicates, "", message);
        }
        if total.asked >= SAMPLE && self.total.expired_share >= Some(TOO_MANY_EXPIRE) {
            let share = percent(self.total.expired_share);
            warn(
                Concern::ManyExpire,
                "",
                format!("{share} of the requests for approval ran out, unanswered or unused."),
            );
        }
        for Probe { action, judged, overruled, .. } in self.probes.iter().filter(|probe| probe.should_retire) {
            warn(
                Concern::BadProbe,
                action,
                format!("People overruled the probe of {action} in {overruled} of {judged} mismatches."),
            );
        }
        all
    }
}

fn approvers(decisions: &[Timed]) -> Vec<Approver> {
    let mut by_operator = BTreeMap::<&Name, Vec<&Timed>>::new();
    for decision in decisions.iter().filter(|it| matches!(it.remedy, Remedy::Approve | Remedy::Reject | Remedy::Edit)) {
        by_operator.entry(&decision.operator).or_default().push(decision);
    }
    let approver = |(operator, own): (&Name, Vec<&Timed>)| {
        let time_spent: Spread = own.iter().map(|it| it.spent).collect();
        let approval_rate = share(own.iter().filter(|it| it.remedy == Remedy::Approve).count(), own.len());
        let rubber_stamp =
            own.len() >= STAMP_SAMPLE && approval_rate >= Some(STAMP_RATE) && time_spent.median_ms < Some(STAMP_SPENT);
        Approver { operator: operator.clone(), time_spent, approval_rate, rubber_stamp }
    };
    by_operator.into_iter().map(approver).collect()
}

pub fn is_bad_probe(record: &ActionStats) -> bool {
    record.upheld + record.overruled >= BAD_PROBE_SAMPLE && record.overrule_rate() >= Some(BAD_PROBE_RATE)
}

fn probes(actions: &BTreeMap<String, ActionStats>, retired: &[String]) -> Vec<Probe> {
    let judged = actions.iter().filter(|(_, record)| record.overrule_rate().is_some()).map(|(action, _)| action);
    let probe = |action: &String| {
        let record = actions.get(action).cloned().unwrap_or_default();
        let retired = retired.contains(action);
        let judged = record.upheld + record.overruled;
        let overrule_rate = record.overrule_rate();
        let should_retire = !retired && is_bad_probe(&record);
        Probe { action: action.clone(), judged, overruled: record.overruled, overrule_rate, retired, should_retire }
    };
    std::collections::BTreeSet::from_iter(judged.chain(retired)).into_iter().map(probe).collect()
}
