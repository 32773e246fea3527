//! Opens the repair sheet, and takes its answer.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Correction, Preparation, Repair, RepairSheet, Repaired, Subject};
use crate::domain::types::repair::CorrectionValues;
use crate::domain::value::error::Result;
use crate::domain::value::time::Time;
use crate::domain::value::tone::Tone;
use crate::render::keymap::{self, Action, Press, key_for};
use crate::tui::form::{Answer, Form, OPEN_EDITOR};
use crate::tui::model::{Content, Effect, Mode, Model, Overlay, Screen};
use crate::tui::safeguard::{TOO_SOON, is_armed};

impl Model {
    pub fn repair_sheet(&mut self) -> Option<&mut RepairSheet> {
        if let Mode::Overlay(Overlay { content: Content::Repair(sheet), .. }) = &mut self.mode {
            Some(sheet)
        } else {
            None
        }
    }

    pub fn show_repair_sheet(&mut self, subject: Subject) {
        self.overlay(Content::Repair(RepairSheet::new(subject, self.now).into()));
    }

    pub fn open_repair_sheet(&mut self, what: Preparation) -> Effect {
        self.show_repair_sheet(Subject::Reading);
        Effect::Prepare(self.now, what)
    }

    pub fn begin_correction(&mut self) -> Option<Effect> {
        match self.about().map(|about| about.steps).as_deref() {
            Some([write]) => return Some(self.open_repair_sheet(Preparation::CorrectionForms(*write))),
            Some([_, ..]) => {
                let tab = key_for(Action::WritesTab);
                self.say(
                    Tone::Warning,
                    format!("This is about several writes. Select one of them in Writes, with {tab}."),
                )
            }
            _ => self.say(Tone::Warning, "Select a write or a case first."),
        }
        None
    }

    /// For the closed case or the write that is shown, or else for the case that was last decided here.
    pub fn begin_reopening(&mut self) -> Option<Effect> {
        let is_free = matches!(self.mode, Mode::Browse) && self.question.is_none() && self.palette.is_none();
        let case = match self.screen {
            _ if !is_free => None,
            Screen::Queue => {
                let closed = self.open.as_ref().filter(|open| !open.page.open);
                closed.map(|open| open.page.id).or(self.last_decided)
            }
            Screen::Writes => self.writes.page().and_then(|page| page.reopens),
            Screen::Replay | Screen::Incidents => None,
        };
        if case.is_none() {
            self.say(Tone::Warning, "There is no decision to take back here, so nothing was taken back.");
        }
        Some(self.open_repair_sheet(Preparation::Reopening(case?)))
    }

    pub fn prepared(&mut self, asked_at: Time, subject: Result<Box<Subject>>) {
        let is_awaited =
            |sheet: &&mut RepairSheet| sheet.asked_at == asked_at && matches!(sheet.subject, Subject::Reading);
        let Some(sheet) = self.repair_sheet().filter(is_awaited) else { return };
        match subject {
            Ok(subject) => sheet.go_on(*subject),
            Err(error) => {
                self.leave_subject();
                self.say(Tone::Bad, error.in_full());
            }
        }
        self.lay_out();
    }

    pub fn repaired(&mut self, repaired: Result<Repaired>) {
        match repaired {
            Err(error) => self.say(Tone::Bad, error.in_full()),
            Ok(Repaired { note, new_incident }) => {
                self.say(note.tone, note.text);
                if new_incident.is_some() {
                    self.incidents.select(new_incident);
                    // Someone who has gone on to something else is left there.
                    if self.screen == Screen::Writes && matches!(self.mode, Mode::Browse) {
                        self.open_screen(Screen::Incidents);
                    }
                    self.lay_out();
                }
            }
        }
    }

    pub fn repair_drawn(&mut self, rows: usize) {
        let Mode::Overlay(Overlay { content: Content::Repair(sheet), body, scroll }) = &mut self.mode else { return };
        if let (Some(form), 1..) = (&mut sheet.form, rows) {
            form.drawn = true;
            sheet.shown_at.get_or_insert(self.now);
            sheet.has_shown_end |= *scroll + rows >= body.rows.len();
        }
    }

