//! Cuts sensitive values out of what is recorded, and puts them back for the real request.
//!
//! A value is learned from a field that the contract names. From then on it is masked wherever it turns up, under
//! any name and inside any text. A mask stands for the very characters that it replaced, so unmasking is exact.

mod scan;
mod shapes;

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};

use aho_corasick::{AhoCorasick, MatchKind};
pub use shapes::Maskable;

use super::digest::{Digest, to_json};
use super::json::Json;
use super::wire::escape;

/// A shorter value is masked only where it stands as a word of its own.
const LONG: usize = 6;
/// A clipped value is still known by this many of its first bytes.
const SHORTEST_STUMP: usize = 4;
const ID_LENGTH: usize = 12;
const ID_DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LONGEST_FIELD: usize = 64;

/// The names of sensitive fields. `phone` matches at any depth, and `customer.name` only inside `customer`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields(pub Vec<String>);

impl Fields {
    pub fn is_name(name: &str) -> bool {
        let plain = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        name.len() <= LONGEST_FIELD && name.split('.').all(plain)
    }

    /// The field that `path` is, or lies inside.
    pub fn holding<T: AsRef<str>>(&self, path: &[T]) -> Option<&String> {
        self.0.iter().find(|field| {
            let same = |keys: &[T]| field.split('.').zip(keys).all(|(a, b)| a.eq_ignore_ascii_case(b.as_ref()));
            path.windows(field.split('.').count()).any(same)
        })
    }
}

/// Where `text` holds masks, such as `«phone#7K3M9QX2AB4C»`.
fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('«').filter_map(|(start, open)| {
        let rest = &text[start + open.len()..];
        let inside = rest[..rest.floor_char_boundary(LONGEST_FIELD + ID_LENGTH + 3)].split_once('»')?.0;
        let (field, id) = inside.split_once('#')?;
        let fits = Fields::is_name(field) && id.len() == ID_LENGTH && id.bytes().all(|c| ID_DIGITS.contains(&c));
        fits.then(|| start..start + open.len() + inside.len() + '»'.len_utf8())
    })
}

pub fn masks_in(text: &str) -> impl Iterator<Item = &str> {
    places(text).map(|place| &text[place])
}

pub fn holds_mask(json: &Json) -> bool {
    masks_in(&json.to_string()).next().is_some()
}

pub fn field_of(mask: &str) -> &str {
    mask.trim_start_matches('«').split('#').next().unwrap_or_default()
}

/// Gives a keyed hash of a value, so that a mask tells equal values apart from others and gives none away.
type Namer<'a> = Box<dyn Fn(&Json) -> Digest + Send + Sync + 'a>;

pub struct Masker<'a> {
    name: Namer<'a>,
    /// Each spelling of each value, with its field.
    known: BTreeMap<String, String>,
    /// Built anew once more has been learned.
    finder: Option<AhoCorasick>,
    /// The masks that have been put in since this was last emptied, with their values.
    pub made: BTreeMap<String, Json>,
}

impl<'a> Masker<'a> {
    pub fn new(name: impl Fn(&Json) -> Digest + Send + Sync + 'a) -> Masker<'a> {
        Masker { name: Box::new(name), known: BTreeMap::new(), finder: None, made: BTreeMap::new() }
    }

    pub fn learn(&mut self, field: &str, value: &str) {
        if value.trim().is_empty() || self.known.contains_key(value) {
            return;
        }
        let (quoted, escaped) = (to_json(&value), escape(value));
        for spelling in [value, value.trim(), &quoted[1..quoted.len() - 1], &escaped, &escaped.replace("%20", "+")] {
            self.known.entry(spelling.to_owned()).or_insert_with(|| field.to_owned());
        }
        self.finder = None;
    }

    /// The known values in `text`.
    fn find(&mut self, text: &str) -> Vec<Range<usize>> {
        if self.known.is_empty() {
            return Vec::new();
        }
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.known.keys());
        let finder = self.finder.get_or_insert_with(|| build().expect("the limits on input keep it small enough"));
        let stands_alone = |place: &Range<usize>| {
            let (before, after) = (&text[..place.start], &text[place.end..]);
            let escaped = matches!(before.as_bytes(), [.., b'\\', _] | [.., b'%', _, _]);
            (escaped || !before.ends_with(char::is_alphanumeric)) && !after.starts_with(char::is_alphanumeric)
        };
        let all = finder.find_iter(text).map(|found| found.range());
        all.filter(|place| place.len() >= LONG || stands_alone(place)).collect()
    }

    fn mask(&mut self, field: &str, value: Json) -> String {
        let digest = (self.name)(&value);
        let id = digest.bytes()[..ID_LENGTH].iter().map(|byte| char::from(ID_DIGITS[usize::from(byte % 32)]));
        let mask = format!("«{field}#{}»", String::from_iter(id));
        self.made.insert(mask.clone(), value);
        mask
    }

    fn replace_values(&mut self, text: &str) -> String {
        splice(text, self.find(text), str::to_owned, |value| self.mask(&self.known[value].clone(), value.into()))
    }

    /// `text` in a form that [`unmasked`] turns back. What only looks like a mask is masked itself, so that nobody
    /// can have a value put into a request by writing its mask.
    pub fn text(&mut self, text: &str) -> String {
        let lookalikes: HashMap<&str, String> =
            masks_in(text).map(|lookalike| (lookalike, self.mask("text", lookalike.into()))).collect();
        splice(text, places(text), |plain| self.replace_values(plain), |lookalike| lookalikes[lookalike].clone())
    }

