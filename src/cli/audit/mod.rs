//! `indoubt audit`

mod export;
mod maintenance;
pub mod search;
mod verify;

use super::Context;
use crate::domain::value::error::Result;

pub use verify::{Given, open_bundle};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the store, or an evidence bundle. Exits 1 on a break, and names it
    Verify(verify::Verify),
    /// Sign the chains' heads now, and write them where anchors go
    Anchor,
    /// Find runs, the newest first
    Search(search::Search),
    /// Write a run's evidence bundle or its incident report
    Export(export::Export),
    /// Print the installation's public key, which verifies each of its bundles
    Key,
    /// Put new keys to use. What the old ones made still verifies
    Rotate,
    /// Let a store that was rolled back send again
    Release(maintenance::Release),
    /// Go back to this machine's time, after a wrong clock has put the audit log in the future
    ResetClock {
        /// What went wrong. It goes into the audit log
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
    },
    /// Erase the sensitive values of one person or one run
    Erase(maintenance::Erase),
    /// Archive or erase old payloads now, as the contract's [retention] says
    Retain {
        /// Only count the runs that are due
        #[arg(long)]
        dry_run: bool,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Verify(args) => verify::run(context, args).await,
        Command::Anchor => maintenance::anchor(context).await,
        Command::Search(args) => search::run(context, args).await,
        Command::Export(args) => export::run(context, args).await,
        Command::Key => maintenance::key(context).await,
        Command::Rotate => maintenance::rotate(context).await,
        Command::Release(args) => maintenance::release(context, args).await,
        Command::ResetClock { reason } => maintenance::reset_clock(context, &reason).await,
        Command::Erase(args) => maintenance::erase(context, args).await,
        Command::Retain { dry_run } => maintenance::retain(context, dry_run).await,
    }
}
