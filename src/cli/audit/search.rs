//! `indoubt audit search`

use crate::audit::{self, Hit};
use crate::cli::Context;
use crate::cli::output::{self, table};
use crate::cli::words::word;
use crate::domain::projection::query::{Key, Part, Query};
use crate::domain::value::error::Result;

crate::domain::words! {
    pub enum Format { Table, Csv, Jsonl }
}

#[derive(clap::Args)]
pub struct Search {
    /// Ids, words of a title, or parts as the workbench takes them, such as target:order/1001
    words: Vec<String>,
    #[arg(long)]
    tenant: Vec<String>,
    /// Runs that began from then on: 2026-03-01, "2026-03-01 14:30 UTC", yesterday or 2h
    #[arg(long, visible_alias = "from", value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Runs that began by then. A date means its end
    #[arg(long, visible_alias = "to", value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// A run's state, or in_doubt or compensation_failed for runs with such a step
    #[arg(long)]
    state: Vec<String>,
    #[arg(long)]
    target: Option<String>,
    #[arg(long)]
    action: Option<String>,
    /// An agent or an operator
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    #[arg(long, value_name = "USER")]
    on_behalf_of: Option<String>,
    /// The id that a system gave its record
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    #[arg(long, default_value = "table", value_parser = word::<Format>())]
    format: Format,
    /// At most this many [default: 50 in a table, and else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(context: &Context, args: Search) -> Result<()> {
    let Search { words, tenant, since, until, state, target, action, actor, on_behalf_of, external_id, format, limit } =
        args;
    let mut query = Query::default();
    for word in &words {
        query.0.extend(Query::parse(word)?.0);
    }
    let flags = [
        (Key::Tenant, tenant),
        (Key::State, state),
        (Key::Since, Vec::from_iter(since)),
        (Key::Until, Vec::from_iter(until)),
        (Key::Target, Vec::from_iter(target)),
        (Key::Action, Vec::from_iter(action)),
        (Key::Agent, Vec::from_iter(actor)),
        (Key::For, Vec::from_iter(on_behalf_of)),
        (Key::Id, Vec::from_iter(external_id)),
    ];
    for (key, values) in flags {
        query.0.extend(values.iter().map(|value| Part::new(Some(key), value)));
    }
    let session = context.session().await?;
    let most = if format == Format::Table { context.limit(limit) } else { limit.unwrap_or(usize::MAX) };
    let hits = session.search(query, most).await?;
    let row = |hit: &Hit| {
        let Hit { run, created_at, state, agent, on_behalf_of, title, .. } = hit;
        let began = created_at.written(&session.zone, "%F %T %Z");
        [
            run.to_string(),
            began,
            state.to_string(),
            agent.to_string(),
            on_behalf_of.clone().unwrap_or_default(),
            title.clone(),
        ]
    };
    match format {
        Format::Csv => output::write(&audit::csv(&hits, &session.zone)),
        Format::Jsonl => output::write(&audit::json_lines(&hits)),
        Format::Table => {
            context.print(&hits, || {
                table(["RUN", "BEGAN", "STATE", "AGENT", "FOR", "TITLE"], hits.iter().map(row), "No run matches.")
            })?;
            context.note_if_cut(limit, hits.len());
            Ok(())
        }
    }
}
