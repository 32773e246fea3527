//! The command line: a file for each command. It holds no rules.

mod agents;
mod alerts;
mod ask_passphrase;
mod audit;
mod await_worker;
mod bulk;
mod cases;
mod context;
mod contract;
mod decide;
mod demo;
mod doctor;
mod health;
mod incidents;
mod init;
mod items;
mod join;
mod logging;
mod login;
mod mcp;
mod modes;
mod openapi;
mod operators;
mod output;
mod passphrase;
mod pause;
mod policies;
mod reconcile;
mod reopen;
mod replay;
mod reveal;
mod risks;
mod runs;
mod serve;
mod server;
mod server_home;
mod shadow;
mod signals;
mod store;
mod submit;
mod teach;
mod team;
mod tickets;
mod trial;
mod undo;
mod upgrade;
mod words;
mod workbench;
mod writes;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::domain::value::error::{Kind, Result};
use context::{Context, Globals};

/// Settle what an AI agent's writes leave open.
///
/// With no command, it opens the workbench. To see it at work, run `indoubt demo`.
#[derive(Parser)]
#[command(name = "indoubt", version, max_term_width = 110)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Open the workbench on a throw-away home, with a sandbox shop and a scripted agent
    Demo,
    /// Open the workbench on a case, a write or an incident
    Open {
        /// Its id, as a list or an alert gives it
        id: String,
    },
    /// Make the home: store, keys, a commented contract, and a first operator with every role
    Init(init::Init),
    /// Make a teammate's home on the team's server, or another worker's on its store
    Join(join::Join),
    /// Sign in to the team's server with your company's account, for a working day
    Login(login::Login),
    /// End your sign-ins on every machine
    Logout,
    /// Check, test, apply, show or draft the contract
    #[command(subcommand)]
    Contract(contract::Command),
    /// Manage agents and their tokens
    #[command(subcommand)]
    Agents(agents::Command),
    /// List, show or revoke the tickets that agents have handed to sub-agents
    #[command(subcommand)]
    Tickets(tickets::Command),
    /// Manage the people who decide
    #[command(subcommand)]
    Operators(operators::Command),
    /// Run the HTTP API and a worker
    Serve(serve::Serve),
    /// Speak MCP on standard input and output: guard another server, or offer the contract's actions
    Mcp(mcp::Mcp),
    /// Submit a run from JSON, or a batch from CSV or JSON Lines, as an agent would
    Submit(submit::Submit),
    /// List, show, pause, resume or cancel runs
    #[command(subcommand)]
    Runs(runs::Command),
    /// Send no write of a system, an action or an agent for now. With no name, list what is paused or down
    Pause(pause::Pause),
    /// End a pause
    Resume(pause::Resume),
    /// List, show, claim, decide or reopen cases
    #[command(subcommand)]
    Cases(cases::Command),
    /// Find any write, check it, undo it or correct it
    #[command(subcommand)]
    Writes(writes::Command),
    /// Keep a query with a title and notes, undo what it finds, and export its evidence
    #[command(subcommand)]
    Incidents(incidents::Command),
    /// Grant, list or revoke standing policies
    #[command(subcommand)]
    Policies(policies::Command),
    /// Print the health metrics
    Health(health::Health),
    /// List or set how far each action goes without a person
    #[command(subcommand)]
    Modes(modes::Modes),
    /// Retire a probe that people keep overruling, or put it back
    #[command(subcommand)]
    Probes(modes::Probes),
    /// See or test where alerts go
    #[command(subcommand)]
    Alerts(alerts::Command),
    /// Hold recent writes against what their systems show now, and open a case for each mismatch
    Reconcile(reconcile::Reconcile),
    /// Step through a run's history, from the store or from an evidence bundle
    Replay(replay::Replay),
    /// Show a run's masked values, or ask a second person for permission to
    Reveal(reveal::Reveal),
    /// Verify, anchor, search and export the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Back the store up, restore it, rebuild its rows, copy it to PostgreSQL, or print its grants
    #[command(subcommand)]
    Store(store::Command),
    /// Check the home, store, keys, workers, systems and anchors
    Doctor,
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = match cli.command {
        Some(Command::Serve(_)) => crate::tasks::runtime_for_a_server(),
        _ => tokio::runtime::Runtime::new(),
    };
    let done =
        runtime.map_err(|error| Kind::Unavailable.because(format!("cannot start: {error}"))).and_then(|runtime| {
            let done = runtime.block_on(Box::pin(run(cli)));
            // A read of the terminal may still be blocked, and must not hold the exit up.
            runtime.shutdown_background();
            done
        });
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::from(if error.kind == Kind::Usage { 2 } else { 1 })
        }
    }
}

async fn run(Cli { globals, command }: Cli) -> Result<()> {
    let context = Context::new(globals)?;
    if !matches!(command, None | Some(Command::Open { .. } | Command::Demo | Command::Serve(_))) {
        logging::warnings_to(std::io::stderr);
    }
    let done = match command {
        None => workbench::run(&context, None).await,
        Some(Command::Open { id }) => workbench::run(&context, Some(&id)).await,
        Some(Command::Demo) => demo::run(&context).await,
        Some(Command::Init(args)) => init::run(&context, args).await,
        Some(Command::Join(args)) => join::run(&context, args).await,
        Some(Command::Login(args)) => login::login(&context, args).await,
        Some(Command::Logout) => login::logout(&context).await,
        Some(Command::Health(args)) => health::run(&context, args).await,
        Some(Command::Modes(command)) => modes::modes(&context, command).await,
        Some(Command::Probes(command)) => modes::probes(&context, command).await,
        Some(Command::Alerts(command)) => alerts::run(&context, command).await,
        Some(Command::Contract(command)) => contract::run(&context, command).await,
        Some(Command::Agents(command)) => agents::run(&context, command).await,
        Some(Command::Operators(command)) => operators::run(&context, command).await,
        Some(Command::Serve(args)) => serve::run(&context, args).await,
        Some(Command::Mcp(args)) => mcp::run(&context, args).await,
        Some(Command::Tickets(command)) => tickets::run(&context, command).await,
        Some(Command::Submit(args)) => submit::run(&context, args).await,
        Some(Command::Runs(command)) => runs::run(&context, command).await,
        Some(Command::Pause(args)) => pause::pause(&context, args).await,
        Some(Command::Resume(args)) => pause::resume(&context, args).await,
        Some(Command::Cases(command)) => cases::run(&context, command).await,
        Some(Command::Writes(command)) => writes::run(&context, command).await,
        Some(Command::Incidents(command)) => incidents::run(&context, command).await,
        Some(Command::Policies(command)) => policies::run(&context, command).await,
        Some(Command::Reconcile(args)) => reconcile::run(&context, args).await,
        Some(Command::Replay(args)) => replay::run(&context, args).await,
        Some(Command::Reveal(args)) => reveal::run(&context, args).await,
        Some(Command::Store(command)) => store::run(&context, command).await,
        Some(Command::Doctor) => doctor::run(&context).await,
        Some(Command::Completions { shell }) => completions(shell),
        Some(Command::Audit(command)) => audit::run(&context, command).await,
    };
    context.close().await;
    done
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "indoubt", &mut script);
    output::write(&String::from_utf8_lossy(&script))
}
