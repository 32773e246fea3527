//! Cuts sensitive values out of what is recorded, and puts them back for the real request.
//!
//! A value is learned from a field that the contract names. From then on it is masked wherever it turns up, under
//! any name and inside any text. A mask stands for the very characters that it replaced, so unmasking is exact.

mod encoded;
mod masker;
mod reshaped;
mod scan;
mod shapes;

use std::collections::HashMap;
use std::ops::Range;

use crate::domain::value::json::Json;

pub use masker::Masker;
pub use shapes::Maskable;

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

/// Where `text` holds masks, such as `«phone#7K3M9QX2AB4C»`, or `«phone#7K3M9QX2AB4C.url»` for another spelling.
fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('«').filter_map(|(start, open)| {
        let rest = &text[start + open.len()..];
        let inside = rest[..rest.floor_char_boundary(LONGEST_FIELD + ID_LENGTH + 12)].split_once('»')?.0;
        let (field, id) = inside.split_once('#')?;
        let id = id.split_once('.').filter(|(_, form)| Fields::is_name(form)).map_or(id, |(id, _)| id);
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

/// `text` with `inside` applied to each of `places`, and `between` to the rest.
fn splice(
    text: &str,
    places: impl IntoIterator<Item = Range<usize>>,
    mut between: impl FnMut(&str) -> String,
    mut inside: impl FnMut(&str) -> String,
) -> String {
    let mut out = String::new();
    let mut done = 0;
    for place in places {
        out += &between(&text[done..place.start]);
        out += &inside(&text[place.clone()]);
        done = place.end;
    }
    out + &between(&text[done..])
}

/// `text` with every mask made alike.
pub fn without_masks(text: &str) -> String {
    splice(text, places(text), str::to_owned, |_| "«»".into())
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
    use crate::domain::call::http::HttpReply;
    use crate::domain::call::wire::{Delivery, Reply};
    use crate::domain::value::digest::{Digest, to_json};

    const PHONE: &str = "+31 6 1234 5678";

    fn masker() -> (Masker<'static>, Fields) {
        (Masker::new(|value| Digest::of_value(&value)), Fields(vec!["phone".into(), "card.pin".into()]))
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
        let reply = Reply::Http(HttpReply::new(200, body));
        let delivery = Delivery::Answered(reply);
        delivery.teach(&mut masker, &fields);
        let masked = to_json(&delivery.masked(&mut masker));
        assert!(["5678", "0201112222", "030999"].iter().all(|value| !masked.contains(value)), "{masked}");
        assert!(masked.contains(r#"\"id\":7"#), "{masked}");
    }

    #[test]
    fn a_value_is_masked_with_other_spacing_punctuation_or_case() {
        let (mut masker, _) = masker();
        masker.learn("phone", PHONE);
        masker.learn("name", "Zoë O'Brien");
        masker.learn("iban", "nl91abna0417164300");
        let same = [
            ("+31612345678", "+«»"),
            ("(31) 6-1234.5678", "(«»"),
            ("to=%2B31612345678&x=1", "to=%2B«»&x=1"),
            ("Dear ZOË OBRIEN,", "Dear «»,"),
            ("zoë o’brien", "«»"),
            ("NL91 ABNA 0417\u{a0}1643 00", "«»"),
        ];
        for (text, left) in same {
            let masked = masker.text(text);
            assert_eq!(without_masks(&masked), left);
            let values = masker.made.clone().into_iter().collect();
            assert_eq!(unmasked(&masked.into(), &values), Json::from(text));
        }
        for text in ["9931612345678", "316123456789", r#"{"a":"316","12345678":1}"#, "316\n12345678"] {
            assert_eq!(masker.text(text), text);
        }
    }

    #[test]
    fn a_value_is_masked_across_a_fold_and_inside_base64() {
        let (mut masker, _) = masker();
        masker.learn("note", "rare diagnosis, again");
        masker.learn("pin", "48213");
        for (text, left) in
            [("SUMMARY:rare diagno\r\n sis\\, again\r\nEND", "SUMMARY:«»\r\nEND"), ("x=cGluPTQ4MjEz&y", "x=«»&y")]
        {
            let masked = masker.text(text);
            assert_eq!(without_masks(&masked), left);
            assert_eq!(unmasked(&masked.into(), &masker.made.clone().into_iter().collect()), Json::from(text));
        }
    }

    #[test]
    fn a_value_that_was_cut_short_is_masked_too() {
        let (mut masker, _) = masker();
        masker.learn("phone", PHONE);
        let mask = masker.text(PHONE);
        assert_eq!(masker.words(&format!("Text {mask} and +31 6 12… now…")), format!("Text {mask} and {mask} now…"));
    }

    #[test]
    fn an_ellipsis_in_a_value_does_not_split_it() {
        let (mut masker, _) = masker();
        masker.learn("note", "Hi… it is late… sorry");
        let mask = masker.text("Hi… it is late… sorry");
        assert_eq!(masker.words("A: Hi… it is late… sorry. B: Hi… it is…"), format!("A: {mask}. B: {mask}"));
    }

    #[test]
    fn each_value_in_an_escaped_string_gets_the_mask_of_its_own_field() {
        let (mut masker, fields) = masker();
        masker.learn("phone", PHONE);
        masker.learn("text", "Zoë 🙂 O'Brien");
        let body = format!(r#"{{"error":"To {PHONE}: Zo\u00eb \ud83d\ude42 O'Brien!","page":"Zoë 🙂 O&#x27;Brien"}}"#);
        let reply = Reply::Http(HttpReply::new(502, body));
        reply.teach(&mut masker, &fields);
        let masked = reply.masked(&mut masker).body().lossy();
        assert_eq!(Vec::from_iter(masks_in(&masked).map(field_of)), ["phone", "text", "text"], "{masked}");
        assert!(masked.contains(r#"»!","page":"«"#) && masked.ends_with(".html»\"}"), "{masked}");
    }

    #[test]
    fn a_short_value_takes_no_other_parameter_with_it() {
        let (mut masker, fields) = masker();
        let json = r#"{"phone":{"unit":"a","floor":12,"zip":1250},"order":"12","amount":1250,"memo":"Send a box"}"#;
        let params = Json::parse(json).unwrap();
        masker.learn_params(&params, &fields);
        let body = |masker: &mut Masker, body: &str| masker.text(body).split('«').count() - 1;
        assert_eq!((body(&mut masker, json), body(&mut masker, "order=12&x[phone]=12&amount=1250")), (3, 1));
        assert!(masker.json(&params).to_string().ends_with(r#"»"},"order":"12","amount":1250,"memo":"Send a box"}"#));
    }
}
