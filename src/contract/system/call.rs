//! Builds a request, escaping each value for the place that it goes to.

use crate::domain::call::function::PROBE_SUFFIX;
use crate::domain::value::limits;
use crate::domain::value::text::grouped;
use indexmap::IndexMap;

use super::body::{Body, FormLists, form, without};
use super::headers::check_header_names;
use super::kind::{SystemKind, all_call_keys};
use crate::contract::expr;
use crate::contract::expr::Names;
use crate::contract::expr::eval::{Fault, Scope};
use crate::contract::expr::template::{Template, Tree};
use crate::contract::source::{Node, Table};
use crate::contract::{Access, System};
use crate::domain::call::http::{HttpRequest, escape};
use crate::domain::call::mcp::ToolCall;
use crate::domain::call::secret::refusal_of_cut_text;
use crate::domain::call::wire::Request;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, suggest};

const METHODS: &[&str] = &[
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "PROPFIND",
    "PROPPATCH",
    "REPORT",
    "MKCOL",
    "MKCALENDAR",
    "COPY",
    "MOVE",
];

pub struct Call {
    shape: Shape,
    /// The header that carries the run's `on_behalf_of`.
    identity: Option<String>,
}

enum Shape {
    Http(Box<Http>),
    Tool {
        name: String,
        arguments: Tree,
    },
    /// The agent's own function, with the step's parameters.
    Function {
        name: String,
        arguments: Tree,
    },
    /// Its probe, which gets the write's step, parameters and result.
    ProbeOfFunction {
        name: String,
    },
}

struct Http {
    method: String,
    path: Template,
    query: Tree,
    headers: Tree,
    body: Option<Body>,
    lists: FormLists,
    /// The parameters that may hold slashes in the path.
    with_slashes: Vec<String>,
}

impl Call {
    /// The write of the action `name` of a system that its caller runs, or with `Access::Read` its probe.
    pub fn of_function(name: &str, access: Access) -> Call {
        let shape = match access {
            Access::Write => Shape::Function { name: name.into(), arguments: Tree::Text(Template::of("params")) },
            Access::Read => Shape::ProbeOfFunction { name: format!("{name}{PROBE_SUFFIX}") },
        };
        Call { shape, identity: None }
    }

    pub fn read(table: &Table, system: &System, access: Access, names: &Names) -> Result<Call> {
        let mut foreign = all_call_keys().into_iter().filter(|key| !system.kind.call_keys().contains(key));
        if let Some(stray) = foreign.find_map(|key| table.get(key)) {
            let takes = system.kind.in_words();
            return Err(stray.key_error(format!("`{}` has no place here: the system is {takes}", stray.key)));
        }
        let shape = match (system.kind, access) {
            (SystemKind::Http, Access::Read) => Shape::Http(Http::read(table, "GET", names)?.into()),
            (SystemKind::Http, Access::Write) => Shape::Http(Http::read(table, "POST", names)?.into()),
            (SystemKind::Caller, _) => return Err(table.error("indoubt cannot call a system that its caller runs")),
            (SystemKind::Mcp, _) => {
                let usual = || if access == Access::Write { Tree::Text(Template::of("params")) } else { Tree::empty() };
                let arguments = table.map("arguments", |node| Tree::read(node, names))?.unwrap_or_else(usual);
                Shape::Tool { name: table.need("tool")?.str()?.into(), arguments }
            }
        };
        Ok(Call { shape, identity: system.identity.clone() })
    }

    /// `more` is laid over the declared query or arguments, for the next page of a list.
    pub fn request(&self, scope: &Scope, more: Option<&Json>) -> Result<Request, Fault> {
        self.build(scope, more, &Json::Null)
    }

    /// Leaves out the body's fields whose values are as `shown`.
    pub fn request_without(&self, scope: &Scope, shown: &Json) -> Result<Request, Fault> {
        self.build(scope, None, shown)
    }

    pub fn kind(&self) -> SystemKind {
        match self.shape {
            Shape::Http(_) => SystemKind::Http,
            Shape::Tool { .. } => SystemKind::Mcp,
            Shape::Function { .. } | Shape::ProbeOfFunction { .. } => SystemKind::Caller,
        }
    }

