//! The parameters and the `write` of the action for one operation.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::document::{Document, is_set, text_of};
use super::operation::{BodyKind, Operation, Parameter, RequestBody};
use super::schema::Schema;
use super::toml_text::{brief, field, hole, table};
use crate::contract::system::scaffold::quoted;
use crate::domain::value::json::Json;

const NOT_IN_PATHS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\').add(b'{').add(b'}');
/// The client sets these, whatever a description says.
const OWN_HEADERS: &[&str] = &["accept", "content-type", "content-length", "authorization", "host"];
const MOST_CHOICES: usize = 40;
const DESCRIPTION_CHARS: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Path,
    Query,
    Header,
    /// A top-level field of the body.
    Field,
    WholeBody,
}

pub struct Input {
    /// What the API calls it.
    pub wire_name: String,
    /// What the contract calls it.
    pub name: String,
    pub place: Place,
    pub is_required: bool,
    pub kind: &'static str,
    /// The further keys of its parameter, as TOML.
    terms: Vec<(&'static str, String)>,
    description: Option<String>,
    /// What stands between the items of a list that is sent as one value.
    separator: Option<&'static str>,
}

pub struct Request<'a> {
    pub operation: &'a Operation<'a>,
    pub inputs: Vec<Input>,
    body: Option<RequestBody<'a>>,
    repeats_keys: bool,
    /// The optional parameters that a contract cannot send.
    pub left_out: Vec<String>,
}

pub fn is_idempotency_header(parameter: &Parameter) -> bool {
    parameter.place == "header" && parameter.name.to_ascii_lowercase().contains("idempoten")
}

impl Input {
    pub fn expression(&self) -> String {
        field("params", &self.name)
    }

    pub fn is_scalar(&self) -> bool {
        ["string", "integer", "decimal", "boolean"].contains(&self.kind)
    }

    pub fn value(&self) -> String {
        match self.separator {
            Some(separator) => hole(&format!("{}.map(item, string(item)).join('{separator}')", self.expression())),
            None => hole(&self.expression()),
        }
    }

    pub fn declaration(&self, with_description: bool) -> String {
        let kind = quoted(&format!("{}{}", self.kind, if self.is_required { "" } else { "?" }));
        let description =
            self.description.iter().filter(|_| with_description).map(|words| ("description", quoted(words)));
        let terms = Vec::from_iter(self.terms.iter().cloned().chain(description));
        if terms.is_empty() { kind } else { table([("type", kind)].into_iter().chain(terms)) }
    }
}