    fn leave_subject(&mut self) {
        if !self.repair_sheet().is_some_and(|sheet| sheet.go_back()) {
            self.mode = Mode::Browse;
        }
    }

    pub fn repair_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let _ = self.arming.press(key.code, self.now, None);
        let sheet = self.repair_sheet()?;
        let is_typing = sheet.form.as_ref().is_some_and(|form| !form.wants_yes());
        let is_page_key = matches!(key.code, KeyCode::PageUp | KeyCode::PageDown);
        let mut effect = None;
        match (Press::of(key).first(), &mut sheet.subject, &mut sheet.form) {
            (Some(Action::Move(motion)), Subject::ChoiceOfCorrection { forms, selected, .. }, _) => {
                *selected = motion.from(*selected, forms.len().saturating_sub(1), 1);
            }
            (Some(Action::Raw), Subject::ChoiceOfCorrection { .. }, _) => effect = self.go_on_with_correction(),
            (Some(Action::Move(motion) | Action::Scroll(motion)), ..) if !is_typing || is_page_key => {
                self.scroll(motion)
            }
            _ if keymap::name_of(key) == OPEN_EDITOR => effect = self.open_editor(),
            (_, _, Some(form)) => match form.key(key, alone) {
                Answer::Pending => return None,
                Answer::Refused(why) => self.say(Tone::Warning, why),
                Answer::Cancelled => self.leave_subject(),
                Answer::Given => effect = self.answered(alone),
            },
            (Some(Action::Back | Action::Quit), ..) => self.leave_subject(),
            _ => {}
        }
        self.lay_out();
        effect
    }

    /// From the choice of a correction to its values, and from those to its preview.
    fn go_on_with_correction(&mut self) -> Option<Effect> {
        let now = self.now;
        let sheet = self.repair_sheet()?;
        let (write, form) = match sheet.subject.clone() {
            Subject::ChoiceOfCorrection { write, forms, selected } => {
                let form = forms.get(selected)?.clone();
                if !form.fields.is_empty() {
                    sheet.go_on(Subject::ValuesOfCorrection { write, form });
                    return None;
                }
                (write, form)
            }
            Subject::ValuesOfCorrection { write, form } => (write, form),
            _ => return None,
        };
        let values =
            CorrectionValues { set: sheet.form.as_ref().map(Form::values).unwrap_or_default(), in_whole_units: true };
        sheet.go_on(Subject::Reading);
        sheet.asked_at = now;
        Some(Effect::Prepare(now, Preparation::Correction(Correction { write, action: form.action, values }.into())))
    }

    fn answered(&mut self, alone: bool) -> Option<Effect> {
        let now = self.now;
        let sheet = self.repair_sheet()?;
        let reason = sheet.form.as_ref()?.reason();
        let deed = sheet.subject.deed();
        let (repair, sends_at_once) = match sheet.subject.clone() {
            Subject::Reading | Subject::ChoiceOfCorrection { .. } | Subject::ValuesOfCorrection { .. } => {
                return self.go_on_with_correction();
            }
            _ if !alone || !is_armed(sheet.shown_at, now) => {
                self.say(Tone::Warning, TOO_SOON);
                return None;
            }
            Subject::Correction(..) if !sheet.has_shown_end => {
                self.say(Tone::Warning, "Read to the end of the request first: pgdn scrolls down.");
                return None;
            }
            Subject::Correction(correction, preview) => {
                let sends_at_once = preview.waits_because.is_empty();
                (Repair::Correct(correction.into(), preview, reason), sends_at_once)
            }
            Subject::Undo { preview, .. } => (Repair::Undo(preview, reason), true),
            Subject::Reopening(reopening) => (Repair::Reopen(reopening.into(), reason), false),
            Subject::Pause { agents, reason } => (Repair::Pause(agents, reason), false),
            Subject::Resume(agents) => (Repair::Resume(agents), false),
        };
        self.mode = Mode::Browse;
        self.writes.unmark();
        let effect = Effect::Repair(repair.into());
        if sends_at_once { self.delay(deed, Vec::new(), effect) } else { Some(effect) }
    }
}
