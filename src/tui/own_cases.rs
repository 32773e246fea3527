//! Counts the operator's own cases, and announces each that becomes theirs.

use crate::domain::types::claim::Claim;
use crate::domain::value::ids::CaseId;
use crate::domain::value::text::{clip, grouped, visible};
use crate::domain::value::time::{Span, Time};
use crate::operator::{CaseRow, MOST_OWN_CASES};

/// What comes sooner after a notification goes into the next one.
const BETWEEN_NOTIFICATIONS: Span = Span::seconds(5);
const TITLE_CHARS: usize = 100;

#[derive(Default)]
pub struct OwnCases {
    /// Whose they are. `None` until the first read, which announces nothing.
    seat: Option<usize>,
    rows: Vec<CaseRow>,
    unannounced: Vec<CaseId>,
    announced_at: Time,
}

fn is_assigned(row: &CaseRow) -> bool {
    row.claim.as_ref().is_some_and(Claim::is_assignment)
}

impl OwnCases {
    /// `None` if there are none.
    pub fn count(&self) -> Option<String> {
        match self.rows.len() {
            0 => None,
            MOST_OWN_CASES => Some(format!("{}+", MOST_OWN_CASES - 1)),
            cases => Some(cases.to_string()),
        }
    }

    pub(super) fn refresh(&mut self, seat: usize, rows: Vec<CaseRow>) {
        // A claim is the operator's own doing, and a case that has not changed has only moved up in a long list.
        let oldest = self.rows.get(MOST_OWN_CASES - 1).map(|row| row.changed_at);
        let is_news = |row: &&CaseRow| match self.rows.iter().find(|known| known.id == row.id) {
            Some(known) => is_assigned(row) && !is_assigned(known),
            None => is_assigned(row) || (row.claim.is_none() && Some(row.changed_at) > oldest),
        };
        if self.seat.replace(seat) == Some(seat) {
            self.unannounced.extend(rows.iter().filter(is_news).map(|row| row.id));
        }
        self.rows = rows;
    }

    /// The words of the notification that is due.
    pub(super) fn announce(&mut self, now: Time) -> Option<String> {
        if self.unannounced.is_empty() || now < self.announced_at + BETWEEN_NOTIFICATIONS {
            return None;
        }
        let unannounced = std::mem::take(&mut self.unannounced);
        let news = Vec::from_iter(self.rows.iter().filter(|row| unannounced.contains(&row.id)));
        let words = match news.as_slice() {
            [] => return None,
            [row] if is_assigned(row) => format!("assigned to you: {}", clip(&row.title, TITLE_CHARS)),
            [row] => format!("for your group: {}", clip(&row.title, TITLE_CHARS)),
            rows => format!("{} new cases for you", grouped(rows.len())),
        };
        self.announced_at = now;
        Some(format!("indoubt: {}", visible(&words)))
    }
}
