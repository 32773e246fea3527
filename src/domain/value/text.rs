//! Makes text from agents and remotes safe to show, and small helpers for plain sentences.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

/// A longer run of spaces could push what follows out of sight.
const LONGEST_GAP: usize = 8;
/// More marks than this on one letter spill over the lines above and below.
const MOST_MARKS: usize = 4;

/// Whether a terminal would act on `c`, or draw it as nothing.
fn hidden(c: char) -> bool {
    use GeneralCategory::*;
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    // Letters and marks that Unicode lists as ignorable, and the blank Braille cell.
    let blank = matches!(c,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}'
        | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}');
    blank
        || matches!(
            get_general_category(c),
            Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator | PrivateUse | Unassigned
        )
}

fn is_mark(c: char) -> bool {
    use GeneralCategory::*;
    !c.is_ascii() && matches!(get_general_category(c), NonspacingMark | EnclosingMark)
}

fn write_marker(out: &mut String, c: char) {
    let _ = match c {
        '\0' => out.write_str("⟨NUL⟩"),
        '\t' => out.write_str("⟨TAB⟩"),
        '\n' => out.write_str("⟨LF⟩"),
        '\r' => out.write_str("⟨CR⟩"),
        '\x1b' => out.write_str("⟨ESC⟩"),
        _ => write!(out, "⟨U+{:04X}⟩", u32::from(c)),
    };
}

/// `text` on one line, with all that would be hidden or acted on drawn as a marker.
pub fn visible(text: &str) -> Cow<'_, str> {
    let gap = " ".repeat(LONGEST_GAP + 1);
    let is_plain = |c: char| (' '..='~').contains(&c) || !(hidden(c) || is_mark(c));
    if text.chars().all(is_plain) && !text.contains(&gap) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    // A mark at the very start has no letter to sit on.
    let mut marks = MOST_MARKS;
    while let Some(c) = chars.next() {
        marks = if is_mark(c) { marks + 1 } else { 0 };
        if c == ' ' {
            let spaces = 1 + std::iter::from_fn(|| chars.next_if_eq(&' ')).count();
            let _ = match spaces {
                ..=LONGEST_GAP => out.write_str(&gap[..spaces]),
                _ => write!(out, "⟨{spaces} spaces⟩"),
            };
        } else if hidden(c) || marks > MOST_MARKS {
            write_marker(&mut out, c);
        } else {
            out.push(c);
        }
    }
    Cow::Owned(out)
}

/// The same JSON value, with hidden characters written as `\u` escapes.
pub fn visible_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        // JSON has escaped the characters below the space already, but for its own line breaks.
        if c >= ' ' && hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
    out
}

/// At most `chars` characters of `text`, with an ellipsis if some were cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `2,000`.
pub fn grouped(digits: impl ToString) -> String {
    digits.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// A name such as `in_doubt`, as it is said.
pub fn spaced(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

/// `1 step`, `3 steps`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// `a, b and c`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    match items.iter().map(AsRef::as_ref).collect::<Vec<_>>().split_last() {
        None => String::new(),
        Some((last, [])) => (*last).to_owned(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}

/// `text` with a capital and a full stop. A first word that is an identifier keeps its case.
pub fn sentence(text: &str) -> String {
    let mut out = text.trim().to_owned();
    let is_word = out.split(' ').next().is_some_and(|word| word.chars().all(|c| c.is_ascii_alphabetic()));
    if is_word && let Some(first) = out.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if !out.is_empty() && !out.ends_with(['.', '?', '!', '…']) {
        out.push('.');
    }
    out
}

/// A hint for a word that is not one of `known`: one that is near it, or else all of them.
pub fn suggest<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> String {
    let known: Vec<T> = known.into_iter().collect();
    let word = clip(word, 80).to_lowercase();
    let distance = |other: &&T| match other.as_ref().to_lowercase() {
        // Screens shorten an address in this way.
        address if address.split_once('@').is_some_and(|(short, _)| short == word) => 0,
        other => strsim::damerau_levenshtein(&word, &other),
    };
    let all = format!("Known: {}.", clip(&known.iter().map(T::as_ref).collect::<Vec<_>>().join(", "), 600));
    match known.iter().min_by_key(distance) {
        None => "None are declared.".to_owned(),
        Some(nearest) if distance(&nearest) <= 2.max(word.len() / 3) => {
            format!("Did you mean `{}`?", nearest.as_ref())
        }
        // Such as `partly` for `partial`.
        Some(nearest) if strsim::jaro_winkler(&word, &nearest.as_ref().to_lowercase()) >= 0.88 => {
            format!("Did you mean `{}`? {all}", nearest.as_ref())
        }
        Some(_) => all,
    }
}

/// The words of `cancel_order` or `orderCancel`, in lower case.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_terminal_would_hide_is_drawn() {
        let text = format!("a\x1b[2J\u{9b}\r\0\u{202e}\u{200b}{}b", " ".repeat(500));
        assert_eq!(visible(&text), "a⟨ESC⟩[2J⟨U+009B⟩⟨CR⟩⟨NUL⟩⟨U+202E⟩⟨U+200B⟩⟨500 spaces⟩b");
    }

    #[test]
    fn ordinary_text_in_any_script_is_left_alone() {
        for text in ["Zoë  €12.50", "订单 1001", "مرحبا", "नमस्ते", "e\u{301}"] {
            assert_eq!(visible(text), text);
        }
    }

    #[test]
    fn escaped_json_holds_the_same_value() {
        let value = "a\u{9b}\u{7f}\u{202e}\u{e0041}\x1b€";
        let escaped = visible_json(&serde_json::to_string(value).unwrap());
        assert_eq!(escaped, r#""a\u009b\u007f\u202e\udb40\udc41\u001b€""#);
        assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), value);
    }
}
