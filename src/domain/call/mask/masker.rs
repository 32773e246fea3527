//! Knows the sensitive values of one run, finds them, and puts masks in their place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Bound, Range};

use aho_corasick::AhoCorasick;

use super::encoded;
use super::reshaped::{Reshaped, stands_alone};
use super::{Fields, ID_DIGITS, ID_LENGTH, field_of, masks_in, places, scan, splice};
use crate::domain::call::encoding::{calendar_text, to_base64, xml_attribute, xml_text};
use crate::domain::call::http::escape;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::json::Json;

/// A shorter value turns up by chance. Away from its field it is masked only as a word of its own, and only if no
/// other parameter has the same value.
const LONG: usize = 6;
/// A value that is shorter still is masked only in its field.
const SHORT: usize = 3;
/// A clipped value is still known by this many of its first bytes.
const SHORTEST_STUMP: usize = 4;

/// Gives a keyed hash of a value, so that a mask tells it apart from others and does not give it away.
type Namer<'a> = Box<dyn Fn(&str) -> Digest + Send + Sync + 'a>;

/// One way to write a value.
#[derive(Clone)]
struct Spelling {
    field: String,
    /// The same for each of a value's spellings, so that a reader sees that it is one value.
    id: Digest,
    form: &'static str,
}

pub struct Masker<'a> {
    name: Namer<'a>,
    fields: Fields,
    known: BTreeMap<String, Spelling>,
    /// Short values that also stand in a parameter that is not sensitive.
    public: HashSet<String>,
    /// Built anew once more has been learned.
    finder: Option<AhoCorasick>,
    reshaped: Reshaped,
    /// The masks that have been put in since this was last emptied, with their values.
    pub made: BTreeMap<String, Json>,
}

impl<'a> Masker<'a> {
    pub fn new(name: impl Fn(&str) -> Digest + Send + Sync + 'a) -> Masker<'a> {
        let (fields, known, public, finder, reshaped, made) = Default::default();
        Masker { name: Box::new(name), fields, known, public, finder, reshaped, made }
    }

    pub fn learn(&mut self, field: &str, value: &str) {
        if value.trim().is_empty() || self.known.contains_key(value) {
            return;
        }
        let quoted = to_json(&value);
        let url = escape(value);
        let id = (self.name)(value);
        let html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
        for (form, spelling) in [
            ("", value.into()),
            (".trim", value.trim().into()),
            (".json", quoted[1..quoted.len() - 1].into()),
            (".url", url.clone()),
            (".form", url.replace("%20", "+")),
            (".html", html.replace('\'', "&#x27;")),
            (".htm", html.replace('\'', "&#39;")),
            (".xml", html),
            (".text", xml_text(value)),
            (".attr", xml_attribute(value)),
            (".ical", calendar_text(value)),
            (".b64", to_base64(value.as_bytes())),
            // As a reply in Latin-1 reads.
            (".latin", value.replace(|c: char| ('\u{80}'..='\u{ff}').contains(&c), "\u{fffd}")),
        ] {
            self.known.entry(spelling).or_insert_with(|| Spelling { field: field.into(), id, form });
        }
        self.reshaped.learn(field, value);
        self.finder = None;
    }

    /// People type a phone number with or without its prefixes. A request must not be masked so loosely.
    pub fn learn_number_endings(&mut self) {
        self.reshaped.learn_endings();
    }

    /// Learns values from the vault, each with its mask.
    pub fn learn_behind_masks<'v>(&mut self, values: impl IntoIterator<Item = (&'v String, &'v Json)>) {
        // A value is learned before its other spellings, which then follow from it.
        let mut by_length = Vec::from_iter(values);
        by_length.sort_by_key(|(mask, _)| mask.len() - field_of(mask).len());
        for (mask, value) in by_length {
            self.learn(field_of(mask), &value.plain());
        }
    }

