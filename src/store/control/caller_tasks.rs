//! The work that waits for an agent's own process: probes that a worker has asked for, and undos that are due.

use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, RunId, StepId, Tenant};
use crate::domain::value::time::{Span, Time};
use crate::store::database::Database;
use crate::store::db::sql::{Row, Sql, sql, text};

/// Longer than any system's time-out. Only a worker that has died leaves a row for so long.
const PROBES_KEPT_FOR: Span = Span::hours(2);
const MOST_AT_ONCE: usize = 100;

#[derive(Clone, Copy)]
pub struct AgentOf<'a> {
    pub tenant: &'a Tenant,
    pub agent: &'a Name,
}

pub enum ProbeState {
    Asked,
    Taken,
    Answered(Vec<u8>),
}

impl AgentOf<'_> {
    fn test(self) -> Sql {
        sql("tenant = ? AND agent = ?", [text(self.tenant), text(self.agent)])
    }
}

/// What is not hex fails to decrypt, like any other damage.
fn sealed(row: &Row) -> Result<Vec<u8>> {
    Ok(hex::decode(row.str("sealed")?).unwrap_or_default())
}

impl Database {
    pub async fn ask_probe(
        &self,
        id: Digest,
        whose: AgentOf<'_>,
        action: &str,
        sealed: &[u8],
        now: Time,
    ) -> Result<()> {
        let row = [
            text(id),
            text(whose.tenant),
            text(whose.agent),
            text(action),
            text("asked"),
            text(hex::encode(sealed)),
            now.into(),
        ];
        sql("INSERT INTO caller_probes VALUES", []).list(row).run(&self.writers).await?;
        self.wake.announce();
        Ok(())
    }

    pub async fn take_probes(&self, whose: AgentOf<'_>, actions: &[String]) -> Result<Vec<(Digest, Vec<u8>)>> {
        if actions.is_empty() {
            return Ok(Vec::new());
        }
        let waits = || whose.test().and("AND state = 'asked' AND action IN", []).set_of(actions.iter().map(text));
        // Nearly every poll finds none, and must then not take the write lock.
        if waits().after("SELECT id FROM caller_probes WHERE").first(&self.readers, |_| Ok(())).await?.is_none() {
            return Ok(Vec::new());
        }
        let take = waits().after("UPDATE caller_probes SET state = 'taken' WHERE").and("RETURNING id, sealed", []);
        take.all(&self.writers, |row| Ok((row.parsed("id")?, sealed(row)?))).await
    }

    /// False unless the probe has been taken, and still waits for its answer.
    pub async fn answer_probe(&self, id: Digest, whose: AgentOf<'_>, sealed: &[u8]) -> Result<bool> {
        let update = "UPDATE caller_probes SET state = 'answered', sealed = ? WHERE id = ? AND state = 'taken' AND";
        let changed = sql(update, [text(hex::encode(sealed)), text(id)]).then(whose.test()).run(&self.writers).await?;
        self.wake.announce();
        Ok(changed == 1)
    }

    pub async fn probe_state(&self, id: Digest) -> Result<ProbeState> {
        let read = |row: &Row| match row.str("state")? {
            "answered" => sealed(row).map(ProbeState::Answered),
            "taken" => Ok(ProbeState::Taken),
            _ => Ok(ProbeState::Asked),
        };
        let state =
            sql("SELECT state, sealed FROM caller_probes WHERE id = ?", [text(id)]).first(&self.readers, read).await?;
        Ok(state.unwrap_or(ProbeState::Asked))
    }

    pub async fn forget_probe(&self, id: Digest, now: Time) -> Result<()> {
        let delete =
            sql("DELETE FROM caller_probes WHERE id = ? OR asked_at < ?", [text(id), (now - PROBES_KEPT_FOR).into()]);
        delete.run(&self.writers).await.map(drop)
    }

    /// The undos of `actions` in the agent's runs that may be waiting to be begun.
    pub async fn open_undos(&self, whose: AgentOf<'_>, actions: &[String]) -> Result<Vec<(RunId, StepId)>> {
        // The first two tests are those of the index `steps_open_undos`.
        let query = "SELECT s.run, s.id AS step FROM steps s CROSS JOIN runs r WHERE s.role = 'undo' \
            AND s.state IN ('queued', 'in_doubt') AND s.tenant = ? AND r.id = s.run AND r.agent = ? AND s.action IN";
        self.steps_of_actions(sql(query, [text(whose.tenant), text(whose.agent)]), actions, "ORDER BY s.state DESC")
            .await
    }

    /// The steps of `actions` that the agent's open cases are about, but for those that only wait for consent.
    pub async fn troubled_steps(&self, whose: AgentOf<'_>, actions: &[String]) -> Result<Vec<(RunId, StepId)>> {
        let query =
            "SELECT run, step FROM cases WHERE open = 1 AND kind IN ('in_doubt', 'mismatch', 'compensation') AND";
        self.steps_of_actions(sql(query, []).then(whose.test()).and("AND action IN", []), actions, "").await
    }

    async fn steps_of_actions(&self, query: Sql, actions: &[String], order: &str) -> Result<Vec<(RunId, StepId)>> {
        if actions.is_empty() {
            return Ok(Vec::new());
        }
        let query = query.set_of(actions.iter().map(text)).and(order, []).and("LIMIT ?", [MOST_AT_ONCE.into()]);
        query.all(&self.readers, |row| Ok((row.parsed("run")?, row.parsed("step")?))).await
    }
}
