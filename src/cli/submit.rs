//! `indoubt submit`

use std::path::PathBuf;

use super::{Context, handed, output, runs};
use crate::domain::error::Result;
use crate::domain::ids::Name;
use crate::domain::limits;
use crate::intake::{Intake, Pass, Submission, Table};
use crate::keys::{read_text, read_text_or_legacy};

#[derive(clap::Args)]
pub struct Submit {
    /// A run as POST /v1/runs takes it, or with --action a row for each step. `-` is standard input
    file: PathBuf,
    /// The agent whose tenant and grants apply
    #[arg(long, value_name = "NAME")]
    agent: Name,
    /// Read FILE as CSV or JSON Lines, and make a batch of this action
    #[arg(long)]
    action: Option<String>,
    /// What the batch is for, as its approvers will read it
    #[arg(long, value_name = "TEXT", requires = "action")]
    goal: Option<String>,
    /// Pass over a column that is not a parameter
    #[arg(long, value_name = "NAME", requires = "action")]
    ignore_column: Vec<String>,
    /// Say that you mean all N targets, where the contract asks
    #[arg(long, value_name = "N")]
    confirmed_targets: Option<usize>,
    /// Show what would be sent, and store and send nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, args: Submit) -> Result<()> {
    let site = context.site().await?;
    let intake = Intake::open(site.clone(), &Pass::Named(args.agent.clone())).await?;
    let mut submission = match &args.action {
        Some(action) => read_rows(context, &args, action).await?,
        None => read_run(&args)?,
    };
    submission.confirmed_targets = args.confirmed_targets.or(submission.confirmed_targets);
    // Whoever says that the run is theirs cannot also be one of its two approvers.
    submission.on_behalf_of = submission.on_behalf_of.or(context.globals.acting.as_ref().map(Name::to_string));
    context.warn_of_unapplied_contract().await?;
    if args.dry_run {
        return runs::print(context, &intake.dry_run(&submission).await?);
    }
    let accepted = intake.submit(&submission, None).await?;
    let report = handed::see_through(site, accepted.run.id, &[]).await?;
    runs::print(context, &intake.tell(if accepted.duplicate { report.into_duplicate() } else { report }).await)
}

fn read_run(args: &Submit) -> Result<Submission> {
    let is_table = args
        .file
        .extension()
        .is_some_and(|kind| ["csv", "tsv", "jsonl", "ndjson"].iter().any(|table| kind.eq_ignore_ascii_case(table)));
    let parse = |text: String| Submission::parse(&text).map_err(|error| error.within(args.file.display()));
    let read = read_text(&args.file, limits::BODY_BYTES).and_then(parse);
    read.map_err(|error| if is_table { error.hint("For a file of rows, pass --action.") } else { error })
}

async fn read_rows(context: &Context, args: &Submit, action: &str) -> Result<Submission> {
    let site = context.site().await?;
    let contract = site.newest_contract().await?;
    let table = Table { params: &contract.action(action)?.params, ignored: &args.ignore_column };
    let (text, legacy) = read_text_or_legacy(&args.file, limits::BODY_BYTES)?;
    if legacy {
        output::note(&format!("{} is not UTF-8, and was read as Windows-1252.", args.file.display()));
    }
    Submission::of_rows(
        action,
        table.read(&text).map_err(|error| error.within(args.file.display()))?,
        args.goal.clone(),
    )
}
