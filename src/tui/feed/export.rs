//! Writes what is on the screen into a file in the home's `exports` folder.

use crate::audit;
use crate::domain::projection::query::Query;
use crate::domain::value::error::Result;
use crate::domain::value::text::count;
use crate::home::write_whole;
use crate::operator::OperatorSession;
use crate::operator::groups_as_csv;
use crate::operator::items_as_csv;
use crate::render::incident;
use crate::tui::feed::Kind;
use crate::tui::model::Export;

/// Says what was written where.
pub async fn export(session: &OperatorSession, what: Export) -> Result<String> {
    let folder = session.home.path().join("exports");
    let write_list = |name: &str, how_many: String, csv: String| {
        let file = folder.join(format!("{name}-{}.csv", session.clock.now().written(&session.zone, "%FT%H%M%S")));
        write_whole(&file, csv.as_bytes()).map(|()| format!("Wrote {how_many} to {}", file.display()))
    };
    match what {
        Export::Run(run) => {
            let report = folder.join(format!("{run}.md"));
            let bundle = folder.join(format!("{run}.evidence.json"));
            write_whole(&report, audit::markdown(&session.replay(run).await?, false).await?.as_bytes())?;
            write_whole(&bundle, session.bundle(run, false).await?.as_bytes())?;
            Ok(format!("Wrote {} and, beside it, the report as .md", bundle.display()))
        }
        Export::Incident(id) => {
            let page = session.incident(id).await?;
            let report = folder.join(format!("incident-{id}.md"));
            let bundle = folder.join(format!("incident-{id}.evidence.json"));
            write_whole(&report, incident::report(&page, &session.zone, session.clock.now()).as_bytes())?;
            write_whole(&bundle, session.incident_bundle(&page).await?.as_bytes())?;
            Ok(format!("Wrote {} and, beside it, the report as .md", bundle.display()))
        }
        Export::Writes(text, order) => {
            let writes = session.writes(text, order, usize::MAX).await?;
            write_list("writes", count(writes.len(), "write"), audit::writes_as_csv(&writes, &session.zone))
        }
        Export::Items { page, table, places, picks } => {
            let batch = page.batch.as_ref().ok_or_else(|| Kind::Invalid.because("this case is not a batch"))?;
            let rows = session.item_rows(&page, batch, &places, &picks).await?;
            write_list("items", count(rows.len(), "row"), items_as_csv(&table, &rows))
        }
        Export::ItemGroups { table, column, groups } => {
            let groups = Vec::from_iter(groups.iter().map(|places| table.group(places, column)));
            write_list("groups", count(groups.len(), "group"), groups_as_csv(&table.columns[column].name, &groups))
        }
        Export::Risks => {
            let day = session.clock.now().written(&session.zone, "%F");
            let version = session.contract_version().await?;
            let text = audit::risks_as_markdown(
                &session.risks().await?,
                &format!("Contract version {version}, on {day}"),
                &session.zone,
            );
            let file = folder.join(format!("risks-{day}.md"));
            write_whole(&file, text.as_bytes()).map(|()| format!("Wrote {}", file.display()))
        }
        Export::Search(text) => {
            let hits = session.search(Query::parse(&text)?, usize::MAX).await?;
            write_list("runs", count(hits.len(), "run"), audit::csv(&hits, &session.zone))
        }
    }
}
