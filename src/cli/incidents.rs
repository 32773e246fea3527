//! `indoubt incidents`

use std::path::{Path, PathBuf};

use super::context::Context;
use super::output::{line, table};
use super::{await_worker, undo};
use crate::domain::types::incident::IncidentChange;
use crate::domain::value::error::{Kind, Result};
use crate::home::write_whole;
use crate::operator::{IncidentRow, OperatorSession};
use crate::render::UNLIMITED;
use crate::render::incident::{self, Lengths};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep a query under a title
    Open {
        title: String,
        /// As `writes list` takes it. Times such as 2h are fixed as they are now
        #[arg(long, allow_hyphen_values = true)]
        query: String,
    },
    /// List the incidents, the open ones first
    List,
    /// Print an incident's damage, notes and timeline
    Show { id: String },
    /// Add a note
    Note {
        id: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Undo the writes that its query finds, after a preview
    Undo {
        id: String,
        #[command(flatten)]
        options: undo::Options,
    },
    /// Close it. Its query and its notes stay
    Close {
        id: String,
        /// A last note
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Write its report (FILE.md), or the bundle that proves it (FILE.json)
    Export {
        id: String,
        #[arg(long, short, visible_alias = "output", value_name = "FILE")]
        out: PathBuf,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = &context.session().await?;
    match command {
        Command::Open { title, query } => {
            let (order, id) = session.open_incident(&title, &query).await?;
            let state = await_worker::until_taken(context, session, order).await?;
            context.print(&serde_json::json!({ "id": id, "state": state }), || {
                vec![line(state.or_else(format!("Opened the incident {id}.")))]
            })
        }
        Command::List => {
            let incidents = session.incidents().await?;
            let row = |it: &IncidentRow| {
                let state = if it.open { "open" } else { "closed" };
                [
                    it.id.to_string(),
                    state.into(),
                    it.opened_at.written(&session.zone, "%F %T %Z"),
                    it.opened_by.to_string(),
                    it.title.clone(),
                ]
            };
            context.print(&incidents, || {
                table(["ID", "STATE", "OPENED", "BY", "TITLE"], incidents.iter().map(row), "There is no incident.")
            })
        }
        Command::Show { id } => {
            let page = session.incident(id.parse()?).await?;
            context.print(&page, || {
                let body =
                    incident::incident(&page, None, Lengths::WHOLE, UNLIMITED, &session.zone, session.clock.now());
                [vec![line(format!("{} · {}", page.incident.title, incident::standing(&page)))], body.into_lines()]
                    .concat()
            })
        }
        Command::Note { id, text } => change(context, session, &id, IncidentChange::Noted, &text).await,
        Command::Close { id, reason } => change(context, session, &id, IncidentChange::Closed, &reason).await,
        Command::Undo { id, options } => {
            let page = session.incident(id.parse()?).await?;
            let options = options.with_usual_reason(&format!("Incident: {}", page.incident.title));
            undo::run(context, session, page.query_in_tenant(), options).await
        }
        Command::Export { id, out } => export(context, session, &id, &out).await,
    }
}

async fn change(
    context: &Context,
    session: &OperatorSession,
    id: &str,
    change: IncidentChange,
    text: &str,
) -> Result<()> {
    let page = session.incident(id.parse()?).await?;
    let order = session.change_incident(&page, change, text).await?;
    let state = await_worker::until_taken(context, session, order).await?;
    let done = if change == IncidentChange::Closed { "The incident is closed." } else { "The note is on record." };
    context.print(&serde_json::json!({ "id": page.incident.id, "state": state }), || {
        vec![line(state.or_else(done.into()))]
    })
}

async fn export(context: &Context, session: &OperatorSession, id: &str, file: &Path) -> Result<()> {
    let page = session.incident(id.parse()?).await?;
    let (text, is_bundle) = match file.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
        Some("md") => (incident::report(&page, &session.zone, session.clock.now()), false),
        Some("json") => (session.incident_bundle(&page).await?, true),
        _ => {
            return Err(
                Kind::Usage.because("the file's name must end in .md for the report, or in .json for the bundle")
            );
        }
    };
    write_whole(file, text.as_bytes())?;
    let key = session.installation_keys().await?.first().copied();
    context.print(&serde_json::json!({ "id": page.incident.id, "file": file.to_string_lossy(), "key": key }), || {
        let check = key
            .filter(|_| is_bundle)
            .map(|key| format!("To check it: indoubt audit verify {} --key {key}", file.display()));
        [format!("Wrote {}.", file.display())].into_iter().chain(check).map(line).collect()
    })
}
