//! An undo that sets a field goes only while that field still holds our value.

use super::job::Job;
use crate::contract::CHANGED;
use crate::domain::state::run::Work;
use crate::domain::state::step::Step;
use crate::domain::types::repair::{UndoFinding, UndoVerdict};
use crate::domain::value::diff::differing;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;

/// What has become of the fields that an undo would set.
pub enum Fields {
    /// They hold our values, or the undo sets none.
    AreOurs,
    Changed,
    /// It cannot be told just now, for this reason.
    NotSeen(String),
    /// The contract gives no way to tell, so a person must have the undo sent. These are the words for that.
    Uncheckable(String),
}

impl Fields {
    pub fn obstacle(self) -> Option<UndoFinding> {
        match self {
            Fields::AreOurs => None,
            Fields::Changed => Some(UndoVerdict::ChangedSince.because(CHANGED)),
            Fields::NotSeen(why) => Some(UndoVerdict::Unknown.because(why)),
            Fields::Uncheckable(why) => Some(UndoVerdict::NoUndo.because(why)),
        }
    }
}

impl Job<'_> {
    /// The last check before an undo leaves, or leaves again. `None` if it may go.
    pub async fn guard_undo(&mut self) -> Result<Option<Work>> {
        let undo = self.step.clone();
        let Some(write) = undo.spec.parent.filter(|_| undo.is_undo()) else { return Ok(None) };
        let write = self.held.run.lock().await.step(write).clone();
        let is_restore = self.contract.action(&write.spec.action)?.undo.as_ref().is_some_and(|undo| undo.is_restore());
        // A restore is made field by field, and is bound to the read that it was made from.
        if is_restore && (undo.resend.is_some() || self.was_seen(&write).await?) {
            return Ok(None);
        }
        Ok(match self.fields_of(&write, Some(&undo)).await? {
            Fields::AreOurs => None,
            Fields::NotSeen(why) => Some(Work::Unready(why)),
            Fields::Changed if is_restore => None,
            Fields::Changed => Some(Work::Unfit(CHANGED.into())),
            Fields::Uncheckable(why) => Some(Work::Unfit(why)),
        })
    }

    /// `undo` is the step that would undo `write`, once that has been planned.
    pub async fn fields_of(&mut self, write: &Step, undo: Option<&Step>) -> Result<Fields> {
        let contract = self.contract.clone();
        let action = contract.action(&write.spec.action)?;
        let expected = self.expected_fields_to_guard(write).await?;
        let set_by_undo = contract.fields_set_by_undo(action);
        // Releasing a draft overwrites nothing, and it may have lapsed by itself.
        if write.is_draft() || (expected.is_none() && set_by_undo.is_none()) {
            return Ok(Fields::AreOurs);
        }
        let reader = match undo {
            _ if write.spec.has_read => write,
            Some(undo) => undo,
            None if contract.undo_of(action).is_some_and(|undoing| undoing.read.is_some()) => {
                return Ok(Fields::AreOurs);
            }
            None => return Ok(self.uncheckable(write).await),
        };
        let vars = self.planner.vars(reader).await?;
        let now = match self.planner.read(reader, &vars, &mut Vec::new()).await? {
            Ok(Some((snapshot, _))) => self.after_newer_undos(snapshot.state),
            Ok(None) => return Ok(self.uncheckable(write).await),
            Err(why) => return Ok(Fields::NotSeen(format!("the target could not be read: {why}"))),
        };

        // Where `expect` is silent about a field, our value is the one that we sent, or that the reply gave. A read
        // after the write would not do, since someone may have been quicker than that.
        let mut ours = expected.unwrap_or(Json::Object(Default::default()));
        let vars = self.planner.vars(write).await?;
        for name in set_by_undo.iter().flatten().filter(|name| now.get(name).is_some()) {
            match ours.get(name).cloned().or_else(|| action.value_given_to(name, &vars)) {
                Some(value) => ours = ours.with(&Json::object([(name, value)])),
                None => return Ok(self.uncheckable(write).await),
            }
        }
        if ours.fields().next().is_none() {
            return Ok(self.uncheckable(write).await);
        }

        let set_by_us = self.values_set_by_undos(write, undo).await?;
        let is_ours = |name: &str| {
            set_by_us.iter().any(|set| set.get(name).zip(now.get(name)).is_some_and(|(set, now)| now.shows(set)))
        };
        let changed = Vec::from_iter(differing(&ours, &now).map(|(name, _)| name).filter(|name| !is_ours(name)));
        if changed.is_empty() {
            return Ok(Fields::AreOurs);
        }
        let is_as_before =
            vars.before().is_some_and(|before| changed.iter().all(|name| before.get(name) == now.get(name)));
        if is_as_before && !self.was_seen(write).await? {
            return Ok(Fields::NotSeen("the target does not show the write yet".into()));
        }
        Ok(Fields::Changed)
    }

    /// Others move a count too. That matters only to an undo that writes the old one back.
    pub async fn expected_fields_to_guard(&mut self, write: &Step) -> Result<Option<Json>> {
        self.load([write.plan.expect]).await?;
        let undo = &self.contract.action(&write.spec.action)?.undo;
        if undo.as_ref().is_some_and(|undo| undo.uses_snapshot()) {
            return Ok(self.plain().get(write.plan.expect));
        }
        self.absolute_expect(write)
    }

    async fn uncheckable(&self, write: &Step) -> Fields {
        let was_retried = match &write.requested_undo {
            _ if self.assumed.is_some() => false,
            Some(requested) => !requested.is_bound,
            None => self.held.run.lock().await.was_undo_retried(write),
        };
        if was_retried {
            return Fields::AreOurs;
        }
        Fields::Uncheckable(format!(
            "it would overwrite whatever the target holds now, and {} has no `read` with `expect` to check that",
            write.spec.action
        ))
    }

    /// A later write of the run may have set the same field, and its undo then set it to something else. An earlier
    /// attempt of `undo` itself may have arrived too.
    async fn values_set_by_undos(&mut self, write: &Step, undo: Option<&Step>) -> Result<Vec<Json>> {
        let is_done = |step: &&Step| step.is_undo() && step.state.has_effect() && step.is_related_to(write);
        let set_by = |undo: &Step| undo.plan.expect.or(Some(undo.plan.params));
        let mut payloads = Vec::from_iter(self.held.run.lock().await.steps().filter(is_done).map(set_by));
        payloads.extend(undo.filter(|undo| undo.resend.is_some()).map(set_by));
        self.load(payloads.clone()).await?;
        Ok(payloads.into_iter().filter_map(|values| self.plain().get(values)).collect())
    }
}
