//! The record of what agents have been told of their runs. The rules for repeats rest on it.

use super::Runs;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind, RequestKey};
use crate::domain::state::run::{Report, Run};
use crate::domain::value::error::Result;
use crate::domain::value::ids::Name;
use crate::store::Change;

impl Runs {
    /// Puts on record what `actor` is told, if that is news. A worker stands for a webhook that was delivered.
    /// A failure is passed over: the agent then counts as not told, and so its repeat is not sent.
    pub async fn note_told(&self, report: &Report, actor: Actor) {
        let entry = self.told_entry(report, actor);
        let earlier = self.store.told_events(report.id).await.unwrap_or_default();
        let last = earlier.iter().find(|told| told.actor == entry.actor);
        if last.is_none_or(|last| last.kind != entry.kind) {
            let _ = self.store.commit(beside_run(report, entry)).await;
        }
    }

    /// The same where it is known to be news.
    pub async fn note_first_told(&self, report: &Report, actor: Actor) {
        let _ = self.store.commit(beside_run(report, self.told_entry(report, actor))).await;
    }

    /// Puts on record that a call gets the run's outcome as its own. Of the calls that try, in any process, one wins.
    pub async fn claim_outcome(&self, report: &Report, actor: Actor) -> Result<bool> {
        let key = self.keys.require()?.keyed("outcome", &(report.id, report.state));
        let mut change = beside_run(report, self.told_entry(report, actor));
        change.request_key = Some(RequestKey { key, body: key });
        Ok(self.store.commit(change).await?.is_ok())
    }

    /// Whether `caller` has been told how `run` ended.
    pub async fn knows_outcome(&self, run: &Run, caller: &Name) -> Result<bool> {
        let is_caller = |actor: &Actor| match actor {
            Actor::Agent(name) => name == caller,
            // A webhook goes to the run's agent, and not to the holder of its ticket.
            Actor::Worker(_) => run.proposal.agent == *caller,
            Actor::Operator(_) | Actor::System(_) => false,
        };
        Ok(self.told_of_outcome(run).await?.iter().any(is_caller))
    }

    /// Those who have been told how `run` ended. A mismatch can open it again, and give it another outcome.
    pub async fn told_of_outcome(&self, run: &Run) -> Result<Vec<Actor>> {
        let mut actors = Vec::new();
        if !run.state.is_final() {
            return Ok(actors);
        }
        for entry in self.store.told_events(run.id).await? {
            if matches!(entry.kind, EventKind::AgentTold { state, .. } if state == run.state) {
                actors.push(entry.actor);
            }
        }
        Ok(actors)
    }

    fn told_entry(&self, report: &Report, actor: Actor) -> Entry {
        let what = EventKind::AgentTold { state: report.state, message: report.message.clone() };
        Entry { run: Some(report.id), ..Entry::outside_run(self.clock.now(), actor, what) }
    }
}

fn beside_run(report: &Report, entry: Entry) -> Change {
    Change::outside_run(Chain::Tenant(report.tenant.clone()), vec![entry])
}
