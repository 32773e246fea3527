//! A remote service: an HTTP API, an MCP server, or one that the agent's own code calls.

mod body;
pub mod call;
pub mod callbacks;
pub mod headers;
pub mod kind;
mod place;
pub mod reply;
pub mod route;
pub mod scaffold;
pub mod secrets;

use std::sync::Arc;

use indexmap::IndexMap;

use super::Callbacks;
use super::action::fields::Fields;
use super::action::money::read_minor_units;
use super::expr::Names;
use super::source::{Node, Table};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::http::HttpRequest;
use crate::domain::call::mask;
use crate::domain::call::secret::Secret;
use crate::domain::call::wire::Request;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Tenant;
use crate::domain::value::json::Json;
use crate::domain::value::money::MinorUnits;
use crate::domain::value::time::Span;
use headers::is_header_name;
use kind::SystemKind;
use route::{ADDRESS_KEYS, Access, Route};
use secrets::SecretCollector;

const KEYS: &[&str] = &[
    "label",
    "caller",
    "timeout",
    "idempotency",
    "sensitive",
    "tenants",
    "on_behalf_of",
    "server",
    "guard",
    "read_only",
    "fields",
    "minor_units",
    "sandbox",
];
const NOT_FOR_CALLERS: &[&str] = &["tenants", "sandbox", "guard", "server", "read_only", "on_behalf_of", "down_after"];
const LONGEST_LABEL: usize = 40;
const TRAFFIC_KEYS: &[&str] = &["callbacks", "rate", "down_after", "health"];

pub struct System {
    pub kind: SystemKind,
    /// Its name in sentences.
    pub label: Option<String>,
    shared: Route,
    tenants: IndexMap<Tenant, Route>,
    /// Where `contract test` goes.
    sandbox: Option<Route>,
    pub(super) fields: Fields,
    pub(super) minor_units: MinorUnits,
    pub timeout: Span,
    pub callbacks: Option<Callbacks>,
    /// The least time between two reads, and between two writes.
    pub gaps: [Option<Span>; 2],
    /// How many calls in a row must fail before it is marked down.
    pub down_after: usize,
    /// A read that tells whether it is back.
    pub health: Option<Request>,
    /// The header that carries the key, and how long the system remembers it.
    pub(super) idempotency: Option<Idempotency>,
    /// The header that carries a run's `on_behalf_of`.
    pub(super) identity: Option<String>,
    pub(super) sensitive: Vec<String>,
    /// The name that an MCP server gives itself, by which a built-in contract is found.
    pub(super) server: Option<String>,
    /// In a guard's draft: a keyed hash of its command, which may hold a secret and so is not stored.
    pub guard: Option<String>,
    /// Tools that pass through a guard, though their server does not mark them as reads.
    pub read_only: Vec<String>,
    /// Variables that hold credentials, and that a program is not started with unless `env` names them.
    pub(super) withheld: Vec<String>,
    /// The text of its contract. What stands there is on record, and so is no secret.
    pub(super) contract_text: Arc<str>,
}

