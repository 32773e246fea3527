//! The table of writes, its groups, and the page of one write.

use jiff::tz::TimeZone;

use super::body::{Body, note, notes};
use super::request::params;
use super::text::{Text, Wrap, text};
use super::theme::Role;
use crate::domain::projection::write_row::{WriteGroup, WriteRow};
use crate::domain::types::step::StepState;
use crate::domain::value::money::{Amount, totals};
use crate::domain::value::text::{count, grouped};
use crate::domain::value::time::Time;
use crate::operator::WritePage;

const GAP: usize = 2;
const TIME_WIDTH: usize = 12;
/// A narrower table leaves out who allowed each write, and then whom it is for.
const ROOM_FOR_ALLOWED_BY: usize = 110;
const ROOM_FOR_CUSTOMER: usize = 90;

/// The widths of a table's columns. A column of no width is left out.
pub struct Columns<'a> {
    zone: &'a TimeZone,
    now: Time,
    title: usize,
    amount: usize,
    customer: usize,
    allowed_by: usize,
    standing: usize,
}

impl<'a> Columns<'a> {
    /// Fitted to `writes`, in `width` cells.
    pub fn of(writes: &[WriteRow], width: usize, zone: &'a TimeZone, now: Time) -> Columns<'a> {
        let widest = |head: &str, cell: &dyn Fn(&WriteRow) -> String, most: usize| {
            writes.iter().map(|write| Text::from(&*cell(write)).width()).fold(head.len(), usize::max).min(most)
        };
        let amount = widest("Amount", &amount_of, 16);
        let customer =
            widest("For", &|write| write.customer().into(), if width < ROOM_FOR_CUSTOMER { 0 } else { width / 6 });
        let allowed_by =
            widest("Allowed by", &WriteRow::allowed_by, if width < ROOM_FOR_ALLOWED_BY { 0 } else { width / 9 });
        let standing = widest("Now", &|write| write.standing().text, 24.max(width / 5));
        let others = [TIME_WIDTH, amount, customer, allowed_by, standing].into_iter().filter(|width| *width > 0);
        let room = width.saturating_sub(others.map(|width| width + GAP).sum());
        let title = widest("What", &|write| write.title.clone(), room).max(room.min(40));
        Columns { zone, now, title, amount, customer, allowed_by, standing }
    }

    pub fn heads(&self) -> Text {
        self.line(["When", "What", "Amount", "For", "Allowed by", "Now"].map(|head| text(Role::Quiet, head)))
    }

    pub fn row(&self, write: &WriteRow) -> Text {
        let standing = write.standing();
        // The sign carries the colour, and leaves its words easy to read.
        let (sign, words) = standing.text.split_once(' ').unwrap_or_default();
        let role = if write.state.ended_without_effect() { Role::Quiet } else { Role::Text };
        self.line([
            text(
                if write.sent_at.is_some() { Role::Text } else { Role::Quiet },
                write.at.in_a_column(self.zone, self.now),
            ),
            text(role, &write.title),
            text(role, amount_of(write)),
            text(Role::Quiet, write.customer()),
            text(Role::Quiet, write.allowed_by()),
            text(standing.tone, sign).gap(1).with(role, words),
        ])
    }

    fn line(&self, [time, title, amount, customer, allowed_by, standing]: [Text; 6]) -> Text {
        let amount = flush_right(amount, self.amount);
        let cells = [
            (flush_right(time, TIME_WIDTH), TIME_WIDTH),
            (title, self.title),
            (amount, self.amount),
            (customer, self.customer),
            (allowed_by, self.allowed_by),
        ];
        let cells = cells.into_iter().filter(|(_, width)| *width > 0);
        cells
            .fold(Text::default(), |line, (cell, width)| line.then(cell.fitted(width)).gap(GAP))
            .then(standing.clipped(self.standing))
    }
}

pub(super) fn flush_right(cell: Text, width: usize) -> Text {
    Text::default().gap(width.saturating_sub(cell.width())).then(cell)
}

fn amount_of(write: &WriteRow) -> String {
    write.amount.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// `€18.50 + $4.00`
pub fn sums(amounts: &[Amount]) -> String {
    Vec::from_iter(amounts.iter().map(ToString::to_string)).join(" + ")
}

/// `€18.50 went through · €4.00 not known`. Empty if the writes have no amounts.
pub fn money_of(group: &WriteGroup) -> String {
    let parts = [(&group.stands, "went through"), (&group.undone, "undone"), (&group.unknown, "not known")];
    let parts = parts.into_iter().filter(|(amounts, _)| !amounts.is_empty());
    Vec::from_iter(parts.map(|(amounts, words)| format!("{} {words}", sums(amounts)))).join(" · ")
}

/// `4 writes · €18.50 went through · 1 needs a person`, of a list that is whole.
pub fn tally(writes: &[WriteRow]) -> String {
    let sum = |counts: fn(&WriteRow) -> bool| {
        totals(
            writes
                .iter()
                .filter(|write| write.undoes.is_none() && counts(write))
                .filter_map(|write| write.amount.as_ref()),
        )
    };
    let group = WriteGroup {
        stands: sum(|it| it.state.has_effect()),
        undone: sum(|it| it.state == StepState::Compensated),
        unknown: sum(|it| it.state.is_unknown()),
        ..WriteGroup::default()
    };
    let open = match writes.iter().filter(|write| write.case.is_some()).count() {
        0 => String::new(),
        1 => "1 needs a person".into(),
        many => format!("{} need a person", grouped(many)),
    };
    let parts = [count(writes.len(), "write"), money_of(&group), open];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · ")
}

/// One line for each, with its count and its sums.
pub fn groups(groups: &[WriteGroup], width: usize) -> Vec<Text> {
    let name = |group: &WriteGroup| {
        if group.key.is_empty() { text(Role::Quiet, "none") } else { text(Role::Text, &group.key) }
    };
    let names = groups.iter().map(|group| name(group).width()).max().unwrap_or(0).min(width / 2);
    let counts = groups.iter().map(|group| count(group.writes, "write").len()).max().unwrap_or(0);
    let line = |group: &WriteGroup| {
        let writes = text(Role::Title, grouped(group.writes))
            .with(Role::Quiet, if group.writes == 1 { " write " } else { " writes" });
        name(group)
            .fitted(names)
            .gap(GAP)
            .then(flush_right(writes, counts + 1))
            .gap(GAP)
            .with(Role::Text, money_of(group))
            .clipped(width)
    };
    groups.iter().map(line).collect()
}

pub fn page(page: &WritePage, checked: Option<&crate::operator::Note>, width: usize) -> Body {
    let mut body = Body::of(checked.iter().flat_map(|checked| note(checked, width)));
    notes(&mut body, &page.story, width);
    let names =
        page.changes.iter().map(|[name, ..]| Text::from(name.as_str()).width()).max().unwrap_or(0).min(width / 4);
    for [name, before, after] in &page.changes {
        let change = text(Role::Text, before).with(Role::Quiet, " → ").with(Role::Title, after);
        body.lines([text(Role::Quiet, name).fitted(names).gap(GAP).then(change).clipped(width)]);
    }
    body.rule("For the customer", None);
    body.lines(text(Role::Text, &page.answer).wrapped(width, Wrap::Words));
    if !page.params.is_empty() {
        body.rule("What was asked for", None);
        body.lines(params(&page.params, width));
    }
    body
}
