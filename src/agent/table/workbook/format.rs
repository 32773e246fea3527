//! Reads Excel's number formats, such as `#,##0.00\ [$€-407]`. ECMA-376 defines them in part 1, 18.8.30 and 18.8.31.

use std::collections::HashMap;
use std::rc::Rc;

use super::look::{Look, zone_at_end};

/// Excel takes 255 characters.
pub const LONGEST_CODE: usize = 1_000;
/// The currency that `$` is in these locales, by their numbers and by their names.
const DOLLARS: [(&str, &str); 7] = [
    ("409 en-us", "USD"),
    ("1009 c0c en-ca fr-ca", "CAD"),
    ("c09 en-au", "AUD"),
    ("1409 en-nz", "NZD"),
    ("80a es-mx", "MXN"),
    ("4809 1004 en-sg zh-sg", "SGD"),
    ("3c09 c04 en-hk zh-hk", "HKD"),
];

/// A code has up to four sections, between semicolons. The value decides which of them is shown.
#[derive(Default)]
pub struct Format(Vec<Section>);

#[derive(Default)]
struct Section {
    /// As in `[>=1000]`: the sign, and the number.
    condition: Option<(String, f64)>,
    is_for_text: bool,
    look: Look,
}

impl Format {
    /// The format of each cell style, from the numbers of their formats and the `codes` that the file spells out.
    pub fn of_styles(styles: impl Iterator<Item = u16>, codes: &HashMap<u16, String>) -> Vec<Rc<Format>> {
        let mut known = HashMap::new();
        let read = |id| Rc::new(Format::of_code(codes.get(&id).map_or(built_in_code(id), String::as_str)));
        styles.map(|id| known.entry(id).or_insert_with(|| read(id)).clone()).collect()
    }

    fn of_code(code: &str) -> Format {
        let mut chars = code.chars().take(LONGEST_CODE).peekable();
        let mut sections = Vec::new();
        while chars.peek().is_some() {
            sections.push(Section::read(&mut chars));
        }
        Format(sections)
    }

    /// A negative number takes the look of a positive one, since its sign is kept anyway.
    pub fn look_of_number(&self, value: f64) -> Look {
        let applies = |section: &&Section| match &section.condition {
            None => !section.is_for_text,
            Some((sign, limit)) if value == *limit => sign.contains('='),
            Some((sign, limit)) => sign.contains(if value > *limit { '>' } else { '<' }),
        };
        self.0.iter().find(applies).map(|section| section.look.clone()).unwrap_or_default()
    }

    pub fn adds_to_text(&self) -> bool {
        self.0.iter().any(|section| section.is_for_text && !section.look.affix.is_empty())
    }
}

impl Section {
    fn read(chars: &mut impl Iterator<Item = char>) -> Section {
        let mut section = Section::default();
        // What stands for digits and times, what is shown as it is, and both in their order.
        let (mut pattern, mut literal, mut whole) = (String::new(), String::new(), String::new());
        while let Some(c) = chars.next() {
            let text = match c {
                ';' => break,
                // These leave room for the next character, or fill the cell with it.
                '_' | '*' => chars.next().map(|_| String::new()).unwrap_or_default(),
                '\\' => String::from_iter(chars.next()),
                '"' => chars.take_while(|c| *c != '"').collect(),
                '[' => section.bracket(&String::from_iter(chars.take_while(|c| *c != ']'))),
                _ => {
                    pattern.push(c);
                    whole.push(c);
                    continue;
                }
            };
            literal += &text;
            whole += &text;
        }
        section.is_for_text = pattern.contains('@');
        section.look = Look { has_clock: whole.contains(':'), zone: zone_at_end(&whole), ..look(&pattern, &literal) };
        section
    }

    /// Takes a condition in, and returns the currency that the bracket shows. A colour shows nothing.
    fn bracket(&mut self, inner: &str) -> String {
        let number = inner.trim_start_matches(['<', '>', '=']);
        if let (Ok(limit), true) = (number.trim().parse(), number != inner) {
            self.condition = Some((inner[..inner.len() - number.len()].into(), limit));
        }
        let Some(currency) = inner.strip_prefix('$') else { return String::new() };
        let (sign, locale) = currency.split_once('-').unwrap_or((currency, ""));
        let is_its =
            |locales: &str| locales.split(' ').any(|it| it.eq_ignore_ascii_case(locale.trim_start_matches('0')));
        DOLLARS.iter().find(|(locales, _)| sign == "$" && is_its(locales)).map_or(sign, |(_, code)| code).into()
    }
}

fn look(pattern: &str, literal: &str) -> Look {
    let is_digit = |c: char| "0#?".contains(c);
    let mut pattern = pattern.to_owned();
    if let Some(at) = pattern.to_ascii_lowercase().find("general") {
        pattern.replace_range(at..at + "general".len(), "");
    }
    // An exponent and a fraction are other ways to show the same number.
    if pattern.contains("E+") || pattern.contains("E-") || pattern.contains("?/") {
        pattern.retain(|c| !c.is_ascii_digit() && !"E+-./".contains(c));
    }
    let (whole, fraction) = pattern.split_once('.').unwrap_or((&pattern, ""));
    let shown = pattern.replace(|c: char| is_digit(c) || ".,@".contains(c), "") + literal;
    Look {
        // A `#` to the right of a `0` is always filled.
        least_digits: whole.chars().skip_while(|c| *c != '0').filter(|c| is_digit(*c)).count(),
        decimals: fraction.matches('0').count(),
        is_percent: pattern.contains('%'),
        is_in_thousands: [whole, fraction]
            .iter()
            .any(|part| part.rsplit_once(is_digit).is_some_and(|(_, rest)| rest.starts_with(','))),
        // Commas and apostrophes part the groups of digits, and the two marks only set the direction of the text.
        affix: shown.trim_matches(|c: char| c.is_whitespace() || ",'’\u{200e}\u{200f}".contains(c)).to_owned(),
        ..Look::default()
    }
}

/// As much of the formats that a file need not spell out as a [`Look`] takes from them.
fn built_in_code(id: u16) -> &'static str {
    match id {
        2 | 4 | 39 | 40 | 43 => "0.00",
        // These show the currency of whoever opens the file, so all that they tell is that it is no count of cents.
        5..=8 | 42 | 44 => "0.00",
        9 | 10 => "0%",
        22 => "m/d/yy h:mm",
        _ => "",
    }
}
