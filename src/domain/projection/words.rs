//! Splits text into the words by which a write is found. What is indexed and what is typed go through the same steps,
//! so that letter case, accents and the way in which a number is written make no difference.

use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use crate::domain::call::mask::without_masks;
use crate::domain::value::json::Json;
use crate::domain::value::money::Amount;

/// A longer word is known by its start.
const LONGEST_WORD: usize = 100;
/// These hold one word together, as in `ines.silva@example.com`, `re_77` and `1,250.00`.
const JOINERS: &str = ".,@_-+'";

/// The words of a write.
#[derive(Default)]
pub struct Words(IndexSet<String>);

impl Words {
    /// Adds each word whole and in its pieces, so that `ines` and `example.com` both find `ines@example.com`.
    pub fn add_text(&mut self, text: &str) {
        let text = without_masks(text);
        // `101,102,103` may be a list as well as a number.
        for list in text.split(|c: char| !c.is_ascii_digit() && !".,".contains(c)).map(without_punctuation) {
            if list.split(',').all(|item| item.len() == 3 && !item.contains('.')) {
                self.0.extend(list.split(',').map(str::to_owned));
            }
        }
        for word in whole_words(&text) {
            // The cents of an amount are no word of their own.
            if as_number(&word).is_none() {
                let pieces = word.split('@').chain(word.split(|c: char| !c.is_alphanumeric()));
                self.0.extend(pieces.filter(|piece| !piece.is_empty()).map(str::to_owned));
                // People leave out the prefix of a reference such as `ORD-2024-0042`.
                let rest = word.split_once(['-', '_']).filter(|(prefix, _)| prefix.chars().all(char::is_alphabetic));
                self.0.extend(rest.map(|(_, rest)| rest.to_owned()));
            }
            self.0.insert(word);
        }
    }

    /// Adds its values, but not the names of its fields, nor references such as `$from`.
    pub fn add_values(&mut self, json: &Json) {
        match json {
            Json::String(text) | Json::Number(text) => self.add_text(text),
            Json::Array(items) => items.iter().for_each(|item| self.add_values(item)),
            Json::Object(fields) => {
                for (_, value) in fields.iter().filter(|(name, _)| *name != "$from") {
                    self.add_values(value);
                }
            }
            Json::Null | Json::Bool(_) => {}
        }
    }

    /// The text whose words find an amount, as it is shown and as it is plainly typed.
    pub fn spelling_of(amount: &Amount) -> String {
        format!("{} {}", amount.currency, amount.in_units())
    }
}

impl IntoIterator for Words {
    type Item = String;
    type IntoIter = indexmap::set::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The words of `text` as the index spells them: `Order #1042, €18.50` gives `order`, `1042` and `18.5`.
pub fn whole_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for piece in folded(text).split(|c: char| !c.is_alphanumeric() && !JOINERS.contains(c)) {
        let piece = without_punctuation(piece);
        let (code, piece) = split_off_currency(piece);
        words.push(code.into());
        match as_number(piece) {
            Some(number) => words.push(number),
            None => words.extend(piece.split(',').map(without_punctuation).map(str::to_owned)),
        }
    }
    words.retain(|word| !word.is_empty());
    words.iter().map(|word| word.chars().take(LONGEST_WORD).collect()).collect()
}

/// A masked value in the form whose keyed hash finds it. A phone number keeps only its digits.
pub fn whole_value(text: &str) -> String {
    let text = folded(text);
    let is_phone_number = text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-()./".contains(c));
    let counts = |c: &char| if is_phone_number { c.is_ascii_digit() } else { !c.is_whitespace() && *c != ',' };
    without_punctuation(&text).chars().filter(counts).collect()
}

/// In lower case, and without accents.
fn folded(text: &str) -> String {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    // These letters have no capital of their own, or share one.
    let lower = text.to_lowercase().replace('ß', "ss").replace('ς', "σ").replace('ı', "i");
    lower.replace('’', "'").nfkd().filter(|c| !is_accent(c)).nfc().collect()
}

fn without_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

/// `eur7.00` and `7.00eur` both as `eur` and `7.00`. Any other word has an empty code.
fn split_off_currency(word: &str) -> (&str, &str) {
    let in_front = word.split_at_checked(3);
    let behind = word.split_at_checked(word.len().saturating_sub(3)).map(|(number, code)| (code, number));
    let fits =
        |(code, number): &(&str, &str)| code.bytes().all(|it| it.is_ascii_lowercase()) && as_number(number).is_some();
    in_front.filter(fits).or(behind.filter(fits)).unwrap_or(("", word))
}

/// `1,250.50`, `1.250,50` and `1250,5` all as `1250.5`. `None` for what is no number, such as a date or a list.
fn as_number(word: &str) -> Option<String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = |whole: &str, mark: char| {
        let mut groups = whole.split(mark);
        let first_fits = groups.next().is_some_and(|first| is_digits(first) && first.len() <= 3);
        is_digits(whole) || (first_fits && groups.all(|group| is_digits(group) && group.len() == 3))
    };
    let (whole, fraction) = match (word.rsplit_once('.'), word.rsplit_once(',')) {
        (Some((whole, fraction)), _) if is_grouped(whole, ',') && is_digits(fraction) => (whole, fraction),
        _ if is_grouped(word, ',') => (word, ""),
        (_, Some((whole, cents))) if is_grouped(whole, '.') && is_digits(cents) && cents.len() <= 2 => (whole, cents),
        _ => return None,
    };
    let whole = whole.replace([',', '.'], "");
    match fraction.trim_end_matches('0') {
        "" => Some(whole),
        fraction => Some(format!("{whole}.{fraction}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(typed: &str, text: &str) -> bool {
        let mut words = Words::default();
        words.add_text(text);
        whole_words(typed).iter().all(|word| words.0.contains(word))
    }

    #[test]
    fn a_word_is_found_however_it_is_typed() {
        for (typed, text) in [
            ("#1042", "order/1042"),
            ("1042", "ORD-1042."),
            ("1043", "1042,1043"),
            ("INES@Example.com", "Mail <ines@example.com>"),
            ("example.com", "ines@example.com"),
            ("ines", "Dear Ine\u{302}s,"),
            ("18,50", "€18.50"),
            ("18.5", "€18.50"),
            ("1250", "€1,250.00"),
            ("1.250,50", "€1,250.50"),
            ("o'brien", "O’Brien"),
            ("102", "orders 101,102,103"),
            ("7.00EUR", "EUR 7"),
            ("18.50", "EUR18.50"),
            ("2024-0042", "ORD-2024-0042"),
            ("HAUPTSTRASSE YILMAZ", "Yılmaz, Hauptstraße 1"),
        ] {
            assert!(finds(typed, text), "{typed} in {text}");
        }
    }

    #[test]
    fn a_word_does_not_find_another_that_only_holds_it() {
        for (typed, text) in [
            ("104", "order 1042"),
            ("50", "€18.50"),
            ("7", "007"),
            ("250", "€101,250.00"),
            ("ines@example.com", "ines@other.example and tomas@example.com"),
            ("phone", "«phone#7K3M9QX2AB4C»"),
        ] {
            assert!(!finds(typed, text), "{typed} in {text}");
        }
    }

    #[test]
    fn a_masked_value_is_the_same_whatever_its_spacing_and_case() {
        assert_eq!(whole_value("+49 (170) 123-4567"), whole_value("491701234567"));
        assert_eq!(whole_value("5 Main St, Paris"), whole_value("5 main st paris."));
        assert_ne!(whole_value("ines.silva@example.com"), whole_value("inessilva@example.com"));
    }
}
