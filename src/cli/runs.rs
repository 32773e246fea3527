//! `indoubt runs`

use jiff::tz::TimeZone;

use super::output::{self, Line, line, table};
use super::{Context, word};
use crate::desk::RunRow;
use crate::domain::error::Result;
use crate::domain::ids::RunId;
use crate::domain::run::{Report, RunState, StepReport};
use crate::domain::text::list;
use crate::domain::time::Time;
use crate::worker::Worker;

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
    /// Stop a run. What is unsent stays unsent, and a saga's effects are undone
    Cancel { id: String },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let desk = context.desk().await?;
    match command {
        Command::List { state, limit } => {
            let rows = desk.runs(&state, context.limit(limit)).await?;
            let row = |run: &RunRow| {
                let age = (desk.site.now() - run.created_at).brief();
                [run.id.to_string(), run.state.to_string(), age, run.agent.to_string(), run.title.clone()]
            };
            context
                .print(&rows, || table(["ID", "STATE", "AGE", "AGENT", "TITLE"], rows.iter().map(row), "No runs."))?;
            context.note_if_cut(limit, rows.len());
            Ok(())
        }
        Command::Show { id } => print(context, &desk.site.report(&desk.run(id.parse()?).await?).await?),
        Command::Cancel { id } => {
            let mut run = desk.run(id.parse()?).await?;
            desk.site.cancel_run(&desk.name, &mut run).await?;
            print(context, &see_through(context, run.id).await?)
        }
    }
}

/// Takes a run that has just been given work as far as it goes for now.
pub async fn see_through(context: &Context, id: RunId) -> Result<Report> {
    let site = context.site().await?;
    // What was asked for is stored by now, so trouble from here on must not read as a refusal.
    if let Ok(worker) = Worker::new(site.clone())
        && let Err(error) = worker.see_through(id).await
    {
        output::warn(&format!("run {id} is stored, but could not be taken further: {}", error.in_full()));
    }
    let run = site.store.run(id).await?;
    if run.state == RunState::Running && !site.store.has_live_worker(site.now()).await? {
        output::warn("the run has more to do, and no worker is running: start `indoubt serve`");
    }
    site.report(&run).await
}

pub fn print(context: &Context, report: &Report) -> Result<()> {
    context.print(report, || {
        let name = if report.dry_run && !report.duplicate { "Dry run".into() } else { format!("Run {}", report.id) };
        let mut lines = vec![line(format!("{name} · {} · {} · {}", report.state, report.agent, report.tenant))];
        lines.extend(report.goal.iter().chain([&report.message]).map(line));
        let (zone, now) = (TimeZone::system(), context.setup.world.now());
        for (at, step) in report.steps.iter().enumerate() {
            lines.extend([line(""), line(format!("{}. {}", at + 1, step.title))]);
            lines.extend(step_facts(step, |time| time.local(&zone, now)));
        }
        lines
    })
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
        ("sent", step.sent_at.map(&clock)),
        ("result", step.result.as_ref().map(|result| crate::domain::text::clip(&result.to_string(), 400))),
    ];
    let fact = |(name, value): (&str, Option<String>)| Some(line("   ").then(line(name)).padded(13).then(line(value?)));
    facts.into_iter().filter_map(fact).collect()
}
