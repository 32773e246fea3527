//! `indoubt submit`

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::{Context, await_worker, runs};
use crate::agent::{AgentSession, Pass, Submission, Table};
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::limits;
use crate::home::{decode, read_bytes};

/// How a workbook begins: as a zip archive, or in Excel's older format.
const WORKBOOK_MARKS: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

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
    /// Take row N as an item, though it looks like a row of totals
    #[arg(long, value_name = "N", value_delimiter = ',', requires = "action")]
    keep_row: Vec<usize>,
    /// The encoding of FILE, such as windows-1252 or shift_jis. A byte-order mark overrides it
    #[arg(long, value_name = "LABEL", default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,
    /// Say that you mean all N targets, where the contract asks
    #[arg(long, value_name = "N")]
    confirmed_targets: Option<usize>,
    /// Show what would be sent, and store and send nothing
    #[arg(long)]
    dry_run: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("it is no label of the Encoding Standard, such as windows-1252, macintosh, shift_jis or utf-16le")
}

pub async fn run(context: &Context, args: Submit) -> Result<()> {
    let app = context.app().await?;
    let session = AgentSession::open(app, &Pass::Named(args.agent.clone())).await?;
    let mut submission = match &args.action {
        Some(action) => read_rows(context, &args, action).await?,
        None => read_run(&args)?,
    };
    submission.confirmed_targets = args.confirmed_targets.or(submission.confirmed_targets);
    submission.requester = requester(context)?;
    submission.on_behalf_of = submission.on_behalf_of.or(context.globals.acting.as_ref().map(Name::to_string));
    context.warn_of_unapplied_contract().await?;
    if args.dry_run {
        return runs::print(context, &session.dry_run(&submission).await?);
    }
    let accepted = session.submit(&submission, None).await?;
    let report = await_worker::see_through(app, accepted.run.id, &[]).await?;
    let report = if accepted.duplicate { report.into_duplicate() } else { report };
    runs::print(context, &report)?;
    // An answer that could not be printed has told nobody.
    let report = session.tell(report).await;
    if report.state.is_final() && report.state != RunState::Succeeded {
        return Err(Kind::Conflict.because(format!("run {} has ended as `{}`", report.id, report.state)));
    }
    Ok(())
}

/// The operator who is submitting. `--as` stands for them only if this home has that operator's key.
fn requester(context: &Context) -> Result<Option<Name>> {
    let home = &context.setup.home;
    let acting = context.globals.acting.clone();
    if let Some(name) = &acting
        && home.operator_key(name)?.is_some()
    {
        return Ok(acting);
    }
    Ok(home.settings()?.operator.or(acting))
}

fn read_run(args: &Submit) -> Result<Submission> {
    let is_table = args
        .file
        .extension()
        .is_some_and(|kind| ["csv", "tsv", "jsonl", "ndjson"].iter().any(|table| kind.eq_ignore_ascii_case(table)));
    let parsed = Submission::parse(&read_file(args)?).map_err(|error| error.within(args.file.display()));
    parsed.map_err(|error| if is_table { error.hint("For a file of rows, pass --action.") } else { error })
}

async fn read_rows(context: &Context, args: &Submit, action: &str) -> Result<Submission> {
    let app = context.app().await?;
    let contract = app.registry.newest_contract().await?;
    let params = &contract.action(action)?.params;
    let table = Table { params, ignored: &args.ignore_column, kept_rows: &args.keep_row };
    let rows = table.read(&read_file(args)?).map_err(|error| error.within(args.file.display()))?;
    Submission::of_rows(action, rows, args.goal.clone())
}

fn read_file(args: &Submit) -> Result<String> {
    let file = args.file.display();
    let bytes = read_bytes(&args.file, limits::BODY_BYTES)?;
    if WORKBOOK_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        return Err(Kind::Malformed
            .because(format!("{file} is a workbook or an archive"))
            .hint("Save the sheet as CSV."));
    }
    let hint = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252.";
    decode(&bytes, args.encoding).map_err(|error| error.within(file).hint(hint))
}
