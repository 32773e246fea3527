//! Finds runs by what their events say.

use crate::store::db::sql::matches_any_case;
use crate::store::db::sql::pattern;
use serde::{Deserialize, Serialize};

use super::list_filter::ListFilter;
use crate::domain::projection::filter::Test;
use crate::domain::projection::search_term::Facet;
use crate::domain::types::run::RunState;
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, RunId, Tenant};
use crate::domain::value::time::Time;
use crate::store::Database;
use crate::store::db::sql::{Row, Sql, Value, among, sql, text};

/// A run's own state, or a step's trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchedState {
    Run(RunState),
    Step(StepState),
}

/// A run must meet every part. Of a list of tenants or states, one is enough.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub tenants: Vec<Tenant>,
    pub states: Vec<SearchedState>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub facets: Vec<(Facet, String)>,
    /// Each is that of the run, or of one of its steps, cases or records.
    pub ids: Vec<RunId>,
    /// The tests that one of its writes must meet. A word may also be any facet, or a part of its title.
    pub of_writes: Option<ListFilter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    pub run: RunId,
    pub created_at: Time,
    pub updated_at: Time,
    pub state: RunState,
    pub tenant: Tenant,
    pub agent: Name,
    pub on_behalf_of: Option<String>,
    pub title: String,
    pub steps: usize,
    pub events: usize,
    /// The number in the run of the first event that matches.
    pub n: u32,
}

impl Search {
    fn query(&self) -> Sql {
        let mut facets = self.facets.clone();
        facets.sort();
        let mut terms = facets.iter().map(|(facet, value)| text(facet.term(value)));
        // `CROSS JOIN` keeps SQLite from starting at the runs.
        let (mut query, time) = match terms.next() {
            Some(term) => (
                sql("SELECT r.*, t.n FROM terms t CROSS JOIN runs r WHERE r.id = t.run AND t.term = ?", [term]),
                "t.created_at",
            ),
            None => (sql("SELECT r.*, CAST(1 AS BIGINT) AS n FROM runs r WHERE 1 = 1", []), "r.created_at"),
        };
        for term in terms {
            query = query.and("AND EXISTS (SELECT 1 FROM terms WHERE run = r.id AND term = ?)", [term]);
        }
        for (bound, sign) in [(self.since, ">="), (self.until, "<=")] {
            query = bound.into_iter().fold(query, |query, at| query.and(&format!("AND {time} {sign} ?"), [at.into()]));
        }
        query = self.ids.iter().copied().fold(among(query, "r.tenant", &self.tenants), with_id);
        if let Some(filter) = &self.of_writes {
            query = filter.narrow(query, |test| run_test(filter, test));
        }
        for (at, state) in self.states.iter().enumerate() {
            query = query.and(if at == 0 { "AND (" } else { "OR" }, []);
            query = match state {
                SearchedState::Run(state) => query.and("r.state = ?", [text(state)]),
                SearchedState::Step(state) => query.and(
                    "r.id IN (SELECT run FROM steps WHERE state IN ('in_doubt', 'compensation_failed') AND state = ?)",
                    [text(state)],
                ),
            };
        }
        query
            .and(if self.states.is_empty() { "" } else { ")" }, [])
            .and(&format!("ORDER BY {time} DESC, r.id DESC"), [])
    }
}

fn as_any_facet(word: &str) -> impl Iterator<Item = Value> {
    <Facet as strum::VariantArray>::VARIANTS.iter().map(move |facet| text(facet.term(word)))
}

fn with_id(query: Sql, id: RunId) -> Sql {
    query
        .and(
            "AND r.id IN (SELECT id FROM runs WHERE id = ? UNION SELECT run FROM cases WHERE id = ?",
            [text(id), text(id)],
        )
        .and("UNION SELECT run FROM steps WHERE id = ? UNION SELECT run FROM terms WHERE term IN", [text(id)])
        .list(as_any_facet(&id.to_string()))
        .and(")", [])
}

fn run_test(filter: &ListFilter, test: &Test) -> Sql {
    let has_write = filter
        .write_test(test)
        .in_brackets()
        .after("EXISTS (SELECT 1 FROM writes w WHERE w.run = r.id AND")
        .and(")", []);
    let Test::Word(word) = test else { return has_write };
    matches_any_case("r.title", &format!("%{}%", pattern(word)))
        .and("OR EXISTS (SELECT 1 FROM terms WHERE run = r.id AND term IN", [])
        .list(as_any_facet(word))
        .and(") OR", [])
        .then(has_write)
}

impl Database {
    /// The newest first.
    pub async fn search(&self, search: &Search, limit: usize) -> Result<Vec<Hit>> {
        let read = |row: &Row| {
            Ok(Hit {
                run: row.parsed("id")?,
                created_at: row.time("created_at")?,
                updated_at: row.time("updated_at")?,
                state: row.parsed("state")?,
                tenant: row.parsed("tenant")?,
                agent: row.parsed("agent")?,
                on_behalf_of: Some(row.text("behalf")?).filter(|name| !name.is_empty()),
                title: row.text("title")?,
                steps: row.count("steps")?,
                events: row.count("events")?,
                n: row.int("n")?.try_into().unwrap_or(1),
            })
        };
        search.query().and("LIMIT ?", [limit.into()]).all(&self.readers, read).await
    }

    /// How SQLite would go about `search`.
    pub async fn plan_of(&self, search: &Search) -> Result<Vec<String>> {
        search.query().after("EXPLAIN QUERY PLAN").all(&self.readers, |row| row.text("detail")).await
    }
}
