//! Looks at a write that has ended, in the light of the steps that came after it.

use indexmap::IndexSet;

use super::job::Job;
use super::probe::ProbeResult;
use crate::contract::{RecordStatus, Vars};
use crate::domain::call::wire::Exchange;
use crate::domain::projection::search_term::Facet;
use crate::domain::state::step::Step;
use crate::domain::types::callback::Stage;
use crate::domain::types::observation::Finding;
use crate::domain::types::own_change::Declared;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::diff;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::time::Span;

/// For this long, a list may leave out a write that its target shows.
const LISTS_LAG: Span = Span::minutes(10);

pub struct Later {
    step: Step,
    /// `None` for a step that came earlier. That explains no change, but a record may be its own.
    declared: Option<Declared>,
    /// Whether it has worked on the very record that our write made.
    is_on_our_record: bool,
}

impl Later {
    fn may_have_set(&self, field: &str) -> bool {
        self.declared.as_ref().is_some_and(|declared| declared.expect == Json::Null) || self.names(field)
    }

    /// The same without the benefit of the doubt for a step that declares nothing, unless it is the like of `ours`.
    pub fn is_declared_to_set(&self, field: &str, ours: &Step) -> bool {
        let is_alike = self.is_on_our_record || self.step.spec.action == ours.spec.action;
        self.names(field) || (is_alike && self.may_have_set(field))
    }

    fn names(&self, field: &str) -> bool {
        self.declared.as_ref().is_some_and(|declared| declared.expect.get(field).is_some() || declared.moves(&[field]))
    }
}

