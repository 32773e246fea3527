//! The `[systems.NAME]` of a draft: the address, and one way to authenticate.

use url::Url;

use super::document::{Document, items_of, text_of};
use super::operation::Operation;
use super::request::is_idempotency_header;
use super::toml_text::{comment, table};
use crate::contract::system::scaffold::{key, quoted};
use crate::domain::call::http::escape;
use crate::domain::value::json::Json;

/// The first of the `servers` of `node`, with each variable's default.
pub fn first_server(node: &Json) -> Option<String> {
    let server = items_of(node, "servers").first()?;
    let variables = server.get("variables").into_iter().flat_map(Json::fields);
    let fill = |url: String, (name, about): (&String, &Json)| match about.get("default") {
        Some(default) => url.replace(&format!("{{{name}}}"), &default.plain()),
        None => url,
    };
    Some(variables.fold(text_of(server, "url")?.to_owned(), fill))
}

pub fn system_table(document: &Document, writes: &[&Operation], name: &str, fetched_from: Option<&Url>) -> String {
    let prefix = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let prefix = if prefix.starts_with(|c: char| c.is_ascii_alphabetic()) { prefix } else { format!("API_{prefix}") };
    let mut text = format!("[systems.{}]\n", key(name));
    let mut url = match address(document, fetched_from) {
        Ok(url) => url,
        Err(base_path) => {
            text += &comment(&format!("The file names no host. Set {prefix}_URL, such as https://api.example.com."));
            format!("${{env.{prefix}_URL}}{base_path}")
        }
    };
    let login = Login::of(document, writes, &prefix);
    if !login.query.is_empty() {
        url += &format!("?{}", login.query.join("&"));
    }
    text += &format!("url = {}\n{}", quoted(&url), login.lines);
    if !login.headers.is_empty() {
        let headers = table(login.headers);
        text += &comment("If the service has read-only credentials, give the reads one of those.");
        text += &format!("read_headers = {headers}\nwrite_headers = {headers}\n");
    }
    text + &idempotency(writes)
}

/// If the file names no host, the error is the path that follows it.
fn address(document: &Document, fetched_from: Option<&Url>) -> Result<String, String> {
    let root = &document.root;
    let base_path = text_of(root, "basePath").unwrap_or("/");
    let written = match text_of(root, "host") {
        _ if !document.is_swagger => first_server(root).unwrap_or("/".into()),
        None => base_path.into(),
        Some(host) => {
            let schemes = items_of(root, "schemes");
            let is_plain = schemes.contains(&"http".into()) && !schemes.contains(&"https".into());
            let own = fetched_from.filter(|_| schemes.is_empty()).map(Url::scheme);
            format!("{}://{host}{base_path}", own.unwrap_or(if is_plain { "http" } else { "https" }))
        }
    };
    let bare = |url: &Url| url.path().trim_end_matches('/').replace('$', "%24");
    let is_http = |url: &Url| matches!(url.scheme(), "http" | "https") && !written.contains('{');
    if let Some(url) = Url::options().base_url(fetched_from).parse(&written).ok().filter(is_http) {
        return Ok(format!("{}{}", url.origin().ascii_serialization(), bare(&url)));
    }
    let placed = Url::parse("http://localhost/").and_then(|base| base.join(&written)).ok().filter(is_http);
    Err(placed.as_ref().map(bare).unwrap_or_default())
}

#[derive(Default)]
struct Login {
    headers: Vec<(String, String)>,
    query: Vec<String>,
    /// Comments and further keys.
    lines: String,
}

