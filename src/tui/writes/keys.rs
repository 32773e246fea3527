//! What the keys do in the Writes tab.

use crate::domain::projection::write_row::WriteRow;
use crate::domain::value::tone::Tone;
use crate::render::keymap::{Action, InReplay, InWrites, Motion, Press, Triage, key_for};
use crate::tui::dialogs::About;
use crate::tui::model::{Effect, Export, Model, Pane, Screen};
use crate::tui::repair::Preparation;
use crate::tui::triage::after;

impl Model {
    /// What was searched for in a queue or among the runs comes along. It leaves the queues, or they would look empty.
    pub fn open_writes_tab(&mut self) {
        let carried = match self.screen {
            Screen::Queue if !self.shows_history() => self.filter.clone(),
            Screen::Replay if self.player.is_none() => self.finder.query.clone(),
            _ => String::new(),
        };
        if self.screen == Screen::Queue && !carried.is_empty() {
            self.focus = Pane::Queue;
            self.set_filter(String::new());
        }
        if carried.is_empty() { self.open_screen(Screen::Writes) } else { self.list_writes(carried) }
    }

    pub fn list_writes(&mut self, query: String) {
        self.screen = Screen::Writes;
        self.focus = Pane::Queue;
        if self.writes.grouping.take().is_some() {
            self.writes.start_over();
        }
        self.writes.search(query);
        self.lay_out();
    }

    /// `None` if the tab has no use of its own for the key.
    pub fn writes_key(&mut self, press: &Press) -> Option<Option<Effect>> {
        let own = press.actions.iter().copied().find(|action| matches!(action, Action::Writes(_)));
        let mut effect = None;
        let tab = &mut self.writes;
        match own.or(press.first())? {
            Action::Move(motion) if self.focus == Pane::Queue => tab.step(motion),
            Action::Back if self.focus == Pane::Case => self.focus = Pane::Queue,
            Action::Back if tab.is_all_marked || !tab.marks.is_empty() => tab.unmark(),
            Action::Back if tab.grouping.take().is_some() => tab.start_over(),
            Action::Back => tab.search(String::new()),
            Action::Raw if tab.grouping.is_some() => self.list_selected_group(),
            Action::Raw => self.replay_case(),
            Action::Follow => effect = self.go_to_case_of_write(),
            Action::Triage(action) => self.arrange_writes(action),
            Action::Replay(InReplay::Export) => {
                effect = Some(Effect::Export(Export::Writes(tab.text.clone(), tab.order)))
            }
            Action::Writes(InWrites::Check) => effect = self.check_write(),
            Action::Writes(InWrites::Undo) => effect = self.begin_undo_of_writes(),
            Action::Writes(InWrites::MakeIncident) => self.ask_for_incident(),
            Action::Writes(InWrites::Runs) => self.list_runs(self.writes.text.clone()),
            Action::Remedy(_) | Action::WaitUntil => {
                self.say(Tone::Plain, "Nothing is decided here. That is done in the queues.")
            }
            Action::Batch(_) | Action::Replay(_) | Action::NewPolicy | Action::EqualFields | Action::BeforeColumn => {}
            _ => return None,
        }
        self.lay_out();
        Some(effect)
    }

    fn arrange_writes(&mut self, action: Triage) {
        let tab = &mut self.writes;
        match action {
            Triage::Order => {
                tab.order = after(Some(tab.order)).unwrap_or_default();
                tab.start_over();
            }
            Triage::Group => {
                tab.grouping = after(tab.grouping);
                tab.unmark();
                tab.start_over();
            }
            Triage::Mark | Triage::MarkAll if tab.grouping.is_some() => {
                self.say(Tone::Plain, format!("List the group's writes first, with {}.", key_for(Action::Raw)))
            }
            Triage::Mark if tab.is_all_marked => {
                self.say(Tone::Plain, format!("All are marked. {} unmarks them.", key_for(Action::Back)))
            }
            Triage::Mark => {
                if let Some(write) = tab.row().cloned()
                    && tab.marks.shift_remove(&write.id).is_none()
                {
                    tab.marks.insert(write.id, write);
                }
                tab.step(Motion::Down);
            }
            Triage::MarkAll if tab.text.is_empty() => {
                self.say(Tone::Warning, format!("Search for the writes first, with {}.", key_for(Action::Filter)))
            }
            Triage::MarkAll => {
                tab.marks.clear();
                tab.is_all_marked = true;
            }
            Triage::History => {}
        }
    }

    fn list_selected_group(&mut self) {
        let tab = &self.writes;
        let Some((by, group)) = tab.grouping.zip(tab.groups().get(tab.place)).filter(|_| !tab.is_outdated) else {
            return;
        };
        match by.part(&group.key) {
            Some(part) => self.list_writes(format!("{} {part}", tab.text).trim().into()),
            None => self.say(Tone::Plain, "No search finds just this group."),
        }
    }

    fn selected_write(&mut self) -> Option<WriteRow> {
        let write = self.writes.row().cloned();
        if write.is_none() {
            self.say(Tone::Warning, "Select a write first.");
        }
        write
    }

    fn go_to_case_of_write(&mut self) -> Option<Effect> {
        let case = self.selected_write()?.case;
        if case.is_none() {
            self.say(Tone::Plain, "This write has no open case.");
        }
        Some(Effect::Jump(case?.to_string()))
    }

    fn check_write(&mut self) -> Option<Effect> {
        let write = self.selected_write()?;
        self.writes.checked = Some((write.id, Tone::Quiet.note("Checking…")));
        self.writes.scroll = 0;
        Some(Effect::Check(write.into()))
    }

    fn begin_undo_of_writes(&mut self) -> Option<Effect> {
        let tab = &self.writes;
        let what = if tab.is_all_marked {
            Preparation::UndoOfQuery { query: tab.text.clone(), incident: None }
        } else if tab.marks.is_empty() {
            Preparation::Undo(vec![self.selected_write()?])
        } else {
            Preparation::Undo(tab.marks.values().cloned().collect())
        };
        Some(self.open_repair_sheet(what))
    }

    fn ask_for_incident(&mut self) {
        if !self.writes.text.is_empty() {
            return self.ask(About::NewIncident(self.writes.text.clone()));
        }
        let agent = self.writes.row().map_or("ops-bot", |write| write.agent.as_str());
        let search = key_for(Action::Filter);
        self.say(
            Tone::Warning,
            format!("An incident keeps a search. Make one first, such as {search} agent:{agent} since:2h"),
        );
    }
}