    /// For words that are only ever shown. They may hold masks already, and values that were cut short.
    pub fn words(&mut self, words: &str) -> String {
        let each = |plain: &str| plain.split_inclusive('…').map(|piece| self.without_stump(piece)).collect();
        splice(words, places(words), each, str::to_owned)
    }

    fn without_stump(&mut self, piece: &str) -> String {
        let stump = piece.strip_suffix('…').and_then(|kept| {
            let mut starts = kept.char_indices().map(|(at, _)| at).take_while(|at| kept.len() - at >= SHORTEST_STUMP);
            starts.find_map(|at| {
                let (value, field) =
                    self.known.range::<str, _>((Bound::Included(&kept[at..]), Bound::Unbounded)).next()?;
                value.starts_with(&kept[at..]).then(|| (at, field.clone(), value.as_str().into()))
            })
        });
        match stump {
            Some((at, field, value)) => self.replace_values(&piece[..at]) + &self.mask(&field, value),
            None => self.replace_values(piece),
        }
    }

    pub fn json(&mut self, json: &Json) -> Json {
        match json {
            Json::Number(digits) => match self.find(digits).first() {
                Some(place) => self.mask(&self.known[&digits[place.clone()]].clone(), json.clone()).into(),
                None => json.clone(),
            },
            Json::String(text) => self.text(text).into(),
            Json::Array(items) => Json::Array(items.iter().map(|item| self.json(item)).collect()),
            Json::Object(fields) => Json::object(fields.iter().map(|(key, value)| {
                // A short value must not take a field's name with it.
                let is_value = self.find(key).iter().any(|place| place.len() >= LONG) || key.contains('«');
                (if is_value { self.text(key) } else { key.clone() }, self.json(value))
            })),
            Json::Null | Json::Bool(_) => json.clone(),
        }
    }
}

/// `text` with `inside` applied to each of `places`, and `between` to the rest.
fn splice(
    text: &str,
    places: impl IntoIterator<Item = Range<usize>>,
    mut between: impl FnMut(&str) -> String,
    mut inside: impl FnMut(&str) -> String,
) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for place in places {
        out += &between(&text[done..place.start]);
        out += &inside(&text[place.clone()]);
        done = place.end;
    }
    out + &between(&text[done..])
}

/// `json` with each mask replaced by its value. One that is not among `values` stays.
pub fn unmasked(json: &Json, values: &HashMap<String, Json>) -> Json {
    let text = |text: &str| {
        splice(text, places(text), str::to_owned, |mask| values.get(mask).map_or_else(|| mask.into(), Json::plain))
    };
    match json {
        Json::String(whole) => values.get(whole).cloned().unwrap_or_else(|| text(whole).into()),
        Json::Array(items) => Json::Array(items.iter().map(|item| unmasked(item, values)).collect()),
        Json::Object(fields) => Json::object(fields.iter().map(|(key, value)| (text(key), unmasked(value, values)))),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::wire::{Body, Delivery, Reply};

    const PHONE: &str = "+31 6 1234 5678";

    fn masker() -> (Masker<'static>, Fields) {
        (Masker::new(Digest::of_value), Fields(vec!["phone".into(), "card.pin".into()]))
    }

    #[test]
    fn a_value_is_masked_under_any_name_and_comes_back_exactly() {
        let (mut masker, fields) = masker();
        let json = format!(
            r#"{{"to":{{"phone":"{PHONE}"}},"card":{{"pin":4071}},"pin":"40715","text":"Call {PHONE}, pin 4071.",
                "url":"/x?n=%2B31%206%201234%205678","{PHONE}":"«phone#0123456789AB»"}}"#
        );
        let json = Json::parse(&json).unwrap();
        json.teach(&mut masker, &fields);
        let masked = masker.json(&json);
        assert!(!masked.to_string().contains("5678") && !masked.to_string().contains("0123456789AB"), "{masked}");
        assert_eq!(masked.to_string().matches("4071").count(), 1, "only the longer number is left: {masked}");
        assert_eq!(unmasked(&masked, &masker.made.into_iter().collect()), json);
    }

    #[test]
    fn a_reply_is_masked_however_it_is_escaped_and_wherever_it_breaks_off() {
        let (mut masker, fields) = masker();
        masker.learn("phone", PHONE);
        let body = r#"{"echo":"to \u002B31 6 1234 5678","data":[{"id":7,"phone":["0201112222"]},{"Phone": "030999"#;
        let reply = Reply { status: 200, headers: Default::default(), body: Body::Text(body.into()) };
        let delivery = Delivery::Answered(reply);
        delivery.teach(&mut masker, &fields);
        let masked = to_json(&delivery.masked(&mut masker));
        assert!(["5678", "0201112222", "030999"].iter().all(|value| !masked.contains(value)), "{masked}");
        assert!(masked.contains(r#"\"id\":7"#), "{masked}");
    }

    #[test]
    fn a_value_that_was_cut_short_is_masked_too() {
        let (mut masker, _) = masker();
        masker.learn("phone", PHONE);
        let mask = masker.text(PHONE);
        assert_eq!(masker.words(&format!("Text {mask} and +31 6 12… now…")), format!("Text {mask} and {mask} now…"));
    }
}
