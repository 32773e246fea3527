//! The subcommands of `indoubt cases` that share the work: claims, notes and flags.

use serde_json::json;

use super::output::line;
use super::{Context, await_worker};
use crate::domain::types::claim::Handling;
use crate::domain::value::error::{Error, Result};
use crate::domain::value::ids::{CaseId, Name};
use crate::operator::OperatorSession;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep a case for yourself for a while. Nobody else decides it meanwhile
    Claim(Taking),
    /// Claim a case for a colleague
    Assign {
        #[command(flatten)]
        taking: Taking,
        operator: Name,
    },
    /// Give up your claim
    Release { id: String },
    /// Leave a note on a case
    Note {
        id: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Flag a case with "why am I asked this?", for the health metrics
    Flag { id: String, text: Option<String> },
}

#[derive(clap::Args)]
pub struct Taking {
    id: String,
    /// Even if a colleague has claimed it
    #[arg(long)]
    take_over: bool,
}

pub async fn run(context: &Context, session: &OperatorSession, command: Command) -> Result<()> {
    let claim = async |Taking { id, take_over }, holder| {
        let from =
            session.row(id.clone()).await?.and_then(|row| row.claim).filter(|_| take_over).map(|claim| claim.holder);
        Ok::<_, Error>((id, Handling::Claim { holder, from }))
    };
    let (id, handling) = match command {
        Command::Claim(taking) => claim(taking, session.name.clone()).await?,
        Command::Assign { taking, operator } => claim(taking, operator).await?,
        Command::Release { id } => (id, Handling::Release),
        Command::Note { id, text } => (id, Handling::Note(text.trim().into())),
        Command::Flag { id, text } => (id, Handling::Question(text.unwrap_or_default().trim().into())),
    };
    let case: CaseId = id.parse()?;
    let state = await_worker::until_taken(context, session, session.handle(case, handling.clone()).await?).await?;
    let claim = session.row(id.clone()).await?.and_then(|row| row.claim);
    context.print(&json!({ "case": case, "state": state, "claim": claim }), || {
        let lapses = claim.iter().filter(|_| matches!(handling, Handling::Claim { .. }));
        let lapses = lapses.map(|it| format!(", until {}", it.until.local(&session.zone, session.clock.now())));
        vec![line(state.or_else(format!("You {}{}.", handling.deed(&session.name), String::from_iter(lapses))))]
    })
}