    /// Learns what JSON text holds in `fields`, and how its writer has escaped the values that are known.
    pub(super) fn learn_from(&mut self, json: &str, fields: &Fields) {
        for field in fields.0.iter().filter(|field| !self.fields.0.contains(field)).collect::<Vec<_>>() {
            self.fields.0.push(field.clone());
        }
        let mut escaped = Vec::new();
        scan::literals(json, |path, literal| {
            fields.holding(path).into_iter().for_each(|field| self.learn(field, &literal.value));
            escaped.extend((literal.value != json[literal.place.clone()]).then_some((fields.holding(path), literal)));
        });
        let mut spellings = Vec::new();
        for (field, literal) in escaped {
            let written = &json[literal.place];
            spellings.extend(field.map(|field| (field.clone(), written)));
            for (place, field) in self.find(&literal.value) {
                spellings.push((field, &written[scan::as_written(written, place)]));
            }
        }
        spellings.into_iter().for_each(|(field, written)| self.learn(&field, written));
    }

    /// The same for a step's parameters, whose other values an approver must be able to read.
    pub fn learn_params(&mut self, params: &Json, fields: &Fields) {
        let json = params.to_string();
        self.learn_from(&json, fields);
        scan::literals(&json, |path, literal| {
            self.public
                .extend(Some(literal.value).filter(|value| value.len() < LONG && fields.holding(path).is_none()));
        });
    }

