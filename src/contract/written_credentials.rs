//! Refuses a credential that is written out in a contract. The store keeps a contract for good, and teammates read it.
//!
//! This is no part of parsing, since a contract that a store holds already must still load.

use url::Url;

use super::expr::eval::Scope;
use super::expr::template::{Template, literal};
use super::source::{Node, Source};
use super::system::route::{self, ADDRESS_KEYS};
use crate::domain::call::secret::{
    credential_arguments, has_credential_format, is_credential_name, looks_generated, parse_url,
};
use crate::domain::value::error::{Error, Result};

/// Stands for what the environment gives. It is a number, so that it also fits a URL's port.
const FROM_ENV: &str = "64738";
/// Values that choose how a program logs in.
const SETTINGS: &[&str] = &["0", "1", "true", "false", "yes", "no", "on", "off", "none", "basic", "bearer", "oauth"];
const FILE_ENDINGS: &[&str] = &[".json", ".pem", ".key", ".toml", ".yaml", ".py", ".js"];
/// The path of an incoming webhook that is shorter than this has no room for a secret.
const SHORTEST_SECRET_PATH: usize = 12;

/// `file` is the name that errors give.
pub fn refuse_written_credentials(text: &str, file: &str) -> Result<()> {
    let source = Source { file, text };
    let root = source.parse()?;
    for section in entries(&Node::root(source, &root)) {
        for node in entries(&section) {
            match section.key {
                "systems" | "webhooks" | "alerts" => check_route(&node)?,
                "actions" | "reads" => check_requests(&node, false)?,
                _ => {}
            }
        }
    }
    // Comments are stored too.
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if has_credential_format(line) {
            return Err(refusal(source.error(start..start, "a key is written out on this line")));
        }
        start += line.len();
    }
    Ok(())
}

/// For a system, one of its tenants, its sandbox, or a webhook.
fn check_route(route: &Node) -> Result<()> {
    let entries_of_route = entries(route);
    let is_slack = entries_of_route.iter().any(|node| node.key == "format" && written(node) == "slack");
    for node in &entries_of_route {
        match node.key {
            "url" if is_slack => refuse_if(has_secret_path(&written(node)), node)?,
            "secret" => refuse_if(is_written_out(&written(node)), node)?,
            "read_headers" | "write_headers" | "oauth" | "read_oauth" | "write_oauth" => {
                for field in entries(node) {
                    refuse_if(is_credential(field.key, &written(&field)), &field)?;
                }
            }
            "env" => {
                for variable in entries(node) {
                    let value = written(&variable);
                    refuse_if(is_credential(variable.key, &value) && !is_setting(&value), &variable)?;
                }
            }
            "command" => refuse_if(command_has_credential(node), node)?,
            key if ADDRESS_KEYS.contains(&key) || ["proxy", "health"].contains(&key) => {
                refuse_if(url_has_credential(&written(node)), node)?;
            }
            "callbacks" => check_callbacks(node)?,
            "sandbox" => check_route(node)?,
            "tenants" => entries(node).iter().try_for_each(check_route)?,
            _ => {}
        }
    }
    Ok(())
}

fn check_callbacks(callbacks: &Node) -> Result<()> {
    for node in entries(callbacks) {
        let secrets = match node.key {
            "secret" => vec![node],
            "tenants" => entries(&node),
            _ => Vec::new(),
        };
        for secret in secrets {
            refuse_if(is_written_out(&written(&secret)), &secret)?;
        }
    }
    Ok(())
}

/// Goes through all of an action or a read. `is_data` says that `node` lies in a query, a body or a tool's arguments.
fn check_requests(node: &Node, is_data: bool) -> Result<()> {
    for field in entries(node) {
        match field.value().as_str() {
            Some(path) if field.key == "path" && !is_data => {
                let fixed_part = path.split("${").next().unwrap_or_default();
                refuse_if(url_has_credential(fixed_part), &field)?;
            }
            Some(value) if value.contains("${") => {}
            Some(value) if node.key == "headers" => refuse_if(is_credential(field.key, value), &field)?,
            Some(value) if is_data => refuse_if(is_credential_in_data(field.key, value), &field)?,
            Some(_) => {}
            None => check_requests(&field, is_data || ["query", "json", "form", "arguments"].contains(&field.key))?,
        }
    }
    Ok(())
}