impl System {
    pub(super) fn read(node: &Node) -> Result<System> {
        let table = node.table(&[&route::keys(), KEYS, TRAFFIC_KEYS].concat())?;
        let timeout = table.map("timeout", |node| match node.span()? {
            span if span > Span::ZERO && span <= Span::hours(1) => Ok(span),
            _ => Err(node.error("`timeout` must be above zero and at most 1h")),
        })?;
        let shared = Route::read(&table)?;
        let text = |key| table.map(key, |node| node.str().map(str::to_owned));
        let mut kind = shared.kind().or(table.get("guard").map(|_| SystemKind::Mcp));
        if table.map("caller", Node::bool)? == Some(true) {
            if let Some(stray) = route::keys().iter().chain(NOT_FOR_CALLERS).find_map(|key| table.get(key)) {
                return Err(
                    stray.key_error(format!("its caller reaches this system, so `{}` has no place here", stray.key))
                );
            }
            kind = Some(SystemKind::Caller);
        }
        let mut tenants = IndexMap::new();
        for entry in table.map("tenants", Node::entries)?.unwrap_or_default() {
            let route = Route::read(&entry.table(&route::keys())?)?;
            let own = route.kind().or(shared.kind());
            let own = own.ok_or_else(|| entry.key_error("neither this tenant nor its system has a `url`"))?;
            if *kind.get_or_insert(own) != own {
                return Err(entry.key_error("a system is an HTTP API or an MCP server, and the same for each tenant"));
            }
            tenants.insert(entry.name()?, route);
        }
        let kind = kind.map_or_else(|| table.need(ADDRESS_KEYS[0]).map(|_| SystemKind::Http), Ok)?;
        let minor_units = table.map("minor_units", read_minor_units)?.unwrap_or_default();
        let names = Names { minor_units: minor_units.clone(), ..Names::default() };
        Ok(System {
            kind,
            label: table.map("label", read_label)?,
            shared,
            tenants,
            sandbox: table.map("sandbox", |node| sandbox(node, kind))?,
            fields: Fields::default().with(&table, &Names { params: vec!["currency"], ..names.clone() })?,
            minor_units,
            timeout: timeout.unwrap_or(Span::seconds(30)),
            callbacks: table.map("callbacks", |node| Callbacks::read(node, &names))?,
            gaps: table.map("rate", gaps)?.unwrap_or_default(),
            down_after: table.map("down_after", |node| node.number(1..=1_000_000))?.unwrap_or(5),
            health: table.map("health", |node| health(node, kind))?,
            idempotency: table.map("idempotency", idempotency)?,
            identity: identity(&table, kind)?,
            sensitive: table.map("sensitive", sensitive_fields)?.unwrap_or_default(),
            server: text("server")?,
            guard: text("guard")?,
            read_only: table.map("read_only", strings)?.unwrap_or_default(),
            withheld: Vec::new(),
            contract_text: Arc::default(),
        })
    }

    fn route(&self, tenant: Option<&Tenant>) -> &Route {
        tenant.and_then(|tenant| self.tenants.get(tenant)).unwrap_or(&self.shared)
    }

    /// Whether `tenant` has an account or an address of its own.
    pub fn has_own_route(&self, tenant: &Tenant) -> bool {
        self.tenants.contains_key(tenant)
    }

    pub(super) fn routes(&self) -> impl Iterator<Item = &Route> {
        [&self.shared].into_iter().chain(self.tenants.values()).chain(&self.sandbox)
    }

    /// Each tenant with a route of its own, after `None` for all the others if the system serves them.
    pub fn tenants(&self) -> impl Iterator<Item = Option<&Tenant>> {
        self.shared.kind().map(|_| None).into_iter().chain(self.tenants.keys().map(Some))
    }

    pub fn require_tenant(&self, name: &str, tenant: &Tenant) -> Result<()> {
        match self.guard.is_some()
            || self.kind == SystemKind::Caller
            || self.tenants().any(|served| served.is_none_or(|served| served == tenant))
        {
            true => Ok(()),
            false => Err(Kind::Forbidden.because(format!("the system {name} is not set up for the tenant {tenant}"))),
        }
    }

    pub fn address(&self, tenant: &Tenant, env: &Json) -> Result<Address, String> {
        self.route(Some(tenant)).address(&self.shared, env)
    }

    /// Fails if `env`, an object of strings, lacks a variable that this access needs.
    pub fn endpoint(&self, tenant: Option<&Tenant>, access: Access, env: &Json) -> Result<Endpoint, String> {
        if self.kind == SystemKind::Caller {
            return Ok(Endpoint::new(Address::Caller, self.timeout));
        }
        let endpoint = self.route(tenant).endpoint(&self.shared, access, env, self.timeout)?;
        Ok(Endpoint { secrets: self.secrets(tenant, env), ..self.started_with(endpoint, env) })
    }

    /// What must be cut from all that it says to `tenant`.
    pub fn secrets(&self, tenant: Option<&Tenant>, env: &Json) -> Vec<Secret> {
        let mut collector = SecretCollector::new(env);
        for secret in self.callbacks.iter().flat_map(Callbacks::secrets) {
            collector.add_text(secret, true);
        }
        let mut secrets = self.route(tenant).secrets(&self.shared, env);
        secrets.extend(collector.secrets);
        // Rules and probes compare replies with the contract's own words, and with the tenant's name.
        let tenant = tenant.map(Tenant::to_string).unwrap_or_default();
        secrets.retain(|secret| secret.is_credential || !(secret.is_in(&self.contract_text) || secret.is_in(&tenant)));
        secrets
    }

    /// It takes nothing from the real system's route, least of all a credential.
    pub fn sandbox(&self, access: Access, env: &Json) -> Option<Result<Endpoint, String>> {
        let route = self.sandbox.as_ref()?;
        let with_secrets =
            |endpoint| Endpoint { secrets: route.secrets(route, env), ..self.started_with(endpoint, env) };
        Some(route.endpoint(route, access, env, self.timeout).map(with_secrets))
    }

