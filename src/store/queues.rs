//! Lists of cases and runs.

use serde::Serialize;

use super::Store;
use super::sql::{Row, Sql, Value, sql, text};
use crate::domain::case::{CaseKind, Remedy};
use crate::domain::error::Result;
use crate::domain::ids::{CaseId, Name, RunId, Tenant};
use crate::domain::run::{RunKind, RunState};
use crate::domain::step::Tier;
use crate::domain::text::{grouped, visible};
use crate::domain::time::Time;

const MOST_FILTER_WORDS: usize = 16;

/// An empty list means no restriction.
#[derive(Clone, Debug, Default)]
pub struct CaseFilter {
    pub tenants: Vec<Tenant>,
    pub kinds: Vec<CaseKind>,
    /// Words that must all occur, in any case.
    pub words: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CaseRow {
    pub id: CaseId,
    pub kind: CaseKind,
    pub run: RunId,
    pub version: u32,
    pub title: String,
    pub remedies: Vec<Remedy>,
    pub summary: String,
    pub tier: Tier,
    pub tenant: Tenant,
    pub agent: Name,
    pub parked: bool,
    pub opened_at: Time,
    pub due_at: Time,
}

impl CaseRow {
    fn read(row: &Row) -> Result<CaseRow> {
        Ok(CaseRow {
            id: row.parsed("id")?,
            kind: row.parsed("kind")?,
            run: row.parsed("run")?,
            version: row.int("version")?.try_into().unwrap_or_default(),
            title: row.text("title")?,
            remedies: row.text("remedies")?.split(' ').filter_map(|name| name.parse().ok()).collect(),
            summary: row.text("summary")?,
            tier: row.parsed("tier")?,
            tenant: row.parsed("tenant")?,
            agent: row.parsed("agent")?,
            parked: row.int("parked")? != 0,
            opened_at: row.time("opened_at")?,
            due_at: row.time("due_at")?,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct RunRow {
    pub id: RunId,
    pub state: RunState,
    pub kind: RunKind,
    pub title: String,
    pub tenant: Tenant,
    pub agent: Name,
    pub created_at: Time,
    pub updated_at: Time,
}

pub(super) fn among<T: std::fmt::Display>(query: Sql, column: &str, allowed: &[T]) -> Sql {
    if allowed.is_empty() { query } else { query.and(&format!("AND {column} IN"), []).list(allowed.iter().map(text)) }
}

/// The pattern for text in lower case that holds `word`, with `!` as its escape.
pub(super) fn like(word: &str) -> Value {
    text(format!("%{}%", visible(word).to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")))
}

impl CaseFilter {
    /// `what` names the table of cases `c`, and ends in a test.
    fn select(&self, what: &str) -> Sql {
        let query = among(among(sql("SELECT", []).and(what, []), "c.tenant", &self.tenants), "c.kind", &self.kinds);
        self.words
            .split_whitespace()
            .take(MOST_FILTER_WORDS)
            .fold(query, |query, word| query.and("AND search LIKE ? ESCAPE '!'", [like(word)]))
    }
}

impl Store {
    /// Open cases, the soonest due first, and the parked ones last.
    pub async fn open_cases(&self, filter: &CaseFilter, limit: usize) -> Result<Vec<CaseRow>> {
        let query =
            filter.select("* FROM cases c WHERE open = 1").and("ORDER BY parked, due_at, id LIMIT ?", [limit.into()]);
        query.all(&self.readers, CaseRow::read).await
    }

    /// Batches that have been approved and have writes still to go.
    pub async fn running_batches(&self, filter: &CaseFilter, limit: usize) -> Result<Vec<CaseRow>> {
        let from = "c.*, r.to_go, r.paused FROM runs r CROSS JOIN cases c \
            WHERE r.to_go > 0 AND c.run = r.id AND c.kind = 'batch' AND c.open = 0";
        let read = |row: &Row| {
            let state = if row.int("paused")? == 0 { "running" } else { "paused" };
            Ok(CaseRow { summary: format!("{state} · {} to go", grouped(row.int("to_go")?)), ..CaseRow::read(row)? })
        };
        filter.select(from).and("ORDER BY c.id LIMIT ?", [limit.into()]).all(&self.readers, read).await
    }

    /// How many writes keep failing to leave, and why one of them does.
    pub async fn stalled(&self, tenants: &[Tenant]) -> Result<Option<(usize, String)>> {
        let query = sql(
            "SELECT COUNT(*) AS total, COALESCE(MAX(system || ': ' || note), '') AS why FROM steps WHERE stalled = 1",
            [],
        );
        let found =
            among(query, "tenant", tenants).first(&self.readers, |row| Ok((row.count("total")?, row.text("why")?)));
        Ok(found.await?.filter(|(total, _)| *total > 0))
    }

    pub async fn count_cases(&self, filter: &CaseFilter) -> Result<Vec<(CaseKind, usize)>> {
        let read = |row: &Row| Ok((row.parsed("kind")?, row.count("total")?));
        filter
            .select("kind, COUNT(*) AS total FROM cases c WHERE open = 1")
            .and("GROUP BY kind", [])
            .all(&self.readers, read)
            .await
    }

    pub async fn run_of_case(&self, case: CaseId) -> Result<Option<(RunId, CaseKind)>> {
        let read = |row: &Row| Ok((row.parsed("run")?, row.parsed("kind")?));
        sql("SELECT run, kind FROM cases WHERE id = ?", [text(case)]).first(&self.readers, read).await
    }

    /// Runs, the newest first.
    pub async fn runs(&self, tenants: &[Tenant], states: &[RunState], limit: usize) -> Result<Vec<RunRow>> {
        let read = |row: &Row| {
            Ok(RunRow {
                id: row.parsed("id")?,
                state: row.parsed("state")?,
                kind: row.parsed("kind")?,
                title: row.text("title")?,
                tenant: row.parsed("tenant")?,
                agent: row.parsed("agent")?,
                created_at: row.time("created_at")?,
                updated_at: row.time("updated_at")?,
            })
        };
        let query = among(among(sql("SELECT * FROM runs WHERE steps > 0", []), "tenant", tenants), "state", states);
        query.and("ORDER BY id DESC LIMIT ?", [limit.into()]).all(&self.readers, read).await
    }

    /// A number that moves with every commit, for a cheap poll.
    pub async fn stamp(&self) -> Result<i64> {
        let query = sql("SELECT CAST(COALESCE(SUM(seq), 0) AS BIGINT) AS total FROM chains", []);
        Ok(query.first(&self.readers, |row| row.int("total")).await?.unwrap_or_default())
    }
}
