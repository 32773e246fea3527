//! Lists of the writes that an operator may see.

use super::local::LocalService;
use crate::domain::projection::query::Query;
use crate::domain::projection::words::whole_words;
use crate::domain::projection::write_row::{WriteGroup, WriteGrouping, WriteOrder, WriteRow};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::limits::BULK_WRITES;
use crate::domain::value::text::{clip, grouped};
use crate::store::ListFilter;

/// A sign that stands alone, as in `18.50 €`, is left out.
pub(super) fn query_of_writes(text: &str) -> Result<Query> {
    let mut query = Query::parse(text)?;
    let had_parts = !query.0.is_empty();
    query.0.retain(|part| part.key.is_some() || !whole_words(&part.value).is_empty());
    if had_parts && query.0.is_empty() {
        return Err(Kind::Invalid.because(format!("`{}` has no letter or digit to look for", clip(text.trim(), 40))));
    }
    Ok(query)
}

impl LocalService {
    pub(super) async fn write_filter(&self, text: &str) -> Result<ListFilter> {
        let filter = self.list_filter(&query_of_writes(text)?).await?;
        filter.require_possible()?;
        Ok(filter)
    }

    pub(super) async fn writes(&self, query: String, order: WriteOrder, limit: usize) -> Result<Vec<WriteRow>> {
        self.store.writes(&self.write_filter(&query).await?, order, limit).await
    }

    pub(super) async fn write_groups(&self, query: String, by: Option<WriteGrouping>) -> Result<Vec<WriteGroup>> {
        self.store.write_groups(&self.write_filter(&query).await?, by).await
    }

    /// An undo is left out, since a query never undoes an undo.
    pub(super) async fn writes_to_undo(&self, query: String) -> Result<Vec<WriteRow>> {
        // Each write may have an undo beside it.
        let most = 2 * BULK_WRITES;
        let mut writes = self.writes(query, WriteOrder::Newest, most + 1).await?;
        let is_cut = writes.len() > most;
        writes.retain(|write| write.undoes.is_none());
        if is_cut || writes.len() > BULK_WRITES {
            return Err(Kind::TooLarge
                .because(format!("one undo covers at most {} writes, and this query finds more", grouped(BULK_WRITES)))
                .hint("Narrow it with `since:` and `until:`, and begin with the newest."));
        }
        Ok(writes)
    }

    pub(super) async fn write(&self, id: StepId) -> Result<WriteRow> {
        let found = self.store.write(id, &self.operator().await?.tenants).await?;
        found.ok_or_else(|| {
            Kind::NotFound.because(format!("there is no write {id}")).hint("`indoubt writes list` finds writes.")
        })
    }
}
