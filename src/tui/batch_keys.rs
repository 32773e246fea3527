//! What the keys do in a batch.

use super::model::{Ask, Effect, Model, Pane, Screen};
use crate::domain::types::case::Remedy;
use crate::domain::types::command::RunOrder;
use crate::domain::value::text::count;
use crate::operator::{Batch, Offer, Picks, Safeguard, Tone};
use crate::render::keymap::{Action, InBatch, Motion, Press, key_for};
use crate::render::review::Review;

const REASONS_TO_LEAVE_OUT: [&str; 3] = [
    "The items left out must be checked first",
    "The items left out have wrong values",
    "The items left out were done before",
];

impl Model {
    /// Changes the review of the batch on the screen, if there is one.
    pub(super) fn in_review(&mut self, change: impl FnOnce(&mut Review, &Batch)) {
        let Some((open, page)) =
            self.open.as_mut().map(|open| (open.page.clone(), open)).map(|(page, open)| (open, page))
        else {
            return;
        };
        if let (Some(review), Some(batch)) = (&mut open.review, &page.batch) {
            let selected = review.selected;
            change(review, batch);
            review.list(batch);
            open.seek_item |= review.selected != selected;
            self.lay_out();
        }
    }

    pub fn is_in_items(&self) -> bool {
        self.focus == Pane::Case
            && self.screen == Screen::Queue
            && self.open.as_ref().is_some_and(|open| open.review.is_some())
    }

    pub fn lists_a_finding(&self) -> bool {
        self.open.as_ref().and_then(|open| open.review.as_ref()).is_some_and(|review| review.finding.is_some())
    }

    pub(super) fn move_in_items(&mut self, motion: Motion) {
        self.in_review(|review, _| review.step(motion));
    }

    /// What `press` means in a batch, if one is on the screen.
    pub(super) fn batch_action(&self, press: &Press) -> Option<InBatch> {
        self.open.as_ref()?.review.as_ref()?;
        press.actions.iter().find_map(|action| if let Action::Batch(action) = action { Some(*action) } else { None })
    }

    pub(super) fn batch_key(&mut self, press: &Press, action: InBatch) -> Option<Effect> {
        if action == InBatch::Pause {
            return self.pause(press).map_err(|why| self.say(Tone::Warning, why)).ok();
        }
        self.arming.other_key();
        let open = self.open.as_ref()?;
        let picks = matches!(action, InBatch::LeaveOut | InBatch::LeaveOutListed | InBatch::KeepOnlyListed);
        if picks && (!open.page.open || open.deciding) {
            self.say(Tone::Warning, "This batch has been decided, so nothing more can be left out.");
            return None;
        }
        let findings = open.page.findings.clone();
        self.focus = Pane::Case;
        self.in_review(|review, batch| match (action, review.selected) {
            (InBatch::Next, _) | (InBatch::LeaveOut, None) => review.open_next(batch),
            (InBatch::LeaveOut, Some(selected)) => review.toggle(batch, &[selected]),
            (InBatch::LeaveOutListed, _) => review.toggle(batch, &review.listed.clone()),
            (InBatch::KeepOnlyListed, _) => review.keep_only_listed(batch),
            (InBatch::Finding { forwards }, _) => review.step_finding(&findings, forwards),
            (InBatch::ListAll, _) => {
                review.all = !review.lists_all(batch);
                review.filter.clear();
                review.finding = None;
            }
            (InBatch::Sort, _) => review.next_order(),
            (InBatch::Pause, _) => {}
        });
        None
    }

    fn pause(&mut self, press: &Press) -> Result<Effect, &'static str> {
        let open = self.open.as_ref().ok_or("No batch is shown.")?;
        press.key.iter().try_for_each(|key| self.arming.press(key.code, self.now, open.shown_at))?;
        match &open.page.batch {
            Some(batch) if batch.collected => {
                Err("Each write of a deferred batch is a run of its own, and goes at once.")
            }
            Some(batch) if batch.to_go() > 0 => Ok(Effect::Order(Ask::Run(
                open.page.run,
                if batch.paused { RunOrder::Resume } else { RunOrder::Pause },
            ))),
            _ => Err("Nothing of this batch is under way."),
        }
    }
}

/// An offer as it stands with `picks`, and why it cannot be taken yet.
pub fn offer_with(offer: &Offer, batch: &Batch, picks: &Picks) -> (Offer, Option<String>) {
    if offer.remedy != Remedy::Approve {
        return (offer.clone(), None);
    }
    let (label, impact) = batch.approval(picks);
    let unopened = batch.to_open(picks).len();
    let not_yet = match unopened {
        _ if (0..batch.items().len()).all(|at| batch.is_left_out(at, picks)) => Some("Every item is left out.".into()),
        0 => None,
        _ => Some(format!(
            "Open {} of the sample first, with {}.",
            count(unopened, "more item"),
            key_for(Action::Batch(InBatch::Next))
        )),
    };
    // The agent is given this reason for each item that is left out.
    let guard = if picks.left_out.is_empty() {
        offer.guard.clone()
    } else {
        Safeguard::Reason { choices: REASONS_TO_LEAVE_OUT.map(String::from).into() }
    };
    (Offer { label, impact, guard, ..offer.clone() }, not_yet)
}
