//! The `audit` commands that look after the audit log: anchors, keys, releases, erasure and retention.

use crate::cli::Context;
use crate::cli::agents::suspended_tokens;
use crate::cli::output::{self, line};
use crate::domain::log::anchor::Loss;
use crate::domain::log::event::Actor;
use crate::domain::types::loss::Losses;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Tenant;
use crate::domain::value::text::{count, list};
use crate::integrity::{Anchored, Whose};

#[derive(clap::Args)]
pub struct Release {
    /// Why the store was rolled back. It goes into the audit log
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Erase {
    /// Whose values: what the contract's `subject` gives, or else a run's `on_behalf_of`
    #[arg(required_unless_present = "run", requires = "tenant")]
    subject: Option<String>,
    #[arg(long)]
    tenant: Option<Tenant>,
    /// All the values of this run instead
    #[arg(long, conflicts_with = "subject")]
    run: Option<String>,
    /// It goes into the audit log, where only their sensitive values are masked
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

pub async fn anchor(context: &Context) -> Result<()> {
    let app = context.app().await?;
    let Anchored { anchor, trouble } = app.integrity.anchor().await?;
    trouble.map_or(Ok(()), Err)?;
    let events = anchor.heads.iter().map(|head| head.seq as usize).sum();
    let places = app.integrity.places()?;
    context.print(&anchor, || {
        let places = list(places.iter().map(ToString::to_string));
        vec![line(format!(
            "Anchored {} in {}, to {places}.",
            count(events, "event"),
            count(anchor.heads.len(), "chain")
        ))]
    })?;
    if places.len() == 1 {
        output::note("Whoever can change this home can change these too. Set `anchor_to` in settings.toml.");
    }
    Ok(())
}

pub async fn key(context: &Context) -> Result<()> {
    let keys = match context.local_app().await? {
        Some(app) => app.registry.directory().await?.public_keys(),
        None => context.session().await?.installation_keys().await?,
    };
    let data = serde_json::json!({ "key": keys.first(), "all": keys });
    context.print(&data, || keys.first().map(|key| line(key.to_string())).into_iter().collect())
}

pub async fn rotate(context: &Context) -> Result<()> {
    let term = context.app().await?.admin.rotate_keys(&context.operator()?).await?;
    context.print(&term, || {
        vec![line(format!("Generation {} is in use. Its public key is {}.", term.key_id, term.public_key))]
    })?;
    output::note("Back keys/installation.key up, and copy it to each other home that runs a worker.");
    Ok(())
}

pub async fn release(context: &Context, args: Release) -> Result<()> {
    let app = context.app().await?;
    let release = app.integrity.release(&context.operator()?, &args.reason).await?;
    app.integrity.anchor().await?.trouble.iter().for_each(|error| output::warn(&error.in_full()));
    let directory = app.registry.directory().await?;
    context.print(&release, || {
        let Losses { unknown_until, suspended, .. } = &directory.losses;
        let confirmed = unknown_until.filter(|until| *until >= release.until).map(|_| {
            "A new write may repeat a lost one, so a person confirms it until its action's `repeat_after` has passed.".into()
        });
        let suspended = (!suspended.is_empty()).then(|| suspended_tokens(suspended));
        let lost = release.lost.iter().map(Loss::in_words).map(|loss| format!("On record as lost: {loss}."));
        let next = "The store sends again. An unsent step from before may have been sent meanwhile, so once it is approved \
            or stopped it is looked for, and goes to a person if it is not found.";
        lost.chain([next.into()]).chain(confirmed).chain(suspended).map(line).collect()
    })
}

pub async fn reset_clock(context: &Context, reason: &str) -> Result<()> {
    let app = context.app().await?;
    app.integrity.reset_clock(&context.operator()?, reason).await?;
    let now = app.now();
    context.print(&serde_json::json!({ "now": now }), || {
        vec![line(format!(
            "The audit log goes on from {now}. Revoke any policy that was granted under the wrong time."
        ))]
    })
}

pub async fn erase(context: &Context, args: Erase) -> Result<()> {
    let whose = match (&args.run, &args.tenant, &args.subject) {
        (None, Some(tenant), Some(subject)) => Whose::Subject(tenant, subject),
        (run, ..) => Whose::Run(run.as_deref().unwrap_or_default().parse()?),
    };
    let done = context.app().await?.eraser.erase(&context.operator()?, whose, &args.reason).await?;
    context.print(&done, || {
        let mut lines = vec![format!("Erased {} in {}.", count(done.values, "value"), count(done.runs.len(), "run"))];
        if done.values_in_copies > 0 {
            lines.push(format!("Erased {} in old copies of the store.", count(done.values_in_copies, "value")));
        }
        for backup in &done.backups {
            lines.push(format!("Not reached, and may still hold them: the backup {}.", backup.display()));
        }
        lines.into_iter().map(line).collect()
    })?;
    match done.unfinished.is_empty() {
        true => Ok(()),
        false => Err(Kind::Conflict
            .because(format!(
                "these runs still need their values: {}",
                list(done.unfinished.iter().map(ToString::to_string))
            ))
            .hint("They are open, or their effect is still being looked for. Erase again once they are finished.")),
    }
}

pub async fn retain(context: &Context, dry_run: bool) -> Result<()> {
    let app = context.app().await?;
    let admin = context.operator()?;
    app.identity.require_admin(&admin).await?;
    if app.registry.newest_contract().await?.retention.is_empty() {
        output::note("The contract has no [retention], so everything is kept.");
    }
    if !dry_run {
        app.connector.remove_unused_launches().await?;
    }
    let done = app.eraser.retain(&Actor::Operator(admin), dry_run).await?;
    let lead = if dry_run { "Due to be" } else { "Payloads" };
    let archived = count(done.archived, "run");
    context.print(&done, || vec![line(format!("{lead} archived: {archived}. Erased: {}.", count(done.erased, "run")))])
}
