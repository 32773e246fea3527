//! An incident with the damage that its query finds now.

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::domain::projection::filter::Filter;
use crate::domain::projection::query::{Key, Part, Query};
use crate::domain::projection::write_row::{WriteGroup, WriteGrouping, WriteOrder, WriteRow};
use crate::domain::types::breaker::Scope;
use crate::domain::types::claim::Remark;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{Name, RunId, Tenant};
use crate::domain::value::limits::BULK_WRITES;
use crate::store::{IncidentRow, ListFilter};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IncidentPage {
    #[serde(flatten)]
    pub incident: IncidentRow,
    pub query: String,
    pub notes: Vec<Remark>,
    pub total: WriteGroup,
    pub by_action: Vec<WriteGroup>,
    pub by_customer: Vec<WriteGroup>,
    pub by_allowed_by: Vec<WriteGroup>,
    /// The agents that made its writes, each with whether it is paused.
    pub agents: Vec<(Name, bool)>,
    /// Its first writes, the oldest first. `total` counts them all.
    pub timeline: Vec<WriteRow>,
}

impl IncidentPage {
    /// The query that finds its writes, and none of another tenant.
    pub fn query_in_tenant(&self) -> String {
        format!(
            "{} {}",
            self.query,
            Part { is_quoted: true, ..Part::new(Some(Key::Tenant), self.incident.tenant.as_str()) }
        )
    }
}

impl LocalService {
    pub(super) async fn incidents(&self) -> Result<Vec<IncidentRow>> {
        self.store.incidents(&self.operator().await?.tenants).await
    }

    pub(super) async fn incident(&self, id: RunId) -> Result<IncidentPage> {
        let missing = || {
            Kind::NotFound.because(format!("there is no incident {id}")).hint("`indoubt incidents list` shows them.")
        };
        let run = self.run(id).await.map_err(|error| if error.kind == Kind::NotFound { missing() } else { error })?;
        let incident = run.incident.clone().ok_or_else(missing)?;
        let tenant = run.proposal.tenant.clone();
        let filter = ListFilter { tenants: vec![tenant.clone()], ..self.write_filter(&incident.query).await? };
        let groups = async |by| self.store.write_groups(&filter, by).await;

        let directory = self.registry.directory().await?;
        let is_paused = |name: &Name| {
            let pauses = directory.pauses.iter().filter(|it| it.tenants.is_empty() || it.tenants.contains(&tenant));
            pauses.into_iter().any(|pause| pause.scope == Scope::Agent && pause.name == name.as_str())
        };
        let makers = groups(Some(WriteGrouping::Agent)).await?;
        let agents =
            makers.iter().filter_map(|group| group.key.parse().ok()).filter(|name| directory.agent(name).is_ok());
        Ok(IncidentPage {
            agents: agents.map(|name| (name.clone(), is_paused(&name))).collect(),
            total: groups(None).await?.pop().unwrap_or_default(),
            by_action: groups(Some(WriteGrouping::Action)).await?,
            by_customer: groups(Some(WriteGrouping::Customer)).await?,
            by_allowed_by: groups(Some(WriteGrouping::AllowedBy)).await?,
            timeline: self.store.writes(&filter, WriteOrder::Oldest, BULK_WRITES).await?,
            incident: IncidentRow {
                id,
                title: run.title().into(),
                open: incident.is_open,
                opened_by: run.proposal.agent.clone(),
                opened_at: run.created_at,
                tenant,
            },
            query: incident.query,
            notes: incident.notes,
        })
    }

    /// An incident lies in the audit log of one tenant: the one whose writes its query finds.
    pub(super) async fn check_incident(&self, text: String) -> Result<(Tenant, String)> {
        let query = Query::parse_whole(&text)?.with_fixed_times(&self.zone, self.clock.now())?;
        if query.0.is_empty() {
            return Err(Kind::Invalid.because("an incident needs a query").hint("Such as agent:ops-bot since:14:00."));
        }
        if Filter::of(&query)?.is_about_its_reader() {
            let why = "`mine` and `todo` would find other writes for each colleague who opens the incident";
            return Err(Kind::Invalid.because(why).hint("Use agent:NAME or by:NAME."));
        }
        let first = async |query: String| Ok::<_, Error>(self.writes(query, WriteOrder::Newest, 1).await?.pop());
        let Some(write) = first(query.to_string()).await? else {
            return Err(Kind::NotFound.because("the query finds no write").hint(self.why_no_write(text).await?));
        };
        if let Some(other) = first(format!("{query} -tenant:\"{}\"", write.tenant)).await? {
            return Err(Kind::Invalid
                .because(format!(
                    "the query finds writes of {} and {}, and an incident is about one tenant",
                    write.tenant, other.tenant
                ))
                .hint(format!("Add tenant:{} to it.", write.tenant)));
        }
        Ok((write.tenant, query.to_string()))
    }
}
