//! What each key does.

use crate::render::keymap::{InReplay, Triage};
use crate::render::review::Review;
use crossterm::event::{KeyEvent, KeyModifiers};

use super::dialogs::Survey;
use super::input::Input;
use super::listing::{Listing, QUEUES};
use super::model::{Content, Effect, Mode, Model, Overlay, Pane, Screen};
use crate::operator::Tone;
use crate::render::keymap::{self, Action, Motion, Press};
use crate::render::{Detail, JsonForm};

pub const PASTED: &str = "That looked like pasted text, so it did nothing.";

impl Model {
    pub(super) fn keys(&mut self, keys: &[KeyEvent]) -> Vec<Effect> {
        self.touched = true;
        self.notice = None;
        // Ctrl-C counts even at the end of a burst, as when it is pressed to get away from a stuck key.
        if keys.iter().any(|key| keymap::name_of(*key) == "^c") {
            return vec![Effect::Quit];
        }
        let alone = keys.len() == 1;
        let mut effects = Vec::new();
        for key in keys {
            let press = Press::of(*key);
            // Of a burst, only keys that move about are trusted. It ends at the first that does not.
            let moves = press.first().is_some_and(Action::only_moves);
            let asks = self.reveal_sheet().is_some_and(|sheet| sheet.asks());
            // A key with Ctrl is never text, so it takes a decision back even from inside a form.
            let takes_back = press.means(Action::TakeBack) && key.modifiers.contains(KeyModifiers::CONTROL);
            match &mut self.mode {
                _ if takes_back => effects.extend(self.take_back()),
                _ if self.question.is_some() => effects.extend(self.question_key(*key)),
                _ if self.assigning.is_some() => self.assigning_key(*key),
                _ if self.palette.is_some() => effects.extend(self.palette_key(*key, alone)),
                Mode::Overlay(Overlay { content: Content::Bulk(_), .. }) => effects.extend(self.bulk_key(*key, alone)),
                Mode::Overlay(Overlay { content: Content::Repair(_), .. }) => {
                    effects.extend(self.repair_key(*key, alone))
                }
                Mode::Overlay(_) if asks => effects.extend(self.reason_key(*key)),
                Mode::Filter(_) => self.filter_key(*key),
                Mode::Prompt(_) => effects.extend(self.prompt_key(*key, alone)),
                Mode::Policy(_) => effects.extend(self.policy_form_key(*key, alone)),
                Mode::Browse | Mode::Overlay(_) if !alone && !moves => {
                    let held = keys.iter().all(|other| other == key);
                    let refusal = self.arming.press(key.code, self.now, None).err().filter(|_| held);
                    self.say(Tone::Warning, refusal.unwrap_or(PASTED));
                    break;
                }
                Mode::Browse | Mode::Overlay(_) => {
                    effects.extend(self.policy_list_key(*key).unwrap_or_else(|| self.press(&press)))
                }
            }
        }
        effects
    }

