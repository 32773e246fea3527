//! `indoubt contract`

use crate::contract::{FUNCTION_DRAFT, functions_as_contract};
use std::path::PathBuf;

use serde_json::json;

use super::output::{self, line};
use super::server::Server;
use super::shadow::{self, Shadowing};
use super::{Context, await_worker, openapi, risks, teach, trial};
use crate::contract::openapi::{Drafted, Skipped};
use crate::contract::scaffold::quoted;
use crate::contract::{Contract, refuse_written_credentials};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use crate::domain::value::text::count;
use crate::health::RiskRow;
use crate::home::read_text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the file and point at any mistake
    Check {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        shadowing: Shadowing,
    },
    /// Try its reads, writes, probes and undos on the systems' sandboxes, and replay its fixtures
    Test {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        test: trial::Testing,
    },
    /// Sign the file and put it to use. Running processes pick it up
    Apply(File),
    /// Print the risk list: of the contract in use, or of FILE
    Show {
        #[command(flatten)]
        file: File,
        /// As Markdown, for the business side
        #[arg(long)]
        markdown: bool,
    },
    /// Attach what an incident has taught to an action's line in the risk list
    Lesson {
        action: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The run of the incident
        #[arg(long, value_name = "ID")]
        run: String,
    },
    /// Say what a guarded tool does, from one of its cases
    Teach(teach::Teach),
    /// Print a first contract: for an OpenAPI file, for an MCP server, or else for the functions that agents have brought
    Draft {
        /// The server's name in the contract [default: its own]
        #[arg(long, value_name = "NAME")]
        system: Option<String>,
        /// OpenAPI 3.0 or 3.1 or Swagger 2.0, in JSON or YAML
        #[arg(long, value_name = "FILE|URL", requires = "system", conflicts_with_all = ["url", "header", "command"])]
        openapi: Option<String>,
        /// Draft only the operations whose id or path matches
        #[arg(long, value_name = "GLOB", num_args = 1.., requires = "openapi")]
        only: Vec<String>,
        #[command(flatten)]
        server: Server,
    },
}

#[derive(clap::Args)]
pub struct File {
    /// [default: indoubt.toml in the home]
    file: Option<PathBuf>,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Check { file, shadowing } => check(context, file, shadowing).await,
        Command::Test { file, test } => {
            let Checked { name, contract, .. } = parse(context, file)?;
            trial::test(context, &contract, name.as_ref(), test).await
        }
        Command::Apply(file) => apply(context, file).await,
        Command::Show { file, markdown } => show(context, file, markdown).await,
        Command::Lesson { action, text, run } => {
            let session = context.session().await?;
            let state = await_worker::until_taken(
                context,
                &session,
                session.attach_lesson(run.parse()?, &action, &text).await?,
            )
            .await?;
            let done = state.or_else(format!("The risk list has it under {action}."));
            context.print(&json!({ "action": action, "run": run, "state": state }), || vec![line(done)])
        }
        Command::Teach(args) => teach::run(context, args).await,
        Command::Draft { system: Some(system), openapi: Some(source), only, .. } => {
            let Drafted { text, skipped } = openapi::draft(&source, &system, &only).await?;
            print_draft(context, text, &skipped)
        }
        Command::Draft { system, server, .. } => draft(context, system, &server).await,
    }
}

struct Checked {
    name: String,
    text: String,
    contract: Contract,
    warnings: Vec<String>,
}

fn read(context: &Context, file: File) -> Result<Checked> {
    parse(context, file).inspect(|checked| checked.warnings.iter().for_each(|warning| output::warn(warning)))
}

fn parse(context: &Context, File { file }: File) -> Result<Checked> {
    let text = match &file {
        Some(file) => read_text(file, limits::CONTRACT_BYTES)?,
        None => read_text(&context.setup.home.contract_file(), limits::CONTRACT_BYTES)
            .map_err(|error| error.hint("Name a FILE, or run `indoubt init` to make this one."))?,
    };
    let name = file.unwrap_or_else(|| context.setup.home.contract_file()).display().to_string();
    let contract = Contract::parse(&text, &name)?;
    let warnings = contract.warnings(&context.setup.env);
    Ok(Checked { name, text, contract, warnings })
}

fn size(contract: &Contract) -> String {
    format!("{} on {}", count(contract.actions.len(), "action"), count(contract.systems.len(), "system"))
}

async fn check(context: &Context, file: File, shadowing: Shadowing) -> Result<()> {
    let in_home = file.file.is_none();
    let Checked { name, text, contract, warnings } = read(context, file)?;
    refuse_written_credentials(&text, &name)?;
    if in_home {
        // A file can be checked where no store is within reach.
        let _ = context.warn_of_unapplied_contract().await;
    }
    let shadow = shadow::run(context, &text, shadowing).await?;
    let data =
        json!({ "ok": true, "actions": contract.risks(&context.setup.env), "warnings": warnings, "shadow": shadow });
    let valid = line(format!("{name} is valid: {}.", size(&contract)));
    context.print(&data, || [valid].into_iter().chain(shadow.iter().flat_map(shadow::in_words)).collect())
}

