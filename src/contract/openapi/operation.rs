//! One operation, in the same terms whichever version of OpenAPI describes it.

use indexmap::IndexMap;

use super::document::{Document, is_set, items_of, text_of};
use super::schema::Schema;
use crate::domain::value::json::Json;

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const PLACES: [&str; 6] = ["path", "query", "header", "cookie", "body", "formData"];
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const ANY: &Json = &Json::Null;

pub struct Operation<'a> {
    document: &'a Document,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    pub node: &'a Json,
    /// What the operations of its path share.
    pub shared: &'a Json,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    /// `path`, `query`, `header` or `cookie`, and in Swagger also `body` or `formData`.
    pub place: &'a str,
    pub node: &'a Json,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BodyKind {
    Json,
    Form,
    Multipart,
    Text,
    Bytes,
}

pub struct RequestBody<'a> {
    pub kind: BodyKind,
    pub media_type: &'a str,
    pub schema: &'a Json,
    /// How the fields of a form are written.
    pub encoding: &'a Json,
}

impl BodyKind {
    fn of(media_type: &str) -> BodyKind {
        match media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            kind if kind.ends_with("/json") || kind.ends_with("+json") || kind == "*/*" => BodyKind::Json,
            kind if kind.ends_with("json") => BodyKind::Text,
            FORM => BodyKind::Form,
            MULTIPART => BodyKind::Multipart,
            kind if kind.starts_with("text/") || kind.ends_with("xml") || kind.ends_with("yaml") => BodyKind::Text,
            _ => BodyKind::Bytes,
        }
    }
}

impl<'a> Parameter<'a> {
    pub fn is_required(&self) -> bool {
        self.place == "path" || is_set(self.node, "required")
    }

    /// Swagger writes a parameter's schema into the parameter itself.
    pub fn schema(&self) -> &'a Json {
        self.node.get("schema").unwrap_or(self.node)
    }
}

impl<'a> Operation<'a> {
    /// Also gives each path that cannot be read, with the reason.
    pub fn all(document: &'a Document) -> (Vec<Operation<'a>>, Vec<(String, String)>) {
        let (mut operations, mut unread) = (Vec::new(), Vec::new());
        for (path, item) in
            document.root.get("paths").into_iter().flat_map(Json::fields).filter(|(path, _)| !path.starts_with("x-"))
        {
            match document.resolve(item) {
                Err(why) => unread.push((path.clone(), why)),
                Ok(shared) => {
                    let own = shared.fields().filter(|(method, _)| METHODS.contains(&method.as_str()));
                    operations.extend(own.map(|(method, node)| Operation {
                        document,
                        method: method.to_uppercase(),
                        path,
                        node,
                        shared,
                    }));
                }
            }
        }
        (operations, unread)
    }

    /// Its `operationId`, or else words from its method and path.
    pub fn id(&self) -> String {
        let made_up = || format!("{} {}", self.method.to_lowercase(), self.path.replace(['/', '{', '}'], " "));
        let given =
            text_of(self.node, "operationId").filter(|id| !id.trim().is_empty()).map_or_else(made_up, Into::into);
        let words = given.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c)).filter(|word| !word.is_empty());
        Vec::from_iter(words).join("_")
    }

    /// Its own replace those of its path.
    pub fn parameters(&self) -> Result<Vec<Parameter<'a>>, String> {
        let mut all = IndexMap::new();
        for written in items_of(self.shared, "parameters").iter().chain(items_of(self.node, "parameters")) {
            let node = self.document.resolve(written)?;
            let (name, place) =
                text_of(node, "name").zip(text_of(node, "in")).ok_or("a parameter of it has no `name` or no `in`")?;
            if !PLACES.contains(&place) {
                return Err(format!("its parameter `{name}` is in `{place}`, which is no place that OpenAPI has"));
            }
            all.insert((name, place), Parameter { name, place, node });
        }
        Ok(all.into_values().collect())
    }

    /// Of several media types, the one that a person reads best.
    pub fn body(&self, parameters: &[Parameter<'a>]) -> Result<Option<RequestBody<'a>>, String> {
        let body = |media_type, schema, encoding| {
            let is_any_bytes = media_type == "*/*" && Schema::of(self.document, schema).is_ok_and(|it| it.is_bytes());
            RequestBody {
                kind: if is_any_bytes { BodyKind::Bytes } else { BodyKind::of(media_type) },
                media_type,
                schema,
                encoding,
            }
        };
        if !self.document.is_swagger {
            let Some(written) = self.node.get("requestBody") else { return Ok(None) };
            let content = self.document.resolve(written)?.get("content").into_iter().flat_map(Json::fields);
            let offered = content.map(|(kind, about)| {
                body(kind, about.get("schema").unwrap_or(ANY), about.get("encoding").unwrap_or(ANY))
            });
            return Ok(offered.min_by_key(|body| body.kind));
        }
        let consumes = self.node.get("consumes").or(self.document.root.get("consumes")).map_or(&[][..], Json::items);
        let mut offered = consumes.iter().filter_map(Json::as_str);
        if let Some(whole) = parameters.iter().find(|parameter| parameter.place == "body") {
            let media_type = offered.min_by_key(|kind| BodyKind::of(kind)).unwrap_or("application/json");
            return Ok(Some(body(media_type, whole.schema(), ANY)));
        }
        let fields = Vec::from_iter(parameters.iter().filter(|parameter| parameter.place == "formData"));
        let has_file = fields.iter().any(|field| text_of(field.node, "type") == Some("file"));
        let is_multipart =
            has_file || (offered.clone().any(|kind| kind == MULTIPART) && !offered.any(|kind| kind == FORM));
        Ok((!fields.is_empty()).then(|| body(if is_multipart { MULTIPART } else { FORM }, ANY, ANY)))
    }

    /// The schema of its first successful reply in JSON.
    pub fn reply(&self) -> Option<Schema<'a>> {
        let successes = self.node.get("responses")?.fields().filter(|(status, _)| status.starts_with('2'));
        let schema = successes.filter_map(|(_, reply)| self.document.resolve(reply).ok()).find_map(|reply| {
            let mut content = reply.get("content").into_iter().flat_map(Json::fields);
            reply
                .get("schema")
                .or_else(|| content.find(|(kind, _)| BodyKind::of(kind) == BodyKind::Json)?.1.get("schema"))
        });
        Schema::of(self.document, schema?).ok()
    }

    /// The names between the braces of its path.
    pub fn path_variables(&self) -> Vec<&'a str> {
        self.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
    }

    pub fn in_words(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}
