//! The lines of a form.

use crate::render::theme::Role;
use crate::render::{Text, Wrap, text};
use crate::tui::form::{Fill, Form, OPEN_EDITOR};
use crate::tui::input::Input;

const FIELDS_IN_VIEW: usize = 5;

/// One line of a form.
pub(super) fn field(name: Text, input: &Input, focused: bool, hint: Text, width: usize) -> Text {
    let lead = text(Role::Focus, if focused { "▸ " } else { "  " }).then(name).gap(2);
    let room = width.saturating_sub(lead.width());
    // Room is left for the gap and for the mark of a cut, or that mark would take the cursor's place.
    let value = if focused { typed(input, room.saturating_sub(3)) } else { text(Role::Text, input.text()) };
    lead.then(value.gap(2).then(hint).clipped(room))
}

pub(super) fn key_line(keys: &[(&str, &str)]) -> Text {
    keys.iter()
        .fold(Text::default(), |line, (key, does)| line.with(Role::Key, key).gap(1).with(Role::Text, does).gap(3))
}

pub fn form(form: &Form, width: usize) -> Vec<Text> {
    let mut lines = text(Role::Title, &form.impact).wrapped(width, Wrap::Words);
    let fields = &form.fields;
    let names: Vec<&str> =
        fields.iter().map(|field| field.name.as_str()).chain(["reason"]).take(form.inputs.len()).collect();
    let widest = names.iter().map(|name| text(Role::Text, name).width()).max().unwrap_or(0).min(width / 3);
    let first = (form.focus + 1).min(names.len()).saturating_sub(FIELDS_IN_VIEW);
    for (at, name) in names.iter().enumerate().skip(first).take(FIELDS_IN_VIEW) {
        let input = &form.inputs[at];
        let checked = fields.get(at).map(|field| field.check(&form.inputs[at].text()));
        let hint = match &checked {
            Some(Ok(Some(read_as))) => text(Role::Good, format!("= {read_as}  ")),
            Some(Err(_)) => text(Role::Bad, "✗  "),
            _ => Text::default(),
        };
        let hint = hint.with(Role::Quiet, fields.get(at).and_then(|field| field.form_hint()).unwrap_or_default());
        lines.push(field(text(Role::Quiet, name).fitted(widest), input, at == form.focus, hint, width));
        if let Some(Err(error)) = checked.filter(|_| at == form.focus) {
            lines.extend(text(Role::Bad, error.in_full()).hung(Text::default().gap(widest + 4), width, Wrap::Words));
        }
    }
    for (at, choice) in form.choices().iter().enumerate().filter(|_| form.on_reason()) {
        let picked = form.picked == Some(at);
        lines.push(Text::default().gap(widest + 4).with(
            if picked { Role::Focus } else { Role::Quiet },
            format!("{} {choice}", if picked { '●' } else { '○' }),
        ));
    }
    let keys: &[(&str, &str)] = match form.fill {
        _ if form.wants_yes() => &[("y", "yes, do it"), ("esc", "go back")],
        Fill::Some if fields.len() == 1 => {
            &[("enter", "save"), ("^u", "clear"), (OPEN_EDITOR, "editor"), ("esc", "go back")]
        }
        Fill::Any => {
            &[("enter", "preview"), ("↑/↓", "field"), ("^u", "clear"), (OPEN_EDITOR, "editor"), ("esc", "go back")]
        }
        Fill::Some => {
            &[("enter", "save"), ("↑/↓", "field"), ("^u", "clear"), (OPEN_EDITOR, "editor"), ("esc", "go back")]
        }
        _ if form.on_reason() => &[("↑/↓", "pick a reason, or type one"), ("enter", "commit"), ("esc", "go back")],
        _ => &[("enter", "next"), ("esc", "go back")],
    };
    lines.push(key_line(keys));
    lines
}

/// What is being typed, with a cursor that stays in view.
pub fn typed(input: &Input, width: usize) -> Text {
    let (before, after) = input.around_cursor();
    let room = width.saturating_sub(1 + after.len().min(width / 4));
    text(Role::Text, before).tail(room).with(Role::Focus, "▏").with(Role::Text, after)
}
