//! What a new batch is compared with: earlier batches of its action, and recent writes to its targets.

use super::write_rows::read_write;
use crate::domain::types::batch::findings::GOING_OR_GONE;
use crate::domain::value::money::Amount;
use std::collections::HashMap;
use std::collections::HashSet;

use crate::domain::projection::search_term::Facet;
use crate::domain::state::case::Case;
use crate::domain::types::batch::{Item, Manifest};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, RunId, Tenant};
use crate::domain::value::payload::Payloads;
use crate::domain::value::time::Time;
use crate::store::Store;
use crate::store::database::Database;
use crate::store::db::sql::{CHUNK, sql, text};

impl Database {
    /// The newest first.
    pub async fn approved_batches(
        &self,
        tenant: &Tenant,
        action: &str,
        since: Time,
        most: usize,
    ) -> Result<Vec<(RunId, CaseId)>> {
        let query = sql(
            "SELECT run, id FROM cases WHERE open = 0 AND kind = 'batch' AND changed_at >= ? \
             AND tenant = ? AND action = ? AND remedy = 'approve' ORDER BY changed_at DESC, id DESC LIMIT ?",
            [since.into(), text(tenant), text(action), most.into()],
        );
        query.all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("id")?))).await
    }

    /// Those of `targets` to which a write has gone since `since`, or may have, or is about to. Each comes after its action,
    /// and has the time and the amount of the latest.
    pub async fn actions_on(
        &self,
        targets: &[&str],
        tenant: &Tenant,
        since: Time,
    ) -> Result<HashMap<(String, String), (Time, Option<Amount>)>> {
        let mut runs = HashSet::new();
        for targets in targets.chunks(CHUNK) {
            let terms = targets.iter().map(|target| text(Facet::Target.term(target)));
            let query = sql("SELECT DISTINCT run FROM terms WHERE term IN", [])
                .list(terms)
                .and("AND created_at >= ?", [since.into()]);
            runs.extend(query.all(&self.readers, |row| row.text("run")).await?);
        }
        let wanted = HashSet::<&str>::from_iter(targets.iter().copied());
        let mut found = Vec::new();
        for runs in Vec::from_iter(runs).chunks(CHUNK) {
            let query = sql("SELECT * FROM writes WHERE run IN", [])
                .list(runs.iter().map(text))
                .and("AND tenant = ? AND undoes = '' AND state IN", [text(tenant)])
                .list(GOING_OR_GONE.map(text));
            let writes = query.all(&self.readers, read_write).await?;
            found.extend(
                writes.into_iter().filter(|write| write.target.as_deref().is_some_and(|it| wanted.contains(it))),
            );
        }
        found.sort_by_key(|write| write.at);
        Ok(found.into_iter().map(|it| ((it.action, it.target.unwrap_or_default()), (it.at, it.amount))).collect())
    }
}

impl Store {
    /// The items of a batch that were not left out. `None` if retention has removed them.
    pub async fn approved_items(&self, run: RunId, case: CaseId) -> Result<Option<Vec<Item>>> {
        let (events, _) = self.outline_events(run, 0).await?;
        let mut entries = events.iter().map(|event| &event.entry).filter(|entry| entry.kind.case() == Some(case));
        let Some(mut batch) = entries.find_map(|entry| Case::opened(entry, None)) else { return Ok(None) };
        entries.for_each(|entry| batch.apply(entry));
        let Some(terms) = batch.subject.batch() else { return Ok(None) };
        let mut payloads = Payloads::default();
        self.load(run, vec![terms.manifest], &mut payloads).await?;
        let manifest = payloads.get::<Manifest>(terms.manifest);
        Ok(manifest
            .map(|manifest| manifest.items.into_iter().filter(|item| !batch.left_out.contains(&item.step)).collect()))
    }
}