    /// Empty for a tool and a function.
    pub fn method(&self) -> &str {
        match &self.shape {
            Shape::Http(http) => &http.method,
            Shape::Tool { .. } | Shape::Function { .. } | Shape::ProbeOfFunction { .. } => "",
        }
    }

    /// Whether the system would refuse it if the target had changed since it was read.
    pub fn is_conditional(&self) -> bool {
        let is_condition = |(name, value): (&String, &Tree)| {
            let is_precondition = ["if-match", "if-unmodified-since"].contains(&name.to_ascii_lowercase().as_str());
            is_precondition && !value.fields_of("before").is_empty()
        };
        let has_precondition = matches!(&self.shape, Shape::Http(http) if http.headers.entries().any(is_condition));
        has_precondition || !self.fields_of("version").is_empty()
    }

    fn build(&self, scope: &Scope, more: Option<&Json>, shown: &Json) -> Result<Request, Fault> {
        let mut request = match &self.shape {
            Shape::Http(http) => Request::Http(http.request(scope, more, shown)?),
            Shape::Function { name, arguments } => Request::Function(ToolCall::new(name, &arguments.value(scope)?)),
            Shape::ProbeOfFunction { name } => {
                let known = |value: Option<&Json>| value.cloned().unwrap_or_default();
                let step = scope.get("step").and_then(|step| step.get("id"));
                let about = [
                    ("step", known(step)),
                    ("params", known(scope.get("params"))),
                    ("result", known(scope.get("result"))),
                ];
                Request::Function(ToolCall::new(name, &Json::object(about)))
            }
            Shape::Tool { name, arguments } => match without(arguments.value(scope)?, shown) {
                given @ Json::Object(_) => {
                    Request::Tool(ToolCall::new(name, &more.map_or(given.clone(), |more| given.with(more))))
                }
                other => return Err(Fault::Other(format!("a tool's arguments are an object, not {}", other.kind()))),
            },
        };
        let whose = scope.get("run").and_then(|run| run.get("on_behalf_of")?.as_str());
        if let Some((header, whose)) = self.identity.clone().zip(whose) {
            let fits = self.tool().is_some() || whose.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'%');
            request.labels_mut().entry(header).or_insert_with(|| if fits { whose.into() } else { escape(whose) });
        }
        if let Some(why) = refusal_of_cut_text("the request", &request.lines().join("\n")) {
            return Err(Fault::Other(why));
        }
        Ok(request)
    }

    pub fn is_graphql_mutation(&self) -> bool {
        matches!(&self.shape, Shape::Http(http) if http.body.as_ref().is_some_and(Body::is_mutation))
    }

    /// Whether a person could not read its values in the request.
    pub fn encodes_values(&self) -> bool {
        self.trees().flat_map(Tree::templates).flat_map(Template::holes).any(|expr| expr.calls("base64.encode"))
    }

    pub fn sends_key(&self) -> bool {
        self.fields_of("step").iter().any(|field| field == "key")
    }

    pub fn tool(&self) -> Option<&str> {
        if let Shape::Tool { name, .. } = &self.shape { Some(name) } else { None }
    }

    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        let trees = match &self.shape {
            Shape::Http(http) => [Some(&http.query), Some(&http.headers), http.body.as_ref().map(|body| &body.tree)],
            Shape::Tool { arguments, .. } | Shape::Function { arguments, .. } => [Some(arguments), None, None],
            Shape::ProbeOfFunction { .. } => [None; 3],
        };
        trees.into_iter().flatten()
    }

    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        let in_path = if let Shape::Http(http) = &self.shape { http.path.fields_of(variable) } else { Vec::new() };
        self.trees().flat_map(|tree| tree.fields_of(variable)).chain(in_path).collect()
    }
}

