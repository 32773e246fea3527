//! Tells agents of their runs' ends, as Standard Webhooks has it. A notice may come twice, with the same id.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::HttpRequest;
use crate::domain::call::webhook_signature::signed;
use crate::domain::state::run::Report;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::Result;
use crate::domain::value::time::{Span, Time};
use crate::store::Notice;
use crate::worker::{POLL, Worker};

const AT_ONCE: usize = 32;
/// Changes in a burst are answered by one look.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const PAUSES: (Span, Span) = (Span::seconds(1), Span::hours(1));
const GIVE_UP_AFTER: Span = Span::hours(72);

#[derive(Serialize)]
struct Body<'a> {
    r#type: &'static str,
    timestamp: Time,
    data: &'a Report,
}

/// How long to wait with a message that has been failing for `age`.
pub(super) fn pause_after(age: Span) -> Span {
    age.clamp(PAUSES.0, PAUSES.1)
}

impl Worker {
    pub(super) async fn post(&self, endpoint: &Endpoint, request: &HttpRequest) -> Result<(), String> {
        match self.transport.send(endpoint, request).await.reply()? {
            reply if reply.is_2xx() => Ok(()),
            reply => Err(format!("it answered {}", reply.status)),
        }
    }

    pub(in crate::worker) async fn keep_notifying(&self) {
        let mut changes = self.store.changes();
        loop {
            // The sweep reports a store that is down.
            if self.notify().await.unwrap_or_default() < AT_ONCE {
                let _ = tokio::time::timeout(POLL.duration(), changes.changed()).await;
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        }
    }

    /// Returns how many notices it has tried. Those whose secret it lacks are left to other workers.
    pub async fn notify(&self) -> Result<usize> {
        let contract = self.registry.newest_contract().await?;
        let mut tries = Vec::new();
        for (agent, webhook) in &contract.webhooks {
            let Ok((endpoint, Some(key))) = webhook.resolve(&self.env) else { continue };
            for notice in self.store.due_notices(agent, self.clock.now(), AT_ONCE).await? {
                tries.push(self.deliver(notice, self.connector.in_home(endpoint.clone()), key.clone()));
            }
        }
        Ok(join_all(tries).await.into_iter().collect::<Result<Vec<()>>>()?.len())
    }

    async fn deliver(&self, mut notice: Notice, endpoint: Endpoint, key: Vec<u8>) -> Result<()> {
        let store = &self.store;
        self.integrity.require_unheld(false).await?;
        if !store.put_off(&mut notice, self.clock.now() + endpoint.timeout + PAUSES.0).await? {
            return Ok(());
        }
        let run = store.run(notice.run).await?;
        if !run.state.is_final() || run.proposal.agent != notice.agent {
            return store.drop_notice(&notice).await;
        }
        let report = self.runs.report(&run).await?;
        let body = to_json(&Body { r#type: "run.ended", timestamp: notice.ended_at, data: &report });
        let request = signed(format!("msg_{}_{}", notice.run, notice.n), self.clock.now(), body, &key);
        let Err(why) = self.post(&endpoint, &request).await else {
            self.runs.note_told(&report, self.actor()).await;
            return store.drop_notice(&notice).await;
        };
        let age = self.clock.now() - notice.ended_at;
        let next = if age > GIVE_UP_AFTER { "and is given up" } else { "and will be tried again" };
        tracing::warn!("the webhook for run {} did not reach {}, {next}: {why}", notice.run, notice.agent);
        match age > GIVE_UP_AFTER {
            true => store.drop_notice(&notice).await,
            false => store.put_off(&mut notice, self.clock.now() + pause_after(age)).await.map(drop),
        }
    }
}
