//! The part of the repair sheet that stays in view.

use super::form::{form, key_line};
use crate::render::theme::Role;
use crate::render::{Text, text};
use crate::tui::repair::{RepairSheet, Subject};

/// Its heading, and its lines.
pub fn under_sheet(sheet: &RepairSheet, width: usize) -> (Text, Vec<Text>) {
    let back = ("esc", "go back");
    match (&sheet.subject, &sheet.form) {
        (Subject::ValuesOfCorrection { .. }, Some(values)) => {
            (text(Role::Key, sheet.subject.deed()), form(values, width))
        }
        (subject, Some(answer)) => (text(Role::Key, format!("{}?", subject.deed())), form(answer, width)),
        (Subject::ChoiceOfCorrection { .. }, _) => {
            (text(Role::Key, "With what?"), vec![key_line(&[("↑/↓", "choose"), ("enter", "go on"), back])])
        }
        (Subject::Undo { .. }, _) => (text(Role::Title, "Nothing can be undone"), vec![key_line(&[back])]),
        _ => (Text::default(), vec![key_line(&[back])]),
    }
}
