//! `indoubt modes` and `indoubt probes`

use serde_json::json;

use super::output::{line, table};
use super::words::word;
use super::{Context, await_worker};
use crate::domain::types::command::CommandKind as Order;
use crate::domain::types::mode::{Mode, Shifted};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, Tenant};
use crate::health::RiskRow;
use crate::operator::OperatorSession;

#[derive(clap::Subcommand)]
pub enum Modes {
    /// List each action's mode
    List,
    /// Tighten a mode. An admin can also put it back, as far as the contract declares
    Set {
        action: String,
        #[arg(value_parser = word::<Mode>())]
        mode: Mode,
        /// [default: the only one]
        #[arg(long)]
        tenant: Option<Tenant>,
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// List every change, with who made it and why
    History,
}

#[derive(clap::Subcommand)]
pub enum Probes {
    /// Stop using an action's probe, in new runs and in reconciliation
    Retire(Probe),
    /// Use it again
    Restore(Probe),
}

#[derive(clap::Args)]
pub struct Probe {
    action: String,
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

pub async fn modes(context: &Context, command: Modes) -> Result<()> {
    let session = context.session().await?;
    match command {
        Modes::List => {
            let rows = session.risks().await?;
            let data = |it: &RiskRow| json!({ "action": it.risk.action, "mode": it.risk.mode, "loosest_mode": it.risk.loosest_mode, "modes": it.modes });
            let row = |it: &RiskRow| [it.risk.action.clone(), it.mode_in_words(), it.risk.loosest_mode.to_string()];
            context.print(&Vec::from_iter(rows.iter().map(data)), || {
                table(["ACTION", "MODE", "LOOSEST"], rows.iter().map(row), "No actions.")
            })
        }
        Modes::History => {
            let seen = session.mode_history().await?;
            let row = |Shifted { shift, at, by }: &Shifted| {
                let by = by.as_ref().map_or("a rule", Name::as_str);
                let tenant = shift.tenant.as_ref().map_or("all", Tenant::as_str);
                [
                    &at.written(&session.zone, "%F %T"),
                    &shift.action,
                    tenant,
                    &format!("{} → {}", shift.from, shift.to),
                    by,
                    &shift.reason,
                ]
                .map(str::to_owned)
            };
            context.print(&seen, || {
                table(
                    ["WHEN", "ACTION", "TENANT", "MODE", "BY", "REASON"],
                    seen.iter().map(row),
                    "No mode has changed.",
                )
            })
        }
        Modes::Set { action, mode, tenant, reason } => {
            let tenant = if let Some(tenant) = tenant { tenant } else { only_tenant(&session).await? };
            let order = Order::SetMode { tenant: tenant.clone(), action: action.clone(), mode, reason };
            let state =
                await_worker::until_taken(context, &session, session.order(order, Some(&tenant)).await?).await?;
            let data = json!({ "action": action, "tenant": tenant, "mode": mode, "state": state });
            context.print(&data, || vec![line(state.or_else(format!("The mode of {action} is {mode} for {tenant}.")))])
        }
    }
}

async fn only_tenant(session: &OperatorSession) -> Result<Tenant> {
    let agents = session.agents().await?;
    let mut tenants = agents.iter().map(|agent| &agent.tenant);
    let only = tenants.next().filter(|first| tenants.all(|other| other == *first));
    only.cloned().ok_or_else(|| Kind::Usage.because("each tenant has its own modes").hint("Pass --tenant."))
}

pub async fn probes(context: &Context, command: Probes) -> Result<()> {
    let (retired, Probe { action, reason }) = match command {
        Probes::Retire(probe) => (true, probe),
        Probes::Restore(probe) => (false, probe),
    };
    let session = context.session().await?;
    let order = Order::RetireProbe { action: action.clone(), retired, reason };
    let state = await_worker::until_taken(context, &session, session.order(order, None).await?).await?;
    let done = format!("New runs {} the probe of {action}.", if retired { "no longer use" } else { "use" });
    context.print(&json!({ "action": action, "retired": retired, "state": state }), || vec![line(state.or_else(done))])
}
