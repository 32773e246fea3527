//! The sheet on which one remedy is applied to the marked cases.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialogs::{BulkNews, BulkSheet, Stage};
use super::form::Answer;
use super::model::{Content, Effect, Mode, Model, Overlay};
use super::prompt::Prompt;
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Via;
use crate::domain::value::error::Result;
use crate::domain::value::text::count;
use crate::domain::value::time::Time;
use crate::operator::{Choice, Safeguard, Tone};
use crate::render::keymap::{Action, Motion, Press, key_for};

impl Model {
    pub fn bulk_sheet(&mut self) -> Option<&mut BulkSheet> {
        if let Mode::Overlay(Overlay { content: Content::Bulk(sheet), .. }) = &mut self.mode {
            Some(sheet)
        } else {
            None
        }
    }

    /// Where a key means several remedies, the marked case that is shown says which, or else the first that has one.
    pub(super) fn begin_bulk(&mut self, press: &Press) -> Result<Effect, String> {
        press.key.iter().try_for_each(|key| self.arming.press(key.code, self.now, Some(Time::default())))?;
        if press.means(Action::WaitUntil) {
            return Err(format!(
                "That is for one case. {} lets the marked ones wait.",
                key_for(Action::Remedy(Remedy::Wait))
            ));
        }
        let marks = &self.sorting.marks;
        let shown_first = self.listing().selected.and_then(|id| marks.get(&id)).into_iter().chain(marks.values());
        let remedy = shown_first.flat_map(|row| &row.remedies).find(|remedy| press.means(Action::Remedy(**remedy)));
        let remedy = *remedy.ok_or("No marked case has a remedy on that key.")?;
        let rows = Vec::from_iter(marks.values().cloned());
        self.overlay(Content::Bulk(
            BulkSheet { opened_at: self.now, remedy, stage: Stage::Reading(0, rows.len()) }.into(),
        ));
        Ok(Effect::PlanBulk(self.now, rows, remedy))
    }

    pub(super) fn bulk_news(&mut self, opened_at: Time, news: BulkNews) {
        let Some(sheet) = self.bulk_sheet().filter(|sheet| sheet.opened_at == opened_at) else { return };
        match (news, &mut sheet.stage) {
            (BulkNews::Read(now), Stage::Reading(read, _)) => *read = now,
            (BulkNews::Planned(Ok(bulk)), stage) => {
                let prompt =
                    bulk.pages().next().zip(bulk.offer()).map(|(page, offer)| Prompt::new(page.clone(), offer).into());
                let requests =
                    bulk.pages().filter(|_| bulk.remedy == Remedy::Approve).map(|page| page.requests.len()).sum();
                *stage = Stage::Asking { bulk, prompt, shown_at: None, ends_seen: vec![false; requests] };
            }
            (BulkNews::Planned(Err(error)), _) => {
                self.mode = Mode::Browse;
                self.say(Tone::Bad, error.in_full());
            }
            (BulkNews::Fates(now), Stage::Running(_, fates)) => *fates = now,
            _ => {}
        }
        self.lay_out();
    }

    pub(super) fn bulk_drawn(&mut self, rows: usize) {
        let Mode::Overlay(Overlay { content: Content::Bulk(sheet), body, scroll }) = &mut self.mode else { return };
        if let (Stage::Asking { prompt: Some(prompt), shown_at, ends_seen, .. }, 1..) = (&mut sheet.stage, rows) {
            prompt.form.drawn = true;
            *scroll = body.rows.len().saturating_sub(rows).min(*scroll);
            shown_at.get_or_insert(self.now);
            ends_seen
                .iter_mut()
                .zip(&body.request_ends)
                .for_each(|(seen, end)| *seen |= (*scroll..*scroll + rows).contains(end));
        }
    }

    pub(super) fn bulk_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let press = Press::of(key);
        let now = self.now;
        let _ = self.arming.press(key.code, now, None);
        let sheet = self.bulk_sheet()?;
        let is_typing = matches!(&sheet.stage, Stage::Asking { prompt: Some(prompt), .. } if !prompt.form.wants_yes());
        let refusal = match (press.first(), &mut sheet.stage) {
            (Some(Action::Move(motion) | Action::Scroll(motion)), _)
                if !is_typing || matches!(key.code, KeyCode::PageUp | KeyCode::PageDown) =>
            {
                self.scroll(motion);
                return None;
            }
            (_, Stage::Asking { bulk, prompt: Some(prompt), shown_at, ends_seen }) => match prompt.form.key(key, alone)
            {
                Answer::Pending => return None,
                Answer::Cancelled => None,
                Answer::Refused(why) => Some(why.to_owned()),
                Answer::Given if !alone || !super::safeguard::is_armed(*shown_at, now) => {
                    Some(super::safeguard::TOO_SOON.into())
                }
                Answer::Given if ends_seen.contains(&false) => Some(format!(
                    "Read every request to its end first: {} scrolls down.",
                    key_for(Action::Scroll(Motion::PageDown))
                )),
                Answer::Given => {
                    let reason = if matches!(prompt.form.safeguard, Safeguard::Reason { .. }) {
                        prompt.reason()
                    } else {
                        String::new()
                    };
                    let choice =
                        Choice { spent: now - sheet.opened_at, ..Choice::new(sheet.remedy, reason, Via::Bulk) };
                    let effect = Effect::DecideBulk(sheet.opened_at, bulk.clone(), choice.into());
                    let sends_for_good = bulk.pages().any(|page| page.sends_for_good(bulk.remedy));
                    let cases: Vec<_> = bulk.pages().map(|page| page.id).collect();
                    let what = format!("{} · {}", prompt.label, count(cases.len(), "case"));
                    sheet.stage = Stage::Running(bulk.clone(), vec![None; bulk.items.len()]);
                    self.sorting.marks.clear();
                    self.scroll(Motion::Top);
                    self.lay_out();
                    return if sends_for_good { self.delay(what, cases, effect) } else { Some(effect) };
                }
            },
            (Some(Action::TakeBack), Stage::Running(..)) => return self.take_back(),
            (_, Stage::Running(_, fates)) if fates.contains(&None) => {
                Some("The decisions are still being signed.".into())
            }
            (Some(Action::Back | Action::Quit | Action::Raw), _) => None,
            _ => return None,
        };
        match refusal {
            Some(why) => self.say(Tone::Warning, why),
            None => self.mode = Mode::Browse,
        }
        None
    }
}
