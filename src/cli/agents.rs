//! `indoubt agents`

use crate::domain::value::error::Error;
use serde_json::json;

use super::Context;
use super::output::{self, line, table};
use super::words::word;
use crate::admin::NewAgent;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::text::list as list_of;
use crate::operator::AgentRow;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add an agent, and print its token
    Add {
        name: Name,
        /// The tenant that all its runs belong to
        #[arg(long)]
        tenant: Tenant,
        /// The actions that it may use, such as 'refund.*'
        #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_name = "GLOB")]
        allow: Vec<String>,
        /// The most dangerous tier that it may use
        #[arg(long, default_value = "external", value_parser = word::<Tier>(), value_name = "TIER")]
        max_tier: Tier,
    },
    /// List the agents and their grants
    List,
    /// Print a new token. The old one stops working at once
    Rotate { name: Name },
    /// Let a token work again that was suspended because the store lost events
    Resume { name: Name },
    /// Withdraw an agent's token and grants. What it has waiting is not sent
    Revoke { name: Name },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let admin = async || Ok::<_, Error>(&context.app().await?.admin);
    match command {
        Command::Add { name, tenant, allow, max_tier } => {
            let agent = NewAgent { name, tenant, allow, max_tier };
            let token = admin().await?.add_agent(&context.operator()?, &agent).await?;
            print_token(context, &agent.name, &token)
        }
        Command::Rotate { name } => {
            print_token(context, &name, &admin().await?.rotate_agent(&context.operator()?, &name).await?)
        }
        Command::Resume { name } => {
            admin().await?.resume_agent(&context.operator()?, &name).await?;
            context.print(&json!({ "name": name, "suspended": false }), || {
                vec![line(format!("The token of {name} works again."))]
            })
        }
        Command::Revoke { name } => {
            admin().await?.revoke_agent(&context.operator()?, &name).await?;
            context.print(&json!({ "name": name, "revoked": true }), || vec![line(format!("Revoked {name}."))])
        }
        Command::List => list(context).await,
    }
}

/// Tells an admin what to do about them.
pub fn suspended_tokens<'a>(agents: impl IntoIterator<Item = &'a Name>) -> String {
    let names = list_of(agents.into_iter().map(Name::to_string));
    format!("These agents' tokens are suspended: {names}. For each, run `indoubt agents resume`, `rotate` or `revoke`.")
}

fn print_token(context: &Context, name: &Name, token: &str) -> Result<()> {
    context.print(&json!({ "name": name, "token": token }), || vec![line(token)])?;
    output::note(&format!("That is {name}'s token. It is not stored, so keep it now."));
    Ok(())
}

async fn list(context: &Context) -> Result<()> {
    let agents = context.session().await?.agents().await?;
    let row = |AgentRow { name, tenant, allow, max_tier, revoked, suspended }: &AgentRow| {
        let status = match (revoked, suspended) {
            (true, _) => "revoked",
            (false, true) => "suspended",
            (false, false) => "active",
        };
        [name.to_string(), tenant.to_string(), allow.join(" "), max_tier.to_string(), status.into()]
    };
    let heads = ["NAME", "TENANT", "ALLOW", "UP TO", "STATUS"];
    context.print(&agents, || table(heads, agents.iter().map(row), "No agents. Add one with `indoubt agents add`."))
}
