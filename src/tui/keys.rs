//! What each key does.

use crossterm::event::{KeyCode, KeyEvent};

use super::input::Input;
use super::keymap::{self, Action, InReplay, Motion, key_for};
use super::listing::{Listing, QUEUES};
use super::model::{Effect, Mode, Model, Overlay, Pane, Subject};
use super::prompt::{Answer, Prompt};
use crate::desk::{Choice, Tone};
use crate::domain::case::Remedy;
use crate::domain::decision::Via;
use crate::domain::text::sentence;

const PASTED: &str = "That looked like pasted text, so it did nothing.";

impl Model {
    pub(super) fn keys(&mut self, keys: &[KeyEvent]) -> Vec<Effect> {
        (self.touched, self.notice) = (true, None);
        let (alone, mut effects) = (keys.len() == 1, Vec::new());
        for key in keys {
            let action = keymap::actions(*key).next();
            if keymap::name_of(*key) == "^c" {
                return vec![Effect::Quit];
            }
            // Of a burst, only keys that move about are trusted. It ends at the first that does not.
            let moves = matches!(
                action,
                Some(
                    Action::Move(_)
                        | Action::Scroll(_)
                        | Action::Queue(_)
                        | Action::ReplayTab
                        | Action::Replay(InReplay::Trouble { .. })
                        | Action::Filter
                        | Action::Back
                        | Action::OtherPane
                )
            );
            let asks = self.reveal_sheet().is_some_and(|sheet| sheet.asks());
            match &mut self.mode {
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
                Mode::Overlay(_) => match self.policy_list_key(*key) {
                    Some(effect) => effects.extend(effect),
                    None => self.overlay_key(action),
                },
                Mode::Browse => effects.extend(self.browse_key(*key, action)),
            }
        }
        effects
    }

    pub(super) fn paste(&mut self, text: &str) {
        match &mut self.mode {
            Mode::Prompt(prompt) if !prompt.wants_yes() => prompt.paste(text),
            Mode::Policy(form) if !form.wants_yes => form.inputs[form.focus].paste(text),
            Mode::Filter(input) => {
                input.paste(&text.split_whitespace().collect::<Vec<_>>().join(" "));
                let typed = input.text();
                self.set_filter(typed);
            }
            Mode::Overlay(Overlay { subject: Subject::Reveal(sheet), .. }) if sheet.asks() => {
                sheet.reason.paste(text);
                self.lay_out();
            }
            _ => self.say(Tone::Warning, PASTED),
        }
    }

    fn browse_key(&mut self, key: KeyEvent, action: Option<Action>) -> Option<Effect> {
        if let Some(effect) = self.in_replay.then(|| self.replay_key(key)).flatten() {
            return effect;
        }
        if let Some(action) = self.batch_action(key).filter(|_| !self.in_replay) {
            return self.batch_key(key, action);
        }
        match action {
            Some(Action::Remedy(_)) => return self.remedy_key(key),
            // A key that means nothing is probably text, and the next letter must not decide a case.
            None | Some(Action::Batch(_) | Action::Replay(_)) => drop(self.arming.press(key.code, self.now, None)),
            Some(_) => self.arming.other_key(),
        }
        match action? {
            Action::Move(motion) if self.focus == Pane::Queue => {
                self.listings[self.tab].step(motion);
                self.unreadable = None;
            }
            Action::Move(motion) if self.is_in_items() => self.move_in_items(motion),
            Action::Move(motion) | Action::Scroll(motion) => self.scroll(motion),
            Action::Queue(tab) => self.go_to(tab),
            Action::ReplayTab => self.open_replay_tab(),
            Action::ReplayCase => self.replay_case(),
            Action::SameTarget => self.search_target(),
            Action::Reveal => return self.reveal(),
            Action::OtherPane => self.focus = if self.focus == Pane::Queue { Pane::Case } else { Pane::Queue },
            Action::Filter => self.mode = Mode::Filter(Input::with(self.filter_in_use())),
            Action::NewPolicy => self.draft_policy(),
            Action::Policies => return Some(Effect::Policies),
            Action::Back if self.is_in_items() && !self.filter_in_use().is_empty() => self.set_filter(String::new()),
            Action::Follow => self.follow(),
            Action::Back if self.focus == Pane::Case => self.focus = Pane::Queue,
            Action::Back => self.set_filter(String::new()),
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
            Action::Help => self.overlay(Subject::Help),
            Action::Quit => return Some(Effect::Quit),
            Action::Colleague if self.seats.len() > 1 => {
                self.close_case();
                (self.seat, self.shelved) = ((self.seat + 1) % self.seats.len(), None);
                self.say(Tone::Plain, format!("You are now {}.", self.seats[self.seat]));
            }
            Action::Shop if self.shop.is_some() => self.overlay(Subject::Shop),
            Action::Colleague
            | Action::Shop
            | Action::Remedy(_)
            | Action::Batch(_)
            | Action::Replay(_)
            | Action::RevokePolicy => {}
        }
        None
    }

    fn go_to(&mut self, tab: usize) {
        if std::mem::take(&mut self.in_replay) {
            self.focus = Pane::Queue;
        }
        if tab != self.tab {
            (self.tab, self.focus, self.unreadable) = (tab, Pane::Queue, None);
            self.listings[tab].reset();
        }
    }

