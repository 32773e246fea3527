//! `indoubt mcp`

use std::sync::Arc;

use super::{Context, init, output, signals};
use crate::domain::endpoint::{Address, Endpoint, Program};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::ids::Name;
use crate::domain::step::Tier;
use crate::domain::text::clip;
use crate::domain::time::Span;
use crate::intake::{Intake, Pass};
use crate::mcp::{Face, Guard, Wanted};
use crate::site::{NewAgent, Site};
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

#[derive(clap::Args)]
pub struct Server {
    /// The URL of a server that speaks Streamable HTTP
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// A header for that URL, such as 'Authorization: Bearer ${TOKEN}'. A variable in it comes from the environment
    #[arg(long, value_name = "HEADER")]
    header: Vec<String>,
    /// How long a write may take before it is in doubt, where the contract does not declare the server
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    timeout: Span,
    /// The command that starts the server, or its URL
    #[arg(last = true)]
    command: Vec<String>,
}

impl Server {
    pub fn endpoint(&self, context: &Context) -> Result<Option<Endpoint>> {
        let env = &context.setup.env;
        let is_url = |word: &&String| word.starts_with("http://") || word.starts_with("https://");
        let address = match (&self.url, &self.command[..]) {
            (Some(url), _) | (None, [url]) if is_url(&url) => Address::Mcp(url.clone()),
            (Some(_), _) => return Err(Kind::Usage.because("--url must start with http:// or https://")),
            _ if !self.header.is_empty() => return Err(Kind::Usage.because("--header is for a server at a URL")),
            (None, []) => return Ok(None),
            (None, command) => {
                let folder = std::env::current_dir()
                    .map_err(|error| Kind::Unavailable.because(format!("this folder is gone: {error}")))?;
                let env = env.fields().filter(|(name, _)| !name.starts_with("INDOUBT_"));
                let env = env.map(|(name, value)| (name.clone(), value.plain())).collect();
                Address::Program(Program { command: command.to_vec(), folder: folder.to_string_lossy().into(), env })
            }
        };
        let header = |header: &String| {
            let (name, value) =
                header.split_once(':').ok_or_else(|| Kind::Usage.because("a header is `NAME: VALUE`"))?;
            let mut parts = value.trim().split("${");
            let value = parts.clone().skip(1).try_fold(parts.next().unwrap_or_default().to_owned(), |done, part| {
                let (variable, rest) = part.split_once('}').unwrap_or((part, ""));
                let unset =
                    || Kind::Usage.because(format!("the environment variable {} is not set", clip(variable, 60)));
                Ok::<_, Error>(done + &env.get(variable).ok_or_else(unset)?.plain() + rest)
            });
            Ok((name.trim().to_ascii_lowercase(), value?))
        };
        let credentials = self.header.iter().map(header).collect::<Result<_>>()?;
        Ok(Some(Endpoint { credentials, ..Endpoint::new(address, self.timeout) }))
    }
}

pub async fn run(context: &Context, args: Mcp) -> Result<()> {
    let (endpoint, stop) = (args.server.endpoint(context)?, signals::stop()?);
    let (site, pass) = set_up(context, args.agent).await?;
    let (worker, agent) = (Worker::new(site.clone())?, Intake::open(site.clone(), &pass).await?.agent().clone());
    context.warn_of_unapplied_contract().await?;
    let sender = worker.clone();
    let start = async {
        let mut face = Face { site: site.clone(), pass, on_behalf_of: args.on_behalf_of, guard: None };
        if endpoint.is_some() || args.system.is_some() {
            let wanted = Wanted { endpoint, system: args.system, hands_over: !args.no_handover };
            let guard = face.guard.insert(Guard::open(site.clone(), agent, wanted).await?.into());
            let (system, home) = (guard.system(), site.setup.home.path().display());
            output::note(&format!("Guarding {system}. Its writes wait in the workbench: indoubt --home {home}"));
        }
        Result::<_>::Ok((face, worker.start().await))
    };
    let mut stop = std::pin::pin!(stop);
    let (face, worker) = tokio::select! {
        () = &mut stop => return Ok(()),
        started = start => started?,
    };
    let serve = async {
        let served = face.clone().on_stdio().await;
        // A client that has gone is in no hurry, and a call that is cut short would be in doubt.
        sender.finish_what_is_out().await;
        served
    };
    let served = tokio::select! {
        () = stop => Ok(()),
        served = serve => served,
    };
    worker.stop().await;
    served
}

/// Makes what is missing. A client starts all its servers at once, so they take turns at that.
async fn set_up(context: &Context, agent: Option<Name>) -> Result<(Arc<Site>, Pass)> {
    let home = &context.setup.home;
    let _turn = home.take_turn()?;
    let site = match home.pinned()? {
        Some(_) => context.site().await?,
        None => init::make(context, None).await?.0,
    };
    let variable = |name| context.setup.env.get(name).map(|value| value.plain()).filter(|value| !value.is_empty());
    let pass = match (agent, variable("INDOUBT_TOKEN")) {
        (Some(name), _) => Pass::Named(name),
        (None, Some(bearer)) => Pass::Token { bearer, ticket: variable("INDOUBT_TICKET") },
        (None, None) => {
            let (name, tenant) = (USUAL_AGENT.parse::<Name>()?, USUAL_TENANT.parse()?);
            if !site.roster().await?.agents.contains_key(&name) {
                let agent = NewAgent { name: name.clone(), tenant, allow: vec!["*".into()], max_tier: Tier::External };
                let added = site.add_agent(&context.operator()?, &agent).await;
                added
                    .map_err(|error| error.hint("Add an agent with `indoubt agents add`, and name it with --agent."))?;
            }
            Pass::Named(name)
        }
    };
    Ok((site.clone(), pass))
}