impl<'a> Request<'a> {
    /// An error says why a contract cannot express it.
    pub fn of(document: &'a Document, operation: &'a Operation<'a>) -> Result<Request<'a>, String> {
        if operation.path.contains('#') {
            return Err("its path has a `#`, which is never sent".into());
        }
        let parameters = operation.parameters()?;
        let mut request =
            Request { operation, inputs: Vec::new(), body: None, repeats_keys: false, left_out: Vec::new() };
        for variable in operation.path_variables() {
            let declared = parameters.iter().find(|it| it.place == "path" && it.name == variable.trim_matches('+'));
            request.add_path_variable(document, variable, declared)?;
        }
        for parameter in &parameters {
            let is_own =
                OWN_HEADERS.contains(&parameter.name.to_ascii_lowercase().as_str()) || is_idempotency_header(parameter);
            match parameter.place {
                "query" => request.add_parameter(document, parameter, Place::Query)?,
                "header" if parameter.is_required() && !is_own => {
                    request.add_parameter(document, parameter, Place::Header)?
                }
                "cookie" if parameter.is_required() => return Err(format!("it needs the cookie `{}`", parameter.name)),
                _ => {}
            }
        }
        if let Some(body) = operation.body(&parameters)? {
            request.add_body(document, &body)?;
            request.body = Some(body);
        }
        for parameter in parameters.iter().filter(|parameter| parameter.place == "formData") {
            request.add_parameter(document, parameter, Place::Field)?;
        }
        Ok(request)
    }

    fn add_path_variable(
        &mut self,
        document: &Document,
        variable: &str,
        declared: Option<&Parameter>,
    ) -> Result<(), String> {
        if self.inputs.iter().any(|input| input.wire_name == variable) {
            return Ok(());
        }
        let about = declared.map_or(&Json::Null, |parameter| parameter.node);
        let schema = Schema::of(document, declared.map_or(about, Parameter::schema))?;
        if matches!(text_of(about, "style"), Some("matrix" | "label")) || schema.kind() == Some("object") {
            return Err(format!("its path parameter `{variable}` is written in a style that a contract does not have"));
        }
        let mut input = self.input(document, variable, Place::Path, &schema, about);
        match input.kind {
            "json" => input.kind = "string",
            "string[]" | "integer[]" => input.separator = Some(","),
            _ => {}
        }
        if variable.contains('+') || is_set(about, "x-multi-segment") || is_set(about, "allowReserved") {
            input.terms.push(("slashes", "true".into()));
        }
        self.inputs.push(Input { is_required: true, ..input });
        Ok(())
    }

    fn add_parameter(&mut self, document: &Document, parameter: &Parameter, place: Place) -> Result<(), String> {
        let (schema, about) = (Schema::of(document, parameter.schema())?, parameter.node);
        let mut input = Input {
            is_required: parameter.is_required(),
            ..self.input(document, parameter.name, place, &schema, about)
        };
        let is_nested = text_of(about, "style") == Some("deepObject");
        if about.get("content").is_some() || (schema.kind() == Some("object") && !is_nested) {
            if input.is_required {
                return Err(format!(
                    "its parameter `{}` is an object in a style that a contract does not have",
                    parameter.name
                ));
            }
            self.left_out.push(parameter.name.into());
            return Ok(());
        }
        if schema.kind() == Some("array") && !is_nested {
            input.separator = if place == Place::Header { Some(",") } else { separator(about, document.is_swagger) };
            self.repeats_keys |= input.separator.is_none();
        }
        self.inputs.push(input);
        Ok(())
    }

    fn add_body(&mut self, document: &Document, body: &RequestBody) -> Result<(), String> {
        let schema = Schema::of(document, body.schema)?;
        let has_fields = matches!(schema.kind(), None | Some("object")) && body.kind <= BodyKind::Multipart;
        let properties = if has_fields { schema.properties() } else { Default::default() };
        let is_form = matches!(body.kind, BodyKind::Form | BodyKind::Multipart);
        let is_closed = schema.get("additionalProperties") == Some(&Json::Bool(false));
        if properties.is_empty() && !is_form && !is_closed {
            let input = self.input(document, "body", Place::WholeBody, &schema, body.schema);
            self.inputs.push(match body.kind {
                BodyKind::Json => Input { is_required: true, ..input },
                BodyKind::Text => Input { is_required: true, kind: "string", terms: Vec::new(), ..input },
                _ => Input { is_required: true, kind: "file", terms: Vec::new(), ..input },
            });
        } else if properties.is_empty() && is_form && !is_closed && !document.is_swagger {
            return Err("its form names no fields".into());
        }
        for (name, property) in properties {
            let own = Schema::of(document, property.schema)?;
            if own.is_set("readOnly") {
                continue;
            }
            let mut input = Input {
                is_required: property.is_required,
                ..self.input(document, name, Place::Field, &own, property.schema)
            };
            if property.varies || (input.is_required && own.takes_null() && !is_form) {
                (input.kind, input.terms) = ("json", Vec::new());
            }
            if body.kind == BodyKind::Multipart && own.items(document).is_some_and(|items| items.is_bytes()) {
                if input.is_required {
                    return Err(format!("its field `{name}` is a list of files"));
                }
                self.left_out.push(name.into());
                continue;
            }
            let encoding = body.encoding.get(name).unwrap_or(&Json::Null);
            if body.kind == BodyKind::Form
                && own.kind() == Some("array")
                && text_of(encoding, "style") != Some("deepObject")
            {
                input.separator = separator(encoding, false);
                self.repeats_keys |= input.separator.is_none();
            }
            // Only a multipart form can hold bytes.
            if input.kind == "file" && body.kind != BodyKind::Multipart {
                input.kind = "string";
            }
            self.inputs.push(input);
        }
        Ok(())
    }

    /// An optional input whose name is not taken yet.
    fn input(&self, document: &Document, wire_name: &str, place: Place, schema: &Schema, about: &Json) -> Input {
        let is_free = |name: &String| !name.is_empty() && self.inputs.iter().all(|input| input.name != *name);
        let own = wire_name.trim_matches('+').replace(|c: char| !c.is_alphanumeric() && !"_-".contains(c), "_");
        let prefixed = match place {
            Place::Path => format!("path_{own}"),
            Place::Query => format!("query_{own}"),
            Place::Header => format!("header_{own}"),
            Place::Field | Place::WholeBody => format!("body_{own}"),
        };
        let numbered = (2..).map(|number| format!("{prefixed}_{number}"));
        let name = [own, prefixed.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let description = text_of(about, "description").or(schema.get("description").and_then(Json::as_str));
        let description = description.map(|words| brief(words, DESCRIPTION_CHARS)).filter(|words| !words.is_empty());
        let (kind, terms) = type_of(document, schema);
        Input {
            wire_name: wire_name.into(),
            name,
            place,
            is_required: false,
            kind,
            terms,
            description,
            separator: None,
        }
    }

    pub fn at(&self, place: Place) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(move |input| input.place == place)
    }

    /// `path` as a template, whose variables are this request's.
    pub fn template_of(&self, path: &str) -> String {
        let mut pieces = path.split('{');
        let mut template = utf8_percent_encode(pieces.next().unwrap_or_default(), NOT_IN_PATHS).to_string();
        for piece in pieces {
            let (variable, rest) = piece.split_once('}').unwrap_or(("", piece));
            if let Some(input) = self.at(Place::Path).find(|input| input.wire_name == variable) {
                let joined = input.separator.map(|_| ".map(item, string(item)).join(',')").unwrap_or_default();
                template += &format!("${{{}{joined}}}", input.expression());
            }
            template += &utf8_percent_encode(rest, NOT_IN_PATHS).to_string();
        }
        template
    }

    /// The keys of its `write`. `key_header` is an idempotency header that the operation requires.
    pub fn write(&self, key_header: Option<&str>) -> Vec<(&'static str, String)> {
        let values = |place| Vec::from_iter(self.at(place).map(|input| (input.wire_name.as_str(), input.value())));
        let mut keys =
            vec![("method", quoted(&self.operation.method)), ("path", quoted(&self.template_of(self.operation.path)))];
        let headers = [values(Place::Header), Vec::from_iter(key_header.map(|name| (name, hole("step.id"))))].concat();
        for (key, entries) in [("query", values(Place::Query)), ("headers", headers)] {
            keys.extend((!entries.is_empty()).then(|| (key, table(entries))));
        }
        keys.extend(self.repeats_keys.then(|| ("form_lists", quoted("repeat"))));
        let Some(body) = &self.body else { return keys };
        let content = self.at(Place::WholeBody).next().map_or_else(|| table(values(Place::Field)), Input::value);
        let (key, is_usual) = match body.kind {
            BodyKind::Json => ("json", body.media_type.split(';').next() == Some("application/json")),
            BodyKind::Form => ("form", true),
            BodyKind::Multipart => ("multipart", true),
            BodyKind::Text | BodyKind::Bytes => ("body", false),
        };
        keys.extend((!is_usual && !body.media_type.contains('*')).then(|| ("content_type", quoted(body.media_type))));
        keys.push((key, content));
        keys
    }
}

/// `None` if the key is repeated for each item.
fn separator(about: &Json, joins_by_default: bool) -> Option<&'static str> {
    let is_joined = about.get("explode").map_or(joins_by_default, |explode| *explode == Json::Bool(false));
    match text_of(about, "collectionFormat").or(text_of(about, "style")) {
        Some("multi") => None,
        _ if is_set(about, "explode") => None,
        Some("ssv" | "spaceDelimited") => Some(" "),
        Some("pipes" | "pipeDelimited") => Some("|"),
        Some("tsv") => Some("\\t"),
        _ => is_joined.then_some(","),
    }
}