impl Http {
    fn read(table: &Table, default_method: &str, names: &Names) -> Result<Http> {
        let tree = |key| table.map(key, |node| Tree::read_table(node, names));
        table.map("headers", check_header_names)?;
        Ok(Http {
            method: table.map("method", method)?.unwrap_or_else(|| default_method.into()),
            path: path(table.need("path")?, names)?,
            query: tree("query")?.unwrap_or_else(Tree::empty),
            headers: tree("headers")?.unwrap_or_else(Tree::empty),
            body: Body::read(table, names)?,
            lists: table.map("form_lists", Node::word)?.unwrap_or(FormLists::Index),
            with_slashes: names.params_with_slashes.iter().map(|name| name.to_string()).collect(),
        })
    }

    fn request(&self, scope: &Scope, more_query: Option<&Json>, shown: &Json) -> Result<HttpRequest, Fault> {
        let mut path = self.path.fill(|expr| match (scope.value(expr)?, expr::path(expr.tree()).as_deref()) {
            (Json::String(text), Some(["params", name])) if self.with_slashes.iter().any(|it| it == name) => {
                let segments: Result<Vec<_>, _> =
                    text.split('/').map(|part| segment(&expr.text, &part.into())).collect();
                segments
                    .map(|all| all.join("/"))
                    .map_err(|_| Fault::Other(format!("`{}` has an empty segment", expr.text)))
            }
            (value, _) => segment(&expr.text, &value),
        })?;
        if path.split('?').next().unwrap_or_default().split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Fault::Other("a path segment may not be `.` or `..`".into()));
        }
        let query = self.query.value(scope)?;
        let query = match more_query {
            // The whole query of a link to the next page.
            Some(Json::String(linked)) => {
                path.truncate(path.find('?').unwrap_or(path.len()));
                linked.clone()
            }
            Some(more) => form(&query.with(more), self.lists),
            None => form(&query, self.lists),
        };
        if !query.is_empty() {
            path = format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' });
        }
        if path.len() > limits::URL_BYTES {
            let limit = grouped(limits::URL_BYTES);
            return Err(Fault::Other(format!("its path and query are over the limit of {limit} bytes")));
        }
        let mut headers = IndexMap::new();
        let (mut body, mut files) = (None, Vec::new());
        if let Some(declared) = &self.body {
            let built = declared.build(scope, shown, self.lists)?;
            headers.insert("content-type".to_owned(), built.content_type);
            (body, files) = (Some(built.text), built.files);
        }
        for (name, value) in self.headers.value(scope)?.fields().filter(|(_, value)| **value != Json::Null) {
            headers.insert(name.to_ascii_lowercase(), header_value(name, value.plain())?);
        }
        Ok(HttpRequest { method: self.method.clone(), path, headers, body, files })
    }
}

fn method(node: &Node) -> Result<String> {
    let method = node.str()?.to_ascii_uppercase();
    match METHODS.contains(&method.as_str()) {
        true => Ok(method),
        false => Err(node.error(format!("`{method}` is not an HTTP method")).hint(suggest(&method, METHODS))),
    }
}

fn path(node: &Node, names: &Names) -> Result<Template> {
    let template = Template::read(node, names)?;
    let fixed = template.fill(|_| Ok("x".into())).unwrap_or_default();
    // Anything else would be rewritten on its way out, and no longer be what was approved.
    if !fixed.starts_with('/') || !fixed.bytes().all(|byte| byte.is_ascii_graphic() && !b"#\\\"<>`{}".contains(&byte)) {
        return Err(node.error("a path starts with `/`, and has its spaces and special characters percent-encoded"));
    }
    Ok(template)
}

/// A header has no escapes, so a value that could end it is refused.
fn header_value(name: &str, value: String) -> Result<String, Fault> {
    match value.bytes().any(|byte| byte.is_ascii_control()) {
        true => Err(Fault::Other(format!("the header {name} may not hold a line break or another control character"))),
        false => Ok(value),
    }
}

/// An empty segment would name the collection, and not an item in it.
fn segment(source: &str, value: &Json) -> Result<String, Fault> {
    match value {
        Json::String(_) | Json::Number(_) | Json::Bool(_) if !value.plain().is_empty() => Ok(escape(&value.plain())),
        other => {
            Err(Fault::Other(format!("`{source}` is {}, which cannot go into a path", clip(&other.to_string(), 40))))
        }
    }
}
