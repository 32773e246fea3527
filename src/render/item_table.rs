//! A batch's items set as a table, and its groups.

use super::body::UNLIMITED;
use super::text::{Text, text};
use super::theme::Role;
use super::writes::{flush_right, sums};
use crate::domain::value::text::grouped;
use crate::operator::{Batch, ItemColumn, ItemGroup, ItemTable, Picks, Tone};

const GAP: usize = 2;
/// The bar of the selected row, and the row's sign.
const LEAD: usize = 3;
/// A column is left out before it is cut narrower than this.
const NARROWEST: usize = 8;
/// What is kept for how an item stands.
const STANDING: usize = 12;

/// Some items of a table, as they are to be set.
pub struct Rows<'a> {
    pub table: &'a ItemTable,
    pub batch: &'a Batch,
    pub picks: &'a Picks,
    pub places: &'a [usize],
    pub selected: Option<usize>,
    pub sorted_by: Option<usize>,
}

impl Rows<'_> {
    /// The heads, and a line for each item.
    pub fn lines(&self, width: usize) -> Vec<Text> {
        let items = self.table.items();
        let numbers = items.last().map_or(0, |last| last.number.to_string().len()) + 1;
        let widths = self.widths(width.saturating_sub(LEAD + numbers + GAP + STANDING));
        let line = |lead: Text, number: Text, cell: &dyn Fn(usize) -> Text| {
            let mut line = lead.padded(LEAD).then(number.padded(numbers + GAP));
            for (at, width) in &widths {
                let cell = cut_in_the_middle(cell(*at), *width);
                let is_numeric = self.table.columns[*at].is_numeric;
                line = line.then(if is_numeric { flush_right(cell, *width) } else { cell.padded(*width) }).gap(GAP);
            }
            line
        };
        let mut lines = vec![line(Text::default(), text(Role::Quiet, "#"), &|at| self.head(at))];
        for place in self.places {
            let item = &items[*place];
            let (sign, tone, standing) = self.standing(*place);
            let is_selected = self.selected == Some(*place);
            let role = match (is_selected, self.batch.is_left_out(*place, self.picks)) {
                (true, _) => Role::Title,
                (false, true) => Role::Quiet,
                (false, false) => Role::Text,
            };
            let lead = selection_bar(is_selected).with(tone, sign.to_string());
            let row = line(lead, text(Role::Quiet, format!("#{}", item.number)), &|at| {
                text(role, self.table.columns[at].value(item))
            });
            let tone = if matches!(tone, Tone::Bad | Tone::Warning) { tone } else { Tone::Quiet };
            lines.push(row.with(tone, standing).clipped(width));
        }
        lines
    }

    fn head(&self, at: usize) -> Text {
        let column = &self.table.columns[at];
        match self.sorted_by == Some(at) {
            true => text(Role::Key, format!("{} {}", column.name, if column.is_amount() { '▼' } else { '▲' })),
            false => text(Role::Quiet, &column.name),
        }
    }

    /// The columns that fit into `room`, each with its width.
    fn widths(&self, room: usize) -> Vec<(usize, usize)> {
        let columns = &self.table.columns;
        let wanted = |(at, column): (usize, &ItemColumn)| {
            let cell = |place: &usize| Text::from(&*column.value(&self.table.items()[*place])).width();
            (at, self.places.iter().chain([&column.longest]).map(cell).fold(self.head(at).width(), usize::max))
        };
        let mut widths = Vec::from_iter(columns.iter().enumerate().map(wanted));
        // An amount is never cut, since its start could pass for another amount.
        let cut =
            |(at, width): (usize, usize), most: usize| if columns[at].is_amount() { width } else { width.min(most) };
        let needed =
            |widths: &[(usize, usize)], most: usize| widths.iter().map(|it| cut(*it, most) + GAP).sum::<usize>();
        let can_go = |(at, _): &(usize, usize)| !columns[*at].is_amount() && self.sorted_by != Some(*at);

        // A column with one value for all says least, so it goes before another is cut.
        while needed(&widths, UNLIMITED) > room {
            let Some(last) = widths.iter().rposition(|it| can_go(it) && columns[it.0].has_one_value()) else { break };
            widths.remove(last);
        }
        while needed(&widths, NARROWEST) > room {
            let Some(last) = widths.iter().rposition(can_go) else { break };
            widths.remove(last);
        }
        let widest = widths.iter().map(|(_, width)| *width).max().unwrap_or(0);
        let most = (NARROWEST..=widest).rfind(|most| needed(&widths, *most) <= room).unwrap_or(NARROWEST);
        widths.into_iter().map(|it| (it.0, cut(it, most))).collect()
    }

    /// An item's sign, and its words.
    fn standing(&self, place: usize) -> (char, Tone, String) {
        let step = self.table.items()[place].step;
        let is_undecided = !self.batch.sample.is_empty();
        let tags = || self.table.tags(place).join(" · ");
        match self.batch.outcome(place) {
            ('○', ..) if self.picks.left_out.contains(&step) => ('✗', Tone::Bad, "left out".into()),
            ('○', ..) if is_undecided && self.picks.opened.contains(&step) => ('✓', Tone::Good, tags()),
            ('○', ..) if is_undecided => (' ', Tone::Plain, tags()),
            (sign, tone, word, "") => (sign, tone, word.into()),
            (sign, tone, word, note) if note.starts_with(word) => (sign, tone, note.into()),
            (sign, tone, word, note) => (sign, tone, format!("{word} · {note}")),
        }
    }
}