/// For a header, a variable or a field of an OAuth client.
fn is_credential(name: &str, value: &str) -> bool {
    let scheme = value.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
    let has_login_scheme = matches!(scheme.as_deref(), Some("bearer" | "basic"));
    if is_written_out(value) && (is_credential_name(name) || has_login_scheme) {
        return true;
    }
    parse_url(value).is_some() && url_has_credential(value)
}

/// Data has fields such as `key = "status"`, so there the value must look the part too.
fn is_credential_in_data(name: &str, value: &str) -> bool {
    let is_unusual = value.len() >= 8 && value.contains(|c: char| c.is_ascii_digit());
    is_credential_name(name) && if name == "key" { looks_generated(value) } else { is_unusual }
}

fn command_has_credential(command: &Node) -> bool {
    let words: Vec<String> = command.items().unwrap_or_default().iter().map(written).collect();
    let is_given = |value: &str| is_written_out(value) && !is_setting(value);
    if credential_arguments(&words).iter().any(|(_, value)| is_given(value)) {
        return true;
    }
    words.iter().any(|word| {
        let value = word.strip_prefix('-').and_then(|flag| flag.split_once('=')).map_or(&**word, |(_, value)| value);
        if parse_url(value).is_some() {
            return url_has_credential(value);
        }
        // As in `--header "Authorization: Bearer KEY"`.
        value.split_once(": ").is_some_and(|(name, value)| is_given(value) && is_credential(name, value))
    })
}

/// `text` may also be a path alone.
fn url_has_credential(text: &str) -> bool {
    let Some(url) = url_or_path(text) else { return false };
    let is_key = |part: &str| is_written_out(part) && looks_generated(part);
    if url.password().is_some_and(is_written_out) || (url.password().is_none() && is_key(url.username())) {
        return true;
    }
    if url.query_pairs().any(|(name, value)| is_credential_name(&name) && is_written_out(&value)) {
        return true;
    }
    // A long id in a path is most often an account's. It is a key only where the URL says that one follows.
    let mut key_follows = url.host_str().is_some_and(|host| host.starts_with("hooks."));
    for part in url.path().split(['/', ':']) {
        if is_key(part) && (key_follows || part.starts_with("bot")) {
            return true;
        }
        key_follows |= part.starts_with("bot") || part.ends_with("hooks") || is_credential_name(part);
    }
    false
}

/// Nothing signs a message to an incoming webhook, so its URL is the secret.
fn has_secret_path(text: &str) -> bool {
    let has_long_path = url_or_path(text).is_some_and(|url| url.path().len() >= SHORTEST_SECRET_PATH);
    (is_written_out(text) && has_long_path) || url_has_credential(text)
}

fn url_or_path(text: &str) -> Option<Url> {
    parse_url(text).or_else(|| parse_url(&format!("http://host/{text}")))
}

fn is_written_out(value: &str) -> bool {
    !value.trim().is_empty() && !value.contains(FROM_ENV)
}

/// Whether a program's argument or variable is a switch, a file, or a variable that the program reads itself.
fn is_setting(value: &str) -> bool {
    SETTINGS.contains(&value.to_ascii_lowercase().as_str())
        || value.starts_with(['/', '.', '~', '$'])
        || value.contains("${")
        || FILE_ENDINGS.iter().any(|ending| value.ends_with(ending))
}

/// The text of `node`, with [`FROM_ENV`] for each expression that reads the environment.
fn written(node: &Node) -> String {
    let Ok(template) = Template::read(node, &route::names()) else {
        return literal(node).map(|value| value.plain()).unwrap_or_default();
    };
    let filled = template.fill(|expr| {
        if expr.fields_of("env").is_empty() {
            return Scope::default().value(expr).map(|value| value.plain());
        }
        Ok(FROM_ENV.into())
    });
    filled.unwrap_or_default()
}

/// None if `node` is no table.
fn entries<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    if node.value().is_table() { node.entries().unwrap_or_default() } else { Vec::new() }
}

fn refuse_if(has_credential: bool, node: &Node) -> Result<()> {
    if has_credential {
        return Err(refusal(node.key_error(format!("a credential is written out in `{}`", node.key))));
    }
    Ok(())
}

/// It does not quote the line, since errors end up in logs.
fn refusal(error: Error) -> Error {
    Error { excerpt: Vec::new(), ..error }.hint(
        "The store keeps a contract for good. Put the value into the workers' environment, and write ${env.NAME} \
         in its place. For an action's request, do that in its system's `url`, `read_headers` or `write_headers`.",
    )
}
