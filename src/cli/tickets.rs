//! `indoubt tickets`

use super::Context;
use super::output::{line, table};
use crate::domain::state::ticket::TicketReport;
use crate::domain::value::error::Result;
use crate::domain::value::ids::TicketId;
use crate::domain::value::text::list;
use crate::operator::OperatorSession;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List tickets, the newest first
    List {
        /// At most this many [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print a ticket's terms, and what is left of it
    Show { id: String },
    /// Revoke a ticket and all that were cut from it. What waits under them is not sent
    Revoke { id: String },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = context.session().await?;
    match command {
        Command::List { limit } => {
            let all = session.tickets(context.limit(limit)).await?;
            let row = |it: &TicketReport| {
                let calls = format!("{} of {}", it.calls_left, it.max_calls);
                let targets = or_any(&it.targets);
                [it.id.to_string(), it.status.to_string(), it.agent.to_string(), it.action.clone(), calls, targets]
            };
            let heads = ["ID", "STATUS", "AGENT", "ACTION", "CALLS LEFT", "TARGETS"];
            context.print(&all, || table(heads, all.iter().map(row), "No tickets."))?;
            context.note_if_cut(limit, all.len());
            Ok(())
        }
        Command::Show { id } => show(context, &session, id.parse()?).await,
        Command::Revoke { id } => {
            let id = id.parse()?;
            session.unlock().await?;
            session.revoke_ticket(id).await?;
            show(context, &session, id).await
        }
    }
}

fn or_any(allowed: &Option<Vec<String>>) -> String {
    allowed.as_ref().map_or("any".into(), list)
}

async fn show(context: &Context, session: &OperatorSession, id: TicketId) -> Result<()> {
    let it = session.ticket(id).await?;
    let facts = [
        ("holder", Some(it.holder.as_ref().map_or("whoever has its token".into(), ToString::to_string))),
        ("cut from", it.parent.map(|parent| parent.to_string())),
        ("action", Some(it.action.clone())),
        ("targets", Some(or_any(&it.targets))),
        ("fields", Some(or_any(&it.fields))),
        ("constraints", it.constraints.fields().next().map(|_| it.constraints.to_string())),
        ("calls left", Some(format!("{} of {}", it.calls_left, it.max_calls))),
        ("expires", Some(it.expires_at.local(&jiff::tz::TimeZone::system(), session.clock.now()))),
    ];
    let head = line(format!("Ticket {id} · {} · {} · {}", it.status, it.agent, it.tenant));
    let fact = |(name, value): (&str, Option<String>)| Some(line(name).padded(13).then(line(value?)));
    context.print(&it, || [head].into_iter().chain(facts.into_iter().filter_map(fact)).collect())
}
