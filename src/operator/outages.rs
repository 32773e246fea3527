//! What keeps writes from going now: pauses, outages and throttling.

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::connector::system_behind;
use crate::domain::types::breaker::{Pause, Scope};
use crate::domain::value::error::Result;
use crate::domain::value::text::{clip, count};
use crate::domain::value::time::{Span, Time};

/// With no write to try it, nobody knows whether a system is still down.
const SHOWN_FOR: Span = Span::seconds(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outage {
    pub scope: Scope,
    pub name: String,
    /// `paused`, `down` or `throttled`.
    pub state: String,
    pub since: Option<Time>,
    /// How many writes wait for it.
    pub waiting: usize,
    pub message: String,
}

impl LocalService {
    pub(super) async fn outages(&self) -> Result<Vec<Outage>> {
        let store = &self.store;
        let now = self.clock.now();
        let operator = self.operator().await?;
        let barred = store.count_barred(&operator.tenants).await?;
        let waiting_at = |id: &str| barred.iter().find(|(barrier, _)| barrier == id).map_or(0, |(_, steps)| *steps);
        let clock = |time: Time| time.local(&self.zone, now);
        let mut all = Vec::new();

        for pause in self.registry.directory().await?.pauses_seen_by(&operator) {
            let Pause { scope, name, since, .. } = pause.clone();
            let waiting = waiting_at(&pause.barrier().id);
            let reason =
                if pause.reason.is_empty() { String::new() } else { format!(" (“{}”)", clip(&pause.reason, 80)) };
            let message = format!(
                "{} paused the {scope} {name} at {}{reason}. {}`indoubt resume {scope} {name}` ends that.",
                pause.operator,
                clock(since),
                queued(waiting, "")
            );
            all.push(Outage { scope, name, state: "paused".into(), since: Some(since), waiting, message });
        }
        for (id, condition) in store.closed_since(now - SHOWN_FOR).await? {
            let is_seen = |tenant: &str| tenant.parse().is_ok_and(|tenant| operator.sees(&tenant));
            let Some((name, _)) = system_behind(&id).filter(|(_, tenant)| tenant.is_none_or(is_seen)) else { continue };
            let waiting = waiting_at(&id);
            let contract = self.registry.newest_contract().await?;
            let label = contract.systems.get(name).and_then(|system| system.label.as_deref()).unwrap_or(name);
            let since = condition.is_down.then_some(condition.failing_since);
            let (state, message) = match since {
                Some(since) => {
                    let rest = queued(waiting, ", to go once it is back");
                    ("down", format!("{label} has been down since {}: {}. {rest}", clock(since), condition.why))
                }
                None if condition.closed_until > now => {
                    let until = clock(condition.closed_until);
                    ("throttled", format!("{label} has asked us to wait until {until}. {}", queued(waiting, "")))
                }
                None => continue,
            };
            let scope = Scope::System;
            let message = message.trim_end().into();
            all.push(Outage { scope, name: name.into(), state: state.into(), since, waiting, message });
        }
        Ok(all)
    }
}

fn queued(writes: usize, then: &str) -> String {
    if writes == 0 { String::new() } else { format!("Queued and not sent: {}{then}. ", count(writes, "write")) }
}
