//! Lists of the cases that an operator may see.

use crate::store::Reader;
use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::domain::projection::filter::{Filter, Grouping, Order};
use crate::domain::projection::query::{Part, Query};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::store::{CaseFilter, CaseRow, Group, ListFilter};

/// So many of an operator's own cases are read, to be counted and announced.
pub const MOST_OWN_CASES: usize = 100;

/// No `kinds` means all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Listed {
    pub kinds: Vec<CaseKind>,
    /// As it was typed.
    pub filter: String,
}

impl Listed {
    pub fn new(kinds: &[CaseKind], filter: &str) -> Listed {
        Listed { kinds: kinds.to_vec(), filter: filter.into() }
    }
}

/// Where an id leads.
#[derive(Serialize, Deserialize)]
pub enum Found {
    Case(Box<CaseRow>),
    Run(RunId),
    /// Several runs, or none.
    Search,
}

impl LocalService {
    async fn filter(&self, Listed { kinds, filter }: Listed) -> Result<CaseFilter> {
        Ok(CaseFilter { kinds, list: self.list_filter(&Query::parse(&filter)?).await? })
    }

    /// `query` as it narrows any list of this operator's.
    pub(super) async fn list_filter(&self, query: &Query) -> Result<ListFilter> {
        let tenants = self.operator().await?.tenants;
        let directory = self.registry.directory().await?;
        let is_name = |word: &str| {
            word.parse()
                .is_ok_and(|name| directory.agents.contains_key(&name) || directory.operators.contains_key(&name))
        };
        let typed = Filter::of(&self.runs.with_masked_values(query.clone(), &tenants).await?)?.with_names(is_name);
        Ok(ListFilter {
            tenants,
            typed,
            reader: Reader::of(&self.name, &directory),
            now: self.clock.now(),
            zone: self.zone.clone(),
        })
    }

    pub(super) async fn queue(&self, listed: Listed, order: Order, limit: usize) -> Result<Vec<CaseRow>> {
        let mut rows = self.store.cases(&self.filter(listed).await?, order, limit).await?;
        let may_release = |row: &CaseRow| row.remedies.contains(&Remedy::Release);
        let holders = if rows.iter().any(may_release) { self.store.holders().await? } else { Default::default() };
        for row in rows.iter_mut().filter(|row| !holders.contains(&row.run)) {
            row.remedies.retain(|remedy| *remedy != Remedy::Release);
        }
        Ok(rows)
    }

    pub(super) async fn groups(&self, listed: Listed, by: Grouping, limit: usize) -> Result<Vec<Group>> {
        self.store.groups(&self.filter(listed).await?, by, limit).await
    }

    /// Batches that have been approved, and have writes still to go.
    pub(super) async fn running_batches(&self, filter: String, limit: usize) -> Result<Vec<CaseRow>> {
        self.store.running_batches(&self.filter(Listed { kinds: Vec::new(), filter }).await?, limit).await
    }

    pub(super) async fn counts(&self, filter: String) -> Result<Vec<(CaseKind, usize)>> {
        self.store.count_cases(&self.filter(Listed { kinds: Vec::new(), filter }).await?).await
    }

    pub(super) async fn own_cases(&self) -> Result<Vec<CaseRow>> {
        self.store.own_cases(self.list_filter(&Query(Vec::new())).await?, MOST_OWN_CASES).await
    }

    pub(super) async fn row(&self, id: String) -> Result<Option<CaseRow>> {
        let rows = self.store.cases_of(&id.to_uppercase(), &self.operator().await?.tenants, self.clock.now()).await?;
        Ok(rows.into_iter().next())
    }

    /// `id` is that of a case, a run, a step or a system's record, or a target. An open case comes before its run.
    pub(super) async fn find(&self, id: String) -> Result<Found> {
        if let Some(row) =
            self.row(id.clone()).await?.filter(|row| row.open || row.id.to_string().eq_ignore_ascii_case(&id))
        {
            return Ok(Found::Case(row.into()));
        }
        let hits = self.search(Query(vec![Part::new(None, &id)]), 2).await?;
        let [hit] = hits.as_slice() else { return Ok(Found::Search) };
        let open = self.row(hit.run.to_string()).await?.filter(|row| row.open);
        Ok(open.map_or(Found::Run(hit.run), |row| Found::Case(row.into())))
    }
}
