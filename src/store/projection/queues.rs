//! Lists of cases and runs.

use super::list_filter::ListFilter;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use strum::VariantArray;

use crate::domain::log::chain::Chain;
use crate::domain::projection::filter::{Grouping, Order};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::Claim;
use crate::domain::types::run::{RunKind, RunState};
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name, RunId, Tenant};
use crate::domain::value::money::Amount;
use crate::domain::value::text::grouped;
use crate::domain::value::time::Time;
use crate::store::db::sql::{Row, among, sql, text};
use crate::store::{CaseFilter, Database};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub open: bool,
    /// When it last changed, or closed.
    pub changed_at: Time,
    pub system: String,
    pub action: String,
    pub signature: String,
    pub amount: Option<Amount>,
    pub claim: Option<Claim>,
    /// For a closed case, the decision that closed it.
    pub decided_by: Option<Name>,
    pub remedy: Option<Remedy>,
}

/// Cases that have something in common, with the oldest of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub key: String,
    pub cases: usize,
    pub first: CaseRow,
}

impl CaseRow {
    fn read(row: &Row, now: Time) -> Result<CaseRow> {
        let currency = row.text("currency")?;
        let minor = row.int("amount")?;
        let until = row.time("held_until")?;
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
            open: row.int("open")? != 0,
            changed_at: row.time("changed_at")?,
            system: row.text("system")?,
            action: row.text("action")?,
            signature: row.text("signature")?,
            amount: (!currency.is_empty()).then(|| Amount::in_unit(&currency, minor)),
            claim: row.parsed("holder").ok().filter(|_| now < until).map(|holder| Claim { holder, until }),
            decided_by: row.parsed("decider").ok(),
            remedy: row.parsed("remedy").ok(),
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl RunRow {
    fn read(row: &Row) -> Result<RunRow> {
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
    }
}

impl Database {
    /// The open cases that the reader holds, or that wait for one of their groups. The newest come first.
    pub async fn own_cases(&self, list: ListFilter, limit: usize) -> Result<Vec<CaseRow>> {
        // The first test is that of the index `cases_of_someone`.
        let query = sql("SELECT * FROM cases c WHERE c.open = 1 AND (c.holder <> '' OR c.asked_groups <> '') AND", []);
        let query = among(query.then(list.reader.own_cases(list.now).in_brackets()), "c.tenant", &list.tenants);
        query
            .and("ORDER BY c.changed_at DESC, c.id LIMIT ?", [limit.into()])
            .all(&self.readers, |row| CaseRow::read(row, list.now))
            .await
    }

    /// Those that are parked come last.
    pub async fn cases(&self, filter: &CaseFilter, order: Order, limit: usize) -> Result<Vec<CaseRow>> {
        // With the kinds named, the index hands over only the first of each, and the rest are never read.
        let kinds = if filter.kinds.is_empty() { CaseKind::VARIANTS } else { &filter.kinds };
        let filter = &CaseFilter { kinds: kinds.into(), ..filter.clone() };
        let query = filter.listed("*").and(&format!("ORDER BY {} LIMIT ?", filter.order(order)), [limit.into()]);
        query.all(&self.readers, |row| CaseRow::read(row, filter.list.now)).await
    }

    /// The largest first.
    pub async fn groups(&self, filter: &CaseFilter, by: Grouping, limit: usize) -> Result<Vec<Group>> {
        let read = |row: &Row| {
            Ok(Group {
                key: row.text(&by.to_string())?,
                cases: row.count("total")?,
                first: CaseRow::read(row, filter.list.now)?,
            })
        };
        filter
            .listed("MIN(c.id) AS oldest, COUNT(*) AS total")
            .after("SELECT f.*, g.total FROM (")
            .and(
                &format!("GROUP BY c.{by}) g JOIN cases f ON f.id = g.oldest ORDER BY g.total DESC, f.id LIMIT ?"),
                [limit.into()],
            )
            .all(&self.readers, read)
            .await
    }

    /// The case with this id, or those of the run with it, the open ones first.
    pub async fn cases_of(&self, id: &str, tenants: &[Tenant], now: Time) -> Result<Vec<CaseRow>> {
        among(
            sql("SELECT * FROM cases WHERE (id = ? OR run = ?) AND open < 2", [text(id), text(id)]),
            "tenant",
            tenants,
        )
        .and("ORDER BY CASE WHEN open = 1 THEN 0 ELSE 1 END, id LIMIT 2", [])
        .all(&self.readers, |row| CaseRow::read(row, now))
        .await
    }

    /// Batches that have been approved and have writes still to go.
    pub async fn running_batches(&self, filter: &CaseFilter, limit: usize) -> Result<Vec<CaseRow>> {
        let from = "c.*, r.to_go, r.paused FROM runs r CROSS JOIN cases c \
            WHERE r.to_go > 0 AND c.run = r.id AND c.kind = 'batch' AND c.open = 0";
        let read = |row: &Row| {
            let state = if row.int("paused")? == 0 { "running" } else { "paused" };
            Ok(CaseRow {
                summary: format!("{state} · {} to go", grouped(row.int("to_go")?)),
                open: true,
                ..CaseRow::read(row, filter.list.now)?
            })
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
        filter.listed("kind, COUNT(*) AS total").and("GROUP BY kind", []).all(&self.readers, read).await
    }

    /// How many open cases each operator has claimed or been assigned.
    pub async fn cases_by_holder(&self, tenants: &[Tenant], now: Time) -> Result<HashMap<Name, usize>> {
        let query = sql(
            "SELECT holder, COUNT(*) AS total FROM cases WHERE open = 1 AND holder <> '' AND held_until > ?",
            [now.into()],
        );
        let read = |row: &Row| Ok((row.parsed("holder")?, row.count("total")?));
        among(query, "tenant", tenants)
            .and("GROUP BY holder", [])
            .all(&self.readers, read)
            .await
            .map(HashMap::from_iter)
    }

    /// The runs with an open case that someone holds, or may have approved.
    pub async fn runs_resting_on_operators(&self) -> Result<Vec<RunId>> {
        let query =
            "SELECT DISTINCT run FROM cases WHERE open = 1 AND (holder <> '' OR (version > 1 AND not_asked <> ''))";
        sql(query, []).all(&self.readers, |row: &Row| row.parsed("run")).await
    }

    pub async fn run_of_case(&self, case: CaseId) -> Result<Option<(RunId, CaseKind)>> {
        let read = |row: &Row| Ok((row.parsed("run")?, row.parsed("kind")?));
        sql("SELECT run, kind FROM cases WHERE id = ?", [text(case)]).first(&self.readers, read).await
    }

    /// Runs, the newest first.
    pub async fn runs(&self, tenants: &[Tenant], states: &[RunState], limit: usize) -> Result<Vec<RunRow>> {
        let query = among(among(sql("SELECT * FROM runs WHERE steps > 0", []), "tenant", tenants), "state", states);
        query.and("ORDER BY id DESC LIMIT ?", [limit.into()]).all(&self.readers, RunRow::read).await
    }

    /// The same for one agent, from the run that comes `after` another.
    pub async fn runs_of_agent(
        &self,
        tenant: &Tenant,
        agent: &Name,
        states: &[RunState],
        after: Option<RunId>,
        limit: usize,
    ) -> Result<Vec<RunRow>> {
        let query = sql("SELECT * FROM runs WHERE steps > 0 AND agent = ? AND tenant = ?", [text(agent), text(tenant)]);
        let older = "AND (created_at, id) < (SELECT created_at, id FROM runs WHERE id = ?)";
        let query = after.into_iter().fold(among(query, "state", states), |query, run| query.and(older, [text(run)]));
        query.and("ORDER BY created_at DESC, id DESC LIMIT ?", [limit.into()]).all(&self.readers, RunRow::read).await
    }

    /// It stops counting at `most`.
    pub async fn open_cases_of(&self, agent: &Name, most: usize) -> Result<usize> {
        let query = "SELECT COUNT(*) AS total FROM (SELECT 1 FROM cases WHERE open = 1 AND agent = ? LIMIT ?) counted";
        Ok(sql(query, [text(agent), most.into()]).first(&self.readers, |row| row.count("total")).await?.unwrap_or(0))
    }

    /// A number that moves with every commit, for a cheap poll.
    pub async fn stamp(&self) -> Result<i64> {
        self.stamp_for(&[]).await
    }

    /// The same for the installation's chain and those of `tenants`. No tenants means all.
    pub async fn stamp_for(&self, tenants: &[Tenant]) -> Result<i64> {
        let mut chains = Vec::from_iter(tenants.iter().cloned().map(Chain::Tenant));
        chains.extend((!tenants.is_empty()).then_some(Chain::Installation));
        let query = among(
            sql("SELECT CAST(COALESCE(SUM(seq), 0) AS BIGINT) AS total FROM chains WHERE 1 = 1", []),
            "chain",
            &chains,
        );
        Ok(query.first(&self.readers, |row| row.int("total")).await?.unwrap_or_default())
    }
}
