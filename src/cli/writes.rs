//! `indoubt writes`

use super::audit::search::Format;
use super::await_worker::{self, State};
use super::context::Context;
use super::decide::{ask_for_yes, assignment, require_someone_to_ask};
use super::output::{self, line, table};
use super::undo;
use super::words::word;
use crate::audit;
use crate::domain::projection::query::Query;
use crate::domain::projection::write_row::{WriteGrouping, WriteOrder, WriteRow};
use crate::domain::types::claim::require_words;
use crate::domain::types::repair::CorrectionValues;
use crate::domain::value::error::{Kind, Result};
use crate::operator::OperatorSession;
use crate::render::{self, UNLIMITED, repair};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the writes that a query finds, the newest first
    List(List),
    /// Tell one write's story, with an answer for its customer
    Show {
        #[arg(value_name = "STEP_ID")]
        id: String,
    },
    /// Hold one write against its system now
    Check {
        #[arg(value_name = "STEP_ID")]
        id: String,
    },
    /// Undo the writes that a query finds, after a preview
    Undo {
        /// As `list` takes it
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        options: undo::Options,
    },
    /// Make up for a write with a new one, in your own name
    Correct(Correct),
}

#[derive(clap::Args)]
pub struct List {
    /// What a customer can quote, and tests such as agent:ops-bot since:14:00 'amount>100'
    query: Vec<String>,
    #[arg(long, default_value = "newest", value_parser = word::<WriteOrder>())]
    order: WriteOrder,
    /// List groups with their counts and sums, the largest first
    #[arg(long, value_name = "FIELD", value_parser = word::<WriteGrouping>(), conflicts_with = "format")]
    group_by: Option<WriteGrouping>,
    #[arg(long, default_value = "table", value_parser = word::<Format>())]
    format: Format,
    /// At most this many [default: 50 in a table, and else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub struct Correct {
    #[arg(value_name = "STEP_ID")]
    id: String,
    /// An action of the contract, or an intent in the write's `compensations`
    action: String,
    /// A parameter. One that is not set is taken from the write, if that has it
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, num_args = 1..)]
    set: Vec<(String, String)>,
    /// Why. It goes into the audit log
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// Do not show the request and ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = &context.session().await?;
    match command {
        Command::List(args) => list(context, session, args).await,
        Command::Show { id } => {
            let page = session.write_page(id.parse()?).await?;
            context.print(&page, || {
                let story = render::writes::page(&page, None, UNLIMITED).into_lines();
                [vec![line(&page.write.title)], story].concat()
            })
        }
        Command::Check { id } => {
            let asked = session.ask_to_check(&session.write(id.parse()?).await?).await?;
            let found = await_worker::answer(context, session, asked).await?;
            context.print(&found, || render::note(&found, UNLIMITED))
        }
        Command::Undo { query, options } => {
            let query = query.join(" ");
            if Query::parse_whole(&query)?.0.is_empty() {
                return Err(Kind::Usage.because("the query is empty").hint("Say which writes to undo."));
            }
            undo::run(context, session, query, options).await
        }
        Command::Correct(args) => correct(context, session, args).await,
    }
}

async fn list(
    context: &Context,
    session: &OperatorSession,
    List { query, order, group_by, format, limit }: List,
) -> Result<()> {
    let query = query.join(" ");
    Query::parse_whole(&query)?;
    let most = if format == Format::Table { context.limit(limit) } else { limit.unwrap_or(usize::MAX) };
    if group_by.is_some() {
        let mut groups = session.write_groups(query.clone(), group_by).await?;
        if groups.is_empty() {
            output::note(&session.why_no_write(query).await?);
        }
        groups.truncate(most);
        context.print(&groups, || render::writes::groups(&groups, UNLIMITED))?;
        context.note_if_cut(limit, groups.len());
        return Ok(());
    }
    let writes = session.writes(query.clone(), order, most).await?;
    let why_none = if writes.is_empty() && most > 0 { session.why_no_write(query).await? } else { String::new() };
    if !why_none.is_empty() && (format != Format::Table || context.globals.json) {
        output::note(&why_none);
    }
    let row = |write: &WriteRow| {
        [
            write.id.to_string(),
            write.sent_at.map(|at| at.written(&session.zone, "%F %T %Z")).unwrap_or_default(),
            write.title.clone(),
            write.amount.as_ref().map(ToString::to_string).unwrap_or_default(),
            write.customer().into(),
            write.agent.to_string(),
            write.allowed_by(),
            write.standing().text,
        ]
    };
    match format {
        Format::Csv => output::write(&audit::writes_as_csv(&writes, &session.zone)),
        Format::Jsonl => output::write(&audit::json_lines(&writes)),
        Format::Table => {
            let heads = ["ID", "SENT", "WHAT", "AMOUNT", "FOR", "BY", "ALLOWED BY", "NOW"];
            context.print(&writes, || table(heads, writes.iter().map(row), &why_none))?;
            context.note_if_cut(limit, writes.len());
            Ok(())
        }
    }
}

async fn correct(
    context: &Context,
    session: &OperatorSession,
    Correct { id, action, set, reason, yes }: Correct,
) -> Result<()> {
    require_someone_to_ask(yes)?;
    require_words(&reason, "the reason for a correction")?;
    let write = session.write(id.parse()?).await?;
    let values = CorrectionValues { set, in_whole_units: false };
    let asked = session.ask_to_preview_correction(&write, &action, &values).await?;
    let preview = await_worker::answer(context, session, asked).await?;
    if !yes {
        ask_for_yes(repair::correction(&preview, UNLIMITED).into_lines(), repair::correction_impact(&preview))?;
    }
    let (order, run) = session.correct(&write, &action, &values, &preview, &reason).await?;
    if await_worker::until_taken(context, session, order).await? == State::Waiting {
        let waiting = serde_json::json!({ "id": run, "state": State::Waiting });
        return context.print(&waiting, || vec![line("It is recorded, waiting for a worker.")]);
    }
    let report = await_worker::follow(context, session, run, &[]).await?;
    context.print(&report, || {
        let case = report
            .steps
            .iter()
            .find_map(|step| step.case)
            .map(|case| format!("`indoubt cases show {case}` shows its case."));
        [format!("The correction is the run {run}. {}", report.message)].into_iter().chain(case).map(line).collect()
    })
}
