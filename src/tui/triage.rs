//! Ordering, grouping and marking the cases of a queue.

use strum::VariantArray;

use super::listing::{Listing, QUEUES};
use super::model::{Effect, Model, Pane, QueueQuery};
use crate::domain::projection::filter::Filter;
use crate::domain::projection::query::words;
use crate::domain::value::error::Result;
use crate::domain::value::limits::BULK_CASES;
use crate::domain::value::text::{count, grouped};
use crate::operator::{CaseRow, Found, Tone};
use crate::render::keymap::{Action, Motion, Triage, key_for};

const HISTORY: &str = "closed";

pub(super) fn after<T: VariantArray + PartialEq + Copy>(value: Option<T>) -> Option<T> {
    T::VARIANTS
        .get(value.and_then(|value| T::VARIANTS.iter().position(|it| *it == value)).map_or(0, |at| at + 1))
        .copied()
}

impl Model {
    pub fn shows_history(&self) -> bool {
        Filter::parse(&self.filter).is_ok_and(|filter| filter.wants_closed())
    }

    pub(super) fn triage(&mut self, action: Triage) -> Option<Effect> {
        match action {
            Triage::Mark | Triage::MarkAll if self.shows_history() => {
                self.say(Tone::Warning, "Closed cases cannot be marked.")
            }
            Triage::Mark => return self.mark(),
            Triage::MarkAll => return Some(Effect::Mark(self.queue_query())),
            Triage::Order => {
                (self.sorting.order, self.listings[self.tab]) =
                    (after(Some(self.sorting.order)).unwrap_or_default(), Listing::default())
            }
            Triage::Group => {
                (self.sorting.grouping, self.listings[self.tab]) = (after(self.sorting.grouping), Listing::default())
            }
            Triage::History => {
                let rest = words(&self.filter).filter(|word| !Filter::parse(word).is_ok_and(|it| it.wants_closed()));
                let filter = Vec::from_iter(rest.chain((!self.shows_history()).then_some(HISTORY))).join(" ");
                self.focus = Pane::Queue;
                self.set_filter(filter);
            }
        }
        None
    }

    /// The filter for the selected group.
    fn group_filter(&self) -> Option<String> {
        let key = self.sorting.key_of(self.listing().row()?)?;
        Some(format!("{} {}", self.filter, self.sorting.grouping?.part(key)).trim().into())
    }

    /// Lists the selected group's cases. False if cases are not grouped.
    pub(super) fn enter_group(&mut self) -> bool {
        let Some(filter) = self.group_filter().filter(|_| self.focus == Pane::Queue) else { return false };
        self.sorting.grouping = None;
        self.set_filter(filter);
        true
    }

    fn mark(&mut self) -> Option<Effect> {
        // A group outlives the case that stood for it.
        let row = self.listing().row().filter(|_| !self.listing().gone || self.sorting.grouping.is_some())?.clone();
        let was_marked = self.sorting.marked(&row) > 0;
        let filter = self.group_filter();
        let mut marks = std::mem::take(&mut self.sorting.marks);
        marks.retain(|id, it| {
            *id != row.id && (filter.is_none() || self.sorting.key_of(it) != self.sorting.key_of(&row))
        });
        self.sorting.marks = marks;
        match filter {
            Some(_) if was_marked => None,
            Some(filter) => Some(Effect::Mark(QueueQuery { filter, ..self.queue_query() })),
            None => {
                self.sorting.marks.extend((!was_marked).then_some((row.id, row)));
                self.listings[self.tab].step(Motion::Down, &self.just_decided);
                None
            }
        }
    }

    pub(super) fn marked(&mut self, tab: usize, rows: Result<Vec<CaseRow>>) {
        match rows {
            Ok(_) if tab != self.tab => {}
            Ok(rows) => {
                self.sorting.marks.extend(rows.into_iter().map(|row| (row.id, row)));
                let most = if self.sorting.marks.len() < BULK_CASES {
                    String::new()
                } else {
                    format!(" {} is the most.", grouped(BULK_CASES))
                };
                self.sorting.marks.truncate(BULK_CASES);
                let marked = count(self.sorting.marks.len(), "case");
                let back = key_for(Action::Back);
                self.say(
                    Tone::Plain,
                    format!("{marked} marked.{most} A remedy's key now acts on them all, and {back} unmarks."),
                );
            }
            Err(error) => self.say(Tone::Bad, error.in_full()),
        }
    }

    pub(super) fn jump(&mut self, id: String, found: Result<Found>) {
        self.mode = Default::default();
        match found {
            Err(error) => self.say(Tone::Bad, error.in_full()),
            Ok(Found::Case(row)) => {
                self.go_to(QUEUES.iter().position(|queue| queue.holds.kinds().contains(&row.kind)).unwrap_or(self.tab));
                self.focus = Pane::Queue;
                self.sorting.grouping = None;
                self.set_filter(if row.open { row.id.to_string() } else { format!("{HISTORY} {}", row.id) });
            }
            Ok(Found::Run(run)) => self.replay_run(run),
            Ok(Found::Search) => self.list_writes(id),
        }
    }
}
