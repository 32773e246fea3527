//! Takes a message into the model, and returns what has to be done as data.

use std::sync::Arc;

use super::batch_keys::offer_with;
use super::keymap::{Action, key_for};
use super::layout::{self};
use super::listing::QUEUES;
use super::model::{Ask, Effect, Mode, Model, Msg, Open, Overlay, QueueQuery, Queued, Subject};
use super::review::Review;
use super::view::Geometry;
use crate::desk::{Page, Tone};
use crate::domain::error::Result;
use crate::domain::ids::CaseId;
use crate::domain::text::{clip, count};
use crate::domain::time::{Span, Time};

const BETWEEN_RINGS: Span = Span::seconds(5);
const NOTICE_LASTS: Span = Span::seconds(8);

impl Model {
    pub fn update(&mut self, message: Msg, now: Time) -> Vec<Effect> {
        self.now = now;
        self.notice = self.notice.take().filter(|(_, at)| now < *at + NOTICE_LASTS);
        let effects = match message {
            Msg::Keys(keys) => self.keys(&keys),
            Msg::Quit => vec![Effect::Quit],
            Msg::Mouse(event) => self.mouse(event).into_iter().collect(),
            Msg::Queue(query, queued) => self.list(query, queued).into_iter().collect(),
            Msg::Ordered(ask, done) => self.ordered(&ask, done),
            Msg::Page(id, page) if self.listing().selected == Some(id) => self.show(page),
            other => {
                self.learn(other);
                Vec::new()
            }
        };
        // Only the selected case is ever on the screen, so no key can reach another.
        let selected = self.listing().selected;
        if self.open.as_ref().is_some_and(|open| Some(open.page.id) != selected) {
            self.close_case();
        }
        effects
    }

    pub fn close_case(&mut self) {
        let review = self.open.take().and_then(|open| Some(((self.seat, open.page.id), open.review?)));
        self.shelved_review =
            review.filter(|(_, review)| review.picks != Default::default()).or(self.shelved_review.take());
        self.leave_prompt();
        if matches!(self.mode, Mode::Policy(_)) {
            self.mode = Mode::Browse;
        }
    }

    fn ordered(&mut self, ask: &Ask, done: Result<()>) -> Vec<Effect> {
        match (ask, done) {
            (_, Err(error)) => self.say(Tone::Bad, error.in_full()),
            (Ask::Grant(_), _) => {
                self.say(Tone::Good, format!("The policy is in force. {} lists them all.", key_for(Action::Policies)))
            }
            (Ask::Revoke(_), _) => self.say(Tone::Good, "The policy is revoked."),
            (Ask::Reveal(..), _) => self.say(
                Tone::Good,
                format!("An approver has been asked. Once they agree, {} shows the values.", key_for(Action::Reveal)),
            ),
            (Ask::Handle(cases), _) if let (Some((_, handling)), Some(me)) = (cases.first(), self.me()) => {
                let of = if cases.len() > 1 { format!(" ({})", count(cases.len(), "case")) } else { String::new() };
                self.say(Tone::Good, format!("You {}{of}.", clip(&handling.deed(me), 70)))
            }
            (Ask::Lesson(..), _) => {
                self.say(Tone::Good, format!("The lesson is on the risk list, which {} shows.", key_for(Action::Risks)))
            }
            (Ask::RetireProbe(action, _), _) => self
                .say(Tone::Good, format!("New runs no longer probe {action}. `indoubt probes restore` undoes that.")),
            (Ask::Run(..) | Ask::Handle(_), _) => {}
        }
        let listing = matches!(&self.mode, Mode::Overlay(Overlay { subject: Subject::Policies(_), .. }));
        listing.then_some(Effect::Policies).into_iter().collect()
    }

    fn learn(&mut self, message: Msg) {
        match message {
            Msg::Paste(text) => self.paste(&text),
            Msg::Resize(size) => {
                self.size = size;
                self.lay_out();
            }
            Msg::Marked(tab, rows) => self.marked(tab, rows),
            Msg::Bulk(sheet, news) => self.bulk_news(sheet, news),
            Msg::Surveyed(of, found) => self.surveyed(of, found),
            Msg::Found(id, found) => self.jump(id, found),
            Msg::Raw(id, Ok(sections)) if self.listing().selected == Some(id) && matches!(self.mode, Mode::Browse) => {
                self.overlay(Subject::Raw(sections));
            }
            Msg::Item(id, Ok(item)) if self.listing().selected == Some(id) => {
                self.in_review(|review, _| review.read = Some(item));
            }
            Msg::Previewed(draft, preview) => self.previewed(draft, *preview),
            Msg::Policies(Ok(rows)) => self.list_policies(rows),
            Msg::Raw(_, Err(error))
            | Msg::Item(_, Err(error))
            | Msg::Policies(Err(error))
            | Msg::Exported(Err(error)) => self.say(Tone::Bad, error.in_full()),
            Msg::Hits(query, hits) if Some(&query) == self.search_query().as_ref() => self.finder.refresh(hits),
            Msg::Replay(run, replay) => {
                if let Some(player) = self.player.as_mut().filter(|player| player.run == run) {
                    player.take(replay);
                }
            }
            Msg::Frame(frame) => self.framed(frame),
            Msg::Revealed(about, found) => self.revealed(about, found),
            Msg::Exported(Ok(done)) => self.say(Tone::Good, done),
            Msg::Pulse(Ok(pulse)) => (self.store_trouble, self.pulse) = (None, Some(pulse)),
            Msg::Pulse(Err(error)) => self.store_trouble = Some(error),
            Msg::Ruled(id, ruled) => self.ruled(id, ruled),
            Msg::Shop(effects) => {
                self.shop = Some(effects);
                self.lay_out_overlay();
            }
            Msg::Tick
            | Msg::Keys(_)
            | Msg::Mouse(_)
            | Msg::Queue(..)
            | Msg::Quit
            | Msg::Page(..)
            | Msg::Raw(..)
            | Msg::Item(..)
            | Msg::Ordered(..)
            | Msg::Hits(..) => {}
        }
    }

