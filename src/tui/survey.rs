//! The Health tab, and the risk list behind it.

use std::sync::Arc;

use super::dialogs::{About, Survey, SurveySheet, Surveyed, WINDOWS};
use super::model::{Content, Effect, Export, Mode, Model, Overlay};
use crate::domain::value::error::Result;
use crate::operator::Tone;
use crate::render::keymap::{Action, InReplay, Press, Triage};

impl Model {
    pub fn survey(&self) -> Option<&SurveySheet> {
        if let Mode::Overlay(Overlay { content: Content::Survey(sheet), .. }) = &self.mode { Some(sheet) } else { None }
    }

    pub(super) fn open_survey(&mut self, of: Survey) {
        self.overlay(Content::Survey(SurveySheet { of, found: None, selected: 0 }));
    }

    pub(super) fn surveyed(&mut self, of: Survey, found: Result<Arc<Surveyed>>) {
        if let Mode::Overlay(Overlay { content: Content::Survey(sheet), .. }) = &mut self.mode
            && sheet.of == of
        {
            sheet.found = Some(found);
            self.lay_out();
        }
    }

    /// `None` if the sheet has no use of its own for the key.
    pub(super) fn survey_key(&mut self, press: &Press) -> Option<Option<Effect>> {
        let Mode::Overlay(Overlay { content: Content::Survey(sheet), .. }) = &mut self.mode else { return None };
        let found = sheet.found.clone().and_then(Result::ok);
        match (press.first()?, sheet.of, found.as_deref()) {
            (Action::OtherPane, Survey::Risks, _) => self.open_survey(Survey::HEALTH),
            (Action::OtherPane, ..) => self.open_survey(Survey::Risks),
            (Action::Triage(Triage::Order), Survey::Health(window), _) => {
                let next = WINDOWS.iter().cycle().skip_while(|it| **it != window).nth(1);
                self.open_survey(next.copied().map_or(Survey::HEALTH, Survey::Health));
            }
            (Action::Move(motion), _, Some(Surveyed::Risks(rows))) => {
                sheet.selected = motion.from(sheet.selected, rows.len().saturating_sub(1), 1);
                self.lay_out();
            }
            (Action::Replay(InReplay::Export), ..) => return Some(Some(Effect::Export(Export::Risks))),
            (Action::RetireProbe, _, Some(Surveyed::Risks(rows))) => {
                let action = rows.get(sheet.selected)?.risk.action.clone();
                self.ask(About::Retire(action));
            }
            (Action::RetireProbe, _, Some(Surveyed::Health(health))) => {
                match health.probes.iter().find(|it| it.should_retire) {
                    Some(probe) => self.ask(About::Retire(probe.action.clone())),
                    None => self.say(Tone::Plain, "No probe is overruled often enough to be retired."),
                }
            }
            _ => return None,
        }
        Some(None)
    }
}
