//! Proposes a read, a probe and an undo from the operations around a write.
//!
//! A description does not say what a service really does. So all that could settle a doubt or send an undo is commented out.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::document::Document;
use super::operation::{Operation, Parameter};
use super::request::{Input, Place, Request};
use super::schema::Schema;
use super::toml_text::{comment, field, hole, is_plain_name, table};
use crate::contract::system::scaffold::quoted;
use crate::domain::value::text::{list, words_of};

/// A field with one of these words is likely there for the client's own mark.
const MARKS: &[&str] = &["reference", "ref", "external", "client", "idempotency", "uuid"];
const MOST_FIELDS: usize = 8;

/// The operations of a description, by method and path.
pub struct Neighbours<'a> {
    pub document: &'a Document,
    pub operations: HashMap<(&'a str, &'a str), &'a Operation<'a>>,
    /// For a collection's path: the drafted action that deletes one of its items, and that action's request.
    pub deletions: HashMap<&'a str, (&'a str, &'a Request<'a>)>,
}

impl Neighbours<'_> {
    pub fn proposals(&self, request: &Request) -> String {
        let reading = self.reading(request);
        let lines = match (request.operation.method.as_str(), reading) {
            ("POST", reading) => {
                [reading.and_then(|it| self.for_creation(request, it)), self.undo_by_deletion(request)]
            }
            ("DELETE", Some(reading)) => [Some(self.for_deletion(request, reading)), None],
            (_, Some(reading)) => [self.for_change(request, reading), None],
            (_, None) => [None, None],
        };
        lines.into_iter().flatten().collect()
    }

    /// The GET of the same path, if it needs nothing that the write does not have.
    fn reading(&self, request: &Request) -> Option<&Operation<'_>> {
        let reading = self.operations.get(&("GET", request.operation.path))?;
        let is_given = |name| request.at(Place::Query).any(|input| input.is_required && input.wire_name == name);
        let is_met = |it: &Parameter| {
            it.place == "path" || !it.is_required() || (it.place == "query" && is_given(it.name.to_owned()))
        };
        reading.parameters().ok()?.iter().all(is_met).then_some(*reading)
    }

    /// The query parameters that the write and `reading` share. They may say where the target is.
    fn shared_query(request: &Request, reading: &Operation) -> Vec<(String, String)> {
        let parameters = reading.parameters().unwrap_or_default();
        let is_shared = |input: &&Input| parameters.iter().any(|it| it.place == "query" && it.name == input.wire_name);
        request.at(Place::Query).filter(is_shared).map(|input| (input.wire_name.clone(), input.value())).collect()
    }

    /// The keys of a request that reads the write's target.
    fn place_of(request: &Request, reading: &Operation) -> Vec<(&'static str, String)> {
        let query = Some(Self::shared_query(request, reading)).filter(|query| !query.is_empty());
        [("path", quoted(&request.template_of(reading.path)))]
            .into_iter()
            .chain(query.map(|query| ("query", table(query))))
            .collect()
    }

    fn scalars<'s>(&'s self, record: &Schema<'s>) -> Vec<&'s str> {
        let is_scalar =
            |schema| Schema::of(self.document, schema).is_ok_and(|it| it.is_scalar() && !it.is_set("writeOnly"));
        record
            .properties()
            .into_iter()
            .filter(|(_, property)| is_scalar(property.schema))
            .map(|(name, _)| name)
            .collect()
    }

    /// The fields of the body that `record` shows too.
    fn shown<'r>(&self, request: &'r Request, record: &Schema) -> Vec<&'r Input> {
        let scalars = self.scalars(record);
        let is_shown = |input: &&Input| {
            input.is_scalar() && is_plain_name(&input.name) && scalars.contains(&input.wire_name.as_str())
        };
        request.at(Place::Field).filter(is_shown).collect()
    }

    fn for_change(&self, request: &Request, reading: &Operation) -> Option<String> {
        let shown = self.shown(request, &reading.reply()?);
        if shown.is_empty() {
            return None;
        }
        let place = Self::place_of(request, reading);
        let state = table(shown.iter().map(|input| (&input.name, hole(&field("body", &input.wire_name)))));
        let expect = table(shown.iter().map(|input| (&input.name, hole(&input.expression()))));
        let tests = shown.iter().map(|input| {
            let same = format!("{} == {}", field("body", &input.wire_name), input.expression());
            if input.is_required { same } else { format!("(!has({}) || {same})", input.expression()) }
        });
        let mut text = read_lines(&place, &state);
        text += &comment("Check that a read shows these fields just as they were sent:");
        text += &comment(&format!("read.expect = {expect}"));
        // A field that the read does not show would count as written, and would not be put back.
        if shown.len() == request.at(Place::Field).count() {
            text += &comment("Check that it is enough that the target has these values, whoever has set them:");
            text += &comment(&format!(
                "probe = {}",
                table(place.into_iter().chain([("found", quoted(&Vec::from_iter(tests).join(" && ")))]))
            ));
            text += &comment("Needs `read.expect`. Check that sending the old values takes the write back:");
            text += &comment("undo = { restore = true, strength = \"weak\" }");
        }
        Some(text)
    }

    fn for_deletion(&self, request: &Request, reading: &Operation) -> String {
        let place = Self::place_of(request, reading);
        let record = reading.reply().unwrap_or_default();
        let state = Vec::from_iter(
            self.scalars(&record).into_iter().take(MOST_FIELDS).map(|name| (name, hole(&field("body", name)))),
        );
        let read = if state.is_empty() { String::new() } else { read_lines(&place, &table(state)) };
        let probe = table(
            place.into_iter().chain([("ok", quoted("status in [200, 404, 410]")), ("found", quoted("status != 200"))]),
        );
        read + &comment("Check that a 404 means that it is deleted, and not that the credential may not see it:")
            + &comment(&format!("probe = {probe}"))
    }

    fn for_creation(&self, request: &Request, listing: &Operation) -> Option<String> {
        let reply = listing.reply()?;
        let lists = reply.properties().into_iter().filter_map(|(name, it)| {
            Some((field("body", name), Schema::of(self.document, it.schema).ok()?.items(self.document)?))
        });
        let mut lists = reply.items(self.document).map(|record| ("body".to_owned(), record)).into_iter().chain(lists);
        let (records, shown) = lists.find_map(|(records, record)| {
            Some((records, Some(self.shown(request, &record)).filter(|it| !it.is_empty())?))
        })?;

        let is_mark = |input: &&&Input| {
            input.kind == "string" && words_of(&input.wire_name).iter().any(|word| MARKS.contains(&word.as_str()))
        };
        let mut compared = Vec::from_iter(shown.iter().filter(|input| input.is_required).find(is_mark));
        if compared.is_empty() {
            compared = shown.iter().filter(|input| input.is_required).take(MOST_FIELDS).collect();
        }
        if compared.is_empty() {
            compared.extend(shown.iter().find(is_mark).or(shown.first()));
        }
        let tests = compared.iter().map(|input| format!("{} == {}", field("r", &input.wire_name), input.expression()));
        let mut probe = vec![("path", quoted(&request.template_of(listing.path)))];
        let parameters = listing.parameters().ok()?;
        let takes =
            |name: &str| parameters.iter().any(|parameter| parameter.place == "query" && parameter.name == name);
        let mut filters = IndexMap::<_, _>::from_iter(Self::shared_query(request, listing));
        filters.extend(compared.iter().filter(|it| takes(&it.wire_name)).map(|it| (it.wire_name.clone(), it.value())));
        probe.extend((!filters.is_empty()).then(|| ("query", table(filters))));
        probe.push(("found", quoted(&format!("{records}.filter(r, {})", Vec::from_iter(tests).join(" && ")))));
        let page = parameters
            .iter()
            .find(|parameter| parameter.name == "page")
            .and_then(|it| Schema::of(self.document, it.schema()).ok());
        let counts_from_zero = page.and_then(|page| page.get("default").or(page.get("minimum"))) == Some(&0.into());
        let next = match (takes("page"), takes("offset")) {
            (true, _) => Some(("page", hole(if counts_from_zero { "page" } else { "page + 1" }))),
            (_, true) => Some(("offset", hole(&format!("(has(asked.offset) ? asked.offset : 0) + size({records})")))),
            _ => None,
        };
        // Without `more`, a `Link` header is followed.
        if let Some(next) = next {
            probe.extend([("more", quoted(&format!("size({records}) > 0"))), ("next", table([next]))]);
        }
        let names = list(compared.iter().map(|input| {
            format!("`{}`{}", input.wire_name, if input.is_required { "" } else { " (which you must make required)" })
        }));
        let advice = format!(
            "Check that no other record can have the same {names}, not even an older one. If the write can send ${{step.id}}, look for that:"
        );
        Some(comment(&advice) + &comment(&format!("probe = {}", table(probe))))
    }

    fn undo_by_deletion(&self, request: &Request) -> Option<String> {
        let (action, deletion) = self.deletions.get(request.operation.path.trim_end_matches('/'))?;
        let record = request.operation.reply()?;
        let scalars = self.scalars(&record);
        let mut params = Vec::new();
        for input in deletion.inputs.iter().filter(|input| input.is_required) {
            let value = match request.at(Place::Path).find(|own| own.wire_name == input.wire_name) {
                Some(own) => own.expression(),
                None if input.place == Place::Path => {
                    // `id` is no fall-back: a path may want a number that counts within the collection.
                    let last_word = words_of(&input.wire_name).pop().unwrap_or_default();
                    field(
                        "result",
                        [input.wire_name.as_str(), &last_word].into_iter().find(|name| scalars.contains(name))?,
                    )
                }
                None => return None,
            };
            params.push((&input.name, hole(&value)));
        }
        let undo = table([("action", quoted(action)), ("strength", quoted("weak")), ("params", table(params))]);
        Some(
            comment(
                "Check that deleting it takes the write back, and that the path wants this very field of the reply:",
            ) + &comment(&format!("undo = {undo}")),
        )
    }
}

fn read_lines(place: &[(&str, String)], state: &str) -> String {
    let lines = String::from_iter(place.iter().map(|(key, value)| format!("read.{key} = {value}\n")));
    format!("{lines}read.state = {state}\n")
}
