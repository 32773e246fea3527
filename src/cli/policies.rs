//! `indoubt policies`

use serde_json::json;

use super::output::{line, table};
use super::{Context, await_worker};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, Tenant};
use crate::operator::{OperatorSession, PolicyDraft, PolicyRow};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let writes of one action go with no person while a condition holds, within caps
    Add(Box<Add>),
    /// List the policies, and how much of each is used
    List,
    /// Revoke a policy. What it covers and has not sent goes to a person
    Revoke { id: String },
}

#[derive(clap::Args)]
pub struct Add {
    #[arg(required_unless_present = "from_case")]
    action: Option<String>,
    /// Take the action, the tenant, the agent and a first condition from a confirmation
    #[arg(long, value_name = "ID", conflicts_with_all = ["action", "tenant", "agent"])]
    from_case: Option<String>,
    #[arg(long, required_unless_present = "from_case")]
    tenant: Option<Tenant>,
    /// [default: each of the tenant's agents]
    #[arg(long, value_name = "NAME")]
    agent: Option<Name>,
    /// A CEL expression over `params`, `before` and `message`, such as 'params.amount <= 2000'
    #[arg(long, value_name = "EXPR", required_unless_present = "from_case")]
    when: Option<String>,
    /// How many writes it covers at most
    #[arg(long, value_name = "N")]
    count: usize,
    /// How much they may come to in all, in whole units such as 250.00. Needed if the action has money
    #[arg(long, value_name = "SUM")]
    total: Option<String>,
    /// When it expires, such as 7d
    #[arg(long = "for", value_name = "DURATION")]
    lasts: String,
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Only show the past writes that it would have covered
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = context.session().await?;
    match command {
        Command::Add(args) => add(context, &session, *args).await,
        Command::Revoke { id } => {
            let state = await_worker::until_taken(context, &session, session.revoke_policy(id.parse()?).await?).await?;
            context.print(&json!({ "id": id, "state": state }), || vec![line(state.or_else(format!("Revoked {id}.")))])
        }
        Command::List => {
            let rows = session.policies().await?;
            let now = session.clock.now();
            let row = |row: &PolicyRow| {
                let policy = &row.policy;
                let left = if policy.expires_at > now { (policy.expires_at - now).in_two_units() } else { "-".into() };
                let agent = policy.agent.as_ref().map_or("any", Name::as_str);
                [
                    policy.id.to_string().as_str(),
                    &row.status,
                    &policy.action,
                    agent,
                    &row.spent(),
                    &left,
                    policy.grantor.as_str(),
                    &policy.when,
                ]
                .map(str::to_owned)
            };
            let heads = ["ID", "STATUS", "ACTION", "AGENT", "USED", "EXPIRES IN", "GRANTOR", "WHEN"];
            context.print(&rows, || table(heads, rows.iter().map(row), "No policies."))
        }
    }
}

async fn add(context: &Context, session: &OperatorSession, args: Add) -> Result<()> {
    let (tenant, agent, action, when) = match (args.from_case, args.tenant, args.action) {
        (Some(case), ..) => {
            let like = session.page(case.parse()?).await?.policy;
            let like = like.ok_or_else(|| Kind::Invalid.because("a policy is made from a confirmation"))??;
            (like.tenant, like.agent, like.action, args.when.unwrap_or(like.when))
        }
        (None, Some(tenant), Some(action)) => (tenant, args.agent, action, args.when.unwrap_or_default()),
        _ => return Err(Kind::Usage.because("name an action and --tenant, or --from-case")),
    };
    let count = args.count.to_string();
    let total = args.total.unwrap_or_default();
    let reason = args.reason.unwrap_or_default();
    let draft = PolicyDraft { tenant, agent, action, when, count, total, lasts: args.lasts, reason };
    let preview = session.preview(draft.clone().into()).await?;
    let mut lines = vec![line(preview.in_words())];
    lines.extend(preview.examples.iter().map(|(title, state)| line(format!("  {title} · {state}"))));
    if args.dry_run {
        return context.print(&preview, || lines);
    }
    let (id, order) = session.grant_policy(&draft).await?;
    let state = await_worker::until_taken(context, session, order).await?;
    lines.push(line(state.or_else(format!("Granted policy {id}."))));
    context
        .print(&json!({ "id": id, "state": state, "covered": preview.covered, "looked_at": preview.looked_at }), || {
            lines
        })
}
