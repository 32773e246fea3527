//! Who has which case on the screen.

use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name, Tenant};
use crate::domain::value::time::{Span, Time};
use crate::store::Database;
use crate::store::db::sql::{Sql, among, sql, text};

/// A workbench says so again well within this.
const GONE_AFTER: Span = Span::seconds(45);

impl Database {
    /// `operator` has gone from one case to another, or stays where both are the same.
    pub async fn move_on(&self, operator: &Name, from: Option<CaseId>, to: Option<CaseId>, now: Time) -> Result<()> {
        if let Some(case) = to {
            sql("INSERT INTO presence VALUES (?, ?, ?)", [text(case), text(operator), now.into()])
                .and("ON CONFLICT (case_id, operator) DO UPDATE SET seen_at = excluded.seen_at", [])
                .run(&self.writers)
                .await?;
        }
        if from != to {
            let left = [from.map_or(text(""), text), text(operator), (now - GONE_AFTER).into()];
            sql("DELETE FROM presence WHERE (case_id = ? AND operator = ?) OR seen_at < ?", left)
                .run(&self.writers)
                .await?;
            self.wake.announce();
        }
        Ok(())
    }

    /// What colleagues see of each other that is no event: who looks at which case of `tenants`, and the decisions that wait.
    pub async fn goings_on(&self, tenants: &[Tenant]) -> Result<Vec<(String, String)>> {
        let looking =
            sql("SELECT c.id, p.operator AS what FROM presence p CROSS JOIN cases c WHERE c.id = p.case_id", []);
        let waiting = sql(
            "SELECT c.id, d.id FROM decisions d CROSS JOIN cases c WHERE c.id = d.case_id AND d.state = 'waiting'",
            [],
        );
        let both = Sql::joined("UNION ALL", [looking, waiting].map(|query| among(query, "c.tenant", tenants)));
        both.and("ORDER BY 1, 2", []).all(&self.readers, |row| Ok((row.text("id")?, row.text("what")?))).await
    }

    pub async fn viewers(&self, case: CaseId, now: Time) -> Result<Vec<Name>> {
        sql(
            "SELECT operator FROM presence WHERE case_id = ? AND seen_at > ? ORDER BY operator",
            [text(case), (now - GONE_AFTER).into()],
        )
        .all(&self.readers, |row| Ok(row.parsed("operator").ok()))
        .await
        .map(|names| names.into_iter().flatten().collect())
    }
}