    fn follow(&mut self) {
        let Some((id, kind)) = self.open.as_ref().and_then(|open| open.page.next_case) else {
            return self.say(Tone::Plain, "This run has no other open case.");
        };
        self.focus = Pane::Queue;
        self.set_filter(String::new());
        self.go_to(QUEUES.iter().position(|queue| queue.kinds.contains(&kind)).unwrap_or(self.tab));
        self.listings[self.tab] = Listing::at(id);
    }

    fn refold(&mut self, change: fn(&mut super::layout::Detail)) {
        change(&mut self.detail);
        self.lay_out();
    }

    fn scroll(&mut self, motion: Motion) {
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

    fn overlay_key(&mut self, action: Option<Action>) {
        match action {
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
    }

    fn filter_key(&mut self, key: KeyEvent) {
        let Mode::Filter(input) = &mut self.mode else { return };
        let typed = match key.code {
            KeyCode::Esc => String::new(),
            KeyCode::Enter | KeyCode::Down | KeyCode::Tab => input.text(),
            _ => {
                input.key(key);
                let typed = input.text();
                return self.set_filter(typed);
            }
        };
        (self.mode, self.focus) = (Mode::Browse, if self.is_in_items() { Pane::Case } else { Pane::Queue });
        self.set_filter(typed);
    }

    /// In the reviewer's tab the filter is a search. Inside a batch it is on the items, and elsewhere on the queues.
    fn filter_in_use(&self) -> &str {
        if self.in_replay {
            return &self.finder.query;
        }
        let items = self.open.as_ref().and_then(|open| open.review.as_ref()).filter(|_| self.is_in_items());
        items.map_or(&self.filter, |review| &review.filter)
    }

    fn set_filter(&mut self, filter: String) {
        if self.in_replay {
            self.search(filter);
        } else if self.is_in_items() {
            self.in_review(|review, _| review.filter = filter);
        } else if filter != self.filter {
            self.filter = filter;
            self.listings.iter_mut().for_each(Listing::reset);
        }
    }

    fn remedy_key(&mut self, key: KeyEvent) -> Option<Effect> {
        match self.prompt_for(key) {
            Ok(prompt) if prompt.asks_nothing() => return self.decide(&prompt),
            Ok(prompt) => self.mode = Mode::Prompt(prompt),
            Err(why) => self.say(Tone::Warning, why),
        }
        None
    }

    /// The prompt for the remedy that `key` means on the case that is shown, or why there is none.
    fn prompt_for(&mut self, key: KeyEvent) -> Result<Box<Prompt>, String> {
        let armed = self.arming.press(key.code, self.now, self.open.as_ref().and_then(|open| open.shown_at));
        let open = self.open.as_ref().ok_or("No case is shown, so that key did nothing.")?;
        let page = &open.page;
        if !page.open {
            return Err(format!("{} Nothing was decided.", page.situation.first().map_or("", |closed| &closed.text)));
        }
        armed?;
        if open.deciding || page.waiting.is_some() {
            return Err("A decision on this case is recorded, and waits for a worker.".into());
        }
        let means = |remedy| keymap::actions(key).any(|action| action == Action::Remedy(remedy));
        let (offer, not_yet) =
            open.offers.iter().find(|(offer, _)| means(offer.remedy)).ok_or("This case has no remedy on that key.")?;
        if let Some(why) = offer.bar.as_ref().or(not_yet.as_ref()) {
            return Err(sentence(why));
        }
        if offer.remedy == Remedy::Approve && open.ends_seen.contains(&false) {
            return Err(format!(
                "Read to the end of the request first: {} scrolls down.",
                key_for(Action::Scroll(Motion::PageDown))
            ));
        }
        let mut prompt = Box::new(Prompt::new(page.clone(), offer.clone()));
        let same = |earlier: &mut Box<Prompt>| {
            (earlier.page.id, earlier.offer.remedy, &earlier.offer.fields) == (page.id, offer.remedy, &offer.fields)
        };
        if let Some(earlier) = self.shelved.take_if(same).filter(|earlier| earlier.inputs.len() == prompt.inputs.len())
        {
            prompt.inputs = earlier.inputs;
        }
        Ok(prompt)
    }

    fn prompt_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let Mode::Prompt(prompt) = &mut self.mode else { return None };
        if let (Some(Action::Scroll(motion)), KeyCode::PageUp | KeyCode::PageDown) =
            (keymap::actions(key).next(), key.code)
        {
            self.scroll(motion);
            return None;
        }
        // What is typed here counts against the next remedy key, like any text.
        let _ = self.arming.press(key.code, self.now, None);
        match prompt.key(key, alone) {
            Answer::Pending => {}
            Answer::Refused(why) => self.say(Tone::Warning, why),
            Answer::Cancelled => self.mode = Mode::Browse,
            Answer::Given => {
                let prompt = prompt.clone();
                self.leave_prompt();
                return self.decide(&prompt);
            }
        }
        None
    }

    fn decide(&mut self, prompt: &Prompt) -> Option<Effect> {
        let open = self.open.as_mut()?;
        let spent = self.now - std::mem::replace(&mut open.since, self.now);
        open.deciding = true;
        let (remedy, mut picks) =
            (prompt.offer.remedy, open.review.as_ref().map(|review| review.picks.clone()).unwrap_or_default());
        picks.left_out.retain(|_| remedy == Remedy::Approve);
        let choice =
            Choice { set: prompt.values(), picks, spent, ..Choice::new(remedy, prompt.reason(), Via::Workbench) };
        Some(Effect::Decide(prompt.page.clone(), choice.into()))
    }
}
