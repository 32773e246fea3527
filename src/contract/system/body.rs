//! The body of an HTTP request: JSON, a form, a multipart form, or raw text.

use super::place::{Place, is_calendar};
use crate::contract::expr::Names;
use crate::contract::expr::eval::{Fault, Scope};
use crate::contract::expr::template::{Template, Tree};
use crate::contract::source::{Node, Table};
use crate::domain::call::encoding::to_base64;
use crate::domain::call::file::{File, marker};
use crate::domain::call::http::escape;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;

const KINDS: [&str; 4] = ["json", "form", "multipart", "body"];
/// It is fixed, since the same request must have the same bytes, and a hash of its fields would give masked ones away.
const BOUNDARY: &str = "indoubt-7MA4YWxkTrZu";

crate::domain::words! {
    /// How a list is written in a query or a form: `a[0]=1&a[1]=2`, or `a=1&a=2`.
    pub enum FormLists { Index, Repeat }
}

pub struct Body {
    encoding: Encoding,
    pub tree: Tree,
    content_type: Option<String>,
}

enum Encoding {
    Json,
    Form,
    Multipart,
    /// The place of each of its holes. A body that is one value has none, and goes as it is.
    Raw(Vec<Place>),
}

pub struct Built {
    pub content_type: String,
    pub text: String,
    /// In Base64.
    pub files: Vec<String>,
}

impl Body {
    pub fn read(table: &Table, names: &Names) -> Result<Option<Body>> {
        let content_type = table.map("content_type", read_content_type)?;
        let (encoding, tree) = match Vec::from_iter(KINDS.iter().filter_map(|key| table.get(key))).as_slice() {
            [first, second, ..] => {
                return Err(second.key_error(format!("a request has `{}` or `{}`, not both", first.key, second.key)));
            }
            [] if let Some(stray) = table.get("content_type") => {
                return Err(stray.key_error("`content_type` needs a body"));
            }
            [] => return Ok(None),
            [node] if node.key == "json" => (Encoding::Json, Tree::read(node, names)?),
            [node] if node.key == "form" => (Encoding::Form, Tree::read_table(node, names)?),
            [node] if node.key == "multipart" && content_type.is_some() => {
                return Err(node.key_error("`multipart` sets its own `content_type`"));
            }
            [node] if node.key == "multipart" => (Encoding::Multipart, Tree::read_table(node, names)?),
            [node] => {
                let template = Template::read(node, names)?;
                (Encoding::Raw(places(node, &template, content_type.as_deref())?), Tree::Text(template))
            }
        };
        Ok(Some(Body { encoding, tree, content_type }))
    }

    /// Whether it is a GraphQL mutation.
    pub fn is_mutation(&self) -> bool {
        let query = self.tree.entries().find(|(key, _)| *key == "query").map(|(_, query)| query);
        let text = query.and_then(|query| query.templates().first()?.fill(|_| Ok(String::new())).ok());
        let first_line = |text: String| {
            text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned)
        };
        matches!(self.encoding, Encoding::Json)
            && text.and_then(first_line).is_some_and(|line| line.starts_with("mutation"))
    }

    /// Leaves out the fields whose values are as `shown`.
    pub fn build(&self, scope: &Scope, shown: &Json, lists: FormLists) -> Result<Built, Fault> {
        let fields = || self.tree.value(scope).map(|fields| without(fields, shown));
        let plain = |usual: &str, text| Built {
            content_type: self.content_type.clone().unwrap_or(usual.into()),
            text,
            files: Vec::new(),
        };
        match (&self.encoding, &self.tree) {
            (Encoding::Json, _) => Ok(plain("application/json", fields()?.to_string())),
            (Encoding::Form, _) => Ok(plain("application/x-www-form-urlencoded", form(&fields()?, lists))),
            (Encoding::Multipart, _) => multipart(&fields()?),
            (Encoding::Raw(places), Tree::Text(template)) if !template.is_one_hole() => {
                let mut places = places.iter();
                let text = template.fill(|expr| {
                    let escaped = places.next().unwrap_or(&Place::Plain).escape(&text_of(&scope.value(expr)?));
                    escaped.map_err(|what| Fault::Other(format!("`{}` holds {what}, which cannot go there", expr.text)))
                })?;
                let has_crlf = self.content_type.as_deref().is_some_and(is_calendar);
                Ok(plain(
                    "text/plain; charset=utf-8",
                    if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text },
                ))
            }
            (Encoding::Raw(_), tree) => Ok(match tree.value(scope)? {
                value if let Some(file) = File::of_checked(&value) => Built {
                    files: vec![to_base64(&file.bytes)],
                    ..plain(file.type_or_usual(), marker(1, file.bytes.len()))
                },
                value => plain("text/plain; charset=utf-8", text_of(&value)),
            }),
        }
    }
}

