//! What the store holds of one run, whether or not that verifies.

use serde::{Deserialize, Serialize};

use crate::domain::log::chain::Chain;
use crate::domain::log::event::Event;
use crate::domain::state::run::Run;
use crate::domain::types::principal::Operator;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Time;
use crate::integrity::Integrity;
use crate::store::Stored;

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    /// Each with whether it verifies.
    pub(super) events: Vec<(Event, bool)>,
    /// How many more cannot be read at all.
    pub(super) unread: usize,
    /// How far into the tenant's chain an anchor reaches, and when that was written.
    pub(super) anchored: Option<(i64, Time)>,
    /// Without the installation's keys, only the events' hashes can be checked.
    pub(super) is_verified: bool,
}

impl RunRecord {
    pub async fn read(integrity: &Integrity, operator: &Operator, run: RunId) -> Result<RunRecord> {
        let stored = integrity.store.record_of(run).await?;
        let read = |row: &Stored| Some((row.event().ok()?, integrity.store.is_sound(row)));
        let events: Vec<(Event, bool)> = stored.iter().filter_map(read).collect();
        let missing =
            || Kind::NotFound.because(format!("there is no run {run}")).hint("`indoubt audit search` finds runs.");
        let (first, _) = events.first().ok_or_else(missing)?;
        let tenant = Run::begin(&first.entry)?.proposal.tenant;
        if !operator.sees(&tenant) {
            return Err(missing());
        }

        let keys = integrity.registry.directory().await?.public_keys();
        let mut anchored = None;
        if let Some(anchor) = integrity.store.noted_anchor().await?
            && let Some(head) = anchor.head(&Chain::Tenant(tenant)).filter(|head| anchor.vouches_for(head, &keys))
            && integrity.has_head(head).await?
        {
            anchored = Some((head.seq, anchor.anchored_at));
        }
        let is_verified = integrity.keys.require().is_ok();
        Ok(RunRecord { unread: stored.len() - events.len(), events, anchored, is_verified })
    }
}
