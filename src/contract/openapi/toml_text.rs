//! Writes TOML and CEL that hold text from a stranger's file.

use crate::contract::action::outcome::cel_text;
use crate::contract::system::scaffold::{key, quoted};
use crate::domain::value::text::{clip, visible};

const RESERVED: &[&str] = &[
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

/// An inline table of values that are TOML already.
pub fn table<K: AsRef<str>>(entries: impl IntoIterator<Item = (K, String)>) -> String {
    let own_key = |name: &str| if name.is_empty() { quoted(name) } else { key(name) };
    let entries =
        Vec::from_iter(entries.into_iter().map(|(name, value)| format!("{} = {value}", own_key(name.as_ref()))));
    if entries.is_empty() { "{}".into() } else { format!("{{ {} }}", entries.join(", ")) }
}

/// Whether an expression can write the field `name` after a dot.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.contains(&name)
}

/// The expression for the field `name` of `object`.
pub fn field(object: &str, name: &str) -> String {
    if is_plain_name(name) { format!("{object}.{name}") } else { format!("{object}[{}]", cel_text(name)) }
}

/// A string whose value is that of `expression`.
pub fn hole(expression: &str) -> String {
    quoted(&format!("${{{expression}}}"))
}

/// The first paragraph, on one line.
pub fn brief(text: &str, chars: usize) -> String {
    let paragraph = text.trim().split("\n\n").next().unwrap_or_default();
    visible(&clip(&Vec::from_iter(paragraph.split_whitespace()).join(" "), chars)).into_owned()
}

pub fn comment(text: &str) -> String {
    format!("# {}\n", visible(text).replace(['\n', '\r'], " "))
}