    /// The fields and values that it has learned.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.known.iter().filter(|(_, it)| it.form.is_empty()).map(|(value, it)| (it.field.as_str(), value.as_str()))
    }

    pub(super) fn knows_any(&self) -> bool {
        !self.known.is_empty()
    }

    /// The known values in `text`, each with its field. Those that overlap count as one.
    fn find(&mut self, text: &str) -> Vec<(Range<usize>, String)> {
        if self.known.is_empty() {
            return Vec::new();
        }
        let build = || AhoCorasick::new(self.known.keys().filter(|value| value.len() >= SHORT));
        let finder = self.finder.get_or_insert_with(|| build().expect("the limits on input keep it small enough"));
        let counts = |text: &str, place: &Range<usize>| {
            place.len() >= LONG || (stands_alone(text, place) && !self.public.contains(&text[place.clone()]))
        };
        let found = finder.find_overlapping_iter(text).map(|found| found.range()).filter(|place| counts(text, place));
        let mut found = Vec::from_iter(found.map(|place| (place.clone(), self.known[&text[place]].field.clone())));
        for (place, decoded) in encoded::runs(text) {
            let field = decoded.iter().find_map(|bytes| {
                let inside = String::from_utf8_lossy(bytes);
                let value =
                    finder.find_overlapping_iter(&*inside).map(|it| it.range()).find(|it| counts(&inside, it))?;
                Some(self.known[&inside[value]].field.clone())
            });
            found.extend(field.map(|field| (place, field)));
        }
        if let Some((whole, sources)) = encoded::unfolded(text) {
            for value in finder.find_overlapping_iter(&whole).map(|it| it.range()).filter(|it| it.len() >= LONG) {
                found.push((sources[value.start]..sources[value.end - 1] + 1, self.known[&whole[value]].field.clone()));
            }
        }
        found.extend(self.reshaped.find(text));
        found.sort_by_key(|(place, _)| place.end);
        merged(found)
    }

    /// The short values that JSON text, a form or a query holds under the name of a sensitive field.
    fn find_in_fields(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        let mut add = |path: &[String], place: Range<usize>| {
            let known = self
                .known
                .get(&text[place.clone()])
                .filter(|_| place.len() < LONG && self.fields.holding(path).is_some());
            found.extend(known.map(|known| (place, known.field.clone())));
        };
        match text.trim_start().starts_with(['{', '[']) {
            true => scan::literals(text, |path, literal| add(path, literal.place)),
            false => scan::pairs(text, add),
        }
        found
    }

    pub(super) fn mask(&mut self, field: &str, value: Json) -> String {
        let plain = value.plain();
        let own = || Spelling { field: field.into(), id: (self.name)(&plain), form: "" };
        let Spelling { field, id, form } = self.known.get(&plain).cloned().unwrap_or_else(own);
        let id = id.bytes()[..ID_LENGTH].iter().map(|byte| char::from(ID_DIGITS[usize::from(byte % 32)]));
        let mask =
            format!("«{field}#{}{form}{}»", String::from_iter(id), if value.as_str().is_some() { "" } else { ".n" });
        self.made.insert(mask.clone(), value);
        mask
    }

    /// `more` are further places to mask.
    fn replace(&mut self, text: &str, more: Vec<(Range<usize>, String)>) -> String {
        let mut found = [self.find(text), more].concat();
        found.sort_by_key(|(place, _)| place.end);
        let (places, mut fields): (Vec<_>, std::collections::VecDeque<_>) = merged(found).into_iter().unzip();
        splice(text, places, str::to_owned, |value| self.mask(&fields.pop_front().unwrap_or_default(), value.into()))
    }

    /// `text` in a form that [`super::unmasked`] turns back. What only looks like a mask is masked itself, so that
    /// nobody can have a value put into a request by writing its mask.
    pub fn text(&mut self, text: &str) -> String {
        let lookalikes: HashMap<&str, String> =
            masks_in(text).map(|lookalike| (lookalike, self.mask("text", lookalike.into()))).collect();
        let between = |plain: &str| self.replace(plain, self.find_in_fields(plain));
        splice(text, places(text), between, |lookalike| lookalikes[lookalike].clone())
    }

    /// For words that are only ever shown. They may hold masks already, and values that were cut short.
    pub fn words(&mut self, words: &str) -> String {
        let each = |plain: &str| {
            let whole = self.with_whole_values(plain);
            self.replace(&whole, self.find_in_fields(&whole))
        };
        splice(words, places(words), each, str::to_owned)
    }

    /// `text` with each known value that ends in an ellipsis written out again.
    fn with_whole_values(&self, text: &str) -> String {
        let stump = |end: usize| {
            let kept = &text[..end];
            let mut starts = kept.char_indices().map(|(at, _)| at).take_while(|at| end - at >= SHORTEST_STUMP);
            starts.find_map(|at| {
                let value = self.known.range::<str, _>((Bound::Included(&kept[at..]), Bound::Unbounded)).next()?.0;
                (value.starts_with(&kept[at..]) && !text[at..].starts_with(value)).then_some((at, value))
            })
        };
        match text.rmatch_indices('…').find_map(|(end, dots)| Some((stump(end)?, end + dots.len()))) {
            Some(((at, value), end)) => format!("{}{value}{}", self.with_whole_values(&text[..at]), &text[end..]),
            None => text.into(),
        }
    }

    pub fn json(&mut self, json: &Json) -> Json {
        self.json_at(&mut Vec::new(), json)
    }

    fn json_at<'j>(&mut self, path: &mut Vec<&'j str>, json: &'j Json) -> Json {
        match json {
            Json::Number(value) | Json::String(value)
                if self.known.contains_key(value) && self.fields.holding(path).is_some() =>
            {
                self.mask("", json.clone()).into()
            }
            Json::Number(digits) => match self.find(digits).first() {
                Some((_, field)) => self.mask(field, json.clone()).into(),
                None => json.clone(),
            },
            Json::String(text) => self.text(text).into(),
            Json::Array(items) => Json::Array(items.iter().map(|item| self.json_at(path, item)).collect()),
            Json::Object(fields) => Json::object(fields.iter().map(|(key, value)| {
                path.push(key);
                let value = self.json_at(path, value);
                path.pop();
                // A short value must not take a field's name with it.
                let is_value = self.find(key).iter().any(|(place, _)| place.len() >= LONG) || key.contains('«');
                (if is_value { self.text(key) } else { key.clone() }, value)
            })),
            Json::Null | Json::Bool(_) => json.clone(),
        }
    }
}

/// `places` come in the order of their ends. Where some overlap, the longest gives its field.
fn merged(places: impl IntoIterator<Item = (Range<usize>, String)>) -> Vec<(Range<usize>, String)> {
    let mut all: Vec<(Range<usize>, String)> = Vec::new();
    for (mut place, mut field) in places {
        while let Some((earlier, its_field)) = all.pop_if(|(earlier, _)| earlier.end > place.start) {
            field = if earlier.len() > place.len() { its_field } else { field };
            place.start = place.start.min(earlier.start);
        }
        all.push((place, field));
    }
    all
}
