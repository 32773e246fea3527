//! What a reviewer does: search runs, replay one, and take evidence out.

use super::OperatorSession;
use crate::audit::{self, Hit, Replay};
use crate::contract::Contract;
use crate::contract_test::{self, Fixture, Shadow};
use crate::domain::log::anchor::Anchor;
use crate::domain::projection::query::Query;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, RunId};
use crate::domain::value::time::Time;
use crate::store::Search;

/// Changes whenever the replay of a run would: with the run's events, and with the anchor that vouches for them.
#[derive(Clone, PartialEq)]
pub struct ReplayStamp {
    events: Option<i64>,
    anchor: Option<Anchor>,
}

impl OperatorSession {
    /// The newest runs first.
    pub async fn search(&self, query: &Query, limit: usize) -> Result<Vec<Hit>> {
        audit::find_runs(query, &self.integrity, &self.operator().await?, &self.zone, limit).await
    }

    pub async fn replay(&self, run: RunId) -> Result<Replay> {
        Replay::of_store(self.integrity.clone(), &self.operator().await?, run, self.zone.clone()).await
    }

    /// A part that cannot be read is left out, since reading the replay itself will report that.
    pub async fn replay_stamp(&self, run: RunId) -> ReplayStamp {
        let events = self.store.stamp_of(run).await.ok();
        ReplayStamp { events, anchor: self.store.noted_anchor().await.ok().flatten() }
    }

    /// The run's evidence bundle. `with_others` includes the payloads that show other runs.
    pub async fn bundle(&self, run: RunId, with_others: bool) -> Result<String> {
        audit::bundle(&self.integrity, self.seal(run, with_others).await?).await
    }

    /// A test for `contract test`, of the run's writes or only of those of `case`.
    pub async fn fixture(&self, run: RunId, case: Option<CaseId>, with_others: bool) -> Result<Fixture> {
        let run = self.run(run).await?;
        let (steps, about) = match case.and_then(|case| run.case(case)) {
            Some(case) => (run.steps_of(case).collect(), format!("{}: {}", run.case_title(case), case.why)),
            None => (run.writes().collect(), run.title().into()),
        };
        Fixture::of(&self.planning, &run, steps, about, with_others).await
    }

    /// What `contract` would have changed in the newest `limit` runs since a time.
    pub async fn shadow(&self, contract: &Contract, since: Time, limit: usize) -> Result<Shadow> {
        let search = Search { since: Some(since), tenants: self.operator().await?.tenants, ..Search::default() };
        contract_test::shadow(&self.planning, contract, &search, limit).await
    }
}
