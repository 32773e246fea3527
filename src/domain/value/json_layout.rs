//! Sets a line of JSON into indented lines. Each token stays as it was written, and only the spaces between them change.
//!
//! The value of a field may also be an amount as we show it, such as `€1,005.00`.

use super::text::count;

const INDENT: &str = "  ";
const DEEPEST: usize = 64;
/// A few plain values fill about this many lines, since a line for each would push a short request off the screen.
const LINES_FILLED: usize = 2;
/// Folding keeps this many fields of an object, and this many items of a list.
const FIELDS_WHEN_FOLDED: usize = 12;
const ITEMS_WHEN_FOLDED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Key,
    Text,
    /// A number, an amount, `true`, `false` or `null`.
    Literal,
    Punctuation,
    /// Says what folding has left out.
    Fold,
}

pub type Line = Vec<(Token, String)>;

enum Node<'a> {
    Scalar(Token, &'a str),
    Container(Container<'a>),
}

struct Container<'a> {
    is_object: bool,
    /// An object's come with their keys.
    members: Vec<(Option<&'a str>, Node<'a>)>,
    /// On one line.
    length: usize,
}

/// `None` unless `source` is an object or a list. What fits into `width` stays on one line.
pub fn lay_out(source: &str, width: usize, is_folded: bool) -> Option<Vec<Line>> {
    let mut rest = source;
    let node = parse(&mut rest, 0, false)?;
    if !rest.trim().is_empty() || matches!(node, Node::Scalar(..)) {
        return None;
    }
    let mut lines = Lines { all: vec![Vec::new()], width, is_folded };
    lines.set(&node, 0, 0);
    Some(lines.all)
}

/// The same without the kinds of its tokens. Anything else stays one line.
pub fn plain_lines(source: &str, width: usize) -> Vec<String> {
    let plain = |line: Line| line.into_iter().map(|(_, text)| text).collect();
    lay_out(source, width, false).map_or_else(|| vec![source.into()], |lines| lines.into_iter().map(plain).collect())
}

fn take(rest: &mut &str, sign: char) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn take_string<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = Some(rest.trim_start()).filter(|text| text.starts_with('"'))?;
    let mut is_escaped = false;
    let is_end = |byte: u8| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    };
    let string;
    (string, *rest) = text.split_at(text.bytes().skip(1).position(is_end)? + 2);
    Some(string)
}

/// In an object a comma before a digit lies inside an amount, since a key would begin with a quote.
fn take_literal<'a>(rest: &mut &'a str, is_in_object: bool) -> Option<&'a str> {
    let text = rest.trim_start();
    let is_in_amount = |at: usize| is_in_object && text[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let (end, _) = text.char_indices().find(|(at, c)| "{}[]\":".contains(*c) || (*c == ',' && !is_in_amount(*at)))?;
    *rest = &text[end..];
    Some(text[..end].trim_end()).filter(|literal| !literal.is_empty())
}

fn parse<'a>(rest: &mut &'a str, depth: usize, is_in_object: bool) -> Option<Node<'a>> {
    let is_object = take(rest, '{');
    if !is_object && !take(rest, '[') {
        if rest.trim_start().starts_with('"') {
            return Some(Node::Scalar(Token::Text, take_string(rest)?));
        }
        return Some(Node::Scalar(Token::Literal, take_literal(rest, is_in_object)?));
    }
    let mut container = Container { is_object, members: Vec::new(), length: 2 };
    while !take(rest, if is_object { '}' } else { ']' }) {
        if depth == DEEPEST || !(container.members.is_empty() || take(rest, ',')) {
            return None;
        }
        let key = if is_object { Some(take_string(rest).filter(|_| take(rest, ':'))?) } else { None };
        let value = parse(rest, depth + 1, is_object)?;
        let comma = usize::from(!container.members.is_empty());
        container.length += comma + key.map_or(0, |key| key.chars().count() + 1) + value.length();
        container.members.push((key, value));
    }
    Some(Node::Container(container))
}

impl Node<'_> {
    fn length(&self) -> usize {
        match self {
            Node::Scalar(_, text) => text.chars().count(),
            Node::Container(container) => container.length,
        }
    }
}

struct Lines {
    all: Vec<Line>,
    width: usize,
    is_folded: bool,
}

impl Lines {
    fn add(&mut self, token: Token, text: &str) {
        self.all.last_mut().into_iter().for_each(|line| line.push((token, text.into())));
    }

    fn begin(&mut self, depth: usize) {
        self.all.push(vec![(Token::Punctuation, INDENT.repeat(depth))]);
    }

