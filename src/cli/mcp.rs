//! `indoubt mcp`

use std::path::PathBuf;
use std::sync::Arc;

use super::server::Server;
use super::{Context, init, output, signals};
use crate::admin::NewAgent;
use crate::agent::{AgentSession, Pass};
use crate::app::App;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::types::step::Tier;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::limits;
use crate::home::read_text;
use crate::mcp::{Face, Relay, TeamGuard, TeamServer, Wanted};
use crate::operator::remote::ServerAddress;
use crate::worker::Worker;

const USUAL_AGENT: &str = "mcp";
const USUAL_TENANT: &str = "default";

#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    server: Server,
    /// The https:// address of a team's `indoubt serve`, in whose queue the calls wait. It needs only INDOUBT_TOKEN
    #[arg(long = "server", value_name = "URL", conflicts_with_all = ["agent", "no_handover"])]
    team: Option<String>,
    /// Trust only the CAs in this PEM file for the certificate of --server
    #[arg(long, value_name = "FILE", requires = "team")]
    ca_file: Option<PathBuf>,
    /// The server's name in the contract [default: the system with the same command or URL, or else its own name]
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// Whose tenant and grants apply [default: the token in INDOUBT_TOKEN, or else `mcp`, which is made if need be]
    #[arg(long, value_name = "NAME")]
    agent: Option<Name>,
    /// The user behind each call
    #[arg(long, value_name = "USER")]
    on_behalf_of: Option<String>,
    /// Keep the server's environment and headers off the disk. Only a running guard can then make an approved call
    #[arg(long)]
    no_handover: bool,
}

pub async fn run(context: &Context, args: Mcp) -> Result<()> {
    let endpoint = args.server.endpoint(context)?;
    if let Some(url) = &args.team {
        return guard_for_team(context, url, endpoint, &args).await;
    }
    let stop = signals::stop()?;
    let (app, pass) = set_up(context, args.agent).await?;
    let worker = Worker::new(&app)?;
    AgentSession::open(&app, &pass).await?;
    context.warn_of_unapplied_contract().await?;
    let face = Face::new(app.clone(), pass, args.on_behalf_of);
    let is_guard = endpoint.is_some() || args.system.is_some();
    let wanted = Wanted { endpoint, system: args.system, hands_over: !args.no_handover };
    let relay = if is_guard { Some(Relay::new(face.clone(), wanted).await?) } else { None };
    let announce = |system: &str| {
        let home = app.setup.home.path().display();
        output::note(&format!("Guarding {system}. Its writes wait in the workbench: indoubt --home {home}"));
    };

    let running = worker.clone().start().await;
    let serve = async {
        let served = match &relay {
            Some(relay) => relay.on_stdio(announce).await,
            None => face.on_stdio().await,
        };
        // A client that has gone is in no hurry, and a call that is cut short would be in doubt.
        worker.finish_what_is_out().await;
        served
    };
    let served = tokio::select! {
        () = stop => Ok(()),
        served = serve => served,
    };
    running.stop().await;
    if let Some(relay) = relay {
        relay.end().await;
    }
    served
}

/// It opens no home.
async fn guard_for_team(context: &Context, url: &str, endpoint: Option<Endpoint>, args: &Mcp) -> Result<()> {
    let endpoint = endpoint.ok_or_else(|| {
        Kind::Usage
            .because("--server needs an MCP server to guard")
            .hint("Give its command after `--`. The contract's own actions are at the server's /mcp.")
    })?;
    let token = variable(context, "INDOUBT_TOKEN").ok_or_else(|| {
        Kind::Usage.because("INDOUBT_TOKEN is not set").hint("An admin gets a token with `indoubt agents add`.")
    })?;
    let authorities = args.ca_file.as_deref().map(|file| read_text(file, limits::CONTRACT_BYTES)).transpose()?;
    let relay = Relay::for_team(TeamGuard {
        server: TeamServer { address: ServerAddress::new(url, authorities.as_deref())?, token },
        endpoint,
        system: args.system.clone(),
        on_behalf_of: args.on_behalf_of.clone(),
        host: rustix::system::uname().nodename().to_string_lossy().into(),
        rng: context.setup.rng.clone(),
    });
    let stop = signals::stop()?;
    let announce = |system: &str| output::note(&format!("Guarding {system}. Its writes wait in the queue at {url}"));
    let served = tokio::select! {
        () = stop => Ok(()),
        served = relay.on_stdio(announce) => served,
    };
    relay.end().await;
    served
}

fn variable(context: &Context, name: &str) -> Option<String> {
    context.setup.env.get(name).map(|value| value.plain()).filter(|value| !value.is_empty())
}

/// Makes what is missing. A client starts all its servers at once, so they take turns at that.
async fn set_up(context: &Context, agent: Option<Name>) -> Result<(Arc<App>, Pass)> {
    let home = &context.setup.home;
    let _turn = home.take_turn()?;
    let app = match home.pinned()? {
        Some(_) => context.app().await?,
        None => init::make(context, None).await?.0,
    };
    let pass = match (agent, variable(context, "INDOUBT_TOKEN")) {
        (Some(name), _) => Pass::Named(name),
        (None, Some(bearer)) => Pass::Token { bearer, ticket: variable(context, "INDOUBT_TICKET") },
        (None, None) => {
            let name = USUAL_AGENT.parse::<Name>()?;
            let tenant = USUAL_TENANT.parse()?;
            if !app.registry.directory().await?.agents.contains_key(&name) {
                let agent = NewAgent { name: name.clone(), tenant, allow: vec!["*".into()], max_tier: Tier::External };
                let added = app.admin.add_agent(&context.operator()?, &agent).await;
                added
                    .map_err(|error| error.hint("Add an agent with `indoubt agents add`, and name it with --agent."))?;
            }
            Pass::Named(name)
        }
    };
    Ok((app.clone(), pass))
}
