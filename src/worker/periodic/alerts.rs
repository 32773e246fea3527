//! Raises alerts. The outbox delivers them in bursts.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::connector::system_behind;
use crate::domain::projection::alert::{Alert, Topic};
use crate::domain::projection::health::{Concern, USUAL_WINDOW};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::time::Span;
use crate::worker::{POLL, Worker};

const SILENT_AFTER: Span = Span::seconds(30);
/// After an outage of the store every worker looks silent, until it has had time to say otherwise.
const SETTLED_AFTER: Duration = Duration::from_secs(5);
/// A case may be committed this long after its time was read, or on a clock that is this far behind.
const OVERLAP: Span = Span::minutes(2);
const WATERMARK_EVERY: Span = Span::seconds(30);

impl Worker {
    pub(in crate::worker) async fn keep_alerting(&self) {
        let raise = async {
            let mut reachable_since = Instant::now();
            loop {
                // The sweep reports a store that is down.
                if self.raise_alerts(reachable_since.elapsed() > SETTLED_AFTER).await.is_err() {
                    reachable_since = Instant::now();
                }
                sleep(POLL.duration()).await;
            }
        };
        let deliver = async {
            loop {
                let _ = self.deliver_alerts().await;
                sleep(POLL.duration()).await;
            }
        };
        tokio::join!(raise, deliver);
    }

    pub async fn raise_alerts(&self, judges_workers: bool) -> Result<()> {
        let store = &self.store;
        let contract = self.registry.last_sound_contract().await?;
        if contract.alerts.is_empty() {
            return Ok(());
        }
        for (name, sink) in &contract.alerts {
            let since = store.watched_until(name).await?;
            let now = self.clock.now();
            for topic in &sink.topics {
                store.raise_cases(name, *topic, (&sink.tenants, &sink.groups), (since - OVERLAP, now)).await?;
            }
            if now > since + WATERMARK_EVERY {
                store.note_watched(name, now).await?;
            }
        }
        for (id, condition) in store.closed_since(self.clock.now() - SILENT_AFTER).await? {
            if let Some((system, tenant)) = system_behind(&id).filter(|_| condition.is_down) {
                let text = format!("{system} has been down since {}: {}", condition.failing_since, condition.why);
                let alert = Alert::new(Topic::Down, format!("{id} {}", condition.failing_since), text);
                self.health.raise(&Alert { tenant: tenant.and_then(|it| it.parse().ok()), ..alert }).await?;
            }
        }
        for (id, seen_at) in store.workers().await? {
            if judges_workers
                && seen_at + SILENT_AFTER < self.clock.now()
                && seen_at + Span::hours(24) > self.clock.now()
            {
                let text = format!("Worker {id} has not been heard of since {seen_at}");
                self.health.raise(&Alert::new(Topic::Worker, format!("{id} {seen_at}"), text)).await?;
            }
        }
        Ok(())
    }

    /// Tells of `error` if it is about the audit log.
    pub(super) async fn alert_if_broken(&self, error: &Error) {
        if matches!(error.kind, Kind::Damaged | Kind::Held) {
            let _ = self.health.raise(&Alert::broken(&error.cause)).await;
        }
    }

    /// Each warning is told once a day while it lasts. That of no duplicates is too weak to call anyone.
    pub async fn alert_on_health(&self) -> Result<()> {
        for (name, sink) in self
            .registry
            .newest_contract()
            .await?
            .alerts
            .iter()
            .filter(|(_, it)| it.groups.is_empty() && it.topics.contains(&Topic::Health))
        {
            let now = self.clock.now();
            let health = self.health.health(&sink.tenants, USUAL_WINDOW).await?;
            for warning in health.warnings.into_iter().filter(|it| it.code != Concern::NoDuplicates) {
                let key = format!("{} {} {}", warning.code, warning.subject, now.millis() / Span::hours(24).millis());
                self.store.raise(name, &Alert::new(Topic::Health, key, warning.message), now).await?;
            }
        }
        Ok(())
    }
}
