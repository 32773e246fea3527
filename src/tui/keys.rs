//! What each key does.

use crossterm::event::{KeyEvent, KeyModifiers};

use super::dialogs::Survey;
use super::input::Input;
use super::listing::{Listing, QUEUES};
use super::model::{Content, Effect, Mode, Model, Overlay, Pane};
use crate::operator::Tone;
use crate::render::Detail;
use crate::render::keymap::{self, Action, Motion, Press};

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
                _ if takes_back => self.take_back(),
                _ if self.question.is_some() => effects.extend(self.question_key(*key)),
                _ if self.palette.is_some() => effects.extend(self.palette_key(*key, alone)),
                Mode::Overlay(Overlay { content: Content::Bulk(_), .. }) => effects.extend(self.bulk_key(*key, alone)),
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
        let line = self.question.as_mut().map(|it| &mut it.input).or(self.palette.as_mut().map(|it| &mut it.input));
        if let Some(input) = line {
            return input.paste(&text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
        match &mut self.mode {
            Mode::Overlay(Overlay { content: Content::Bulk(sheet), .. }) => sheet.paste(text),
            Mode::Prompt(prompt) if !prompt.wants_yes() => prompt.paste(text),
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
        if let Some(effect) = self.in_replay.then(|| self.replay_key(press)).flatten() {
            return effect;
        }
        if let Some(action) = self.batch_action(press).filter(|_| !self.in_replay) {
            return self.batch_key(press, action);
        }
        let action = press.first();
        match (action, press.key) {
            (Some(Action::Remedy(_)), _) => return self.remedy_key(press),
            // A key that means nothing is probably text, and the next letter must not decide a case.
            (None | Some(Action::Batch(_) | Action::Replay(_)), Some(key)) => {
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
            Action::ReplayTab => self.open_replay_tab(),
            Action::HealthTab => self.open_survey(Survey::HEALTH),
            Action::Risks => self.open_survey(Survey::Risks),
            Action::Palette => self.palette = Some(Default::default()),
            Action::Triage(action) => return self.triage(action),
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
            Action::Back if self.is_in_items() && !self.filter_in_use().is_empty() => self.set_filter(String::new()),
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
            Action::TakeBack => self.take_back(),
            Action::Quit | Action::Colleague if !self.delayed.is_empty() => self.refuse_while_delayed(),
            Action::Quit => return Some(Effect::Quit),
            Action::Colleague if self.seats.len() > 1 => {
                self.close_case();
                self.seat = (self.seat + 1) % self.seats.len();
                self.shelved = None;
                self.sorting.marks.clear();
                self.say(Tone::Plain, format!("You are now {}.", self.seats[self.seat].name));
            }
            Action::Shop if self.shop.is_some() => self.overlay(Content::Shop),
            Action::Colleague
            | Action::Shop
            | Action::Remedy(_)
            | Action::Batch(_)
            | Action::Replay(_)
            | Action::RetireProbe
            | Action::RevokePolicy => {}
        }
        None
    }

    fn copy(&mut self, action: Action) -> Option<Effect> {
        let (what, text) = match self.open.as_ref().filter(|_| !self.in_replay).map(|open| &open.page) {
            Some(page) if action == Action::CopyId => ("The case's id", page.id.to_string()),
            Some(page) => ("The case", crate::render::as_shown(page, &[], self.now).join("\n")),
            None => (
                "The run's id",
                self.player.as_ref().map(|it| it.run).or(self.finder.selected).filter(|_| self.in_replay)?.to_string(),
            ),
        };
        self.say(Tone::Good, format!("{what} was sent to your terminal's clipboard."));
        Some(Effect::Copy(text))
    }

    pub(super) fn go_to(&mut self, tab: usize) {
        self.mode = Mode::Browse;
        if std::mem::take(&mut self.in_replay) {
            self.focus = Pane::Queue;
        }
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

    fn refold(&mut self, change: fn(&mut Detail)) {
        change(&mut self.detail);
        self.lay_out();
    }

    pub(super) fn scroll(&mut self, motion: Motion) {
        let (scroll, length) = match (&mut self.mode, &mut self.open) {
            (Mode::Overlay(overlay), _) => (&mut overlay.scroll, overlay.body.rows.len()),
            _ if self.in_replay => match &mut self.player {
                Some(player) => (&mut player.scroll, player.body.rows.len()),
                None => return,
            },
            (_, Some(open)) => (&mut open.scroll, open.body.rows.len()),
            (_, None) => return,
        };
        *scroll = motion.from(*scroll, length.saturating_sub(self.rows_drawn), self.rows_drawn);
    }

    fn overlay_key(&mut self, press: &Press) -> Option<Effect> {
        match press.first() {
            Some(Action::Palette) => self.palette = Some(Default::default()),
            Some(Action::TakeBack) => self.take_back(),
            // Health is a tab like the others, and a command that was chosen by name is meant.
            Some(
                action @ (Action::Queue(_)
                | Action::ReplayTab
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
            Some(Action::Remedy(_)) => {
                self.say(Tone::Warning, "A case is decided only while it is shown. Esc goes back to it.")
            }
            _ => {}
        }
        None
    }
}
