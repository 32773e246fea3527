//! An agent lists its own runs.

use crate::domain::log::event::Entry;
use crate::domain::log::event::EventKind;
use crate::domain::types::principal::Agent;
use crate::domain::types::run::RunKind;
use crate::domain::types::run::RunState;
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Time;
use crate::store::RunRow;
use schemars::JsonSchema;
use serde::Serialize;

use super::AgentSession;
use crate::domain::value::error::Result;

pub struct PageOfRuns {
    /// Empty for all.
    pub states: Vec<RunState>,
    pub limit: usize,
    pub after: Option<RunId>,
}

#[derive(Serialize, JsonSchema)]
pub struct RunList {
    pub runs: Vec<ListedRun>,
    /// Give it as `after` for the next page. Null on the last page.
    pub next: Option<RunId>,
}

#[derive(Serialize, JsonSchema)]
pub struct ListedRun {
    pub id: RunId,
    pub state: RunState,
    pub kind: RunKind,
    pub goal: Option<String>,
    pub title: String,
    pub on_behalf_of: Option<String>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl AgentSession {
    /// The holder of a ticket sees only the runs of that ticket, so its pages can be short or empty.
    pub async fn list(&self, page: &PageOfRuns) -> Result<RunList> {
        let Agent { tenant, name, .. } = &self.agent;
        let mut rows = self.store.runs_of_agent(tenant, name, &page.states, page.after, page.limit + 1).await?;
        let has_more = rows.len() > page.limit;
        rows.truncate(page.limit);
        let next = rows.last().filter(|_| has_more).map(|row| row.id);
        let mut runs = Vec::new();
        for RunRow { id, state, kind, title, created_at, updated_at, .. } in rows {
            // A row is not sealed, so the run's first event decides whose it is.
            let Some(Entry { kind: EventKind::RunProposed { proposal }, on_behalf_of, .. }) =
                self.store.event(id, 1).await?.map(|event| event.entry)
            else {
                continue;
            };
            let is_under_ticket = self.ticket.is_none() || proposal.ticket == self.ticket_id();
            if proposal.tenant == *tenant && proposal.is_by_agent(name) && is_under_ticket {
                runs.push(ListedRun {
                    id,
                    state,
                    kind,
                    goal: proposal.goal,
                    title,
                    on_behalf_of,
                    created_at,
                    updated_at,
                });
            }
        }
        Ok(RunList { runs, next })
    }
}
