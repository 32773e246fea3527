//! The outbox: messages to agents' webhooks and to alert sinks. A message stays here until it is delivered or given up.
//!
//! A row says only which message is owed. The body is made from the run, or from the alerts, each time it is sent.

use crate::domain::log::event::{Entry, EventKind};
use crate::domain::state::run::Run;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::text::visible;
use crate::domain::value::time::Time;
use crate::store::Database;
use crate::store::db::sql::{Columns, Row, Sql, sql, text};

crate::domain::words! {
    pub enum Channel {
        /// The end of a run, told to its agent.
        Webhook,
        /// A burst of alerts, told to a sink.
        Alerts,
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    pub channel: Channel,
    /// The name of the agent or of the sink.
    pub recipient: String,
    /// It is the same in each try, so that a receiver can tell a repeat.
    pub id: String,
    pub run: Option<RunId>,
    pub queued_at: Time,
    pub due_at: Time,
}

impl Message {
    /// The webhook that `entries` call for, which is committed with them.
    pub(in crate::store) fn of_run_end(run: &Run, entries: &[Entry]) -> Option<Message> {
        let ends = |entry: &&Entry| matches!(entry.kind, EventKind::RunMoved { state } if state.is_final());
        let end = entries.iter().rfind(ends).filter(|_| run.proposal.notifies)?;
        Some(Message {
            channel: Channel::Webhook,
            recipient: run.proposal.agent.to_string(),
            // A mismatch can open a run again, and then the run ends twice.
            id: format!("msg_{}_{}", run.id, end.n),
            run: Some(run.id),
            queued_at: end.occurred_at,
            due_at: end.occurred_at,
        })
    }

    pub(in crate::store) fn row(&self) -> Columns {
        vec![
            ("id", text(&self.id)),
            ("channel", text(self.channel)),
            ("recipient", text(&self.recipient)),
            ("run", self.run.map_or(text(""), text)),
            ("queued_at", self.queued_at.into()),
            ("due_at", self.due_at.into()),
        ]
    }

    fn read(row: &Row) -> Result<Message> {
        Ok(Message {
            channel: row.parsed("channel")?,
            recipient: row.text("recipient")?,
            id: row.text("id")?,
            run: row.parsed("run").ok(),
            queued_at: row.time("queued_at")?,
            due_at: row.time("due_at")?,
        })
    }
}

pub(super) fn messages_to(columns: &str, channel: Channel, recipient: &str) -> Sql {
    sql(&format!("SELECT {columns} FROM outbox WHERE channel = ? AND recipient = ?"), [text(channel), text(recipient)])
}

impl Database {
    /// The longest due first.
    pub async fn due_messages(
        &self,
        channel: Channel,
        recipient: &str,
        now: Time,
        limit: usize,
    ) -> Result<Vec<Message>> {
        messages_to("*", channel, recipient)
            .and("AND due_at <= ? ORDER BY due_at LIMIT ?", [now.into(), limit.into()])
            .all(&self.readers, Message::read)
            .await
    }

    /// False if another worker has moved it first. `trouble` says why the last try failed.
    pub async fn put_off(&self, message: &mut Message, until: Time, trouble: &str) -> Result<bool> {
        let moved = sql("UPDATE outbox SET due_at = ?, trouble = ?", [until.into(), text(visible(trouble))])
            .and("WHERE id = ? AND due_at = ?", [text(&message.id), message.due_at.into()])
            .run(&self.writers)
            .await?;
        message.due_at = until;
        Ok(moved == 1)
    }

    /// Does nothing if another worker has taken the message over.
    pub async fn remove_message(&self, message: &Message) -> Result<()> {
        let delete = sql("DELETE FROM outbox WHERE id = ? AND due_at = ?", [text(&message.id), message.due_at.into()]);
        delete.run(&self.writers).await.map(drop)
    }
}
