//! The operator service of a process that reaches the store itself.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::case_file::KeptFiles;
use crate::app::App;
use crate::domain::log::event::Event;
use crate::domain::projection::health::HealthReport;
use crate::domain::state::run::{Report, Run};
use crate::domain::types::case::CaseKind;
use crate::domain::types::principal::Operator;
use crate::domain::types::run::RunState;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, Name, RunId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use crate::health::{Health, RiskRow};
use crate::home::Keyring;
use crate::integrity::Integrity;
use crate::planner::Planning;
use crate::registry::Registry;
use crate::runs::Runs;
use crate::store::{RunRow, Store};

/// Serves one operator. Its methods, which lie in this folder's other files, answer the calls in `interface.rs`.
pub struct LocalService {
    pub(super) name: Name,
    pub(super) zone: TimeZone,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) store: Arc<Store>,
    pub(super) rng: Arc<dyn Rng>,
    pub(super) keys: Keyring,
    pub(super) env: Json,
    pub(super) registry: Arc<Registry>,

    pub(super) planning: Arc<Planning>,
    pub(super) integrity: Arc<Integrity>,
    pub(super) health: Arc<Health>,
    pub(super) runs: Arc<Runs>,
    pub(super) kept: KeptFiles,
}

impl LocalService {
    pub fn new(app: &App, name: Name, zone: TimeZone) -> LocalService {
        LocalService {
            store: app.store.clone(),
            clock: app.setup.clock.clone(),
            rng: app.setup.rng.clone(),
            keys: app.keys.clone(),
            env: app.setup.env.clone(),
            registry: app.registry.clone(),

            planning: app.planning.clone(),
            integrity: app.integrity.clone(),
            health: app.health.clone(),
            runs: app.runs.clone(),
            kept: KeptFiles::default(),
            name,
            zone,
        }
    }

    /// Read afresh each time, so that a revoked operator's open workbench shows nothing more.
    pub(super) async fn operator(&self) -> Result<Operator> {
        self.registry.directory().await?.operator(&self.name).cloned()
    }

    pub(super) async fn health(&self, window: Span) -> Result<HealthReport> {
        self.health.health(&self.operator().await?.tenants, window).await
    }

    pub(super) async fn risks(&self) -> Result<Vec<RiskRow>> {
        self.health.risks(&*self.registry.newest_contract().await?, &self.operator().await?.tenants).await
    }

    pub(super) async fn risks_window(&self) -> Result<Span> {
        self.operator().await?;
        Ok(self.registry.newest_contract().await?.mode_rules.clean_for)
    }

    pub(super) async fn runs(&self, states: Vec<RunState>, limit: usize) -> Result<Vec<RunRow>> {
        self.store.runs(&self.operator().await?.tenants, &states, limit).await
    }

    pub(super) async fn run(&self, id: RunId) -> Result<Run> {
        self.if_seen(self.store.run(id).await?).await
    }

    pub(super) async fn run_events(&self, run: RunId) -> Result<Vec<Event>> {
        self.tenant_of(run).await?;
        self.store.run_events(run, 0).await
    }

    pub(super) async fn report(&self, run: RunId) -> Result<Report> {
        self.runs.report(&self.run(run).await?).await
    }

    pub(super) async fn tenant_of(&self, run: RunId) -> Result<Tenant> {
        // Its first event says so, and a pause must not wait for the rest to be read.
        let begun = Run::from_events(run, self.store.event(run, 1).await?.as_slice())?;
        Ok(self.if_seen(begun).await?.proposal.tenant)
    }

    /// Another tenant's run is not told apart from one that does not exist.
    async fn if_seen(&self, run: Run) -> Result<Run> {
        if !self.operator().await?.sees(&run.proposal.tenant) {
            return Err(Kind::NotFound.because(format!("there is no run {}", run.id)));
        }
        Ok(run)
    }

    /// The run of a case of one of the operator's tenants, and the kind of that case.
    pub(super) async fn locate(&self, case: CaseId) -> Result<(RunId, CaseKind)> {
        let missing = || {
            Kind::NotFound.because(format!("there is no case {case}")).hint("`indoubt cases list` shows the open ones.")
        };
        let (run, kind) = self.store.run_of_case(case).await?.ok_or_else(missing)?;
        match self.tenant_of(run).await {
            Err(error) if error.kind == Kind::NotFound => Err(missing()),
            found => found.map(|_| (run, kind)),
        }
    }
}
