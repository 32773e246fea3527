//! The contract's `[sso]`: the company's OpenID Connect provider, and what each of its groups may do here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::contract::source::Node;
use crate::domain::types::principal::{Account, Rights};
use crate::domain::value::address::is_protected;
use crate::domain::value::error::Result;
use crate::domain::value::time::Span;

const KEYS: &[&str] = &["issuer", "client_id", "scopes", "name_claim", "groups_claim", "lasts", "ca_file", "groups"];
const WORKING_DAY: Span = Span::hours(10);
/// Someone who has left the company keeps their key for as long.
const LONGEST: Span = Span::hours(24);

pub struct Sso {
    pub client: SsoClient,
    pub name_claim: String,
    pub groups_claim: String,
    /// How long the key of one sign-in works.
    pub lasts: Span,
    pub ca_file: Option<String>,
    /// By the name of the provider's group.
    pub rights: BTreeMap<String, Rights>,
}

/// What a teammate's machine needs to ask the provider. None of it is secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SsoClient {
    pub issuer: String,
    pub client_id: String,
    /// Beside `openid`.
    pub scopes: Vec<String>,
}

impl Sso {
    pub(in crate::contract) fn read(node: &Node) -> Result<Sso> {
        let table = node.table(KEYS)?;
        let text = |node: &Node| node.str().map(str::to_owned);
        let scopes = table.map("scopes", |list| list.items()?.iter().map(text).collect::<Result<Vec<_>>>())?;
        let mut scopes = scopes.unwrap_or_else(|| vec!["email".into(), "profile".into()]);
        scopes.retain(|scope| scope != "openid");
        let mut rights = BTreeMap::new();
        for group in table.need("groups")?.entries()? {
            rights.insert(group.key.to_owned(), read_rights(&group)?);
        }
        if rights.values().all(|rights| rights.roles.is_empty()) {
            return Err(node.key_error("no group under `[sso.groups]` has `roles`, so nobody could sign in"));
        }
        Ok(Sso {
            client: SsoClient {
                issuer: read_issuer(table.need("issuer")?)?,
                client_id: text(table.need("client_id")?)?,
                scopes,
            },
            name_claim: table.map("name_claim", text)?.unwrap_or("email".into()),
            groups_claim: table.map("groups_claim", text)?.unwrap_or("groups".into()),
            lasts: table.map("lasts", read_lasts)?.unwrap_or(WORKING_DAY),
            ca_file: table.map("ca_file", text)?,
            rights,
        })
    }

    pub fn is_provider_of(&self, account: &Account) -> bool {
        account.issuer == self.client.issuer && account.client_id == self.client.client_id
    }
}

fn read_issuer(node: &Node) -> Result<String> {
    let issuer = node.str()?;
    if !Url::parse(issuer).is_ok_and(|url| is_protected(&url) && url.query().or(url.fragment()).is_none()) {
        return Err(node
            .error("`issuer` must be an https:// address with no query")
            .hint("Plain HTTP is only for loopback."));
    }
    Ok(issuer.into())
}

fn read_lasts(node: &Node) -> Result<Span> {
    let lasts = node.span()?;
    if lasts > LONGEST {
        return Err(node.error(format!("a sign-in can last at most {LONGEST}")));
    }
    Ok(lasts)
}

fn read_rights(node: &Node) -> Result<Rights> {
    let table = node.table(&["roles", "groups", "tenants"])?;
    let roles: Vec<_> = table.map("roles", |list| list.items()?.iter().map(Node::word).collect())?.unwrap_or_default();
    let tenants = match table.get("tenants") {
        Some(all) if all.str().is_ok_and(|word| word == "*") => Vec::new(),
        Some(named) => named.names()?,
        // A forgotten line must not open every tenant.
        None => {
            return Err(node
                .key_error(format!("`{}` must say for which tenants it holds", node.key))
                .hint("Add tenants = [\"acme\"], or tenants = \"*\" for all."));
        }
    };
    let groups = table.map("groups", Node::names)?.unwrap_or_default();
    if roles.is_empty() && groups.is_empty() {
        return Err(node.key_error(format!("`{}` gives neither `roles` nor `groups`", node.key)));
    }
    Ok(Rights { roles, groups, tenants })
}
