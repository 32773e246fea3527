//! `indoubt pause` and `indoubt resume`

use super::Context;
use super::await_worker::{self, State};
use super::output::{self, line};
use super::words::word;
use crate::domain::types::breaker::Scope;
use crate::domain::types::command::CommandKind;
use crate::domain::value::error::Result;
use crate::operator::OperatorSession;

#[derive(clap::Args)]
pub struct Pause {
    #[arg(value_parser = word::<Scope>(), requires = "name")]
    scope: Option<Scope>,
    /// Its name. For actions, a glob such as 'refund.*'
    name: Option<String>,
    /// For your colleagues, and the audit log
    #[arg(long, value_name = "TEXT", requires = "name")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Resume {
    #[arg(value_parser = word::<Scope>())]
    scope: Scope,
    /// As it was paused
    name: String,
}

pub async fn pause(context: &Context, Pause { scope, name, reason }: Pause) -> Result<()> {
    let session = context.session().await?;
    if let Some((scope, name)) = scope.zip(name) {
        order(context, &session, CommandKind::Pause { scope, name, reason: reason.unwrap_or_default() }).await?;
    }
    list(context, &session).await
}

pub async fn resume(context: &Context, Resume { scope, name }: Resume) -> Result<()> {
    let session = context.session().await?;
    order(context, &session, CommandKind::Resume { scope, name }).await?;
    if let Some(worker) = await_worker::own_worker(context).await?
        && let Err(error) = worker.drive_the_freed().await
    {
        output::warn(&format!("it is resumed, but its writes could not be taken further: {}", error.in_full()));
    }
    list(context, &session).await
}

async fn order(context: &Context, session: &OperatorSession, command: CommandKind) -> Result<()> {
    if await_worker::until_taken(context, session, session.order(command, None).await?).await? == State::Waiting {
        output::warn("your order is recorded, waiting for a worker");
    }
    Ok(())
}

async fn list(context: &Context, session: &OperatorSession) -> Result<()> {
    let all = session.outages().await?;
    let none = all.is_empty().then(|| line("There is no pause and no outage."));
    context.print(&all, || all.iter().map(|outage| line(&outage.message)).chain(none).collect())
}
