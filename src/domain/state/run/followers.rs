//! The later steps whose targets are read around a step's send, to tell its own change from anyone else's.
//!
//! Among the items of an approved batch that are alike, the nearest few stand for the rest. So an item costs no more in
//! a large batch than in a small one.

use std::collections::HashMap;

use super::Run;
use crate::domain::state::step::Step;

const NEAR_FOLLOWERS: usize = 4;

impl Step {
    /// Whether a read of this step's target shows all that a read of the other's would, and one approval covers both.
    pub fn stands_for(&self, other: &Step) -> bool {
        let kind = |step: &Step| step.is_approved_in_batch().then_some((step.batch, step.plan.reads));
        self.spec.action == other.spec.action && kind(self).is_some() && kind(self) == kind(other)
    }
}

impl Run {
    /// Those that `step` may change. Before a plan's first write it is all, so that a stale plan is not begun.
    pub fn followers(&self, step: &Step) -> Vec<&Step> {
        self.all_followers(step).filter_map(|(later, is_near)| is_near.then_some(later)).collect()
    }

    /// Those for which nearer ones stand.
    pub fn distant_followers(&self, step: &Step) -> Vec<&Step> {
        self.all_followers(step).filter_map(|(later, is_near)| (!is_near).then_some(later)).collect()
    }

    /// Whether nearer steps stood for `later` when `write` was sent.
    pub fn was_distant_from(&self, later: &Step, write: &Step) -> bool {
        let between = self.steps.get(self.place(write.id) + 1..self.place(later.id)).unwrap_or_default();
        between.iter().filter(|nearer| nearer.stands_for(later)).nth(NEAR_FOLLOWERS - 1).is_some()
    }

    /// Each with whether it is near.
    fn all_followers(&self, step: &Step) -> impl Iterator<Item = (&Step, bool)> {
        let untouched = self.is_saga() && self.writes().all(|step| step.attempts.is_empty());
        let mut alike = HashMap::<_, usize>::new();
        self.unsent_after(step)
            .filter(|later| later.plan.before.is_some() && (later.confirmation.is_some() || later.case.is_some()))
            .filter(move |later| untouched || later.is_related_to(step))
            .map(move |later| {
                if !later.is_approved_in_batch() {
                    return (later, true);
                }
                let count = alike.entry((later.batch, later.plan.reads, &later.spec.action)).or_default();
                *count += 1;
                (later, *count <= NEAR_FOLLOWERS)
            })
    }
}
