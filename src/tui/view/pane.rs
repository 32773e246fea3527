//! A bordered box with a title, rules across it, and lines in it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Block, BorderType, Widget};

use crate::domain::value::text::count;
use crate::render::keymap::{Action, Motion, key_for};
use crate::render::theme::{Role, Theme};
use crate::render::{Row, Text, text};
use crate::tui::model::Model;

/// What is left of `area` inside its borders and a space on each side.
pub fn text_width(area: Rect) -> usize {
    usize::from(area.width.saturating_sub(4)).max(1)
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Text], theme: &Theme) {
    for (line, row) in lines.iter().zip(area.rows()) {
        buffer.set_line(row.x, row.y, &line.styled(theme), row.width);
    }
}

pub fn more_below(lines: usize) -> Text {
    more_below_with(lines, key_for(Action::Scroll(Motion::PageDown)))
}

pub fn more_below_with(lines: usize, key: &str) -> Text {
    match lines {
        0 => Text::default(),
        _ => text(Role::Warning, format!("↓ {} ", count(lines, "more line"))).with(Role::Key, key),
    }
}

pub struct Pane<'a> {
    model: &'a Model,
    area: Rect,
    buffer: &'a mut Buffer,
    border: Role,
}

impl<'a> Pane<'a> {
    pub fn new(model: &'a Model, area: Rect, buffer: &'a mut Buffer, focused: bool) -> Pane<'a> {
        let border = if focused { Role::Focus } else { Role::Border };
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(model.theme().style(border))
            .render(area, buffer);
        Pane { model, area, buffer, border }
    }

    pub fn width(&self) -> usize {
        text_width(self.area)
    }

    pub fn height(&self) -> usize {
        self.area.height.saturating_sub(2).into()
    }

    pub fn title(&mut self, left: Text, right: Text) {
        self.across(0, ["╭", "╮"], left, right);
    }

    pub fn foot(&mut self, right: Text) {
        self.across(self.height() + 1, ["╰", "╯"], Text::default(), right);
    }

    pub fn rule(&mut self, row: usize, left: Text, right: Text) {
        self.across(row + 1, ["├", "┤"], left, right);
    }

    fn across(&mut self, row: usize, [start, end]: [&str; 2], left: Text, right: Text) {
        let spaced = |label: Text| if label.width() == 0 { label } else { Text::default().gap(1).then(label).gap(1) };
        let inner = self.width() + 2;
        let right = spaced(right.clipped(inner / 2));
        let left = spaced(left.clipped(inner.saturating_sub(right.width() + 3).max(1)));
        let dashes = "─".repeat(inner.saturating_sub(left.width() + right.width()));
        let line = text(self.border, start).then(left).with(self.border, dashes).then(right).with(self.border, end);
        // Cleared first, or a label would take on the dimness of the border under it.
        let area = self.row(row, 0);
        area.positions().for_each(|at| self.buffer[at].reset());
        self.buffer.set_style(area, self.model.theme().style(Role::Text));
        put_lines(self.buffer, area, &[line], self.model.theme());
    }

    /// One row of the box, `inset` cells in from each side. Empty if there is no such row.
    fn row(&self, row: usize, inset: u16) -> Rect {
        let y = self.area.y.saturating_add(row.try_into().unwrap_or(u16::MAX));
        Rect::new(self.area.x + inset, y, self.area.width.saturating_sub(2 * inset), 1).intersection(self.area)
    }

    pub fn lines(&mut self, from: usize, lines: &[Text]) {
        for (row, line) in (from..self.height()).zip(lines) {
            put_lines(self.buffer, self.row(row + 1, 2), std::slice::from_ref(line), self.model.theme());
        }
    }

    /// Marks a row with a bar, so that the selection shows without colour.
    pub fn select(&mut self, row: usize) {
        let area = self.row(row + 1, 1);
        self.buffer.set_style(area, self.model.theme().style(Role::Selected));
        put_lines(self.buffer, area, &[text(Role::Focus, "▌")], self.model.theme());
    }

    /// Draws `height` of `rows`, and returns how many lie below them.
    pub fn scrolled(&mut self, rows: &[Row], scroll: usize, height: usize) -> usize {
        let scroll = scroll.min(rows.len().saturating_sub(height));
        for (at, row) in rows.iter().skip(scroll).take(height).enumerate() {
            match row {
                Row::Line(line) => self.lines(at, std::slice::from_ref(line)),
                // Alone in the last row, a heading would look like an empty section.
                Row::Rule(..) if at + 1 == height && at > 0 => {}
                Row::Rule(heading, seen_at) => {
                    let age =
                        seen_at.map(|at| text(Role::Quiet, format!("read {} ago", (self.model.now - at).brief())));
                    self.rule(at, heading.clone(), age.unwrap_or_default());
                }
            }
        }
        rows.len().saturating_sub(scroll + height)
    }
}
