//! What a reviewer does: search runs, replay one, and take evidence out.

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::audit::{self, Hit, RunRecord};
use crate::contract::Contract;
use crate::contract_test::{self, Fixture, Shadow};
use crate::domain::log::bundle::Seal;
use crate::domain::log::chain::{Chain, Purpose};
use crate::domain::log::event::Archive;
use crate::domain::projection::query::Query;
use crate::domain::types::decision::Signed;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, RunId};
use crate::domain::value::payload::{Commitment, Payload};
use crate::domain::value::time::Time;
use crate::store::Search;

/// Changes whenever the replay of a run would: with the run's events, and with the anchor that vouches for them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplayStamp {
    events: Option<i64>,
    anchored_at: Option<Time>,
}

impl LocalService {
    /// The newest runs first.
    pub(super) async fn search(&self, query: Query, limit: usize) -> Result<Vec<Hit>> {
        Query::check_length(query.0.len())?;
        let query = self.runs.with_masked_values(query, &self.operator().await?.tenants).await?;
        self.store.search(&audit::search_for(&query, self.list_filter(&Query::default()).await?)?, limit).await
    }

    pub(super) async fn run_record(&self, run: RunId) -> Result<RunRecord> {
        RunRecord::read(&self.integrity, &self.operator().await?, run).await
    }

    pub(super) async fn payloads(
        &self,
        run: RunId,
        wanted: Vec<Commitment>,
        archive: Option<Archive>,
    ) -> Result<Vec<Payload>> {
        // A replay is also for a run whose first event does not verify, but only with access to every tenant.
        if !self.operator().await?.tenants.is_empty() {
            self.tenant_of(run).await?;
        }
        // Only the run's own events may name the file that is read.
        let archive = match archive {
            Some(_) => self.run(run).await?.removed.and_then(|(_, archive)| archive),
            None => None,
        };
        let found = self.integrity.payloads_of(run, wanted, archive.as_ref()).await?;
        Ok(found.iter().map(|(_, payload)| payload.clone()).collect())
    }

    /// A part that cannot be read is left out, since reading the replay itself will report that.
    pub(super) async fn replay_stamp(&self, run: RunId) -> Result<ReplayStamp> {
        self.operator().await?;
        let is_seen = self.tenant_of(run).await.is_ok();
        let events = self.store.stamp_of(run).await.ok().filter(|_| is_seen);
        let anchor = self.store.noted_anchor().await.ok().flatten();
        Ok(ReplayStamp { events, anchored_at: anchor.map(|anchor| anchor.anchored_at) })
    }

    pub(super) async fn try_seal(
        &self,
        run: RunId,
        other_runs: Vec<RunId>,
        with_others: bool,
    ) -> Result<Option<Signed>> {
        self.tenant_of(run).await?;
        if self.keys.require().is_err() {
            return Ok(None);
        }
        self.integrity.seal(run, other_runs, with_others).await.map(Some)
    }

    pub(super) async fn sealed_bundle(&self, seal: Signed) -> Result<String> {
        let keys = self.installation_keys().await?;
        if !keys.iter().any(|key| seal.is_by(Purpose::Bundle, key)) {
            return Err(Kind::Invalid.because("the seal is not this installation's"));
        }
        let extent = seal.read::<Seal>()?.extent;
        if extent.chain != Chain::Tenant(self.tenant_of(extent.run).await?) {
            return Err(Kind::Invalid.because("the seal names another tenant than its run's"));
        }
        audit::bundle(&self.integrity, seal).await
    }

    /// A test for `contract test`, of the run's writes or only of those of `case`.
    pub(super) async fn fixture(&self, run: RunId, case: Option<CaseId>, with_others: bool) -> Result<String> {
        let run = self.run(run).await?;
        let (steps, about) = match case.and_then(|case| run.case(case)) {
            Some(case) => (run.steps_of(case).collect(), format!("{}: {}", run.case_title(case), case.why)),
            None => (run.writes().collect(), run.title().into()),
        };
        Ok(Fixture::of(&self.planning, &run, steps, about, with_others).await?.text())
    }

    /// What `contract` would have changed in the newest `limit` runs since a time.
    pub(super) async fn shadow(&self, contract: String, since: Time, limit: usize) -> Result<Shadow> {
        let search = Search { since: Some(since), tenants: self.operator().await?.tenants, ..Search::default() };
        contract_test::shadow(&self.planning, &Contract::parse(&contract, "the contract")?, &search, limit).await
    }
}
