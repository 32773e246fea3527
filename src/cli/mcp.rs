//! `indoubt mcp`

use std::sync::Arc;

use super::server::Server;
use super::{Context, init, output, signals};
use crate::admin::NewAgent;
use crate::agent::{AgentSession, Pass};
use crate::app::App;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::Name;
use crate::mcp::{Face, Relay, Wanted};
use crate::worker::Worker;

const USUAL_AGENT: &str = "mcp";
const USUAL_TENANT: &str = "default";

#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    server: Server,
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

/// Makes what is missing. A client starts all its servers at once, so they take turns at that.
async fn set_up(context: &Context, agent: Option<Name>) -> Result<(Arc<App>, Pass)> {
    let home = &context.setup.home;
    let _turn = home.take_turn()?;
    let app = match home.pinned()? {
        Some(_) => context.app().await?,
        None => init::make(context, None).await?.0,
    };
    let variable = |name| context.setup.env.get(name).map(|value| value.plain()).filter(|value| !value.is_empty());
    let pass = match (agent, variable("INDOUBT_TOKEN")) {
        (Some(name), _) => Pass::Named(name),
        (None, Some(bearer)) => Pass::Token { bearer, ticket: variable("INDOUBT_TICKET") },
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
