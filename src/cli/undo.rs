//! `indoubt writes undo` and `indoubt incidents undo`

use std::time::Duration;

use super::await_worker::{self, State};
use super::context::Context;
use super::decide::{ask_for_yes, require_someone_to_ask};
use super::output::{self, line};
use crate::domain::projection::write_row::WriteRow;
use crate::domain::types::claim::require_words;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::count;
use crate::operator::{OperatorSession, UndoPreview};
use crate::render::{UNLIMITED, repair};

/// How long a write may stand still before the command leaves it to the workers.
const PATIENCE: Duration = Duration::from_secs(3);
const BETWEEN_READS: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Options {
    /// Why. It goes into the audit log, and the agent is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Only say what would be undone
    #[arg(long)]
    dry_run: bool,
    /// Do not show the preview and ask
    #[arg(long, short)]
    yes: bool,
}

impl Options {
    /// `reason` counts if none was given.
    pub fn with_usual_reason(self, reason: &str) -> Options {
        Options { reason: self.reason.or_else(|| Some(reason.into())), ..self }
    }
}

pub async fn run(context: &Context, session: &OperatorSession, query: String, options: Options) -> Result<()> {
    if options.reason.is_none() && !options.dry_run {
        return Err(Kind::Usage.because("an undo needs a reason").hint("Pass --reason TEXT, or --dry-run."));
    }
    let reason = options.reason.unwrap_or_default();
    if !options.dry_run {
        require_someone_to_ask(options.yes)?;
        require_words(&reason, "the reason for an undo")?;
    }
    let writes = session.writes_to_undo(query.clone()).await?;
    if writes.is_empty() {
        let why = match session.writes(query.clone(), Default::default(), 1).await?.pop() {
            Some(_) => "The query finds only undos, and an undo is never undone.".into(),
            None => session.why_no_write(query).await?,
        };
        output::note(&why);
        return context.print(&writes, Vec::new);
    }
    let asked = session.ask_to_preview_undo(&writes).await?;
    let mut preview = UndoPreview::new(writes, await_worker::answer(context, session, asked).await?);
    let shown = repair::undo_preview(&preview, UNLIMITED).into_lines();
    if options.dry_run || preview.undoable().next().is_none() {
        let closing =
            if options.dry_run { "This was a dry run, and nothing was undone." } else { "Nothing can be undone." };
        return context.print(&preview.items, || [shown, vec![line(""), line(closing)]].concat());
    }
    if !options.yes {
        ask_for_yes(shown, &repair::undo_impact(&preview))?;
    }

    let orders = session.undo(&preview, &reason).await?;
    for order in &orders {
        if await_worker::until_taken(context, session, *order).await? == State::Waiting {
            output::warn("the undos are recorded, waiting for a worker");
            return context.print(&preview.items, Vec::new);
        }
    }
    for (id, finding) in session.left_out_of_undo(&orders).await? {
        if let Some(item) = preview.items.iter_mut().find(|item| item.write.id == id) {
            item.finding = finding;
        }
    }
    follow(context, session, &mut preview).await?;
    context.print(&preview.items, || outcome(&preview))
}

/// Sees the undos through as far as they go now, and reads each write again.
async fn follow(context: &Context, session: &OperatorSession, preview: &mut UndoPreview) -> Result<()> {
    let mut runs = Vec::from_iter(preview.undoable().map(|item| item.write.run));
    runs.dedup();
    if let ([first, others @ ..], Some(_)) = (runs.as_slice(), await_worker::own_worker(context).await?) {
        await_worker::follow(context, session, *first, others).await?;
    }
    let is_under_way = |write: &WriteRow| write.being_undone && write.case.is_none();
    let mut deadline = tokio::time::Instant::now() + PATIENCE;
    for item in preview.items.iter_mut().filter(|item| item.finding.previewed.is_some()) {
        item.write = session.write(item.write.id).await?;
        while is_under_way(&item.write) && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(BETWEEN_READS).await;
            item.write = session.write(item.write.id).await?;
        }
        if !is_under_way(&item.write) {
            deadline = tokio::time::Instant::now() + PATIENCE;
        }
    }
    Ok(())
}

fn outcome(preview: &UndoPreview) -> Vec<output::Line> {
    let left =
        UndoPreview { items: preview.items.iter().filter(|item| item.finding.previewed.is_none()).cloned().collect() };
    let mut lines = vec![line(format!("You have asked to undo {}:", count(preview.undoable().count(), "write")))];
    lines.extend(preview.undoable().map(|item| line(format!("{}  {}", item.write.standing().text, item.write.title))));
    lines.extend(repair::undo_summary(&left, UNLIMITED));
    lines
}
