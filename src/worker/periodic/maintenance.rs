//! Looks after the audit log on a timer: anchors, a patrol of old events, the hold on a store that was rolled back, and retention.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::sleep;

use crate::domain::log::chain::Chain;
use crate::domain::projection::alert::Topic;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Result};
use crate::domain::value::time::{Span, Time};
use crate::worker::Worker;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const BETWEEN_PATROLS: Duration = Duration::from_secs(10);
const AFTER_TROUBLE: Span = Span::seconds(30);
const BETWEEN_RETENTIONS: Duration = Duration::from_secs(3600);

impl Worker {
    pub(in crate::worker) async fn keep_anchoring(&self) {
        let mut failed = None;
        loop {
            let error = self.watch_record(&mut failed).await.err();
            if let Some(error) = &error {
                self.alert_if_broken(error).await;
            }
            let trouble = error.map(|error| error.in_full()).unwrap_or_default();
            if self.trouble.send_replace(trouble.clone()) != trouble && !trouble.is_empty() {
                tracing::warn!("{trouble}");
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    /// `failed` is when the last anchor fell short, and why.
    async fn watch_record(&self, failed: &mut Option<(Time, Error)>) -> Result<()> {
        let directory = self.registry.directory().await?;
        if let Err(held) = self.integrity.require_unheld(true).await {
            self.integrity.report_loss(&self.actor()).await?;
            return Err(held);
        }
        let every = self.integrity.anchor_every()?;
        let last = self.integrity.newest_anchor(false).await?.map(|anchor| anchor.anchored_at);
        let due = match (&failed, last.filter(|last| !directory.is_before_loss(*last))) {
            (Some((at, _)), _) => *at + every.min(AFTER_TROUBLE),
            (None, last) => last.map_or(Time::default(), |last| last + every),
        };
        if self.clock.now() >= due {
            *failed = self
                .integrity
                .anchor()
                .await
                .map_or_else(Some, |done| done.trouble)
                .map(|error| (self.clock.now(), error));
        }
        failed.as_ref().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// Anchoring checks only what is new. Where someone listens for a break, the rest is gone through again and again.
    pub(in crate::worker) async fn keep_patrolling(&self) {
        let mut reached = HashMap::new();
        loop {
            if let Err(error) = self.patrol(&mut reached).await {
                self.alert_if_broken(&error).await;
            }
            sleep(BETWEEN_PATROLS).await;
        }
    }

    /// Checks the next stretch of each chain.
    pub async fn patrol(&self, reached: &mut HashMap<Chain, (i64, Digest)>) -> Result<()> {
        if !self.registry.last_sound_contract().await?.alerts.values().any(|sink| sink.topics.contains(&Topic::Chain)) {
            return Ok(());
        }
        for chain in self.store.heads().await?.into_iter().filter_map(|(chain, _)| chain.parse::<Chain>().ok()) {
            let length = self.store.length_of(&chain).await?;
            let head = reached.entry(chain.clone()).or_default();
            let broken = self.integrity.follow_chain(&chain, head, 1).await?;
            if broken.is_some() || head.0 >= length {
                *head = Default::default();
            }
            if let Some(error) = broken {
                self.alert_if_broken(&error).await;
            }
        }
        Ok(())
    }

    pub(in crate::worker) async fn keep_removing_launches(&self) {
        let mut last_error = None;
        loop {
            let error = self.connector.remove_unused_launches().await.err();
            if let Some(error) = &error
                && last_error.as_ref() != Some(error)
            {
                tracing::warn!("a guarded server's environment cannot be removed from the home: {error}");
            }
            last_error = error;
            sleep(BETWEEN_LOOKS).await;
        }
    }

    pub(in crate::worker) async fn keep_retaining(&self) {
        loop {
            if let Err(error) = self.eraser.retain(&self.actor(), false).await {
                tracing::warn!("old payloads cannot be taken out of the store: {error}");
            }
            sleep(BETWEEN_RETENTIONS).await;
        }
    }
}