    pub fn idempotency_header(&self) -> Option<&str> {
        self.idempotency.as_ref()?.header.as_deref()
    }

    fn started_with(&self, mut endpoint: Endpoint, env: &Json) -> Endpoint {
        if let Address::Program(program) = &mut endpoint.address {
            for (name, value) in
                env.fields().filter(|(name, _)| !self.withheld.contains(name) && !name.starts_with("INDOUBT_"))
            {
                program.env.entry(name.clone()).or_insert_with(|| value.plain());
            }
        }
        endpoint
    }

    /// Whether what reads can also write, as far as the contract and `env` show.
    pub(super) fn has_coarse_credential(&self, env: &Json) -> bool {
        let named = self.routes().flat_map(Route::secret_variables).map(|name| (name.clone(), name.into()));
        let env = Json::object(named).with(env);
        let coarse = |tenant| {
            let [read, write] =
                [Access::Read, Access::Write].map(|it| self.route(tenant).credential(&self.shared, it, &env));
            read == write && (write != Ok(Default::default()) || self.kind.has_own_access())
        };
        self.guard.is_some() || self.tenants().any(coarse)
    }
}

fn sandbox(node: &Node, kind: SystemKind) -> Result<Route> {
    let route = Route::read(&node.table(&route::keys())?)?;
    match route.kind() == Some(kind) {
        true => Ok(route),
        false => Err(node.key_error("a sandbox needs an address of its own, of the same kind as its system's")),
    }
}

pub(super) fn strings(list: &Node) -> Result<Vec<String>> {
    list.items()?.iter().map(|item| item.str().map(Into::into)).collect()
}

fn header(node: &Node) -> Result<String> {
    match node.str()? {
        name if is_header_name(name) => Ok(name.to_ascii_lowercase()),
        _ => Err(node.error("not a header's name")),
    }
}

fn identity(table: &Table, kind: SystemKind) -> Result<Option<String>> {
    match table.get("on_behalf_of") {
        Some(name) if name.value().is_str() => header(name).map(Some),
        Some(flag) if !flag.bool()? => Ok(None),
        _ => Ok(Some(kind.identity_label().into())),
    }
}

pub(super) struct Idempotency {
    /// `None` if a write carries the key itself, as `step.key`.
    pub header: Option<String>,
    pub window: Span,
}

fn idempotency(node: &Node) -> Result<Idempotency> {
    let table = node.table(&["header", "window"])?;
    let header = match table.get("header") {
        Some(none) if none.bool().is_ok_and(|has_one| !has_one) => None,
        Some(name) => Some(header(name)?),
        None => Some("idempotency-key".into()),
    };
    Ok(Idempotency { header, window: table.map("window", Node::span)?.unwrap_or(Span::hours(24)) })
}

fn gaps(node: &Node) -> Result<[Option<Span>; 2]> {
    let table = node.table(&["reads", "writes", "per"])?;
    let per = table.need("per")?.span()?.millis().unsigned_abs();
    let gap = |node: &Node| Ok(Span::from_millis(per.div_ceil(node.number(1..=usize::MAX)? as u64) as i64));
    if table.get("reads").is_none() {
        table.need("writes")?;
    }
    Ok([table.map("reads", gap)?, table.map("writes", gap)?])
}

fn health(node: &Node, kind: SystemKind) -> Result<Request> {
    if let Some(objection) = kind.objection_to_health() {
        return Err(node.key_error(objection));
    }
    match node.str()? {
        path if path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(Request::Http(HttpRequest::get(path)))
        }
        _ => Err(node.error("`health` is a path that starts with `/`")),
    }
}

/// The names in a `sensitive` list.
pub fn sensitive_fields(node: &Node) -> Result<Vec<String>> {
    let name = |item: &Node| match item.str()? {
        name if mask::Fields::is_name(name) => Ok(name.to_owned()),
        _ => Err(item.error("a field is named as `phone` or `customer.name`, in at most 64 characters")),
    };
    node.items()?.iter().map(name).collect()
}

fn read_label(node: &Node) -> Result<String> {
    match node.str()?.trim() {
        label if (1..=LONGEST_LABEL).contains(&label.chars().count()) => Ok(label.into()),
        _ => Err(node.error(format!("`label` must have 1 to {LONGEST_LABEL} characters"))),
    }
}
