//! `indoubt submit`

use std::path::PathBuf;

use super::{Context, runs};
use crate::domain::error::Result;
use crate::domain::ids::Name;
use crate::domain::limits;
use crate::intake::{Intake, Submission};
use crate::keys::read_text;

#[derive(clap::Args)]
pub struct Submit {
    /// A run, as POST /v1/runs takes it. `-` is standard input
    file: PathBuf,
    /// The agent whose tenant and grants apply
    #[arg(long, value_name = "NAME")]
    agent: Name,
    /// Show what would be sent, and store and send nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, args: Submit) -> Result<()> {
    let intake = Intake::as_agent(context.site().await?.clone(), &args.agent).await?;
    let text = read_text(&args.file, limits::BODY_BYTES)?;
    let submission = Submission::parse(&text).map_err(|error| error.within(args.file.display()))?;
    context.warn_of_unapplied_contract().await?;
    if args.dry_run {
        return runs::print(context, &intake.dry_run(&submission).await?);
    }
    let accepted = intake.submit(&submission, None).await?;
    let report = runs::see_through(context, accepted.run.id).await?;
    runs::print(context, &if accepted.duplicate { report.into_duplicate() } else { report })
}