    pub fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some((tone.note(text), self.now));
    }

    fn list(&mut self, query: QueueQuery, queued: Result<Queued>) -> Option<Effect> {
        let Queued { rows, sizes, counts } = match queued {
            _ if query != self.queue_query() => return None,
            Ok(queued) => queued,
            Err(error) => return self.store_trouble.replace(error).and(None),
        };
        let first = self.listing().rows.is_none() && !self.touched;
        let total = |counts: &[(_, usize)]| counts.iter().map(|(_, cases)| cases).sum::<usize>();
        let (asked, has_grown) = (Some((query.seat, query.filter)), total(&counts) > total(&self.counts));
        let rings = self.rings
            && has_grown
            && self.counted.0 == asked
            && self.now >= self.counted.1 + BETWEEN_RINGS
            && !self.shows_history();
        (self.counts, self.counted) = (counts, (asked, if rings { self.now } else { self.counted.1 }));
        self.sorting.sizes = rows.iter().map(|row| row.id).zip(sizes).collect();
        self.listings[self.tab].refresh(rows);
        if first && self.count(self.tab) == 0 {
            self.tab = (0..QUEUES.len()).find(|tab| self.count(*tab) > 0).unwrap_or(self.tab);
            self.touched = true;
        }
        rings.then_some(Effect::Ring)
    }

    fn show(&mut self, page: Result<Arc<Page>>) -> Vec<Effect> {
        let page = match page {
            Ok(page) => page,
            Err(error) => {
                self.unreadable = Some(error);
                return Vec::new();
            }
        };
        self.unreadable = None;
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
                let shelved =
                    self.shelved_review.take_if(|(key, _)| *key == (self.seat, page.id)).map(|(_, review)| review);
                let kept = earlier.take().and_then(|open| open.review).or(shelved);
                let review = page.batch.as_ref().map(|batch| match kept.filter(|_| page.open) {
                    Some(review) => review,
                    None => Review::of(batch),
                });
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

    fn ruled(&mut self, id: CaseId, ruled: Result<()>) {
        let Err(error) = ruled else { return self.shelved = self.shelved.take().filter(|prompt| prompt.page.id != id) };
        self.say(Tone::Bad, error.in_full());
        let Some(open) = self.open.as_mut().filter(|open| open.page.id == id) else { return };
        open.deciding = false;
        // Values that were refused come back to be corrected.
        let fits = |prompt: &mut Box<super::prompt::Prompt>| {
            (prompt.page.id, prompt.page.version) == (id, open.page.version) && !prompt.offer.fields.is_empty()
        };
        if let (Mode::Browse, Some(mut prompt)) = (&self.mode, self.shelved.take_if(fits)) {
            prompt.focus = prompt.focus.min(prompt.inputs.len() - 1);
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
        let Some(open) = &mut self.open else { return false };
        if rows == 0 || self.in_replay || self.palette.is_some() || matches!(self.mode, Mode::Overlay(_)) {
            open.shown_at = None;
            return false;
        }
        open.shown_at.get_or_insert(self.now);
        open.scroll = open.scroll.min(open.body.rows.len().saturating_sub(rows));
        let in_view = |end: &usize| (open.scroll..open.scroll + rows).contains(end);
        open.ends_seen.iter_mut().zip(&open.body.request_ends).for_each(|(seen, end)| *seen |= in_view(end));
        if let Mode::Prompt(prompt) = &mut self.mode {
            prompt.drawn = true;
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
            let (page, width) = (&open.page, geometry.case_width());
            match (&page.batch, &open.review) {
                (Some(batch), Some(review)) => {
                    let (body, list_top) =
                        layout::batch(page, batch, review, (width, geometry.items_in_view()), self.detail);
                    if let Some(end) = body.request_ends.first().filter(|_| std::mem::take(&mut open.seek_item)) {
                        open.scroll = (end + 1).saturating_sub(self.rows_drawn).min(list_top);
                    }
                    open.body = body;
                    open.offers = page.offers.iter().map(|offer| offer_with(offer, batch, &review.picks)).collect();
                }
                _ => {
                    open.body = layout::case(page, width, self.detail, geometry.stacked);
                    open.offers = page.offers.iter().map(|offer| (offer.clone(), None)).collect();
                }
            }
        }
        if let Some(player) = &mut self.player
            && let Some(frame) = player.current()
        {
            player.body = layout::replay::frame(frame, geometry.frame_width());
        }
        self.lay_out_overlay();
    }
}
