//! Where a system is and which credentials it takes: for everyone, or for one tenant.

use indexmap::IndexSet;

use super::headers::check_header_names;
use super::kind::SystemKind;
use super::secrets::SecretCollector;
use crate::contract::expr::Names;
use crate::contract::expr::eval::{Fault, Scope};
use crate::contract::expr::template::{Template, Tree};
use crate::contract::source::{Node, Table};
use crate::domain::call::endpoint::{Address, Endpoint, OAuth, Program};
use crate::domain::call::secret::Secret;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::text::list;
use crate::domain::value::time::Span;

pub const ADDRESS_KEYS: [&str; 3] = ["url", "mcp_url", "command"];
const CREDENTIAL_KEYS: [&str; 6] = ["read_headers", "write_headers", "oauth", "read_oauth", "write_oauth", "env"];
const NETWORK_KEYS: [&str; 2] = ["ca_file", "proxy"];
const OAUTH_KEYS: &[&str] =
    &["token_url", "client_id", "client_secret", "scope", "refresh_token", "secret_in_body", "resource", "audience"];

pub fn keys() -> Vec<&'static str> {
    [&ADDRESS_KEYS[..], &CREDENTIAL_KEYS, &NETWORK_KEYS].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

enum AddressTemplate {
    Http(Template),
    Mcp(Template),
    Command(Tree),
}

struct Credential {
    headers: Option<Tree>,
    oauth: Option<Tree>,
    env: Option<Tree>,
}

impl Credential {
    fn trees(&self) -> impl Iterator<Item = &Tree> {
        [&self.headers, &self.oauth, &self.env].into_iter().flatten()
    }
}

pub struct Route {
    place: Option<AddressTemplate>,
    /// For reading, and for writing.
    credentials: Option<[Credential; 2]>,
    ca_file: Option<Template>,
    proxy: Option<Template>,
}

pub fn names() -> Names<'static> {
    Names { variables: vec!["env"], ..Names::default() }
}

impl Route {
    pub fn read(table: &Table) -> Result<Route> {
        let names = names();
        if let Some(second) = ADDRESS_KEYS.iter().filter_map(|key| table.get(key)).nth(1) {
            return Err(second.key_error("give only one of `url`, `mcp_url` and `command`"));
        }
        let place = (table.map("url", |node| url(node, true))?.map(AddressTemplate::Http))
            .or(table.map("mcp_url", |node| url(node, true))?.map(AddressTemplate::Mcp))
            .or(table.map("command", command)?);
        let credential = |headers, own_oauth| -> Result<Credential> {
            Ok(Credential {
                headers: table
                    .map(headers, |node| check_header_names(node).and_then(|()| Tree::read_table(node, &names)))?,
                oauth: table.get(own_oauth).or(table.get("oauth")).map(oauth).transpose()?,
                env: table.map("env", |node| Tree::read_table(node, &names))?,
            })
        };
        let both = [credential("read_headers", "read_oauth")?, credential("write_headers", "write_oauth")?];
        Ok(Route {
            place,
            credentials: CREDENTIAL_KEYS.iter().any(|key| table.get(key).is_some()).then_some(both),
            ca_file: table.map("ca_file", |node| Template::read(node, &names))?,
            proxy: table.map("proxy", |node| url(node, false))?,
        })
    }

    /// `None` if it names no place.
    pub fn kind(&self) -> Option<SystemKind> {
        self.place.as_ref().map(|place| match place {
            AddressTemplate::Http(_) => SystemKind::Http,
            AddressTemplate::Mcp(_) | AddressTemplate::Command(_) => SystemKind::Mcp,
        })
    }

    /// Its address, whether or not its credentials are at hand.
    pub fn address(&self, shared: &Route, env: &Json) -> Result<Address, String> {
        let scope = Scope::default().with("env", env);
        let place = self.place.as_ref().or(shared.place.as_ref());
        Ok(match place.ok_or("only the guard that met its server knows how to start it, and none is running")? {
            AddressTemplate::Http(url) => Address::Http(url.text(&scope).map_err(unset)?),
            AddressTemplate::Mcp(url) => Address::Mcp(url.text(&scope).map_err(unset)?),
            AddressTemplate::Command(words) => Address::Program(Program {
                command: words.value(&scope).map_err(unset)?.items().iter().map(Json::plain).collect(),
                folder: String::new(),
                env: Default::default(),
            }),
        })
    }

    /// The headers, OAuth client and variables for one access. A tenant's are never mixed with those of `shared`.
    pub fn credential(&self, shared: &Route, access: Access, env: &Json) -> Result<[Json; 3], String> {
        let both = self.credentials.as_ref().or(shared.credentials.as_ref());
        let Some(Credential { headers, oauth, env: variables }) = both.map(|both| &both[access as usize]) else {
            return Ok(Default::default());
        };
        let scope = Scope::default().with("env", env);
        let value =
            |tree: &Option<Tree>| tree.as_ref().map_or(Ok(Json::Null), |tree| tree.value(&scope)).map_err(unset);
        Ok([value(headers)?, value(oauth)?, value(variables)?])
    }

    /// What it leaves out comes from `shared`.
    pub fn endpoint(&self, shared: &Route, access: Access, env: &Json, timeout: Span) -> Result<Endpoint, String> {
        self.reach(shared, access, env, timeout).map_err(|why| {
            let mut lacking = self.variables(shared, access);
            lacking.retain(|name| env.at(name).is_none());
            if lacking.len() > 1 { format!("the environment variables {} are not set", list(lacking)) } else { why }
        })
    }

