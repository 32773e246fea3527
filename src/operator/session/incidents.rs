//! Signs what is done to an incident, and gathers its evidence.

use indexmap::IndexSet;

use super::OperatorSession;
use crate::domain::types::claim::require_words;
use crate::domain::types::command::CommandKind;
use crate::domain::types::incident::IncidentChange;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId};
use crate::domain::value::limits::BULK_WRITES;
use crate::domain::value::text::grouped;
use crate::operator::incidents::IncidentPage;

impl OperatorSession {
    /// Also returns the id that the incident will have.
    pub async fn open_incident(&self, title: &str, query: &str) -> Result<(DecisionId, RunId)> {
        require_words(title, "the title of an incident")?;
        let (tenant, text) = self.check_incident(query.into()).await?;
        let incident = RunId::new(self.clock.now(), self.rng.random());
        let command = CommandKind::Incident { incident, tenant: tenant.clone(), change: IncidentChange::Opened, text };
        Ok((self.order_with(command, Some(&tenant), Some(to_json(&title.trim()))).await?, incident))
    }

    /// Adds a note, or closes it.
    pub async fn change_incident(&self, page: &IncidentPage, change: IncidentChange, text: &str) -> Result<DecisionId> {
        let tenant = &page.incident.tenant;
        let command = CommandKind::Incident {
            incident: page.incident.id,
            tenant: tenant.clone(),
            change,
            text: text.trim().into(),
        };
        self.order(command, Some(tenant)).await
    }

    /// One bundle of the incident, the runs of its writes, and the runs that correct those.
    pub async fn incident_bundle(&self, page: &IncidentPage) -> Result<String> {
        if page.total.writes > page.timeline.len() {
            return Err(Kind::TooLarge
                .because(format!("a bundle holds at most {} writes, and this incident has more", grouped(BULK_WRITES)))
                .hint("Open an incident for each part of its time."));
        }
        let mut runs = IndexSet::<_>::from_iter(page.timeline.iter().map(|write| write.run));
        for correction in page.timeline.iter().flat_map(|write| &write.corrected_by) {
            runs.insert(self.write(*correction).await?.run);
        }
        self.sealed_bundle(self.seal(page.incident.id, runs.into_iter().collect(), false).await?).await
    }
}
