//! `indoubt audit`

use super::Context;
use super::output::{line, table};
use crate::audit::{self, Verification};
use crate::domain::error::{Kind, Result};
use crate::domain::text::count;
use crate::site::Site;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check every chain, signature and payload. Exits 1 on a break, and names it
    Verify,
}

pub async fn run(context: &Context, Command::Verify: Command) -> Result<()> {
    let found = audit::verify(context.site_from(Site::open_unverified).await?).await?;
    context.print(&found, || {
        let rows =
            found.chains.iter().map(|chain| [chain.chain.clone(), chain.events.to_string(), chain.head.to_string()]);
        let verdicts = found.breaks.iter().map(|found| format!("Broken: {}.", found.message)).chain(verdict(&found));
        table(["CHAIN", "SOUND EVENTS", "LAST HASH"], rows, "No chains.")
            .into_iter()
            .chain(verdicts.map(line))
            .collect()
    })?;
    match found.breaks.first() {
        None => Ok(()),
        Some(first) => {
            Err(Kind::Damaged.because(&first.message).hint("Keep the store as it is, and compare it with a backup."))
        }
    }
}

fn verdict(found: &Verification) -> Option<String> {
    let limit = if found.hmacs_checked { "" } else { " This home lacks the keys to check their HMACs." };
    found.ok.then(|| {
        let (events, decisions) = (count(found.events as usize, "event"), count(found.decisions, "signed decision"));
        format!("Verified {events}, {decisions} and {}.{limit}", count(found.payloads, "payload"))
    })
}
