//! Takes a message into the model, and returns what has to be done as data.

use super::listing::QUEUES;
use super::model::{Ask, Content, Effect, Mode, Model, Msg, Overlay, QueueQuery, Queued};
use crate::domain::value::error::Result;
use crate::domain::value::text::{clip, count};
use crate::domain::value::time::{Span, Time};
use crate::operator::Tone;
use crate::render::JsonForm;
use crate::render::keymap::{Action, key_for};

const BETWEEN_RINGS: Span = Span::seconds(5);
const NOTICE_LASTS: Span = Span::seconds(8);

impl Model {
    pub fn update(&mut self, message: Msg, now: Time) -> Vec<Effect> {
        self.now = now;
        self.notice = self.notice.take().filter(|(_, at)| now < *at + NOTICE_LASTS);
        let was_in_items = self.is_in_items();
        let mut effects = match message {
            Msg::Keys(keys) => self.keys(&keys),
            Msg::Quit => vec![Effect::Quit],
            Msg::Mouse(event) => self.mouse(event).into_iter().collect(),
            Msg::Queue(query, queued) => self.list(query, queued).into_iter().collect(),
            Msg::Ordered(ask, done) => self.ordered(&ask, done),
            Msg::Page(id, page) if self.listing().selected == Some(id) => self.show(page, None),
            Msg::BatchPage(seat, page, review) if seat == self.seat && self.listing().selected == Some(page.id) => {
                self.show(Ok(page), Some(*review))
            }
            other => {
                self.learn(other);
                Vec::new()
            }
        };
        // After the keys, so that one that was pressed in the last moment still takes its decision back.
        if !effects.iter().any(|effect| matches!(effect, Effect::Quit)) {
            effects.extend(self.take_due());
        }
        effects.extend(self.own_cases.announce(self.now).filter(|_| self.notifies).map(Effect::Notify));
        // Only the selected case is ever on the screen, so no key can reach another.
        let selected = self.listing().selected;
        if self.open.as_ref().is_some_and(|open| Some(open.page.id) != selected) {
            self.close_case();
        }
        // A batch takes the whole screen while the keys are in it.
        if self.is_in_items() != was_in_items {
            self.open.iter_mut().filter(|_| was_in_items).for_each(|open| open.scroll = 0);
            self.lay_out();
        }
        effects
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
            (Ask::Teach(taught, _), _) => {
                let lesson = format!("{} {}", taught.tool, taught.lesson.in_words());
                self.say(Tone::Good, format!("For new calls, {lesson}. This case is still yours to decide."))
            }
            (Ask::Lesson(..), _) => {
                self.say(Tone::Good, format!("The lesson is on the risk list, which {} shows.", key_for(Action::Risks)))
            }
            (Ask::RetireProbe(action, _), _) => self
                .say(Tone::Good, format!("New runs no longer probe {action}. `indoubt probes restore` undoes that.")),
            (Ask::Run(..) | Ask::Handle(_), _) => {}
        }
        let listing = matches!(&self.mode, Mode::Overlay(Overlay { content: Content::Policies(_), .. }));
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
            Msg::Assignees(cases, found) => self.list_assignees(&cases, found),
            Msg::Bulk(sheet, news) => self.bulk_news(sheet, news),
            Msg::Surveyed(of, found) => self.surveyed(of, found),
            Msg::Found(id, found) => self.jump(id, found),
            Msg::Raw(id, Ok(sections)) if self.listing().selected == Some(id) && matches!(self.mode, Mode::Browse) => {
                self.overlay(Content::Raw(sections, JsonForm::Folded));
            }
            Msg::Item(id, Ok(item)) if self.listing().selected == Some(id) => {
                self.in_review(|review, _| review.read = Some(item));
            }
            Msg::Previewed(draft, preview) => self.previewed(draft, *preview),
            Msg::Policies(Ok(rows)) => self.list_policies(rows),
            Msg::Raw(_, Err(error))
            | Msg::Item(_, Err(error))
            | Msg::Policies(Err(error))
            | Msg::ReviewTrouble(error)
            | Msg::Exported(Err(error)) => self.say(Tone::Bad, error.in_full()),
            Msg::Hits(query, hits) if Some(&query) == self.search_query().as_ref() => self.finder.refresh(hits),
            Msg::Replay(run, replay) => {
                if let Some(player) = self.player.as_mut().filter(|player| player.run == run) {
                    player.take(replay);
                }
            }
            Msg::Writes(query, found) if Some(&query) == self.writes_query().as_ref() => {
                self.writes.refresh(found);
                self.lay_out();
            }
            Msg::WritePage(id, page) => {
                self.writes.take_page(id, page);
                self.lay_out();
            }
            Msg::Checked(id, checked) => {
                self.writes.checked = Some((id, checked.unwrap_or_else(|error| Tone::Bad.note(error.in_full()))));
                self.lay_out();
            }
            Msg::Incidents(rows) => self.incidents.refresh(rows),
            Msg::Incident(id, shown) => {
                self.incidents.take(id, shown);
                self.lay_out();
            }
            Msg::Prepared(asked_at, subject) => self.prepared(asked_at, subject),
            Msg::Repaired(repaired) => self.repaired(repaired),
            Msg::Frame(frame) => self.framed(frame),
            Msg::Revealed(about, found) => self.revealed(about, found),
            Msg::Exported(Ok(done)) => self.say(Tone::Good, done),
            Msg::Status(Ok(status)) => (self.store_trouble, self.status) = (None, Some(status)),
            Msg::Status(Err(error)) => self.store_trouble = Some(error),
            Msg::Ruled(id, ruled) => self.ruled(id, ruled),
            Msg::Edited(edited) => self.edited(edited),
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
            | Msg::BatchPage(..)
            | Msg::Raw(..)
            | Msg::Item(..)
            | Msg::Ordered(..)
            | Msg::Writes(..)
            | Msg::Hits(..) => {}
        }
    }

    pub fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some((tone.note(text), self.now));
    }

    fn list(&mut self, query: QueueQuery, queued: Result<Queued>) -> Option<Effect> {
        let Queued { rows, sizes, counts, own_cases } = match queued {
            _ if query != self.queue_query() => return None,
            Ok(queued) => queued,
            Err(error) => return self.store_trouble.replace(error).and(None),
        };
        self.own_cases.refresh(query.seat, own_cases);
        let first = self.listing().rows.is_none() && !self.touched;
        let total = |counts: &[(_, usize)]| counts.iter().map(|(_, cases)| cases).sum::<usize>();
        let asked = Some((query.seat, query.filter));
        let has_grown = total(&counts) > total(&self.counts);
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
}
