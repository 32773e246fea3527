//! Delivers the outbox: the ends of runs to their agents, and bursts of alerts to their sinks.
//!
//! Messages are signed as Standard Webhooks has it. One may come twice, with the same id. A recipient whose secret this
//! worker lacks is left to other workers.

use crate::domain::call::http::HttpReply;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use crate::contract::{Format, Sink, Webhook};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::HttpRequest;
use crate::domain::call::webhook_signature::signed;
use crate::domain::state::run::Report;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::Result;
use crate::domain::value::text::visible_json;
use crate::domain::value::time::{Span, Time};
use crate::store::{Channel, Message};
use crate::worker::{POLL, Worker};

const AT_ONCE: usize = 32;
/// Changes in a burst are answered by one look.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const SHORTEST_PAUSE: Span = Span::seconds(1);
const GIVE_UP_WEBHOOK_AFTER: Span = Span::hours(72);
/// A receiver that answers 410 wants no more messages. Newer ones are tried after this long, in case it is back.
const GONE_FOR: Span = Span::hours(1);
/// With these a receiver refuses the message itself, and would take others.
const REFUSALS: [u16; 3] = [400, 413, 422];

/// Where a recipient's messages go.
struct Destination {
    endpoint: Endpoint,
    key: Option<Vec<u8>>,
    format: Format,
    /// Closed while the receiver has asked for no messages. Another URL has another barrier.
    barrier: String,
}

/// What a message says.
struct Content {
    body: String,
    /// The report that an agent has been told once the message arrives.
    report: Option<Report>,
}

#[derive(Serialize)]
struct RunEnded<'a> {
    r#type: &'static str,
    timestamp: Time,
    data: &'a Report,
}

