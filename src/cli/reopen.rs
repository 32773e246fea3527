//! `indoubt cases reopen`

use super::await_worker;
use super::context::Context;
use super::decide::{ask_for_yes, require_someone_to_ask};
use super::output::{self, line};
use crate::domain::value::error::Result;
use crate::operator::OperatorSession;
use crate::render::{UNLIMITED, repair};

#[derive(clap::Args)]
pub struct Reopen {
    id: String,
    /// Why. It goes into the audit log
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// Do not ask. What has followed from the decision is still printed
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(context: &Context, session: &OperatorSession, Reopen { id, reason, yes }: Reopen) -> Result<()> {
    require_someone_to_ask(yes)?;
    let reopening = session.reopening(id.parse()?).await?;
    let shown = repair::reopening(&reopening, UNLIMITED).into_lines();
    match &reopening.outcome {
        Ok(impact) if !yes => ask_for_yes(shown, impact)?,
        _ => output::notes(shown),
    }
    let order = session.reopen(&reopening, &reason).await?;
    let state = await_worker::until_taken(context, session, order).await?;
    let page = session.page(reopening.case).await?;
    let outcome = serde_json::json!({
        "case": page.id, "state": state, "case_open": page.open, "version": page.version, "followed": reopening.followed,
    });
    context
        .print(&outcome, || vec![line(state.or_else(format!("The case is open again, at version {}.", page.version)))])
}
