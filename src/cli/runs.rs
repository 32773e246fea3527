//! `indoubt runs`

use jiff::tz::TimeZone;

use super::Context;
use super::await_worker::{self, State};
use super::output::{self, Line, line, table};
use super::words::word;
use crate::domain::state::run::{Report, StepReport};
use crate::domain::types::command::RunOrder;
use crate::domain::types::run::{RunKind, RunState};
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::text::{clip, grouped, list};
use crate::domain::value::time::Time;
use crate::operator::{OperatorSession, RunRow};

/// A larger batch is printed as a table.
const STEPS_IN_FULL: usize = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List runs, the newest first
    List {
        /// Only runs in these states
        #[arg(long, value_delimiter = ',', value_parser = word::<RunState>())]
        state: Vec<RunState>,
        /// At most this many [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print a run as its agent sees it
    Show { id: String },
    /// Send no further step of a run for now. Those that are out still end
    Pause { id: String },
    /// Go on with a paused run
    Resume { id: String },
    /// Stop a run. What is unsent stays unsent, and a saga's effects are undone
    Cancel { id: String },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = context.session().await?;
    match command {
        Command::List { state, limit } => {
            let rows = session.runs(state, context.limit(limit)).await?;
            let row = |run: &RunRow| {
                let age = (session.clock.now() - run.created_at).brief();
                [run.id.to_string(), run.state.to_string(), age, run.agent.to_string(), run.title.clone()]
            };
            context
                .print(&rows, || table(["ID", "STATE", "AGE", "AGENT", "TITLE"], rows.iter().map(row), "No runs."))?;
            context.note_if_cut(limit, rows.len());
            Ok(())
        }
        Command::Show { id } => {
            let id = id.parse()?;
            session.tenant_of(id).await?;
            match context.local_app().await? {
                Some(app) => print(context, &await_worker::report(app, id).await?),
                None => print(context, &session.report(id).await?),
            }
        }
        Command::Pause { id } => order(context, &session, id.parse()?, RunOrder::Pause).await,
        Command::Resume { id } => order(context, &session, id.parse()?, RunOrder::Resume).await,
        Command::Cancel { id } => order(context, &session, id.parse()?, RunOrder::Cancel).await,
    }
}

async fn order(context: &Context, session: &OperatorSession, run: RunId, order: RunOrder) -> Result<()> {
    if await_worker::until_taken(context, session, session.order_run(run, order).await?).await? == State::Waiting {
        output::warn(&format!("your `{order}` is recorded, waiting for a worker"));
    }
    print(context, &await_worker::follow(context, session, run, &[]).await?)
}

pub fn print(context: &Context, report: &Report) -> Result<()> {
    context.print(report, || {
        let name = if report.dry_run && !report.duplicate { "Dry run".into() } else { format!("Run {}", report.id) };
        let mut lines = vec![line(format!("{name} · {} · {} · {}", report.state, report.agent, report.tenant))];
        lines.extend(report.goal.iter().chain([&report.message]).map(line));
        let zone = TimeZone::system();
        let now = context.setup.clock.now();
        if report.kind == RunKind::Batch && report.steps.len() > STEPS_IN_FULL {
            return [lines, batch_table(report)].concat();
        }
        for (at, step) in report.steps.iter().enumerate() {
            lines.extend([line(""), line(format!("{}. {}", at + 1, step.title))]);
            lines.extend(step_facts(step, |time| time.local(&zone, now)));
        }
        lines
    })
}

fn batch_table(report: &Report) -> Vec<Line> {
    let counts = report.counts.iter().map(|(state, steps)| format!("{} {state}", grouped(steps)));
    let row = |(at, step): (usize, &StepReport)| {
        let id = if report.dry_run { String::new() } else { step.id.to_string() };
        [(at + 1).to_string(), id, step.state.to_string(), step.title.clone(), step.note.clone().unwrap_or_default()]
    };
    let rows = table(["#", "STEP", "STATE", "TITLE", "WHY"], report.steps.iter().enumerate().map(row), "");
    [vec![line("")], rows, vec![line(""), line(list(counts))]].concat()
}

fn step_facts(step: &StepReport, clock: impl Fn(Time) -> String) -> Vec<Line> {
    let approvers = list(step.approved_by.iter().map(|name| name.as_str()));
    let facts = [
        ("state", Some(step.state.to_string())),
        ("why", step.note.clone()),
        ("action", Some(format!("{} ({})", step.action, step.tier))),
        ("params", step.params.as_ref().map(ToString::to_string)),
        ("request", step.request.as_ref().map(|request| format!("{} {}", request.method, request.path))),
        ("body", step.request.as_ref().and_then(|request| request.body.clone())),
        ("case", step.case.map(|case| case.to_string())),
        ("approved", step.approved_at.map(|at| format!("{} by {approvers}", clock(at)))),
        ("policy", step.policy.map(|cover| cover.policy.to_string())),
        (
            "draft",
            step.draft.as_ref().map(|draft| match draft.lapses_at {
                Some(at) => format!("{}, and lapses at {}", draft.state, clock(at)),
                None => draft.state.to_string(),
            }),
        ),
        ("sent", step.sent_at.map(&clock)),
        ("result", step.result.as_ref().map(|result| clip(&result.to_string(), 400))),
    ];
    let fact = |(name, value): (&str, Option<String>)| Some(line("   ").then(line(name)).padded(13).then(line(value?)));
    facts.into_iter().filter_map(fact).collect()
}
