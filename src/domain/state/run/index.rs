//! Which steps a transition has to look at, so that its cost does not grow with the size of a batch.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::domain::state::step::Step;
use crate::domain::types::repair::Turn;
use crate::domain::types::step::StepState;

/// Places in a run. Each step is in one of the sets at most.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    /// Steps with a task, a timer or a consequence still to come.
    pub(super) active_steps: BTreeSet<usize>,
    /// Writes that wait only for their turn. Most transitions leave it as it is.
    pub(super) in_line: Arc<BTreeSet<usize>>,
}

impl Index {
    pub(in crate::domain) fn file(&mut self, at: usize, step: &Step) {
        let in_line = step.state == StepState::Blocked && step.behind.is_none();
        let under_way = step.state.is_open() && step.state != StepState::AwaitingConfirmation && !in_line;
        let is_to_be_undone_now = step.unwanted && step.undo_turn() != Some(Turn::ToCome);
        let being_undone =
            step.state.has_effect() && (is_to_be_undone_now || step.undo.is_some() || step.case.is_some());
        let holds_turn = step.undo_turn() == Some(Turn::Held);
        if under_way || being_undone || holds_turn || step.after_due || step.watch.or(step.read_back_watch).is_some() {
            self.active_steps.insert(at);
        } else {
            self.active_steps.remove(&at);
        }
        if in_line != self.in_line.contains(&at) {
            let line = Arc::make_mut(&mut self.in_line);
            if in_line {
                line.insert(at);
            } else {
                line.remove(&at);
            }
        }
    }
}