fn type_of(document: &Document, schema: &Schema) -> (&'static str, Vec<(&'static str, String)>) {
    let items = schema.items(document).unwrap_or_default();
    let (kind, bounds) = match schema.kind() {
        _ if schema.is_bytes() => return ("file", Vec::new()),
        Some("string") => ("string", ["minLength", "maxLength"]),
        Some("integer") => ("integer", ["minimum", "maximum"]),
        Some("number") => ("decimal", ["minimum", "maximum"]),
        Some("boolean") => return ("boolean", Vec::new()),
        Some("array") if items.kind() == Some("string") && !items.is_bytes() => ("string[]", ["minItems", "maxItems"]),
        Some("array") if items.kind() == Some("integer") => ("integer[]", ["minItems", "maxItems"]),
        _ => return ("json", Vec::new()),
    };
    let fits = |number: &&Json| matches!(number, Json::Number(digits) if digits.len() <= 15);
    let bounds = ["min", "max"]
        .into_iter()
        .zip(bounds)
        .filter_map(|(key, word)| Some((key, schema.get(word).filter(fits)?.plain())));
    let choices =
        if kind.ends_with("[]") { items.get("enum") } else { schema.get("enum") }.map_or(&[][..], Json::items);
    let literal = |choice: &Json| match choice {
        Json::String(text) if kind.starts_with("string") => Some(quoted(text)),
        Json::Number(_) if !kind.starts_with("string") && fits(&choice) => Some(choice.plain()),
        _ => None,
    };
    let choices: Option<Vec<String>> = choices.iter().filter(|choice| **choice != Json::Null).map(literal).collect();
    let one_of = choices
        .filter(|all| (1..=MOST_CHOICES).contains(&all.len()))
        .map(|all| ("one_of", format!("[{}]", all.join(", "))));
    (kind, bounds.chain(one_of).collect())
}
