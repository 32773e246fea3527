//! Looks after the record on a timer: anchors, the hold on a store that went back, and retention.

use std::time::Duration;

use tokio::time::sleep;

use super::Worker;
use crate::domain::error::{Error, Result};
use crate::domain::time::{Span, Time};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const AFTER_TROUBLE: Span = Span::seconds(30);
const BETWEEN_RETENTIONS: Duration = Duration::from_secs(3600);

impl Worker {
    pub(super) async fn keep_anchoring(&self) {
        let mut failed = None;
        loop {
            let trouble = self.watch_record(&mut failed).await.err().map(|error| error.in_full()).unwrap_or_default();
            if self.trouble.send_replace(trouble.clone()) != trouble && !trouble.is_empty() {
                tracing::warn!("{trouble}");
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    /// `failed` is when the last anchor fell short, and why.
    async fn watch_record(&self, failed: &mut Option<(Time, Error)>) -> Result<()> {
        let (site, roster) = (&self.site, self.site.roster().await?);
        site.require_unheld(true).await?;
        let (every, last) = (site.anchor_every()?, site.newest_anchor(false).await?.map(|anchor| anchor.anchored_at));
        let due = match (&failed, last.filter(|last| !roster.is_before_loss(*last))) {
            (Some((at, _)), _) => *at + every.min(AFTER_TROUBLE),
            (None, last) => last.map_or(Time::default(), |last| last + every),
        };
        if site.now() >= due {
            *failed = site.anchor().await.map_or_else(Some, |done| done.trouble).map(|error| (site.now(), error));
        }
        failed.as_ref().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    pub(super) async fn keep_retaining(&self) {
        loop {
            if let Err(error) = self.site.retain(&self.actor(), false).await {
                tracing::warn!("old payloads cannot be taken out of the store: {error}");
            }
            sleep(BETWEEN_RETENTIONS).await;
        }
    }
}