async fn apply(context: &Context, file: File) -> Result<()> {
    let app = context.app().await?;
    let Checked { name, text, contract, mut warnings } = read(context, file)?;
    let directory = app.registry.directory().await?;
    let earlier = directory.contract_version();
    let version = app.admin.apply_contract(&context.operator()?, &text, &name).await?;
    let (after, now) = (app.registry.directory().await?, app.now());
    let signed_out =
        directory.operators.keys().filter(|it| directory.is_signed_in(it, now) && !after.is_signed_in(it, now));
    let signed_out = signed_out.map(|name| format!("{name} has lost rights, and must sign in again"));
    for warning in contract.warnings_of_names(&after).into_iter().chain(signed_out) {
        output::warn(&warning);
        warnings.push(warning);
    }
    let data = json!({ "version": version, "changed": version != earlier, "warnings": warnings });
    context.print(&data, || match version == earlier {
        true => vec![line(format!("Version {version} is this very text, so nothing changed."))],
        false => vec![line(format!("Applied version {version}: {}.", size(&contract)))],
    })
}

async fn show(context: &Context, file: File, markdown: bool) -> Result<()> {
    let applied = match file.file {
        Some(_) => 0,
        None => context.session().await?.contract_version().await?,
    };
    let (version, heading, rows) = if applied == 0 {
        let Checked { name, contract, .. } = read(context, file)?;
        let rows = contract
            .risks(&context.setup.env)
            .into_iter()
            .map(|risk| RiskRow::without_history(risk, &contract.mode_rules));
        (None, format!("{name}, as it would be if applied"), rows.collect())
    } else {
        context.warn_of_unapplied_contract().await?;
        let session = context.session().await?;
        let over = session.risks_window().await?.in_two_units();
        (Some(applied), format!("Contract version {applied}, with figures of the last {over}"), session.risks().await?)
    };
    let zone = jiff::tz::TimeZone::system();
    if markdown {
        return output::write(&crate::audit::risks_as_markdown(&rows, &heading, &zone));
    }
    let data = json!({ "version": version, "actions": rows });
    context.print(&data, || [vec![line(heading), line("")], risks::in_words(&rows, &zone)].concat())
}

async fn draft(context: &Context, system: Option<String>, server: &Server) -> Result<()> {
    let Some(endpoint) = server.endpoint(context)? else {
        return print_draft(context, seen_functions(context, system.as_deref()).await?, &[]);
    };
    // Only `${` would be read as an expression.
    let literal = |text: &str| quoted(&text.replace("${", "${'$'}{"));
    let mut place = match endpoint.address.program() {
        Some(program) => {
            let command = crate::connector::settled(&program.command, program.folder.as_ref());
            format!("command = [{}]", Vec::from_iter(command.iter().map(|it| literal(it))).join(", "))
        }
        None => format!("mcp_url = {}", literal(endpoint.url())),
    };
    let variable = |(name, _): &(String, String)| {
        format!("{} = \"${{env.MCP_{}}}\"", quoted(name), name.to_uppercase().replace(['-', '.'], "_"))
    };
    if let Some(headers) =
        Some(Vec::from_iter(endpoint.credentials.iter().map(variable)).join(", ")).filter(|it| !it.is_empty())
    {
        place += &format!("\nread_headers = {{ {headers} }}\nwrite_headers = {{ {headers} }}");
    }
    let (draft, tools) = crate::mcp::survey(&endpoint).await?;
    print_draft(context, draft.text(&system.unwrap_or_else(|| draft.name()), &place, &tools), &[])
}

/// The functions that agents have brought, and that the contract file does not declare.
async fn seen_functions(context: &Context, system: Option<&str>) -> Result<String> {
    let mut drafts = Vec::new();
    if context.setup.home.pinned()?.is_some() {
        let registry = &context.app().await?.registry;
        let contract = registry.newest_contract().await?;
        for (name, text) in registry.directory().await?.edition().drafts {
            let action = name.strip_prefix(FUNCTION_DRAFT).and_then(|name| contract.actions.get(name));
            if action.is_some_and(|action| action.drafted && system.is_none_or(|system| system == action.system)) {
                drafts.push(registry.contract_text(Some(text)).await?);
            }
        }
    }
    if drafts.is_empty() {
        return Err(Kind::Usage
            .because("no agent has brought a function that the contract lacks")
            .hint("For an MCP server, name the server: give its command after `--`, or --url."));
    }
    Ok(functions_as_contract(&drafts))
}

fn print_draft(context: &Context, text: String, skipped: &[Skipped]) -> Result<()> {
    skipped.iter().for_each(|it| output::warn(&format!("not drafted: {}: {}", it.operation, it.reason)));
    let contract = Contract::parse(&text, "the draft")?;
    output::note(&format!(
        "Drafted {}. Put it into the contract file, and run `indoubt contract apply`.",
        size(&contract)
    ));
    match context.globals.json {
        true => {
            output::json(&json!({ "text": text, "actions": contract.risks(&context.setup.env), "skipped": skipped }))
        }
        false => output::write(&text),
    }
}
