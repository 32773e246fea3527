//! The subcommands of `indoubt cases` that share the work: claims, assignments, notes and flags.

use super::output::table;
use crate::domain::value::text::grouped;
use crate::operator::Colleague;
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
    /// Hand a case to a colleague, until they decide it or hand it on
    Assign {
        #[command(flatten)]
        taking: Taking,
        /// Without one, this lists the colleagues who may decide the case
        operator: Option<Name>,
        /// What they should know
        #[arg(long, allow_hyphen_values = true, requires = "operator")]
        note: Option<String>,
    },
    /// Give up your claim or assignment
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
    /// Even if a colleague has it
    #[arg(long)]
    take_over: bool,
}

pub async fn run(context: &Context, session: &OperatorSession, command: Command) -> Result<()> {
    let taken_from = async |Taking { id, take_over }| {
        let from =
            session.row(id.clone()).await?.and_then(|row| row.claim).filter(|_| take_over).map(|claim| claim.holder);
        Ok::<_, Error>((id, from))
    };
    let (id, handling) = match command {
        Command::Claim(taking) => {
            let (id, from) = taken_from(taking).await?;
            (id, Handling::Claim { holder: session.name.clone(), from })
        }
        Command::Assign { taking, operator: None, .. } => return list_assignees(context, session, &taking.id).await,
        Command::Assign { taking, operator: Some(to), note } => {
            let (id, from) = taken_from(taking).await?;
            (id, Handling::Assign { to, from, note: note.unwrap_or_default().trim().into() })
        }
        Command::Release { id } => (id, Handling::Release),
        Command::Note { id, text } => (id, Handling::Note(text.trim().into())),
        Command::Flag { id, text } => (id, Handling::Question(text.unwrap_or_default().trim().into())),
    };
    let case: CaseId = id.parse()?;
    let state = await_worker::until_taken(context, session, session.handle(case, handling.clone()).await?).await?;
    let claim = session.row(id.clone()).await?.and_then(|row| row.claim);
    context.print(&json!({ "case": case, "state": state, "claim": claim }), || {
        let lapses = claim.iter().filter(|it| !it.is_assignment() && matches!(handling, Handling::Claim { .. }));
        let lapses = lapses.map(|it| format!(", until {}", it.until.local(&session.zone, session.clock.now())));
        vec![line(state.or_else(format!("You {}{}.", handling.deed(&session.name), String::from_iter(lapses))))]
    })
}

async fn list_assignees(context: &Context, session: &OperatorSession, id: &str) -> Result<()> {
    let colleagues = session.assignees(vec![id.parse()?]).await?;
    let row = |it: &Colleague| [it.name.to_string(), it.groups_in_words(), grouped(it.holds)];
    context.print(&colleagues, || {
        table(["NAME", "GROUPS", "HOLDS"], colleagues.iter().map(row), "No colleague may decide this case.")
    })
}