impl Job<'_> {
    /// `Applied` and `Absent` are what the system shows of it, and a change that a later step explains does not count.
    pub async fn recheck_ended(&mut self, exchanges: &mut Vec<Exchange>) -> Result<ProbeResult> {
        let step = self.step.clone();
        let probed = self.probe_for(&step, exchanges).await?;
        let vars = self.planner.vars(&step).await?;
        let agrees = match step.state {
            StepState::Failed => matches!(probed.finding, Finding::Absent | Finding::Inconclusive),
            _ => self.weigh(&probed, &vars, &[])?.0 == Finding::Applied,
        };
        let later = if agrees { Vec::new() } else { self.later_steps(&vars, &probed).await? };
        let (finding, summary) = self.weigh(&probed, &vars, &later)?;
        Ok(ProbeResult { finding, summary, ..probed })
    }

    pub async fn later_steps(&self, vars: &Vars, probed: &ProbeResult) -> Result<Vec<Later>> {
        let store = &self.worker.store;
        let step = &self.step;
        let origin = &self.planner.origin;
        let action = self.contract.action(&step.spec.action)?;
        let undoing = action.undo.as_ref().and_then(|undo| undo.plan(action, vars, None).ok());
        let undo = undoing.zip(self.contract.undo_of(action)).map(|(undoing, undo)| {
            let key = undo.key_of(&undo.params.coerce(&undoing.params), origin.on_behalf_of.as_deref());
            self.worker.keys.require().map(|keys| keys.fingerprint(&origin.proposal.tenant, &undo.name, &key))
        });
        let undo = undo.transpose()?;
        let linked = IndexSet::<_>::from_iter(store.sent_after(step.id, undo).await?);
        let mut ids = Vec::from_iter(step.external_ids().cloned());
        for record in probed.records.iter().flatten() {
            ids.extend(self.external_id(vars.clone(), record)?);
        }
        let mut runs = IndexSet::<_>::from_iter(linked.iter().map(|(run, _)| *run));
        let mut later = Vec::new();
        for id in &ids {
            runs.extend(store.runs_by_term(&Facet::Id.term(id)).await?);
        }
        for run in runs {
            let run = store.run(run).await?;
            let is_ours =
                |other: &Step| run.proposal.tenant == origin.proposal.tenant && other.spec.system == step.spec.system;
            for other in run.steps().filter(|other| other.id != step.id && !other.state.ended_without_effect()) {
                let shares_id = is_ours(other) && other.external_ids().any(|id| ids.contains(id));
                if !shares_id && !linked.contains(&(run.id, other.id)) {
                    continue;
                }
                let is_after = (other.sent_at(), other.added_at, run.place(other.id))
                    > (step.sent_at(), step.added_at, self.place);
                let is_on_our_record = is_after
                    && (Some(other.plan.fingerprint) == undo
                        || other.external_ids().any(|id| step.external_ids().any(|ours| ours == id))
                        || (other.spec.action != step.spec.action && self.names_our_record(run.id, other).await?));
                let declared = if is_after { Some(self.worker.planning.declared_by(&run, other).await?) } else { None };
                later.push(Later { step: other.clone(), declared, is_on_our_record });
            }
        }
        Ok(later)
    }

    async fn names_our_record(&self, run: RunId, other: &Step) -> Result<bool> {
        let mut payloads = Payloads::default();
        self.worker.store.load(run, vec![other.plan.params], &mut payloads).await?;
        let params = payloads.get::<Json>(other.plan.params).unwrap_or_default();
        Ok(params.fields().any(|(_, value)| self.step.external_ids().any(|id| *id == value.plain())))
    }

    fn weigh(&self, probed: &ProbeResult, vars: &Vars, later: &[Later]) -> Result<(Finding, String)> {
        let action = self.contract.action(&self.step.spec.action)?;
        let Some(probe) = &action.probe else { return Ok(self.weigh_state(probed, vars, later)) };
        let (Some(found), Ok(wanted)) = (&probed.records, probe.wanted(vars)) else {
            return Ok((Finding::Inconclusive, probed.summary.clone()));
        };
        let mut records = Vec::new();
        for record in found {
            let id = self.external_id(vars.clone(), record)?;
            let has_it = |step: &Step| step.replied_ids().any(|own| Some(own) == id.as_ref());
            records.extend((has_it(&self.step) || !later.iter().any(|it| has_it(&it.step))).then(|| record.clone()));
        }
        let on_record = || later.iter().filter(|later| later.is_on_our_record);
        let wanted = wanted.fields().filter(|(name, _)| !on_record().any(|later| later.may_have_set(name)));
        let wanted = Json::object(wanted.map(|(name, value)| (name, value.clone())));
        let age = self.worker.clock.now() - self.step.sent_at().unwrap_or_default();
        let has_failed = self.step.state == StepState::Failed;
        let may_lag = probe.absent_after.map_or(probed.as_expected && age < LISTS_LAG, |proof| age < proof);
        let mut ended = vars.clone();
        ended.result = records.first().cloned();
        let stage = action.ending.as_ref().filter(|_| ended.result.is_some()).map(|ending| ending.stage(&ended));
        let status = match records.as_slice() {
            [_] if stage == Some(Stage::Failed) => RecordStatus::Failed,
            [_] if stage == Some(Stage::Pending) && self.step.basis == Basis::Observed => {
                RecordStatus::Unfinished("says that it is under way".into())
            }
            [record] => action.judge_record(vars, record, (&self.step).into()),
            _ => RecordStatus::Done,
        };
        Ok(match probe.judge(&records, &wanted, true, age) {
            _ if on_record().next().is_some()
                && (records.is_empty() || status != RecordStatus::Done)
                && !has_failed =>
            {
                (Finding::Applied, "a later step has taken it back".into())
            }
            _ if records.is_empty() && may_lag && !has_failed => {
                (Finding::Applied, "it is too new to be listed".into())
            }
            _ if records.is_empty() => {
                (Finding::Absent, format!("{} has no record of it", self.step.spec.system_name()))
            }
            _ if matches!(status, RecordStatus::Unfinished(_)) => (Finding::Differs, status.in_words()),
            _ if status != RecordStatus::Done => (Finding::Absent, status.in_words()),
            (Finding::Applied, _)
                if wanted.fields().next().is_none() && self.step.plan.expect.is_some() && !has_failed =>
            {
                Some(self.weigh_state(probed, vars, later))
                    .filter(|(finding, _)| matches!(finding, Finding::Differs | Finding::Absent))
                    .map_or((Finding::Applied, probed.summary.clone()), |(_, summary)| (Finding::Differs, summary))
            }
            judged => judged,
        })
    }

    fn weigh_state(&self, probed: &ProbeResult, vars: &Vars, later: &[Later]) -> (Finding, String) {
        let Some((now, expect)) = probed.snapshot.as_ref().zip(self.plain().get::<Json>(self.step.plan.expect)) else {
            return (Finding::Inconclusive, probed.summary.clone());
        };
        let unexplained = expect.fields().filter(|(name, _)| !later.iter().any(|later| later.may_have_set(name)));
        let ours = Json::object(unexplained.map(|(name, value)| (name, value.clone())));
        let (finding, summary) = compare_state(&ours, &now.state, vars.before());
        if self.step.state != StepState::Failed {
            return (finding, summary);
        }
        // Anyone could have made the same change, so a read alone does not overturn the system's own refusal.
        if self.step.is_unproven() && probed.as_expected && !is_as_before(&ours, &now.state, vars.before()) {
            return (Finding::Applied, probed.summary.clone());
        }
        (Finding::Absent, "it does not show".into())
    }
}

/// Whether a target shows `ours`, the fields that a write has set and no later one.
pub fn compare_state(ours: &Json, now: &Json, before: Option<&Json>) -> (Finding, String) {
    match diff::in_words(ours, now) {
        None => (Finding::Applied, "the target shows it, or what later steps made of it".into()),
        Some(_) if is_as_before(ours, now, before) => {
            (Finding::Absent, "the target is as it was before the write".into())
        }
        Some(_) if *now == Json::Null => (Finding::Differs, "the target no longer exists".into()),
        Some(fields) => (Finding::Differs, format!("the target has another {fields}")),
    }
}

fn is_as_before(fields: &Json, now: &Json, before: Option<&Json>) -> bool {
    before.is_some_and(|before| before.narrowed_to(fields).same(&now.narrowed_to(fields)))
}
