//! Plans an undo, and probes whether one has worked.

use super::job::Job;
use super::probe::ProbeResult;
use crate::contract::{CHANGED, Since};
use crate::domain::call::wire::Exchange;
use crate::domain::state::run::{NewStep, Work};
use crate::domain::state::step::Step;
use crate::domain::types::observation::{Finding, Sides};
use crate::domain::types::plan::Repeat;
use crate::domain::types::repair::UndoVerdict::{ChangedSince, NoUndo, Undone, Unknown};
use crate::domain::types::repair::{RequestedUndo, UndoFinding};
use crate::domain::types::step::{StepRole, StepState};
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;

impl Job<'_> {
    pub async fn plan_undo(&mut self) -> Result<Work> {
        let planned = match self.step.requested_undo.clone() {
            Some(_) if self.waits_for_newer_undo().await? => return Ok(Work::UndoWaits),
            Some(requested) => self.undo_step().await?.and_then(|undo| as_requested(undo, &requested)),
            None => self.undo_step().await?,
        };
        Ok(Work::UndoPlanned(planned.map_err(|obstacle| obstacle.why.unwrap_or_default())))
    }

    /// The undo of this job's write, or why it must not be sent.
    pub async fn undo_step(&mut self) -> Result<Result<Box<NewStep>, UndoFinding>> {
        let write = self.step.clone();
        let contract = self.contract.clone();
        let action = contract.action(&write.spec.action)?;
        let Some(undo) = &action.undo else { return Ok(Err(NoUndo.because("the contract has no undo for it"))) };
        let mut vars = self.planner.vars(&write).await?;
        let previewed = write.requested_undo.as_ref().filter(|it| it.is_bound).map(|it| it.request.previewed.at);
        if let Some(at) = self.assumed.as_ref().map(|assumed| assumed.previewed_at).or(previewed) {
            vars = vars.at(at);
        }
        let expect = self.plain().get::<Json>(write.plan.expect).unwrap_or_default();
        let mut taken = Vec::new();
        if expect != Json::Null {
            for (_, newer) in self.newer_writes().await? {
                taken.extend(newer.iter().flat_map(Json::fields).map(|(name, _)| name.clone()));
            }
        }
        let mut now = None;
        if undo.is_restore() {
            match self.planner.read(&write, &vars, &mut Vec::new()).await? {
                Ok(read) => now = read.map(|(it, _)| self.after_newer_undos(it.state)).filter(|_| expect != Json::Null),
                Err(why) => return Ok(Err(Unknown.because(format!("the target could not be read: {why}")))),
            }
        } else if let Some(obstacle) = self.bar_to_undo(&write, &taken).await? {
            return Ok(Err(obstacle));
        }
        let was_seen = self.was_seen(&write).await?;
        let since = now.as_ref().map(|now| Since { expect: &expect, now, taken: &taken, was_seen });
        // A saga puts back what it still can. An operator is promised the whole undo, or none.
        let is_on_request = self.assumed.is_some() || previewed.is_some();
        if let Some(changed) =
            since.as_ref().filter(|_| is_on_request).and_then(|it| it.changed_by_others(vars.before()))
        {
            return Ok(Err(ChangedSince.because(changed)));
        }
        let undoing = match undo.plan(action, &vars, since.as_ref()) {
            Ok(undoing) => undoing,
            Err(why) => return Ok(Err(if why == CHANGED { ChangedSince } else { NoUndo }.because(why))),
        };
        let (mut new, later) = match self.plan_child(StepRole::Undo, &undo.action, Ok(undoing.params)).await? {
            Ok(planned) => planned,
            Err(why) => return Ok(Err(NoUndo.because(why))),
        };
        // A restore is bound to its own read, which must agree with the one that it was made from.
        let made_from = now.filter(|_| was_seen).map(|now| now.narrowed_to(&expect));
        if made_from.zip(later).is_some_and(|(made_from, later)| !self.after_newer_undos(later).shows(&made_from)) {
            return Ok(Err(ChangedSince.because(CHANGED)));
        }
        new.spec.bound = undo.is_restore();
        new.spec.leaves = undoing.leaves;
        let is_repaired = is_on_request
            || write.requested_undo.is_some()
            || !self.worker.store.corrections_of(&[write.id]).await?.is_empty();
        if is_repaired
            && !undo.is_restore()
            && let Some(obstacle) = self.compare_with_later_writes(&mut new).await?
        {
            return Ok(Err(obstacle));
        }
        Ok(Ok(new))
    }

    /// Why an undo with parameters of its own is left to a person. `taken` are the fields that newer instructions set.
    async fn bar_to_undo(&mut self, write: &Step, taken: &[String]) -> Result<Option<UndoFinding>> {
        let ours = self.expected_fields_to_guard(write).await?;
        if ours.is_some_and(|ours| ours.fields().any(|(name, _)| taken.contains(name))) {
            return Ok(Some(ChangedSince.because(CHANGED)));
        }
        // Unless it is only previewed, the undo waits for a read that can tell, just before it is sent.
        Ok(self.fields_of(write, None).await?.obstacle().filter(|it| it.verdict != Unknown || self.assumed.is_some()))
    }

    /// Someone may have sent the very same request as a write of its own since. That has undone the write if the
    /// request names the write's own record. If not, only a person can tell.
    async fn compare_with_later_writes(&mut self, undo: &mut NewStep) -> Result<Option<UndoFinding>> {
        let store = &self.worker.store;
        let names_own_record =
            self.contract.action(&self.step.spec.action)?.undo.iter().any(|it| !it.needed_results().is_empty());
        for write in store.writes_with_fingerprints(&[undo.plan.fingerprint]).await? {
            let run = store.run(write.run).await?;
            let is_later =
                |other: &&Step| other.plan.fingerprint == undo.plan.fingerprint && other.since >= self.step.added_at;
            match run.find_step(write.step).filter(is_later).map(|other| other.state) {
                Some(state) if names_own_record && state.has_effect() => {
                    return Ok(Some(Undone.because(format!("the run {} has undone it already", run.id))));
                }
                Some(state) if names_own_record && state.is_open() => {
                    return Ok(Some(Unknown.because(format!("the run {} is about to undo it, or may have", run.id))));
                }
                Some(state) if state.has_effect() || state.is_open() => {
                    let why = "The same request has been made since, and may have undone it already.".into();
                    undo.plan.repeats = Some(Repeat { run: write.run, step: write.step, why });
                    break;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// `Absent` says that the write's effect is gone. The undo's own read or probe tells best.
    pub async fn probe_for_undo(&mut self, exchanges: &mut Vec<Exchange>) -> Result<ProbeResult> {
        let undo = match self.step.undo {
            Some(undo) => Some(self.held.run.lock().await.step(undo).clone()),
            None => None,
        };
        let accepted = undo.as_ref().is_some_and(|undo| undo.state == StepState::Succeeded);
        let (probed, gone) = match undo.filter(|undo| undo.spec.has_probe || undo.plan.expect.is_some()) {
            Some(undo) => {
                let mut probed = self.probe_for(&undo, exchanges).await?;
                let write = self.planner.vars(&self.step).await?;
                if let Some(sides) = probed.sides.as_mut().filter(|_| !undo.spec.leaves.is_empty()) {
                    let old = |name: &String| {
                        (name.clone(), write.before().and_then(|it| it.get(name)).cloned().unwrap_or_default())
                    };
                    sides.ours = sides.ours.with(&Json::object(undo.spec.leaves.iter().map(old)));
                }
                let expected = probed.snapshot.as_ref().zip(self.plain().get::<Json>(undo.plan.expect));
                let gone = match expected {
                    Some((now, expect)) => now.state.shows(&expect),
                    None => probed.finding == Finding::Applied,
                };
                (probed, gone)
            }
            None => self.probe_for_reversal(accepted, exchanges).await?,
        };
        Ok(match (gone, &probed.sides) {
            (true, _) => {
                ProbeResult { finding: Finding::Absent, summary: "its effect is gone".into(), result: None, ..probed }
            }
            (false, Some(_)) => ProbeResult {
                finding: Finding::Applied,
                summary: "it does not show as undone".into(),
                result: None,
                ..probed
            },
            (false, None) => ProbeResult { finding: Finding::Inconclusive, ..probed },
        })
    }

    /// Looks through the write's own read or probe, and turns what is expected around.
    async fn probe_for_reversal(
        &mut self,
        undo_accepted: bool,
        exchanges: &mut Vec<Exchange>,
    ) -> Result<(ProbeResult, bool)> {
        let step = self.step.clone();
        let probed = self.probe_for(&step, exchanges).await?;
        let before = probed.sides.as_ref().and_then(|sides| sides.before.clone());
        if let (Some(now), Some(expect)) = (&probed.snapshot, self.plain().get::<Json>(step.plan.expect)) {
            let ours = match &before {
                Some(before @ Json::Object(_)) => now.state.with(&before.narrowed_to(&expect)),
                _ => Json::Null,
            };
            // What the write made may stay on as a cancelled record, which is not what it expected either.
            let gone = if matches!(before, Some(Json::Object(_))) {
                now.state.same(&ours) && !probed.as_expected
            } else {
                !now.state.shows(&expect)
            };
            let sides = Some(Sides { before: None, ours, theirs: now.state.clone() });
            return Ok((ProbeResult { sides, ..probed }, gone));
        }
        let Some(records) = &probed.records else {
            return Ok((ProbeResult { sides: probed.sides.filter(|_| !step.spec.has_probe), ..probed }, false));
        };
        let result = self.plain().get::<Json>(step.result).unwrap_or_default();
        // A record that an accepted undo has changed, say to "cancelled", counts as undone.
        let gone = match records.as_slice() {
            [] => true,
            [record] => undo_accepted && has_changed_since(&result, record),
            _ => false,
        };
        let mut sides = Sides { before: None, ours: Json::Null, theirs: Json::Null };
        sides.set_no_records(records);
        Ok((ProbeResult { sides: Some(sides), ..probed }, gone))
    }
}

/// Whether `record` differs from the copy of it in the write's `result`.
///
/// That copy is the result itself or an object in it, whichever agrees with `record` in the most fields. An envelope's
/// own fields, such as `"status": "ok"`, say nothing about the record.
fn has_changed_since(result: &Json, record: &Json) -> bool {
    let count = |copy: &Json, same: bool| {
        copy.fields().filter(|(name, was)| record.get(name).is_some_and(|is| is.same(was) == same)).count()
    };
    let candidates = result.fields().map(|(_, inner)| inner).chain([result]);
    let copy = candidates.max_by_key(|candidate| count(candidate, true));
    copy.is_some_and(|copy| count(copy, true) > 0 && count(copy, false) > 0)
}

fn as_requested(mut undo: Box<NewStep>, requested: &RequestedUndo) -> Result<Box<NewStep>, UndoFinding> {
    if requested.is_bound && undo.plan.identity != requested.request.previewed.identity {
        return Err(ChangedSince.because("it would no longer be the one that was previewed"));
    }
    undo.spec.requested_by = Some(requested.request.operator.clone());
    Ok(undo)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_compared_with_its_own_copy_in_the_result() {
        let active = Json::parse(r#"{"id": 7, "status": "active"}"#).unwrap();
        let cancelled = Json::parse(r#"{"id": 7, "status": "cancelled"}"#).unwrap();
        for result in [
            r#"{"id": 7, "status": "active"}"#,
            r#"{"loan": {"id": 7, "status": "active"}}"#,
            r#"{"status": "ok", "data": {"id": 7, "status": "active"}}"#,
            r#"{"id": 7, "status": "active", "customer": {"id": 9, "status": "vip"}}"#,
        ] {
            let parsed = Json::parse(result).unwrap();
            assert!(!has_changed_since(&parsed, &active), "{result}");
            assert!(has_changed_since(&parsed, &cancelled), "{result}");
        }
    }

    #[test]
    fn a_result_with_no_copy_of_the_record_shows_no_change() {
        let record = Json::parse(r#"{"id": 7, "status": "active"}"#).unwrap();
        assert!(!has_changed_since(&Json::parse(r#"{"status": "created"}"#).unwrap(), &record));
    }
}