impl Login {
    /// Meets the first requirement that the file has, which can name several schemes.
    fn of(document: &Document, writes: &[&Operation], prefix: &str) -> Login {
        let root = &document.root;
        let schemes = root.at("components.securitySchemes").or(root.get("securityDefinitions")).unwrap_or(&Json::Null);
        let asking = writes.iter().map(|write| write.node).chain([root]);
        let requirement = asking.flat_map(|node| items_of(node, "security")).find(|it| it.fields().next().is_some());
        let names =
            requirement.map_or_else(|| Vec::from_iter(schemes.fields().take(1)), |named| named.fields().collect());
        let mut login = Login::default();
        for (at, (name, scopes)) in names.into_iter().enumerate() {
            if let Some(scheme) = schemes.get(name).and_then(|scheme| document.resolve(scheme).ok()) {
                login.add(scheme, scopes, &if at == 0 { prefix.into() } else { format!("{prefix}_{}", at + 1) });
            }
        }
        if login.headers.is_empty() && login.query.is_empty() && login.lines.is_empty() {
            let example = format!("write_headers = {{ Authorization = \"Bearer ${{env.{prefix}_TOKEN}}\" }}");
            login.lines =
                comment("The file names no way to authenticate. If there is one, add it, and `read_headers` too:")
                    + &comment(&example);
        }
        login
    }

    fn add(&mut self, scheme: &Json, scopes: &Json, prefix: &str) {
        let variable = |ending: &str| format!("${{env.{prefix}_{ending}}}");
        let name = text_of(scheme, "name").unwrap_or_default();
        let http_scheme = text_of(scheme, "scheme").unwrap_or_default().to_ascii_lowercase();
        let own_flow = Some(scheme).filter(|_| text_of(scheme, "flow") == Some("application"));
        let token_url = scheme.at("flows.clientCredentials").or(own_flow).and_then(|flow| text_of(flow, "tokenUrl"));
        let header = match (text_of(scheme, "type").unwrap_or_default(), text_of(scheme, "in"), http_scheme.as_str()) {
            ("apiKey", Some("query"), _) => return self.query.push(format!("{}={}", escape(name), variable("KEY"))),
            ("apiKey", Some("cookie"), _) => ("Cookie", format!("{}={}", escape(name), variable("KEY"))),
            ("apiKey", ..) if name.eq_ignore_ascii_case("authorization") => {
                self.lines +=
                    &comment(&format!("{prefix}_KEY is the whole header, with any word such as Token or Bearer."));
                (name, variable("KEY"))
            }
            ("apiKey", ..) => (name, variable("KEY")),
            ("basic", ..) | ("http", _, "basic") => {
                self.lines += &comment(&format!("{prefix}_LOGIN is USER:PASSWORD in Base64."));
                ("Authorization", format!("Basic {}", variable("LOGIN")))
            }
            ("oauth2", ..) if let Some(url) = token_url.filter(|url| url.starts_with("http") && !url.contains('{')) => {
                let scope =
                    Vec::from_iter(scopes.items().iter().map(Json::plain).filter(|it| !it.contains("${"))).join(" ");
                let keys = [
                    ("token_url", url.into()),
                    ("client_id", variable("CLIENT_ID")),
                    ("client_secret", variable("CLIENT_SECRET")),
                    ("scope", scope),
                ];
                let keys =
                    keys.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key, quoted(&value)));
                return self.lines += &format!("oauth = {}\n", table(keys));
            }
            ("oauth2" | "openIdConnect", ..) | ("http", _, "bearer") => {
                ("Authorization", format!("Bearer {}", variable("TOKEN")))
            }
            _ => return,
        };
        if self.headers.iter().all(|(known, _)| !known.eq_ignore_ascii_case(header.0)) {
            self.headers.push((header.0.into(), quoted(&header.1)));
        }
    }
}

fn idempotency(writes: &[&Operation]) -> String {
    let header_of =
        |write: &&Operation| Some(write.parameters().ok()?.into_iter().find(is_idempotency_header)?.name.to_owned());
    let headers = Vec::from_iter(writes.iter().filter_map(header_of));
    let Some(header) = headers.first() else { return String::new() };
    let advice = format!(
        "{} of the {} writes name this header. It allows a resend, so check that every write here honours it, and for how long:",
        headers.len(),
        writes.len()
    );
    comment(&advice)
        + &comment(&format!("idempotency = {}", table([("header", quoted(header)), ("window", quoted("24h"))])))
}