    /// `taken` is how much of its line is not for `node`.
    fn set(&mut self, node: &Node, depth: usize, taken: usize) {
        let container = match node {
            Node::Container(container) if taken + container.length > self.width && !container.members.is_empty() => {
                container
            }
            _ => return self.set_on_one_line(node),
        };
        let Container { is_object, members, length } = container;
        let is_flat = members.iter().all(|(_, value)| matches!(value, Node::Scalar(..)));
        if is_flat && taken + length <= LINES_FILLED * self.width {
            return self.fill(container, depth);
        }
        let (most, noun) =
            if *is_object { (FIELDS_WHEN_FOLDED, "more field") } else { (ITEMS_WHEN_FOLDED, "more item") };
        // Folding away a single one would save no line.
        let shown = if self.is_folded && members.len() > most + 1 { most } else { members.len() };
        self.add(Token::Punctuation, if *is_object { "{" } else { "[" });
        for (at, (key, value)) in members[..shown].iter().enumerate() {
            self.begin(depth + 1);
            self.add_key(*key, ": ");
            self.set(value, depth + 1, INDENT.len() * (depth + 1) + key.map_or(0, |key| key.chars().count() + 2) + 1);
            if at + 1 < members.len() {
                self.add(Token::Punctuation, ",");
            }
        }
        if shown < members.len() {
            self.begin(depth + 1);
            self.add(Token::Fold, &format!("… {}", count(members.len() - shown, noun)));
        }
        self.begin(depth);
        self.add(Token::Punctuation, if *is_object { "}" } else { "]" });
    }

    /// Puts as many members on each line as fit.
    fn fill(&mut self, Container { is_object, members, .. }: &Container, depth: usize) {
        self.add(Token::Punctuation, if *is_object { "{" } else { "[" });
        for (at, (key, value)) in members.iter().enumerate() {
            let used: usize = self.all.last().into_iter().flatten().map(|(_, text)| text.chars().count()).sum();
            if at > 0 && used + key.map_or(0, |key| key.chars().count() + 1) + value.length() + 2 > self.width {
                self.begin(depth + 1);
            }
            self.add_key(*key, ":");
            self.set_on_one_line(value);
            if at + 1 < members.len() {
                self.add(Token::Punctuation, ",");
            }
        }
        self.add(Token::Punctuation, if *is_object { "}" } else { "]" });
    }

    fn add_key(&mut self, key: Option<&str>, colon: &str) {
        if let Some(key) = key {
            self.add(Token::Key, key);
            self.add(Token::Punctuation, colon);
        }
    }

    fn set_on_one_line(&mut self, node: &Node) {
        let Container { is_object, members, .. } = match node {
            Node::Scalar(token, text) => return self.add(*token, text),
            Node::Container(container) => container,
        };
        self.add(Token::Punctuation, if *is_object { "{" } else { "[" });
        for (at, (key, value)) in members.iter().enumerate() {
            if at > 0 {
                self.add(Token::Punctuation, ",");
            }
            self.add_key(*key, ":");
            self.set_on_one_line(value);
        }
        self.add(Token::Punctuation, if *is_object { "}" } else { "]" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: &str = r#"{"id":1e2,"note":"a, \"b\" \\","total":€1,005.00,"lines":[{"n":1},{"n":2},{"n":3},{"n":4},[5,6]],"tags":{}}"#;

    #[test]
    fn what_fits_stays_on_one_line_and_the_rest_is_indented() {
        assert_eq!(plain_lines(ORDER, 200), [ORDER]);
        let indented = r#"{
  "id": 1e2,
  "note": "a, \"b\" \\",
  "total": €1,005.00,
  "lines": [{"n":1},{"n":2},{"n":3},{"n":4},[5,6]],
  "tags": {}
}"#;
        assert_eq!(plain_lines(ORDER, 60).join("\n"), indented);
    }

    #[test]
    fn a_few_plain_values_fill_their_lines() {
        assert_eq!(plain_lines(r#"{"a":"one","b":2,"c":"three"}"#, 20), [r#"{"a":"one","b":2,"#, r#"  "c":"three"}"#]);
    }

    #[test]
    fn no_width_changes_a_token() {
        for width in 0..120 {
            assert_eq!(plain_lines(&plain_lines(ORDER, width).join("\n"), 200), [ORDER]);
        }
    }

    #[test]
    fn folding_says_what_it_leaves_out() {
        let lines = lay_out(ORDER, 30, true).unwrap();
        let folds = Vec::from_iter(lines.concat().into_iter().filter(|(token, _)| *token == Token::Fold));
        assert_eq!(folds, [(Token::Fold, "… 2 more items".into())]);
    }

    #[test]
    fn what_is_not_json_is_left_alone() {
        let deep = "[".repeat(100_000);
        for text in ["", "12", "\"a\"", "a=1&b=2", "{\"a\":1", "{\"a\":1} x", "[1,]", "{a:1}", "[\"a]", &deep] {
            assert_eq!(lay_out(text, 1, false), None, "{text:.20}");
        }
    }
}
