//! Finds the steps that are not at rest, without going through all the steps of a large batch.

use crate::domain::state::run::HashMap;
use crate::domain::value::digest::Digest;
use std::sync::Arc;

use super::Run;
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;

/// Writes to one target go one at a time, so a batch lines up only this many for each. The rest stay at rest.
const LINED_UP_FOR_A_TARGET: usize = 8;

impl Run {
    /// The one way to change a step.
    pub(super) fn change<T>(&mut self, id: StepId, change: impl FnOnce(&mut Step) -> T) -> Option<T> {
        let at = *self.step_places.get(&id)?;
        let changed = change(Arc::make_mut(&mut self.steps[at]));
        self.index.file(at, &self.steps[at]);
        Some(changed)
    }

    /// The steps that are under way, being looked for, or to be undone, in their order.
    pub fn active_steps(&self) -> impl DoubleEndedIterator<Item = &Step> + Clone {
        self.index.active_steps.iter().map(|at| &*self.steps[*at])
    }

    pub(super) fn in_line(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.index.in_line.iter().map(|at| &*self.steps[*at])
    }

    /// Up to `most` of the writes that wait for their turn, passing over the targets that have enough lined up.
    pub(super) fn next_in_line(&self, most: usize) -> Vec<&Step> {
        let mut lined_up = HashMap::<Digest, usize>::new();
        for lane in self.active_steps().filter(|step| step.state.is_unsent()).filter_map(|step| step.plan.lane) {
            *lined_up.entry(lane).or_default() += 1;
        }
        // In a batch on one target, this saves a look-up for each item.
        let mut last_full = None;
        let has_room = |step: &&Step| {
            let Some(lane) = step.plan.lane else { return true };
            if last_full == Some(lane) {
                return false;
            }
            let count = lined_up.entry(lane).or_default();
            *count += 1;
            if *count > LINED_UP_FOR_A_TARGET {
                last_full = Some(lane);
            }
            *count <= LINED_UP_FOR_A_TARGET
        };
        self.in_line().filter(has_room).take(most).collect()
    }

    /// How many writes may be sent, and have not ended.
    pub fn to_go(&self) -> usize {
        let moving = |step: &&Step| step.is_write() && step.state.is_open() && step.state != StepState::InDoubt;
        self.in_line().len() + self.active_steps().filter(moving).count()
    }
}
