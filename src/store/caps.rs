//! What policies and rate limits are held against.

use super::Store;
use super::pool::Db;
use super::sql::{Row, sql, text};
use crate::domain::error::Result;
use crate::domain::ids::{Name, PolicyId, RunId, Tenant};
use crate::domain::policy::Usage;
use crate::domain::step::StepState;
use crate::domain::time::Time;

/// A write that needed a person.
pub struct Asked {
    pub run: RunId,
    /// The number in the run of the event that added it.
    pub event: u32,
    pub state: StepState,
}

pub(super) async fn usage(db: impl Db, policy: PolicyId) -> Result<Usage> {
    let totals = "COUNT(*) AS steps, CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS total";
    let query = sql(&format!("SELECT {totals} FROM steps WHERE policy = ? AND policy <> ''"), [text(policy)]);
    Ok(query
        .first(db, |row| Ok(Usage { count: row.count("steps")?, amount: row.int("total")? }))
        .await?
        .unwrap_or_default())
}

pub(super) async fn submitted(db: impl Db, agent: &Name, since: Time) -> Result<Vec<(Time, usize)>> {
    sql(
        "SELECT created_at, steps FROM runs WHERE agent = ? AND created_at > ? ORDER BY created_at",
        [text(agent), since.into()],
    )
    .all(db, |row| Ok((row.time("created_at")?, row.count("steps")?)))
    .await
}

impl Store {
    pub async fn usage(&self, policy: PolicyId) -> Result<Usage> {
        usage(&self.readers, policy).await
    }

    /// When each of the agent's runs came in, the oldest first, and how many writes it has.
    pub async fn submitted(&self, agent: &Name, since: Time) -> Result<Vec<(Time, usize)>> {
        submitted(&self.readers, agent, since).await
    }

    /// The newest first.
    pub async fn asked(&self, tenant: &Tenant, action: &str, agent: Option<&Name>, limit: usize) -> Result<Vec<Asked>> {
        let from = "SELECT s.run, s.asked, s.state FROM steps s JOIN runs r ON r.id = s.run \
            WHERE s.tenant = ? AND s.action = ? AND s.asked > 0";
        let query = agent
            .into_iter()
            .fold(sql(from, [text(tenant), text(action)]), |query, agent| query.and("AND r.agent = ?", [text(agent)]));
        let read = |row: &Row| {
            Ok(Asked { run: row.parsed("run")?, event: row.count("asked")? as u32, state: row.parsed("state")? })
        };
        query.and("ORDER BY s.turn DESC, s.place LIMIT ?", [limit.into()]).all(&self.readers, read).await
    }
}
