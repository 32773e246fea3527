//! Undoes what can hide a sensitive value inside a text: Base64, and folded lines.

use std::ops::Range;

use crate::domain::call::encoding::from_base64;

/// Shorter text holds no value that would be looked for.
const SHORTEST: usize = 8;
/// How JSON, a form and a mail write the parts of Base64, and the digit that each stands for.
const SPELLINGS: [(&str, &str); 8] =
    [("\\n", ""), ("\\r", ""), ("\n", ""), ("\r", ""), ("\\/", "/"), ("%2B", "+"), ("%2F", "/"), ("&#13;", "")];

/// Each stretch, with what it decodes to from each of its first four digits. It may have begun inside a longer word.
pub fn runs(text: &str) -> Vec<(Range<usize>, Vec<Vec<u8>>)> {
    let mut runs = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let (start, mut end, mut digits) = (at, at, String::new());
        loop {
            let rest = &text[at..];
            let (written, digit) = match rest.bytes().next() {
                Some(byte) if byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte) => (&rest[..1], &rest[..1]),
                _ if let Some(spelling) = SPELLINGS.iter().find(|(written, _)| rest.starts_with(written)) => *spelling,
                _ => break,
            };
            at += written.len();
            digits += digit;
            end = if digit.is_empty() { end } else { at };
        }
        if digits.len() >= SHORTEST {
            runs.push((start..end, (0..4).filter_map(|skipped| decode(&digits[skipped..])).collect()));
        }
        // What follows a backslash belongs to its escape.
        at = text.ceil_char_boundary(at + if text[at..].starts_with('\\') { 2 } else { 1 });
    }
    runs
}

/// Zeros fill the last group, so that any digits can be read.
fn decode(digits: &str) -> Option<Vec<u8>> {
    from_base64(&format!("{digits}{}", "A".repeat(digits.len().next_multiple_of(4) - digits.len())))
}

/// How a calendar or a mail folds a long line: as it is, inside XML, and inside JSON.
const FOLDS: [&str; 7] = ["\r\n ", "\r\n\t", "\n ", "\n\t", "&#13;\n ", "\\r\\n ", "\\n "];

/// `text` without its folds, and for each byte of that, where it stands in `text`. `None` if it has no fold.
pub fn unfolded(text: &str) -> Option<(String, Vec<usize>)> {
    FOLDS.iter().find(|fold| text.contains(*fold))?;
    let (mut whole, mut sources, mut at) = (String::new(), Vec::new(), 0);
    while let Some(character) = text[at..].chars().next() {
        if let Some(fold) = FOLDS.iter().find(|fold| text[at..].starts_with(*fold)) {
            at += fold.len();
        } else {
            whole.push(character);
            sources.extend(at..at + character.len_utf8());
            at += character.len_utf8();
        }
    }
    Some((whole, sources))
}
