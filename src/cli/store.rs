//! `indoubt store`

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::Context;
use super::output::{self, line};
use crate::audit;
use crate::domain::error::{Kind, Result};
use crate::domain::roster::Role;
use crate::domain::text::count;
use crate::site::Restoring;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a SQLite home into a new folder, while it is in use
    Backup { folder: PathBuf },
    /// Put a backup's store in this home's place. It sends nothing until `audit release`
    Restore { folder: PathBuf },
    /// Print the SQL that lets a PostgreSQL role run indoubt, and never change or delete an event
    Grants { role: String },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Backup { folder } => {
            let site = context.site().await?;
            site.identify(&context.operator()?).await?.0.require(Role::Admin)?;
            let backup = site.back_up(&folder).await?;
            context.print(&backup, || {
                vec![line(format!("Backed up {} to {}.", count(backup.events as usize, "event"), folder.display()))]
            })?;
            output::note("It holds the keys too, so keep it as safe as the home.");
            Ok(())
        }
        Command::Restore { folder } => restore(context, &folder).await,
        Command::Grants { role } => {
            let statements = context.site().await?.store.grants_for(&role).await?;
            context.print(&serde_json::json!({ "sql": statements }), || statements.lines().map(line).collect())
        }
    }
}

async fn restore(context: &Context, folder: &Path) -> Result<()> {
    let restoring = Restoring::begin(context.setup.clone(), folder).await?;
    if let Some(found) = audit::verify(&restoring.site, &[], &|_| {}).await?.breaks.first() {
        return Err(Kind::Damaged
            .because(format!("the backup does not verify: {}", found.message))
            .hint("Nothing was changed."));
    }
    let admin = context.operator().or_else(|error| restoring.site.setup.home.settings()?.operator.ok_or(error))?;
    let done = restoring.finish(&admin).await?;
    context.print(&done, || {
        let restored = format!("The store is as it was at {}.", done.taken_at.written(&TimeZone::system(), "%F %T %Z"));
        let aside = done.old_store.iter().map(|file| format!("What it held until now is in {file}."));
        let undone = done.undone.iter().map(|change| format!("Undone, so do it again: {change}."));
        let next = "Nothing is sent or decided until you run `indoubt audit release`.".into();
        [restored].into_iter().chain(aside).chain(undone).chain([next]).map(line).collect()
    })
}
