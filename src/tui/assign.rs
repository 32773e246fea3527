//! Picks the colleague to whom cases are assigned.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialogs::{About, Assigning};
use super::input::Input;
use super::model::{Effect, Model};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name};
use crate::operator::{Colleague, Tone};

impl Model {
    pub(super) fn begin_assigning(&mut self, cases: Vec<(CaseId, Option<Name>)>) -> Effect {
        let ids = cases.iter().map(|(case, _)| *case).collect();
        self.assigning =
            Some(Assigning { cases, colleagues: None, input: Input::default(), selected: 0, has_picked: false });
        Effect::Assignees(ids)
    }

    pub(super) fn list_assignees(&mut self, cases: &[CaseId], found: Result<Vec<Colleague>>) {
        let is_asked = |assigning: &&mut Assigning| assigning.cases.iter().map(|(case, _)| case).eq(cases);
        let Some(assigning) = self.assigning.as_mut().filter(is_asked) else { return };
        match found {
            Ok(colleagues) => {
                assigning.colleagues = Some(colleagues);
                if std::mem::take(&mut assigning.has_picked) {
                    self.pick_assignee();
                }
            }
            Err(error) => {
                self.assigning = None;
                self.say(Tone::Bad, error.in_full());
            }
        }
    }

    pub(super) fn assigning_key(&mut self, key: KeyEvent) {
        let _ = self.arming.press(key.code, self.now, None);
        let Some(assigning) = &mut self.assigning else { return };
        match key.code {
            KeyCode::Esc => self.assigning = None,
            KeyCode::Enter if assigning.colleagues.is_none() => {
                assigning.has_picked = !assigning.input.text().is_empty()
            }
            KeyCode::Enter => self.pick_assignee(),
            KeyCode::Down | KeyCode::Tab => {
                assigning.selected = (assigning.selected + 1) % assigning.matches().len().max(1)
            }
            KeyCode::Up | KeyCode::BackTab => assigning.selected = assigning.selected.saturating_sub(1),
            _ => {
                assigning.input.key(key);
                assigning.selected = 0;
                assigning.has_picked = false;
            }
        }
    }

    fn pick_assignee(&mut self) {
        let Some(assigning) = &self.assigning else { return };
        let Some(picked) = assigning.matches().get(assigning.selected).map(|it| it.name.clone()) else { return };
        self.ask(About::Assign(assigning.cases.clone(), picked));
        self.assigning = None;
    }
}