/// The end of an address or an account tells as much as its start.
fn cut_in_the_middle(cell: Text, width: usize) -> Text {
    if cell.width() <= width { cell } else { cell.clone().clipped(width - width / 2).then(cell.tail(width / 2)) }
}

pub(super) fn selection_bar(is_selected: bool) -> Text {
    text(Role::Focus, if is_selected { "▌" } else { " " })
}

/// One line of a table of groups.
pub struct GroupRow<'a> {
    pub group: &'a ItemGroup,
    pub is_selected: bool,
    pub left_out: usize,
}

/// The heads, and a line for each group. `column` is the name of what they are grouped by.
pub fn groups(column: &str, rows: &[GroupRow], width: usize) -> Vec<Text> {
    let cells = |GroupRow { group, is_selected, .. }: &GroupRow| {
        let key = match group.key.as_str() {
            "" => text(Role::Quiet, "none"),
            key => text(if *is_selected { Role::Title } else { Role::Text }, key),
        };
        [key, text(Role::Title, grouped(group.count)), text(Role::Text, sums(&group.sums))]
    };
    let has_sums = rows.iter().any(|row| !row.group.sums.is_empty());
    let heads = [column, "rows", if has_sums { "sum" } else { "" }].map(|head| text(Role::Quiet, head));
    let all = Vec::from_iter([heads].into_iter().chain(rows.iter().map(cells)));
    let [keys, counts, money] = std::array::from_fn(|at| all.iter().map(|cells| cells[at].width()).max().unwrap_or(0));
    let keys = keys.min(width.saturating_sub(LEAD + counts + money + STANDING + 3 * GAP).max(NARROWEST));

    let line = |([key, count, sum], row): ([Text; 3], Option<&GroupRow>)| {
        let left_out = match row {
            Some(row) if row.left_out == row.group.count => "left out".into(),
            Some(row) if row.left_out > 0 => format!("{} left out", grouped(row.left_out)),
            _ => String::new(),
        };
        let lead = selection_bar(row.is_some_and(|row| row.is_selected)).padded(LEAD);
        let line = lead.then(key.fitted(keys)).gap(GAP).then(flush_right(count, counts)).gap(GAP);
        line.then(flush_right(sum, money)).gap(GAP).with(Role::Bad, left_out).clipped(width)
    };
    all.into_iter().zip([None].into_iter().chain(rows.iter().map(Some))).map(line).collect()
}

/// For the command line, where nothing is selected or cut.
pub fn plain_rows(table: &ItemTable, batch: &Batch, places: &[usize]) -> Vec<Text> {
    Rows { table, batch, picks: &Picks::default(), places, selected: None, sorted_by: None }.lines(UNLIMITED)
}

pub fn plain_groups(column: &str, all: &[ItemGroup]) -> Vec<Text> {
    let rows = Vec::from_iter(all.iter().map(|group| GroupRow { group, is_selected: false, left_out: 0 }));
    groups(column, &rows, UNLIMITED)
}