    pub(super) fn press(&mut self, press: &Press) -> Option<Effect> {
        if let Some(effect) = self.survey_key(press) {
            return effect;
        }
        match self.mode {
            Mode::Overlay(_) => self.overlay_key(press),
            _ => self.browse_key(press),
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.palette.iter_mut().for_each(|palette| palette.selected = 0);
        self.assigning.iter_mut().for_each(|assigning| assigning.selected = 0);
        let line = self.question.as_mut().map(|it| &mut it.input).or(self.palette.as_mut().map(|it| &mut it.input));
        let line = line.or(self.assigning.as_mut().map(|it| &mut it.input));
        if let Some(input) = line {
            return input.paste(&text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
        match &mut self.mode {
            Mode::Overlay(Overlay { content: Content::Bulk(sheet), .. }) => sheet.paste(text),
            Mode::Overlay(Overlay { content: Content::Repair(sheet), .. }) => {
                sheet.form.iter_mut().for_each(|form| form.paste(text))
            }
            Mode::Prompt(prompt) if !prompt.form.wants_yes() => prompt.form.paste(text),
            Mode::Policy(form) if !form.wants_yes => form.inputs[form.focus].paste(text),
            Mode::Filter(input) => {
                input.paste(&text.split_whitespace().collect::<Vec<_>>().join(" "));
                let typed = input.text();
                self.set_filter(typed);
            }
            Mode::Overlay(Overlay { content: Content::Reveal(sheet), .. }) if sheet.asks() => {
                sheet.reason.paste(text);
                self.lay_out();
            }
            _ => self.say(Tone::Warning, PASTED),
        }
    }

    fn browse_key(&mut self, press: &Press) -> Option<Effect> {
        let of_screen = match self.screen {
            Screen::Queue => None,
            Screen::Writes => self.writes_key(press),
            Screen::Replay => self.replay_key(press),
            Screen::Incidents => self.incident_key(press),
        };
        if let Some(effect) = of_screen {
            return effect;
        }
        if let Some(action) = self.batch_action(press).filter(|_| self.screen == Screen::Queue) {
            return self.batch_key(press, action);
        }
        let action = press.first();
        match (action, press.key) {
            (Some(Action::Remedy(_) | Action::WaitUntil), _) => return self.remedy_key(press),
            // A key that means nothing is probably text, and the next letter must not decide a case.
            (None | Some(Action::Batch(_) | Action::Replay(_) | Action::Incident(_)), Some(key)) => {
                let _ = self.arming.press(key.code, self.now, None);
            }
            _ => self.arming.other_key(),
        }
        match action? {
            Action::Move(motion) if self.focus == Pane::Queue => {
                self.listings[self.tab].step(motion, &self.just_decided);
                self.unreadable = None;
            }
            Action::Move(motion) if self.is_in_items() => self.move_in_items(motion),
            Action::Move(motion) | Action::Scroll(motion) => self.scroll(motion),
            Action::Queue(tab) => self.go_to(tab),
            Action::WritesTab => self.open_writes_tab(),
            Action::IncidentsTab => self.open_screen(Screen::Incidents),
            Action::Correct => return self.begin_correction(),
            Action::HealthTab => self.open_survey(Survey::HEALTH),
            Action::Risks => self.open_survey(Survey::Risks),
            Action::Palette => self.palette = Some(Default::default()),
            Action::Triage(Triage::Group) if self.is_in_items() => self.rearrange(|review, _| review.next_grouping()),
            Action::Triage(Triage::Order) if self.is_in_items() => self.rearrange(|review, _| review.next_order()),
            // The queue is out of sight, so none of its cases is marked.
            Action::Triage(Triage::Mark | Triage::MarkAll) if self.is_in_items() => {}
            Action::Triage(action) => return self.triage(action),
            Action::Replay(InReplay::Export) if self.review().is_some() => return self.export_items(),
            Action::Team(action) => return self.team_key(action),
            action @ (Action::CopyId | Action::CopyCase) => return self.copy(action),
            Action::Bell => {
                self.rings ^= true;
                let words = if self.rings {
                    "The bell rings for new cases. `bell = true` in settings.toml keeps that."
                } else {
                    "The bell is off."
                };
                self.say(Tone::Plain, words);
            }
            Action::ReplayCase => self.replay_case(),
            Action::SameTarget => self.search_target(),
            Action::Reveal => return self.reveal(),
            Action::OtherPane => self.focus = if self.focus == Pane::Queue { Pane::Case } else { Pane::Queue },
            // What is typed next is a further part.
            Action::Filter => self.mode = Mode::Filter(Input::with(format!("{} ", self.filter_in_use()).trim_start())),
            Action::NewPolicy => self.draft_policy(),
            Action::Policies => return Some(Effect::Policies),
            Action::Back if self.is_in_items() && self.review().is_some_and(Review::is_arranged) => self.widen_items(),
            Action::Follow => self.follow(),
            Action::Back if self.focus == Pane::Case => self.focus = Pane::Queue,
            Action::Back if !self.sorting.marks.is_empty() => self.sorting.marks.clear(),
            Action::Back if self.filter.is_empty() && self.sorting.grouping.take().is_some() => {
                self.listings[self.tab].reset()
            }
            Action::Back => self.set_filter(String::new()),
            Action::Raw if self.enter_group() => {}
            Action::Raw => return self.listing().selected.map(Effect::Raw),
            Action::EqualFields => self.refold(|detail| detail.unfolded ^= true),
            Action::BeforeColumn => self.refold(|detail| detail.before ^= true),
            Action::NextTheme => {
                self.themes.rotate_left(1);
                self.say(
                    Tone::Plain,
                    format!("Theme: {}. To keep it, pass --theme or set it in settings.toml.", self.theme().name),
                );
            }
            Action::Help => self.overlay(Content::Help),
            Action::TakeBack => return self.take_back(),
            Action::Quit | Action::Colleague if !self.delayed.is_empty() => self.refuse_while_delayed(),
            Action::Quit if self.store_trouble.is_some() && !self.just_decided.is_empty() => self.say(
                Tone::Warning,
                "Your decision has not arrived yet. It goes once the connection is back. Ctrl-C quits anyway.",
            ),
            Action::Quit => return Some(Effect::Quit),
            Action::Colleague if self.seats.len() > 1 => {
                self.close_case();
                self.seat = (self.seat + 1) % self.seats.len();
                self.shelved = None;
                self.sorting.marks.clear();
                self.writes.unmark();
                self.last_decided = None;
                self.say(Tone::Plain, format!("You are now {}.", self.seats[self.seat].name));
            }
            Action::Shop if self.shop.is_some() => self.overlay(Content::Shop),
            Action::Colleague
            | Action::Shop
            | Action::Remedy(_)
            | Action::Batch(_)
            | Action::Replay(_)
            | Action::Writes(_)
            | Action::Incident(_)
            | Action::WaitUntil
            | Action::RetireProbe
            | Action::RevokePolicy => {}
        }
        None
    }

    fn copy(&mut self, action: Action) -> Option<Effect> {
        let page = self.open.as_ref().map(|open| &open.page);
        let (what, text) = match (self.screen, action == Action::CopyId) {
            (Screen::Queue, true) => ("The case's id", page?.id.to_string()),
            (Screen::Queue, false) => ("The case", crate::render::as_shown(page?, &[], self.now).join("\n")),
            (Screen::Writes, true) => ("The write's id", self.writes.row()?.id.to_string()),
            (Screen::Writes, false) => ("The answer for the customer", self.writes.page()?.answer.clone()),
            (Screen::Incidents, _) => ("The incident's id", self.incidents.selected?.to_string()),
            (Screen::Replay, _) => {
                ("The run's id", self.player.as_ref().map(|it| it.run).or(self.finder.selected)?.to_string())
            }
        };
        self.say(Tone::Good, format!("{what} was sent to your terminal's clipboard."));
        Some(Effect::Copy(text))
    }

    pub(super) fn open_screen(&mut self, screen: Screen) {
        if std::mem::replace(&mut self.screen, screen) != screen {
            self.focus = Pane::Queue;
        }
    }

    pub(super) fn go_to(&mut self, tab: usize) {
        self.mode = Mode::Browse;
        self.open_screen(Screen::Queue);
        if tab != self.tab {
            self.tab = tab;
            self.focus = Pane::Queue;
            self.unreadable = None;
            self.listings[tab].reset();
            self.sorting.marks.clear();
        }
    }

    fn follow(&mut self) {
        let Some((id, kind)) = self.open.as_ref().and_then(|open| open.page.next_case) else {
            return self.say(Tone::Plain, "This run has no other open case.");
        };
        self.focus = Pane::Queue;
        self.set_filter(String::new());
        self.go_to(QUEUES.iter().position(|queue| queue.holds.kinds().contains(&kind)).unwrap_or(self.tab));
        self.listings[self.tab] = Listing::at(id);
        self.sorting.grouping = None;
    }

    fn reform_raw(&mut self, wanted: JsonForm) {
        if let Mode::Overlay(Overlay { content: Content::Raw(_, form), .. }) = &mut self.mode {
            *form = form.toggle(wanted);
            self.lay_out_overlay();
        }
    }

    fn refold(&mut self, change: fn(&mut Detail)) {
        change(&mut self.detail);
        self.lay_out();
    }

    pub(super) fn scroll(&mut self, motion: Motion) {
        let (scroll, body) = match (&mut self.mode, self.screen, &mut self.open, &mut self.player) {
            (Mode::Overlay(overlay), ..) => (&mut overlay.scroll, &overlay.body),
            (_, Screen::Queue, Some(open), _) => (&mut open.scroll, &open.body),
            (_, Screen::Replay, _, Some(player)) => (&mut player.scroll, &player.body),
            (_, Screen::Writes, ..) => (&mut self.writes.scroll, &self.writes.body),
            (_, Screen::Incidents, ..) => (&mut self.incidents.scroll, &self.incidents.body),
            (_, Screen::Queue | Screen::Replay, ..) => return,
        };
        let length = body.rows.len();
        *scroll = motion.from(*scroll, length.saturating_sub(self.rows_drawn), self.rows_drawn);
    }

    fn overlay_key(&mut self, press: &Press) -> Option<Effect> {
        match press.first() {
            Some(Action::Palette) => self.palette = Some(Default::default()),
            Some(Action::TakeBack) => return self.take_back(),
            Some(Action::EqualFields) => self.reform_raw(JsonForm::Whole),
            Some(Action::BeforeColumn) => self.reform_raw(JsonForm::Exact),
            // Health is a tab like the others, and a command that was chosen by name is meant.
            Some(
                action @ (Action::Queue(_)
                | Action::WritesTab
                | Action::IncidentsTab
                | Action::HealthTab
                | Action::Risks
                | Action::Quit
                | Action::Help
                | Action::NextTheme),
            ) if self.survey().is_some() || press.key.is_none() => {
                if action != Action::NextTheme {
                    self.mode = Mode::Browse;
                }
                return self.browse_key(press);
            }
            Some(Action::Move(motion) | Action::Scroll(motion)) => self.scroll(motion),
            Some(
                Action::Back
                | Action::Quit
                | Action::Raw
                | Action::Help
                | Action::Shop
                | Action::Policies
                | Action::ReplayCase
                | Action::Reveal,
            ) => self.mode = Mode::Browse,
            Some(Action::Remedy(_) | Action::WaitUntil) => {
                self.say(Tone::Warning, "A case is decided only while it is shown. Esc goes back to it.")
            }
            _ => {}
        }
        None
    }
}
