//! The line on which a filter or a search is typed.

use crate::operator::ItemQuery;
use crossterm::event::{KeyCode, KeyEvent};

use super::listing::Listing;
use super::model::{Mode, Model, Pane, Screen};
use crate::domain::projection::filter::Filter;

impl Model {
    /// What is wrong with the filter that is being typed, if it is one on cases or on items.
    pub fn filter_flaw(&self) -> Option<String> {
        let Mode::Filter(input) = &self.mode else { return None };
        let flaw = match self.review() {
            Some(review) if self.is_in_items() => ItemQuery::parse(&input.text(), &review.table, false).err(),
            _ => Filter::parse(&input.text()).err().filter(|_| self.screen == Screen::Queue),
        };
        flaw.map(|error| error.in_full())
    }

    pub(super) fn filter_key(&mut self, key: KeyEvent) {
        let is_flawed = self.filter_flaw().is_some();
        let Mode::Filter(input) = &mut self.mode else { return };
        let typed = match key.code {
            KeyCode::Esc => String::new(),
            KeyCode::Enter | KeyCode::Down | KeyCode::Tab if is_flawed => return,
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

    /// Inside a batch the filter is on the items. Elsewhere it is on what the screen lists.
    pub(super) fn filter_in_use(&self) -> &str {
        let items = self.review().filter(|_| self.is_in_items());
        match self.screen {
            Screen::Queue => items.map_or(&self.filter, |review| review.filter()),
            Screen::Writes | Screen::Incidents => &self.writes.text,
            Screen::Replay => &self.finder.query,
        }
    }

    pub(super) fn set_filter(&mut self, filter: String) {
        let filter = filter.trim_end().to_owned();
        match self.screen {
            Screen::Writes | Screen::Incidents => self.writes.search(filter),
            Screen::Replay => self.search(filter),
            Screen::Queue if self.is_in_items() => self.rearrange(|review, _| drop(review.set_filter(filter))),
            Screen::Queue if filter != self.filter && Filter::parse(&filter).is_ok() => {
                self.filter = filter;
                self.listings.iter_mut().for_each(Listing::reset);
            }
            Screen::Queue => {}
        }
    }
}