impl Worker {
    pub(in crate::worker) async fn keep_notifying(&self) {
        let mut changes = self.store.changes();
        loop {
            // The sweep reports a store that is down.
            let tried = if self.knows_of_webhooks().await == Ok(false) { Ok(0) } else { self.notify().await };
            if tried.unwrap_or_default() < AT_ONCE {
                let _ = tokio::time::timeout(POLL.duration(), changes.changed()).await;
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        }
    }

    /// Saves a busy worker twenty queries a second. The sweep reads the directory each second, and so finds a new webhook.
    async fn knows_of_webhooks(&self) -> Result<bool> {
        let version = self.registry.directory_as_known().await?.contract_version();
        Ok(!self.registry.contract(version).await?.webhooks.is_empty())
    }

    /// Delivers what is due to agents, and returns how many messages it has tried.
    pub async fn notify(&self) -> Result<usize> {
        let contract = self.registry.newest_contract().await?;
        let webhooks = contract.webhooks.iter();
        let each =
            webhooks.map(|(agent, hook)| self.deliver_due(Channel::Webhook, agent.as_str(), hook, Format::Signed));
        join_all(each).await.into_iter().sum()
    }

    pub async fn deliver_alerts(&self) -> Result<()> {
        let contract = self.registry.last_sound_contract().await?;
        let each = contract.alerts.iter().map(|(name, sink)| self.deliver_to(name, sink, sink.gather));
        join_all(each).await.into_iter().collect()
    }

    /// Delivers the alerts that have waited for `gather`.
    pub async fn deliver_to(&self, name: &str, sink: &Sink, gather: Span) -> Result<()> {
        let new_id = format!("msg_{}", &Digest::to_string(&self.rng.random())[..24]);
        self.store.queue_alerts(name, gather, &new_id, self.clock.now()).await?;
        self.deliver_due(Channel::Alerts, name, &sink.webhook, sink.format).await.map(drop)
    }

    async fn deliver_due(&self, channel: Channel, recipient: &str, webhook: &Webhook, format: Format) -> Result<usize> {
        let Ok((endpoint, key)) = webhook.resolve(&self.env) else { return Ok(0) };
        let barrier =
            format!("outbox {}", self.keys.require()?.keyed("receiver", &(channel, recipient, endpoint.url())));
        let destination = Destination { endpoint: self.connector.in_home(endpoint), key, format, barrier };
        let due = self.store.due_messages(channel, recipient, self.clock.now(), AT_ONCE).await?;
        if due.is_empty() || self.store.condition(&destination.barrier).await?.closed_until > self.clock.now() {
            return Ok(0);
        }
        let tries = join_all(due.into_iter().map(|message| self.deliver(message, &destination))).await;
        Ok(tries.into_iter().collect::<Result<Vec<()>>>()?.len())
    }

    async fn deliver(&self, mut message: Message, to: &Destination) -> Result<()> {
        // A store that was rolled back may be wrong about a run. Alerts must go all the same, to tell of the rollback.
        if message.channel == Channel::Webhook {
            self.integrity.require_unheld(false).await?;
        }
        // Putting it off keeps other workers from it for as long as this try can take.
        if !self.store.put_off(&mut message, self.clock.now() + to.endpoint.timeout + POLL, "").await? {
            return Ok(());
        }
        let Some(Content { body, report }) = self.content_of(&message, to.format).await? else {
            return self.store.remove_message(&message).await;
        };
        let request = match &to.key {
            Some(key) => signed(message.id.clone(), self.clock.now(), body, key),
            None => HttpRequest::post("", "application/json", body),
        };
        match self.transport.send(&to.endpoint, &request).await.reply() {
            Ok(reply) if reply.is_2xx() => {}
            Ok(reply) => return self.take_refusal(message, to, reply).await,
            Err(why) => return self.try_later(message, &why).await,
        }
        match report {
            Some(report) => self.runs.note_told(&report, self.actor()).await,
            None => self.store.finish_alerts(&message, true, self.clock.now()).await?,
        }
        self.store.remove_message(&message).await
    }

    /// `None` if there is no longer anything to say.
    async fn content_of(&self, message: &Message, format: Format) -> Result<Option<Content>> {
        if message.channel == Channel::Alerts {
            let Some((burst, began_at)) = self.store.burst(message).await? else { return Ok(None) };
            let body = match format {
                Format::Signed => burst.as_json(began_at),
                Format::Slack => burst.for_slack(),
            };
            return Ok(Some(Content { body: visible_json(&body), report: None }));
        }
        let Some(run) = message.run else { return Ok(None) };
        let run = self.store.run(run).await?;
        // The row is not sealed, so it must not decide who gets a run's report.
        if !run.state.is_final() || run.proposal.agent.as_str() != message.recipient {
            return Ok(None);
        }
        let report = self.runs.report(&run).await?;
        let body = to_json(&RunEnded { r#type: "run.ended", timestamp: message.queued_at, data: &report });
        Ok(Some(Content { body, report: Some(report) }))
    }

    async fn take_refusal(&self, message: Message, to: &Destination, reply: &HttpReply) -> Result<()> {
        let now = self.clock.now();
        let is_gone = reply.status == 410;
        if let Some(wait) = if is_gone { Some(GONE_FOR) } else { reply.retry_after(now) } {
            self.store.close_until(&to.barrier, now + wait).await?;
        }
        let why = format!("it answered {}", reply.status);
        // Later alerts wait behind this message. An agent's other webhooks do not.
        let would_block = message.channel == Channel::Alerts && REFUSALS.contains(&reply.status);
        if is_gone || would_block { self.give_up(&message, &why).await } else { self.try_later(message, &why).await }
    }

    async fn give_up(&self, message: &Message, why: &str) -> Result<()> {
        tracing::warn!("{} did not reach {}, and is given up: {why}", in_words(message), message.recipient);
        if message.channel == Channel::Alerts {
            self.store.finish_alerts(message, false, self.clock.now()).await?;
        }
        self.store.remove_message(message).await
    }

    /// The pause is as long as the message has been failing, within bounds.
    async fn try_later(&self, mut message: Message, why: &str) -> Result<()> {
        let now = self.clock.now();
        let age = now - message.queued_at;
        let (longest_pause, gives_up) = match message.channel {
            Channel::Webhook => (Span::hours(1), age > GIVE_UP_WEBHOOK_AFTER),
            Channel::Alerts => (Span::minutes(1), false),
        };
        if gives_up {
            return self.give_up(&message, why).await;
        }
        tracing::warn!("{} did not reach {}, and will be tried again: {why}", in_words(&message), message.recipient);
        self.store.put_off(&mut message, now + age.clamp(SHORTEST_PAUSE, longest_pause), why).await.map(drop)
    }
}

fn in_words(message: &Message) -> String {
    message.run.map_or("a burst of alerts".into(), |run| format!("the webhook for run {run}"))
}
