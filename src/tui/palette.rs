//! The command palette: any command by its name, a filter, or a jump to an id.

use crossterm::event::{KeyCode, KeyEvent};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::dialogs::{Does, Entry};
use super::model::{Effect, Mode, Model, Pane, Screen};
use crate::domain::projection::filter::{Filter, Test};
use crate::domain::value::text::spaced;
use crate::operator::Tone;
use crate::render::keymap::{self, Action, Binding, Group, Press};

impl Model {
    /// `None` for a command that means nothing here.
    fn label_of(&self, binding: &Binding) -> Option<String> {
        let open = self.open.as_ref().filter(|_| self.screen == Screen::Queue && matches!(self.mode, Mode::Browse));
        let applies = match (binding.action, binding.group) {
            (Action::Remedy(remedy), _) => return Some(open?.page.offer(remedy)?.label.to_lowercase()),
            (Action::Move(_) | Action::Scroll(_) | Action::Palette | Action::Back | Action::RevokePolicy, _) => false,
            (_, Group::Health) => self.survey().is_some(),
            (_, Group::Batch) => open.is_some_and(|open| open.review.is_some()),
            (Action::WaitUntil, _) => open.is_some(),
            (_, Group::Replay) => self.screen == Screen::Replay,
            (_, Group::Writes) => self.screen == Screen::Writes,
            (_, Group::Incident) => self.screen == Screen::Incidents,
            (_, Group::Demo) => self.shop.is_some(),
            (action, _) => self.has_store() || !action.needs_store(),
        };
        applies.then(|| binding.label.into())
    }

    /// The best match first.
    pub fn entries(&self, typed: &str) -> Vec<Entry> {
        let typed = typed.trim();
        let mut matcher = Matcher::new(Config::DEFAULT);
        let mut letters = Vec::new();
        let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut scored = Vec::<(u32, Entry)>::new();
        for (binding, label) in keymap::all().iter().filter_map(|it| Some((it, self.label_of(it)?))) {
            let name = spaced(binding.name);
            let scores = [&label, &name].map(|words| pattern.score(Utf32Str::new(words, &mut letters), &mut matcher));
            if let Some(score) =
                scores.into_iter().max().flatten().filter(|_| scored.iter().all(|(_, it)| it.label != label))
            {
                let entry = Entry { label, key: keymap::key_for(binding.action), does: Does::Action(binding.action) };
                scored.push((score + u32::from(name == typed) + u32::from(name.starts_with(typed)), entry));
            }
        }
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let is_filter =
            Filter::parse(typed).is_ok_and(|it| it.0.iter().any(|(_, test)| !matches!(test, Test::Word(_))));
        let own = match typed {
            _ if typed.is_empty() || !self.has_store() => None,
            _ if is_filter => {
                Some(Entry { label: format!("filter by {typed}"), key: "", does: Does::Filter(typed.into()) })
            }
            _ => Some(Entry { label: format!("jump to {typed}"), key: "", does: Does::Jump(typed.into()) }),
        };
        let mut entries = Vec::from_iter(scored.into_iter().map(|(_, entry)| entry));
        let place = if is_filter { 0 } else { entries.len() };
        entries.splice(place..place, own);
        entries
    }

    pub(super) fn palette_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let _ = self.arming.press(key.code, self.now, None);
        let mut palette = self.palette.take()?;
        let mut entries = self.entries(&palette.input.text());
        match key.code {
            KeyCode::Esc => return None,
            KeyCode::Enter if palette.selected < entries.len() => {
                return self.choose(entries.swap_remove(palette.selected).does, alone);
            }
            KeyCode::Enter => {}
            KeyCode::Down | KeyCode::Tab => palette.selected = (palette.selected + 1) % entries.len().max(1),
            KeyCode::Up | KeyCode::BackTab => palette.selected = palette.selected.saturating_sub(1),
            _ => {
                palette.input.key(key);
                palette.selected = 0;
            }
        }
        self.palette = Some(palette);
        None
    }

    /// Pasted text may lead somewhere, but does nothing more.
    fn choose(&mut self, does: Does, alone: bool) -> Option<Effect> {
        match does {
            Does::Action(action) if alone || action.only_moves() => self.press(&Press::chosen(action)),
            Does::Action(_) => {
                self.say(Tone::Warning, super::keys::PASTED);
                None
            }
            Does::Jump(id) => Some(Effect::Jump(id)),
            Does::Filter(filter) if self.screen == Screen::Writes && self.survey().is_none() => {
                self.list_writes(filter);
                None
            }
            Does::Filter(filter) => {
                self.go_to(self.tab);
                self.focus = Pane::Queue;
                self.set_filter(filter);
                None
            }
        }
    }
}