    /// The environment's variables that its place and its credential for `access` name.
    fn variables(&self, shared: &Route, access: Access) -> IndexSet<String> {
        let of_place = match self.place.as_ref().or(shared.place.as_ref()) {
            Some(AddressTemplate::Http(url) | AddressTemplate::Mcp(url)) => url.fields_of("env"),
            Some(AddressTemplate::Command(words)) => words.fields_of("env"),
            None => Vec::new(),
        };
        let credential = self.credentials.as_ref().or(shared.credentials.as_ref()).map(|both| &both[access as usize]);
        let trees = credential.into_iter().flat_map(Credential::trees);
        of_place.into_iter().chain(trees.flat_map(|tree| tree.fields_of("env"))).collect()
    }

    fn reach(&self, shared: &Route, access: Access, env: &Json, timeout: Span) -> Result<Endpoint, String> {
        let mut address = self.address(shared, env)?;
        let scope = Scope::default().with("env", env);
        let [headers, oauth, variables] = self.credential(shared, access, env)?;
        let pair = |(name, value): (&String, &Json)| (name.clone(), value.plain());
        let text = |own: &Option<Template>, shared: &Option<Template>| {
            own.as_ref().or(shared.as_ref()).map(|template| template.text(&scope)).transpose().map_err(unset)
        };
        if let Address::Program(program) = &mut address {
            program.env.extend(variables.fields().map(pair));
        }
        Ok(Endpoint {
            credentials: headers.fields().map(pair).collect(),
            oauth: (oauth != Json::Null).then(|| client(&oauth)),
            ca_file: text(&self.ca_file, &shared.ca_file)?,
            proxy: text(&self.proxy, &shared.proxy)?,
            ..Endpoint::new(address, timeout)
        })
    }

    /// All that it takes from `env`, for either access: the reply to a read may quote the key for writing.
    pub fn secrets(&self, shared: &Route, env: &Json) -> Vec<Secret> {
        let mut collector = SecretCollector::new(env);
        match self.place.as_ref().or(shared.place.as_ref()) {
            Some(AddressTemplate::Http(url) | AddressTemplate::Mcp(url)) => collector.add_url(url),
            Some(AddressTemplate::Command(words)) => collector.add_command(words),
            None => {}
        }
        let credentials = self.credentials.as_ref().or(shared.credentials.as_ref());
        for table in credentials.into_iter().flatten().flat_map(Credential::trees) {
            collector.add_table(table);
        }
        if let Some(proxy) = self.proxy.as_ref().or(shared.proxy.as_ref()) {
            collector.add_url(proxy);
        }
        if let Some(ca_file) = self.ca_file.as_ref().or(shared.ca_file.as_ref()) {
            collector.add_text(ca_file, false);
        }
        collector.secrets
    }

    fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.credentials.iter().flatten().flat_map(Credential::trees)
    }

    /// The environment's variables that its credentials come from.
    pub fn secret_variables(&self) -> impl Iterator<Item = String> {
        self.trees().flat_map(|tree| tree.fields_of("env"))
    }
}

pub fn unset(fault: Fault) -> String {
    match fault {
        Fault::Missing(name) => format!("the environment variable {} is not set", name.trim_start_matches("env.")),
        other => other.to_string(),
    }
}

pub fn url(node: &Node, may_have_query: bool) -> Result<Template> {
    let written = node.str()?;
    let rest = written.strip_prefix("http://").or(written.strip_prefix("https://"));
    let unfit = |rest: &str| rest.is_empty() || rest.contains('#') || (rest.contains('?') && !may_have_query);
    if !written.starts_with("${") && rest.is_none_or(unfit) {
        let no_query = if may_have_query { "" } else { ", and have no query" };
        return Err(node.error(format!("`{}` must start with http:// or https://{no_query}", node.key)));
    }
    Template::read(node, &names())
}

fn command(node: &Node) -> Result<AddressTemplate> {
    let words = node.items().map_err(|error| error.hint(r#"It is run without a shell: ["npx", "-y", "a-server"]."#))?;
    words.iter().try_for_each(|word| word.str().map(drop))?;
    match words.is_empty() {
        true => Err(node.error("`command` names no program")),
        false => Tree::read(node, &names()).map(AddressTemplate::Command),
    }
}

fn oauth(node: &Node) -> Result<Tree> {
    let table = node.table(OAUTH_KEYS)?;
    url(table.need("token_url")?, true)?;
    table.need("client_id")?;
    table.map("secret_in_body", Node::bool)?;
    table.map("resource", |node| node.str().map(drop))?;
    table.map("audience", |node| node.str().map(drop))?;
    Tree::read_table(node, &names())
}

fn client(fields: &Json) -> OAuth {
    let text = |key| fields.get(key).map(Json::plain);
    OAuth {
        token_url: text("token_url").unwrap_or_default(),
        client_id: text("client_id").unwrap_or_default(),
        client_secret: text("client_secret"),
        scope: text("scope"),
        refresh_token: text("refresh_token"),
        secret_in_body: fields.get("secret_in_body") == Some(&Json::Bool(true)),
        resource: text("resource"),
        audience: text("audience"),
    }
}
