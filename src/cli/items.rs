//! `indoubt cases items`

use super::audit::search::Format;
use super::context::Context;
use super::output::{self, line};
use super::words::word;
use crate::audit;
use crate::domain::value::error::{Kind, Result};
use crate::operator::{ItemQuery, ItemTable, OperatorSession, Picks, groups_as_csv, items_as_csv};
use crate::render::item_table;

#[derive(clap::Args)]
pub struct Args {
    id: String,
    /// Words that must all occur, and tests of any column, such as reason:late 'amount>100'
    query: Vec<String>,
    /// Sort by this column. Amounts go from the largest down
    #[arg(long, value_name = "FIELD", conflicts_with = "group_by")]
    order: Option<String>,
    /// List this column's values with their counts and sums, the commonest first
    #[arg(long, value_name = "FIELD")]
    group_by: Option<String>,
    #[arg(long, default_value = "table", value_parser = word::<Format>())]
    format: Format,
}

pub async fn run(context: &Context, session: &OperatorSession, args: Args) -> Result<()> {
    let page = session.follow_page(args.id.parse()?).await?;
    let Some(batch) = &page.batch else {
        return Err(Kind::Invalid.because("this case is not a batch").hint("`indoubt cases show` prints any case."));
    };
    let table = ItemTable::of(batch, &page.findings);
    let picks = Picks::default();
    let mut places = ItemQuery::parse(&args.query.join(" "), &table, true)?.find(&table, batch, &picks);
    let nothing = places.is_empty().then(|| vec![line("No item matches.")]);

    if let Some(name) = &args.group_by {
        let column = table.column_named(name)?;
        let name = &table.columns[column].name;
        let groups = Vec::from_iter(table.grouped(&places, column, false).iter().map(|rows| table.group(rows, column)));
        return match args.format {
            Format::Csv => output::write(&groups_as_csv(name, &groups)),
            Format::Jsonl => output::write(&audit::json_lines(&groups)),
            Format::Table => {
                context.print(&groups, || nothing.unwrap_or_else(|| item_table::plain_groups(name, &groups)))
            }
        };
    }

    if let Some(name) = &args.order {
        places = table.sorted(&places, table.column_named(name)?);
    }
    let rows = session.item_rows(&page, batch, &places, &picks).await?;
    match args.format {
        Format::Csv => output::write(&items_as_csv(&table, &rows)),
        Format::Jsonl => output::write(&audit::json_lines(&rows)),
        Format::Table => {
            context.print(&rows, || nothing.unwrap_or_else(|| item_table::plain_rows(&table, batch, &places)))
        }
    }
}
