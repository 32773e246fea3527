//! Works out what undoing a write would do. It takes the very steps of the real undo, and records nothing.

use super::job::{Assumed, Job};
use crate::domain::state::run::NewStep;
use crate::domain::state::step::Step;
use crate::domain::types::observation::Finding;
use crate::domain::types::repair::{Previewed, UndoFinding, UndoVerdict};
use crate::domain::types::step::{StepState, Strength};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, list};

const LONGEST_VALUE: usize = 80;

impl Job<'_> {
    /// If the write can be undone, `assumed` gets what its undo would put back.
    pub async fn preview_undo(&mut self, assumed: &mut Assumed) -> Result<UndoFinding> {
        self.assumed = Some(assumed.clone());
        let mut finding = match self.checked_undo().await {
            Ok(Ok(undo)) => self.describe_undo(&undo, assumed).await?,
            Ok(Err(obstacle)) => obstacle,
            Err(error) if error.kind == Kind::Damaged => UndoVerdict::NoUndo.because("its values are no longer kept"),
            Err(error) => return Err(error),
        };
        self.mask(finding.why.iter_mut().chain(&mut finding.does));
        Ok(finding)
    }

    /// The undo, unless one of the checks that it would meet later stands in its way.
    async fn checked_undo(&mut self) -> Result<Result<Box<NewStep>, UndoFinding>> {
        let undo = match self.undo_step().await? {
            Ok(undo) => undo,
            obstacle => return Ok(obstacle),
        };
        let write = self.step.clone();
        if let Some(why) = &undo.plan.unread {
            return Ok(Err(UndoVerdict::Unknown.because(format!("the target could not be read: {why}"))));
        }
        if let Some(why) = &undo.plan.verdict.denied {
            return Ok(Err(UndoVerdict::NoUndo.because(format!("a rule forbids its undo: {why}"))));
        }
        if !write.spec.has_read && undo.spec.has_read {
            let step = Step::new(undo.id, undo.spec.clone(), undo.plan.clone(), StepState::Queued, write.since);
            if let Some(obstacle) = self.fields_of(&write, Some(&step)).await?.obstacle() {
                return Ok(Err(obstacle));
            }
        }
        // A restore has compared its fields. Any other undo needs the write's record to be as it was made.
        if write.spec.has_probe && !undo.spec.bound && write.settled.is_empty() {
            let probed = self.recheck_ended(&mut Vec::new()).await?;
            match probed.finding {
                Finding::Applied => {}
                Finding::Inconclusive => return Ok(Err(UndoVerdict::Unknown.because(probed.summary))),
                Finding::Absent | Finding::Differs => {
                    return Ok(Err(UndoVerdict::ChangedSince.because(probed.summary)));
                }
            }
        }
        Ok(Ok(undo))
    }

    async fn describe_undo(&mut self, undo: &NewStep, assumed: &mut Assumed) -> Result<UndoFinding> {
        let write = self.step.clone();
        let vars = self.planner.vars(&write).await?;
        let expect = self.plain().get::<Json>(write.plan.expect).unwrap_or_default();
        let mut put_back = Vec::new();
        for (field, ours) in expect.fields().filter(|(field, _)| !undo.spec.leaves.contains(field)) {
            let old = vars.before().and_then(|before| before.get(field)).cloned().unwrap_or_default();
            if !old.shows(ours) {
                put_back.push(format!("{field} back to {}", clip(&old.to_string(), LONGEST_VALUE)));
            }
            assumed.fields.insert(field.clone(), old);
        }
        assumed.undone.push(write.id);

        let is_weak = write.spec.undo.as_ref().is_some_and(|terms| terms.strength == Strength::Weak);
        let caveats = [
            (undo.plan.approvals_needed() > 0).then(|| "its undo will wait for an approval".to_owned()),
            undo.plan.verdict.by_hand.then(|| "its undo is for a person to carry out".into()),
            is_weak.then(|| "its undo is weak, so traces of it remain".into()),
            (!undo.spec.leaves.is_empty())
                .then(|| format!("{} had no value before, and stays", list(&undo.spec.leaves))),
            (write.records > 1).then(|| "the undo takes back only one of its records".into()),
            self.planner
                .directory
                .is_before_loss(write.added_at)
                .then(|| "its undo will first be in doubt, since the store has lost events".into()),
        ];
        let caveats = Vec::from_iter(caveats.into_iter().flatten());
        let is_restore = (undo.spec.bound || undo.spec.action == write.spec.action) && !put_back.is_empty();
        Ok(UndoFinding {
            verdict: UndoVerdict::Undoable,
            why: (!caveats.is_empty()).then(|| caveats.join("; ")),
            does: Some(if is_restore { format!("Puts {}", list(put_back)) } else { undo.plan.title.clone() }),
            previewed: Some(Previewed { identity: undo.plan.identity, at: assumed.previewed_at }),
        })
    }
}
