//! The sheet with a case's or an event's masked values, on which a second person can be asked for the rest.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialogs::RevealSheet;
use super::input::Input;
use super::model::{Ask, Content, Effect, Mode, Model, Overlay, Screen};
use crate::domain::call::mask::masks_in;
use crate::domain::types::decision::Revealed;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::operator::Tone;
use crate::render::Row;

impl Model {
    /// Whether a mask is among the rows that are in view.
    pub(super) fn shows_masks(&self) -> bool {
        let shown = match self.screen {
            Screen::Queue => self.open.as_ref().map(|open| (&open.body, open.scroll)),
            Screen::Replay => self.player.as_ref().map(|player| (&player.body, player.scroll)),
            Screen::Writes | Screen::Incidents => None,
        };
        let mut rows =
            shown.into_iter().flat_map(|(body, scroll)| body.rows.iter().skip(scroll).take(self.size.height.into()));
        rows.any(|row| matches!(row, Row::Line(line) if masks_in(&line.plain()).next().is_some()))
    }

    pub(super) fn reveal(&mut self) -> Option<Effect> {
        let Some(about) = self.about().filter(|about| !about.steps.is_empty()) else {
            self.say(Tone::Warning, "Select a case, an item or an event first.");
            return None;
        };
        let run = about.run;
        let steps = about.steps;
        self.overlay(Content::Reveal(
            RevealSheet { run, steps: steps.clone(), found: None, reason: Input::default() }.into(),
        ));
        Some(Effect::Look(run, steps))
    }

    pub(super) fn reveal_sheet(&mut self) -> Option<&mut RevealSheet> {
        if let Mode::Overlay(Overlay { content: Content::Reveal(sheet), .. }) = &mut self.mode {
            Some(sheet)
        } else {
            None
        }
    }

    /// Values that come after their sheet was closed are dropped.
    pub(super) fn revealed(&mut self, (run, steps): (RunId, Vec<StepId>), found: Result<Revealed>) {
        if let Some(sheet) = self.reveal_sheet().filter(|sheet| (sheet.run, &sheet.steps) == (run, &steps)) {
            sheet.found = Some(found);
            self.lay_out();
        }
    }

    pub(super) fn reason_key(&mut self, key: KeyEvent) -> Option<Effect> {
        let _ = self.arming.press(key.code, self.now, None);
        let sheet = self.reveal_sheet()?;
        match key.code {
            KeyCode::Esc => self.mode = Mode::Browse,
            KeyCode::Enter if sheet.reason.text().trim().is_empty() => {
                self.say(Tone::Warning, "Say why you need to see them.")
            }
            KeyCode::Enter => {
                let ask = Ask::Reveal(sheet.run, sheet.steps.clone(), sheet.reason.text());
                self.mode = Mode::Browse;
                return Some(Effect::Order(ask));
            }
            _ => sheet.reason.key(key),
        }
        self.lay_out();
        None
    }
}
