//! Whether writes can leave, and how the audit log is doing.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use super::local::LocalService;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::text::count;
use crate::domain::value::time::Time;
use crate::integrity::Hold;
use crate::store::{ScheduledCheck, Store};

/// Well within the minute for which proxies usually wait for an answer.
const CHANGE_WITHIN: Duration = Duration::from_secs(20);
/// Other tenants' changes wake it too.
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
const NO_WORKER: &str = "No worker is running, so nothing is sent. Start `indoubt serve`.";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// What an operator must know now.
    pub warning: Option<String>,
    /// Whether that is about the audit log.
    pub record_in_trouble: bool,
    pub anchored_at: Option<Time>,
}

impl Status {
    /// Only what the workers say, for a home that has no operator and so sees no tenant's writes.
    pub async fn of_workers(store: &Store, now: Time) -> Result<Status> {
        Ok(match store.workers_say(now).await? {
            None => Status { warning: Some(NO_WORKER.into()), ..Status::default() },
            Some(trouble) if trouble.is_empty() => Status::default(),
            Some(trouble) => Status { warning: Some(trouble), record_in_trouble: true, anchored_at: None },
        })
    }
}

impl LocalService {
    pub(super) async fn stamp(&self) -> Result<i64> {
        self.store.stamp_for(&self.operator().await?.tenants).await
    }

    pub(super) async fn next_change(&self, known: Option<Digest>) -> Result<Digest> {
        let mut changes = self.store.changes();
        let deadline = Instant::now() + CHANGE_WITHIN;
        loop {
            let tenants = self.operator().await?.tenants;
            let mark =
                Digest::of_value(&(self.store.stamp_for(&tenants).await?, self.store.goings_on(&tenants).await?));
            if Some(mark) != known
                || timeout_at(deadline, changes.changed()).await.is_err()
                || Instant::now() > deadline
            {
                return Ok(mark);
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    pub(super) async fn live_workers(&self) -> Result<usize> {
        self.operator().await?;
        self.store.live_workers(self.clock.now()).await
    }

    pub(super) async fn status(&self) -> Result<Status> {
        let store = &self.store;
        let directory = self.registry.directory().await?;
        let tenants = &directory.operator(&self.name)?.tenants;
        let said = store.workers_say(self.clock.now()).await?;
        let restored = Hold::on_record(&directory).map(|hold| hold.error().in_full());
        let trouble = said.clone().filter(|trouble| !trouble.is_empty()).or(restored);
        let stalled = store.stalled(tenants).await?.map(|(writes, why)| {
            format!("{} cannot be sent for now, and will be tried again ({why}).", count(writes, "write"))
        });
        let stopped = Vec::from_iter(self.outages().await?.into_iter().map(|outage| outage.message));
        let stalled = (!stopped.is_empty()).then(|| stopped.join(" ")).or(stalled);
        let schedule = self.registry.contract(directory.contract_version()).await?.schedule;
        let is_on = |check| {
            if check == ScheduledCheck::Reconcile { schedule.reconcile } else { schedule.contract_test }.is_some()
        };
        // A round covers every tenant, and so may what it says.
        let troubled =
            store.troubled_checks().await?.into_iter().find(|(check, _)| tenants.is_empty() && is_on(*check));
        let stalled = stalled.or(troubled.map(|(_, trouble)| trouble));
        let anchor = store.noted_anchor().await?;
        let anchor =
            anchor.filter(|it| it.heads.first().is_some_and(|head| it.vouches_for(head, &directory.public_keys())));
        Ok(Status {
            record_in_trouble: trouble.is_some(),
            warning: trouble
                .or(said.is_none().then(|| NO_WORKER.into()))
                .or(stalled)
                .or(self.registry.clock_trouble().await?),
            anchored_at: anchor.map(|anchor| anchor.anchored_at),
        })
    }
}
