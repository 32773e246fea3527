//! `indoubt cases`

use serde::Serialize;

use super::output::table;
use super::{Context, decide, word};
use crate::desk::{CaseRow, Page, RawSection};
use crate::domain::batch::Item;
use crate::domain::case::CaseKind;
use crate::domain::error::Result;
use crate::tui::{self, Extra};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open cases, the soonest due first
    List {
        /// Only cases of these kinds
        #[arg(long, value_delimiter = ',', value_parser = word::<CaseKind>())]
        kind: Vec<CaseKind>,
        /// Only cases that hold all of these words
        #[arg(long, default_value = "", hide_default_value = true, value_name = "WORDS")]
        filter: String,
        /// At most this many [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print all that the workbench shows of a case
    Show {
        id: String,
        /// For a batch, also list every item
        #[arg(long)]
        all: bool,
    },
    /// Make one decision
    Decide(decide::Decide),
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    page: &'a Page,
    raw: &'a [RawSection],
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<&'a [Item]>,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let desk = context.desk().await?;
    match command {
        Command::List { kind, filter, limit } => {
            let rows = desk.queue(&kind, &filter, context.limit(limit)).await?;
            let row = |case: &CaseRow| {
                let CaseRow { id, kind, version, title, summary, .. } = case;
                let age = (desk.site.now() - case.opened_at).brief();
                [id.to_string(), kind.to_string(), version.to_string(), age, format!("{title} · {summary}")]
            };
            let heads = ["ID", "KIND", "VERSION", "AGE", "TITLE"];
            context.print(&rows, || table(heads, rows.iter().map(row), "No open cases."))?;
            context.note_if_cut(limit, rows.len());
            Ok(())
        }
        Command::Show { id, all } => {
            let mut file = desk.file(id.parse()?).await?;
            let (page, raw) = (desk.page(&mut file).await?, desk.raw(&mut file).await?);
            let items = page.batch.as_ref().filter(|_| all).map(|batch| batch.items());
            context.print(&Shown { page: &page, raw: &raw, items }, || {
                let extra = Extra { raw: &raw, items: &[], list_all: all };
                tui::in_full(&page, extra, desk.site.now())
            })
        }
        Command::Decide(args) => decide::run(context, &desk, args).await,
    }
}
