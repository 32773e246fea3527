//! Takes a message into the model, and returns what has to be done as data.

use std::sync::Arc;

use super::layout;
use super::listing::QUEUES;
use super::model::{Effect, Mode, Model, Msg, Open, Overlay, QueueQuery, Queued, Subject};
use super::view::Geometry;
use crate::desk::{Page, Tone};
use crate::domain::error::Result;
use crate::domain::ids::CaseId;
use crate::domain::time::{Span, Time};

const NOTICE_LASTS: Span = Span::seconds(8);

impl Model {
    pub fn update(&mut self, message: Msg, now: Time) -> Vec<Effect> {
        self.now = now;
        let effects = match message {
            Msg::Keys(keys) => self.keys(&keys),
            Msg::Quit => vec![Effect::Quit],
            Msg::Page(id, page) if self.listing().selected == Some(id) => self.show(page),
            other => {
                self.learn(other);
                Vec::new()
            }
        };
        // Only the selected case is ever on the screen, so no key can reach another.
        let selected = self.listing().selected;
        if self.open.take_if(|open| Some(open.page.id) != selected).is_some() {
            self.leave_prompt();
        }
        effects
    }

    fn learn(&mut self, message: Msg) {
        match message {
            Msg::Paste(text) => self.paste(&text),
            Msg::Resize(size) => {
                self.size = size;
                self.lay_out();
            }
            Msg::Tick => self.notice = self.notice.take().filter(|(_, at)| self.now < *at + NOTICE_LASTS),
            Msg::Drawn(rows) => self.drawn(rows),
            Msg::Queue(query, queued) => self.list(&query, queued),
            Msg::Raw(id, Ok(sections)) if self.listing().selected == Some(id) && matches!(self.mode, Mode::Browse) => {
                self.overlay(Subject::Raw(sections));
            }
            Msg::Raw(_, Err(error)) => self.say(Tone::Bad, error.in_full()),
            Msg::Pulse(Ok(alive)) => (self.store_trouble, self.no_worker) = (None, !alive),
            Msg::Pulse(Err(error)) => self.store_trouble = Some(error),
            Msg::Ruled(id, ruled) => self.ruled(id, ruled),
            Msg::Shop(effects) => {
                self.shop = Some(effects);
                self.lay_out_overlay();
            }
            Msg::Keys(_) | Msg::Quit | Msg::Page(..) | Msg::Raw(..) => {}
        }
    }

    pub fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some((tone.note(text), self.now));
    }

    fn list(&mut self, query: &QueueQuery, queued: Result<Queued>) {
        match queued {
            _ if *query != self.queue_query() => {}
            Err(error) => self.store_trouble = Some(error),
            Ok(Queued { rows, counts }) => {
                let first = self.listing().rows.is_none() && !self.touched;
                self.counts = counts;
                self.listings[self.tab].refresh(rows);
                if first && self.count(self.tab) == 0 {
                    self.tab = (0..QUEUES.len()).find(|tab| self.count(*tab) > 0).unwrap_or(self.tab);
                    self.touched = true;
                }
            }
        }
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
                *earlier = Some(Open {
                    page,
                    body: Default::default(),
                    scroll: 0,
                    ends_seen,
                    shown_at: None,
                    since,
                    deciding: false,
                });
                if self.leave_prompt() {
                    self.say(Tone::Warning, "The case changed while you were answering. Nothing was decided.");
                }
            }
        }
        self.lay_out();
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

    fn drawn(&mut self, rows: usize) {
        self.rows_drawn = rows;
        match (&mut self.mode, &mut self.open) {
            (Mode::Overlay(_), Some(open)) => open.shown_at = None,
            (_, Some(open)) if rows == 0 => open.shown_at = None,
            (mode, Some(open)) => {
                open.shown_at.get_or_insert(self.now);
                open.scroll = open.scroll.min(open.body.rows.len().saturating_sub(rows));
                for (seen, end) in open.ends_seen.iter_mut().zip(&open.body.request_ends) {
                    *seen |= (open.scroll..open.scroll + rows).contains(end);
                }
                if let Mode::Prompt(prompt) = mode {
                    prompt.drawn = true;
                }
            }
            (_, None) => {}
        }
    }

    pub fn overlay(&mut self, subject: Subject) {
        self.mode = Mode::Overlay(Overlay { subject, body: Default::default(), scroll: 0 });
        self.lay_out_overlay();
    }

    /// Wrapping a long request takes time, so it is done when something changes and not for each frame.
    pub fn lay_out(&mut self) {
        let geometry = Geometry::of(self);
        if let Some(open) = &mut self.open {
            open.body = layout::case(&open.page, geometry.case_width(), self.detail, geometry.stacked);
        }
        self.lay_out_overlay();
    }

    fn lay_out_overlay(&mut self) {
        let width = Geometry::of(self).overlay_width();
        if let Mode::Overlay(overlay) = &mut self.mode {
            overlay.body = match &overlay.subject {
                Subject::Help => layout::help(width, self.shop.is_some()),
                Subject::Raw(sections) => layout::raw(sections, width),
                Subject::Shop => layout::shop(self.shop.as_deref().unwrap_or_default(), width),
            };
        }
    }
}