fn read_content_type(node: &Node) -> Result<String> {
    let text = node.str()?;
    if !text.contains('/') || text.contains("${") || !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err(node.error("`content_type` is a fixed media type, such as \"application/xml\""));
    }
    Ok(text.into())
}

fn places(node: &Node, template: &Template, content_type: Option<&str>) -> Result<Vec<Place>> {
    if template.is_one_hole() {
        return Ok(Vec::new());
    }
    let content_type = content_type
        .ok_or_else(|| node.key_error("`body` needs a `content_type`, which says how its values are escaped"))?;
    template
        .texts_before_holes()
        .iter()
        .map(|before| Place::after(before, content_type).map_err(|why| node.error(why)))
        .collect()
}

fn text_of(value: &Json) -> String {
    if *value == Json::Null { String::new() } else { value.plain() }
}

pub fn without(mut body: Json, shown: &Json) -> Json {
    if let Json::Object(fields) = &mut body {
        fields.retain(|name, value| !shown.get(name).is_some_and(|shown| shown.same(value)));
    }
    body
}

/// A nested value is written `metadata[ref]`.
pub fn form(fields: &Json, lists: FormLists) -> String {
    fn walk(name: String, value: &Json, lists: FormLists, pairs: &mut Vec<String>) {
        match value {
            Json::Object(fields) => {
                fields.iter().for_each(|(key, value)| walk(format!("{name}[{}]", escape(key)), value, lists, pairs))
            }
            Json::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    // Without their numbers, the fields of several objects could not be told apart.
                    let repeats = lists == FormLists::Repeat && !matches!(item, Json::Object(_) | Json::Array(_));
                    walk(if repeats { name.clone() } else { format!("{name}[{at}]") }, item, lists, pairs);
                }
            }
            other => pairs.push(format!("{name}={}", escape(&text_of(other)))),
        }
    }
    let mut pairs = Vec::new();
    fields.fields().for_each(|(key, value)| walk(escape(key), value, lists, &mut pairs));
    pairs.join("&")
}

/// RFC 7578. Each item of a list is a part of its own.
fn multipart(fields: &Json) -> Result<Built, Fault> {
    let holds_boundary = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(BOUNDARY);
    let in_the_way = || Fault::Other(format!("a field holds the text {BOUNDARY}, which parts the fields"));
    if holds_boundary(fields.to_string().as_bytes()) {
        return Err(in_the_way());
    }
    let quoted = |name: &str| {
        format!("\"{}\"", name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A"))
    };
    let (mut text, mut files, mut markers) = (String::new(), Vec::new(), Vec::new());
    for (name, value) in fields.fields() {
        for part in if let Json::Array(items) = value { items } else { std::slice::from_ref(value) } {
            let (about, content) = match File::of_checked(part) {
                Some(file) if holds_boundary(&file.bytes) => return Err(in_the_way()),
                Some(file) => {
                    files.push(to_base64(&file.bytes));
                    markers.push(marker(files.len(), file.bytes.len()));
                    let own_name = quoted(file.name.as_deref().unwrap_or(name));
                    (
                        format!("; filename={own_name}\r\nContent-Type: {}", file.type_or_usual()),
                        marker(files.len(), file.bytes.len()),
                    )
                }
                None if matches!(part, Json::Object(_) | Json::Array(_)) => {
                    ("\r\nContent-Type: application/json".into(), part.to_string())
                }
                None => (String::new(), text_of(part)),
            };
            text += &format!(
                "--{BOUNDARY}\r\nContent-Disposition: form-data; name={}{about}\r\n\r\n{content}\r\n",
                quoted(name)
            );
        }
    }
    if let Some(twice) = markers.iter().find(|marker| text.matches(*marker).count() > 1) {
        return Err(Fault::Other(format!("a field holds the text {twice}, which stands for a file")));
    }
    Ok(Built {
        content_type: format!("multipart/form-data; boundary={BOUNDARY}"),
        text: format!("{text}--{BOUNDARY}--\r\n"),
        files,
    })
}
