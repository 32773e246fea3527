//! Finds the values in JSON text without parsing it, since a reply may break off anywhere.

/// A string or a number, as it is written and as it reads.
pub struct Literal<'a> {
    pub written: &'a str,
    pub value: String,
}

/// Calls `each` with every value and the keys that lead to it.
pub fn literals<'a>(text: &'a str, mut each: impl FnMut(&[String], Literal<'a>)) {
    // For each open bracket, how many keys lead to it.
    let (mut path, mut depths, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match c {
            '{' | '[' => depths.push(path.len()),
            '}' | ']' => path.truncate(depths.pop().unwrap_or(0)),
            ',' => path.truncate(depths.last().copied().unwrap_or(0)),
            '"' => {
                let written = string_at(&rest[1..]);
                let value = serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.to_owned());
                length = rest.len().min(written.len() + 2);
                match rest[length..].trim_start().starts_with(':') {
                    true => {
                        path.truncate(depths.last().copied().unwrap_or(0));
                        path.push(value);
                    }
                    false => each(&path, Literal { written, value }),
                }
            }
            '-' | '0'..='9' => {
                length = rest.find(|c| !matches!(c, '0'..='9' | '.' | 'e' | 'E' | '+' | '-')).unwrap_or(rest.len());
                each(&path, Literal { written: &rest[..length], value: rest[..length].to_owned() });
            }
            _ => {}
        }
        // Text this deep is no reply that a contract describes, and each value's path is looked through.
        if depths.len() > 4 * crate::domain::limits::NESTING {
            (path, depths) = Default::default();
        }
        rest = &rest[length..];
    }
}

/// Up to the closing quote, or to the end if there is none.
fn string_at(text: &str) -> &str {
    let mut escaped = false;
    let closes = |c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    };
    &text[..text.find(closes).unwrap_or(text.len())]
}
