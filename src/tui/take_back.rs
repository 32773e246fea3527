//! The few seconds in which a decision that sends something for good can be taken back.
//!
//! Such a decision is only kept in memory until its time is up. It is not signed before then, so taking it back leaves
//! no trace, and a workbench that dies meanwhile has decided nothing.

use super::dialogs::Stage;
use super::model::{Delayed, Effect, Mode, Model};
use crate::domain::value::ids::CaseId;
use crate::domain::value::time::Span;
use crate::operator::Tone;
use crate::render::keymap::{Action, key_for};

impl Model {
    /// Returns `effect` if it is to be carried out at once, as it is where the delay is switched off.
    pub(super) fn delay(&mut self, what: String, cases: Vec<CaseId>, effect: Effect) -> Option<Effect> {
        if self.take_back_within == Span::ZERO {
            return Some(effect);
        }
        self.delayed.push(Delayed { due_at: self.now + self.take_back_within, what, cases, effect });
        None
    }

    /// The decisions whose time is up, oldest first.
    pub(super) fn take_due(&mut self) -> Vec<Effect> {
        let now = self.now;
        self.delayed.extract_if(.., |delayed| delayed.due_at <= now).map(|delayed| delayed.effect).collect()
    }

    pub fn is_delayed(&self, case: CaseId) -> bool {
        self.delayed.iter().any(|delayed| delayed.cases.contains(&case))
    }

    /// Drops the latest decision that has not been handed in. If there is none, it offers to reopen a case.
    pub(super) fn take_back(&mut self) -> Option<Effect> {
        let Some(delayed) = self.delayed.pop() else { return self.begin_reopening() };
        self.just_decided.retain(|case| !delayed.cases.contains(case));
        if let Some(open) = self.open.as_mut().filter(|open| delayed.cases.contains(&open.page.id)) {
            open.deciding = false;
        }
        if let Effect::DecideBulk(opened_at, bulk, _) = &delayed.effect
            && self
                .bulk_sheet()
                .is_some_and(|sheet| sheet.opened_at == *opened_at && matches!(sheet.stage, Stage::Running(..)))
        {
            self.mode = Mode::Browse;
            self.sorting.marks.extend(bulk.items.iter().map(|item| (item.row.id, item.row.clone())));
        }
        self.say(Tone::Good, format!("Taken back, and nothing was decided: {}", delayed.what));
        None
    }

    /// Leaving, or becoming someone else, must neither lose a decision nor cut its seconds short.
    pub(super) fn refuse_while_delayed(&mut self) {
        let key = key_for(Action::TakeBack);
        self.say(Tone::Warning, format!("First let your decision be handed in, or take it back with {key}."));
    }
}
