//! JSON on a screen: indented, coloured, and folded where that is allowed.

use super::body::UNLIMITED;
use super::text::{Text, Wrap, text};
use super::theme::Role;
use crate::domain::value::json_layout::{Line, Token, lay_out};

/// How much of a body is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JsonForm {
    #[default]
    Folded,
    Whole,
    /// Byte for byte.
    Exact,
}

impl JsonForm {
    /// Switches to `form`, or back from it.
    pub fn toggle(self, form: JsonForm) -> JsonForm {
        if self == form { JsonForm::Folded } else { form }
    }
}

/// One line of a request or a reply. If it is not JSON, it is only wrapped.
pub fn lines(source: &str, width: usize, form: JsonForm) -> Vec<Text> {
    // What is printed or recorded keeps its bytes.
    let is_exact = form == JsonForm::Exact || width > UNLIMITED / 2;
    match lay_out(source, width, form == JsonForm::Folded).filter(|_| !is_exact) {
        Some(lines) => lines.into_iter().flat_map(|line| coloured(line, width)).collect(),
        None => text(Role::Text, source).wrapped(width, Wrap::Exactly),
    }
}

/// Only a token that is longer than a whole line is broken, and it then hangs under its indent.
fn coloured(mut line: Line, width: usize) -> Vec<Text> {
    let indent =
        if line.first().is_some_and(|(_, first)| first.trim().is_empty()) { line.remove(0).1.len() } else { 0 };
    let role = |token| match token {
        Token::Key => Role::Focus,
        Token::Text => Role::Text,
        Token::Literal => Role::Title,
        Token::Punctuation => Role::Quiet,
        Token::Fold => Role::Warning,
    };
    let line = line.into_iter().fold(Text::default(), |line, (token, words)| line.with(role(token), words));
    line.hung(Text::default().gap(indent.min(width / 2)), width, Wrap::Exactly)
}
