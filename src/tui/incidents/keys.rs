//! What the keys do in the Incidents tab.

use crate::domain::types::incident::IncidentChange;
use crate::domain::value::tone::Tone;
use crate::render::keymap::{Action, InIncident, InReplay, InTeam, InWrites, Press};
use crate::tui::dialogs::About;
use crate::tui::model::{Effect, Export, Model, Pane, Screen};
use crate::tui::repair::{Preparation, Subject};

impl Model {
    /// `None` if the tab has no use of its own for the key.
    pub fn incident_key(&mut self, press: &Press) -> Option<Option<Effect>> {
        let is_own = |action: &Action| matches!(action, Action::Incident(_) | Action::Writes(InWrites::Undo));
        let action = press.actions.iter().copied().find(is_own).or(press.first())?;
        let page = self.incidents.shown().map(|shown| shown.page.clone());
        let mut effect = None;
        match (action, page) {
            (Action::Move(motion), _) if self.focus == Pane::Queue && self.incidents.rows().len() > 1 => {
                let rows = self.incidents.rows();
                self.incidents.select(Some(rows[motion.from(self.incidents.place(), rows.len() - 1, 1)].id));
                self.lay_out();
            }
            (Action::Move(motion), _) => self.scroll(motion),
            (Action::Back, _) => self.focus = Pane::Queue,
            // A search is one for writes.
            (Action::Filter, _) => {
                self.open_screen(Screen::Writes);
                return None;
            }
            (Action::Raw, Some(page)) => self.list_writes(page.query_in_tenant()),
            (Action::Writes(InWrites::Undo), Some(page)) => {
                let (query, incident) = (page.query_in_tenant(), Some(page.incident.title.clone()));
                effect = Some(self.open_repair_sheet(Preparation::UndoOfQuery { query, incident }));
            }
            (Action::Incident(InIncident::Pause), Some(page)) => match Subject::pause_or_resume(&page) {
                Some(subject) => self.show_repair_sheet(subject),
                None => self.say(Tone::Plain, "No agent has made any of these writes."),
            },
            (Action::Incident(InIncident::Close), Some(page)) if page.incident.open => {
                self.ask(About::Incident(page, IncidentChange::Closed))
            }
            (Action::Incident(InIncident::Close), Some(_)) => self.say(Tone::Plain, "This incident is closed already."),
            (Action::Team(InTeam::Note), Some(page)) => self.ask(About::Incident(page, IncidentChange::Noted)),
            (Action::Replay(InReplay::Export), Some(page)) => {
                effect = Some(Effect::Export(Export::Incident(page.incident.id)))
            }
            (Action::Remedy(_) | Action::WaitUntil, _) => {
                self.say(Tone::Plain, "Nothing is decided here. That is done in the queues.")
            }
            (Action::Raw | Action::Batch(_) | Action::Triage(_) | Action::NewPolicy | Action::Follow, _) => {}
            _ => return None,
        }
        Some(effect)
    }
}
