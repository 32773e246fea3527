//! `indoubt submit`

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::words::word;
use super::{Context, await_worker, output, runs};
use crate::agent::table::{self, DateOrder, HiddenRows, TableOptions};
use crate::agent::{AgentSession, Pass, Submission};
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::limits;
use crate::domain::value::number::{DecimalMark, Scale};
use crate::domain::value::text::clip;
use crate::home::{decode, read_bytes};

#[derive(clap::Args)]
pub struct Submit {
    /// A run as POST /v1/runs takes it, or with --action a row for each step. `-` is standard input
    file: PathBuf,
    /// The agent whose tenant and grants apply
    #[arg(long, value_name = "NAME")]
    agent: Name,
    /// Read FILE as a workbook, CSV or JSON Lines, and make a batch of this action
    #[arg(long)]
    action: Option<String>,
    /// What the batch is for, as its approvers will read it
    #[arg(long, value_name = "TEXT", requires = "action")]
    goal: Option<String>,
    #[command(flatten)]
    table: TableFlags,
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

#[derive(Clone, clap::Args)]
#[group(requires = "action")]
struct TableFlags {
    /// The sheet of a workbook that holds the rows
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Take a parameter from a column with another heading
    #[arg(long, value_name = "HEADER=PARAM", value_parser = mapping)]
    column: Vec<(String, String)>,
    /// Pass over a column, though it looks like a parameter or names a currency
    #[arg(long, value_name = "NAME")]
    ignore_column: Vec<String>,
    /// Whether amounts are in major units (euros) or minor ones (cents)
    #[arg(long, value_parser = word::<Scale>())]
    unit: Option<Scale>,
    /// The mark before a number's fraction, where the file could mean either
    #[arg(long, value_name = "MARK", value_parser = word::<DecimalMark>())]
    decimal_mark: Option<DecimalMark>,
    /// The order of day, month and year, where the file could mean several
    #[arg(long, value_name = "ORDER", value_parser = word::<DateOrder>())]
    date_order: Option<DateOrder>,
    /// What to do with a sheet's hidden or filtered rows
    #[arg(long, value_name = "CHOICE", value_parser = word::<HiddenRows>())]
    hidden_rows: Option<HiddenRows>,
    /// Take row N as an item, though it looks like a row of totals
    #[arg(long, value_name = "N", value_delimiter = ',')]
    keep_row: Vec<usize>,
}

impl From<TableFlags> for TableOptions {
    fn from(flags: TableFlags) -> TableOptions {
        let TableFlags { sheet, column, ignore_column, unit, decimal_mark, date_order, hidden_rows, keep_row } = flags;
        TableOptions {
            sheet,
            columns: column,
            ignored: ignore_column,
            kept_rows: keep_row,
            unit,
            decimal_mark,
            date_order,
            hidden_rows,
        }
    }
}

/// A heading may hold an equals sign, and a parameter's name cannot.
fn mapping(text: &str) -> Result<(String, String), &'static str> {
    let (heading, param) = text.rsplit_once('=').ok_or("write the heading, then = and the parameter")?;
    Ok((heading.trim().to_owned(), param.trim().to_owned()))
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
    let report = await_worker::follow_in_store(app, accepted.run.id, &[]).await?;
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
    const HINT: &str = "For a file of rows, pass --action.";
    let file = args.file.display();
    let bytes = read_bytes(&args.file, limits::BODY_BYTES)?;
    if table::is_workbook(&bytes) {
        return Err(Kind::Usage.because(format!("{file} is a workbook or an archive")).hint(HINT));
    }
    let is_table = args
        .file
        .extension()
        .is_some_and(|kind| ["csv", "tsv", "jsonl", "ndjson"].iter().any(|table| kind.eq_ignore_ascii_case(table)));
    let text = text_of(&bytes, args).map_err(|error| error.within(&file))?;
    let parsed = Submission::parse(&text).map_err(|error| error.within(file));
    parsed.map_err(|error| if is_table { error.hint(HINT) } else { error })
}

async fn read_rows(context: &Context, args: &Submit, action: &str) -> Result<Submission> {
    let app = context.app().await?;
    let contract = app.registry.newest_contract().await?;
    let params = &contract.action(action)?.params;
    let options = args.table.clone().into();
    let bytes = read_bytes(&args.file, limits::BODY_BYTES)?;
    let reading = if table::is_workbook(&bytes) {
        table::read_workbook(params, &options, &bytes)
    } else {
        text_of(&bytes, args).and_then(|text| table::read_text(params, &options, &text))
    };
    let mut reading = reading.map_err(|error| error.within(args.file.display()))?;
    if !reading.notes.is_empty() {
        output::note(&reading.notes.join(" "));
    }
    let name = args.file.file_name().filter(|name| *name != "-").map(|name| name.to_string_lossy());
    let source = name.map_or("standard input".into(), |name| format!("the file “{}”", clip(&name, 60)));
    reading.notes.insert(0, format!("Read from {source}."));
    Submission::of_rows(action, reading, args.goal.clone())
}

fn text_of(bytes: &[u8], args: &Submit) -> Result<String> {
    let hint = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252.";
    decode(bytes, args.encoding).map_err(|error| error.hint(hint))
}
