//! From a remedy's key to a decision on the case that is shown.

use super::batch_keys::item_to_edit;
use crate::operator::Picks;
use crossterm::event::{KeyCode, KeyEvent};

use super::form::{Answer, Form, OPEN_EDITOR};
use super::model::{Content, Effect, Mode, Model, Overlay};
use super::prompt::Prompt;
use super::team::taken_by;
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Via;
use crate::domain::value::error;
use crate::domain::value::text::sentence;
use crate::operator::{Choice, Safeguard, Tone};
use crate::render::keymap::{self, Action, Motion, Press, key_for};

impl Model {
    pub(super) fn remedy_key(&mut self, press: &Press) -> Option<Effect> {
        if !self.sorting.marks.is_empty() {
            return self.begin_bulk(press).map_err(|why| self.say(Tone::Warning, why)).ok();
        }
        match self.prompt_for(press) {
            Ok(prompt) if prompt.form.asks_nothing() => return self.decide(&prompt),
            Ok(prompt) => self.mode = Mode::Prompt(prompt),
            Err(why) => self.say(Tone::Warning, why),
        }
        None
    }

    /// The prompt for the remedy that `press` means on the case that is shown, or why there is none.
    fn prompt_for(&mut self, press: &Press) -> Result<Box<Prompt>, String> {
        let shown_at = self.open.as_ref().and_then(|open| open.shown_at);
        let armed = press.key.iter().try_for_each(|key| self.arming.press(key.code, self.now, shown_at));
        let open = self.open.as_ref().ok_or("No case is shown, so that key did nothing.")?;
        let page = &open.page;
        if !page.open {
            return Err(format!("{} Nothing was decided.", page.situation.first().map_or("", |closed| &closed.text)));
        }
        armed?;
        if self.is_delayed(page.id) {
            let key = key_for(Action::TakeBack);
            return Err(format!("Your decision on this case is about to be handed in. {key} takes it back."));
        }
        if open.deciding || page.waiting.is_some() {
            return Err("A decision on this case is recorded, and waits for a worker.".into());
        }
        let waits_until = press.means(Action::WaitUntil);
        let means = |remedy| press.means(Action::Remedy(remedy)) || (waits_until && remedy == Remedy::Wait);
        let (offer, not_yet) =
            open.offers.iter().find(|(offer, _)| means(offer.remedy)).ok_or("This case has no remedy on that key.")?;
        if let Some(why) = offer.bar.as_ref().or(not_yet.as_ref()) {
            return Err(sentence(why));
        }
        if let Some(claim) = self.held_by_another().filter(|_| offer.remedy != Remedy::Probe) {
            return Err(taken_by(claim));
        }
        if offer.remedy == Remedy::Approve && open.ends_seen.contains(&false) {
            return Err(format!(
                "Read to the end of the request first: {} scrolls down.",
                key_for(Action::Scroll(Motion::PageDown))
            ));
        }
        if waits_until {
            return Ok(Prompt::wait_until(page.clone(), offer.clone()).into());
        }
        let mut prompt = Box::new(match page.batch.as_ref().zip(open.review.as_ref()) {
            Some((batch, review)) if offer.remedy == Remedy::Edit => {
                Prompt::edit_item(page.clone(), offer.clone(), item_to_edit(batch, review)?)
            }
            _ => Prompt::new(page.clone(), offer.clone()),
        });
        // Enter in the palette must not be all that it takes.
        if let (None, Safeguard::Nothing { reason }) = (press.key, &offer.guard) {
            prompt.form.safeguard = Safeguard::Yes { reason: reason.clone() };
        }
        let same = |earlier: &mut Box<Prompt>| {
            (earlier.page.id, earlier.remedy, &earlier.form.fields) == (page.id, offer.remedy, &prompt.form.fields)
        };
        if let Some(earlier) =
            self.shelved.take_if(same).filter(|earlier| earlier.form.inputs.len() == prompt.form.inputs.len())
        {
            prompt.form.inputs = earlier.form.inputs;
        }
        Ok(prompt)
    }

    pub(super) fn prompt_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let Mode::Prompt(prompt) = &mut self.mode else { return None };
        if let (Some(Action::Scroll(motion)), KeyCode::PageUp | KeyCode::PageDown) =
            (keymap::actions(key).next(), key.code)
        {
            self.scroll(motion);
            return None;
        }
        if keymap::name_of(key) == OPEN_EDITOR {
            return self.open_editor();
        }
        // What is typed here counts against the next remedy key, like any text.
        let _ = self.arming.press(key.code, self.now, None);
        match prompt.form.key(key, alone) {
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

    fn form_in_use(&mut self) -> Option<&mut Form> {
        match &mut self.mode {
            Mode::Prompt(prompt) => Some(&mut prompt.form),
            Mode::Overlay(Overlay { content: Content::Repair(sheet), .. }) => sheet.form.as_mut(),
            _ => None,
        }
    }

    pub(super) fn open_editor(&mut self) -> Option<Effect> {
        // The workbench stands still while the editor runs, and would hand nothing in.
        if !self.delayed.is_empty() {
            self.refuse_while_delayed();
            return None;
        }
        let form = self.form_in_use()?;
        Some(Effect::Edit(form.inputs.get(form.focus)?.text()))
    }

    pub(super) fn edited(&mut self, edited: error::Result<String>) {
        match (edited, self.form_in_use()) {
            (Ok(text), Some(form)) => form.replace_input(&text),
            (Ok(_), None) => {}
            (Err(error), _) => self.say(Tone::Bad, error.in_full()),
        }
    }

    fn decide(&mut self, prompt: &Prompt) -> Option<Effect> {
        let open = self.open.as_mut()?;
        let spent = self.now - std::mem::replace(&mut open.since, self.now);
        open.deciding = true;
        let remedy = prompt.remedy;
        if remedy != Remedy::Probe {
            self.just_decided.insert(prompt.page.id);
        }
        self.last_decided = Some(prompt.page.id);
        let mut picks = open.review.as_ref().map(|review| review.picks.clone()).unwrap_or_default();
        if remedy != Remedy::Approve {
            picks = Picks { opened: picks.opened, ..Picks::default() };
        }
        let choice = Choice {
            set: prompt.form.values(),
            in_whole_units: true,
            picks,
            item: prompt.item.as_ref().map(|item| item.step),
            spent,
            ..Choice::new(remedy, prompt.reason(), Via::Workbench)
        };
        let page = &prompt.page;
        let effect = Effect::Decide(page.clone(), choice.into());
        if !page.sends_for_good(remedy) {
            return Some(effect);
        }
        self.delay(format!("{} · {}", prompt.label, page.title), vec![page.id], effect)
    }
}
