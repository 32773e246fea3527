//! What the keys do in a batch.

use super::model::{Ask, Effect, Model, Pane, Screen};
use crate::domain::types::case::Remedy;
use crate::domain::types::command::RunOrder;
use crate::domain::value::ids::CaseId;
use crate::domain::value::ids::StepId;
use crate::domain::value::text::count;
use crate::operator::ItemPage;
use crate::operator::ShownFinding;
use crate::operator::{Batch, Offer, Picks, Tone};
use crate::render::keymap::{Action, InBatch, Motion, Press, key_for};
use crate::render::review::Order;
use crate::render::review::Review;
use crate::tui::dialogs::About;
use crate::tui::model::Export;
use std::collections::HashSet;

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

    /// The review of the batch on the screen.
    pub fn review(&self) -> Option<&Review> {
        self.open.as_ref()?.review.as_ref().filter(|_| self.screen == Screen::Queue)
    }

    /// Whether the keys are in a batch, which then takes the whole screen.
    pub fn is_in_items(&self) -> bool {
        self.focus == Pane::Case && self.review().is_some()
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
        let findings = self.open.as_ref()?.page.findings.clone();
        self.focus = Pane::Case;
        let review = self.review()?;
        match action {
            InBatch::LeaveOut if !review.selected_places().is_empty() => self.toggle(review.selected_places()),
            InBatch::LeaveOutListed => self.toggle(review.listed.clone()),
            InBatch::KeepOnlyListed => self.ask_why_left_out(review.places_not_listed()),
            InBatch::Next | InBatch::LeaveOut => self.in_review(Review::open_next),
            InBatch::Finding { forwards } => {
                self.rearrange(|review, batch| review.step_finding(&findings, batch, forwards))
            }
            InBatch::Sort => self.rearrange(|review, _| review.next_order()),
            InBatch::ListAll => self.in_review(|review, batch| {
                review.all = !review.lists_all(batch);
                review.order = Order::Attention;
                review.widen();
            }),
            InBatch::Pause => {}
        }
        None
    }

    /// For a change after which the table is read from its top.
    pub(super) fn rearrange(&mut self, change: impl FnOnce(&mut Review, &Batch)) {
        self.in_review(change);
        self.open.iter_mut().for_each(|open| open.scroll = 0);
    }

    /// Takes back the grouping, or else the filter, or else the finding, or else the order.
    pub(super) fn widen_items(&mut self) {
        self.rearrange(|review, _| {
            if review.grouping.take().is_some() {
                return;
            }
            if review.filter().is_empty() && review.finding.take().is_none() {
                review.order = Order::Attention;
            }
            let _ = review.set_filter(String::new());
        });
    }

    pub(super) fn export_items(&self) -> Option<Effect> {
        let (page, review) = (self.open.as_ref()?.page.clone(), self.review()?);
        let table = review.table.clone();
        Some(Effect::Export(match &review.grouping {
            Some(grouping) => Export::ItemGroups { table, column: grouping.column, groups: grouping.groups.clone() },
            None => Export::Items { page, table, places: review.listed.clone(), picks: review.picks.clone() },
        }))
    }

    /// Leaves `places` out, or puts them back if they all are out already.
    fn toggle(&mut self, places: Vec<usize>) {
        let Some((batch, review)) = self.batch_to_pick_from() else { return };
        if !batch.are_left_out(&places, &review.picks) {
            return self.ask_why_left_out(places);
        }
        let steps = places.iter().map(|at| batch.items()[*at].step);
        let steps = Vec::from_iter(steps.filter(|step| review.picks.left_out.contains(step)));
        self.in_review(|review, _| review.picks.put_back(&steps));
        if !steps.is_empty() {
            self.say(Tone::Warning, format!("{} put back into the batch.", count(steps.len(), "row")));
        }
    }

    /// It suggests the words of a finding that has all those rows, or else the last reason that was typed.
    fn ask_why_left_out(&mut self, places: Vec<usize>) {
        let Some(page) = self.open.as_ref().map(|open| open.page.clone()) else { return };
        let Some((batch, review)) = self.batch_to_pick_from() else { return };
        let kept = places.iter().filter(|at| !batch.is_left_out(**at, &review.picks));
        let steps = Vec::from_iter(kept.map(|at| batch.items()[*at].step));
        if steps.is_empty() {
            return;
        }
        let has_them_all = |finding: &&ShownFinding| {
            let own = HashSet::<&usize>::from_iter(&finding.places);
            places.iter().all(|at| own.contains(at))
        };
        let listed = review.finding.as_ref().map(|(at, _)| &page.findings[*at]);
        let finding = listed.into_iter().chain(page.findings.iter()).find(has_them_all);
        let is_typed = |reason: &&String| page.findings.iter().all(|finding| finding.text != **reason);
        let last = review.picks.reasons.iter().map(|because| &because.reason).rfind(is_typed).cloned();
        let suggestion = finding.map(|finding| finding.text.clone()).or(last);
        self.ask(About::LeaveOut { case: page.id, steps, suggestion });
    }

    pub(super) fn leave_out(&mut self, case: CaseId, steps: &[StepId], reason: &str) {
        if self.open.as_ref().is_none_or(|open| open.page.id != case) || self.batch_to_pick_from().is_none() {
            return;
        }
        self.in_review(|review, _| review.picks.leave_out(steps, reason));
        if let Some(next) = self.what_follows_a_finding() {
            self.say(Tone::Good, format!("{} left out. {next}", count(steps.len(), "row")));
        }
    }

    fn what_follows_a_finding(&self) -> Option<String> {
        self.review()?.finding.as_ref()?;
        Some(match self.has_next_finding() {
            true => format!("{} lists the next finding.", key_for(Action::Batch(InBatch::Finding { forwards: true }))),
            false => format!("That was the last finding. {} opens the sample.", key_for(Action::Batch(InBatch::Next))),
        })
    }

    pub fn has_next_finding(&self) -> bool {
        let Some((open, review)) = self.open.as_ref().filter(|open| open.page.open).zip(self.review()) else {
            return false;
        };
        open.page.batch.as_ref().is_some_and(|batch| review.next_finding(&open.page.findings, batch).is_some())
    }

    /// Whether the key that leaves rows out would put them back. `all_listed` is for the key that takes all those.
    pub fn would_put_back(&self, all_listed: bool) -> bool {
        let batch = self.open.as_ref().and_then(|open| open.page.batch.as_ref());
        batch.zip(self.review()).is_some_and(|(batch, review)| {
            let places = if all_listed { review.listed.clone() } else { review.selected_places() };
            !places.is_empty() && batch.are_left_out(&places, &review.picks)
        })
    }

    /// `None`, with a notice, once the batch has been decided.
    fn batch_to_pick_from(&mut self) -> Option<(&Batch, &Review)> {
        if self.open.as_ref().is_some_and(|open| !open.page.open || open.deciding) {
            self.say(Tone::Warning, "This batch has been decided, so nothing more can be left out.");
            return None;
        }
        self.open.as_ref()?.page.batch.as_ref().zip(self.review())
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
        _ if batch.is_own && batch.for_two_people(picks) > 0 => Some(format!(
            "You asked for it, so leave out the {} for two other people first.",
            count(batch.for_two_people(picks), "row")
        )),
        0 => None,
        _ => Some(format!(
            "Open {} of the sample first, with {}.",
            count(unopened, "more item"),
            key_for(Action::Batch(InBatch::Next))
        )),
    };
    (Offer { label, impact, ..offer.clone() }, not_yet)
}

/// The selected item, or why it cannot be edited.
pub fn item_to_edit<'a>(batch: &'a Batch, review: &'a Review) -> Result<&'a ItemPage, String> {
    let Some(item) = review.item(batch) else {
        return Err(format!("Open the item to edit first, with {}.", key_for(Action::Batch(InBatch::Next))));
    };
    if batch.is_left_out(item.place, &review.picks) {
        return Err("This item is no longer in the batch.".into());
    }
    if item.fields.is_empty() {
        return Err("This item has no value that can be edited.".into());
    }
    Ok(item)
}
