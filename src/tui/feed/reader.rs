//! What all background readers share: where they read from, where they report to, and when they read again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use crate::operator::OperatorSession;
use crate::tui::model::Msg;

pub(super) const PULSE: Duration = Duration::from_secs(1);

/// Changes that come faster than this are read together.
pub(super) const BETWEEN_READS: Duration = Duration::from_millis(100);

const LONGEST_REST: Duration = Duration::from_secs(5);

pub(super) type Sessions = Arc<[Arc<OperatorSession>]>;

pub(super) type Outbox = mpsc::Sender<Msg>;

/// Waits until something else is wanted or the store has changed. After an error, only a moment.
/// Returns whether it was the first of these.
pub(super) async fn until_due<T>(
    wanted: &mut watch::Receiver<T>,
    stale: &mut watch::Receiver<()>,
    failed: bool,
) -> bool {
    tokio::select! {
        biased;
        Ok(()) = wanted.changed() => true,
        Ok(()) = stale.changed() => false,
        () = sleep(PULSE), if failed => false,
        else => std::future::pending().await,
    }
}

/// The same after a read that `took` so long. However long a list and busy the store, following it then takes a fifth
/// of a core at most.
pub(super) async fn rest_until_due<T>(
    took: Duration,
    wanted: &mut watch::Receiver<T>,
    stale: &mut watch::Receiver<()>,
    failed: bool,
) {
    if tokio::time::timeout(LONGEST_REST.min(took * 4), wanted.changed()).await.is_err() {
        until_due(wanted, stale, failed).await;
    }
}
