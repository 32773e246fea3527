//! Which server a guard stands in front of, by its command line and the contract.

use std::path::Path;

use crate::app::App;
use crate::connector::{Caller, settled};
use crate::contract::system::kind::SystemKind;
use crate::contract::{Access, Contract};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::types::principal::Agent;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;

/// What the command line says of the server.
pub struct Wanted {
    /// Without one, the contract says where `system` is.
    pub endpoint: Option<Endpoint>,
    pub system: Option<String>,
    /// Whether other workers of this home may start it.
    pub hands_over: bool,
}

/// Which server a guard stands in front of, and for whom.
pub struct Reach {
    pub wanted: Wanted,
    pub agent: Name,
    /// The operator's own system for the server.
    pub declared: Option<String>,
    pub endpoint: Endpoint,
    /// Whether the guard reaches it in a way that the contract does not tell.
    pub is_own: bool,
}

impl Reach {
    pub async fn find(app: &App, agent: &Agent, wanted: Wanted) -> Result<Reach> {
        let contract = app.registry.newest_contract().await?;
        let declared = declared(app, &contract, agent, &wanted)?;
        let (endpoint, is_own) = reach(app, Caller::new(&contract, &agent.tenant), &declared, &wanted)?;
        Ok(Reach { wanted, agent: agent.name.clone(), declared, endpoint, is_own })
    }
}

/// What tells one server from another. A guard's account does not, so that a repeat across two is still seen.
pub(super) fn place(address: &Address, home: &Path) -> Vec<String> {
    match address.program() {
        Some(program) => settled(&program.command, &home.join(&program.folder)),
        None => vec![address.url().into()],
    }
}

/// The operator's own system for this server: the one that is named, or that has the same command or URL.
fn declared(app: &App, contract: &Contract, agent: &Agent, wanted: &Wanted) -> Result<Option<String>> {
    let place = |address: &Address| place(address, app.setup.home.path());
    let same = |theirs: Address| wanted.endpoint.as_ref().is_some_and(|ours| place(&ours.address) == place(&theirs));
    let mut own = contract.systems.iter().filter(|(_, system)| system.guard.is_none());
    let found = own.find(|(name, system)| match &wanted.system {
        Some(wanted) => wanted == *name,
        None => system.address(&agent.tenant, &app.setup.env).is_ok_and(same),
    });
    match found {
        Some((name, system)) if system.kind != SystemKind::Mcp => {
            Err(Kind::Usage.because(format!("the system {name} is no MCP server")))
        }
        found => Ok(found.map(|(name, _)| name.clone())),
    }
}

/// How the guard reaches its server, and whether that is in a way of its own, which the contract does not tell.
fn reach(app: &App, caller: Caller, declared: &Option<String>, wanted: &Wanted) -> Result<(Endpoint, bool)> {
    let by_contract = declared.as_ref().map(|name| app.connector.endpoint(caller, name, Access::Read));
    let by_contract = by_contract.map(|found| found.map_err(|why| Kind::Unavailable.because(why)));
    let Some(mut given) = wanted.endpoint.clone() else {
        let unknown =
            || Kind::Usage.because("--system names no MCP server of the contract").hint("Give its command after `--`.");
        return Ok((by_contract.ok_or_else(unknown)??, false));
    };
    match (&mut given.address, by_contract) {
        (Address::Program(ours), Some(theirs)) => {
            let theirs = theirs?;
            given.secrets = theirs.secrets;
            if let Address::Program(theirs) = theirs.address {
                ours.env = theirs.env;
            }
        }
        (Address::Mcp(url), Some(theirs)) if given.credentials.is_empty() => {
            if let Some(theirs) = Some(theirs?).filter(|theirs| theirs.url() == url) {
                return Ok((theirs, false));
            }
        }
        _ => {}
    }
    Ok((caller.contract.with_inherited_secrets(given), true))
}
