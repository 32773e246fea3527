//! The list of incidents.

use serde::{Deserialize, Serialize};

use crate::domain::types::incident::INCIDENT_TERM;
use crate::domain::types::run::RunState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, RunId, Tenant};
use crate::domain::value::time::Time;
use crate::store::Database;
use crate::store::db::sql::{Row, among, sql, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IncidentRow {
    pub id: RunId,
    pub title: String,
    pub open: bool,
    pub tenant: Tenant,
    pub opened_by: Name,
    pub opened_at: Time,
}

impl Database {
    /// The open ones first, and then the newest.
    pub async fn incidents(&self, tenants: &[Tenant]) -> Result<Vec<IncidentRow>> {
        let read = |row: &Row| {
            Ok(IncidentRow {
                id: row.parsed("id")?,
                title: row.text("title")?,
                open: !row.parsed::<RunState>("state")?.is_final(),
                tenant: row.parsed("tenant")?,
                opened_by: row.parsed("agent")?,
                opened_at: row.time("created_at")?,
            })
        };
        let query =
            sql("SELECT r.* FROM terms t CROSS JOIN runs r WHERE r.id = t.run AND t.term = ?", [text(INCIDENT_TERM)]);
        let mut incidents =
            among(query, "r.tenant", tenants).and("ORDER BY r.id DESC", []).all(&self.readers, read).await?;
        incidents.sort_by_key(|incident| !incident.open);
        Ok(incidents)
    }
}
