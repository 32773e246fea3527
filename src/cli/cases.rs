//! `indoubt cases`

use serde::Serialize;

use super::output::table;
use super::words::word;
use super::{Context, bulk, decide, reopen, team};
use crate::domain::projection::filter::{Grouping, Order};
use crate::domain::types::batch::Item;
use crate::domain::types::case::CaseKind;
use crate::domain::value::error::Result;
use crate::domain::value::text::grouped;
use crate::operator::{CaseRow, Group, Listed, OperatorSession, Page, RawSection};
use crate::render::{self, Extra};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open cases, the soonest due first
    List(List),
    /// Print all that the workbench shows of a case
    Show {
        id: String,
        /// For a batch, also list every item
        #[arg(long)]
        all: bool,
    },
    /// List the rows of a batch, or their counts and sums
    Items(super::items::Args),
    /// Make one decision
    Decide(decide::Decide),
    /// Take back a rejection, `applied`, `not_applied`, `keep` or `done`, and open its case again
    Reopen(reopen::Reopen),
    /// Apply one remedy to many cases. Each is checked and recorded as it would be alone
    Bulk(bulk::Args),
    #[command(flatten)]
    Team(team::Command),
}

#[derive(clap::Args)]
pub struct List {
    /// Only cases of these kinds
    #[arg(long, value_delimiter = ',', value_parser = word::<CaseKind>())]
    kind: Vec<CaseKind>,
    /// Words that must all occur, and tests such as 'system:pay amount>100 mine'
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    filter: String,
    /// The history instead: closed cases, the latest first
    #[arg(long)]
    closed: bool,
    #[arg(long, default_value = "due", value_parser = word::<Order>())]
    order: Order,
    /// List groups and their sizes, the largest first
    #[arg(long, value_name = "FIELD", value_parser = word::<Grouping>())]
    group_by: Option<Grouping>,
    /// At most this many [default: 50, and all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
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
    let session = context.session().await?;
    match command {
        Command::List(args) => list(context, &session, args).await,
        Command::Items(args) => super::items::run(context, &session, args).await,
        Command::Bulk(args) => bulk::run(context, &session, args).await,
        Command::Reopen(args) => reopen::run(context, &session, args).await,
        Command::Team(command) => team::run(context, &session, command).await,
        Command::Show { id, all } => {
            let page = session.page(id.parse()?).await?;
            let raw = session.raw(page.id).await?;
            let items = page.batch.as_ref().filter(|_| all).map(|batch| batch.items());
            context.print(&Shown { page: &page, raw: &raw, items }, || {
                let extra = Extra { raw: &raw, items: &[], list_all: all };
                render::in_full(&page, extra, session.clock.now())
            })
        }
        Command::Decide(args) => decide::run(context, &session, args).await,
    }
}

async fn list(
    context: &Context,
    session: &OperatorSession,
    List { kind, filter, closed, order, group_by, limit }: List,
) -> Result<()> {
    let filter = if closed { format!("closed {filter}") } else { filter };
    let listed = Listed::new(&kind, &filter);
    let none = if filter.is_empty() { "No open cases." } else { "No case matches." };
    if let Some(by) = group_by {
        let groups = session.groups(listed, by, context.limit(limit)).await?;
        let row =
            |it: &Group| [grouped(it.cases), (session.clock.now() - it.first.opened_at).brief(), by.part(&it.key)];
        context.print(&groups, || table(["CASES", "OLDEST", "FILTER"], groups.iter().map(row), none))?;
        context.note_if_cut(limit, groups.len());
        return Ok(());
    }
    let rows = session.queue(listed, order, context.limit(limit)).await?;
    let row = |case: &CaseRow| {
        let CaseRow { id, kind, version, title, summary, .. } = case;
        let age = (session.clock.now() - if case.open { case.opened_at } else { case.changed_at }).brief();
        let holder = case.claim.as_ref().map(|claim| format!(" · {} has it", claim.holder)).unwrap_or_default();
        [id.to_string(), kind.to_string(), version.to_string(), age, format!("{title} · {summary}{holder}")]
    };
    context.print(&rows, || table(["ID", "KIND", "VERSION", "AGE", "TITLE"], rows.iter().map(row), none))?;
    context.note_if_cut(limit, rows.len());
    Ok(())
}
