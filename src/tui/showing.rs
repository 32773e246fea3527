//! The case on the screen: taking in its page, laying it out, and noting what has been seen of it.

use crate::operator::Picks;
use std::sync::Arc;

use super::batch_keys::offer_with;
use super::model::{Effect, Mode, Model, Open, Screen};
use super::prompt::Prompt;
use super::view::Geometry;
use crate::domain::value::error::Result;
use crate::domain::value::ids::CaseId;
use crate::operator::{Page, Tone};
use crate::render;
use crate::render::review::Review;

impl Model {
    pub fn close_case(&mut self) {
        self.open = None;
        self.leave_prompt();
        if matches!(self.mode, Mode::Policy(_)) {
            self.mode = Mode::Browse;
        }
    }

    /// `review` comes with the first page of a batch.
    pub(super) fn show(&mut self, page: Result<Arc<Page>>, review: Option<Review>) -> Vec<Effect> {
        let page = match page {
            Ok(page) => page,
            Err(error) => {
                self.unreadable = Some(error);
                return Vec::new();
            }
        };
        let has_review = review.is_some() || self.open.as_ref().is_some_and(|open| open.review.is_some());
        if page.batch.is_some() && !has_review {
            // It was read before the batch was left and selected again. Another is on its way, with a review.
            return Vec::new();
        }
        self.unreadable = None;
        if !page.open {
            self.listings[self.tab].retitle_selected(&page.title);
        }
        let mut copy = None;
        match &mut self.open {
            Some(open) if open.page == page => return Vec::new(),
            Some(open)
                if (open.page.version, open.page.open, open.page.manifest)
                    == (page.version, page.open, page.manifest) =>
            {
                open.page = page
            }
            earlier => {
                copy = page
                    .escalation
                    .clone()
                    .filter(|_| earlier.as_ref().is_some_and(|open| open.deciding && open.page.escalation.is_none()));
                let since = earlier.as_ref().map_or(self.now, |open| open.since);
                let ends_seen = vec![false; page.requests.len()];
                // A batch's items are frozen, so what was opened of one version holds for the next.
                let mut review = earlier.take().and_then(|open| open.review).or(review);
                if let Some((review, batch)) = review.as_mut().zip(page.batch.as_ref()).filter(|_| !page.open) {
                    *review = Review::new(review.table.clone(), batch, Picks::default());
                }
                *earlier = Some(Open {
                    page,
                    body: Default::default(),
                    scroll: 0,
                    ends_seen,
                    shown_at: None,
                    since,
                    deciding: false,
                    review,
                    seek_item: false,
                    offers: Vec::new(),
                });
                if self.leave_prompt() {
                    self.say(Tone::Warning, "The case changed while you were answering. Nothing was decided.");
                }
            }
        }
        match self.open.as_ref().is_some_and(|open| open.review.is_some()) {
            true => self.in_review(|_, _| {}),
            false => self.lay_out(),
        }
        if copy.is_some() {
            self.say(Tone::Good, "The message was sent to your terminal's clipboard.");
        }
        copy.map(Effect::Copy).into_iter().collect()
    }

    pub(super) fn ruled(&mut self, id: CaseId, ruled: Result<()>) {
        self.just_decided.remove(&id);
        let Err(error) = ruled else { return self.shelved = self.shelved.take().filter(|prompt| prompt.page.id != id) };
        self.say(Tone::Bad, error.in_full());
        let Some(open) = self.open.as_mut().filter(|open| open.page.id == id) else { return };
        open.deciding = false;
        // Values that were refused come back to be corrected.
        let fits = |prompt: &mut Box<Prompt>| {
            (prompt.page.id, prompt.page.version) == (id, open.page.version) && !prompt.form.fields.is_empty()
        };
        if let (Mode::Browse, Some(mut prompt)) = (&self.mode, self.shelved.take_if(fits)) {
            prompt.form.focus = prompt.form.focus.min(prompt.form.inputs.len() - 1);
            self.mode = Mode::Prompt(prompt);
        }
    }

    /// Puts an open prompt aside. Returns whether there was one.
    pub fn leave_prompt(&mut self) -> bool {
        match std::mem::take(&mut self.mode) {
            Mode::Prompt(prompt) => self.shelved.insert(prompt).page.open,
            other => {
                self.mode = other;
                false
            }
        }
    }

    /// Returns whether that has changed what the next frame shows.
    pub fn drawn(&mut self, rows: usize) -> bool {
        self.rows_drawn = rows;
        self.bulk_drawn(rows);
        self.repair_drawn(rows);
        let Some(open) = &mut self.open else { return false };
        if rows == 0
            || self.screen != Screen::Queue
            || self.palette.is_some()
            || self.assigning.is_some()
            || matches!(self.mode, Mode::Overlay(_))
        {
            open.shown_at = None;
            return false;
        }
        open.shown_at.get_or_insert(self.now);
        open.scroll = open.scroll.min(open.body.rows.len().saturating_sub(rows));
        let in_view = |end: &usize| (open.scroll..open.scroll + rows).contains(end);
        open.ends_seen.iter_mut().zip(&open.body.request_ends).for_each(|(seen, end)| *seen |= in_view(end));
        if let Mode::Prompt(prompt) = &mut self.mode {
            prompt.form.drawn = true;
        }
        let item = open.review.as_ref().zip(open.page.batch.as_ref()).and_then(|(review, batch)| review.item(batch));
        let seen = item.filter(|_| open.page.open && open.body.request_ends.iter().all(in_view)).map(|item| item.step);
        let opened = open.review.as_mut().zip(seen).is_some_and(|(review, step)| review.picks.opened.insert(step));
        if opened {
            self.lay_out();
        }
        opened
    }

    /// Wrapping a long request takes time, so it is done when something changes and not for each frame.
    pub fn lay_out(&mut self) {
        let geometry = Geometry::of(self);
        if let Some(open) = &mut self.open {
            let page = &open.page;
            let width = geometry.case_width();
            match (&page.batch, &open.review) {
                (Some(batch), Some(review)) => {
                    let (body, item_top) =
                        render::batch(page, batch, review, (width, geometry.batch_height()), self.detail);
                    if let Some(end) = body.request_ends.first().filter(|_| std::mem::take(&mut open.seek_item)) {
                        open.scroll = (end + 1).saturating_sub(self.rows_drawn).min(item_top);
                    }
                    open.body = body;
                    open.offers = page.offers.iter().map(|offer| offer_with(offer, batch, &review.picks)).collect();
                }
                _ => {
                    open.body = render::case(page, width, self.detail, geometry.stacked);
                    open.offers = page.offers.iter().map(|offer| (offer.clone(), None)).collect();
                }
            }
        }
        if let Some(player) = &mut self.player
            && let Some(frame) = player.current()
        {
            player.body = render::replay::frame(frame, geometry.frame_width(), player.json_form);
        }
        let width = geometry.overlay_width();
        self.writes.lay_out(width);
        let zone = self.zone().clone();
        self.incidents.lay_out(width, &zone, self.now);
        self.lay_out_overlay();
    }
}
