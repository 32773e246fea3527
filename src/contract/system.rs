//! A remote service, and how to reach it with each of its credentials.

use super::call::{check_header_names, is_header_name};
use super::eval::{Fault, Scope};
use super::expr::Names;
use super::source::Node;
use super::template::{Template, Tree};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::time::Span;
use crate::domain::wire::Endpoint;

const KEYS: &[&str] =
    &["url", "timeout", "read_headers", "write_headers", "idempotency", "ca_file", "proxy", "sensitive"];
const SECRET_WORDS: &[&str] = &["auth", "key", "token", "secret", "password", "cookie"];
/// A shorter value could turn up in a reply by chance.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub struct System {
    url: Template,
    pub(super) timeout: Span,
    read_headers: Tree,
    write_headers: Tree,
    /// The header that carries the key, and how long the system remembers it.
    pub(super) idempotency: Option<(String, Span)>,
    ca_file: Option<Template>,
    proxy: Option<Template>,
    pub(super) sensitive: Vec<String>,
}

impl System {
    pub(super) fn read(node: &Node) -> Result<System> {
        let table = node.table(KEYS)?;
        let names = Names { variables: vec!["env"], ..Names::default() };
        let headers = |key| {
            let tree = table.map(key, |node| check_header_names(node).and_then(|()| Tree::read_table(node, &names)));
            tree.map(|tree| tree.unwrap_or_else(Tree::empty))
        };
        let timeout = table.map("timeout", |node| match node.span()? {
            span if span > Span::ZERO && span <= Span::hours(1) => Ok(span),
            _ => Err(node.error("`timeout` must be above zero and at most 1h")),
        })?;
        Ok(System {
            url: url(table.need("url")?, &names)?,
            timeout: timeout.unwrap_or(Span::seconds(30)),
            read_headers: headers("read_headers")?,
            write_headers: headers("write_headers")?,
            idempotency: table.map("idempotency", idempotency)?,
            ca_file: table.map("ca_file", |node| Template::read(node, &names))?,
            proxy: table.map("proxy", |node| url(node, &names))?,
            sensitive: table.map("sensitive", super::sensitive::names)?.unwrap_or_default(),
        })
    }

    /// Fails if `env`, an object of strings, lacks a variable that this access needs.
    pub fn endpoint(&self, access: Access, env: &Json) -> Result<Endpoint, String> {
        let scope = Scope::default().with("env", env);
        let build = || {
            let headers = self.headers(access).value(&scope)?;
            let credentials: Vec<_> = headers.fields().map(|(name, value)| (name.clone(), value.plain())).collect();
            let secrets = credentials
                .iter()
                .filter(|(name, _)| is_secret(name))
                .filter_map(|(_, value)| value.rsplit(' ').next());
            let optional =
                |template: &Option<Template>| template.as_ref().map(|template| template.text(&scope)).transpose();
            Ok(Endpoint {
                url: self.url.text(&scope)?,
                timeout: self.timeout,
                secrets: secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).map(str::to_owned).collect(),
                credentials,
                ca_file: optional(&self.ca_file)?,
                proxy: optional(&self.proxy)?,
            })
        };
        build().map_err(|fault| match fault {
            Fault::Missing(name) => format!("the environment variable {} is not set", name.trim_start_matches("env.")),
            other => other.to_string(),
        })
    }

    fn headers(&self, access: Access) -> &Tree {
        match access {
            Access::Read => &self.read_headers,
            Access::Write => &self.write_headers,
        }
    }

    /// A header that looks like a credential, and is written out in the file.
    pub(super) fn literal_secret(&self) -> Option<&String> {
        let mut headers = self.read_headers.entries().chain(self.write_headers.entries());
        headers.find(|(name, value)| is_secret(name) && value.fields_of("env").is_empty()).map(|(name, _)| name)
    }
}

fn is_secret(header: &str) -> bool {
    SECRET_WORDS.iter().any(|word| header.to_ascii_lowercase().contains(word))
}

fn url(node: &Node, names: &Names) -> Result<Template> {
    let written = node.str()?;
    let rest = written.strip_prefix("http://").or(written.strip_prefix("https://"));
    if !written.starts_with("${") && rest.is_none_or(|rest| rest.is_empty() || rest.contains(['?', '#'])) {
        return Err(node.error(format!("`{}` must start with http:// or https://, and have no query", node.key)));
    }
    Template::read(node, names)
}

fn idempotency(node: &Node) -> Result<(String, Span)> {
    let table = node.table(&["header", "window"])?;
    let header = table.map("header", |node| match node.str()? {
        name if is_header_name(name) => Ok(name),
        _ => Err(node.error("not a header's name")),
    })?;
    let window = table.map("window", Node::span)?.unwrap_or(Span::hours(24));
    Ok((header.unwrap_or("Idempotency-Key").to_ascii_lowercase(), window))
}
